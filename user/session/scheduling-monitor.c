// SPDX-License-Identifier: GPL-2.0-only
/*
 * Reading /proc costs as much as hundreds of samples. So it is read only at rounds, for threads
 * with enough samples to be worth advice. Most threads set their affinity when they start, so the
 * interval between checks grows, and a check reads /proc only if the affinity has changed.
 * MAX_INTERVAL_NS and STREAM_END bound how long a change of the memory nodes is missed.
 */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <xxhash.h>

#include "live/live.h"
#include "session/scheduling-monitor.h"
#include "util/procfs.h"

#define MIN_TASK_SAMPLES	30
#define INTERVAL_GROWTH		4
#define MAX_INTERVAL_NS		(64 * NS_PER_SECOND)
#define IDLE_INTERVAL_NS	(30 * NS_PER_SECOND)
/* /proc/stat counts in steps of 10 ms. */
#define MIN_ELAPSED_NS		(NS_PER_SECOND / 10)
#define PF_FORKNOEXEC		0x40
#define THREAD_PATH_SIZE	48

struct monitored_thread {
	struct thread_identity identity;
	uint64_t next_read_time, interval_ns;
	uint64_t affinity_hash;
	json_t *last_entry;
};

/* A daemon has forked too, but its parent is then another program, and it can be started. */
static bool is_forked_child(uint32_t pid, uint32_t parent_pid, unsigned int flags)
{
	struct stat own, parent;

	if (!(flags & PF_FORKNOEXEC))
		return false;
	if (procfs_stat(pid, "exe", &own) || procfs_stat(parent_pid, "exe", &parent))
		return true;
	return own.st_dev == parent.st_dev && own.st_ino == parent.st_ino;
}

/* Returns false if the process has exited, or its pid has been reused. */
static bool read_process_state(const struct thread_identity *thread, bool *forked)
{
	struct procfs_stat fields;

	if (procfs_read_stat(thread->pid, &fields) ||
	    fields.start_ticks != thread->start_time / (NS_PER_SECOND / sysconf(_SC_CLK_TCK)))
		return false;
	*forked = is_forked_child(thread->pid, fields.parent_pid, fields.flags);
	return true;
}

/* If @line starts with @label, sets @name to the mask after it, without commas or leading zeros. */
static void parse_mask(json_t *entry, const char *name, char *line, const char *label)
{
	size_t length = 0;

	if (strncmp(line, label, strlen(label)) != 0)
		return;
	line += strlen(label);
	for (const char *digit = line; *digit; digit++)
		if ((length || *digit != '0') && isxdigit((unsigned char)*digit))
			line[length++] = *digit;
	json_object_set_new(entry, name, json_stringn(line, length));
}

/* NULL if the thread has exited, or cannot be read. */
static json_t *read_thread_entry(const struct thread_identity *thread)
{
	char path[THREAD_PATH_SIZE], *line;
	struct line_reader reader;
	json_t *entry = NULL;
	bool forked;

	snprintf(path, sizeof(path), "task/%u/status", thread->tid);
	if (line_reader_open_proc(&reader, thread->pid, path))
		return NULL;
	if (read_process_state(thread, &forked))
		entry = json_pack("{s:i, s:i, s:I, s:b}", "pid", thread->pid, "tid", thread->tid,
				  "start_time", (json_int_t)thread->start_time, "forked", forked);
	while (entry && (line = line_reader_next(&reader))) {
		parse_mask(entry, "cpus", line, "Cpus_allowed:");
		parse_mask(entry, "nodes", line, "Mems_allowed:");
	}
	line_reader_close(&reader);
	if (json_object_get(entry, "cpus"))
		return entry;
	json_decref(entry);
	return NULL;
}

/* Takes over the reference to @entry. */
static int append_update(struct stream *stream, json_t *entry)
{
	struct scheduling *scheduling = &stream->scheduling;

	if (!scheduling->updates)
		scheduling->updates = json_array();
	if (json_array_append_new(scheduling->updates, entry))
		return set_error(ENOMEM, "out of memory");
	return 0;
}

static int add_thread(struct scheduling_monitor *monitor, const struct task *task)
{
	if (reserve_array(monitor->threads, monitor->thread_capacity, monitor->thread_count + 1))
		return -1;
	monitor->threads[monitor->thread_count++] = (struct monitored_thread){
		.identity = task_get_identity(task), .interval_ns = NS_PER_SECOND,
	};
	return 0;
}

static int count_samples(struct scheduling_monitor *monitor, const struct stream *stream)
{
	const struct row_spans *spans = live_get_spans(stream);

	if (reserve_array(monitor->sample_counts, monitor->task_capacity, stream->tasks.count))
		return -1;
	while (monitor->task_count < stream->tasks.count)
		monitor->sample_counts[monitor->task_count++] = 0;
	for (const struct row_span *span = spans->list; span < spans->list + spans->count; span++) {
		uint8_t *count = &monitor->sample_counts[span->task];
		const struct task *task;

		if (*count == MIN_TASK_SAMPLES)
			continue;
		*count = MIN(*count + span->count, MIN_TASK_SAMPLES);
		task = stream_get_task(stream, span->task);
		if (*count == MIN_TASK_SAMPLES && task->pid && add_thread(monitor, task))
			return -1;
	}
	return 0;
}

