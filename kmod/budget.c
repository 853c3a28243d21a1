// SPDX-License-Identifier: GPL-2.0-only
/*
 * Divides a CPU's budget between its drains, which the period controller limits directly, and its
 * indirect costs: the probes, the stream threads and the readers.
 *
 * The readers' costs arrive once a round, and only a part of them is proportional to the samples.
 * Within the budget, the drains get what the indirect costs have left. Above it, both are assumed
 * to shrink in proportion. Either rule converges on a total that equals the budget.
 */
#include <linux/ktime.h>

#include "budget.h"

/* An interval ends when a reader's cost arrives, so that it covers whole rounds. */
#define MIN_INTERVAL_NS		(200 * NSEC_PER_MSEC)
#define MAX_INTERVAL_NS		NSEC_PER_SEC

/* Fewer samples do not reduce a fixed cost, so it must not stop the sampling. */
#define MIN_DRAIN_DIVISOR	16
#define MAX_DEBT_INTERVAL_NS	(2 * NSEC_PER_SEC)

/*
 * The readers' cost of additional samples is unknown until it arrives. So the drains get at most
 * this fraction of the budget more than they used in the previous interval.
 */
#define STEP_DIVISOR		2

static void memhop_budget_start_interval(struct memhop_cpu *cpu_ctx, u64 now_ns, u64 indirect_ns,
					 u64 drain_ppm)
{
	struct memhop_budget_state *budget = &cpu_ctx->budget;
	u32 total_ppm = cpu_ctx->rate.tuning.budget;
	u32 min_ppm = DIV_ROUND_UP(total_ppm, MIN_DRAIN_DIVISOR);

	budget->start_ns = now_ns;
	budget->start_drain_ns = cpu_ctx->rate.usage.cost_ns;
	budget->start_indirect_ns = indirect_ns;
	if (total_ppm == MEMHOP_MAX_BUDGET)
		budget->drain_ppm = total_ppm;
	else
		budget->drain_ppm = max_t(u64, drain_ppm, min_ppm);
}

void memhop_budget_reset(struct memhop_cpu *cpu_ctx, u64 now_ns)
{
	cpu_ctx->budget.debt_ns = 0;
	memhop_budget_start_interval(cpu_ctx, now_ns, memhop_budget_get_indirect_ns(cpu_ctx),
				     cpu_ctx->rate.tuning.budget / STEP_DIVISOR);
}

void memhop_budget_update(struct memhop_cpu *cpu_ctx, u64 now_ns)
{
	struct memhop_budget_state *budget = &cpu_ctx->budget;
	u64 reader_ns = atomic64_read(&cpu_ctx->reader_cost_ns);
	u64 duration_ns = now_ns - budget->start_ns, total_ppm = cpu_ctx->rate.tuning.budget;
	u64 total_indirect_ns, indirect_ns, drain_ns, cost_ns, allowed_ns, max_debt_ns;
	u64 drain_ppm, used_ppm;
	bool has_reader_cost = reader_ns != budget->seen_reader_ns;

	budget->seen_reader_ns = reader_ns;
	if ((s64)duration_ns < (s64)(has_reader_cost ? MIN_INTERVAL_NS : MAX_INTERVAL_NS))
		return;

	total_indirect_ns = memhop_budget_get_indirect_ns(cpu_ctx);
	indirect_ns = total_indirect_ns - budget->start_indirect_ns;
	drain_ns = cpu_ctx->rate.usage.cost_ns - budget->start_drain_ns;
	cost_ns = drain_ns + indirect_ns;
	allowed_ns = memhop_budget_get_allowed_ns(total_ppm, duration_ns);
	max_debt_ns = memhop_budget_get_allowed_ns(total_ppm, MAX_DEBT_INTERVAL_NS);

	budget->debt_ns += cost_ns;
	budget->debt_ns -= min(budget->debt_ns, allowed_ns);
	budget->debt_ns = min(budget->debt_ns, max_debt_ns);
	used_ppm = mul_u64_u64_div_u64(total_ppm, drain_ns, allowed_ns);
	drain_ppm = total_ppm -
		    mul_u64_u64_div_u64(total_ppm, indirect_ns, max(allowed_ns, cost_ns));
	drain_ppm = min(drain_ppm, used_ppm + total_ppm / STEP_DIVISOR);
	drain_ppm = mul_u64_u64_div_u64(drain_ppm, allowed_ns, allowed_ns + budget->debt_ns);
	memhop_budget_start_interval(cpu_ctx, now_ns, total_indirect_ns, drain_ppm);
}
