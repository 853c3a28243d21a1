// SPDX-License-Identifier: GPL-2.0-only
/*
 * The period controller of one CPU. It approaches the requested rate or period, and stays within
 * the budget and the NMI limit.
 *
 * perf_event_period() sleeps, interrupts the CPU and discards the countdown. Writing the value that
 * the hardware reloads does none of that: the countdown in progress is unchanged, so the weight of
 * every sample is the number of events that it represents.
 */
#include <linux/ktime.h>

#include "budget.h"
#include "perf_internal.h"
#include "rate.h"

/* The cost of a record beyond the measurable time. docs/performance.md gives the sources. */
#define RECORD_NS	300
#define INTERRUPT_NS	1500

/* Time per record above this is attributed to a hypervisor or the firmware. */
#define MAX_SOFTWARE_NS	10000

/* The NMI limit, which applies at any budget: 100,000 NMIs a second, and half of the CPU time. */
#define MIN_NMI_SPACING_NS	(10 * NSEC_PER_USEC)
#define NMI_BURST_NS		(2 * NSEC_PER_MSEC)
#define MAX_NMI_SPACING_NS	(NMI_BURST_NS / 2)	/* so one NMI never exceeds the limit */

#define MIN_WINDOW_NS		(50 * NSEC_PER_MSEC)
#define MIN_EXPECTED_RECORDS	16	/* per window; a low rate gets a longer window */
#define MIN_BURST_RECORDS	128
#define MAX_DECREASE_FACTOR	8	/* per window, so that a pause leaves no tiny period */
#define INITIAL_PERIOD		1009
#define MIN_PERIOD		37
#define ERRATUM_PERIOD		32	/* the minimum countdown of Nehalem and Haswell */
#define MIN_DITHERED_PERIOD	(ERRATUM_PERIOD + 2)

/* A linear congruential generator is sufficient for the dither. */
#define LCG_MULTIPLIER	1664525
#define LCG_INCREMENT	1013904223

#define COUNTER_MASK	GENMASK_ULL(MEMHOP_COUNTER_SIGN_BIT, 0)

/* The measurements of the window that has ended, which apply to each group of events. */
struct memhop_window {
	u64 duration_us;
	u64 budget_ns;		/* the cost that the budget allows in @duration_us */
	u64 record_ns;		/* the cost of one record, times the number of groups */
	u64 nmi_spacing_ns;	/* the NMI spacing per record, times the number of groups */
	bool over_nmi_limit;
};

void memhop_tuning_merge(struct memhop_tuning *tuning, const struct memhop_tuning *request)
{
	if (request->period || request->rate) {
		tuning->period = request->period;
		tuning->rate = request->rate;
	}
	if (request->budget)
		tuning->budget = request->budget;
}

/* A CPU's minimum period is 1 or 32, and the countdown for that period would be below it. */
static u32 memhop_rate_round_period(u32 period)
{
	return period == 1 || period == ERRATUM_PERIOD ? period + 1 : period;
}

/* The controller never shortens a countdown in progress, so the first one must be short. */
u32 memhop_rate_get_initial_period(const struct memhop_tuning *tuning)
{
	return memhop_rate_round_period(tuning->period ?: INITIAL_PERIOD);
}

static u64 memhop_rate_get_budget_ns(const struct memhop_cpu *cpu_ctx, u64 duration_ns)
{
	return memhop_budget_get_allowed_ns(cpu_ctx->budget.drain_ppm, duration_ns);
}

static unsigned int memhop_rate_count_groups(const struct memhop_cpu *cpu_ctx)
{
	return 1 + cpu_ctx->config->sampling.has_optional;
}

