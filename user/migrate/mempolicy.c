// SPDX-License-Identifier: LGPL-2.1-or-later
#include <stdlib.h>
#include <string.h>

#include "core/process-tree.h"
#include "migrate/cpu-cost.h"
#include "migrate/mempolicy.h"
#include "util/procfs.h"

/*
 * The kernel walks the page tables of each VMA that it prints. The lowest is normally a few pages
 * of the executable, but it can be a whole heap, as in a JVM. A pass then continues in later calls.
 */
#define MAX_READ_CPU_NS		(100 * NS_PER_MS)
#define READ_BUFFER_SIZE	32

struct thread_reader {
	struct thread_policies *policies;
	uint64_t probe_addr, deadline_cpu_ns;
	size_t thread_index;
};

static bool has_prefix(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

bool mempolicy_parse(const char *policy, struct nodeset *allowed_nodes)
{
	const char *node_list = strchr(policy, ':');

	if (has_prefix(policy, "default") || has_prefix(policy, "local"))
		return false;
	*allowed_nodes = (struct nodeset){ 0 };
	if (node_list && (has_prefix(policy, "bind") || has_prefix(policy, "prefer")))
		nodeset_parse(allowed_nodes, node_list + 1);
	return true;
}

/* As mempolicy_parse(). A thread that has exited has no policy. */
static bool read_task_policy(uint32_t tid, uint64_t probe_addr, struct nodeset *allowed_nodes)
{
	char buffer[READ_BUFFER_SIZE], *line, *rest;
	struct line_reader lines;
	bool has_policy = false;

	if (line_reader_open_proc(&lines, tid, "numa_maps"))
		return false;
	/* The kernel prints only as many VMAs as each read() needs. */
	setvbuf(lines.file, buffer, _IOFBF, sizeof(buffer));
	while ((line = line_reader_next(&lines))) {
		if (strtoull(line, &rest, 16) >= probe_addr) {
			has_policy = mempolicy_parse(rest + 1, allowed_nodes);
			break;
		}
	}
	line_reader_close(&lines);
	return has_policy;
}

/* Returns 1 at the deadline. */
static int add_thread_policy(void *context, uint32_t tid)
{
	struct thread_reader *reader = context;
	struct thread_policies *policies = reader->policies;
	struct nodeset allowed_nodes;

	if (reader->thread_index++ < policies->next_thread_index)
		return 0;
	policies->next_thread_index++;
	if (read_task_policy(tid, reader->probe_addr, &allowed_nodes)) {
		for (size_t i = 0; i < sizeof(allowed_nodes.bits); i++) {
			policies->excluded_nodes.bits[i] |= ~allowed_nodes.bits[i];
			policies->pass_excluded_nodes.bits[i] |= ~allowed_nodes.bits[i];
		}
	}
	return get_thread_cpu_ns() >= reader->deadline_cpu_ns;
}

int thread_policies_read(struct thread_policies *policies, uint32_t pid, uint64_t probe_addr)
{
	struct thread_reader reader = {
		.policies = policies,
		.probe_addr = probe_addr,
		.deadline_cpu_ns = get_thread_cpu_ns() + MAX_READ_CPU_NS,
	};
	int result = visit_threads(pid, add_thread_policy, &reader);

	if (!result)
		*policies = (struct thread_policies){
			.excluded_nodes = policies->pass_excluded_nodes
		};
	return result < 0 ? -1 : 0;
}
