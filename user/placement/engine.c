// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>

#include "migrate/shared-blocks.h"
#include "placement/engine.h"

/* The interval between rounds is at least this multiple of the CPU time of a round's decisions. */
#define ROUND_INTERVAL_FACTOR	20
#define MAX_ROUND_BYTES		(1024UL * MEGABYTE)
#define MAX_SHARED_BLOCKS	(256U << 10)	/* which take 18 MB */
#define MIN_SHARE_SAMPLES	1000
#define MIN_NEW_PROCESSES	64	/* between two searches for exited ones */

/* A gap between batches counts as at most this long, so an idle target's counts do not decay. */
#define MAX_BATCH_GAP_NS	(NS_PER_SECOND / 4)

const struct policy_ops *const placement_policies[MAX_POLICIES + 1] = {
	&locality_policy,
	&tiering_policy,
};

static void handle_result(void *context, const struct move *page, int source_node,
			  enum outcome outcome)
{
	struct engine *engine = context;
	const struct engine_config *config = &engine->config;

	tracker_record_outcome(&engine->tracker, page, source_node, outcome);
	if (outcome != OUTCOME_MIGRATED)
		return;
	if (engine->first_batch_ns)
		baseline_record_move(&engine->baseline, page, source_node);
	if (config->on_migrated)
		config->on_migrated(config->context,
				    process_table_get(&engine->processes, page->process), page,
				    source_node);
}

static bool accept_folio(void *context, const struct move *folio, int source_node)
{
	struct engine *engine = context;

	return engine->config.policy->accept_folio(engine, folio, source_node);
}

static int assign_tiers(struct engine *engine)
{
	const struct topology *topology = engine->config.topology;
	const struct nodeset *requested = engine->config.slow_nodes;
	struct nodeset *fast_nodes = &engine->processes.fast_nodes;

	for (int node = 0; node < MAX_NODES; node++) {
		bool is_slow = requested ? nodeset_has(requested, node) :
					   !json_array_size(topology->nodes[node].cpus);

		if (nodeset_has(&topology->with_memory, node))
			setbit((is_slow ? &engine->slow_nodes : fast_nodes)->bits, node);
		else if (requested && is_slow)
			return set_error(ENODEV, "there is no node %d with memory", node);
	}
	if (topology_find_nearest(topology, 0, &engine->slow_nodes) == NO_NODE)
		return set_error(ENODEV, "no node has memory without CPUs; specify the slow tier with --slow-nodes");
	if (topology_find_nearest(topology, 0, fast_nodes) == NO_NODE)
		return set_error(EINVAL, "--slow-nodes leaves no node for the fast tier");
	engine->tracker.fast_nodes = fast_nodes;
	return 0;
}

int engine_init(struct engine *engine, const struct engine_config *config)
{
	const struct topology *topology = config->topology;
	const struct policy_ops *policy = config->policy;
	struct migrator *migrator = &engine->migrator;

	memset(engine, 0, sizeof(*engine));
	engine->config = *config;
	process_table_init(&engine->processes);
	engine->processes.migrate_shared = config->migrate_shared;
	shared_blocks_init(&engine->block_owners);
	baseline_init(&engine->baseline);
	for (int node = 0; node < topology->nr_nodes; node++) {
		int nearest = topology_find_nearest(topology, node, &topology->with_memory);

		engine->memory_node[node] = (int16_t)MAX(nearest, 0);
	}

	migrator->memory = config->memory;
	migrator->processes = &engine->processes;
	migrator->override_policy = config->override_policy;
	migrator->accept_folio = policy->accept_folio ? accept_folio : NULL;
	migrator->on_result = handle_result;
	migrator->context = engine;

	tracker_init(&engine->tracker);
	engine->tracker.is_misplaced = policy->is_misplaced;
	if (migrator_is_dry_run(migrator))
		engine->tracker.last_migration_ns = MIGRATION_SIMULATED;
	if (policy->uses_tiers && assign_tiers(engine))
		return -1;
	engine->policy_state = alloc_zeroed(1, policy->state_size);
	if (!engine->policy_state)
		return -1;
	if (policy->init)
		policy->init(engine);
	return 0;
}

void engine_free(struct engine *engine)
{
	if (engine->policy_state && engine->config.policy->destroy)
		engine->config.policy->destroy(engine);
	free(engine->policy_state);
	tracker_free(&engine->tracker);
	baseline_finish(&engine->baseline);
	hashmap_free(&engine->block_owners);
	process_table_free(&engine->processes);
}

void engine_start(struct engine *engine, uint64_t time_ns)
{
	engine->last_round_ns = time_ns;
	engine->last_batch_ns = time_ns;
}

