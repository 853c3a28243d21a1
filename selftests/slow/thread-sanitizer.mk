# SPDX-License-Identifier: GPL-2.0-only
# The tests of --jobs, with a controller that is built with ThreadSanitizer.

SLOW_TARGETS += test-tsan
TSAN_FLAGS := -O1 -g -fsanitize=thread
TSAN_OBJECTS := $(patsubst build/user/%,build/tsan/%,$(filter-out $(SERVE_OBJECTS),$(USER_OBJECTS)))

build/tsan/%.o: user/%.c
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) $(TSAN_FLAGS) -MMD -MP -c $< -o $@

build/tsan/memhop: $(TSAN_OBJECTS)
	$(CC) $(TSAN_FLAGS) $^ $(LIBS) -o $@

-include $(TSAN_OBJECTS:.o=.d)

# The sanitizer's shadow memory can collide with a randomized address space.
test-tsan: build/tsan/memhop
	MEMHOP_THREADED=$(abspath $<) setarch -R selftests/run-tests --target report '^jobs\.'
