/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Opens any supported file of samples as a stream. */
#ifndef MEMHOP_RECORDING_OPEN_H
#define MEMHOP_RECORDING_OPEN_H

#include "core/request.h"
#include "util/input.h"

/*
 * @path is a recording, or a perf.data file or directory; "-" is standard input. Corrupt parts are
 * skipped where possible, and described in the stream's integrity_error at STREAM_END.
 */
struct stream *stream_open(const char *path, const struct cpu_model_ops *cpu_ops);

/* The same steps, decoded on @pool, which may be NULL and must outlive the stream. */
struct stream *stream_open_parallel(const char *path, const struct cpu_model_ops *cpu_ops,
				    struct thread_pool *pool);

/* For stream_open(). Takes ownership of @input, and leaves it empty. */
struct stream *recording_open(struct input *input, struct thread_pool *pool);

#endif
