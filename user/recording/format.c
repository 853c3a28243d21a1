// SPDX-License-Identifier: LGPL-2.1-or-later
#include "core/row-spans.h"
#include "recording/format.h"

#define EVENT_BITS	(3 << ROW_EVENT_SHIFT)

/* Adds the samples that continue @run, and returns the first that does not. */
static const struct sample *encode_run(struct row_batch *restrict batch, struct sample_run *run,
				       const struct sample *restrict sample,
				       const struct sample *end)
{
	struct sample_row *first = batch->rows + batch->nr_rows, *row = first;
	const struct sample_run run_copy = *run;
	uint64_t time = batch->time;

	for (; sample < end; sample++, row++) {
		/* An earlier time wraps around, and so also ends the run. */
		if (sample->cpu != run_copy.cpu || sample->period != run_copy.period ||
		    sample->time - time > UINT32_MAX)
			break;
		row->ip = sample->ip;
		row->addr = sample->addr;
		row->page = sample_encode_page(sample);
		row->time = sample->time - time;
		row->task = sample->task;
		row->latency = sample->latency;
		row->raw_source = sample->raw_source;
		row->kind = sample->source | sample->event << ROW_EVENT_SHIFT;
		time = sample->time;
	}
	run->row_count += row - first;
	batch->nr_rows += row - first;
	batch->time = time;
	return sample;
}

size_t rows_encode(struct row_batch *batch, const struct sample *samples, size_t count)
{
	const struct sample *end = samples + MIN(count, BATCH_MAX - batch->nr_rows);
	const struct sample *sample = samples;

	if (batch->nr_runs)
		sample = encode_run(batch, &batch->runs[batch->nr_runs - 1], sample, end);
	while (sample < end) {
		struct sample_run *run = &batch->runs[batch->nr_runs++];

		*run = (struct sample_run){
			.time = sample->time, .period = sample->period, .cpu = sample->cpu,
		};
		batch->time = sample->time;
		sample = encode_run(batch, run, sample, end);
	}
	return end - samples;
}

static void decode_run(const struct sample_run run, const struct sample_row *restrict row,
		       struct sample *restrict sample)
{
	uint64_t time = run.time;

	for (const struct sample_row *end = row + run.row_count; row < end; row++, sample++) {
		time += row->time;
		sample->time = time;
		sample->ip = row->ip;
		sample->addr = row->addr;
		sample_set_page(sample, row->page);
		sample->task = row->task;
		sample->period = run.period;
		sample->cpu = run.cpu;
		sample->latency = row->latency;
		sample->raw_source = row->raw_source;
		sample->source = row->kind & ~EVENT_BITS;
		sample->event = (row->kind & EVENT_BITS) >> ROW_EVENT_SHIFT;
	}
}

bool rows_decode(const void *data, size_t size, size_t count, struct sample *samples)
{
	const struct sample_row *rows = data;
	const struct sample_run *runs;
	size_t decoded_count = 0;

	if (count > BATCH_MAX || size < count * sizeof(*rows))
		return false;
	runs = (const void *)(rows + count);
	for (size -= count * sizeof(*rows); size >= sizeof(*runs); size -= sizeof(*runs), runs++) {
		if (runs->row_count > count - decoded_count)
			return false;
		decode_run(*runs, rows + decoded_count, samples + decoded_count);
		decoded_count += runs->row_count;
	}
	return !size && decoded_count == count;
}
