// SPDX-License-Identifier: LGPL-2.1-or-later
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/input.h"
#include "util/progress.h"
#include "util/temporary.h"

/* Small enough that the data is still in the CPU cache when it is parsed. */
#define READ_AHEAD (64 * 1024UL)

int input_open(struct input *input, const char *path)
{
	*input = (struct input){ 0 };
	input->fd = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
	return input->fd < 0 ? set_error(errno, "%m") : 0;
}

void input_close(struct input *input)
{
	if (input->fd >= 0)
		close(input->fd);
	free(input->buffer);
}

ssize_t input_fill(struct input *input, size_t size)
{
	if (input->end - input->start >= size || input->at_eof)
		return (ssize_t)(input->end - input->start);

	if (input->start) {
		input->end -= input->start;
		memmove(input->buffer, input_peek(input), input->end);
		input->start = 0;
	}
	if (reserve_array(input->buffer, input->capacity, size + READ_AHEAD))
		return -1;
	while (input->end < size && !input->at_eof) {
		ssize_t read_size = read(input->fd, input->buffer + input->end,
					 size + READ_AHEAD - input->end);

		if (read_size < 0 && errno != EINTR)
			return set_error(errno, "%m");
		input->end += MAX(read_size, 0);
		input->at_eof = !read_size;
	}
	return (ssize_t)input->end;
}

int input_seek(struct input *input, uint64_t offset)
{
	/* An offset that lseek() rejects with EINVAL is treated as past the end of the file. */
	input->at_eof = lseek(input->fd, (off_t)offset, SEEK_SET) < 0;
	input->offset = offset;
	input->start = 0;
	input->end = 0;
	return input->at_eof && errno != EINVAL ? set_error(errno, "%m") : 0;
}

int input_advance(struct input *input, uint64_t offset)
{
	if (offset - input->offset > input->end - input->start)
		return input_seek(input, offset);
	input_skip(input, offset - input->offset);
	return 0;
}

uint64_t input_get_file_size(const struct input *input)
{
	uint64_t position = input->offset + input->end - input->start;
	struct stat status;

	if (fstat(input->fd, &status) || !S_ISREG(status.st_mode) ||
	    lseek(input->fd, 0, SEEK_CUR) != (off_t)position)
		return 0;
	return status.st_size;
}

static int copy_to_file(struct input *input, FILE *copy)
{
	ssize_t available;

	while ((available = input_fill(input, 1)) > 0) {
		if (!fwrite(input_peek(input), available, 1, copy))
			break;
		input_skip(input, available);
		progress_update("copying the input", input->offset, 0);
	}
	progress_clear();
	if (available < 0)
		return -1;
	if (available > 0 || fflush(copy) || dup2(fileno(copy), input->fd) < 0)
		return set_error(errno, "cannot make a temporary copy: %m");
	return 0;
}

int input_make_seekable(struct input *input)
{
	FILE *copy;
	int result;

	if (lseek(input->fd, 0, SEEK_CUR) == (off_t)input->end)
		return 0;
	copy = open_temporary_file();
	if (!copy)
		return -1;
	result = copy_to_file(input, copy);
	fclose(copy);
	return result;
}
