/* SPDX-License-Identifier: GPL-2.0-only */
/* Writes a stream as a perf.data file, with each sample's class as its data source. */
#ifndef MEMHOP_EXPORT_PERFDATA_H
#define MEMHOP_EXPORT_PERFDATA_H

#include <stdio.h>

#include "core/stream.h"

/*
 * Reads @stream to its end. @filter_batch is called after each step, and may remove samples.
 * Returns 1 if a round was too large to write in time order, otherwise 0, or -1.
 */
int perfdata_write(FILE *file, struct stream *stream,
		   void (*filter_batch)(void *context, struct stream *stream), void *context);

#endif
