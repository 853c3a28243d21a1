// SPDX-License-Identifier: LGPL-2.1-or-later
#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <string.h>

#include "core/range-tree.h"
#include "util/huge-pages.h"

/* An insertion or removal takes at most two blocks for each level, and a new root. */
#define MIN_FREE_BLOCKS	64
#define MAX_MERGED_NODES (RANGE_BLOCK_NODES * 2 / 3)
#define MIN_SLAB_SIZE	(128UL << 10)
#define MAX_SLAB_SIZE	(8UL << 20)
#define MAX_POOL_GB	2

/* Blocks and regions are carved from slabs, because malloc() would add a seventh to their size. */
struct slab {
	struct slab *next;
	char bytes[];
};

struct free_region {
	struct free_region *next;
};

static void *alloc_from_slab(struct range_pool *pool, size_t size)
{
	if (size > pool->unused_size) {
		size_t slab_size = MIN(MAX(pool->bytes, MIN_SLAB_SIZE), MAX_SLAB_SIZE);
		struct slab *slab;

		if (pool->bytes >= (size_t)MAX_POOL_GB << 30) {
			store_error(ENOMEM, "the mappings and allocations need more than %d GB",
				    MAX_POOL_GB);
			return NULL;
		}
		slab = advise_huge_pages(malloc(slab_size));
		if (!slab) {
			store_error(ENOMEM, "out of memory");
			return NULL;
		}
		slab->next = pool->slabs;
		pool->slabs = slab;
		pool->bytes += slab_size;
		pool->unused_size = slab_size - sizeof(*slab);
	}
	pool->unused_size -= size;
	return pool->slabs->bytes + pool->unused_size;
}

static size_t get_region_size(const struct sideband_record *record)
{
	return offsetof(struct region, record) + record->size;
}

/* Returns the free list for regions of @size bytes, which it may round up to a power of two. */
static struct free_region **get_free_regions(struct range_pool *pool, size_t *size)
{
	unsigned int order;

	if (*size <= MAX_EXACT_REGION_SIZE)
		return &pool->small_regions[*size / sizeof(uint64_t)];
	order = 64 - __builtin_clzl(*size - 1);
	*size = 1UL << order;
	return &pool->large_regions[order];
}

struct region *region_create(struct range_pool *pool, const struct sideband_record *record)
{
	size_t size = get_region_size(record);
	struct free_region **free_list = get_free_regions(pool, &size);
	struct region *region = (struct region *)*free_list;

	if (region) {
		ASAN_UNPOISON_MEMORY_REGION(region, size);
		*free_list = (*free_list)->next;
	} else {
		region = alloc_from_slab(pool, size);
		if (!region)
			return NULL;
	}
	*region = (struct region){ .references = 1 };
	memcpy((char *)region + offsetof(struct region, record), record, record->size);
	return region;
}

void region_put(struct range_pool *pool, struct region *region)
{
	struct free_region **free_list;
	size_t size;

	if (!region || --region->references)
		return;
	if (region->label && pool->on_region_free)
		pool->on_region_free(pool->context, region);
	if (region->record.kind != SIDEBAND_ALLOC)
		region_put(pool, region->image);
	size = get_region_size(&region->record);
	free_list = get_free_regions(pool, &size);
	memcpy(region, free_list, sizeof(struct free_region));
	*free_list = (struct free_region *)region;
	ASAN_POISON_MEMORY_REGION(region, size);
}

static void add_to_free_list(struct range_pool *pool, struct range_block *block)
{
	block->nodes[0].subtree = pool->free_list;
	pool->free_list = block->nodes;
	pool->free_count++;
}

static int refill_pool(struct range_pool *pool)
{
	while (pool->free_count < MIN_FREE_BLOCKS) {
		struct range_block *block = alloc_from_slab(pool, sizeof(*block));

		if (!block)
			return -1;
		add_to_free_list(pool, block);
	}
	return 0;
}

/* Copies @nodes without taking references. */
static struct range_block *create_block(struct range_pool *pool, unsigned int height,
					const struct range_node *nodes, unsigned int count)
{
	struct range_block *block = range_tree_get_root(pool->free_list);

	pool->free_list = block->nodes[0].subtree;
	pool->free_count--;
	block->references = 1;
	block->height = height;
	block->count = count;
	memcpy(block->nodes, nodes, count * sizeof(*nodes));
	return block;
}

void range_tree_put(struct range_pool *pool, struct range_node *tree)
{
	struct range_block *block = tree ? range_tree_get_root(tree) : NULL;

	if (!block || --block->references)
		return;
	for (unsigned int i = 0; !block->height && i < block->count; i++)
		__builtin_prefetch(block->nodes[i].region, 1);
	for (unsigned int i = 0; i < block->count; i++) {
		if (block->height)
			range_tree_put(pool, block->nodes[i].subtree);
		else
			region_put(pool, block->nodes[i].region);
	}
	add_to_free_list(pool, block);
}

/* Makes the root of *@tree an unshared block, which the caller may modify. */
static struct range_block *unshare_root(struct range_pool *pool, struct range_node **tree)
{
	struct range_block *block = range_tree_get_root(*tree);

	if (block->references == 1)
		return block;
	block->references--;
	block = create_block(pool, block->height, block->nodes, block->count);
	for (unsigned int i = 0; i < block->count; i++) {
		if (block->height)
			range_tree_get(block->nodes[i].subtree);
		else
			region_get(block->nodes[i].region);
	}
	*tree = block->nodes;
	return block;
}

