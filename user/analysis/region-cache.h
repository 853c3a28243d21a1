/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The recently sampled ranges of each process, in sorted arrays. A tree search mispredicts a branch
 * at every other level if addresses are random, and a binary search of these has no branches.
 */
#ifndef MEMHOP_ANALYSIS_REGION_CACHE_H
#define MEMHOP_ANALYSIS_REGION_CACHE_H

#include "core/stream.h"

#define REGION_CACHE_PROCESSES 251
#define REGION_CACHE_HINTS	1024

struct process_ranges {
	uint64_t *starts;
	struct cached_range {
		uint64_t size;
		struct region *region;
	} *ranges;
	size_t count, capacity;
	uint64_t generation;		/* of the stream's address spaces */
	struct lookup_cache lookup;	/* its pid and period of validity are those of all ranges */
	uint16_t *hints;		/* the last range that was found near an address */
};

/* Direct-mapped by pid. Starts zeroed. */
struct region_cache {
	struct process_ranges processes[REGION_CACHE_PROCESSES];
	/* Separate, so that the pages of unused ones are never touched. */
	uint16_t hints[REGION_CACHE_PROCESSES][REGION_CACHE_HINTS];
};

void region_cache_free(struct region_cache *cache);

/*
 * Equivalent to address_spaces_find() in LAYER_MAPS for each of @count @samples of @stream: for its
 * instruction if @is_code, and otherwise for its data address.
 */
void region_cache_find(struct region_cache *cache, const struct stream *stream,
		       const struct sample *samples, size_t count, bool is_code,
		       struct region **regions);

#endif
