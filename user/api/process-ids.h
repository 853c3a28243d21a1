/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The values of memhop_access.process. They are never reused, although a live session removes
 * exited processes from its table, and so changes the indices of the others.
 */
#ifndef MEMHOP_API_PROCESS_IDS_H
#define MEMHOP_API_PROCESS_IDS_H

#include "migrate/process.h"

/* Starts zeroed. */
struct process_ids {
	struct process_id {
		uint32_t id;
		bool has_exited;	/* at the last sweep */
	} *list;			/* by the index in the table, and so in ascending order */
	size_t count, capacity;
	size_t swept_count, live_count;	/* after the last sweep */
	uint32_t next_id;
};

/* Assigns ids to the processes that were added to @table. */
int process_ids_sync(struct process_ids *ids, const struct process_table *table);

/* Returns the index in the table of the process with @id, or NO_PROCESS. */
uint32_t process_ids_find(const struct process_ids *ids, uint32_t id);

/* Removes exited processes from both, if the table has grown enough since the last sweep. */
int process_ids_sweep(struct process_ids *ids, struct process_table *table);

#endif
