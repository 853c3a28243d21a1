// SPDX-License-Identifier: LGPL-2.1-or-later
#include <string.h>

#include "cpu/metrics.h"

/* Rows omit their trailing zero fields. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

const struct metric_group metric_groups[NR_METRIC_GROUPS] = {
	[GROUP_NUMA] = {
		"numa", "how much of the DRAM traffic is remote?",
		"Reads and RFOs are offcore counts, which include speculative loads and L1 prefetches. Retired counts have neither.",
	},
	[GROUP_COHERENCE] = {
		"coherence", "what does sharing cost, within a socket and across sockets?",
		"Cycles are hits times a typical latency. Loads overlap, so they are not time lost.",
	},
	[GROUP_STALLS] = {
		"stalls", "how many cycles are stalled on last-level-cache misses?",
		"These are stalls that coincide with a miss, and not stalls proved to be caused by one.",
	},
	[GROUP_TOPDOWN] = {
		"topdown", "where is the memory bound?",
		"Each is a share of all cycles. The parts of dram_bound_pct divide it by loads times typical latency.",
	},
	[GROUP_L2] = {
		"l2", "reads or ownership requests?",
		"Reads and RFOs are disjoint. L1 prefetches can be in either.",
	},
};

#define ANY			ALL_GENS
#define ESTIMATE(note)		(note), true
#define MISCOUNTING_GENS	(SKX | CLX | SRF)
#define FILL_BUFFER_GENS	GEN_RANGE(SKX, ICX)

#define PCT(part, rest)		"100 * " part " / (" part " + " rest ")"
#define CYCLES_PCT(stalls)	"100 * " stalls " / CYCLES"
#define DRAM_LOADS		"(LOADS_LOCAL_DRAM + LOADS_REMOTE_DRAM)"
#define REMOTE_PCT		PCT("(remote_reads + remote_rfos)", "local_reads + local_rfos")
#define L2_WAITS		"LOADS_L2_HIT * per_miss"

#define HIT_COST	"The typical latency of one hit, in cycles."
#define LOAD_COST	"The typical latency of one load, in cycles."
#define WSM_LOCAL	ESTIMATE("an upper bound: includes clean hits in the other socket's cache")
#define WSM_SHARE	ESTIMATE("a lower bound: clean remote cache hits count as local")
#define SNB_RETIRED	"may miss loads on Sandy Bridge-EP"
#define NHM_RETIRED	"includes lines modified in the other socket"
#define REMOTE_SHARE(remote, local) \
	{ WSM, PCT(remote, local), WSM_SHARE }, { ANY, PCT(remote, local) }
#define NO_CLEAN	{ WSM, NULL, "Westmere counts these as local DRAM" }
#define NO_STALLS	{ NHM | WSM, NULL, "no event relates stalls to memory before Sandy Bridge" }
#define NO_L2		{ SRF, NULL, "this CPU's L2 events do not distinguish reads from RFOs" }
#define NO_L1_STATE	{ WSM, NULL, "only Nehalem counts L1 hits by state" }
#define NO_L3_EVENT	ESTIMATE("this CPU has no such event; from the top-down formula")

/* Intel's top-down metrics give latencies for Ivy Bridge to Emerald Rapids. */
#define COST_ESTIMATES(text)								\
	{ GEN_RANGE(NHM, SNB), text, ESTIMATE("with Ivy Bridge's latencies") },		\
	{ GNR | SRF, text, ESTIMATE("with Sapphire Rapids' latencies") },		\
	{ ANY, text, ESTIMATE(NULL) }

