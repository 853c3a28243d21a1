// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>

#include "analysis/region-cache.h"

/* An insertion moves half of the ranges. */
#define MAX_RANGES 2048
/* This many binary searches advance in step, so that their loads overlap. */
#define BLOCK_SAMPLES 32
/* Each hint covers 256 MB, so a large mapping needs no search. */
#define HINT_SHIFT 28

void region_cache_free(struct region_cache *cache)
{
	for (size_t i = 0; i < REGION_CACHE_PROCESSES; i++) {
		free(cache->processes[i].starts);
		free(cache->processes[i].ranges);
	}
}

static struct process_ranges *select_process(struct region_cache *cache,
					     const struct stream *stream, uint32_t pid)
{
	struct process_ranges *process = &cache->processes[pid % REGION_CACHE_PROCESSES];

	process->hints = cache->hints[pid % REGION_CACHE_PROCESSES];
	if (process->generation != stream->spaces_generation || process->lookup.pid != pid) {
		process->generation = stream->spaces_generation;
		process->lookup = (struct lookup_cache){ .pid = pid };
		process->count = 0;
	}
	return process;
}

/* For each address, the index of the last range that starts at or before it, or else 0. */
static inline void find_floors(const struct process_ranges *process, const uint64_t *addresses,
			       size_t address_count, size_t *indexes)
{
	const uint64_t *starts = process->starts;

	memset(indexes, 0, address_count * sizeof(*indexes));
	for (size_t count = process->count; count > 1; count -= count / 2) {
		for (size_t i = 0; i < address_count; i++) {
			size_t middle = indexes[i] + count / 2;

			indexes[i] += -(size_t)(starts[middle] <= addresses[i]) & count / 2;
		}
	}
}

static inline bool is_in_range(const struct process_ranges *process, size_t index, uint64_t time,
			       uint64_t addr)
{
	return index < process->count &&
	       addr - process->starts[index] < process->ranges[index].size &&
	       time - process->lookup.valid_from < process->lookup.valid_ns;
}

static bool reserve_range(struct process_ranges *process)
{
	size_t capacity = process->capacity;

	return process->count < MAX_RANGES &&
	       !reserve_array(process->starts, capacity, process->count + 1) &&
	       !reserve_array(process->ranges, process->capacity, process->count + 1);
}

/* Without memory, the range is only not cached. */
static void insert_range(struct process_ranges *process, const struct lookup_cache *range)
{
	size_t index, moved_count;

	if (!reserve_range(process))
		return;
	find_floors(process, &range->start, 1, &index);
	if (process->count && process->starts[index] <= range->start)
		index++;
	moved_count = process->count++ - index;
	memmove(process->starts + index + 1, process->starts + index,
		moved_count * sizeof(*process->starts));
	memmove(process->ranges + index + 1, process->ranges + index,
		moved_count * sizeof(*process->ranges));
	process->starts[index] = range->start;
	process->ranges[index] = (struct cached_range){ range->size, range->region };
}

static struct region *search_region(struct process_ranges *process, const struct stream *stream,
				    uint64_t time, uint64_t addr)
{
	struct lookup_cache *lookup = &process->lookup;
	struct region *region;
	size_t index;

	/* An earlier sample of the same block may have added the range. */
	find_floors(process, &addr, 1, &index);
	if (is_in_range(process, index, time, addr))
		return process->ranges[index].region;
	if (time - lookup->valid_from >= lookup->valid_ns)
		process->count = 0;
	lookup->size = 0;
	region = address_spaces_search(&stream->spaces, lookup, LAYER_MAPS, lookup->pid, time,
				       addr);
	if (lookup->size)
		insert_range(process, lookup);
	return region;
}

static inline uint16_t *get_hint(struct process_ranges *process, uint64_t addr)
{
	return &process->hints[(addr >> HINT_SHIFT) % REGION_CACHE_HINTS];
}

/* The samples of one process for which the hint was wrong. */
struct miss_block {
	uint64_t addresses[BLOCK_SAMPLES];
	uint32_t sample_indexes[BLOCK_SAMPLES];
	size_t count;
};

static void resolve_misses(struct process_ranges *process, const struct stream *stream,
			   const struct sample *samples, const struct miss_block *misses,
			   struct region **regions)
{
	size_t indexes[BLOCK_SAMPLES];

	find_floors(process, misses->addresses, misses->count, indexes);
	for (size_t i = 0; i < misses->count; i++) {
		uint32_t sample = misses->sample_indexes[i];
		uint64_t time = samples[sample].time, addr = misses->addresses[i];

		*get_hint(process, addr) = indexes[i];
		regions[sample] = is_in_range(process, indexes[i], time, addr) ?
				  process->ranges[indexes[i]].region :
				  search_region(process, stream, time, addr);
	}
}

void region_cache_find(struct region_cache *cache, const struct stream *stream,
		       const struct sample *samples, size_t count, bool is_code,
		       struct region **regions)
{
	struct miss_block misses;

	for (size_t i = 0; i < count;) {
		uint32_t task = samples[i].task;
		struct process_ranges *process =
			select_process(cache, stream, stream_get_task(stream, task)->pid);

		for (misses.count = 0; i < count && samples[i].task == task; i++) {
			uint64_t addr = is_code ? samples[i].ip : samples[i].addr;
			size_t index = *get_hint(process, addr);

			if (is_in_range(process, index, samples[i].time, addr)) {
				regions[i] = process->ranges[index].region;
				continue;
			}
			if (misses.count == BLOCK_SAMPLES)
				break;
			misses.addresses[misses.count] = addr;
			misses.sample_indexes[misses.count++] = i;
		}
		if (misses.count)
			resolve_misses(process, stream, samples, &misses, regions);
	}
}
