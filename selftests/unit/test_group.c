// SPDX-License-Identifier: GPL-2.0-only
/* The table of report keys, and grouping by them. */
#include <stdlib.h>
#include <string.h>

#include "analysis/group.h"
#include "output/writer.h"

#include "kselftest_harness.h"
#include "seeded-random.h"

/* A stream whose batches the test supplies, with one group. */
struct test_analysis {
	struct stream *stream;
	struct resolver *resolver;
	struct group group;
};

static void close_source(struct stream *stream)
{
}

static int open_analysis(struct test_analysis *analysis, const enum key_id *ids, unsigned int count)
{
	static const struct stream_ops ops = { .close = close_source };
	static const struct symbol_search search;
	static const struct filter no_filter;

	analysis->stream = alloc_zeroed(1, sizeof(*analysis->stream));
	if (!analysis->stream || stream_init(analysis->stream))
		return -1;
	analysis->stream->ops = &ops;
	analysis->resolver = resolver_open(analysis->stream, &no_filter, &search);
	if (!analysis->resolver)
		return -1;
	return group_init(&analysis->group, analysis->resolver, ids, count);
}

static void close_analysis(struct test_analysis *analysis)
{
	group_free(&analysis->group);
	resolver_close(analysis->resolver);
	stream_close(analysis->stream);
}

/* Adds a batch of one load. */
static int add_load(struct test_analysis *analysis, uint32_t pid, enum level class, uint32_t period)
{
	struct task task = { .pid = pid, .tid = pid, .process = "app" };

	analysis->stream->samples[0] = (struct sample){
		.time = 1, .task = hashmap_intern(&analysis->stream->tasks, &task), .class = class,
		.period = period, .latency = 100,
	};
	analysis->stream->count = 1;
	return resolver_resolve_batch(analysis->resolver) ? -1 : group_add_batch(&analysis->group);
}

/* The brief table, without its header. The text is valid until the next call. */
static const char *format_rows(const struct group *group)
{
	struct table table = group_get_table(group, 0, true);
	static char text[256];
	FILE *file = fmemopen(text, sizeof(text), "w");

	table.omit_header = true;
	table_write(file, &table, FORMAT_CSV);
	fclose(file);
	return text;
}

static size_t count_columns(const char *const *names)
{
	size_t count = 0;

	while (names[count])
		count++;
	return count;
}

TEST(each_key_fills_one_cell_for_each_of_its_columns)
{
	struct cell cells[MAX_COLUMNS];

	for (enum key_id id = 0; id < NR_KEYS; id++) {
		const struct report_key *key = &report_keys[id];
		struct test_analysis analysis;
		size_t count, detail_count = 0;

		ASSERT_EQ(id < NR_NAMED_KEYS, (bool)key->name);
		ASSERT_TRUE(key->bits >= 1 && key->bits <= 64);
		ASSERT_EQ(0, open_analysis(&analysis, &id, 1));
		ASSERT_EQ(0, add_load(&analysis, 1, LEVEL_L1, 1));
		count = key->fill(analysis.resolver, 0, cells) - cells;
		EXPECT_EQ(count_columns(key->columns), count)
			TH_LOG("%s", key->columns[0]);
		if (key->fill_details)
			detail_count = key->fill_details(analysis.resolver, 0, cells) - cells;
		/* The table fills "sharers", which depends on the row's address too. */
		detail_count += id == KEY_OWNER;
		EXPECT_EQ(count_columns(key->detail_columns), detail_count)
			TH_LOG("%s", key->columns[0]);
		close_analysis(&analysis);
	}
}

TEST(all_keys_together_fit_in_a_table)
{
	enum key_id ids[NR_NAMED_KEYS];
	struct test_analysis analysis;
	struct table table;

	for (enum key_id id = 0; id < NR_NAMED_KEYS; id++)
		ids[id] = id;
	ASSERT_EQ(0, open_analysis(&analysis, ids, NR_NAMED_KEYS));
	ASSERT_EQ(0, add_load(&analysis, 1, LEVEL_L1, 1));
	analysis.group.row_stats.stores = 1;	/* adds the optional column */
	table = group_get_table(&analysis.group, 0, false);
	ASSERT_GE(MAX_COLUMNS, table.nr_columns);
	for (unsigned int i = 0; i < table.nr_columns; i++)
		EXPECT_GE(MAX_COLUMN_NAME_LENGTH, strlen(table.columns[i]));
	close_analysis(&analysis);
}

TEST(rows_are_ranked_by_the_sort_order_and_then_by_weight)
{
	struct test_analysis analysis;

	ASSERT_EQ(0, open_analysis(&analysis, &(enum key_id){ KEY_PROCESS }, 1));
	ASSERT_EQ(0, add_load(&analysis, 1, LEVEL_LOCAL_DRAM, 10));
	ASSERT_EQ(0, add_load(&analysis, 1, LEVEL_LOCAL_DRAM, 10));
	ASSERT_EQ(0, add_load(&analysis, 2, LEVEL_LOCAL_DRAM, 50));
	ASSERT_EQ(0, add_load(&analysis, 3, LEVEL_REMOTE_DRAM, 5));

	ASSERT_EQ(0, group_finish(&analysis.group, SORT_REMOTE));
	EXPECT_STREQ("3,app,1,0,1,100.00,100.00\n2,app,1,1,0,0.00,0.00\n1,app,2,2,0,0.00,0.00\n",
		     format_rows(&analysis.group));
	ASSERT_EQ(0, group_rank(&analysis.group, SORT_SAMPLES));
	EXPECT_STREQ("1,app,2,2,0,0.00,0.00\n2,app,1,1,0,0.00,0.00\n3,app,1,0,1,100.00,100.00\n",
		     format_rows(&analysis.group));
	close_analysis(&analysis);
}

