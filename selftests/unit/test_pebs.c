// SPDX-License-Identifier: GPL-2.0-only
/* The module's PEBS sampler, on a simulated debug store and with a mock of batch.c. */
#include "shim/kernel.h"

#include "kmod/sampler.h"

#define MAX_SAMPLES 16

/* Each test runs in its own process, and so starts with all variables zeroed. */
static struct {
	struct {
		const struct memhop_counter *counter;
		struct memhop_raw_sample raw;	/* valid until the next record is written */
		u64 addr;
	} samples[MAX_SAMPLES];
	unsigned int nr_samples, nr_reloads;
	bool task_unknown, pagewalk_disabled, interrupted;
	void (*during_drain)(void);	/* called once, at the end of the next batch */
} mock;

#define MEMHOP_BATCH_H

struct memhop_batch {
};

static void memhop_batch_begin(struct memhop_cpu *cpu_ctx, struct memhop_batch *batch,
			       bool task_unknown)
{
	mock.task_unknown = task_unknown;
	mock.pagewalk_disabled = false;
}

static void memhop_batch_disable_pagewalk(struct memhop_batch *batch)
{
	mock.pagewalk_disabled = true;
}

static void memhop_batch_add(struct memhop_cpu *cpu_ctx, struct memhop_batch *batch,
			     struct memhop_counter *counter, const struct memhop_raw_sample *raw)
{
	unsigned int index = mock.nr_samples++ % MAX_SAMPLES;

	mock.samples[index].counter = counter;
	mock.samples[index].raw = *raw;
	mock.samples[index].addr = *raw->addr;
}

static void memhop_batch_end(struct memhop_cpu *cpu_ctx, struct memhop_batch *batch,
			     bool interrupted)
{
	void (*during_drain)(void) = mock.during_drain;

	mock.interrupted = interrupted;
	mock.during_drain = NULL;
	if (during_drain)
		during_drain();
}

#include "kmod/pebs_record.c"	/* NOLINT(bugprone-suspicious-include) */
#include "kmod/pebs.c"	/* NOLINT(bugprone-suspicious-include) */

void memhop_rate_set_reloads(struct memhop_cpu *cpu_ctx, u64 *reset_values)
{
	cpu_ctx->rate.reload_due = false;
	mock.nr_reloads++;
}

#include "kselftest_harness.h"

/* memhop's events are on counters 0 and 1. */
#define COUNTER_0	BIT_ULL(0)
#define COUNTER_1	BIT_ULL(1)
#define OWNED_COUNTERS	(COUNTER_0 | COUNTER_1)
#define PERF_INDEX	2
#define PERF_COUNTER	BIT_ULL(PERF_INDEX)

#define RECORD_RIP		0x401004
#define RECORD_EVENTING_IP	0x401000
#define RECORD_TSC		0x123456789a
#define RECORD_SOURCE		0x0b
#define RECORD_LATENCY		321

static const struct memhop_sampler_ops *const sampler = &memhop_pebs_sampler;
static u64 buffer[PEBS_BUFFER_SIZE / sizeof(u64)];
static struct debug_store debug_store;
static struct memhop_cpu cpu;

static u64 get_record_size(void)
{
	static const u64 sizes[] = { [1] = 176, [2] = 192, [3] = 200 };

	return cpu.pebs.format < ARRAY_SIZE(sizes) ? sizes[cpu.pebs.format] : 64;
}

/* Sets up the registers and the debug store as perf does when it creates an event. */
static void create_events(unsigned int format)
{
	shim_msrs[MSR_IA32_PERF_CAPABILITIES] = format << 8 | PERF_CAP_PEBS_BASELINE;
	shim_msrs[MSR_IA32_DS_AREA] = (u64)&debug_store;
	memhop_pebs_read_format(&cpu);
	debug_store.pebs_buffer_base = (u64)buffer;
	debug_store.pebs_index = (u64)buffer;
	debug_store.pebs_absolute_maximum = (u64)buffer + sizeof(buffer);
	debug_store.pebs_interrupt_threshold = (u64)buffer + get_record_size();
	cpu.owned_mask = OWNED_COUNTERS;
	cpu.counter_by_index[0] = &cpu.counters[0];
	cpu.counter_by_index[1] = &cpu.counters[1];
}

