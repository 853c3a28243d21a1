/* SPDX-License-Identifier: GPL-2.0-only */
/* A sampling session from its preflight checks to the exit status of its command. */
#ifndef MEMHOP_SESSION_SESSION_H
#define MEMHOP_SESSION_SESSION_H

#include "session/event-loop.h"
#include "session/events.h"
#include "session/node-monitor.h"
#include "session/preflight.h"
#include "session/scheduling-monitor.h"
#include "session/target.h"
#include "sideband/collector.h"

struct session {
	/* Configuration. */
	struct request request;
	struct target_spec target_spec;
	struct event_selection events;
	uint64_t duration_ns;	/* 0: unlimited */
	bool quiet;
	bool is_recording;	/* the samples are only stored, so they are not decoded */
	bool skip_mappings;	/* no side-band records are collected */
	bool trace_allocs;

	/* State. */
	char **command;
	struct preflight preflight;
	struct child child;
	struct event_loop loop;
	struct sideband_collector collector;
	struct scheduling_monitor scheduling;	/* started only if @is_recording */
	struct node_monitor nodes;
	struct stream *stream;
	bool started;		/* session_release() has succeeded */
	uint64_t warned_mask;	/* a bit for each enum memhop_count that has been warned of */
};

/* @command is the NULL-terminated argument list of the command to run, and may be empty. */
void session_init(struct session *session, char **command);

/*
 * Call these in this order. The first checks the machine and forks, the second starts sampling,
 * and the third executes the command. Until that succeeds, nothing has happened that a user sees.
 * @stdout_reserved redirects the command's standard output to standard error.
 */
int session_prepare(struct session *session, bool stdout_reserved);
int session_start(struct session *session);
int session_release(struct session *session);

/*
 * Calls @handler for every step of the stream, until its end. Each wakeup of the event loop gives
 * at least a STREAM_WAIT, so that @handler can act on the loop's input_fd and wakeup_ns.
 */
int session_run(struct session *session, step_handler_fn handler, void *context);

/* Copies the kernel's symbols to the binary store of the recording. */
void session_store_kallsyms(struct session *session);

/* Closes the stream, waits for the command, and returns the exit status. */
int session_finish(struct session *session, bool failed);

#endif
