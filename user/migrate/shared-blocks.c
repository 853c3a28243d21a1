// SPDX-License-Identifier: LGPL-2.1-or-later
#include "migrate/move-list.h"
#include "migrate/process.h"
#include "migrate/shared-blocks.h"
#include "util/hashmap-filter.h"

/* The part of a process's address space through which a page or a block is addressed. */
struct owner_range {
	uint64_t start, end;
	uint64_t offset;	/* of @start, as in struct page_identity */
	uint32_t process;
};

void shared_blocks_init(struct hashmap *owners)
{
	hashmap_init(owners, sizeof(struct page_identity), sizeof(struct owner_range));
}

static void translate_address(const struct owner_range *owner, uint64_t offset,
			      struct page_owner *access)
{
	uint64_t addr = offset - owner->offset + owner->start;

	if (addr < owner->start || addr >= MIN(owner->end, 1ULL << ADDRESS_BITS))
		return;
	access->addr = addr;
	access->process = owner->process;
}

static uint64_t get_byte_offset(struct page_reference page)
{
	page.shift = 0;
	return page_get_identity(&page).offset;
}

/* A policy evaluates a page with its neighbors, so all pages of a block have one owner. */
static int resolve_block(struct hashmap *owners, struct page_reference block,
			 struct page_owner *access)
{
	const struct sideband_record *mapping = block.mapping;
	struct page_identity identity;
	struct owner_range *owner;

	block.phys = 0;
	block.shift = MAX(block.shift, BLOCK_SHIFT);
	identity = page_get_identity(&block);
	if (!mapping || identity.scope == PAGE_SCOPE_PROCESS)
		return 0;
	owner = hashmap_get_or_insert(owners, &identity);
	if (!owner)
		return -1;
	if (!owner->end || owner->process == access->process)
		*owner = (struct owner_range){
			.start = mapping->start, .end = mapping->end, .offset = mapping->offset,
			.process = access->process,
		};
	translate_address(owner, get_byte_offset(block), access);
	return 0;
}

static int resolve_frame(struct hashmap *owners, struct page_reference page,
			 struct page_owner *access)
{
	const struct page_identity identity = page_get_identity(&page);
	struct owner_range *owner = hashmap_find(owners, &identity);
	uint64_t size = 1ULL << page.shift, start;

	if (owner) {
		translate_address(owner, get_byte_offset(page), access);
		return 0;
	}
	if (resolve_block(owners, page, access))
		return -1;
	if (access->is_lookup_only)
		return 0;
	owner = hashmap_get_or_insert(owners, &identity);
	if (!owner)
		return -1;
	start = access->addr - (get_byte_offset(page) - identity.offset);
	*owner = (struct owner_range){
		.start = start, .end = start + size, .offset = identity.offset,
		.process = access->process,
	};
	return 0;
}

int shared_blocks_resolve(struct hashmap *owners, const struct sideband_record *mapping,
			  const struct task *task, struct page_owner *access)
{
	const struct page_reference page = {
		.mapping = mapping, .addr = access->addr, .phys = access->phys,
		.cgroup = task->cgroup, .process = access->process, .shift = access->page_shift,
	};
	int result;

	if (page_get_scope(&page) == PAGE_SCOPE_FRAME)
		result = resolve_frame(owners, page, access);
	else
		result = resolve_block(owners, page, access);
	if (result)
		return -1;
	return access->process != page.process;
}

static bool remap_owner(void *context, void *key, void *value)
{
	const uint32_t *new_indices = context;
	struct owner_range *owner = value;

	owner->process = new_indices[owner->process];
	return owner->process != NO_PROCESS;
}

int shared_blocks_remap_owners(struct hashmap *owners, uint32_t *new_indices)
{
	return hashmap_filter(owners, remap_owner, new_indices);
}
