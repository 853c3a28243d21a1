/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The memory policies in numa_maps, as the sets of nodes to which they let a page migrate. */
#ifndef MEMHOP_MIGRATE_MEMPOLICY_H
#define MEMHOP_MIGRATE_MEMPOLICY_H

#include "core/topology.h"

/* A process's pass over its threads, which can span several calls. It starts zeroed. */
struct thread_policies {
	struct nodeset excluded_nodes;		/* by any thread of this pass or the previous one */
	struct nodeset pass_excluded_nodes;	/* by any thread of this pass */
	size_t next_thread_index;
};

/*
 * Parses the policy field of a line of numa_maps. Returns false if it allows every node, and
 * otherwise stores the allowed ones. An interleaved page may not migrate at all.
 */
bool mempolicy_parse(const char *policy, struct nodeset *allowed_nodes);

/*
 * Reads the task policies of the threads of @pid. The VMA at @probe_addr must have no policy of its
 * own, so that its line in each thread's numa_maps shows that thread's.
 */
int thread_policies_read(struct thread_policies *policies, uint32_t pid, uint64_t probe_addr);

#endif
