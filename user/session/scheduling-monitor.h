/* SPDX-License-Identifier: GPL-2.0-only */
/* Collects the affinities of the sampled threads and the CPUs' idle time, for a recording. */
#ifndef MEMHOP_SESSION_SCHEDULING_MONITOR_H
#define MEMHOP_SESSION_SCHEDULING_MONITOR_H

#include "core/stream.h"

/* Starts zeroed. */
struct scheduling_monitor {
	struct monitored_thread *threads;	/* those that have not exited */
	size_t thread_count, thread_capacity;
	uint8_t *sample_counts;			/* by task, saturating */
	size_t task_count, task_capacity;

	struct hashmap initial_idle_ticks;		/* by CPU */
	uint64_t start_time;			/* 0 until it is started */
	uint64_t next_idle_time;		/* when to read the idle time again */
};

int scheduling_monitor_start(struct scheduling_monitor *monitor);

/* Call after each step of the live @stream. Sets its scheduling updates, if started. */
int scheduling_monitor_update(struct scheduling_monitor *monitor, struct stream *stream,
			      enum stream_step step);
void scheduling_monitor_free(struct scheduling_monitor *monitor);

#endif
