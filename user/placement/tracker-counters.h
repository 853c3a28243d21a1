/* SPDX-License-Identifier: GPL-2.0-only */
/* The sorted counters of one tracked block, within a bound for all blocks together. */
#ifndef MEMHOP_PLACEMENT_TRACKER_COUNTERS_H
#define MEMHOP_PLACEMENT_TRACKER_COUNTERS_H

#include "placement/tracker.h"

#define MAX_IDLE_EPOCHS 3

/* Binary search for the first counter that does not sort before that of @page and @cpu_node. */
static inline struct page_counter *block_seek_counter(const struct tracked_block *block,
						      unsigned int page, int cpu_node)
{
	unsigned int sort_key = (block->coarse ? 0 : page) * MAX_NODES + cpu_node;
	struct page_counter *first = block_get_counters(block);
	size_t count = block->count;

	while (count) {
		struct page_counter *middle = first + count / 2;

		if ((unsigned int)middle->page * MAX_NODES + middle->cpu_node < sort_key) {
			first = middle + 1;
			count--;
		}
		count /= 2;
	}
	return first;
}

/* @counter may be the end of the block's counters. */
static inline bool counter_is_for_page(const struct tracked_block *block,
				       const struct page_counter *counter, unsigned int page)
{
	return counter < block_get_end(block) && (block->coarse || counter->page == page);
}

#define for_each_page_counter(counter, block, page)				\
	for (struct page_counter *(counter) = block_seek_counter(block, page, 0);	\
	     counter_is_for_page(block, counter, page); (counter)++)

static inline int block_get_page_node(const struct tracked_block *block, unsigned int page)
{
	const struct page_counter *counter = block_seek_counter(block, page, 0);

	return counter_is_for_page(block, counter, page) ? counter->page_node : NO_NODE;
}

/* Returns 1 if @block now has capacity for one more counter, 0 at the memory bound, or -1. */
int block_reserve_counter(struct access_tracker *tracker, struct tracked_block *block);
void block_clear_counters(struct access_tracker *tracker, struct tracked_block *block);

/* Halves the counts, and evicts the counters that have been idle for MAX_IDLE_EPOCHS. */
void block_decay_counters(struct access_tracker *tracker, struct tracked_block *block);

#endif
