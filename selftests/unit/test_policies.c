// SPDX-License-Identifier: GPL-2.0-only
/* The engine, the migrator and both policies, over a fake struct memory_ops in simulated time. */
#include <stdlib.h>
#include <string.h>

#include "placement/engine.h"

#include "fake-memory.h"
#include "kselftest_harness.h"

#define SLOW_NODE	2	/* has no CPUs */
#define ROUND_NS	(NS_PER_SECOND / 10)
#define PERIOD		1000

static struct engine engine;
static struct stream stream = { .samples = stream.sample_buffer };
static struct topology topology;

FIXTURE(placement) {
	json_t *nodes;
	struct engine_config config;
};

FIXTURE_SETUP(placement)
{
	self->nodes = json_pack("[{si s[i] s[iii]} {si s[i] s[iii]} {si s[] s[iii]}]",
				"id", 0, "cpus", 0, "distances", 10, 20, 30,
				"id", 1, "cpus", 1, "distances", 20, 10, 40,
				"id", SLOW_NODE, "cpus", "distances", 30, 40, 10);
	topology_read(&topology, self->nodes);
	self->config = (struct engine_config){
		.policy = &locality_policy,
		.memory.ops = &fake_memory_ops,
		.topology = &topology,
		.rate = 256UL * MEGABYTE,
		.interval_ns = ROUND_NS,
		.half_life_ns = 2 * NS_PER_SECOND,
		.max_fast_bytes = INT64_MAX,
	};
	machine.time_ns = NS_PER_SECOND;
	machine.folio_pages = 1;
	machine.cpuset = topology.all;
	for (int node = 0; node < NODE_COUNT; node++)
		machine.free_bytes[node] = 1024L * MEGABYTE;
	hashmap_init(&stream.tasks, sizeof(struct task), 0);
	ASSERT_EQ(0, hashmap_intern(&stream.tasks, &(struct task){ 0 }));
	ASSERT_EQ(1, hashmap_intern(&stream.tasks, &(struct task){ .pid = TARGET_PID }));
}

FIXTURE_TEARDOWN(placement)
{
	engine_free(&engine);
	hashmap_free(&stream.tasks);
	json_decref(self->nodes);
}

/* In each round, @cpu_node has @sample_count samples, uniform over a range of pages. */
struct load_pattern {
	int cpu_node;
	unsigned int first_page, page_count, sample_count;
};

static void add_samples(const struct load_pattern *pattern)
{
	static unsigned int seed = 1;

	for (unsigned int i = 0; i < pattern->sample_count; i++) {
		unsigned int page = pattern->first_page + rand_r(&seed) % pattern->page_count;
		int page_node = machine.nodes[page];

		stream.samples[stream.count++] = (struct sample){
			.time = machine.time_ns,
			.addr = START_ADDR + page * BASE_PAGE_SIZE,
			.period = PERIOD,
			.task = 1,
			.cpu_node = (int16_t)pattern->cpu_node,
			.page_node = (int16_t)page_node,
			.class = page_node == pattern->cpu_node ? LEVEL_LOCAL_DRAM :
								  LEVEL_REMOTE_DRAM,
		};
	}
}

/* @patterns ends with an element whose sample_count is 0. */
static int simulate_rounds(unsigned int round_count, const struct load_pattern *patterns)
{
	for (unsigned int round = 0; round < round_count; round++) {
		machine.time_ns += ROUND_NS;
		stream.count = 0;
		for (size_t i = 0; patterns[i].sample_count; i++)
			add_samples(&patterns[i]);
		if (engine_add_batch(&engine, &stream, machine.time_ns) ||
		    engine_run_round(&engine, machine.time_ns))
			return -1;
	}
	return 0;
}

static int start_engine(const struct engine_config *config)
{
	if (engine_init(&engine, config))
		return -1;
	engine_start(&engine, machine.time_ns);
	return 0;
}

#define run_rounds(round_count, ...) \
	ASSERT_EQ(0, simulate_rounds(round_count, (struct load_pattern[]){ __VA_ARGS__, { 0 } }))

static uint64_t count_outcome_pages(enum outcome outcome)
{
	return engine.migrator.bytes[outcome] >> BASE_SHIFT;
}

