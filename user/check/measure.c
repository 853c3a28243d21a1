// SPDX-License-Identifier: GPL-2.0-only
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "analysis/record-stats.h"
#include "check/measure.h"
#include "count/counters.h"

/*
 * These periods stay under the kernel's interrupt rate limit. Load latency has the shorter one,
 * because it tags only some loads.
 */
#define DRAM_PERIOD		499
#define LATENCY_PERIOD		199
#define MIN_LATENCY_SAMPLES	20

static void init_target(struct target *target, const struct workload_set *set)
{
	*target = (struct target){ .pids = { getpid() }, .nr_pids = 1, .has_cpus = true };
	setbit(target->cpus, set->local.cpu);
}

static void store_measurement_error(struct measurement *measurement)
{
	snprintf(measurement->error, sizeof(measurement->error), "%s", get_error_message());
}

/* Runs the workloads with @counters, whose element i measures @sources[i]. Empties @counters. */
static int count_group(struct measurement *measurement, const struct workload_set *set,
		       struct counter_set *counters, const enum load_source *sources)
{
	struct target target;
	int result;

	init_target(&target, set);
	result = counters_open(counters,
			       &(struct counter_scope){ .target = &target, .pinned = true });
	for (enum workload workload = 0; workload < workload_set_get_count(set) && !result;
	     workload++) {
		result = counters_read(counters) || workload_run(set, workload) ||
			 counters_read(counters);
		for (unsigned int i = 0; i < counters->count; i++)
			measurement->shares[workload][sources[i]] =
				counters->list[i].count / workload_get_load_count(workload);
	}
	counters_close(counters);
	counters->count = 0;
	return result;
}

static int count_sources(struct measurement *measurement, const struct workload_set *set,
			 const struct generation *gen, const char *const aliases[NR_LOAD_SOURCES])
{
	struct encoding encodings[NR_LOAD_SOURCES];
	struct counter_set counters = { 0 };
	enum load_source sources[NR_LOAD_SOURCES] = { 0 };

	for (enum load_source source = 0; source < NR_LOAD_SOURCES; source++) {
		const struct event_desc *desc = aliases[source] ?
							catalog_find(gen, aliases[source]) :
							NULL;
		struct encoding encoding;
		const char *reason;

		if (!desc)
			continue;
		encoding = catalog_encode(gen, desc);
		reason = counters_get_unsupported_reason(&encoding);
		if (reason)
			return set_error(EOPNOTSUPP, "%s", reason);
		/* If it does not fit in the pending group, measure that and start another. */
		encodings[counters.count] = encoding;
		if (counters.count && !counters_can_schedule(encodings, counters.count + 1) &&
		    count_group(measurement, set, &counters, sources))
			return -1;
		encodings[counters.count] = encoding;
		sources[counters.count] = source;
		counters.list[counters.count] = (struct counter){
			.name = get_event_desc_name(desc),
			.encoding = encoding,
			.is_group_member = counters.count > 0,
		};
		counters.count++;
	}
	return count_group(measurement, set, &counters, sources);
}

void measure_by_counting(struct measurement *measurement, const struct workload_set *set,
			 const struct generation *gen, const char *const aliases[NR_LOAD_SOURCES])
{
	for (enum workload workload = 0; workload < NR_WORKLOADS; workload++)
		for (enum load_source source = 0; source < NR_LOAD_SOURCES; source++)
			measurement->shares[workload][source] = NAN;
	if (count_sources(measurement, set, gen, aliases))
		store_measurement_error(measurement);
}

static void add_sample(struct measurement *measurement, enum workload workload, uint8_t source,
		       uint32_t period)
{
	measurement->period_sums[workload] += period;
	if (source == LEVEL_LOCAL_DRAM)
		measurement->shares[workload][LOAD_LOCAL] += period;
	else if (source == LEVEL_REMOTE_DRAM)
		measurement->shares[workload][LOAD_REMOTE] += period;
	else if (source == (LEVEL_REMOTE_CACHE | SOURCE_MODIFIED))
		measurement->shares[workload][LOAD_REMOTE_HITM] += period;
}

struct drain_context {
	struct sampled_measurements *result;
	const struct workload_set *set;
	const struct stream *stream;
};

