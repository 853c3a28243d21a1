// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "analysis/record-stats.h"
#include "analysis/summary.h"
#include "core/metadata.h"

struct summary *summary_open(struct resolver *resolver, bool with_cause, enum sort_order sort,
			     size_t row_limit)
{
	static const enum key_id keys[NR_SUMMARY_GROUPS][NR_CAUSE_KEYS] = {
		[BY_NODE] = { KEY_NODE }, [BY_PROCESS] = { KEY_PROCESS }, [BY_PAGE] = { KEY_PAGE },
		[BY_CAUSE] = { [CAUSE_KEY_OBJECT] = KEY_OBJECT, [CAUSE_KEY_PROCESS] = KEY_PROCESS,
			       [CAUSE_KEY_SYMBOL] = KEY_SYMBOL, [CAUSE_KEY_NODE] = KEY_NODE },
	};
	struct summary *summary = alloc_zeroed(1, sizeof(*summary));

	if (!summary)
		return NULL;
	summary->resolver = resolver;
	summary->sort = sort;
	summary->stream = resolver->stream;
	with_cause |= metadata_has_allocs(resolver->stream);
	summary->nr_groups = with_cause ? NR_SUMMARY_GROUPS : BY_CAUSE;
	for (int i = 0; i < summary->nr_groups; i++) {
		struct group *group = &summary->groups[i];

		if (group_init(group, resolver, keys[i], i == BY_CAUSE ? NR_CAUSE_KEYS : 1)) {
			summary_close(summary);
			return NULL;
		}
		group->loads_only = true;
		group->row_stats.needs_latency = sort == SORT_LATENCY;
	}
	group_set_row_limit(&summary->groups[BY_PAGE], row_limit);
	return summary;
}

void summary_close(struct summary *summary)
{
	if (!summary)
		return;
	for (int i = 0; i < NR_SUMMARY_GROUPS; i++)
		group_free(&summary->groups[i]);
	free(summary->row_costs);
	free(summary);
}

static inline void add_sample(struct load_total *total, const struct sample *s)
{
	total->samples++;
	total->weight += s->period;
	total->cycles += (uint64_t)s->period * s->latency;
}

/* For a load that is not a transfer. */
static enum cost_kind get_cost_kind(enum level class)
{
	if (class == LEVEL_REMOTE_DRAM)
		return COST_REMOTE_DRAM;
	if (class == LEVEL_REMOTE_CACHE)
		return COST_REMOTE_CACHE;
	return class >= LEVEL_L1 && class <= LEVEL_LOCAL_DRAM ? COST_LOCAL : COST_UNKNOWN;
}

/* After group_add_batch() has found the BY_CAUSE row of each sample. */
static int add_row_costs(struct summary *summary)
{
	const struct group *group = &summary->groups[BY_CAUSE];

	if (reserve_array(summary->row_costs, summary->row_cost_capacity, group->rows.count))
		return -1;
	while (summary->row_cost_count < group->rows.count)
		memset(summary->row_costs[summary->row_cost_count++], 0,
		       sizeof(*summary->row_costs));
	for (size_t i = 0; i < summary->resolver->nr_loads; i++) {
		const struct sample *s = &summary->stream->samples[i];
		enum cost_kind kind = sample_is_transfer(s) ? COST_CONTENTION :
							      get_cost_kind(s->class);

		if (kind < AVOIDABLE_COSTS)
			add_sample(&summary->row_costs[group->batch_rows[i]][kind], s);
	}
	return 0;
}

static void add_totals(struct summary *summary)
{
	const struct sample *s = summary->stream->samples, *end = s + summary->resolver->nr_loads;

	for (; s < end; s++) {
		add_sample(&summary->totals[s->source & SOURCE_LEVEL][s->class], s);
		if (s->latency)
			summary->latencies[s->class][latency_to_bucket(s->latency)] += s->period;
		if (sample_is_transfer(s)) {
			add_sample(&summary->transfers[s->class], s);
			summary->has_peer_snoops |= s->source & SOURCE_PEER;
		}
	}
}

int summary_consume_batch(void *context, size_t index, unsigned int job)
{
	struct summary *summary = context;

	if (index == NR_SUMMARY_GROUPS)
		add_totals(summary);
	if ((int)index >= summary->nr_groups || (index == BY_PAGE && summary->omits_pages))
		return 0;
	if (group_add_batch(&summary->groups[index]))
		return -1;
	return index == BY_CAUSE ? add_row_costs(summary) : 0;
}

static void add_level_latency(struct summary *summary, enum level class)
{
	const uint64_t *weights = summary->latencies[class];
	struct level_latency level = { .level = class };

	for (unsigned int bucket = 0; bucket < LATENCY_BUCKETS; bucket++)
		level.latency.total_weight += weights[bucket];
	if (!level.latency.total_weight)
		return;
	for (unsigned int bucket = 0; bucket < LATENCY_BUCKETS; bucket++)
		percentiles_add_bucket(&level.latency, bucket, weights[bucket]);
	for (int source = 0; source <= SOURCE_LEVEL; source++)
		level.samples += summary->totals[source][class].samples;
	summary->levels[summary->nr_levels++] = level;
}

static struct load_total *get_class_total(struct summary *summary, enum level class)
{
	if (class == LEVEL_LOCAL_DRAM)
		return &summary->local;
	if (class == LEVEL_REMOTE_DRAM)
		return &summary->remote;
	if (class == LEVEL_UNKNOWN || class >= LEVEL_COUNT)
		return &summary->unknown;
	return &summary->cached;
}

