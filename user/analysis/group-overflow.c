// SPDX-License-Identifier: GPL-2.0-only
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/group-overflow.h"
#include "analysis/spill.h"
#include "util/progress.h"

/* Each holds the rows of one partition in memory. */
#define MAX_SUMMING_JOBS	8
#define PREFETCH_DISTANCE	16

enum access_kind { ACCESS_OTHER, ACCESS_LOCAL, ACCESS_REMOTE, ACCESS_STORE };

/* The words that follow the key in a record. Bits that do not vary take no space in the file. */
enum {
	WORD_ACCESS,		/* sequence, page node + 1, page shift and enum access_kind */
	WORD_COST,		/* latency << 32 | period */
	SAMPLE_WORDS,

	/* Only from the first deferred page on. */
	WORD_PAGE_START = SAMPLE_WORDS,
	WORD_PROCESS,
	DEFERRED_SAMPLE_WORDS
};

#define KIND_BITS	2
#define NODE_SHIFT	(KIND_BITS + PAGE_SHIFT_FIELD_BITS)
#define SEQUENCE_SHIFT	(NODE_SHIFT + 11)

struct partition_summer {
	const struct group_overflow *overflow;
	struct hashmap scores;	/* from a key to its struct row_score */
	struct top_rows top;
	size_t row_count;
	char padding[2 * LINE_SIZE];	/* against false sharing with the next one */
};

struct group_overflow {
	struct group *group;
	struct spill *spill;
	const struct group_key *owner_key;	/* NULL unless the addresses are canonical */
	unsigned int key_words, address_word;
	uint64_t next_sequence;		/* a row of the table has its index as its sequence */
	struct spilled_totals {
		uint64_t weight, local_weight, remote_weight;
		uint64_t stores, cycles;
	} totals;

	enum sort_order sort;
	uint32_t *table_rows;		/* sorted by partition */
	uint32_t row_starts[SPILL_PARTITIONS + 1];
	struct partition_summer summers[MAX_SUMMING_JOBS];
	atomic_uint next_partition;

	struct hashmap winners;		/* from the key of a selected row to its rank */
	struct hashmap winner_owners;	/* the deferred owners of those rows */
};

struct group_overflow *group_overflow_open(struct group *group)
{
	struct group_overflow *overflow = alloc_zeroed(1, sizeof(*overflow));

	if (!overflow)
		return NULL;
	overflow->group = group;
	overflow->key_words = group->rows.key_words;
	overflow->next_sequence = group->rows.count;
	for (unsigned int i = 0; i < group->nr_keys; i++) {
		if (group_get_key(group, i)->is_within_page)
			overflow->address_word = group->keys[i].word;
		if (group->keys[i].id == KEY_OWNER)
			overflow->owner_key = &group->keys[i];
	}
	overflow->spill = spill_open(group->resolver->stream->pool);
	if (overflow->spill)
		return overflow;
	free(overflow);
	return NULL;
}

void group_overflow_close(struct group_overflow *overflow)
{
	if (!overflow)
		return;
	spill_close(overflow->spill);
	free(overflow->table_rows);
	for (size_t i = 0; i < MAX_SUMMING_JOBS; i++) {
		hashmap_free(&overflow->summers[i].scores);
		top_rows_free(&overflow->summers[i].top);
	}
	hashmap_free(&overflow->winners);
	hashmap_free(&overflow->winner_owners);
	free(overflow);
}

static inline uint32_t get_owner(const struct group_overflow *overflow, const uint64_t *key)
{
	const struct group_key *owner_key = overflow->owner_key;

	return owner_key ? key[owner_key->word] >> owner_key->shift : 0;
}

/* All samples of a deferred page are in one partition, so that its sharers can be counted. */
static inline uint16_t get_partition(const struct group_overflow *overflow, const uint64_t *key)
{
	uint32_t owner = get_owner(overflow, key);

	return spill_get_partition(owner_is_deferred(owner) ? owner : key[overflow->address_word]);
}

