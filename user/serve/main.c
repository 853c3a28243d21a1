// SPDX-License-Identifier: GPL-2.0-only
/* memhop-serve, which the main program executes for 'memhop serve'. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/session-options.h"
#include "core/metadata.h"
#include "output/escape.h"
#include "serve/hidepid.h"
#include "serve/http.h"
#include "serve/metrics.h"
#include "serve/textfile.h"

/* A status of its own, so that a service manager does not undo an operator's rmmod. */
#define EXIT_UNLOADED		3

#define BATCHES_PER_POLL	64
#define MAX_TOP_SERIES		1000
#define MIN_INTERVAL_NS		(NS_PER_SECOND / 10)
#define MIN_RETENTION_BYTES	(1 << 20)
#define MAX_RETENTION_NS	(NS_PER_SECOND * 3600 * 24 * 7)

static struct session session = {
	.skip_mappings = true,
	.request = { .charge = MEMHOP_CHARGE_SESSION, .decoding = DECODE_SUMS, .coalesce = true },
};

static struct aggregator aggregator;
static uint32_t max_cgroups = 50, max_processes = 20;
static bool max_cgroups_given, max_processes_given;
static struct rotation rotation = {
	.retention = { .path = "/var/lib/memhop", .max_bytes = 1 << 30, .fd = -1 },
};

/* Resolved at the start. A cgroup that does not exist yet is a failure, but no usage error. */
static const char *cgroup_name;
static bool listen_given, interval_given, retention_given;
static bool needs_restart;

static struct {
	const char *path;
	uint64_t interval_ns, next_write_ns;
	bool is_written, is_failing;
} textfile = { .interval_ns = 15 * NS_PER_SECOND };

static char *format_page(void)
{
	return metrics_format_page(&aggregator, &rotation);
}

static struct http_server http = {
	.host = "127.0.0.1", .port = "9724", .format_page = format_page,
};

static int parse_textfile_path(const char *value, void *unused)
{
	textfile.path = value;
	return textfile_check_name(value);
}

static int parse_textfile_interval(const char *value, void *unused)
{
	if (parse_duration(value, &textfile.interval_ns))
		return -1;
	if (textfile.interval_ns < MIN_INTERVAL_NS)
		return set_error(ERANGE, "the minimum is 100ms");
	return 0;
}

static int parse_retention_time(const char *value, void *unused)
{
	if (parse_duration(value, &rotation.retention.max_age_ns))
		return -1;
	if (rotation.retention.max_age_ns > MAX_RETENTION_NS)
		return set_error(ERANGE, "the maximum is a week, 168h");
	return 0;
}

static int parse_retention_size(const char *value, void *unused)
{
	if (parse_size(value, &rotation.retention.max_bytes))
		return -1;
	if (rotation.retention.max_bytes < MIN_RETENTION_BYTES)
		return set_error(ERANGE, "the minimum is 1M");
	return 0;
}

static int parse_cgroup_name(const char *value, void *unused)
{
	if (cgroup_name)
		return set_error(EINVAL, "only one cgroup can be selected");
	cgroup_name = value;
	return 0;
}

static const struct option_spec option_table[] = {
	OPT_CALLBACK(0, "listen", "ADDRESS", http_parse_address, &http,
		     "serve HTTP on HOST:PORT (default 127.0.0.1:9724)", .given = &listen_given),
	OPT_CALLBACK(0, "textfile", "FILE", parse_textfile_path, NULL,
		     "write FILE for node_exporter; HTTP then needs an explicit --listen"),
	OPT_CALLBACK(0, "interval", "TIME", parse_textfile_interval, NULL,
		     "write FILE every TIME (default 15s)", .given = &interval_given),
	OPT_NUMBER(0, "top-cgroups", &max_cgroups, 0, MAX_TOP_SERIES,
		   "export a separate series for the N busiest cgroups (default 50, or 0 with hidepid)",
		   .given = &max_cgroups_given),
	OPT_NUMBER(0, "top-processes", &max_processes, 0, MAX_TOP_SERIES,
		   "export a separate series for the N busiest process names (default 20, or 0 with hidepid)",
		   .given = &max_processes_given),
	OPT_CALLBACK(0, "keep", "TIME", parse_retention_time, NULL,
		     "retain recordings of the last TIME, such as 10m"),
	OPT_PATH(0, "keep-dir", "DIR", &rotation.retention.path,
		 "store the recordings in DIR (default /var/lib/memhop)",
		 .given = &retention_given),
	OPT_CALLBACK(0, "keep-size", "SIZE", parse_retention_size, NULL,
		     "limit their total size (default 1G)", .given = &retention_given),
	OPTS_SAMPLING(&session),
	OPT_HEADING(TARGET_HEADING),
	OPT_TARGET_CPUS(&session.request.target, &session.target_spec),
	OPT_CALLBACK(0, "cgroup", "CGROUP", parse_cgroup_name, NULL, CGROUP_HELP),
	OPT_END
};

static int check_options(char **operands)
{
	if (*operands)
		return set_error(EINVAL,
				 "serve takes no arguments; select a target with --cgroup or -C");
	if (retention_given && !rotation.retention.max_age_ns)
		return set_error(EINVAL,
				 "--keep-dir and --keep-size need --keep, such as --keep 10m");
	if (interval_given && !textfile.path)
		return set_error(EINVAL,
				 "--interval is for --textfile; over HTTP, the scraper sets the interval");
	return session_check_options(&session, operands);
}

static int write_textfile(void)
{
	char *page = format_page();
	int result = page ? textfile_write(textfile.path, page) : -1;

	free(page);
	textfile.next_write_ns = now_ns() + textfile.interval_ns;
	if (!result)
		textfile.is_written = true;
	return result;
}

