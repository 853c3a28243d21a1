// SPDX-License-Identifier: GPL-2.0-only
/*
 * The slice: the counters of one CPU, and the selection of their sampler.
 *
 * Code that must run on the sampled CPU is called by IPI. A thread, such as the CPU's hotplug
 * thread, would never run beside a SCHED_FIFO task when RT throttling is off.
 */
#include <linux/netlink.h>
#include <linux/sched/isolation.h>

#include "conflict.h"
#include "events.h"
#include "overflow.h"
#include "pebs.h"
#include "pebs_record.h"
#include "perf_internal.h"
#include "queue.h"
#include "rate.h"
#include "slice.h"
#include "timer.h"

/* An optional event may never get a counter, and each attempt reschedules the CPU's events. */
#define MIN_RETRY_JIFFIES	(HZ / 4)
#define MAX_RETRY_JIFFIES	(60 * HZ)

static const struct memhop_sampler_ops *const samplers[] = {
	[MEMHOP_DELIVERY_BATCH]		= &memhop_pebs_sampler,
	[MEMHOP_DELIVERY_REQUESTED]	= &memhop_pebs_sampler,
	[MEMHOP_DELIVERY_NOHZ_FULL]	= &memhop_pebs_sampler,
	[MEMHOP_DELIVERY_HYBRID]	= &memhop_pebs_sampler,
	[MEMHOP_DELIVERY_KERNEL]	= &memhop_pebs_sampler,
	[MEMHOP_DELIVERY_FORMAT]	= &memhop_overflow_sampler,
	[MEMHOP_DELIVERY_GEOMETRY]	= &memhop_overflow_sampler,
	[MEMHOP_DELIVERY_NO_HOOK]	= &memhop_overflow_sampler,
	[MEMHOP_DELIVERY_DS_CACHED]	= &memhop_pebs_sampler,
};

void __init memhop_slice_init(struct memhop_cpu *cpu_ctx)
{
	cpu_ctx->state.slice = MEMHOP_SLICE_OFFLINE;
	cpu_ctx->sampler = &memhop_pebs_sampler;
	cpu_ctx->sampler->detach(cpu_ctx);	/* initializes cpu_ctx->ds */
	memhop_timer_init(cpu_ctx);
}

static void memhop_slice_call_on_cpu(struct memhop_cpu *cpu_ctx, smp_call_func_t function)
{
	WARN_ON_ONCE(smp_call_function_single(cpu_ctx->state.cpu, function, cpu_ctx, true));
}

/* Runs before the release of the last event unmaps the buffer. The probes then ignore this CPU. */
static void memhop_slice_detach_on_cpu(void *data)
{
	struct memhop_cpu *cpu_ctx = data;

	memhop_timer_stop(cpu_ctx);
	cpu_ctx->sampler->detach(cpu_ctx);
	WRITE_ONCE(cpu_ctx->nr_counters, 0);
	barrier();
	cpu_ctx->state.slice = MEMHOP_SLICE_OFFLINE;
	cpu_ctx->owned_mask = 0;
	cpu_ctx->optional_descheduled = false;
	cpu_ctx->halted = false;
	cpu_ctx->conflict.possible = false;
	cpu_ctx->conflict.check_due = false;
	cpu_ctx->conflict.reported = false;
}

void memhop_slice_release(struct memhop_cpu *cpu_ctx)
{
	bool was_enabled = cpu_ctx->state.slice != MEMHOP_SLICE_OFFLINE;

	lockdep_assert_held(&cpu_ctx->control_lock);
	memhop_events_disable(cpu_ctx);
	memhop_slice_call_on_cpu(cpu_ctx, memhop_slice_detach_on_cpu);
	if (was_enabled)
		memhop_events_reset_layout(cpu_ctx);
	memhop_events_release(cpu_ctx);
}

static enum memhop_delivery memhop_slice_select_delivery(const struct memhop_cpu *cpu_ctx)
{
	if (cpu_ctx->config->sampling.force_interrupt)
		return MEMHOP_DELIVERY_REQUESTED;
	if (cpu_ctx->config->sampling.include_kernel)
		return MEMHOP_DELIVERY_KERNEL;
	if (!housekeeping_test_cpu(cpu_ctx->state.cpu, HK_TYPE_TICK))
		return MEMHOP_DELIVERY_NOHZ_FULL;
	if (boot_cpu_has(X86_FEATURE_HYBRID_CPU))
		return MEMHOP_DELIVERY_HYBRID;
	return MEMHOP_DELIVERY_BATCH;
}

static void memhop_slice_read_format_on_cpu(void *data)
{
	memhop_pebs_read_format(data);
}

/* The events exist and are disabled. Sets nr_counters on success, and state.delivery on failure. */
static void memhop_slice_attach_on_cpu(void *data)
{
	struct memhop_cpu *cpu_ctx = data;
	enum memhop_delivery fallback_reason = cpu_ctx->sampler->attach(cpu_ctx);

	if (fallback_reason) {
		cpu_ctx->state.delivery = fallback_reason;
		return;
	}
	cpu_ctx->pmu_running = false;
	barrier();
	WRITE_ONCE(cpu_ctx->nr_counters, cpu_ctx->config->sampling.nr_events);
}

