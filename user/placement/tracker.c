// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>

#include "placement/tracker-counters.h"
#include "placement/tracker-migrations.h"
#include "util/hashmap-filter.h"

#define MAX_BLOCKS		(640U << 10)	/* 140 MB, for 1.25 TB of base or 2 MB pages */

/* For each sampled block in an epoch. With fewer, counts would decay before a policy can decide. */
#define MIN_EPOCH_SAMPLES	128

#define TAKEOVER_SAMPLES	32
#define TAKEOVER_TICKS		(TICKS_PER_HALF_LIFE / 4)

/* A block is queued when its pending samples reach its number of counters over this divisor. */
#define RESCAN_DIVISOR		16
#define EMPTY_RESCAN_DIVISOR	4	/* if the last scan was empty */

static bool is_valid_node(int node)
{
	return node >= 0 && node < MAX_NODES;
}

bool tracker_accepts_sample(const struct sample *sample)
{
	return (sample->class == LEVEL_LOCAL_DRAM || sample->class == LEVEL_REMOTE_DRAM) &&
	       !sample->store && sample->task && sample->period &&
	       sample->addr < 1ULL << ADDRESS_BITS && is_valid_node(sample->page_node) &&
	       is_valid_node(sample->cpu_node);
}

void tracker_init(struct access_tracker *tracker)
{
	*tracker = (struct access_tracker){ .nr_nodes = 1 };
	hashmap_init(&tracker->blocks, sizeof(uint64_t), sizeof(struct tracked_block));
}

void tracker_free(struct access_tracker *tracker)
{
	for (size_t i = 0; i < tracker->blocks.count; i++) {
		const struct tracked_block *block = hashmap_value_at(&tracker->blocks, i);

		if (block->capacity)
			free(block->heap_counters);
	}
	hashmap_free(&tracker->blocks);
	free(tracker->queue);
}

static uint64_t get_key_address(uint64_t key)
{
	return (key % (1ULL << BLOCK_NUMBER_BITS)) << BLOCK_SHIFT;
}

struct tracked_block *tracker_find_block(const struct access_tracker *tracker, uint32_t process,
					 uint64_t addr, unsigned int shift)
{
	uint64_t key = make_block_key(process, addr, shift);

	return hashmap_find(&tracker->blocks, &key);
}

struct tracked_block *tracker_get_or_add_block(struct access_tracker *tracker, uint32_t process,
					       uint64_t addr, unsigned int shift)
{
	uint64_t key = make_block_key(process, addr, shift);
	struct tracked_block *block = hashmap_find(&tracker->blocks, &key);

	if (!block && tracker->blocks.count < MAX_BLOCKS) {
		block = hashmap_get_or_insert(&tracker->blocks, &key);
		if (block)
			block->shift = shift;
	}
	if (block)
		block->idle_epochs = 0;
	return block;
}

/* A huge page has been collapsed or split, which invalidates the block's per-page state. */
static void change_page_size(struct access_tracker *tracker, struct tracked_block *block,
			     unsigned int shift)
{
	block_clear_counters(tracker, block);
	memset(block->migrated_map, block->has_migrated ? 0xff : 0, sizeof(block->migrated_map));
	memset(block->fast_map, 0, sizeof(block->fast_map));
	block->coarse = false;
	block->shift = shift;
}

float tracker_sum_loads(const struct access_tracker *tracker, const struct move *range,
			int cpu_node)
{
	float sum = 0;

	for (uint64_t addr = range->addr; addr < move_get_end(range); addr += BASE_PAGE_SIZE) {
		const struct tracked_block *block = tracker_find_block(tracker, range->process,
								       addr, BASE_SHIFT);
		unsigned int page;
		float weight;

		if (!block)
			continue;
		page = block_get_page_index(block, addr);
		weight = block->coarse || block->shift != BASE_SHIFT ? 1.0F / BLOCK_PAGES : 1;
		for_each_page_counter(counter, block, page)
			if (cpu_node == NO_NODE || counter->cpu_node == cpu_node)
				sum += weight * counter->loads;
	}
	return sum;
}

static int enqueue_block(struct access_tracker *tracker, struct tracked_block *block,
			 uint32_t sample_count)
{
	uint32_t divisor = block->last_scan_empty ? EMPTY_RESCAN_DIVISOR : RESCAN_DIVISOR;

	block->pending_samples += sample_count;
	if (block->queued || block->pending_samples < block->count / divisor)
		return 0;
	if (reserve_array(tracker->queue, tracker->queue_capacity, tracker->nr_queued + 1))
		return -1;
	tracker->queue[tracker->nr_queued++] = hashmap_index_of(&tracker->blocks, block);
	block->queued = true;
	return 0;
}

