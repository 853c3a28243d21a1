// SPDX-License-Identifier: GPL-2.0-only
#include "analysis/record-stats.h"

/* These are values of the column "reason". */
static const char *const delivery_reasons[] = {
	[MEMHOP_DELIVERY_REQUESTED] = "it was asked for",
	[MEMHOP_DELIVERY_NOHZ_FULL] = "the CPU is nohz_full",
	[MEMHOP_DELIVERY_HYBRID] = "the processor is hybrid",
	[MEMHOP_DELIVERY_KERNEL] = "the kernel is sampled",
	[MEMHOP_DELIVERY_FORMAT] = "the PEBS record format is unknown",
	[MEMHOP_DELIVERY_GEOMETRY] = "the PEBS buffer is not laid out as expected",
	[MEMHOP_DELIVERY_NO_HOOK] = "the write_msr tracepoint does not fire",
	[MEMHOP_DELIVERY_DS_CACHED] = "the CPU caches the debug store's fields",
};

/* By enum memhop_count. */
static const char *const count_names[] = {
	"delivered", "filtered", "lost_ring", "lost_ambiguous", "lost_slice", "buffer_full",
	"slice_losses", "interrupted", "braked", "throttles", "rivals", "cost_ns", "store_lapses",
	NULL
};

_Static_assert(ARRAY_SIZE(count_names) == MEMHOP_COUNTS + 1, "a column for each count");

const char *get_delivery_name(enum memhop_delivery delivery)
{
	return delivery == MEMHOP_DELIVERY_BATCH ? "batch" : "interrupt";
}

const char *get_delivery_reason(enum memhop_delivery delivery)
{
	return delivery < ARRAY_SIZE(delivery_reasons) ? delivery_reasons[delivery] : NULL;
}

bool is_decoded_by_perf(enum memhop_delivery delivery)
{
	return delivery >= MEMHOP_DELIVERY_FORMAT && delivery != MEMHOP_DELIVERY_DS_CACHED;
}

const char *get_count_name(enum memhop_count count)
{
	return count_names[count];
}

uint64_t record_stats_count_lost(const struct stream *stream)
{
	return stream_sum_counter(stream, MEMHOP_LOST_RING) +
	       stream_sum_counter(stream, MEMHOP_LOST_AMBIGUOUS) +
	       stream_sum_counter(stream, MEMHOP_LOST_SLICE) + stream->imported_losses;
}

bool record_stats_are_exact(const struct stream *stream)
{
	for (size_t cpu = 0; cpu < stream->nr_cpus; cpu++)
		if (is_decoded_by_perf(stream->cpus[cpu].state.delivery))
			return false;
	return stream->nr_cpus || stream->imported;
}

bool record_stats_have_gaps(const struct stream *stream)
{
	return record_stats_count_lost(stream) || stream_sum_counter(stream, MEMHOP_BUFFER_FULL) ||
	       stream_sum_counter(stream, MEMHOP_SLICE_LOSSES) ||
	       stream_sum_counter(stream, MEMHOP_THROTTLES);
}

static void fill_cpu_row(const void *source, size_t row, struct cell *cell)
{
	static const char *const slice_names[] = { "held", "lost", "released" };
	const struct record_stats *stats = source;
	const struct memhop_cpu_state *state = &stats->stream->cpus[stats->cpus[row]].state;
	uint64_t records = 0;

	/* Each record is in exactly one of the counts up to MEMHOP_LOST_SLICE. */
	for (int count = 0; count <= MEMHOP_LOST_SLICE; count++)
		records += state->counts[count];
	*cell++ = cell_number(state->cpu);
	*cell++ = cell_number(records);
	for (int count = 0; count < MEMHOP_COUNTS; count++)
		*cell++ = cell_number(state->counts[count]);
	*cell++ = cell_number(state->period);
	*cell++ = cell_text(state->slice < ARRAY_SIZE(slice_names) ? slice_names[state->slice] :
								     NULL);
	*cell++ = cell_text(get_delivery_name(state->delivery));
	*cell = cell_text(get_delivery_reason(state->delivery));
}

struct table record_stats_get_table(struct record_stats *stats, const struct stream *stream)
{
	struct table table = { .fill_row = fill_cpu_row, .source = stats };

	stats->stream = stream;
	for (size_t cpu = 0; cpu < stream->nr_cpus; cpu++)
		if (stream->cpus[cpu].known)
			stats->cpus[table.nr_rows++] = cpu;
	table_add_columns(&table, COLUMN_NAMES("cpu", "records"));
	table_add_columns(&table, count_names);
	table_add_columns(&table, COLUMN_NAMES("period", "slice", "delivery", "reason"));
	return table;
}