/* Starts tiering with the first @fast_page_count pages on node 0, and the others slow. */
static int start_tiering(struct engine_config *config, unsigned int fast_page_count,
			 unsigned int max_fast_pages)
{
	for (unsigned int page = fast_page_count; page < PAGE_COUNT; page++)
		machine.nodes[page] = SLOW_NODE;
	config->policy = &tiering_policy;
	config->max_fast_bytes = max_fast_pages * BASE_PAGE_SIZE;
	return start_engine(config);
}

TEST_F(placement, locality_migrates_a_read_block_with_its_unsampled_pages)
{
	struct load_share share;

	ASSERT_EQ(0, start_engine(&self->config));
	run_rounds(1, { 0, 0, 512, 300 }, { 1, 512, 512, 300 });
	EXPECT_EQ(512, count_pages(512, 512, 1));
	EXPECT_EQ(512, machine.migrated_pages);

	run_rounds(30, { 0, 0, 512, 300 }, { 1, 512, 512, 300 });
	share = engine_get_recent_share(&engine);
	EXPECT_EQ(512, count_outcome_pages(OUTCOME_MIGRATED));
	EXPECT_NE(0, share.loads);
	EXPECT_EQ(0, share.misplaced);
	EXPECT_EQ(engine.baseline_share.loads / 2, engine.baseline_share.misplaced);
}

TEST_F(placement, locality_leaves_evenly_shared_pages)
{
	ASSERT_EQ(0, start_engine(&self->config));
	run_rounds(100, { 0, 0, 64, 1000 }, { 1, 0, 64, 1000 });
	EXPECT_EQ(0, machine.migrated_pages);
}

TEST_F(placement, locality_bisects_a_block_that_two_nodes_read)
{
	ASSERT_EQ(0, start_engine(&self->config));
	run_rounds(3, { 0, 0, 384, 300 }, { 1, 384, 128, 100 });
	EXPECT_EQ(384, count_pages(0, 384, 0));
	EXPECT_EQ(128, count_pages(384, 128, 1));
}

TEST_F(placement, locality_follows_a_takeover_within_a_half_life)
{
	ASSERT_EQ(0, start_engine(&self->config));
	run_rounds(100, { 1, 0, 512, 1000 });
	run_rounds(4, { 0, 0, 512, 1000 });
	EXPECT_EQ(512, count_pages(0, 512, 1));
	run_rounds(6, { 0, 0, 512, 1000 });
	EXPECT_EQ(512, count_pages(0, 512, 0));
}

TEST_F(placement, locality_migrates_the_hottest_pages_first_at_the_rate_limit)
{
	self->config.rate = 160 * BASE_PAGE_SIZE;
	ASSERT_EQ(0, start_engine(&self->config));
	run_rounds(1, { 1, 0, 512, 2000 }, { 1, 1024, 16, 1000 });
	EXPECT_EQ(16, count_pages(1024, 16, 1));
	EXPECT_EQ(16, machine.migrated_pages);

	/* A stall of a minute earns the budget of two rounds. */
	machine.time_ns += 60 * NS_PER_SECOND;
	run_rounds(1, { 1, 0, 512, 2000 });
	EXPECT_EQ(3 * 16, machine.migrated_pages);
}

TEST_F(placement, locality_rejects_a_folio_that_its_own_node_reads_more)
{
	machine.folio_pages = 16;
	ASSERT_EQ(0, start_engine(&self->config));
	run_rounds(5, { 1, 0, 4, 200 }, { 0, 4, 12, 600 }, { 1, 512, 4, 200 });
	EXPECT_EQ(16, count_pages(0, 16, 0));
	EXPECT_EQ(16, count_pages(512, 16, 1));
	EXPECT_EQ(16, count_outcome_pages(OUTCOME_MIGRATED));
}

TEST_F(placement, migrator_counts_whole_folios_without_folio_information)
{
	machine.folio_pages = 16;
	machine.hides_folios = true;
	ASSERT_EQ(0, start_engine(&self->config));
	run_rounds(5, { 1, 0, 4, 200 });
	EXPECT_EQ(16, machine.migrated_pages);
	EXPECT_EQ(16, count_outcome_pages(OUTCOME_MIGRATED));
}

TEST_F(placement, migrator_stops_at_the_capacity_of_a_node)
{
	machine.free_bytes[1] = 100 * BASE_PAGE_SIZE;
	ASSERT_EQ(0, start_engine(&self->config));
	run_rounds(1, { 1, 0, 512, 2000 });
	EXPECT_EQ(100, machine.migrated_pages);
	EXPECT_EQ(412, count_outcome_pages(OUTCOME_NO_MEMORY));
}

