// SPDX-License-Identifier: LGPL-2.1-or-later
#include <stdlib.h>
#include <string.h>

#include "core/address-space.h"
#include "core/mapping-kind.h"
#include "util/search.h"

#define PRUNE_LIST		LAYER_COUNT
#define PID_LIMIT		(1U << 22)
#define MAX_VERSIONS		(1U << 25)
#define GC_BUDGET_PER_ROUND	16

/* The address space from a fork, exec, exit or loss on. Other changes are applied in place. */
struct version {
	uint64_t time;
	struct range_node *trees[LAYER_COUNT];
};

/* The versions of one pid, across every process that has had it. */
struct timeline {
	struct version *versions;
	size_t count, capacity;
	uint64_t exit_time;	/* 0 while the process runs */
	uint64_t snapshot_time;	/* of the last mapping with MAPS_FROM_PROC */
	struct program_layout layout;
	bool forked;		/* a fork was seen, and no exec since */
	bool is_listed[LAYER_COUNT + 1];
};

void address_spaces_init(struct address_spaces *spaces)
{
	*spaces = (struct address_spaces){ 0 };
	hashmap_init(&spaces->timelines, sizeof(uint64_t), sizeof(struct timeline));
	range_history_init(&spaces->history);
	hashmap_init(&spaces->stacks, MAX_FRAMES * sizeof(uint64_t), 0);
	observed_init(&spaces->observed);
}

static const struct timeline *find_timeline(const struct address_spaces *spaces, uint64_t pid)
{
	const struct timeline *timeline = hashmap_find(&spaces->timelines, &pid);

	return timeline && timeline->count ? timeline : NULL;
}

bool address_spaces_is_forked(const struct address_spaces *spaces, uint32_t pid)
{
	const struct timeline *timeline = find_timeline(spaces, pid);

	return (timeline && timeline->forked) || observed_is_forked(&spaces->observed, pid);
}

/* Returns the number of versions that start at or before @time. */
static size_t count_versions_until(const struct timeline *timeline, uint64_t time)
{
	return find_upper_bound(timeline->versions, timeline->count, sizeof(struct version), time);
}

static void put_trees(struct address_spaces *spaces, struct version *version)
{
	for (int layer = 0; layer < LAYER_COUNT; layer++) {
		range_tree_put(&spaces->pool, version->trees[layer]);
		version->trees[layer] = NULL;
	}
}

static void share_trees(struct version *version, const struct version *from)
{
	for (int layer = 0; layer < LAYER_COUNT; layer++)
		version->trees[layer] = range_tree_get(from->trees[layer]);
}

static int add_to_work_list(struct address_spaces *spaces, size_t index, int list_index)
{
	struct timeline *timeline = hashmap_value_at(&spaces->timelines, index);
	struct work_list *list = &spaces->work_lists[list_index];

	if (timeline->is_listed[list_index])
		return 0;
	if (reserve_array(list->entries, list->capacity, list->count + 1))
		return -1;
	list->entries[list->count++] = index;
	timeline->is_listed[list_index] = true;
	return 0;
}

/* Returns the version that starts at spaces->time, adding a copy of the last one if needed. */
static struct version *start_version(struct address_spaces *spaces, size_t index)
{
	struct timeline *timeline = hashmap_value_at(&spaces->timelines, index);
	struct version *version;

	if (spaces->version_count == MAX_VERSIONS) {
		store_error(E2BIG, "more than %u address space versions between two rounds",
			    MAX_VERSIONS);
		return NULL;
	}
	if (add_to_work_list(spaces, index, PRUNE_LIST) ||
	    reserve_array(timeline->versions, timeline->capacity, timeline->count + 1))
		return NULL;
	spaces->gc_budget++;

	version = &timeline->versions[timeline->count];
	if (timeline->count && version[-1].time == spaces->time)
		return version - 1;
	*version = (struct version){ .time = spaces->time };
	spaces->version_count++;
	if (timeline->count)
		share_trees(version, version - 1);
	timeline->count++;
	return version;
}

static uint32_t get_space_id(uint32_t pid, enum address_layer layer)
{
	return pid * LAYER_COUNT + layer;
}

/* Maps [@start, @end) to @region or NULL, and moves the replaced ranges to the history. */
static int replace_range(struct address_spaces *spaces, struct version *current, uint32_t pid,
			 enum address_layer layer, uint64_t start, uint64_t end,
			 struct region *region)
{
	const struct range_node *range;