static inline __attribute__((always_inline)) void
fill_records(struct group_overflow *overflow, struct spill_slots slots, size_t count,
	     unsigned int key_words, unsigned int record_words)
{
	const struct group *group = overflow->group;
	const struct resolver *resolver = group->resolver;
	uint64_t latency_mask = group->row_stats.needs_latency ? UINT16_MAX : 0;
	uint64_t *record = slots.records, sequence = overflow->next_sequence;
	size_t nr_loads = resolver->nr_loads, address_word = overflow->address_word;
	const struct sample *s = resolver->stream->samples;
	struct spilled_totals totals = overflow->totals;
	const uint64_t *key = group->batch_keys;

	for (size_t i = 0; i < count; i++, s++, key += key_words, record += record_words) {
		uint64_t *fields = record + key_words, kind = ACCESS_STORE, cost = 0;

		if (i < nr_loads) {
			uint64_t is_local = s->class == LEVEL_LOCAL_DRAM;
			uint64_t is_remote = s->class == LEVEL_REMOTE_DRAM;
			uint64_t latency = s->latency & latency_mask;

			kind = is_local * ACCESS_LOCAL + is_remote * ACCESS_REMOTE;
			cost = latency << 32 | s->period;
			totals.weight += s->period;
			totals.local_weight += -is_local & s->period;
			totals.remote_weight += -is_remote & s->period;
			totals.cycles += latency * s->period;
		}
		for (unsigned int word = 0; word < key_words; word++)
			record[word] = key[word];
		fields[WORD_ACCESS] = (sequence + i) << SEQUENCE_SHIFT |
				      (s->page_node + 1U) << NODE_SHIFT |
				      s->page_shift << KIND_BITS | kind;
		fields[WORD_COST] = cost;
		slots.partitions[i] = spill_get_partition(key[address_word]);
		if (record_words == key_words + SAMPLE_WORDS)
			continue;
		fields[WORD_PAGE_START] = sample_page(s);
		fields[WORD_PROCESS] = resolver->tasks.ids[s->task].process;
		slots.partitions[i] = get_partition(overflow, key);
	}
	totals.stores += count - nr_loads;
	overflow->totals = totals;
	overflow->next_sequence += count;
}

int group_overflow_add_batch(struct group_overflow *overflow, size_t count)
{
	bool has_deferred_pages = overflow->group->resolver->has_deferred_pages;
	unsigned int record_words =
		overflow->key_words + (has_deferred_pages ? DEFERRED_SAMPLE_WORDS : SAMPLE_WORDS);
	struct spill_slots slots;

	if (spill_append(overflow->spill, count, record_words, &slots))
		return -1;
	if (overflow->key_words == 2 && !has_deferred_pages)
		fill_records(overflow, slots, count, 2, 2 + SAMPLE_WORDS);
	else
		fill_records(overflow, slots, count, overflow->key_words, record_words);
	return 0;
}

static inline enum access_kind get_access_kind(const uint64_t *fields)
{
	return fields[WORD_ACCESS] % (1 << KIND_BITS);
}

/* A row's group_get_score() is the sum of these. A store has no cost. */
static inline void add_to_score(struct row_score *score, const uint64_t *fields,
				enum sort_order sort)
{
	uint64_t period = (uint32_t)fields[WORD_COST];

	if (sort == SORT_REMOTE)
		score->primary += -(uint64_t)(get_access_kind(fields) == ACCESS_REMOTE) & period;
	else if (sort == SORT_SAMPLES)
		score->primary++;
	else if (sort == SORT_LATENCY)
		score->primary += period * (fields[WORD_COST] >> 32);
	score->weight += period;
}

static inline __attribute__((always_inline)) void
sum_records(struct partition_summer *summer, const uint64_t *record, size_t count,
	    unsigned int key_words, unsigned int record_words)
{
	uint64_t hashes[SPILL_READ_RECORDS];
	enum sort_order sort = summer->overflow->sort;
	struct hashmap scores = hashmap_specialize(&summer->scores, key_words,
						   sizeof(struct row_score));

	for (size_t i = 0; i < count; i++) {
		hashes[i] = hashmap_hash_key(&scores, record + i * record_words, key_words);
		hashmap_prefetch_slot(&scores, hashes[i]);
	}
	for (size_t i = 0; i < count; i++, record += record_words) {
		size_t old_count = scores.count;
		struct row_score *score;
		uint32_t index;

		if (i + PREFETCH_DISTANCE < count)
			hashmap_prefetch_entry(&scores, hashes[i + PREFETCH_DISTANCE]);
		index = hashmap_insert_reserved(&scores, record, key_words, hashes[i]);
		score = hashmap_value_at(&scores, index);
		if (index == old_count)
			score->sequence = record[key_words + WORD_ACCESS] >> SEQUENCE_SHIFT;
		add_to_score(score, record + key_words, sort);
	}
	summer->scores.count = scores.count;
}

/* Mappings can merge after their samples were spilled. */
static void update_keys(const struct group *group, uint64_t *records, size_t count,
			unsigned int record_words)
{
	for (size_t i = 0; group->resolver->mappings.has_merged && i < count; i++)
		group_update_key(group, records + i * record_words);
}

static int visit_for_sums(void *context, uint64_t *records, size_t count, unsigned int record_words)
{
	struct partition_summer *summer = context;
	unsigned int key_words = summer->overflow->key_words;

	if (hashmap_reserve(&summer->scores, count))
		return -1;
	update_keys(summer->overflow->group, records, count, record_words);
	if (key_words == 2)
		sum_records(summer, records, count, 2, record_words);
	else
		sum_records(summer, records, count, key_words, record_words);
	return 0;
}

