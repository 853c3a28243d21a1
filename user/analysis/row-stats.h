/* SPDX-License-Identifier: GPL-2.0-only */
/* Store counts and latency percentiles of a group's rows, allocated only if there are any. */
#ifndef MEMHOP_ANALYSIS_ROW_STATS_H
#define MEMHOP_ANALYSIS_ROW_STATS_H

#include "analysis/latency.h"
#include "core/sample.h"
#include "util/hashmap.h"

struct row_stats {
	uint64_t stores;
	uint64_t cycles;	/* the sum of period * latency */
	struct percentiles latency;
	uint32_t sparse_count;	/* of its latencies in row_stats_array.buckets */
	uint32_t histogram;	/* its index + 1 in row_stats_array.histograms, or 0 */
};

struct row_stats_array {
	struct row_stats *rows;
	size_t count, capacity;
	struct hashmap buckets;		/* from a row and a latency bucket to a weight */
	struct row_histogram {		/* faster, for the later samples of frequent rows */
		uint64_t weights[LATENCY_BUCKETS];
		uint32_t row;
	} *histograms;
	size_t histogram_count, histogram_capacity;
	uint64_t stores, cycles;	/* of all rows */
	bool needs_latency;
};

void row_stats_init(struct row_stats_array *array);
void row_stats_free(struct row_stats_array *array);

/* The first @nr_loads of the @count @samples are loads. Each has a row below @nr_rows. */
int row_stats_add_samples(struct row_stats_array *array, const struct sample *samples,
			  const uint32_t *sample_rows, size_t nr_loads, size_t count,
			  size_t nr_rows);

/* Adds each row to @new_rows[row], which is not greater. Call before row_stats_finish(). */
void row_stats_merge_rows(struct row_stats_array *array, const uint32_t *new_rows);

/* Computes the percentiles. */
int row_stats_finish(struct row_stats_array *array);

/* The bytes that are in use. */
static inline size_t row_stats_get_size(const struct row_stats_array *array)
{
	return array->count * sizeof(*array->rows) + hashmap_get_size(&array->buckets) +
	       array->histogram_count * sizeof(*array->histograms);
}

static inline const struct row_stats *row_stats_get(const struct row_stats_array *array, size_t row)
{
	static const struct row_stats empty;

	return row < array->count ? &array->rows[row] : &empty;
}

#endif