	for (uint64_t limit = end; limit > start; limit = range->start) {
		struct past_range past = { .until_ns = spaces->time };

		range = range_tree_find_floor(current->trees[layer], limit - 1);
		if (!range || range->end <= start)
			break;
		past.from_ns = MAX(range->region->record.time, current->time);
		past.start = MAX(range->start, start);
		past.end = MIN(range->end, end);
		past.region = range->region;
		past.space = get_space_id(pid, layer);
		if (past.from_ns < past.until_ns && range_history_add(&spaces->history, past))
			return -1;
	}
	return range_tree_assign(&spaces->pool, &current->trees[layer], start, end, region);
}

/* Many blocks have the same call stack, which would nearly double the size of each. */
static struct region *create_block(struct address_spaces *spaces,
				   const struct sideband_record *record)
{
	struct sideband_record head = *record;
	uint64_t frames[MAX_FRAMES] = { 0 };
	int64_t index;

	memcpy(frames, record + 1, MIN(sideband_payload_size(record), sizeof(frames)));
	index = hashmap_intern(&spaces->stacks, frames);
	head.size = sizeof(head);
	head.inode = index;
	return index < 0 ? NULL : region_create(&spaces->pool, &head);
}

static int add_region(struct address_spaces *spaces, struct timeline *timeline,
		      struct version *current, const struct sideband_record *record)
{
	enum address_layer layer = record->kind == SIDEBAND_MMAP ? LAYER_MAPS : LAYER_ALLOCS;
	struct region *region = layer == LAYER_MAPS ? region_create(&spaces->pool, record) :
						      create_block(spaces, record);
	int result;

	if (!region)
		return -1;
	region->record.time = spaces->time;
	if (layer == LAYER_MAPS)
		infer_mapping_kind(&timeline->layout, current->trees[layer], region);
	if (record->flags & MAPS_FROM_PROC)
		timeline->snapshot_time = spaces->time;
	spaces->has_layer[layer] = true;
	result = replace_range(spaces, current, record->pid, layer, record->start,
			       region->record.end, region);
	region_put(&spaces->pool, region);
	return result;
}

static int free_block(struct address_spaces *spaces, struct version *current,
		      const struct sideband_record *record)
{
	const struct range_node *range =
		range_tree_find(current->trees[LAYER_ALLOCS], record->start);
	struct region *block = range ? range->region : NULL;
	uint64_t end = record->end;

	if (block && block->record.start == record->start && (!end || end >= block->record.end)) {
		end = end ?: block->record.end;
		block->freed_at = spaces->time;
	}
	return replace_range(spaces, current, record->pid, LAYER_ALLOCS, record->start, end, NULL);
}

static void count_page_fault(struct address_spaces *spaces, const struct sideband_record *record)
{
	struct region *block = address_spaces_find_uncached(spaces, LAYER_ALLOCS, record->pid,
							    spaces->time, record->start);

	if (!block)
		return;
	block->fault_count++;
	if (block->fault_count == 1) {
		block->first_tid = record->tid;
		block->record.node = record->node;
	}
	block->first_tid_faults += record->tid == block->first_tid;
	block->first_node_faults += record->node == block->record.node;
}

static void inherit_from_parent(struct address_spaces *spaces, struct timeline *timeline,
				struct version *current, uint32_t parent_pid)
{
	const struct timeline *parent = find_timeline(spaces, parent_pid);
	struct version previous = *current;

	if (parent) {
		timeline->layout = parent->layout;
		share_trees(current, &parent->versions[parent->count - 1]);
	} else {
		timeline->layout = (struct program_layout){ 0 };
		*current = (struct version){ .time = current->time };
	}
	/* Last, because a corrupt record can name the process as its own parent. */
	put_trees(spaces, &previous);
}

static int discard_layer(struct address_spaces *spaces, enum address_layer layer)
{
	struct work_list *list = &spaces->work_lists[layer];

	spaces->loss_counts[layer]++;
	if (layer == LAYER_MAPS)
		observed_clear(&spaces->observed, &spaces->pool);
	while (list->count) {
		size_t index = list->entries[--list->count];
		struct timeline *timeline = hashmap_value_at(&spaces->timelines, index);
		struct version *current;

		timeline->is_listed[layer] = false;
		if (!timeline->count || !timeline->versions[timeline->count - 1].trees[layer])
			continue;
		current = start_version(spaces, index);
		if (!current)
			return -1;
		range_tree_put(&spaces->pool, current->trees[layer]);
		current->trees[layer] = NULL;
	}
	return 0;
}

