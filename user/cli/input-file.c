// SPDX-License-Identifier: GPL-2.0-only
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "analysis/warnings.h"
#include "cli/command.h"
#include "cli/input-file.h"
#include "core/build-id.h"
#include "core/metadata.h"
#include "cpu/generation.h"
#include "output/escape.h"
#include "recording/open.h"
#include "util/progress.h"

#define MAX_BINARY_WARNINGS	5
#define MAX_DEFAULT_JOBS	8

int parse_symfs_option(const char *value, void *context)
{
	struct input_options *options = context;
	struct stat status;

	if (stat(value, &status) || !S_ISDIR(status.st_mode))
		return set_error(ENOTDIR, "'%s' is not a directory", value);
	options->symfs_path = realpath(value, NULL);
	return 0;
}

int parse_debuginfod_option(const char *value, void *context)
{
	const char *urls = getenv("DEBUGINFOD_URLS");
	struct input_options *options = context;

	if (!urls || !*urls)
		return set_error(EINVAL, "DEBUGINFOD_URLS names no server");
	options->use_debuginfod = true;
	return 0;
}

static unsigned int get_default_jobs(void)
{
	cpu_set_t cpus[MEMHOP_MAX_CPUS / CPU_SETSIZE];

	if (sched_getaffinity(0, sizeof(cpus), cpus))
		return 1;
	return MIN(CPU_COUNT_S(sizeof(cpus), cpus), MAX_DEFAULT_JOBS);
}

static bool is_stdout_a_file(void)
{
	struct stat status;

	return !fstat(STDOUT_FILENO, &status) && S_ISREG(status.st_mode);
}

/* Reads from @source_path, which is @file->path or a seekable copy of it. */
static int open_source(struct input_file *file, const char *source_path)
{
	file->stream = stream_open_parallel(source_path, &xeon_model_ops, file->pool);
	progress_clear();
	if (!file->stream)
		return -1;
	file->stream->omits_sideband = true;
	return 0;
}

static int init_input_file(struct input_file *file, const struct input_options *options,
			   const char *path)
{
	unsigned int jobs = options->jobs ?: get_default_jobs();

	*file = (struct input_file){
		.options = options, .path = path, .has_file_output = is_stdout_a_file(),
	};
	progress_enable();
	if (jobs == 1)
		return 0;
	file->pool = thread_pool_open(jobs);
	return file->pool ? 0 : -1;
}

int input_file_open(struct input_file *file, const struct input_options *options,
		    const char *path)
{
	return init_input_file(file, options, path) ?: open_source(file, path);
}

int input_file_close(struct input_file *file, bool failed)
{
	int status = failed || file->stream->damaged ? EXIT_FAILURE : EXIT_SUCCESS;

	progress_clear();
	if (failed)
		print_diagnostic("%s: %s", file->path, get_error_message());
	else if (*file->stream->integrity_error)
		print_diagnostic("%s: %s", file->path, file->stream->integrity_error);
	stream_close(file->stream);
	thread_pool_close(file->pool);
	file->stream = NULL;
	file->pool = NULL;
	return status;
}

struct resolver *input_file_open_resolver(struct input_file *file)
{
	struct symbol_search *search = &file->search;
	const char *home = getenv("HOME");

	search->root = file->options->symfs_path;
	search->use_debuginfod = file->options->use_debuginfod;
	search->kallsyms_path = "/proc/kallsyms";
	if (home && *home) {
		snprintf(file->perf_cache_path, sizeof(file->perf_cache_path), "%s/.debug", home);
		search->perf_cache = file->perf_cache_path;
	}
	if (file->path) {
		char name[KALLSYMS_NAME_SIZE];

		format_kallsyms_copy_name(file->stream->metadata, name);
		snprintf(file->store_path, sizeof(file->store_path), "%s" STORE_SUFFIX, file->path);
		snprintf(file->kallsyms_path, sizeof(file->kallsyms_path), "%s/%s",
			 file->store_path, name);
		search->store = file->store_path;
		search->kallsyms_path = file->kallsyms_path;
	}
	return resolver_open(file->stream, &file->options->filter, search);
}

static void warn_if_none_selected(const struct filter *filter, const struct stream *stream,
				  uint64_t selected_count)
{
	if (filter->is_active && stream->total_samples && !selected_count)
		print_diagnostic("none of the %ju samples matches the filter",
				 (uintmax_t)stream->total_samples);
}

void input_file_filter_batch(struct input_file *file)
{
	filter_apply(&file->options->filter, file->stream);
	file->selected_count += file->stream->count;
	/* Output to a terminal or a pager would mix with the progress. */
	if (file->has_file_output)
		progress_update("reading", file->stream->bytes_read, file->stream->file_size);
}

void input_file_finish_filter(const struct input_file *file)
{
	progress_clear();
	warn_if_none_selected(&file->options->filter, file->stream, file->selected_count);
}

