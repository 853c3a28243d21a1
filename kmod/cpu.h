/* SPDX-License-Identifier: GPL-2.0-only */
/* The session's configuration and the state of each CPU. Types only. */
#ifndef MEMHOP_CPU_H
#define MEMHOP_CPU_H

#include <linux/atomic.h>
#include <linux/hrtimer.h>
#include <linux/math64.h>
#include <linux/mutex.h>
#include <linux/perf_event.h>
#include <asm/intel_ds.h>

#include "uapi/memhop.h"

struct memhop_queue;
struct memhop_sampler_ops;

#define MEMHOP_TSC_SHIFT	24
#define MEMHOP_COUNTER_SIGN_BIT	47
#define MEMHOP_NOT_SAVED	(-1)
#define MEMHOP_ROW_TAIL		offsetof(struct memhop_row, latency)
#define MEMHOP_RUN_ROWS		80

/* One MEMHOP_A_EVENT attribute. */
struct memhop_event_spec {
	u64 config, config1;
	u32 counter_mask;
	u32 latency_mask;	/* 0 if the event has no latency */
	u8 latency_shift;
	bool aux, optional;
};

/* The programming of the counters, which all readers of a session share. */
struct memhop_sampling {
	struct memhop_event_spec events[MEMHOP_MAX_EVENTS];
	unsigned int nr_events;
	bool force_interrupt, include_kernel, has_optional;
};

/* In the units of the protocol. In a request, 0 leaves a member unchanged. */
struct memhop_tuning {
	u32 period, rate;	/* one of them is 0 */
	u32 budget;
};

struct memhop_config {
	/* Constant while the session runs, and read by every CPU. */
	struct memhop_sampling sampling;
	u64 tsc_mult;		/* ns = cycles * tsc_mult >> MEMHOP_TSC_SHIFT */

	struct memhop_tuning tuning ____cacheline_aligned;
};

/* One event on one CPU. */
struct memhop_counter {
	struct perf_event *event;
	u64 status_bit;		/* in a record's status; 0 unless the event is sampling */
	u32 period;		/* of the countdown in progress */
	u32 reload_period;	/* of the countdowns after it */
	u64 event_count;	/* the sum of its records' periods */
	u64 event_count_before_nmi;
	s64 saved_left;		/* events to the overflow at the last stop, or MEMHOP_NOT_SAVED */
	u32 latency_mask;
	u8 latency_shift;
	u8 row_tail[sizeof(struct memhop_row) - MEMHOP_ROW_TAIL];	/* the event, and zeros */
	const struct memhop_event_spec *spec;
};

/* The state of pebs.c. */
struct memhop_pebs_state {
	u64 high_threshold;	/* the raised interrupt threshold while batching, else 0 */
	u64 perf_threshold;	/* the threshold that perf had set: one record */
	u64 interrupted_top;	/* the highest index that an NMI saw during a drain, or 0 */
	u64 enabled_mask;	/* the counters in PEBS_ENABLE, including perf's */
	u64 armed_mask;		/* the cached result of memhop_pebs_find_armed_counters() */
	u64 armed_until;	/* the address of the first record for which it is invalid */
	bool draining;
	bool mapping_stale;	/* a probe could not drain, so pages may have been replaced */
	/* An NMI has cleared GLOBAL_STATUS since the first buffered record. */
	bool status_cleared;
	bool index_reset_live;	/* the index was reset, and the PMU has not stopped since */
	bool live_updates_work;	/* the CPU has written a record at an index reset in that way */
	u8 early_interrupts;	/* consecutive buffer interrupts below @high_threshold */
	u8 format;
};

struct memhop_usage {
	u64 records, cost_ns;
	u64 nmi_spacing_ns;	/* the minimum time that the NMI limit allows for the NMIs */
};

/* Required and optional events have a period each: at the stores' period, no load is sampled. */
struct memhop_period_state {
	u64 start_event_count;	/* at the start of the window */
	u32 period;
	bool budget_limited;	/* the budget or the NMI limit has raised @period */
};

/* The state of rate.c. */
struct memhop_rate_state {
	struct memhop_tuning tuning;
	struct memhop_usage usage, start_usage;	/* now, and at the start of the window */
	struct memhop_period_state groups[2];	/* indexed by &memhop_event_spec.optional */
	u64 window_start_ns, window_ns;
	u64 window_budget_ns;	/* the cost allowed in @window_ns; reaching it ends the window */
	u64 overrun_ns;		/* cost above the budget that later windows must make up for */
	u64 nmi_due_ns;		/* the time of the last NMI if all had their minimum spacing */
	u32 max_window_records;	/* reaching this count ends the window too */
	u32 dither_seed;
	u32 last_handler_ns;
	unsigned long adjusted_at;	/* in jiffies */
	bool budget_limited;	/* in either group */
	bool updating;		/* excludes an NMI from the update of the periods */
	bool reload_due;	/* memhop_rate_set_reloads() has new values to write */
};

