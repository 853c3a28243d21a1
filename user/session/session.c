// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>

#include "core/build-id.h"
#include "output/escape.h"
#include "session/cpu-coverage.h"
#include "session/session.h"

/* If samples arrive without a pause, the clock and the signals are checked this often. */
#define STEPS_PER_WAIT		64
/* A traced program causes no wakeup when it writes an allocation record. */
#define ALLOC_POLL_INTERVAL_NS	(NS_PER_SECOND / 10)

struct step_dispatcher {
	struct session *session;
	step_handler_fn handler;
	void *context;
};

void session_init(struct session *session, char **command)
{
	session->command = command;
	collector_init(&session->collector);
}

int session_prepare(struct session *session, bool stdout_reserved)
{
	struct preflight *preflight = &session->preflight;

	preflight_init(preflight);
	if (check_pmu(preflight) || check_cpu(preflight) || check_pebs(preflight) ||
	    check_privilege(preflight) ||
	    event_selection_resolve(&session->events, preflight->gen, &session->request.events) ||
	    check_module(preflight))
		return -1;
	if (!*session->command)
		return 0;
	if (session->trace_allocs && alloc_reader_open(&session->collector.alloc_events.reader))
		return -1;
	if (child_prepare(&session->child, session->command, stdout_reserved))
		return -1;
	target_add_command(&session->request.target, &session->target_spec, session->command,
			   session->child.pid);
	return 0;
}

static int set_stream_metadata(struct session *session, uint64_t start_ns)
{
	json_t *metadata = preflight_get_metadata(&session->preflight, &session->request);
	struct escaped_text target_name;

	session->stream->metadata = metadata;
	escape_text(&target_name, target_get_name(&session->target_spec));
	if (json_object_set_new(metadata, "target", json_string(target_name.bytes)) ||
	    json_object_set_new(metadata, "start_ns", json_integer((json_int_t)start_ns)) ||
	    json_object_set_new(metadata, "kernel_mode", json_boolean(session->request.kernel)) ||
	    json_object_set_new(metadata, "allocs", json_boolean(session->trace_allocs)))
		return set_error(ENOMEM, "out of memory");
	return cpu_coverage_describe(metadata, &session->request.target);
}

/* The store event, which comes last, is optional: a failed request is repeated without it. */
static struct stream *start_sampling(struct request *request)
{
	struct stream *stream = preflight_start_stream(request);
	struct event_set *events = &request->events;

	if (stream || get_error_code() == EBUSY || !events->list[events->count - 1].store)
		return stream;
	events->count--;
	stream = preflight_start_stream(request);
	if (stream)
		print_diagnostic("the kernel rejects this CPU's event for stores; sampling loads only");
	return stream;
}

/* A reader that joins a session inherits its tuning, where the user would expect the defaults. */
static void warn_inherited_tuning(const struct tuning *requested, const struct tuning *effective)
{
	bool inherits_rate = !requested->rate && !requested->period &&
			     effective->rate != MEMHOP_DEFAULT_RATE;
	bool inherits_budget = !requested->budget && effective->budget != MEMHOP_DEFAULT_BUDGET;

	if (effective->budget && (inherits_rate || inherits_budget))
		print_diagnostic("sampling beside %s, at its rate and budget; 'memhop tune' changes them",
				 describe_session_owner() ?: "another reader");
}

int session_start(struct session *session)
{
	const struct tuning requested_tuning = session->request.tuning;
	struct sideband_collector *collector = &session->collector;
	const struct target *target = &session->request.target;
	uint64_t start_ns;

	if (event_loop_init(&session->loop, &session->child))
		return -1;
	if (session->trace_allocs &&
	    alloc_events_open(&collector->alloc_events, &collector->identifier, target,
			      session->child.pid))
		return -1;
	session->request.mappings = !session->skip_mappings;
	if (session->is_recording)
		session->request.decoding = DECODE_NOTHING;
	session->request.coalesce |= session->is_recording && !session->trace_allocs;
	start_ns = now_ns();
	session->stream = start_sampling(&session->request);
	if (!session->stream || set_stream_metadata(session, start_ns) ||
	    node_monitor_start(&session->nodes, session->preflight.gen, session->stream))
		return -1;
	if (session->is_recording && scheduling_monitor_start(&session->scheduling))
		return -1;
	if (event_loop_add_stream(&session->loop, session->stream, target))
		return -1;
	if (!session->quiet)
		warn_inherited_tuning(&requested_tuning, &session->request.tuning);
	if (session->request.mappings) {
		session->loop.stream_fd = collector_attach(collector, session->stream);
		if (session->loop.stream_fd < 0)
			return -1;
	}
	session->loop.deadline_ns = session->duration_ns ? now_ns() + session->duration_ns : 0;
	return 0;
}

