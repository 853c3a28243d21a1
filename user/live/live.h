/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A sampling session, as a stream. */
#ifndef MEMHOP_LIVE_LIVE_H
#define MEMHOP_LIVE_LIVE_H

#include "live/records.h"

struct session_info {
	struct tuning tuning;
	uint32_t reader_pids[MEMHOP_MAX_READERS];	/* oldest first */
	unsigned int nr_readers;
};

/* stream_next() or stream_next_unclassified(). */
typedef enum stream_step (*step_reader_fn)(struct stream *stream);
/* Returns 0, or -1 with the error set. */
typedef int (*step_handler_fn)(void *context, enum stream_step step);

/*
 * Starts a session, or joins the one that is running. The error code, and errno, are those of
 * netlink_open() or of the module.
 */
struct stream *live_start(const struct request *request);

/* Readable when the stream has another step. */
int live_get_fd(struct stream *stream);

/* True if part of a message is unread. That does not make the descriptor readable. */
bool live_has_buffered_records(const struct stream *stream);

void live_set_mapping_handler(struct stream *stream, struct mapping_handler *handler);

/* The rows of each STREAM_SAMPLES step. The address is constant. */
const struct row_spans *live_get_spans(const struct stream *stream);

/* Stops sampling, if it has not stopped. The stream then reaches its end without STREAM_WAIT. */
void live_stop(struct stream *stream);

/* Call it at STREAM_END. Fails with ENODEV if the module was unloaded during the session. */
int live_check_end(const struct stream *stream);

/*
 * Calls live_stop(), passes each remaining step including STREAM_END to @handler, which may be
 * NULL, and returns live_check_end().
 */
int live_drain(struct stream *stream, step_reader_fn read_step, step_handler_fn handler,
	       void *context);

/* Removes every task except each CPU's last one, and assigns new indices to those. */
int live_prune_tasks(struct stream *stream);

/* These apply to the running session, of which the caller need not be a reader. */
int live_tune(const struct tuning *tuning);
int live_get_session_info(struct session_info *info);

#endif
