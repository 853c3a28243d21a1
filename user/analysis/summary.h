/* SPDX-License-Identifier: GPL-2.0-only */
/* The totals and the short lists of the default report. */
#ifndef MEMHOP_ANALYSIS_SUMMARY_H
#define MEMHOP_ANALYSIS_SUMMARY_H

#include "analysis/group.h"

enum summary_group { BY_PAGE, BY_NODE, BY_PROCESS, BY_CAUSE, NR_SUMMARY_GROUPS };

/* The indexes of the keys of BY_CAUSE. */
enum { CAUSE_KEY_OBJECT, CAUSE_KEY_PROCESS, CAUSE_KEY_SYMBOL, CAUSE_KEY_NODE, NR_CAUSE_KEYS };

/* A statement about a cost, an object or a function needs this many samples of it. */
#define MIN_SIGNIFICANT_SAMPLES 30

struct load_total {
	uint64_t samples, weight;
	uint64_t cycles;	/* the sum of period * latency */
};

/* What served a load. A change of placement or layout can avoid the first AVOIDABLE_COSTS. */
enum cost_kind {
	COST_REMOTE_DRAM, COST_CONTENTION, COST_REMOTE_CACHE, AVOIDABLE_COSTS,
	COST_LOCAL = AVOIDABLE_COSTS, COST_UNKNOWN, COST_KINDS
};

static inline void load_total_add(struct load_total *sum, const struct load_total *addend)
{
	sum->samples += addend->samples;
	sum->weight += addend->weight;
	sum->cycles += addend->cycles;
}

struct summary {
	const struct stream *stream;
	struct resolver *resolver;
	struct load_total totals[SOURCE_LEVEL + 1][SOURCE_LEVEL + 1];	/* by source and class */
	uint64_t latencies[SOURCE_LEVEL + 1][LATENCY_BUCKETS];	/* weights by class and bucket */
	struct load_total transfers[SOURCE_LEVEL + 1];		/* by class */
	bool has_peer_snoops;
	struct load_total (*row_costs)[AVOIDABLE_COSTS];	/* by row of BY_CAUSE */
	size_t row_cost_count, row_cost_capacity;
	struct group groups[NR_SUMMARY_GROUPS];
	int nr_groups;
	bool omits_pages;	/* can be set before the first batch; BY_PAGE then stays empty */
	enum sort_order sort;

	/* Set by summary_finish(). */
	struct load_total local, remote, unknown, cached;
	struct load_total costs[COST_KINDS];
	uint64_t labelled_samples;	/* DRAM loads whose source the page's node could verify */
	uint64_t corrected_to_local, corrected_to_remote;
	struct level_latency {
		enum level level;
		uint64_t samples;
		struct percentiles latency;
	} levels[LEVEL_COUNT];		/* only the levels that have a latency */
	unsigned int nr_levels;
};

/*
 * The summary has BY_CAUSE if @with_cause is set, or if allocations were recorded. BY_PAGE has
 * @row_limit rows, or all if that is 0.
 */
struct summary *summary_open(struct resolver *resolver, bool with_cause, enum sort_order sort,
			     size_t row_limit);
void summary_close(struct summary *summary);

/* One consumer of resolver_run_consumers() for each group, and one for the totals. */
#define SUMMARY_CONSUMERS (NR_SUMMARY_GROUPS + 1)
int summary_consume_batch(void *context, size_t index, unsigned int job);

/* Call after the last batch. */
int summary_finish(struct summary *summary);

/* For a resolver with only this summary: adds every batch of the stream, and finishes it. */
int summary_read_stream(struct summary *summary);

static inline bool summary_has_causes(const struct summary *summary)
{
	return summary->nr_groups > BY_CAUSE;
}

/* The totals, as one row. */
struct table summary_get_table(const struct summary *summary);
struct table summary_get_latency_table(const struct summary *summary);

#endif
