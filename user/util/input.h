/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A buffered reader of a file or a pipe, whose buffer the caller parses in place. */
#ifndef MEMHOP_UTIL_INPUT_H
#define MEMHOP_UTIL_INPUT_H

#include "util/util.h"

struct input {
	int fd;
	char *buffer;
	size_t start, end, capacity;
	uint64_t offset;	/* file offset of buffer[start] */
	bool at_eof;
};

/* "-" is standard input. */
int input_open(struct input *input, const char *path);
void input_close(struct input *input);

/* Copies a pipe to a temporary file. Call before the first input_skip(). */
int input_make_seekable(struct input *input);
int input_seek(struct input *input, uint64_t offset);

/* Moves to the later @offset of a seekable input, and keeps the buffer if that contains it. */
int input_advance(struct input *input, uint64_t offset);

/* The size of a regular file whose offsets are those of @input, and otherwise 0. */
uint64_t input_get_file_size(const struct input *input);

/* Buffers at least @size unread bytes. Returns how many there are, fewer at EOF, or -1. */
ssize_t input_fill(struct input *input, size_t size);

static inline const char *input_peek(const struct input *input)
{
	return input->buffer + input->start;
}

static inline void input_skip(struct input *input, size_t size)
{
	input->start += size;
	input->offset += size;
}

#endif
