// SPDX-License-Identifier: LGPL-2.1-or-later
#include <malloc.h>
#include <sys/mman.h>

#include "util/huge-pages.h"
#include "util/util.h"

#define MIN_BLOCK_SIZE (4UL << 20)

void *advise_huge_pages(void *block)
{
	size_t size = malloc_usable_size(block), offset = (uintptr_t)block % BASE_PAGE_SIZE;

	/* From the start of the page, since realloc() cannot remap a mapping that was split. */
	if (size >= MIN_BLOCK_SIZE)
		madvise((char *)block - offset, offset + size, MADV_HUGEPAGE);
	return block;
}