/*
 * Returns the time of the next write. A failure may be transient, so it does not end the service,
 * and consecutive failures are reported once.
 */
static uint64_t update_textfile(void)
{
	if (now_ns() >= textfile.next_write_ns) {
		bool failed = write_textfile();

		if (failed && !textfile.is_failing)
			print_diagnostic("%s", get_error_message());
		textfile.is_failing = failed;
	}
	return textfile.next_write_ns;
}

/*
 * The session follows the path of a cgroup that is recreated, but a new recorder needs the current
 * ID. While the path does not exist, the running recorder continues.
 */
static void update_rotation(void)
{
	if (cgroup_name) {
		session.request.target.cgroup = get_cgroup_id(session.target_spec.cgroup_path);
		if (!session.request.target.cgroup)
			rotation.retry_ns = now_ns() + NS_PER_SECOND;
	}
	rotation_update(&rotation, &session);
}

/* Arranges to be called at least every second, even on an idle machine. */
static void run_periodic_tasks(void)
{
	uint64_t http_due_ns = http.daemon ? http_run(&http) : UINT64_MAX;
	uint64_t textfile_due_ns = textfile.path ? update_textfile() : UINT64_MAX;

	if (rotation.retention.max_age_ns)
		update_rotation();
	session.loop.wakeup_ns = MIN(MIN(http_due_ns, textfile_due_ns), now_ns() + NS_PER_SECOND);
}

static int handle_step(void *unused, enum stream_step step)
{
	static unsigned int batch_count;

	if (aggregator_add_batch(&aggregator))
		return -1;
	if (session.loop.done || step == STREAM_END)
		return 0;
	/* A reader with a backlog receives no rounds, and must still answer requests. */
	if (step == STREAM_SAMPLES && ++batch_count % BATCHES_PER_POLL)
		return 0;
	/* The default events depend on the nodes. */
	if (!session.events.count && metadata_is_true(session.stream, "omits_memory")) {
		needs_restart = true;
		session.loop.done = true;
		return 0;
	}
	if (now_ns() - aggregator.last_flush_ns >= NS_PER_SECOND && aggregator_flush(&aggregator))
		return -1;
	run_periodic_tasks();
	return 0;
}

/* Every local user can read the metrics, which must not show what /proc hides. */
static void apply_hidepid_defaults(void)
{
	if ((max_cgroups_given && max_processes_given) || !host_hides_processes())
		return;
	if (!max_cgroups_given)
		max_cgroups = 0;
	if (!max_processes_given)
		max_processes = 0;
	print_diagnostic("/proc is mounted with hidepid, so --top-cgroups and --top-processes default to 0");
}

static int start_service(void)
{
	struct target_options target = { &session.request.target, &session.target_spec };

	if (cgroup_name && parse_cgroup_option(cgroup_name, &target))
		return -1;
	if (session_prepare(&session, false))
		return -1;
	if (!strcmp(session.request.events.mode, "partial"))
		return set_error(EINVAL,
				 "these events do not cover local and remote DRAM alike; use -e dram or -e latency");
	if ((listen_given || !textfile.path) && http_open(&http))
		return -1;
	if (rotation.retention.max_age_ns && retention_open(&rotation.retention))
		return -1;
	apply_hidepid_defaults();
	if (session_start(&session) ||
	    aggregator_init(&aggregator, session.stream, max_cgroups, max_processes))
		return -1;
	if (textfile.path && write_textfile())
		return -1;
	if (session_release(&session))
		return -1;

	if (metadata_is_true(session.stream, "omits_memory"))
		print_diagnostic("%s", metadata_get_caveat(session.stream, 0));
	if (http.daemon) {
		session.loop.input_fd = http_get_fd(&http);
		if (strchr(http.host, ':'))
			print_diagnostic("metrics are at http://[%s]:%s/metrics", http.host,
					 http.port);
		else
			print_diagnostic("metrics are at http://%s:%s/metrics", http.host,
					 http.port);
	}
	run_periodic_tasks();
	return 0;
}

static int run_serve(int argc, char **argv)
{
	bool failed, unloaded;
	int status;

	if (check_options(argv))
		return report_last_error(EXIT_USAGE);
	failed = start_service() || session_run(&session, handle_step, NULL);
	if (failed)
		report_last_error(EXIT_FAILURE);

	/* Stale counters would look like a machine without loads. */
	if (textfile.is_written)
		textfile_remove(textfile.path);
	http_close(&http);
	rotation_close(&rotation);
	aggregator_free(&aggregator);
	needs_restart &= !failed && !session.loop.signal_count;
	unloaded = session.stream && session.stream->end == MEMHOP_END_UNLOADED;
	status = session_finish(&session, failed);
	return unloaded ? EXIT_UNLOADED : status;
}

static const struct command serve_command = {
	.name = "serve",
	.purpose = SERVE_PURPOSE,
	.synopsis = { "[OPTION]..." },
	.description = "Samples until it is stopped, and exports the DRAM loads by node, cgroup and process to Prometheus. top and record can run at the same time.",
	.option_table = option_table,
	.options_first = true,
	.run = run_serve,
};

static int restart_service(char **argv)
{
	char path[PATH_MAX];

	print_diagnostic("restarting with events that count the new node");
	/* Executing the link itself would rename the process to "exe". */
	if (realpath("/proc/self/exe", path))
		execv(path, argv);
	print_diagnostic("cannot restart: %m");
	return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
	int status = command_flush_output(command_run(&serve_command, argc, argv));

	return needs_restart ? restart_service(argv) : status;
}
