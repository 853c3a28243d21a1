/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The CPU time of recurring operations, by which their frequency is limited. */
#ifndef MEMHOP_MIGRATE_CPU_COST_H
#define MEMHOP_MIGRATE_CPU_COST_H

#include <time.h>

#include "util/util.h"

/* @ns is the minimum of the last two measurements, because one may include stolen time. */
struct cpu_cost {
	uint64_t ns, last_ns;
};

static inline void cpu_cost_update(struct cpu_cost *cost, uint64_t ns)
{
	cost->ns = MIN(ns, cost->last_ns);
	cost->last_ns = ns;
}

static inline uint64_t read_clock_ns(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

static inline uint64_t get_thread_cpu_ns(void)
{
	return read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

#endif
