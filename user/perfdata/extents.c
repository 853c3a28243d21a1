// SPDX-License-Identifier: LGPL-2.1-or-later
#include "perfdata/extents.h"

#define FIRST_TOOL_RECORD	64
#define RECORD_ALIGNMENT	8
/* This many consecutive sample headers are taken for a record boundary. */
#define GUESS_RECORDS		3
/* A task for a smaller batch costs more than it saves, and a larger one takes too much memory. */
#define MIN_BATCH_SAMPLES	256
#define MAX_BATCH_SIZE		(2UL << 20)

/* Returns the record's size, or 0 if it is invalid or can affect how later bytes are parsed. */
static inline size_t parse_plain_record(const struct extent *extent, size_t offset, size_t end,
					struct perf_record *record)
{
	size_t size = perf_parse_record(extent->bytes + offset, end - offset, record);

	if (size && record->type >= FIRST_TOOL_RECORD && record->type != PERF_FINISHED_ROUND)
		return 0;
	return size;
}

static bool plan_scan(void *context, uint64_t offset, struct extent *extent)
{
	const struct perf_extents *extents = context;

	if (offset >= extents->data_end)
		return false;
	extent->offset = offset;
	extent->size = MIN(extents->data_end - offset, SCAN_EXTENT_SIZE);
	return true;
}

static bool starts_sample_records(const struct extent *extent, size_t offset, size_t end)
{
	for (int i = 0; i < GUESS_RECORDS; i++) {
		struct perf_record record;
		size_t size = parse_plain_record(extent, offset, end, &record);

		if (!size || record.type != PERF_RECORD_SAMPLE)
			return false;
		offset += size;
	}
	return true;
}

static bool decode_scan(const void *context, struct extent *extent)
{
	const struct perf_extents *extents = context;
	struct perf_decoder decoder = { extents->events, extents->machine };
	struct perf_scan_extent *result = (struct perf_scan_extent *)extent;
	size_t end = MIN(extent->read_size, extents->data_end - extent->offset);
	size_t offset = 0, sample_count = 0, other_count = 0, size;
	struct perf_scan scan = { .first_time = UINT64_MAX };
	struct perf_record record;

	while (offset < extent->size && !starts_sample_records(extent, offset, end))
		offset += RECORD_ALIGNMENT;
	result->start = offset;
	while (offset < extent->size && sample_count + other_count < SCAN_MAX_RECORDS) {
		const struct cursor records = { extent->bytes + offset, extent->bytes + end };
		size_t count = perf_scan_samples(&decoder, extent->bytes, records, &scan,
						 result->sample_ends + sample_count,
						 SCAN_MAX_RECORDS - sample_count - other_count);

		if (count) {
			sample_count += count;
			/* A record that starts in the overlap belongs to the next extent. */
			while (--count && result->sample_ends[sample_count - 2] >= extent->size)
				sample_count--;
			offset = result->sample_ends[sample_count - 1];
			continue;
		}
		size = parse_plain_record(extent, offset, end, &record);
		if (!size)
			break;
		result->others[other_count++] = (struct other_record){ offset, sample_count };
		offset += size;
	}
	result->scan = scan;
	result->end = offset;
	result->sample_count = sample_count;
	result->other_count = other_count;
	return sample_count;
}

const struct read_ahead_ops perf_scan_extent_ops = {
	.extent_size = sizeof(struct perf_scan_extent),
	.overlap = 4096,	/* for the record that straddles the end */
	.plan = plan_scan,
	.decode = decode_scan,
};

int perf_extents_end_batch(struct perf_extents *extents, uint64_t end)
{
	const struct perf_section batch = { extents->batch_start, end - extents->batch_start };
	size_t sample_count = extents->batch_samples;

	extents->batch_start = end;
	extents->batch_samples = 0;
	if (sample_count < MIN_BATCH_SAMPLES || batch.size > MAX_BATCH_SIZE)
		return 0;
	if (reserve_array(extents->batches, extents->batch_capacity, extents->batch_count + 1))
		return -1;
	extents->batches[extents->batch_count++] = batch;
	return 0;
}

int perf_extents_add_samples(struct perf_extents *extents, uint64_t base, const uint32_t *ends,
			     size_t count)
{
	for (size_t added_count = 0; added_count < count;) {
		size_t step = MIN(count - added_count, BATCH_MAX - extents->batch_samples);

		added_count += step;
		extents->batch_samples += step;
		if (extents->batch_samples == BATCH_MAX &&
		    perf_extents_end_batch(extents, base + ends[added_count - 1]))
			return -1;
	}
	return 0;
}

static bool plan_batch(void *context, uint64_t offset, struct extent *extent)
{
	struct perf_extents *extents = context;

	for (; extents->next_batch < extents->batch_count; extents->next_batch++) {
		const struct perf_section *batch = &extents->batches[extents->next_batch];

		extent->offset = batch->offset;
		extent->size = batch->size;
		if (batch->offset >= offset)
			return true;
	}
	return false;
}

static bool decode_batch(const void *context, struct extent *extent)
{
	const struct perf_extents *extents = context;
	struct perf_decoder decoder = { extents->events, extents->machine };
	struct perf_batch *batch = &((struct perf_batch_extent *)extent)->batch;
	struct perf_record record;

	perf_batch_clear(batch);
	for (size_t offset = 0, size; offset < extent->size; offset += size) {
		size = perf_decode_samples(&decoder, extent->bytes + offset, extent->size - offset,
					   batch);
		batch->ends_round = false;
		if (size)
			continue;
		size = parse_plain_record(extent, offset, extent->size, &record);
		/* A batch can be too long if the file has changed since the first pass. */
		if (!size || record.type == PERF_RECORD_SAMPLE)
			return false;
		batch->ends_round = record.type == PERF_FINISHED_ROUND;
	}
	return true;
}

const struct read_ahead_ops perf_batch_extent_ops = {
	.extent_size = sizeof(struct perf_batch_extent),
	.plan = plan_batch,
	.decode = decode_batch,
};
