// SPDX-License-Identifier: LGPL-2.1-or-later
#include <stdlib.h>
#include <string.h>

#include "util/hashmap.h"
#include "util/huge-pages.h"

#define MAX_KEY_WORDS	16
#define MAX_ENTRIES	(1U << 30)

/* Pages that were touched stay small. So a growing array moves to huge pages early. */
#define MAX_SMALL_PAGES_SIZE	(512UL << 10)
#define MIN_HUGE_PAGES_SIZE	(8UL << 20)

void hashmap_init(struct hashmap *map, size_t key_size, size_t value_size)
{
	*map = (struct hashmap){
		.key_words = howmany(key_size, sizeof(uint64_t)),
		.entry_words = howmany(key_size, sizeof(uint64_t)) +
			       howmany(value_size, sizeof(uint64_t)),
		/* A varying seed prevents an input file whose keys all collide. */
		.seed = now_ns() * 0x9e3779b97f4a7c15,
	};
}

void hashmap_free_index(struct hashmap *map)
{
	free(map->slots);
	map->slots = NULL;
	map->mask = 0;
}

void hashmap_free(struct hashmap *map)
{
	hashmap_free_index(map);
	free(map->entries);
	map->entries = NULL;
	map->count = 0;
	map->capacity = 0;
}

void hashmap_clear(struct hashmap *map)
{
	map->count = 0;
	if (map->slots)
		memset(map->slots, 0, (map->mask + 1UL) * sizeof(*map->slots));
}

static int rebuild_slots(struct hashmap *map, size_t slot_count)
{
	hashmap_free_index(map);
	map->slots = advise_huge_pages(alloc_zeroed(slot_count, sizeof(*map->slots)));
	if (!map->slots)
		return -1;
	map->mask = slot_count - 1;

	for (size_t index = 0; index < map->count; index++) {
		uint64_t hash = hashmap_hash_key(map, hashmap_key_at(map, index), map->key_words);
		uint32_t position = hashmap_first_slot(map, hash);

		while (map->slots[position])
			position = (position + 1) & map->mask;
		map->slots[position] = hashmap_slot_tag(map, hash) | (uint32_t)(index + 1);
	}
	return 0;
}

/* The maximum load factor is 5/8. */
static bool is_overloaded(size_t entry_count, size_t slot_count)
{
	return entry_count > slot_count / 8 * 5;
}

int hashmap_reserve(struct hashmap *map, size_t extra_count)
{
	size_t count = map->count + extra_count, slot_count = (size_t)map->mask + 1;

	if (count > MAX_ENTRIES)
		return set_error(E2BIG, "hash map limit of %u distinct keys exceeded", MAX_ENTRIES);
	if (count > map->capacity) {
		size_t entry_size = map->entry_words * sizeof(uint64_t), capacity = count;

		if (count * entry_size > MAX_SMALL_PAGES_SIZE)
			capacity = MAX(count, MIN_HUGE_PAGES_SIZE / entry_size);
		if (grow_array(&map->entries, &map->capacity, capacity, entry_size))
			return -1;
		advise_huge_pages(map->entries);
	}
	if (map->slots && !is_overloaded(count, slot_count))
		return 0;
	while (is_overloaded(count, slot_count))
		slot_count *= 2;
	return rebuild_slots(map, slot_count);
}

/* Word by word, which for a short key is faster than a call to memcpy(). Returns the hash. */
static inline uint64_t load_key(const struct hashmap *map, const char *key, uint64_t *words)
{
	uint64_t hash = map->seed;

	for (unsigned int i = 0; i < map->key_words; i++) {
		memcpy(&words[i], key + i * sizeof(*words), sizeof(*words));
		hash = hashmap_mix_word(hash, words[i]);
	}
	return hash * HASHMAP_FINAL_FACTOR;
}

int64_t hashmap_intern(struct hashmap *map, const void *key)
{
	uint64_t words[MAX_KEY_WORDS];

	if ((map->count >= map->capacity || is_overloaded(map->count + 1, map->mask + 1UL)) &&
	    hashmap_reserve(map, 1))
		return -1;
	return hashmap_insert_reserved(map, words, map->key_words, load_key(map, key, words));
}

void *hashmap_get_or_insert(struct hashmap *map, const void *key)
{
	int64_t index = hashmap_intern(map, key);

	return index < 0 ? NULL : hashmap_value_at(map, index);
}

int hashmap_get_first(struct hashmap *map, const void *key, uint32_t value, uint32_t *first)
{
	size_t old_count = map->count;
	uint32_t *stored = hashmap_get_or_insert(map, key);

	if (!stored)
		return -1;
	if (map->count > old_count)
		*stored = value;
	*first = *stored;
	return 0;
}

void *hashmap_find(const struct hashmap *map, const void *key)
{
	uint64_t words[MAX_KEY_WORDS];
	uint32_t slot;

	if (!map->slots)
		return NULL;
	slot = map->slots[hashmap_probe(map, words, map->key_words, load_key(map, key, words))];
	return slot ? hashmap_value_at(map, (slot & map->mask) - 1) : NULL;
}