static void sum_class(struct summary *summary, enum level class)
{
	const struct load_total *transfers = &summary->transfers[class];
	struct load_total sum = { 0 };

	for (int source = 0; source <= SOURCE_LEVEL; source++)
		load_total_add(&sum, &summary->totals[source][class]);
	load_total_add(get_class_total(summary, class), &sum);
	load_total_add(&summary->costs[COST_CONTENTION], transfers);
	sum.samples -= transfers->samples;
	sum.weight -= transfers->weight;
	sum.cycles -= transfers->cycles;
	load_total_add(&summary->costs[get_cost_kind(class)], &sum);
}

static void count_corrections(struct summary *summary)
{
	const struct load_total *l3_misses = summary->totals[LEVEL_L3_MISS];

	/* The source of an L3 miss is neither local nor remote, so there is nothing to verify. */
	if (!summary->stream->lacks_page_nodes)
		summary->labelled_samples = summary->local.samples + summary->remote.samples -
					    l3_misses[LEVEL_LOCAL_DRAM].samples -
					    l3_misses[LEVEL_REMOTE_DRAM].samples;
	summary->corrected_to_local = summary->totals[LEVEL_REMOTE_DRAM][LEVEL_LOCAL_DRAM].samples +
				      summary->totals[LEVEL_REMOTE_PMEM][LEVEL_LOCAL_DRAM].samples;
	summary->corrected_to_remote =
		summary->totals[LEVEL_LOCAL_DRAM][LEVEL_REMOTE_DRAM].samples +
		summary->totals[LEVEL_LOCAL_PMEM][LEVEL_REMOTE_DRAM].samples;
}

int summary_finish(struct summary *summary)
{
	for (int class = 0; class <= SOURCE_LEVEL; class++)
		sum_class(summary, class);
	count_corrections(summary);
	for (int class = 0; class < LEVEL_COUNT; class++)
		add_level_latency(summary, class);
	for (int i = 0; i < summary->nr_groups; i++)
		if (group_finish(&summary->groups[i], summary->sort))
			return -1;
	return 0;
}

static int handle_batch(void *context)
{
	struct summary *summary = context;

	return resolver_run_consumers(summary->resolver, SUMMARY_CONSUMERS, summary_consume_batch,
				      summary);
}

int summary_read_stream(struct summary *summary)
{
	if (resolver_read_stream(summary->resolver, handle_batch, summary))
		return -1;
	return summary_finish(summary);
}

static void fill_latency_row(const void *source, size_t row, struct cell *cell)
{
	const struct summary *summary = source;
	const struct level_latency *level = &summary->levels[row];

	*cell++ = cell_text(level_name(level->level));
	*cell++ = cell_number(level->samples);
	*cell++ = cell_number(level->latency.p50);
	*cell = cell_number(level->latency.p99);
}

struct table summary_get_latency_table(const struct summary *summary)
{
	struct table table = {
		.nr_rows = summary->nr_levels, .fill_row = fill_latency_row, .source = summary,
	};

	table_add_columns(&table, COLUMN_NAMES("level", "samples", "latency_p50", "latency_p99"));
	return table;
}

static void fill_summary_row(const void *source, size_t row, struct cell *cell)
{
	const struct summary *summary = source;
	const struct stream *stream = summary->stream;
	uint64_t dram_weight = summary->local.weight + summary->remote.weight;
	uint64_t duration_ns = metadata_get_duration_ns(stream);
	bool has_estimates = dram_weight && metadata_has_estimates(stream);
	bool has_counts = stream->nr_cpus;

	*cell++ = cell_text(metadata_get_string(stream, "generation"));
	*cell++ = cell_text(metadata_get_string(stream, "mode"));
	*cell++ = cell_if(duration_ns, cell_number(duration_ns));
	*cell++ = cell_number(summary->resolver->total_loads);
	*cell++ = cell_number(summary->local.samples);
	*cell++ = cell_number(summary->remote.samples);
	*cell++ = cell_number(summary->unknown.samples);
	*cell++ = cell_percent(summary->remote.weight, dram_weight);
	*cell++ = cell_percent(summary->unknown.weight, dram_weight + summary->unknown.weight);
	*cell++ = cell_if(has_estimates, cell_number(summary->local.weight));
	*cell++ = cell_if(has_estimates, cell_number(summary->remote.weight));
	*cell++ = cell_if(summary->labelled_samples, cell_number(summary->corrected_to_local));
	*cell++ = cell_if(summary->labelled_samples, cell_number(summary->corrected_to_remote));
	*cell++ = cell_if(has_counts, cell_number(stream_sum_counter(stream, MEMHOP_FILTERED)));
	*cell++ = cell_if(record_stats_are_exact(stream),
			  cell_number(record_stats_count_lost(stream)));
	*cell++ = cell_if(has_counts, cell_number(stream_sum_counter(stream, MEMHOP_BUFFER_FULL)));
	*cell++ = cell_if(has_counts, cell_number(stream_sum_counter(stream, MEMHOP_SLICE_LOSSES)));
	*cell = cell_if(*stream->integrity_error, cell_text(stream->integrity_error));
}

struct table summary_get_table(const struct summary *summary)
{
	static const char *const columns[] = {
		"generation", "mode", "duration_ns", "samples", "local", "remote", "unknown",
		"remote_pct", "unknown_pct", "local_loads", "remote_loads", "corrected_to_local",
		"corrected_to_remote", "filtered", "lost", "buffer_full", "slice_losses", "flaw",
		NULL
	};
	struct table table = { .nr_rows = 1, .fill_row = fill_summary_row, .source = summary };

	table_add_columns(&table, columns);
	return table;
}
