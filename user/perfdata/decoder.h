/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Converts sample records. It only reads the events and the machine, so any thread can have one. */
#ifndef MEMHOP_PERFDATA_DECODER_H
#define MEMHOP_PERFDATA_DECODER_H

#include "core/stream.h"
#include "perfdata/events.h"
#include "perfdata/features.h"

#define DECODER_CACHE_BITS 6

/* The caches start zeroed, and must be zeroed again after an event is added. */
struct perf_decoder {
	const struct perf_events *events;
	const struct perf_machine *machine;
	struct cached_event {
		uint64_t id;
		struct perf_event *event;
	} event_cache[1 << DECODER_CACHE_BITS];
	struct cached_source {
		uint64_t data_src;
		uint8_t source;
	} source_cache[1 << DECODER_CACHE_BITS];
};

/* What the first pass needs to know about some samples. */
struct perf_scan {
	uint64_t first_time;		/* starts at UINT64_MAX */
	uint64_t load_events;		/* a bit for each of the first 64 events that has a load */
	bool has_memory_samples, has_pages, has_bad_samples;
};

/* The loads and stores of at most BATCH_MAX sample records, still without task indexes. */
struct perf_batch {
	size_t count;
	uint64_t last_time;
	bool has_bad_samples, ends_round;
	struct sample samples[BATCH_MAX];
	struct perf_sample_owner {
		uint64_t cgroup;
		uint32_t pid, tid;
	} owners[BATCH_MAX];		/* the ids are valid if the sample's task is not 0 */
};

/* Sets *@time, to UINT64_MAX if it is unknown. Can return the sample's event if it is a load. */
struct perf_event *perf_scan_sample(struct perf_decoder *decoder, const struct cursor *body,
				    struct perf_scan *scan, uint64_t *time);

/*
 * Scans up to @max_count sample records at the start of @records, and returns their number. Sets
 * @ends to the offsets of their ends from @bytes.
 */
size_t perf_scan_samples(struct perf_decoder *decoder, const char *bytes, struct cursor records,
			 struct perf_scan *scan, uint32_t *ends, size_t max_count);

/* Appends the sample to @batch if it is a load or a store. */
void perf_decode_sample(struct perf_decoder *decoder, const struct cursor *body,
			struct perf_batch *batch);

/* The same for the sample records at @bytes, until @batch is full. Returns their size. */
size_t perf_decode_samples(struct perf_decoder *decoder, const char *bytes, size_t size,
			   struct perf_batch *batch);

static inline void perf_batch_clear(struct perf_batch *batch)
{
	memset(batch, 0, offsetof(struct perf_batch, samples));
}

#endif
