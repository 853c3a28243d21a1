// SPDX-License-Identifier: GPL-2.0-only
#include "recording/format.h"

#include "kselftest_harness.h"
#include "seeded-random.h"

#define SEED_COUNT	50
#define TASK_COUNT	1000

static struct sample samples[BATCH_MAX + 1], decoded[BATCH_MAX];
static struct row_batch batch;
static uint8_t payload[ROWS_MAX_SIZE + 1];

/* Each field covers its whole range in the format. About one sample in five starts a run. */
static void generate_samples(uint64_t seed, size_t count)
{
	static const uint8_t page_shifts[] = { 0, 12, 21, 30 };
	static const int64_t time_steps[] = { -1, 0, UINT32_MAX, UINT32_MAX + 1LL };
	struct sample sample = { .time = 1ULL << 40 };
	uint64_t state = seed;

	for (size_t i = 0; i < count; i++) {
		if (random_below(&state, 10) == 0)
			sample.time += time_steps[random_below(&state, ARRAY_SIZE(time_steps))];
		else
			sample.time += random_below(&state, 100000);
		if (random_below(&state, 15) == 0)
			sample.cpu = random_u64(&state);
		if (random_below(&state, 15) == 0)
			sample.period = random_u64(&state);
		sample.ip = random_u64(&state);
		sample.addr = random_u64(&state);
		sample.page_shift = page_shifts[random_below(&state, ARRAY_SIZE(page_shifts))];
		sample.phys = 0;
		if (sample.page_shift)
			sample.phys = random_below(&state, 1ULL << 40) * BASE_PAGE_SIZE +
				      sample.addr % BASE_PAGE_SIZE;
		sample.page_node = (int16_t)(random_below(&state, MAX_NODES + 1) - 1);
		sample.cpu_node = (int16_t)(random_below(&state, MAX_NODES + 1) - 1);
		sample.latency = random_u64(&state);
		sample.task = random_below(&state, TASK_COUNT);
		sample.event = random_below(&state, MEMHOP_MAX_EVENTS);
		sample.raw_source = random_u64(&state);
		sample.source = random_u64(&state) &
				(SOURCE_LEVEL | SOURCE_MODIFIED | SOURCE_STORE);
		samples[i] = sample;
	}
}

/* Lays out the batch as the payload of a CHUNK_SAMPLES, and returns its size. */
static size_t serialize_batch(void)
{
	size_t rows_size = batch.nr_rows * sizeof(*batch.rows);
	size_t runs_size = batch.nr_runs * sizeof(*batch.runs);

	memcpy(payload, batch.rows, rows_size);
	memcpy(payload + rows_size, batch.runs, runs_size);
	return rows_size + runs_size;
}

static size_t count_expected_runs(size_t count)
{
	size_t run_count = 1;

	for (size_t i = 1; i < count; i++) {
		const struct sample *previous = &samples[i - 1], *sample = &samples[i];

		run_count += sample->cpu != previous->cpu || sample->period != previous->period ||
			     sample->time < previous->time ||
			     sample->time > previous->time + UINT32_MAX;
	}
	return run_count;
}

TEST(random_samples_round_trip_in_the_fewest_runs)
{
	for (uint64_t seed = 1; seed <= SEED_COUNT; seed++) {
		uint64_t state = ~seed;
		size_t count = 1 + random_below(&state, BATCH_MAX);

		generate_samples(seed, count);
		memset(&batch, 0, sizeof(batch));
		/* In several calls, because a run must continue across them. */
		for (size_t offset = 0, size; offset < count; offset += size) {
			size = 1 + random_below(&state, MIN(count - offset, 100));
			ASSERT_EQ(size, rows_encode(&batch, samples + offset, size));
		}
		ASSERT_EQ(count_expected_runs(count), batch.nr_runs) TH_LOG("seed %lu", seed);
		ASSERT_TRUE(rows_decode(payload, serialize_batch(), count, decoded));
		for (size_t i = 0; i < count; i++) {
			ASSERT_EQ(0, memcmp(&samples[i], &decoded[i],
					    offsetof(struct sample, class)))
				TH_LOG("seed %lu, sample %zu", seed, i);
		}
	}
}

TEST(encoding_stops_at_a_full_batch)
{
	generate_samples(1, BATCH_MAX + 1);
	EXPECT_EQ(BATCH_MAX, rows_encode(&batch, samples, BATCH_MAX + 1));
	EXPECT_EQ(0, rows_encode(&batch, samples + BATCH_MAX, 1));
}

TEST(decoding_rejects_a_wrong_size_or_count)
{
	const size_t count = 50;
	size_t size;

	generate_samples(1, count);
	rows_encode(&batch, samples, count);
	size = serialize_batch();
	for (size_t truncated_size = 0; truncated_size < size; truncated_size++)
		ASSERT_FALSE(rows_decode(payload, truncated_size, count, decoded));
	EXPECT_FALSE(rows_decode(payload, size + 1, count, decoded));
	EXPECT_FALSE(rows_decode(payload, sizeof(payload), BATCH_MAX + 1, decoded));
	batch.runs[0].row_count++;
	EXPECT_FALSE(rows_decode(payload, serialize_batch(), count, decoded));
}

TEST(planes_are_the_transpose_of_rows)
{
	static const size_t counts[] = { 1, 15, 16, 17, 1000, BATCH_MAX };
	static uint8_t planes[ROWS_MAX_SIZE];
	const size_t row_size = sizeof(struct sample_row);
	const uint8_t *rows = (const uint8_t *)batch.rows;

	generate_samples(1, BATCH_MAX);
	rows_encode(&batch, samples, BATCH_MAX);
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		size_t count = counts[i];

		rows_to_planes(planes, rows, count);
		for (size_t offset = 0; offset < count * row_size; offset++) {
			size_t row = offset / row_size, plane = offset % row_size;

			ASSERT_EQ(rows[offset], planes[plane * count + row]);
		}
		rows_from_planes(payload, planes, count);
		ASSERT_EQ(0, memcmp(rows, payload, count * row_size));
	}
}

TEST_HARNESS_MAIN
