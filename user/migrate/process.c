// SPDX-License-Identifier: LGPL-2.1-or-later
#include <stdlib.h>
#include <unistd.h>

#include "migrate/process.h"
#include "util/hashmap-filter.h"
#include "util/procfs.h"

#define PRUNE_DELAY_NS		(2 * NS_PER_SECOND)
#define TICK_NS			(NS_PER_SECOND / sysconf(_SC_CLK_TCK))

void process_table_init(struct process_table *table)
{
	hashmap_init(&table->map, 2 * sizeof(uint64_t), sizeof(struct process));
}

void process_free_vmas(struct process *process)
{
	while (process->nr_vmas)
		free(process->vmas[--process->nr_vmas].allowed_nodes);
	free(process->vmas);
	process->vmas = NULL;
	process->capacity = 0;
	process->constraints_read_ns = 0;
}

void process_table_prune(struct process_table *table, uint64_t time_ns)
{
	for (size_t i = 0; i < table->map.count; i++) {
		struct process *process = process_table_get(table, i);
		uint64_t expiry_ns = process->constraints_read_ns +
				     get_min_read_interval_ns(process);

		if (expiry_ns + PRUNE_DELAY_NS < time_ns)
			process_free_vmas(process);
	}
}

void process_table_free(struct process_table *table)
{
	for (size_t i = 0; i < table->map.count; i++)
		process_free_vmas(process_table_get(table, i));
	hashmap_free(&table->map);
	free(table->index_by_task);
}

int64_t process_table_add(struct process_table *table, uint32_t pid, uint64_t start_time)
{
	int64_t index = hashmap_intern(&table->map, (uint64_t[]){ pid, start_time });

	if (index >= 0) {
		process_table_get(table, index)->pid = pid;
		process_table_get(table, index)->start_time = start_time;
	}
	return index;
}

int process_table_sync(struct process_table *table, const struct stream *stream)
{
	if (reserve_array(table->index_by_task, table->capacity, stream->tasks.count))
		return -1;
	while (table->nr_tasks < stream->tasks.count) {
		const struct task *task = stream_get_task(stream, table->nr_tasks);
		int64_t index = process_table_add(table, task->pid, task->start_time);

		if (index < 0)
			return -1;
		table->index_by_task[table->nr_tasks++] = index;
	}
	return 0;
}

static bool keep_live_process(void *unused, void *key, void *value)
{
	struct process *process = value;

	if (process->has_exited)
		process_free_vmas(process);
	return !process->has_exited;
}

int process_table_remove_exited(struct process_table *table, uint32_t *new_indices)
{
	uint32_t live_count = 0;

	for (size_t i = 0; i < table->map.count; i++) {
		bool has_exited = process_table_get(table, i)->has_exited;

		new_indices[i] = has_exited ? NO_PROCESS : live_count++;
	}
	process_table_forget_tasks(table);
	return hashmap_filter(&table->map, keep_live_process, NULL);
}

uint64_t process_read_start_time(uint32_t pid)
{
	struct procfs_stat fields;

	if (procfs_read_stat(pid, &fields))
		return 0;
	/* A process that started in the first tick must not return 0. */
	return MAX(fields.start_ticks * TICK_NS, 1);
}

static bool is_same_tick(uint64_t a, uint64_t b)
{
	return MAX(a, b) - MIN(a, b) <= TICK_NS;
}

static bool matches_start_time(const struct process *process, uint64_t start_time)
{
	uint64_t monotonic_ns = now_ns();
	uint64_t suspended_ns = read_clock_ns(CLOCK_BOOTTIME) - monotonic_ns;

	if (is_same_tick(start_time, process->start_time))
		return true;
	/* The samples' clock stops while the machine is suspended, and that of /proc does not. */
	return suspended_ns > NS_PER_SECOND &&
	       is_same_tick(start_time, process->start_time + suspended_ns);
}

bool process_is_alive(struct process *process)
{
	uint64_t start_time = process->has_exited ? 0 : process_read_start_time(process->pid);

	process->has_exited = !start_time || !matches_start_time(process, start_time);
	return !process->has_exited;
}

const struct vma *process_find_vma(const struct process *process, uint64_t addr)
{
	size_t low = 0, high = process->nr_vmas;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (process->vmas[middle].end > addr)
			high = middle;
		else
			low = middle + 1;
	}
	return low < process->nr_vmas ? &process->vmas[low] : NULL;
}