static int add_table_rows(struct partition_summer *summer, unsigned int partition)
{
	const struct group_overflow *overflow = summer->overflow;
	const uint32_t *row = overflow->table_rows + overflow->row_starts[partition];
	const uint32_t *end = overflow->table_rows + overflow->row_starts[partition + 1];
	const struct group *group = overflow->group;

	for (; row < end; row++) {
		struct row_score *score;

		__builtin_prefetch(hashmap_key_at(&group->rows, row[PREFETCH_DISTANCE]));
		__builtin_prefetch(&group_get_loads(group, row[PREFETCH_DISTANCE])->page);
		__builtin_prefetch(row_stats_get(&group->row_stats, row[PREFETCH_DISTANCE]));
		score = hashmap_get_or_insert(&summer->scores, hashmap_key_at(&group->rows, *row));
		if (!score)
			return -1;
		*score = group_get_score(group, *row, overflow->sort);
	}
	return 0;
}

static int sum_partition(struct partition_summer *summer, unsigned int partition)
{
	const struct group_overflow *overflow = summer->overflow;
	struct hashmap *scores = &summer->scores;

	hashmap_clear(scores);
	if (add_table_rows(summer, partition) ||
	    spill_read_partition(overflow->spill, partition, visit_for_sums, summer))
		return -1;
	summer->row_count += scores->count;
	for (size_t i = 0; i < scores->count; i++)
		if (top_rows_add(&summer->top, hashmap_value_at(scores, i),
				 hashmap_key_at(scores, i)))
			return -1;
	return 0;
}

static int run_summer(void *context, size_t index, unsigned int job)
{
	struct group_overflow *overflow = context;
	unsigned int partition;

	while ((partition = overflow->next_partition++) < SPILL_PARTITIONS) {
		if (sum_partition(&overflow->summers[index], partition))
			return -1;
		if (!job)
			progress_update("ranking", partition, SPILL_PARTITIONS);
	}
	return 0;
}

static int partition_table_rows(struct group_overflow *overflow)
{
	const struct hashmap *rows = &overflow->group->rows;
	uint32_t *starts = overflow->row_starts;

	overflow->table_rows = alloc_zeroed(rows->count + PREFETCH_DISTANCE, sizeof(uint32_t));
	if (!overflow->table_rows)
		return -1;
	for (size_t row = 0; row < rows->count; row++)
		starts[get_partition(overflow, hashmap_key_at(rows, row))]++;
	for (unsigned int partition = 0; partition < SPILL_PARTITIONS; partition++)
		starts[partition + 1] += starts[partition];
	for (size_t row = 0; row < rows->count; row++) {
		uint16_t partition = get_partition(overflow, hashmap_key_at(rows, row));

		overflow->table_rows[--starts[partition]] = row;
	}
	return 0;
}

/* Leaves the selected rows in the first summer. */
static int select_rows(struct group_overflow *overflow)
{
	struct group *group = overflow->group;
	struct thread_pool *pool = group->resolver->stream->pool;
	size_t summer_count = MIN(thread_pool_get_jobs(pool), MAX_SUMMING_JOBS);
	size_t key_size = overflow->key_words * sizeof(uint64_t);
	struct top_rows *selected = &overflow->summers[0].top;
	int result;

	for (size_t i = 0; i < summer_count; i++) {
		overflow->summers[i].overflow = overflow;
		hashmap_init(&overflow->summers[i].scores, key_size, sizeof(struct row_score));
		top_rows_init(&overflow->summers[i].top, group->row_limit, key_size);
	}
	result = partition_table_rows(overflow) ?:
		 thread_pool_run_loop(pool, summer_count, run_summer, overflow);
	progress_clear();
	group->total_rows = 0;
	for (size_t i = 0; i < summer_count; i++) {
		struct partition_summer *summer = &overflow->summers[i];

		hashmap_free(&summer->scores);
		group->total_rows += summer->row_count;
		for (size_t j = 0; i && !result && j < summer->top.count; j++)
			result = top_rows_add(selected, top_rows_get_score(&summer->top, j),
					      top_rows_get_key(&summer->top, j));
	}
	top_rows_sort(selected);
	return result;
}

static struct sample restore_sample(const uint64_t *fields)
{
	static const uint8_t classes[ACCESS_STORE + 1] = {
		[ACCESS_LOCAL] = LEVEL_LOCAL_DRAM, [ACCESS_REMOTE] = LEVEL_REMOTE_DRAM,
	};
	uint32_t access = fields[WORD_ACCESS] % (1 << SEQUENCE_SHIFT);

