// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>

#include "placement/estimate.h"
#include "placement/tracker-counters.h"

/*
 * Above the soft limit, a uniformly read block becomes coarse instead of growing. Above the hard
 * limit, every block does. Fragmentation can add half.
 */
#define COUNTER_SOFT_LIMIT	(36UL * MEGABYTE)
#define COUNTER_HARD_LIMIT	(48UL * MEGABYTE)
#define MAX_UNIFORM_WEIGHT	0.5F	/* see struct block_estimate */

/* @capacity must be at least block->count. */
static int resize_counters(struct access_tracker *tracker, struct tracked_block *block,
			   uint32_t capacity)
{
	struct page_counter *old_heap = block->capacity ? block->heap_counters : NULL;
	struct page_counter *counters = block->inline_counters;

	if (capacity <= INLINE_COUNTERS) {
		capacity = 0;
	} else {
		counters = reallocarray(NULL, capacity, sizeof(*counters));
		if (!counters)
			return set_error(ENOMEM, "out of memory");
	}
	memmove(counters, block_get_counters(block), block->count * sizeof(*counters));
	free(old_heap);
	if (capacity)
		block->heap_counters = counters;
	tracker->counter_bytes += capacity * sizeof(*counters);
	tracker->counter_bytes -= block->capacity * sizeof(*counters);
	block->capacity = capacity;
	return 0;
}

/* Merges each cpu_node's counters into one on page 0, and leaves capacity for one more. */
static int coarsen_block(struct access_tracker *tracker, struct tracked_block *block)
{
	struct page_counter sums[MAX_NODES], *counters = block_get_counters(block);

	memset(sums, 0, tracker->nr_nodes * sizeof(*sums));
	for (uint32_t i = 0; i < block->count; i++) {
		struct page_counter *sum = &sums[counters[i].cpu_node];

		sum->cpu_node = counters[i].cpu_node;
		sum->page_node = counters[0].page_node;
		sum->loads += counters[i].loads;
		sum->variance += counters[i].variance;
	}
	block->coarse = true;
	block->count = 0;
	for (int node = 0; node < tracker->nr_nodes; node++)
		if (sums[node].loads > 0)
			counters[block->count++] = sums[node];
	return resize_counters(tracker, block, block->count + 1);
}

void block_clear_counters(struct access_tracker *tracker, struct tracked_block *block)
{
	if (block->count)
		tracker->sampled_blocks--;
	block->count = 0;
	resize_counters(tracker, block, 0);
}

static bool is_uniformly_read(const struct tracked_block *block)
{
	return block_estimate_loads(block).weight < MAX_UNIFORM_WEIGHT;
}

int block_reserve_counter(struct access_tracker *tracker, struct tracked_block *block)
{
	bool can_coarsen = !block->coarse && block->shift == BASE_SHIFT;
	bool is_full = tracker->counter_bytes >= COUNTER_HARD_LIMIT;
	int result;

	if (is_full && !can_coarsen)
		return 0;
	if (is_full || (can_coarsen && tracker->counter_bytes >= COUNTER_SOFT_LIMIT &&
			is_uniformly_read(block)))
		result = coarsen_block(tracker, block);
	else
		result = resize_counters(tracker, block, block->count + block->count / 2);
	return result ? -1 : 1;
}

void block_decay_counters(struct access_tracker *tracker, struct tracked_block *block)
{
	struct page_counter *counters = block_get_counters(block);
	uint32_t kept_count = 0;

	for (uint32_t i = 0; i < block->count; i++) {
		struct page_counter counter = counters[i];

		if (counter.idle_epochs == MAX_IDLE_EPOCHS)
			continue;
		counter.idle_epochs++;
		counter.failed = false;
		counter.loads /= 2;
		counter.variance /= 4;
		counters[kept_count++] = counter;
	}
	if (block->count && !kept_count)
		tracker->sampled_blocks--;
	block->count = kept_count;
	/* If this fails, the larger array remains valid. */
	if (block->capacity && kept_count <= block->capacity / 2)
		resize_counters(tracker, block, kept_count);
}
