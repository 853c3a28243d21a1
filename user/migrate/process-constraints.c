// SPDX-License-Identifier: LGPL-2.1-or-later
/* Reads a process's cpuset, VMAs, memory policies and tier usage from /proc. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/process-tree.h"
#include "migrate/move-list.h"
#include "migrate/process.h"
#include "util/procfs.h"

struct constraint_reader {
	const struct process_table *table;
	struct process *process;
};

static int read_lines(const struct constraint_reader *reader, const char *name,
		      int (*parse_line)(const struct constraint_reader *reader, const char *line))
{
	struct line_reader lines;
	const char *line;
	int result = 0;

	if (line_reader_open_proc(&lines, find_live_thread(reader->process->pid), name))
		return set_error(errno, "%s: %m", name);
	while (!result && (line = line_reader_next(&lines)))
		result = parse_line(reader, line);
	line_reader_close(&lines);
	return result;
}

/* Returns the text that follows @prefix, or NULL if @text does not start with it. */
static const char *skip_prefix(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

static int parse_status_line(const struct constraint_reader *reader, const char *line)
{
	const char *node_list = skip_prefix(line, "Mems_allowed_list:\t");

	if (node_list) {
		reader->process->cpuset = (struct nodeset){ 0 };
		nodeset_parse(&reader->process->cpuset, node_list);
	}
	return 0;
}

static void parse_smaps_field(struct vma *vma, const char *line)
{
	const char *rss = skip_prefix(line, "Rss:"), *pss = skip_prefix(line, "Pss:");

	if (rss)
		vma->rss = strtoull(rss, NULL, 10);
	if (pss)
		vma->pss = strtoull(pss, NULL, 10);
}

/* Parses a line of maps or smaps. The VMA's shift stays 0 until numa_maps lists it too. */
static int parse_maps_line(const struct constraint_reader *reader, const char *line)
{
	struct process *process = reader->process;
	struct vma vma = { 0 };
	char *rest;

	/* In smaps, a VMA's fields follow its first line, and start with a capital letter. */
	if (isupper((unsigned char)*line)) {
		if (process->nr_vmas)
			parse_smaps_field(&process->vmas[process->nr_vmas - 1], line);
		return 0;
	}
	if (reserve_array(process->vmas, process->capacity, process->nr_vmas + 1))
		return -1;
	vma.start = strtoull(line, &rest, 16);
	vma.end = strtoull(rest + 1, NULL, 16);
	process->vmas[process->nr_vmas++] = vma;
	return 0;
}

static int set_allowed_nodes(struct vma *vma, const struct nodeset *nodes)
{
	if (!vma->allowed_nodes)
		vma->allowed_nodes = alloc_zeroed(1, sizeof(*vma->allowed_nodes));
	if (!vma->allowed_nodes)
		return -1;
	*vma->allowed_nodes = *nodes;
	return 0;
}

/* Adds the " N<node>=<pages>" fields of @text, a line of numa_maps, to the process's tier usage. */
static void add_tier_usage(const struct constraint_reader *reader, struct vma *vma, char *text)
{
	while ((text = strstr(text, " N"))) {
		int node = (int)strtol(text + strlen(" N"), &text, 10);
		double bytes = (double)(strtoll(text + strlen("="), &text, 10) << vma->shift);

		if (nodeset_has(&reader->table->fast_nodes, node)) {
			/* Scale by PSS, or a fork would double the target's apparent usage. */
			if (vma->pss < vma->rss)
				bytes *= (double)vma->pss / (double)vma->rss;
			reader->process->fast_bytes += (int64_t)bytes;
			vma->has_fast_pages = true;
		} else if (vma->shift > BASE_SHIFT) {
			reader->process->slow_hugetlb_bytes += (int64_t)bytes;
		}
	}
}

/* The kernel escapes the spaces in a file name, so no part of one is mistaken for a field. */
static int parse_numa_maps_line(const struct constraint_reader *reader, const char *line)
{
	static const char size_key[] = " kernelpagesize_kB=";
	const char *size_field = strstr(line, size_key);
	char *rest;
	uint64_t start = strtoull(line, &rest, 16), page_kb;
	struct vma *vma = (struct vma *)process_find_vma(reader->process, start);
	bool is_shared_file = strstr(line, " mapmax=") && !strstr(line, " anon=");
	struct nodeset allowed_nodes;

	if (!vma || vma->start != start || vma->shift)
		return 0;
	page_kb = size_field ? strtoull(size_field + strlen(size_key), NULL, 10) : 0;
	vma->shift = page_kb ? __builtin_ctzll(page_kb) + 10 : BASE_SHIFT;
	if (mempolicy_parse(rest + 1, &allowed_nodes) && set_allowed_nodes(vma, &allowed_nodes))
		return -1;
	if (reader->table->migrate_shared || !is_shared_file)
		add_tier_usage(reader, vma, rest);
	return 0;
}

/* Either may be NULL. */
static bool is_same_policy(const struct nodeset *a, const struct nodeset *b)
{
	return a == b || (a && b && !memcmp(a, b, sizeof(*a)));
}

/*
 * For a VMA without a policy, numa_maps shows that of the thread. So that is the default if any VMA
 * shows the default, and otherwise the policy of the last VMA, which is the stack or the vDSO.
 */
static const struct nodeset *infer_task_policy(const struct process *process)
{
	const struct nodeset *policy = NULL;

	for (size_t i = 0; i < process->nr_vmas; i++) {
		if (!process->vmas[i].shift)
			continue;
		policy = process->vmas[i].allowed_nodes;
		if (!policy)
			break;
	}
	return policy;
}

/* Any thread may have allocated the pages of a VMA without a policy, so all policies apply. */
static int apply_thread_policies(struct process *process)
{
	static const struct nodeset no_nodes;
	const struct nodeset *excluded_nodes = &process->thread_policies.excluded_nodes;
	const struct nodeset *task_policy = infer_task_policy(process);
	struct nodeset task_policy_copy, allowed_nodes;
	bool has_read_threads = false;

	if (task_policy) {
		task_policy_copy = *task_policy;
		task_policy = &task_policy_copy;
	}
	for (size_t i = 0; i < process->nr_vmas; i++) {
		struct vma *vma = &process->vmas[i];

		if (!vma->shift || !is_same_policy(vma->allowed_nodes, task_policy))
			continue;
		if (!has_read_threads &&
		    thread_policies_read(&process->thread_policies, process->pid, vma->start))
			return -1;
		has_read_threads = true;
		if (is_same_policy(excluded_nodes, &no_nodes))
			break;
		for (size_t byte = 0; byte < sizeof(allowed_nodes.bits); byte++)
			allowed_nodes.bits[byte] = (task_policy ? task_policy->bits[byte] : 0xff) &
						   ~excluded_nodes->bits[byte];
		if (set_allowed_nodes(vma, &allowed_nodes))
			return -1;
	}
	return 0;
}

int process_read_constraints(const struct process_table *table, struct process *process,
			     uint64_t max_age_ns)
{
	static const struct nodeset no_nodes;
	struct constraint_reader reader = { table, process };
	bool needs_pss = memcmp(&table->fast_nodes, &no_nodes, sizeof(no_nodes)) != 0;
	uint64_t start_cpu_ns;
	int error = 0;

	max_age_ns = MAX(max_age_ns, get_min_read_interval_ns(process));
	if (process->constraints_read_ns && now_ns() - process->constraints_read_ns < max_age_ns)
		return 0;
	start_cpu_ns = get_thread_cpu_ns();
	process_free_vmas(process);
	/* A kernel without cpusets has no Mems_allowed_list, and allows every node. */
	memset(&process->cpuset, 0xff, sizeof(process->cpuset));
	process->fast_bytes = process->simulated_fast_bytes;
	process->slow_hugetlb_bytes = 0;
	if (process->has_exited || read_lines(&reader, "status", parse_status_line) ||
	    read_lines(&reader, needs_pss ? "smaps" : "maps", parse_maps_line) ||
	    read_lines(&reader, "numa_maps", parse_numa_maps_line) ||
	    apply_thread_policies(process))
		error = get_error_code();

	/* Check for pid reuse last, so that every file is known to be this process's. */
	if (!process_is_alive(process))
		error = ESRCH;
	if (error) {
		process_free_vmas(process);
		process->fast_bytes = 0;
		process->slow_hugetlb_bytes = 0;
		return set_error(error, "cannot read the memory map of process %u: %s",
				 process->pid, strerror(error));
	}
	cpu_cost_update(&process->read_cost, get_thread_cpu_ns() - start_cpu_ns);
	process->constraints_read_ns = now_ns();
	return 0;
}
