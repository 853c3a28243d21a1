/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Error reporting, allocation, strings and the clock, for every layer. */
#ifndef MEMHOP_UTIL_UTIL_H
#define MEMHOP_UTIL_UTIL_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define container_of(pointer, type, member) ((type *)((char *)(pointer) - offsetof(type, member)))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define BASE_PAGE_SIZE 4096UL
#define NS_PER_SECOND 1000000000ULL
#define NS_PER_MS 1000000ULL

/*
 * A function that fails stores an errno value and a one-line message for this thread, and returns
 * -1 or NULL. set_error() evaluates to -1. Neither changes errno.
 */
void store_error(int code, const char *format, ...) PRINTF(2);
#define set_error(code, ...) (store_error(code, __VA_ARGS__), -1)
int get_error_code(void);
const char *get_error_message(void);

/* calloc() that stores an error on failure, and returns a valid pointer for @count 0. */
void *alloc_zeroed(size_t count, size_t size);

/* Reallocates the array at *@pointer to at least @count items. New items are uninitialized. */
int grow_array(void *pointer, size_t *capacity, size_t count, size_t size);
#define reserve_array(array, capacity, count) \
	((count) <= (capacity) ? 0 : grow_array(&(array), &(capacity), count, sizeof(*(array))))

/* Copies @length bytes of @text without the space around them. Fails if none or too many remain. */
int copy_trimmed(char *buffer, size_t capacity, const char *text, size_t length);

/* CLOCK_MONOTONIC, which is the clock of the samples. */
uint64_t now_ns(void);

#endif
