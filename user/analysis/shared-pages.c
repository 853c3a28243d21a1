// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "analysis/shared-pages.h"

struct sharer_key {
	uint32_t page, process;
};

void shared_pages_init(struct shared_pages *shared)
{
	*shared = (struct shared_pages){ 0 };
	hashmap_init(&shared->identities, sizeof(struct page_identity), sizeof(uint32_t));
	hashmap_init(&shared->sharers, sizeof(struct sharer_key), 0);
}

void shared_pages_free(struct shared_pages *shared)
{
	free(shared->pages);
	hashmap_free(&shared->identities);
	hashmap_free(&shared->sharers);
}

static uint32_t get_frame(const struct page_reference *reference)
{
	return reference->phys >> reference->shift;
}

/* Returns the index + 1 of a new page, or 0. */
static uint32_t add_page(struct shared_pages *shared, const struct page_reference *reference)
{
	if (reserve_array(shared->pages, shared->capacity, shared->count + 1))
		return 0;
	shared->pages[shared->count++] = (struct shared_page){
		.addr = align_down(reference->addr, 1ULL << reference->shift),
		.process = reference->process, .last_process = reference->process, .sharers = 1,
		.frame = get_frame(reference),
	};
	return shared->count;
}

/*
 * Frames relate the pages of different processes, and the stable identity relates the frames of one
 * page. Sets *@frame_slot to the index + 1 of the page, or to 0 on failure.
 */
static void resolve_frame(struct shared_pages *shared, const struct page_reference *reference,
			  uint32_t *frame_slot)
{
	struct shared_page *page = *frame_slot ? &shared->pages[*frame_slot - 1] : NULL;
	bool may_be_copy = page_is_copy_on_write(reference);
	struct page_identity identity;
	uint32_t *stable_slot;

	if (page && page->last_process == reference->process)
		return;
	/* The page's only process has since written to it, and this frame is the original. */
	if (page && may_be_copy && page->frame != get_frame(reference))
		page = NULL;
	identity = page_get_stable_identity(reference);
	stable_slot = hashmap_get_or_insert(&shared->identities, &identity);
	if (page) {
		*stable_slot = *frame_slot;
		return;
	}
	if (*stable_slot && !(may_be_copy && shared->pages[*stable_slot - 1].sharers > 1))
		shared->pages[*stable_slot - 1].frame = get_frame(reference);
	else
		*stable_slot = add_page(shared, reference);
	*frame_slot = *stable_slot;
}

static int count_sharer(struct shared_pages *shared, uint32_t index, uint32_t process)
{
	const struct sharer_key key = { index, process };
	struct shared_page *page = &shared->pages[index];
	size_t old_count = shared->sharers.count;

	page->last_process = process;
	if (process != page->process && hashmap_intern(&shared->sharers, &key) < 0)
		return -1;
	if (shared->sharers.count > old_count)
		page->sharers++;
	return 0;
}

/* @slot is the index + 1 of the page, or 0 after a failure. */
static int translate_access(struct shared_pages *shared, uint32_t slot,
			    const struct page_reference *reference, uint64_t *addr, uint32_t *owner)
{
	const struct shared_page *page;

	if (!slot)
		return -1;
	page = &shared->pages[slot - 1];
	*addr = page->addr + (reference->addr & ((1ULL << reference->shift) - 1));
	*owner = OWNER_IS_SHARED_PAGE | (slot - 1);
	if (reference->process == page->last_process)
		return 0;
	return count_sharer(shared, slot - 1, reference->process);
}

int shared_pages_add(struct shared_pages *shared, const struct page_identity *identity,
		     uint64_t sampled_addr, uint32_t process, uint64_t *addr, uint32_t *owner)
{
	const struct page_reference reference = {
		.addr = sampled_addr, .process = process, .shift = identity->shift,
	};
	uint32_t *slot = hashmap_get_or_insert(&shared->identities, identity);

	if (slot && !*slot)
		*slot = add_page(shared, &reference);
	return translate_access(shared, slot ? *slot : 0, &reference, addr, owner);
}

int shared_pages_canonicalize(struct shared_pages *shared, const struct page_reference *reference,
			      uint64_t *addr, uint32_t *owner)
{
	const struct page_identity identity = page_get_identity(reference);
	uint32_t *slot;

	if (identity.scope != PAGE_SCOPE_FRAME)
		return shared_pages_add(shared, &identity, reference->addr, reference->process,
					addr, owner);
	/* The two insertions below then neither fail nor move a slot. */
	if (hashmap_reserve(&shared->identities, 2))
		return -1;
	slot = hashmap_get_or_insert(&shared->identities, &identity);
	resolve_frame(shared, reference, slot);
	return translate_access(shared, *slot, reference, addr, owner);
}

bool shared_pages_contains(const struct shared_pages *shared,
			   const struct page_reference *reference, struct page_identity *identity)
{
	struct page_identity stable;

	*identity = page_get_identity(reference);
	if (hashmap_find(&shared->identities, identity))
		return true;
	if (identity->scope != PAGE_SCOPE_FRAME)
		return false;
	stable = page_get_stable_identity(reference);
	if (stable.scope == PAGE_SCOPE_CGROUP)
		*identity = stable;
	return hashmap_find(&shared->identities, &stable);
}