static void start_pmu(unsigned int format, u64 pebs_enable)
{
	create_events(format);
	sampler->attach(&cpu);
	sampler->handle_pebs_enable(&cpu, pebs_enable);
	sampler->handle_pmu_enable(&cpu);
}

/* Appends a record, with the byte offsets of the SDM. Returns the address of its status. */
static u64 *write_record(u64 status, u64 addr)
{
	u64 *record = (u64 *)debug_store.pebs_index, *status_word, *memory;

	debug_store.pebs_index += get_record_size();
	if (cpu.pebs.format >= 4) {
		record[0] = get_record_size() << 48 | PEBS_DATACFG_MEMINFO;
		record[0x08 / 8] = RECORD_EVENTING_IP;
		status_word = &record[0x10 / 8];
		record[0x18 / 8] = RECORD_TSC;
		memory = &record[0x20 / 8];
	} else {
		record[0x08 / 8] = RECORD_RIP;
		status_word = &record[0x90 / 8];
		memory = &record[0x98 / 8];
		if (cpu.pebs.format >= 2)
			record[0xb0 / 8] = RECORD_EVENTING_IP;
		if (cpu.pebs.format >= 3)
			record[0xc0 / 8] = RECORD_TSC;
	}
	*status_word = status;
	memory[0] = addr;
	memory[1] = BIT_ULL(63) | RECORD_SOURCE;	/* the upper half is reserved */
	memory[2] = RECORD_LATENCY;
	return status_word;
}

static u64 count_buffered_records(void)
{
	return (debug_store.pebs_index - (u64)buffer) / get_record_size();
}

static bool is_threshold_raised(void)
{
	return debug_store.pebs_interrupt_threshold != (u64)buffer + get_record_size();
}

static void stop_pmu_in_nmi(u64 global_status)
{
	shim_msrs[MSR_CORE_PERF_GLOBAL_STATUS] = global_status;
	shim.is_nmi = true;
	sampler->handle_pmu_disable(&cpu);
	shim.is_nmi = false;
}

TEST(every_format_is_decoded)
{
	for (unsigned int format = 1; format <= 5; format++) {
		mock.nr_samples = 0;
		start_pmu(format, OWNED_COUNTERS);
		write_record(COUNTER_0, 0x1000);
		write_record(COUNTER_1, 0x2000);
		sampler->drain(&cpu);

		ASSERT_EQ(2, mock.nr_samples) TH_LOG("format %u", format);
		for (unsigned int i = 0; i < 2; i++) {
			const struct memhop_raw_sample *raw = &mock.samples[i].raw;

			EXPECT_EQ(&cpu.counters[i], mock.samples[i].counter);
			EXPECT_EQ(0x1000 * (i + 1), *raw->addr);
			EXPECT_EQ(format >= 2 ? RECORD_EVENTING_IP : RECORD_RIP, *raw->ip);
			EXPECT_EQ(format >= 3 ? RECORD_TSC : 0, raw->has_tsc ? *raw->tsc : 0);
			EXPECT_EQ(RECORD_SOURCE, (u32)*raw->source);
			EXPECT_EQ(RECORD_LATENCY, *raw->latency);
		}
		EXPECT_EQ(0, count_buffered_records());
		EXPECT_FALSE(mock.interrupted);
	}
}

TEST(attach_rejects_unknown_format)
{
	create_events(0);
	EXPECT_EQ(MEMHOP_DELIVERY_FORMAT, sampler->attach(&cpu));
	create_events(6);
	EXPECT_EQ(MEMHOP_DELIVERY_FORMAT, sampler->attach(&cpu));
	create_events(4);
	shim_msrs[MSR_IA32_PERF_CAPABILITIES] &= ~PERF_CAP_PEBS_BASELINE;
	EXPECT_EQ(MEMHOP_DELIVERY_FORMAT, sampler->attach(&cpu));
}

