// SPDX-License-Identifier: GPL-2.0-only
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "cli/target-options.h"
#include "util/procfs.h"

#define MAX_PID			(4 * 1024 * 1024)
#define CGROUP_ROOT		"/sys/fs/cgroup"
/* Precedes the version 2 path in /proc/PID/cgroup. */
#define CGROUP_LINE_PREFIX	"0::"

/* Returns the process ID of the thread @tid, or 0. */
static uint32_t read_tgid(uint32_t tid)
{
	struct line_reader reader;
	const char *value;
	uint32_t pid;

	line_reader_open_proc(&reader, tid, "status");
	value = line_reader_find(&reader, "Tgid:");
	pid = value ? strtoul(value, NULL, 10) : 0;
	line_reader_close(&reader);
	return pid;
}

static int add_target_pid(const char *item, void *context)
{
	struct target *target = context;
	uint32_t tid, pid;

	if (parse_number(item, 1, MAX_PID, &tid))
		return -1;
	if (target->nr_pids == MAX_PIDS)
		return set_error(E2BIG, "more than %d processes; put them in a cgroup", MAX_PIDS);
	pid = read_tgid(tid);
	if (!pid)
		return set_error(ESRCH, "no such process: %u", tid);
	target->pids[target->nr_pids++] = pid;
	return 0;
}

int parse_pids_option(const char *value, void *context)
{
	const struct target_options *options = context;

	if (options->target->inherit != MEMHOP_INHERIT_NONE)
		options->target->inherit = MEMHOP_INHERIT_TREE;
	target_extend_name(options->spec, "pid", value);
	return parse_list(value, add_target_pid, options->target);
}

int parse_no_inherit_option(const char *value, void *context)
{
	const struct target_options *options = context;

	options->target->inherit = MEMHOP_INHERIT_NONE;
	return 0;
}

static int add_cpu_range(const char *item, void *cpus)
{
	return parse_range(item, "CPU", MEMHOP_MAX_CPUS, cpus);
}

int parse_cpus_option(const char *value, void *context)
{
	const struct target_options *options = context;

	options->target->has_cpus = true;
	target_extend_name(options->spec, "CPU", value);
	return parse_list(value, add_cpu_range, options->target->cpus);
}

uint64_t get_cgroup_id(const char *path)
{
	struct statfs filesystem;
	struct stat status;

	if (stat(path, &status) || !S_ISDIR(status.st_mode) || statfs(path, &filesystem) ||
	    filesystem.f_type != CGROUP2_SUPER_MAGIC)
		return 0;
	return status.st_ino;
}

/* @value is a path in the file system, or one in the form of /proc/PID/cgroup. */
int parse_cgroup_option(const char *value, void *context)
{
	static const char *const roots[] = { "", CGROUP_ROOT "/", CGROUP_ROOT "/unified/" };
	const struct target_options *options = context;
	const char *name = value + strspn(value, " \t");
	struct target_spec *spec = options->spec;
	int length;

	if (options->target->cgroup)
		return set_error(EINVAL, "only one cgroup can be selected");
	target_extend_name(spec, "cgroup", value);
	if (!strncmp(name, CGROUP_LINE_PREFIX, strlen(CGROUP_LINE_PREFIX)))
		name += strlen(CGROUP_LINE_PREFIX);
	length = (int)MIN(get_trimmed_length(name), PATH_MAX);
	for (size_t i = 0; length && i < ARRAY_SIZE(roots); i++) {
		snprintf(spec->cgroup_path, sizeof(spec->cgroup_path), "%s%.*s", roots[i], length,
			 name);
		options->target->cgroup = get_cgroup_id(spec->cgroup_path);
		if (options->target->cgroup)
			return 0;
	}
	return set_error(ENOENT, "'%s' is not a cgroup in the v2 hierarchy", value);
}
