// SPDX-License-Identifier: LGPL-2.1-or-later
#include <stdlib.h>

#include "perfdata/events.h"

#define MAX_EVENTS	65536
#define DRAM_LEVELS	(1U << LEVEL_LOCAL_DRAM | 1U << LEVEL_REMOTE_DRAM)

/* Exports store these indices. */
static const char *const export_modes[] = { "latency", "dram", "partial", "l3_miss" };

uint64_t perf_export_encode_mode(const char *mode)
{
	for (size_t i = 0; mode && i < ARRAY_SIZE(export_modes); i++)
		if (!strcmp(mode, export_modes[i]))
			return i;
	return 0;
}

static uint64_t get_export_bits(const struct perf_event_attr *attr)
{
	if (attr->type != PERF_TYPE_RAW || attr->config2 != PERF_EXPORT_MAGIC)
		return 0;
	return attr->config1;
}

void perf_events_init(struct perf_events *events)
{
	*events = (struct perf_events){ 0 };
	hashmap_init(&events->ids, sizeof(uint64_t), sizeof(uint32_t));
}

void perf_events_free(struct perf_events *events)
{
	hashmap_free(&events->ids);
	free(events->list);
}

int perf_events_add(struct perf_events *events, const struct perf_event_attr *attr,
		    struct cursor ids)
{
	if (events->count == MAX_EVENTS)
		return set_error(E2BIG, "perf.data has more than %d events", MAX_EVENTS);
	if (reserve_array(events->list, events->capacity, events->count + 1))
		return -1;
	events->list[events->count] = (struct perf_event){
		.attr = *attr, .scan_bit = events->count < 64 ? 1ULL << events->count : 0,
	};
	perf_sample_layout_init(&events->list[events->count++].layout, attr);
	for (uint64_t id = cursor_read(&ids, 8); !ids.overrun; id = cursor_read(&ids, 8)) {
		uint32_t *index_plus_one = hashmap_get_or_insert(&events->ids, &id);

		if (!index_plus_one)
			return -1;
		*index_plus_one = events->count;
	}
	return 0;
}

void perf_events_identify(struct perf_events *events, const struct cpu_model_ops *cpu_ops,
			  const char *cpuid)
{
	for (; events->identified_count < events->count; events->identified_count++) {
		struct perf_event *event = &events->list[events->identified_count];
		const struct perf_event_attr *attr = &event->attr;

		if (attr->type == PERF_TYPE_RAW)
			event->source = cpu_ops->get_event_source(cpuid, attr->config);
		event->has_latency = !event->source &&
				     attr->sample_type & PERF_SAMPLE_WEIGHT_TYPE &&
				     !(get_export_bits(attr) & PERF_EXPORT_WEIGHT_IS_PERIOD);
	}
}

/* False for a member of a group that is only counted, as with the :S modifier. */
static bool can_sample_addresses(const struct perf_event_attr *attr)
{
	return attr->sample_period && attr->precise_ip && attr->sample_type & PERF_SAMPLE_ADDR;
}

/* Totals need both DRAM events. One that has no samples counted less than one period. */
static const char *get_mode(const struct perf_events *events)
{
	uint64_t export_mode = get_export_bits(&events->list->attr) & PERF_EXPORT_MODE_MASK;
	unsigned int sampled_levels = 0, enabled_levels = 0;

	if (export_mode >= ARRAY_SIZE(export_modes))
		return "partial";
	if (export_mode)
		return export_modes[export_mode];
	for (size_t i = 0; i < events->count; i++) {
		const struct perf_event *event = &events->list[i];
		unsigned int level_bit = 1U << (event->source & SOURCE_LEVEL);

		if (event->has_loads)
			sampled_levels |= level_bit;
		if (event->has_loads || can_sample_addresses(&event->attr))
			enabled_levels |= level_bit;
	}
	if (!(sampled_levels & ~DRAM_LEVELS) && (enabled_levels & DRAM_LEVELS) == DRAM_LEVELS)
		return "dram";
	if (sampled_levels == 1U << LEVEL_L3_MISS)
		return "l3_miss";
	return sampled_levels & ~(1U << LEVEL_UNKNOWN) ? "partial" : "latency";
}

int perf_events_describe(const struct perf_events *events, json_t *metadata)
{
	bool has_latencies = false, has_kernel_mode = false, has_loads = false;
	bool has_inexact_ips = false;
	uint64_t export_bits = get_export_bits(&events->list->attr);
	json_t *properties;

	for (size_t i = 0; i < events->count; i++)
		has_loads |= events->list[i].has_loads;
	for (size_t i = 0; i < events->count; i++) {
		const struct perf_event *event = &events->list[i];

		/* Dummy and auxiliary events have privilege filters of their own. */
		if (has_loads && !event->has_loads)
			continue;
		has_latencies |= event->has_latency;
		has_kernel_mode |= !event->attr.exclude_kernel;
		/* On Intel CPUs, precise_ip 1 gives the address of the next instruction. */
		has_inexact_ips |= event->attr.type == PERF_TYPE_RAW &&
				   event->attr.precise_ip == 1;
	}
	properties = json_pack("{s:s, s:b, s:b, s:b, s:b}", "mode", get_mode(events),
			       "kernel_mode", has_kernel_mode, "latencies", has_latencies,
			       "gaps", !!(export_bits & PERF_EXPORT_GAPS), "bpf_filter",
			       events->has_bpf_drops || export_bits & PERF_EXPORT_BPF_FILTER);
	if (json_object_update_new(metadata, properties) ||
	    (has_inexact_ips &&
	     json_object_set_new(metadata, "inexact_ips", json_boolean(true))))
		return set_error(ENOMEM, "out of memory");
	return 0;
}
