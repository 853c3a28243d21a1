/* SPDX-License-Identifier: GPL-2.0-only */
/* For --allocs: a command's allocations, with its forks, code mappings and page faults. */
#ifndef MEMHOP_SIDEBAND_ALLOC_EVENTS_H
#define MEMHOP_SIDEBAND_ALLOC_EVENTS_H

#include "core/request.h"
#include "sideband/allocs.h"
#include "sideband/file-identifier.h"
#include "sideband/perf-ring.h"

struct alloc_events {
	struct alloc_reader reader;	/* opened first, by the caller */
	struct perf_rings tasks, faults;
	int epoll_fd;		/* -1 before alloc_events_open(); readable if a ring has data */

	struct file_identifier *identifier;
	bool follows_children;
	uint32_t command_pid;
	struct sideband_list pending, pending_exits;
	uint64_t drained_at, idle_since;
};

/* Call before process @pid executes the command. */
int alloc_events_open(struct alloc_events *events, struct file_identifier *identifier,
		      const struct target *target, pid_t pid);

/* Adds to @stream the side-band that samples up to @newest_ns need. Returns the step to pass on. */
enum stream_step alloc_events_collect(struct alloc_events *events, struct stream *stream,
				      enum stream_step step, uint64_t newest_ns);
void alloc_events_close(struct alloc_events *events);

#endif
