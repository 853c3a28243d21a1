/* SPDX-License-Identifier: GPL-2.0-only */
/* Selects the highest-ranked of any number of rows, in memory for twice the limit. */
#ifndef MEMHOP_ANALYSIS_TOP_ROWS_H
#define MEMHOP_ANALYSIS_TOP_ROWS_H

#include "util/util.h"

/* The order is by descending @primary, descending @weight and ascending, unique @sequence. */
struct row_score {
	uint64_t primary, weight, sequence;
};

struct top_rows {
	char *entries;		/* each is a struct row_score, followed by the row's key */
	size_t count, capacity, limit, key_size;
	struct row_score cutoff;	/* no selected row ranks below it */
};

/* @limit must not be 0, and @key_size is a multiple of 8. */
void top_rows_init(struct top_rows *top, size_t limit, size_t key_size);
void top_rows_free(struct top_rows *top);

/* For top_rows_add(). */
int top_rows_insert(struct top_rows *top, const struct row_score *score, const void *key);

/* Leaves at most the limit, in order. */
void top_rows_sort(struct top_rows *top);

static inline int compare_row_scores(const struct row_score *a, const struct row_score *b)
{
	return COMPARE(b->primary, a->primary) ?: COMPARE(b->weight, a->weight) ?:
	       COMPARE(a->sequence, b->sequence);
}

static inline int top_rows_add(struct top_rows *top, const struct row_score *score, const void *key)
{
	if (score->primary < top->cutoff.primary || compare_row_scores(score, &top->cutoff) > 0)
		return 0;
	return top_rows_insert(top, score, key);
}

static inline struct row_score *top_rows_get_score(const struct top_rows *top, size_t index)
{
	return (void *)(top->entries + index * (sizeof(struct row_score) + top->key_size));
}

static inline void *top_rows_get_key(const struct top_rows *top, size_t index)
{
	return top_rows_get_score(top, index) + 1;
}

#endif
