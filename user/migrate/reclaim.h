/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Proactive reclaim of one node's page cache, which never swaps. */
#ifndef MEMHOP_MIGRATE_RECLAIM_H
#define MEMHOP_MIGRATE_RECLAIM_H

#include "util/util.h"

/* Requires root, Linux 6.11, the root cgroup, and a node with CPUs. */
bool can_reclaim_page_cache(int node);

/* Reclaims about @bytes, from @node before any other. Requires the multi-generational LRU. */
int reclaim_page_cache(int node, uint64_t bytes);

#endif
