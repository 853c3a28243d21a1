// SPDX-License-Identifier: GPL-2.0-only
#include "analysis/heatmap.h"
#include "core/metadata.h"

#define MIN_COLUMNS		12
#define MIN_SAMPLES		10
#define SAMPLES_PER_CELL	4

static bool is_grouped_by_object(const struct group *group)
{
	return group->keys[HEATMAP_KEY_SUBJECT].id == KEY_OBJECT;
}

static uint64_t get_subject_size(const struct group *group, size_t row)
{
	uint64_t subject = group_get_value(group, row, HEATMAP_KEY_SUBJECT);
	const struct mapping *mapping;

	if (is_grouped_by_object(group))
		return objects_get(&group->resolver->objects, subject)->max_size;
	mapping = mappings_get(&group->resolver->mappings, subject);
	return mapping->end - mapping->start;
}

void heatmap_select_rows(struct heatmap_set *set, const struct group *group, unsigned int limit)
{
	const struct resolver *resolver = group->resolver;
	uint64_t nr_columns = resolver->total_loads / HEATMAP_ROWS / SAMPLES_PER_CELL;
	unsigned int max_count = MIN(set->count + limit, MAX_HEATMAPS);

	set->start_ns = metadata_get_start_ns(resolver->stream);
	set->duration_ns = metadata_get_duration_ns(resolver->stream) ?: 1;
	set->nr_columns = MIN(MAX(nr_columns, MIN_COLUMNS), HEATMAP_COLUMNS);
	for (size_t rank = 0; rank < group->rows.count && set->count < max_count; rank++) {
		struct heatmap *map = &set->maps[set->count];
		size_t row = group->order[rank];
		uint64_t size = get_subject_size(group, row);

		if (!size || load_stats_get_samples(group_get_loads(group, row)) < MIN_SAMPLES)
			continue;
		map->group = group;
		map->row = row;
		map->size = size;
		map->nr_rows = MIN((size - 1) / LINE_SIZE + 1, HEATMAP_ROWS);
		set->count++;
	}
}

/* A @value beyond @range is in the last bin. */
static unsigned int get_bin(uint64_t value, uint64_t range, unsigned int nr_bins)
{
	double fraction = (double)MIN(value, range) / (double)range;

	return MIN((unsigned int)(fraction * nr_bins), nr_bins - 1);
}

static void add_load(const struct heatmap_set *set, struct heatmap *map, const struct sample *s,
		     uint64_t offset)
{
	uint64_t elapsed_ns = s->time - MIN(s->time, set->start_ns);
	unsigned int column = get_bin(elapsed_ns, set->duration_ns, set->nr_columns);
	struct heatmap_cell *cell = &map->cells[get_bin(offset, map->size, map->nr_rows)][column];

	cell->weight += s->period;
	cell->local_weight += s->class == LEVEL_LOCAL_DRAM ? s->period : 0;
	cell->remote_weight += s->class == LEVEL_REMOTE_DRAM ? s->period : 0;
}

static void add_object_loads(const struct heatmap_set *set, struct heatmap *map)
{
	uint32_t object = group_get_value(map->group, map->row, HEATMAP_KEY_SUBJECT);
	uint32_t process = group_get_value(map->group, map->row, HEATMAP_KEY_PROCESS);
	const struct resolver *resolver = set->resolver;

	for (size_t i = 0; i < resolver->nr_loads; i++) {
		const struct sample *s = &resolver->stream->samples[i];

		if (resolver->object[i] == object &&
		    resolver->tasks.ids[s->task].process == process)
			add_load(set, map, s, resolver->object_offset[i]);
	}
}

/* Uses the mappings of the first pass, which has all merges. */
static int add_mapping_loads(const struct heatmap_set *set, struct heatmap *map)
{
	uint32_t mapping = group_get_value(map->group, map->row, HEATMAP_KEY_SUBJECT);
	uint32_t process = group_get_value(map->group, map->row, HEATMAP_KEY_PROCESS);
	struct mappings *mappings = &map->group->resolver->mappings;
	uint64_t start = mappings_get(mappings, mapping)->start;
	const struct stream *stream = set->resolver->stream;
	const struct region *region, *last_region = NULL;
	struct lookup_cache cache = { 0 };
	int64_t index = UNKNOWN_MAPPING;

	for (size_t i = 0; i < set->resolver->nr_loads; i++) {
		const struct sample *s = &stream->samples[i];
		uint32_t pid;

		if (s->addr - start >= map->size ||
		    set->resolver->tasks.ids[s->task].process != process)
			continue;
		pid = stream_get_task(stream, s->task)->pid;
		region = address_spaces_find(&stream->spaces, &cache, LAYER_MAPS, pid, s->time,
					     s->addr);
		if (region != last_region)
			index = region ? mappings_intern(mappings, &region->record, pid) :
					 UNKNOWN_MAPPING;
		last_region = region;
		if (index < 0)
			return -1;
		if (index == mapping)
			add_load(set, map, s, s->addr - start);
	}
	return 0;
}

static int handle_batch(void *context)
{
	struct heatmap_set *set = context;

	for (struct heatmap *map = set->maps; map < set->maps + set->count; map++) {
		if (is_grouped_by_object(map->group))
			add_object_loads(set, map);
		else if (add_mapping_loads(set, map))
			return -1;
	}
	return 0;
}

int heatmap_fill(struct heatmap_set *set, struct resolver_factory *factory)
{
	struct resolver *second_pass;

	if (!set->count)
		return 0;
	second_pass = factory->open(factory);
	if (!second_pass)
		return -1;
	set->resolver = second_pass;
	for (unsigned int i = 0; i < set->count; i++)
		if (is_grouped_by_object(set->maps[i].group))
			second_pass->flags = RESOLVE_OBJECT;
	second_pass->code.needs_sources = set->maps[0].group->resolver->code.needs_sources;
	return resolver_read_stream(second_pass, handle_batch, set);
}
