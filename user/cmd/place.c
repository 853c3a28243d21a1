// SPDX-License-Identifier: GPL-2.0-only
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/session-options.h"
#include "live/live.h"
#include "migrate/memory-kernel.h"
#include "output/escape.h"
#include "placement/plan.h"
#include "ui/migration.h"
#include "ui/summary.h"
#include "util/procfs.h"

#define PLAN_STEPS_PER_SECOND	10
#define MAX_PLAN_STEP_BYTES	(64UL * MEGABYTE)

/* With fewer undone bytes than this, NUMA balancing is not reported as their cause. */
#define MIN_UNDONE_BYTES	(64 * BASE_PAGE_SIZE)

static struct session session;
static struct topology topology;
static struct kernel_memory kernel_memory;
static struct migration_log migration_log;
static struct engine engine;
static struct engine_config config = {
	.topology = &topology,
	.rate = 256UL * MEGABYTE,
	.interval_ns = NS_PER_SECOND / 10,
	.half_life_ns = 2 * NS_PER_SECOND,
	.max_fast_bytes = INT64_MAX,
	.context = &migration_log,
};

static const char *plan_path;
static uint64_t plan_limit_bytes;
static unsigned int policy_index;
static struct nodeset slow_nodes;
static enum table_format format = FORMAT_TABLE;
static bool dry_run, verbose, has_sampling_option, has_tier_option, warned_of_numa_balancing;

/* @context is a uint64_t. */
static int parse_page_bytes(const char *value, void *context)
{
	uint64_t *bytes = context;

	if (parse_size(value, bytes))
		return -1;
	if (*bytes < BASE_PAGE_SIZE)
		return set_error(ERANGE, "'%.60s' is less than a page", value);
	return 0;
}

static int parse_slow_nodes(const char *item, void *unused)
{
	config.slow_nodes = &slow_nodes;
	return parse_range(item, "node", MAX_NODES, slow_nodes.bits);
}

static const char *get_policy_name(size_t index)
{
	return placement_policies[index] ? placement_policies[index]->name : NULL;
}

static int parse_policy(const char *value, void *unused)
{
	const char *names[MAX_POLICIES];

	for (size_t i = 0; i < MAX_POLICIES; i++)
		names[i] = get_policy_name(i);
	return parse_choice(value, names, MAX_POLICIES, &policy_index);
}

static const struct option_spec option_table[] = {
	OPT_TIME_LIMIT(&session.duration_ns, .given = &has_sampling_option),
	OPT_FLAG('n', "dry-run", &dry_run, "list the migrations, but perform none"),
	OPT_FLAG('v', "verbose", &verbose, "list the migrations"),
	OPT_FORMAT(&format, "of that list, or else of the summary: table (default), csv or json"),
	OPT_FLAG('q', "quiet", &session.quiet, "print no summary"),
	OPT_CALLBACK(0, "max-rate", "SIZE", parse_page_bytes, &config.rate,
		     "migrate at most SIZE per second (default 256M)"),
	OPT_CALLBACK(0, "limit", "SIZE", parse_page_bytes, &plan_limit_bytes,
		     "with --plan: migrate at most SIZE (default: the size of the plan's ranges)"),
	OPT_FLAG(0, "shared", &config.migrate_shared, "migrate pages that other processes map too"),
	OPT_FLAG(0, "override-policy", &config.override_policy,
		 "migrate pages despite a memory policy of mbind or numactl"),

	OPT_HEADING("Targets (one is required):"),
	OPT_TARGET_PIDS(&session.request.target, &session.target_spec),
	OPT_TARGET_CPUS(&session.request.target, &session.target_spec, .hidden = true,
			.given = &has_sampling_option),
	OPTS_TARGET_SCOPE(&session.request.target, &session.target_spec,
			  .given = &has_sampling_option),
	OPT_STRING(0, "plan", "FILE", &plan_path,
		   "apply the output of 'memhop advise --format json' instead of sampling"),

	OPT_HEADING("Policy:"),
	OPT_CALLBACK(0, "policy", "NAME", parse_policy, NULL,
		     "locality (default): migrate each page to the node that reads it\n"
		     "tiering: promote hot pages to the fast tier, and demote cold ones",
		     .get_choice = get_policy_name, .given = &has_sampling_option),
	OPT_SIZE(0, "fast-size", &config.max_fast_bytes,
		 "the target's share of the fast tier (default: all its free memory)",
		 .given = &has_tier_option),
	OPT_LIST(0, "slow-nodes", "LIST", parse_slow_nodes, NULL,
		 "the slow tier (default: the nodes without CPUs)", .given = &has_tier_option),
	OPT_DURATION(0, "interval", &config.interval_ns,
		     "the minimum time between rounds (default 100ms)",
		     .given = &has_sampling_option),
	OPT_DURATION(0, "half-life", &config.half_life_ns,
		     "the minimum half-life of a sample's weight (default 2s)",
		     .given = &has_sampling_option),

	OPTS_SAMPLING(&session, .given = &has_sampling_option),
	OPT_END
};