void memhop_rate_reset(struct memhop_cpu *cpu_ctx, const struct memhop_tuning *tuning)
{
	u32 period = memhop_rate_get_initial_period(tuning);
	struct memhop_rate_state *rate = &cpu_ctx->rate;
	u64 budget_max_rate = (u64)tuning->budget * NSEC_PER_USEC / (2 * RECORD_NS);
	u64 expected_rate = clamp_t(u64, budget_max_rate, 1, tuning->rate ?: U32_MAX);
	u64 burst_records = max_t(u64, MIN_BURST_RECORDS,
				  2 * expected_rate * MIN_WINDOW_NS / NSEC_PER_SEC);
	unsigned int i;

	/* A drain in an NMI must not update the periods from partly written state. */
	WRITE_ONCE(rate->updating, true);
	barrier();
	rate->tuning = *tuning;
	rate->window_ns = max_t(u64, MIN_WINDOW_NS,
				MIN_EXPECTED_RECORDS * NSEC_PER_SEC / expected_rate);
	rate->overrun_ns = 0;
	if (tuning->rate)
		rate->max_window_records = burst_records * memhop_rate_count_groups(cpu_ctx);
	else
		rate->max_window_records = U32_MAX;
	rate->window_start_ns = ktime_get_mono_fast_ns();
	memhop_budget_reset(cpu_ctx, rate->window_start_ns);
	rate->window_budget_ns = memhop_rate_get_budget_ns(cpu_ctx, rate->window_ns);
	rate->adjusted_at = jiffies;
	rate->start_usage = rate->usage;
	rate->budget_limited = false;
	rate->reload_due = false;
	rate->groups[0] = (struct memhop_period_state){ .period = period };
	rate->groups[1] = rate->groups[0];
	/* Not get_random_u32(), which may sleep under PREEMPT_RT. */
	rate->dither_seed = rate->window_start_ns;

	cpu_ctx->state.period = period;
	for (i = 0; i < MEMHOP_MAX_EVENTS; i++) {
		struct memhop_counter *counter = &cpu_ctx->counters[i];

		counter->period = period;
		counter->reload_period = period;
		counter->event_count = 0;
		counter->saved_left = MEMHOP_NOT_SAVED;
	}
	barrier();
	WRITE_ONCE(rate->updating, false);
}

/* @interrupted: each record cost an interrupt. @software_ns: the measured time of the batch. */
void memhop_rate_add_cost(struct memhop_cpu *cpu_ctx, u32 nr_records, bool interrupted,
			  u64 software_ns)
{
	struct memhop_usage *usage = &cpu_ctx->rate.usage;

	usage->records += nr_records;
	usage->cost_ns += min_t(u64, software_ns, (u64)nr_records * MAX_SOFTWARE_NS) +
			  (u64)nr_records * (interrupted ? RECORD_NS + INTERRUPT_NS : RECORD_NS);
	cpu_ctx->state.counts[MEMHOP_COST_NS] = usage->cost_ns;
	if (cpu_ctx->rate.budget_limited)
		cpu_ctx->state.counts[MEMHOP_BRAKED] += nr_records;
}

/**
 * memhop_rate_add_nmi() - count the NMI of a record toward the NMI limit
 * @cpu_ctx: this CPU
 * @handler_ns: the measured time for which the handler had the PMU stopped
 * @saturated_ns: the time since the last NMI if the NMI's own events fill the period, else 0
 */
void memhop_rate_add_nmi(struct memhop_cpu *cpu_ctx, u64 handler_ns, u64 saturated_ns)
{
	struct memhop_rate_state *rate = &cpu_ctx->rate;
	/* A single slow handler is attributed to a hypervisor or the firmware. */
	u64 busy_ns = max(min_t(u64, handler_ns, rate->last_handler_ns), saturated_ns);
	u64 spacing_ns = clamp_t(u64, 2 * busy_ns, MIN_NMI_SPACING_NS, MAX_NMI_SPACING_NS);

	rate->last_handler_ns = min_t(u64, handler_ns, U32_MAX);
	rate->usage.nmi_spacing_ns += spacing_ns;
	rate->nmi_due_ns = max(rate->nmi_due_ns, ktime_get_mono_fast_ns()) + spacing_ns;
}

/* A leaky bucket, so that an idle start of a window does not allow a burst at its end. */
static bool memhop_rate_exceeds_nmi_limit(const struct memhop_rate_state *rate, u64 now_ns)
{
	return rate->nmi_due_ns > now_ns + NMI_BURST_NS;
}

