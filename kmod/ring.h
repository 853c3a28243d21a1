/* SPDX-License-Identifier: GPL-2.0-only */
/* A ring buffer with one producer, the CPU's drain, and one consumer, the stream thread. */
#ifndef MEMHOP_RING_H
#define MEMHOP_RING_H

#include <linux/cache.h>
#include <linux/irq_work.h>

#include "uapi/memhop.h"

struct memhop_message;

/* The unit of MEMHOP_A_RING. No sample needs more space, in either encoding. */
#define MEMHOP_SLOT_SIZE	sizeof(struct memhop_sample)
#define MEMHOP_RECORD_ALIGN	8

static_assert(sizeof(struct memhop_run) + sizeof(struct memhop_row) <= MEMHOP_SLOT_SIZE);

/*
 * The positions are free-running byte counts. The producer caches the bound on @write_pos in
 * @limit, and reads the consumer's cache line only when it reaches that or @wake_at.
 */
struct memhop_ring {
	char *bytes;
	u32 size;		/* a power of two */
	u32 write_pos;		/* of the producer's next record */
	u32 head;		/* published after the records before it */
	u32 limit;		/* @write_pos must not exceed this */
	u32 wake_at;		/* the value of @head at which to wake the consumer */
	struct irq_work wake_work;

	u32 tail ____cacheline_aligned;
	struct memhop_cpu_state sent_state;	/* in the last message */
};

int memhop_ring_alloc(struct memhop_ring *ring, u32 size, int node);

/* For the consumer. */
u32 memhop_ring_measure_records(const struct memhop_ring *ring, u32 head, u32 max_size);
void memhop_ring_read(struct memhop_ring *ring, struct memhop_message *message, u32 size);

/* For the producer. Returns the free bytes, exactly if they are fewer than @needed_size. */
static inline u32 memhop_ring_get_space(struct memhop_ring *ring, u32 needed_size)
{
	if (unlikely(ring->limit - ring->write_pos < needed_size)) {
		/* Pairs with the release of the tail in memhop_ring_read(). */
		ring->limit = smp_load_acquire(&ring->tail) + ring->size;
	}
	return ring->limit - ring->write_pos;
}

static inline bool memhop_ring_has_space(struct memhop_ring *ring, u32 size)
{
	return memhop_ring_get_space(ring, size) >= size;
}

/* The caller has checked the space. */
void memhop_ring_write(struct memhop_ring *ring, const void *data, u32 size);

/* Makes the producer's next memhop_ring_publish() wake the consumer. */
static inline void memhop_ring_wake_at_publish(struct memhop_ring *ring)
{
	WRITE_ONCE(ring->wake_at, ring->head);
}

/* Any context: a wakeup under the run-queue lock or in an NMI needs the irq_work. */
static inline void memhop_ring_publish(struct memhop_ring *ring)
{
	u32 head = ring->write_pos;

	/* Pairs with the consumer's acquire of the head. */
	smp_store_release(&ring->head, head);
	/*
	 * Pairs with memhop_stream_request_wakeup(): either this function sees the new wake_at, or
	 * the consumer sees this head.
	 */
	smp_mb();
	if (unlikely((s32)(head - READ_ONCE(ring->wake_at)) >= 0)) {
		WRITE_ONCE(ring->wake_at, head + ring->size);
		irq_work_queue(&ring->wake_work);
	}
}

#endif
