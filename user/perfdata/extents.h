/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Read-ahead for both passes over an uncompressed perf.data.
 *
 * Records have no marker, so in the first pass a worker guesses where the first one of its extent
 * starts. The reader uses the result only if it arrives at exactly that offset. That pass also
 * indexes the batches, which are the extents of the second.
 */
#ifndef MEMHOP_PERFDATA_EXTENTS_H
#define MEMHOP_PERFDATA_EXTENTS_H

#include "perfdata/decoder.h"
#include "util/read-ahead.h"

#define SCAN_EXTENT_SIZE	(256UL << 10)
#define SCAN_MAX_RECORDS	(SCAN_EXTENT_SIZE / 32)

/* The context of both operations. */
struct perf_extents {
	const struct perf_events *events;	/* at most 64 for the first pass */
	const struct perf_machine *machine;
	uint64_t data_end;

	struct perf_section *batches;
	size_t batch_count, batch_capacity, next_batch;
	uint64_t batch_start;			/* of the batch that is being indexed */
	size_t batch_samples;
};

/* Offsets are from the start of the extent. */
struct perf_scan_extent {
	struct extent extent;
	struct perf_scan scan;
	uint32_t start, end;			/* of the parsed records */
	size_t sample_count, other_count;
	uint32_t sample_ends[SCAN_MAX_RECORDS];
	struct other_record {
		uint32_t offset, preceding_samples;
	} others[SCAN_MAX_RECORDS];
};

struct perf_batch_extent {
	struct extent extent;
	struct perf_batch batch;
};

extern const struct read_ahead_ops perf_scan_extent_ops, perf_batch_extent_ops;

/* Indexes @count consecutive sample records, of which record i ends at @base + @ends[i]. */
int perf_extents_add_samples(struct perf_extents *extents, uint64_t base, const uint32_t *ends,
			     size_t count);

/* For a PERF_FINISHED_ROUND record that ends at @end. */
int perf_extents_end_batch(struct perf_extents *extents, uint64_t end);

#endif