/* Returns the period for the requested period or rate, given @nr_events in @window. */
static u64 memhop_rate_get_target_period(const struct memhop_rate_state *rate,
					 const struct memhop_period_state *group,
					 const struct memhop_window *window, u64 nr_events)
{
	u64 period = group->period, target;

	if (rate->tuning.period)
		return memhop_rate_round_period(rate->tuning.period);

	target = max3(nr_events * USEC_PER_SEC / (window->duration_us * rate->tuning.rate),
		      period / MAX_DECREASE_FACTOR, (u64)MIN_PERIOD);
	/* A dead band of 1/16 keeps the period constant under a steady workload. */
	if (!group->budget_limited && target > period - period / 16 &&
	    target < period + period / 16)
		return period;
	return target;
}

/* Returns the shortest period that the budget and the NMI limit allow. */
static u64 memhop_rate_get_min_period(const struct memhop_rate_state *rate,
				      const struct memhop_period_state *group,
				      const struct memhop_window *window, u64 nr_events)
{
	u64 budget_min_period = DIV_ROUND_UP(nr_events * window->record_ns, window->budget_ns);
	u64 nmi_min_period = DIV_ROUND_UP(nr_events * window->nmi_spacing_ns,
					  window->duration_us * NSEC_PER_USEC);
	u64 min_period = max(budget_min_period, nmi_min_period), period = group->period;

	if (window->over_nmi_limit)
		return max(min_period, 2 * period);
	/* Do not decrease the period while the overrun exceeds the budget of a whole window. */
	if (rate->overrun_ns > rate->window_budget_ns)
		return max(min_period, period);
	if (group->budget_limited)
		return max(min_period, period / MAX_DECREASE_FACTOR);
	return min_period;
}

static void memhop_rate_update_period(struct memhop_cpu *cpu_ctx, bool optional,
				      const struct memhop_window *window)
{
	struct memhop_rate_state *rate = &cpu_ctx->rate;
	struct memhop_period_state *group = &rate->groups[optional];
	u64 event_count = 0, nr_events, target, min_period;
	const struct memhop_counter *counter;

	memhop_for_each_counter(counter, cpu_ctx)
		if (counter->spec->optional == optional)
			event_count += counter->event_count;
	/* In a window without a record, one period is an upper bound on the number of events. */
	nr_events = (event_count - group->start_event_count) ?: group->period;
	group->start_event_count = event_count;

	target = memhop_rate_get_target_period(rate, group, window, nr_events);
	min_period = memhop_rate_get_min_period(rate, group, window, nr_events);
	group->budget_limited = min_period > target;
	group->period = memhop_rate_round_period(min_t(u64, max(target, min_period),
						       MEMHOP_MAX_PERIOD));
}

static noinline void memhop_rate_end_window(struct memhop_cpu *cpu_ctx, u64 now_ns)
{
	unsigned int nr_groups = memhop_rate_count_groups(cpu_ctx), i;
	struct memhop_rate_state *rate = &cpu_ctx->rate;
	const struct memhop_usage usage = rate->usage;
	u64 nr_records = (usage.records - rate->start_usage.records) ?: 1;
	u64 cost_ns = usage.cost_ns - rate->start_usage.cost_ns;
	u64 nmi_spacing_ns = usage.nmi_spacing_ns - rate->start_usage.nmi_spacing_ns;
	u64 total_cost_ns = rate->overrun_ns + cost_ns;
	u64 duration_ns = max_t(u64, now_ns - rate->window_start_ns, NSEC_PER_USEC);
	struct memhop_window window = {
		.duration_us = duration_ns / NSEC_PER_USEC,
		.record_ns = cost_ns / nr_records * nr_groups,
		.nmi_spacing_ns = nmi_spacing_ns / nr_records * nr_groups,
		.over_nmi_limit = memhop_rate_exceeds_nmi_limit(rate, now_ns),
	};

	rate->overrun_ns = total_cost_ns -
			   min(total_cost_ns, memhop_rate_get_budget_ns(cpu_ctx, duration_ns));
	memhop_budget_update(cpu_ctx, now_ns);
	rate->window_budget_ns = memhop_rate_get_budget_ns(cpu_ctx, rate->window_ns);
	window.budget_ns = memhop_rate_get_budget_ns(cpu_ctx, duration_ns);
	/* If overrun_ns exceeds a quarter of window_budget_ns, halve the target cost. */
	if (rate->overrun_ns > rate->window_budget_ns / 4)
		window.budget_ns = DIV_ROUND_UP(window.budget_ns, 2);
	for (i = 0; i < nr_groups; i++)
		memhop_rate_update_period(cpu_ctx, i, &window);

	rate->budget_limited = rate->groups[0].budget_limited || rate->groups[1].budget_limited;
	cpu_ctx->state.period = rate->groups[0].period;
	rate->start_usage = usage;
	rate->window_start_ns = now_ns;
	/* Otherwise each doubling of the period would allow a whole new burst. */
	rate->nmi_due_ns = min(rate->nmi_due_ns, now_ns + NMI_BURST_NS / 2);
}

