// SPDX-License-Identifier: GPL-2.0-only
/*
 * The periodic drain, which runs every 4 ms while a task keeps the CPU, or at low rates every 16.
 *
 * The scheduler tick needs no extra interrupt, and never wakes an idle CPU. An hrtimer replaces it
 * if the tick is longer than 4 ms or the buffer would fill up. The hrtimer is cancelled whenever
 * the CPU goes idle.
 */
#include <linux/ktime.h>

#include "compat.h"
#include "rate.h"
#include "sampler.h"
#include "timer.h"

#define IDLE_ADJUST_JIFFIES	(HZ / 20)
#define PEAK_WINDOW_JIFFIES	(HZ / 20)

#define MIN_BATCH_RECORDS	12	/* a little less than the default rate gives in a tick */
#define MAX_DEFERRED_DRAINS	3

/* Below the default rate, a drain costs more than the few records of one tick. */
static bool memhop_timer_defer_drain(struct memhop_cpu *cpu_ctx)
{
	struct memhop_timer_state *timer = &cpu_ctx->timer;
	u64 size = memhop_sampler_get_buffered_size(cpu_ctx);

	if (!size || size >= MIN_BATCH_RECORDS * timer->record_size ||
	    !memhop_tuning_allows_delay(&cpu_ctx->rate.tuning) ||
	    timer->deferred_count == MAX_DEFERRED_DRAINS) {
		timer->deferred_count = 0;
		return false;
	}
	timer->deferred_count++;
	return true;
}

static void memhop_timer_drain(struct memhop_cpu *cpu_ctx)
{
	if (memhop_timer_defer_drain(cpu_ctx))
		return;
	if (memhop_sampler_has_records(cpu_ctx))
		memhop_get_sampler(cpu_ctx)->drain(cpu_ctx);

	/* Without records, no batch ends, and so nothing else would decrease the period. */
	if (cpu_ctx->nr_counters &&
	    time_after(jiffies, cpu_ctx->rate.adjusted_at + IDLE_ADJUST_JIFFIES))
		memhop_rate_adjust(cpu_ctx, ktime_get_mono_fast_ns());
	if (unlikely(cpu_ctx->rate.reload_due))
		memhop_get_sampler(cpu_ctx)->update_reloads(cpu_ctx);
}

static bool memhop_timer_is_tick_sufficient(const struct memhop_timer_state *timer)
{
	return timer->interval_ns == MEMHOP_MAX_DRAIN_INTERVAL_NS &&
	       TICK_NSEC <= MEMHOP_MAX_DRAIN_INTERVAL_NS;
}

/* At most once in PEAK_WINDOW_JIFFIES, since the busy task may only have been preempted briefly. */
static void memhop_timer_increase_interval(struct memhop_timer_state *timer)
{
	if (time_in_range(jiffies, timer->peak_reset_at,
			  timer->peak_reset_at + PEAK_WINDOW_JIFFIES))
		return;
	timer->peak_reset_at = jiffies;
	if (timer->peak_bytes < PEBS_BUFFER_SIZE / 8 &&
	    timer->interval_ns < MEMHOP_MAX_DRAIN_INTERVAL_NS)
		timer->interval_ns *= 2;
	timer->peak_bytes = 0;
}

static enum hrtimer_restart memhop_timer_handle_expiry(struct hrtimer *hrtimer)
{
	struct memhop_cpu *cpu_ctx = container_of(hrtimer, struct memhop_cpu, timer.hrtimer);

	memhop_timer_drain(cpu_ctx);
	memhop_timer_increase_interval(&cpu_ctx->timer);
	hrtimer_forward_now(hrtimer, cpu_ctx->timer.interval_ns);
	return HRTIMER_RESTART;
}

void memhop_timer_handle_switch(struct memhop_cpu *cpu_ctx, const struct task_struct *next)
{
	struct memhop_timer_state *timer = &cpu_ctx->timer;

	if (is_idle_task(next))
		hrtimer_try_to_cancel(&timer->hrtimer);
	else if (timer->interval_ns && !hrtimer_is_queued(&timer->hrtimer))
		hrtimer_start(&timer->hrtimer, timer->interval_ns, HRTIMER_MODE_REL_PINNED_HARD);
}

/* Only a tick clears use_hrtimer, so a CPU on which the tick probe never runs keeps the hrtimer. */
static noinline void memhop_timer_select_source(struct memhop_cpu *cpu_ctx)
{
	/* The hrtimer never expires on a CPU that is busy for less than the interval at a time. */
	memhop_timer_increase_interval(&cpu_ctx->timer);
	if (memhop_timer_is_tick_sufficient(&cpu_ctx->timer)) {
		cpu_ctx->use_hrtimer = false;
		hrtimer_try_to_cancel(&cpu_ctx->timer.hrtimer);
	} else {
		memhop_timer_handle_switch(cpu_ctx, current);
	}
}

void memhop_timer_handle_tick(struct memhop_cpu *cpu_ctx)
{
	if (unlikely(cpu_ctx->use_hrtimer))
		memhop_timer_select_source(cpu_ctx);
	if (!cpu_ctx->use_hrtimer)
		memhop_timer_drain(cpu_ctx);
}

void memhop_timer_init(struct memhop_cpu *cpu_ctx)
{
	hrtimer_setup(&cpu_ctx->timer.hrtimer, memhop_timer_handle_expiry, CLOCK_MONOTONIC,
		      HRTIMER_MODE_REL_PINNED_HARD);
}

/* Uses the hrtimer until a tick has been seen and is sufficient. */
void memhop_timer_start(struct memhop_cpu *cpu_ctx)
{
	cpu_ctx->timer.interval_ns = MEMHOP_MAX_DRAIN_INTERVAL_NS;
	cpu_ctx->use_hrtimer = true;
	memhop_timer_handle_switch(cpu_ctx, current);
}

void memhop_timer_stop(struct memhop_cpu *cpu_ctx)
{
	cpu_ctx->timer.interval_ns = 0;
	cpu_ctx->use_hrtimer = false;
	hrtimer_cancel(&cpu_ctx->timer.hrtimer);
}