TEST(attach_rejects_unexpected_buffer)
{
	create_events(3);
	debug_store.pebs_absolute_maximum = (u64)buffer + 4096;
	EXPECT_EQ(MEMHOP_DELIVERY_GEOMETRY, sampler->attach(&cpu));
	create_events(3);
	debug_store.pebs_index -= 8;
	EXPECT_EQ(MEMHOP_DELIVERY_GEOMETRY, sampler->attach(&cpu));
	shim_msrs[MSR_IA32_DS_AREA] = 0;
	EXPECT_EQ(MEMHOP_DELIVERY_GEOMETRY, sampler->attach(&cpu));
}

TEST(detached_sampler_has_no_records)
{
	start_pmu(3, OWNED_COUNTERS);
	write_record(COUNTER_0, 0x1000);
	EXPECT_TRUE(memhop_sampler_has_records(&cpu));
	sampler->detach(&cpu);
	EXPECT_FALSE(memhop_sampler_has_records(&cpu));
}

TEST(threshold_is_restored_for_perf)
{
	start_pmu(3, OWNED_COUNTERS);
	EXPECT_TRUE(is_threshold_raised());
	sampler->handle_pmu_disable(&cpu);
	EXPECT_FALSE(is_threshold_raised());
	sampler->handle_pmu_enable(&cpu);
	EXPECT_TRUE(is_threshold_raised());

	sampler->handle_pebs_enable(&cpu, OWNED_COUNTERS | PERF_COUNTER);
	EXPECT_FALSE(is_threshold_raised());
	sampler->handle_pmu_enable(&cpu);
	EXPECT_FALSE(is_threshold_raised());
}

TEST(shared_record_yields_one_sample_per_counter)
{
	start_pmu(3, OWNED_COUNTERS);
	write_record(OWNED_COUNTERS, 0x1000);
	sampler->drain(&cpu);
	ASSERT_EQ(2, mock.nr_samples);
	EXPECT_EQ(&cpu.counters[0], mock.samples[0].counter);
	EXPECT_EQ(&cpu.counters[1], mock.samples[1].counter);
}

TEST(perf_record_stays_in_buffer_and_is_decoded_once)
{
	u64 *status;

	start_pmu(3, OWNED_COUNTERS | PERF_COUNTER);
	status = write_record(COUNTER_0 | PERF_COUNTER, 0x1000);
	sampler->handle_pmu_disable(&cpu);
	sampler->handle_pmu_disable(&cpu);
	EXPECT_EQ(1, mock.nr_samples);
	EXPECT_TRUE(mock.interrupted);
	EXPECT_EQ(1, count_buffered_records());
	EXPECT_EQ(PERF_COUNTER, (u32)*status);
}

TEST(invalid_adaptive_size_ends_decoding)
{
	static const u64 sizes[] = { 0, 24, 72 };

	start_pmu(4, OWNED_COUNTERS);
	for (unsigned int i = 0; i < ARRAY_SIZE(sizes); i++) {
		debug_store.pebs_index = (u64)buffer;
		write_record(COUNTER_0, 0x1000);
		buffer[0] = sizes[i] << 48 | PEBS_DATACFG_MEMINFO;
		sampler->drain(&cpu);
		EXPECT_EQ(i + 1, cpu.state.counts[MEMHOP_LOST_AMBIGUOUS]);
	}
	EXPECT_EQ(0, mock.nr_samples);
}

