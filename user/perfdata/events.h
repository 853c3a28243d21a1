/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The events of a perf.data file, and the sampling mode that they correspond to. */
#ifndef MEMHOP_PERFDATA_EVENTS_H
#define MEMHOP_PERFDATA_EVENTS_H

#include "core/request.h"
#include "perfdata/sample.h"

/*
 * The events of memhop's own exports have this config2, "memhop" in ASCII. Their config1 then
 * holds what perf.data has no field for: the index of the mode, and flags.
 */
#define PERF_EXPORT_MAGIC 0x706f686d656dULL

enum perf_export_bits {
	PERF_EXPORT_MODE_MASK = 0xff,
	PERF_EXPORT_WEIGHT_IS_PERIOD = 1 << 8,
	PERF_EXPORT_GAPS = 1 << 9,
	PERF_EXPORT_BPF_FILTER = 1 << 10,
};

/* The index of @mode for config1. A NULL or unknown @mode gives that of "latency". */
uint64_t perf_export_encode_mode(const char *mode);

struct perf_event {
	struct perf_event_attr attr;
	uint64_t scan_bit;	/* 1 << its index, or 0 from index 64 on */
	struct perf_sample_layout layout;
	uint8_t source;		/* of all its samples; 0 if each has its own in data_src */
	bool has_latency;	/* the weight of its samples is a latency */
	bool has_loads;		/* a sample of a load with an address was seen */
};

struct perf_events {
	struct perf_event *list;
	size_t count, capacity;
	size_t identified_count;
	struct hashmap ids;		/* from sample id to event index + 1 */
	bool has_bpf_drops;	/* a --filter program dropped samples */
};

void perf_events_init(struct perf_events *events);
void perf_events_free(struct perf_events *events);
int perf_events_add(struct perf_events *events, const struct perf_event_attr *attr,
		    struct cursor ids);

/* Sets the source of the events added since the last call. A pipe has @cpuid after the attrs. */
void perf_events_identify(struct perf_events *events, const struct cpu_model_ops *cpu_ops,
			  const char *cpuid);

/* After all samples were seen: adds the mode and the events' other properties to @metadata. */
int perf_events_describe(const struct perf_events *events, json_t *metadata);

/* perf's synthesized records have the id 0, and belong to the first event. */
static inline struct perf_event *perf_events_find(const struct perf_events *events, uint64_t id)
{
	const uint32_t *index_plus_one;

	if (events->count == 1 || !id)
		return events->list;
	index_plus_one = hashmap_find(&events->ids, &id);
	return index_plus_one ? &events->list[*index_plus_one - 1] : NULL;
}

#endif
