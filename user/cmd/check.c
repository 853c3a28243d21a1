// SPDX-License-Identifier: GPL-2.0-only
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "check/measure.h"
#include "cli/command.h"
#include "core/topology.h"
#include "cpu/catalog.h"
#include "cpu/sockets.h"
#include "output/escape.h"
#include "output/wrap.h"
#include "util/procfs.h"

/* Fractions of a workload's loads. Some cache lines survive every attempt to evict them. */
#define MAX_WRONG_SHARE		0.10
#define MAX_CORRECT_SHARE	1.25
#define MIN_CORRECT_SHARE	0.75
#define MIN_SHARED_SHARE	0.50	/* replaces MIN_CORRECT_SHARE for WORKLOAD_SHARED */

/* The relative difference allowed between two runs of a workload. Load latency tags at random. */
#define DRAM_TOLERANCE		0.05
#define LATENCY_TOLERANCE	0.25

enum check_result { CHECK_PASSED, CHECK_FAILED, CHECK_NOT_MEASURED, CHECK_REFERENCE };
enum { BY_BATCH, BY_INTERRUPT, NR_DELIVERIES };

/* The counting methods come first. Each sampling method has an index for each delivery. */
enum {
	METHOD_RETIRED,
	METHOD_OFFCORE,
	METHOD_INTEL_OFFCORE,
	NR_COUNTING_METHODS,
	METHOD_PEBS_SOURCE = NR_COUNTING_METHODS,
	METHOD_MEMHOP = METHOD_PEBS_SOURCE + NR_DELIVERIES,
	NR_METHODS = METHOD_MEMHOP + NR_DELIVERIES,
};

#define NR_TOTAL_ROWS 4

#define USES_PAGE_NODE	"Reports use the node of each page instead of the CPU's local or remote."
#define REPORT_BUG	"Do not rely on record on this machine, and please report this."

static const struct check_method {
	const char *name;
	const char *advice;			/* printed if the method fails */
	const char *aliases[NR_LOAD_SOURCES];	/* the catalog events of a counting method */
} methods[NR_METHODS] = {
	{ "retired events", "For numa, stat uses the offcore masks instead. " USES_PAGE_NODE,
	  { "LOADS_LOCAL_DRAM", "LOADS_REMOTE_DRAM", "LOADS_REMOTE_HITM" } },
	{ "offcore masks",
	  "stat has no alternative: take the remote share from record, and please report this.",
	  { "READS_LOCAL_DRAM", "READS_REMOTE_DRAM", "READS_REMOTE_HITM" } },
	{ "Intel's offcore masks", "stat uses corrected masks instead.",
	  { "INTEL_LOCAL_DRAM", "INTEL_REMOTE_DRAM" } },
	{ "PEBS source, batch", USES_PAGE_NODE },
	{ "PEBS source, interrupt", USES_PAGE_NODE },
	{ "memhop, batch", REPORT_BUG },
	{ "memhop, interrupt", REPORT_BUG },
};

static const struct {
	const char *name, *description;
	enum load_source expected_source;
} workloads[NR_WORKLOADS] = {
	{ "local", "loads of local memory", LOAD_LOCAL },
	{ "remote", "loads of remote memory", LOAD_REMOTE },
	{ "shared", "loads of local memory that another socket had read", LOAD_LOCAL },
	{ "modified", "loads of lines that another socket had modified", LOAD_REMOTE_HITM },
};

struct check_row {
	const char *workload, *counter;
	double shares[NR_LOAD_SOURCES];
	enum check_result result;
	enum load_source failed_source;
};

struct check_state {
	struct preflight preflight;
	struct workload_set set;
	bool has_totals;	/* the default events are the DRAM events, and not load latency */

	struct measurement measurements[NR_METHODS];
	struct measurement reported[NR_DELIVERIES];	/* the CPU's, in METHOD_MEMHOP's sessions */
	struct measurement rescheduled;

	struct check_row rows[NR_WORKLOADS * (NR_METHODS + 1) + NR_TOTAL_ROWS];
	size_t nr_rows;

