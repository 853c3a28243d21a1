// SPDX-License-Identifier: LGPL-2.1-or-later
#include <sys/stat.h>
#include <unistd.h>

#include "perfdata/directory.h"
#include "perfdata/reader.h"
#include "recording/open.h"

#define PERF_MAGIC_SWAPPED "2ELIFREP"

static bool starts_with(const struct input *input, ssize_t available, const char *magic)
{
	return (size_t)available >= strlen(magic) &&
	       !memcmp(input_peek(input), magic, strlen(magic));
}

/* For a directory, @input becomes the header file in it, and @directory_fd is set. */
static int open_input(struct input *input, const char *path, int *directory_fd)
{
	struct stat status;

	if (input_open(input, path))
		return -1;
	if (fstat(input->fd, &status) || !S_ISDIR(status.st_mode))
		return 0;
	*directory_fd = input->fd;
	if (perf_part_open_input(input, *directory_fd, "data"))
		return set_error(EISDIR,
				 "Is a directory, and not a readable 'perf record' directory: %s",
				 get_error_message());
	return 0;
}

static struct stream *open_by_magic(struct input *input, int directory_fd,
				    const struct cpu_model_ops *cpu_ops, struct thread_pool *pool)
{
	ssize_t available = input_fill(input, strlen(PERF_MAGIC));

	if (available < 0)
		return NULL;
	if (!available) {
		store_error(ENODATA, "the file is empty");
		return NULL;
	}
	if (starts_with(input, available, PERF_MAGIC_SWAPPED)) {
		store_error(EOPNOTSUPP, "big-endian perf.data is not supported");
		return NULL;
	}
	if (starts_with(input, available, PERF_MAGIC))
		return perf_open(input, directory_fd, cpu_ops, pool);
	return recording_open(input, pool);
}

struct stream *stream_open_parallel(const char *path, const struct cpu_model_ops *cpu_ops,
				    struct thread_pool *pool)
{
	struct stream *stream = NULL;
	int directory_fd = -1;
	struct input input;

	if (!open_input(&input, path, &directory_fd))
		stream = open_by_magic(&input, directory_fd, cpu_ops, pool);
	input_close(&input);
	if (directory_fd >= 0)
		close(directory_fd);
	return stream;
}

struct stream *stream_open(const char *path, const struct cpu_model_ops *cpu_ops)
{
	return stream_open_parallel(path, cpu_ops, NULL);
}
