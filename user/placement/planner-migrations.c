// SPDX-License-Identifier: GPL-2.0-only
/* Selects the pages that migrate to the node that reads them. */
#include "placement/planner-steps.h"
#include "placement/policy-locality.h"

/* Coarse blocks pass through a temporary tracker, in groups that stay within its memory bounds. */
#define MAX_GROUP_ACCESSES (1U << 19)

/* @moves is ranked. A node's other contents are unknown, so the bound is its total size. */
static void limit_to_node_sizes(struct planner *planner, struct move_list *moves)
{
	uint64_t incoming_bytes[MAX_NODES] = { 0 };
	size_t kept_count = 0;

	for (size_t i = 0; i < moves->count; i++) {
		const struct move *move = &moves->items[i];
		uint64_t node_bytes = planner->topology.nodes[move->node].bytes;

		incoming_bytes[move->node] += move_get_size(move);
		if (node_bytes && incoming_bytes[move->node] > node_bytes)
			planner->limited = true;
		else
			moves->items[kept_count++] = *move;
	}
	moves->count = kept_count;
}

/* Adds @access to @tracker, as a load from @page_node once the threads have moved. */
static int track_access(struct planner *planner, struct access_tracker *tracker,
			const struct page_access *access, int page_node)
{
	const struct access_profile *profile = &planner->profile;
	const struct topology *topology = &planner->topology;
	int cpu_node = get_planned_cpu_node(planner, access);
	int memory_node = topology_find_nearest(topology, cpu_node, &topology->with_memory);
	const struct entity *thread = get_entity(profile, access->thread);
	bool is_allowed = is_node_allowed(planner, thread, memory_node);
	const struct access_sample sample = {
		.addr = access->page,
		.process = access->process,
		.samples = access->samples,
		.cpu_node = memory_node,
		.page_node = page_node,
		.shift = access->shift,
		.is_coarse = access->is_coarse,
		.loads = (float)access->loads,
		.variance = (float)access->variance,
	};

	if (access->cpu_node != access->page_node && (!is_allowed || memory_node != cpu_node))
		get_entity(profile, access->unit)->loads_excluded += page_access_get_loads(access);
	return is_allowed && access->samples ? tracker_add_sample(tracker, &sample) : 0;
}

/* The accesses of a page are in order of time, so the tracker ends with each page's last node. */
int track_accesses(struct planner *planner)
{
	for_each_page_access(access, &planner->profile)
		if (!access->is_coarse &&
		    track_access(planner, &planner->tracker, access, access->page_node))
			return -1;
	return 0;
}

/*
 * The pages of a coarse block, whose accesses are @first to @end, can be on several nodes. The
 * block counts as remote from its top reader unless nearly all of that node's loads are local.
 */
static int select_block_node(const struct page_access *first, const struct page_access *end)
{
	const struct page_access *top = first;

	for (const struct page_access *access = first; access < end; access++)
		if (access->loads > top->loads)
			top = access;
	for (const struct page_access *access = first; access < end; access++)
		if (access->cpu_node == top->cpu_node && access->page_node != top->cpu_node &&
		    access->loads >= MINOR_SHARE * top->loads)
			return access->page_node;
	return top->page_node;
}

/* Proposes the moves of a group of coarse blocks, and advances *@cursor past it. */
static int propose_block_moves(struct planner *planner, const struct page_access **cursor,
			       struct move_list *moves)
{
	const struct page_access *access = *cursor, *end = get_end_of_accesses(&planner->profile);
	struct access_tracker tracker;
	size_t access_count = 0;
	int result = 0;

	tracker_init(&tracker);
	locality_configure_tracker(&tracker);
	while (!result && access < end && access_count < MAX_GROUP_ACCESSES) {
		const struct page_access *page_end = find_end_of_page(access, end);
		int node = select_block_node(access, page_end);
		bool is_coarse = true;

		/* If it has also been a huge page, it was evaluated as that. */
		for (const struct page_access *other = access; other < page_end; other++)
			is_coarse &= other->is_coarse;
		for (; is_coarse && !result && access < page_end; access++, access_count++)
			result = track_access(planner, &tracker, access, node);
		access = page_end;
	}
	*cursor = access;
	if (!result)
		result = locality_propose(&tracker, moves);
	tracker_free(&tracker);
	return result;
}

/* Runs one round of the locality policy over the whole recording. The accesses are sorted. */
int plan_migrations(struct planner *planner)
{
	const struct page_access *cursor = planner->profile.table.accesses;
	struct move_list moves = { 0 };
	int result;

	/* With a budget of 0, the list would not show whether the limit has dropped a move. */
	move_list_reset(&moves, MAX(planner->limit_bytes, 1));
	result = locality_propose(&planner->tracker, &moves);
	while (!result && cursor < get_end_of_accesses(&planner->profile))
		result = propose_block_moves(planner, &cursor, &moves);
	planner->limited = moves.bytes >= moves.budget_bytes;
	move_list_truncate(&moves, planner->limit_bytes);
	limit_to_node_sizes(planner, &moves);
	move_list_sort_by_address(&moves);
	for (size_t i = 0; !result && i < moves.count; i++)
		result = add_planned_move(planner, &moves.items[i], NO_UNIT);
	move_list_free(&moves);
	return result;
}
