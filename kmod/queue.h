/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef MEMHOP_QUEUE_H
#define MEMHOP_QUEUE_H

#include "cpu.h"
#include "filter.h"
#include "mappings.h"
#include "ring.h"

struct memhop_stream;

/* The records that a reader has requested. */
enum memhop_encoding {
	MEMHOP_ENCODING_SAMPLES,
	MEMHOP_ENCODING_ROWS,
	MEMHOP_ENCODING_MAPPED_ROWS,
};

/* One reader's ring and statistics on one CPU. Linked and unlinked under the CPU's control_lock. */
struct memhop_queue {
	struct memhop_queue *next;
	const struct memhop_filter *filter;
	bool linked;
	enum memhop_encoding encoding;

	/* Of the current batch: MEMHOP_DELIVERED, or the count to which its records are added. */
	enum memhop_count disposition;
	struct memhop_task last_task;
	struct memhop_mappings *mappings;	/* NULL unless the reader requested mappings */

	/* While @linked, the counts are offsets, to which those of @cpu_ctx must be added. */
	struct memhop_cpu_state state;
	struct memhop_cpu *cpu_ctx;
	struct memhop_stream *stream;	/* for the callback of @ring.wake_work */

	struct memhop_ring ring ____cacheline_aligned;
};

#define memhop_for_each_queue(queue, cpu_ctx) \
	for ((queue) = (cpu_ctx)->queues; (queue); (queue) = (queue)->next)

void memhop_queue_init(struct memhop_queue *queue, struct memhop_cpu *cpu_ctx,
		       const struct memhop_filter *filter);
int memhop_queue_alloc_buffers(struct memhop_queue *queue, u32 ring_size,
			       enum memhop_encoding encoding, struct netlink_ext_ack *extack);
void memhop_queue_free_buffers(struct memhop_queue *queue);

/* On any CPU, with control_lock held, while the queue's CPU cannot go offline. */
void memhop_queue_link(struct memhop_queue *queue);
void memhop_queue_unlink(struct memhop_queue *queue);

/* Sleeps. Until the reader has stopped, the counts may include samples that are not published. */
void memhop_queue_read_state(const struct memhop_queue *queue, struct memhop_cpu_state *state);

/* On the sampled CPU, in any context. Makes every reader's stream send the CPU's new state. */
static inline void memhop_queue_wake_all(struct memhop_cpu *cpu_ctx)
{
	struct memhop_queue *queue;

	memhop_for_each_queue(queue, cpu_ctx)
		irq_work_queue(&queue->ring.wake_work);
}

#endif
