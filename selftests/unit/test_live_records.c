// SPDX-License-Identifier: GPL-2.0-only
/* The module's runs of rows, on their two paths: to samples, and directly to a recording's rows. */
#include <zstd.h>

#include "live/records.h"
#include "recording/compressor.h"
#include "recording/span-encoder.h"

#include "kselftest_harness.h"
#include "seeded-random.h"

#define SEED_COUNT	200
#define MAX_RUN_ROWS	80
#define CPU		7

static const uint8_t sources[SOURCE_CODES] = { LEVEL_L1, LEVEL_L3 | SOURCE_MODIFIED, LEVEL_IO };
static const struct event_set events = {
	.list = { { .source = LEVEL_REMOTE_DRAM }, { .sources = sources },
		  { .sources = sources, .store = true } },
	.count = 3,
};

static _Alignas(8) char message[MEMHOP_MESSAGE_MAX];
static struct sample expected[BATCH_MAX], decoded[BATCH_MAX];
static size_t expected_count;
static struct record_parser parser;
static struct stream stream;
static uint64_t state, node_count = MAX_NODES;

static struct memhop_row generate_row(struct sample *sample)
{
	uint32_t time_delta = random_below(&state, 10) ? random_below(&state, 9999) : UINT32_MAX;
	uint8_t code = random_u64(&state);

	sample->time += time_delta;
	if (!random_below(&state, 5))
		sample->period = random_u64(&state);
	sample->ip = random_u64(&state);
	sample->addr = random_u64(&state);
	sample->page_shift = 21;
	sample->phys = random_below(&state, 1ULL << 40) * BASE_PAGE_SIZE +
		       sample->addr % BASE_PAGE_SIZE;
	sample->page_node = (int16_t)(random_below(&state, node_count + 1) - 1);
	sample->latency = random_u64(&state);
	sample->event = random_below(&state, events.count);
	sample->raw_source = sample->event ? code : 0;
	sample->source = sample->event ? sources[code % SOURCE_CODES] : LEVEL_REMOTE_DRAM;
	sample->source |= sample->event == 2 ? SOURCE_STORE : 0;
	return (struct memhop_row){
		.ip = sample->ip, .addr = sample->addr, .page = sample_encode_page(sample),
		.time_delta = time_delta, .period = sample->period, .latency = sample->latency,
		.source_code = code, .event = sample->event,
	};
}

/* Fills the message with runs of random lengths, some after a gap in time or a new task. */
static void generate_message(void)
{
	struct sample sample = { .time = 1, .cpu = CPU, .task = parser.task_by_cpu[CPU] };
	uint32_t next_task = stream.tasks.count;
	char *position = message;

	expected_count = 0;
	while (position < message + sizeof(message) - BASE_PAGE_SIZE) {
		size_t count = 1 + random_below(&state, MAX_RUN_ROWS);

		if (!random_below(&state, 3)) {
			sample.task = next_task++;
			position = mempcpy(position, &(struct memhop_task){
				MEMHOP_RECORD_TASK, sizeof(struct memhop_task), .tid = sample.task,
			}, sizeof(struct memhop_task));
		}
		if (!random_below(&state, 3))
			sample.time += random_below(&state, 1ULL << 33);
		position = mempcpy(position, &(struct memhop_run){
			{ MEMHOP_RECORD_RUN, sizeof(struct memhop_run),
			  count * sizeof(struct memhop_row) }, .time = sample.time,
		}, sizeof(struct memhop_run));
		while (count--) {
			const struct memhop_row row = generate_row(&sample);

			position = mempcpy(position, &row, sizeof(row));
			expected[expected_count++] = sample;
		}
	}
	parser.position = message;
	parser.end = position;
}

static bool are_samples_expected(void)
{
	for (size_t i = 0; i < expected_count; i++)
		if (memcmp(&decoded[i], &expected[i], offsetof(struct sample, class)) != 0)
			return false;
	return true;
}

/* Ends the step at random rows, as the collector does at a mapping that replaces another. */
static ssize_t accept_some_rows(struct mapping_handler *handler, unsigned int cpu,
				const struct row_span *span)
{
	if (random_below(&state, 2))
		return span->count;
	return (ssize_t)random_below(&state, span->count) + !stream.count;
}

