/* SPDX-License-Identifier: GPL-2.0-only */
/* Aggregates samples by any combination of report keys, and ranks the rows. */
#ifndef MEMHOP_ANALYSIS_GROUP_H
#define MEMHOP_ANALYSIS_GROUP_H

#include "analysis/keys.h"
#include "analysis/row-stats.h"
#include "analysis/top-rows.h"

/* The loads of one row. A weight is a sum of periods, which estimates the number of events. */
struct load_stats {
	uint64_t weight, local_weight, remote_weight;
	uint64_t local, remote;		/* samples */

	/* The rest is packed, so that a row with two key words fills one cache line. */
	uint32_t samples_low;
	uint16_t samples_high;
	uint16_t page;			/* (node + 1) << PAGE_SHIFT_FIELD_BITS | page shift */
};

#define PAGE_SHIFT_FIELD_BITS	5
#define PAGE_SHIFT_FIELD_MASK	((1 << PAGE_SHIFT_FIELD_BITS) - 1)

static inline uint64_t load_stats_get_samples(const struct load_stats *loads)
{
	return (uint64_t)loads->samples_high << 32 | loads->samples_low;
}

/* NO_NODE if it is unknown, or if the samples disagree. */
static inline int load_stats_get_page_node(const struct load_stats *loads)
{
	return (loads->page >> PAGE_SHIFT_FIELD_BITS) - 1;
}

/* The largest of the samples, or 0 if it is unknown. */
static inline unsigned int load_stats_get_page_shift(const struct load_stats *loads)
{
	return loads->page & PAGE_SHIFT_FIELD_MASK;
}

/* Without a DRAM sample on a known page, the number of remote loads is unknown, not 0. */
static inline bool load_stats_has_dram_samples(const struct load_stats *loads)
{
	return loads->local || loads->remote;
}

/* Merges two values of load_stats.page: the node if it is the same, and the larger shift. */
static inline uint16_t merge_page_fields(uint16_t a, uint16_t b)
{
	uint16_t node_a = a & ~PAGE_SHIFT_FIELD_MASK, node_b = b & ~PAGE_SHIFT_FIELD_MASK;
	uint16_t shift = MAX(a & PAGE_SHIFT_FIELD_MASK, b & PAGE_SHIFT_FIELD_MASK);

	return (node_a == node_b ? node_a : 0) | shift;
}

static inline void load_stats_add(struct load_stats *sum, const struct load_stats *loads)
{
	uint64_t samples = load_stats_get_samples(sum) + load_stats_get_samples(loads);

	sum->weight += loads->weight;
	sum->local_weight += loads->local_weight;
	sum->remote_weight += loads->remote_weight;
	sum->local += loads->local;
	sum->remote += loads->remote;
	sum->samples_low = samples;
	sum->samples_high = samples >> 32;
	if (loads->page)
		sum->page = sum->page ? merge_page_fields(sum->page, loads->page) : loads->page;
}

enum sort_order { SORT_REMOTE, SORT_SAMPLES, SORT_LOADS, SORT_LATENCY, NR_SORT_ORDERS };

extern const char *const sort_names[NR_SORT_ORDERS];

struct group {
	struct resolver *resolver;
	/* The values of the keys are packed into the 64-bit words of a row's hash key. */
	struct group_key {
		enum key_id id;
		unsigned int word, shift;
	} keys[NR_KEYS];
	unsigned int nr_keys;
	bool shows_page, shows_page_node;
	bool loads_only;		/* stores create no rows and are not counted */
	bool keeps_deferred_keys;	/* for a caller that matches them with a second pass */
	size_t row_limit;		/* 0: all rows are ranked */
	size_t max_table_size;		/* in bytes; 0: unlimited */
	struct group_overflow *overflow;

	struct hashmap rows;		/* of struct load_stats, in order of first occurrence */
	struct row_stats_array row_stats;
	uint64_t *batch_keys;		/* the hash keys of a batch, followed by their hashes */
	uint32_t *batch_rows;		/* the row of each sample of the batch */
	uint32_t *order;		/* from a rank to a row */
	size_t nr_ranked;		/* the length of @order */
	size_t total_rows;		/* including those that overflowed */
	struct load_stats total;	/* only the weights */
	bool has_estimates;		/* the weights estimate numbers of loads */
};

/*
 * Adds the flags that the keys need to @resolver. It appends a key for the process if one of @ids
 * needs it. Call group_free() also after a failure.
 */
int group_init(struct group *group, struct resolver *resolver, const enum key_id *ids,
	       unsigned int count);
void group_free(struct group *group);

/*
 * Ranks only the best @row_limit rows, unless it is 0. That bounds the memory of a group by page,
 * line or address, of which a resolver can have only one. Call before the first batch.
 */
void group_set_row_limit(struct group *group, size_t row_limit);

/* Call after resolver_resolve_batch(). The groups of a resolver can do so concurrently. */
int group_add_batch(struct group *group);

/* Adds @count @samples, whose keys are in @group->batch_keys. The first @nr_loads are loads. */
int group_add_samples(struct group *group, const struct sample *samples, size_t nr_loads,
		      size_t count);

/* Replaces a mapping in the hash key @words by the one that it has merged into. */
void group_update_key(const struct group *group, uint64_t *words);

/* Call after the last batch. group_rank() can then change the order, without a row limit. */
int group_finish(struct group *group, enum sort_order sort);
int group_rank(struct group *group, enum sort_order sort);

/* For a resolver with only this group: adds every batch of the stream, and finishes the group. */
int group_read_stream(struct group *group, enum sort_order sort);

static inline const struct load_stats *group_get_loads(const struct group *group, size_t row)
{
	return hashmap_value_at(&group->rows, row);
}

static inline struct row_score group_get_score(const struct group *group, size_t row,
					       enum sort_order sort)
{
	const struct row_stats *stats = row_stats_get(&group->row_stats, row);
	const struct load_stats *loads = group_get_loads(group, row);
	struct row_score score = { .weight = loads->weight, .sequence = row };

	/* SORT_LOADS is by the weight alone. */
	if (sort == SORT_REMOTE)
		score.primary = loads->remote_weight;
	else if (sort == SORT_SAMPLES)
		score.primary = load_stats_get_samples(loads) + stats->stores;
	else if (sort == SORT_LATENCY)
		score.primary = stats->cycles;
	return score;
}

/* @key_index is an index into @group->keys. */
static inline const struct report_key *group_get_key(const struct group *group,
						     unsigned int key_index)
{
	return &report_keys[group->keys[key_index].id];
}

static inline uint64_t group_get_value(const struct group *group, size_t row,
				       unsigned int key_index)
{
	const struct group_key *key = &group->keys[key_index];
	const uint64_t *words = hashmap_key_at(&group->rows, row);
	uint64_t mask = UINT64_MAX >> (64 - report_keys[key->id].bits);

	return (words[key->word] >> key->shift) & mask;
}

/* Fills the main columns of one key of @row, and returns their end. */
static inline struct cell *group_fill_key_cells(const struct group *group, size_t row,
						unsigned int key_index, struct cell *cells)
{
	uint64_t value = group_get_value(group, row, key_index);

	return group_get_key(group, key_index)->fill(group->resolver, value, cells);
}

/* The first @limit rows, or all if it is 0. With @is_brief, only the main columns. */
struct table group_get_table(const struct group *group, size_t limit, bool is_brief);

#endif
