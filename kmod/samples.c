// SPDX-License-Identifier: GPL-2.0-only
/* Expands rows to self-contained samples, for a reader that has not requested MEMHOP_A_ROWS. */
#include <linux/mm.h>

#include "samples.h"

static int memhop_samples_get_node(u64 page, unsigned int shift)
{
	return (int)((page >> shift) & (BIT(MEMHOP_PAGE_NODE_BITS) - 1)) - 1;
}

/* Writes up to @nr_rows of @buffer as samples of @task. Returns the number that fit in @ring. */
u32 memhop_samples_write(struct memhop_ring *ring, const struct memhop_task *task,
			 const struct memhop_run_buffer *buffer, u32 nr_rows)
{
	static const u8 page_shifts[] = { 0, PAGE_SHIFT, PMD_SHIFT, PUD_SHIFT };
	struct memhop_sample sample = {
		.type = MEMHOP_RECORD_SAMPLE,
		.size = sizeof(sample),
		.cpu = task->cpu,
		.time = buffer->run.time,
		.pid = task->pid,
		.tid = task->tid,
	};
	u32 i;

	for (i = 0; i < nr_rows && memhop_ring_has_space(ring, sizeof(sample)); i++) {
		const struct memhop_row *row = &buffer->rows[i];

		sample.event = row->event;
		sample.time += row->time_delta;
		sample.ip = row->ip;
		sample.addr = row->addr;
		sample.source = buffer->run.perf_source ?: row->source;
		sample.period = row->period;
		sample.latency = row->latency;
		sample.cpu_node = memhop_samples_get_node(row->page, MEMHOP_PAGE_CPU_NODE_SHIFT);
		sample.page_node = memhop_samples_get_node(row->page, MEMHOP_PAGE_NODE_SHIFT);
		sample.page_shift = page_shifts[row->page >> MEMHOP_PAGE_SIZE_SHIFT];
		sample.phys = PFN_PHYS(row->page & (BIT_ULL(MEMHOP_PAGE_FRAME_BITS) - 1));
		if (sample.page_shift)
			sample.phys += offset_in_page(row->addr);
		memhop_ring_write(ring, &sample, sizeof(sample));
	}
	return i;
}
