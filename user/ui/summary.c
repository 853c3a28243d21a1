// SPDX-License-Identifier: GPL-2.0-only
#include <inttypes.h>

#include "analysis/matrix.h"
#include "analysis/record-stats.h"
#include "core/metadata.h"
#include "output/escape.h"
#include "output/wrap.h"
#include "ui/headline.h"
#include "ui/summary.h"

#define LABEL			"%-13s"
#define SCREEN_WIDTH		80
#define MAX_TEXT_MATRIX_NODES	8

static void print_delivery(FILE *file, const struct stream *stream)
{
	unsigned int cpu_counts[UINT8_MAX + 1] = { 0 };
	const char *label = "Delivery";
	uint64_t interrupted_count = 0;

	for (size_t cpu = 0; cpu < stream->nr_cpus; cpu++) {
		const struct memhop_cpu_state *state = &stream->cpus[cpu].state;

		if (stream->cpus[cpu].known)
			cpu_counts[state->delivery]++;
		if (state->delivery == MEMHOP_DELIVERY_BATCH)
			interrupted_count += state->counts[MEMHOP_INTERRUPTED];
	}
	for (unsigned int delivery = 0; delivery < ARRAY_SIZE(cpu_counts); delivery++) {
		if (!cpu_counts[delivery])
			continue;
		fprintf(file, LABEL "%s on %u CPU%s", label,
			delivery == MEMHOP_DELIVERY_BATCH ? "batch drain" : "one interrupt per sample",
			cpu_counts[delivery], cpu_counts[delivery] > 1 ? "s" : "");
		if (get_delivery_reason(delivery))
			fprintf(file, ", because %s", get_delivery_reason(delivery));
		fputc('\n', file);
		label = "";
		if (is_decoded_by_perf(delivery))
			fprintf(file, LABEL "perf decodes these; any that it drops are not counted\n",
				"");
	}
	if (interrupted_count)
		fprintf(file, LABEL "%" PRIu64 " records took an interrupt each, beside another PEBS user\n",
			"", interrupted_count);
}

static void print_overhead(FILE *file, const struct stream *stream)
{
	double cost_ns = (double)stream_sum_counter(stream, MEMHOP_COST_NS);
	uint64_t duration_ns = metadata_get_duration_ns(stream);
	size_t cpu_count = 0;

	for (size_t cpu = 0; cpu < stream->nr_cpus; cpu++)
		cpu_count += stream->cpus[cpu].known;
	if (cost_ns && duration_ns)
		fprintf(file, LABEL "%.2f%% of %zu CPU%s (%.1f ms charged to the budget)\n", "Overhead",
			100 * cost_ns / (double)duration_ns / (double)cpu_count, cpu_count,
			cpu_count == 1 ? "" : "s", cost_ns / NS_PER_MS);
}

void print_record_stats(FILE *file, const struct stream *stream)
{
	static const struct {
		enum memhop_count count;
		const char *label, *text;
	} lines[] = {
		{ MEMHOP_FILTERED, "Filtered", "records were outside the target" },
		{ MEMHOP_BUFFER_FULL, "Buffer full",
		  "times; the CPU then skips an unknown number of records" },
		{ MEMHOP_SLICE_LOSSES, "Slice lost",
		  "times, to other pinned perf events; nothing was sampled meanwhile" },
		{ MEMHOP_BRAKED, "Throttled",
		  "records had a longer period, to stay within --budget and the interrupt limit" },
		{ MEMHOP_THROTTLES, "Throttled", "times by the kernel, for too many interrupts" },
		{ MEMHOP_LAPSES, "No stores",
		  "times no counter was free; loads were still sampled" },
		{ MEMHOP_RIVALS, "Conflict",
		  "times a perf load-latency event could not run beside this session" },
	};
	uint64_t lost_count = record_stats_count_lost(stream);

	if (stream->imported) {
		fprintf(file, LABEL "%" PRIu64 ", as perf reports it\n", "Lost", lost_count);
		return;
	}
	if (!stream->nr_cpus) {
		fprintf(file, LABEL "not known: the per-CPU statistics are missing\n", "Lost");
		return;
	}
	fprintf(file, LABEL "%" PRIu64, "Lost", lost_count);
	fprintf(file, " (ring full %" PRIu64, stream_sum_counter(stream, MEMHOP_LOST_RING));
	fprintf(file, ", ambiguous %" PRIu64, stream_sum_counter(stream, MEMHOP_LOST_AMBIGUOUS));
	fprintf(file, ", slice lost %" PRIu64 ")", stream_sum_counter(stream, MEMHOP_LOST_SLICE));
	fputs(stream->end ? "\n" : " up to the last recorded statistics\n", file);
	for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
		uint64_t count = stream_sum_counter(stream, lines[i].count);

		if (count)
			fprintf(file, LABEL "%" PRIu64 " %s\n", lines[i].label, count,
				lines[i].text);
	}
	print_overhead(file, stream);
	print_delivery(file, stream);
}

