// SPDX-License-Identifier: LGPL-2.1-or-later
#include <string.h>

#include "recording/span-encoder.h"

/* Both kinds of row begin with the same fields, up to the time. */
#define COMMON_SIZE offsetof(struct sample_row, task)
_Static_assert(offsetof(struct memhop_row, period) == COMMON_SIZE, "the rows begin alike");

void span_encoder_init(struct span_encoder *encoder, const struct row_spans *spans)
{
	encoder->spans = spans;
	for (size_t i = 0; i < ROW_KINDS; i++) {
		const struct row_kind *kind = &spans->kinds[i];

		encoder->kinds[i].raw_source = kind->raw_source;
		encoder->kinds[i].kind = kind->source | kind->event << ROW_EVENT_SHIFT;
	}
}

/* Returns the run for a row at @time: the batch's last one if possible, or else a new one. */
static struct sample_run *get_run(struct row_batch *batch, unsigned int cpu, uint32_t period,
				  uint64_t time)
{
	struct sample_run *next = &batch->runs[batch->nr_runs];

	/* An earlier time wraps around, and so also ends the run. */
	if (batch->nr_runs && next[-1].cpu == cpu && next[-1].period == period &&
	    time - batch->time <= UINT32_MAX)
		return next - 1;
	batch->nr_runs++;
	batch->time = time;
	*next = (struct sample_run){ .time = time, .period = period, .cpu = cpu };
	return next;
}

static void append_span(const struct span_encoder *restrict encoder,
			struct row_batch *restrict batch, const struct row_span span)
{
	const struct memhop_row *input = span.rows, *end = input + span.count;
	struct sample_row *row = &batch->rows[batch->nr_rows];
	uint64_t time = span.time;

	while (input < end) {
		const uint32_t period = input->period;
		uint64_t first_time = time + input->time_delta;
		struct sample_run *run = get_run(batch, encoder->spans->cpu, period, first_time);
		struct sample_row *first = row;

		for (; input < end && input->period == period; input++, row++) {
			/* One field too many, which makes two 16-byte copies. */
			memcpy(row, input, COMMON_SIZE + sizeof(row->task));
			row->task = span.task;
			row->latency = input->latency;
			memcpy((char *)row + offsetof(struct sample_row, raw_source),
			       &encoder->kinds[row_get_kind_index(input)], sizeof(*encoder->kinds));
			time += input->time_delta;
		}
		first->time = first_time - batch->time;
		run->row_count += row - first;
		batch->time = time;
	}
	batch->nr_rows += span.count;
}

void span_encoder_append(const struct span_encoder *encoder, struct row_batch *batch)
{
	for (size_t i = 0; i < encoder->spans->count; i++)
		append_span(encoder, batch, encoder->spans->list[i]);
}