static int check_options(char **command)
{
	const struct target *target = &session.request.target;

	if (plan_path) {
		if (has_sampling_option || has_tier_option || *command)
			return set_error(EINVAL, "--plan samples nothing, and accepts no target but -p");
		return 0;
	}
	if (plan_limit_bytes)
		return set_error(EINVAL, "--limit requires --plan; use --max-rate to bound continuous placement");
	if (target->has_cpus)
		return set_error(EINVAL, "-C would hide the other CPUs' loads, so their pages would migrate away; select processes instead");
	if (!*command && !target->nr_pids && !target->cgroup && !session.target_spec.all_processes)
		return set_error(EINVAL, "specify whose pages may migrate: -p PID, --cgroup PATH, -- COMMAND, or -a for all");
	if (has_tier_option && !placement_policies[policy_index]->uses_tiers)
		return set_error(EINVAL, "--fast-size and --slow-nodes require --policy tiering");
	return session_check_options(&session, command);
}

static void warn_numa_balancing(void)
{
	if (warned_of_numa_balancing || engine.tracker.undone_bytes < MIN_UNDONE_BYTES ||
	    !read_number_file(0, "/proc/sys/kernel/numa_balancing"))
		return;
	print_diagnostic("pages are being moved back while NUMA balancing is enabled; disable it with 'sysctl kernel.numa_balancing=0'");
	warned_of_numa_balancing = true;
}

static int handle_step(void *unused, enum stream_step step)
{
	uint64_t previous_round_ns = engine.last_round_ns;

	if (step == STREAM_SAMPLES && engine_add_batch(&engine, session.stream, now_ns()))
		return -1;
	/* At this step no sample refers to a task. */
	if (step == STREAM_ROUND) {
		process_table_forget_tasks(&engine.processes);
		if (live_prune_tasks(session.stream))
			return -1;
	}
	if (session.loop.done)
		return 0;
	if (engine_run_round(&engine, now_ns()))
		return -1;
	session.loop.wakeup_ns = engine.next_round_ns;
	if (engine.last_round_ns == previous_round_ns)
		return 0;
	warn_numa_balancing();
	return migration_log_flush(&migration_log);
}

static int print_results(void)
{
	/* Standard output has either the list of migrations or the totals. */
	if (format != FORMAT_TABLE && !verbose)
		return migration_print_totals(&engine, format);
	if (!session.quiet)
		migration_print_summary(&engine);
	return 0;
}

static int open_log(void)
{
	return verbose ? migration_log_open(&migration_log, format) : 0;
}

static int start_sampling(void)
{
	session.skip_mappings = !config.migrate_shared;
	if (session_prepare(&session, verbose || format != FORMAT_TABLE) ||
	    session_start(&session) || open_log() || session_release(&session))
		return -1;
	if (!*session.command && !session.duration_ns && !session.quiet && isatty(STDERR_FILENO))
		print_diagnostic("%s; press Ctrl-C to stop", dry_run ? "dry run" : "migrating pages");
	engine_start(&engine, now_ns());
	return 0;
}

static int run_engine(void)
{
	int status = EXIT_SUCCESS;

	if (start_sampling() || session_run(&session, handle_step, NULL))
		status = report_last_error(EXIT_FAILURE);
	if (session.started && print_results())
		status = report_last_error(EXIT_FAILURE);
	if (session.started && session.stream->end && !session.quiet && format == FORMAT_TABLE)
		print_record_stats(stderr, session.stream);
	return session_finish(&session, status || engine.migrator.bytes[OUTCOME_DENIED]);
}

