/* SPDX-License-Identifier: GPL-2.0-only */
/* Decaying counts of each node's loads from each page, in bounded memory. */
#ifndef MEMHOP_PLACEMENT_TRACKER_H
#define MEMHOP_PLACEMENT_TRACKER_H

#include "migrate/migrator.h"

#define INLINE_COUNTERS		4
#define TICKS_PER_HALF_LIFE	32

/* The @last_migration_ns of a dry run: every sample shows a migrated page on its old node. */
#define MIGRATION_SIMULATED	UINT64_MAX

/*
 * One node's loads from one page. A sample adds its period to @loads and the square of its period
 * to @variance, which makes CPUs with different periods comparable and gives the sampling error.
 */
struct page_counter {
	uint32_t page : 9;		/* its index in the block */
	uint32_t cpu_node : 10, page_node : 10;
	uint32_t failed : 1;		/* a migration failed in this epoch */
	uint32_t idle_epochs : 2;	/* since the last sample */
	float loads, variance;
};

/* 2 MB of base pages, or one huge page. */
struct tracked_block {
	/* Sorted by page and cpu_node. Inline counters avoid an allocation and fragmentation. */
	union {
		struct page_counter inline_counters[INLINE_COUNTERS];
		struct page_counter *heap_counters;
	};
	uint32_t count;
	uint32_t capacity;		/* of @heap_counters; 0: the counters are inline */
	uint32_t pending_samples;	/* of misplaced pages, since a policy last scanned it */
	uint32_t cooldown_epoch;	/* the first in which its pages may migrate again */
	uint32_t misplaced_run_tick;	/* of the first sample of @misplaced_run */
	int16_t fast_node;		/* of its last page that was seen in the fast tier */
	int16_t last_target;		/* of its last migration to a node outside that tier */
	uint8_t misplaced_run;		/* consecutive samples of misplaced pages */
	uint8_t shift;
	uint8_t backoff_shift;		/* scales the cooldown and the takeover delay */
	uint8_t idle_epochs;		/* since a sample or a fast-tier scan */
	bool coarse : 1;		/* to save memory, all its counters are on page 0 */
	bool queued : 1;
	bool moved_externally : 1;	/* or was taken over during the cooldown */
	bool has_migrated : 1;
	bool failed : 1;		/* in this epoch, so only sampled pages are tried */
	bool last_scan_empty : 1;	/* no migration followed the last scan */
	uint8_t migrated_map[BLOCK_PAGES / 8];
	uint8_t fast_map[BLOCK_PAGES / 8];
};

struct access_tracker {
	/* The policy's configuration. Only @is_misplaced is required. */
	bool (*is_misplaced)(const struct access_tracker *tracker, int page_node, int cpu_node);
	const struct nodeset *fast_nodes;	/* if set, a page's tier counts, not its node */
	bool detects_takeover;			/* see track_misplaced_run() */

	struct hashmap blocks;
	size_t counter_bytes, sampled_blocks;
	uint32_t *queue;		/* indices of the blocks that a policy should scan */
	size_t nr_queued, queue_capacity;

	int nr_nodes;			/* the highest cpu_node plus 1 */
	float period[MAX_NODES];	/* each cpu_node's latest in this epoch */
	uint32_t epoch;
	uint32_t ticks;			/* the caller's clock: TICKS_PER_HALF_LIFE to a half-life */
	uint64_t samples;		/* in this epoch */
	uint64_t last_migration_ns;	/* an older sample shows a migrated page on its old node */

	uint64_t untracked_samples;	/* dropped because of the memory bounds */
	uint64_t undone_bytes;		/* migrated, and then moved or replaced externally */
	uint64_t repeated_bytes;	/* migrated by memhop more than once */
};

/* One or more samples of one node's loads from one page. */
struct access_sample {
	uint64_t addr, time;
	uint32_t process, samples;
	int cpu_node, page_node;
	unsigned int shift;
	bool is_coarse;		/* for a whole block, of which every sample must then be coarse */
	float loads, variance;
};

/* Whether @sample is a load from DRAM, with a known page in user space. */
bool tracker_accepts_sample(const struct sample *sample);

/* A page of unknown size is treated as a base page. */
static inline unsigned int tracker_get_page_shift(const struct sample *sample)
{
	if (sample->page_shift == BLOCK_SHIFT || sample->page_shift == GIGANTIC_SHIFT)
		return sample->page_shift;
	return BASE_SHIFT;
}

/* The caller then sets the policy's configuration. */
void tracker_init(struct access_tracker *tracker);
void tracker_free(struct access_tracker *tracker);
int tracker_add_sample(struct access_tracker *tracker, const struct access_sample *sample);

/* Whether this epoch has enough samples for the size of the working set. */
bool tracker_has_enough_samples(const struct access_tracker *tracker);

/* Starts an epoch: halves every count, and evicts the counters and blocks that are idle. */
int tracker_decay(struct access_tracker *tracker);

/* Takes the result of process_table_remove_exited(), and evicts the blocks of those processes. */
int tracker_remap_processes(struct access_tracker *tracker, const uint32_t *new_indices);

/* Takes the arguments of the migrator's on_result(). */
void tracker_record_outcome(struct access_tracker *tracker, const struct move *page,
			    int source_node, enum outcome outcome);

/* Records that @page is on @node, or is absent if @node is negative. */
void tracker_observe_page(struct access_tracker *tracker, struct tracked_block *block,
			  unsigned int page, int node);

/* Returns NULL if the block is not tracked. */
struct tracked_block *tracker_find_block(const struct access_tracker *tracker, uint32_t process,
					 uint64_t addr, unsigned int shift);

/* Returns NULL if the block is new and cannot be added. */
struct tracked_block *tracker_get_or_add_block(struct access_tracker *tracker, uint32_t process,
					       uint64_t addr, unsigned int shift);

/* The node on which the page was last seen, or NO_NODE. */
int tracker_get_page_node(const struct access_tracker *tracker, uint32_t process, uint64_t addr,
			  unsigned int shift);

/* The loads from the base pages of @range by @cpu_node, or by all nodes if that is NO_NODE. */
float tracker_sum_loads(const struct access_tracker *tracker, const struct move *range,
			int cpu_node);

/* Removes a block from the queue, and describes its first page in @first_page. NULL if empty. */
struct tracked_block *tracker_pop_block(struct access_tracker *tracker, struct move *first_page);

/* Returns the block at @index, which is below blocks.count, and describes its first page. */
struct tracked_block *tracker_get_block(const struct access_tracker *tracker, size_t index,
					struct move *first_page);

static inline struct page_counter *block_get_counters(const struct tracked_block *block)
{
	if (block->capacity)
		return block->heap_counters;
	return (struct page_counter *)block->inline_counters;
}

static inline struct page_counter *block_get_end(const struct tracked_block *block)
{
	return block_get_counters(block) + block->count;
}

static inline unsigned int block_count_pages(const struct tracked_block *block)
{
	return block->shift == BASE_SHIFT ? BLOCK_PAGES : 1;
}

/* The index in @block of the page at @addr. */
static inline unsigned int block_get_page_index(const struct tracked_block *block, uint64_t addr)
{
	return (addr >> BASE_SHIFT) % block_count_pages(block);
}

#endif
