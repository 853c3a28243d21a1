/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The processes whose pages may migrate: their identity, cpuset and memory policies. */
#ifndef MEMHOP_MIGRATE_PROCESS_H
#define MEMHOP_MIGRATE_PROCESS_H

#include "core/stream.h"
#include "migrate/cpu-cost.h"
#include "migrate/mempolicy.h"

#define NO_PROCESS UINT32_MAX

/*
 * Reading numa_maps walks the page tables under mmap_lock, so the interval between two reads is at
 * least READ_INTERVAL_FACTOR times the cost of one.
 */
#define READ_INTERVAL_FACTOR 50

struct vma {
	uint64_t start, end;
	struct nodeset *allowed_nodes;	/* by the memory policies; NULL: all nodes */
	uint64_t rss, pss;		/* in KB, from smaps */
	uint8_t shift;			/* of its page size; 0 if numa_maps did not list it */
	bool has_fast_pages;		/* it adds to the process's @fast_bytes */
};

struct process {
	uint32_t pid;
	bool has_exited;
	uint64_t start_time;

	/* From the last process_read_constraints(). */
	struct nodeset cpuset;
	struct thread_policies thread_policies;
	struct vma *vmas;
	size_t nr_vmas, capacity;
	uint64_t constraints_read_ns;	/* 0: there are none */
	struct cpu_cost read_cost;
	int64_t fast_bytes;		/* the migrator updates it between reads */
	int64_t simulated_fast_bytes;	/* what a dry run has added to @fast_bytes */
	int64_t slow_hugetlb_bytes;
};

struct process_table {
	struct hashmap map;		/* from a pid and a start time to a struct process */
	uint32_t *index_by_task;
	size_t nr_tasks, capacity;
	struct nodeset fast_nodes;	/* the nodes that @fast_bytes counts */
	bool migrate_shared;		/* shared pages may migrate, and count in @fast_bytes */
};

void process_table_init(struct process_table *table);
void process_table_free(struct process_table *table);

/* Returns the index of the process, which is added if it is new, or -1. */
int64_t process_table_add(struct process_table *table, uint32_t pid, uint64_t start_time);

/* Extends @index_by_task to the tasks of @stream. */
int process_table_sync(struct process_table *table, const struct stream *stream);

/* Call it after the tasks of the stream have been given new indices. */
static inline void process_table_forget_tasks(struct process_table *table)
{
	table->nr_tasks = 0;
}

/*
 * Removes the processes whose @has_exited is set. Stores each process's new index, or NO_PROCESS,
 * in @new_indices.
 */
int process_table_remove_exited(struct process_table *table, uint32_t *new_indices);

/* Frees the VMAs of the processes whose constraints have long been out of date at @time_ns. */
void process_table_prune(struct process_table *table, uint64_t time_ns);

static inline struct process *process_table_get(const struct process_table *table, size_t index)
{
	return hashmap_value_at(&table->map, index);
}

/* In ns, with the resolution of a clock tick; 0 if there is no such process. */
uint64_t process_read_start_time(uint32_t pid);

/* Whether its pid still refers to a process with its start time. Updates @has_exited. */
bool process_is_alive(struct process *process);

/*
 * Reads its cpuset and its VMAs, unless they are younger than @max_age_ns or another read would
 * exceed the overhead limit. Fails with ESRCH if the process has exited.
 */
int process_read_constraints(const struct process_table *table, struct process *process,
			     uint64_t max_age_ns);

void process_free_vmas(struct process *process);

static inline uint64_t get_min_read_interval_ns(const struct process *process)
{
	return READ_INTERVAL_FACTOR * process->read_cost.ns;
}

/* The first VMA that ends above @addr, or NULL. */
const struct vma *process_find_vma(const struct process *process, uint64_t addr);

#endif
