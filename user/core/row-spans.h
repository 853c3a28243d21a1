/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The samples of a live stream's step, in the module's encoding and still in its message. */
#ifndef MEMHOP_CORE_ROW_SPANS_H
#define MEMHOP_CORE_ROW_SPANS_H

#include "core/sample.h"
#include "uapi/memhop.h"

#define MAX_ROW_SPANS \
	(MEMHOP_MESSAGE_MAX / (sizeof(struct memhop_run) + sizeof(struct memhop_row)))

/* Set in a row's event if perf decoded its source. Its source_code is then a sample's source. */
#define ROW_DECODED_SOURCE	MEMHOP_MAX_EVENTS
#define ROW_KINDS		(2 * MEMHOP_MAX_EVENTS << 8)

/* Consecutive rows of one task. */
struct row_span {
	const struct memhop_row *rows;
	uint64_t time;		/* to which the first row's time_delta is added */
	uint32_t count, task;
	bool has_same_mappings;	/* all rows do; if false, they still may */
};

/* The fields of a sample that follow from a row's event and source code. */
struct row_kind {
	uint8_t event, raw_source, source;
};

struct row_spans {
	unsigned int cpu;
	size_t count;
	struct row_span list[MAX_ROW_SPANS];
	struct row_kind kinds[ROW_KINDS];	/* constant during the session */
};

/* Returns the index in @kinds, which has the source code in its low byte. */
static inline unsigned int row_get_kind_index(const struct memhop_row *row)
{
	return (row->source_code | row->event << 8) % ROW_KINDS;
}

static inline uint64_t row_span_get_last_time(const struct row_span *span)
{
	uint64_t time = span->time;

	for (uint32_t i = 0; i < span->count; i++)
		time += span->rows[i].time_delta;
	return time;
}

/* Returns the page as struct memhop_row has it. The page shifts 0, 12, 21 and 30 become 0 to 3. */
static inline uint64_t sample_encode_page(const struct sample *sample)
{
	return sample->phys / BASE_PAGE_SIZE |
	       (uint64_t)(sample->page_node + 1) << MEMHOP_PAGE_NODE_SHIFT |
	       (uint64_t)(sample->cpu_node + 1) << MEMHOP_PAGE_CPU_NODE_SHIFT |
	       (uint64_t)(sample->page_shift / 8) << MEMHOP_PAGE_SIZE_SHIFT;
}

/* The reverse. @sample already has its address. */
static inline void sample_set_page(struct sample *sample, uint64_t page)
{
	static const uint8_t shifts[] = { 0, 12, 21, 30 };
	const unsigned int node_mask = (1U << MEMHOP_PAGE_NODE_BITS) - 1;

	sample->page_shift = shifts[page >> MEMHOP_PAGE_SIZE_SHIFT];
	sample->page_node = (int16_t)((page >> MEMHOP_PAGE_NODE_SHIFT & node_mask) - 1);
	sample->cpu_node = (int16_t)((page >> MEMHOP_PAGE_CPU_NODE_SHIFT & node_mask) - 1);
	sample->phys = (page & ((1ULL << MEMHOP_PAGE_FRAME_BITS) - 1)) * BASE_PAGE_SIZE +
		       (sample->page_shift ? sample->addr % BASE_PAGE_SIZE : 0);
}

#endif
