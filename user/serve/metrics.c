// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "analysis/record-stats.h"
#include "core/metadata.h"
#include "serve/exposition.h"
#include "serve/metrics.h"
#include "util/procfs.h"

static const char *const locality_names[NR_LOCALITIES] = { "local", "remote", "unknown" };

/* Load latency tags only some loads, so its sums are not estimates and get another name. */
static void put_loads_family(FILE *file, const struct stream *stream, const char *prefix,
			     const char *dimension, char name[64])
{
	bool has_estimates = metadata_has_estimates(stream);
	char help[160];

	snprintf(name, 64, "%s%s_loads_total", prefix, has_estimates ? "dram" : "tagged");
	snprintf(help, sizeof(help), "%s, by %s.",
		 has_estimates ? "Estimated loads from DRAM" :
				 "The loads from DRAM that the CPU tagged, valid for shares only",
		 dimension);
	expose_family(file, name, help);
}

static const char *format_node_label(int node, char text[16])
{
	snprintf(text, 16, "%d", node);
	return node == NO_NODE ? "unknown" : text;
}

static enum memory_locality get_pair_locality(const struct node_pair *pair)
{
	if (pair->page_node == NO_NODE)
		return LOCALITY_UNKNOWN;
	return pair->page_node == pair->cpu_node ? LOCALITY_LOCAL : LOCALITY_REMOTE;
}

static void put_node_pairs(FILE *file, const struct aggregator *aggregator)
{
	char name[64], cpu[16], page[16];

	put_loads_family(file, aggregator->stream, "", "the nodes of the CPU and the page", name);
	for (size_t i = 0; i < aggregator->node_pairs.count; i++) {
		const struct node_pair *pair = hashmap_key_at(&aggregator->node_pairs, i);

		expose_series(file, name,
			      LABELS("cpu_node", format_node_label(pair->cpu_node, cpu),
				     "page_node", format_node_label(pair->page_node, page),
				     "memory", locality_names[get_pair_locality(pair)]),
			      (double)*(uint64_t *)hashmap_value_at(&aggregator->node_pairs, i));
	}
}

static void put_loads(FILE *file, const char *name, const char *label, const char *value,
		      const struct locality_loads *loads)
{
	for (enum memory_locality locality = 0; locality < NR_LOCALITIES; locality++)
		expose_series(file, name, LABELS(label, value, "memory", locality_names[locality]),
			      (double)loads->counts[locality]);
}

/* @others is unique: a cgroup path starts with a slash, and a process name is shorter. */
static void put_top_series(FILE *file, const struct stream *stream, struct top_series *top,
			   const char *label, const char *others)
{
	char prefix[16], name[64];

	snprintf(prefix, sizeof(prefix), "%s_", label);
	put_loads_family(file, stream, prefix, label, name);
	for (size_t i = 0; i < top->entries.count; i++) {
		struct series_entry *entry = hashmap_value_at(&top->entries, i);

		entry->scraped = entry->exported;
		if (entry->exported)
			put_loads(file, name, label, entry->name, &entry->total);
	}
	put_loads(file, name, label, others, &top->others);
}

static void put_record_stats(FILE *file, const struct stream *stream)
{
	static const struct { const char *name, *help; } counts[MEMHOP_COUNTS] = {
		[MEMHOP_BUFFER_FULL] = { "buffer_full_total",
					 "Times that the PEBS buffer was full." },
		[MEMHOP_SLICE_LOSSES] = { "slice_losses_total",
					  "Times that a CPU's counters were descheduled." },
		[MEMHOP_INTERRUPTED] = { "interrupted_records_total",
					 "Records that cost an interrupt each." },
		[MEMHOP_BRAKED] = { "braked_records_total",
				    "Records whose period the budget raised." },
		[MEMHOP_THROTTLES] = { "throttles_total",
				       "Times that the kernel stopped a counter for a tick." },
		[MEMHOP_RIVALS] = { "rivals_total",
				    "Times that the session displaced a perf event." },
	};
	unsigned int held_count = 0, lost_count = 0;

	expose_family(file, "records_total", "Records that the CPUs wrote, by disposition.");
	for (enum memhop_count disposition = 0; disposition <= MEMHOP_LOST_SLICE; disposition++)
		expose_series(file, "records_total", LABELS("fate", get_count_name(disposition)),
			      (double)stream_sum_counter(stream, disposition));
	for (enum memhop_count count = 0; count < MEMHOP_COUNTS; count++)
		if (counts[count].name)
			expose_metric(file, counts[count].name, counts[count].help,
				      (double)stream_sum_counter(stream, count));
	expose_metric(file, "sampling_cost_seconds_total",
		      "All overhead that is charged to the budget, on all CPUs.",
		      (double)stream_sum_counter(stream, MEMHOP_COST_NS) / NS_PER_SECOND);

	for (size_t i = 0; i < stream->nr_cpus; i++) {
		const struct stream_cpu *cpu = &stream->cpus[i];

		held_count += cpu->known && cpu->state.slice == MEMHOP_SLICE_HELD;
		lost_count += cpu->known && cpu->state.slice == MEMHOP_SLICE_LOST;
	}
	expose_family(file, "cpus", "CPUs in the session, by whether it has their counters.");
	expose_series(file, "cpus", LABELS("slice", "held"), held_count);
	expose_series(file, "cpus", LABELS("slice", "lost"), lost_count);
}

