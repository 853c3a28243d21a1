// SPDX-License-Identifier: GPL-2.0-only
#include "core/address-space.h"

#include "kselftest_harness.h"
#include "seeded-random.h"

#define PID		100
#define CHILD_PID	101
#define START		0x100000
#define END		0x200000

/* Applies a record with the given fields to the fixture. */
#define APPLY(...) ASSERT_EQ(0, address_spaces_apply(&self->spaces, &(struct sideband_record){ \
	.size = sizeof(struct sideband_record), __VA_ARGS__ }))

/* Maps [START, END). The inode identifies the mapping in assertions. */
#define MAP_INODE(process, time_ns, number) APPLY(.kind = SIDEBAND_MMAP, .pid = (process), \
	.time = (time_ns), .inode = (number), .start = START, .end = END)

FIXTURE(address_space) {
	struct address_spaces spaces;
};

FIXTURE_SETUP(address_space)
{
	address_spaces_init(&self->spaces);
}

FIXTURE_TEARDOWN(address_space)
{
	address_spaces_clear(&self->spaces);
}

/* Returns the inode of the mapping at START, or 0. */
static uint64_t find_inode(const struct address_spaces *spaces, uint32_t pid, uint64_t time)
{
	const struct region *region =
		address_spaces_find_uncached(spaces, LAYER_MAPS, pid, time, START);

	return region ? region->record.inode : 0;
}

static struct region *find_block(const struct address_spaces *spaces, uint64_t time, uint64_t addr)
{
	return address_spaces_find_uncached(spaces, LAYER_ALLOCS, PID, time, addr);
}

TEST_F(address_space, lookup_finds_the_mapping_of_its_time)
{
	MAP_INODE(PID, 10, 1);
	MAP_INODE(PID, 20, 2);
	EXPECT_EQ(0, find_inode(&self->spaces, PID, 9));
	EXPECT_EQ(1, find_inode(&self->spaces, PID, 10));
	EXPECT_EQ(1, find_inode(&self->spaces, PID, 19));
	EXPECT_EQ(2, find_inode(&self->spaces, PID, 20));
	EXPECT_EQ(0, find_inode(&self->spaces, CHILD_PID, 20));
}

TEST_F(address_space, cached_lookup_equals_uncached_lookup)
{
	static const uint64_t addrs[] = { START - 1, START, END - 1, END };
	const struct address_spaces *spaces = &self->spaces;
	struct lookup_cache cache = { 0 };

	MAP_INODE(PID, 1, 1);
	MAP_INODE(CHILD_PID, 2, 2);
	MAP_INODE(PID, 3, 3);
	/* Every ordered pair of the 32 queries, so that each follows each other in the cache. */
	for (unsigned int i = 0; i < 2 * 32 * 32; i++) {
		unsigned int query = i % 2 ? i / 2 % 32 : i / 2 / 32;
		uint64_t addr = addrs[query % 4], time = query / 4 % 4;
		uint32_t pid = PID + query / 16;

		ASSERT_EQ(address_spaces_find_uncached(spaces, LAYER_MAPS, pid, time, addr),
			  address_spaces_find(spaces, &cache, LAYER_MAPS, pid, time, addr));
	}
}

TEST_F(address_space, fork_copies_the_mappings_and_exec_clears_them)
{
	MAP_INODE(PID, 10, 1);
	APPLY(.kind = SIDEBAND_FORK, .pid = CHILD_PID, .tid = PID, .time = 20);
	MAP_INODE(PID, 30, 2);
	EXPECT_EQ(1, find_inode(&self->spaces, CHILD_PID, 30));
	EXPECT_TRUE(address_spaces_is_forked(&self->spaces, CHILD_PID));

	APPLY(.kind = SIDEBAND_EXEC, .pid = CHILD_PID, .time = 40);
	EXPECT_EQ(1, find_inode(&self->spaces, CHILD_PID, 39));
	EXPECT_EQ(0, find_inode(&self->spaces, CHILD_PID, 40));
	EXPECT_EQ(2, find_inode(&self->spaces, PID, 40));
	EXPECT_FALSE(address_spaces_is_forked(&self->spaces, CHILD_PID));
}

TEST_F(address_space, reused_pid_with_an_unknown_parent_starts_empty)
{
	MAP_INODE(CHILD_PID, 10, 1);
	APPLY(.kind = SIDEBAND_FORK, .pid = CHILD_PID, .tid = PID, .time = 20);
	EXPECT_EQ(1, find_inode(&self->spaces, CHILD_PID, 19));
	EXPECT_EQ(0, find_inode(&self->spaces, CHILD_PID, 20));
}

TEST_F(address_space, prune_retains_the_mapping_at_the_watermark)
{
	for (uint64_t inode = 1; inode <= 10; inode++)
		MAP_INODE(PID, 10 * inode, inode);
	address_spaces_prune(&self->spaces, 85);
	EXPECT_EQ(2, self->spaces.history.count);
	EXPECT_EQ(8, find_inode(&self->spaces, PID, 85));
}

#define MODEL_ADDRESSES	64
#define MODEL_TIMES	3000

