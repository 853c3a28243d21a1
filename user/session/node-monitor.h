/* SPDX-License-Identifier: GPL-2.0-only */
/* Detects a node whose loads the session's events do not count, also one that is added later. */
#ifndef MEMHOP_SESSION_NODE_MONITOR_H
#define MEMHOP_SESSION_NODE_MONITOR_H

#include "cpu/generation.h"

struct node_monitor {
	const struct generation *gen;	/* NULL if the result can no longer change */
	uint64_t next_check_ns;
};

/* Both add "omits_memory" to the metadata of @stream once there is such a node. */
int node_monitor_start(struct node_monitor *monitor, const struct generation *gen,
		       struct stream *stream);
int node_monitor_update(struct node_monitor *monitor, struct stream *stream, enum stream_step step);

#endif
