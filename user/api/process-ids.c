// SPDX-License-Identifier: LGPL-2.1-or-later
#include <signal.h>
#include <stdlib.h>

#include "api/process-ids.h"

#define MIN_SWEEP_INTERVAL 1024UL	/* in added processes */

int process_ids_sync(struct process_ids *ids, const struct process_table *table)
{
	if (reserve_array(ids->list, ids->capacity, table->map.count))
		return -1;
	while (ids->count < table->map.count) {
		if (ids->next_id == NO_PROCESS)
			return set_error(EOVERFLOW, "the session has sampled %u processes",
					 ids->next_id);
		ids->list[ids->count++] = (struct process_id){ .id = ids->next_id++ };
	}
	return 0;
}

static int compare_ids(const void *id, const void *entry)
{
	return COMPARE(*(const uint32_t *)id, ((const struct process_id *)entry)->id);
}

uint32_t process_ids_find(const struct process_ids *ids, uint32_t id)
{
	const struct process_id *entry = NULL;

	if (ids->count)
		entry = bsearch(&id, ids->list, ids->count, sizeof(*entry), compare_ids);
	return entry ? (uint32_t)(entry - ids->list) : NO_PROCESS;
}

/* A process is removed one sweep after its exit was seen, since its last samples arrive later. */
int process_ids_sweep(struct process_ids *ids, struct process_table *table)
{
	size_t old_count = ids->count;
	uint32_t *new_indices;
	int result;

	if (old_count - ids->swept_count < MAX(ids->live_count, MIN_SWEEP_INTERVAL))
		return 0;
	new_indices = alloc_zeroed(old_count, sizeof(*new_indices));
	if (!new_indices)
		return -1;
	ids->count = 0;
	ids->live_count = 0;
	for (size_t i = 0; i < old_count; i++) {
		struct process *process = process_table_get(table, i);
		struct process_id entry = ids->list[i];

		process->has_exited = entry.has_exited;
		if (entry.has_exited)
			continue;
		/* Unlike a read of /proc, this also works under hidepid. */
		entry.has_exited = kill((pid_t)process->pid, 0) && errno == ESRCH;
		ids->live_count += !entry.has_exited;
		ids->list[ids->count++] = entry;
	}
	ids->swept_count = ids->count;
	result = process_table_remove_exited(table, new_indices);
	free(new_indices);
	return result;
}