/* A typical latency in cycles. From Skylake-SP on, Intel specifies it in nanoseconds. */
#define COST(cycles, skx_ns, icx_ns, spr_ns) {						\
	{ GEN_RANGE(NHM, BDX), #cycles }, { SKX | CLX, #skx_ns " * core_ghz" },		\
	{ ICX, #icx_ns " * core_ghz" }, { ANY, #spr_ns " * core_ghz" } }

const struct metric metrics[] = {
	{ GROUP_NUMA, "remote_pct", "Remote / (local + remote), of reads and RFOs together.",
	  { { WSM, REMOTE_PCT, WSM_SHARE },
	    { ANY, REMOTE_PCT, "reads and RFOs are multiplexed" } } },
	{ GROUP_NUMA, "local_reads", "Demand reads that this socket's DRAM served.",
	  { { WSM, "READS_LOCAL_DRAM", WSM_LOCAL }, { ANY, "READS_LOCAL_DRAM" } } },
	{ GROUP_NUMA, "other_cluster_reads",
	  "Of the local reads, those that another sub-NUMA cluster served.",
	  { { GEN_RANGE(ICX, EMR), "READS_OTHER_CLUSTER" } } },
	{ GROUP_NUMA, "remote_reads", "Demand reads that another socket's DRAM served.",
	  { { ANY, "READS_REMOTE_DRAM" } } },
	{ GROUP_NUMA, "remote_read_pct", "Remote / (local + remote), of demand reads.",
	  { REMOTE_SHARE("READS_REMOTE_DRAM", "READS_LOCAL_DRAM") } },
	{ GROUP_NUMA, "local_rfos", "Reads for ownership that this socket's DRAM served.",
	  { { WSM, "RFOS_LOCAL_DRAM", WSM_LOCAL }, { ANY, "RFOS_LOCAL_DRAM" } } },
	{ GROUP_NUMA, "remote_rfos", "Reads for ownership that another socket's DRAM served.",
	  { { ANY, "RFOS_REMOTE_DRAM" } } },
	{ GROUP_NUMA, "remote_rfo_pct", "Remote / (local + remote), of reads for ownership.",
	  { REMOTE_SHARE("RFOS_REMOTE_DRAM", "RFOS_LOCAL_DRAM") } },
	{ GROUP_NUMA, "retired_local", "Retired loads that the CPU attributes to local DRAM.",
	  { { NHM, "LOADS_LOCAL_DRAM", NHM_RETIRED }, { WSM, "LOADS_LOCAL_DRAM", WSM_LOCAL },
	    { SNB, "LOADS_LOCAL_DRAM", SNB_RETIRED }, { ANY, "LOADS_LOCAL_DRAM" } } },
	{ GROUP_NUMA, "retired_remote", "Retired loads that the CPU attributes to remote DRAM.",
	  { { NHM, "LOADS_REMOTE_DRAM", NHM_RETIRED }, { SNB, "LOADS_REMOTE_DRAM", SNB_RETIRED },
	    { MISCOUNTING_GENS, "LOADS_REMOTE_DRAM", "can include local loads of shared memory" },
	    { ANY, "LOADS_REMOTE_DRAM" } } },
	{ GROUP_NUMA, "retired_remote_pct", "Remote / (local + remote), by the retired events.",
	  { REMOTE_SHARE("LOADS_REMOTE_DRAM", "LOADS_LOCAL_DRAM") } },

	{ GROUP_COHERENCE, "sibling_clean", "Hits on a clean line in another core of this socket.",
	  { { GEN_RANGE(NHM, SNB), "READS_SNOOP_HIT" }, { GEN_RANGE(IVB, BDX), "LOADS_SNOOP_HIT" },
	    { SRF, "READS_SNOOP_FWD" },
	    { ANY, "LOADS_SNOOP_HIT + LOADS_SNOOP_HITM * (1 - modified_share)" } } },
	{ GROUP_COHERENCE, "sibling_modified",
	  "Hits on a modified line in another core of this socket.",
	  { { GEN_RANGE(NHM, SNB) | SRF, "READS_SNOOP_HITM" },
	    { GEN_RANGE(IVB, BDX), "LOADS_SNOOP_HITM" },
	    { ANY, "LOADS_SNOOP_HITM * modified_share" } } },
	{ GROUP_COHERENCE, "remote_clean", "Hits on a clean line in another socket's cache.",
	  { NO_CLEAN, { NHM | SNB, "READS_REMOTE_FWD" }, { ANY, "LOADS_REMOTE_FWD" } } },
	{ GROUP_COHERENCE, "remote_modified", "Hits on a modified line in another socket's cache.",
	  { { GEN_RANGE(NHM, SNB), "READS_REMOTE_HITM" }, { ANY, "LOADS_REMOTE_HITM" } } },
	{ GROUP_COHERENCE, "sibling_clean_cycles", "The total latency of the sibling_clean hits.",
	  { COST_ESTIMATES("sibling_clean * sibling_clean_cost") } },
	{ GROUP_COHERENCE, "sibling_modified_cycles",
	  "The total latency of the sibling_modified hits.",
	  { COST_ESTIMATES("sibling_modified * sibling_modified_cost") } },
	{ GROUP_COHERENCE, "remote_clean_cycles", "The total latency of the remote_clean hits.",
	  { NO_CLEAN, COST_ESTIMATES("remote_clean * remote_clean_cost") } },
	{ GROUP_COHERENCE, "remote_modified_cycles",
	  "The total latency of the remote_modified hits.",
	  { COST_ESTIMATES("remote_modified * remote_modified_cost") } },
	{ GROUP_COHERENCE, "l1_hits_m", "L1 hits on Modified lines.",
	  { { NHM, "L1_STATE_M" }, NO_L1_STATE } },
	{ GROUP_COHERENCE, "l1_hits_e", "L1 hits on Exclusive lines.",
	  { { NHM, "L1_STATE_E" }, NO_L1_STATE } },
	{ GROUP_COHERENCE, "l1_hits_s", "L1 hits on Shared lines.",
	  { { NHM, "L1_STATE_S" }, NO_L1_STATE } },
	{ GROUP_COHERENCE, "l2_hits_m", "L2 hits on Modified lines.",
	  { { NHM | WSM, "L2_STATE_M" } } },
	{ GROUP_COHERENCE, "l2_hits_e", "L2 hits on Exclusive lines.",
	  { { NHM | WSM, "L2_STATE_E" } } },
	{ GROUP_COHERENCE, "l2_hits_s", "L2 hits on Shared lines.",
	  { { NHM | WSM, "L2_STATE_S" } } },

	{ GROUP_STALLS, "core_cycles", "Cycles in which the target ran.", { { ANY, "CYCLES" } } },
	{ GROUP_STALLS, "l3_miss_stall_cycles", "Cycles stalled while an L3 miss was outstanding.",
	  { NO_STALLS, { GEN_RANGE(SNB, BDX), "(1 - l3_hit_share) * STALLS_L2_MISS", NO_L3_EVENT },
	    { ANY, "STALLS_L3_MISS" } } },
	{ GROUP_STALLS, "l3_miss_stall_pct",
	  "The share of cycles stalled while an L3 miss was outstanding.",
	  { NO_STALLS,
	    { GEN_RANGE(SNB, BDX), CYCLES_PCT("(1 - l3_hit_share) * STALLS_L2_MISS"), NO_L3_EVENT },
	    { ANY, CYCLES_PCT("STALLS_L3_MISS") } } },

	{ GROUP_TOPDOWN, "load_bound_pct", "The share of cycles stalled with any load outstanding.",
	  { NO_STALLS,
	    { SNB, CYCLES_PCT("min(STALLS_L1_MISS, CYCLES)"),
	      "STALLS_L1D_PENDING replaces STALLS_MEM_ANY" },
	    { IVB | HSX, CYCLES_PCT("min(STALLS_ANY_LOAD, CYCLES)"),
	      "STALLS_LDM_PENDING replaces STALLS_MEM_ANY" },
	    { SRF, CYCLES_PCT("(STALLS_L1_HIT + STALLS_L1_MISS)") },
	    { ANY, CYCLES_PCT("min(STALLS_ANY_LOAD, CYCLES)") } } },
	{ GROUP_TOPDOWN, "l1_bound_pct",
	  "The share of cycles stalled on loads that did not miss L1.",
	  { NO_STALLS, { SNB, NULL, "Sandy Bridge counts no stalls on L1 hits" },
	    { SRF, CYCLES_PCT("STALLS_L1_HIT") },
	    { ANY, CYCLES_PCT("max(min(STALLS_ANY_LOAD, CYCLES) - STALLS_L1_MISS, 0)") } } },
	{ GROUP_TOPDOWN, "l2_bound_pct", "The share of cycles stalled on loads that hit L2.",
	  { NO_STALLS, { SNB, NULL, "top-down has no formula for it on Sandy Bridge" },
	    { SRF, CYCLES_PCT("STALLS_L2_HIT") },
	    { FILL_BUFFER_GENS, "l2_hit_share * l2_stall_pct" }, { ANY, "l2_stall_pct" } } },
	{ GROUP_TOPDOWN, "l3_bound_pct", "The share of cycles stalled on loads that hit L3.",
	  { NO_STALLS,
	    { GEN_RANGE(SNB, BDX), CYCLES_PCT("l3_hit_share * STALLS_L2_MISS"), NO_L3_EVENT },
	    { SRF, CYCLES_PCT("STALLS_L3_HIT") },
	    { ANY, CYCLES_PCT("max(STALLS_L2_MISS - STALLS_L3_MISS, 0)") } } },
	{ GROUP_TOPDOWN, "dram_bound_pct", "The share of cycles stalled on loads that missed L3.",
	  { NO_STALLS, { GEN_RANGE(SNB, BDX), "l3_miss_stall_pct", NO_L3_EVENT },
	    { FILL_BUFFER_GENS, "l3_miss_stall_pct + (1 - l2_hit_share) * l2_stall_pct" },
	    { ANY, "l3_miss_stall_pct" } } },
	{ GROUP_TOPDOWN, "dram_local_pct", "The part of dram_bound_pct that is due to local DRAM.",
	  { NO_STALLS, COST_ESTIMATES("dram_bound_pct * (local_latency / miss_latency)") } },
	{ GROUP_TOPDOWN, "dram_remote_pct",
	  "The part of dram_bound_pct that is due to remote DRAM.",
	  { NO_STALLS, COST_ESTIMATES("dram_bound_pct * (remote_latency / miss_latency)") } },
	{ GROUP_TOPDOWN, "remote_cache_pct",
	  "The part of dram_bound_pct that is due to other sockets' caches.",
	  { NO_STALLS, COST_ESTIMATES("dram_bound_pct * (remote_cache_latency / miss_latency)") } },
	{ GROUP_TOPDOWN, "store_bound_pct",
	  "The share of cycles stalled with the store buffer full.",
	  { NO_STALLS, { SRF, NULL, "this CPU has no single event for store stalls" },
	    { ANY, CYCLES_PCT("STALLS_STORE") } } },

	{ GROUP_L2, "demand_reads", "Demand data reads that reached L2.",
	  { NO_L2, { SNB | IVB, "L2_ALL_READS" }, { ANY, "L2_READ_HIT + L2_READ_MISS" } } },
	{ GROUP_L2, "demand_read_hits", "Demand data reads that hit L2.",
	  { NO_L2, { ANY, "L2_READ_HIT" } } },
	{ GROUP_L2, "demand_read_misses", "Demand data reads that missed L2.",
	  { NO_L2, { SNB | IVB, "max(L2_ALL_READS - L2_READ_HIT, 0)" }, { ANY, "L2_READ_MISS" } } },
	{ GROUP_L2, "rfos", "Reads for ownership that reached L2.",
	  { NO_L2, { ANY, "L2_RFO_HIT + L2_RFO_MISS" } } },
	{ GROUP_L2, "rfo_hits", "Reads for ownership that hit L2.",
	  { NO_L2, { ANY, "L2_RFO_HIT" } } },
	{ GROUP_L2, "rfo_misses", "Reads for ownership that missed L2.",
	  { NO_L2, { ANY, "L2_RFO_MISS" } } },

	{ GROUP_INTERNAL, "core_ghz",
	  "The average core frequency. " TSC_GHZ " is that of the time-stamp counter.",
	  { { GENS_FROM(SKX), TSC_GHZ " * CYCLES / REF_CYCLES" } } },
	{ GROUP_INTERNAL, "modified_share",
	  "Of the lines that another core supplied, those it had modified.",
	  { { GEN_RANGE(SKX, GNR),
	      "min(READS_SNOOP_HITM / (READS_SNOOP_HITM + READS_SNOOP_FWD), 1)" } } },
	{ GROUP_INTERNAL, "l3_hit_share",
	  "Of the stalls on L2 misses, those attributed to L3 hits.",
	  { { SNB, "min(READS_L3_HIT / (READS_L3_HIT + 7 * READS_L3_MISS), 1)" },
	    { GEN_RANGE(IVB, BDX),
	      "min(LOADS_L3_HIT / (LOADS_L3_HIT + 7 * LOADS_L3_MISS), 1)" } } },
	{ GROUP_INTERNAL, "l2_stall_pct", "The share of cycles stalled on a miss of L1 alone.",
	  { { GEN_RANGE(IVB, GNR), CYCLES_PCT("max(STALLS_L1_MISS - STALLS_L2_MISS, 0)") } } },
	{ GROUP_INTERNAL, "l2_hit_share",
	  "The share of l2_stall_pct that is due to L2 and not to full fill buffers.",
	  { { FILL_BUFFER_GENS, "min(" L2_WAITS " / (" L2_WAITS " + FILL_BUFFERS_FULL), 1)" } } },
	{ GROUP_INTERNAL, "per_miss", "The average number of loads that wait for one L1 miss.",
	  { { FILL_BUFFER_GENS, "1 + LOADS_FB_HIT / LOADS_L1_MISS" } } },
	{ GROUP_INTERNAL, "local_latency", "The total latency of the loads from local DRAM.",
	  { { SNB, "local_reads * local_dram_cost" },
	    { MISCOUNTING_GENS, DRAM_LOADS " * (1 - remote_read_pct / 100) * local_dram_cost" },
	    { GEN_RANGE(IVB, GNR), "LOADS_LOCAL_DRAM * local_dram_cost" } } },
	{ GROUP_INTERNAL, "remote_latency", "The total latency of the loads from remote DRAM.",
	  { { SNB, "remote_reads * remote_dram_cost" },
	    { MISCOUNTING_GENS, DRAM_LOADS " * remote_read_pct / 100 * remote_dram_cost" },
	    { GEN_RANGE(IVB, GNR), "LOADS_REMOTE_DRAM * remote_dram_cost" } } },
	{ GROUP_INTERNAL, "remote_cache_latency", "The total latency of the hits in other sockets.",
	  { { GENS_FROM(SNB), "remote_clean_cycles + remote_modified_cycles" } } },
	{ GROUP_INTERNAL, "miss_latency", "The total latency of all L3 misses.",
	  { { GENS_FROM(SNB), "local_latency + remote_latency + remote_cache_latency" } } },
	{ GROUP_INTERNAL, "sibling_clean_cost", HIT_COST, COST(43, 44, 43.5, 74.6) },
	{ GROUP_INTERNAL, "sibling_modified_cost", HIT_COST, COST(60, 44, 44, 76.6) },
	{ GROUP_INTERNAL, "remote_clean_cost", HIT_COST, COST(180, 89.5, 97, 133) },
	{ GROUP_INTERNAL, "remote_modified_cost", HIT_COST, COST(200, 89.5, 97, 133) },
	{ GROUP_INTERNAL, "local_dram_cost", LOAD_COST, COST(200, 59.5, 43.5, 72) },
	{ GROUP_INTERNAL, "remote_dram_cost", LOAD_COST, COST(310, 127, 108, 153) },
	{ 0 }
};

const struct metric *metric_find(const char *name)
{
	for (const struct metric *metric = metrics; metric->name; metric++)
		if (!strcmp(metric->name, name))
			return metric;
	return NULL;
}

const struct formula *metric_find_formula(const struct metric *metric, const struct generation *gen)
{
	for (int i = 0; i < MAX_FORMULAS; i++)
		if (metric->formulas[i].generations & gen->bit)
			return &metric->formulas[i];
	return NULL;
}
