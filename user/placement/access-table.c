// SPDX-License-Identifier: GPL-2.0-only
/*
 * The table far exceeds the CPU's caches. So it is partitioned by gigabyte of address space, and
 * samples are buffered and then inserted one partition at a time.
 */
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "core/sample.h"
#include "placement/access-table.h"

/* An access takes about 64 bytes. A base page's can add two planned moves of 112 bytes each. */
#define MAX_ACCESSES		(9U << 20)
#define MAX_BASE_PAGE_ACCESSES	(2U << 20)
#define MAX_PENDING_SAMPLES	(3U << 20)
#define MAX_STEP_SAMPLES	64
#define TRIM_INTERVAL_ACCESSES	(512U << 10)

#define PARTITION_SHIFT		GIGANTIC_SHIFT
#define PARTITION_BLOCKS	(1 << (PARTITION_SHIFT - BLOCK_SHIFT))
#define KEY_WORDS		(offsetof(struct page_access, loads) / sizeof(uint64_t))
#define MERGED_KEY_WORDS	(offsetof(struct page_access, thread) / sizeof(uint64_t))

struct table_block {
	uint32_t samples, base_page_count;
	int16_t page_nodes[2];		/* the first two that differ, once it is coarse */
	bool is_coarse;
	bool has_base_page;		/* for certain */
};

/* A struct table_sample, without what its partition implies. */
struct pending_sample {
	uint32_t page_index, unit, thread, period;
	int16_t cpu_node, page_node;
	uint8_t shift;
	bool is_holdout, may_be_huge;
};

struct partition {
	uint64_t addr;
	uint32_t process;
	struct pending_sample *pending;
	size_t pending_count, pending_capacity;
	struct hashmap accesses;	/* each entry is a struct page_access */
	struct table_block *blocks;
	size_t block_count, block_capacity;
	uint16_t *block_indices;	/* by address: an index of @blocks plus 1, or 0 */
};

typedef void (*key_mapper_fn)(struct table_block *block, struct page_access *access);

#define for_each_partition(partition, table)						\
	for (struct partition *(partition) = get_next_partition(table, NULL); (partition);	\
	     (partition) = get_next_partition(table, partition))

static struct partition *get_next_partition(const struct access_table *table,
					    const struct partition *previous)
{
	size_t index = previous ? hashmap_index_of(&table->partitions, previous) + 1 : 0;

	return index < table->partitions.count ? hashmap_value_at(&table->partitions, index) : NULL;
}

#define for_each_block(block, partition)					\
	for (struct table_block *(block) = (partition)->blocks;			\
	     (block) < (partition)->blocks + (partition)->block_count; (block)++)

/* @page is a base page that count_block_samples() has seen. */
static struct table_block *get_block(const struct partition *partition, uint64_t page)
{
	size_t number = (page >> BLOCK_SHIFT) % PARTITION_BLOCKS;

	return &partition->blocks[partition->block_indices[number] - 1];
}

void access_table_init(struct access_table *table)
{
	*table = (struct access_table){ 0 };
	hashmap_init(&table->partitions, sizeof(uint64_t), sizeof(struct partition));
}

static void free_partition(struct partition *partition)
{
	hashmap_free(&partition->accesses);
	free(partition->blocks);
	free(partition->block_indices);
	free(partition->pending);
	*partition = (struct partition){ 0 };
}

void access_table_free(struct access_table *table)
{
	for_each_partition(partition, table)
		free_partition(partition);
	hashmap_free(&table->partitions);
	free(table->accesses);
}

/*
 * A remote load from a coarse block is attributed to one of the block's first two nodes. That
 * bounds an interleaved block to two accesses for each cpu_node.
 */
static inline void coarsen_key(struct table_block *block, struct page_access *access)
{
	int16_t *nodes = block->page_nodes;

	if (!block->is_coarse)
		return;
	access->page = align_to_page(access->page, BLOCK_SHIFT);
	access->is_coarse = true;
	if (nodes[0] == NO_NODE)
		nodes[0] = access->page_node;
	if (access->page_node == nodes[0] || access->page_node == access->cpu_node)
		return;
	if (nodes[1] == NO_NODE)
		nodes[1] = access->page_node;
	access->page_node = nodes[nodes[1] != access->cpu_node];
}

