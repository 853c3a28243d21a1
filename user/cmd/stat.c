// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/command.h"
#include "cli/session-options.h"
#include "cpu/event-list.h"
#include "output/escape.h"
#include "ui/stat.h"

#define MIN_INTERVAL_MS		10
#define CGROUP_CHECK_NS		(NS_PER_SECOND / 4)

static struct target target;
static struct target_spec target_spec;
static struct counter_scope scope = { .target = &target };
static uint64_t duration_ns, interval_ns;
static enum table_format format;

static bool has_only_option, selected_metrics[MAX_METRICS];
static unsigned int group_mask;
static struct parsed_event events[MAX_REQUESTED_EVENTS];
static bool follows_leader[MAX_REQUESTED_EVENTS];
static unsigned int nr_events;

static struct preflight preflight;
static struct stat_results results;
static struct child child;
static struct event_loop loop;

static int parse_only_item(const char *item, void *unused)
{
	struct suggestions suggestions = { .input = item };

	has_only_option = true;
	for (unsigned int group = 0; group < NR_METRIC_GROUPS; group++) {
		if (name_equals(item, metric_groups[group].name)) {
			group_mask |= 1U << group;
			return 0;
		}
	}
	for (const struct metric *metric = metrics; metric->group != GROUP_INTERNAL; metric++) {
		if (name_equals(item, metric->name)) {
			selected_metrics[metric - metrics] = true;
			return 0;
		}
		suggestions_add(&suggestions, metric->name);
	}
	return set_error(EINVAL, "'%s' is not numa, coherence, stalls, topdown, l2 or one of their metrics%s",
			 item, suggestions_format(&suggestions));
}

static int add_requested_event(const char *item, bool is_follower, void *unused)
{
	if (nr_events == MAX_REQUESTED_EVENTS)
		return set_error(E2BIG, "more than %d events", MAX_REQUESTED_EVENTS);
	follows_leader[nr_events] = is_follower;
	return event_parse(preflight.gen, item, &events[nr_events++]);
}

/* A number without a unit is in milliseconds, as in perf. */
static int parse_interval_option(const char *value, void *unused)
{
	uint32_t interval_ms;

	if (strpbrk(value, "sSmMhHdDwW")) {
		if (parse_duration(value, &interval_ns))
			return -1;
	} else {
		if (parse_number(value, MIN_INTERVAL_MS, UINT32_MAX, &interval_ms))
			return -1;
		interval_ns = interval_ms * NS_PER_MS;
	}
	if (interval_ns < MIN_INTERVAL_MS * NS_PER_MS)
		return set_error(ERANGE, "the minimum interval is %dms", MIN_INTERVAL_MS);
	return 0;
}

static int parse_stat_events_option(const char *value, void *unused)
{
	preflight_init(&preflight);
	return event_list_parse(value, add_requested_event, NULL);
}

static const char *get_group_choice(size_t index)
{
	return index < NR_METRIC_GROUPS ? metric_groups[index].name : NULL;
}

static const struct option_spec option_table[] = {
	OPT_LIST(0, "only", "LIST", parse_only_item, NULL,
		 "count only these sections (numa, coherence, stalls, topdown, l2) or metrics",
		 .get_choice = get_group_choice),
	OPT_CALLBACK('e', "events", "EVENTS", parse_stat_events_option, NULL,
		     "count these events instead: names, r02d3 or cpu/event=0xd3,umask=2/"),
	OPT_CALLBACK('I', "interval", "MS", parse_interval_option, NULL,
		     "print the counts every MS milliseconds"),
	OPT_TIME_LIMIT(&duration_ns),
	OPT_FLAG(0, "kernel", &scope.include_kernel, "count in kernel mode as well"),
	OPT_FORMAT(&format, "table (default), csv or json"),
	OPTS_TARGET(&target, &target_spec),
	OPT_END
};

/* Warns once. The node can be added at any time. */
static void warn_uncounted_node(void)
{
	static int node = NO_NODE;

	if (!results.schedule.nr_metrics || node != NO_NODE)
		return;
	node = generation_find_uncounted_node(preflight.gen);
	if (node != NO_NODE)
		print_diagnostic("node %d has no CPUs; the DRAM metrics do not count CXL or persistent memory",
				 node);
}

static int add_event_groups(void)
{
	unsigned int leader = 0;

	while (leader < nr_events) {
		unsigned int count = 1;

		while (leader + count < nr_events && follows_leader[leader + count])
			count++;
		if (stat_results_add_events(&results, events + leader, count))
			return -1;
		leader += count;
	}
	return 0;
}

/* Sets an error from the first row, which has the reason why no metric can be counted. */
static int report_no_counters(void)
{
	const struct stat_row *row = &results.rows[0];

	if (stat_results_update(&results))
		return -1;
	return set_error(EOPNOTSUPP, "%s: %s: %s",
			 results.nr_rows == 1 ? row->name : metric_groups[row->group].name,
			 get_stat_status_name(row->status), row->note);
}

