/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Maps a thread id and a time to a task of a perf.data file. */
#ifndef MEMHOP_PERFDATA_TASKS_H
#define MEMHOP_PERFDATA_TASKS_H

#include "core/stream.h"

#define TASK_CACHE_SIZE 4096

/* A FORK or a COMM record. */
struct task_event {
	uint64_t time;
	uint32_t pid, tid;
	uint32_t parent;	/* a thread id; 0 for a COMM record */
	uint32_t order, task;
	char name[NAME_SIZE];
};

struct perf_tasks {
	struct task_event *events;
	size_t count, capacity;

	/* Direct-mapped by tid. An entry is valid for its thread in [@from, @until). */
	struct cached_task {
		uint32_t pid, tid, task;
		uint64_t from, until;
	} cache[TASK_CACHE_SIZE];
};

int perf_tasks_add(struct perf_tasks *history, struct task_event event);

/* Call after all events were added: perf writes them grouped by CPU, not in time order. */
int perf_tasks_replay(struct perf_tasks *history, struct stream *stream);
int64_t perf_tasks_search(struct perf_tasks *history, struct stream *stream, uint32_t pid,
			  uint32_t tid, uint64_t time);

/* Returns the task's index in @stream, or -1. */
static inline int64_t perf_tasks_find(struct perf_tasks *history, struct stream *stream,
				      uint32_t pid, uint32_t tid, uint64_t time)
{
	const struct cached_task *cached = &history->cache[tid % TASK_CACHE_SIZE];

	if (tid == cached->tid && pid == cached->pid && time >= cached->from &&
	    time < cached->until)
		return cached->task;
	return perf_tasks_search(history, stream, pid, tid, time);
}

#endif
