// SPDX-License-Identifier: GPL-2.0-only
/* The module's period controller, driven by a simulated counter in virtual time. */
#include "shim/kernel.h"

#include "kmod/budget.c"	/* NOLINT(bugprone-suspicious-include) */
#include "kmod/rate.c"	/* NOLINT(bugprone-suspicious-include) */

#include "kselftest_harness.h"

#define FULL_BUDGET	MEMHOP_MAX_BUDGET
#define SOFTWARE_NS	200	/* the simulated time to drain one record */
#define ROUND_NS	(250 * NSEC_PER_MSEC)
#define STEP_NS		(100 * NSEC_PER_USEC)

#define EXPECT_WITHIN_PERCENT(expected, value, percent) do {		\
	EXPECT_LE((expected) * (100 - (percent)) / 100, value);		\
	EXPECT_GE((expected) * (100 + (percent)) / 100, value);		\
} while (0)

/* Each test runs in its own process, and so starts with these zeroed. */
static struct memhop_config config;
static struct memhop_cpu cpu;
static struct perf_event perf_events[2];
static u64 reset_values[INTEL_PMC_MAX_GENERIC];

struct workload {
	u64 events_per_second[2];	/* of the required and the optional event */
	u64 nmi_ns;			/* the handler's time per record, or 0 for batch drains */
	u64 reader_record_ns, reader_round_ns;	/* a reader's cost per record and per round */
	u64 probes_per_step;
};

/* The required event is on counter 0, and the optional one, if any, on counter 1. */
static void start_session(struct memhop_tuning tuning, bool has_optional)
{
	shim.time_ns = NSEC_PER_SEC;
	config.sampling.has_optional = has_optional;
	config.sampling.events[1].optional = true;
	cpu.config = &config;
	cpu.nr_counters = 1 + has_optional;
	for (unsigned int i = 0; i < cpu.nr_counters; i++) {
		cpu.counters[i].spec = &config.sampling.events[i];
		cpu.counters[i].event = &perf_events[i];
		cpu.counters[i].status_bit = BIT_ULL(i);
	}
	memhop_rate_reset(&cpu, &tuning);
}

/* Makes the calls that the module makes for a batch of one record. */
static void add_record(struct memhop_counter *counter, u64 nmi_ns)
{
	counter->event_count += counter->period;
	counter->period = counter->reload_period;
	memhop_rate_add_cost(&cpu, 1, nmi_ns, SOFTWARE_NS);
	memhop_rate_adjust(&cpu, shim.time_ns);
	if (cpu.rate.reload_due)
		memhop_rate_set_reloads(&cpu, reset_values);
	if (nmi_ns)
		memhop_rate_add_nmi(&cpu, nmi_ns, 0);
}

/* Returns the number of records of all events. */
static u64 run_workload(struct workload workload, u64 duration_ms)
{
	u64 end_ns = shim.time_ns + duration_ms * NSEC_PER_MSEC;
	u64 pending_events[2] = {}, nr_records = 0, reader_ns = 0;

	while (shim.time_ns < end_ns) {
		shim.time_ns += STEP_NS;
		for (unsigned int i = 0; i < 2; i++) {
			struct memhop_counter *counter = &cpu.counters[i];

			pending_events[i] += workload.events_per_second[i] * STEP_NS / NSEC_PER_SEC;
			for (; pending_events[i] >= counter->period; nr_records++) {
				pending_events[i] -= counter->period;
				add_record(counter, workload.nmi_ns);
				reader_ns += workload.reader_record_ns;
			}
		}
		cpu.probe_count += workload.probes_per_step;
		if (shim.time_ns % ROUND_NS == 0) {
			memhop_budget_add_reader_cost(&cpu, reader_ns + workload.reader_round_ns);
			reader_ns = 0;
		}
	}
	return nr_records;
}

/* Returns the records per second after two seconds of convergence. */
static u64 measure_rate(struct workload workload)
{
	run_workload(workload, 2000);
	return run_workload(workload, 2000) / 2;
}

