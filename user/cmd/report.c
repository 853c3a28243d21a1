// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analysis/record-stats.h"
#include "cli/command.h"
#include "cli/input-file.h"
#include "cli/output-file.h"
#include "core/build-id.h"
#include "core/metadata.h"
#include "output/escape.h"
#include "ui/contention.h"
#include "ui/html.h"
#include "ui/summary.h"

/* The defaults of --top. That of --by is all rows. */
#define SUMMARY_ROWS	5
#define CONTENTION_ROWS	10
#define HTML_ROWS	50

struct report_options {
	struct input_options input;
	enum key_id keys[NR_NAMED_KEYS];
	unsigned int nr_keys;
	bool contention, record_stats;
	const char *html_path;
	enum table_format format;
	enum sort_order sort;
	uint32_t row_limit;
	bool has_format, has_row_limit;
};

struct html_output {
	const struct report_options *options;
	struct output_file file;
	bool is_complete;
};

static size_t get_row_limit(const struct report_options *options, size_t default_limit)
{
	return options->has_row_limit ? options->row_limit : default_limit;
}

static int check_sort_order(const struct report_options *options, const struct stream *stream)
{
	if (options->sort == SORT_LATENCY && !metadata_samples_caches(stream))
		return set_error(ENODATA,
				 "it has no latencies to sort by; record with --events latency");
	return 0;
}

static int report_record_stats(const struct report_options *options, struct resolver *resolver)
{
	struct record_stats stats;
	struct table table;

	if (resolver->stream->imported)
		return set_error(ENODATA, "a perf.data has no per-CPU statistics for --account");
	if (resolver_read_stream(resolver, NULL, NULL))
		return -1;
	table = record_stats_get_table(&stats, resolver->stream);
	return table_print(&table, options->format);
}

static void warn_unattributed_loads(const struct resolver *resolver)
{
	bool suggest_allocs = resolver->unattributed_weight &&
			      !metadata_has_allocs(resolver->stream);

	/* The weight is 0 unless a key resolved objects. */
	if (resolver->weight)
		print_diagnostic("%.1f%% of the loads are in no known object%s",
				 compute_percent(resolver->unattributed_weight, resolver->weight),
				 suggest_allocs ? "; 'memhop record --allocs' names allocations" : "");
}

static int report_by_keys(const struct report_options *options, struct resolver *resolver)
{
	struct group group;
	struct table table;
	int result = -1;

	if (group_init(&group, resolver, options->keys, options->nr_keys))
		goto out;
	group_set_row_limit(&group, get_row_limit(options, 0));
	if (group_read_stream(&group, options->sort))
		goto out;
	table = group_get_table(&group, 0, false);
	result = table_print(&table, options->format);
	print_stream_warnings(resolver->stream);
	if (!result)
		warn_unattributed_loads(resolver);
out:
	group_free(&group);
	return result;
}

static int report_summary(const struct report_options *options, struct resolver *resolver)
{
	size_t row_limit = get_row_limit(options, SUMMARY_ROWS);
	struct summary *summary = summary_open(resolver, false, options->sort, row_limit);
	int result;

	if (!summary)
		return -1;
	summary->omits_pages = options->format == FORMAT_CSV;
	result = summary_read_stream(summary);
	if (!result)
		result = print_summary_report(summary, options->format, row_limit);
	summary_close(summary);
	return result;
}

static int report_in_one_pass(struct input_file *file, void *context)
{
	const struct report_options *options = context;
	struct resolver *resolver;
	int result;

	if (check_sort_order(options, file->stream))
		return -1;
	resolver = input_file_open_resolver(file);
	if (!resolver)
		return -1;
	if (options->record_stats)
		result = report_record_stats(options, resolver);
	else if (options->nr_keys)
		result = report_by_keys(options, resolver);
	else
		result = report_summary(options, resolver);
	input_file_close_resolver(resolver);
	return result;
}

static int report_contention(struct resolver *first_pass, struct resolver_factory *factory,
			     void *context)
{
	const struct report_options *options = context;
	size_t row_limit = get_row_limit(options, CONTENTION_ROWS);
	struct contention contention;
	int result;

	if (!metadata_samples_caches(first_pass->stream))
		return set_error(ENODATA,
				 "DRAM events do not sample transfers between caches; record with --events latency --stores");
	result = contention_find(&contention, first_pass, factory, row_limit);
	if (!result)
		result = print_contention_report(&contention, options->format);
	if (!result && contention.nr_lines && !contention.total.stores)
		print_diagnostic("no stores were sampled, so the writers are not known; record with --stores");
	if (!result && !first_pass->stream->lacks_page_nodes)
		print_stream_warnings(first_pass->stream);
	contention_free(&contention);
	return result;
}