static struct range_node make_parent_node(struct range_node *subtree)
{
	return (struct range_node){ .start = subtree->start, .subtree = subtree };
}

/* If @block is full, moves its upper half to a new block and returns that subtree. */
static struct range_node *insert_node(struct range_pool *pool, struct range_block *block,
				      unsigned int index, struct range_node node)
{
	struct range_block *upper = NULL;

	if (block->count == RANGE_BLOCK_NODES) {
		block->count /= 2;
		upper = create_block(pool, block->height, block->nodes + block->count,
				     RANGE_BLOCK_NODES - block->count);
		if (index > block->count) {
			index -= block->count;
			block = upper;
		}
	}
	memmove(block->nodes + index + 1, block->nodes + index,
		(block->count - index) * sizeof(node));
	block->nodes[index] = node;
	block->count++;
	return upper ? upper->nodes : NULL;
}

/* Returns the new sibling of *@tree if it was split, or NULL. */
static struct range_node *insert_into_subtree(struct range_pool *pool, struct range_node **tree,
					      struct range_node range)
{
	struct range_block *block = unshare_root(pool, tree);
	unsigned int count = range_block_count_until(block, range.start);
	unsigned int index = count ? count - 1 : 0;
	struct range_node *sibling;

	if (!block->height)
		return insert_node(pool, block, count, range);
	sibling = insert_into_subtree(pool, &block->nodes[index].subtree, range);
	block->nodes[index].start = block->nodes[index].subtree->start;
	return sibling ? insert_node(pool, block, index + 1, make_parent_node(sibling)) : NULL;
}

/* The range must overlap none in *@tree. Does nothing if it is empty. */
static int insert_range(struct range_pool *pool, struct range_node **tree, uint64_t start,
			uint64_t end, struct region *region)
{
	const struct range_node range = { start, end, { region } };
	struct range_node *sibling;

	if (start >= end || !region)
		return 0;
	if (refill_pool(pool))
		return -1;
	region_get(region);
	if (!*tree) {
		*tree = create_block(pool, 0, &range, 1)->nodes;
		return 0;
	}
	sibling = insert_into_subtree(pool, tree, range);
	if (sibling) {
		const struct range_node nodes[] = { make_parent_node(*tree),
						    make_parent_node(sibling) };
		unsigned int height = range_tree_get_root(sibling)->height + 1;

		*tree = create_block(pool, height, nodes, ARRAY_SIZE(nodes))->nodes;
	}
	return 0;
}

static void remove_node(struct range_block *block, unsigned int index)
{
	block->count--;
	memmove(block->nodes + index, block->nodes + index + 1,
		(block->count - index) * sizeof(*block->nodes));
}

/* Joins the subtrees at @index and @index + 1 of @parent, if they are small enough. */
static void merge_subtrees(struct range_pool *pool, struct range_block *parent, unsigned int index)
{
	struct range_node *nodes = parent->nodes + index;
	struct range_block *lower = range_tree_get_root(nodes[0].subtree);
	struct range_block *upper = range_tree_get_root(nodes[1].subtree);

	if (lower->count + upper->count > MAX_MERGED_NODES)
		return;
	lower = unshare_root(pool, &nodes[0].subtree);
	upper = unshare_root(pool, &nodes[1].subtree);
	memcpy(lower->nodes + lower->count, upper->nodes, upper->count * sizeof(*nodes));
	lower->count += upper->count;
	add_to_free_list(pool, upper);
	remove_node(parent, index + 1);
}

/* Removes the range at @start, and leaves its reference to the caller. *@tree can become NULL. */
static void remove_range(struct range_pool *pool, struct range_node **tree, uint64_t start)
{
	struct range_block *block = unshare_root(pool, tree);
	unsigned int index = range_block_count_until(block, start) - 1;
	struct range_node *node = &block->nodes[index];

	if (block->height)
		remove_range(pool, &node->subtree, start);
	if (block->height && node->subtree) {
		node->start = node->subtree->start;
		if (block->count > 1)
			merge_subtrees(pool, block, index ? index - 1 : 0);
		return;
	}
	remove_node(block, index);
	if (!block->count) {
		add_to_free_list(pool, block);
		*tree = NULL;
	}
}

/* The parts of @range outside [@start, @end) stay mapped. */
static int cut_range(struct range_pool *pool, struct range_node **tree, struct range_node range,
		     uint64_t start, uint64_t end)
{
	int result;

	if (refill_pool(pool))
		return -1;
	remove_range(pool, tree, range.start);
	result = insert_range(pool, tree, range.start, start, range.region) ?:
		 insert_range(pool, tree, end, range.end, range.region);
	region_put(pool, range.region);
	return result;
}

int range_tree_assign(struct range_pool *pool, struct range_node **tree, uint64_t start,
		      uint64_t end, struct region *region)
{
	if (start >= end)
		return 0;
	for (;;) {
		const struct range_node *last = range_tree_find_floor(*tree, end - 1);

		if (!last || last->end <= start)
			return insert_range(pool, tree, start, end, region);
		if (cut_range(pool, tree, *last, start, end))
			return -1;
	}
}

void range_pool_free(struct range_pool *pool)
{
	while (pool->slabs) {
		struct slab *slab = pool->slabs;

		pool->slabs = slab->next;
		free(slab);
	}
	*pool = (struct range_pool){ .on_region_free = pool->on_region_free,
				     .context = pool->context };
}
