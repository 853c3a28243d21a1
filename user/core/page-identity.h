/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The rule for when two addresses, of one process or of two, refer to the same page. */
#ifndef MEMHOP_CORE_PAGE_IDENTITY_H
#define MEMHOP_CORE_PAGE_IDENTITY_H

#include <string.h>

#include "core/sample.h"
#include "core/sideband.h"

/* What distinguishes pages that have the same device, inode and offset. */
enum page_scope {
	PAGE_SCOPE_GLOBAL,
	PAGE_SCOPE_FRAME,
	PAGE_SCOPE_CGROUP,
	PAGE_SCOPE_PROCESS,
	PAGE_SCOPE_SEGMENT,
};

/* A hash map key, without padding. */
struct page_identity {
	uint64_t inode;
	uint64_t offset;	/* in the file or segment; otherwise the virtual address */
	uint64_t scope_id;	/* the frame, cgroup, process or System V segment */
	uint32_t device;
	uint16_t scope, shift;
};

/* One access. */
struct page_reference {
	const struct sideband_record *mapping;	/* NULL: unknown, or in the kernel */
	uint64_t addr;
	uint64_t phys;			/* 0: unknown */
	uint64_t cgroup;
	uint32_t process;		/* any number that is unique to the process */
	unsigned int shift;
};

static inline enum page_scope page_get_scope(const struct page_reference *page)
{
	const struct sideband_record *mapping = page->mapping;

	if (!mapping && is_kernel_address(page->addr))
		return PAGE_SCOPE_GLOBAL;
	if (mapping && mapping->flags & MAPS_SHARED && mapping->memory != MEMORY_SYSV)
		return PAGE_SCOPE_GLOBAL;
	if (mapping && mapping->memory == MEMORY_SYSV && mapping->id_size)
		return PAGE_SCOPE_SEGMENT;
	/* A private page may be a copy, and each IPC namespace numbers its own segments. */
	if (page->phys)
		return PAGE_SCOPE_FRAME;
	/* The IPC namespace is not recorded. A container has a cgroup of its own too. */
	if (mapping && mapping->flags & MAPS_SHARED)
		return PAGE_SCOPE_CGROUP;
	if (mapping && mapping->inode && !(mapping->flags & MAPS_WRITE))
		return PAGE_SCOPE_GLOBAL;
	return PAGE_SCOPE_PROCESS;
}

static inline struct page_identity page_get_identity(const struct page_reference *page)
{
	struct page_identity identity = {
		.offset = page->addr, .scope = page_get_scope(page), .shift = page->shift,
	};

	if (page->mapping && mapping_has_backing_object(page->mapping)) {
		identity.inode = page->mapping->inode;
		identity.device = page->mapping->device;
		identity.offset += page->mapping->offset - page->mapping->start;
	}
	identity.offset &= -(1ULL << page->shift);
	if (identity.scope == PAGE_SCOPE_FRAME)
		identity.scope_id = page->phys >> page->shift;
	else if (identity.scope == PAGE_SCOPE_CGROUP)
		identity.scope_id = page->cgroup;
	else if (identity.scope == PAGE_SCOPE_PROCESS)
		identity.scope_id = page->process;
	else if (identity.scope == PAGE_SCOPE_SEGMENT)
		memcpy(&identity.scope_id, page->mapping->id, sizeof(identity.scope_id));
	return identity;
}

/*
 * For a page that is identified by its frame: an identity that survives migration. It includes only
 * the processes that are known to map the same page without comparing frames.
 */
static inline struct page_identity page_get_stable_identity(const struct page_reference *page)
{
	struct page_identity identity = page_get_identity(page);
	bool is_segment = page->mapping && page->mapping->flags & MAPS_SHARED && page->cgroup;

	identity.scope = is_segment ? PAGE_SCOPE_CGROUP : PAGE_SCOPE_PROCESS;
	identity.scope_id = is_segment ? page->cgroup : page->process;
	return identity;
}

/* Whether a new frame at this address can be a copy-on-write, instead of a migration. */
static inline bool page_is_copy_on_write(const struct page_reference *page)
{
	return !page->mapping || (page->mapping->flags & (MAPS_WRITE | MAPS_SHARED)) == MAPS_WRITE;
}

#endif
