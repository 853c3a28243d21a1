// SPDX-License-Identifier: LGPL-2.1-or-later
#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "util/util.h"

static __thread char error_message[1024];
static __thread int error_code;

void store_error(int code, const char *format, ...)
{
	char text[sizeof(error_message)];	/* the old message may be an argument */
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	memcpy(error_message, text, sizeof(error_message));
	error_code = code;
}

int get_error_code(void)
{
	return error_code;
}

const char *get_error_message(void)
{
	return error_message;
}

void *alloc_zeroed(size_t count, size_t size)
{
	void *memory = calloc(count ?: 1, size);

	if (!memory)
		store_error(ENOMEM, "out of memory");
	return memory;
}

int grow_array(void *pointer, size_t *capacity, size_t count, size_t size)
{
	size_t new_capacity = MAX(count, MAX(2 * *capacity, 16));
	void *array;

	memcpy(&array, pointer, sizeof(array));
	array = reallocarray(array, new_capacity, size);
	if (!array)
		return set_error(ENOMEM, "out of memory");
	memcpy(pointer, &array, sizeof(array));
	*capacity = new_capacity;
	return 0;
}

int copy_trimmed(char *buffer, size_t capacity, const char *text, size_t length)
{
	for (; length && isspace((unsigned char)*text); length--)
		text++;
	while (length && isspace((unsigned char)text[length - 1]))
		length--;
	if (!length)
		return set_error(EINVAL, "the value is empty");
	if (length >= capacity)
		return set_error(EINVAL, "'%.20s...' is too long", text);
	memcpy(buffer, text, length);
	buffer[length] = '\0';
	return 0;
}

uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}
