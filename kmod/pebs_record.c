// SPDX-License-Identifier: GPL-2.0-only
/* Decodes the raw PEBS records of each format, and decides which counter wrote each. */
#include <linux/bitfield.h>

#include "batch.h"
#include "pebs_record.h"
#include "timer.h"

/* Flags that a drain sets in a record's status. No counter has these bits, and perf masks them. */
#define STATUS_CONSUMED		BIT_ULL(52)
#define STATUS_PERF_PENDING	BIT_ULL(53)	/* perf has not read this record yet */

#define COUNTER_SIGN		BIT_ULL(MEMHOP_COUNTER_SIGN_BIT)

#define FIRST_EVENTING_IP_FORMAT	2
#define FIRST_EXACT_FORMAT	3	/* the status has only the counters that wrote the record */
#define FIRST_ADAPTIVE_FORMAT	4
#define ADAPTIVE_SIZE_SHIFT	48	/* in the first word of a record */
#define ADAPTIVE_LAYOUT_MASK	(GENMASK_ULL(63, ADAPTIVE_SIZE_SHIFT) | PEBS_DATACFG_MEMINFO)
#define ADAPTIVE_MEMORY_SIZE	32

/* Indexed by the record format. @size is in bytes, and the offsets are in 64-bit words. */
static const struct memhop_pebs_layout {
	u16 size;		/* 0 if each record has its own size */
	u8 status, ip, tsc;	/* @tsc is 0 if the format has no time stamp */
	u8 memory;		/* three words: address, data source and latency */
} layouts[] = {
	[1] = { .size = 0xb0, .status = 18, .ip = 1, .memory = 19 },
	[2] = { .size = 0xc0, .status = 18, .ip = 22, .memory = 19 },
	[3] = { .size = 0xc8, .status = 18, .ip = 22, .tsc = 24, .memory = 19 },
	[4] = { .status = 2, .ip = 1, .tsc = 3, .memory = 4 },
	[5] = { .status = 2, .ip = 1, .tsc = 3, .memory = 4 },
};

void memhop_pebs_read_format(struct memhop_cpu *cpu_ctx)
{
	u64 capabilities = memhop_read_msr_or_zero(MSR_IA32_PERF_CAPABILITIES);

	cpu_ctx->pebs.format = FIELD_GET(PERF_CAP_PEBS_FORMAT, capabilities);
}

bool memhop_pebs_is_adaptive(const struct memhop_cpu *cpu_ctx)
{
	return cpu_ctx->pebs.format >= FIRST_ADAPTIVE_FORMAT;
}

/* Without an eventing IP in the record, perf would enable the LBR for precise_ip = 2. */
unsigned int memhop_pebs_get_precise_ip(const struct memhop_cpu *cpu_ctx)
{
	return cpu_ctx->pebs.format >= FIRST_EVENTING_IP_FORMAT ? 2 : 1;
}

bool memhop_pebs_is_format_supported(const struct memhop_cpu *cpu_ctx)
{
	if (!cpu_ctx->pebs.format || cpu_ctx->pebs.format >= ARRAY_SIZE(layouts))
		return false;
	return !memhop_pebs_is_adaptive(cpu_ctx) ||
	       memhop_read_msr_or_zero(MSR_IA32_PERF_CAPABILITIES) & PERF_CAP_PEBS_BASELINE;
}

bool memhop_pebs_has_time_stamps(const struct memhop_cpu *cpu_ctx)
{
	return layouts[cpu_ctx->pebs.format].tsc;
}

static __always_inline u64 memhop_pebs_get_status(const struct memhop_pebs_layout *layout,
						  u64 record_addr)
{
	return ((const u64 *)record_addr)[layout->status];
}

static __always_inline u64 memhop_pebs_get_size(const struct memhop_pebs_layout *layout,
						u64 record_addr)
{
	return layout->size ?: *(const u64 *)record_addr >> ADAPTIVE_SIZE_SHIFT;
}

/* Returns perf's counters among @candidates that stop after one record: they do not auto-reload. */
static u64 memhop_pebs_get_one_shot_counters(const struct memhop_cpu *cpu_ctx, u64 candidates)
{
	unsigned long perf_mask = candidates & ~cpu_ctx->owned_mask;
	u64 one_shot_mask = 0;
	unsigned int i;

	for_each_set_bit(i, &perf_mask, MAX_PEBS_EVENTS_FMT4)
		if (!cpu_ctx->ds->pebs_event_reset[i])
			one_shot_mask |= BIT_ULL(i);
	return one_shot_mask;
}