/* The state of budget.c. */
struct memhop_budget_state {
	u32 drain_ppm;		/* the part of the budget that the drains may use */
	u64 start_ns, start_drain_ns, start_indirect_ns;	/* at the start of the interval */
	u64 seen_reader_ns;	/* the readers' cost at the last update */
	u64 debt_ns;		/* cost above the budget that later intervals must make up for */
};

/* A run that batch.c is building. It is laid out as its record. */
struct memhop_run_buffer {
	struct memhop_run run;
	struct memhop_row rows[MEMHOP_RUN_ROWS];
};

/* A run that was decoded in perf's NMI handler, and is delivered at the end of the same NMI. */
struct memhop_deferred_run {
	bool is_allowed;	/* for the batch in progress */
	bool has_page_tables;
	u32 nr_rows;		/* 0 if there is none */
	u64 cost_ns;		/* of the last delivery, which the next batch charges */
};

/* The state of timer.c. */
struct memhop_timer_state {
	u32 interval_ns;	/* between periodic drains; 0 while the timer is stopped */
	u32 record_size;	/* in the debug store; 0 if a drain may not be deferred */
	u32 deferred_count;	/* of consecutive periodic drains */
	u32 peak_bytes;		/* the largest drain since @peak_reset_at */
	unsigned long peak_reset_at;	/* in jiffies */
	struct hrtimer hrtimer;
};

/* The state of conflict.c. */
struct memhop_conflict_state {
	bool possible;		/* an event uses an exclusive register or counter */
	bool check_due;		/* perf has rescheduled the events since @checked_at */
	bool reported;
	unsigned long checked_at;	/* in jiffies */
};

/*
 * Written on its own CPU, with interrupts off or in an NMI. Other CPUs read @state and change the
 * counters under @control_lock. It exists until the module is unloaded, so a probe may still use it
 * after the probe has been unregistered.
 */
struct memhop_cpu {
	/* The sched_switch probe uses only these three unless it has work to do. */
	u64 probe_count;	/* the calls of all probes */
	struct debug_store *ds;	/* never NULL; an empty one unless the PEBS sampler is attached */
	bool use_hrtimer;

	bool in_mm_probe;	/* the drain was called from the task's own code in mm/ */
	bool msr_probe_fired;
	bool optional_descheduled;	/* an optional event has no counter */
	bool halted;		/* an oops has disabled PEBS */
	bool pmu_running;	/* as of the last write to GLOBAL_CTRL outside an NMI */
	u8 nr_counters;		/* 0 unless the slice is acquired */
	const struct memhop_sampler_ops *sampler;	/* never NULL */
	const struct task_struct *switched_from;	/* left records at a context switch */
	u64 owned_mask;		/* the counters on which memhop's events are sampling */
	struct memhop_pebs_state pebs;
	struct memhop_conflict_state conflict;

	u64 nmi_start_tsc, nmi_end_tsc, interrupted_before_nmi;
	unsigned long optional_retry_at, optional_retry_delay;	/* jiffies; under @control_lock */
	struct memhop_counter *counter_by_index[INTEL_PMC_MAX_GENERIC];	/* within @owned_mask */
	struct memhop_counter counters[MEMHOP_MAX_EVENTS];

	const struct memhop_config *config;
	struct memhop_queue *queues;	/* the slice is acquired while this list is not empty */
	struct memhop_cpu_state state;	/* has the counts that are the same for all readers */
	u64 last_sample_ns;
	struct memhop_rate_state rate;
	struct memhop_budget_state budget;
	struct memhop_timer_state timer;
	struct memhop_deferred_run deferred;
	struct memhop_run_buffer run_buffer;

	/* Serializes hotplug, tuning and the stream threads. */
	struct mutex control_lock ____cacheline_aligned;
	atomic64_t reader_cost_ns;	/* this CPU's share of the readers' CPU time */
};

/* Below the default rate or at a fixed period, fewer drains and rounds are worth more latency. */
static inline bool memhop_tuning_allows_delay(const struct memhop_tuning *tuning)
{
	return READ_ONCE(tuning->rate) < MEMHOP_DEFAULT_RATE;
}

#define memhop_for_each_counter(counter, cpu_ctx)				\
	for ((counter) = (cpu_ctx)->counters;					\
	     (counter) < (cpu_ctx)->counters + (cpu_ctx)->nr_counters; (counter)++)

static inline u64 memhop_convert_cycles_to_ns(const struct memhop_cpu *cpu_ctx, u64 cycles)
{
	return mul_u64_u64_shr(cycles, cpu_ctx->config->tsc_mult, MEMHOP_TSC_SHIFT);
}

#endif
