/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A policy must evaluate shared memory by the samples of all processes that map it, or it would
 * migrate the pages to each process's node in turn. Every access to such memory is therefore
 * translated to the address space of one process, its owner.
 */
#ifndef MEMHOP_MIGRATE_SHARED_BLOCKS_H
#define MEMHOP_MIGRATE_SHARED_BLOCKS_H

#include "core/page-identity.h"
#include "util/hashmap.h"

/* An address in a process. */
struct page_owner {
	uint64_t addr;
	uint32_t process;
	/* Optional. With them, pages are also matched by frame, for one map entry per page. */
	unsigned int page_shift;
	uint64_t phys;
	bool is_lookup_only;	/* a new frame gets no entry */
};

void shared_blocks_init(struct hashmap *owners);

/*
 * Translates @access, an address in @mapping (NULL: unknown), to the address space of the first
 * process that was sampled there. Returns 1 if that is another process, 0 if not, or -1.
 */
int shared_blocks_resolve(struct hashmap *owners, const struct sideband_record *mapping,
			  const struct task *task, struct page_owner *access);

/* Takes the result of process_table_remove_exited(). */
int shared_blocks_remap_owners(struct hashmap *owners, uint32_t *new_indices);

#endif