static void end_window(void)
{
	shim.time_ns += cpu.rate.window_ns;
	memhop_rate_adjust(&cpu, shim.time_ns);
}

TEST(tuning_merge_replaces_rate_and_period_together)
{
	struct memhop_tuning tuning = { .rate = 4000, .budget = 10000 };

	memhop_tuning_merge(&tuning, &(struct memhop_tuning){ .period = 97 });
	EXPECT_EQ(97, tuning.period);
	EXPECT_EQ(0, tuning.rate);
	EXPECT_EQ(10000, tuning.budget);

	memhop_tuning_merge(&tuning, &(struct memhop_tuning){ .budget = 5 });
	EXPECT_EQ(97, tuning.period);
	EXPECT_EQ(5, tuning.budget);
}

TEST(initial_period_avoids_countdowns_below_hardware_minimum)
{
	static const u32 cases[][2] = { { 0, 1009 }, { 1, 2 }, { 2, 2 }, { 32, 33 }, { 33, 33 } };

	for (unsigned int i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct memhop_tuning tuning = { .period = cases[i][0] };

		EXPECT_EQ(cases[i][1], memhop_rate_get_initial_period(&tuning));
	}
}

TEST(period_converges_to_requested_rate)
{
	static const u64 event_rates[] = { 1000000, 500000000, 20000000 };

	start_session((struct memhop_tuning){ .rate = 4000, .budget = 10000 }, false);
	for (unsigned int i = 0; i < ARRAY_SIZE(event_rates); i++) {
		u64 rate = measure_rate((struct workload){ { event_rates[i] } });

		EXPECT_WITHIN_PERCENT(4000, rate, 7);
		EXPECT_FALSE(cpu.rate.budget_limited);
	}
}

TEST(period_ignores_changes_within_dead_band)
{
	u32 period;

	start_session((struct memhop_tuning){ .rate = 4000, .budget = 10000 }, false);
	run_workload((struct workload){ { 4036000 } }, 1000);
	period = cpu.state.period;
	run_workload((struct workload){ { 4160000 } }, 1000);
	EXPECT_EQ(period, cpu.state.period);
}

TEST(fixed_period_is_constant_within_budget)
{
	start_session((struct memhop_tuning){ .period = 5000, .budget = 10000 }, false);
	EXPECT_EQ(2000, run_workload((struct workload){ { 10000000 } }, 1000));
	EXPECT_EQ(5000, cpu.state.period);
	EXPECT_EQ(0, cpu.state.counts[MEMHOP_BRAKED]);
}

TEST(budget_raises_fixed_period_until_workload_slows)
{
	u64 rate;

	start_session((struct memhop_tuning){ .period = 100, .budget = 10000 }, false);
	rate = measure_rate((struct workload){ { 100000000 } });
	/* 1% of a second, at 300 ns of hardware time and SOFTWARE_NS for each record. */
	EXPECT_WITHIN_PERCENT(20000, rate, 5);
	EXPECT_LT(rate, cpu.state.counts[MEMHOP_BRAKED]);

	run_workload((struct workload){ { 100000 } }, 2000);
	EXPECT_EQ(100, cpu.state.period);
	EXPECT_FALSE(cpu.rate.budget_limited);
}

TEST(overrun_is_repaid_by_later_windows)
{
	start_session((struct memhop_tuning){ .period = 100, .budget = 10000 }, false);
	/* A burst of 5 ms, which is ten times the budget of a window. */
	memhop_rate_add_cost(&cpu, 10000, false, 10000 * SOFTWARE_NS);
	cpu.counters[0].event_count = 10000 * 100;
	end_window();
	/* Half of the first windows' budget is reserved for indirect costs. */
	EXPECT_EQ(4750 * NSEC_PER_USEC, cpu.rate.overrun_ns);

	run_workload((struct workload){ { 100000000 } }, 1950);
	EXPECT_WITHIN_PERCENT(15000 * NSEC_PER_USEC, cpu.state.counts[MEMHOP_COST_NS], 3);
}

