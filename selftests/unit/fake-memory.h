/* SPDX-License-Identifier: GPL-2.0-only */
/* A struct memory_ops for a simulated machine, whose state a test sets and inspects. */
#ifndef MEMHOP_UNIT_FAKE_MEMORY_H
#define MEMHOP_UNIT_FAKE_MEMORY_H

#include <stdlib.h>
#include <string.h>

#include "migrate/memory.h"

#define START_ADDR	(1ULL << 32)
#define PAGE_COUNT	(4 * BLOCK_PAGES)
#define NODE_COUNT	3
#define TARGET_PID	100

/* One process with one VMA. Each test runs in its own process, so it starts with these zeroed. */
static struct {
	int nodes[PAGE_COUNT];
	bool is_pinned[PAGE_COUNT];
	unsigned int folio_pages;
	bool hides_folios, has_exited;
	int64_t free_bytes[NODE_COUNT];
	struct nodeset cpuset;
	const struct nodeset *allowed_nodes;
	unsigned int migrated_pages;
	uint64_t time_ns, cpu_ns, cpu_ns_per_read;
} machine;

static struct memory_ops fake_memory_ops;

static unsigned int get_page_index(uint64_t addr)
{
	return (addr - START_ADDR) >> BASE_SHIFT;
}

static unsigned int count_pages(unsigned int first_page, unsigned int page_count, int node)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < page_count; i++)
		count += machine.nodes[first_page + i] == node;
	return count;
}

static int fake_read_constraints(void *context, const struct process_table *table,
				 struct process *process, uint64_t max_age_ns)
{
	/* The table has an entry for the unknown task too, with pid 0. */
	process->has_exited = !process->pid || machine.has_exited;
	if (process->has_exited)
		return set_error(ESRCH, "process %u has exited", process->pid);
	if (!process->nr_vmas) {
		process->vmas = calloc(1, sizeof(*process->vmas));
		process->nr_vmas = 1;
		process->vmas->start = START_ADDR;
		process->vmas->end = START_ADDR + (uint64_t)PAGE_COUNT * BASE_PAGE_SIZE;
		process->vmas->shift = BASE_SHIFT;
		if (machine.allowed_nodes) {
			process->vmas->allowed_nodes = malloc(sizeof(struct nodeset));
			*process->vmas->allowed_nodes = *machine.allowed_nodes;
		}
	}
	process->constraints_read_ns = machine.time_ns;
	process->cpuset = machine.cpuset;
	process->fast_bytes = process->simulated_fast_bytes;
	process->vmas->has_fast_pages = false;
	for (unsigned int page = 0; page < PAGE_COUNT; page++) {
		if (nodeset_has(&table->fast_nodes, machine.nodes[page])) {
			process->fast_bytes += BASE_PAGE_SIZE;
			process->vmas->has_fast_pages = true;
		}
	}
	return 0;
}

static bool fake_is_alive(void *context, struct process *process)
{
	process->has_exited = process->pid != TARGET_PID;
	return !process->has_exited;
}

static int fake_read_capacity(void *context, struct capacity *capacity)
{
	for (int node = 0; node < NODE_COUNT; node++)
		capacity->nodes[node].free_bytes = machine.free_bytes[node];
	return 0;
}

static int fake_query_nodes(void *context, const struct process *process, size_t count,
			    void **addrs, int *nodes)
{
	for (size_t i = 0; i < count; i++)
		nodes[i] = machine.nodes[get_page_index((uintptr_t)addrs[i])];
	return 0;
}

static bool fake_begin_run(void *context)
{
	return !machine.hides_folios;
}

static bool fake_find_folio(void *context, const struct process *process, uint64_t addr,
			    struct folio *folio)
{
	*folio = folio_from_page(addr - addr % (machine.folio_pages * BASE_PAGE_SIZE), BASE_SHIFT);
	folio->page_count = machine.folio_pages;
	memset(folio->mapped, 0xff, sizeof(folio->mapped));
	return true;
}

static void migrate_folio(unsigned int page, int node)
{
	unsigned int first_page = page - page % machine.folio_pages;

	for (page = first_page; page < first_page + machine.folio_pages; page++) {
		if (machine.nodes[page] == node)
			continue;
		machine.free_bytes[machine.nodes[page]] += BASE_PAGE_SIZE;
		machine.free_bytes[node] -= BASE_PAGE_SIZE;
		machine.nodes[page] = node;
		machine.migrated_pages++;
	}
}

static int fake_move_pages(void *context, struct process *process, struct page_batch *batch)
{
	for (size_t i = 0; i < batch->count; i++) {
		unsigned int page = get_page_index((uintptr_t)batch->addrs[i]);

		batch->status[i] = machine.is_pinned[page] ? -EBUSY : batch->nodes[i];
		if (!machine.is_pinned[page] && !fake_memory_ops.is_dry_run)
			migrate_folio(page, batch->nodes[i]);
	}
	return 0;
}

static uint64_t fake_end_run(void *context)
{
	return machine.time_ns;
}

static uint64_t fake_get_cpu_time_ns(void *context)
{
	machine.cpu_ns += machine.cpu_ns_per_read;
	return machine.cpu_ns;
}

static struct memory_ops fake_memory_ops = {
	.read_constraints = fake_read_constraints,
	.is_alive = fake_is_alive,
	.read_capacity = fake_read_capacity,
	.query_nodes = fake_query_nodes,
	.begin_run = fake_begin_run,
	.find_folio = fake_find_folio,
	.move_pages = fake_move_pages,
	.end_run = fake_end_run,
	.get_cpu_time_ns = fake_get_cpu_time_ns,
};

#endif