static int apply_to_process(struct address_spaces *spaces, const struct sideband_record *record)
{
	int64_t index = hashmap_intern(&spaces->timelines, &(uint64_t){ record->pid });
	struct timeline *timeline;
	struct version *current;

	if (index < 0)
		return -1;
	timeline = hashmap_value_at(&spaces->timelines, index);
	if (!timeline->count || (record->kind >= SIDEBAND_FORK && record->kind <= SIDEBAND_EXIT))
		current = start_version(spaces, index);
	else
		current = &timeline->versions[timeline->count - 1];
	if (!current || add_to_work_list(spaces, index, LAYER_MAPS) ||
	    add_to_work_list(spaces, index, LAYER_ALLOCS))
		return -1;
	switch (record->kind) {
	case SIDEBAND_FORK:
		timeline->exit_time = 0;
		timeline->forked = true;
		inherit_from_parent(spaces, timeline, current, record->tid);
		return 0;
	case SIDEBAND_EXEC:
		/* An exec in another thread is reported after an exit of the main thread. */
		timeline->exit_time = 0;
		timeline->forked = false;
		timeline->layout = (struct program_layout){ .is_heap_pending = true };
		put_trees(spaces, current);
		return 0;
	case SIDEBAND_EXIT:
		timeline->exit_time = record->end;
		return 0;
	case SIDEBAND_UNMAP:
		return replace_range(spaces, current, record->pid, LAYER_MAPS, record->start,
				     record->end, NULL);
	case SIDEBAND_FREE:
		return free_block(spaces, current, record);
	default:
		if (spaces->time > timeline->exit_time)
			timeline->exit_time = 0;
		return add_region(spaces, timeline, current, record);
	}
}

int address_spaces_apply(struct address_spaces *spaces, const struct sideband_record *record)
{
	if (record->kind == SIDEBAND_OBSERVED) {
		spaces->has_layer[LAYER_MAPS] = true;
		return observed_apply(&spaces->observed, &spaces->pool, record);
	}
	spaces->time = MAX(spaces->time, record->time);
	switch (record->kind) {
	case SIDEBAND_MMAP ... SIDEBAND_EXIT:
	case SIDEBAND_UNMAP:
	case SIDEBAND_ALLOC:
	case SIDEBAND_FREE:
		return record->pid <= PID_LIMIT ? apply_to_process(spaces, record) : 0;
	case SIDEBAND_MAPS_LOST:
		return discard_layer(spaces, LAYER_MAPS);
	case SIDEBAND_ALLOCS_LOST:
		return discard_layer(spaces, LAYER_ALLOCS);
	case SIDEBAND_PAGE_FAULT:
		count_page_fault(spaces, record);
		return 0;
	default:
		return 0;
	}
}

static void free_oldest_versions(struct address_spaces *spaces, struct timeline *timeline,
				 size_t count)
{
	for (size_t i = 0; i < count; i++)
		put_trees(spaces, &timeline->versions[i]);
	timeline->count -= count;
	spaces->version_count -= count;
	if (timeline->count) {
		memmove(timeline->versions, timeline->versions + count,
			timeline->count * sizeof(struct version));
	} else {
		free(timeline->versions);
		memset(timeline, 0, offsetof(struct timeline, is_listed));
	}
}

static void prune_versions(struct address_spaces *spaces, uint64_t watermark_ns)
{
	struct work_list *list = &spaces->work_lists[PRUNE_LIST];
	size_t retained_count = 0;

	/* Amortizes a pass over the list against the records and rounds since the last pass. */
	spaces->gc_budget += GC_BUDGET_PER_ROUND;
	if (spaces->gc_budget < list->count)
		return;
	spaces->gc_budget = 0;
	for (size_t i = 0; i < list->count; i++) {
		struct timeline *timeline = hashmap_value_at(&spaces->timelines, list->entries[i]);
		size_t started_count = count_versions_until(timeline, watermark_ns);

		if (timeline->exit_time && timeline->exit_time < watermark_ns)
			free_oldest_versions(spaces, timeline, timeline->count);
		else if (started_count > timeline->count / 2 && started_count > 1)
			free_oldest_versions(spaces, timeline, started_count - 1);
		timeline->is_listed[PRUNE_LIST] = timeline->count > 1 || timeline->exit_time;
		if (timeline->is_listed[PRUNE_LIST])
			list->entries[retained_count++] = list->entries[i];
	}
	list->count = retained_count;
}

int address_spaces_prune(struct address_spaces *spaces, uint64_t watermark_ns)
{
	prune_versions(spaces, watermark_ns);
	return range_history_prune(&spaces->history, &spaces->pool, watermark_ns);
}

void address_spaces_clear(struct address_spaces *spaces)
{
	range_history_prune(&spaces->history, &spaces->pool, UINT64_MAX);
	for (size_t index = 0; index < spaces->timelines.count; index++) {
		struct timeline *timeline = hashmap_value_at(&spaces->timelines, index);

		free_oldest_versions(spaces, timeline, timeline->count);
	}
	hashmap_free(&spaces->timelines);
	hashmap_free(&spaces->stacks);
	observed_clear(&spaces->observed, &spaces->pool);
	spaces->observed.in_use = false;
	range_pool_free(&spaces->pool);
	for (size_t i = 0; i < ARRAY_SIZE(spaces->work_lists); i++) {
		free(spaces->work_lists[i].entries);
		spaces->work_lists[i] = (struct work_list){ 0 };
	}
}

