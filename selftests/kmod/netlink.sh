#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# Runs the module's protocol tests on this machine. 'make install' installs it with its programs.
KSFT_SKIP=4

cd "$(dirname "$0")" || exit
# The tests need root, the only session, and an event that samples all loads.
if [ "$(id -u)" != 0 ] || ! ./memhop doctor | grep '^ok  *counters  *free; dram '; then
	echo "SKIP: needs root, and free counters with dram events in 'memhop doctor'"
	exit "$KSFT_SKIP"
fi
exec ./test-netlink