TEST(two_streams_can_be_analysed_alternately)
{
	struct test_analysis first, second;

	ASSERT_EQ(0, open_analysis(&first, &(enum key_id){ KEY_PROCESS }, 1));
	ASSERT_EQ(0, open_analysis(&second, &(enum key_id){ KEY_PROCESS }, 1));
	for (int i = 0; i < 3; i++) {
		ASSERT_EQ(0, add_load(&first, 10, LEVEL_LOCAL_DRAM, 1));
		ASSERT_EQ(0, add_load(&second, 20, LEVEL_REMOTE_DRAM, 1));
	}
	ASSERT_EQ(0, group_finish(&first.group, SORT_REMOTE));
	ASSERT_EQ(0, group_finish(&second.group, SORT_REMOTE));
	EXPECT_STREQ("10,app,3,3,0,0.00,\n", format_rows(&first.group));
	close_analysis(&first);
	EXPECT_STREQ("20,app,3,0,3,100.00,100.00\n", format_rows(&second.group));
	close_analysis(&second);
}

/* The large batch takes the path of group-cache.c, in which 300 keys must conflict. */
TEST(one_large_batch_gives_the_rows_of_many_small_ones)
{
	static const enum level classes[] = { LEVEL_L3, LEVEL_LOCAL_DRAM, LEVEL_REMOTE_DRAM };
	const enum key_id id = KEY_CPU;
	struct test_analysis large, small;
	uint64_t seed = 1;

	ASSERT_EQ(0, open_analysis(&large, &id, 1));
	ASSERT_EQ(0, open_analysis(&small, &id, 1));
	large.stream->has_stores = true;
	small.stream->has_stores = true;
	for (size_t i = 0; i < BATCH_MAX; i++) {
		const struct sample sample = {
			.cpu = random_below(&seed, 2) ? random_below(&seed, 300) : 0,
			.class = classes[random_below(&seed, 3)], .period = random_u64(&seed),
			.store = i > BATCH_MAX - 100,
		};

		large.stream->samples[large.stream->count++] = sample;
		small.stream->samples[0] = sample;
		small.stream->count = 1;
		ASSERT_EQ(0, resolver_resolve_batch(small.resolver));
		ASSERT_EQ(0, group_add_batch(&small.group));
	}
	ASSERT_EQ(0, resolver_resolve_batch(large.resolver));
	ASSERT_EQ(0, group_add_batch(&large.group));
	ASSERT_EQ(small.group.rows.count, large.group.rows.count);
	for (size_t row = 0; row < large.group.rows.count; row++) {
		ASSERT_EQ(0, memcmp(hashmap_key_at(&small.group.rows, row),
				    hashmap_key_at(&large.group.rows, row),
				    large.group.rows.entry_words * sizeof(uint64_t)));
		ASSERT_EQ(row_stats_get(&small.group.row_stats, row)->stores,
			  row_stats_get(&large.group.row_stats, row)->stores);
	}
	close_analysis(&large);
	close_analysis(&small);
}

/* Mappings of 4 KB to 1 GB, with gaps, of which many share a hint. */
TEST(cached_regions_equal_those_of_the_address_space)
{
	const struct task task = { .pid = 1, .tid = 1 };
	const enum key_id id = KEY_MAPPING;
	struct test_analysis analysis;
	uint64_t seed = 1, starts[200];
	struct stream *stream;

	ASSERT_EQ(0, open_analysis(&analysis, &id, 1));
	stream = analysis.stream;
	starts[0] = BASE_PAGE_SIZE;
	for (size_t i = 1; i < ARRAY_SIZE(starts); i++) {
		starts[i] = starts[i - 1] + (BASE_PAGE_SIZE << random_below(&seed, 19));
		ASSERT_EQ(0, stream_add_sideband(stream, &(struct sideband_record){
			.size = sizeof(struct sideband_record), .kind = SIDEBAND_MMAP,
			.pid = i % 5 ? 1 : 2, .time = 1, .start = starts[i - 1], .end = starts[i],
		}));
	}
	for (stream->count = 0; stream->count < BATCH_MAX; stream->count++) {
		stream->samples[stream->count] = (struct sample){
			.time = 2, .task = hashmap_intern(&stream->tasks, &task),
			.addr = starts[random_below(&seed, 200)] - random_below(&seed, 2),
		};
	}
	ASSERT_EQ(0, resolver_resolve_batch(analysis.resolver));
	for (size_t i = 0; i < BATCH_MAX; i++)
		ASSERT_EQ(address_spaces_find_uncached(&stream->spaces, LAYER_MAPS, 1, 2,
						       stream->samples[i].addr),
			  analysis.resolver->regions[i]);
	close_analysis(&analysis);
}

TEST(latency_buckets_are_exact_below_1024_cycles_and_within_a_32nd_above)
{
	for (unsigned int cycles = 0; cycles <= UINT16_MAX; cycles++) {
		unsigned int bucket = latency_to_bucket(cycles);
		unsigned int max_error = cycles < 1024 ? 0 : cycles / 32;

		ASSERT_GT(LATENCY_BUCKETS, bucket);
		ASSERT_GE(cycles, bucket_to_latency(bucket));
		ASSERT_GE(max_error, cycles - bucket_to_latency(bucket));
	}
}

TEST_HARNESS_MAIN
