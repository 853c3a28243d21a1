/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The loads from each page, by thread and node, in bounded memory. As the table fills, it first
 * merges the threads of each node, and then the pages of each of the least sampled blocks.
 */
#ifndef MEMHOP_PLACEMENT_ACCESS_TABLE_H
#define MEMHOP_PLACEMENT_ACCESS_TABLE_H

#include "migrate/move-list.h"
#include "util/hashmap.h"

/* The sum of the samples that have the same key. */
struct page_access {
	/* The key. With @is_coarse, @page is the first of a block, and stands for all its pages. */
	uint64_t page : 56, shift : 7, is_coarse : 1;
	uint32_t unit;		/* an entity */
	int16_t cpu_node, page_node;

	/* Part of the key until threads are merged. After that, @thread is the first sample's. */
	uint32_t thread;	/* an entity */
	uint32_t process;	/* an index of the process table */

	/* @loads, @variance and @samples exclude the holdout set. */
	double loads, variance, holdout;
	uint32_t samples, holdout_samples;
};

struct table_sample {
	uint64_t page;
	uint32_t process, unit, thread, period;
	int16_t cpu_node, page_node;
	uint8_t shift;
	bool is_holdout;
	bool may_be_huge;	/* its page size is unknown, and could be 2 MB */
};

struct access_table {
	/* Called for each sample that the table is too full to take. */
	int (*on_untracked)(void *context, const struct page_access *sample);
	void *context;

	/* While samples are added. */
	struct hashmap partitions;
	size_t pending_count, base_page_count;
	bool merges_threads;

	struct page_access *accesses;	/* after access_table_finish() */
	size_t count;
};

/* The caller then sets @on_untracked. */
void access_table_init(struct access_table *table);
void access_table_free(struct access_table *table);

int access_table_add(struct access_table *table, const struct table_sample *sample);

/*
 * Ends the input. A block in which every sample had @may_be_huge becomes a huge page. The accesses
 * of a block are in the order of their first samples.
 */
int access_table_finish(struct access_table *table);

/* Sorts the accesses by process, page and cpu_node. */
void access_table_sort(struct access_table *table);

/* In a sorted table that ends at @end: the first access of the page after that of @access. */
static inline const struct page_access *find_end_of_page(const struct page_access *access,
							 const struct page_access *end)
{
	const struct page_access *next = access + 1;

	while (next < end && next->page == access->page && next->process == access->process)
		next++;
	return next;
}

static inline double page_access_get_loads(const struct page_access *access)
{
	return access->loads + access->holdout;
}

/* Selects with arithmetic, since a branch on @is_holdout would be mispredicted. */
static inline void page_access_add_sample(struct page_access *access, uint32_t period,
					  bool is_holdout)
{
	uint32_t holdout = period * is_holdout;
	double loads = period - holdout;

	access->loads += loads;
	access->variance += loads * loads;
	access->holdout += holdout;
	access->samples += !is_holdout;
	access->holdout_samples += is_holdout;
}

static inline void page_access_merge(struct page_access *access, const struct page_access *other)
{
	access->loads += other->loads;
	access->variance += other->variance;
	access->holdout += other->holdout;
	access->samples += other->samples;
	access->holdout_samples += other->holdout_samples;
}

#endif