int session_release(struct session *session)
{
	if (*session->command && child_release(&session->child, *session->command))
		return -1;
	session->started = true;
	if (check_nodes(&session->preflight))
		print_diagnostic("%s", get_error_message());
	return 0;
}

static void warn_counter_conflicts(struct session *session)
{
	static const char *const warnings[MEMHOP_COUNTS] = {
		[MEMHOP_SLICE_LOSSES] =
			"other pinned perf events took the counters; sampling resumes when they are free",
		[MEMHOP_LAPSES] = "no counter is free for stores; sampling loads only until one is",
		[MEMHOP_RIVALS] =
			"a perf load-latency event gets no samples while this session holds the threshold or its counter",
	};

	for (unsigned int counter = 0; counter < MEMHOP_COUNTS; counter++) {
		uint64_t bit = 1ULL << counter;

		if (!warnings[counter] || (session->warned_mask & bit) ||
		    !stream_sum_counter(session->stream, counter))
			continue;
		print_diagnostic("%s", warnings[counter]);
		session->warned_mask |= bit;
	}
}

static step_reader_fn get_step_reader(const struct session *session)
{
	return session->is_recording ? stream_next_unclassified : stream_next;
}

static int dispatch_step(void *context, enum stream_step step)
{
	const struct step_dispatcher *dispatcher = context;
	struct session *session = dispatcher->session;

	if (scheduling_monitor_update(&session->scheduling, session->stream, step) ||
	    node_monitor_update(&session->nodes, session->stream, step) ||
	    dispatcher->handler(dispatcher->context, step))
		return -1;
	if (step == STREAM_ROUND)
		warn_counter_conflicts(session);
	return 0;
}

/* Dispatches the steps that have arrived, and returns the last one. */
static enum stream_step dispatch_pending_steps(struct step_dispatcher *dispatcher)
{
	const struct session *session = dispatcher->session;
	step_reader_fn read_step = get_step_reader(session);

	for (int step_count = 1;; step_count++) {
		enum stream_step step = read_step(session->stream);

		if (step == STREAM_ERROR || dispatch_step(dispatcher, step))
			return STREAM_ERROR;
		if (step != STREAM_SAMPLES)
			return step;
		if (step_count >= STEPS_PER_WAIT && !live_has_buffered_records(session->stream))
			return step;
	}
}

int session_run(struct session *session, step_handler_fn handler, void *context)
{
	struct step_dispatcher dispatcher = { session, handler, context };

	while (!session->loop.done) {
		enum stream_step step;

		if (session->trace_allocs)
			session->loop.wakeup_ns = now_ns() + ALLOC_POLL_INTERVAL_NS;
		if (event_loop_wait(&session->loop))
			return -1;
		step = dispatch_pending_steps(&dispatcher);
		if (step == STREAM_ERROR)
			return -1;
		if (step == STREAM_END)
			return live_check_end(session->stream);
	}
	return live_drain(session->stream, get_step_reader(session), dispatch_step, &dispatcher);
}

void session_store_kallsyms(struct session *session)
{
	char name[KALLSYMS_NAME_SIZE];

	format_kallsyms_copy_name(session->stream->metadata, name);
	binary_store_add_kallsyms(&session->collector.store, name);
}

int session_finish(struct session *session, bool failed)
{
	struct child *child = &session->child;

	stream_close(session->stream);
	session->stream = NULL;
	scheduling_monitor_free(&session->scheduling);
	collector_close(&session->collector);
	if (!session->started) {
		/* 126 or 127, if it was the exec that failed. */
		int status = child->exit_status ?: EXIT_FAILURE;

		child_reap(child, true);
		return status;
	}

	/* The command is the user's workload, so the end of the session never terminates it. */
	if (!session->quiet && session->loop.timed_out && !child_reap(child, false))
		print_diagnostic("sampling has ended; waiting for the command to end");
	event_loop_wait_for_child(&session->loop);
	if (child->exit_status)
		return child->exit_status;
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
