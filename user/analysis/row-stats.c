// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "analysis/row-stats.h"
#include "util/huge-pages.h"

/* A key of row_stats_array.buckets is row << BUCKET_BITS | bucket. */
#define BUCKET_BITS 16
/* The lookups of this many samples overlap their cache misses. */
#define BLOCK_SAMPLES 64
/* A row gets a histogram of its own after this many latencies. */
#define MAX_SPARSE_COUNT 256
#define MAX_HISTOGRAMS 4096

void row_stats_init(struct row_stats_array *array)
{
	*array = (struct row_stats_array){ 0 };
	hashmap_init(&array->buckets, sizeof(uint64_t), sizeof(uint64_t));
}

void row_stats_free(struct row_stats_array *array)
{
	free(array->rows);
	free(array->histograms);
	hashmap_free(&array->buckets);
}

static int extend_rows(struct row_stats_array *array, size_t nr_rows)
{
	if (reserve_array(array->rows, array->capacity, nr_rows))
		return -1;
	while (array->count < nr_rows)
		array->rows[array->count++] = (struct row_stats){ 0 };
	return 0;
}

/* Without memory, the row continues to use the hash map. */
static void add_histogram(struct row_stats_array *array, uint32_t row)
{
	size_t count = array->histogram_count, old_capacity = array->histogram_capacity;

	if (count == MAX_HISTOGRAMS ||
	    reserve_array(array->histograms, array->histogram_capacity, count + 1))
		return;
	if (array->histogram_capacity > old_capacity)
		advise_huge_pages(array->histograms);
	array->histograms[count] = (struct row_histogram){ .row = row };
	array->rows[row].histogram = ++array->histogram_count;
}

static void add_sparse_latencies(struct row_stats_array *array, const uint64_t *keys,
				 const uint32_t *periods, size_t count)
{
	struct hashmap buckets = hashmap_specialize(&array->buckets, 1, sizeof(uint64_t));
	uint64_t hashes[BLOCK_SAMPLES];

	for (size_t i = 0; i < count; i++) {
		hashes[i] = hashmap_hash_key(&buckets, &keys[i], 1);
		hashmap_prefetch_slot(&buckets, hashes[i]);
	}
	for (size_t i = 0; i < count; i++)
		hashmap_prefetch_entry(&buckets, hashes[i]);
	for (size_t i = 0; i < count; i++) {
		uint32_t entry = hashmap_insert_reserved(&buckets, &keys[i], 1, hashes[i]);
		uint32_t row = keys[i] >> BUCKET_BITS;

		*(uint64_t *)hashmap_value_at(&buckets, entry) += periods[i];
		if (++array->rows[row].sparse_count == MAX_SPARSE_COUNT)
			add_histogram(array, row);
	}
	array->buckets.count = buckets.count;
}

static void add_latency_block(struct row_stats_array *array, const struct sample *samples,
			      const uint32_t *sample_rows, size_t count)
{
	uint64_t sparse_keys[BLOCK_SAMPLES], *dense_weights[BLOCK_SAMPLES], total_cycles = 0;
	uint32_t sparse_periods[BLOCK_SAMPLES], dense_periods[BLOCK_SAMPLES];
	struct row_histogram *histograms = array->histograms;
	size_t sparse_count = 0, dense_count = 0;
	struct row_stats *rows = array->rows;

	for (size_t i = 0; i < count; i++) {
		uint32_t period = samples[i].period, latency = samples[i].latency;
		struct row_stats *stats = &rows[sample_rows[i]];
		unsigned int bucket = latency_to_bucket(latency);

		if (!latency)
			continue;
		stats->latency.total_weight += period;
		stats->cycles += (uint64_t)period * latency;
		total_cycles += (uint64_t)period * latency;
		if (stats->histogram) {
			dense_weights[dense_count] =
				&histograms[stats->histogram - 1].weights[bucket];
			__builtin_prefetch(dense_weights[dense_count], 1);
			dense_periods[dense_count++] = period;
		} else {
			sparse_keys[sparse_count] =
				(uint64_t)sample_rows[i] << BUCKET_BITS | bucket;
			sparse_periods[sparse_count++] = period;
		}
	}
	for (size_t i = 0; i < dense_count; i++)
		*dense_weights[i] += dense_periods[i];
	add_sparse_latencies(array, sparse_keys, sparse_periods, sparse_count);
	array->cycles += total_cycles;
}

