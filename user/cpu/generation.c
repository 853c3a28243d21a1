// SPDX-License-Identifier: LGPL-2.1-or-later
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/topology.h"
#include "cpu/catalog.h"

#define L3_HITM		(LEVEL_L3 | SOURCE_MODIFIED)
#define REMOTE_HITM	(LEVEL_REMOTE_CACHE | SOURCE_MODIFIED)

/* The PEBS data source codes common to all generations. Code 0 is an L3 miss of unknown source. */
#define COMMON_SOURCES								\
	[0x1] = LEVEL_L1, [0x2] = LEVEL_LFB, [0x3] = LEVEL_L2, [0x4] = LEVEL_L3,	\
	[0x5] = LEVEL_L3, [0xa] = LEVEL_LOCAL_DRAM, [0xb] = LEVEL_REMOTE_DRAM,	\
	[0xe] = LEVEL_IO, [0xf] = LEVEL_UNCACHED

#define EARLY_SOURCES								\
	COMMON_SOURCES, [0x7] = L3_HITM, [0x8] = LEVEL_REMOTE_CACHE, [0x9] = REMOTE_HITM, \
	[0xc] = LEVEL_LOCAL_DRAM, [0xd] = LEVEL_REMOTE_DRAM

static const uint8_t nhm_sources[SOURCE_CODES] = { EARLY_SOURCES, [0x6] = L3_HITM };
static const uint8_t snb_sources[SOURCE_CODES] = { EARLY_SOURCES, [0x6] = LEVEL_L3 };

static const uint8_t skx_sources[SOURCE_CODES] = {
	COMMON_SOURCES, [0x6] = LEVEL_L3, [0x7] = L3_HITM, [0x8] = LEVEL_LOCAL_PMEM,
	[0x9] = LEVEL_REMOTE_PMEM, [0xc] = LEVEL_REMOTE_CACHE, [0xd] = REMOTE_HITM,
};

static const uint8_t srf_sources[SOURCE_CODES] = {
	COMMON_SOURCES, [0x6] = LEVEL_L3, [0x7] = LEVEL_L3, [0x8] = L3_HITM, [0x9] = REMOTE_HITM,
	[0xc] = LEVEL_REMOTE_CACHE, [0xd] = REMOTE_HITM,
};

#define LATENCY(counters, codes) .latency_counters = (counters), .sources = codes##_sources
#define SPLIT_LATENCY	.latency_shift = 32
#define B7		{ 0x01b7, 0x01bb }
#define X2A		{ 0x012a, 0x012b }

/*
 * Rows start with id, name, pfm_name, bit, models and offcore_events. Rows for the same model are
 * in ascending order of min_stepping.
 */
const struct generation generations[NR_GENERATIONS] = {
	{ "nhm", "Nehalem-EP", "nhm", NHM, { 0x1a }, { 0x01b7, 0x01b7 }, LATENCY(0x0f, nhm) },
	{ "wsm", "Westmere-EP", "wsm_dp", WSM, { 0x2c }, B7, LATENCY(0x0f, nhm) },
	{ "snb", "Sandy Bridge-EP", "snb_ep", SNB, { 0x2d }, B7, LATENCY(0x08, snb) },
	{ "ivb", "Ivy Bridge-EP", "ivb_ep", IVB, { 0x3e }, B7, LATENCY(0x08, snb) },
	{ "hsx", "Haswell-EP", "hsw_ep", HSX, { 0x3f }, B7, LATENCY(0x0f, snb),
	  .has_smt_counter_limit = true },
	{ "bdx", "Broadwell-EP", "bdw_ep", BDX, { 0x4f }, B7, LATENCY(0x0f, snb) },
	{ "skx", "Skylake-SP", "skx", SKX, { 0x55 }, B7, LATENCY(0x0f, skx) },
	{ "clx", "Cascade Lake", "clx", CLX, { 0x55 }, B7, LATENCY(0x0f, skx), .min_stepping = 5 },
	{ "icx", "Ice Lake-SP", "icx", ICX, { 0x6a, 0x6c }, B7, LATENCY(0xff, skx) },
	{ "spr", "Sapphire Rapids", "spr", SPR, { 0x8f }, X2A, LATENCY(0xfe, skx), SPLIT_LATENCY },
	{ "emr", "Emerald Rapids", "spr", EMR, { 0xcf }, X2A, LATENCY(0xfe, skx), SPLIT_LATENCY },
	{ "gnr", "Granite Rapids", "gnr", GNR, { 0xad, 0xae }, X2A, LATENCY(0xfe, skx),
	  SPLIT_LATENCY },
	{ "srf", "Sierra Forest", "srf", SRF, { 0xaf }, { 0x01b7, 0x02b7 }, LATENCY(0x03, srf),
	  SPLIT_LATENCY, .store_has_source = true, .memory_counters = 0xff },
};

