/* SPDX-License-Identifier: LGPL-2.1-or-later */
#ifndef MEMHOP_CORE_RANGE_TREE_H
#define MEMHOP_CORE_RANGE_TREE_H

#include "core/sideband.h"

/* A mapping or an allocation. It exists while any tree has a part of it. */
struct region {
	uint32_t references;
	uint32_t label;		/* for the stream's consumer; initially 0 */

	union {
		struct {			/* of a mapping */
			uint64_t base;		/* the load address of its program or library */
			struct region *image;	/* of a .bss: the region of its file */
			uint64_t hash;		/* of an observed mapping: observed_hash() */
		};
		/*
		 * Of an allocation: its page faults, and how many had the thread or node of the
		 * first. That node is record.node. Instead of a payload, record.inode has an
		 * index for address_spaces_get_frames().
		 */
		struct {
			uint64_t freed_at;
			uint32_t fault_count, first_tid, first_tid_faults, first_node_faults;
		};
	};

	struct sideband_record record;	/* followed by its payload */
};

/*
 * Disjoint address ranges in a persistent B+ tree. An update copies the shared blocks of one path
 * and leaves the old tree intact, so a fork costs only a reference. A tree is a pointer to the
 * nodes of its root block, and NULL is the empty tree.
 */
struct range_node {
	uint64_t start, end;		/* above the leaves, only the lowest start below the node */
	union {
		struct region *region;
		struct range_node *subtree;
	};
};

#define RANGE_BLOCK_NODES 21

struct range_block {
	uint32_t references;
	uint16_t count, height;		/* a leaf has height 0 */
	struct range_node nodes[RANGE_BLOCK_NODES];
};

#define MAX_EXACT_REGION_SIZE 512

struct range_pool {
	struct range_node *free_list;	/* of blocks, linked by their first subtree */
	size_t free_count;
	struct free_region *small_regions[MAX_EXACT_REGION_SIZE / 8 + 1];	/* by size / 8 */
	struct free_region *large_regions[18];		/* by log2 of the size */
	struct slab *slabs;
	size_t bytes, unused_size;	/* of all slabs; of the first */

	/* Optional. Called before a region with a nonzero label is freed. */
	void (*on_region_free)(void *context, const struct region *region);
	void *context;
};

/* Returns a region with one reference, which region_put() releases, or NULL. */
struct region *region_create(struct range_pool *pool, const struct sideband_record *record);
void region_put(struct range_pool *pool, struct region *region);

/* Replaces *@tree by a tree in which [@start, @end) maps to @region, or to nothing if NULL. */
int range_tree_assign(struct range_pool *pool, struct range_node **tree, uint64_t start,
		      uint64_t end, struct region *region);
void range_tree_put(struct range_pool *pool, struct range_node *tree);

/* Every tree of @pool must have been released. */
void range_pool_free(struct range_pool *pool);

static inline struct range_block *range_tree_get_root(const struct range_node *tree)
{
	return (struct range_block *)((char *)tree - offsetof(struct range_block, nodes));
}

/* The number of nodes that start by @addr. Unlike in a binary search, the cache misses overlap. */
static inline unsigned int range_block_count_until(const struct range_block *block, uint64_t addr)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < block->count; i++)
		count += block->nodes[i].start <= addr;
	return count;
}

static inline void region_get(struct region *region)
{
	if (region)
		region->references++;
}

static inline struct range_node *range_tree_get(struct range_node *tree)
{
	if (tree)
		range_tree_get_root(tree)->references++;
	return tree;
}

/*
 * Returns the range that contains @addr, or else the nearest range below it, or NULL. It is valid
 * until the next update.
 */
static inline const struct range_node *range_tree_find_floor(const struct range_node *tree,
							     uint64_t addr)
{
	while (tree) {
		const struct range_block *block = range_tree_get_root(tree);
		unsigned int count = range_block_count_until(block, addr);

		if (!count)
			break;
		if (!block->height)
			return &block->nodes[count - 1];
		tree = block->nodes[count - 1].subtree;
	}
	return NULL;
}

static inline const struct range_node *range_tree_find(const struct range_node *tree, uint64_t addr)
{
	const struct range_node *floor = range_tree_find_floor(tree, addr);

	return floor && addr < floor->end ? floor : NULL;
}

#endif