/* Sleeps until now_ns() reaches @deadline_ns. Returns false after SIGINT or SIGTERM. */
static bool sleep_until(uint64_t deadline_ns)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	/* SIGSTOP followed by SIGCONT interrupts the wait. */
	do {
		uint64_t time_ns = now_ns();
		uint64_t timeout_ns = time_ns < deadline_ns ? deadline_ns - time_ns : 0;
		struct timespec timeout = {
			.tv_sec = (time_t)(timeout_ns / NS_PER_SECOND),
			.tv_nsec = (long)(timeout_ns % NS_PER_SECOND),
		};

		if (sigtimedwait(&signals, NULL, &timeout) >= 0)
			return false;
	} while (errno == EINTR);
	return true;
}

/* Each step is rate-limited from its own start, so idle time does not accumulate into a burst. */
static int migrate_plan_pages(struct plan *plan)
{
	uint64_t step_bytes = MIN(config.rate / PLAN_STEPS_PER_SECOND, MAX_PLAN_STEP_BYTES);
	struct migrator *migrator = &engine.migrator;
	uint64_t next_step_ns = 0;

	/* The plan has decided, and the policy has no samples. */
	migrator->accept_folio = NULL;
	migrator->limit_bytes = plan_limit_bytes ? plan_limit_bytes : plan->range_bytes;
	migrator->is_limit_strict = plan_limit_bytes != 0;
	while (plan_has_pending_pages(plan)) {
		uint64_t start_bytes = migrator->migrated_bytes;
		double step_seconds;

		if (!sleep_until(next_step_ns))
			return set_error(EINTR, "stopped before the end of the plan");
		next_step_ns = now_ns();
		if (plan_apply_step(plan, migrator, step_bytes) ||
		    migration_log_flush(&migration_log))
			return -1;
		step_seconds = (double)(migrator->migrated_bytes - start_bytes) /
			       (double)config.rate;
		if (!dry_run)
			next_step_ns += (uint64_t)(step_seconds * NS_PER_SECOND);
	}
	return 0;
}

/* Reports each failure, and returns the exit status. */
static int apply_plan(struct plan *plan)
{
	const uint64_t *bytes = engine.migrator.bytes;
	int status = EXIT_SUCCESS;

	for (size_t i = 0; i < plan->nr_threads; i++) {
		const struct plan_thread *thread = &plan->threads[i];

		if (plan_move_thread(thread, &engine.migrator))
			status = report_last_error(EXIT_FAILURE);
		else if (!session.quiet)
			print_diagnostic("thread %u %s on node %d", thread->tid,
					 dry_run ? "would run" : "now runs", thread->node);
	}
	if (migrate_plan_pages(plan))
		status = report_last_error(EXIT_FAILURE);
	if (print_results())
		status = report_last_error(EXIT_FAILURE);
	return bytes[OUTCOME_EXITED] || bytes[OUTCOME_DENIED] ? EXIT_FAILURE : status;
}

static int run_plan(void)
{
	struct plan plan = { 0 };
	int status;

	if (plan_read(&plan, plan_path, &topology, &session.request.target, &engine.processes) ||
	    open_log())
		status = report_last_error(EXIT_FAILURE);
	else
		status = apply_plan(&plan);
	plan_free(&plan);
	return status;
}

static int run_place(int argc, char **argv)
{
	json_t *nodes;
	int status;

	if (check_options(argv))
		return report_last_error(EXIT_USAGE);
	verbose |= dry_run;
	nodes = topology_describe();
	topology_read(&topology, nodes);
	config.policy = placement_policies[policy_index];
	config.memory.ops = dry_run ? &dry_run_memory_ops : &kernel_memory_ops;
	config.memory.context = &kernel_memory;
	config.on_migrated = verbose ? migration_log_add : NULL;
	if (engine_init(&engine, &config))
		status = report_last_error(EXIT_FAILURE);
	else
		status = plan_path ? run_plan() : run_engine();
	migration_log_close(&migration_log);
	engine_free(&engine);
	json_decref(nodes);
	return status;
}

const struct command place_command = {
	.name = "place",
	.purpose = "migrate pages to the nodes that read them, or between memory tiers",
	.synopsis = { "[OPTION]... TARGET", "[OPTION]... --plan FILE" },
	.description = "Samples the target and migrates its pages until it exits, the duration elapses or you press Ctrl-C.",
	.option_table = option_table,
	.options_first = true,
	.run = run_place,
};