#define FIRST_FOUR_COUNTERS 0x0f

static uint32_t get_memory_counters(const struct generation *gen)
{
	return gen->memory_counters ?: FIRST_FOUR_COUNTERS;
}

const struct generation *generation_find(const struct cpuid_info *cpu)
{
	const struct generation *match = NULL;

	if (strcmp(cpu->vendor, "GenuineIntel") != 0 || cpu->family != 6 || !cpu->model)
		return NULL;
	for_each_generation(gen, ALL_GENS)
		if ((cpu->model == gen->models[0] || cpu->model == gen->models[1]) &&
		    cpu->stepping >= gen->min_stepping)
			match = gen;
	return match;
}

static const struct generation *find_generation_by_cpuid(const char *cpuid)
{
	struct cpuid_info cpu = { 0 };

	if (sscanf(cpuid, "%12[^,],%4u,%4u,%4u", cpu.vendor, &cpu.family, &cpu.model,
		   &cpu.stepping) != 4)
		return NULL;
	return generation_find(&cpu);
}

static const char *get_generation_name(const char *cpuid)
{
	const struct generation *gen = find_generation_by_cpuid(cpuid);

	return gen ? gen->name : NULL;
}

/* Returns NULL unless @gen has the event @alias, and its samples have a data address. */
static const struct event_desc *find_address_event(const struct generation *gen, const char *alias)
{
	const struct event_desc *desc = catalog_find(gen, alias);

	return desc && desc->flags & ADDRESS ? desc : NULL;
}

/* Returns the data source of all loads that the event @config counts, or LEVEL_UNKNOWN. */
static uint8_t get_config_source(const struct generation *gen, uint64_t config)
{
	static const struct {
		const char *alias;
		uint8_t source;
	} sources[] = {
		{ "LOADS_LOCAL_DRAM", LEVEL_LOCAL_DRAM },
		{ "LOADS_REMOTE_DRAM", LEVEL_REMOTE_DRAM },
		{ "LOADS_REMOTE_FWD", LEVEL_REMOTE_CACHE },
		{ "LOADS_REMOTE_HITM", REMOTE_HITM },
		{ "LOADS_SNOOP_HIT", LEVEL_L3 },
		{ "LOADS_SNOOP_HITM", L3_HITM },
		{ "LOADS_L3_MISS", LEVEL_L3_MISS },
		{ "LOADS_L3_HIT", LEVEL_L3 },
		{ "LOADS_L2_HIT", LEVEL_L2 },
		{ "LOADS_FB_HIT", LEVEL_LFB },
	};

	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		const struct event_desc *desc = find_address_event(gen, sources[i].alias);

		if (desc && desc->config == config)
			return sources[i].source;
	}
	return LEVEL_UNKNOWN;
}

static bool is_dram(uint8_t source)
{
	return source == LEVEL_LOCAL_DRAM || source == LEVEL_REMOTE_DRAM;
}

/* The USR, OS, PC, INT and EN bits of IA32_PERFEVTSELx, which the kernel ignores in a config. */
#define EVENT_CONTROL_BITS 0x5b0000ULL

static uint8_t get_event_source(const char *cpuid, uint64_t config)
{
	const struct generation *gen = find_generation_by_cpuid(cpuid);

	return gen ? get_config_source(gen, config & ~EVENT_CONTROL_BITS) : LEVEL_UNKNOWN;
}

const struct cpu_model_ops xeon_model_ops = { get_generation_name, get_event_source };

static int add_event(struct event_set *events, struct event event)
{
	for (unsigned int i = 0; i < events->count; i++)
		if (events->list[i].config == event.config)
			return set_error(EEXIST, "%s is requested twice", event.name);
	if (events->count == MEMHOP_MAX_EVENTS)
		return set_error(E2BIG, "a session supports at most %d events", MEMHOP_MAX_EVENTS);
	events->list[events->count++] = event;
	return 0;
}

/* Load totals require both DRAM events. Shares require those or the load-latency event. */
static void update_mode(struct event_set *events)
{
	unsigned int load_event_count = 0, dram_event_count = 0;

	for (const struct event *event = events->list; event < events->list + events->count;
	     event++) {
		load_event_count += !event->aux && !event->store;
		dram_event_count += is_dram(event->source);
	}
	if (load_event_count == 2 && dram_event_count == 2)
		events->mode = "dram";
	else if (load_event_count == 1 && events->list[0].source == LEVEL_L3_MISS)
		events->mode = "l3_miss";
	else if (load_event_count == 1 && events->list[0].has_latency)
		events->mode = "latency";
	else
		events->mode = "partial";
}