	/* Pointers into @rows, or NULL. */
	const struct check_row *method_rows[NR_METHODS][NR_WORKLOADS];
	const struct check_row *total_rows[NR_DELIVERIES], *rescheduled_row;
};

static enum table_format format;

static const struct option_spec option_table[] = {
	OPT_FORMAT(&format, "table (default), csv or json"),
	OPT_END
};

static bool is_method_applicable(const struct check_state *check, int method)
{
	return method != METHOD_INTEL_OFFCORE ||
	       catalog_find(check->preflight.gen, "INTEL_REMOTE_DRAM");
}

static void measure_delivery(struct check_state *check, int delivery)
{
	bool interrupt = delivery == BY_INTERRUPT;
	struct sampled_measurements sampled =
		measure_by_sampling(&check->set, &check->preflight, MODE_DEFAULT, interrupt);

	check->reported[delivery] = sampled.reported;
	check->measurements[METHOD_MEMHOP + delivery] = sampled.corrected;
	/* Only load-latency records have a PEBS data source. */
	if (check->has_totals)
		sampled = measure_by_sampling(&check->set, &check->preflight, MODE_LATENCY,
					      interrupt);
	check->measurements[METHOD_PEBS_SOURCE + delivery] = sampled.reported;
}

static void measure_all_methods(struct check_state *check)
{
	const struct generation *gen = check->preflight.gen;

	check->has_totals = catalog_find(gen, "LOADS_LOCAL_DRAM")->flags & ADDRESS;
	for (int method = 0; method < NR_COUNTING_METHODS; method++)
		if (is_method_applicable(check, method))
			measure_by_counting(&check->measurements[method], &check->set, gen,
					    methods[method].aliases);
	for (int delivery = 0; delivery < NR_DELIVERIES; delivery++)
		measure_delivery(check, delivery);
	measure_with_reschedules(&check->rescheduled, &check->set, &check->preflight);

	/* Nehalem's retired events are documented to count modified lines as DRAM. */
	if (gen->bit == NHM)
		for (enum load_source source = 0; source < NR_LOAD_SOURCES; source++)
			check->measurements[METHOD_RETIRED].shares[WORKLOAD_MODIFIED][source] = NAN;
}

static struct check_row *add_row(struct check_state *check, const char *workload,
				 const char *counter, enum check_result result)
{
	struct check_row *row = &check->rows[check->nr_rows++];

	*row = (struct check_row){ workload, counter, { NAN, NAN, NAN }, result };
	return row;
}

/* An excess at a wrong source is more informative than a deficit, so it sets failed_source. */
static void evaluate_row(struct check_row *row, enum workload workload)
{
	enum load_source expected = workloads[workload].expected_source;
	double min_share = workload == WORKLOAD_SHARED ? MIN_SHARED_SHARE : MIN_CORRECT_SHARE;

	row->result = CHECK_PASSED;
	row->failed_source = expected;
	if (row->shares[expected] < min_share || row->shares[expected] > MAX_CORRECT_SHARE)
		row->result = CHECK_FAILED;
	for (enum load_source source = 0; source < NR_LOAD_SOURCES; source++) {
		if (source != expected && row->shares[source] > MAX_WRONG_SHARE) {
			row->result = CHECK_FAILED;
			row->failed_source = source;
		}
	}
}

static void add_method_row(struct check_state *check, enum workload workload, int method)
{
	const struct measurement *measurement = &check->measurements[method];
	bool has_shares = !isnan(measurement->shares[workload][LOAD_LOCAL]);
	struct check_row *row;

	/* A counting method that succeeded without shares does not apply to @workload. */
	if (method < NR_COUNTING_METHODS && !has_shares && !*measurement->error)
		return;
	row = add_row(check, workloads[workload].name, methods[method].name, CHECK_NOT_MEASURED);
	check->method_rows[method][workload] = row;
	if (*measurement->error || !has_shares)
		return;
	memcpy(row->shares, measurement->shares[workload], sizeof(row->shares));
	evaluate_row(row, workload);
}

