// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "analysis/contention.h"

/* True or false sharing needs this share of the classified transfers. Below it, a line has both. */
#define DOMINANT_TENTHS 8

struct line_key {
	uint64_t addr, owner;
};

static void count_transfer(struct access_counts *counts, const struct sample *s)
{
	if ((s->source & SOURCE_LEVEL) == LEVEL_REMOTE_CACHE)
		counts->remote_hitm++;
	else
		counts->local_hitm++;
	if (s->source & SOURCE_PEER)
		counts->peer_snoops++;
	counts->weight += s->period;
}

static void count_access(struct access_counts *counts, const struct sample *s)
{
	if (s->store)
		counts->stores++;
	else
		counts->loads++;
	if (sample_is_transfer(s))
		count_transfer(counts, s);
}

/* Reduces the batch to its transfers, and groups them. */
static int add_transfers(void *context)
{
	struct contention *contention = context;
	struct resolver *resolver = contention->resolver;
	struct sample *samples = resolver->stream->samples;
	size_t count = 0;

	contention->total.loads += resolver->nr_loads;
	contention->total.stores += resolver->stream->count - resolver->nr_loads;
	for (size_t i = 0; i < resolver->nr_loads; i++) {
		if (!sample_is_transfer(&samples[i]))
			continue;
		count_transfer(&contention->total, &samples[i]);
		samples[count] = samples[i];
		resolver->canonical_addr[count] = resolver->canonical_addr[i];
		resolver->canonical_owner[count++] = resolver->canonical_owner[i];
	}
	resolver->nr_loads = count;
	resolver->stream->count = count;
	return group_add_batch(&contention->transfers);
}

static int select_lines(struct contention *contention)
{
	const struct group *group = &contention->transfers;

	contention->total_lines = group->total_rows;
	contention->nr_lines = group->nr_ranked;
	contention->lines = alloc_zeroed(group->nr_ranked, sizeof(*contention->lines));
	/* Every sample is looked up, which is fastest in a sparse table. */
	if (!contention->lines || hashmap_reserve(&contention->ranks, BATCH_MAX))
		return -1;
	for (size_t rank = 0; rank < group->nr_ranked; rank++) {
		const struct line_key key = { group_get_value(group, group->order[rank], 0),
					      group_get_value(group, group->order[rank], 1) };

		if (hashmap_intern(&contention->ranks, &key) < 0)
			return -1;
		contention->lines[rank].addr = key.addr;
		contention->lines[rank].owner = key.owner;
	}
	return 0;
}

/* Without a @size, the access is taken to be naturally aligned. */
static struct byte_masks get_accessed_bytes(unsigned int offset, unsigned int size)
{
	unsigned int max_size = size ?: 1U << __builtin_ctz(offset | LINE_SIZE);

	return (struct byte_masks){
		.certain = UINT64_MAX >> (LINE_SIZE - (size ?: 1)) << offset,
		.possible = UINT64_MAX >> (LINE_SIZE - max_size) << offset,
	};
}

static void add_accessed_bytes(struct accessor *accessor, const struct sample *s,
			       struct access_sizes sizes)
{
	struct byte_masks bytes = get_accessed_bytes(accessor->offset,
						     s->store ? sizes.store : sizes.load);

	if (s->store) {
		accessor->stored.certain |= bytes.certain;
		accessor->stored.possible |= bytes.possible;
	} else {
		accessor->loaded.certain &= bytes.certain;
		accessor->loaded.possible |= bytes.possible;
	}
}