	return (struct sample){
		.period = fields[WORD_COST], .latency = fields[WORD_COST] >> 32,
		.page_node = (int16_t)((access >> NODE_SHIFT) - 1),
		.page_shift = access >> KIND_BITS & PAGE_SHIFT_FIELD_MASK,
		.class = classes[get_access_kind(fields)],
		.store = get_access_kind(fields) == ACCESS_STORE,
	};
}

/* Adds the access to the table of shared pages, and makes the @key of its record canonical. */
static int resolve_deferred_page(const struct group_overflow *overflow, uint64_t *key)
{
	const struct group *group = overflow->group;
	const uint64_t *fields = key + overflow->key_words;
	const struct sample sample = restore_sample(fields);
	uint64_t offset_mask = (1ULL << sample_page_shift(&sample)) - 1, page_start;
	uint32_t deferred_owner = get_owner(overflow, key), owner;
	const struct page_identity identity = {
		.inode = key[overflow->address_word] & ~offset_mask, .device = deferred_owner,
		.scope = UINT16_MAX, .shift = sample_page_shift(&sample),
	};

	if (shared_pages_add(&group->resolver->shared_pages, &identity, fields[WORD_PAGE_START],
			     fields[WORD_PROCESS], &page_start, &owner))
		return -1;
	key[overflow->owner_key->word] ^= (uint64_t)(deferred_owner ^ owner) <<
					  overflow->owner_key->shift;
	for (unsigned int i = 0; i < group->nr_keys; i++) {
		uint64_t *word = &key[group->keys[i].word];

		if (group_get_key(group, i)->is_within_page)
			*word = page_start + (*word & offset_mask);
	}
	return 0;
}

static int visit_for_winners(void *context, uint64_t *record, size_t count,
			     unsigned int record_words)
{
	struct group_overflow *overflow = context;
	unsigned int words = overflow->key_words;
	struct group *group = overflow->group;

	update_keys(group, record, count, record_words);
	for (size_t i = 0; i < count; i++, record += record_words) {
		const uint32_t *rank = hashmap_find(&overflow->winners, record);
		uint64_t owner = get_owner(overflow, record);
		struct sample sample;

		if (owner_is_deferred(owner) && hashmap_find(&overflow->winner_owners, &owner) &&
		    resolve_deferred_page(overflow, record))
			return -1;
		if (!rank)
			continue;
		sample = restore_sample(record + words);
		memcpy(group->batch_keys, record, words * sizeof(*record));
		if (group_add_samples(group, &sample, !sample.store, 1))
			return -1;
		group->order[*rank] = group->batch_rows[0];
	}
	return 0;
}

static int add_winners(struct group_overflow *overflow, const struct top_rows *selected)
{
	struct group *group = overflow->group;
	bool has_winner[SPILL_PARTITIONS] = { 0 };

	hashmap_init(&overflow->winners, selected->key_size, sizeof(uint32_t));
	hashmap_init(&overflow->winner_owners, sizeof(uint64_t), 0);
	group->nr_ranked = selected->count;
	group->order = alloc_zeroed(selected->count, sizeof(*group->order));
	/* Every other key is looked up too, which is fastest in a sparse table. */
	if (!group->order || hashmap_reserve(&overflow->winners, BATCH_MAX))
		return -1;
	for (size_t rank = 0; rank < selected->count; rank++) {
		const uint64_t *key = top_rows_get_key(selected, rank);
		uint32_t *value = hashmap_get_or_insert(&overflow->winners, key);
		uint64_t owner = get_owner(overflow, key);

		if (!value || (owner_is_deferred(owner) && !group->keeps_deferred_keys &&
			       hashmap_intern(&overflow->winner_owners, &owner) < 0))
			return -1;
		*value = rank;
		/* Correct for a row of the table. visit_for_winners() replaces it for any other. */
		group->order[rank] = top_rows_get_score(selected, rank)->sequence;
		has_winner[get_partition(overflow, key)] = true;
	}
	for (unsigned int partition = 0; partition < SPILL_PARTITIONS; partition++)
		if (has_winner[partition] &&
		    spill_read_partition(overflow->spill, partition, visit_for_winners, overflow))
			return -1;
	return 0;
}

int group_overflow_finish(struct group_overflow *overflow, enum sort_order sort)
{
	const struct spilled_totals *totals = &overflow->totals;
	struct group *group = overflow->group;
	uint64_t stores = group->row_stats.stores + totals->stores;
	uint64_t cycles = group->row_stats.cycles + totals->cycles;

	overflow->sort = sort;
	if (spill_finish(overflow->spill) || select_rows(overflow) ||
	    add_winners(overflow, &overflow->summers[0].top))
		return -1;
	group->total.weight += totals->weight;
	group->total.local_weight += totals->local_weight;
	group->total.remote_weight += totals->remote_weight;
	group->row_stats.stores = stores;
	group->row_stats.cycles = cycles;
	return 0;
}
