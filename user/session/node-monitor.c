// SPDX-License-Identifier: GPL-2.0-only
#include "core/metadata.h"
#include "output/escape.h"
#include "session/node-monitor.h"

#define CHECK_INTERVAL_NS (10 * NS_PER_SECOND)

static int check_nodes_counted(struct node_monitor *monitor, struct stream *stream, bool warn)
{
	int node = generation_find_uncounted_node(monitor->gen);

	monitor->next_check_ns = now_ns() + CHECK_INTERVAL_NS;
	if (node == NO_NODE)
		return 0;
	monitor->gen = NULL;
	if (warn)
		print_diagnostic("node %d was added and has no CPUs; this session's DRAM events do not count CXL or persistent memory",
				 node);
	if (json_object_set_new(stream->metadata, "omits_memory", json_boolean(true)))
		return set_error(ENOMEM, "out of memory");
	return 0;
}

int node_monitor_start(struct node_monitor *monitor, const struct generation *gen,
		       struct stream *stream)
{
	monitor->gen = metadata_has_mode(stream, "dram") ? gen : NULL;
	return monitor->gen ? check_nodes_counted(monitor, stream, false) : 0;
}

int node_monitor_update(struct node_monitor *monitor, struct stream *stream, enum stream_step step)
{
	if (!monitor->gen || (step != STREAM_ROUND && step != STREAM_END))
		return 0;
	if (step == STREAM_ROUND && now_ns() < monitor->next_check_ns)
		return 0;
	return check_nodes_counted(monitor, stream, true);
}
