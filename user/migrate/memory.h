/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The interface through which the migrator and the policies inspect and migrate memory. */
#ifndef MEMHOP_MIGRATE_MEMORY_H
#define MEMHOP_MIGRATE_MEMORY_H

#include <limits.h>

#include "migrate/capacity.h"
#include "migrate/move-list.h"
#include "migrate/pagemap.h"
#include "migrate/process.h"

/* Each move_pages() call drains every CPU's LRU batches, so it should carry many pages. */
#define MIGRATE_BATCH_PAGES	4096

/* The status of a page for which move_pages() has reported nothing. */
#define STATUS_UNTRIED		INT_MIN

/* The arguments of one move_pages() call: one address for each folio. */
struct page_batch {
	void *addrs[MIGRATE_BATCH_PAGES];
	int nodes[MIGRATE_BATCH_PAGES];
	int status[MIGRATE_BATCH_PAGES];
	size_t count;
	int64_t reclaim_goal_bytes;	/* if not 0, see capacity_reclaim() */
	bool migrate_shared;		/* MPOL_MF_MOVE_ALL */
};

/**
 * struct memory_ops - the memory of one machine, real or simulated
 * @is_dry_run: @move_pages reports a status but migrates nothing, so later samples still show
 *	the pages on their old nodes
 * @read_constraints: updates a process's cpuset, VMAs and tier usage. It may keep values that are
 *	younger than max_age_ns. Fails with ESRCH if the process has exited
 * @is_alive: as process_is_alive()
 * @read_capacity: updates the free memory of each node
 * @query_nodes: stores the node of each page, or a negative errno, as locate_pages() does
 * @begin_run: precedes @find_folio and @move_pages. Returns whether @find_folio is available
 * @find_folio: stores the folio of a base page. Returns whether that page is present
 * @move_pages: replaces each STATUS_UNTRIED of the batch with the page's node or a negative errno.
 *	After a failure, the statuses that it has stored are still valid
 * @end_run: follows @begin_run. Returns the time, on the samples' clock, at which the migrations
 *	were complete
 * @get_cpu_time_ns: the CPU time that the caller has used, by which the engine limits its overhead
 *
 * Operations that return int return 0, or -1 with an error stored.
 */
struct memory_ops {
	bool is_dry_run;
	int (*read_constraints)(void *context, const struct process_table *table,
				struct process *process, uint64_t max_age_ns);
	bool (*is_alive)(void *context, struct process *process);
	int (*read_capacity)(void *context, struct capacity *capacity);
	int (*query_nodes)(void *context, const struct process *process, size_t count, void **addrs,
			   int *nodes);
	bool (*begin_run)(void *context);
	bool (*find_folio)(void *context, const struct process *process, uint64_t addr,
			   struct folio *folio);
	int (*move_pages)(void *context, struct process *process, struct page_batch *batch);
	uint64_t (*end_run)(void *context);
	uint64_t (*get_cpu_time_ns)(void *context);
};

struct memory {
	const struct memory_ops *ops;
	void *context;
};

/* query_nodes() for @count adjacent pages of 1 << @shift bytes; @count is at most BLOCK_PAGES. */
static inline int memory_query_range(const struct memory *memory, const struct process *process,
				     uint64_t addr, unsigned int shift, size_t count, int *nodes)
{
	void *addrs[BLOCK_PAGES];

	for (size_t i = 0; i < count; i++)
		addrs[i] = (void *)(addr + (i << shift));
	return memory->ops->query_nodes(memory->context, process, count, addrs, nodes);
}

/* Whether @status says that no page is mapped at its address. */
static inline bool status_is_absent(int status)
{
	return status == -EFAULT || status == -ENOENT;
}

#endif
