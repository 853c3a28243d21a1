// SPDX-License-Identifier: GPL-2.0-only
/*
 * The locality policy migrates each page to the node that reads it most. A page seldom has enough
 * samples of its own, so it is evaluated with its neighbors: a block is bisected until one node
 * dominates a range, or until the range has MIN_RANGE_PAGES.
 */
#include <math.h>

#include "placement/engine.h"
#include "placement/estimate.h"
#include "placement/policy-locality.h"

#define MIN_RANGE_PAGES 4

enum page_state { PAGE_UNMIGRATED, PAGE_MIGRATED, PAGE_IN_COOLDOWN };

/* The top node's loads must exceed @ratio times the competing loads by @deviations sigmas. */
struct margin {
	float ratio, deviations;
};

/* A page's top node competes with the node that the page is on. */
static const struct margin page_margins[] = {
	[PAGE_UNMIGRATED] = { 1.25F, 3 },
	[PAGE_MIGRATED] = { 2, 4 },
};

/* A range's top node competes with all other nodes together. */
static const struct margin range_margins[] = {
	[PAGE_UNMIGRATED] = { 8, 3 },
	[PAGE_MIGRATED] = { 8, 5 },
};

struct scan_context {
	const struct access_tracker *tracker;
	const struct tracked_block *block;
	struct move first_page;			/* of @block */
	struct block_estimate estimate;		/* of @block */
	struct move_list *moves;
};

struct page_range {
	const struct page_counter *counters, *end;
	unsigned int first_page, page_count;
	int top_node;
	bool is_dominated[ARRAY_SIZE(range_margins)];	/* by enum page_state */
};

static bool meets_margin(const struct access_tracker *tracker, struct node_loads top,
			 struct load_sum competing, const struct margin *margin)
{
	float excess = top.loads.sum - margin->ratio * competing.sum;
	float max_period = 0, variance;

	/* Another node may have made a whole period of loads since its last sample. */
	for (int node = 0; node < tracker->nr_nodes; node++)
		if (node != top.node)
			max_period = MAX(max_period, tracker->period[node]);
	variance = top.loads.variance + max_period * max_period +
		   margin->ratio * margin->ratio * competing.variance;
	return excess > margin->deviations * sqrtf(variance);
}

static enum page_state get_page_state(const struct scan_context *scan, unsigned int page)
{
	const struct tracked_block *block = scan->block;
	bool has_migrated = block->coarse ? block->has_migrated : isset(block->migrated_map, page);

	if (!has_migrated)
		return PAGE_UNMIGRATED;
	return scan->tracker->epoch < block->cooldown_epoch ? PAGE_IN_COOLDOWN : PAGE_MIGRATED;
}

/* @gain is the number of loads that the move would make local. */
static int propose_move(const struct scan_context *scan, unsigned int page, int node, float gain)
{
	struct move move = scan->first_page;

	move.addr += (uint64_t)page << move.shift;
	move.node = (int16_t)node;
	move.priority = gain / (float)move_get_size(&move);
	move.page_count = scan->block->coarse ? BLOCK_PAGES : 1;
	return move_list_add(scan->moves, &move);
}

/* @counters to @end are one page's, and sum to @total. Returns 1 if it is to migrate, 0, or -1. */
static int evaluate_page(const struct scan_context *scan, const struct page_range *range,
			 const struct page_counter *counters, const struct page_counter *end,
			 struct load_sum total)
{
	enum page_state state = get_page_state(scan, counters->page);
	struct load_sum local = { 0 };
	struct node_loads top;
	bool follows_range;
	float gain;

	if (state == PAGE_IN_COOLDOWN)
		return 0;
	for (const struct page_counter *counter = counters; counter < end; counter++) {
		if (counter->failed)
			return 0;
		if (counter->cpu_node == counter->page_node)
			local = (struct load_sum){ counter->loads, counter->variance };
	}
	if (2 * local.sum >= total.sum)
		return 0;
	top = counters_find_top_node(scan->tracker, counters, end);
	if (top.node == counters->page_node)
		return 0;
	follows_range = top.node == range->top_node && range->is_dominated[state];
	if (!follows_range && !meets_margin(scan->tracker, top, local, &page_margins[state]))
		return 0;
	gain = estimate_page_loads(&scan->estimate, total.sum) * (top.loads.sum - local.sum) /
	       total.sum;
	return propose_move(scan, counters->page, top.node, gain) ? -1 : 1;
}

/* The migrator finds a migrated page in place, but not one that a dry run has only reported. */
static bool is_simulated_on_node(const struct scan_context *scan, unsigned int page, int node)
{
	return scan->tracker->last_migration_ns == MIGRATION_SIMULATED &&
	       isset(scan->block->migrated_map, page) && scan->block->last_target == node;
}