static void infer_huge_page(struct table_block *block, struct page_access *access)
{
	if (block->has_base_page)
		return;
	access->page = align_to_page(access->page, BLOCK_SHIFT);
	access->shift = BLOCK_SHIFT;
	access->is_coarse = false;
}

static inline uint32_t insert_key(struct hashmap *map, const uint64_t *key, unsigned int words)
{
	return hashmap_insert_reserved(map, key, words, hashmap_hash_key(map, key, words));
}

/* Ignores the sums of @key. The caller has reserved an entry. */
static __always_inline struct page_access *get_or_add_access(struct access_table *table,
							     struct partition *partition,
							     const struct page_access *key)
{
	struct hashmap *accesses = &partition->accesses;
	size_t previous_count = accesses->count, index;
	struct page_access *access;
	uint64_t words[KEY_WORDS];

	memcpy(words, key, sizeof(words));
	if (table->merges_threads)
		index = insert_key(accesses, words, MERGED_KEY_WORDS);
	else
		index = insert_key(accesses, words, KEY_WORDS);
	access = hashmap_key_at(accesses, index);
	if (index < previous_count)
		return access;
	access->thread = key->thread;
	access->process = key->process;
	table->count++;
	if (access->shift == BASE_SHIFT && !access->is_coarse) {
		get_block(partition, access->page)->base_page_count++;
		table->base_page_count++;
	}
	return access;
}

/* Applies @map_key to the accesses of base pages, and merges those that are then equal. */
static int rebuild_partition(struct access_table *table, struct partition *partition,
			     key_mapper_fn map_key)
{
	struct hashmap *accesses = &partition->accesses;
	size_t old_count = accesses->count;

	for_each_block(block, partition) {
		table->base_page_count -= block->base_page_count;
		block->base_page_count = 0;
	}
	table->count -= old_count;
	accesses->count = 0;
	accesses->key_words = table->merges_threads ? MERGED_KEY_WORDS : KEY_WORDS;
	hashmap_free_index(accesses);
	if (hashmap_reserve(accesses, old_count + 1))
		return -1;
	for (size_t i = 0; i < old_count; i++) {
		struct page_access access = *(struct page_access *)hashmap_key_at(accesses, i);

		if (access.shift == BASE_SHIFT)
			map_key(get_block(partition, access.page), &access);
		page_access_merge(get_or_add_access(table, partition, &access), &access);
	}
	return 0;
}

static int compare_block_samples(const void *left, const void *right)
{
	const struct table_block *a = *(struct table_block *const *)left;
	const struct table_block *b = *(struct table_block *const *)right;

	return COMPARE(b->samples, a->samples);
}

/* Keeps base pages in the most sampled blocks, up to half the bound, and marks the others. */
static int select_coarse_blocks(struct access_table *table)
{
	size_t block_count = 0, capacity = 0, base_page_count = 0;
	struct table_block **blocks;

	for_each_partition(partition, table)
		capacity += partition->block_count;
	blocks = alloc_zeroed(capacity, sizeof(struct table_block *));
	if (!blocks)
		return -1;
	for_each_partition(partition, table)
		for_each_block(block, partition)
			if (!block->is_coarse)
				blocks[block_count++] = block;
	qsort(blocks, block_count, sizeof(struct table_block *), compare_block_samples);
	for (size_t i = 0; i < block_count; i++) {
		base_page_count += blocks[i]->base_page_count;
		blocks[i]->is_coarse = base_page_count > MAX_BASE_PAGE_ACCESSES / 2;
		blocks[i]->page_nodes[0] = NO_NODE;
		blocks[i]->page_nodes[1] = NO_NODE;
	}
	free(blocks);
	return 0;
}

static bool has_newly_coarse_block(const struct partition *partition)
{
	for_each_block(block, partition)
		if (block->is_coarse && block->base_page_count)
			return true;
	return false;
}

static bool needs_compaction(const struct access_table *table)
{
	return (table->merges_threads ? table->base_page_count : table->count) >=
	       MAX_BASE_PAGE_ACCESSES;
}

