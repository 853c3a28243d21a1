/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Page migration in batches, with the checks that move_pages() leaves to its caller. */
#ifndef MEMHOP_MIGRATE_MIGRATOR_H
#define MEMHOP_MIGRATE_MIGRATOR_H

#include "migrate/memory.h"

#define SNAPSHOT_BLOCKS	32

enum outcome {
	OUTCOME_MIGRATED,
	OUTCOME_IN_PLACE,
	/* Failures. */
	OUTCOME_ABSENT,
	OUTCOME_SHARED,
	OUTCOME_POLICY,
	OUTCOME_CPUSET,
	OUTCOME_NO_MEMORY,
	OUTCOME_BUSY,
	OUTCOME_DENIED,
	OUTCOME_EXITED,
	OUTCOME_LIMIT,
	OUTCOME_COUNT,
	OUTCOME_REJECTED,	/* by accept_folio(): a policy decision, which is not counted */
	OUTCOME_FIRST_FAILURE = OUTCOME_ABSENT,
};

/* A folio that has passed every check. */
struct migration {
	struct folio folio;
	int source_node;
	int pool;		/* the enum hugetlb_pool that supplies its new page, or -1 */
};

/* It starts zeroed, except for @memory and @processes. */
struct migrator {
	struct memory memory;
	struct process_table *processes;
	bool override_policy;
	const struct nodeset *source_nodes;	/* a page on another node is in place; NULL: all */

	/*
	 * Both apply to @migrated_bytes; 0 is no bound. No folio takes it beyond @limit_bytes. Once
	 * it has reached @quota_bytes, the other pages are added to @deferred, or else dropped.
	 * A folio of unknown size counts as one page, or with @is_limit_strict as its whole block.
	 */
	uint64_t limit_bytes, quota_bytes;
	bool is_limit_strict;
	struct move_list *deferred;

	/* Optional. May reject @folio, which covers all that migrates with a requested page. */
	bool (*accept_folio)(void *context, const struct move *folio, int source_node);

	/* Optional. Called for each page; @source_node is NO_NODE if the page was not located. */
	void (*on_result)(void *context, const struct move *page, int source_node,
			  enum outcome outcome);
	void *context;

	struct capacity capacity;	/* from migrator_read_capacity(), less later migrations */
	uint64_t bytes[OUTCOME_COUNT];
	uint64_t migrated_bytes;	/* as the kernel counts: with a folio's unmapped pages */
	uint64_t cpu_time_ns;		/* of all runs */
	uint64_t last_run_end_ns;

	/* The batch: requested pages of one process, for one node, in ascending order. */
	struct move pages[MIGRATE_BATCH_PAGES];
	size_t page_count, block_count;
	struct migration migrations[MIGRATE_BATCH_PAGES];
	uint64_t queued_bytes;		/* of @migrations */
	bool has_folio_info;

	/* The latest folio that was checked. Its outcome applies to its other pages too. */
	struct {
		struct folio folio;
		struct move page;
		enum outcome outcome;
	} last_checked;

	/* Without @has_folio_info: the nodes of the batch's blocks before the migration. */
	struct block_snapshot {
		uint64_t addr;
		int nodes[BLOCK_PAGES];
	} snapshots[SNAPSHOT_BLOCKS];
};

static inline bool migrator_is_dry_run(const struct migrator *migrator)
{
	return migrator->memory.ops->is_dry_run;
}

/* Call it before migrator_run(), which migrates only to nodes that have capacity. */
static inline int migrator_read_capacity(struct migrator *migrator)
{
	return migrator->memory.ops->read_capacity(migrator->memory.context, &migrator->capacity);
}

/*
 * Migrates @moves, and leaves them sorted by address. A page that cannot migrate is counted in
 * @bytes, and is not an error. Fails only if @deferred cannot grow.
 */
int migrator_run(struct migrator *migrator, struct move_list *moves);

#endif