static u64 get_total_cost_ns(void)
{
	return cpu.state.counts[MEMHOP_COST_NS] + memhop_budget_get_indirect_ns(&cpu);
}

TEST(total_cost_converges_to_budget)
{
	static const struct workload workloads[] = {
		{ { 100000000 }, .reader_record_ns = 150 },
		{ { 100000000 }, .reader_record_ns = 5000 },
		{ { 100000000 }, .reader_round_ns = 1500 * NSEC_PER_USEC },
		{ { 100000000 }, .reader_record_ns = 500, .probes_per_step = 20 },
	};

	for (unsigned int i = 0; i < ARRAY_SIZE(workloads); i++) {
		u64 start_ns;

		start_session((struct memhop_tuning){ .period = 100, .budget = 10000 }, false);
		run_workload(workloads[i], 5000);
		start_ns = get_total_cost_ns();
		run_workload(workloads[i], 10000);
		EXPECT_WITHIN_PERCENT(100 * NSEC_PER_MSEC, get_total_cost_ns() - start_ns, 7);
	}
}

TEST(total_cost_stays_near_budget_when_an_idle_cpu_becomes_busy)
{
	u64 start_ns;

	start_session((struct memhop_tuning){ .period = 100, .budget = 10000 }, false);
	run_workload((struct workload){ { 1000 }, .reader_round_ns = NSEC_PER_USEC }, 1000);
	start_ns = get_total_cost_ns();
	/* The reader's cost of a record equals the drain's. */
	run_workload((struct workload){ { 100000000 }, .reader_record_ns = 500 }, 500);
	EXPECT_WITHIN_PERCENT(5 * NSEC_PER_MSEC, get_total_cost_ns() - start_ns, 15);
}

TEST(indirect_cost_within_budget_leaves_rate_unchanged)
{
	start_session((struct memhop_tuning){ .rate = 4000, .budget = 10000 }, false);
	EXPECT_WITHIN_PERCENT(4000, measure_rate((struct workload){
		{ 100000000 }, .reader_record_ns = 500, .reader_round_ns = 500 * NSEC_PER_USEC,
	}), 7);
	EXPECT_FALSE(cpu.rate.budget_limited);
}

TEST(fixed_cost_above_budget_does_not_stop_sampling)
{
	struct workload workload = { { 100000000 }, .reader_round_ns = 20 * NSEC_PER_MSEC };

	start_session((struct memhop_tuning){ .rate = 4000, .budget = 10000 }, false);
	/* A sixteenth of 1% of a second, at 500 ns for each record. */
	EXPECT_WITHIN_PERCENT(1250, measure_rate(workload), 10);

	workload.reader_round_ns = NSEC_PER_USEC;
	run_workload(workload, 1000);
	EXPECT_WITHIN_PERCENT(4000, measure_rate(workload), 7);
}

TEST(full_budget_ignores_indirect_cost)
{
	start_session((struct memhop_tuning){ .period = 5000, .budget = FULL_BUDGET }, false);
	EXPECT_EQ(200000, measure_rate((struct workload){
		{ 1000000000 }, .reader_round_ns = ROUND_NS,
	}));
}

TEST(idle_window_decreases_period_at_most_eightfold)
{
	start_session((struct memhop_tuning){ .rate = 4000, .budget = 10000 }, false);
	end_window();
	EXPECT_EQ(1009 / 8, cpu.state.period);
	end_window();
	EXPECT_EQ(37, cpu.state.period);
	end_window();
	EXPECT_EQ(37, cpu.state.period);
}

TEST(optional_event_has_separate_period)
{
	start_session((struct memhop_tuning){ .rate = 4000, .budget = 10000 }, true);
	run_workload((struct workload){ { 4000000, 400000000 } }, 2000);
	EXPECT_WITHIN_PERCENT(1000, cpu.counters[0].reload_period, 7);
	EXPECT_WITHIN_PERCENT(100000, cpu.counters[1].reload_period, 7);
}

