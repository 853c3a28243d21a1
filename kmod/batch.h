/* SPDX-License-Identifier: GPL-2.0-only */
/* Converts the records of one task to samples in the queues. Interrupts are off throughout. */
#ifndef MEMHOP_BATCH_H
#define MEMHOP_BATCH_H

#include "pagewalk.h"
#include "queue.h"
#include "sampler.h"

/* The records are decoded once, into the CPU's run buffer, and copied to each queue from there. */
struct memhop_batch {
	struct memhop_row *row;		/* the next one to be written */
	struct memhop_row *limit;	/* equals @row if no queue accepts the samples */
	u32 nr_records;			/* before those in the run buffer */
	bool is_accepted;		/* by any queue */
	u64 start_ns, start_tsc;	/* the same instant on both clocks */
	u64 tsc_mult;
	u64 age_ns;			/* of the previous row, at @start_ns */
	struct memhop_walk_cache walk_cache;
};

void memhop_batch_begin(struct memhop_cpu *cpu_ctx, struct memhop_batch *batch, bool task_unknown);
struct memhop_row *memhop_batch_restart_run(struct memhop_cpu *cpu_ctx, struct memhop_batch *batch);
void memhop_batch_end(struct memhop_cpu *cpu_ctx, struct memhop_batch *batch, bool interrupted);
void memhop_batch_deliver_deferred(struct memhop_cpu *cpu_ctx);

/* Reports the user pages and mappings of the batch's samples as unknown. */
static inline void memhop_batch_disable_pagewalk(struct memhop_batch *batch)
{
	batch->walk_cache.pgd = NULL;
}

/* For a batch of one record that perf has decoded. @source is a union perf_mem_data_src. */
static inline void memhop_batch_set_perf_source(struct memhop_cpu *cpu_ctx, u64 source)
{
	cpu_ctx->run_buffer.run.perf_source = MEMHOP_SOURCE_PERF | source;
}

/* Returns the time from the previous row to the record, which never decreases on this CPU. */
static __always_inline u32 memhop_batch_advance_time(struct memhop_batch *batch,
						     const struct memhop_raw_sample *raw)
{
	u64 age_cycles = raw->has_tsc ? batch->start_tsc - *raw->tsc : 0;
	u64 age_ns = (age_cycles * batch->tsc_mult) >> MEMHOP_TSC_SHIFT;
	u64 previous_age_ns = batch->age_ns;

	if (unlikely(age_ns > previous_age_ns)) {
		/* Otherwise the compiler evaluates this rare case for each record. */
		barrier();
		age_ns = (s64)(batch->start_tsc - *raw->tsc) < 0 ? 0 : previous_age_ns;
	}
	batch->age_ns = age_ns;
	return previous_age_ns - age_ns;
}

/* Returns the period of the countdown that has ended with a record. */
static __always_inline u32 memhop_batch_take_period(struct memhop_counter *counter)
{
	u32 period = counter->period;

	counter->period = counter->reload_period;
	counter->event_count += period;
	return period;
}

static __always_inline void memhop_batch_add(struct memhop_cpu *cpu_ctx, struct memhop_batch *batch,
					     struct memhop_counter *counter,
					     const struct memhop_raw_sample *raw)
{
	struct memhop_row *row = batch->row;
	u32 source;
	u64 addr;

	if (unlikely(row == batch->limit)) {
		row = memhop_batch_restart_run(cpu_ctx, batch);
		if (!row) {
			memhop_batch_take_period(counter);
			return;
		}
	}
	batch->row = row + 1;
	row->period = memhop_batch_take_period(counter);
	row->time_delta = memhop_batch_advance_time(batch, raw);
	row->ip = *raw->ip;
	source = *raw->source;
	row->source = source;
	memcpy((char *)row + MEMHOP_ROW_TAIL, counter->row_tail, sizeof(counter->row_tail));
	row->source_code = source;
	if (counter->latency_mask) {
		u32 latency = (*raw->latency >> counter->latency_shift) & counter->latency_mask;

		row->latency = min_t(u32, latency, U16_MAX);
	}
	addr = *raw->addr;
	row->addr = addr;
	row->page = memhop_pagewalk_resolve(&batch->walk_cache, addr);
}

#endif