static void print_title(const struct stream *stream)
{
	const char *target = metadata_get_string(stream, "target") ?: "an unknown target";
	const char *subject = metadata_has_estimates(stream) ? "DRAM loads" : "Sampled loads";
	struct escaped_text escaped;

	if (stream->metadata)
		printf("%s of %s\n", subject, escape_text(&escaped, target));
}

static void print_machine(FILE *file, const struct stream *stream)
{
	const char *generation = metadata_get_string(stream, "generation") ?: "An unknown CPU";
	size_t nr_nodes = json_array_size(json_object_get(stream->metadata, "nodes"));
	uint64_t duration_ns = metadata_get_duration_ns(stream);
	struct escaped_text escaped;

	if (!stream->metadata) {
		fputs("A recording whose metadata is lost\n\n", file);
		return;
	}
	fputs(escape_text(&escaped, generation), file);
	if (nr_nodes)
		fprintf(file, ", %zu node%s", nr_nodes, nr_nodes > 1 ? "s" : "");
	if (duration_ns)
		fprintf(file, ", %.2f s", (double)duration_ns / NS_PER_SECOND);
	fputs("\n\n", file);
}

static void print_remote_percent(FILE *file, const struct summary *summary)
{
	uint64_t dram_weight = summary->local.weight + summary->remote.weight;
	double percent = compute_percent(summary->remote.weight, dram_weight);

	fprintf(file, LABEL, "Remote");
	if (!dram_weight)
		fputs("not measured: no sample reached DRAM on a known page\n", file);
	else if (metadata_has_estimates(summary->stream))
		fprintf(file, "%.1f%% of DRAM loads (about %" PRIu64 " of %" PRIu64 "%s)\n",
			percent, summary->remote.weight, dram_weight,
			record_stats_have_gaps(summary->stream) ? ", with gaps" : "");
	else
		fprintf(file, "%.1f%% of sampled DRAM loads\n", percent);
}

static void print_sample_counts(FILE *file, const struct summary *summary)
{
	uint64_t weight = summary->local.weight + summary->remote.weight + summary->unknown.weight;
	const struct resolver *resolver = summary->resolver;

	if (resolver->filter->is_active)
		fprintf(file, LABEL "%" PRIu64 " of %" PRIu64 " samples\n", "Selected",
			resolver->total_loads + resolver->total_stores,
			summary->stream->total_samples);
	fprintf(file, LABEL "%" PRIu64 ": %" PRIu64 " local, %" PRIu64 " remote", "Samples",
		resolver->total_loads, summary->local.samples, summary->remote.samples);
	if (summary->cached.samples)
		fprintf(file, ", %" PRIu64 " not from DRAM", summary->cached.samples);
	fprintf(file, ", %" PRIu64 " unknown", summary->unknown.samples);
	if (weight)
		fprintf(file, " (%.1f%%)", compute_percent(summary->unknown.weight, weight));
	fputc('\n', file);
	if (resolver->total_stores)
		fprintf(file, LABEL "%" PRIu64 " samples more\n", "Stores", resolver->total_stores);
	if (resolver->weight)
		fprintf(file, LABEL "%.1f%% of the loads are in no known object\n", "Unattributed",
			compute_percent(resolver->unattributed_weight, resolver->weight));
}

static void print_statistics(FILE *file, const struct summary *summary)
{
	uint64_t corrected = summary->corrected_to_local + summary->corrected_to_remote;
	uint64_t dram_samples = summary->local.samples + summary->remote.samples;
	const struct stream *stream = summary->stream;

	print_remote_percent(file, summary);
	print_sample_counts(file, summary);
	if (metadata_excludes_kernel(stream))
		fprintf(file, LABEL "not sampled%s\n", "Kernel mode",
			stream->imported ? "" : "; 'memhop record --kernel' includes it");
	if (dram_samples && dram_samples < MIN_SIGNIFICANT_SAMPLES)
		fprintf(file, LABEL "only %" PRIu64 " sample%s reached DRAM, so the shares are imprecise\n",
			"Caution", dram_samples, dram_samples > 1 ? "s" : "");
	for (unsigned int i = 0; metadata_get_caveat(stream, i); i++)
		fprintf(file, LABEL "%s\n", "Caution", metadata_get_caveat(stream, i));
	if (summary->labelled_samples)
		fprintf(file, LABEL "%" PRIu64 " of the CPU's labels (%.1f%%): %" PRIu64
			" to local, %" PRIu64 " to remote\n", "Corrected", corrected,
			compute_percent(corrected, summary->labelled_samples),
			summary->corrected_to_local, summary->corrected_to_remote);
	print_record_stats(file, stream);
}

