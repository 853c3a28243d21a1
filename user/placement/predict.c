// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "placement/plan.h"
#include "placement/predict.h"

/* A planned move's contribution to the curve. */
struct curve_step {
	float priority;
	uint64_t bytes;
	double gain;
};

size_t entity_list_targets(const struct planner *planner, const struct entity *entity,
			   int16_t nodes[MAX_NODES])
{
	size_t count = 0;

	for (int node = 0; node < planner->topology.nr_nodes; node++)
		if (nodeset_has(&entity->targets, node))
			nodes[count++] = (int16_t)node;
	return count;
}

int get_planned_cpu_node(const struct planner *planner, const struct page_access *access)
{
	const struct entity *thread = get_entity(&planner->profile, access->thread);

	return is_thread_moved(thread) ? thread->top_page_node.node : access->cpu_node;
}

struct planned_move *find_planned_move(const struct planner *planner, size_t *cursor,
				       const struct page_access *access)
{
	for (; *cursor < planner->nr_moves; ++*cursor) {
		const struct move *move = &planner->moves[*cursor].move;

		if (move->process > access->process)
			return NULL;
		if (move->process == access->process && move_get_end(move) > access->page)
			return move->addr <= access->page ? &planner->moves[*cursor] : NULL;
	}
	return NULL;
}

/* Stores the nodes over which @planned is interleaved, and returns their number, at least 1. */
static size_t list_interleave_nodes(const struct planner *planner,
				    const struct planned_move *planned, int16_t nodes[MAX_NODES])
{
	const struct entity *unit = get_entity(&planner->profile, planned->unit);
	size_t count = entity_list_targets(planner, unit, nodes);

	if (!count)
		nodes[count++] = NO_NODE;
	return count;
}

uint64_t planned_move_get_size(const struct planner *planner, const struct planned_move *planned)
{
	uint64_t bytes = move_get_size(&planned->move);
	int16_t nodes[MAX_NODES];

	if (planned->move.node != NO_NODE)
		return bytes;
	/* One node's share of the pages is in place already. */
	return bytes - bytes / list_interleave_nodes(planner, planned, nodes);
}

/* The share of @access that is remote from @cpu_node after @planned. */
static double get_planned_remote_share(const struct planner *planner,
				       const struct planned_move *planned,
				       const struct page_access *access, int cpu_node)
{
	const struct entity *unit = get_entity(&planner->profile, planned->unit);
	int16_t nodes[MAX_NODES];
	size_t node_count, index;

	if (planned->move.node != NO_NODE)
		return planned->move.node != cpu_node;
	node_count = list_interleave_nodes(planner, planned, nodes);
	if (access->is_coarse)
		return 1 - nodeset_has(&unit->targets, cpu_node) / (double)node_count;
	index = get_interleave_index(access->page, planned->move.shift, node_count);
	return nodes[index] != cpu_node;
}

/* The node of the page of @access at the end of the recording. */
static int get_last_page_node(const struct planner *planner, const struct page_access *access)
{
	int node = NO_NODE;

	if (!access->is_coarse)
		node = tracker_get_page_node(&planner->tracker, access->process, access->page,
					     access->shift);
	return node == NO_NODE ? access->page_node : node;
}

/* Returns the holdout loads that are remote once the threads, but no pages, have moved. */
static double evaluate_holdout(struct planner *planner)
{
	struct access_profile *profile = &planner->profile;
	double remote_without_migration = profile->total.holdout_remote_after;	/* untracked */
	size_t cursor = 0;

	for_each_page_access(access, profile) {
		struct entity *unit = get_entity(profile, access->unit);
		struct planned_move *planned = find_planned_move(planner, &cursor, access);
		int cpu_node = get_planned_cpu_node(planner, access);
		int page_node = get_last_page_node(planner, access);
		double before = cpu_node != page_node ? access->holdout : 0, after = before;

		if (planned) {
			after = access->holdout *
				get_planned_remote_share(planner, planned, access, cpu_node);
			prediction_add_access(&planned->prediction, access);
			planned->prediction.holdout_remote_after += after;
			planned->gain += before - after;
		}
		remote_without_migration += before;
		unit->prediction.holdout_remote_after += after;
		profile->total.holdout_remote_after += after;
	}
	return remote_without_migration;
}

static int compare_curve_steps(const void *left, const void *right)
{
	const struct curve_step *a = left, *b = right;

	return COMPARE(b->priority, a->priority);
}

static int compute_curve(struct planner *planner, double remote_without_migration)
{
	static const unsigned int percents[CURVE_POINTS] = {
		0, 1, 2, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 100
	};
	struct curve_step *steps = alloc_zeroed(planner->nr_moves, sizeof(*steps)), *step = steps;
	struct prediction prediction = planner->profile.total;
	uint64_t bytes = 0;

	if (!steps)
		return -1;
	for (size_t i = 0; i < planner->nr_moves; i++) {
		const struct planned_move *planned = &planner->moves[i];

		steps[i].priority = planned->move.priority;
		steps[i].bytes = planned_move_get_size(planner, planned);
		steps[i].gain = planned->gain;
		planner->bytes += steps[i].bytes;
	}
	qsort(steps, planner->nr_moves, sizeof(*steps), compare_curve_steps);

	prediction.holdout_remote_after = remote_without_migration;
	for (size_t i = 0; i < CURVE_POINTS; i++) {
		for (; bytes * 100 < planner->bytes * percents[i]; step++) {
			bytes += step->bytes;
			prediction.holdout_remote_after -= step->gain;
		}
		if (!i || bytes > planner->curve[planner->nr_points - 1].bytes)
			planner->curve[planner->nr_points++] =
				(struct curve_point){ bytes, prediction_get_remote(&prediction) };
	}
	free(steps);
	return 0;
}

int predict_plan(struct planner *planner)
{
	return compute_curve(planner, evaluate_holdout(planner));
}
