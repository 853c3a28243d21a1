/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Ranges that were unmapped or replaced, for the samples that precede the change but are read after
 * it. Each takes constant space, however large its address space is.
 */
#ifndef MEMHOP_CORE_RANGE_HISTORY_H
#define MEMHOP_CORE_RANGE_HISTORY_H

#include "core/range-tree.h"
#include "util/hashmap.h"

/* @region was at [@start, @end) during [@from_ns, @until_ns). */
struct past_range {
	uint64_t until_ns, from_ns, start, end;
	struct region *region;
	uint32_t space;		/* no two ranges of a space overlap in both address and time */

	/* Set by the history: the index + 1 of two earlier ranges with the same anchor, or 0. */
	uint32_t previous, jump;
	uint32_t depth;		/* the number of those ranges, including this one */
};

struct range_history {
	struct past_range *ranges;	/* in order of until_ns */
	size_t count, capacity;
	struct hashmap anchors;		/* from an anchor to the index + 1 of its last range */
	uint64_t order_mask;		/* a bit for each log2 of a size in @ranges */
};

void range_history_init(struct range_history *history);

/* Takes a reference to the region. @range.until_ns must not decrease from call to call. */
int range_history_add(struct range_history *history, struct past_range range);

/* Returns the range of @space that contained @addr at @time, or NULL. */
const struct past_range *range_history_find(const struct range_history *history, uint32_t space,
					    uint64_t time, uint64_t addr);

/* May free the ranges that ended by @watermark_ns. UINT64_MAX frees all, and cannot fail. */
int range_history_prune(struct range_history *history, struct range_pool *pool,
			uint64_t watermark_ns);

#endif