static void add_workload_rows(struct check_state *check, enum workload workload)
{
	struct check_row *row =
		add_row(check, workloads[workload].name, "expected", CHECK_REFERENCE);

	for (enum load_source source = 0; source < NR_LOAD_SOURCES; source++)
		row->shares[source] = source == workloads[workload].expected_source;
	for (int method = 0; method < NR_METHODS; method++)
		if (is_method_applicable(check, method))
			add_method_row(check, workload, method);
}

/*
 * Adds a row with the fraction of the local and the remote workload's loads that @measurement
 * accounts for, at any source.
 */
static struct check_row *add_total_row(struct check_state *check, const char *name,
				       const struct measurement *measurement, bool is_counted)
{
	unsigned int count = MIN(workload_set_get_count(&check->set), WORKLOAD_REMOTE + 1);
	struct check_row *row = add_row(check, "totals", name, CHECK_NOT_MEASURED);

	if (*measurement->error)
		return row;
	row->result = CHECK_REFERENCE;
	for (enum workload workload = 0; workload < count; workload++) {
		const double *shares = measurement->shares[workload];
		double *total = &row->shares[workloads[workload].expected_source];

		if (is_counted)
			*total = shares[LOAD_LOCAL] + shares[LOAD_REMOTE];
		else
			*total = measurement->period_sums[workload] /
				 workload_get_load_count(workload);
	}
	return row;
}

static struct check_row *add_sampled_total_row(struct check_state *check, const char *name,
					       const struct measurement *measurement,
					       const struct check_row *reference)
{
	double tolerance = check->has_totals ? DRAM_TOLERANCE : LATENCY_TOLERANCE;
	struct check_row *row = add_total_row(check, name, measurement, false);

	if (row->result == CHECK_NOT_MEASURED || reference->result == CHECK_NOT_MEASURED) {
		row->result = CHECK_NOT_MEASURED;
		return row;
	}
	row->result = CHECK_PASSED;
	for (enum load_source source = 0; source < NR_LOAD_SOURCES; source++)
		if (fabs(row->shares[source] - reference->shares[source]) >
		    reference->shares[source] * tolerance)
			row->result = CHECK_FAILED;
	return row;
}

/*
 * Batch drain resets the PEBS buffer while the PMU is enabled, so it might lose or repeat records.
 * Load latency cannot be counted without sampling, so its reference is interrupt delivery.
 */
static void add_total_rows(struct check_state *check)
{
	const struct measurement *by_interrupt = &check->reported[BY_INTERRUPT];
	const struct check_row *reference;

	if (check->has_totals)
		reference = add_total_row(check, "plain count",
					  &check->measurements[METHOD_RETIRED], true);
	else
		reference = add_total_row(check, "sampled, interrupt", by_interrupt, false);
	check->total_rows[BY_BATCH] = add_sampled_total_row(check, "sampled, batch",
							    &check->reported[BY_BATCH], reference);
	if (check->has_totals)
		check->total_rows[BY_INTERRUPT] =
			add_sampled_total_row(check, "sampled, interrupt", by_interrupt, reference);
	check->rescheduled_row = add_sampled_total_row(check, "sampled, rescheduled",
						       &check->rescheduled, reference);
}

static void fill_check_row(const void *rows, size_t index, struct cell *cell)
{
	static const char *const result_names[] = { "ok", "WRONG", "not measured", NULL };
	const struct check_row *row = (const struct check_row *)rows + index;

	*cell++ = cell_text(row->workload);
	*cell++ = cell_text(row->counter);
	for (enum load_source source = 0; source < NR_LOAD_SOURCES; source++) {
		double share = row->shares[source];

		*cell++ = cell_if(!isnan(share), cell_hundredths(lround(share * 1e4)));
	}
	*cell = cell_text(result_names[row->result]);
}

#define VALUE_TEXT_MAX 64

/* Copies the rest of the first line of @path that starts with @prefix. Returns @value. */
static const char *read_line_value(const char *path, const char *prefix, char value[VALUE_TEXT_MAX])
{
	struct line_reader reader;

	line_reader_open(&reader, path);
	snprintf(value, VALUE_TEXT_MAX, "%s", line_reader_find(&reader, prefix) ?: "unknown");
	line_reader_close(&reader);
	return value;
}

