/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Makes the zstd frames of a recording. */
#ifndef MEMHOP_RECORDING_COMPRESSOR_H
#define MEMHOP_RECORDING_COMPRESSOR_H

#include "util/util.h"

enum compression {
	COMPRESSION_NONE,	/* of samples; side-band records are compressed as with the next */
	COMPRESSION_SMALL,
	COMPRESSION_FAST,	/* a third of the instructions, for about 40% more bytes */
};

struct compressor;

/* Data of less than @min_size bytes is stored uncompressed. */
struct compressor *compressor_create(enum compression compression, size_t min_size);
void compressor_destroy(struct compressor *compressor);

/*
 * Writes @data as one frame to @frame, which has ZSTD_compressBound(@size) bytes. Returns the
 * frame's size, or 0 with the error set.
 */
size_t compressor_write_frame(struct compressor *compressor, void *frame, const void *data,
			      size_t size);

#endif
