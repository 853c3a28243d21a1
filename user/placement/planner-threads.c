// SPDX-License-Identifier: GPL-2.0-only
/* Selects the threads that move to the node of their memory. */
#include <stdlib.h>

#include "placement/planner-steps.h"

#define CPUS_PER_CORE	2	/* assumed, since a recording does not identify cores */
#define LOAD_TOLERANCE	0.5	/* in CPUs */

/* The thread that follows @previous, or the first if that is NULL. NULL after the last. */
static struct entity *get_next_thread(const struct access_profile *profile,
				      const struct entity *previous)
{
	size_t first = previous ? hashmap_index_of(&profile->entities, previous) + 1 : 0;

	for (size_t i = first; i < profile->entities.count; i++)
		if (get_entity(profile, i)->kind == ENTITY_THREAD)
			return get_entity(profile, i);
	return NULL;
}

#define for_each_thread(thread, profile)						\
	for (struct entity *(thread) = get_next_thread(profile, NULL); (thread);	\
	     (thread) = get_next_thread(profile, thread))

static bool runs_remote_from_memory(const struct entity *thread)
{
	return thread->prediction.samples >= MIN_DECISION_SAMPLES &&
	       is_dominant_node(&thread->top_page_node, thread) &&
	       thread->top_cpu_node.node != thread->top_page_node.node;
}

/* Maps each page's address and process to its last node. Its accesses are in order of time. */
static int collect_last_nodes(const struct access_profile *profile, struct hashmap *last_nodes)
{
	for_each_page_access(access, profile) {
		const uint64_t key[] = { access->page, access->process };
		int *node = hashmap_get_or_insert(last_nodes, key);

		if (!node)
			return -1;
		*node = access->page_node;
	}
	return 0;
}

/* Cancels the move of each thread whose pages left its target node during the recording. */
static int cancel_outdated_thread_moves(const struct access_profile *profile)
{
	/* For each thread: its loads from other nodes, less the share of all that is tolerated. */
	double *excess_loads = alloc_zeroed(profile->entities.count, sizeof(*excess_loads));
	struct hashmap last_nodes;
	int result = -1;

	hashmap_init(&last_nodes, 2 * sizeof(uint64_t), sizeof(int));
	if (!excess_loads || collect_last_nodes(profile, &last_nodes))
		goto out;
	for_each_page_access(access, profile) {
		const uint64_t key[] = { access->page, access->process };
		int node = *(const int *)hashmap_find(&last_nodes, key);
		bool is_elsewhere = node != get_entity(profile, access->thread)->top_page_node.node;

		excess_loads[access->thread] +=
			(is_elsewhere - MINOR_SHARE) * page_access_get_loads(access);
	}
	for (size_t i = 0; i < profile->entities.count; i++)
		if (excess_loads[i] > 0)
			get_entity(profile, i)->targets = (struct nodeset){ 0 };
	result = 0;
out:
	hashmap_free(&last_nodes);
	free(excess_loads);
	return result;
}

static size_t count_cores(const struct planner *planner, int node)
{
	return howmany(json_array_size(planner->topology.nodes[node].cpus), CPUS_PER_CORE);
}

/*
 * Whether the node of @thread's memory has the idle CPU time for @arrival_count more threads. A CPU
 * whose load is unknown counts as busy.
 */
static bool has_idle_cpus(const struct planner *planner, const struct entity *thread,
			  size_t arrival_count)
{
	const struct scheduling *scheduling = &planner->profile.resolver->stream->scheduling;
	const json_t *affinity = entity_get_property(&planner->profile, thread, "cpus");
	int node = thread->top_page_node.node;
	const json_t *cpus = planner->topology.nodes[node].cpus;
	double load = 0, allowed_idle = 0;

	for (size_t i = 0; i < json_array_size(cpus); i++) {
		uint64_t cpu = json_integer_value(json_array_get(cpus, i));
		double idle = MAX(scheduling_get_idle_fraction(scheduling, cpu), 0);

		load += 1 - idle;
		if (hex_mask_has_bit(affinity, cpu))
			allowed_idle += idle;
	}
	return allowed_idle + LOAD_TOLERANCE > (double)arrival_count &&
	       load + (double)arrival_count < (double)count_cores(planner, node) + LOAD_TOLERANCE;
}

/*
 * A thread moves to the node of its memory only if that node has a core for each busy thread,
 * present or arriving. It does not move if its process already runs there too, since the process
 * would lose half of its memory bandwidth.
 */
int plan_thread_moves(struct planner *planner)
{
	const struct access_profile *profile = &planner->profile;
	size_t busy_count[MAX_NODES] = { 0 }, arrival_count[MAX_NODES] = { 0 };
	double min_busy_loads = 0;
	bool has_move = false;

	for_each_thread(thread, profile)
		min_busy_loads = MAX(min_busy_loads, NEGLIGIBLE_SHARE * thread->prediction.loads);
	for_each_thread(thread, profile) {
		if (thread->prediction.loads < min_busy_loads)
			continue;
		busy_count[thread->top_cpu_node.node]++;
		if (runs_remote_from_memory(thread))
			arrival_count[thread->top_page_node.node]++;
	}
	for_each_thread(thread, profile) {
		const struct entity *process = get_entity(profile, thread->parent);
		int node = thread->top_page_node.node;

		if (thread->prediction.loads < min_busy_loads || !runs_remote_from_memory(thread))
			continue;
		if (busy_count[node] + arrival_count[node] > count_cores(planner, node) ||
		    !has_idle_cpus(planner, thread, arrival_count[node]))
			continue;
		if (entity_get_node_loads(profile, thread->parent, node) >
		    MINOR_SHARE * process->prediction.loads)
			continue;
		setbit(thread->targets.bits, node);
		has_move = true;
	}
	return has_move ? cancel_outdated_thread_moves(profile) : 0;
}

/* Sums the loads that the moves of threads make local, for each unit and each process. */
void sum_localized_loads(struct planner *planner)
{
	const struct access_profile *profile = &planner->profile;

	for_each_page_access(access, profile) {
		const struct entity *thread = get_entity(profile, access->thread);
		double loads = page_access_get_loads(access);

		if (access->cpu_node == access->page_node ||
		    get_planned_cpu_node(planner, access) != access->page_node)
			continue;
		get_entity(profile, access->unit)->loads_localized += loads;
		get_entity(profile, thread->parent)->loads_localized += loads;
	}
}
