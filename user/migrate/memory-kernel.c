// SPDX-License-Identifier: LGPL-2.1-or-later
#include <numaif.h>
#include <unistd.h>

#include "migrate/memory-kernel.h"
#include "migrate/page-nodes.h"

static void close_pagemap(struct kernel_memory *kernel)
{
	if (kernel->pagemap_pid)
		pagemap_close(&kernel->pagemap);
	kernel->pagemap_pid = 0;
}

/* The file stays open, with its cached entries, until the next query or migration. */
static struct pagemap *get_pagemap(struct kernel_memory *kernel, const struct process *process)
{
	if (kernel->pagemap_pid != process->pid) {
		close_pagemap(kernel);
		pagemap_open(&kernel->pagemap, process->pid);
		kernel->pagemap_pid = process->pid;
	}
	return &kernel->pagemap;
}

static int kernel_read_constraints(void *context, const struct process_table *table,
				   struct process *process, uint64_t max_age_ns)
{
	return process_read_constraints(table, process, max_age_ns);
}

static bool kernel_is_alive(void *context, struct process *process)
{
	return process_is_alive(process);
}

static int kernel_read_capacity(void *context, struct capacity *capacity)
{
	return capacity_read(capacity);
}

static int kernel_query_nodes(void *context, const struct process *process, size_t count,
			      void **addrs, int *nodes)
{
	close_pagemap(context);
	return locate_pages(process->pid, count, addrs, nodes);
}

static bool kernel_begin_run(void *context)
{
	struct kernel_memory *kernel = context;

	kernel->page_flags_fd = open_page_flags();
	return kernel->page_flags_fd >= 0;
}

static bool kernel_find_folio(void *context, const struct process *process, uint64_t addr,
			      struct folio *folio)
{
	struct kernel_memory *kernel = context;
	struct pagemap *pagemap = get_pagemap(kernel, process);
	bool is_present = pagemap_get_entry(pagemap, addr) & PM_PRESENT;

	*folio = pagemap_find_folio(pagemap, kernel->page_flags_fd, addr);
	return is_present;
}

/*
 * move_pages() returns after the first group of pages of which one fails to migrate, and stores no
 * status for that group. Each iteration resumes behind such a group.
 */
static int submit_batch(struct process *process, struct page_batch *batch)
{
	int flags = batch->migrate_shared ? MPOL_MF_MOVE_ALL : MPOL_MF_MOVE;
	size_t index = 0, count = batch->count;

	while (index < count) {
		/* move_pages() takes no pidfd, so check for pid reuse as late as possible. */
		if (!process_is_alive(process))
			return set_error(ESRCH, "process %u has exited", process->pid);
		if (move_process_pages(process->pid, count - index, batch->addrs + index,
				       batch->nodes + index, batch->status + index, flags) < 0)
			return -1;
		while (index < count && batch->status[index] != STATUS_UNTRIED)
			index++;
		while (index < count && batch->status[index] == STATUS_UNTRIED)
			index++;
		index++;	/* the page that ended the group */
	}
	return 0;
}

/*
 * Corrects the status of pages that are on their target node. Returns whether a page that was
 * reported absent is resident: NUMA balancing has made it PROT_NONE since it was first located.
 */
static bool verify_status(const struct process *process, struct page_batch *batch)
{
	int nodes[MIGRATE_BATCH_PAGES];
	bool was_hidden = false;
	size_t first_failure = 0;

	while (first_failure < batch->count &&
	       batch->status[first_failure] == batch->nodes[first_failure])
		first_failure++;
	if (first_failure == batch->count ||
	    locate_pages(process->pid, batch->count, batch->addrs, nodes))
		return false;
	for (size_t i = first_failure; i < batch->count; i++) {
		if (nodes[i] == batch->nodes[i])
			batch->status[i] = nodes[i];
		else if (nodes[i] >= 0 && status_is_absent(batch->status[i]))
			was_hidden = true;
	}
	return was_hidden;
}

static int kernel_move_pages(void *context, struct process *process, struct page_batch *batch)
{
	int error;

	close_pagemap(context);
	if (batch->reclaim_goal_bytes &&
	    capacity_reclaim(batch->nodes[0], batch->reclaim_goal_bytes))
		return -1;
	error = submit_batch(process, batch) ? get_error_code() : 0;
	if (verify_status(process, batch) && !error) {
		for (size_t i = 0; i < batch->count; i++)
			batch->status[i] = STATUS_UNTRIED;
		error = submit_batch(process, batch) ? get_error_code() : 0;
		verify_status(process, batch);
	}
	/* verify_status() may have stored another error since. */
	return error ? set_error(error, "cannot migrate pages of process %u", process->pid) : 0;
}

static int dry_run_move_pages(void *context, struct process *process, struct page_batch *batch)
{
	struct pagemap *pagemap = get_pagemap(context, process);

	if (pagemap->fd < 0)
		return set_error(EPERM, "cannot open /proc/%u/pagemap", process->pid);
	for (size_t i = 0; i < batch->count; i++) {
		uint64_t entry = pagemap_get_entry(pagemap, (uintptr_t)batch->addrs[i]);

		if (!(entry & PM_PRESENT))
			batch->status[i] = -ENOENT;
		else if (entry & PM_MMAP_EXCLUSIVE || batch->migrate_shared)
			batch->status[i] = batch->nodes[i];
		else
			batch->status[i] = -EACCES;
	}
	return 0;
}

static uint64_t kernel_end_run(void *context)
{
	struct kernel_memory *kernel = context;

	close_pagemap(kernel);
	if (kernel->page_flags_fd >= 0)
		close(kernel->page_flags_fd);
	return now_ns();
}

static uint64_t kernel_get_cpu_time_ns(void *context)
{
	return get_thread_cpu_ns();
}

#define KERNEL_INSPECTION_OPS				\
	.read_constraints = kernel_read_constraints,	\
	.is_alive = kernel_is_alive,			\
	.read_capacity = kernel_read_capacity,		\
	.query_nodes = kernel_query_nodes,		\
	.begin_run = kernel_begin_run,			\
	.find_folio = kernel_find_folio,		\
	.end_run = kernel_end_run,			\
	.get_cpu_time_ns = kernel_get_cpu_time_ns

const struct memory_ops kernel_memory_ops = {
	KERNEL_INSPECTION_OPS,
	.move_pages = kernel_move_pages,
};

const struct memory_ops dry_run_memory_ops = {
	KERNEL_INSPECTION_OPS,
	.is_dry_run = true,
	.move_pages = dry_run_move_pages,
};