void print_stream_warnings(const struct stream *stream)
{
	struct stream_warnings warnings;

	stream_warnings_collect(&warnings, stream);
	for (unsigned int i = 0; i < warnings.count; i++)
		print_diagnostic("%s", warnings.texts[i]);
}

static void warn_missing_symbols(const struct binaries *binaries)
{
	size_t count = 0;

	for (size_t i = 0; i < binaries->by_identity.count; i++) {
		const struct binary *binary = binaries_at(binaries, i);

		if (binary && binary->has_unresolved && ++count <= MAX_BINARY_WARNINGS)
			print_diagnostic("no symbols for %s: it %s; use --symfs to specify a directory with the recorded binary",
					 binary->path, binary->error_reason);
	}
	if (binaries->has_kernel && !binaries->kernel.count)
		print_diagnostic("no symbols for the kernel: 'memhop record --kernel' stores them in FILE%s",
				 STORE_SUFFIX);
	if (count > MAX_BINARY_WARNINGS)
		print_diagnostic("no symbols for %zu more binaries", count - MAX_BINARY_WARNINGS);
}

static bool resolves_names(const struct resolver *resolver)
{
	return resolver->flags & RESOLVE_NAMES;
}

void input_file_close_resolver(struct resolver *resolver)
{
	const struct address_spaces *spaces;

	if (!resolver)
		return;
	spaces = &resolver->stream->spaces;
	warn_missing_symbols(&resolver->binaries);
	if (resolves_names(resolver) && resolver->total_loads && !spaces->has_layer[LAYER_MAPS])
		print_diagnostic("no mappings were recorded, so addresses cannot be resolved");
	if (resolves_names(resolver) && spaces->loss_counts[LAYER_MAPS])
		print_diagnostic("some mapping records were lost; the samples of those intervals are unresolved");
	if (resolver->flags & RESOLVE_OBJECT && spaces->loss_counts[LAYER_ALLOCS])
		print_diagnostic("allocation records were lost; the blocks of those intervals are unresolved");
	warn_if_none_selected(resolver->filter, resolver->stream,
			      resolver->total_loads + resolver->total_stores);
	resolver_close(resolver);
}

/* Returns 0, or prints an error and returns the exit status. */
static int get_input_path(int argc, char **argv, const char **path)
{
	*path = argc ? argv[0] : DEFAULT_RECORDING;
	if (argc > 1) {
		print_diagnostic("only one input file is accepted: '%s' follows '%s'", argv[1],
				 *path);
		return EXIT_USAGE;
	}
	if (!argc && access(*path, F_OK)) {
		print_diagnostic("%s does not exist; specify a file, or create one with 'memhop record'",
				 *path);
		return EXIT_FAILURE;
	}
	return 0;
}

int analyze_input_file(const struct input_options *options, int argc, char **argv,
		       int (*analyze)(struct input_file *file, void *context), void *context)
{
	struct input_file file;
	const char *path;
	int status = get_input_path(argc, argv, &path);
	bool failed;

	if (status)
		return status;
	failed = input_file_open(&file, options, path) || analyze(&file, context);
	return input_file_close(&file, failed);
}

/* Only one of the two warns: the one that resolved names. @second may be NULL. */
static void close_resolver_pair(struct resolver *first, struct resolver *second)
{
	if (second && second->stream->total_samples && !resolves_names(first)) {
		input_file_close_resolver(second);
		resolver_close(first);
	} else {
		input_file_close_resolver(first);
		resolver_close(second);
	}
}

struct second_pass {
	struct resolver_factory factory;
	struct input_file file;		/* shares the thread pool of the first pass */
	char seekable_path[32];
	struct resolver *resolver;
};

static struct resolver *open_second_pass(struct resolver_factory *factory)
{
	struct second_pass *pass = container_of(factory, struct second_pass, factory);

	if (!open_source(&pass->file, pass->seekable_path))
		pass->resolver = input_file_open_resolver(&pass->file);
	return pass->resolver;
}

int analyze_input_file_twice(const struct input_options *options, int argc, char **argv,
			     int (*analyze)(struct resolver *first,
					    struct resolver_factory *factory, void *context),
			     void *context)
{
	struct second_pass second = { .factory.open = open_second_pass };
	struct input input = { .fd = -1 };
	struct resolver *first = NULL;
	struct input_file file;
	const char *path;
	int status = get_input_path(argc, argv, &path);
	bool failed;

	if (status)
		return status;
	failed = init_input_file(&file, options, path) || input_open(&input, path) ||
		 input_make_seekable(&input);
	second.file = file;
	snprintf(second.seekable_path, sizeof(second.seekable_path), "/proc/self/fd/%d", input.fd);
	if (!failed && !open_source(&file, second.seekable_path))
		first = input_file_open_resolver(&file);
	failed = !first || analyze(first, &second.factory, context);

	if (first)
		close_resolver_pair(first, second.resolver);
	stream_close(second.file.stream);
	status = input_file_close(&file, failed);
	input_close(&input);
	return status;
}
