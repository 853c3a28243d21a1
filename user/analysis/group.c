// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>

#include "analysis/group-cache.h"
#include "analysis/group-overflow.h"
#include "core/metadata.h"

/* A sample's hash slot is prefetched this many samples ahead, and its row half as many. */
#define PREFETCH_DISTANCE 48

/* The bounds of a group with a row limit. They hold the pages of about 4 GB and 2 GB. */
#define MAX_TABLE_SIZE		(72UL << 20)
#define MAX_SHARED_PAGES	(1UL << 19)

const char *const sort_names[NR_SORT_ORDERS] = {
	[SORT_REMOTE] = "remote", [SORT_SAMPLES] = "samples", [SORT_LOADS] = "loads",
	[SORT_LATENCY] = "latency",
};

static bool has_key(const struct group *group, enum key_id id)
{
	for (unsigned int i = 0; i < group->nr_keys; i++)
		if (group->keys[i].id == id)
			return true;
	return false;
}

/* @used_bits is the size of the hash key so far. No value straddles two words. */
static void add_key(struct group *group, enum key_id id, unsigned int *used_bits)
{
	const struct report_key *key = &report_keys[id];

	if (has_key(group, id))
		return;
	if (*used_bits % 64 + key->bits > 64)
		*used_bits = roundup(*used_bits, 64);
	group->keys[group->nr_keys++] = (struct group_key){ id, *used_bits / 64, *used_bits % 64 };
	*used_bits += key->bits;
	group->shows_page |= key->is_within_page;
	group->resolver->flags |= key->resolve_flags;
}

/*
 * Returns the size of the hash key in bits. Unless one of @ids separates the processes anyway,
 * addresses are canonical, so that a page that several processes share is one row.
 */
static unsigned int add_keys(struct group *group, const enum key_id *ids, unsigned int count)
{
	bool needs_process = false, is_canonical = true;
	unsigned int used_bits = 0;

	for (unsigned int i = 0; i < count; i++) {
		const struct report_key *key = &report_keys[ids[i]];

		needs_process |= key->is_per_process;
		if (ids[i] == KEY_PROCESS || (key->is_per_process && !key->canonical_id))
			is_canonical = false;
	}
	for (unsigned int i = 0; i < count; i++) {
		enum key_id canonical_id = report_keys[ids[i]].canonical_id;

		add_key(group, is_canonical && canonical_id ? canonical_id : ids[i], &used_bits);
	}
	if (needs_process)
		add_key(group, is_canonical ? KEY_OWNER : KEY_PROCESS, &used_bits);
	return used_bits;
}

int group_init(struct group *group, struct resolver *resolver, const enum key_id *ids,
	       unsigned int count)
{
	unsigned int key_bits;

	*group = (struct group){ .resolver = resolver };
	key_bits = add_keys(group, ids, count);
	group->shows_page_node = group->shows_page && !has_key(group, KEY_NODE);

	row_stats_init(&group->row_stats);
	/* Keys within a page can make millions of rows, each with too few samples for a median. */
	group->row_stats.needs_latency = !group->shows_page || has_key(group, KEY_LEVEL);
	hashmap_init(&group->rows, howmany(key_bits, 8), sizeof(struct load_stats));
	group->batch_keys = alloc_zeroed(BATCH_MAX + PREFETCH_DISTANCE,
					 (group->rows.key_words + 1) * sizeof(uint64_t));
	group->batch_rows = alloc_zeroed(BATCH_MAX, sizeof(*group->batch_rows));
	return group->batch_keys && group->batch_rows ? 0 : -1;
}

void group_set_row_limit(struct group *group, size_t row_limit)
{
	group->row_limit = row_limit;
	if (!row_limit || !group->shows_page)
		return;
	group->max_table_size = MAX_TABLE_SIZE;
	group->resolver->max_shared_pages = MAX_SHARED_PAGES;
}

void group_free(struct group *group)
{
	group_overflow_close(group->overflow);
	hashmap_free(&group->rows);
	row_stats_free(&group->row_stats);
	free(group->batch_keys);
	free(group->batch_rows);
	free(group->order);
	*group = (struct group){ 0 };
}

static inline void add_load(struct load_stats *loads, const struct sample *s, bool with_page)
{
	/* Masks instead of branches, which would mispredict: local and remote loads alternate. */
	uint64_t is_local = s->class == LEVEL_LOCAL_DRAM, is_remote = s->class == LEVEL_REMOTE_DRAM;

	loads->weight += s->period;
	loads->local_weight += -is_local & s->period;
	loads->remote_weight += -is_remote & s->period;
	loads->local += is_local;
	loads->remote += is_remote;
	loads->samples_low++;
	if (!loads->samples_low)
		loads->samples_high++;
	if (with_page && (s->page_shift || s->page_node != NO_NODE)) {
		uint16_t page = (s->page_node + 1) << PAGE_SHIFT_FIELD_BITS | s->page_shift;

		if (loads->page != page)
			loads->page = loads->page ? merge_page_fields(loads->page, page) : page;
	}
}

