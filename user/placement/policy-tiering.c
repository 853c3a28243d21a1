// SPDX-License-Identifier: GPL-2.0-only
/*
 * The tiering policy keeps the hottest pages in the fast tier. While that tier has free capacity, a
 * slow page is promoted as soon as it is read. Otherwise it is promoted only if it is significantly
 * hotter than the coldest fast pages, which are demoted for it. A page's density is its loads per
 * byte.
 */
#include <math.h>

#include "placement/engine.h"
#include "placement/estimate.h"

/* A promoted page's lower bound must be this multiple of its victim's upper bound. */
#define HYSTERESIS_FACTOR	1.25F
#define LOWER_BOUND_DEVIATIONS	2
/* A fast page may have the loads of this many periods without a sample. */
#define MAX_UNSAMPLED_PERIODS	2

#define SCAN_BLOCKS_PER_ROUND	128
#define MAX_USAGE_AGE_NS	NS_PER_SECOND

struct tiering {
	struct move_list promotions;	/* priority: the lower bound of the density */
	struct move_list demotions;	/* priority: minus its upper bound, so the coldest first */
	float max_victim_density;	/* of the hottest page in @demotions */
	uint64_t promotable_bytes;	/* what the fast tier can still receive in this round */

	/* The position of the fast-tier scan, and the epoch in which its next pass may start. */
	uint32_t scan_process, scan_epoch;
	uint64_t scan_addr;
};

/* A position in the ranked demotions. */
struct victim_cursor {
	const struct move *move;
	size_t remaining_moves;
	uint64_t move_offset;		/* the bytes of @move that are selected */
	uint64_t selected_bytes;	/* in all */
};

static float get_standard_error(const struct tracked_block *block,
				const struct block_estimate *estimate, struct load_sum sampled)
{
	float page_count = (float)block_count_pages(block);

	return sqrtf(estimate->weight * sampled.variance +
		     estimate->total.variance / (page_count * page_count));
}

/* Of a page's loads: the lower end of the score interval, which stays above zero. */
static float get_lower_bound(const struct tracked_block *block,
			     const struct block_estimate *estimate, struct load_sum sampled)
{
	float loads = estimate_page_loads(estimate, sampled.sum);
	float error = LOWER_BOUND_DEVIATIONS * get_standard_error(block, estimate, sampled);
	float relative_error = error / (2 * loads);
	float root = sqrtf(1 + relative_error * relative_error) + relative_error;

	return loads / (root * root);
}

static float get_upper_bound(const struct tracked_block *block,
			     const struct block_estimate *estimate, struct load_sum sampled)
{
	const struct load_sum *total = &estimate->total;
	float period = total->sum > 0 ? total->variance / total->sum : 0;

	return estimate_page_loads(estimate, sampled.sum) +
	       MAX(get_standard_error(block, estimate, sampled),
		   estimate->weight * MAX_UNSAMPLED_PERIODS * period);
}

static int64_t get_pool_bytes(const struct node_capacity *node)
{
	return node->pool_bytes[POOL_2MB] + node->pool_bytes[POOL_1GB];
}

/* Whether @node can receive a block of pages of 1 << @shift bytes. A huge one may be hugetlb. */
static bool has_capacity(const struct engine *engine, int node, unsigned int shift)
{
	const struct node_capacity *capacity = &engine->migrator.capacity.nodes[node];

	return capacity->free_bytes >= (int64_t)BLOCK_BYTES ||
	       (shift > BASE_SHIFT && get_pool_bytes(capacity));
}

/* The node of @tier nearest to @origin among those with capacity, or else among all. */
static int16_t select_target(const struct engine *engine, int origin, const struct nodeset *tier,
			     unsigned int shift)
{
	const struct topology *topology = engine->config.topology;
	int nearest = topology_find_nearest(topology, origin, tier), fallback;
	struct nodeset with_capacity = { 0 };

	if (has_capacity(engine, nearest, shift))
		return (int16_t)nearest;
	for (int node = 0; node < topology->nr_nodes; node++)
		if (nodeset_has(tier, node) && has_capacity(engine, node, shift))
			setbit(with_capacity.bits, node);
	fallback = topology_find_nearest(topology, origin, &with_capacity);
	return (int16_t)(fallback == NO_NODE ? nearest : fallback);
}

/* Hysteresis prevents oscillation, so only pages that were moved externally have a cooldown. */
static bool is_in_cooldown(const struct engine *engine, const struct tracked_block *block,
			   unsigned int page)
{
	return block->backoff_shift && isset(block->migrated_map, page) &&
	       engine->tracker.epoch < block->cooldown_epoch;
}

