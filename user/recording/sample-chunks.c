// SPDX-License-Identifier: LGPL-2.1-or-later
#include <string.h>
#include <unistd.h>

#include "recording/sample-chunks.h"

/* For fewer samples, a task costs more than it saves. */
#define MIN_EXTENT_SAMPLES 256

bool chunk_header_is_valid(const struct chunk_header *header)
{
	return !memcmp(header->marker, CHUNK_MARKER, sizeof(header->marker)) &&
	       header->size <= CHUNK_MAX;
}

bool chunk_fits_batch(const struct chunk_header *header, size_t sample_count)
{
	return (header->type == CHUNK_SAMPLES || header->type == CHUNK_COMPRESSED_SAMPLES) &&
	       header->number <= BATCH_MAX - sample_count;
}

enum parse_result chunk_decompress(struct chunk_decoder *decoder, const char *payload,
				   size_t *size)
{
	if (!decoder->zstd)
		decoder->zstd = ZSTD_createDCtx();
	if (!decoder->zstd)
		return set_error(ENOMEM, "out of memory");
	*size = ZSTD_decompressDCtx(decoder->zstd, decoder->planes, sizeof(decoder->planes),
				    payload, *size);
	return ZSTD_isError(*size) ? PARSE_MALFORMED : PARSE_OK;
}

enum parse_result chunk_decode_samples(struct chunk_decoder *decoder,
				       const struct chunk_header *header, const char *payload,
				       struct sample *samples)
{
	size_t size = header->size, rows_size = header->number * sizeof(struct sample_row);
	const void *rows = payload;

	if (header->type == CHUNK_COMPRESSED_SAMPLES) {
		enum parse_result result = chunk_decompress(decoder, payload, &size);

		if (result != PARSE_OK)
			return result;
		if (size < rows_size)
			return PARSE_MALFORMED;
		rows_from_planes(decoder->rows, decoder->planes, header->number);
		memcpy(decoder->rows + rows_size, decoder->planes + rows_size, size - rows_size);
		rows = decoder->rows;
	}
	return rows_decode(rows, size, header->number, samples) ? PARSE_OK : PARSE_MALFORMED;
}

static bool read_chunk_header(const struct input *input, uint64_t offset,
			      struct chunk_header *header)
{
	return pread(input->fd, header, sizeof(*header), (off_t)offset) == sizeof(*header) &&
	       chunk_header_is_valid(header);
}

static bool plan_batch(void *input, uint64_t offset, struct extent *extent)
{
	struct chunk_header header;
	size_t count = 0;

	for (extent->offset = offset; read_chunk_header(input, offset, &header);) {
		if (chunk_fits_batch(&header, count) && offset - extent->offset < CHUNK_MAX) {
			count += header.number;
			offset += sizeof(header) + header.size;
			continue;
		}
		if (count >= MIN_EXTENT_SAMPLES) {
			/* A batch that ends only because of its size in bytes is not complete. */
			extent->size = offset - extent->offset;
			return !chunk_fits_batch(&header, count);
		}
		if (offset == extent->offset)
			offset += sizeof(header) + header.size;
		extent->offset = offset;
		count = 0;
	}
	return false;
}

static bool decode_batch(const void *input, struct extent *extent)
{
	struct batch_extent *batch = (struct batch_extent *)extent;
	const char *position = extent->bytes, *end = position + extent->size;
	struct chunk_header header;

	/* The file may have changed since plan_batch(), so the headers are validated again. */
	for (batch->count = 0; (size_t)(end - position) >= sizeof(header);) {
		memcpy(&header, position, sizeof(header));
		position += sizeof(header);
		if (header.size > end - position || !chunk_fits_batch(&header, batch->count) ||
		    chunk_checksum(&header, position) != header.checksum ||
		    chunk_decode_samples(&batch->decoder, &header, position,
					 batch->samples + batch->count) != PARSE_OK)
			return false;
		position += header.size;
		batch->count += header.number;
	}
	return position == end;
}

static void release_batch(struct extent *extent)
{
	ZSTD_freeDCtx(((struct batch_extent *)extent)->decoder.zstd);
}

const struct read_ahead_ops batch_extent_ops = {
	.extent_size = sizeof(struct batch_extent),
	.plan = plan_batch,
	.decode = decode_batch,
	.release = release_batch,
};