void print_summary_totals(FILE *file, const struct summary *summary)
{
	print_machine(file, summary->stream);
	print_statistics(file, summary);
}

bool print_node_matrix(FILE *file, const struct group *by_node)
{
	bool has_memory_only_nodes = false;
	struct node_matrix matrix;

	if (!matrix_fill(&matrix, by_node, MAX_TEXT_MATRIX_NODES))
		return false;
	if (!matrix.total || by_node->resolver->stream->lacks_page_nodes)
		return true;
	fprintf(file, "\n%-15s", "Page on node");
	for (unsigned int x = 0; x < matrix.pages.count; x++) {
		bool is_memory_only = matrix_is_memory_only(&matrix, matrix.pages.nodes[x]);

		fprintf(file, is_memory_only ? "%7d*" : "%8d", matrix.pages.nodes[x]);
		has_memory_only_nodes |= is_memory_only;
	}
	if (has_memory_only_nodes)
		fputs("   (* no CPUs)", file);
	for (unsigned int y = 0; y < matrix.cpus.count; y++) {
		fprintf(file, "\nCPU on node %-3d", matrix.cpus.nodes[y]);
		for (unsigned int x = 0; x < matrix.pages.count; x++)
			fprintf(file, "%7.1f%%",
				compute_percent(matrix.weights[y][x], matrix.total));
	}
	fputc('\n', file);
	return true;
}

static int print_top_rows(const struct summary *summary, enum summary_group index,
			  size_t row_limit, const char *title)
{
	static const char *const sort_descriptions[NR_SORT_ORDERS] = {
		[SORT_REMOTE] = "remote loads", [SORT_SAMPLES] = "samples", [SORT_LOADS] = "loads",
		[SORT_LATENCY] = "cycles of latency",
	};
	const struct group *group = &summary->groups[index];
	struct table table = group_get_table(group, row_limit, true);

	printf("\n%s with the most %s (%zu of %zu)\n", title, sort_descriptions[summary->sort],
	       table.nr_rows, group->total_rows);
	return table_print(&table, FORMAT_TABLE);
}

static int print_text_report(const struct summary *summary, size_t row_limit)
{
	struct table latencies = summary_get_latency_table(summary);
	const char *headline = format_headline(summary);

	print_title(summary->stream);
	print_machine(stdout, summary->stream);
	if (headline) {
		print_paragraph(NULL, headline, SCREEN_WIDTH);
		putchar('\n');
	}
	print_statistics(stdout, summary);
	if (!summary->resolver->total_loads)
		return 0;
	if (!print_node_matrix(stdout, &summary->groups[BY_NODE]) &&
	    print_top_rows(summary, BY_NODE, row_limit, "Pairs of nodes"))
		return -1;
	if (latencies.nr_rows) {
		puts("\nLatency in cycles");
		if (table_print(&latencies, FORMAT_TABLE))
			return -1;
	}
	if (print_top_rows(summary, BY_PROCESS, row_limit, "Processes"))
		return -1;
	return print_top_rows(summary, BY_PAGE, row_limit, "Pages");
}

static int print_json_report(const struct summary *summary, size_t row_limit)
{
	struct json_document document = { .file = stdout };
	struct table totals = summary_get_table(summary);
	struct record_stats stats;
	const struct {
		const char *name;
		struct table table;
	} arrays[] = {
		{ "nodes", group_get_table(&summary->groups[BY_NODE], 0, false) },
		{ "latency", summary_get_latency_table(summary) },
		{ "processes", group_get_table(&summary->groups[BY_PROCESS], row_limit, false) },
		{ "pages", group_get_table(&summary->groups[BY_PAGE], row_limit, false) },
		{ "account", record_stats_get_table(&stats, summary->stream) },
	};

	json_document_add_key(&document, "setup");
	json_dumpf(summary->stream->metadata ?: json_null(), stdout,
		   JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_COMPACT);
	putchar('\n');
	if (json_document_add_object(&document, "summary", &totals))
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(arrays); i++)
		if (json_document_add_array(&document, arrays[i].name, &arrays[i].table))
			return -1;
	json_document_finish(&document);
	return 0;
}

int print_summary_report(const struct summary *summary, enum table_format format, size_t row_limit)
{
	struct table totals = summary_get_table(summary);

	if (format == FORMAT_CSV)
		return table_print(&totals, FORMAT_CSV);
	if (format == FORMAT_JSON)
		return print_json_report(summary, row_limit);
	return print_text_report(summary, row_limit);
}
