// SPDX-License-Identifier: GPL-2.0-only
/*
 * The sampler that reads raw PEBS records from the debug store, which perf owns.
 *
 * perf stops the PMU before it reads the buffer, in its interrupt handler and everywhere else. At
 * that point this sampler drains memhop's records and restores perf's interrupt threshold, so perf
 * always finds the state that it left: one interrupt per record. When perf starts the PMU again and
 * no other PEBS event is enabled, the sampler raises the threshold. From then on it may also drain
 * the buffer while the PMU is running ("live").
 *
 * The SDM does not guarantee that a CPU reads the debug store's fields for each record. A CPU that
 * caches them interrupts below the raised threshold, or ignores a reset of the index. It is then
 * switched to one interrupt per record, so that the fields change only while the PMU is stopped.
 */
#include <asm/msr.h>

#include "compat.h"
#include "pebs.h"
#include "pebs_record.h"
#include "rate.h"

#define ADAPTIVE_MAX_SIZE	1280	/* every group, with 32 branches */

/* Free records above the raised threshold. More than perf leaves, so the two thresholds differ. */
#define HEADROOM_RECORDS	24

/* Not 1, because an interrupt that is delivered after a drain is also below the threshold. */
#define MAX_EARLY_INTERRUPTS	8

/* Used while the sampler is detached, so that the probes need no NULL check. */
static struct debug_store empty_debug_store;

void memhop_pebs_disable_hardware(void)
{
	wrmsrq_safe(MSR_IA32_PEBS_ENABLE, 0);
}

static bool memhop_pebs_is_buffer_valid(const struct debug_store *ds)
{
	u64 size;

	if (!ds || !ds->pebs_buffer_base)
		return false;
	size = ds->pebs_absolute_maximum - ds->pebs_buffer_base;
	return size >= PEBS_BUFFER_SIZE / 2 && size <= PEBS_BUFFER_SIZE &&
	       READ_ONCE(ds->pebs_index) - ds->pebs_buffer_base <= size;
}

/* An event exists, so perf has mapped the buffer. */
static enum memhop_delivery memhop_pebs_attach(struct memhop_cpu *cpu_ctx)
{
	struct debug_store *ds = (struct debug_store *)memhop_read_msr_or_zero(MSR_IA32_DS_AREA);
	struct memhop_pebs_state *pebs = &cpu_ctx->pebs;

	if (!memhop_pebs_is_format_supported(cpu_ctx))
		return MEMHOP_DELIVERY_FORMAT;
	if (!memhop_pebs_is_buffer_valid(ds))
		return MEMHOP_DELIVERY_GEOMETRY;

	/* Until perf next writes PEBS_ENABLE, any record may belong to perf. */
	pebs->enabled_mask = U64_MAX;
	cpu_ctx->switched_from = NULL;
	pebs->mapping_stale = false;
	pebs->index_reset_live = false;
	pebs->live_updates_work = false;
	pebs->early_interrupts = 0;
	barrier();
	WRITE_ONCE(cpu_ctx->ds, ds);
	return 0;
}

/* The events are disabled, so the buffer has none of their records and perf's threshold is set. */
static void memhop_pebs_detach(struct memhop_cpu *cpu_ctx)
{
	WRITE_ONCE(cpu_ctx->ds, &empty_debug_store);
}

/* Restores perf's interrupt threshold. Returns true if the raised one was in effect. */
static bool memhop_pebs_restore_threshold(struct memhop_cpu *cpu_ctx)
{
	struct memhop_pebs_state *pebs = &cpu_ctx->pebs;

	if (!pebs->high_threshold || cpu_ctx->ds->pebs_interrupt_threshold != pebs->high_threshold)
		return false;
	cpu_ctx->ds->pebs_interrupt_threshold = pebs->perf_threshold;
	pebs->high_threshold = 0;
	return true;
}

/* The buffer has records again. The first is new, unless the CPU ignored the reset of the index. */
static void memhop_pebs_verify_index_reset(struct memhop_cpu *cpu_ctx)
{
	struct memhop_pebs_state *pebs = &cpu_ctx->pebs;

	pebs->index_reset_live = false;
	pebs->live_updates_work = !memhop_pebs_is_consumed(cpu_ctx, cpu_ctx->ds->pebs_buffer_base);
	if (unlikely(!pebs->live_updates_work)) {
		cpu_ctx->state.delivery = MEMHOP_DELIVERY_DS_CACHED;
		memhop_pebs_restore_threshold(cpu_ctx);
	}
}

