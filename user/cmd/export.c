// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>
#include <stdlib.h>

#include "analysis/time-order.h"
#include "cli/command.h"
#include "cli/input-file.h"
#include "cli/output-file.h"
#include "export/perfdata.h"
#include "export/profile.h"
#include "output/escape.h"
#include "output/writer.h"

enum export_format { EXPORT_CSV, EXPORT_JSONL, EXPORT_PERF, EXPORT_PPROF, EXPORT_FOLDED };

static const char *const format_names[] = {
	[EXPORT_CSV] = "csv", [EXPORT_JSONL] = "jsonl", [EXPORT_PERF] = "perf",
	[EXPORT_PPROF] = "pprof", [EXPORT_FOLDED] = "folded",
};

static const char *const sample_columns[] = {
	"time_ns", "cpu", "pid", "tid", "op", "ip", "addr", "phys", "page_size", "cpu_node",
	"page_node", "source", "class", "latency", "period", "process", NULL
};

struct row_exporter {
	const struct stream *stream;
	struct table_writer *writer;
};

static void write_sample_row(void *context, const struct sample *s)
{
	const struct row_exporter *exporter = context;
	const struct task *task = stream_get_task(exporter->stream, s->task);
	const struct cell cells[] = {
		cell_if(s->time, cell_number(s->time)),
		cell_if(s->cpu != NO_CPU, cell_number(s->cpu)),
		cell_if(task_is_known(task), cell_number(task->pid)),
		cell_if(task_is_known(task), cell_number(task->tid)),
		cell_text(s->store ? "store" : "load"),
		cell_hex(s->ip),
		cell_hex(s->addr),
		cell_if(s->phys, cell_hex(s->phys)),
		cell_if(s->page_shift, cell_number(1ULL << s->page_shift)),
		cell_node(s->cpu_node),
		cell_node(s->page_node),
		cell_text(level_name(s->source & SOURCE_LEVEL)),
		cell_text(level_name(s->class)),
		cell_if(s->latency, cell_number(s->latency)),
		cell_number(s->period),
		cell_if(*task->process, cell_text(task->process)),
	};

	_Static_assert(ARRAY_SIZE(cells) + 1 == ARRAY_SIZE(sample_columns), "a cell per column");
	table_writer_add_row(exporter->writer, cells);
}

static int export_rows(struct input_file *file, enum table_format format)
{
	struct row_exporter exporter = { .stream = file->stream };
	struct time_sorter sorter = { .emit = write_sample_row, .context = &exporter };
	struct table table = { 0 };
	enum stream_step step;
	int result;

	table_add_columns(&table, sample_columns);
	exporter.writer = table_writer_open(stdout, &table, format);
	if (!exporter.writer)
		return -1;
	do {
		step = stream_next(file->stream);
		input_file_filter_batch(file);
		if (step == STREAM_ERROR)
			result = -1;
		else
			result = time_sorter_handle_step(&sorter, file->stream, step);
	} while (!result && step != STREAM_END && !ferror(stdout));
	table_writer_close(exporter.writer);
	if (sorter.has_overflowed)
		print_diagnostic("a round has too many samples to sort, so the rows are only partially in time order");
	time_sorter_free(&sorter);
	if (step == STREAM_END)
		input_file_finish_filter(file);
	return result;
}

static void filter_batch(void *file, struct stream *stream)
{
	input_file_filter_batch(file);
}

static int export_perfdata(struct input_file *file)
{
	int result = perfdata_write(stdout, file->stream, filter_batch, file);

	if (result < 0)
		return -1;
	if (result)
		print_diagnostic("a round has too many samples to sort, so perf may show a replaced mapping for some");
	input_file_finish_filter(file);
	return 0;
}

static int export_profile(struct input_file *file, const struct profile_format *format)
{
	struct resolver *resolver = input_file_open_resolver(file);
	struct group group;
	int result;

	if (!resolver)
		return -1;
	result = group_init(&group, resolver, format->keys, NR_PROFILE_KEYS);
	group.loads_only = true;
	if (!result)
		result = group_read_stream(&group, SORT_LOADS);
	if (!result)
		format->write(stdout, &group);
	group_free(&group);
	input_file_close_resolver(resolver);
	return result;
}

static int export_file(struct input_file *file, void *context)
{
	enum export_format format = *(enum export_format *)context;
	int result;

	if (format == EXPORT_CSV || format == EXPORT_JSONL)
		result = export_rows(file, format == EXPORT_CSV ? FORMAT_CSV : FORMAT_JSONL);
	else if (format == EXPORT_PERF)
		result = export_perfdata(file);
	else if (format == EXPORT_PPROF)
		result = export_profile(file, &pprof_format);
	else
		result = export_profile(file, &folded_format);
	if (!result && !ferror(stdout))
		print_stream_warnings(file->stream);
	return result;
}

/* Applies a recording's rules to standard output: it is not a terminal, and a file is private. */
static int prepare_binary_output(void)
{
	struct output_file file = { 0 };

	if (output_file_resolve(&file, "-") || output_file_open(&file))
		return -1;
	return output_file_close(&file);
}

static struct input_options input_options;
static enum export_format output_format;

static const struct option_spec option_table[] = {
	OPT_CHOICE(0, "format", "FORMAT", &output_format, format_names,
		   "csv (default) or jsonl: a row for each sample, in time order\n"
		   "perf: a perf.data for perf mem report and perf c2c report\n"
		   "pprof, or folded for flame graphs"),
	OPTS_INPUT(&input_options),
	OPT_END
};

static int run_export(int argc, char **argv)
{
	bool is_binary = output_format == EXPORT_PERF || output_format == EXPORT_PPROF;

	if (is_binary && prepare_binary_output())
		return report_last_error(EXIT_FAILURE);
	return analyze_input_file(&input_options, argc, argv, export_file, &output_format);
}

const struct command export_command = {
	.name = "export",
	.purpose = "convert the samples to another program's format",
	.synopsis = { "[OPTION]... [FILE]" },
	.description = "Writes the samples of FILE (default " DEFAULT_RECORDING ") to standard output.",
	.option_table = option_table,
	.operand_name = "FILE",
	.run = run_export,
};
