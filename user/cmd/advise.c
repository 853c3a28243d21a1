// SPDX-License-Identifier: GPL-2.0-only
#include <inttypes.h>

#include "analysis/record-stats.h"
#include "cli/command.h"
#include "cli/input-file.h"
#include "core/metadata.h"
#include "output/escape.h"
#include "session/cpu-coverage.h"
#include "ui/advice.h"

#define DEFAULT_TEXT_ROWS 10

enum { UNIT_OBJECT, UNIT_MAPPING, UNIT_PAGE };

static const char *const unit_names[] = {
	[UNIT_OBJECT] = "object",
	[UNIT_MAPPING] = "mapping",
	[UNIT_PAGE] = "page",
};

static struct planner planner = { .limit_bytes = INT64_MAX };
static struct advice_options output_options = { .format = FORMAT_TABLE };
static struct input_options input_options;
static unsigned int unit = UNIT_OBJECT;
static uint32_t max_rows;
static bool has_max_rows;

static const struct option_spec option_table[] = {
	OPT_CHOICE('b', "by", "UNIT", &unit, unit_names,
		   "a row for each object (default), mapping, or page range of the plan (page)"),
	OPT_NUMBER('n', "top", &max_rows, 0, UINT32_MAX - 1,
		   "print only the first N rows; 0 prints all", .given = &has_max_rows),
	OPT_SIZE(0, "limit", &planner.limit_bytes,
		 "migrate at most SIZE, such as 512M, the most useful pages first"),
	OPT_FLAG(0, "pages-only", &planner.pages_only, "migrate pages only; never move a thread"),
	OPT_FLAG(0, "curve", &output_options.curve_only,
		 "print only the remote loads removed, by megabytes migrated"),
	OPT_FORMAT(&output_options.format,
		   "table (default), csv, or json for 'memhop place --plan'"),
	OPTS_SYMBOLS(&input_options),
	OPTS_PROCESS_FILTER(&input_options.filter),
	OPT_END
};

static int print_advice(const struct stream *stream)
{
	const char *hint = stream->imported ? "; perf needs --phys-data --sample-cpu for that" : "";
	uint64_t untracked_samples;

	if (!planner.profile.total.samples)
		return set_error(ENODATA, "no sample is a DRAM load with a known page and node%s",
				 hint);
	if (planner_run(&planner) || advice_print(&planner, &output_options))
		return -1;
	untracked_samples = planner.profile.untracked_samples + planner.tracker.untracked_samples;
	if (untracked_samples)
		print_diagnostic("%" PRIu64 " samples are beyond the tracker's memory limit, and not in the plan",
				 untracked_samples);
	if (planner.profile.omits_frames && planner.profile.shares_frames)
		print_diagnostic("too many pages to compare between processes, so some pages shared by fork() are planned as private");
	if (record_stats_have_gaps(stream))
		print_diagnostic("%" PRIu64 " records were lost, or sampling paused, so the advice misses some loads; see 'memhop report'",
				 record_stats_count_lost(stream));
	for (unsigned int i = 0; metadata_get_caveat(stream, i); i++)
		print_diagnostic("%s", metadata_get_caveat(stream, i));
	return 0;
}

static int analyze_file(struct input_file *file, void *unused)
{
	int unsampled_cpu = cpu_coverage_find_unsampled(file->stream), result;
	struct resolver *resolver;

	if (unsampled_cpu >= 0)
		return set_error(EINVAL, "CPU %d was not sampled, so the nodes that read a page are unknown; record without -C",
				 unsampled_cpu);
	resolver = input_file_open_resolver(file);
	if (!resolver)
		return -1;
	result = access_profile_read(&planner.profile, resolver, unit == UNIT_MAPPING);
	if (!result)
		result = print_advice(file->stream);
	planner_free(&planner);
	input_file_close_resolver(resolver);
	return result;
}

static int run_advise(int argc, char **argv)
{
	if (!has_max_rows && output_options.format == FORMAT_TABLE)
		max_rows = DEFAULT_TEXT_ROWS;
	output_options.max_rows = max_rows;
	output_options.by_pages = unit == UNIT_PAGE;
	return analyze_input_file(&input_options, argc, argv, analyze_file, NULL);
}

const struct command advise_command = {
	.name = "advise",
	.purpose = "plan page migrations from a recording, and predict their effect",
	.synopsis = { "[OPTION]... [FILE]" },
	.description = "Makes a placement plan from FILE (default " DEFAULT_RECORDING "), and predicts the share of remote loads after it.",
	.option_table = option_table,
	.operand_name = "FILE",
	.run = run_advise,
};
