/* SPDX-License-Identifier: GPL-2.0-only */
/* Counting with perf_event_open(), which does not need the module. */
#ifndef MEMHOP_COUNT_COUNTERS_H
#define MEMHOP_COUNT_COUNTERS_H

#include "cpu/catalog.h"

#define MAX_COUNTERS	128
#define PADDING_EVENTS	5	/* added to each group if the kernel lacks the CPU's constraints */

struct counter {
	const char *name;
	struct encoding encoding;
	bool is_group_member;	/* in the same group as the previous counter */
	unsigned int point_index;	/* in point_events[] of its set */

	/* For the interval between the last two calls of counters_read(). */
	double count;		/* scaled to compensate for multiplexing */
	double coverage;	/* the fraction of the interval in which it was scheduled */
};

struct counter_scope {
	const struct target *target;	/* its processes and CPUs */
	const char *cgroup;		/* a path, instead of processes */
	bool enable_on_exec;
	bool include_kernel;
	bool pinned;			/* fail instead of multiplexing */
};

struct counter_set {
	struct counter list[MAX_COUNTERS];
	unsigned int count;
	bool missed_threads;		/* threads were created faster than they were attached to */

	/* For each thread or CPU, @descriptors has one element for each of @point_events. */
	const struct counter *point_events[1 + MAX_COUNTERS * (1 + PADDING_EVENTS)];
	unsigned int nr_point_events;
	struct counter_fd *descriptors;
	size_t nr_descriptors, capacity;
	bool pinned;
};

/* Opens the events in @counters->list, and enables them unless @scope->enable_on_exec is set. */
int counters_open(struct counter_set *counters, const struct counter_scope *scope);
void counters_stop(void);
int counters_read(struct counter_set *counters);
void counters_close(struct counter_set *counters);

/* Whether @encodings can be scheduled as one group, given this CPU's current pinned events. */
bool counters_can_schedule(const struct encoding *encodings, unsigned int count);

/* Opens a disabled, pinned event for the instructions of @cpu. Returns its descriptor, or -1. */
int counters_open_pinned_event(int cpu);

/* Returns the reason why the kernel would not apply @encoding->config1, or NULL. */
const char *counters_get_unsupported_reason(const struct encoding *encoding);

#endif
