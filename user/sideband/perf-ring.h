/* SPDX-License-Identifier: GPL-2.0-only */
/* A software perf event of one process on each CPU, and its ring buffers. It uses no counter. */
#ifndef MEMHOP_SIDEBAND_PERF_RING_H
#define MEMHOP_SIDEBAND_PERF_RING_H

#include "perfdata/sample.h"

struct perf_rings {
	struct perf_event_attr attr;
	struct perf_sample_layout layout;
	struct perf_ring {
		struct perf_event_mmap_page *page;
		uint64_t read_at;			/* the time of the last record */
	} *per_cpu;
	unsigned int count;

	/* The earliest time from which records may be missing, or 0. The consumer resets it. */
	uint64_t lost_at;
};

/* Samples of @attr must begin with TID and TIME, and other records end in TIME. */
int perf_rings_open(struct perf_rings *rings, const struct perf_event_attr *attr, pid_t pid,
		    int epoll_fd);

typedef int (*perf_record_handler)(void *context, const struct perf_record *record, uint64_t time,
				   unsigned int cpu);

/* Calls @handler for each record with a time up to @until, and consumes it. */
int perf_rings_drain(struct perf_rings *rings, uint64_t until, perf_record_handler handler,
		     void *context);
void perf_rings_close(struct perf_rings *rings);

#endif