/* Returns true if a late record has moved the index beyond @top, so that it was not reset. */
static bool memhop_pebs_reset_index(struct memhop_cpu *cpu_ctx, u64 top, bool pmu_running)
{
	u64 index;

	WRITE_ONCE(cpu_ctx->pebs.index_reset_live, pmu_running);
	index = cmpxchg_local(&cpu_ctx->ds->pebs_index, top, cpu_ctx->ds->pebs_buffer_base);
	if (unlikely(index != top))
		cpu_ctx->pebs.index_reset_live = false;
	return index > top;
}

/*
 * perf may reset the index in an NMI that interrupts this function. No record is overwritten then,
 * because either memhop samples only user mode or the PMU is stopped. So the nested call only saves
 * the index in interrupted_top. STATUS_CONSUMED prevents a record from being decoded twice.
 */
static void memhop_pebs_drain_buffer(struct memhop_cpu *cpu_ctx, bool batching, bool pmu_running)
{
	struct memhop_pebs_state *pebs = &cpu_ctx->pebs;
	struct debug_store *ds = cpu_ctx->ds;
	u64 base = ds->pebs_buffer_base, top;
	bool has_late_records;

	if (pebs->draining) {
		pebs->interrupted_top = max(pebs->interrupted_top, READ_ONCE(ds->pebs_index));
		return;
	}

	do {
		WRITE_ONCE(pebs->draining, true);
		barrier();
		top = READ_ONCE(ds->pebs_index);
		if (unlikely(READ_ONCE(pebs->interrupted_top)))
			top = max(top, xchg(&pebs->interrupted_top, 0));

		has_late_records = false;
		if (top > base && top <= ds->pebs_absolute_maximum) {
			if (READ_ONCE(pebs->index_reset_live))
				memhop_pebs_verify_index_reset(cpu_ctx);
			if (!memhop_pebs_decode_buffer(cpu_ctx, base, top, batching))
				has_late_records = memhop_pebs_reset_index(cpu_ctx, top,
									   pmu_running);
		}
		barrier();
		WRITE_ONCE(pebs->draining, false);
	} while (has_late_records || READ_ONCE(pebs->interrupted_top));
}

/*
 * Until the CPU has been seen to read the debug store for each record, its reload values change
 * only while the PMU is stopped. Otherwise the samples' weights could be wrong.
 */
static void memhop_pebs_update_reloads(struct memhop_cpu *cpu_ctx)
{
	const struct memhop_pebs_state *pebs = &cpu_ctx->pebs;

	if (cpu_ctx->rate.reload_due && pebs->high_threshold && pebs->live_updates_work)
		memhop_rate_set_reloads(cpu_ctx, cpu_ctx->ds->pebs_event_reset);
}

static void memhop_pebs_drain_live(struct memhop_cpu *cpu_ctx)
{
	struct memhop_pebs_state *pebs = &cpu_ctx->pebs;
	unsigned long flags;

	/* At perf's threshold, each record has an interrupt pending, and may belong to perf. */
	local_irq_save(flags);
	if (pebs->high_threshold) {
		pebs->early_interrupts = 0;
		memhop_pebs_drain_buffer(cpu_ctx, true, true);
		memhop_pebs_update_reloads(cpu_ctx);
	} else if (memhop_sampler_has_records(cpu_ctx)) {
		pebs->mapping_stale = true;
	}
	local_irq_restore(flags);
}

/* Restores perf's threshold and drains the buffer, so that perf finds only its own records. */
static void memhop_pebs_drain_stopped(struct memhop_cpu *cpu_ctx)
{
	struct memhop_pebs_state *pebs = &cpu_ctx->pebs;
	bool batching = memhop_pebs_restore_threshold(cpu_ctx);

	pebs->index_reset_live = false;
	if (memhop_sampler_has_records(cpu_ctx) || pebs->interrupted_top)
		memhop_pebs_drain_buffer(cpu_ctx, batching, false);
	if (cpu_ctx->rate.reload_due && !pebs->draining)
		memhop_rate_set_reloads(cpu_ctx, cpu_ctx->ds->pebs_event_reset);
}

/**
 * memhop_pebs_begin_nmi() - decide whether to drain in perf's NMI handler
 * @cpu_ctx: this CPU, whose PMU the handler has just stopped
 *
 * perf times its handler, and permanently lowers perf_event_max_sample_rate if it is slow. So a
 * batch stays in the buffer during another event's NMI, in which perf does not read the buffer.
 *
 * Return: true if the buffer must be drained.
 */
