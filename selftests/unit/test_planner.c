// SPDX-License-Identifier: GPL-2.0-only
/* The planner, on recordings with more distinct accesses than its table keeps apart. */
#include <math.h>
#include <stdlib.h>

#include "placement/planner.h"

#include "kselftest_harness.h"

#define START_ADDR	(1ULL << 40)
#define BATCH_COUNT	1000
#define MAX_ACCESSES	(2200U << 10)

static struct planner planner = { .limit_bytes = INT64_MAX, .pages_only = true };
static unsigned int batch_index, thread_count = 1;

/* Returns the page that a CPU of @cpu_node reads, and may change its node from 0. */
static uint64_t (*draw_page)(int cpu_node, int16_t *page_node);

/* Batches alternate between nodes 0 and 1, each of which has @thread_count threads. */
static enum stream_step generate_batch(struct stream *stream)
{
	int cpu_node = (int)(batch_index % 2);
	const struct task task = { .pid = 1, .tid = 1 + batch_index % (2 * thread_count) };
	uint32_t task_index = hashmap_intern(&stream->tasks, &task);

	if (batch_index++ == BATCH_COUNT)
		return STREAM_END;
	while (stream->count < BATCH_MAX) {
		struct sample *sample = &stream->samples[stream->count++];

		*sample = (struct sample){
			.task = task_index, .period = 100, .page_shift = BASE_SHIFT,
			.cpu_node = (int16_t)cpu_node, .source = LEVEL_REMOTE_DRAM,
		};
		sample->addr = START_ADDR + (draw_page(cpu_node, &sample->page_node) << BASE_SHIFT);
	}
	return STREAM_SAMPLES;
}

/* Each test runs in its own process, so nothing is freed. */
static int run_planner(void)
{
	static const struct stream_ops ops = { .next = generate_batch };
	static const struct symbol_search search;
	static const struct filter no_filter;
	static struct stream stream = { .ops = &ops };
	static struct resolver *resolver;

	if (stream_init(&stream))
		return -1;
	resolver = resolver_open(&stream, &no_filter, &search);
	if (!resolver || access_profile_read(&planner.profile, resolver, true))
		return -1;
	return planner_run(&planner);
}

static long get_predicted_percent(void)
{
	const struct prediction *total = &planner.profile.total;

	return lround(100 * prediction_get_remote(total) / total->loads);
}

/* The bytes that the plan moves to node 1, among the pages for which @is_selected is true. */
static uint64_t sum_moved_bytes(bool (*is_selected)(uint64_t page))
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < planner.nr_moves; i++) {
		const struct move *move = &planner.moves[i].move;
		uint64_t first_page = (move->addr - START_ADDR) >> BASE_SHIFT;

		for (uint64_t page = first_page; page < first_page + move->page_count; page++)
			if (move->node == 1 && is_selected(page))
				bytes += BASE_PAGE_SIZE;
	}
	return bytes;
}

static bool is_odd_page(uint64_t page)
{
	return page % 2;
}

static bool is_even_page_of_odd_block(uint64_t page)
{
	return !is_odd_page(page) && page / BLOCK_PAGES % 2;
}

/* 64 GB, of which node 1 reads the odd blocks. The pages are interleaved over both nodes. */
static uint64_t draw_from_own_blocks(int cpu_node, int16_t *page_node)
{
	uint64_t block = 2 * (random() % (1 << 14)) + cpu_node;
	uint64_t page = block * BLOCK_PAGES + random() % BLOCK_PAGES;

	*page_node = is_odd_page(page);
	return page;
}

TEST(large_working_set_is_planned_by_block)
{
	draw_page = draw_from_own_blocks;
	ASSERT_EQ(0, run_planner());
	EXPECT_GT(MAX_ACCESSES, planner.profile.table.count);
	EXPECT_EQ(BATCH_COUNT * BATCH_MAX, planner.profile.total.samples);
	EXPECT_EQ(0, get_predicted_percent());
	EXPECT_LE((16ULL << 30) / 100 * 99, sum_moved_bytes(is_even_page_of_odd_block));
}

/* A quarter of the loads are from the first 16 MB, of which node 1 reads the odd pages. */
static uint64_t draw_from_hot_pages(int cpu_node, int16_t *page_node)
{
	if (random() % 4)
		return random() % (1 << 24);
	return 2 * (random() % 2048) + cpu_node;
}

static bool is_odd_hot_page(uint64_t page)
{
	return page < 4096 && is_odd_page(page);
}

TEST(hot_blocks_of_a_large_working_set_are_planned_by_page)
{
	draw_page = draw_from_hot_pages;
	ASSERT_EQ(0, run_planner());
	EXPECT_GT(MAX_ACCESSES, planner.profile.table.count);
	EXPECT_EQ(8 * MEGABYTE, sum_moved_bytes(is_odd_hot_page));
	EXPECT_GT(1, fabs(get_predicted_percent() - 37.5));
}

static uint64_t draw_from_own_pages(int cpu_node, int16_t *page_node)
{
	return 2 * (random() % (1 << 15)) + cpu_node;
}

TEST(many_threads_are_merged_before_any_pages_are)
{
	draw_page = draw_from_own_pages;
	thread_count = 250;
	ASSERT_EQ(0, run_planner());
	EXPECT_EQ(1 << 16, planner.profile.table.count);
	EXPECT_EQ(128 * MEGABYTE, planner.bytes);
	EXPECT_EQ(128 * MEGABYTE, sum_moved_bytes(is_odd_page));
}

static uint64_t draw_from_all_pages(int cpu_node, int16_t *page_node)
{
	return random() % (1 << 21);
}

TEST(evenly_shared_large_working_set_is_interleaved)
{
	draw_page = draw_from_all_pages;
	ASSERT_EQ(0, run_planner());
	EXPECT_GT(MAX_ACCESSES, planner.profile.table.count);
	EXPECT_EQ(4ULL << 30, planner.bytes);
	EXPECT_EQ(50, get_predicted_percent());
}

TEST_HARNESS_MAIN