static int compact_table(struct access_table *table)
{
	bool is_first = !table->merges_threads;

	table->merges_threads = true;
	if (!is_first && select_coarse_blocks(table))
		return -1;
	for_each_partition(partition, table)
		if ((is_first || has_newly_coarse_block(partition)) &&
		    rebuild_partition(table, partition, coarsen_key))
			return -1;
	return 0;
}

static int count_block_samples(struct partition *partition)
{
	for (size_t i = 0; i < partition->pending_count; i++) {
		const struct pending_sample *sample = &partition->pending[i];
		uint16_t *index = &partition->block_indices[sample->page_index / BLOCK_PAGES];

		if (sample->shift != BASE_SHIFT)
			continue;
		if (!*index) {
			if (reserve_array(partition->blocks, partition->block_capacity,
					  partition->block_count + 1))
				return -1;
			partition->blocks[partition->block_count++] = (struct table_block){ 0 };
			*index = partition->block_count;
		}
		partition->blocks[*index - 1].samples++;
		partition->blocks[*index - 1].has_base_page |= !sample->may_be_huge;
	}
	return 0;
}

static __always_inline struct page_access make_key(const struct partition *partition,
						   const struct pending_sample *sample)
{
	struct page_access key = {
		.page = partition->addr + ((uint64_t)sample->page_index << BASE_SHIFT),
		.shift = sample->shift,
		.unit = sample->unit,
		.cpu_node = sample->cpu_node,
		.page_node = sample->page_node,
		.thread = sample->thread,
		.process = partition->process,
	};

	if (key.shift == BASE_SHIFT)
		coarsen_key(get_block(partition, key.page), &key);
	return key;
}

static int add_to_full_table(struct access_table *table, struct partition *partition,
			     const struct pending_sample *sample)
{
	struct page_access key = make_key(partition, sample), *access = &key;
	const void *value = hashmap_find(&partition->accesses, &key);

	if (value)
		access = hashmap_key_at(&partition->accesses,
					hashmap_index_of(&partition->accesses, value));
	page_access_add_sample(access, sample->period, sample->is_holdout);
	return value ? 0 : table->on_untracked(table->context, access);
}

/* Sequential reads, which the CPU overlaps, instead of a cache miss for each sample. */
static void prefetch_partition(const struct partition *partition)
{
	const struct hashmap *accesses = &partition->accesses;

	if (!accesses->slots || accesses->count > 8 * partition->pending_count)
		return;
	for (size_t i = 0; i <= accesses->mask; i += LINE_SIZE / sizeof(*accesses->slots))
		(void)*(const volatile uint32_t *)&accesses->slots[i];
	for (size_t i = 0; i < accesses->count; i++)
		(void)*(const volatile uint64_t *)hashmap_key_at(accesses, i);
}

/* @count is at most MAX_STEP_SAMPLES, by which the table can exceed its bounds. */
static int insert_samples(struct access_table *table, struct partition *partition,
			  const struct pending_sample *samples, size_t count)
{
	if (needs_compaction(table) && compact_table(table))
		return -1;
	if (table->count >= MAX_ACCESSES) {
		for (size_t i = 0; i < count; i++)
			if (add_to_full_table(table, partition, &samples[i]))
				return -1;
		return 0;
	}
	if (hashmap_reserve(&partition->accesses, count))
		return -1;
	for (size_t i = 0; i < count; i++) {
		const struct page_access key = make_key(partition, &samples[i]);

		page_access_add_sample(get_or_add_access(table, partition, &key), samples[i].period,
				       samples[i].is_holdout);
	}
	return 0;
}

static int flush_partition(struct access_table *table, struct partition *partition)
{
	size_t count = partition->pending_count;

	prefetch_partition(partition);
	for (size_t first = 0; first < count; first += MAX_STEP_SAMPLES)
		if (insert_samples(table, partition, partition->pending + first,
				   MIN(count - first, MAX_STEP_SAMPLES)))
			return -1;
	partition->pending_count = 0;
	if (count < partition->pending_capacity / 4) {
		free(partition->pending);
		partition->pending = NULL;
		partition->pending_capacity = 0;
	}
	return 0;
}

