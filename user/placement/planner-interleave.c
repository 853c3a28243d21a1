// SPDX-License-Identifier: GPL-2.0-only
/* Selects the evenly shared units that are interleaved over the nodes that read them. */
#include <stdlib.h>

#include "placement/planner-steps.h"

#define MIN_INTERLEAVE_PAGES	4
#define INTERLEAVE_PRIORITY	(-1)	/* below every move that removes remote loads */

static bool is_interleave_candidate(const struct access_profile *profile, const struct entity *unit)
{
	return unit->kind == ENTITY_UNIT && unit_is_evenly_shared(unit) &&
	       unit->prediction.samples >= MIN_DECISION_SAMPLES &&
	       unit->prediction.loads >= MINOR_SHARE * profile->total.loads &&
	       is_dominant_node(&unit->top_page_node, unit) &&
	       unit->end - unit->start >= (uint64_t)MIN_INTERLEAVE_PAGES << unit->shift;
}

/*
 * Interleaving does not change the remote share, but adds the memory bandwidth of every node that
 * reads the unit. It subtracts the unit's size from *@remaining_bytes.
 */
static void select_interleaving(struct planner *planner, uint32_t index, uint64_t *remaining_bytes)
{
	const struct access_profile *profile = &planner->profile;
	struct entity *unit = get_entity(profile, index);
	struct entity *process = get_entity(profile, unit->parent);
	double min_loads = NEGLIGIBLE_SHARE * unit->prediction.loads;
	struct nodeset nodes = { 0 };
	int node_count = 0;

	if (!is_interleave_candidate(profile, unit) || unit->end - unit->start > *remaining_bytes)
		return;
	for (int node = 0; node < planner->topology.nr_nodes; node++) {
		if (nodeset_has(&planner->topology.with_memory, node) &&
		    is_node_allowed(planner, process, node) &&
		    entity_get_node_loads(profile, index, node) >= min_loads) {
			setbit(nodes.bits, node);
			node_count++;
		}
	}
	if (node_count < 2)
		return;
	*remaining_bytes -= unit->end - unit->start;
	unit->targets = nodes;
	unit->interleaved = true;
	if (unit->prediction.loads > process->prediction.loads / 2)
		process->dominant_unit = unit;
}

/* Covers only the blocks that were sampled, since a unit may be scattered among others. */
static int add_interleaved_moves(struct planner *planner)
{
	const struct access_profile *profile = &planner->profile;
	struct move move = { 0 };

	for_each_page_access(access, profile) {
		const struct entity *unit = get_entity(profile, access->unit);
		unsigned int block_shift = MAX(access->shift, BLOCK_SHIFT);
		uint64_t block_addr = align_to_page(access->page, block_shift);
		uint64_t start = MAX(block_addr, unit->start);
		uint64_t end = MIN(block_addr + (1ULL << block_shift), unit->end);

		if (!unit->interleaved)
			continue;
		if (move.page_count && move.process == access->process &&
		    start < move_get_end(&move))
			continue;
		move = (struct move){
			.addr = start,
			.process = access->process,
			.page_count = (end - start) >> access->shift,
			.priority = INTERLEAVE_PRIORITY,
			.node = NO_NODE,
			.shift = access->shift,
		};
		if (add_planned_move(planner, &move, access->unit))
			return -1;
	}
	return 0;
}

/*
 * Drops the moves of contended units, which only sampling noise has proposed, and those without a
 * unit. Returns the bytes of the others.
 */
static uint64_t drop_contended_moves(struct planner *planner)
{
	size_t kept_count = 0;
	uint64_t bytes = 0;

	for (size_t i = 0; i < planner->nr_moves; i++) {
		const struct planned_move *planned = &planner->moves[i];

		if (planned->unit == NO_UNIT ||
		    unit_is_contended(get_entity(&planner->profile, planned->unit)))
			continue;
		bytes += move_get_size(&planned->move);
		planner->moves[kept_count++] = *planned;
	}
	planner->nr_moves = kept_count;
	return bytes;
}

/* Sorts the moves. Of two that overlap, it drops the interleaved one. */
static void drop_overlapping_moves(struct planner *planner)
{
	struct planned_move *moves = planner->moves;
	size_t kept_count = 0;

	/* A struct planned_move starts with its struct move. */
	qsort(moves, planner->nr_moves, sizeof(*moves), move_compare_addresses);
	for (size_t i = 0; i < planner->nr_moves; i++) {
		const struct move *previous = kept_count ? &moves[kept_count - 1].move : NULL;
		const struct move *move = &moves[i].move;

		if (previous && previous->process == move->process &&
		    move_get_end(previous) > move->addr) {
			if (move->node == NO_NODE)
				continue;
			kept_count--;
		}
		moves[kept_count++] = moves[i];
	}
	planner->nr_moves = kept_count;
}

int plan_interleaving(struct planner *planner)
{
	uint64_t remaining_bytes = planner->limit_bytes - drop_contended_moves(planner);
	size_t previous_count = planner->nr_moves;

	for (size_t i = 0; i < planner->profile.entities.count; i++)
		select_interleaving(planner, i, &remaining_bytes);
	if (add_interleaved_moves(planner))
		return -1;
	if (planner->nr_moves > previous_count)
		drop_overlapping_moves(planner);
	return 0;
}