TEST_F(placement, migrator_obeys_the_cpuset_even_with_override_policy)
{
	clrbit(machine.cpuset.bits, 1);
	self->config.override_policy = true;
	ASSERT_EQ(0, start_engine(&self->config));
	run_rounds(1, { 1, 0, 512, 2000 });
	EXPECT_EQ(0, machine.migrated_pages);
	EXPECT_EQ(512, count_outcome_pages(OUTCOME_CPUSET));
}

TEST_F(placement, migrator_obeys_a_memory_policy)
{
	machine.allowed_nodes = &(struct nodeset){ .bits = { 1 } };
	ASSERT_EQ(0, start_engine(&self->config));
	run_rounds(1, { 1, 0, 512, 2000 });
	EXPECT_EQ(0, machine.migrated_pages);
	EXPECT_EQ(512, count_outcome_pages(OUTCOME_POLICY));
}

TEST_F(placement, migrator_counts_the_pages_of_an_exited_process)
{
	machine.has_exited = true;
	ASSERT_EQ(0, start_engine(&self->config));
	run_rounds(1, { 1, 0, 512, 2000 });
	EXPECT_EQ(512, count_outcome_pages(OUTCOME_EXITED));
}

TEST_F(placement, failed_page_is_retried_once_per_half_life)
{
	machine.is_pinned[3] = true;
	ASSERT_EQ(0, start_engine(&self->config));
	run_rounds(20, { 1, 0, 4, 200 });
	EXPECT_EQ(1, count_outcome_pages(OUTCOME_BUSY));
	machine.is_pinned[3] = false;
	run_rounds(1, { 1, 0, 4, 200 });
	EXPECT_EQ(4, count_pages(0, 4, 1));
}

TEST_F(placement, exited_processes_are_forgotten)
{
	ASSERT_EQ(0, start_engine(&self->config));
	for (uint32_t pid = 1000; pid < 3000; pid++) {
		int64_t task = hashmap_intern(&stream.tasks, &(struct task){ .pid = pid });

		machine.time_ns += ROUND_NS;
		stream.count = 0;
		add_samples(&(struct load_pattern){ 0, 0, 512, 1 });
		stream.samples[0].task = task;
		ASSERT_EQ(0, engine_add_batch(&engine, &stream, machine.time_ns));
		ASSERT_EQ(0, engine_run_round(&engine, machine.time_ns));
		ASSERT_GT(100, engine.tracker.blocks.count);
	}
}

TEST_F(placement, live_process_keeps_its_counters_when_others_are_forgotten)
{
	ASSERT_EQ(0, start_engine(&self->config));
	for (uint32_t pid = 1000; pid < 1100; pid++)
		hashmap_intern(&stream.tasks, &(struct task){ .pid = pid });
	run_rounds(1, { 1, 512, 512, 1000 });
	EXPECT_EQ(1, engine.processes.map.count);
	EXPECT_EQ(512, count_pages(512, 512, 1));
}

TEST_F(placement, sample_from_a_hot_added_node_is_an_error)
{
	ASSERT_EQ(0, start_engine(&self->config));
	EXPECT_EQ(-1, simulate_rounds(1, (struct load_pattern[]){ { 3, 0, 512, 1 }, { 0 } }));
	EXPECT_EQ(ENODEV, get_error_code());
}

TEST_F(placement, dry_run_reports_each_page_once)
{
	fake_memory_ops.is_dry_run = true;
	ASSERT_EQ(0, start_engine(&self->config));
	run_rounds(100, { 1, 0, 512, 300 });
	EXPECT_EQ(512, count_outcome_pages(OUTCOME_MIGRATED));
	EXPECT_EQ(0, engine.tracker.undone_bytes);
}

TEST_F(placement, decisions_take_at_most_5_percent_of_the_time)
{
	machine.cpu_ns_per_read = NS_PER_SECOND / 20;
	ASSERT_EQ(0, start_engine(&self->config));
	/* One expensive round may be stolen time, so only the second lengthens the interval. */
	run_rounds(1, { 0, 0, 512, 300 });
	EXPECT_EQ(machine.time_ns + ROUND_NS, engine.next_round_ns);
	run_rounds(1, { 0, 0, 512, 300 });
	EXPECT_EQ(machine.time_ns + NS_PER_SECOND, engine.next_round_ns);
}