static int propose_unsampled_pages(const struct scan_context *scan, const struct page_range *range)
{
	const struct page_counter *cursor = range->counters;
	float gain = estimate_page_loads(&scan->estimate, 0);

	for (unsigned int i = 0; i < range->page_count; i++) {
		unsigned int page = range->first_page + i;
		enum page_state state = get_page_state(scan, page);
		bool is_sampled = counters_sum_page(&cursor, range->end, page).sum > 0;

		if (is_sampled || state == PAGE_IN_COOLDOWN || !range->is_dominated[state] ||
		    is_simulated_on_node(scan, page, range->top_node))
			continue;
		if (propose_move(scan, page, range->top_node, gain))
			return -1;
	}
	return 0;
}

/* Unsampled pages migrate too if the range is dominated and dense, and a sampled page migrates. */
static int evaluate_pages(const struct scan_context *scan, const struct page_range *range)
{
	const struct page_counter *cursor = range->counters;
	struct block_estimate estimate;
	bool has_move = false;

	while (cursor < range->end) {
		const struct page_counter *counters = cursor;
		struct load_sum total = counters_sum_page(&cursor, range->end, cursor->page);
		int result = evaluate_page(scan, range, counters, cursor, total);

		if (result < 0)
			return -1;
		if (result)
			has_move = true;
	}
	if (!has_move || !range->is_dominated[PAGE_UNMIGRATED] || scan->block->coarse ||
	    scan->block->failed)
		return 0;
	estimate = counters_estimate(scan->block, range->counters, range->end, range->page_count);
	if (!estimate_is_dense(&estimate, range->page_count))
		return 0;
	return propose_unsampled_pages(scan, range);
}

static int evaluate_range(const struct scan_context *scan, struct page_range range)
{
	const struct access_tracker *tracker = scan->tracker;
	struct node_loads top = counters_find_top_node(tracker, range.counters, range.end);
	struct page_range lower, upper;

	/* If the top node misses the margin without competition, so does every subrange. */
	if (!meets_margin(tracker, top, (struct load_sum){ 0 }, &page_margins[PAGE_UNMIGRATED]))
		return 0;
	range.top_node = top.node;
	for (size_t state = 0; state < ARRAY_SIZE(range_margins); state++)
		range.is_dominated[state] = meets_margin(tracker, top, top.other_loads,
							 &range_margins[state]);
	if (range.is_dominated[PAGE_UNMIGRATED] || range.page_count <= MIN_RANGE_PAGES)
		return evaluate_pages(scan, &range);

	lower = range;
	lower.page_count /= 2;
	upper = lower;
	upper.first_page += lower.page_count;
	while (upper.counters < upper.end && upper.counters->page < upper.first_page)
		upper.counters++;
	lower.end = upper.counters;
	if (evaluate_range(scan, lower))
		return -1;
	return evaluate_range(scan, upper);
}

int locality_propose(struct access_tracker *tracker, struct move_list *moves)
{
	struct scan_context scan = { .tracker = tracker, .moves = moves };
	const struct tracked_block *block;

	while ((block = tracker_pop_block(tracker, &scan.first_page))) {
		struct page_range whole_block = {
			.counters = block_get_counters(block),
			.end = block_get_end(block),
			.page_count = block->coarse ? 1 : block_count_pages(block),
		};

		scan.block = block;
		scan.estimate = block_estimate_loads(block);
		if (evaluate_range(&scan, whole_block))
			return -1;
	}
	move_list_rank(moves);
	return 0;
}

static bool locality_is_misplaced(const struct access_tracker *tracker, int page_node, int cpu_node)
{
	return page_node != cpu_node;
}

void locality_configure_tracker(struct access_tracker *tracker)
{
	tracker->is_misplaced = locality_is_misplaced;
	tracker->detects_takeover = true;
}

static void locality_init(struct engine *engine)
{
	locality_configure_tracker(&engine->tracker);
}

static void locality_destroy(struct engine *engine)
{
	move_list_free(engine->policy_state);
}

static int locality_run_round(struct engine *engine, uint64_t budget_bytes)
{
	struct move_list *moves = engine->policy_state;

	move_list_reset(moves, budget_bytes);
	if (locality_propose(&engine->tracker, moves))
		return -1;
	if (moves->count && migrator_read_capacity(&engine->migrator))
		return -1;
	return migrator_run(&engine->migrator, moves);
}

/* A large folio migrates if its target node reads all of it more than @source_node does. */
static bool locality_accept_folio(struct engine *engine, const struct move *folio, int source_node)
{
	const struct access_tracker *tracker = &engine->tracker;

	if (folio->page_count == 1)
		return true;
	return tracker_sum_loads(tracker, folio, folio->node) >=
	       page_margins[PAGE_UNMIGRATED].ratio * tracker_sum_loads(tracker, folio, source_node);
}

const struct policy_ops locality_policy = {
	.name = "locality",
	.misplaced_label = "Remote",
	.state_size = sizeof(struct move_list),
	.init = locality_init,
	.destroy = locality_destroy,
	.is_misplaced = locality_is_misplaced,
	.run_round = locality_run_round,
	.accept_folio = locality_accept_folio,
};
