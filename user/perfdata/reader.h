/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A perf.data file, pipe or directory, as a stream. */
#ifndef MEMHOP_PERFDATA_READER_H
#define MEMHOP_PERFDATA_READER_H

#include "core/request.h"
#include "util/input.h"

/*
 * Takes ownership of @input, and leaves it empty. @directory_fd is the perf.data directory whose
 * header is @input, or -1.
 */
struct stream *perf_open(struct input *input, int directory_fd,
			 const struct cpu_model_ops *cpu_ops, struct thread_pool *pool);

#endif
