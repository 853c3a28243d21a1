// SPDX-License-Identifier: GPL-2.0-only
/* The process numbers of libmemhop in a long live session. */
#include <unistd.h>

#include "api/process-ids.h"

#include "kselftest_harness.h"

/* Above PID_MAX_LIMIT, so no process has it. */
#define UNUSED_PID	5000000
#define EXITED_COUNT	100000

TEST(exited_processes_are_removed_and_live_ones_keep_their_ids)
{
	struct process_table table = { 0 };
	struct process_ids ids = { 0 };
	uint32_t index;

	process_table_init(&table);
	for (uint32_t id = 0; id < EXITED_COUNT; id++) {
		ASSERT_LE(0, process_table_add(&table, id == 7 ? getpid() : UNUSED_PID, id));
		ASSERT_EQ(0, process_ids_sync(&ids, &table));
		ASSERT_EQ(0, process_ids_sweep(&ids, &table));
		ASSERT_EQ(id, ids.list[table.map.count - 1].id);
		ASSERT_GT(3000, table.map.count);
	}
	index = process_ids_find(&ids, 7);
	ASSERT_EQ(0, index);
	EXPECT_EQ(getpid(), process_table_get(&table, index)->pid);
	EXPECT_EQ(NO_PROCESS, process_ids_find(&ids, 8));
}

TEST_HARNESS_MAIN