static void memhop_slice_start_on_cpu(void *data)
{
	struct memhop_cpu *cpu_ctx = data;

	/* perf silently puts a pinned event that gets no counter in the error state. */
	memhop_slice_refresh(cpu_ctx);
	if (cpu_ctx->state.delivery == MEMHOP_DELIVERY_BATCH)
		memhop_timer_start(cpu_ctx);
}

static int memhop_slice_check_conflicts(struct memhop_cpu *cpu_ctx, struct memhop_start_args *args)
{
	bool found;

	cpu_ctx->conflict.possible = memhop_conflict_is_possible(cpu_ctx);
	if (!args || !cpu_ctx->conflict.possible)
		return 0;
	found = memhop_conflict_find_existing(cpu_ctx, args->cpus, !args->tasks_checked);
	args->tasks_checked = true;
	if (found) {
		NL_SET_ERR_MSG(args->extack,
			       "a running perf session samples load latency, and this CPU cannot run both");
		return -EUSERS;
	}
	return 0;
}

/* If the sampler for state.delivery cannot work, sets a slower delivery and returns -EAGAIN. */
static int memhop_slice_try_delivery(struct memhop_cpu *cpu_ctx, struct memhop_start_args *args)
{
	int err;

	/* Pairs with memhop_get_sampler(). The sampler is constant while any event exists. */
	WRITE_ONCE(cpu_ctx->sampler, samplers[cpu_ctx->state.delivery]);
	err = memhop_events_create(cpu_ctx, args ? args->extack : NULL);
	if (err)
		return err;
	memhop_slice_call_on_cpu(cpu_ctx, memhop_slice_attach_on_cpu);
	if (!cpu_ctx->nr_counters)
		return -EAGAIN;
	err = memhop_slice_check_conflicts(cpu_ctx, args);
	if (err)
		return err;

	memhop_events_reset_layout(cpu_ctx);
	WRITE_ONCE(cpu_ctx->msr_probe_fired, false);
	WRITE_ONCE(cpu_ctx->state.slice, MEMHOP_SLICE_HELD);
	memhop_events_enable(cpu_ctx);
	if (cpu_ctx->sampler->reads_raw_records && !cpu_ctx->msr_probe_fired) {
		cpu_ctx->state.delivery = MEMHOP_DELIVERY_NO_HOOK;
		return -EAGAIN;
	}

	memhop_slice_call_on_cpu(cpu_ctx, memhop_slice_start_on_cpu);
	if (args && cpu_ctx->state.slice == MEMHOP_SLICE_LOST) {
		NL_SET_ERR_MSG(args->extack, "other pinned perf events have taken the counters");
		return -ENOSPC;
	}
	return 0;
}

int memhop_slice_acquire(struct memhop_cpu *cpu_ctx, struct memhop_start_args *args)
{
	int err, attempts_left = 2;	/* one for each sampler */

	lockdep_assert_held(&cpu_ctx->control_lock);
	memhop_slice_call_on_cpu(cpu_ctx, memhop_slice_read_format_on_cpu);
	cpu_ctx->optional_retry_delay = 0;
	cpu_ctx->state.delivery = memhop_slice_select_delivery(cpu_ctx);
	memhop_rate_reset(cpu_ctx, &cpu_ctx->config->tuning);
	do {
		err = memhop_slice_try_delivery(cpu_ctx, args);
		if (err)
			memhop_slice_release(cpu_ctx);
	} while (err == -EAGAIN && --attempts_left);
	return err;
}

void memhop_slice_suspend(struct memhop_cpu *cpu_ctx)
{
	mutex_lock(&cpu_ctx->control_lock);
	if (cpu_ctx->nr_counters)
		memhop_slice_release(cpu_ctx);
	mutex_unlock(&cpu_ctx->control_lock);
}

void memhop_slice_resume(struct memhop_cpu *cpu_ctx)
{
	int err = 0;

	mutex_lock(&cpu_ctx->control_lock);
	if (cpu_ctx->queues && !cpu_ctx->nr_counters)
		err = memhop_slice_acquire(cpu_ctx, NULL);
	if (err) {
		cpu_ctx->state.counts[MEMHOP_SLICE_LOSSES]++;
		pr_warn("CPU %u cannot be sampled after resume: %pe\n", cpu_ctx->state.cpu,
			ERR_PTR(err));
	}
	mutex_unlock(&cpu_ctx->control_lock);
}

struct memhop_tune_args {
	struct memhop_cpu *cpu_ctx;
	const struct memhop_tuning *tuning;
};

static void memhop_slice_tune_on_cpu(void *data)
{
	const struct memhop_tune_args *args = data;

	memhop_rate_reset(args->cpu_ctx, args->tuning);
}

