/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The definition of struct memhop, the handle of the public library. Not installed. */
#ifndef MEMHOP_API_HANDLE_H
#define MEMHOP_API_HANDLE_H

#include "api/libmemhop.h"
#include "api/process-ids.h"
#include "api/replay.h"
#include "cpu/generation.h"
#include "migrate/memory-kernel.h"
#include "migrate/migrator.h"

/* The data of an epoll event. */
enum { EPOLL_STREAM, EPOLL_PIDFD };

struct move_request {
	struct move page;
	int source_node;
};

struct memhop {
	struct stream *stream;
	json_t *nodes;
	struct topology topology;
	struct memhop_access batch[BATCH_MAX];
	int count;
	bool ended, failed;

	/* Live only. */
	int epoll_fd;		/* of the stream and the pidfds; -1 for a file */
	int *pidfds;
	unsigned int nr_pidfds, nr_alive;
	const struct generation *dram_generation;	/* NULL unless DRAM events are sampled */
	struct move_list moves;
	struct kernel_memory kernel_memory;

	/* Files only. */
	struct replay replay;
	struct hashmap simulated_nodes;	/* from a page to the node of its simulated migration */

	struct process_table processes;
	struct process_ids process_ids;	/* for a file, each equals its index */
	struct hashmap requests;	/* from a page to its pending struct move_request */
	struct migrator migrator;
};

static inline bool handle_is_live(const struct memhop *memhop)
{
	return memhop->epoll_fd >= 0;
}

/* Migrates the pages of @memhop->requests, or for a file simulates that. */
int handle_apply_requests(struct memhop *memhop);

/* Changes @access to reflect the simulated migration of its page, if there was one. */
void handle_simulate_access(const struct memhop *memhop, struct memhop_access *access);

#endif
