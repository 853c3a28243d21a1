/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The control loop of 'memhop place': it tracks samples, and runs a policy in rounds under a rate
 * limit. It reads no clock, so its caller may supply real or simulated time.
 */
#ifndef MEMHOP_PLACEMENT_ENGINE_H
#define MEMHOP_PLACEMENT_ENGINE_H

#include "placement/baseline.h"
#include "placement/policy.h"

struct engine_config {
	const struct policy_ops *policy;
	struct memory memory;
	const struct topology *topology;
	uint64_t rate;			/* in bytes per second */
	uint64_t interval_ns, half_life_ns;
	bool migrate_shared, override_policy;

	/* For a policy that uses tiers. */
	const struct nodeset *slow_nodes;	/* NULL: the nodes without CPUs */
	uint64_t max_fast_bytes;		/* the target's share, up to INT64_MAX */

	/* Optional. Called for each page that has migrated. */
	void (*on_migrated)(void *context, const struct process *process, const struct move *page,
			    int source_node);
	void *context;
};

struct load_share {
	uint64_t samples, loads, misplaced;
};

struct engine {
	struct engine_config config;
	void *policy_state;

	struct process_table processes;		/* with the fast tier's nodes */
	size_t live_process_count;		/* when exited ones were last removed */
	struct migrator migrator;
	struct access_tracker tracker;
	struct nodeset slow_nodes;
	int64_t fast_bytes;			/* the target's, as of the last round */
	struct hashmap block_owners;		/* for shared_blocks_resolve() */
	uint64_t missing_bytes;			/* absent or exited, as of the last epoch */
	int16_t memory_node[MAX_NODES];		/* each node, or the nearest that has memory */

	uint64_t next_round_ns, last_round_ns, last_batch_ns;
	uint64_t first_batch_ns;		/* 0 until then */
	uint64_t active_ns;			/* the time during which samples arrived */
	uint64_t epoch_start_ns;		/* @active_ns at the start of the epoch */
	struct cpu_cost decision_cost;
	uint64_t overrun_bytes;			/* by which large folios exceeded the rate */

	struct baseline baseline;
	struct load_share baseline_share, previous_share, current_share;
	uint64_t current_share_ns;
};

/* Call engine_free() even if this fails. @engine must not move afterwards. */
int engine_init(struct engine *engine, const struct engine_config *config);
void engine_free(struct engine *engine);

/* Sets the time at which sampling starts. All times are on the samples' clock, and not 0. */
void engine_start(struct engine *engine, uint64_t time_ns);

/* Tracks the current batch of @stream. */
int engine_add_batch(struct engine *engine, const struct stream *stream, uint64_t time_ns);

/* Runs the policy, unless @time_ns is before @next_round_ns. */
int engine_run_round(struct engine *engine, uint64_t time_ns);

/* Covers the last one to two seconds, or longer if there were few samples. */
struct load_share engine_get_recent_share(const struct engine *engine);

#endif
