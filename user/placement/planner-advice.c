// SPDX-License-Identifier: GPL-2.0-only
/* Derives the advice for each unit and process from a finished plan. */
#include "placement/planner-steps.h"

enum advice_action planner_get_action(const struct planner *planner, const struct entity *unit)
{
	const struct prediction *prediction = &unit->prediction;

	if (unit->loads_localized > unit->loads_planned)
		return ADVICE_MOVE_THREAD;
	if (unit->bytes) {
		if (unit->interleaved)
			return ADVICE_INTERLEAVE;
		if (is_dominant_node(&unit->top_cpu_node, unit))
			return ADVICE_MIGRATE;
		if (unit_sharing_explains(unit, prediction->loads - unit->top_cpu_node.loads))
			return ADVICE_MIGRATE_TO_MAJORITY;
		return ADVICE_DISTRIBUTE;
	}
	if (prediction->samples < MIN_CLASSIFY_SAMPLES)
		return ADVICE_KEEP_FEW_SAMPLES;
	if (prediction->remote < NEGLIGIBLE_SHARE * prediction->loads)
		return ADVICE_KEEP_LOCAL;
	if (prediction_get_remote(prediction) < NEGLIGIBLE_SHARE * prediction->loads)
		return ADVICE_KEEP_BECAME_LOCAL;
	if (unit->loads_excluded > prediction->remote / 2)
		return ADVICE_KEEP_EXCLUDED;
	if (unit_is_evenly_shared(unit))
		return ADVICE_KEEP_EVENLY_SHARED;
	if (unit_is_contended(unit) ||
	    unit_sharing_explains(unit, prediction_get_remote(prediction)))
		return ADVICE_KEEP_CONTENDED;
	return planner->limited ? ADVICE_KEEP_OVER_LIMIT : ADVICE_KEEP_SPARSE;
}

bool planner_suggest_numactl(const struct planner *planner, const struct entity *process,
			     const struct entity **interleaved, int *node)
{
	const struct prediction *prediction = &process->prediction;
	const json_t *forked = entity_get_property(&planner->profile, process, "forked");
	int cpu_node = process->top_cpu_node.node;

	*interleaved = NULL;
	*node = NO_NODE;
	/* A forked child has no command line of its own to put numactl on. */
	if (forked ? json_is_true(forked) : process->forked)
		return false;
	if (prediction->samples < MIN_DECISION_SAMPLES ||
	    prediction->remote < MINOR_SHARE * prediction->loads)
		return false;
	if (process->loads_localized >= DOMINANT_SHARE * prediction->remote &&
	    is_dominant_node(&process->top_page_node, process)) {
		*node = process->top_page_node.node;
	} else if (is_dominant_node(&process->top_cpu_node, process)) {
		if (nodeset_has(&planner->topology.with_memory, cpu_node) &&
		    is_node_allowed(planner, process, cpu_node))
			*node = cpu_node;
	} else {
		*interleaved = process->dominant_unit;
	}
	return *interleaved || *node != NO_NODE;
}
