/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The parameters of a sampling session: events, tuning and target. */
#ifndef MEMHOP_CORE_REQUEST_H
#define MEMHOP_CORE_REQUEST_H

#include "core/stream.h"

#define MAX_PIDS	1000
#define SOURCE_CODES	16

struct event {
	const char *name;
	uint64_t config, config1;
	uint32_t counters;	/* mask of the counters that support it */
	bool aux;		/* must be enabled, but produces no samples */
	bool store;		/* samples stores; optional for the session */

	/* The data source is either decoded through @sources, or the constant @source. */
	const uint8_t *sources;	/* indexed by the record's source code */
	uint8_t source;
	bool has_latency;
	uint8_t latency_shift;
};

struct event_set {
	const char *mode;
	struct event list[MEMHOP_MAX_EVENTS];
	unsigned int count;
};

/* In the units of the protocol; 0 selects the module's default. */
struct tuning {
	uint32_t period, rate, budget;
};

/* Each field that is set restricts the session. */
struct target {
	uint32_t pids[MAX_PIDS];
	unsigned int nr_pids;
	enum memhop_inherit inherit;
	uint8_t cpus[MEMHOP_MAX_CPUS / 8];
	bool has_cpus;
	uint64_t cgroup;
};

/* What a live stream stores in its samples. */
enum sample_decoding {
	DECODE_SAMPLES,
	DECODE_SUMS,	/* see row_spans_decode_sums() */
	DECODE_NOTHING,	/* for a consumer of live_get_spans(), with stream_next_unclassified() */
};

struct request {
	struct event_set events;
	struct tuning tuning;
	struct target target;
	uint32_t ring_size;
	enum memhop_charge charge;
	enum sample_decoding decoding;
	bool interrupt, kernel, mappings, coalesce;
};

/* Lookups in the CPU tables, for imported files. @cpuid is vendor,family,model,stepping. */
struct cpu_model_ops {
	const char *(*get_name)(const char *cpuid);
	/* The source of all samples of the raw event @config, or 0 if it does not imply one. */
	uint8_t (*get_event_source)(const char *cpuid, uint64_t config);
};

#endif
