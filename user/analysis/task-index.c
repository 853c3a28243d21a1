// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "analysis/task-index.h"

struct task_key {
	uint64_t start_time;
	uint32_t pid, tid;	/* @tid is 0 in the key of a process */
};

void task_index_init(struct task_index *index, const struct stream *stream)
{
	*index = (struct task_index){ .stream = stream };
	hashmap_init(&index->first_tasks, sizeof(struct task_key), sizeof(uint32_t));
}

void task_index_free(struct task_index *index)
{
	free(index->ids);
	hashmap_free(&index->first_tasks);
}

static int add_task(struct task_index *index, uint32_t task_id)
{
	const struct task *task = stream_get_task(index->stream, task_id);
	const struct task_key process_key = { task->start_time, task->pid, 0 };
	const struct task_key thread_key = { task->start_time, task->pid, task->tid };
	struct task_ids *ids = &index->ids[task_id];

	*ids = (struct task_ids){ .process_name_task = task_id, .thread_name_task = task_id };
	/* The unknown task must not share a key with the idle task. */
	if (!task_id)
		return 0;
	if (hashmap_get_first(&index->first_tasks, &process_key, task_id, &ids->process))
		return -1;
	return hashmap_get_first(&index->first_tasks, &thread_key, task_id, &ids->thread);
}

int task_index_add_batch(struct task_index *index)
{
	const struct stream *stream = index->stream;

	if (reserve_array(index->ids, index->capacity, stream->tasks.count))
		return -1;
	for (; index->count < stream->tasks.count; index->count++)
		if (add_task(index, index->count))
			return -1;

	for (const struct sample *s = stream->samples, *end = s + stream->count; s < end;) {
		uint32_t task = s->task;
		uint64_t last_sample_ns = index->ids[task].last_sample_ns;

		for (; s < end && s->task == task; s++)
			last_sample_ns = MAX(last_sample_ns, s->time);
		index->ids[task].last_sample_ns = last_sample_ns;
	}
	return 0;
}

static void update_name_task(const struct task_index *index, uint32_t *name_task, uint32_t task)
{
	if (index->ids[task].last_sample_ns > index->ids[*name_task].last_sample_ns)
		*name_task = task;
}

/* The latest name is used, because a process has few samples before its exec. */
void task_index_finish(struct task_index *index)
{
	for (uint32_t task = 0; task < index->count; task++) {
		const struct task_ids *ids = &index->ids[task];

		update_name_task(index, &index->ids[ids->process].process_name_task, task);
		update_name_task(index, &index->ids[ids->thread].thread_name_task, task);
	}
}
