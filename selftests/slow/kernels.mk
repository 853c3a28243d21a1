# SPDX-License-Identifier: GPL-2.0-only
# The tests on the kernels that make test covers with one test or none: docs/testing.md.

SLOW_TARGETS += test-rt test-debian13

test-rt: lint-module-rt
	MEMHOP_KERNEL=rt selftests/run-tests --once '\[--' $(ONLY)

test-debian13:
	selftests/install-deps debian13
	selftests/slow/debian13 $(ONLY)
