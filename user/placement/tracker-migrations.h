/* SPDX-License-Identifier: GPL-2.0-only */
/* The node of each tracked page, and the history of its migrations. */
#ifndef MEMHOP_PLACEMENT_TRACKER_MIGRATIONS_H
#define MEMHOP_PLACEMENT_TRACKER_MIGRATIONS_H

#include "placement/tracker.h"

static inline bool has_changed_tier(const struct access_tracker *tracker,
				    const struct tracked_block *block, unsigned int page, int node)
{
	bool was_fast;

	if (!tracker->fast_nodes)
		return false;
	was_fast = isset(block->fast_map, page);
	return nodeset_has(tracker->fast_nodes, node) != was_fast;
}

static inline uint32_t get_cooldown_epochs(const struct tracked_block *block)
{
	return 2U << block->backoff_shift;
}

#endif
