/* SPDX-License-Identifier: GPL-2.0-only */
/* Gives a page one canonical address and owner, whichever process maps it at whichever address. */
#ifndef MEMHOP_ANALYSIS_SHARED_PAGES_H
#define MEMHOP_ANALYSIS_SHARED_PAGES_H

#include "core/page-identity.h"
#include "core/stream.h"

/* With this bit, the rest of an owner is the index of a shared page. Without it, a process. */
#define OWNER_IS_SHARED_PAGE (1U << 31)

struct shared_page {
	uint64_t addr;		/* in @process */
	uint32_t process;	/* the first that was sampled on the page */
	uint32_t last_process;	/* saves a lookup in shared_pages.sharers */
	uint32_t sharers;	/* the number of sampled processes */
	uint32_t frame;		/* the low bits of the last one */
};

struct shared_pages {
	struct shared_page *pages;
	size_t count, capacity;
	struct hashmap identities;	/* from each identity of a page to its index + 1 */
	struct hashmap sharers;		/* the pairs of a page and a process other than its first */
};

void shared_pages_init(struct shared_pages *shared);
void shared_pages_free(struct shared_pages *shared);

/* For an access to a file, shared memory or the kernel: sets the canonical @addr and @owner. */
int shared_pages_canonicalize(struct shared_pages *shared, const struct page_reference *reference,
			      uint64_t *addr, uint32_t *owner);

/*
 * For a caller that bounds the table: returns whether the page of @reference is in it.
 * If not, it sets the @identity with which shared_pages_add() can add the access later.
 */
bool shared_pages_contains(const struct shared_pages *shared,
			   const struct page_reference *reference, struct page_identity *identity);
int shared_pages_add(struct shared_pages *shared, const struct page_identity *identity,
		     uint64_t sampled_addr, uint32_t process, uint64_t *addr, uint32_t *owner);

/* NULL if @owner is a process. */
static inline const struct shared_page *shared_pages_get(const struct shared_pages *shared,
							 uint32_t owner)
{
	if (!(owner & OWNER_IS_SHARED_PAGE))
		return NULL;
	return &shared->pages[owner & ~OWNER_IS_SHARED_PAGE];
}

/* @alignment is a power of two. */
static inline uint64_t align_down(uint64_t addr, uint64_t alignment)
{
	return addr & ~(alignment - 1);
}

#endif