/*
 * perf drops a record whose status has several counters, which memhop's events can cause. It
 * restarts a counter in @one_shot_mask only when it reads that counter's record. So if such a
 * counter has overflowed, is not armed and has no other record below @top, it wrote the ambiguous
 * record. Returns the bit of that counter, or 0.
 */
static u64 memhop_pebs_find_overflowed_counter(const struct memhop_cpu *cpu_ctx, u64 one_shot_mask,
					       u64 top)
{
	const struct memhop_pebs_layout *layout = &layouts[cpu_ctx->pebs.format];
	u64 armed_mask = memhop_read_msr_or_zero(MSR_CORE_PERF_GLOBAL_STATUS);
	unsigned long candidates = one_shot_mask & ~armed_mask;
	unsigned int i;
	u64 addr;

	for (addr = cpu_ctx->ds->pebs_buffer_base; addr < top; addr += layout->size) {
		u64 status_mask = memhop_pebs_get_status(layout, addr) & cpu_ctx->pebs.enabled_mask;

		if (is_power_of_2(status_mask))
			candidates &= ~status_mask;
	}
	for_each_set_bit(i, &candidates, MAX_PEBS_EVENTS_FMT4)
		if (!(native_read_pmc(i) & COUNTER_SIGN))
			return BIT_ULL(i);
	return 0;
}

/*
 * A counter's bit is set in GLOBAL_STATUS, and so in the records of other counters, from its
 * overflow until its own record. For a rare event that can be seconds. Consider the run of records
 * with equal status that starts at @addr. A counter did not write them if its bit is still set
 * afterwards: in the next record, or in the register if the run ends at @top. Returns those
 * counters, or 0 if either status has unexpected bits.
 */
static noinline u64 memhop_pebs_find_armed_counters(struct memhop_pebs_state *pebs, u64 addr,
						    u64 top)
{
	const struct memhop_pebs_layout *layout = &layouts[pebs->format];
	u64 status = memhop_pebs_get_status(layout, addr), next_status, valid_bits;

	if (addr < pebs->armed_until)
		return pebs->armed_mask;
	while (addr < top && memhop_pebs_get_status(layout, addr) == status)
		addr += layout->size;
	if (addr < top)
		next_status = memhop_pebs_get_status(layout, addr);
	else
		next_status = memhop_read_msr_or_zero(MSR_CORE_PERF_GLOBAL_STATUS) &
			      pebs->enabled_mask;

	valid_bits = pebs->enabled_mask | GLOBAL_STATUS_BUFFER_OVF;
	pebs->armed_until = addr;
	pebs->armed_mask = (status | next_status) & ~valid_bits ? 0 : next_status;
	if (pebs->status_cleared)
		pebs->armed_mask = 0;
	return pebs->armed_mask;
}

/* @status has no counter or several. Rewrites it, and returns the remaining candidates. */
static noinline u64 memhop_pebs_resolve_status(struct memhop_cpu *cpu_ctx, u64 *status, u64 addr,
					       u64 top)
{
	struct memhop_pebs_state *pebs = &cpu_ctx->pebs;
	u64 status_mask = *status & pebs->enabled_mask;
	u64 candidates = status_mask ?: pebs->enabled_mask;
	u64 one_shot_mask, overflowed_bit;

	if (status_mask) {
		u64 writer_mask = status_mask & ~memhop_pebs_find_armed_counters(pebs, addr, top);

		if (is_power_of_2(writer_mask)) {
			*status = writer_mask;
			return writer_mask;
		}
	}

	one_shot_mask = memhop_pebs_get_one_shot_counters(cpu_ctx, candidates);
	overflowed_bit = memhop_pebs_find_overflowed_counter(cpu_ctx, one_shot_mask, top);
	if (overflowed_bit) {
		if (status_mask)
			cpu_ctx->state.counts[MEMHOP_LOST_AMBIGUOUS]++;
		*status = overflowed_bit;
		return overflowed_bit;
	}

	/* perf would count the record as a second interrupt, and multiply the event's period. */
	candidates &= ~one_shot_mask;
	*status &= ~one_shot_mask;
	if (!is_power_of_2(candidates))
		cpu_ctx->state.counts[MEMHOP_LOST_AMBIGUOUS]++;
	return candidates;
}

