/* SPDX-License-Identifier: GPL-2.0-only */
/* The steps of planner_run(), and the thresholds that they share. */
#ifndef MEMHOP_PLACEMENT_PLANNER_STEPS_H
#define MEMHOP_PLACEMENT_PLANNER_STEPS_H

#include "placement/predict.h"

/* Shares of an entity's loads. */
#define DOMINANT_SHARE		0.9
#define MINOR_SHARE		0.1
#define NEGLIGIBLE_SHARE	0.05

#define MIN_CLASSIFY_SAMPLES	20
#define MIN_DECISION_SAMPLES	200	/* to move a thread, to interleave or to suggest numactl */

static inline bool is_dominant_node(const struct top_node *top, const struct entity *entity)
{
	return top->loads >= DOMINANT_SHARE * entity->prediction.loads;
}

/* Whether the cpuset of @entity, a thread or a process, is not known to exclude @node. */
static inline bool is_node_allowed(const struct planner *planner, const struct entity *entity,
				   int node)
{
	const json_t *nodes = entity_get_property(&planner->profile, entity, "nodes");

	return !nodes || hex_mask_has_bit(nodes, node);
}

int add_planned_move(struct planner *planner, const struct move *move, uint32_t unit);

/* planner-threads.c */
int plan_thread_moves(struct planner *planner);
void sum_localized_loads(struct planner *planner);

/* planner-migrations.c */
int track_accesses(struct planner *planner);
int plan_migrations(struct planner *planner);

/* planner-sharing.c */
void measure_sharing(const struct access_profile *profile);
bool unit_is_contended(const struct entity *unit);
bool unit_is_evenly_shared(const struct entity *unit);
bool unit_sharing_explains(const struct entity *unit, double loads);

/* planner-interleave.c */
int plan_interleaving(struct planner *planner);

#endif
