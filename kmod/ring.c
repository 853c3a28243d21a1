// SPDX-License-Identifier: GPL-2.0-only
/* Allocates a ring, and copies records into it and out of it. */
#include <linux/mm.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "message.h"
#include "ring.h"

/**
 * memhop_ring_alloc() - allocate a ring's buffer, which vfree() frees
 * @ring: a ring without a buffer
 * @size: in bytes, a power of two, large enough to fill a page
 * @node: the NUMA node of the CPU that writes the ring
 *
 * vmalloc_node() has no GFP argument, and would dump the stack when a user's request fails.
 *
 * Return: 0 or -ENOMEM.
 */
int memhop_ring_alloc(struct memhop_ring *ring, u32 size, int node)
{
	const gfp_t gfp = GFP_KERNEL | __GFP_NOWARN;
	unsigned int page_count = PFN_UP(size), i;
	struct page **pages = kvmalloc_array(page_count, sizeof(*pages), gfp);

	if (!pages)
		return -ENOMEM;
	for (i = 0; i < page_count; i++) {
		pages[i] = alloc_pages_node(node, gfp, 0);
		if (!pages[i])
			goto free_pages;
		cond_resched();
	}
	ring->bytes = vmap(pages, page_count, VM_MAP | VM_MAP_PUT_PAGES, PAGE_KERNEL);
	if (!ring->bytes)
		goto free_pages;
	ring->size = size;
	return 0;

free_pages:
	while (i--)
		__free_page(pages[i]);
	kvfree(pages);
	return -ENOMEM;
}

void memhop_ring_write(struct memhop_ring *ring, const void *data, u32 size)
{
	u32 offset = ring->write_pos & (ring->size - 1), before_wrap = ring->size - offset;

	ring->write_pos += size;
	if (likely(size <= before_wrap)) {
		memcpy(ring->bytes + offset, data, size);
		return;
	}
	memcpy(ring->bytes + offset, data, before_wrap);
	memcpy(ring->bytes, data + before_wrap, size - before_wrap);
}

/* Returns the size of the oldest whole records before @head that fit in @max_size, at least one. */
u32 memhop_ring_measure_records(const struct memhop_ring *ring, u32 head, u32 max_size)
{
	u32 size = 0;

	if (head - ring->tail <= max_size)
		return head - ring->tail;
	while (size < max_size) {
		/* Records are aligned, so a header never wraps. */
		u32 offset = (ring->tail + size) & (ring->size - 1);
		const struct memhop_header *header = (const void *)ring->bytes + offset;
		u32 record_size = header->size;

		if (header->type >= MEMHOP_RECORD_RUN)
			record_size += header->tail_size;
		if (size && size + record_size > max_size)
			break;
		size += record_size;
	}
	return size;
}

/* Moves the oldest @size bytes to @message. */
void memhop_ring_read(struct memhop_ring *ring, struct memhop_message *message, u32 size)
{
	u32 offset = ring->tail & (ring->size - 1), before_wrap = min(size, ring->size - offset);

	memhop_message_append(message, ring->bytes + offset, before_wrap);
	if (size > before_wrap)
		memhop_message_append(message, ring->bytes, size - before_wrap);
	/* Pairs with memhop_ring_get_space(). */
	smp_store_release(&ring->tail, ring->tail + size);
}
