// SPDX-License-Identifier: GPL-2.0-only
/* The fields and the task of a sample in a perf.data. */
#include <stdlib.h>

#include "perfdata/sample.h"
#include "perfdata/tasks.h"

#include "kselftest_harness.h"
#include "seeded-random.h"

#define MAX_WORDS	64
#define REGISTER_MASK	0x15	/* three registers */
#define DEFAULT_PERIOD	1009

/* In the order of perf_event_open(2). */
static const uint64_t field_order[] = {
	PERF_SAMPLE_IDENTIFIER, PERF_SAMPLE_IP, PERF_SAMPLE_TID, PERF_SAMPLE_TIME, PERF_SAMPLE_ADDR,
	PERF_SAMPLE_ID, PERF_SAMPLE_STREAM_ID, PERF_SAMPLE_CPU, PERF_SAMPLE_PERIOD,
	PERF_SAMPLE_CALLCHAIN, PERF_SAMPLE_REGS_USER, PERF_SAMPLE_WEIGHT_STRUCT,
	PERF_SAMPLE_DATA_SRC, PERF_SAMPLE_TRANSACTION, PERF_SAMPLE_REGS_INTR, PERF_SAMPLE_PHYS_ADDR,
	PERF_SAMPLE_CGROUP, PERF_SAMPLE_DATA_PAGE_SIZE,
};

/* Both halves identify @field. */
static uint64_t get_field_value(uint64_t field)
{
	return (field + 1) << 32 | field;
}

/* Returns the size in bytes. */
static size_t encode_body(uint64_t type, uint64_t *words)
{
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(field_order); i++) {
		uint64_t field = field_order[i] & type;

		if (field & (PERF_SAMPLE_REGS_USER | PERF_SAMPLE_REGS_INTR)) {
			words[count] = PERF_SAMPLE_REGS_ABI_64;
			count += 1 + __builtin_popcount(REGISTER_MASK);
		} else if (field == PERF_SAMPLE_CALLCHAIN) {
			words[count] = 5;
			count += 1 + 5;
		} else if (field) {
			words[count++] = get_field_value(field);
		}
	}
	return count * sizeof(*words);
}

static uint64_t get_expected(uint64_t type, uint64_t field, uint64_t absent_value)
{
	return type & field ? get_field_value(field) : absent_value;
}

TEST(any_set_of_fields_is_parsed_and_a_truncated_body_is_rejected)
{
	uint64_t state = 1;

	for (int round = 0; round < 20000; round++) {
		struct perf_event_attr attr = {
			.sample_period = DEFAULT_PERIOD, .sample_regs_user = REGISTER_MASK,
			.sample_regs_intr = REGISTER_MASK,
		};
		uint64_t words[MAX_WORDS] = { 0 }, type = 0, ids;
		struct cursor body = { (char *)words };
		struct perf_sample_layout layout;
		struct perf_sample sample;

		/* From no field to every field. */
		for (size_t i = 0; i < ARRAY_SIZE(field_order); i++)
			type |= (int)random_below(&state, 8) < round % 9 ? field_order[i] : 0;
		attr.sample_type = type;
		perf_sample_layout_init(&layout, &attr);
		body.end = body.position + encode_body(type, words);

		ASSERT_TRUE(perf_sample_parse(&attr, &layout, body, &sample));
		ids = (uint64_t)sample.tid << 32 | sample.pid;
		ASSERT_EQ(get_expected(type, PERF_SAMPLE_TID, 0), ids);
		ASSERT_EQ(get_expected(type, PERF_SAMPLE_IP, 0), sample.ip);
		ASSERT_EQ(get_expected(type, PERF_SAMPLE_TIME, 0), sample.time);
		ASSERT_EQ(sample.time, perf_sample_time(&layout, body));
		ASSERT_EQ(get_expected(type, PERF_SAMPLE_ADDR, 0), sample.addr);
		ASSERT_EQ((uint32_t)get_expected(type, PERF_SAMPLE_CPU, UINT32_MAX), sample.cpu);
		ASSERT_EQ(get_expected(type, PERF_SAMPLE_PERIOD, DEFAULT_PERIOD), sample.period);
		ASSERT_EQ(type & PERF_SAMPLE_WEIGHT_STRUCT, sample.weight);
		ASSERT_EQ(get_expected(type, PERF_SAMPLE_DATA_SRC, 0), sample.data_src);
		ASSERT_EQ(get_expected(type, PERF_SAMPLE_PHYS_ADDR, 0), sample.phys);
		ASSERT_EQ(get_expected(type, PERF_SAMPLE_CGROUP, 0), sample.cgroup);
		ASSERT_EQ(get_expected(type, PERF_SAMPLE_DATA_PAGE_SIZE, 0), sample.page_size);

		while (body.end > body.position) {
			body.end -= sizeof(uint32_t);
			ASSERT_FALSE(perf_sample_parse(&attr, &layout, body, &sample));
		}
	}
}

TEST(threads_with_one_cache_index_keep_their_names_over_time)
{
	const uint32_t tids[] = { 100, 100 + TASK_CACHE_SIZE };
	const uint64_t times[] = { 15, 25, 25, 25, 19, 20 };
	static struct perf_tasks history;
	static struct stream stream;

	ASSERT_EQ(0, stream_init(&stream));
	for (unsigned int i = 0; i < 4; i++) {
		struct task_event event = {
			.time = 10 + i / 2 * 10, .pid = 100, .tid = tids[i % 2],
			.name = { 'a' + i },
		};

		ASSERT_EQ(0, perf_tasks_add(&history, event));
	}
	ASSERT_EQ(0, perf_tasks_replay(&history, &stream));

	for (size_t i = 0; i < 2 * ARRAY_SIZE(times); i++) {
		/* Three lookups of one thread, then three of the other. */
		unsigned int thread = i / 3 % 2;
		uint64_t time = times[i % ARRAY_SIZE(times)];
		int64_t task = perf_tasks_find(&history, &stream, 100, tids[thread], time);

		ASSERT_LE(0, task);
		EXPECT_EQ('a' + thread + 2 * (time >= 20),
			  stream_get_task(&stream, task)->thread[0]);
	}
	free(history.events);
}

TEST_HARNESS_MAIN