static inline __attribute__((always_inline)) void
insert_samples(struct group *group, const struct sample *samples, size_t nr_loads, size_t count,
	       unsigned int words)
{
	uint64_t *key = group->batch_keys, *hashes = key + (size_t)BATCH_MAX * words;
	uint32_t *batch_rows = group->batch_rows;
	bool with_page = group->shows_page;
	struct hashmap rows = hashmap_specialize(&group->rows, words, sizeof(struct load_stats));

	for (size_t i = 0; i < count; i++)
		hashes[i] = hashmap_hash_key(&rows, key + i * words, words);
	for (size_t i = 0; i < count; i++, key += words) {
		uint32_t row;

		if (rows.count > BATCH_MAX) {
			hashmap_prefetch_slot(&rows, hashes[i + PREFETCH_DISTANCE]);
			hashmap_prefetch_entry(&rows, hashes[i + PREFETCH_DISTANCE / 2]);
		}
		row = hashmap_insert_reserved(&rows, key, words, hashes[i]);
		batch_rows[i] = row;
		if (i < nr_loads)
			add_load(hashmap_value_at(&rows, row), &samples[i], with_page);
	}
	group->rows.count = rows.count;
}

int group_add_samples(struct group *group, const struct sample *samples, size_t nr_loads,
		      size_t count)
{
	unsigned int words = group->rows.key_words;

	if (hashmap_reserve(&group->rows, count))
		return -1;
	/* With a constant key size, the compiler specialises the loop. */
	if (group_cache_is_suitable(group, count))
		group_cache_add_samples(group, samples, nr_loads, count);
	else if (words == 1)
		insert_samples(group, samples, nr_loads, count, 1);
	else if (words == 2)
		insert_samples(group, samples, nr_loads, count, 2);
	else
		insert_samples(group, samples, nr_loads, count, words);
	return row_stats_add_samples(&group->row_stats, samples, group->batch_rows, nr_loads, count,
				     group->rows.count);
}

static bool must_overflow(const struct group *group)
{
	size_t size = hashmap_get_size(&group->rows) + row_stats_get_size(&group->row_stats);

	return group->max_table_size &&
	       (size > group->max_table_size || group->resolver->has_deferred_pages);
}

int group_add_batch(struct group *group)
{
	const struct resolver *resolver = group->resolver;
	size_t batch_size = resolver->stream->count;
	size_t count = group->loads_only ? resolver->nr_loads : batch_size;
	unsigned int words = group->rows.key_words;

	memset(group->batch_keys, 0, batch_size * words * sizeof(uint64_t));
	for (unsigned int i = 0; i < group->nr_keys; i++) {
		const struct group_key *key = &group->keys[i];

		report_keys[key->id].extract(resolver, group->batch_keys + key->word, words,
					     key->shift);
	}
	if (!group->overflow && !must_overflow(group))
		return group_add_samples(group, resolver->stream->samples, resolver->nr_loads,
					 count);
	if (!group->overflow)
		group->overflow = group_overflow_open(group);
	return group->overflow ? group_overflow_add_batch(group->overflow, count) : -1;
}

/* Rows with equal sort keys form one bucket of the counting sort in sort_rows(). */
struct sort_key {
	uint64_t primary, weight;
};

static int compare_buckets(const void *first, const void *second, void *buckets)
{
	const struct sort_key *a = hashmap_key_at(buckets, *(const uint32_t *)first);
	const struct sort_key *b = hashmap_key_at(buckets, *(const uint32_t *)second);

	return COMPARE(b->primary, a->primary) ?: COMPARE(b->weight, a->weight);
}

/* Replaces each bucket's row count by the rank of its first row. */
static int assign_first_ranks(struct hashmap *buckets)
{
	uint32_t *sorted = alloc_zeroed(buckets->count, sizeof(*sorted));
	uint32_t next_rank = 0;

	if (!sorted)
		return -1;
	for (uint32_t i = 0; i < buckets->count; i++)
		sorted[i] = i;
	qsort_r(sorted, buckets->count, sizeof(*sorted), compare_buckets, buckets);
	for (uint32_t i = 0; i < buckets->count; i++) {
		uint32_t *value = hashmap_value_at(buckets, sorted[i]);
		uint32_t row_count = *value;

		*value = next_rank;
		next_rank += row_count;
	}
	free(sorted);
	return 0;
}

/* @buckets must have capacity for a new entry. */
static inline uint32_t *get_bucket(struct hashmap *buckets, const struct group *group, size_t row,
				   enum sort_order sort)
{
	const struct row_score score = group_get_score(group, row, sort);
	const uint64_t key[] = { score.primary, score.weight };
	uint64_t hash = hashmap_hash_key(buckets, key, ARRAY_SIZE(key));

	return hashmap_value_at(buckets,
				hashmap_insert_reserved(buckets, key, ARRAY_SIZE(key), hash));
}

/*
 * Most rows of a large report have one or two samples, so there are few distinct sort keys. Only
 * those are compared. Rows that tie stay in order of first occurrence.
 */