static void print_heading(const struct check_state *check)
{
	const struct cpuid_info *cpu = &check->preflight.cpu;
	const struct workload_set *set = &check->set;
	char value[VALUE_TEXT_MAX];
	struct utsname system;

	uname(&system);
	print_wrapped("memhop", "%s, on Linux %s", MEMHOP_VERSION, system.release);
	print_wrapped("CPU", "%s: %s", check->preflight.gen->name, cpu->brand);
	print_wrapped("", "family %u, model %u, stepping %u, microcode %s", cpu->family, cpu->model,
		      cpu->stepping, read_line_value("/proc/cpuinfo", "microcode\t: ", value));
	print_wrapped("Machine", "%d nodes with memory, %s, SMT %s, %s%s",
		      topology_count_memory_nodes(),
		      has_sub_numa_clusters() ? "with sub-NUMA clusters" : "no sub-NUMA clusters",
		      read_line_value("/sys/devices/system/cpu/smt/control", "", value),
		      cpu->hypervisor ? "a guest of " : "bare metal", cpu->hypervisor ?: "");
	if (set->remote.cpu >= 0)
		print_wrapped("Workloads",
			      "loads on CPU %d of node %d; the other socket is CPU %d of node %d",
			      set->local.cpu, set->local.node, set->remote.cpu, set->remote.node);
	else
		print_wrapped("Workloads", "loads on CPU %d of node %d", set->local.cpu,
			      set->local.node);
	puts("\nThe share of each workload's loads that each counter attributes to each source:");
	fflush(stdout);
}

/* With CSV or JSON on standard output, findings go to standard error. */
PRINTF(2)
static void print_finding(const char *label, const char *text_format, ...)
{
	char text[1024];
	va_list arguments;

	va_start(arguments, text_format);
	vsnprintf(text, sizeof(text), text_format, arguments);
	va_end(arguments);
	if (format == FORMAT_TABLE)
		print_wrapped(label, "%s", text);
	else
		print_diagnostic("%s: %s", label, text);
}

static void print_failed_row(const struct check_state *check, int method, enum workload workload)
{
	static const char *const source_names[NR_LOAD_SOURCES] = {
		"local DRAM", "remote DRAM", "modified in another socket"
	};
	const struct check_row *row = check->method_rows[method][workload];
	const char *alias = methods[method].aliases[row->failed_source];
	const struct event_desc *desc = alias ? catalog_find(check->preflight.gen, alias) : NULL;
	const char *advice = methods[method].advice;
	char event_name[128] = "";

	if (desc)
		snprintf(event_name, sizeof(event_name), " (%s)", get_event_desc_name(desc));
	if (row->failed_source == LOAD_REMOTE_HITM || workload == WORKLOAD_MODIFIED)
		advice = "memhop cannot correct this; please report it.";
	print_finding("Wrong", "%s%s: %.0f%% of the %s counted as %s. %s", row->counter, event_name,
		      100 * row->shares[row->failed_source], workloads[workload].description,
		      source_names[row->failed_source], advice);
}

/* Prints one line for all methods that have the same error, when @method is the first of them. */
static void print_method_error(const struct check_state *check, int method)
{
	const char *error = check->measurements[method].error;
	char names[256], *end = names;

	for (int other = 0; other < NR_METHODS; other++) {
		if (strcmp(check->measurements[other].error, error) != 0)
			continue;
		if (other < method)
			return;
		if (other > method)
			end = stpcpy(end, "; ");
		end = stpcpy(end, methods[other].name);
	}
	print_finding("Untested", "%s: %s", names, error);
}

static bool has_result(const struct check_row *row, enum check_result result)
{
	return row && row->result == result;
}