/* All samples are counted first, so that a compaction compares the blocks over the same time. */
static int flush_partitions(struct access_table *table)
{
	for_each_partition(partition, table)
		if (count_block_samples(partition))
			return -1;
	for_each_partition(partition, table)
		if (flush_partition(table, partition))
			return -1;
	table->pending_count = 0;
	return 0;
}

static struct partition *get_or_add_partition(struct access_table *table,
					      const struct table_sample *sample)
{
	uint64_t key = make_block_key(sample->process, sample->page, PARTITION_SHIFT);
	struct hashmap *partitions = &table->partitions;
	struct partition *partition = hashmap_find(partitions, &key);
	size_t key_size = (table->merges_threads ? MERGED_KEY_WORDS : KEY_WORDS) * sizeof(uint64_t);

	if (partition)
		return partition;
	partition = hashmap_get_or_insert(partitions, &key);
	if (!partition)
		return NULL;
	partition->addr = align_to_page(sample->page, PARTITION_SHIFT);
	partition->process = sample->process;
	hashmap_init(&partition->accesses, key_size, sizeof(struct page_access) - key_size);
	partition->block_indices = alloc_zeroed(PARTITION_BLOCKS, sizeof(uint16_t));
	return partition->block_indices ? partition : NULL;
}

int access_table_add(struct access_table *table, const struct table_sample *sample)
{
	struct partition *partition = get_or_add_partition(table, sample);

	if (!partition || reserve_array(partition->pending, partition->pending_capacity,
					partition->pending_count + 1))
		return -1;
	partition->pending[partition->pending_count++] = (struct pending_sample){
		.page_index = (sample->page - partition->addr) >> BASE_SHIFT,
		.shift = sample->shift,
		.is_holdout = sample->is_holdout,
		.may_be_huge = sample->may_be_huge,
		.unit = sample->unit,
		.thread = sample->thread,
		.period = sample->period,
		.cpu_node = sample->cpu_node,
		.page_node = sample->page_node,
	};
	__builtin_prefetch((char *)&partition->pending[partition->pending_count] + LINE_SIZE, 1);
	return ++table->pending_count < MAX_PENDING_SAMPLES ? 0 : flush_partitions(table);
}

static bool has_inferred_huge_page(const struct partition *partition)
{
	for_each_block(block, partition)
		if (!block->has_base_page)
			return true;
	return false;
}

static int compare_partition_keys(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

int access_table_finish(struct access_table *table)
{
	struct hashmap *partitions = &table->partitions;
	size_t count = 0, trimmed_count = 0;

	if (flush_partitions(table))
		return -1;
	for_each_partition(partition, table)
		if (has_inferred_huge_page(partition) &&
		    rebuild_partition(table, partition, infer_huge_page))
			return -1;
	table->accesses = alloc_zeroed(table->count, sizeof(*table->accesses));
	if (!table->accesses)
		return -1;
	if (partitions->count)
		qsort(partitions->entries, partitions->count,
		      partitions->entry_words * sizeof(uint64_t), compare_partition_keys);
	for_each_partition(partition, table) {
		for (size_t i = 0; i < partition->accesses.count; i++)
			memcpy(&table->accesses[count++], hashmap_key_at(&partition->accesses, i),
			       sizeof(*table->accesses));
		free_partition(partition);
		/* Otherwise both copies of the table would be resident. */
		if (count - trimmed_count >= TRIM_INTERVAL_ACCESSES) {
			malloc_trim(0);
			trimmed_count = count;
		}
	}
	hashmap_free(partitions);
	return 0;
}

static int compare_accesses(const void *left, const void *right)
{
	const struct page_access *a = left, *b = right;

	return a->page != b->page ? COMPARE(a->page, b->page) : a->cpu_node - b->cpu_node;
}

static bool is_same_partition(const struct page_access *a, const struct page_access *b)
{
	return a->process == b->process && a->page >> PARTITION_SHIFT == b->page >> PARTITION_SHIFT;
}

/* The partitions are in order already. */
void access_table_sort(struct access_table *table)
{
	struct page_access *accesses = table->accesses;

	for (size_t first = 0, end = 0; first < table->count; first = end) {
		while (end < table->count && is_same_partition(&accesses[first], &accesses[end]))
			end++;
		qsort(&accesses[first], end - first, sizeof(*accesses), compare_accesses);
	}
}
