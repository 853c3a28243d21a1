/* SPDX-License-Identifier: LGPL-2.1-or-later */
#ifndef MEMHOP_UTIL_HASHMAP_FILTER_H
#define MEMHOP_UTIL_HASHMAP_FILTER_H

#include "util/hashmap.h"

/*
 * Removes each entry for which @keep_entry returns false. The others keep their order, but not
 * their indices. @keep_entry may change an entry, also its key if the keys stay distinct.
 */
int hashmap_filter(struct hashmap *map, bool (*keep_entry)(void *context, void *key, void *value),
		   void *context);

#endif
