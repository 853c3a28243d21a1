// SPDX-License-Identifier: LGPL-2.1-or-later
/* The layouts are those of tools/lib/perf/include/perf/event.h. */
#include "core/metadata.h"
#include "perfdata/sampled-cpus.h"

enum { CPU_MAP_LIST, CPU_MAP_MASK, CPU_MAP_RANGE };

/* perf stores -1 for "any CPU", in a field of 16 or 64 bits. */
static void add_cpu(struct perf_cpu_set *set, uint64_t cpu)
{
	set->is_known = true;
	if (cpu < MEMHOP_MAX_CPUS)
		setbit(set->bits, cpu);
	else
		set->has_any_cpu = true;
}

static bool is_sideband_event(const struct perf_event *event)
{
	return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_DUMMY;
}

static void parse_id_index(struct perf_cpu_set *set, const struct perf_events *events,
			   struct cursor *body)
{
	for (uint64_t count = cursor_read(body, 8); count && !body->overrun; count--) {
		const struct perf_event *event = perf_events_find(events, cursor_read(body, 8));
		uint64_t cpu;

		cursor_read(body, 8);	/* the index of the ring buffer */
		cpu = cursor_read(body, 8);
		cursor_read(body, 8);	/* tid */
		if (event && !is_sideband_event(event))
			add_cpu(set, cpu);
	}
}

static void parse_cpu_list(struct perf_cpu_set *set, struct cursor *body)
{
	for (uint64_t count = cursor_read(body, 2); count && !body->overrun; count--)
		add_cpu(set, cursor_read(body, 2));
}

static void parse_cpu_mask(struct perf_cpu_set *set, struct cursor *body)
{
	uint64_t word_count = cursor_read(body, 2), word_size = cursor_read(body, 2);
	const char *mask;

	if (word_size == 8)
		cursor_read(body, 4);	/* padding */
	mask = cursor_skip(body, word_count * word_size, 1);
	for (uint64_t cpu = 0; mask && cpu < 8 * word_count * word_size; cpu++)
		if (isset(mask, cpu))
			add_cpu(set, cpu);
}

static void parse_cpu_range(struct perf_cpu_set *set, struct cursor *body)
{
	uint64_t first_cpu, last_cpu;

	set->has_any_cpu |= cursor_read(body, 1) != 0;
	cursor_read(body, 1);	/* padding */
	first_cpu = cursor_read(body, 2);
	last_cpu = cursor_read(body, 2);
	for (uint64_t cpu = first_cpu; cpu <= last_cpu && !set->has_any_cpu; cpu++)
		add_cpu(set, cpu);
}

static void parse_cpu_map(struct perf_cpu_set *set, struct cursor *body)
{
	uint64_t type = cursor_read(body, 2);

	if (type == CPU_MAP_LIST)
		parse_cpu_list(set, body);
	else if (type == CPU_MAP_MASK)
		parse_cpu_mask(set, body);
	else if (type == CPU_MAP_RANGE)
		parse_cpu_range(set, body);
}

void perf_sampled_cpus_add(struct perf_sampled_cpus *cpus, const struct perf_events *events,
			   const struct perf_record *record)
{
	bool is_id_index = record->type == PERF_ID_INDEX;
	struct perf_cpu_set *target = is_id_index ? &cpus->from_id_index : &cpus->from_cpu_map;
	struct perf_cpu_set set = *target;
	struct cursor body = record->body;

	if (is_id_index)
		parse_id_index(&set, events, &body);
	else
		parse_cpu_map(&set, &body);
	if (!body.overrun)
		*target = set;
}

int perf_sampled_cpus_describe(const struct perf_sampled_cpus *cpus, json_t *metadata)
{
	const struct perf_cpu_set *set = cpus->from_id_index.is_known ? &cpus->from_id_index :
									&cpus->from_cpu_map;

	return set->is_known && !set->has_any_cpu ? metadata_set_cpus(metadata, set->bits) : 0;
}
