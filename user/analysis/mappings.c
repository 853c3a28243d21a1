// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "analysis/mappings.h"
#include "util/huge-pages.h"

#define MAX_CACHED_BINARIES ((1U << 24) - 1)
#define TREE_COUNT (1 << 18)

/* The input of mapping.identity, without padding. */
struct mapping_key {
	const char *name;
	uint64_t start, end;	/* only if they are fixed */
	uint64_t file_start;	/* the address of file offset 0 */
	uint64_t inode;
	uint32_t pid, device, memory;
	uint8_t id[BUILD_ID_SIZE];
};

static int64_t append_mapping(struct mappings *mappings, struct mapping mapping)
{
	if (mappings->count == mappings->capacity) {
		if (reserve_array(mappings->entries, mappings->capacity, mappings->count + 1))
			return -1;
		advise_huge_pages(mappings->entries);
	}
	mappings->entries[mappings->count] = mapping;
	return (int64_t)mappings->count++;
}

int mappings_init(struct mappings *mappings, struct binaries *binaries)
{
	const struct mapping kernel = { .name = "[kernel]", .memory = MEMORY_KERNEL };

	*mappings = (struct mappings){ .binaries = binaries, .seed = now_ns() };
	mappings->trees = alloc_zeroed(TREE_COUNT, sizeof(*mappings->trees));
	if (!mappings->trees ||
	    append_mapping(mappings, (struct mapping){ 0 }) != UNKNOWN_MAPPING ||
	    append_mapping(mappings, kernel) != KERNEL_MAPPING)
		return -1;
	return 0;
}

void mappings_free(struct mappings *mappings)
{
	free(mappings->entries);
	free(mappings->trees);
}

uint32_t mappings_get_root(const struct mappings *mappings, uint32_t index)
{
	struct mapping *entries = mappings->entries;

	/* Path halving. */
	for (; entries[index].merged_into; index = entries[index].merged_into) {
		uint32_t grandparent = entries[entries[index].merged_into].merged_into;

		if (grandparent)
			entries[index].merged_into = grandparent;
	}
	return index;
}

static bool is_ordered_before(const struct mapping *mapping, uint64_t identity, uint64_t start)
{
	if (mapping->identity != identity)
		return mapping->identity < identity;
	return mapping->start < start;
}

static uint64_t get_priority(const struct mappings *mappings, uint32_t index)
{
	return XXH3_64bits_withSeed(&index, sizeof(index), mappings->seed);
}

static uint32_t *get_tree(const struct mappings *mappings, const struct mapping *mapping)
{
	return &mappings->trees[mapping->identity % TREE_COUNT];
}

/* A treap insertion. A range tree would need a region per mapping, and a block per identity. */
static void insert_into_tree(struct mappings *mappings, uint32_t *tree, uint32_t index)
{
	struct mapping *mapping = mappings_get(mappings, index), *top;
	bool side;

	if (!*tree) {
		*tree = index;
		return;
	}
	top = mappings_get(mappings, *tree);
	side = is_ordered_before(top, mapping->identity, mapping->start);
	insert_into_tree(mappings, &top->children[side], index);
	if (top->children[side] == index &&
	    get_priority(mappings, index) > get_priority(mappings, *tree)) {
		top->children[side] = mapping->children[!side];
		mapping->children[!side] = *tree;
		*tree = index;
	}
}

/* Returns the highest root that overlaps @key, has its identity and starts below @limit, or 0. */
static uint32_t find_overlap(const struct mappings *mappings, const struct mapping *key,
			     uint64_t limit)
{
	const struct mapping *found;
	uint32_t floor = 0;

	for (uint32_t index = *get_tree(mappings, key); index;) {
		const struct mapping *mapping = mappings_get(mappings, index);
		bool is_before = is_ordered_before(mapping, key->identity, limit);

		if (is_before)
			floor = index;
		index = mapping->children[is_before];
	}
	floor = mappings_get_root(mappings, floor);
	found = mappings_get(mappings, floor);
	return found->identity == key->identity && found->end > key->start ? floor : 0;
}

/* The lowest overlapping mapping becomes the root, so that its new start keeps the tree ordered. */
static int64_t add_mapping(struct mappings *mappings, struct mapping added)
{
	uint32_t root = find_overlap(mappings, &added, added.end);
	int64_t index;

	while (root) {
		struct mapping *mapping = mappings_get(mappings, root);
		uint32_t lower = 0;

		added.end = MAX(added.end, mapping->end);
		if (added.start < mapping->start)
			lower = find_overlap(mappings, &added, mapping->start);
		if (!lower) {
			mapping->start = MIN(mapping->start, added.start);
			mapping->end = added.end;
			return root;
		}
		mapping->merged_into = lower;
		mappings->has_merged = true;
		root = lower;
	}
	index = append_mapping(mappings, added);
	if (index >= 0)
		insert_into_tree(mappings, get_tree(mappings, &added), index);
	return index;
}

static const char *intern_mapping_name(const struct sideband_record *record,
				       struct string_pool *strings)
{
	if (*sideband_get_name(record))
		return string_pool_intern(strings, sideband_get_name(record));
	return string_pool_printf(strings, "[%s%s]", record->flags & MAPS_SHARED ? "shared " : "",
				  memory_kind_name(record->memory) ?: "unknown");
}

int64_t mappings_intern(struct mappings *mappings, const struct sideband_record *record,
			uint32_t pid)
{
	struct mapping_key key = {
		.name = intern_mapping_name(record, mappings->binaries->names),
		.inode = record->inode, .device = record->device, .memory = record->memory,
	};

	if (!key.name)
		return -1;
	memcpy(key.id, record->id, record->id_size);
	if (mapping_has_backing_object(record))
		key.file_start = record->start - record->offset;
	if (mapping_is_private_file(record)) {
		key.start = record->start;
		key.end = record->end;
	} else {
		key.pid = pid;
	}
	return add_mapping(mappings, (struct mapping){
		.name = key.name, .start = record->start, .end = record->end,
		.identity = XXH3_64bits(&key, sizeof(key)), .memory = record->memory,
	});
}

int mappings_label_region(struct mappings *mappings, struct region *region)
{
	int64_t index = mappings_intern(mappings, &region->record, region->record.pid);

	if (index < 0)
		return -1;
	region->label = index;
	return 0;
}

struct binary *mappings_get_binary(struct mappings *mappings, struct region *region, uint32_t pid)
{
	struct mapping *mapping;
	int64_t index;

	if (!region->label && mappings_label_region(mappings, region))
		return NULL;
	mapping = mappings_get(mappings, region->label);
	if (mapping->binary)
		return binaries_at(mappings->binaries, mapping->binary - 1);
	index = binaries_find(mappings->binaries, &region->record, pid);
	if (index < 0)
		return NULL;
	if (index < MAX_CACHED_BINARIES)
		mapping->binary = index + 1;
	return binaries_at(mappings->binaries, index);
}