TEST_F(placement, tiering_promotes_to_the_node_that_reads_the_page)
{
	ASSERT_EQ(0, start_tiering(&self->config, 0, PAGE_COUNT));
	run_rounds(1, { 0, 0, 512, 1000 }, { 1, 512, 512, 1000 });
	EXPECT_EQ(512, count_pages(0, 512, 0));
	EXPECT_EQ(512, count_pages(512, 512, 1));
	EXPECT_EQ(1024 * BASE_PAGE_SIZE, (uint64_t)engine.fast_bytes);

	/* Pages do not migrate within the fast tier. */
	run_rounds(100, { 1, 0, 512, 1000 });
	EXPECT_EQ(1024, machine.migrated_pages);
}

TEST_F(placement, tiering_promotes_to_another_node_if_the_nearest_is_full)
{
	machine.free_bytes[0] = 0;
	ASSERT_EQ(0, start_tiering(&self->config, 0, PAGE_COUNT));
	run_rounds(1, { 0, 0, 512, 1000 });
	EXPECT_EQ(512, count_pages(0, 512, 1));
}

TEST_F(placement, tiering_demotes_unsampled_pages_for_hot_ones)
{
	ASSERT_EQ(0, start_tiering(&self->config, 1024, 1024));
	for (int round = 0; round < 30; round++) {
		run_rounds(1, { 0, 0, 512, 1000 }, { 0, 1536, 128, 1000 });
		ASSERT_EQ(1024, count_pages(0, PAGE_COUNT, 0));
	}
	EXPECT_EQ(128, count_pages(1536, 128, 0));
	EXPECT_EQ(128, count_pages(512, 512, SLOW_NODE));
	EXPECT_EQ(2 * 128, machine.migrated_pages);
}

TEST_F(placement, tiering_does_not_exchange_pages_within_the_hysteresis)
{
	ASSERT_EQ(0, start_tiering(&self->config, 512, 512));
	run_rounds(100, { 0, 0, 512, 1800 }, { 0, 512, 512, 2100 });
	EXPECT_EQ(0, machine.migrated_pages);
	run_rounds(100, { 0, 0, 512, 1000 }, { 0, 512, 512, 3000 });
	EXPECT_EQ(512, count_pages(512, 512, 0));
}

TEST_F(placement, tiering_demotes_an_excess_only_after_the_warm_up)
{
	ASSERT_EQ(0, start_tiering(&self->config, PAGE_COUNT, 512));
	run_rounds(10, { 0, 1024, 512, 1000 });
	EXPECT_EQ(0, machine.migrated_pages);
	run_rounds(1, { 0, 1024, 512, 1000 });
	EXPECT_EQ(PAGE_COUNT - 512, count_pages(0, PAGE_COUNT, SLOW_NODE));
	EXPECT_EQ(512, count_pages(1024, 512, 0));
}

TEST_F(placement, tiering_does_not_promote_when_the_demotion_fails)
{
	memset(machine.is_pinned, true, 512 * sizeof(*machine.is_pinned));
	ASSERT_EQ(0, start_tiering(&self->config, 512, 512));
	run_rounds(30, { 0, 512, 128, 1000 });
	EXPECT_NE(0, count_outcome_pages(OUTCOME_BUSY));
	EXPECT_EQ(0, machine.migrated_pages);
}

TEST_F(placement, tiering_promotes_only_folios_that_fit_whole)
{
	machine.folio_pages = 16;
	ASSERT_EQ(0, start_tiering(&self->config, 0, 24));
	run_rounds(1, { 0, 0, 4, 200 }, { 0, 512, 4, 200 });
	EXPECT_EQ(16, machine.migrated_pages);
}

TEST_F(placement, tiering_requires_a_fast_and_a_slow_node)
{
	static const struct {
		struct nodeset slow_nodes;
		int expected_code;
	} cases[] = {
		{ { .bits = { 0x0 } }, ENODEV },
		{ { .bits = { 0x8 } }, ENODEV },
		{ { .bits = { 0x7 } }, EINVAL },
	};

	self->config.policy = &tiering_policy;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		self->config.slow_nodes = &cases[i].slow_nodes;
		EXPECT_EQ(-1, engine_init(&engine, &self->config));
		EXPECT_EQ(cases[i].expected_code, get_error_code());
		engine_free(&engine);
	}
	self->config.slow_nodes = &(struct nodeset){ .bits = { 0x2 } };
	ASSERT_EQ(0, engine_init(&engine, &self->config));
	EXPECT_EQ(0x5, engine.processes.fast_nodes.bits[0]);
}

TEST_HARNESS_MAIN