static void print_method_findings(const struct check_state *check, int method)
{
	if (*check->measurements[method].error) {
		print_method_error(check, method);
		return;
	}
	for (enum workload workload = 0; workload < NR_WORKLOADS; workload++) {
		const struct check_row *row = check->method_rows[method][workload];

		if (has_result(row, CHECK_FAILED))
			print_failed_row(check, method, workload);
		if (has_result(row, CHECK_NOT_MEASURED))
			print_finding("Untested", "%s: too few samples of the %s workload",
				      methods[method].name, workloads[workload].name);
	}
}

static void print_total_findings(const struct check_state *check)
{
	const char *reference = check->has_totals ? "the plain count" : "those by interrupt";
	const char *rescheduled_error = check->rescheduled.error;
	const char *batch_advice = REPORT_BUG;

	if (!check->has_totals || has_result(check->total_rows[BY_INTERRUPT], CHECK_PASSED))
		batch_advice = "Use --delivery interrupt, and please report this.";
	if (has_result(check->total_rows[BY_BATCH], CHECK_FAILED))
		print_finding("Wrong", "batch delivery: its samples do not sum to %s. %s",
			      reference, batch_advice);
	if (has_result(check->total_rows[BY_INTERRUPT], CHECK_FAILED))
		print_finding("Wrong", "interrupt delivery: its samples do not sum to %s. %s",
			      reference, REPORT_BUG);
	if (has_result(check->rescheduled_row, CHECK_FAILED))
		print_finding("Wrong",
			      "the estimates are wrong while perf reschedules the counters, as it does with per-cgroup events. %s",
			      REPORT_BUG);
	if (*rescheduled_error && strcmp(rescheduled_error, check->reported[BY_BATCH].error) != 0)
		print_finding("Untested", "%s", rescheduled_error);
}

static bool has_any_result(const struct check_state *check, enum check_result result)
{
	for (size_t i = 0; i < check->nr_rows; i++)
		if (check->rows[i].result == result)
			return true;
	return false;
}

/* Returns the exit status. */
static int print_results(const struct check_state *check)
{
	struct table table = {
		.nr_rows = check->nr_rows, .fill_row = fill_check_row, .source = check->rows
	};
	bool is_complete = check->set.remote.cpu >= 0 && !has_any_result(check, CHECK_NOT_MEASURED);
	bool has_failed = has_any_result(check, CHECK_FAILED);
	const char *summary = "All counters are correct.";

	table_add_columns(&table, COLUMN_NAMES("workload", "counter", "local_pct", "remote_pct",
					       "remote_modified_pct", "verdict"));
	if (table_print(&table, format))
		return report_last_error(EXIT_FAILURE);
	if (format == FORMAT_TABLE)
		putchar('\n');
	for (int method = 0; method < NR_METHODS; method++)
		print_method_findings(check, method);
	print_total_findings(check);
	if (check->set.remote.cpu < 0)
		print_finding("Untested", "remote, shared and modified loads need a CPU and memory on a second socket");

	if (has_failed)
		summary = "Some counters are wrong.";
	else if (!is_complete)
		summary = "The tests that ran have passed, but some could not run.";
	if (format == FORMAT_TABLE)
		print_wrapped("Result", "%s", summary);
	return is_complete && !has_failed ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run_check(int argc, char **argv)
{
	struct check_state check = { 0 };

	if (argc) {
		print_diagnostic("check takes no arguments");
		return EXIT_USAGE;
	}
	preflight_init(&check.preflight);
	if (check_pmu(&check.preflight) || check_cpu(&check.preflight) ||
	    workload_set_init(&check.set))
		return report_last_error(EXIT_FAILURE);
	if (format == FORMAT_TABLE)
		print_heading(&check);
	measure_all_methods(&check);
	for (enum workload workload = 0; workload < workload_set_get_count(&check.set); workload++)
		add_workload_rows(&check, workload);
	add_total_rows(&check);
	return print_results(&check);
}

const struct command check_command = {
	.name = "check",
	.purpose = "validate this machine's counters on workloads with known data sources",
	.synopsis = { "[OPTION]..." },
	.description = "Runs for a few seconds on one CPU of each of two sockets, and prints a report that can be pasted into a bug report. The exit status is 0 only if every test ran and passed.",
	.option_table = option_table,
	.run = run_check,
};