/* Adds @sample to @share, as a load from a page on @page_node. */
static void add_to_share(const struct access_tracker *tracker, struct load_share *share,
			 const struct sample *sample, int page_node)
{
	share->samples++;
	share->loads += sample->period;
	if (tracker->is_misplaced(tracker, page_node, sample->cpu_node))
		share->misplaced += sample->period;
}

struct load_share engine_get_recent_share(const struct engine *engine)
{
	const struct load_share *previous = &engine->previous_share;
	const struct load_share *current = &engine->current_share;

	return (struct load_share){
		.samples = previous->samples + current->samples,
		.loads = previous->loads + current->loads,
		.misplaced = previous->misplaced + current->misplaced,
	};
}

/* Translates @owner if @sample is in shared memory. Returns a negative value on failure. */
static int resolve_owner(struct engine *engine, const struct stream *stream,
			 struct lookup_cache *cache, const struct sample *sample,
			 struct page_owner *owner)
{
	const struct task *task = stream_get_task(stream, sample->task);
	const struct region *region = address_spaces_find(&stream->spaces, cache, LAYER_MAPS,
							  task->pid, sample->time, sample->addr);

	if (engine->block_owners.count == MAX_SHARED_BLOCKS)
		hashmap_free(&engine->block_owners);
	if (!region)
		return 0;
	return shared_blocks_resolve(&engine->block_owners, &region->record, task, owner);
}

static int track_sample(struct engine *engine, const struct sample *sample,
			const struct page_owner *owner)
{
	const struct access_sample access = {
		.addr = owner->addr,
		.time = sample->time,
		.process = owner->process,
		.samples = 1,
		.cpu_node = engine->memory_node[sample->cpu_node],
		.page_node = sample->page_node,
		.shift = tracker_get_page_shift(sample),
		.loads = (float)sample->period,
		.variance = (float)sample->period * (float)sample->period,
	};

	if (tracker_add_sample(&engine->tracker, &access))
		return -1;
	add_to_share(&engine->tracker, &engine->current_share, sample, sample->page_node);
	if (!engine->baseline.is_complete)
		add_to_share(&engine->tracker, &engine->baseline_share, sample,
			     baseline_get_node(&engine->baseline, &access));
	return 0;
}

static void advance_active_time(struct engine *engine, uint64_t time_ns)
{
	uint64_t elapsed_ns = MIN(time_ns - engine->last_batch_ns, MAX_BATCH_GAP_NS);
	uint64_t tick_ns = engine->config.half_life_ns / TICKS_PER_HALF_LIFE;

	if (!engine->first_batch_ns)
		engine->first_batch_ns = time_ns;
	engine->last_batch_ns = time_ns;
	engine->active_ns += elapsed_ns;
	engine->tracker.ticks = engine->active_ns / tick_ns;

	engine->current_share_ns += elapsed_ns;
	if (engine->current_share.samples < MIN_SHARE_SAMPLES ||
	    engine->current_share_ns < NS_PER_SECOND)
		return;
	if (engine->migrator.bytes[OUTCOME_MIGRATED])
		baseline_finish(&engine->baseline);
	engine->previous_share = engine->current_share;
	engine->current_share = (struct load_share){ 0 };
	engine->current_share_ns = 0;
}

int engine_add_batch(struct engine *engine, const struct stream *stream, uint64_t time_ns)
{
	const struct nodeset *known_nodes = &engine->config.topology->all;
	struct lookup_cache cache = { 0 };

	if (process_table_sync(&engine->processes, stream))
		return -1;
	for (size_t i = 0; i < stream->count; i++) {
		const struct sample *sample = &stream->samples[i];
		struct page_owner owner = {
			.addr = sample->addr,
			.process = engine->processes.index_by_task[sample->task],
		};

		if (!tracker_accepts_sample(sample))
			continue;
		/* A kernel without NUMA describes no node, and its samples have node 0. */
		if (!nodeset_has(known_nodes, sample->cpu_node) && sample->cpu_node)
			return set_error(ENODEV, "node %d came online after the start; run the command again",
					 sample->cpu_node);
		if (engine->config.migrate_shared &&
		    resolve_owner(engine, stream, &cache, sample, &owner) < 0)
			return -1;
		if (track_sample(engine, sample, &owner))
			return -1;
	}
	advance_active_time(engine, time_ns);
	return 0;
}

/*
 * Returns the bytes that the rate allows for the time since the last round, less any overrun.
 * Unused budget does not accumulate, and neither does the time of a stall.
 */