static int add_access(struct contention *contention, size_t i, uint32_t line_rank)
{
	struct resolver *resolver = contention->resolver;
	const struct sample *s = &resolver->stream->samples[i];
	struct contended_line *line = &contention->lines[line_rank];
	const struct code_location *location;
	struct accessor *accessor, key;

	if (owner_is_deferred(line->owner)) {
		line->addr = align_down(s->addr, LINE_SIZE);
		line->owner = resolver->tasks.ids[s->task].process;
	}
	if (resolver_resolve_sample(resolver, i))
		return -1;
	location = code_index_get(&resolver->code, resolver->location[i]);
	key = (struct accessor){
		.line_rank = line_rank,
		.offset = s->addr % LINE_SIZE,
		.thread = resolver->tasks.ids[s->task].thread,
		.source = location->source_id,
		.symbol = location->symbol_id,
		.object = resolver->object[i],
		.object_offset = resolver->object_offset[i],
		.node = s->cpu_node,
		.loaded.certain = UINT64_MAX,
	};
	accessor = hashmap_get_or_insert(&contention->accessor_map, &key);
	if (!accessor)
		return -1;
	if (!accessor->counts.loads && !accessor->counts.stores)
		*accessor = key;
	if (accessor->node != s->cpu_node)
		accessor->node = NO_NODE;
	add_accessed_bytes(accessor, s, location->sizes);
	count_access(&accessor->counts, s);
	count_access(&line->counts, s);
	return 0;
}

static int add_accesses(void *context)
{
	struct contention *contention = context;
	const struct resolver *resolver = contention->resolver;
	const struct hashmap *ranks = &contention->ranks;

	for (size_t i = 0; i < resolver->stream->count; i++) {
		const uint64_t key[] = { align_down(resolver->canonical_addr[i], LINE_SIZE),
					 resolver->canonical_owner[i] };
		uint64_t hash = hashmap_hash_key(ranks, key, ARRAY_SIZE(key));
		uint32_t slot = ranks->slots[hashmap_probe(ranks, key, ARRAY_SIZE(key), hash)];

		if (slot && add_access(contention, i, (slot & ranks->mask) - 1))
			return -1;
	}
	return 0;
}

/* The bytes that at least one thread accessed, and those that at least two did. */
struct byte_users {
	uint64_t once, twice;
};

static void add_user(struct byte_users *users, uint64_t bytes)
{
	users->twice |= users->once & bytes;
	users->once |= bytes;
}

static uint64_t get_bytes_of_others(const struct byte_users *users, uint64_t own_bytes)
{
	return users->twice | (users->once & ~own_bytes);
}

/* The union of one thread's accessors, which end at @end. */
struct thread_bytes {
	struct byte_masks stored;
	uint64_t loaded;
	const struct accessor *end;
};

static struct thread_bytes get_thread_bytes(const struct accessor *first,
					    const struct accessor *end)
{
	struct thread_bytes bytes = { .end = first };

	for (; bytes.end < end && bytes.end->thread == first->thread; bytes.end++) {
		bytes.stored.certain |= bytes.end->stored.certain;
		bytes.stored.possible |= bytes.end->stored.possible;
		bytes.loaded |= bytes.end->loaded.possible;
	}
	return bytes;
}

/* A line is classified only if its classified transfers are over half of @total_weight. */
static const char *get_sharing_name(uint64_t true_weight, uint64_t false_weight,
				    uint64_t total_weight)
{
	uint64_t classified_weight = true_weight + false_weight;

	if (classified_weight * 2 <= total_weight)
		return NULL;
	if (true_weight * 10 >= classified_weight * DOMINANT_TENTHS)
		return "true sharing";
	if (false_weight * 10 >= classified_weight * DOMINANT_TENTHS)
		return "false sharing";
	return "both";
}

/*
 * A transfer is true sharing if another thread stores to a byte that was loaded, and false sharing
 * if other threads store only to other bytes. With no such store among the samples, it is still
 * false sharing if other threads load from the line but never those bytes. That inference needs a
 * HITM: a peer snoop also occurs for a line that no thread modifies.
 *
 * @accessors must be sorted by thread.
 */