int generation_add_loads(const struct generation *gen, uint64_t config, const char *name,
			 struct event_set *events)
{
	uint8_t source = get_config_source(gen, config);
	int result = add_event(events, (struct event){
		.name = is_dram(source) ? level_name(source) : name,
		.config = config,
		.counters = get_memory_counters(gen),
		.source = source,
	});

	update_mode(events);
	return result;
}

int generation_add_latency(const struct generation *gen, unsigned int min_latency,
			   struct event_set *events)
{
	const struct event_desc *aux = catalog_find(gen, "MEM_LOADS_AUX");
	int result = add_event(events, (struct event){
		.name = "load_latency",
		.config = catalog_find(gen, "MEM_LOADS")->config,
		.config1 = min_latency ?: DEFAULT_MIN_LATENCY,
		.counters = gen->latency_counters,
		.sources = gen->sources,
		.has_latency = true,
		.latency_shift = gen->latency_shift,
	});

	if (!result && aux)
		result = add_event(events, (struct event){
			.name = "load_latency_aux",
			.config = aux->config,
			.counters = FIRST_FOUR_COUNTERS,
			.aux = true,
		});
	update_mode(events);
	return result;
}

int generation_add_dram(const struct generation *gen, struct event_set *events)
{
	const struct event_desc *local = find_address_event(gen, "LOADS_LOCAL_DRAM");
	const struct event_desc *remote = find_address_event(gen, "LOADS_REMOTE_DRAM");

	if (!local || !remote)
		return set_error(EOPNOTSUPP, "%s gives no address for its DRAM events; use --events latency",
				 gen->name);
	if (generation_add_loads(gen, local->config, local->name, events))
		return -1;
	return generation_add_loads(gen, remote->config, remote->name, events);
}

int generation_select_events(const struct generation *gen, enum sampling_mode mode,
			     unsigned int min_latency, struct event_set *events)
{
	*events = (struct event_set){ 0 };
	if (mode == MODE_DRAM ||
	    (mode == MODE_DEFAULT && find_address_event(gen, "LOADS_LOCAL_DRAM")))
		return generation_add_dram(gen, events);
	return generation_add_latency(gen, min_latency, events);
}

/* From Cascade Lake on, CXL and persistent memory have separate events from DRAM. */
int generation_find_uncounted_node(const struct generation *gen)
{
	return gen->bit >= CLX ? topology_find_memory_only_node() : NO_NODE;
}

/* A kernel that predates the CPU lacks this attribute, and would ignore the threshold. */
static bool kernel_supports_latency(void)
{
	return !access(PMU_PATH "/format/ldlat", F_OK);
}

/*
 * Load latency covers every source, and so does the L3-miss event, which includes hits in a
 * remote cache. The events for CXL have no address on some generations.
 */
int generation_get_default_events(const struct generation *gen, unsigned int min_latency,
				  struct event_set *events)
{
	const struct event_desc *l3_miss = find_address_event(gen, "LOADS_L3_MISS");

	if (min_latency)
		return generation_select_events(gen, MODE_LATENCY, min_latency, events);
	if (generation_find_uncounted_node(gen) == NO_NODE)
		return generation_select_events(gen, MODE_DEFAULT, 0, events);
	if (!l3_miss || kernel_supports_latency())
		return generation_select_events(gen, MODE_LATENCY, MEMORY_MIN_LATENCY, events);
	*events = (struct event_set){ 0 };
	return generation_add_loads(gen, l3_miss->config, l3_miss->name, events);
}

int generation_add_stores(const struct generation *gen, struct event_set *events)
{
	/* On most generations, a store's source has only an L1 hit flag, in bit 0. */
	static const uint8_t l1_hit_sources[SOURCE_CODES] = {
		[0x1] = LEVEL_L1, [0x3] = LEVEL_L1, [0x5] = LEVEL_L1, [0x7] = LEVEL_L1,
		[0x9] = LEVEL_L1, [0xb] = LEVEL_L1, [0xd] = LEVEL_L1, [0xf] = LEVEL_L1,
	};
	const struct event_desc *store = find_address_event(gen, "MEM_STORES");

	if (!store)
		return set_error(EOPNOTSUPP,
				 "%s cannot sample the addresses of stores together with loads",
				 gen->name);
	return add_event(events, (struct event){
		.name = "store",
		.config = store->config,
		.counters = get_memory_counters(gen),
		.store = true,
		.sources = gen->store_has_source ? gen->sources : l1_hit_sources,
	});
}
