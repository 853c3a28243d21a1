/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A list of requested migrations that keeps those of the highest priority, up to a budget. */
#ifndef MEMHOP_MIGRATE_MOVE_LIST_H
#define MEMHOP_MIGRATE_MOVE_LIST_H

#include "util/util.h"

/* Base pages; blocks, which have the size and alignment of a 2 MB huge page; and 1 GB pages. */
#define BASE_SHIFT	12
#define BLOCK_SHIFT	21
#define GIGANTIC_SHIFT	30

#define ADDRESS_BITS	56	/* of user space */
#define BLOCK_NUMBER_BITS (ADDRESS_BITS - BLOCK_SHIFT)
#define BLOCK_BYTES	(1ULL << BLOCK_SHIFT)
#define BLOCK_PAGES	(1U << (BLOCK_SHIFT - BASE_SHIFT))
#define MEGABYTE	(1 << 20)

/* A request to migrate @page_count adjacent pages of 1 << @shift bytes to @node. */
struct move {
	uint64_t addr;
	uint32_t process;	/* an index of the process table */
	uint32_t page_count;
	float priority;		/* the benefit per byte */
	int16_t node;
	uint8_t shift;
};

struct move_list {
	struct move *items;
	size_t count, capacity;
	uint64_t bytes, budget_bytes;
	float min_priority;	/* a move must exceed it, because better ones fill the budget */
};

static inline uint64_t align_to_page(uint64_t addr, unsigned int shift)
{
	return addr >> shift << shift;
}

/* A hash map key for the block, or the 1 GB page, that contains @addr in @process. */
static inline uint64_t make_block_key(uint32_t process, uint64_t addr, unsigned int shift)
{
	return (uint64_t)process << BLOCK_NUMBER_BITS | align_to_page(addr, shift) >> BLOCK_SHIFT;
}

static inline bool is_same_block(uint64_t addr, uint64_t other_addr)
{
	return addr >> BLOCK_SHIFT == other_addr >> BLOCK_SHIFT;
}

static inline uint64_t move_get_size(const struct move *move)
{
	return (uint64_t)move->page_count << move->shift;
}

static inline uint64_t move_get_end(const struct move *move)
{
	return move->addr + move_get_size(move);
}

/* Whether @next starts at the end of @move, with the same process, target node and page size. */
static inline bool move_is_followed_by(const struct move *move, const struct move *next)
{
	return move_get_end(move) == next->addr && move->process == next->process &&
	       move->node == next->node && move->shift == next->shift;
}

/* A qsort() comparator of struct move, by process and then address. */
int move_compare_addresses(const void *left, const void *right);

/* Empties @list, which starts zeroed. */
void move_list_reset(struct move_list *list, uint64_t budget_bytes);
void move_list_free(struct move_list *list);
int move_list_add(struct move_list *list, const struct move *move);

/* Sorts by descending priority, and drops the pages that start beyond the budget. */
void move_list_rank(struct move_list *list);

/* Keeps the leading pages that fit in @max_bytes. */
void move_list_truncate(struct move_list *list, uint64_t max_bytes);

void move_list_sort_by_address(struct move_list *list);

#endif
