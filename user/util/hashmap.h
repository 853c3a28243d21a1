/* SPDX-License-Identifier: LGPL-2.1-or-later */
#ifndef MEMHOP_UTIL_HASHMAP_H
#define MEMHOP_UTIL_HASHMAP_H

#include "util/util.h"

/*
 * An insertion-ordered hash map. Each distinct key gets the next index from 0, and a zeroed value.
 * Reports look up every sample and can hold millions of keys, so the entries are in one array,
 * and the open-addressing table over them takes four bytes a slot. Keys are read as whole 64-bit
 * words, so their size must be a multiple of 8 and they must have no padding.
 */
struct hashmap {
	uint64_t *entries;
	size_t count, capacity;
	unsigned int key_words, entry_words;
	uint32_t *slots;	/* 0, or entry index + 1 in @mask and hash bits above it */
	uint32_t mask;
	uint64_t seed;
};

void hashmap_init(struct hashmap *map, size_t key_size, size_t value_size);
void hashmap_free(struct hashmap *map);

/* Removes all entries, and keeps the memory. */
void hashmap_clear(struct hashmap *map);

/* After this, inserting @extra_count new keys cannot fail. */
int hashmap_reserve(struct hashmap *map, size_t extra_count);

/* Frees the slots of a map that will only be iterated over from now on. */
void hashmap_free_index(struct hashmap *map);

static inline void *hashmap_key_at(const struct hashmap *map, size_t index)
{
	return map->entries + index * map->entry_words;
}

static inline void *hashmap_value_at(const struct hashmap *map, size_t index)
{
	return map->entries + index * map->entry_words + map->key_words;
}

/*
 * A copy for a hot loop, which can stay in registers, and whose sizes the compiler then knows.
 * After insertions, copy its count back.
 */
static inline struct hashmap hashmap_specialize(const struct hashmap *map, unsigned int key_words,
						size_t value_size)
{
	struct hashmap copy = *map;

	copy.key_words = key_words;
	copy.entry_words = key_words + howmany(value_size, sizeof(uint64_t));
	return copy;
}

#define HASHMAP_FINAL_FACTOR 0xd6e8feb86659fd93

static inline uint64_t hashmap_mix_word(uint64_t hash, uint64_t word)
{
	unsigned __int128 product = (unsigned __int128)(hash ^ word) * 0x9e3779b97f4a7c15;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Callers in hot loops pass @words, the map's key_words, as a constant. */
static inline uint64_t hashmap_hash_key(const struct hashmap *map, const uint64_t *key,
					unsigned int words)
{
	uint64_t hash = map->seed;

#pragma GCC unroll 2
	for (unsigned int i = 0; i < words; i++)
		hash = hashmap_mix_word(hash, key[i]);
	return hash * HASHMAP_FINAL_FACTOR;
}

static inline uint32_t hashmap_first_slot(const struct hashmap *map, uint64_t hash)
{
	return (uint32_t)(hash >> 32) & map->mask;
}

static inline uint32_t hashmap_slot_tag(const struct hashmap *map, uint64_t hash)
{
	return (uint32_t)(hash >> 32) & ~map->mask;
}

/* Forced inline, since GCC removes a call to a function that only prefetches. */
static inline __attribute__((always_inline)) void
hashmap_prefetch_slot(const struct hashmap *map, uint64_t hash)
{
	__builtin_prefetch(&map->slots[hashmap_first_slot(map, hash)]);
}

/* Some time after hashmap_prefetch_slot(). Covers both ends, which may be in two cache lines. */
static inline __attribute__((always_inline)) void
hashmap_prefetch_entry(const struct hashmap *map, uint64_t hash)
{
	uint32_t position = hashmap_first_slot(map, hash), tag = hashmap_slot_tag(map, hash);
	uint32_t index_plus_one = 0;

	/* Without branches, which would mispredict for a key that is not in its first slot. */
#pragma GCC unroll 3
	for (unsigned int i = 0; i < 3; i++) {
		uint32_t difference = map->slots[(position + i) & map->mask] ^ tag;

		index_plus_one |= difference & -(uint32_t)(difference <= map->mask);
	}
	__builtin_prefetch(hashmap_key_at(map, index_plus_one - !!index_plus_one));
	__builtin_prefetch(hashmap_key_at(map, index_plus_one));
}

/* The bytes that are in use. */
static inline size_t hashmap_get_size(const struct hashmap *map)
{
	return map->count * map->entry_words * sizeof(uint64_t) + map->mask * sizeof(*map->slots);
}

/* Returns the position of the slot that holds @key, or of the empty slot for it. */
static inline uint32_t hashmap_probe(const struct hashmap *map, const uint64_t *key,
				     unsigned int words, uint64_t hash)
{
	uint32_t tag = hashmap_slot_tag(map, hash), position = hashmap_first_slot(map, hash), slot;

	for (; (slot = map->slots[position]); position = (position + 1) & map->mask) {
		const uint64_t *entry = hashmap_key_at(map, (slot & map->mask) - 1);
		uint64_t difference = 0;

		if ((slot & ~map->mask) != tag)
			continue;
		for (unsigned int i = 0; i < words; i++)
			difference |= entry[i] ^ key[i];
		if (!difference)
			break;
	}
	return position;
}

/* Returns the index of @key, inserting it if it is new. Requires hashmap_reserve(). */
static inline uint32_t hashmap_insert_reserved(struct hashmap *map, const uint64_t *key,
					       unsigned int words, uint64_t hash)
{
	uint32_t position = hashmap_probe(map, key, words, hash);
	uint64_t *entry;

	if (map->slots[position])
		return (map->slots[position] & map->mask) - 1;
	entry = hashmap_key_at(map, map->count++);
#pragma GCC unroll 8
	for (unsigned int i = 0; i < map->entry_words; i++)
		entry[i] = i < words ? key[i] : 0;
	map->slots[position] = hashmap_slot_tag(map, hash) | (uint32_t)map->count;
	return map->count - 1;
}

/* Returns the value of @key, or NULL. */
void *hashmap_find(const struct hashmap *map, const void *key);

/* Returns the index of @key, inserting it if it is new, or -1. */
int64_t hashmap_intern(struct hashmap *map, const void *key);

/* Returns the value of @key, inserting it if it is new, or NULL. An insertion can move values. */
void *hashmap_get_or_insert(struct hashmap *map, const void *key);

/* For 32-bit values: sets *@first to the first @value that was given with @key. */
int hashmap_get_first(struct hashmap *map, const void *key, uint32_t value, uint32_t *first);

static inline size_t hashmap_index_of(const struct hashmap *map, const void *value)
{
	return ((const uint64_t *)value - map->key_words - map->entries) / map->entry_words;
}

#endif
