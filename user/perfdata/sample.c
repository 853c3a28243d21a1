// SPDX-License-Identifier: LGPL-2.1-or-later
#include "perfdata/sample.h"

#define BRANCH_COUNTERS	(1U << 19)
#define BRANCH_SIZE	24
#define REGS_ABI_SIMD	(1U << 2)

static unsigned int count_bits(uint64_t mask)
{
	return __builtin_popcountll(mask);
}

/* Returns the next word of @layout, or an absent field unless @is_present. */
static struct perf_field append_field(struct perf_sample_layout *layout, uint64_t is_present)
{
	if (!is_present)
		return (struct perf_field){ 0 };
	layout->fixed_size += sizeof(uint64_t);
	return (struct perf_field){ UINT64_MAX, layout->fixed_size - sizeof(uint64_t) };
}

void perf_sample_layout_init(struct perf_sample_layout *layout, const struct perf_event_attr *attr)
{
	const uint64_t variable_fields = PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN |
					 PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK |
					 PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |
					 PERF_SAMPLE_REGS_INTR;
	uint64_t type = attr->sample_type;

	*layout = (struct perf_sample_layout){ .has_variable_fields = type & variable_fields };
	append_field(layout, type & PERF_SAMPLE_IDENTIFIER);
	layout->ip = append_field(layout, type & PERF_SAMPLE_IP);
	layout->ids = append_field(layout, type & PERF_SAMPLE_TID);
	layout->time = append_field(layout, type & PERF_SAMPLE_TIME);
	layout->addr = append_field(layout, type & PERF_SAMPLE_ADDR);
	append_field(layout, type & PERF_SAMPLE_ID);
	append_field(layout, type & PERF_SAMPLE_STREAM_ID);
	layout->cpu = append_field(layout, type & PERF_SAMPLE_CPU);
	layout->period = append_field(layout, type & PERF_SAMPLE_PERIOD);
	layout->first_gap = layout->fixed_size;
	layout->weight = append_field(layout, type & PERF_SAMPLE_WEIGHT_TYPE);
	layout->data_src = append_field(layout, type & PERF_SAMPLE_DATA_SRC);
	append_field(layout, type & PERF_SAMPLE_TRANSACTION);
	layout->second_gap = layout->fixed_size;
	layout->phys = append_field(layout, type & PERF_SAMPLE_PHYS_ADDR);
	layout->cgroup = append_field(layout, type & PERF_SAMPLE_CGROUP);
	layout->page_size = append_field(layout, type & PERF_SAMPLE_DATA_PAGE_SIZE);

	if (type & PERF_SAMPLE_WEIGHT_STRUCT)
		layout->weight.mask = UINT32_MAX;
	if (!(type & PERF_SAMPLE_CPU))
		layout->default_cpu = UINT32_MAX;
	if (!(type & PERF_SAMPLE_PERIOD))
		layout->default_period = attr->freq ? 1 : attr->sample_period;
}

static uint64_t cursor_read_if(struct cursor *body, uint64_t present)
{
	return present ? cursor_read(body, 8) : 0;
}

static void skip_read_values(struct cursor *body, uint64_t format)
{
	uint64_t event_count = format & PERF_FORMAT_GROUP ? cursor_read(body, 8) : 1;

	cursor_read_if(body, format & PERF_FORMAT_TOTAL_TIME_ENABLED);
	cursor_read_if(body, format & PERF_FORMAT_TOTAL_TIME_RUNNING);
	cursor_skip(body, event_count,
		    8UL * (1 + count_bits(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST))));
}

/* The number and the width in words of the vector and the predicate registers, then the data. */
static struct cursor skip_simd_registers(struct cursor body)
{
	uint64_t vector_count = cursor_read(&body, 8), vector_words = cursor_read(&body, 8);
	uint64_t predicate_count = cursor_read(&body, 8), predicate_words = cursor_read(&body, 8);

	/* No record is this large, and the products could overflow. */
	if ((vector_count | vector_words | predicate_count | predicate_words) > UINT16_MAX)
		body.overrun = true;
	cursor_skip(&body, vector_count * vector_words + predicate_count * predicate_words, 8);
	return body;
}

static inline void skip_registers(struct cursor *body, uint64_t present, uint64_t mask)
{
	uint64_t abi = cursor_read_if(body, present);

	if (abi)
		cursor_skip(body, count_bits(mask), 8);
	if (abi & REGS_ABI_SIMD)
		*body = skip_simd_registers(*body);
}

/* Skips the fields between the period and the weight. */
static void skip_variable_fields(const struct perf_event_attr *attr, struct cursor *body)
{
	uint64_t type = attr->sample_type, count;

	if (type & PERF_SAMPLE_READ)
		skip_read_values(body, attr->read_format);
	cursor_skip(body, cursor_read_if(body, type & PERF_SAMPLE_CALLCHAIN), 8);
	if (type & PERF_SAMPLE_RAW)
		cursor_skip(body, cursor_read(body, 4), 1);
	if (type & PERF_SAMPLE_BRANCH_STACK) {
		count = cursor_read(body, 8);
		cursor_read_if(body, attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX);
		cursor_skip(body, count,
			    BRANCH_SIZE + (attr->branch_sample_type & BRANCH_COUNTERS ? 8 : 0));
	}
	skip_registers(body, type & PERF_SAMPLE_REGS_USER, attr->sample_regs_user);
	count = cursor_read_if(body, type & PERF_SAMPLE_STACK_USER);
	cursor_skip(body, count, 1);
	cursor_read_if(body, count);	/* dyn_size */
}

struct perf_sample_gaps perf_sample_measure_gaps(const struct perf_event_attr *attr,
						 const struct perf_sample_layout *layout,
						 const char *body, size_t size)
{
	struct cursor rest = { body + layout->first_gap, body + size };
	struct perf_sample_gaps gaps;

	skip_variable_fields(attr, &rest);
	gaps.first_size = rest.position - body - layout->first_gap;
	cursor_skip(&rest, layout->second_gap - layout->first_gap, 1);
	skip_registers(&rest, attr->sample_type & PERF_SAMPLE_REGS_INTR, attr->sample_regs_intr);
	cursor_skip(&rest, layout->fixed_size - layout->second_gap, 1);
	gaps.total_size = rest.overrun ? UINT32_MAX : rest.position - body - layout->fixed_size;
	return gaps;
}

/* Reads @field, which is followed by those of @following_fields that the event has. */
static uint64_t read_trailer_field(const struct perf_event_attr *attr, struct cursor body,
				   uint64_t field, uint64_t following_fields)
{
	ptrdiff_t distance = 8L * (1 + count_bits(attr->sample_type & following_fields));

	if (!attr->sample_id_all || !(attr->sample_type & field) ||
	    body.end - body.position < distance)
		return 0;
	body.position = body.end - distance;
	return cursor_read(&body, 8);
}

uint64_t perf_trailer_id(const struct perf_event_attr *any_attr, struct cursor body)
{
	uint64_t id = read_trailer_field(any_attr, body, PERF_SAMPLE_IDENTIFIER, 0);

	if (id)
		return id;
	return read_trailer_field(any_attr, body, PERF_SAMPLE_ID,
				  PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU);
}

uint64_t perf_trailer_time(const struct perf_event_attr *attr, struct cursor body)
{
	const uint64_t following_fields = PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |
					  PERF_SAMPLE_IDENTIFIER;

	return read_trailer_field(attr, body, PERF_SAMPLE_TIME, following_fields);
}