TEST(nmi_limit_caps_interrupt_rate)
{
	u64 rate;

	start_session((struct memhop_tuning){ .period = 100, .budget = FULL_BUDGET }, false);
	rate = measure_rate((struct workload){ { 100000000 }, .nmi_ns = 1000 });
	EXPECT_GE(100000, rate);
	EXPECT_LE(50000, rate);
}

TEST(nmi_limit_caps_handler_time_at_half)
{
	u64 rate;

	start_session((struct memhop_tuning){ .period = 100, .budget = FULL_BUDGET }, false);
	rate = measure_rate((struct workload){ { 100000000 }, .nmi_ns = 50000 });
	EXPECT_GE(10000, rate);
	EXPECT_LE(5000, rate);
}

TEST(single_slow_nmi_counts_as_minimum_spacing)
{
	start_session((struct memhop_tuning){ .period = 100, .budget = FULL_BUDGET }, false);
	memhop_rate_add_nmi(&cpu, 1000, 0);
	memhop_rate_add_nmi(&cpu, 400000, 0);
	EXPECT_EQ(2 * 10000, cpu.rate.usage.nmi_spacing_ns);
	memhop_rate_add_nmi(&cpu, 400000, 0);
	EXPECT_EQ(2 * 10000 + 800000, cpu.rate.usage.nmi_spacing_ns);
}

TEST(cost_includes_interrupts_and_caps_software_time)
{
	start_session((struct memhop_tuning){ .period = 100, .budget = FULL_BUDGET }, false);
	memhop_rate_add_cost(&cpu, 2, false, NSEC_PER_SEC);
	EXPECT_EQ(2 * 10300, cpu.state.counts[MEMHOP_COST_NS]);
	memhop_rate_add_cost(&cpu, 1, true, 50);
	EXPECT_EQ(2 * 10300 + 1850, cpu.state.counts[MEMHOP_COST_NS]);
}

TEST(nested_adjustment_leaves_period_unchanged)
{
	start_session((struct memhop_tuning){ .rate = 4000, .budget = 10000 }, false);
	cpu.rate.updating = true;
	end_window();
	EXPECT_EQ(1009, cpu.state.period);
}

TEST(dither_is_bounded_and_unbiased)
{
	u64 sum = 0, shortest = U64_MAX, longest = 0;

	start_session((struct memhop_tuning){ .period = 3200, .budget = FULL_BUDGET }, false);
	for (unsigned int i = 0; i < 100000; i++) {
		u64 period;

		memhop_rate_set_reloads(&cpu, reset_values);
		period = perf_events[0].sample_period + 1;
		ASSERT_EQ(BIT_ULL(48) - (period - 1), reset_values[0]);
		sum += period;
		shortest = min(shortest, period);
		longest = max(longest, period);
	}
	EXPECT_EQ(3100, shortest);
	EXPECT_EQ(3300, longest);
	EXPECT_EQ(3200, (sum + 50000) / 100000);
}

TEST(dither_keeps_countdown_above_erratum_minimum)
{
	for (u32 period = 33; period <= 34; period++) {
		start_session((struct memhop_tuning){ .period = period, .budget = 10000 }, false);
		for (unsigned int i = 0; i < 1000; i++) {
			memhop_rate_set_reloads(&cpu, NULL);
			ASSERT_LE(32, perf_events[0].sample_period);
		}
	}
}

TEST(reload_skips_descheduled_counter)
{
	start_session((struct memhop_tuning){ .period = 20, .budget = 10000 }, true);
	cpu.counters[0].status_bit = 0;
	cpu.counters[1].status_bit = BIT_ULL(3);
	memhop_rate_set_reloads(&cpu, reset_values);
	EXPECT_EQ(0, perf_events[0].sample_period);
	EXPECT_EQ(0, reset_values[0]);
	EXPECT_EQ(BIT_ULL(48) - 19, reset_values[3]);
}

TEST_HARNESS_MAIN
