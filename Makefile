# SPDX-License-Identifier: GPL-2.0-only
# make          build/memhop, and memhop.ko if there are kernel headers; KDIR= selects them
# make install  install everything, or make uninstall; PREFIX= and DESTDIR= set the location
# make demo     see the remote pages of a real process
# make test     the tests; make test-deep, make lint, make bench
# make deps     install what these need, on Debian

VERSION := $(shell cut -s -d '"' -f 2 kmod/version.h)
KDIR ?= /lib/modules/$(shell uname -r)/build
CFLAGS ?= -O2 -g

WARNINGS := -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers -Wshadow \
	-Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla $(if $(WERROR),-Werror)
C_DIALECT := -std=gnu11 -D_GNU_SOURCE
USER_LIBS := libmnl numa libzstd libxxhash jansson libdw libelf ncursesw libmicrohttpd
LIBS = -Wl,--as-needed $(shell pkg-config --libs $(USER_LIBS)) -liberty -lpfm -lZydis -lm -pthread
USER_FLAGS = $(C_DIALECT) -I. -Iuser -DMEMHOP_VERSION='"$(VERSION)"' \
	$(filter -I%,$(shell pkg-config --cflags $(USER_LIBS)))
PRELOAD_SOURCES := $(wildcard user/preload/*.c)
USER_SOURCES := $(filter-out $(PRELOAD_SOURCES),$(wildcard user/*/*.c))
USER_OBJECTS := $(USER_SOURCES:%.c=build/%.o)
SERVE_OBJECTS := $(filter build/user/serve/%,$(USER_OBJECTS))
MODULE_SOURCES := Kbuild $(wildcard kmod/* uapi/*)

all: build/memhop

build/user/%.o: user/%.c Makefile kmod/version.h
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

build/user/ui/html.o: user/ui/html.css user/ui/html.js

build/libmemhop-allocs.so: $(PRELOAD_SOURCES) $(wildcard user/preload/*.h) Makefile
	@mkdir -p $(@D)
	$(CC) $(C_DIALECT) -Iuser $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -shared -fPIC \
		-fvisibility=hidden -static-libgcc -Wl,-z,now $(PRELOAD_SOURCES) -o $@

build/user/all.a: $(filter-out %/main.o $(SERVE_OBJECTS),$(USER_OBJECTS))
	rm -f $@
	$(AR) rcs $@ $^

build/memhop: build/user/cmd/main.o build/user/all.a | build/libmemhop-allocs.so build/memhop-serve
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

build/memhop-serve: $(SERVE_OBJECTS) build/user/all.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

-include $(USER_OBJECTS:.o=.d)

# $(call kbuild,HEADERS,DIR,OPTIONS): builds in a tree of symbolic links, one for each kernel.
define kbuild
	@mkdir -p $2/kmod $2/uapi
	@find $2/kmod $2/uapi -xtype l -delete
	@for file in $(MODULE_SOURCES); do ln -sf "$(CURDIR)/$$file" $2/$$file; done
	+$(MAKE) -C $1 M=$(abspath $2) $3 modules
endef

# Kbuild compares timestamps, so it could reuse the objects of another KDIR.
build/module/memhop.ko: FORCE
	@[ "$$(readlink $(@D)/headers)" = "$(realpath $(KDIR))" ] || \
		{ rm -rf $(@D) && mkdir -p $(@D) && ln -s "$(realpath $(KDIR))" $(@D)/headers; }
	$(call kbuild,$(KDIR),$(@D))

HAS_HEADERS := $(wildcard $(KDIR)/Makefile)

ifdef HAS_HEADERS
# Removed first, so that a failed build does not leave the module of another kernel.
memhop.ko: remove-module build/module/memhop.ko
	cp build/module/memhop.ko $@

remove-module:
	@rm -f memhop.ko
else
memhop.ko: FORCE
	$(error no kernel headers in $(KDIR); install them, or set KDIR)
endif

# Missing headers are an error only for a KDIR that the user has set.
ifeq ($(HAS_HEADERS)$(origin KDIR),file)
all:
	@grep -qsF "vermagic=$$(uname -r) " memhop.ko || rm -f memhop.ko
	@echo "The controller is built, but not the module: no kernel headers in $(KDIR)." >&2
	@echo "To build memhop.ko, install linux-headers-$$(uname -r), or set KDIR." >&2
else
all: memhop.ko
endif

# Keeps the unpacked kernels, which are slow to fetch.
clean:
	rm -rf memhop.ko $(filter-out build/linux,$(wildcard build/*))

include user/library.mk user/install.mk selftests/selftests.mk selftests/lint/lint.mk

.PHONY: all clean remove-module FORCE
.DELETE_ON_ERROR:
.SECONDARY:
