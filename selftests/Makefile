# SPDX-License-Identifier: GPL-2.0-only
# make run_tests [TARGETS="unit report"] [ONLY=PATTERN]: builds and runs the tests of these directories.
# It installs no packages. 'make test' in the parent directory does, and then runs this.
# make install [INSTALL_PATH=DIR]: installs the tests that need no source tree, with run_kselftest.sh.

ALL_TARGETS := unit $(sort $(patsubst %/,%,$(filter-out slow/,$(dir $(wildcard */test_*.py)))))
TARGETS ?= $(ALL_TARGETS)
ifeq ($(strip $(TARGETS)),)
$(error TARGETS is empty; choose from: $(ALL_TARGETS))
else ifneq ($(filter-out $(ALL_TARGETS),$(TARGETS)),)
$(error unknown TARGETS: $(filter-out $(ALL_TARGETS),$(TARGETS)); choose from: $(ALL_TARGETS))
endif

# ONLY selects Python tests, so it omits the unit tests from a run of both kinds.
PYTHON_TARGETS := $(filter-out unit,$(TARGETS))
UNIT := $(if $(and $(ONLY),$(PYTHON_TARGETS)),,$(filter unit,$(TARGETS)))

all:
	+$(if $(UNIT),$(MAKE) -C unit)
	+$(if $(PYTHON_TARGETS),$(MAKE) -C .. test-programs)

run_tests:
	+@$(MAKE) --no-print-directory -j1 -k $(UNIT:%=run-unit) $(if $(PYTHON_TARGETS),run-python)

run-unit:
	+@$(MAKE) -s -C unit run_tests

# One runner gets all the directories, so that the tests of a machine share one boot.
run-python:
	./run-tests --once $(if $(filter-out $(TARGETS),$(ALL_TARGETS)),$(PYTHON_TARGETS:%=--target %)) $(ONLY)

INSTALL_PATH ?= ../build/kselftest_install
KSELFTEST := ../build/linux/source/tools/testing/selftests
UNIT_PROGRAMS := $(patsubst unit/%.c,%,$(wildcard unit/test_*.c))

install:
	+$(MAKE) -C .. $(UNIT_PROGRAMS:%=build/unit/%) build/memhop build/selftests/test-netlink
	install -D -t "$(INSTALL_PATH)" $(KSELFTEST)/run_kselftest.sh
	install -D -t "$(INSTALL_PATH)/kselftest" $(addprefix $(KSELFTEST)/kselftest/,runner.sh prefix.pl)
	install -D -t "$(INSTALL_PATH)/unit" $(UNIT_PROGRAMS:%=../build/unit/%)
	install -D -t "$(INSTALL_PATH)/kmod" kmod/netlink.sh ../build/selftests/test-netlink ../build/memhop
	install -m 644 -t "$(INSTALL_PATH)/kmod" kmod/config kmod/settings
	printf '%s\n' $(UNIT_PROGRAMS:%=unit:%) kmod:netlink.sh >"$(INSTALL_PATH)/kselftest-list.txt"

clean:
	+$(MAKE) -C unit clean
	rm -rf ../build/selftests

.PHONY: all run_tests run-unit run-python install clean