static bool memhop_pebs_begin_nmi(struct memhop_cpu *cpu_ctx)
{
	struct memhop_pebs_state *pebs = &cpu_ctx->pebs;

	if (!pebs->high_threshold)
		return true;
	pebs->index_reset_live = false;
	if (!(memhop_read_msr_or_zero(MSR_CORE_PERF_GLOBAL_STATUS) & GLOBAL_STATUS_BUFFER_OVF)) {
		/* The handler will clear the bits of armed counters too. */
		pebs->status_cleared |= memhop_sampler_has_records(cpu_ctx);
		return false;
	}

	if (memhop_sampler_has_records(cpu_ctx) && cpu_ctx->ds->pebs_index < pebs->high_threshold) {
		pebs->early_interrupts++;
		if (pebs->early_interrupts == MAX_EARLY_INTERRUPTS)
			cpu_ctx->state.delivery = MEMHOP_DELIVERY_DS_CACHED;
	}
	return true;
}

void memhop_pebs_handle_pmu_disable(struct memhop_cpu *cpu_ctx)
{
	if (!in_nmi() || memhop_pebs_begin_nmi(cpu_ctx))
		memhop_pebs_drain_stopped(cpu_ctx);
}

/* Raises the interrupt threshold if memhop's events are the only PEBS events. */
void memhop_pebs_handle_pmu_enable(struct memhop_cpu *cpu_ctx)
{
	struct memhop_pebs_state *pebs = &cpu_ctx->pebs;
	struct debug_store *ds = cpu_ctx->ds;
	u64 base = ds->pebs_buffer_base, threshold = READ_ONCE(ds->pebs_interrupt_threshold);
	u64 record_size = threshold - base;

	if (!cpu_ctx->owned_mask || pebs->enabled_mask != cpu_ctx->owned_mask ||
	    cpu_ctx->state.delivery != MEMHOP_DELIVERY_BATCH)
		return;
	/* The remaining records belong to perf, unless this NMI has interrupted a drain. */
	if (memhop_sampler_has_records(cpu_ctx) && !pebs->draining)
		return;
	/* perf's threshold is one record above the base. A higher one has been raised already. */
	if (record_size < ADAPTIVE_BASIC_SIZE || record_size > ADAPTIVE_MAX_SIZE)
		return;

	/* A record without a time stamp gets the time of its drain, which must then be prompt. */
	cpu_ctx->timer.record_size = memhop_pebs_has_time_stamps(cpu_ctx) ? record_size : 0;
	pebs->perf_threshold = threshold;
	pebs->high_threshold = base + rounddown(ds->pebs_absolute_maximum - base, record_size) -
			       HEADROOM_RECORDS * record_size;
	barrier();
	WRITE_ONCE(ds->pebs_interrupt_threshold, pebs->high_threshold);
}

static void memhop_pebs_handle_enable_write(struct memhop_cpu *cpu_ctx, u64 value)
{
	struct memhop_pebs_state *pebs = &cpu_ctx->pebs;

	/* Before format 4, the upper half enables load latency and precise stores. */
	pebs->enabled_mask = memhop_pebs_is_adaptive(cpu_ctx) ? value : (u32)value;

	/* An NMI just before this write restarts the PMU, and raises the threshold too early. */
	if (pebs->high_threshold && pebs->enabled_mask != cpu_ctx->owned_mask)
		memhop_pebs_drain_stopped(cpu_ctx);
}

/* The record has been decoded already, when perf stopped the PMU. */
static void memhop_pebs_handle_overflow(struct perf_event *event, struct perf_sample_data *data,
					struct pt_regs *regs)
{
	memhop_sampler_count_throttle(memhop_perf_get_handler_context(event), event);
}

const struct memhop_sampler_ops memhop_pebs_sampler = {
	.reads_raw_records	= true,
	.handle_overflow	= memhop_pebs_handle_overflow,
	.attach			= memhop_pebs_attach,
	.detach			= memhop_pebs_detach,
	.drain			= memhop_pebs_drain_live,
	.update_reloads		= memhop_pebs_update_reloads,
	.handle_pmu_disable	= memhop_pebs_handle_pmu_disable,
	.handle_pmu_enable	= memhop_pebs_handle_pmu_enable,
	.handle_pebs_enable	= memhop_pebs_handle_enable_write,
};
