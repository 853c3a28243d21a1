// SPDX-License-Identifier: GPL-2.0-only
/*
 * The fallback sampler, for a CPU on which pebs.c cannot read the records. perf takes an interrupt
 * for each record, decodes it and calls the event's overflow handler.
 */
#include "batch.h"
#include "overflow.h"
#include "perf_internal.h"
#include "rate.h"

static void memhop_overflow_add_sample(struct perf_event *event, struct perf_sample_data *data,
				       struct pt_regs *regs)
{
	struct memhop_cpu *cpu_ctx = memhop_perf_get_handler_context(event);
	const u64 ip = regs->ip, addr = memhop_perf_get_sample_addr(data), no_source = 0;
	const u64 latency = memhop_perf_get_sample_latency(data);
	const struct memhop_raw_sample raw = {
		.ip = &ip,
		.addr = &addr,
		.source = &no_source,
		.latency = &latency,
	};
	struct memhop_counter *counter;
	struct memhop_batch batch;

	memhop_sampler_count_throttle(cpu_ctx, event);
	memhop_batch_begin(cpu_ctx, &batch, false);
	memhop_batch_set_perf_source(cpu_ctx, memhop_perf_get_sample_source(data));
	memhop_for_each_counter(counter, cpu_ctx) {
		if (counter->event != event)
			continue;
		memhop_batch_add(cpu_ctx, &batch, counter, &raw);
		counter->saved_left = MEMHOP_NOT_SAVED;	/* perf starts a new countdown */
	}
	memhop_batch_end(cpu_ctx, &batch, true);
}

/* No record is buffered and perf reloads the counters, so the periods can change at any time. */
static void memhop_overflow_update_reloads(struct memhop_cpu *cpu_ctx)
{
	if (cpu_ctx->rate.reload_due)
		memhop_rate_set_reloads(cpu_ctx, NULL);
}

static enum memhop_delivery memhop_overflow_attach(struct memhop_cpu *cpu_ctx)
{
	return 0;
}

/* perf manages the debug store, so there is no buffer or threshold to maintain. */
static void memhop_overflow_do_nothing(struct memhop_cpu *cpu_ctx)
{
}

static void memhop_overflow_ignore_pebs_enable(struct memhop_cpu *cpu_ctx, u64 value)
{
}

const struct memhop_sampler_ops memhop_overflow_sampler = {
	.sample_type		= PERF_SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_DATA_SRC,
	.wakeup_events		= 1,
	.handle_overflow	= memhop_overflow_add_sample,
	.attach			= memhop_overflow_attach,
	.detach			= memhop_overflow_do_nothing,
	.drain			= memhop_overflow_do_nothing,
	.update_reloads		= memhop_overflow_update_reloads,
	.handle_pmu_disable	= memhop_overflow_update_reloads,
	.handle_pmu_enable	= memhop_overflow_do_nothing,
	.handle_pebs_enable	= memhop_overflow_ignore_pebs_enable,
};
