/* SPDX-License-Identifier: GPL-2.0-only */
/* An open recording or perf.data, with its filter and the search paths for its symbols. */
#ifndef MEMHOP_CLI_INPUT_FILE_H
#define MEMHOP_CLI_INPUT_FILE_H

#include <limits.h>

#include "analysis/resolver.h"
#include "cli/filter-options.h"

/* Any number of input files can share these. */
struct input_options {
	struct filter filter;
	const char *symfs_path;		/* absolute, or NULL */
	bool use_debuginfod;
	uint32_t jobs;			/* 0: the default */
};

/* @context is a struct input_options. */
int parse_symfs_option(const char *value, void *context);
int parse_debuginfod_option(const char *value, void *context);

/* The options of every command that reads a file. */
#define OPTS_SYMBOLS(options)								\
	OPT_NUMBER('j', "jobs", &(options)->jobs, 1, MAX_JOBS,				\
		   "read a file with N threads (default: the available CPUs, up to 8)"),\
	OPT_CALLBACK(0, "symfs", "DIR", parse_symfs_option,				\
		     POINTER_TO(struct input_options, options),				\
		     "search for binaries under DIR first"),				\
	OPT_CALLBACK(0, "debuginfod", NULL, parse_debuginfod_option, options,		\
		     "fetch debug files from the servers in DEBUGINFOD_URLS")

/* The symbol options, and the section "Sample filters". */
#define OPTS_INPUT(options) OPTS_SYMBOLS(options), OPTS_FILTER(&(options)->filter)

/* For a live stream, set only @options and @stream, and do not close it. */
struct input_file {
	const struct input_options *options;
	struct stream *stream;
	struct thread_pool *pool;	/* NULL for one job */
	bool has_file_output;		/* standard output is a regular file */
	const char *path;		/* as the user gave it */
	uint64_t selected_count;	/* of the samples that passed input_file_filter_batch() */

	struct symbol_search search;	/* points to the following */
	char store_path[PATH_MAX], kallsyms_path[PATH_MAX + 64], perf_cache_path[PATH_MAX];
};

/* "-" is standard input. Call input_file_close() after a failure too. */
int input_file_open(struct input_file *file, const struct input_options *options,
		    const char *path);

/*
 * Prints the last error if @failed, and otherwise the file's integrity error if it has one.
 * Returns the exit status, which is not 0 for a damaged file even if it was analysed.
 */
int input_file_close(struct input_file *file, bool failed);

/* The resolver applies the filter, and must be closed before @file. */
struct resolver *input_file_open_resolver(struct input_file *file);

/* Warns of everything that left samples unresolved, and closes @resolver, which may be NULL. */
void input_file_close_resolver(struct resolver *resolver);

/* For a file that is read without a resolver: call the first for each batch, the second at EOF. */
void input_file_filter_batch(struct input_file *file);
void input_file_finish_filter(const struct input_file *file);

/* Prints on standard error why the shares and totals of the finished @stream may be inaccurate. */
void print_stream_warnings(const struct stream *stream);

/*
 * Opens the file that the operands name, or the default, calls @analyze and closes the file.
 * Returns the exit status.
 */
int analyze_input_file(const struct input_options *options, int argc, char **argv,
		       int (*analyze)(struct input_file *file, void *context), void *context);

/* The same, for up to two passes. A pipe is first copied to a temporary file. */
int analyze_input_file_twice(const struct input_options *options, int argc, char **argv,
			     int (*analyze)(struct resolver *first,
					    struct resolver_factory *factory, void *context),
			     void *context);

#endif