/* Whether @sample may predate the migration of @page, so that its page_node is out of date. */
static bool is_stale(const struct access_tracker *tracker, const struct tracked_block *block,
		     unsigned int page, const struct access_sample *sample)
{
	return isset(block->migrated_map, page) && sample->time < tracker->last_migration_ns;
}

/* The best information on the node of the page of @sample. */
static int infer_page_node(const struct access_tracker *tracker, const struct tracked_block *block,
			   unsigned int page, const struct access_sample *sample)
{
	int node = block_get_page_node(block, page);

	if (node >= 0)
		return node;
	if (!is_stale(tracker, block, page, sample))
		return sample->page_node;
	return isset(block->fast_map, page) ? block->fast_node : block->last_target;
}

/* Returns 1 with the counter of @sample in @result, 0 at the memory bound, or -1. */
static int get_or_add_counter(struct access_tracker *tracker, struct tracked_block *block,
			      unsigned int page, const struct access_sample *sample,
			      struct page_counter **result)
{
	struct page_counter *counter = block_seek_counter(block, page, sample->cpu_node);
	int page_node;

	if (block->count == MAX(block->capacity, INLINE_COUNTERS) &&
	    !(counter_is_for_page(block, counter, page) && counter->cpu_node == sample->cpu_node)) {
		int reserved = block_reserve_counter(tracker, block);

		if (reserved <= 0)
			return reserved;
		/* The counters have moved, and in a coarse block this one may now exist. */
		counter = block_seek_counter(block, page, sample->cpu_node);
	}
	*result = counter;
	if (counter_is_for_page(block, counter, page) && counter->cpu_node == sample->cpu_node)
		return 1;

	if (!block->count)
		tracker->sampled_blocks++;
	page_node = infer_page_node(tracker, block, page, sample);
	memmove(counter + 1, counter, (block_get_end(block) - counter) * sizeof(*counter));
	block->count++;
	*counter = (struct page_counter){
		.page = block->coarse ? 0 : page,
		.cpu_node = sample->cpu_node,
		.page_node = page_node,
	};
	return 1;
}

/*
 * Detects a takeover: the block's own node has stopped reading it, and another node has started.
 * Decay alone would need two half-lives to show that. So the local counters are dropped after
 * TAKEOVER_SAMPLES consecutive misplaced samples that span TAKEOVER_TICKS << backoff_shift. A
 * takeover during the cooldown increments backoff_shift at the next migration.
 */
static void track_misplaced_run(struct access_tracker *tracker, struct tracked_block *block)
{
	uint32_t min_ticks = (uint32_t)TAKEOVER_TICKS << block->backoff_shift;
	struct page_counter *counters;
	uint32_t kept_count = 0;

	if (!block->misplaced_run)
		block->misplaced_run_tick = tracker->ticks;
	if (block->misplaced_run < TAKEOVER_SAMPLES)
		block->misplaced_run++;
	if (block->misplaced_run < TAKEOVER_SAMPLES ||
	    tracker->ticks - block->misplaced_run_tick < min_ticks)
		return;
	block->misplaced_run = 0;
	counters = block_get_counters(block);
	for (uint32_t i = 0; i < block->count; i++)
		if (counters[i].cpu_node != counters[i].page_node)
			counters[kept_count++] = counters[i];
	if (kept_count == block->count)
		return;
	block->count = kept_count;
	if (tracker->epoch < block->cooldown_epoch)
		block->moved_externally = true;
	block->cooldown_epoch = tracker->epoch;
	block->pending_samples = UINT16_MAX;	/* enough to queue it at once */
}

/*
 * Whether nothing gives the node of a stale sample's page: it has no counter, and other pages of
 * the block may have migrated to other nodes since. With tiers, @fast_map has the answer.
 */
static bool is_page_node_unknown(const struct access_tracker *tracker,
				 const struct tracked_block *block, unsigned int page,
				 const struct access_sample *sample)
{
	return is_stale(tracker, block, page, sample) && !tracker->fast_nodes &&
	       tracker->last_migration_ns != MIGRATION_SIMULATED &&
	       block_get_page_node(block, page) < 0;
}

