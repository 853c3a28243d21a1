/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The mmap and comm records of an exported perf.data. It tracks the state that a reader builds from
 * them, and writes a record only if that state differs from the next sample's.
 */
#ifndef MEMHOP_EXPORT_PERFDATA_SIDEBAND_H
#define MEMHOP_EXPORT_PERFDATA_SIDEBAND_H

#include <stdio.h>

#include "core/stream.h"

/* The part of a mapping that contains an address. */
struct mapped_range {
	struct region *region;	/* NULL: unknown */
	uint64_t start, end;
};

struct perf_sideband_writer {
	FILE *file;
	struct stream *stream;
	struct hashmap trees;		/* from a pid to its exported mappings */
	struct hashmap threads;		/* from a tid to its exported struct task */
	struct region *placeholder;	/* matches no sample's mapping */
	uint64_t input_ns;		/* the last sample's own time */
	uint64_t output_ns;		/* the time that the last sample was written with */
	uint64_t unknown_ns;		/* likewise, of the last sample with an unknown mapping */
	uint64_t time;			/* of the current sample and its records */
	bool has_restarted;		/* a reader may have mappings that @trees lacks */
};

int perf_sideband_writer_init(struct perf_sideband_writer *writer, FILE *file,
			      struct stream *stream);
void perf_sideband_writer_free(struct perf_sideband_writer *writer);

/*
 * Writes the records that must precede @s, and sets @writer->time to the timestamp for @s. That is
 * 1 ns later than the last sample's if the two are simultaneous and conflict. Call in time order.
 */
int perf_sideband_write_for_sample(struct perf_sideband_writer *writer, const struct sample *s,
				   const struct task *task, const struct mapped_range *data,
				   const struct mapped_range *code);
void perf_sideband_write_lost(struct perf_sideband_writer *writer, uint64_t lost_count);

static inline uint64_t perf_encode_ids(uint32_t pid, uint32_t tid)
{
	return (uint64_t)tid << 32 | pid;
}

/* A struct perf_event_header, as one word. */
static inline uint64_t perf_encode_header(uint32_t type, uint16_t misc, size_t size)
{
	return type | (uint64_t)misc << 32 | (uint64_t)size << 48;
}

#endif
