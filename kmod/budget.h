/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef MEMHOP_BUDGET_H
#define MEMHOP_BUDGET_H

#include "cpu.h"

/* An estimate for one call of a probe that has nothing to drain. Timing it would cost more. */
#define MEMHOP_PROBE_NS	25

/* Any context. */
static inline void memhop_budget_add_reader_cost(struct memhop_cpu *cpu_ctx, u64 cost_ns)
{
	atomic64_add(cost_ns, &cpu_ctx->reader_cost_ns);
}

/* Any context. Returns the cost of the probes and the readers since the module was loaded. */
static inline u64 memhop_budget_get_indirect_ns(const struct memhop_cpu *cpu_ctx)
{
	return READ_ONCE(cpu_ctx->probe_count) * MEMHOP_PROBE_NS +
	       atomic64_read(&cpu_ctx->reader_cost_ns);
}

/* Returns the cost that @budget_ppm allows in @duration_ns. It is a divisor, so never 0. */
static inline u64 memhop_budget_get_allowed_ns(u32 budget_ppm, u64 duration_ns)
{
	return mul_u64_u64_div_u64(duration_ns, budget_ppm, MEMHOP_MAX_BUDGET) ?: 1;
}

/* These two are for rate.c, which serializes them. They set cpu_ctx->budget.drain_ppm. */
void memhop_budget_reset(struct memhop_cpu *cpu_ctx, u64 now_ns);
void memhop_budget_update(struct memhop_cpu *cpu_ctx, u64 now_ns);

#endif
