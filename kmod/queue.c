// SPDX-License-Identifier: GPL-2.0-only
/* A queue's buffers and statistics, and each CPU's list of queues. */
#include <linux/netlink.h>
#include <linux/vmalloc.h>

#include "budget.h"
#include "queue.h"

void memhop_queue_init(struct memhop_queue *queue, struct memhop_cpu *cpu_ctx,
		       const struct memhop_filter *filter)
{
	queue->cpu_ctx = cpu_ctx;
	queue->filter = filter;
	queue->state.cpu = cpu_ctx->state.cpu;
	queue->state.slice = MEMHOP_SLICE_OFFLINE;
}

/* The buffers are retained while their CPU is offline, so that no record in the ring is lost. */
int memhop_queue_alloc_buffers(struct memhop_queue *queue, u32 ring_size,
			       enum memhop_encoding encoding, struct netlink_ext_ack *extack)
{
	int node = cpu_to_node(queue->state.cpu);

	queue->encoding = encoding;
	if (!queue->ring.bytes && memhop_ring_alloc(&queue->ring, ring_size, node)) {
		NL_SET_ERR_MSG(extack, "no memory for a CPU's ring");
		return -ENOMEM;
	}
	if (encoding == MEMHOP_ENCODING_MAPPED_ROWS && !queue->mappings) {
		queue->mappings = memhop_mappings_alloc(node);
		if (!queue->mappings) {
			NL_SET_ERR_MSG(extack, "no memory for a CPU's mapping table");
			return -ENOMEM;
		}
	}
	return 0;
}

void memhop_queue_free_buffers(struct memhop_queue *queue)
{
	vfree(queue->ring.bytes);
	memhop_mappings_free(queue->mappings);
}

static void memhop_queue_add_cpu_state(struct memhop_cpu_state *state,
				       const struct memhop_cpu *cpu_ctx)
{
	/* A drain may be updating the counts. The next read includes what this one misses. */
	const struct memhop_cpu_state shared = data_race(cpu_ctx->state);
	unsigned int i;

	state->delivery = shared.delivery;
	state->slice = shared.slice;
	state->period = shared.period;
	for (i = 0; i < MEMHOP_COUNTS; i++)
		state->counts[i] += shared.counts[i];
	state->counts[MEMHOP_COST_NS] += memhop_budget_get_indirect_ns(cpu_ctx);
}

void memhop_queue_read_state(const struct memhop_queue *queue, struct memhop_cpu_state *state)
{
	struct memhop_cpu *cpu_ctx = queue->cpu_ctx;

	mutex_lock(&cpu_ctx->control_lock);
	*state = data_race(queue->state);	/* see memhop_queue_add_cpu_state() */
	if (queue->linked)
		memhop_queue_add_cpu_state(state, cpu_ctx);
	mutex_unlock(&cpu_ctx->control_lock);
}

/* Only this CPU traverses the list without the lock, so a single store changes it safely. */
static void memhop_queue_link_on_cpu(void *data)
{
	struct memhop_queue *queue = data;
	struct memhop_cpu *cpu_ctx = queue->cpu_ctx;
	struct memhop_queue **link = &cpu_ctx->queues;
	unsigned int i;

	for (i = 0; i < MEMHOP_COUNTS; i++)
		queue->state.counts[i] -= READ_ONCE(cpu_ctx->state.counts[i]);
	queue->state.counts[MEMHOP_COST_NS] -= memhop_budget_get_indirect_ns(cpu_ctx);
	if (cpu_ctx->state.slice == MEMHOP_SLICE_LOST)
		queue->state.counts[MEMHOP_SLICE_LOSSES]++;
	queue->linked = true;
	/* Queues with mappings come last, because the indices replace each row's source. */
	while (*link && !(*link)->mappings)
		link = &(*link)->next;
	queue->next = *link;
	barrier();
	WRITE_ONCE(*link, queue);
}

static void memhop_queue_unlink_on_cpu(void *data)
{
	struct memhop_queue *queue = data;
	struct memhop_queue **link = &queue->cpu_ctx->queues;

	while (*link != queue)
		link = &(*link)->next;
	WRITE_ONCE(*link, queue->next);
	barrier();
	queue->linked = false;
	memhop_queue_add_cpu_state(&queue->state, queue->cpu_ctx);
	queue->state.slice = MEMHOP_SLICE_OFFLINE;
}

void memhop_queue_link(struct memhop_queue *queue)
{
	smp_call_function_single(queue->state.cpu, memhop_queue_link_on_cpu, queue, true);
}

void memhop_queue_unlink(struct memhop_queue *queue)
{
	smp_call_function_single(queue->state.cpu, memhop_queue_unlink_on_cpu, queue, true);
}