static void classify_sharing(struct contended_line *line, const struct accessor *accessors)
{
	struct byte_users certain_writers = { 0 }, possible_writers = { 0 }, readers = { 0 };
	const struct accessor *end = accessors + line->nr_accessors;
	uint64_t true_weight = 0, false_weight = 0;
	struct thread_bytes own;

	for (const struct accessor *a = accessors; a < end; a = own.end) {
		own = get_thread_bytes(a, end);
		add_user(&certain_writers, own.stored.certain);
		add_user(&possible_writers, own.stored.possible);
		add_user(&readers, own.loaded);
		line->nr_readers += !!own.loaded;
		line->nr_writers += !!own.stored.possible;
	}
	for (const struct accessor *a = accessors; a < end;) {
		uint64_t stored, possibly_stored, loaded;

		own = get_thread_bytes(a, end);
		stored = get_bytes_of_others(&certain_writers, own.stored.certain);
		possibly_stored = get_bytes_of_others(&possible_writers, own.stored.possible);
		loaded = get_bytes_of_others(&readers, own.loaded);
		for (; a < own.end; a++) {
			uint64_t others = possibly_stored ?: a->counts.peer_snoops ? 0 : loaded;

			if (stored & a->loaded.certain)
				true_weight += a->counts.weight;
			else if (others && !(others & a->loaded.possible))
				false_weight += a->counts.weight;
		}
	}
	line->sharing = get_sharing_name(true_weight, false_weight, line->counts.weight);
}

static int compare_by_line_and_thread(const void *first, const void *second)
{
	const struct accessor *a = first, *b = second;

	return COMPARE(a->line_rank, b->line_rank) ?: COMPARE(a->thread, b->thread);
}

static int compare_by_offset(const void *first, const void *second)
{
	const struct accessor *a = first, *b = second;

	return COMPARE(a->offset, b->offset) ?: COMPARE(b->counts.weight, a->counts.weight) ?:
	       COMPARE(a->thread, b->thread) ?: COMPARE(a->source, b->source);
}

static int classify_lines(struct contention *contention)
{
	size_t count = contention->accessor_map.count;
	struct accessor *accessors = alloc_zeroed(count, sizeof(*accessors));

	if (!accessors)
		return -1;
	contention->accessors = accessors;
	contention->nr_accessors = count;
	for (size_t i = 0; i < count; i++)
		accessors[i] = *(struct accessor *)hashmap_value_at(&contention->accessor_map, i);
	qsort(accessors, count, sizeof(*accessors), compare_by_line_and_thread);
	for (size_t i = 0; i < count; i++) {
		struct contended_line *line = &contention->lines[accessors[i].line_rank];

		if (!line->nr_accessors)
			line->first_accessor = i;
		line->nr_accessors++;
	}
	for (size_t rank = 0; rank < contention->nr_lines; rank++) {
		struct contended_line *line = &contention->lines[rank];
		struct accessor *first = &accessors[line->first_accessor];

		if (!line->nr_accessors)
			return set_error(ESTALE,
					 "file changed between passes: no samples for cache line %#jx in the second pass",
					 (uintmax_t)line->addr);
		classify_sharing(line, first);
		qsort(first, line->nr_accessors, sizeof(*first), compare_by_offset);
	}
	return 0;
}

int contention_find(struct contention *contention, struct resolver *first_pass,
		    struct resolver_factory *factory, size_t limit)
{
	struct group *transfers = &contention->transfers;
	struct resolver *second_pass;

	*contention = (struct contention){ .resolver = first_pass };
	hashmap_init(&contention->ranks, sizeof(struct line_key), 0);
	hashmap_init(&contention->accessor_map, offsetof(struct accessor, object_offset),
		     sizeof(struct accessor));
	if (group_init(transfers, first_pass, &(enum key_id){ KEY_LINE }, 1))
		return -1;
	group_set_row_limit(transfers, limit);
	transfers->keeps_deferred_keys = true;
	if (resolver_read_stream(first_pass, add_transfers, contention) ||
	    group_finish(transfers, SORT_LOADS) || select_lines(contention))
		return -1;
	group_free(transfers);
	if (!contention->nr_lines)
		return 0;

	second_pass = factory->open(factory);
	if (!second_pass)
		return -1;
	/* With the same settings, both passes give a line the same key. */
	second_pass->flags |= RESOLVE_CANONICAL;
	second_pass->max_shared_pages = first_pass->max_shared_pages;
	second_pass->code.needs_sizes = stream_has_exact_ips(second_pass->stream);
	contention->resolver = second_pass;
	if (resolver_read_stream(second_pass, add_accesses, contention))
		return -1;
	return classify_lines(contention);
}

void contention_free(struct contention *contention)
{
	group_free(&contention->transfers);
	hashmap_free(&contention->ranks);
	hashmap_free(&contention->accessor_map);
	free(contention->lines);
	free(contention->accessors);
}