/*
 * In formats 1 and 2, @status is a snapshot of GLOBAL_STATUS, which may have no counter or several.
 * Returns the counters that may have written the record at @addr.
 */
static __always_inline u64 memhop_pebs_get_candidates(struct memhop_cpu *cpu_ctx, u64 *status,
						      u64 addr, u64 top)
{
	u64 enabled_mask = cpu_ctx->pebs.enabled_mask;
	u64 candidates = (*status & enabled_mask) ?: enabled_mask;

	if (likely(is_power_of_2(candidates)) || !(candidates & cpu_ctx->owned_mask))
		return candidates;
	return memhop_pebs_resolve_status(cpu_ctx, status, addr, top);
}

static __always_inline bool memhop_pebs_has_memory_group(const struct memhop_pebs_layout *layout,
							 u64 record_addr)
{
	return layout->size || (*(const u64 *)record_addr & PEBS_DATACFG_MEMINFO &&
				memhop_pebs_get_size(layout, record_addr) >=
					ADAPTIVE_BASIC_SIZE + ADAPTIVE_MEMORY_SIZE);
}

/*
 * Marks the record at @addr as consumed, and adds STATUS_PERF_PENDING to @status_flags if perf has
 * to read it. Returns memhop's counters that wrote it, or 0 if it had been consumed already.
 */
static u64 memhop_pebs_consume_record(struct memhop_cpu *cpu_ctx, u64 addr, u64 top,
				      u64 *status_flags)
{
	u64 *status_word = (u64 *)addr + layouts[cpu_ctx->pebs.format].status;
	u64 status = *status_word, owned_mask = cpu_ctx->owned_mask, writer_mask, candidates;

	if (status & STATUS_CONSUMED) {
		*status_flags |= status;
		return 0;
	}
	if (cpu_ctx->pebs.format >= FIRST_EXACT_FORMAT) {
		candidates = status & cpu_ctx->pebs.enabled_mask;
		writer_mask = candidates;
		if (!status)
			cpu_ctx->state.counts[MEMHOP_LOST_AMBIGUOUS]++;
		/* Otherwise perf would count memhop's records toward its throttle. */
		status &= ~owned_mask;
	} else {
		candidates = memhop_pebs_get_candidates(cpu_ctx, &status, addr, top);
		writer_mask = is_power_of_2(candidates) ? candidates : 0;
	}
	if (candidates & ~owned_mask) {
		status |= STATUS_PERF_PENDING;
		*status_flags = STATUS_PERF_PENDING;
	}
	*status_word = status | STATUS_CONSUMED;
	return writer_mask & owned_mask;
}

static __always_inline void memhop_pebs_add_sample(struct memhop_cpu *cpu_ctx,
						   struct memhop_batch *batch,
						   const struct memhop_pebs_layout *layout,
						   const u64 *record, unsigned long counter_index)
{
	const struct memhop_raw_sample raw = {
		.ip = &record[layout->ip],
		.addr = &record[layout->memory],
		.source = &record[layout->memory + 1],
		.latency = &record[layout->memory + 2],
		.tsc = &record[layout->tsc],
		.has_tsc = layout->tsc,
	};

	memhop_batch_add(cpu_ctx, batch, cpu_ctx->counter_by_index[counter_index], &raw);
}

/* Decodes a record with any status. Adds STATUS_PERF_PENDING to @status_flags if perf needs it. */
static noinline void memhop_pebs_decode_record(struct memhop_cpu *cpu_ctx,
					       struct memhop_batch *batch, u64 addr, u64 top,
					       u64 *status_flags)
{
	const struct memhop_pebs_layout *layout = &layouts[cpu_ctx->pebs.format];
	u64 writer_mask = memhop_pebs_consume_record(cpu_ctx, addr, top, status_flags);

	if (!memhop_pebs_has_memory_group(layout, addr)) {
		cpu_ctx->state.counts[MEMHOP_LOST_AMBIGUOUS] += hweight64(writer_mask);
		return;
	}
	for (; writer_mask; writer_mask &= writer_mask - 1)
		memhop_pebs_add_sample(cpu_ctx, batch, layout, (u64 *)addr, __ffs(writer_mask));
}

/*
 * Decodes the records from @addr on that have the layout of the first, and a status that is a
 * single counter of memhop's. Nearly all do. Returns the address of the first other record.
 */
