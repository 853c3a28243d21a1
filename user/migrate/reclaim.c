// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * memory.reclaim takes no node. For the root cgroup, the multi-generational LRU starts at the
 * caller's node, and takes only a minimal batch from the other nodes once it has reached its goal.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <numa.h>
#include <stdio.h>
#include <unistd.h>

#include "migrate/reclaim.h"

#define ROOT_CGROUP "/sys/fs/cgroup/"

static int request_reclaim(uint64_t bytes)
{
	int fd = open(ROOT_CGROUP "memory.reclaim", O_WRONLY | O_CLOEXEC), result = 0;

	if (fd < 0 || dprintf(fd, "%" PRIu64 " swappiness=0", bytes) < 0)
		result = set_error(errno, "cannot write " ROOT_CGROUP "memory.reclaim: %m");
	if (fd >= 0)
		close(fd);
	return result;
}

static bool has_cpus(int node)
{
	struct bitmask *cpus = numa_allocate_cpumask();
	bool result = !numa_node_to_cpus(node, cpus) && numa_bitmask_weight(cpus);

	numa_free_cpumask(cpus);
	return result;
}

bool can_reclaim_page_cache(int node)
{
	/* Only a non-root cgroup, such as the root of a container's namespace, has cgroup.type. */
	return has_cpus(node) && access(ROOT_CGROUP "cgroup.type", F_OK) && !request_reclaim(0);
}

int reclaim_page_cache(int node, uint64_t bytes)
{
	struct bitmask *affinity = numa_allocate_cpumask();
	int result;

	if (numa_sched_getaffinity(0, affinity) < 0 || numa_run_on_node(node)) {
		result = set_error(errno, "cannot run on node %d: %m", node);
	} else {
		result = request_reclaim(bytes);
		numa_sched_setaffinity(0, affinity);
	}
	numa_free_cpumask(affinity);
	return result;
}
