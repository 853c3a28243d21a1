// SPDX-License-Identifier: GPL-2.0-only
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "count/results.h"
#include "cpu/sockets.h"

/* Thresholds for reporting that the retired and offcore remote shares diverge. */
#define MIN_DIVERGENCE_POINTS	10
#define MIN_DIVERGENCE_LOADS	10000

void stat_results_init(struct stat_results *results, const struct generation *gen)
{
	results->schedule.gen = gen;
	results->has_sub_numa = has_sub_numa_clusters();
}

static bool is_shown_by_default(const struct stat_results *results, const struct metric *metric)
{
	const struct generation *gen = results->schedule.gen;

	if (!strcmp(metric->name, "other_cluster_reads") && !results->has_sub_numa)
		return false;
	return !gen || metric_find_formula(metric, gen);
}

static void add_metric_group(struct stat_results *results, enum metric_group_id group,
			     bool is_selected, const bool *selected_metrics)
{
	const char *reason = "memhop does not know this CPU's events";
	struct counter_schedule *schedule = &results->schedule;
	unsigned int first_row = results->nr_rows, first_metric = schedule->nr_metrics;

	for (const struct metric *metric = metrics; metric->name; metric++) {
		const struct formula *formula = NULL;

		if (metric->group != group)
			continue;
		if (!selected_metrics[metric - metrics] &&
		    !(is_selected && is_shown_by_default(results, metric)))
			continue;
		results->rows[results->nr_rows++] =
			(struct stat_row){ .group = group, .name = metric->name, .metric = metric };
		if (schedule->gen)
			formula = metric_find_formula(metric, schedule->gen);
		if (formula && formula->text)
			schedule_add_metric(schedule, metric);
	}
	if (schedule->gen)
		reason = schedule_get_unsupported_reason(schedule, first_metric);
	if (reason)
		schedule->nr_metrics = first_metric;
	for (unsigned int row = first_row; row < results->nr_rows; row++)
		results->rows[row].unsupported_reason = reason;
}

void stat_results_add_metrics(struct stat_results *results, unsigned int group_mask,
			      const bool *selected_metrics)
{
	for (enum metric_group_id group = 0; group < NR_METRIC_GROUPS; group++)
		add_metric_group(results, group, group_mask & (1U << group), selected_metrics);
	schedule_create_groups(&results->schedule);
}

static int add_event(struct stat_results *results, const struct parsed_event *event)
{
	struct counter_set *counters = &results->schedule.counters;
	const char *reason = counters_get_unsupported_reason(&event->encoding);

	if (event->desc && !strcmp(event->desc->alias, "MEM_LOADS"))
		return set_error(EINVAL, "%s counts only while it is sampled; use 'memhop record -e latency'",
				 event->name);
	if (event->flags & OFFCORE && !event->encoding.config1)
		return set_error(EINVAL, "%s needs a mask, as in cpu/event=%#x,umask=%#x,offcore_rsp=0x10001/",
				 event->name, (uint8_t)event->encoding.config,
				 (uint8_t)(event->encoding.config >> 8));
	if (reason && !(event->flags & OFFCORE))
		reason = "the kernel would not use its config1";
	if (reason)
		return set_error(EOPNOTSUPP, "cannot count %s: %s", event->name, reason);
	results->rows[results->nr_rows++] = (struct stat_row){
		.group = GROUP_EVENTS, .name = event->name, .counter_index = counters->count
	};
	counters->list[counters->count++] =
		(struct counter){ .name = event->name, .encoding = event->encoding };
	return 0;
}

/* If the leader alone cannot be scheduled either, counters_open() reports the real cause. */
static bool is_group_too_large(const struct parsed_event *events, unsigned int count)
{
	struct encoding encodings[MAX_REQUESTED_EVENTS];

	for (unsigned int i = 0; i < count; i++)
		encodings[i] = events[i].encoding;
	return count > 1 && !counters_can_schedule(encodings, count) &&
	       counters_can_schedule(encodings, 1);
}

int stat_results_add_events(struct stat_results *results, const struct parsed_event *events,
			    unsigned int count)
{
	struct counter_set *counters = &results->schedule.counters;
	struct counter *leader = &counters->list[counters->count];
	bool is_weak = false;

	for (unsigned int i = 0; i < count; i++) {
		if (add_event(results, &events[i]))
			return -1;
		is_weak |= events[i].has_weak_group;
	}
	if (is_group_too_large(events, count)) {
		if (is_weak)
			return 0;
		return set_error(ENOSPC, "the %u events in the group of %s cannot be counted at the same time; split the group, or add :W",
				 count, events->name);
	}
	for (unsigned int i = 1; i < count; i++) {
		leader[i].is_group_member = true;
		/* The kernel accepts the pinned flag on the leader only. */
		leader->encoding.pinned |= leader[i].encoding.pinned;
	}
	return 0;
}