static void select_version(const struct address_spaces *spaces, struct lookup_cache *cache,
			   enum address_layer layer, uint32_t pid, uint64_t time)
{
	const struct timeline *timeline = find_timeline(spaces, pid);
	size_t started_count = timeline ? count_versions_until(timeline, time) : 0;

	*cache = (struct lookup_cache){ .pid = pid, .tree_until_ns = UINT64_MAX };
	if (started_count) {
		cache->tree_from_ns = timeline->versions[started_count - 1].time;
		cache->tree = timeline->versions[started_count - 1].trees[layer];
	}
	if (timeline && started_count < timeline->count)
		cache->tree_until_ns = timeline->versions[started_count].time;
}

static bool has_version(const struct lookup_cache *cache, uint32_t pid, uint64_t time)
{
	return pid == cache->pid && time >= cache->tree_from_ns && time < cache->tree_until_ns;
}

static struct region *cache_range(struct lookup_cache *cache, uint64_t time, struct region *region,
				  uint64_t start, uint64_t end, uint64_t from_ns, uint64_t until_ns)
{
	if (time - cache->valid_from < cache->valid_ns) {
		from_ns = MAX(from_ns, cache->valid_from);
		until_ns = MIN(until_ns, cache->valid_from + cache->valid_ns);
	}
	cache->region = region;
	cache->start = start;
	cache->size = end - start;
	cache->valid_from = from_ns;
	cache->valid_ns = until_ns - from_ns;
	return region;
}

/* A version's tree is its final state, which may be newer than @time. */
static struct region *find_at_time(const struct address_spaces *spaces, struct lookup_cache *cache,
				   enum address_layer layer, uint32_t pid, uint64_t time,
				   uint64_t addr)
{
	const struct range_node *range;
	const struct past_range *past;

	if (!has_version(cache, pid, time))
		select_version(spaces, cache, layer, pid, time);
	range = range_tree_find(cache->tree, addr);
	if (range && range->region->record.time <= time)
		return cache_range(cache, time, range->region, range->start, range->end,
				   MAX(range->region->record.time, cache->tree_from_ns),
				   cache->tree_until_ns);
	past = range_history_find(&spaces->history, get_space_id(pid, layer), time, addr);
	if (!past)
		return NULL;
	return cache_range(cache, time, past->region, past->start, past->end, past->from_ns,
			   past->until_ns);
}

/* mremap() emits no record, so a mapping read from /proc soon afterwards stands for @time too. */
static struct region *find_in_later_snapshot(const struct address_spaces *spaces, uint32_t pid,
					     uint64_t time, uint64_t addr)
{
	const struct timeline *timeline = find_timeline(spaces, pid);
	struct lookup_cache cache = { 0 };
	struct region *region;

	if (!timeline || timeline->snapshot_time < time)
		return NULL;
	region = find_at_time(spaces, &cache, LAYER_MAPS, pid, timeline->snapshot_time, addr);
	return region && region->record.flags & MAPS_FROM_PROC ? region : NULL;
}

struct region *address_spaces_find_code(const struct address_spaces *spaces, uint32_t pid,
					uint64_t time, uint64_t addr)
{
	return find_at_time(spaces, &(struct lookup_cache){ 0 }, LAYER_MAPS, pid, time, addr) ?:
	       find_in_later_snapshot(spaces, pid, time, addr);
}

static struct region *find_observed(const struct address_spaces *spaces, struct lookup_cache *cache,
				    uint32_t pid, uint64_t time, uint64_t addr)
{
	const struct range_node *range;

	if (!has_version(cache, pid, time))
		*cache = (struct lookup_cache){
			.pid = pid, .tree_until_ns = UINT64_MAX,
			.tree = observed_get_tree(&spaces->observed, pid),
		};
	range = range_tree_find(cache->tree, addr);
	if (!range)
		return NULL;
	return cache_range(cache, time, range->region, range->start, range->end, 0, UINT64_MAX);
}

struct region *address_spaces_search(const struct address_spaces *spaces,
				     struct lookup_cache *cache, enum address_layer layer,
				     uint32_t pid, uint64_t time, uint64_t addr)
{
	struct region *region;

	if (layer == LAYER_MAPS && spaces->observed.in_use)
		region = find_observed(spaces, cache, pid, time, addr);
	else
		region = find_at_time(spaces, cache, layer, pid, time, addr);
	if (region || layer != LAYER_MAPS)
		return region;
	return find_in_later_snapshot(spaces, pid, time, addr);
}