/* Only a report or an empty file is replaced. Any other may be the recording, named by mistake. */
static int check_html_replaceable(const char *path)
{
	char start[sizeof(HTML_REPORT_SIGNATURE)] = "";
	struct stat status;
	ssize_t size;
	int fd, result = 0;

	if (lstat(path, &status))
		return 0;
	fd = open_regular_file(path, &status);
	size = fd < 0 ? -1 : read(fd, start, sizeof(start) - 1);
	if (size < 0)
		result = set_error(errno,
				   "%s exists, and cannot be read to check that it is a memhop HTML report: %m",
				   path);
	else if (size > 0 && strcmp(start, HTML_REPORT_SIGNATURE) != 0)
		result = set_error(EEXIST,
				   "%s exists, and is not a memhop HTML report; name another file",
				   path);
	if (fd >= 0)
		close(fd);
	return result;
}

static int write_html(struct resolver *first_pass, struct resolver_factory *factory,
		      void *context)
{
	struct html_output *output = context;
	const struct report_options *options = output->options;
	bool write_failed;
	FILE *file;
	int result;

	if (check_sort_order(options, first_pass->stream))
		return -1;
	file = fdopen(dup(output->file.fd), "w");
	if (!file)
		return set_error(errno, "cannot write %s: %m", output->file.path);
	result = html_write_report(file, first_pass, factory, options->sort,
				   get_row_limit(options, HTML_ROWS));
	write_failed = ferror(file);
	if (fclose(file))
		write_failed = true;
	if (write_failed && !result)
		return set_error(errno, "cannot write %s: %m", output->file.path);
	output->is_complete = !result;
	return result;
}

/* Returns the exit status. A damaged input still gives a complete page. */
static int report_html(const struct report_options *options, int argc, char **argv)
{
	struct html_output output = {
		.options = options,
		.file = { .replace = true, .check_replace = check_html_replaceable },
	};
	int status;

	if (output_file_resolve(&output.file, options->html_path) || output_file_open(&output.file))
		return report_last_error(EXIT_FAILURE);
	status = analyze_input_file_twice(&options->input, argc, argv, write_html, &output);
	if (output.is_complete ? output_file_commit(&output.file) : output_file_close(&output.file))
		return report_last_error(EXIT_FAILURE);
	return status;
}

static const char *get_key_name(size_t index)
{
	return index < NR_NAMED_KEYS ? report_keys[index].name : NULL;
}

static int parse_key(const char *item, void *context)
{
	struct report_options *options = context;
	const char *names[NR_NAMED_KEYS];
	enum key_id id;

	for (size_t i = 0; i < NR_NAMED_KEYS; i++)
		names[i] = get_key_name(i);
	if (parse_choice(item, names, NR_NAMED_KEYS, &id))
		return -1;
	for (unsigned int i = 0; i < options->nr_keys; i++)
		if (options->keys[i] == id)
			return 0;
	options->keys[options->nr_keys++] = id;
	return 0;
}

/* The functions above receive these as an argument. */
static struct report_options parsed;

static const struct option_spec option_table[] = {
	OPT_LIST('b', "by", "KEY[,KEY]", parse_key, &parsed, "group by these keys:",
		 .get_choice = get_key_name, .list_choices = true),
	OPT_FLAG(0, "contention", &parsed.contention,
		 "list contended cache lines (HITM), and classify true and false sharing"),
	OPT_FLAG(0, "account", &parsed.record_stats,
		 "list each CPU's delivered, filtered and lost records"),
	OPT_PATH(0, "html", "FILE", &parsed.html_path,
		 "write a self-contained HTML page with charts and tables"),
	OPT_CHOICE('s', "sort", "ORDER", &parsed.sort, sort_names,
		   "remote (default), samples, loads or latency"),
	OPT_NUMBER('n', "top", &parsed.row_limit, 0, UINT32_MAX - 1,
		   "print only the first N rows; 0 prints all", .given = &parsed.has_row_limit),
	OPT_FORMAT(&parsed.format, "table (default), csv or json", .given = &parsed.has_format),
	OPTS_INPUT(&parsed.input),
	OPT_END
};

static int run_report(int argc, char **argv)
{
	bool has_keys = parsed.nr_keys, has_html = parsed.html_path;

	if (has_keys + parsed.contention + parsed.record_stats + has_html > 1) {
		print_diagnostic("give only one of --by, --contention, --account and --html");
		return EXIT_USAGE;
	}
	if (has_html && parsed.has_format) {
		print_diagnostic("give --html or --format, not both");
		return EXIT_USAGE;
	}
	if (has_html)
		return report_html(&parsed, argc, argv);
	if (parsed.contention)
		return analyze_input_file_twice(&parsed.input, argc, argv, report_contention,
						&parsed);
	return analyze_input_file(&parsed.input, argc, argv, report_in_one_pass, &parsed);
}

const struct command report_command = {
	.name = "report",
	.purpose = "show which processes, objects and code load from remote DRAM",
	.synopsis = { "[OPTION]... [FILE]" },
	.description = "Summarises FILE (default " DEFAULT_RECORDING "), or groups its samples by keys, with the most remote loads first.",
	.option_table = option_table,
	.operand_name = "FILE",
	.run = run_report,
};
