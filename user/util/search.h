/* SPDX-License-Identifier: LGPL-2.1-or-later */
#ifndef MEMHOP_UTIL_SEARCH_H
#define MEMHOP_UTIL_SEARCH_H

#include "util/util.h"

/*
 * A binary search of @count items, each of which starts with a uint64_t key, in ascending order.
 * Returns the number of items whose key is at most @key.
 */
static inline size_t find_upper_bound(const void *items, size_t count, size_t item_size,
				      uint64_t key)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (*(const uint64_t *)((const char *)items + middle * item_size) <= key)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

#endif
