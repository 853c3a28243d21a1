/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The CPUs on which perf opened its events: fewer than all after 'perf record -C'. */
#ifndef MEMHOP_PERFDATA_SAMPLED_CPUS_H
#define MEMHOP_PERFDATA_SAMPLED_CPUS_H

#include "perfdata/events.h"

#define PERF_ID_INDEX	69
#define PERF_CPU_MAP	74

struct perf_cpu_set {
	uint8_t bits[MEMHOP_MAX_CPUS / 8];
	bool is_known;
	bool has_any_cpu;	/* an event follows its thread to every CPU */
};

/*
 * Older perf versions write only the CPU map. In newer ones that covers the side-band event too,
 * which runs on every CPU, so the id index takes precedence. It starts zeroed.
 */
struct perf_sampled_cpus {
	struct perf_cpu_set from_id_index, from_cpu_map;
};

/* @record is a PERF_ID_INDEX or a PERF_CPU_MAP. A malformed one is ignored. */
void perf_sampled_cpus_add(struct perf_sampled_cpus *cpus, const struct perf_events *events,
			   const struct perf_record *record);

/* Sets the member "cpus" of @metadata, if the events were bound to known CPUs. */
int perf_sampled_cpus_describe(const struct perf_sampled_cpus *cpus, json_t *metadata);

#endif
