// SPDX-License-Identifier: GPL-2.0-only
/*
 * An allocation is reported before any load from it. So when samples arrive, the side-band records
 * that they need are already in the rings, and are added to the stream first.
 */
#include <errno.h>
#include <numa.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "perfdata/sample.h"
#include "perfdata/sideband.h"
#include "sideband/alloc-events.h"
#include "sideband/procfs.h"

#define FAULT_PERIOD	7
#define IDLE_ROUND_NS	(5 * NS_PER_SECOND)

static int add_task_record(void *context, const struct perf_record *record, uint64_t time,
			   unsigned int cpu)
{
	struct alloc_events *events = context;

	return perf_sideband_add(&events->pending, record, time);
}

static int add_page_fault(void *context, const struct perf_record *record, uint64_t time,
			  unsigned int cpu)
{
	struct alloc_events *events = context;
	const struct perf_rings *faults = &events->faults;
	struct sideband_record sideband;
	struct perf_sample fault;

	/* A fault on a present page is for copy-on-write or NUMA balancing, not a first touch. */
	if (record->type != PERF_RECORD_SAMPLE ||
	    !perf_sample_parse(&faults->attr, &faults->layout, record->body, &fault) ||
	    fault.page_size)
		return 0;
	sideband = (struct sideband_record){
		.kind = SIDEBAND_PAGE_FAULT, .pid = fault.pid, .tid = fault.tid, .time = time,
		.start = fault.addr, .node = (int16_t)numa_node_of_cpu((int)cpu),
	};
	return sideband_list_add(&events->pending, &sideband, NULL, 0) ? 0 : -1;
}

int alloc_events_open(struct alloc_events *events, struct file_identifier *identifier,
		      const struct target *target, pid_t pid)
{
	/* Not build_id: the kernel would leave its misc bit in other perf sessions' records. */
	static const struct perf_event_attr tasks = {
		.config = PERF_COUNT_SW_DUMMY, .sample_type = PERF_SAMPLE_TIME,
		.mmap = 1, .mmap2 = 1, .comm = 1, .task = 1,
	};
	static const struct perf_event_attr faults = {
		.config = PERF_COUNT_SW_PAGE_FAULTS, .sample_period = FAULT_PERIOD,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR |
			       PERF_SAMPLE_DATA_PAGE_SIZE,
	};

	events->identifier = identifier;
	events->command_pid = pid;
	events->follows_children = target->inherit != MEMHOP_INHERIT_NONE;
	events->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (events->epoll_fd < 0)
		return set_error(errno, "epoll_create1: %m");
	if (perf_rings_open(&events->tasks, &tasks, pid, events->epoll_fd))
		return -1;
	return perf_rings_open(&events->faults, &faults, pid, events->epoll_fd);
}

static int apply_record(struct alloc_events *events, struct stream *stream,
			struct sideband_record *record)
{
	if (record->pid && record->pid != events->command_pid && !events->follows_children)
		return 0;
	if (record->kind == SIDEBAND_PAGE_FAULT &&
	    !address_spaces_find_uncached(&stream->spaces, LAYER_ALLOCS, record->pid, record->time,
					  record->start))
		return 0;
	if (record->kind == SIDEBAND_EXIT && proc_has_other_threads(record->pid))
		return sideband_list_add_copy(&events->pending_exits, record) ? 0 : -1;
	if (record->kind == SIDEBAND_EXIT)
		record->end = now_ns();
	if (record->kind == SIDEBAND_MMAP &&
	    file_identifier_identify(events->identifier, record, false))
		return -1;
	return stream_add_sideband(stream, record);
}

/* Handles processes whose main thread exited before their other threads. */
static int apply_pending_exits(struct alloc_events *events, struct stream *stream)
{
	struct sideband_list *list = &events->pending_exits;

	/* Backwards, because a removed record is replaced by the last. None has a payload. */
	for (size_t offset = list->size; offset;) {
		struct sideband_record *exit_record;

		offset -= sizeof(*exit_record);
		exit_record = sideband_list_at(list, offset);
		if (!kill((pid_t)exit_record->pid, 0) || errno != ESRCH)
			continue;
		exit_record->end = now_ns();
		if (stream_add_sideband(stream, exit_record))
			return -1;
		*exit_record = *sideband_list_at(list, list->size - sizeof(*exit_record));
		list->size -= sizeof(*exit_record);
	}
	return 0;
}

/* A fork or an exec may be among the lost records, so every known block is invalidated. */
static int add_loss_records(struct alloc_events *events)
{
	struct sideband_record lost = { .kind = SIDEBAND_ALLOCS_LOST,
					.time = events->tasks.lost_at };

	events->tasks.lost_at = 0;
	if (!sideband_list_add(&events->pending, &lost, NULL, 0))
		return -1;
	/* Again at the end of the drain, since the records that did arrive are unreliable too. */
	lost.time = events->drained_at;
	return sideband_list_add(&events->pending, &lost, NULL, 0) ? 0 : -1;
}

static int drain_rings(struct alloc_events *events, struct stream *stream)
{
	struct epoll_event ready[64];
	uint64_t now = now_ns();
	struct sideband_record *record;

	/* The rings are edge-triggered, since those of an exited command stay readable. */
	epoll_wait(events->epoll_fd, ready, ARRAY_SIZE(ready), 0);
	events->drained_at = now;
	if (perf_rings_drain(&events->tasks, now, add_task_record, events) ||
	    perf_rings_drain(&events->faults, now, add_page_fault, events) ||
	    alloc_reader_drain(&events->reader, &events->pending, now))
		return -1;
	if (events->tasks.lost_at && add_loss_records(events))
		return -1;
	if (sideband_list_sort(&events->pending))
		return -1;
	for_each_sideband(record, &events->pending)
		if (apply_record(events, stream, record))
			return -1;
	events->pending.size = 0;
	return 0;
}

/* The module sends no rounds without samples, and only a round frees the old versions. */
static enum stream_step add_idle_round(struct alloc_events *events, struct stream *stream,
				       enum stream_step step)
{
	if (step != STREAM_WAIT || !events->idle_since) {
		events->idle_since = step == STREAM_WAIT ? now_ns() : 0;
		return step;
	}
	if (now_ns() - events->idle_since < IDLE_ROUND_NS)
		return step;
	stream->watermark_ns = events->idle_since - NS_PER_SECOND;
	events->idle_since = now_ns();
	return STREAM_ROUND;
}

enum stream_step alloc_events_collect(struct alloc_events *events, struct stream *stream,
				      enum stream_step step, uint64_t newest_ns)
{
	step = add_idle_round(events, stream, step);
	if (newest_ns > events->drained_at && drain_rings(events, stream))
		return STREAM_ERROR;
	if (step == STREAM_ROUND && apply_pending_exits(events, stream))
		return STREAM_ERROR;
	return step;
}

void alloc_events_close(struct alloc_events *events)
{
	perf_rings_close(&events->tasks);
	perf_rings_close(&events->faults);
	alloc_reader_close(&events->reader);
	if (events->epoll_fd >= 0)
		close(events->epoll_fd);
	free(events->pending.bytes);
	free(events->pending_exits.bytes);
}
