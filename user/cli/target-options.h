/* SPDX-License-Identifier: GPL-2.0-only */
/* The option groups that select the processes, CPUs and cgroup to observe. */
#ifndef MEMHOP_CLI_TARGET_OPTIONS_H
#define MEMHOP_CLI_TARGET_OPTIONS_H

#include "cli/options.h"
#include "session/target.h"

/* The context of the parsers below. */
struct target_options {
	struct target *target;
	struct target_spec *spec;
};

int parse_pids_option(const char *value, void *context);
int parse_no_inherit_option(const char *value, void *context);
int parse_cpus_option(const char *value, void *context);
int parse_cgroup_option(const char *value, void *context);

/* Returns the ID of the version 2 cgroup at @path, or 0. */
uint64_t get_cgroup_id(const char *path);

#define TARGET_CONTEXT(target, spec) (&(struct target_options){ target, spec })

#define TARGET_HEADING	"Targets (default: all processes on all CPUs):"
#define CGROUP_HELP	"this cgroup and its descendants"

#define OPT_TARGET_PIDS(target, spec, ...)						\
	OPT_CALLBACK('p', "pid", "PIDS", parse_pids_option, TARGET_CONTEXT(target, spec), \
		     "these processes and all their descendants", __VA_ARGS__)

#define OPT_TARGET_CPUS(target, spec, ...)						\
	OPT_CALLBACK('C', "cpus", "LIST", parse_cpus_option, TARGET_CONTEXT(target, spec), \
		     "these CPUs, such as 0-3,8", __VA_ARGS__)

/* The target options other than -p and -C. */
#define OPTS_TARGET_SCOPE(target, spec, ...)						\
	OPT_CALLBACK(0, "cgroup", "CGROUP", parse_cgroup_option,			\
		     TARGET_CONTEXT(target, spec), CGROUP_HELP, __VA_ARGS__),		\
	OPT_OPERAND("--", "COMMAND...", "this command and its descendants"),		\
	OPT_CALLBACK(0, "no-inherit", NULL, parse_no_inherit_option,			\
		     TARGET_CONTEXT(target, spec),					\
		     "with -p or a command: exclude child processes", __VA_ARGS__),	\
	OPT_FLAG('a', "all-cpus", &(spec)->all_processes,				\
		 "all processes; a command then only sets the duration", __VA_ARGS__)

#define OPTS_TARGET(target, spec, ...)			\
	OPT_HEADING(TARGET_HEADING),			\
	OPT_TARGET_PIDS(target, spec, __VA_ARGS__),	\
	OPT_TARGET_CPUS(target, spec, __VA_ARGS__),	\
	OPTS_TARGET_SCOPE(target, spec, __VA_ARGS__)

#endif
