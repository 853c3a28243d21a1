// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "placement/planner-steps.h"
#include "placement/policy-locality.h"

/* A file may lack its machine's description, or have samples from nodes outside it. */
static void complete_topology(struct planner *planner)
{
	const struct stream *stream = planner->profile.resolver->stream;
	struct topology *topology = &planner->topology;

	topology_read(topology, json_object_get(stream->metadata, "nodes"));
	for_each_page_access(access, &planner->profile) {
		int highest_node = MAX(access->cpu_node, access->page_node);

		if (!nodeset_has(&topology->all, access->cpu_node))
			setbit(topology->with_memory.bits, access->cpu_node);
		setbit(topology->with_memory.bits, access->page_node);
		topology->nr_nodes = MAX(topology->nr_nodes, highest_node + 1);
	}
}

int add_planned_move(struct planner *planner, const struct move *move, uint32_t unit)
{
	if (reserve_array(planner->moves, planner->capacity, planner->nr_moves + 1))
		return -1;
	planner->moves[planner->nr_moves++] = (struct planned_move){ .move = *move, .unit = unit };
	return 0;
}

static void inherit_unit(struct planned_move *planned, const struct planned_move *neighbor)
{
	if (planned->unit == NO_UNIT && planned->move.process == neighbor->move.process &&
	    is_same_block(planned->move.addr, neighbor->move.addr))
		planned->unit = neighbor->unit;
}

/* A move without a sample takes the unit of the previous move in its block, or else of the next. */
static void assign_units(struct planner *planner)
{
	const struct access_profile *profile = &planner->profile;
	size_t cursor = 0;

	for_each_page_access(access, profile) {
		struct planned_move *planned = find_planned_move(planner, &cursor, access);

		if (!planned)
			continue;
		planned->unit = access->unit;
		get_entity(profile, access->unit)->loads_planned += page_access_get_loads(access);
	}
	for (size_t i = 1; i < planner->nr_moves; i++)
		inherit_unit(&planner->moves[i], &planner->moves[i - 1]);
	for (size_t i = planner->nr_moves; i > 1; i--)
		inherit_unit(&planner->moves[i - 2], &planner->moves[i - 1]);
}

/* Merges adjacent moves of one unit, and sums each unit's bytes and targets. */
static void merge_moves(struct planner *planner)
{
	size_t kept_count = 0;

	for (size_t i = 0; i < planner->nr_moves; i++) {
		const struct planned_move *planned = &planner->moves[i];
		struct planned_move *previous = kept_count ? &planner->moves[kept_count - 1] : NULL;
		struct entity *unit = get_entity(&planner->profile, planned->unit);

		unit->bytes += planned_move_get_size(planner, planned);
		if (planned->move.node != NO_NODE)
			setbit(unit->targets.bits, planned->move.node);
		if (previous && previous->unit == planned->unit &&
		    move_is_followed_by(&previous->move, &planned->move)) {
			previous->move.page_count += planned->move.page_count;
			prediction_merge(&previous->prediction, &planned->prediction);
		} else {
			planner->moves[kept_count++] = *planned;
		}
	}
	planner->nr_moves = kept_count;
}

int planner_run(struct planner *planner)
{
	struct access_profile *profile = &planner->profile;

	tracker_init(&planner->tracker);
	locality_configure_tracker(&planner->tracker);
	complete_topology(planner);
	if (!planner->pages_only && plan_thread_moves(planner))
		return -1;
	sum_localized_loads(planner);
	if (track_accesses(planner))
		return -1;
	access_table_sort(&profile->table);
	if (plan_migrations(planner))
		return -1;
	assign_units(planner);
	measure_sharing(profile);
	if (plan_interleaving(planner) || predict_plan(planner))
		return -1;
	merge_moves(planner);
	return 0;
}

void planner_free(struct planner *planner)
{
	access_profile_free(&planner->profile);
	tracker_free(&planner->tracker);
	free(planner->moves);
}
