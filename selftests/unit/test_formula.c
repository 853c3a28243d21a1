// SPDX-License-Identifier: GPL-2.0-only
/* The formula evaluator, and the formulas of every metric on every generation. */
#include <math.h>
#include <string.h>

#include "count/event-groups.h"
#include "count/formula.h"
#include "cpu/name-match.h"

#include "kselftest_harness.h"

/* Appends each name and a space to @names, if that is not NULL. */
static double resolve_test_name(const char *name, void *names)
{
	if (names)
		sprintf((char *)names + strlen(names), "%s ", name);
	if (!strcmp(name, "minimum"))
		return 7;
	return !strcmp(name, "L2_HIT") ? 30 : 0;
}

static bool is_close(double expected, double actual)
{
	return isnan(expected) ? isnan(actual) : fabs(actual - expected) < 0.000001;
}

#define EXPECT_FORMULA(expected, text) do {					\
	double actual = formula_evaluate(text, resolve_test_name, NULL);	\
										\
	EXPECT_TRUE(is_close(expected, actual))					\
		TH_LOG("%s is %g", text, actual);				\
} while (0)

TEST(formula_follows_precedence_and_left_associativity)
{
	EXPECT_FORMULA(14, "2 + 3 * 4");
	EXPECT_FORMULA(20, "(2 + 3) * 4");
	EXPECT_FORMULA(5, "10 - 3 - 2");
	EXPECT_FORMULA(2, "24 / 4 / 3");
	EXPECT_FORMULA(18, "24/4*3");
	EXPECT_FORMULA(87, "43.5 * 2");
}

TEST(formula_supports_nested_min_and_max)
{
	EXPECT_FORMULA(3, "min(1 + 2, 2 * 2)");
	EXPECT_FORMULA(0, "max(min(L2_HIT, 5) - 6, 0)");
	EXPECT_FORMULA(31, "max(L2_HIT, minimum) + 1");
}

TEST(formula_resolves_every_name_in_order)
{
	char names[64] = "";

	formula_evaluate("0 * minimum + min(L2_HIT, zero) / L2_HIT", resolve_test_name, names);
	EXPECT_STREQ("minimum L2_HIT zero L2_HIT ", names);
}

TEST(formula_division_by_zero_gives_nan)
{
	EXPECT_FORMULA(NAN, "L2_HIT / zero");
	EXPECT_FORMULA(NAN, "1 + 100 * zero / zero");
}

TEST(formula_ignores_nan_in_min_max_and_product_with_zero)
{
	EXPECT_FORMULA(1, "min(zero / zero, 1)");
	EXPECT_FORMULA(2, "max(2, zero / zero)");
	EXPECT_FORMULA(0, "zero * (1 / zero)");
	EXPECT_FORMULA(0, "(1 / zero) * zero");
}

/* Gives each event of each metric a counter, as if no two events could be grouped. */
static void assign_counters(struct counter_schedule *schedule, double count)
{
	for (unsigned int index = 0; index < schedule->nr_metrics; index++) {
		struct metric_events *entry = &schedule->metrics[index];

		for (unsigned int i = 0; i < entry->nr_events; i++) {
			entry->counter_indices[i] = schedule->counters.count;
			schedule->counters.list[schedule->counters.count++] = (struct counter){
				.name = entry->events[i]->alias, .count = count, .coverage = 1
			};
		}
	}
}

static void set_counter(struct counter_schedule *schedule, const char *alias, double count,
			double coverage)
{
	for (unsigned int i = 0; i < schedule->counters.count; i++) {
		if (!strcmp(schedule->counters.list[i].name, alias)) {
			schedule->counters.list[i].count = count;
			schedule->counters.list[i].coverage = coverage;
		}
	}
}

/* schedule_add_metric() aborts if a formula refers to an event or metric that @gen lacks. */
TEST(metric_is_finite_on_every_generation)
{
	unsigned int evaluated_count = 0;

	for_each_generation(gen, ALL_GENS) {
		for (const struct metric *metric = metrics; metric->name; metric++) {
			const struct formula *formula = metric_find_formula(metric, gen);
			struct counter_schedule schedule = { .gen = gen, .tsc_ghz = 2 };
			double number;

			ASSERT_LT(metric - metrics, MAX_METRICS);
			if (!formula || !formula->text)
				continue;
			schedule_add_metric(&schedule, metric);
			assign_counters(&schedule, 1000);
			number = schedule_evaluate_metric(&schedule, metric).number;
			EXPECT_TRUE(isfinite(number) && number >= 0)
				TH_LOG("%s is %g on %s", metric->name, number, gen->id);
			evaluated_count++;
		}
	}
	EXPECT_GT(evaluated_count, 30 * NR_GENERATIONS);
}

TEST(metric_has_minimum_coverage_of_its_dependencies)
{
	struct counter_schedule schedule = { .gen = generation_find_by_name("skx") };
	const struct metric *metric = metric_find("remote_pct");
	struct metric_value value;

	schedule_add_metric(&schedule, metric);
	assign_counters(&schedule, 0);
	set_counter(&schedule, "READS_LOCAL_DRAM", 500, 0.5);
	set_counter(&schedule, "READS_REMOTE_DRAM", 150, 0.5);
	set_counter(&schedule, "RFOS_LOCAL_DRAM", 300, 0.25);
	set_counter(&schedule, "RFOS_REMOTE_DRAM", 50, 0.75);
	value = schedule_evaluate_metric(&schedule, metric);
	EXPECT_TRUE(is_close(20, value.number));
	EXPECT_TRUE(is_close(0.25, value.coverage));
}

TEST(dram_bound_parts_sum_to_dram_bound)
{
	static const char *const parts[] = { "dram_local_pct", "dram_remote_pct",
					     "remote_cache_pct" };

	for_each_generation(gen, GENS_FROM(SNB)) {
		struct counter_schedule schedule = { .gen = gen, .tsc_ghz = 2 };
		double remainder;

		for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
			schedule_add_metric(&schedule, metric_find(parts[i]));
		assign_counters(&schedule, 1000);
		set_counter(&schedule, "CYCLES", 4000, 1);
		remainder =
			schedule_evaluate_metric(&schedule, metric_find("dram_bound_pct")).number;
		EXPECT_TRUE(remainder > 20);
		for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
			remainder -=
				schedule_evaluate_metric(&schedule, metric_find(parts[i])).number;
		EXPECT_TRUE(is_close(0, remainder))
			TH_LOG("%g remains on %s", remainder, gen->id);
	}
}

TEST_HARNESS_MAIN