/* @move is the first page of @block. */
static int propose_promotions(struct engine *engine, const struct tracked_block *block,
			      struct move move)
{
	const struct page_counter *cursor = block_get_counters(block), *end = block_get_end(block);
	const struct nodeset *fast_nodes = &engine->processes.fast_nodes;
	struct block_estimate estimate = block_estimate_loads(block);
	bool promotes_unsampled = estimate_is_dense(&estimate, BLOCK_PAGES) && !block->failed;
	struct tiering *tiering = engine->policy_state;
	uint64_t page_size = move_get_size(&move);
	int top_node;

	if (!block->count)
		return 0;
	top_node = counters_find_top_node(&engine->tracker, cursor, end).node;
	move.node = select_target(engine, top_node, fast_nodes, move.shift);
	/* The counters of a coarse block belong to no particular page. */
	if (block->coarse)
		cursor = end;
	for (unsigned int page = 0; page < block_count_pages(block); page++) {
		const struct page_counter *counter = cursor;
		struct load_sum sampled = counters_sum_page(&cursor, end, page);
		bool is_sampled = counter < cursor, is_candidate;

		if (is_sampled)
			is_candidate = !counter->failed &&
				       !nodeset_has(fast_nodes, counter->page_node);
		else
			is_candidate = promotes_unsampled && isclr(block->fast_map, page);
		if (is_candidate && !is_in_cooldown(engine, block, page)) {
			move.priority = get_lower_bound(block, &estimate, sampled) /
					(float)page_size;
			if (move_list_add(&tiering->promotions, &move))
				return -1;
		}
		move.addr += page_size;
	}
	return 0;
}

/* @move is the first page of @block. With @is_over_limit, cooldowns do not apply. */
static int propose_demotions(struct engine *engine, const struct tracked_block *block,
			     struct move move, bool is_over_limit)
{
	const struct page_counter *cursor = block_get_counters(block), *end = block_get_end(block);
	struct block_estimate estimate = block_estimate_loads(block);
	struct tiering *tiering = engine->policy_state;
	uint64_t page_size = move_get_size(&move);
	float unsampled_loads = get_upper_bound(block, &estimate, (struct load_sum){ 0 });

	/* No page of the block is colder than an unsampled one. */
	if (-unsampled_loads / (float)page_size <= tiering->demotions.min_priority)
		return 0;
	move.node = select_target(engine, block->fast_node, &engine->slow_nodes, move.shift);
	if (block->coarse)
		cursor = end;
	for (unsigned int page = 0; page < block_count_pages(block); page++) {
		const struct page_counter *counter = cursor;
		struct load_sum sampled = counters_sum_page(&cursor, end, page);
		bool is_sampled = counter < cursor;

		if (isset(block->fast_map, page) && !(is_sampled && counter->failed) &&
		    (is_over_limit || !is_in_cooldown(engine, block, page))) {
			float loads = is_sampled ? get_upper_bound(block, &estimate, sampled) :
						   unsampled_loads;

			move.priority = -loads / (float)page_size;
			if (move_list_add(&tiering->demotions, &move))
				return -1;
		}
		move.addr += page_size;
	}
	return 0;
}

/* Records which pages of @vma are fast, from @addr to the end of its block. Returns that end. */
static uint64_t scan_block(struct engine *engine, uint32_t process_index, const struct vma *vma,
			   uint64_t addr)
{
	const struct process *process = process_table_get(&engine->processes, process_index);
	unsigned int block_shift = MAX(vma->shift, BLOCK_SHIFT);
	uint64_t end = MIN(align_to_page(addr, block_shift) + (1ULL << block_shift), vma->end);
	size_t page_count = (end - addr) >> vma->shift;
	struct tracked_block *block;
	bool has_fast_page = false;
	int nodes[BLOCK_PAGES];

	if (memory_query_range(&engine->migrator.memory, process, addr, vma->shift, page_count,
			       nodes))
		return end;
	for (size_t i = 0; i < page_count && !has_fast_page; i++)
		has_fast_page = nodeset_has(&engine->processes.fast_nodes, nodes[i]);
	if (!has_fast_page)
		return end;
	block = tracker_get_or_add_block(&engine->tracker, process_index, addr, vma->shift);
	for (size_t i = 0; block && i < MIN(page_count, block_count_pages(block)); i++) {
		unsigned int page = block_get_page_index(block, addr + (i << BASE_SHIFT));

		tracker_observe_page(&engine->tracker, block, page, nodes[i]);
	}
	return end;
}

static bool may_demote(const struct engine *engine, const struct vma *vma)
{
	if (!vma->has_fast_pages)
		return false;
	if (!vma->allowed_nodes || engine->config.override_policy)
		return true;
	for (size_t i = 0; i < sizeof(vma->allowed_nodes->bits); i++)
		if (vma->allowed_nodes->bits[i] & engine->slow_nodes.bits[i])
			return true;
	return false;
}