static int select_counters(void)
{
	preflight_init(&preflight);
	if (check_pmu(&preflight) || (!nr_events && check_cpu(&preflight)))
		return -1;
	if (!has_only_option && !nr_events)
		group_mask = (1U << NR_METRIC_GROUPS) - 1;
	stat_results_init(&results, preflight.gen);
	stat_results_add_metrics(&results, group_mask, selected_metrics);
	if (add_event_groups())
		return -1;
	if (!results.schedule.counters.count)
		return report_no_counters();
	warn_uncounted_node();
	return 0;
}

/* If this fails, @command has not run. */
static int start_counting(char **command)
{
	if (select_counters())
		return -1;
	if (*command) {
		if (child_prepare(&child, command, format != FORMAT_TABLE))
			return -1;
		target_add_command(&target, &target_spec, command, child.pid);
	}
	scope.enable_on_exec = *command && !target_spec.all_processes;
	scope.cgroup = target.cgroup ? target_spec.cgroup_path : NULL;
	if (event_loop_init(&loop, &child) || event_loop_add_target(&loop, &target) ||
	    stat_results_open(&results, scope))
		return -1;
	if (results.schedule.counters.missed_threads)
		print_diagnostic("threads were created while the counters were being attached, and some may not be counted");
	return *command ? child_release(&child, *command) : 0;
}

static void print_interval_heading(uint64_t start_ns, uint64_t end_ns)
{
	struct escaped_text escaped;

	if (!start_ns)
		printf("Counts of %s\n%s, %s mode%s",
		       escape_text(&escaped, target_get_name(&target_spec)),
		       preflight.gen ? preflight.gen->name : "An unknown CPU",
		       scope.include_kernel ? "user and kernel" : "user",
		       interval_ns ? "\n" : ", ");
	if (interval_ns)
		printf("\n--- %.3f s to ", (double)start_ns / NS_PER_SECOND);
	printf("%.3f s\n", (double)end_ns / NS_PER_SECOND);
}

/* The times are relative to the start of counting. */
static int print_interval(uint64_t start_ns, uint64_t end_ns)
{
	bool is_json_lines = interval_ns && format == FORMAT_JSON;

	if (stat_results_update(&results))
		return -1;
	warn_uncounted_node();
	if (format == FORMAT_TABLE)
		print_interval_heading(start_ns, end_ns);
	if (print_stat_results(&results, is_json_lines ? FORMAT_JSONL : format, end_ns, !start_ns))
		return -1;
	return fflush(stdout) ? -1 : 0;
}

/* perf's events belong to one cgroup, and would count nothing in its successor at the same path. */
static void end_if_cgroup_removed(void)
{
	if (!scope.cgroup || get_cgroup_id(scope.cgroup) == target.cgroup)
		return;
	print_diagnostic("the cgroup %s was removed, which ended the counting", scope.cgroup);
	loop.done = true;
}

static int count_until_done(void)
{
	uint64_t origin_ns = now_ns(), printed_ns = 0;
	uint64_t next_print_ns = interval_ns ? origin_ns + interval_ns : 0;

	loop.deadline_ns = duration_ns ? origin_ns + duration_ns : 0;
	while (!loop.done) {
		uint64_t time_ns;

		loop.wakeup_ns = next_print_ns;
		if (scope.cgroup)
			loop.wakeup_ns = MIN(next_print_ns ?: UINT64_MAX,
					     now_ns() + CGROUP_CHECK_NS);
		if (event_loop_wait(&loop))
			return -1;
		end_if_cgroup_removed();
		time_ns = now_ns();
		if (!interval_ns || time_ns < next_print_ns)
			continue;
		/* The last interval is printed after the loop. */
		if (loop.done || (duration_ns && time_ns >= loop.deadline_ns))
			continue;
		if (print_interval(printed_ns, time_ns - origin_ns))
			return -1;
		printed_ns = time_ns - origin_ns;
		next_print_ns = time_ns + interval_ns - printed_ns % interval_ns;
	}
	counters_stop();
	return print_interval(printed_ns, now_ns() - origin_ns);
}

static int run_stat(int argc, char **argv)
{
	int target_kind_count = (argc > 0) + (target.nr_pids > 0) + (target.cgroup != 0);
	bool failed;

	if (target_kind_count > 1) {
		print_diagnostic("give only one of -p, --cgroup and a command");
		return EXIT_USAGE;
	}
	if (start_counting(argv)) {
		/* The child's status is 126 or 127 if its exec failed. */
		int status = report_last_error(child.exit_status ?: EXIT_FAILURE);

		child_reap(&child, true);
		return status;
	}
	failed = count_until_done();
	/* command_flush_output() reports write errors. */
	if (failed && !ferror(stdout))
		report_last_error(EXIT_FAILURE);
	counters_close(&results.schedule.counters);
	if (loop.timed_out && !child_reap(&child, false))
		print_diagnostic("counting has ended; waiting for the command to end");
	event_loop_wait_for_child(&loop);
	return child.exit_status ?: failed;
}

const struct command stat_command = {
	.name = "stat",
	.purpose = "count remote traffic, sharing and memory stalls; needs no module",
	.synopsis = { "[OPTION]... [TARGET]" },
	.description = "Counts until the target exits, the duration elapses or you press Ctrl-C.",
	.option_table = option_table,
	.options_first = true,
	.run = run_stat,
};
