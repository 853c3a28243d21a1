/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Parses the records of the module's messages into spans of rows, and decodes those. */
#ifndef MEMHOP_LIVE_RECORDS_H
#define MEMHOP_LIVE_RECORDS_H

#include "core/request.h"
#include "core/row-spans.h"

/* Receives the mappings of a request that has them. On failure, both return -1 with an error. */
struct mapping_handler {
	int (*add_mapping)(struct mapping_handler *handler, unsigned int cpu,
			   const struct memhop_mapping *mapping);
	/*
	 * @span is to follow the stream->count samples of the step. Returns how many of its rows
	 * may do so, at least one if they are the first. The others begin the next step.
	 */
	ssize_t (*accept_rows)(struct mapping_handler *handler, unsigned int cpu,
			       const struct row_span *span);
};

#define TASK_HINT_COUNT 4096

struct record_parser {
	char *position, *end;		/* the unparsed records of the message */
	struct row_span pending;	/* rows before @position that are in no step yet */
	struct mapping_handler *handler;	/* optional */
	uint32_t task_by_cpu[MEMHOP_MAX_CPUS];	/* the index of each CPU's last task record */
	uint32_t task_hints[TASK_HINT_COUNT];	/* by tid: the index that it last had */
	struct row_spans spans;
};

void record_parser_init(struct record_parser *parser, const struct event_set *events);

static inline bool record_parser_has_input(const struct record_parser *parser)
{
	return parser->pending.count || parser->position < parser->end;
}

/* Fills @parser's spans with the next step's rows, and sets stream->count. */
int record_parser_read_spans(struct record_parser *parser, struct stream *stream);

void row_spans_decode(const struct row_spans *spans, struct sample *samples);

/*
 * Like row_spans_decode(), but merges rows with the same task, nodes and source by adding their
 * periods. Only those fields of a sample are then meaningful. Returns the number of samples.
 */
size_t row_spans_decode_sums(const struct row_spans *spans, struct sample *samples);

int report_malformed_message(void);

#endif