/*
 * The coldest pages are never sampled, so they are found by a scan of the fast tier:
 * SCAN_BLOCKS_PER_ROUND in each round, and at most one pass in an epoch.
 */
static void scan_fast_tier(struct engine *engine)
{
	const struct process_table *processes = &engine->processes;
	struct tiering *tiering = engine->policy_state;
	int block_count = 0;

	while (block_count < SCAN_BLOCKS_PER_ROUND &&
	       engine->tracker.epoch >= tiering->scan_epoch) {
		const struct vma *vma = NULL;

		/* The table shrinks when exited processes are removed. */
		if (tiering->scan_process < processes->map.count)
			vma = process_find_vma(process_table_get(processes, tiering->scan_process),
					       tiering->scan_addr);
		if (!vma) {
			tiering->scan_addr = 0;
			if (++tiering->scan_process >= processes->map.count) {
				tiering->scan_process = 0;
				tiering->scan_epoch = engine->tracker.epoch + 1;
			}
		} else if (may_demote(engine, vma)) {
			tiering->scan_addr = scan_block(engine, tiering->scan_process, vma,
							MAX(tiering->scan_addr, vma->start));
			block_count++;
		} else {
			tiering->scan_addr = vma->end;
		}
	}
}

static void update_fast_bytes(struct engine *engine)
{
	engine->fast_bytes = 0;
	for (size_t i = 0; i < engine->processes.map.count; i++)
		engine->fast_bytes += process_table_get(&engine->processes, i)->fast_bytes;
}

/* The bytes that may be promoted without a demotion. Negative only above max_fast_bytes. */
static int64_t get_free_bytes(const struct engine *engine)
{
	const struct process_table *processes = &engine->processes;
	int64_t free_bytes = 0, pool_bytes = 0, slow_hugetlb_bytes = 0;

	for (size_t i = 0; i < processes->map.count; i++)
		slow_hugetlb_bytes += process_table_get(processes, i)->slow_hugetlb_bytes;
	for (int node = 0; node < engine->config.topology->nr_nodes; node++) {
		const struct node_capacity *capacity = &engine->migrator.capacity.nodes[node];

		if (nodeset_has(&processes->fast_nodes, node)) {
			free_bytes += MAX(capacity->free_bytes, 0);
			pool_bytes += get_pool_bytes(capacity);
		}
	}
	free_bytes += MIN(pool_bytes, slow_hugetlb_bytes);
	return MIN(free_bytes, (int64_t)engine->config.max_fast_bytes - engine->fast_bytes);
}

/* Selects pages with a density below @max_density, up to @needed_bytes. Returns their bytes. */
static int64_t select_victims(struct victim_cursor *cursor, int64_t needed_bytes, float max_density)
{
	int64_t freed_bytes = 0;

	while (freed_bytes < needed_bytes && cursor->remaining_moves &&
	       -cursor->move->priority < max_density) {
		uint64_t page_size = 1ULL << cursor->move->shift;
		uint64_t bytes = MIN(roundup((uint64_t)(needed_bytes - freed_bytes), page_size),
				     move_get_size(cursor->move) - cursor->move_offset);

		freed_bytes += (int64_t)bytes;
		cursor->move_offset += bytes;
		if (cursor->move_offset == move_get_size(cursor->move)) {
			cursor->move++;
			cursor->remaining_moves--;
			cursor->move_offset = 0;
		}
	}
	cursor->selected_bytes += freed_bytes;
	return freed_bytes;
}

/* Whether the samples cover enough time to identify the hot pages. */
static bool is_warmed_up(const struct engine *engine)
{
	return engine->last_round_ns - engine->first_batch_ns >= engine->config.half_life_ns / 2;
}

/* Keeps the promotions that fit in @free_bytes or have victims, and the demotions of those. */
static void match_victims(struct engine *engine, int64_t free_bytes, uint64_t budget_bytes)
{
	struct tiering *tiering = engine->policy_state;
	struct move_list *demotions = &tiering->demotions;
	struct victim_cursor victims = {
		.move = demotions->items, .remaining_moves = demotions->count
	};
	uint64_t promoted_bytes = 0;

	/* An excess over max_fast_bytes is demoted whatever its density. */
	if (is_warmed_up(engine))
		free_bytes += select_victims(&victims, -free_bytes, INFINITY);
	for (size_t i = 0; i < tiering->promotions.count; i++) {
		struct move *move = &tiering->promotions.items[i];
		int64_t page_size = 1LL << move->shift;
		uint32_t page_count = 0;

		while (page_count < move->page_count &&
		       promoted_bytes + victims.selected_bytes < budget_bytes) {
			struct victim_cursor next = victims;
			int64_t freed_bytes = select_victims(&next, page_size - free_bytes,
							     move->priority / HYSTERESIS_FACTOR);

			if (free_bytes + freed_bytes < page_size)
				break;
			victims = next;
			free_bytes += freed_bytes - page_size;
			promoted_bytes += page_size;
			page_count++;
		}
		move->page_count = page_count;
	}
	move_list_truncate(demotions, victims.selected_bytes);
	tiering->max_victim_density =
		demotions->count ? -demotions->items[demotions->count - 1].priority : 0;
}