/* Each time has one mapping or removal. Lookups cover the 300 times after the watermark. */
TEST_F(address_space, past_lookups_match_an_array)
{
	static uint16_t inodes[MODEL_TIMES][MODEL_ADDRESSES];
	uint64_t state = 1;

	for (uint64_t time = 1; time < MODEL_TIMES; time++) {
		uint64_t start = random_below(&state, MODEL_ADDRESSES);
		uint64_t size = 1 + random_below(&state, 1 << random_below(&state, 6));
		uint64_t inode = random_below(&state, 4) ? time : 0;
		uint64_t watermark = time - MIN(time, 300);
		struct lookup_cache cache = { 0 };

		APPLY(.kind = inode ? SIDEBAND_MMAP : SIDEBAND_UNMAP, .pid = PID, .time = time,
		      .inode = inode, .start = start, .end = start + size);
		for (uint64_t addr = 0; addr < MODEL_ADDRESSES; addr++)
			inodes[time][addr] = addr - start < size ? inode : inodes[time - 1][addr];
		ASSERT_EQ(0, address_spaces_prune(&self->spaces, watermark));
		for (int i = 0; i < 200; i++) {
			uint64_t past = watermark + random_below(&state, time - watermark + 1);
			uint64_t addr = random_below(&state, MODEL_ADDRESSES);
			const struct region *region;

			region = address_spaces_find(&self->spaces, &cache, LAYER_MAPS, PID, past,
						     addr);
			ASSERT_EQ(inodes[past][addr], region ? region->record.inode : 0);
		}
	}
}

/* With a copy of the tree's path for each change, this would take over 50 MB. */
TEST_F(address_space, mappings_take_constant_space_without_pruning)
{
	for (uint64_t i = 1; i <= 100000; i++)
		APPLY(.kind = SIDEBAND_MMAP, .pid = PID, .time = i, .start = i * 7919 % 100003,
		      .end = i * 7919 % 100003 + 1);
	EXPECT_GT(20 << 20, self->spaces.pool.bytes);
}

TEST_F(address_space, exited_process_is_freed_after_the_watermark)
{
	MAP_INODE(PID, 10, 1);
	APPLY(.kind = SIDEBAND_EXIT, .pid = PID, .time = 20, .end = 30);
	address_spaces_prune(&self->spaces, 30);
	EXPECT_EQ(1, find_inode(&self->spaces, PID, 30));
	address_spaces_prune(&self->spaces, 31);
	EXPECT_EQ(0, self->spaces.version_count);
}

TEST_F(address_space, loss_invalidates_only_its_layer)
{
	MAP_INODE(PID, 10, 1);
	APPLY(.kind = SIDEBAND_ALLOC, .pid = PID, .time = 10, .start = START, .end = END);
	APPLY(.kind = SIDEBAND_MAPS_LOST, .time = 20);
	EXPECT_EQ(1, find_inode(&self->spaces, PID, 19));
	EXPECT_EQ(0, find_inode(&self->spaces, PID, 20));
	EXPECT_NE(NULL, find_block(&self->spaces, 20, START));
}

TEST_F(address_space, free_without_an_end_removes_the_whole_block)
{
	const struct region *block;

	APPLY(.kind = SIDEBAND_ALLOC, .pid = PID, .time = 10, .start = START, .end = END);
	APPLY(.kind = SIDEBAND_FREE, .pid = PID, .time = 20, .start = START);
	block = find_block(&self->spaces, 19, END - 1);
	ASSERT_NE(NULL, block);
	EXPECT_EQ(20, block->freed_at);
	EXPECT_EQ(NULL, find_block(&self->spaces, 20, END - 1));
}

TEST_F(address_space, page_faults_are_counted_against_the_first_touch)
{
	const struct region *block;

	APPLY(.kind = SIDEBAND_ALLOC, .pid = PID, .time = 10, .start = START, .end = END);
	APPLY(.kind = SIDEBAND_PAGE_FAULT, .pid = PID, .tid = 7, .node = 1, .start = START);
	APPLY(.kind = SIDEBAND_PAGE_FAULT, .pid = PID, .tid = 8, .node = 1, .start = START);
	APPLY(.kind = SIDEBAND_PAGE_FAULT, .pid = PID, .tid = 8, .node = 0, .start = START);
	block = find_block(&self->spaces, 10, START);
	ASSERT_NE(NULL, block);
	EXPECT_EQ(3, block->fault_count);
	EXPECT_EQ(7, block->first_tid);
	EXPECT_EQ(1, block->first_tid_faults);
	EXPECT_EQ(2, block->first_node_faults);
}

TEST_F(address_space, mapping_from_proc_applies_to_earlier_samples)
{
	APPLY(.kind = SIDEBAND_MMAP, .pid = PID, .time = 20, .inode = 1, .start = START, .end = END,
	      .flags = MAPS_FROM_PROC);
	EXPECT_EQ(1, find_inode(&self->spaces, PID, 10));
}

TEST_F(address_space, observed_mapping_applies_at_any_time_until_cleared)
{
	MAP_INODE(PID, 10, 1);
	APPLY(.kind = SIDEBAND_OBSERVED, .memory = MEMORY_FILE, .pid = PID, .time = 20, .inode = 2,
	      .start = START, .end = END);
	EXPECT_EQ(2, find_inode(&self->spaces, PID, 15));
	APPLY(.kind = SIDEBAND_OBSERVED);
	EXPECT_EQ(0, find_inode(&self->spaces, PID, 15));
}

TEST_HARNESS_MAIN
