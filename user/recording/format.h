/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The layout of a recording. docs/file-format.md is its reference. */
#ifndef MEMHOP_RECORDING_FORMAT_H
#define MEMHOP_RECORDING_FORMAT_H

#include "core/stream.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "recordings are little-endian");

#define FILE_MAGIC	"\x89memhop\n"
#define FILE_VERSION	1
#define CHUNK_MARKER	"\x89mhc"
#define CHUNK_MAX	(4U << 20)

struct file_header {
	char magic[8];
	uint64_t version;
	uint64_t length;	/* of the whole file; 0 until the recorder has finished */
};

enum chunk_type {
	CHUNK_METADATA = 1,
	CHUNK_TASKS,
	CHUNK_SAMPLES,
	CHUNK_COMPRESSED_SAMPLES,
	CHUNK_ROUND,
	CHUNK_SIDEBAND,
	CHUNK_SCHEDULING,
	CHUNK_METADATA_UPDATE,
};

struct chunk_header {
	char marker[4];
	uint32_t type;
	uint32_t size;		/* of the payload */
	uint32_t number;	/* sample count, index of the first task, or sequence number */
	uint64_t checksum;
};

/* The payload of CHUNK_ROUND is this header, then the CPU states that have changed. */
struct round_header {
	uint64_t watermark_ns;
	uint32_t end;
	uint32_t state_size;
};

#define ROW_EVENT_SHIFT	5

/* The payload of CHUNK_SAMPLES is the rows, then the runs that partition them. */
struct __attribute__((packed)) sample_row {
	uint64_t ip, addr;
	uint64_t page;		/* as in struct memhop_row */
	uint32_t time;		/* delta from the previous row, or from the run's time */
	uint32_t task;
	uint16_t latency;
	uint8_t raw_source;
	uint8_t kind;		/* the source, with the event in bits 5 and 6 */
};

struct __attribute__((packed)) sample_run {
	uint64_t time;
	uint32_t period;
	uint16_t cpu, row_count;
};

/* A batch of samples in their stored form. */
struct row_batch {
	struct sample_row rows[BATCH_MAX];
	struct sample_run runs[BATCH_MAX];
	size_t nr_rows, nr_runs;
	uint64_t time;		/* of the last row */
};

/* Also the maximum uncompressed size of a CHUNK_SIDEBAND. */
#define ROWS_MAX_SIZE (BATCH_MAX * (sizeof(struct sample_row) + sizeof(struct sample_run)))

uint64_t chunk_checksum(const struct chunk_header *header, const void *payload);

/* Appends up to @count @samples to @batch. Returns how many fitted. */
size_t rows_encode(struct row_batch *batch, const struct sample *samples, size_t count);

/* Fills @samples. Returns false unless @data is exactly @count rows and their runs. */
bool rows_decode(const void *data, size_t size, size_t count, struct sample *samples);

/* Transpose between rows and byte planes, which compress far better. */
void rows_to_planes(uint8_t *planes, const void *rows, size_t count);
void rows_from_planes(void *rows, const uint8_t *planes, size_t count);

#endif
