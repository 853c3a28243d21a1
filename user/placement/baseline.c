// SPDX-License-Identifier: GPL-2.0-only
#include "placement/baseline.h"

#define MAX_MIGRATED_PAGES (256U << 10)	/* which take 8 MB */

struct baseline_key {
	uint64_t addr;
	uint32_t process, shift;
};

void baseline_init(struct baseline *baseline)
{
	hashmap_init(&baseline->original_nodes, sizeof(struct baseline_key), sizeof(int));
}

void baseline_finish(struct baseline *baseline)
{
	hashmap_free(&baseline->original_nodes);
	baseline->is_complete = true;
}

void baseline_record_move(struct baseline *baseline, const struct move *page, int source_node)
{
	struct baseline_key key = { page->addr, page->process, page->shift };
	struct hashmap *nodes = &baseline->original_nodes;
	int *node;

	if (baseline->is_complete || hashmap_find(nodes, &key))
		return;
	node = nodes->count < MAX_MIGRATED_PAGES ? hashmap_get_or_insert(nodes, &key) : NULL;
	if (node)
		*node = source_node;
	else
		baseline_finish(baseline);
}

int baseline_get_node(const struct baseline *baseline, const struct access_sample *sample)
{
	/* A huge page may have been split or collapsed since it migrated. */
	static const uint32_t shifts[] = { BASE_SHIFT, BLOCK_SHIFT, GIGANTIC_SHIFT };

	for (size_t i = 0; baseline->original_nodes.count && i < ARRAY_SIZE(shifts); i++) {
		struct baseline_key key = {
			align_to_page(sample->addr, shifts[i]), sample->process, shifts[i]
		};
		const int *node = hashmap_find(&baseline->original_nodes, &key);

		if (node)
			return *node;
	}
	return sample->page_node;
}