static int add_step_samples(void *data, enum stream_step step)
{
	const struct drain_context *context = data;

	for (size_t i = 0; i < context->stream->count; i++) {
		const struct sample *sample = &context->stream->samples[i];
		enum workload workload = workload_find_by_address(context->set, sample->addr);

		if (workload == NR_WORKLOADS)
			continue;
		add_sample(&context->result->reported, workload, sample->source, sample->period);
		add_sample(&context->result->corrected, workload,
			   sample->class | (sample->source & SOURCE_MODIFIED), sample->period);
	}
	return 0;
}

static int collect_samples(struct sampled_measurements *result, const struct workload_set *set,
			   struct stream *stream)
{
	struct drain_context context = { result, set, stream };

	for (enum workload workload = 0; workload < workload_set_get_count(set); workload++)
		if (workload_run(set, workload))
			return -1;
	return live_drain(stream, stream_next, add_step_samples, &context);
}

/* Fails if the session did not run as @request asked, which makes its samples inconclusive. */
static int check_session(const struct request *request, const struct stream *stream,
			 bool needs_totals)
{
	if (stream_sum_counter(stream, MEMHOP_SLICE_LOSSES))
		return set_error(EBUSY, "other pinned perf events took the counters during the test");
	if (needs_totals && stream_sum_counter(stream, MEMHOP_THROTTLES))
		return set_error(EAGAIN, "the kernel throttled the interrupts; raise kernel.perf_event_max_sample_rate");
	if (request->interrupt)
		return 0;
	for (size_t cpu = 0; cpu < stream->nr_cpus; cpu++) {
		unsigned int delivery = stream->cpus[cpu].state.delivery;

		if (delivery)
			return set_error(EOPNOTSUPP, "batch drain is unavailable, because %s",
					 get_delivery_reason(delivery) ?: "the module disabled it");
	}
	return 0;
}

/*
 * Converts sums of periods to shares. With @has_totals, the DRAM events have counted every load
 * from DRAM and no HITM. Otherwise, load latency has sampled an unknown fraction of all loads.
 */
static void normalize_shares(struct measurement *measurement, bool has_totals)
{
	for (enum workload workload = 0; workload < NR_WORKLOADS; workload++) {
		double *shares = measurement->shares[workload];
		double total = measurement->period_sums[workload];

		if (has_totals)
			total = workload_get_load_count(workload);
		else if (total < MIN_LATENCY_SAMPLES * LATENCY_PERIOD)
			total = NAN;
		for (enum load_source source = 0; source < NR_LOAD_SOURCES; source++)
			shares[source] /= total;
		if (has_totals)
			shares[LOAD_REMOTE_HITM] = NAN;
	}
}

static int sample_workloads(struct sampled_measurements *result, const struct workload_set *set,
			    struct preflight *preflight, enum sampling_mode mode, bool interrupt)
{
	struct request request = { .tuning.budget = MEMHOP_MAX_BUDGET, .interrupt = interrupt };
	struct stream *stream;
	bool has_totals;
	int status;

	if (check_pebs(preflight) || check_privilege(preflight) || check_module(preflight) ||
	    generation_select_events(preflight->gen, mode, 0, &request.events))
		return -1;
	has_totals = !strcmp(request.events.mode, "dram");
	request.tuning.period = has_totals ? DRAM_PERIOD : LATENCY_PERIOD;
	init_target(&request.target, set);
	stream = preflight_start_stream(&request);
	if (!stream)
		return -1;
	status = collect_samples(result, set, stream);
	if (!status)
		status = check_session(&request, stream, mode == MODE_DEFAULT);
	stream_close(stream);
	normalize_shares(&result->reported, has_totals);
	normalize_shares(&result->corrected, has_totals);
	return status;
}

struct sampled_measurements measure_by_sampling(const struct workload_set *set,
						struct preflight *preflight,
						enum sampling_mode mode, bool interrupt)
{
	struct sampled_measurements result = { 0 };

	if (sample_workloads(&result, set, preflight, mode, interrupt)) {
		store_measurement_error(&result.reported);
		store_measurement_error(&result.corrected);
	}
	return result;
}

void measure_with_reschedules(struct measurement *reported, const struct workload_set *set,
			      struct preflight *preflight)
{
	struct workload_set rescheduling_set = *set;

	rescheduling_set.reschedule_fd = counters_open_pinned_event(set->local.cpu);
	if (rescheduling_set.reschedule_fd < 0) {
		store_measurement_error(reported);
		return;
	}
	*reported = measure_by_sampling(&rescheduling_set, preflight, MODE_DEFAULT, false).reported;
	close(rescheduling_set.reschedule_fd);
}
