// SPDX-License-Identifier: GPL-2.0-only
#include "analysis/group-cache.h"

#define CACHE_BITS	8
#define CACHE_SIZE	(1UL << CACHE_BITS)

/* A sum has the number of samples above this many bits of weight, so one addition updates both. */
#define WEIGHT_BITS	48
_Static_assert(BATCH_MAX < 1 << (WEIGHT_BITS - 32), "a batch's weight fits");

enum { SUM_OTHER, SUM_LOCAL, SUM_REMOTE, SUM_COUNT };

struct cache_entry {
	uint64_t key, row;
	uint64_t sums[SUM_COUNT];
};

bool group_cache_is_suitable(const struct group *group, size_t count)
{
	return group->rows.key_words == 1 && !group->shows_page &&
	       group->rows.count <= CACHE_SIZE && count >= 2 * CACHE_SIZE;
}

static void flush_entry(struct group *group, const struct cache_entry *entry)
{
	uint64_t local = entry->sums[SUM_LOCAL], remote = entry->sums[SUM_REMOTE];
	uint64_t total = entry->sums[SUM_OTHER] + local + remote;
	const uint64_t weight_mask = (1ULL << WEIGHT_BITS) - 1;

	if (!total)
		return;
	load_stats_add(hashmap_value_at(&group->rows, entry->row), &(struct load_stats){
		.weight = total & weight_mask, .samples_low = total >> WEIGHT_BITS,
		.local_weight = local & weight_mask, .local = local >> WEIGHT_BITS,
		.remote_weight = remote & weight_mask, .remote = remote >> WEIGHT_BITS,
	});
}

static void replace_entry(struct group *group, struct cache_entry *entry, uint64_t key)
{
	uint64_t hash = hashmap_hash_key(&group->rows, &key, 1);

	flush_entry(group, entry);
	*entry = (struct cache_entry){ key, hashmap_insert_reserved(&group->rows, &key, 1, hash) };
}

static inline struct cache_entry *get_entry(struct group *group, struct cache_entry *cache,
					    uint64_t key)
{
	struct cache_entry *entry = &cache[key * HASHMAP_FINAL_FACTOR >> (64 - CACHE_BITS)];

	if (__builtin_expect(entry->key != key, 0))
		replace_entry(group, entry, key);
	return entry;
}

void group_cache_add_samples(struct group *group, const struct sample *samples, size_t nr_loads,
			     size_t count)
{
	static const uint8_t sum_by_class[UINT8_MAX + 1] = {
		[LEVEL_LOCAL_DRAM] = SUM_LOCAL, [LEVEL_REMOTE_DRAM] = SUM_REMOTE,
	};
	/* An unused entry has a key that belongs at another index. */
	struct cache_entry cache[CACHE_SIZE] = { { .key = 1 } };
	const uint64_t *keys = group->batch_keys;
	uint32_t *rows = group->batch_rows;

	for (size_t i = 0; i < nr_loads; i++) {
		struct cache_entry *entry = get_entry(group, cache, keys[i]);

		rows[i] = entry->row;
		entry->sums[sum_by_class[samples[i].class]] +=
			1ULL << WEIGHT_BITS | samples[i].period;
	}
	for (size_t i = nr_loads; i < count; i++)
		rows[i] = get_entry(group, cache, keys[i])->row;
	for (size_t i = 0; i < CACHE_SIZE; i++)
		flush_entry(group, &cache[i]);
}
