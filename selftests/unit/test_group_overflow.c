// SPDX-License-Identifier: GPL-2.0-only
/* A group with a small table has the same top rows as one that holds every row. */
#include <stdlib.h>
#include <string.h>

#include "analysis/group.h"
#include "output/writer.h"
#include "seeded-random.h"

#include "kselftest_harness.h"

#define BATCH_COUNT	12
#define PROCESS_COUNT	4
#define PAGE_COUNT	2048
#define REGION_SIZE	(PAGE_COUNT * BASE_PAGE_SIZE)
#define PRIVATE_START	0x10000000
#define SHARED_START	0x7f0000000000
#define KERNEL_START	0xffff888000000000
#define ROW_LIMIT	200

struct generator {
	struct stream stream;
	uint64_t random_state;
	unsigned int batch_index;
};

struct report_settings {
	const enum key_id *ids;
	unsigned int key_count, jobs;
	enum sort_order sort;
	size_t max_table_size, max_shared_pages;	/* both 0 for the reference */
};

/* Each process maps the file at another address. */
static uint64_t get_shared_start(uint32_t pid)
{
	return SHARED_START + 2 * REGION_SIZE * pid;
}

static int add_mapping(struct stream *stream, uint32_t pid, uint64_t start, uint64_t size,
		       uint64_t inode)
{
	const struct sideband_record mapping = {
		.size = sizeof(mapping), .kind = SIDEBAND_MMAP, .pid = pid, .inode = inode,
		.start = start, .end = start + size, .flags = inode ? MAPS_SHARED : 0,
		.memory = inode ? MEMORY_FILE : MEMORY_ANONYMOUS,
	};

	return stream_add_sideband(stream, &mapping);
}

/* The two halves of the private region merge near the end. */
static int add_mappings(struct stream *stream, unsigned int batch_index, uint32_t pid)
{
	if (batch_index == BATCH_COUNT - 2)
		return add_mapping(stream, pid, PRIVATE_START, REGION_SIZE, 0);
	if (batch_index)
		return 0;
	return add_mapping(stream, pid, PRIVATE_START, REGION_SIZE / 2, 0) ||
	       add_mapping(stream, pid, PRIVATE_START + REGION_SIZE / 2, REGION_SIZE / 2, 0) ||
	       add_mapping(stream, pid, get_shared_start(pid), REGION_SIZE, 1);
}

/* Few distinct periods, so that many rows tie. */
static struct sample generate_sample(struct generator *generator)
{
	static const uint8_t sources[] = { LEVEL_L3, LEVEL_LOCAL_DRAM, LEVEL_REMOTE_DRAM,
					   LEVEL_L1 | SOURCE_STORE };
	uint64_t *state = &generator->random_state;
	struct task task = { .pid = 1 + random_below(state, PROCESS_COUNT), .process = "app" };
	const uint64_t starts[] = { PRIVATE_START, get_shared_start(task.pid), KERNEL_START };
	uint64_t page = random_below(state, PAGE_COUNT);

	task.tid = task.pid;
	return (struct sample){
		.time = 1, .task = hashmap_intern(&generator->stream.tasks, &task),
		.addr = starts[random_below(state, ARRAY_SIZE(starts))] + page * BASE_PAGE_SIZE +
			32 * random_below(state, 4),
		.page_shift = 12, .cpu_node = (int16_t)random_below(state, 2),
		.page_node = (int16_t)(random_below(state, 50) ? page % 2 :
				       random_below(state, 3) - 1),
		.period = random_below(state, 100) ? 10 : UINT32_MAX,
		.latency = random_below(state, 4) * 700,
		.source = sources[random_below(state, ARRAY_SIZE(sources))],
	};
}

static enum stream_step generate_batch(struct stream *stream)
{
	struct generator *generator = (struct generator *)stream;

	if (generator->batch_index == BATCH_COUNT)
		return STREAM_END;
	for (uint32_t pid = 1; pid <= PROCESS_COUNT; pid++)
		if (add_mappings(stream, generator->batch_index, pid))
			return STREAM_ERROR;
	generator->batch_index++;
	while (stream->count < BATCH_MAX)
		stream->samples[stream->count++] = generate_sample(generator);
	return STREAM_SAMPLES;
}

static void close_generator(struct stream *stream)
{
}

/* Returns the total number of rows and the first ROW_LIMIT of them, as a new string. */
static char *format_report(struct __test_metadata *_metadata, struct report_settings settings)
{
	static const struct stream_ops ops = { .next = generate_batch, .close = close_generator };
	static const struct symbol_search search;
	static const struct filter no_filter;
	struct generator *generator = alloc_zeroed(1, sizeof(*generator));
	struct thread_pool *pool = settings.jobs > 1 ? thread_pool_open(settings.jobs) : NULL;
	struct resolver *resolver;
	struct group group;
	struct table table;
	size_t size;
	char *text;
	FILE *file = open_memstream(&text, &size);

	ASSERT_EQ(0, stream_init(&generator->stream));
	generator->stream.ops = &ops;
	generator->stream.pool = pool;
	resolver = resolver_open(&generator->stream, &no_filter, &search);
	ASSERT_EQ(0, group_init(&group, resolver, settings.ids, settings.key_count));
	if (settings.max_table_size) {
		group_set_row_limit(&group, ROW_LIMIT);
		group.max_table_size = settings.max_table_size;
		resolver->max_shared_pages = settings.max_shared_pages;
	}
	ASSERT_EQ(0, group_read_stream(&group, settings.sort));
	ASSERT_EQ(!!settings.max_table_size, group.rows.count < group.total_rows);

	table = group_get_table(&group, ROW_LIMIT, false);
	fprintf(file, "%zu\n", group.total_rows);
	table_write(file, &table, FORMAT_CSV);
	fclose(file);
	group_free(&group);
	resolver_close(resolver);
	stream_close(&generator->stream);
	thread_pool_close(pool);
	return text;
}

static void compare_reports(struct __test_metadata *_metadata, size_t max_table_size,
			    size_t max_shared_pages)
{
	static const struct {
		unsigned int count;
		enum key_id ids[3];
	} key_sets[] = {
		{ 1, { KEY_PAGE } }, { 1, { KEY_LINE } }, { 2, { KEY_ADDRESS, KEY_PROCESS } },
		{ 2, { KEY_MAPPING, KEY_PAGE } }, { 3, { KEY_LEVEL, KEY_PAGE, KEY_LINE } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(key_sets); i++) {
		for (enum sort_order sort = 0; sort < NR_SORT_ORDERS; sort++) {
			struct report_settings settings = {
				key_sets[i].ids, key_sets[i].count, 1, sort
			};
			char *expected = format_report(_metadata, settings), *actual;

			settings.jobs = 1 + (i + sort) % 3;
			settings.max_table_size = max_table_size;
			settings.max_shared_pages = max_shared_pages;
			actual = format_report(_metadata, settings);
			ASSERT_STREQ(expected, actual)
				TH_LOG("key set %zu, sort %s", i, sort_names[sort]);
			free(expected);
			free(actual);
		}
	}
}

TEST(spilled_rows_are_exact)
{
	compare_reports(_metadata, 1, 0);
}

TEST(deferred_shared_pages_are_exact)
{
	compare_reports(_metadata, 1, 100);
}

TEST(shared_pages_can_be_deferred_after_spilling_has_started)
{
	compare_reports(_metadata, 1, 3500);
}

TEST_HARNESS_MAIN
