# SPDX-License-Identifier: GPL-2.0-only
# The test machine, the tests and the benchmark. Included by the top Makefile.

KSELFTEST := build/linux/source/tools/testing/selftests
MODEL_SOURCES := $(wildcard selftests/vm/model/*.c)
QEMU_MAJOR = $(shell qemu-system-x86_64 --version | sed -n '1s/[^0-9]*\([0-9]*\).*/\1/p')
MODEL_FLAGS = $(C_DIALECT) -DQEMU_MAJOR=$(QEMU_MAJOR) \
	$(shell pkg-config --cflags glib-2.0 | sed 's/-I/-isystem /g')
GUEST_SOURCES := selftests/vm/truth.c $(wildcard selftests/tools/*.c selftests/workloads/*.c)
GUEST_TOOLS := $(addprefix build/selftests/,$(basename $(notdir $(GUEST_SOURCES))))

build/linux/%/fetched:
	selftests/vm/fetch-kernel $* $(@D)

build/vm/model.so: $(MODEL_SOURCES) $(wildcard selftests/vm/model/*.h)
	@mkdir -p $(@D)
	$(CC) $(MODEL_FLAGS) $(WARNINGS) -O2 -g -flto \
		-fvisibility=hidden -shared -fPIC $(MODEL_SOURCES) -o $@

build/vm/%/memhop.ko: $(MODULE_SOURCES) build/linux/%/fetched
	$(call kbuild,build/linux/$*/headers,$(@D))
	@touch $@

build/vm/%/initrd: selftests/vm/init selftests/vm/guest build/linux/%/fetched
	rm -rf $@.d
	mkdir -p $@.d/bin
	cp -r selftests/vm/init selftests/vm/guest build/linux/$*/modules $@.d
	cp /bin/busybox $@.d/bin
	cd $@.d && find . | cpio -o -H newc -R 0:0 --quiet >../initrd
	rm -r $@.d

build/libmemhop.a: $(filter $(foreach name,$(LIBRARY_DIRECTORIES) api placement,build/user/$(name)/%),$(USER_OBJECTS))
	rm -f $@
	$(AR) rcs $@ $^

# -isystem, because the kselftest headers do not compile cleanly with WARNINGS.
TOOL_FLAGS = $(USER_FLAGS) -isystem $(KSELFTEST)
vpath %.c selftests/vm selftests/tools selftests/workloads
build/selftests/%: %.c build/libmemhop.a selftests/vm/model/hypercall.h \
		   $(wildcard selftests/tools/*.h selftests/workloads/*.h) build/linux/source/fetched
	@mkdir -p $(@D)
	$(CC) $(TOOL_FLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS) -O2 -pthread $< $(TOOL_OBJECTS) \
		build/libmemhop.a $(LIBS) -o $@

# These tools drive parts of the controller that otherwise run only with a PMU.
CONTROLLER_TOOLS := $(addprefix build/selftests/,http-server jit-symbol output-file retention)
CONTROLLER_ARCHIVES := build/user/serve.a build/user/all.a
build/user/serve.a: $(filter-out %/main.o,$(SERVE_OBJECTS))
	rm -f $@
	$(AR) rcs $@ $^
$(CONTROLLER_TOOLS): $(CONTROLLER_ARCHIVES)
$(CONTROLLER_TOOLS): private TOOL_OBJECTS = $(CONTROLLER_ARCHIVES)

build/selftests/test-netlink: private WARNINGS += -Wno-missing-prototypes

UNIT_SOURCES := $(wildcard selftests/unit/test_*.c)
UNIT_TESTS := $(UNIT_SOURCES:selftests/%.c=build/%)
# These include a source file of the module, and compile it with the kernel headers of unit/shim.
MODULE_UNIT_SOURCES := $(shell grep -l 'include "kmod/' /dev/null $(UNIT_SOURCES))
SHIM_FLAGS := -Iselftests/unit/shim
$(MODULE_UNIT_SOURCES:selftests/%.c=build/%.o): private TOOL_FLAGS += $(SHIM_FLAGS)
# kselftest_harness.h defines global functions without prototypes.
UNIT_WARNINGS = $(WARNINGS) -Wno-missing-prototypes
build/unit/%.o: selftests/unit/%.c build/linux/source/fetched
	@mkdir -p $(@D)
	$(CC) $(TOOL_FLAGS) $(UNIT_WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(UNIT_TESTS): %: %.o $(CONTROLLER_ARCHIVES)
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread $^ $(LIBS) -o $@

-include $(UNIT_TESTS:=.d)

# Debian's redis-server package contains only this link and a service, which it would start.
build/selftests/redis-server:
	@mkdir -p $(@D)
	ln -sf /usr/bin/redis-check-rdb $@

# $(call unpack_packages,NAMES): into the target's directory. Installed, they would start services.
define unpack_packages
	mkdir -p $(@D)
	cd $(@D) && apt-get -qq -o APT::Sandbox::User=root download $1 && \
		for package in *.deb; do dpkg -x $$package . && rm $$package; done
endef

build/prometheus/fetched:
	$(call unpack_packages,prometheus prometheus-node-exporter $(shell apt-cache pkgnames promtool))
	touch $@

POSTGRESQL_MAJOR = $(shell apt-cache depends postgresql | sed -n 's/.*Depends: postgresql-//p' | grep -x '[0-9]*')
build/postgresql/fetched:
	$(call unpack_packages,postgresql-$(POSTGRESQL_MAJOR) postgresql-client-$(POSTGRESQL_MAJOR))
	ln -sfn usr/lib/postgresql/$(POSTGRESQL_MAJOR)/bin $(@D)/bin
	touch $@

FUZZ_SOURCES := selftests/fuzz/readers.c \
	$(filter-out user/recording/checksum.c, \
		$(wildcard $(patsubst %,user/%/*.c,$(LIBRARY_DIRECTORIES) symbols analysis output export)) \
		$(addprefix user/ui/,summary.c headline.c html.c html-charts.c top-view.c))
build/fuzz-readers: $(FUZZ_SOURCES) $(wildcard user/*/*.h)
	@mkdir -p $(@D)
	clang $(USER_FLAGS) -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
		$(FUZZ_SOURCES) $(LIBS) -o $@

test-programs: build/memhop $(GUEST_TOOLS) build/selftests/redis-server
	@:

vm-%: build/vm/model.so build/vm/%/initrd build/vm/%/memhop.ko build/memhop $(GUEST_TOOLS)
	@:

deps:
	selftests/install-deps

demo: deps
	+selftests/demo

test: deps
	selftests/install-deps test
	+$(MAKE) -s -j2 test-programs $(UNIT_TESTS)
	+$(MAKE) --no-print-directory -C selftests run_tests

bench: deps
	selftests/install-deps bench
	selftests/run-bench

# Each file adds its targets to SLOW_TARGETS. They run sequentially, since each uses two machines.
include $(wildcard selftests/slow/*.mk)

test-deep: deps
	selftests/install-deps test
	+$(MAKE) -j1 -k $(SLOW_TARGETS)

.PHONY: deps demo test-programs test test-deep bench $(SLOW_TARGETS)
