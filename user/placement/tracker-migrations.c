// SPDX-License-Identifier: GPL-2.0-only
#include "placement/tracker-counters.h"
#include "placement/tracker-migrations.h"

#define MAX_BACKOFF_SHIFT 8

static bool is_fast_node(const struct access_tracker *tracker, int node)
{
	return tracker->fast_nodes && nodeset_has(tracker->fast_nodes, node);
}

static void set_page_node(struct access_tracker *tracker, struct tracked_block *block,
			  unsigned int page, int node)
{
	if (node >= 0) {
		for_each_page_counter(counter, block, page)
			counter->page_node = node;
	}
	clrbit(block->fast_map, page);
	if (is_fast_node(tracker, node)) {
		setbit(block->fast_map, page);
		block->fast_node = (int16_t)node;
	}
}

int tracker_get_page_node(const struct access_tracker *tracker, uint32_t process, uint64_t addr,
			  unsigned int shift)
{
	const struct tracked_block *block = tracker_find_block(tracker, process, addr, shift);

	if (!block || block->coarse)
		return NO_NODE;
	return block_get_page_node(block, block_get_page_index(block, addr));
}

/* Whether a migrated page, now seen on @node, has been moved or replaced externally. */
static bool is_migration_undone(const struct access_tracker *tracker,
				const struct tracked_block *block, unsigned int page, int node)
{
	int last_node;

	if (tracker->fast_nodes)
		return has_changed_tier(tracker, block, page, node);
	last_node = block->coarse ? NO_NODE : block_get_page_node(block, page);
	return last_node >= 0 && last_node != node;
}

void tracker_observe_page(struct access_tracker *tracker, struct tracked_block *block,
			  unsigned int page, int node)
{
	if (isset(block->migrated_map, page) && node >= 0) {
		if (tracker->last_migration_ns == MIGRATION_SIMULATED)
			return;
		if (is_migration_undone(tracker, block, page, node)) {
			tracker->undone_bytes += 1ULL << block->shift;
			block->moved_externally = true;
		}
	}
	set_page_node(tracker, block, page, node);
}

/* Each migration that reverses an external move doubles the next cooldown. */
static void record_migration(struct access_tracker *tracker, struct tracked_block *block,
			     unsigned int page, int node)
{
	bool is_repeated = isset(block->migrated_map, page);

	if (is_repeated) {
		tracker->repeated_bytes += 1ULL << block->shift;
		if (block->moved_externally && block->backoff_shift < MAX_BACKOFF_SHIFT)
			block->backoff_shift++;
		block->moved_externally = false;
	}
	if (is_repeated || !block->has_migrated)
		block->cooldown_epoch = tracker->epoch + get_cooldown_epochs(block);
	block->has_migrated = true;
	block->last_scan_empty = false;
	if (!is_fast_node(tracker, node))
		block->last_target = (int16_t)node;
	setbit(block->migrated_map, page);
}

static void record_failure(struct tracked_block *block, unsigned int page)
{
	block->failed = true;
	for_each_page_counter(counter, block, page)
		counter->failed = true;
	/* Otherwise an unsampled page would be the first demotion candidate in every round. */
	if (isset(block->fast_map, page))
		clrbit(block->migrated_map, page);
	clrbit(block->fast_map, page);
}

void tracker_record_outcome(struct access_tracker *tracker, const struct move *page,
			    int source_node, enum outcome outcome)
{
	struct tracked_block *block = tracker_find_block(tracker, page->process, page->addr,
							 page->shift);
	unsigned int index;

	if (!block || block->shift != page->shift)
		return;
	index = block_get_page_index(block, page->addr);
	if (outcome == OUTCOME_MIGRATED) {
		record_migration(tracker, block, index, page->node);
		set_page_node(tracker, block, index, page->node);
	} else if (outcome == OUTCOME_IN_PLACE) {
		set_page_node(tracker, block, index, source_node);
	} else if (outcome != OUTCOME_ABSENT || !block->coarse) {
		record_failure(block, index);
	}
}
