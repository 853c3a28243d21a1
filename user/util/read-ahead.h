/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Reads and decodes the next extents of a file on a thread pool. It is only a cache: a reader asks
 * for the extent at its own offset, and parses the input itself if there is none. So a damaged
 * file, a pipe and any number of threads all give the results of the sequential parser.
 */
#ifndef MEMHOP_UTIL_READ_AHEAD_H
#define MEMHOP_UTIL_READ_AHEAD_H

#include "util/input.h"
#include "util/thread-pool.h"

/* The first member of a reader's own structure, which starts zeroed and is reused. */
struct extent {
	struct pool_task task;
	const struct read_ahead *read_ahead;
	uint64_t offset;
	size_t size;
	char *bytes;
	size_t read_size;	/* @size and the overlap, or less at the end of the file */
	size_t capacity;
	bool is_decoded;
};

struct read_ahead_ops {
	size_t extent_size;	/* of the reader's structure */
	size_t overlap;		/* bytes to read after each extent */

	/* Sets the offset and size of the first extent at or after @offset, if there is one. */
	bool (*plan)(void *context, uint64_t offset, struct extent *extent);
	/* Runs on any thread. Returns false to leave the extent to the sequential parser. */
	bool (*decode)(const void *context, struct extent *extent);
	/* Optional. Frees what @decode allocated. */
	void (*release)(struct extent *extent);
};

struct read_ahead {
	const struct read_ahead_ops *ops;
	void *context;
	struct thread_pool *pool;
	int fd;
	char *extents;			/* a ring; NULL if read-ahead is off */
	size_t capacity, head, tail;
	uint64_t planned_end;
	bool is_exhausted;		/* @plan found nothing after @planned_end */
	bool is_head_ready;
};

/* Does nothing without a @pool, or unless @input is a regular file. */
int read_ahead_start(struct read_ahead *ahead, const struct read_ahead_ops *ops, void *context,
		     struct thread_pool *pool, const struct input *input);

/* Also for a zeroed or stopped @ahead. */
void read_ahead_stop(struct read_ahead *ahead);

/*
 * Returns the decoded extent that contains @offset, or NULL. It is valid until the next call,
 * whose @offset must not be smaller.
 */
struct extent *read_ahead_find(struct read_ahead *ahead, uint64_t offset);

#endif
