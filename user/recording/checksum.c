// SPDX-License-Identifier: LGPL-2.1-or-later
/* This header redirects XXH3 to the library's variant for the CPU's widest vector instructions. */
#include <xxh_x86dispatch.h>

#include "recording/format.h"

uint64_t chunk_checksum(const struct chunk_header *header, const void *payload)
{
	return XXH3_64bits(payload, header->size) ^
	       XXH3_64bits(header, offsetof(struct chunk_header, checksum));
}