static __always_inline u64 memhop_pebs_decode_plain_records(struct memhop_cpu *cpu_ctx,
							    struct memhop_batch *batch, u64 addr,
							    u64 top, const unsigned int format)
{
	const struct memhop_pebs_layout *layout = &layouts[format];
	const u64 other_bits = ~(cpu_ctx->owned_mask & cpu_ctx->pebs.enabled_mask);
	const u64 header = *(const u64 *)addr & ADAPTIVE_LAYOUT_MASK;
	const u64 size = memhop_pebs_get_size(layout, addr);

	if (unlikely(!memhop_pebs_has_memory_group(layout, addr)))
		return addr;
	for (; addr <= top - size; addr += size) {
		u64 *record = (u64 *)addr, status = record[layout->status];

		if (unlikely((!layout->size && (*record & ADAPTIVE_LAYOUT_MASK) != header) ||
			     !status || status & ((status - 1) | other_bits)))
			break;
		record[layout->status] =
			STATUS_CONSUMED | (format < FIRST_EXACT_FORMAT ? status : 0);
		memhop_pebs_add_sample(cpu_ctx, batch, layout, record, __ffs(status));
	}
	return addr;
}

/*
 * Adds to @batch the records in [@addr, @top) that memhop's counters wrote and that no drain has
 * consumed. Returns true if the buffer must be left for perf to read.
 */
static __always_inline bool memhop_pebs_decode_records(struct memhop_cpu *cpu_ctx,
						       struct memhop_batch *batch, u64 addr,
						       u64 top, const unsigned int format)
{
	const struct memhop_pebs_layout *layout = &layouts[format];
	u64 status_flags = 0, size;

	for (; addr < top; addr += size) {
		addr = memhop_pebs_decode_plain_records(cpu_ctx, batch, addr, top, format);
		if (likely(addr >= top))
			break;
		size = memhop_pebs_get_size(layout, addr);
		if (!layout->size && (size < ADAPTIVE_BASIC_SIZE || addr + size > top)) {
			cpu_ctx->state.counts[MEMHOP_LOST_AMBIGUOUS]++;
			return true;
		}
		memhop_pebs_decode_record(cpu_ctx, batch, addr, top, &status_flags);
	}
	return status_flags & STATUS_PERF_PENDING;
}

/* Makes one batch of the records in [@base, @top). Returns true if perf has to read any of them. */
bool memhop_pebs_decode_buffer(struct memhop_cpu *cpu_ctx, u64 base, u64 top, bool batching)
{
	const struct task_struct *owner = cpu_ctx->switched_from;
	struct memhop_pebs_state *pebs = &cpu_ctx->pebs;
	u64 record_size = memhop_pebs_get_size(&layouts[pebs->format], base);
	struct memhop_batch batch;
	bool has_perf_records;

	if (unlikely(top + record_size > cpu_ctx->ds->pebs_absolute_maximum))
		cpu_ctx->state.counts[MEMHOP_BUFFER_FULL]++;
	cpu_ctx->switched_from = NULL;
	pebs->armed_until = 0;
	memhop_batch_begin(cpu_ctx, &batch, owner && owner != current);
	if (unlikely(pebs->mapping_stale)) {
		pebs->mapping_stale = false;
		memhop_batch_disable_pagewalk(&batch);
	}

	/* The loop is inlined once for each layout, so that the offsets are constants. */
	if (pebs->format >= FIRST_ADAPTIVE_FORMAT)
		has_perf_records = memhop_pebs_decode_records(cpu_ctx, &batch, base, top,
							      FIRST_ADAPTIVE_FORMAT);
	else if (pebs->format == FIRST_EXACT_FORMAT)
		has_perf_records = memhop_pebs_decode_records(cpu_ctx, &batch, base, top,
							      FIRST_EXACT_FORMAT);
	else
		has_perf_records = memhop_pebs_decode_records(cpu_ctx, &batch, base, top,
							      pebs->format);

	memhop_batch_end(cpu_ctx, &batch, !batching);
	cpu_ctx->pebs.status_cleared = false;
	memhop_timer_update_interval(cpu_ctx, top - base);
	return has_perf_records;
}

bool memhop_pebs_is_consumed(const struct memhop_cpu *cpu_ctx, u64 record_addr)
{
	const struct memhop_pebs_layout *layout = &layouts[cpu_ctx->pebs.format];

	return memhop_pebs_get_status(layout, record_addr) & STATUS_CONSUMED;
}
