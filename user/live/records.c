// SPDX-License-Identifier: LGPL-2.1-or-later
#include <errno.h>
#include <string.h>

#include "live/records.h"

#define SUM_SLOTS 8

_Static_assert(MEMHOP_MESSAGE_MAX / sizeof(struct memhop_row) <= BATCH_MAX,
	       "a message fits in a batch");

int report_malformed_message(void)
{
	return set_error(EBADMSG, "the module sent a malformed message");
}

static struct row_kind get_row_kind(const struct event *event, bool is_decoded, uint8_t code)
{
	uint8_t store_flag = event->store ? SOURCE_STORE : 0;

	if (!event->sources)
		return (struct row_kind){ .source = event->source };
	if (is_decoded)
		return (struct row_kind){ .source = code | store_flag };
	return (struct row_kind){
		.raw_source = code, .source = event->sources[code % SOURCE_CODES] | store_flag,
	};
}

void record_parser_init(struct record_parser *parser, const struct event_set *events)
{
	for (unsigned int index = 0; index < ROW_KINDS; index++) {
		unsigned int event = (index >> 8) % MEMHOP_MAX_EVENTS;
		struct row_kind *kind = &parser->spans.kinds[index];

		*kind = get_row_kind(&events->list[event], index >> 8 & ROW_DECODED_SOURCE, index);
		kind->event = event;
	}
}

static bool is_same_task(const struct task *task, const struct memhop_task *record)
{
	return task->tid == record->tid && task->pid == record->pid &&
	       task->start_time == record->start_time && task->cgroup == record->cgroup &&
	       !memcmp(task->process, record->process, NAME_SIZE) &&
	       !memcmp(task->thread, record->thread, NAME_SIZE);
}

static int64_t intern_task(struct stream *stream, const struct memhop_task *record)
{
	struct task task = {
		.pid = record->pid,
		.tid = record->tid,
		.start_time = record->start_time,
		.cgroup = record->cgroup,
	};

	memcpy(task.process, record->process, strnlen(record->process, NAME_SIZE - 1));
	memcpy(task.thread, record->thread, strnlen(record->thread, NAME_SIZE - 1));
	return hashmap_intern(&stream->tasks, &task);
}

/* On a server that switches tasks often, nearly every sample has a task record. */
static int parse_task(struct record_parser *parser, struct stream *stream,
		      const struct memhop_task *record)
{
	uint32_t *hint = &parser->task_hints[record->tid % TASK_HINT_COUNT];

	if (*hint >= stream->tasks.count || !is_same_task(stream_get_task(stream, *hint), record)) {
		int64_t index = intern_task(stream, record);

		if (index < 0)
			return -1;
		*hint = index;
	}
	parser->task_by_cpu[parser->spans.cpu] = *hint;
	return 0;
}

static void parse_run(struct record_parser *parser, struct memhop_run *run)
{
	struct memhop_row *rows = (void *)((char *)run + run->header.size);
	uint32_t count = run->header.tail_size / sizeof(*rows);

	for (uint32_t i = 0; run->perf_source && i < count; i++) {
		rows[i].source_code = source_from_perf(run->perf_source);
		rows[i].event |= ROW_DECODED_SOURCE;
	}
	parser->pending.rows = rows;
	parser->pending.count = count;
	parser->pending.time = run->time;
	parser->pending.has_same_mappings = run->has_same_mappings;
}

