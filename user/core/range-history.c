// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A range of at least 2^order bytes contains a multiple of 2^order, and the lowest is its anchor.
 * Ranges with one anchor overlap in address, so they form a list in time order. An address can be
 * in the ranges of only three anchors of each order.
 */
#include <stdlib.h>
#include <string.h>

#include "core/range-history.h"
#include "util/search.h"

#define MAX_PAST_RANGES (1U << 25)

void range_history_init(struct range_history *history)
{
	*history = (struct range_history){ 0 };
	hashmap_init(&history->anchors, sizeof(uint64_t), sizeof(uint32_t));
}

/* @number is the anchor / 2^@order. A collision can hide a range, but not return a wrong one. */
static uint64_t get_anchor_key(const struct range_history *history, uint32_t space,
			       unsigned int order, uint64_t number)
{
	const uint64_t words[] = { (uint64_t)space << 8 | order, number };

	return hashmap_hash_key(&history->anchors, words, ARRAY_SIZE(words));
}

/* Link 0, the end of every list, has depth 0 and jumps to itself. */
static const struct past_range *follow_link(const struct range_history *history, uint32_t link)
{
	static const struct past_range list_end;

	return link ? &history->ranges[link - 1] : &list_end;
}

/* Skew-binary jump pointers, which make the search of a list logarithmic. */
static void append_to_list(const struct range_history *history, struct past_range *range,
			   uint32_t last_link)
{
	const struct past_range *last = follow_link(history, last_link);
	const struct past_range *middle = follow_link(history, last->jump);
	const struct past_range *first = follow_link(history, middle->jump);

	range->previous = last_link;
	range->depth = last->depth + 1;
	if (last->depth - middle->depth == middle->depth - first->depth && last->jump)
		range->jump = middle->jump;
	else
		range->jump = last_link;
}

/* @history->anchors must have capacity for a new key. */
static void index_range(struct range_history *history, size_t index)
{
	struct past_range *range = &history->ranges[index];
	unsigned int order = 63 - __builtin_clzll(range->end - range->start);
	uint64_t number = (range->start + (1ULL << order) - 1) >> order;
	uint64_t key = get_anchor_key(history, range->space, order, number);
	uint32_t *last_link = hashmap_get_or_insert(&history->anchors, &key);

	append_to_list(history, range, *last_link);
	*last_link = index + 1;
	history->order_mask |= 1ULL << order;
}

int range_history_add(struct range_history *history, struct past_range range)
{
	if (history->count == MAX_PAST_RANGES)
		return set_error(E2BIG, "more than %u mappings were replaced between two rounds",
				 MAX_PAST_RANGES);
	if (reserve_array(history->ranges, history->capacity, history->count + 1) ||
	    hashmap_reserve(&history->anchors, 1))
		return -1;
	region_get(range.region);
	history->ranges[history->count] = range;
	index_range(history, history->count++);
	return 0;
}

/* Returns the last range of the list at @link that began by @time, or the end of the list. */
static const struct past_range *search_list(const struct range_history *history, uint32_t link,
					    uint64_t time)
{
	const struct past_range *range = follow_link(history, link);

	while (range->from_ns > time) {
		const struct past_range *target = follow_link(history, range->jump);

		range = target->from_ns > time ? target : follow_link(history, range->previous);
	}
	return range;
}

const struct past_range *range_history_find(const struct range_history *history, uint32_t space,
					    uint64_t time, uint64_t addr)
{
	if (!history->count || time >= history->ranges[history->count - 1].until_ns)
		return NULL;
	for (uint64_t mask = history->order_mask; mask; mask &= mask - 1) {
		unsigned int order = __builtin_ctzll(mask);

		for (int distance = -1; distance <= 1; distance++) {
			uint64_t number = (addr >> order) + distance;
			uint64_t key = get_anchor_key(history, space, order, number);
			const uint32_t *link = hashmap_find(&history->anchors, &key);
			const struct past_range *range;

			if (!link)
				continue;
			range = search_list(history, *link, time);
			if (time < range->until_ns && addr >= range->start && addr < range->end &&
			    range->space == space)
				return range;
		}
	}
	return NULL;
}

int range_history_prune(struct range_history *history, struct range_pool *pool,
			uint64_t watermark_ns)
{
	struct past_range *ranges = history->ranges;
	size_t expired_count = find_upper_bound(ranges, history->count, sizeof(*ranges),
						watermark_ns);

	/* The index is rebuilt, so this amortizes its cost. */
	if (expired_count < history->count - expired_count)
		return 0;
	for (size_t i = 0; i < expired_count; i++)
		region_put(pool, ranges[i].region);
	history->count -= expired_count;
	if (!history->count) {
		free(ranges);
		hashmap_free(&history->anchors);
		range_history_init(history);
		return 0;
	}
	memmove(ranges, ranges + expired_count, history->count * sizeof(*ranges));
	history->order_mask = 0;
	hashmap_free(&history->anchors);
	if (hashmap_reserve(&history->anchors, history->count))
		return -1;
	for (size_t i = 0; i < history->count; i++)
		index_range(history, i);
	return 0;
}
