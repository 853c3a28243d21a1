// SPDX-License-Identifier: LGPL-2.1-or-later
#include <stdlib.h>
#include <unistd.h>

#include "util/read-ahead.h"

/* More would add memory but no speed, since one thread consumes them. */
#define MAX_EXTENTS	24
#define EXTENTS_PER_JOB	3

static struct extent *get_extent(const struct read_ahead *ahead, size_t position)
{
	return (void *)(ahead->extents + position % ahead->capacity * ahead->ops->extent_size);
}

static void read_extent(struct pool_task *task)
{
	struct extent *extent = (struct extent *)task;
	const struct read_ahead *ahead = extent->read_ahead;
	size_t size = extent->size + ahead->ops->overlap;
	ssize_t read_size = -1;

	if (!reserve_array(extent->bytes, extent->capacity, size))
		read_size = pread(ahead->fd, extent->bytes, size, (off_t)extent->offset);
	extent->read_size = MAX(read_size, 0);
	extent->is_decoded = extent->read_size >= extent->size &&
			     ahead->ops->decode(ahead->context, extent);
}

int read_ahead_start(struct read_ahead *ahead, const struct read_ahead_ops *ops, void *context,
		     struct thread_pool *pool, const struct input *input)
{
	*ahead = (struct read_ahead){
		.ops = ops, .context = context, .pool = pool, .fd = input->fd,
		.capacity = MIN(EXTENTS_PER_JOB * thread_pool_get_jobs(pool), MAX_EXTENTS),
	};
	if (!pool || !input_get_file_size(input))
		return 0;
	ahead->extents = alloc_zeroed(ahead->capacity, ops->extent_size);
	return ahead->extents ? 0 : -1;
}

void read_ahead_stop(struct read_ahead *ahead)
{
	for (size_t i = 0; ahead->extents && i < ahead->capacity; i++) {
		struct extent *extent = get_extent(ahead, i);

		thread_pool_wait(ahead->pool, &extent->task);
		if (ahead->ops->release)
			ahead->ops->release(extent);
		free(extent->bytes);
	}
	free(ahead->extents);
	ahead->extents = NULL;
}

static void retire_extents(struct read_ahead *ahead, uint64_t offset)
{
	for (; ahead->head < ahead->tail; ahead->head++) {
		struct extent *extent = get_extent(ahead, ahead->head);

		if (extent->offset + extent->size > offset)
			break;
		if (!ahead->is_head_ready)
			thread_pool_wait(ahead->pool, &extent->task);
		ahead->is_head_ready = false;
	}
}

static void submit_extents(struct read_ahead *ahead, uint64_t offset)
{
	ahead->planned_end = MAX(ahead->planned_end, offset);
	while (!ahead->is_exhausted && ahead->tail - ahead->head < ahead->capacity) {
		struct extent *extent = get_extent(ahead, ahead->tail);

		ahead->is_exhausted = !ahead->ops->plan(ahead->context, ahead->planned_end, extent);
		if (ahead->is_exhausted)
			break;
		ahead->planned_end = extent->offset + extent->size;
		ahead->tail++;
		extent->read_ahead = ahead;
		extent->task.run = read_extent;
		thread_pool_submit(ahead->pool, &extent->task);
	}
}

struct extent *read_ahead_find(struct read_ahead *ahead, uint64_t offset)
{
	struct extent *extent;

	if (!ahead->extents)
		return NULL;
	retire_extents(ahead, offset);
	submit_extents(ahead, offset);
	extent = get_extent(ahead, ahead->head);
	if (ahead->head == ahead->tail || extent->offset > offset)
		return NULL;
	if (!ahead->is_head_ready)
		thread_pool_wait(ahead->pool, &extent->task);
	ahead->is_head_ready = true;
	return extent->is_decoded ? extent : NULL;
}