static int parse_record(struct record_parser *parser, struct stream *stream)
{
	static const uint8_t min_sizes[UINT8_MAX + 1] = {
		[MEMHOP_RECORD_TASK] = sizeof(struct memhop_task),
		[MEMHOP_RECORD_RUN] = sizeof(struct memhop_run),
		[MEMHOP_RECORD_MAPPING] = sizeof(struct memhop_mapping),
	};
	void *record = parser->position;
	const struct memhop_header *header = record;
	size_t size = header->size + (header->type >= MEMHOP_RECORD_RUN ? header->tail_size : 0);

	if (header->size < min_sizes[header->type] || !size || size % sizeof(uint64_t) ||
	    size > (size_t)(parser->end - parser->position))
		return report_malformed_message();
	parser->position += size;
	if (header->type == MEMHOP_RECORD_RUN)
		parse_run(parser, record);
	else if (header->type == MEMHOP_RECORD_TASK)
		return parse_task(parser, stream, record);
	else if (header->type == MEMHOP_RECORD_MAPPING && parser->handler)
		return parser->handler->add_mapping(parser->handler, parser->spans.cpu, record);
	return 0;
}

/* Moves to the step as many of the pending rows as the handler accepts. */
static int add_pending_rows(struct record_parser *parser, struct stream *stream)
{
	struct row_span *pending = &parser->pending, *span;
	struct row_spans *spans = &parser->spans;
	ssize_t count = pending->count;

	pending->task = parser->task_by_cpu[spans->cpu];
	if (parser->handler)
		count = parser->handler->accept_rows(parser->handler, spans->cpu, pending);
	if (count <= 0)
		return (int)count;
	span = &spans->list[spans->count++];
	*span = *pending;
	span->count = count;
	stream->count += count;

	pending->count -= count;
	if (pending->count) {
		pending->rows += count;
		pending->time = row_span_get_last_time(span);
	}
	return 0;
}

int record_parser_read_spans(struct record_parser *parser, struct stream *stream)
{
	parser->spans.count = 0;
	do {
		while (!parser->pending.count && parser->position < parser->end)
			if (parse_record(parser, stream))
				return -1;
		if (parser->pending.count && add_pending_rows(parser, stream))
			return -1;
	} while (!parser->pending.count && parser->position < parser->end);
	return 0;
}

static inline void decode_row(const struct row_spans *restrict spans, const struct row_span *span,
			      const struct memhop_row *row, uint64_t time,
			      struct sample *restrict sample)
{
	const struct row_kind *kind = &spans->kinds[row_get_kind_index(row)];

	sample->time = time;
	sample->ip = row->ip;
	sample->addr = row->addr;
	sample_set_page(sample, row->page);
	sample->period = row->period;
	sample->latency = row->latency;
	sample->task = span->task;
	sample->cpu = spans->cpu;
	sample->event = kind->event;
	sample->raw_source = kind->raw_source;
	sample->source = kind->source;
}

void row_spans_decode(const struct row_spans *spans, struct sample *sample)
{
	for (const struct row_span *span = spans->list; span < spans->list + spans->count; span++) {
		const struct memhop_row *row = span->rows, *end = row + span->count;
		uint64_t time = span->time;

		for (; row < end; row++, sample++) {
			time += row->time_delta;
			decode_row(spans, span, row, time, sample);
		}
	}
}

size_t row_spans_decode_sums(const struct row_spans *spans, struct sample *samples)
{
	/* A direct-mapped cache of the current task's samples, by event and page node. */
	struct { uint64_t key; struct sample *sample; } sums[SUM_SLOTS];
	struct sample *next = samples;

	for (const struct row_span *span = spans->list; span < spans->list + spans->count; span++) {
		const struct memhop_row *row = span->rows, *end = row + span->count;

		if (span == spans->list || span->task != span[-1].task)
			memset(sums, 0xff, sizeof(sums));
		for (; row < end; row++) {
			uint64_t nodes = row->page >> MEMHOP_PAGE_NODE_SHIFT;
			uint64_t key = nodes << 16 | row_get_kind_index(row);
			typeof(*sums) *sum = &sums[(nodes * 2 + row->event) % SUM_SLOTS];
			uint32_t period;

			if (sum->key == key &&
			    !__builtin_add_overflow(sum->sample->period, row->period, &period)) {
				sum->sample->period = period;
				continue;
			}
			sum->key = key;
			sum->sample = next++;
			decode_row(spans, span, row, span->time, sum->sample);
		}
	}
	return next - samples;
}