static int select_moves(struct engine *engine, uint64_t budget_bytes)
{
	struct tiering *tiering = engine->policy_state;
	int64_t free_bytes = get_free_bytes(engine);
	const struct tracked_block *block;
	struct move first_page;

	move_list_reset(&tiering->promotions, budget_bytes);
	move_list_reset(&tiering->demotions, budget_bytes);
	/* Promotions wait for the demotion of the excess, which waits for the warm-up. */
	if (free_bytes < 0 && !is_warmed_up(engine))
		return 0;
	while ((block = tracker_pop_block(&engine->tracker, &first_page)))
		if (propose_promotions(engine, block, first_page))
			return -1;
	move_list_rank(&tiering->promotions);

	if ((int64_t)tiering->promotions.bytes > free_bytes) {
		scan_fast_tier(engine);
		for (size_t i = 0; i < engine->tracker.blocks.count; i++) {
			block = tracker_get_block(&engine->tracker, i, &first_page);
			if (propose_demotions(engine, block, first_page, free_bytes < 0))
				return -1;
		}
		move_list_rank(&tiering->demotions);
	}
	match_victims(engine, free_bytes, budget_bytes);
	return 0;
}

static int migrate_from_tier(struct engine *engine, const struct nodeset *tier,
			     struct move_list *moves)
{
	engine->migrator.source_nodes = tier;
	if (migrator_run(&engine->migrator, moves))
		return -1;
	update_fast_bytes(engine);
	return 0;
}

/* @budget_bytes covers demotions and promotions together. */
static int tiering_run_round(struct engine *engine, uint64_t budget_bytes)
{
	const struct memory *memory = &engine->migrator.memory;
	struct tiering *tiering = engine->policy_state;

	/* A process that has exited, or whose memory map cannot be read, counts as 0 bytes. */
	for (size_t i = 0; i < engine->processes.map.count; i++) {
		struct process *process = process_table_get(&engine->processes, i);

		if (!process->has_exited)
			memory->ops->read_constraints(memory->context, &engine->processes, process,
						      MAX_USAGE_AGE_NS);
	}
	update_fast_bytes(engine);
	if (migrator_read_capacity(&engine->migrator) || select_moves(engine, budget_bytes) ||
	    migrate_from_tier(engine, &engine->processes.fast_nodes, &tiering->demotions))
		return -1;

	/* A demotion may have failed, so recompute what fits. */
	tiering->promotable_bytes = MAX(get_free_bytes(engine), 0);
	move_list_truncate(&tiering->promotions, tiering->promotable_bytes);
	return migrate_from_tier(engine, &engine->slow_nodes, &tiering->promotions);
}

/* A folio is demoted if it is on average as cold as the victims, and promoted if all of it fits. */
static bool tiering_accept_folio(struct engine *engine, const struct move *folio, int source_node)
{
	struct tiering *tiering = engine->policy_state;
	uint64_t size = move_get_size(folio);

	if (nodeset_has(&engine->slow_nodes, folio->node)) {
		float max_loads = tiering->max_victim_density * (float)size;

		return folio->page_count == 1 ||
		       tracker_sum_loads(&engine->tracker, folio, NO_NODE) <= max_loads;
	}
	if (size > tiering->promotable_bytes)
		return false;
	tiering->promotable_bytes -= size;
	return true;
}

static bool tiering_is_misplaced(const struct access_tracker *tracker, int page_node, int cpu_node)
{
	return !nodeset_has(tracker->fast_nodes, page_node);
}

static void tiering_destroy(struct engine *engine)
{
	struct tiering *tiering = engine->policy_state;

	move_list_free(&tiering->promotions);
	move_list_free(&tiering->demotions);
}

const struct policy_ops tiering_policy = {
	.name = "tiering",
	.misplaced_label = "Slow tier",
	.uses_tiers = true,
	.state_size = sizeof(struct tiering),
	.destroy = tiering_destroy,
	.is_misplaced = tiering_is_misplaced,
	.run_round = tiering_run_round,
	.accept_folio = tiering_accept_folio,
};