/* Returns 0 if the thread has exited. The raw system call returns the mask's size. */
static uint64_t hash_affinity(uint32_t tid)
{
	char mask[MEMHOP_MAX_CPUS / 8];
	long size = syscall(SYS_sched_getaffinity, tid, sizeof(mask), mask);

	return size > 0 ? XXH3_64bits(mask, size) | 1 : 0;
}

/* Returns true if @thread's entry has changed. Clears the entry if the thread has exited. */
static bool refresh_entry(struct monitored_thread *thread, bool force_read)
{
	uint64_t affinity_hash = hash_affinity(thread->identity.tid);
	json_t *entry;
	bool changed;

	if (affinity_hash == thread->affinity_hash && !force_read)
		return false;
	entry = affinity_hash ? read_thread_entry(&thread->identity) : NULL;
	changed = entry && !json_equal(entry, thread->last_entry);
	json_decref(thread->last_entry);
	thread->last_entry = entry;
	thread->affinity_hash = affinity_hash;
	return changed;
}

static int update_threads(struct scheduling_monitor *monitor, struct stream *stream, uint64_t now)
{
	for (size_t i = monitor->thread_count; i--;) {
		struct monitored_thread *thread = &monitor->threads[i];
		bool changed;

		if (now < thread->next_read_time && !stream->end)
			continue;
		changed = refresh_entry(thread,
					stream->end || thread->interval_ns == MAX_INTERVAL_NS);
		thread->next_read_time = now + thread->interval_ns;
		thread->interval_ns = MIN(thread->interval_ns * INTERVAL_GROWTH, MAX_INTERVAL_NS);
		if (changed && append_update(stream, json_incref(thread->last_entry)))
			return -1;
		if (!thread->last_entry)
			*thread = monitor->threads[--monitor->thread_count];
	}
	return 0;
}

/* Fills @ticks_by_cpu for the online CPUs. It stays empty if /proc/stat cannot be read. */
static int read_idle_ticks(struct hashmap *ticks_by_cpu)
{
	struct line_reader reader;
	const char *line;
	int result = 0;

	hashmap_init(ticks_by_cpu, sizeof(uint64_t), sizeof(uint64_t));
	line_reader_open(&reader, "/proc/stat");
	while (!result && (line = line_reader_next(&reader)) && !strncmp(line, "cpu", 3)) {
		unsigned long long idle, iowait;
		unsigned int cpu;
		uint64_t *ticks;

		/* The first line, without a number, has the sums. */
		if (line[3] == ' ' ||
		    sscanf(line, "cpu%u %*s %*s %*s %llu %llu", &cpu, &idle, &iowait) != 3)
			continue;
		ticks = hashmap_get_or_insert(ticks_by_cpu, &(uint64_t){ cpu });
		if (ticks)
			*ticks = idle + iowait;
		else
			result = -1;
	}
	line_reader_close(&reader);
	return result;
}

static int update_cpus(struct scheduling_monitor *monitor, struct stream *stream, uint64_t now)
{
	uint64_t elapsed_ns = now - monitor->start_time;
	struct hashmap ticks_by_cpu;
	int result;

	if (elapsed_ns < MIN_ELAPSED_NS || (now < monitor->next_idle_time && !stream->end))
		return 0;
	monitor->next_idle_time = now + IDLE_INTERVAL_NS;
	result = read_idle_ticks(&ticks_by_cpu);
	for (size_t i = 0; !result && i < ticks_by_cpu.count; i++) {
		const uint64_t *cpu = hashmap_key_at(&ticks_by_cpu, i);
		const uint64_t *ticks = hashmap_value_at(&ticks_by_cpu, i);
		const uint64_t *initial_ticks = hashmap_find(&monitor->initial_idle_ticks, cpu);
		uint64_t idle_ms;

		if (!initial_ticks)
			continue;
		idle_ms = (*ticks - MIN(*ticks, *initial_ticks)) * 1000 / sysconf(_SC_CLK_TCK);
		result = append_update(stream,
				       json_pack("{s:I, s:I, s:I}", "cpu", (json_int_t)*cpu,
						 "idle_ms", (json_int_t)idle_ms, "elapsed_ms",
						 (json_int_t)(elapsed_ns / NS_PER_MS)));
	}
	hashmap_free(&ticks_by_cpu);
	return result;
}

int scheduling_monitor_start(struct scheduling_monitor *monitor)
{
	monitor->start_time = now_ns();
	monitor->next_idle_time = monitor->start_time + IDLE_INTERVAL_NS;
	return read_idle_ticks(&monitor->initial_idle_ticks);
}

int scheduling_monitor_update(struct scheduling_monitor *monitor, struct stream *stream,
			      enum stream_step step)
{
	uint64_t now;

	if (!monitor->start_time || step == STREAM_WAIT)
		return 0;
	if (step == STREAM_SAMPLES)
		return count_samples(monitor, stream);
	now = now_ns();
	if (update_threads(monitor, stream, now))
		return -1;
	return update_cpus(monitor, stream, now);
}

void scheduling_monitor_free(struct scheduling_monitor *monitor)
{
	while (monitor->thread_count)
		json_decref(monitor->threads[--monitor->thread_count].last_entry);
	free(monitor->threads);
	free(monitor->sample_counts);
	hashmap_free(&monitor->initial_idle_ticks);
	*monitor = (struct scheduling_monitor){ 0 };
}
