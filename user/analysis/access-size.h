/* SPDX-License-Identifier: GPL-2.0-only */
/* The size of a sampled access. Samples have none, so it comes from the instruction. */
#ifndef MEMHOP_ANALYSIS_ACCESS_SIZE_H
#define MEMHOP_ANALYSIS_ACCESS_SIZE_H

#include "core/stream.h"
#include "symbols/image.h"

/* In bytes, at most LINE_SIZE. 0: unknown. */
struct access_sizes {
	uint8_t load, store;
};

/* False if the instruction address of a sample is that of a later instruction. */
bool stream_has_exact_ips(const struct stream *stream);

/* Decodes the instruction at the file @offset of @image. */
struct access_sizes decode_access_sizes(const struct image *image, uint64_t offset);

#endif