int memhop_slice_tune(struct memhop_cpu *cpu_ctx, const struct memhop_tuning *tuning)
{
	u32 countdown = memhop_rate_get_countdown(memhop_rate_get_initial_period(tuning));
	struct memhop_tune_args args = { .cpu_ctx = cpu_ctx, .tuning = tuning };
	struct memhop_counter *counter;
	int err = 0;

	mutex_lock(&cpu_ctx->control_lock);
	if (!cpu_ctx->nr_counters)
		goto unlock;

	/* This drains the buffered records, so that they get the old period as their weight. */
	memhop_events_disable(cpu_ctx);
	memhop_for_each_counter(counter, cpu_ctx)
		if (!err && is_sampling_event(counter->event))
			err = perf_event_period(counter->event, countdown);
	if (!err)
		smp_call_function_single(cpu_ctx->state.cpu, memhop_slice_tune_on_cpu, &args, true);
	memhop_events_enable(cpu_ctx);
unlock:
	mutex_unlock(&cpu_ctx->control_lock);
	return err;
}

/* Returns true if an optional event should be enabled again now, with exponential backoff. */
static bool memhop_slice_schedule_retry(struct memhop_cpu *cpu_ctx)
{
	if (!READ_ONCE(cpu_ctx->optional_descheduled)) {
		cpu_ctx->optional_retry_delay = 0;
		return false;
	}
	if (cpu_ctx->optional_retry_delay && time_before(jiffies, cpu_ctx->optional_retry_at))
		return false;
	cpu_ctx->optional_retry_delay = clamp_t(unsigned long, 2 * cpu_ctx->optional_retry_delay,
						MIN_RETRY_JIFFIES, MAX_RETRY_JIFFIES);
	cpu_ctx->optional_retry_at = jiffies + cpu_ctx->optional_retry_delay;
	return true;
}

/**
 * memhop_slice_reenable() - enable the events that have stopped counting
 * @cpu_ctx: any CPU
 *
 * An event leaves perf's error state only when it is enabled again.
 *
 * Return: true if a required event had stopped, and so the caller should call again soon.
 */
bool memhop_slice_reenable(struct memhop_cpu *cpu_ctx)
{
	bool stopped;

	mutex_lock(&cpu_ctx->control_lock);
	stopped = READ_ONCE(cpu_ctx->state.slice) == MEMHOP_SLICE_LOST ||
		  READ_ONCE(cpu_ctx->halted);
	if (xchg(&cpu_ctx->halted, false))
		memhop_events_disable(cpu_ctx);
	if (stopped || memhop_slice_schedule_retry(cpu_ctx))
		memhop_events_enable(cpu_ctx);
	mutex_unlock(&cpu_ctx->control_lock);
	return stopped;
}

/*
 * Reads the events' assignment to counters. perf moves pinned events when it adds or removes other
 * events, and may leave them without a counter.
 */
void memhop_slice_refresh(struct memhop_cpu *cpu_ctx)
{
	bool required_descheduled = false, optional_descheduled = false;
	struct memhop_counter *counter;
	u64 owned_mask = 0;

	memhop_for_each_counter(counter, cpu_ctx) {
		int index = memhop_perf_get_counter_index(counter->event);
		const struct memhop_event_spec *spec = counter->spec;

		/* A kernel that is older than the CPU may assign an unsupported counter. */
		if (memhop_perf_get_state(counter->event) == PERF_EVENT_STATE_ERROR ||
		    (index >= 0 && !(spec->counter_mask & BIT_ULL(index)))) {
			required_descheduled |= !spec->optional;
			optional_descheduled |= spec->optional;
		}

		counter->status_bit = 0;
		if (index < 0 || index >= INTEL_PMC_MAX_GENERIC || spec->aux ||
		    memhop_perf_is_stopped(counter->event))
			continue;
		counter->status_bit = BIT_ULL(index);
		cpu_ctx->counter_by_index[index] = counter;
		owned_mask |= counter->status_bit;
	}
	cpu_ctx->owned_mask = owned_mask;

	if (optional_descheduled && !cpu_ctx->optional_descheduled) {
		cpu_ctx->state.counts[MEMHOP_LAPSES]++;
		memhop_queue_wake_all(cpu_ctx);
	}
	cpu_ctx->optional_descheduled = optional_descheduled;
	if (required_descheduled && cpu_ctx->state.slice == MEMHOP_SLICE_HELD) {
		cpu_ctx->state.counts[MEMHOP_SLICE_LOSSES]++;
		memhop_queue_wake_all(cpu_ctx);
	}
	if (cpu_ctx->state.slice != MEMHOP_SLICE_OFFLINE)
		cpu_ctx->state.slice = required_descheduled ? MEMHOP_SLICE_LOST : MEMHOP_SLICE_HELD;
}

/* Disables PEBS during an oops, without a lock. memhop_slice_reenable() reverses this. */
void memhop_slice_halt(struct memhop_cpu *cpu_ctx)
{
	if (!READ_ONCE(cpu_ctx->nr_counters))
		return;
	memhop_pebs_disable_hardware();
	if (xchg(&cpu_ctx->halted, true))
		return;
	cpu_ctx->state.counts[MEMHOP_SLICE_LOSSES]++;
	memhop_queue_wake_all(cpu_ctx);
}
