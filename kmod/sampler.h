/* SPDX-License-Identifier: GPL-2.0-only */
/* The interface of a sampler, which gets samples from the PMU and passes them to batch.c. */
#ifndef MEMHOP_SAMPLER_H
#define MEMHOP_SAMPLER_H

#include "cpu.h"
#include "perf_internal.h"

/* The words of one record. They are pointers, so that each is loaded only where it is needed. */
struct memhop_raw_sample {
	const u64 *ip, *addr, *source;
	const u64 *latency;	/* the word that contains the latency field */
	const u64 *tsc;
	bool has_tsc;
};

/**
 * struct memhop_sampler_ops - a method of collecting samples on one CPU
 * @reads_raw_records: the sampler takes the records before perf sees them. It then depends on the
 *	write_msr probe, and perf does not learn of the counters' auto-reloads.
 * @sample_type: added to &perf_event_attr.sample_type of each sampling event
 * @wakeup_events: for &perf_event_attr.wakeup_events of each sampling event
 * @handle_overflow: the overflow handler of each event, whose context is the &struct memhop_cpu
 * @attach: called by IPI when the events exist and are disabled. Returns 0, or the
 *	&enum memhop_delivery to fall back to if the sampler cannot work on this CPU.
 * @detach: called by IPI when the events are disabled, even if @attach failed or was not called
 * @drain: processes the buffered records while the PMU may be running. Called in any context with
 *	preemption off, after memhop_sampler_has_records() has returned true.
 * @update_reloads: calls memhop_rate_set_reloads() if that is due and safe while the PMU is
 *	running. Called with interrupts off.
 * @handle_pmu_disable: perf has written 0 to GLOBAL_CTRL
 * @handle_pmu_enable: perf has enabled counters in GLOBAL_CTRL
 * @handle_pebs_enable: perf has written a nonzero value to PEBS_ENABLE
 *
 * Every operation is mandatory and runs on the sampled CPU. The last three are called from the
 * write_msr probe, with interrupts off or in an NMI.
 */
struct memhop_sampler_ops {
	bool reads_raw_records;
	u64 sample_type;
	u32 wakeup_events;
	perf_overflow_handler_t handle_overflow;
	enum memhop_delivery (*attach)(struct memhop_cpu *cpu_ctx);
	void (*detach)(struct memhop_cpu *cpu_ctx);
	void (*drain)(struct memhop_cpu *cpu_ctx);
	void (*update_reloads)(struct memhop_cpu *cpu_ctx);
	void (*handle_pmu_disable)(struct memhop_cpu *cpu_ctx);
	void (*handle_pmu_enable)(struct memhop_cpu *cpu_ctx);
	void (*handle_pebs_enable)(struct memhop_cpu *cpu_ctx, u64 value);
};

/* A probe may run while another CPU replaces the sampler of a slice that has no events. */
static inline const struct memhop_sampler_ops *memhop_get_sampler(const struct memhop_cpu *cpu_ctx)
{
	return READ_ONCE(cpu_ctx->sampler);
}

/*
 * Inline and not an operation, because every context switch calls it. It is always 0 for a
 * sampler without a buffer, which leaves @cpu_ctx->ds pointing to an empty debug store.
 */
static inline u64 memhop_sampler_get_buffered_size(const struct memhop_cpu *cpu_ctx)
{
	return READ_ONCE(cpu_ctx->ds->pebs_index) - cpu_ctx->ds->pebs_buffer_base;
}

static inline bool memhop_sampler_has_records(const struct memhop_cpu *cpu_ctx)
{
	return memhop_sampler_get_buffered_size(cpu_ctx);
}

/* Every sampler's overflow handler calls this. */
static inline void memhop_sampler_count_throttle(struct memhop_cpu *cpu_ctx,
						 const struct perf_event *event)
{
	if (memhop_perf_is_throttled(event))
		cpu_ctx->state.counts[MEMHOP_THROTTLES]++;
}

#endif
