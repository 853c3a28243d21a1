// SPDX-License-Identifier: LGPL-2.1-or-later
#include <stdlib.h>
#include <string.h>

#include "perfdata/tasks.h"

int perf_tasks_add(struct perf_tasks *history, struct task_event event)
{
	if (reserve_array(history->events, history->capacity, history->count + 1))
		return -1;
	event.order = history->count;
	history->events[history->count++] = event;
	return 0;
}

static int compare_by_time(const void *first, const void *second)
{
	const struct task_event *a = first, *b = second;

	return COMPARE(a->time, b->time) ?: COMPARE(a->order, b->order);
}

static int compare_by_thread(const void *first, const void *second)
{
	const struct task_event *a = first, *b = second;

	return COMPARE(a->tid, b->tid) ?: compare_by_time(a, b);
}

/* Returns the slot for the current task index of @tid. Requires hashmap_reserve(). */
static uint32_t *get_current_task(struct hashmap *threads, uint64_t tid)
{
	uint64_t hash = hashmap_hash_key(threads, &tid, 1);

	return hashmap_value_at(threads, hashmap_insert_reserved(threads, &tid, 1, hash));
}

static int replay_event(struct task_event *event, struct hashmap *threads, struct stream *stream)
{
	const struct task *leader, *parent;
	struct task task = { .pid = event->pid, .tid = event->tid };
	bool is_leader = event->tid == event->pid;
	int64_t index;

	if (hashmap_reserve(threads, 3))
		return -1;
	leader = stream_get_task(stream, *get_current_task(threads, event->pid));
	parent = stream_get_task(stream, *get_current_task(threads, event->parent));

	memcpy(task.thread, event->parent ? parent->thread : event->name, NAME_SIZE);
	memcpy(task.process, is_leader ? task.thread : leader->process, NAME_SIZE);
	task.start_time = is_leader && event->parent ? event->time : leader->start_time;
	index = hashmap_intern(&stream->tasks, &task);
	if (index < 0)
		return -1;
	event->task = index;
	*get_current_task(threads, event->tid) = index;
	return 0;
}

int perf_tasks_replay(struct perf_tasks *history, struct stream *stream)
{
	const struct task_event idle_task = { .name = "swapper" };
	struct hashmap threads;
	int result = 0;

	/* perf writes no record for the idle task. */
	if (perf_tasks_add(history, idle_task))
		return -1;
	hashmap_init(&threads, sizeof(uint64_t), sizeof(uint32_t));
	qsort(history->events, history->count, sizeof(*history->events), compare_by_time);
	for (size_t i = 0; i < history->count && !result; i++)
		result = replay_event(&history->events[i], &threads, stream);
	hashmap_free(&threads);
	qsort(history->events, history->count, sizeof(*history->events), compare_by_thread);
	return result;
}

int64_t perf_tasks_search(struct perf_tasks *history, struct stream *stream, uint32_t pid,
			  uint32_t tid, uint64_t time)
{
	const struct task_event *events = history->events;
	size_t low = 0, high = history->count;
	bool has_previous;
	int64_t task;

	/* Finds the first event that is ordered after (tid, time). */
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (events[middle].tid < tid ||
		    (events[middle].tid == tid && events[middle].time <= time))
			low = middle + 1;
		else
			high = middle;
	}
	has_previous = low && events[low - 1].tid == tid;
	if (has_previous && events[low - 1].pid == pid)
		task = events[low - 1].task;
	else
		task = hashmap_intern(&stream->tasks, &(struct task){ .pid = pid, .tid = tid });
	if (task < 0)
		return -1;

	history->cache[tid % TASK_CACHE_SIZE] = (struct cached_task){
		.pid = pid, .tid = tid, .task = task,
		.from = has_previous ? events[low - 1].time : 0,
		.until = low < history->count && events[low].tid == tid ? events[low].time :
									  UINT64_MAX,
	};
	return task;
}