TEST(both_paths_give_the_samples_of_a_message)
{
	static struct mapping_handler handler = { .accept_rows = accept_some_rows };
	static struct span_encoder encoder;
	static struct row_batch batch;

	ASSERT_EQ(0, stream_init(&stream));
	record_parser_init(&parser, &events);
	span_encoder_init(&encoder, &parser.spans);
	parser.spans.cpu = CPU;
	for (uint64_t seed = 1; seed <= SEED_COUNT; seed++) {
		size_t count = 0, runs_size;

		state = seed;
		parser.handler = seed % 2 ? &handler : NULL;
		generate_message();
		batch.nr_rows = 0;
		batch.nr_runs = 0;
		for (; record_parser_has_input(&parser); count += stream.count) {
			stream.count = 0;
			ASSERT_EQ(0, record_parser_read_spans(&parser, &stream));
			row_spans_decode(&parser.spans, decoded + count);
			span_encoder_append(&encoder, &batch);
		}
		ASSERT_EQ(expected_count, count);
		ASSERT_TRUE(are_samples_expected()) TH_LOG("decoded, seed %ju", seed);

		memset(decoded, 0, sizeof(decoded));
		runs_size = batch.nr_runs * sizeof(*batch.runs);
		memmove(batch.rows + count, batch.runs, runs_size);
		ASSERT_TRUE(rows_decode(batch.rows, count * sizeof(*batch.rows) + runs_size, count,
					decoded));
		ASSERT_TRUE(are_samples_expected()) TH_LOG("encoded, seed %ju", seed);
	}
}

/* Returns a sum over the periods that depends on each one's task, nodes and source. */
static uint64_t hash_loads(const struct sample *samples, size_t count)
{
	uint64_t sum = 0;

	for (const struct sample *sample = samples; sample < samples + count; sample++) {
		uint64_t key = (uint64_t)sample->task << 40 | (uint64_t)sample->source << 32 |
			       (uint16_t)sample->page_node << 16 | (uint16_t)sample->cpu_node;

		sum += random_u64(&key) * sample->period;
	}
	return sum;
}

TEST(sums_preserve_the_loads_of_each_task_node_and_source)
{
	size_t row_count = 0, sum_count = 0;

	ASSERT_EQ(0, stream_init(&stream));
	record_parser_init(&parser, &events);
	parser.spans.cpu = CPU;
	node_count = 2;
	for (uint64_t seed = 1; seed <= SEED_COUNT; seed++) {
		size_t count;

		state = seed;
		generate_message();
		ASSERT_EQ(0, record_parser_read_spans(&parser, &stream));
		count = row_spans_decode_sums(&parser.spans, decoded);
		ASSERT_EQ(hash_loads(expected, expected_count), hash_loads(decoded, count));
		row_count += expected_count;
		sum_count += count;
	}
	EXPECT_LT(sum_count, row_count);
}

TEST(record_beyond_its_message_is_rejected)
{
	ASSERT_EQ(0, stream_init(&stream));
	generate_message();
	parser.end -= sizeof(uint64_t);
	EXPECT_EQ(-1, record_parser_read_spans(&parser, &stream));
	EXPECT_EQ(EBADMSG, get_error_code());
}

TEST(frames_of_any_size_are_valid_zstd)
{
	static const size_t sizes[] = { 8, 4095, 4096, ROWS_MAX_SIZE };
	static char data[ROWS_MAX_SIZE], copy[ROWS_MAX_SIZE];
	static char frame[ZSTD_COMPRESSBOUND(ROWS_MAX_SIZE)];
	struct compressor *compressor = compressor_create(COMPRESSION_FAST, 4096);

	for (size_t i = 0; i < sizeof(data); i++)
		data[i] = (char)random_u64(&state);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		size_t frame_size = compressor_write_frame(compressor, frame, data, sizes[i]);

		EXPECT_GE(ZSTD_compressBound(sizes[i]), frame_size);
		ASSERT_EQ(sizes[i], ZSTD_decompress(copy, sizeof(copy), frame, frame_size));
		EXPECT_EQ(0, memcmp(data, copy, sizes[i]));
	}
	compressor_destroy(compressor);
}

TEST_HARNESS_MAIN