int tracker_add_sample(struct access_tracker *tracker, const struct access_sample *sample)
{
	struct tracked_block *block = tracker_get_or_add_block(tracker, sample->process,
							       sample->addr, sample->shift);
	struct page_counter *counter;
	unsigned int page;
	int result = 0;

	tracker->nr_nodes = MAX(tracker->nr_nodes, sample->cpu_node + 1);
	tracker->samples += sample->samples;
	tracker->period[sample->cpu_node] = sample->variance / sample->loads;
	if (block) {
		if (block->shift != sample->shift)
			change_page_size(tracker, block, sample->shift);
		block->coarse |= sample->is_coarse;
		page = block_get_page_index(block, sample->addr);
		if (is_page_node_unknown(tracker, block, page, sample))
			return 0;
		result = get_or_add_counter(tracker, block, page, sample, &counter);
	}
	if (result <= 0) {
		tracker->untracked_samples += sample->samples;
		return result;
	}

	counter->loads += sample->loads;
	counter->variance += sample->variance;
	counter->idle_epochs = 0;
	if ((counter->page_node != sample->page_node ||
	     has_changed_tier(tracker, block, page, sample->page_node)) &&
	    !is_stale(tracker, block, page, sample))
		tracker_observe_page(tracker, block, page, sample->page_node);
	if (!tracker->is_misplaced(tracker, counter->page_node, sample->cpu_node)) {
		block->misplaced_run = 0;
		return 0;
	}
	if (tracker->detects_takeover)
		track_misplaced_run(tracker, block);
	return enqueue_block(tracker, block, sample->samples);
}

bool tracker_has_enough_samples(const struct access_tracker *tracker)
{
	return tracker->samples >= MIN_EPOCH_SAMPLES * tracker->sampled_blocks;
}

/* Returns false if @block can be evicted. */
static bool decay_block(void *context, void *key, void *value)
{
	struct access_tracker *tracker = context;
	struct tracked_block *block = value;

	block_decay_counters(tracker, block);
	if (!block->count)
		block->coarse = false;
	block->queued = false;
	block->failed = false;
	if (!block->moved_externally &&
	    tracker->epoch > block->cooldown_epoch + get_cooldown_epochs(block))
		block->backoff_shift = 0;
	if (block->idle_epochs <= MAX_IDLE_EPOCHS)
		block->idle_epochs++;
	return block->count || block->idle_epochs <= MAX_IDLE_EPOCHS ||
	       tracker->epoch < block->cooldown_epoch;
}

int tracker_decay(struct access_tracker *tracker)
{
	tracker->epoch++;
	tracker->samples = 0;
	tracker->nr_queued = 0;
	memset(tracker->period, 0, sizeof(tracker->period));
	return hashmap_filter(&tracker->blocks, decay_block, tracker);
}

struct process_remapping {
	struct access_tracker *tracker;
	const uint32_t *new_indices;
	uint32_t kept_count;
};

/* Also rebuilds the queue, which cannot grow. */
static bool remap_block(void *context, void *key, void *value)
{
	struct process_remapping *remapping = context;
	struct access_tracker *tracker = remapping->tracker;
	struct tracked_block *block = value;
	uint64_t *block_key = key;
	uint32_t process = remapping->new_indices[*block_key >> BLOCK_NUMBER_BITS];

	if (process == NO_PROCESS) {
		block_clear_counters(tracker, block);
		return false;
	}
	*block_key = make_block_key(process, get_key_address(*block_key), BLOCK_SHIFT);
	if (block->queued)
		tracker->queue[tracker->nr_queued++] = remapping->kept_count;
	remapping->kept_count++;
	return true;
}

int tracker_remap_processes(struct access_tracker *tracker, const uint32_t *new_indices)
{
	struct process_remapping remapping = { tracker, new_indices };

	tracker->nr_queued = 0;
	return hashmap_filter(&tracker->blocks, remap_block, &remapping);
}

struct tracked_block *tracker_get_block(const struct access_tracker *tracker, size_t index,
					struct move *first_page)
{
	uint64_t key = *(uint64_t *)hashmap_key_at(&tracker->blocks, index);
	struct tracked_block *block = hashmap_value_at(&tracker->blocks, index);

	*first_page = (struct move){
		.addr = get_key_address(key),
		.process = key >> BLOCK_NUMBER_BITS,
		.page_count = 1,
		.shift = block->shift,
	};
	return block;
}

struct tracked_block *tracker_pop_block(struct access_tracker *tracker, struct move *first_page)
{
	struct tracked_block *block;

	if (!tracker->nr_queued)
		return NULL;
	block = tracker_get_block(tracker, tracker->queue[--tracker->nr_queued], first_page);
	block->queued = false;
	block->pending_samples = 0;
	block->last_scan_empty = true;
	return block;
}
