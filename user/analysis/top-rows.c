// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>

#include "analysis/top-rows.h"

void top_rows_init(struct top_rows *top, size_t limit, size_t key_size)
{
	*top = (struct top_rows){
		.limit = limit, .key_size = key_size, .cutoff.sequence = UINT64_MAX,
	};
}

void top_rows_free(struct top_rows *top)
{
	free(top->entries);
	top->entries = NULL;
}

static int compare_entries(const void *first, const void *second)
{
	return compare_row_scores(first, second);
}

void top_rows_sort(struct top_rows *top)
{
	if (top->count)
		qsort(top->entries, top->count, sizeof(struct row_score) + top->key_size,
		      compare_entries);
	if (top->count < top->limit)
		return;
	top->count = top->limit;
	top->cutoff = *top_rows_get_score(top, top->limit - 1);
}

int top_rows_insert(struct top_rows *top, const struct row_score *score, const void *key)
{
	if (top->count == 2 * top->limit)
		top_rows_sort(top);
	if (top->count == top->capacity &&
	    grow_array(&top->entries, &top->capacity, top->count + 1,
		       sizeof(*score) + top->key_size))
		return -1;
	*top_rows_get_score(top, top->count) = *score;
	memcpy(top_rows_get_key(top, top->count++), key, top->key_size);
	return 0;
}