static int sort_rows(struct group *group, struct hashmap *buckets, enum sort_order sort)
{
	const struct hashmap *rows = &group->rows;

	for (size_t row = 0; row < rows->count; row++) {
		if (row % BATCH_MAX == 0 && hashmap_reserve(buckets, BATCH_MAX))
			return -1;
		*get_bucket(buckets, group, row, sort) += 1;
	}
	if (assign_first_ranks(buckets))
		return -1;
	for (size_t row = 0; row < rows->count; row++) {
		uint32_t *next_rank = get_bucket(buckets, group, row, sort);

		group->order[(*next_rank)++] = row;
	}
	return 0;
}

static int select_top_rows(struct group *group, enum sort_order sort)
{
	struct top_rows top;
	int result = 0;

	top_rows_init(&top, group->row_limit, 0);
	for (size_t row = 0; !result && row < group->rows.count; row++) {
		const struct row_score score = group_get_score(group, row, sort);

		result = top_rows_add(&top, &score, "");
	}
	top_rows_sort(&top);
	for (size_t rank = 0; rank < top.count; rank++)
		group->order[rank] = top_rows_get_score(&top, rank)->sequence;
	top_rows_free(&top);
	return result;
}

int group_rank(struct group *group, enum sort_order sort)
{
	struct hashmap buckets;
	int result;

	group->total_rows = group->rows.count;
	group->nr_ranked = MIN(group->row_limit ?: SIZE_MAX, group->rows.count);
	if (!group->order)
		group->order = alloc_zeroed(group->nr_ranked, sizeof(*group->order));
	if (!group->order)
		return -1;
	if (group->nr_ranked < group->rows.count)
		return select_top_rows(group, sort);
	hashmap_init(&buckets, sizeof(struct sort_key), sizeof(uint32_t));
	result = sort_rows(group, &buckets, sort);
	hashmap_free(&buckets);
	return result;
}

void group_update_key(const struct group *group, uint64_t *words)
{
	for (const struct group_key *key = group->keys; key < group->keys + group->nr_keys; key++) {
		uint32_t mapping = words[key->word] >> key->shift, root;

		if (key->id != KEY_MAPPING)
			continue;
		root = mappings_get_root(&group->resolver->mappings, mapping);
		words[key->word] ^= (uint64_t)(mapping ^ root) << key->shift;
	}
}

/* Sums the rows of mappings that have merged. Reinserts in place, since no row moves up. */
static int merge_mapping_rows(struct group *group)
{
	struct hashmap *rows = &group->rows;
	size_t old_count = rows->count;
	uint32_t *new_rows = alloc_zeroed(old_count, sizeof(*new_rows));

	if (!new_rows)
		return -1;
	hashmap_clear(rows);
	for (size_t row = 0; row < old_count; row++) {
		const struct load_stats loads = *group_get_loads(group, row);
		uint64_t words[NR_KEYS], hash;

		memcpy(words, hashmap_key_at(rows, row), rows->key_words * sizeof(*words));
		group_update_key(group, words);
		hash = hashmap_hash_key(rows, words, rows->key_words);
		new_rows[row] = hashmap_insert_reserved(rows, words, rows->key_words, hash);
		load_stats_add(hashmap_value_at(rows, new_rows[row]), &loads);
	}
	row_stats_merge_rows(&group->row_stats, new_rows);
	free(new_rows);
	return 0;
}

/* Afterwards mappings_get_root() does not write, so any thread can call it. */
static void compress_mapping_paths(const struct mappings *mappings)
{
	for (size_t index = 0; index < mappings->count; index++) {
		struct mapping *mapping = mappings_get(mappings, index);

		if (mapping->merged_into)
			mapping->merged_into = mappings_get_root(mappings, index);
	}
}

static void sum_weights(struct group *group)
{
	for (size_t row = 0; row < group->rows.count; row++) {
		const struct load_stats *loads = group_get_loads(group, row);

		group->total.weight += loads->weight;
		group->total.local_weight += loads->local_weight;
		group->total.remote_weight += loads->remote_weight;
	}
}

int group_finish(struct group *group, enum sort_order sort)
{
	const struct mappings *mappings = &group->resolver->mappings;

	if (mappings->has_merged && has_key(group, KEY_MAPPING)) {
		compress_mapping_paths(mappings);
		if (merge_mapping_rows(group))
			return -1;
	}
	group->has_estimates = metadata_has_estimates(group->resolver->stream);
	sum_weights(group);
	if (group->overflow && group_overflow_finish(group->overflow, sort))
		return -1;
	hashmap_free_index(&group->rows);
	if (row_stats_finish(&group->row_stats) || (!group->overflow && group_rank(group, sort)))
		return -1;
	group_overflow_close(group->overflow);
	group->overflow = NULL;
	return 0;
}

static int handle_batch(void *group)
{
	return group_add_batch(group);
}

int group_read_stream(struct group *group, enum sort_order sort)
{
	if (sort == SORT_LATENCY)
		group->row_stats.needs_latency = true;
	if (resolver_read_stream(group->resolver, handle_batch, group))
		return -1;
	return group_finish(group, sort);
}
