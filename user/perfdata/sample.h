/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Parses PERF_RECORD_SAMPLE, whose fields depend on the event's sample_type. */
#ifndef MEMHOP_PERFDATA_SAMPLE_H
#define MEMHOP_PERFDATA_SAMPLE_H

#include "perfdata/file.h"

struct perf_sample {
	uint64_t ip, time, addr, period, weight, data_src, phys, cgroup, page_size;
	uint32_t pid, tid;
	uint32_t cpu;	/* UINT32_MAX if absent */
};

/* The position of a 64-bit word in a sample's body, if the fields of variable size are empty. */
struct perf_field {
	uint64_t mask;		/* 0 if the field is absent */
	size_t offset;
};

struct perf_sample_layout {
	struct perf_field ip, ids, time, addr, cpu, period;
	struct perf_field weight, data_src;	/* after the variable fields at @first_gap */
	struct perf_field phys, cgroup, page_size;	/* after the registers at @second_gap */
	size_t first_gap, second_gap, fixed_size;
	uint64_t default_cpu, default_period;	/* 0 if the field is present */
	bool has_variable_fields;
};

/* The bytes of the variable fields before the weight, and before the physical address. */
struct perf_sample_gaps {
	uint32_t first_size, total_size;	/* UINT32_MAX if the body is too short */
};

void perf_sample_layout_init(struct perf_sample_layout *layout, const struct perf_event_attr *attr);

/* @size is at least @layout->fixed_size. */
struct perf_sample_gaps perf_sample_measure_gaps(const struct perf_event_attr *attr,
						 const struct perf_sample_layout *layout,
						 const char *body, size_t size);

/* An absent field has offset 0, and is read all the same. */
static inline uint64_t perf_field_read(const struct perf_field *field, const char *body)
{
	uint64_t value;

	memcpy(&value, body + field->offset, sizeof(value));
	return value & field->mask;
}

/* Returns false if @body is too short for the sample_type of @attr. */
static inline __attribute__((always_inline)) bool
perf_sample_parse(const struct perf_event_attr *attr, const struct perf_sample_layout *layout,
		  struct cursor body, struct perf_sample *sample)
{
	static const char zero_word[sizeof(uint64_t)];
	const char *head = body.position, *middle = head, *tail = head;
	uint64_t ids;

	if (cursor_remaining(&body) < layout->fixed_size)
		return false;
	if (layout->has_variable_fields) {
		struct perf_sample_gaps gaps =
			perf_sample_measure_gaps(attr, layout, head, cursor_remaining(&body));

		if (gaps.total_size == UINT32_MAX)
			return false;
		middle += gaps.first_size;
		tail += gaps.total_size;
	}
	if (!layout->fixed_size) {
		head = zero_word;
		middle = zero_word;
		tail = zero_word;
	}
	ids = perf_field_read(&layout->ids, head);
	*sample = (struct perf_sample){
		.ip = perf_field_read(&layout->ip, head),
		.pid = ids,
		.tid = ids >> 32,
		.time = perf_field_read(&layout->time, head),
		.addr = perf_field_read(&layout->addr, head),
		.cpu = perf_field_read(&layout->cpu, head) | layout->default_cpu,
		.period = perf_field_read(&layout->period, head) | layout->default_period,
		.weight = perf_field_read(&layout->weight, middle),
		.data_src = perf_field_read(&layout->data_src, middle),
		.phys = perf_field_read(&layout->phys, tail),
		.cgroup = perf_field_read(&layout->cgroup, tail),
		.page_size = perf_field_read(&layout->page_size, tail),
	};
	return true;
}

/* Returns only the time, or 0 if absent. */
static inline uint64_t perf_sample_time(const struct perf_sample_layout *layout, struct cursor body)
{
	if (cursor_remaining(&body) < layout->time.offset + sizeof(uint64_t))
		return 0;
	return perf_field_read(&layout->time, body.position);
}

/* Returns the event id, which is at the same offset for all events of a file, or 0 if absent. */
static inline uint64_t perf_sample_id(const struct perf_event_attr *any_attr, struct cursor body)
{
	uint64_t type = any_attr->sample_type;

	if (!(type & PERF_SAMPLE_IDENTIFIER))
		cursor_skip(&body, !!(type & PERF_SAMPLE_IP) + !!(type & PERF_SAMPLE_TID) +
			    !!(type & PERF_SAMPLE_TIME) + !!(type & PERF_SAMPLE_ADDR), 8);
	return type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID) ? cursor_read(&body, 8) : 0;
}

/* These read the sample_id trailer of a record other than a sample. They return 0 if absent. */
uint64_t perf_trailer_id(const struct perf_event_attr *any_attr, struct cursor body);
uint64_t perf_trailer_time(const struct perf_event_attr *attr, struct cursor body);

#endif
