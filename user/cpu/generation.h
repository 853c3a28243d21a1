/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The supported Xeon generations, and the events that a session samples on each. */
#ifndef MEMHOP_CPU_GENERATION_H
#define MEMHOP_CPU_GENERATION_H

#include "core/request.h"
#include "cpu/cpuid.h"

/*
 * The default of perf mem, so that perf and memhop can share the CPU's one threshold register. perf
 * requests 30, and ORs it with the 3 in the kernel's event alias.
 */
#define DEFAULT_MIN_LATENCY 31

/* In cycles: above most cache hits, and below any load from memory. */
#define MEMORY_MIN_LATENCY 128

#define PMU_PATH "/sys/bus/event_source/devices/cpu"

enum sampling_mode { MODE_DEFAULT, MODE_DRAM, MODE_LATENCY };

struct generation {
	const char *id;			/* as given to explain --cpu */
	const char *name;
	const char *pfm_name;		/* libpfm4's name for the core PMU */
	uint16_t bit;			/* in the generation masks of catalog.h */
	uint8_t models[2];		/* CPUID models of family 6; 0 if unused */
	uint16_t offcore_events[2];	/* the configs that use OFFCORE_RSP_0 and OFFCORE_RSP_1 */
	uint8_t min_stepping;
	bool store_has_source;		/* a store's record has a data source code, as a load's */
	uint8_t latency_counters;	/* mask of the counters that can sample load latency */
	uint8_t latency_shift;		/* of the cache latency in a record's latency field */
	uint8_t memory_counters;	/* mask of the counters for events 0xd0 to 0xd3; 0: 0x0f */
	bool has_smt_counter_limit;	/* erratum HSD29: only two of those are usable with SMT */
	const uint8_t *sources;		/* maps a PEBS data source code to a sample's source */
};

#define NR_GENERATIONS 13
extern const struct generation generations[NR_GENERATIONS];

#define for_each_generation(gen, gen_mask)						\
	for (const struct generation *(gen) = generations;				\
	     (gen) < generations + NR_GENERATIONS; (gen)++)				\
		if ((gen)->bit & (gen_mask))

/* Returns NULL if @cpu is not supported. */
const struct generation *generation_find(const struct cpuid_info *cpu);

extern const struct cpu_model_ops xeon_model_ops;

int generation_select_events(const struct generation *gen, enum sampling_mode mode,
			     unsigned int min_latency, struct event_set *events);

/* Returns a node of this machine that may be CXL or persistent memory, or NO_NODE. */
int generation_find_uncounted_node(const struct generation *gen);

/* Selects events that cover loads from every node of this machine. @min_latency may be 0. */
int generation_get_default_events(const struct generation *gen, unsigned int min_latency,
				  struct event_set *events);

/* Each appends to @events, and updates @events->mode. @name must outlive @events. */
int generation_add_dram(const struct generation *gen, struct event_set *events);
int generation_add_latency(const struct generation *gen, unsigned int min_latency,
			   struct event_set *events);
int generation_add_loads(const struct generation *gen, uint64_t config, const char *name,
			 struct event_set *events);

/* Fails, and leaves @events unchanged, if @gen cannot sample stores together with loads. */
int generation_add_stores(const struct generation *gen, struct event_set *events);

#endif
