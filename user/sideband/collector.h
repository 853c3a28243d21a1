/* SPDX-License-Identifier: GPL-2.0-only */
/* Adds the mappings, cgroups and allocations behind a live session's samples to its stream. */
#ifndef MEMHOP_SIDEBAND_COLLECTOR_H
#define MEMHOP_SIDEBAND_COLLECTOR_H

#include "live/live.h"
#include "sideband/alloc-events.h"
#include "sideband/mapping-table.h"

struct sideband_collector {
	struct stream_wrapper wrapper;	/* only with @alloc_events */
	struct mapping_handler handler;
	struct stream *stream;
	struct binary_store store;
	struct file_identifier identifier;
	struct alloc_events alloc_events;	/* opened by the caller, for --allocs */
	struct mapping_tables *tables;

	uint64_t epoch;			/* table entries with this epoch are in stream->spaces */
	size_t added_count;		/* mappings since stream->spaces was last cleared */
	bool has_unknown;		/* a sample since the last replacement has no mapping */
};

void collector_init(struct sideband_collector *collector);

/* @stream was started with mappings. Returns the descriptor to poll for it, or -1. */
int collector_attach(struct sideband_collector *collector, struct stream *stream);
void collector_close(struct sideband_collector *collector);

#endif