int stat_results_open(struct stat_results *results, struct counter_scope scope)
{
	results->start_ns = now_ns();
	results->start_tsc = read_tsc();
	return counters_open(&results->schedule.counters, &scope);
}

static void append_note(struct stat_row *row, const char *note)
{
	size_t length = strlen(row->note);

	if (note)
		snprintf(row->note + length, sizeof(row->note) - length, "%s%s", length ? "; " : "",
			 note);
}

static void set_row_value(struct stat_row *row, struct metric_value value, bool is_percent)
{
	row->coverage = cell_hundredths(lround(value.coverage * 1e4));
	if (value.coverage <= 0) {
		row->status = STAT_NOT_COUNTED;
		append_note(row, "never scheduled; count for longer, use --only, or free a counter");
	} else if (isnan(value.number)) {
		append_note(row, "no such events");
	} else if (is_percent) {
		row->value = cell_hundredths(llround(value.number * 100));
	} else {
		row->value = cell_number(llround(value.number));
	}
	if (value.ungrouped)
		append_note(row, "its events cannot be scheduled as one group");
}

static void update_row(struct stat_results *results, struct stat_row *row)
{
	const struct counter *counter = &results->schedule.counters.list[row->counter_index];
	const struct formula *formula;

	row->status = row->unsupported_reason ? STAT_UNSUPPORTED : STAT_MEASURED;
	row->value = (struct cell){ .kind = CELL_UNKNOWN };
	row->coverage = row->value;
	*row->note = '\0';
	if (row->unsupported_reason) {
		append_note(row, row->unsupported_reason);
		return;
	}
	if (!row->metric) {
		struct metric_value value = { .number = counter->count,
					      .coverage = counter->coverage };

		set_row_value(row, value, false);
		return;
	}

	formula = metric_find_formula(row->metric, results->schedule.gen);
	if (!formula || !formula->text) {
		row->status = STAT_NOT_MEASURABLE;
		append_note(row, formula ? formula->note : "memhop has no formula for it on this CPU");
		return;
	}
	row->status = formula->is_estimate ? STAT_ESTIMATED : STAT_MEASURED;
	set_row_value(row, schedule_evaluate_metric(&results->schedule, row->metric),
		      strstr(row->name, "_pct"));
	if (row->status != STAT_NOT_COUNTED)
		append_note(row, formula->note);
	if (results->has_sub_numa && !strncmp(row->name, "local_", 6))
		append_note(row, results->schedule.gen->bit & GEN_RANGE(SKX, GNR) ?
			      "local means the socket, with all its sub-NUMA clusters" :
			      "the socket has several nodes, and local may mean all of them");
}

/* Returns NULL unless the metric @name is selected and has a value. */
static struct stat_row *find_measured_row(struct stat_results *results, const char *name)
{
	for (struct stat_row *row = results->rows; row < results->rows + results->nr_rows; row++)
		if (row->metric && !strcmp(row->name, name) && row->value.kind != CELL_UNKNOWN)
			return row;
	return NULL;
}

static void note_divergence(struct stat_results *results)
{
	const struct stat_row *local = find_measured_row(results, "retired_local");
	const struct stat_row *remote = find_measured_row(results, "retired_remote");
	const struct stat_row *offcore = find_measured_row(results, "remote_read_pct");
	struct stat_row *retired = find_measured_row(results, "retired_remote_pct");
	char note[128];
	double points;

	if (!local || !remote || !offcore || !retired ||
	    local->value.number + remote->value.number < MIN_DIVERGENCE_LOADS)
		return;
	points = ((double)retired->value.number - (double)offcore->value.number) / 100;
	if (fabs(points) < MIN_DIVERGENCE_POINTS)
		return;
	snprintf(note, sizeof(note), "DIVERGES from remote_read_pct by %.0f points; %s",
		 fabs(points), points > 0 && results->schedule.gen->bit & (SKX | CLX | SRF) ?
		 "prefer that metric" : "try 'memhop check'");
	append_note(retired, note);
}

int stat_results_update(struct stat_results *results)
{
	results->schedule.tsc_ghz =
		(double)(read_tsc() - results->start_tsc) / (double)(now_ns() - results->start_ns);
	if (counters_read(&results->schedule.counters))
		return -1;
	for (struct stat_row *row = results->rows; row < results->rows + results->nr_rows; row++)
		update_row(results, row);
	note_divergence(results);
	return 0;
}
