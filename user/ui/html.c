// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "core/metadata.h"
#include "output/escape.h"
#include "output/writer.h"
#include "ui/headline.h"
#include "ui/html-charts.h"
#include "ui/html.h"
#include "ui/summary.h"

/* Defines @name as a string with the contents of the file at @path. */
#define EMBED_FILE(name, path)								\
	asm(".pushsection .rodata\n.globl " #name "\n" #name ": .incbin \"" path "\"\n"	\
	    ".byte 0\n.popsection");							\
	extern const char (name)[] __attribute__((visibility("hidden")))

EMBED_FILE(html_stylesheet, "user/ui/html.css");
EMBED_FILE(html_script, "user/ui/html.js");

enum { TABLE_OBJECTS, TABLE_MAPPINGS, TABLE_SYMBOLS, TABLE_SOURCES, TABLE_THREADS, NR_TABLES };

static const struct {
	const char *title;
	enum key_id key;
} tables[NR_TABLES] = {
	[TABLE_OBJECTS] = { "Objects", KEY_OBJECT },
	[TABLE_MAPPINGS] = { "Mappings", KEY_MAPPING },
	[TABLE_SYMBOLS] = { "Functions", KEY_SYMBOL },
	[TABLE_SOURCES] = { "Source lines", KEY_SOURCE },
	[TABLE_THREADS] = { "Threads", KEY_THREAD },
};

struct html_report {
	struct summary *summary;
	struct group groups[NR_TABLES];
	struct heatmap_set heatmaps;
	struct node_matrix matrix;
};

static int consume_batch(void *context, size_t index, unsigned int job)
{
	struct html_report *report = context;

	if (index < SUMMARY_CONSUMERS)
		return summary_consume_batch(report->summary, index, job);
	return group_add_batch(&report->groups[index - SUMMARY_CONSUMERS]);
}

static int handle_batch(void *context)
{
	struct html_report *report = context;

	return resolver_run_consumers(report->summary->resolver, SUMMARY_CONSUMERS + NR_TABLES,
				      consume_batch, report);
}

static int analyze_stream(struct html_report *report, struct resolver *first_pass,
			  struct resolver_factory *factory, enum sort_order sort, size_t row_limit)
{
	report->summary = summary_open(first_pass, true, sort, row_limit);
	if (!report->summary)
		return -1;
	for (int i = 0; i < NR_TABLES; i++)
		if (group_init(&report->groups[i], first_pass, &tables[i].key, 1))
			return -1;
	report->summary->groups[BY_PROCESS].row_stats.needs_latency = true;
	if (resolver_read_stream(first_pass, handle_batch, report) ||
	    summary_finish(report->summary))
		return -1;
	for (int i = 0; i < NR_TABLES; i++)
		if (group_finish(&report->groups[i], sort))
			return -1;
	heatmap_select_rows(&report->heatmaps, &report->groups[TABLE_OBJECTS], MAX_HEATMAPS / 2);
	heatmap_select_rows(&report->heatmaps, &report->groups[TABLE_MAPPINGS], MAX_HEATMAPS / 2);
	return heatmap_fill(&report->heatmaps, factory);
}

/* The totals of the text report, escaped line by line. */
static int print_totals(FILE *file, const struct summary *summary)
{
	char *text, *rest;
	size_t size;
	FILE *buffer = open_memstream(&text, &size);

	if (!buffer)
		return set_error(ENOMEM, "out of memory");
	print_summary_totals(buffer, summary);
	fclose(buffer);
	fputs("<pre>", file);
	rest = text;
	while (rest && *rest) {
		print_html_text(file, strsep(&rest, "\n"));
		fputc('\n', file);
	}
	print_html_text(file, summary->stream->integrity_error);
	fputs("</pre>\n", file);
	free(text);
	return 0;
}

static int print_table(FILE *file, const char *title, const struct group *group, size_t row_limit)
{
	struct table table = group_get_table(group, row_limit, false);

	fprintf(file, "<h2>%s <small>%zu of %zu</small></h2>\n<div class=scroll>", title,
		table.nr_rows, group->total_rows);
	if (table_write(file, &table, FORMAT_HTML))
		return -1;
	fputs("</div>\n", file);
	return 0;
}

static void print_charts(FILE *file, const struct html_report *report)
{
	const struct heatmap_set *heatmaps = &report->heatmaps;

	if (heatmaps->count) {
		fputs("<h2>Addresses over time</h2>\n", file);
		html_print_heatmap_legend(file);
		fputs("<div class=figures>\n", file);
		for (unsigned int i = 0; i < heatmaps->count; i++)
			html_print_heatmap(file, heatmaps, &heatmaps->maps[i]);
		fputs("</div>\n", file);
	}
	fputs("<h2>Latency <small>in cycles</small></h2>\n<div class=figures>\n", file);
	if (report->summary->nr_levels)
		html_print_latency_histograms(file, report->summary);
	else
		fputs("<p>Not measured. Record with <code>--events latency</code>.</p>\n", file);
	fputs("</div>\n", file);
}

static void print_page_header(FILE *file, const struct summary *summary)
{
	const char *target = metadata_get_string(summary->stream, "target") ?: "an unknown target";
	const char *headline = format_headline(summary);

	fputs(HTML_REPORT_SIGNATURE "<html lang=en><meta charset=utf-8>\n"
	      "<meta name=viewport content='width=device-width'>\n<title>memhop: ", file);
	print_html_text(file, target);
	fprintf(file, "</title>\n<style>\n%s</style>\n<h1>memhop <small>", html_stylesheet);
	print_html_text(file, target);
	fputs("</small></h1>\n", file);
	if (headline) {
		fputs("<p class=cause>", file);
		print_html_text(file, headline);
		fputs("</p>\n", file);
	}
}

static int print_page(FILE *file, struct html_report *report, size_t row_limit)
{
	const struct summary *summary = report->summary;
	const struct group *by_node = &summary->groups[BY_NODE];
	bool matrix_fits = matrix_fill(&report->matrix, by_node, MATRIX_MAX_NODES);

	print_page_header(file, summary);
	fputs("<div class=overview>", file);
	if (matrix_fits && report->matrix.total && !summary->stream->lacks_page_nodes)
		html_print_matrix(file, &report->matrix);
	if (print_totals(file, summary))
		return -1;
	fputs("</div>\n", file);
	print_charts(file, report);

	for (int i = 0; i < NR_TABLES; i++)
		if (print_table(file, tables[i].title, &report->groups[i], row_limit))
			return -1;
	if (print_table(file, "Processes", &summary->groups[BY_PROCESS], row_limit) ||
	    print_table(file, "Pages", &summary->groups[BY_PAGE], row_limit))
		return -1;
	if (!matrix_fits && print_table(file, "Pairs of nodes", by_node, row_limit))
		return -1;
	fprintf(file, "<script>\n%s</script>\n</html>\n", html_script);
	return 0;
}

int html_write_report(FILE *file, struct resolver *first_pass, struct resolver_factory *factory,
		      enum sort_order sort, size_t row_limit)
{
	struct html_report *report = alloc_zeroed(1, sizeof(*report));
	int result;

	if (!report)
		return -1;
	result = analyze_stream(report, first_pass, factory, sort, row_limit);
	if (!result)
		result = print_page(file, report, row_limit);
	for (int i = 0; i < NR_TABLES; i++)
		group_free(&report->groups[i]);
	summary_close(report->summary);
	free(report);
	return result;
}
