/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Writes a stream to a recording. */
#ifndef MEMHOP_RECORDING_WRITER_H
#define MEMHOP_RECORDING_WRITER_H

#include "core/row-spans.h"
#include "core/stream.h"
#include "recording/compressor.h"

struct recording_writer;

/* Starts a recording of @stream at the beginning of @fd, which the caller still owns. */
struct recording_writer *recording_writer_open(int fd, const struct stream *stream,
					       enum compression compression);

/* Makes the writer take each step's samples from @spans, and not from the stream. */
void recording_writer_set_spans(struct recording_writer *writer, const struct row_spans *spans);

/* For a non-blocking descriptor. @wait_writable returns 0 when @fd is writable. */
void recording_writer_set_wait(struct recording_writer *writer,
			       int (*wait_writable)(void *context, int fd), void *context);

/* Call with the result of each stream_next(). Each round is written immediately. */
int recording_writer_add_step(struct recording_writer *writer, enum stream_step step);
uint64_t recording_writer_get_size(const struct recording_writer *writer);
void recording_writer_close(struct recording_writer *writer);

#endif
