// SPDX-License-Identifier: LGPL-2.1-or-later
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "recording/compressor.h"

#define SMALL_LEVEL	1
/* The byte planes compress mostly through long repetitions, which need no large table. */
#define FAST_LEVEL	(-20)
#define FAST_HASH_LOG	10
#define FAST_MIN_MATCH	7

/* From RFC 8878. The frame has a single segment, with a content size of four bytes. */
#define FRAME_DESCRIPTOR	0xa0
#define BLOCK_HEADER_SIZE	3
#define BLOCK_SIZE_SHIFT	3	/* above the type, which is 0 for a raw block */
#define LAST_BLOCK		1

struct compressor {
	ZSTD_CCtx *zstd;
	size_t min_size;
};

struct compressor *compressor_create(enum compression compression, size_t min_size)
{
	struct compressor *compressor = alloc_zeroed(1, sizeof(*compressor));
	ZSTD_CCtx *zstd = compressor ? ZSTD_createCCtx() : NULL;

	if (!zstd) {
		free(compressor);
		store_error(ENOMEM, "out of memory");
		return NULL;
	}
	compressor->zstd = zstd;
	compressor->min_size = MIN(min_size, ZSTD_BLOCKSIZE_MAX);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel,
			       compression == COMPRESSION_FAST ? FAST_LEVEL : SMALL_LEVEL);
	if (compression == COMPRESSION_FAST) {
		ZSTD_CCtx_setParameter(zstd, ZSTD_c_hashLog, FAST_HASH_LOG);
		ZSTD_CCtx_setParameter(zstd, ZSTD_c_minMatch, FAST_MIN_MATCH);
	}
	return compressor;
}

void compressor_destroy(struct compressor *compressor)
{
	if (compressor)
		ZSTD_freeCCtx(compressor->zstd);
	free(compressor);
}

/* libzstd has no level that only stores. Its fastest takes thousands of instructions a frame. */
static size_t write_raw_frame(char *frame, const char *data, size_t size)
{
	const struct __attribute__((packed)) {
		uint32_t magic;
		uint8_t descriptor;
		uint32_t content_size;
	} header = { ZSTD_MAGICNUMBER, FRAME_DESCRIPTOR, size };
	uint32_t block_header = size << BLOCK_SIZE_SHIFT | LAST_BLOCK;
	char *position = mempcpy(frame, &header, sizeof(header));

	position = mempcpy(position, &block_header, BLOCK_HEADER_SIZE);
	return (char *)mempcpy(position, data, size) - frame;
}

size_t compressor_write_frame(struct compressor *compressor, void *frame, const void *data,
			      size_t size)
{
	if (size < compressor->min_size)
		return write_raw_frame(frame, data, size);
	size = ZSTD_compress2(compressor->zstd, frame, ZSTD_compressBound(size), data, size);
	if (!ZSTD_isError(size))
		return size;
	store_error(EIO, "cannot compress: %s", ZSTD_getErrorName(size));
	return 0;
}