static uint64_t refill_budget(struct engine *engine, uint64_t time_ns)
{
	uint64_t scheduled_ns = 0, max_ns, elapsed_ns, budget_bytes, repaid_bytes;
	double allowed_bytes;

	if (engine->next_round_ns > engine->last_round_ns)
		scheduled_ns = engine->next_round_ns - engine->last_round_ns;
	max_ns = MAX(engine->config.interval_ns, MIN(2 * scheduled_ns, NS_PER_SECOND));
	elapsed_ns = MIN(time_ns - engine->last_round_ns, max_ns);
	allowed_bytes = (double)engine->config.rate * (double)elapsed_ns / NS_PER_SECOND;
	budget_bytes = (uint64_t)MIN(allowed_bytes, MAX_ROUND_BYTES);
	repaid_bytes = MIN(budget_bytes, engine->overrun_bytes);
	engine->last_round_ns = time_ns;
	engine->overrun_bytes -= repaid_bytes;
	return budget_bytes - repaid_bytes;
}

static int end_epoch(struct engine *engine, uint64_t time_ns)
{
	const uint64_t *bytes = engine->migrator.bytes;
	uint64_t missing_bytes = bytes[OUTCOME_ABSENT] + bytes[OUTCOME_EXITED];

	/* A shared page migrates only through a process that maps it, so choose new owners. */
	if (missing_bytes != engine->missing_bytes)
		hashmap_free(&engine->block_owners);
	engine->missing_bytes = missing_bytes;
	engine->epoch_start_ns = engine->active_ns;
	process_table_prune(&engine->processes, time_ns);
	return tracker_decay(&engine->tracker);
}

/*
 * Runs when the process table has doubled, so its cost per process is constant. It cannot wait for
 * the end of an epoch, which the sparsely sampled blocks of short-lived processes would postpone.
 */
static int remove_exited_processes(struct engine *engine)
{
	const struct memory *memory = &engine->migrator.memory;
	struct process_table *processes = &engine->processes;
	uint32_t *new_indices;
	bool has_failed;

	/* The baseline refers to processes too, but only for a second after the first migration. */
	if (processes->map.count < 2 * engine->live_process_count + MIN_NEW_PROCESSES ||
	    engine->baseline.original_nodes.count)
		return 0;
	new_indices = alloc_zeroed(processes->map.count, sizeof(*new_indices));
	if (!new_indices)
		return -1;
	for (size_t i = 0; i < processes->map.count; i++)
		memory->ops->is_alive(memory->context, process_table_get(processes, i));
	has_failed = process_table_remove_exited(processes, new_indices) ||
		     tracker_remap_processes(&engine->tracker, new_indices) ||
		     shared_blocks_remap_owners(&engine->block_owners, new_indices);
	engine->live_process_count = processes->map.count;
	free(new_indices);
	return has_failed ? -1 : 0;
}

/* The CPU time so far, without that of migration. */
static uint64_t get_decision_cpu_ns(const struct migrator *migrator)
{
	const struct memory *memory = &migrator->memory;

	return memory->ops->get_cpu_time_ns(memory->context) - migrator->cpu_time_ns;
}

int engine_run_round(struct engine *engine, uint64_t time_ns)
{
	const struct engine_config *config = &engine->config;
	struct migrator *migrator = &engine->migrator;
	uint64_t start_bytes = migrator->migrated_bytes;
	uint64_t start_cpu_ns, budget_bytes, round_bytes, min_interval_ns;

	if (time_ns < engine->next_round_ns)
		return 0;
	start_cpu_ns = get_decision_cpu_ns(migrator);
	budget_bytes = refill_budget(engine, time_ns);
	migrator->quota_bytes = start_bytes + budget_bytes;
	if (remove_exited_processes(engine))
		return -1;
	if (budget_bytes && engine->first_batch_ns &&
	    config->policy->run_round(engine, budget_bytes))
		return -1;

	round_bytes = migrator->migrated_bytes - start_bytes;
	if (round_bytes > budget_bytes)
		engine->overrun_bytes += round_bytes - budget_bytes;
	if (round_bytes && !migrator_is_dry_run(migrator))
		engine->tracker.last_migration_ns = migrator->last_run_end_ns;
	if (engine->active_ns - engine->epoch_start_ns >= config->half_life_ns &&
	    tracker_has_enough_samples(&engine->tracker) && end_epoch(engine, time_ns))
		return -1;

	cpu_cost_update(&engine->decision_cost, get_decision_cpu_ns(migrator) - start_cpu_ns);
	min_interval_ns = ROUND_INTERVAL_FACTOR * engine->decision_cost.ns;
	engine->next_round_ns = time_ns + MAX(config->interval_ns, min_interval_ns);
	return 0;
}
