/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Decodes the sample chunks of a recording, which depend on no other chunk. A batch is as many
 * consecutive ones as fit.
 */
#ifndef MEMHOP_RECORDING_SAMPLE_CHUNKS_H
#define MEMHOP_RECORDING_SAMPLE_CHUNKS_H

#include <zstd.h>

#include "recording/format.h"
#include "util/read-ahead.h"

struct chunk_decoder {
	ZSTD_DCtx *zstd;
	uint8_t planes[ROWS_MAX_SIZE], rows[ROWS_MAX_SIZE];
};

enum parse_result { PARSE_ERROR = -1, PARSE_MALFORMED, PARSE_OK };

/* Checks the marker and the size. */
bool chunk_header_is_valid(const struct chunk_header *header);

/* Whether @header is of a sample chunk that fits in a batch after @sample_count samples. */
bool chunk_fits_batch(const struct chunk_header *header, size_t sample_count);

/* Decompresses into @decoder->planes, and updates *@size. */
enum parse_result chunk_decompress(struct chunk_decoder *decoder, const char *payload,
				   size_t *size);

/* Fills @header->number @samples. Their task indexes are not validated. */
enum parse_result chunk_decode_samples(struct chunk_decoder *decoder,
				       const struct chunk_header *header, const char *payload,
				       struct sample *samples);

/* The chunks of one batch, all of them valid. */
struct batch_extent {
	struct extent extent;
	size_t count;
	struct sample samples[BATCH_MAX];
	struct chunk_decoder decoder;
};

/* Their context is the struct input. */
extern const struct read_ahead_ops batch_extent_ops;

#endif