static bool memhop_rate_is_window_complete(const struct memhop_rate_state *rate, u64 now_ns)
{
	return (s64)(now_ns - rate->window_start_ns) >= (s64)rate->window_ns ||
	       memhop_rate_exceeds_nmi_limit(rate, now_ns) ||
	       rate->usage.records - rate->start_usage.records >= rate->max_window_records ||
	       rate->usage.cost_ns - rate->start_usage.cost_ns >= rate->window_budget_ns;
}

/* Updates the periods at the end of a window. Sets reload_due then, and once a tick for dither. */
void memhop_rate_adjust(struct memhop_cpu *cpu_ctx, u64 now_ns)
{
	struct memhop_rate_state *rate = &cpu_ctx->rate;

	/* A drain in an NMI may interrupt the update that the tick has started. */
	if (unlikely(memhop_rate_is_window_complete(rate, now_ns)) && !rate->updating) {
		WRITE_ONCE(rate->updating, true);
		barrier();
		memhop_rate_end_window(cpu_ctx, now_ns);
		barrier();
		WRITE_ONCE(rate->updating, false);
	} else if (!time_after(jiffies, rate->adjusted_at)) {
		return;
	}
	rate->adjusted_at = jiffies;
	rate->reload_due = true;
}

/*
 * A constant period would alias with a loop whose length has a common factor with it. So each
 * reload value has a uniformly distributed offset of up to 1/32 of @period in either direction.
 */
static u32 memhop_rate_dither_period(const struct memhop_rate_state *rate, u32 period)
{
	u32 max_offset = period < MIN_DITHERED_PERIOD ? 0 : period / 32;

	return period - max_offset + reciprocal_scale(rate->dither_seed, 2 * max_offset + 1);
}

/**
 * memhop_rate_set_reloads() - apply the periods to the countdowns that start from now on
 * @cpu_ctx: this CPU, on which the caller has drained every record of the old periods
 * @reset_values: the hardware's auto-reload values by counter index, or NULL if perf sets them
 */
void memhop_rate_set_reloads(struct memhop_cpu *cpu_ctx, u64 *reset_values)
{
	struct memhop_rate_state *rate = &cpu_ctx->rate;
	struct memhop_counter *counter;

	rate->reload_due = false;
	rate->dither_seed = rate->dither_seed * LCG_MULTIPLIER + LCG_INCREMENT;
	memhop_for_each_counter(counter, cpu_ctx) {
		u64 status_bit = READ_ONCE(counter->status_bit);	/* an NMI may clear it */
		u32 period, countdown;

		if (!status_bit)
			continue;
		period = rate->groups[counter->spec->optional].period;
		counter->reload_period = period;
		countdown = memhop_rate_get_countdown(memhop_rate_dither_period(rate, period));
		memhop_perf_set_sample_period(counter->event, countdown);
		if (reset_values)
			reset_values[__ffs(status_bit)] = -(u64)countdown & COUNTER_MASK;
	}
}