TEST(record_without_memory_group_or_status_is_counted_as_lost)
{
	start_pmu(5, OWNED_COUNTERS);
	write_record(COUNTER_0, 0x1000);
	buffer[0] &= ~PEBS_DATACFG_MEMINFO;
	write_record(0, 0x2000);
	write_record(COUNTER_0, 0x3000);
	sampler->drain(&cpu);
	EXPECT_EQ(2, cpu.state.counts[MEMHOP_LOST_AMBIGUOUS]);
	ASSERT_EQ(1, mock.nr_samples);
	EXPECT_EQ(0x3000, mock.samples[0].addr);
}

TEST(inexact_status_excludes_armed_counter)
{
	start_pmu(2, OWNED_COUNTERS);
	/* Counter 1 is still armed in the next record, and counter 0 in the register. */
	write_record(OWNED_COUNTERS, 0x1000);
	write_record(COUNTER_1, 0x2000);
	write_record(OWNED_COUNTERS, 0x3000);
	shim_msrs[MSR_CORE_PERF_GLOBAL_STATUS] = COUNTER_0;
	sampler->drain(&cpu);
	ASSERT_EQ(3, mock.nr_samples);
	EXPECT_EQ(&cpu.counters[0], mock.samples[0].counter);
	EXPECT_EQ(&cpu.counters[1], mock.samples[2].counter);
}

TEST(inexact_status_with_two_candidates_is_counted_as_lost)
{
	start_pmu(2, OWNED_COUNTERS);
	write_record(0, 0x1000);
	write_record(OWNED_COUNTERS, 0x2000);
	sampler->drain(&cpu);
	EXPECT_EQ(0, mock.nr_samples);
	EXPECT_EQ(2, cpu.state.counts[MEMHOP_LOST_AMBIGUOUS]);
}

TEST(ambiguous_record_is_assigned_to_overflowed_perf_counter)
{
	u64 *status;

	start_pmu(2, OWNED_COUNTERS | PERF_COUNTER);
	status = write_record(COUNTER_0 | PERF_COUNTER, 0x1000);
	shim_pmcs[PERF_INDEX] = 3;
	sampler->handle_pmu_disable(&cpu);
	EXPECT_EQ(PERF_COUNTER, (u32)*status);
	EXPECT_EQ(1, count_buffered_records());
	EXPECT_EQ(0, mock.nr_samples);
	EXPECT_EQ(1, cpu.state.counts[MEMHOP_LOST_AMBIGUOUS]);
}

TEST(ambiguous_record_is_hidden_from_counting_perf_counter)
{
	u64 *status;

	start_pmu(2, OWNED_COUNTERS | PERF_COUNTER);
	status = write_record(COUNTER_0 | PERF_COUNTER, 0x1000);
	shim_pmcs[PERF_INDEX] = BIT_ULL(48) - 100;
	sampler->handle_pmu_disable(&cpu);
	EXPECT_EQ(COUNTER_0, (u32)*status);
	EXPECT_EQ(1, mock.nr_samples);
}

static void write_late_record(void)
{
	write_record(COUNTER_1, 0x2000);
}

/* In format 2 the status keeps its counter, so only STATUS_CONSUMED prevents a duplicate. */
TEST(record_written_during_drain_is_decoded_once)
{
	start_pmu(2, OWNED_COUNTERS);
	write_record(COUNTER_0, 0x1000);
	mock.during_drain = write_late_record;
	sampler->drain(&cpu);
	ASSERT_EQ(2, mock.nr_samples);
	EXPECT_EQ(0x2000, mock.samples[1].addr);
	EXPECT_EQ(0, count_buffered_records());
}

static void simulate_buffer_interrupt(void)
{
	write_late_record();
	stop_pmu_in_nmi(GLOBAL_STATUS_BUFFER_OVF);
	debug_store.pebs_index = (u64)buffer;	/* perf's drain */
	sampler->handle_pmu_enable(&cpu);
}

TEST(nmi_during_drain_loses_no_record)
{
	start_pmu(3, OWNED_COUNTERS);
	write_record(COUNTER_0, 0x1000);
	mock.during_drain = simulate_buffer_interrupt;
	sampler->drain(&cpu);
	ASSERT_EQ(2, mock.nr_samples);
	EXPECT_EQ(0x2000, mock.samples[1].addr);
	EXPECT_EQ(MEMHOP_DELIVERY_BATCH, cpu.state.delivery);
}