static int add_latencies(struct row_stats_array *array, const struct sample *samples,
			 const uint32_t *sample_rows, size_t count, size_t nr_rows)
{
	size_t i = 0;

	while (i < count && !samples[i].latency)
		i++;
	if (i == count)
		return 0;
	if (extend_rows(array, nr_rows) || hashmap_reserve(&array->buckets, count))
		return -1;
	for (; i < count; i += BLOCK_SAMPLES)
		add_latency_block(array, samples + i, sample_rows + i,
				  MIN(count - i, BLOCK_SAMPLES));
	return 0;
}

int row_stats_add_samples(struct row_stats_array *array, const struct sample *samples,
			  const uint32_t *sample_rows, size_t nr_loads, size_t count,
			  size_t nr_rows)
{
	if (count > nr_loads && extend_rows(array, nr_rows))
		return -1;
	for (size_t i = nr_loads; i < count; i++)
		array->rows[sample_rows[i]].stores++;
	array->stores += count - nr_loads;
	if (!array->needs_latency)
		return 0;
	return add_latencies(array, samples, sample_rows, nr_loads, nr_rows);
}

static size_t get_entry_row(const struct hashmap *buckets, size_t entry)
{
	return *(uint64_t *)hashmap_key_at(buckets, entry) >> BUCKET_BITS;
}

static unsigned int get_entry_bucket(const struct hashmap *buckets, size_t entry)
{
	return *(uint64_t *)hashmap_key_at(buckets, entry) % (1 << BUCKET_BITS);
}

void row_stats_merge_rows(struct row_stats_array *array, const uint32_t *new_rows)
{
	const struct hashmap *buckets = &array->buckets;

	for (size_t row = 0; row < array->count; row++) {
		struct row_stats stats = array->rows[row], *sum = &array->rows[new_rows[row]];

		array->rows[row] = (struct row_stats){ 0 };
		sum->stores += stats.stores;
		sum->cycles += stats.cycles;
		sum->latency.total_weight += stats.latency.total_weight;
	}
	for (size_t i = 0; i < array->histogram_count; i++)
		array->histograms[i].row = new_rows[array->histograms[i].row];
	/* Equal keys can result, which row_stats_finish() allows. */
	for (size_t entry = 0; entry < buckets->count; entry++) {
		uint64_t row = new_rows[get_entry_row(buckets, entry)];
		uint64_t *key = hashmap_key_at(buckets, entry);

		*key = row << BUCKET_BITS | get_entry_bucket(buckets, entry);
	}
}

static void add_histogram_buckets(struct row_stats_array *array, unsigned int bucket)
{
	for (size_t i = 0; i < array->histogram_count; i++) {
		const struct row_histogram *histogram = &array->histograms[i];

		percentiles_add_bucket(&array->rows[histogram->row].latency, bucket,
				       histogram->weights[bucket]);
	}
}

/* One counting sort by bucket gives every row its buckets in ascending order. */
int row_stats_finish(struct row_stats_array *array)
{
	const struct hashmap *buckets = &array->buckets;
	uint32_t *sorted = alloc_zeroed(buckets->count, sizeof(*sorted));
	uint32_t starts[LATENCY_BUCKETS + 1] = { 0 };

	if (!sorted)
		return -1;
	for (size_t entry = 0; entry < buckets->count; entry++)
		starts[get_entry_bucket(buckets, entry) + 1]++;
	for (size_t bucket = 1; bucket < LATENCY_BUCKETS; bucket++)
		starts[bucket] += starts[bucket - 1];
	for (size_t entry = 0; entry < buckets->count; entry++)
		sorted[starts[get_entry_bucket(buckets, entry)]++] = entry;

	for (size_t bucket = 0, i = 0; bucket < LATENCY_BUCKETS; bucket++) {
		add_histogram_buckets(array, bucket);
		for (; i < starts[bucket]; i++) {
			struct row_stats *stats = &array->rows[get_entry_row(buckets, sorted[i])];
			const uint64_t *weight = hashmap_value_at(buckets, sorted[i]);

			percentiles_add_bucket(&stats->latency, bucket, *weight);
		}
	}
	free(sorted);
	hashmap_free(&array->buckets);
	return 0;
}