/* Here and below, a value that cannot be read is omitted, since 0 would be wrong. */
static void put_session(FILE *file, const struct stream *stream)
{
	struct session_info info;

	expose_family(file, "info", "The release, the CPU's generation and the kind of events.");
	expose_series(file, "info",
		      LABELS("version", MEMHOP_VERSION,
			     "cpu", metadata_get_string(stream, "generation"),
			     "events", metadata_get_string(stream, "mode")), 1);
	if (live_get_session_info(&info))
		return;
	if (info.tuning.period)
		expose_metric(file, "fixed_period", "Events for each sample.", info.tuning.period);
	else
		expose_metric(file, "target_rate_hertz", "Target samples a second on each CPU.",
			      info.tuning.rate);
	expose_metric(file, "budget_ratio",
		      "Limit on the sampling overhead, as a fraction of each CPU.",
		      (double)info.tuning.budget / MEMHOP_MAX_BUDGET);
	expose_metric(file, "readers", "Readers of the session.", info.nr_readers);
}

static void put_service_usage(FILE *file)
{
	struct line_reader reader;
	struct timespec cpu_time;
	unsigned long resident_pages;
	const char *statm;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu_time);
	expose_metric(file, "serve_cpu_seconds_total",
		      "CPU time of the service, without its recorders.",
		      (double)cpu_time.tv_sec + (double)cpu_time.tv_nsec / NS_PER_SECOND);
	line_reader_open(&reader, "/proc/self/statm");
	statm = line_reader_next(&reader);
	if (statm && sscanf(statm, "%*u %lu", &resident_pages) == 1)
		expose_metric(file, "serve_resident_bytes",
			      "Resident memory of the service, without its recorders.",
			      (double)(resident_pages * BASE_PAGE_SIZE));
	line_reader_close(&reader);
}

static void put_retention(FILE *file, const struct rotation *rotation)
{
	if (!rotation->retention.max_age_ns)
		return;
	expose_metric(file, "kept_bytes", "Size of the recordings at their last rotation.",
		      (double)rotation->retention.used_bytes);
	expose_metric(file, "kept_seconds",
		      "Age of the oldest recording's end, at the last rotation.",
		      (double)rotation->retention.oldest_age_ns / NS_PER_SECOND);
	expose_metric(file, "keep_failures_total",
		      "Recordings that could not be started or finished.",
		      (double)rotation->failure_count);
}

char *metrics_format_page(struct aggregator *aggregator, const struct rotation *rotation)
{
	const struct stream *stream = aggregator->stream;
	char *page = NULL;
	size_t size;
	FILE *file;

	if (aggregator_flush(aggregator))
		return NULL;
	file = open_memstream(&page, &size);
	if (file) {
		bool failed;

		put_node_pairs(file, aggregator);
		put_top_series(file, stream, &aggregator->cgroups, "cgroup", "(other cgroups)");
		put_top_series(file, stream, &aggregator->processes, "process",
			       "(other processes)");
		put_record_stats(file, stream);
		put_session(file, stream);
		put_service_usage(file);
		put_retention(file, rotation);
		failed = ferror(file);
		if (!fclose(file) && !failed)
			return page;
	}
	free(page);
	store_error(ENOMEM, "out of memory");
	return NULL;
}