TEST(unrelated_nmi_does_not_drain)
{
	start_pmu(3, OWNED_COUNTERS);
	write_record(COUNTER_0, 0x1000);
	stop_pmu_in_nmi(PERF_COUNTER);
	EXPECT_EQ(0, mock.nr_samples);
	EXPECT_TRUE(is_threshold_raised());
}

TEST(ignored_index_reset_selects_interrupt_delivery)
{
	start_pmu(3, OWNED_COUNTERS);
	write_record(COUNTER_0, 0x1000);
	sampler->drain(&cpu);
	debug_store.pebs_index += get_record_size();	/* the CPU's cached index */
	write_record(COUNTER_0, 0x2000);
	sampler->drain(&cpu);
	EXPECT_EQ(MEMHOP_DELIVERY_DS_CACHED, cpu.state.delivery);
	EXPECT_FALSE(is_threshold_raised());
	EXPECT_EQ(2, mock.nr_samples);
}

TEST(eight_early_interrupts_select_interrupt_delivery)
{
	start_pmu(3, OWNED_COUNTERS);
	for (unsigned int i = 0; i < 8; i++) {
		ASSERT_EQ(MEMHOP_DELIVERY_BATCH, cpu.state.delivery);
		simulate_buffer_interrupt();
	}
	EXPECT_EQ(MEMHOP_DELIVERY_DS_CACHED, cpu.state.delivery);
	EXPECT_FALSE(is_threshold_raised());
}

TEST(live_reload_waits_for_verified_index_reset)
{
	start_pmu(3, OWNED_COUNTERS);
	cpu.rate.reload_due = true;
	for (unsigned int i = 0; i < 2; i++) {
		write_record(COUNTER_0, 0x1000);
		sampler->drain(&cpu);
		EXPECT_EQ(i, mock.nr_reloads);
	}
}

TEST(postponed_drain_reports_page_and_task_as_unknown)
{
	struct task_struct previous, next;

	start_pmu(3, OWNED_COUNTERS | PERF_COUNTER);
	write_record(COUNTER_0, 0x1000);
	sampler->drain(&cpu);
	EXPECT_EQ(0, mock.nr_samples);

	cpu.switched_from = &previous;
	current = &next;
	sampler->handle_pmu_disable(&cpu);
	EXPECT_TRUE(mock.pagewalk_disabled);
	EXPECT_TRUE(mock.task_unknown);

	write_record(COUNTER_0, 0x2000);
	sampler->handle_pmu_disable(&cpu);
	EXPECT_FALSE(mock.pagewalk_disabled);
	EXPECT_FALSE(mock.task_unknown);
}

TEST(full_buffer_is_counted_and_halves_drain_interval)
{
	start_pmu(3, OWNED_COUNTERS);
	cpu.timer.interval_ns = 4 * NSEC_PER_MSEC;
	for (unsigned int i = 0; i < sizeof(buffer) / get_record_size(); i++)
		write_record(COUNTER_0, 0x1000);
	sampler->drain(&cpu);
	EXPECT_EQ(327, mock.nr_samples);
	EXPECT_EQ(1, cpu.state.counts[MEMHOP_BUFFER_FULL]);
	EXPECT_EQ(2 * NSEC_PER_MSEC, cpu.timer.interval_ns);
	EXPECT_TRUE(cpu.use_hrtimer);
}

TEST(overflow_handler_counts_only_throttled_events)
{
	struct perf_event event = { .handler_context = &cpu };

	sampler->handle_overflow(&event, NULL, NULL);
	event.throttled = true;
	sampler->handle_overflow(&event, NULL, NULL);
	EXPECT_EQ(1, cpu.state.counts[MEMHOP_THROTTLES]);
}

TEST_HARNESS_MAIN
