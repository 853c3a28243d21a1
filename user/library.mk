# SPDX-License-Identifier: GPL-2.0-only
# The public library. Included by the top Makefile.

SONAME := libmemhop.so.1
API_OBJECTS := $(patsubst user/%.c,build/pic/%.o,$(wildcard user/api/*.c))
LIBRARY_DIRECTORIES := util core perfdata recording live cpu migrate
LIBRARY_PARTS := $(patsubst user/%.c,build/pic/%.o,$(wildcard $(LIBRARY_DIRECTORIES:%=user/%/*.c)))

all: build/$(SONAME)

build/pic/%.o: user/%.c Makefile user/library.mk
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -fPIC -fno-semantic-interposition \
		-ffunction-sections -MMD -MP -c $< -o $@

# An archive, so that the linker includes only the objects that the public functions need.
build/pic/parts.a: $(LIBRARY_PARTS)
	rm -f $@
	$(AR) rcs $@ $^

build/$(SONAME): $(API_OBJECTS) build/pic/parts.a user/api/libmemhop.map
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(SONAME),-z,defs,--gc-sections \
		-Wl,--version-script,user/api/libmemhop.map $(filter %.o %.a,$^) $(LIBS) -o $@

-include $(API_OBJECTS:.o=.d) $(LIBRARY_PARTS:.o=.d)
