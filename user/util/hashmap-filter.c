// SPDX-License-Identifier: LGPL-2.1-or-later
#include <string.h>

#include "util/hashmap-filter.h"

int hashmap_filter(struct hashmap *map, bool (*keep_entry)(void *context, void *key, void *value),
		   void *context)
{
	size_t entry_size = map->entry_words * sizeof(uint64_t), kept_count = 0;

	for (size_t i = 0; i < map->count; i++) {
		void *key = hashmap_key_at(map, i);

		if (keep_entry(context, key, hashmap_value_at(map, i)))
			memmove(hashmap_key_at(map, kept_count++), key, entry_size);
	}
	map->count = kept_count;
	hashmap_free_index(map);
	return hashmap_reserve(map, 1);
}
