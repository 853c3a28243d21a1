/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Anonymous pages that processes share after fork(): those with equal addresses and frames. Any
 * sampled page may later prove to be one, so the candidates are in a cache of fixed size.
 */
#ifndef MEMHOP_ANALYSIS_FORKED_PAGES_H
#define MEMHOP_ANALYSIS_FORKED_PAGES_H

#include "core/stream.h"

struct forked_pages {
	bool has_forked_process;
	char *buffer;			/* allocated on first use */
	struct frame_set *cache;	/* in @buffer */
	struct hashmap sharers;		/* the pairs of a page and a process other than its owner */
	struct hashmap sharer_counts;	/* from a page to the number of those pairs */
};

void forked_pages_init(struct forked_pages *forked);
void forked_pages_free(struct forked_pages *forked);

static inline bool may_be_shared_object(const struct region *region, uint64_t addr)
{
	return region ? mapping_has_backing_object(&region->record) : is_kernel_address(addr);
}

/*
 * @owners has the process of each sample of the batch. Unless may_be_shared_object(), this replaces
 * it by the page's owner: the first process that was sampled on the frame.
 */
int forked_pages_resolve_batch(struct forked_pages *forked, const struct stream *stream,
			       struct region *const *regions, uint32_t *owners);

/* The number of processes that were sampled on the page that @owner has at @addr. */
uint32_t forked_pages_count_sharers(const struct forked_pages *forked, uint32_t owner,
				    uint64_t addr);

#endif
