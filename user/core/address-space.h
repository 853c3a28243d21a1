/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The address space of each process, at every time that samples can still have. */
#ifndef MEMHOP_CORE_ADDRESS_SPACE_H
#define MEMHOP_CORE_ADDRESS_SPACE_H

#include "core/observed-mappings.h"
#include "core/range-history.h"

enum address_layer { LAYER_MAPS, LAYER_ALLOCS, LAYER_COUNT };

struct address_spaces {
	struct hashmap timelines;		/* by pid */
	struct range_pool pool;
	struct range_history history;
	struct hashmap stacks;			/* keys are MAX_FRAMES return addresses */
	struct observed_maps observed;		/* once in use, the only mappings for samples */

	/*
	 * Indices of timelines. For each layer, those modified since its last loss; then those
	 * with old versions to prune.
	 */
	struct work_list {
		uint32_t *entries;
		size_t count, capacity;
	} work_lists[LAYER_COUNT + 1];

	size_t version_count, gc_budget;
	uint64_t time;				/* of the last side-band record */
	uint64_t loss_counts[LAYER_COUNT];
	bool has_layer[LAYER_COUNT];
};

/*
 * The last lookup in one layer. Starts zeroed, and is valid until the next side-band record. A
 * lookup within the period of validity only narrows it, so it holds for the earlier results too.
 */
struct lookup_cache {
	uint64_t valid_from, valid_ns, start, size;
	uint32_t pid;
	struct region *region;
	const struct range_node *tree;		/* of @pid, for the following times */
	uint64_t tree_from_ns, tree_until_ns;
};

void address_spaces_init(struct address_spaces *spaces);

/* Records must be applied in time order. */
int address_spaces_apply(struct address_spaces *spaces, const struct sideband_record *record);

/* Frees state that only samples older than @watermark_ns would need. */
int address_spaces_prune(struct address_spaces *spaces, uint64_t watermark_ns);

/* Frees all versions. @spaces can be used again. */
void address_spaces_clear(struct address_spaces *spaces);

/* Whether the last process with @pid is known to have been forked, and not to have called exec. */
bool address_spaces_is_forked(const struct address_spaces *spaces, uint32_t pid);

struct region *address_spaces_search(const struct address_spaces *spaces,
				     struct lookup_cache *cache, enum address_layer layer,
				     uint32_t pid, uint64_t time, uint64_t addr);

/* Finds the mapping of code that may have no samples, such as an allocation's call site. */
struct region *address_spaces_find_code(const struct address_spaces *spaces, uint32_t pid,
					uint64_t time, uint64_t addr);

/* The MAX_FRAMES return addresses of the allocation of @block, padded with zeros. */
static inline const uint64_t *address_spaces_get_frames(const struct address_spaces *spaces,
							const struct region *block)
{
	return hashmap_key_at(&spaces->stacks, block->record.inode);
}

/* Returns the region at @addr in process @pid at @time, or NULL if none is known. */
static inline struct region *address_spaces_find(const struct address_spaces *spaces,
						 struct lookup_cache *cache,
						 enum address_layer layer, uint32_t pid,
						 uint64_t time, uint64_t addr)
{
	if (addr - cache->start < cache->size && time - cache->valid_from < cache->valid_ns &&
	    pid == cache->pid)
		return cache->region;
	return address_spaces_search(spaces, cache, layer, pid, time, addr);
}

static inline struct region *address_spaces_find_uncached(const struct address_spaces *spaces,
							  enum address_layer layer, uint32_t pid,
							  uint64_t time, uint64_t addr)
{
	return address_spaces_search(spaces, &(struct lookup_cache){ 0 }, layer, pid, time, addr);
}

#endif
