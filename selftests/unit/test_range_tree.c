// SPDX-License-Identifier: GPL-2.0-only
#include "core/range-tree.h"

#include "kselftest_harness.h"
#include "seeded-random.h"

#define SEED_COUNT	20
#define OPERATION_COUNT	1000
#define ADDRESS_COUNT	200
#define VERSION_COUNT	4

/* A tree with its reference model: the label of the region at each address, or 0. */
struct version {
	struct range_node *tree;
	uint32_t labels[ADDRESS_COUNT];
};

static void count_freed_region(void *count, const struct region *region)
{
	++*(uint32_t *)count;
}

/* Maps [@start, @end) to a new region with @label, or unmaps it if @label is 0. */
static int assign_label(struct range_pool *pool, struct range_node **tree, uint64_t start,
			uint64_t end, uint32_t label)
{
	const struct sideband_record record = { .size = sizeof(record) };
	struct region *region = label ? region_create(pool, &record) : NULL;
	int result;

	if (region)
		region->label = label;
	result = range_tree_assign(pool, tree, start, end, region);
	region_put(pool, region);
	return result;
}

static uint32_t get_label(const struct range_node *node)
{
	return node ? node->region->label : 0;
}

static bool matches_model(const struct version *version)
{
	uint32_t floor_label = 0;

	for (uint64_t addr = 0; addr < ADDRESS_COUNT; addr++) {
		if (version->labels[addr])
			floor_label = version->labels[addr];
		if (get_label(range_tree_find(version->tree, addr)) != version->labels[addr] ||
		    get_label(range_tree_find_floor(version->tree, addr)) != floor_label)
			return false;
	}
	return true;
}

static void check_random_operations(struct __test_metadata *_metadata, uint64_t seed)
{
	uint32_t created_count = 0, freed_count = 0;
	struct range_pool pool = { .on_region_free = count_freed_region, .context = &freed_count };
	struct version versions[VERSION_COUNT] = { 0 };
	uint64_t state = seed;

	for (int i = 0; i < OPERATION_COUNT; i++) {
		struct version *version = &versions[random_below(&state, VERSION_COUNT)];
		uint64_t start = random_below(&state, ADDRESS_COUNT);
		uint64_t end = start + random_below(&state, i % 16 ? 3 : 30);

		if (random_below(&state, 10) == 0) {
			struct version copy = versions[random_below(&state, VERSION_COUNT)];

			range_tree_get(copy.tree);
			range_tree_put(&pool, version->tree);
			*version = copy;
		} else {
			uint32_t label = random_below(&state, 4) ? ++created_count : 0;

			end = MIN(end, ADDRESS_COUNT);
			ASSERT_EQ(0, assign_label(&pool, &version->tree, start, end, label));
			for (uint64_t addr = start; addr < end; addr++)
				version->labels[addr] = label;
		}
		/* All of them, because an update must not affect a tree that shares nodes. */
		for (int index = 0; index < VERSION_COUNT; index++) {
			ASSERT_TRUE(matches_model(&versions[index]))
				TH_LOG("seed %lu, operation %d, version %d", seed, i, index);
		}
	}
	for (int index = 0; index < VERSION_COUNT; index++)
		range_tree_put(&pool, versions[index].tree);
	ASSERT_EQ(created_count, freed_count) TH_LOG("seed %lu", seed);
	range_pool_free(&pool);
}

TEST(random_updates_and_snapshots_match_an_array)
{
	for (uint64_t seed = 1; seed <= SEED_COUNT; seed++)
		check_random_operations(_metadata, seed);
}

#define RANGE_COUNT 100003	/* prime */

static uint64_t get_scattered_address(uint64_t index)
{
	return index * 7919 % RANGE_COUNT;
}

TEST(deep_tree_shrinks_on_removal_and_leaves_its_snapshot_intact)
{
	struct range_node *tree = NULL, *snapshot;
	struct range_pool pool = { 0 };
	size_t free_count;

	for (uint64_t addr = 0; addr < RANGE_COUNT; addr++)
		ASSERT_EQ(0, assign_label(&pool, &tree, addr, addr + 1, addr + 1));
	snapshot = range_tree_get(tree);
	for (uint64_t i = 0; i < RANGE_COUNT; i++) {
		uint64_t addr = get_scattered_address(i);

		if (addr % 10)
			ASSERT_EQ(0, assign_label(&pool, &tree, addr, addr + 1, 0));
	}
	for (uint64_t addr = 0; addr < RANGE_COUNT; addr++) {
		ASSERT_EQ(addr + 1, get_label(range_tree_find(snapshot, addr)));
		ASSERT_EQ(addr / 10 * 10 + 1, get_label(range_tree_find_floor(tree, addr)));
	}
	free_count = pool.free_count;
	range_tree_put(&pool, tree);
	/* Without merging, each remaining range would have a block. */
	EXPECT_GT(RANGE_COUNT / 10 / 4, pool.free_count - free_count);
	range_tree_put(&pool, snapshot);
	range_pool_free(&pool);
}

TEST(region_is_freed_with_its_last_range)
{
	uint32_t freed_count = 0;
	struct range_pool pool = { .on_region_free = count_freed_region, .context = &freed_count };
	struct range_node *tree = NULL;

	ASSERT_EQ(0, assign_label(&pool, &tree, 0, UINT64_MAX, 1));
	ASSERT_EQ(0, assign_label(&pool, &tree, 10, 20, 0));
	ASSERT_EQ(0, assign_label(&pool, &tree, 0, 10, 0));
	EXPECT_EQ(1, get_label(range_tree_find(tree, UINT64_MAX - 1)));
	EXPECT_EQ(0, freed_count);
	ASSERT_EQ(0, assign_label(&pool, &tree, 20, UINT64_MAX, 0));
	EXPECT_EQ(1, freed_count);
	EXPECT_EQ(NULL, tree);
	range_pool_free(&pool);
}

TEST_HARNESS_MAIN
