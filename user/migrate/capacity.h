/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The memory that each node of this machine can receive by migration without swapping. */
#ifndef MEMHOP_MIGRATE_CAPACITY_H
#define MEMHOP_MIGRATE_CAPACITY_H

#include "core/sample.h"

enum hugetlb_pool { POOL_2MB, POOL_1GB, POOL_COUNT };

struct node_capacity {
	int64_t free_bytes;			/* with the page cache that counts as free */
	int64_t proactive_bytes;		/* of those, what needs capacity_reclaim() */
	int64_t pool_bytes[POOL_COUNT];		/* free hugetlb pages */

	/* Kept from one capacity_read() to the next. */
	long pressure_events;
	uint64_t pressure_until_ns;
};

/* It starts zeroed. */
struct capacity {
	struct node_capacity nodes[MAX_NODES];
	bool has_baseline;
};

int capacity_read(struct capacity *capacity);

/* Reclaims page cache until @node has @bytes of free pages. Fails with ENOMEM if it cannot. */
int capacity_reclaim(int node, int64_t bytes);

#endif
