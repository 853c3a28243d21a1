// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>

#include "analysis/forked-pages.h"
#include "util/huge-pages.h"

#define SET_BITS	16
#define WAY_COUNT	4
#define PREFETCH_DISTANCE 16
#define CHECKED_COUNT	251

/* Until a forked process is sampled, a long stream updates the cache with only some samples. */
#define INITIAL_SAMPLES	(1 << 18)
#define SKIPPED_SAMPLES	16

/* The last frames at some virtual pages, most recently used first. A free entry has frame 0. */
struct frame_set {
	struct frame_entry {
		uint32_t page_tag, frame;
		uint32_t process, pid;
	} entries[WAY_COUNT];
};

struct forked_page_key {
	uint64_t page;
	uint32_t owner, shift;
};

struct forked_sharer_key {
	struct forked_page_key page;
	uint64_t process;
};

void forked_pages_init(struct forked_pages *forked)
{
	*forked = (struct forked_pages){ 0 };
	hashmap_init(&forked->sharers, sizeof(struct forked_sharer_key), 0);
	hashmap_init(&forked->sharer_counts, sizeof(struct forked_page_key), sizeof(uint32_t));
}

void forked_pages_free(struct forked_pages *forked)
{
	free(forked->buffer);
	hashmap_free(&forked->sharers);
	hashmap_free(&forked->sharer_counts);
}

/*
 * Returns 1 if @access shares the page of @owner, which has the same frame, 0 if not, or -1.
 * Without a fork, the frame was freed and reused.
 */
static int add_sharer(struct forked_pages *forked, const struct stream *stream,
		      const struct sample *s, struct frame_entry owner, struct frame_entry access)
{
	const struct forked_sharer_key key = {
		{ sample_page(s), owner.process, sample_page_shift(s) }, access.process
	};
	uint32_t *count;

	if (hashmap_find(&forked->sharers, &key))
		return 1;
	if (!address_spaces_is_forked(&stream->spaces, access.pid) &&
	    !address_spaces_is_forked(&stream->spaces, owner.pid))
		return 0;
	count = hashmap_get_or_insert(&forked->sharer_counts, &key.page);
	if (!count || hashmap_intern(&forked->sharers, &key) < 0)
		return -1;
	++*count;
	return 1;
}

/* Returns the way with the frame of @access, else with its process, else the last one. */
static unsigned int select_way(const struct frame_set *set, struct frame_entry access)
{
	unsigned int selected = WAY_COUNT - 1;

	for (unsigned int way = 0; way < WAY_COUNT; way++) {
		const struct frame_entry *entry = &set->entries[way];

		if (entry->page_tag != access.page_tag)
			continue;
		if (entry->frame == access.frame)
			return way;
		/* After its copy-on-write fault, a process no longer owns the old frame. */
		if (entry->process == access.process)
			selected = way;
	}
	return selected;
}

static uint64_t get_page_tag(const struct sample *s)
{
	return s->addr >> sample_page_shift(s) >> SET_BITS;
}

/* Consecutive pages have consecutive sets, so a range that fits has no conflicts. */
static struct frame_set *get_set(const struct forked_pages *forked, const struct sample *s)
{
	uint64_t page_number = s->addr >> sample_page_shift(s);

	return &forked->cache[(page_number + get_page_tag(s) * 0x9e37) % (1 << SET_BITS)];
}

static int find_owner(struct forked_pages *forked, const struct stream *stream,
		      const struct sample *s, uint32_t *process)
{
	struct frame_entry access = {
		.page_tag = get_page_tag(s), .frame = s->phys >> sample_page_shift(s),
		.process = *process, .pid = stream_get_task(stream, s->task)->pid,
	};
	struct frame_set *set = get_set(forked, s);
	struct frame_entry cached;
	unsigned int way;

	if (!access.frame || !memcmp(set->entries, &access, sizeof(access)))
		return 0;
	way = select_way(set, access);
	cached = set->entries[way];
	if (cached.frame == access.frame && cached.page_tag == access.page_tag &&
	    cached.process != access.process) {
		int is_shared = add_sharer(forked, stream, s, cached, access);

		if (is_shared < 0)
			return -1;
		if (is_shared)
			access = cached;
	}
	for (; way; way--)
		set->entries[way] = set->entries[way - 1];
	set->entries[0] = access;
	*process = access.process;
	return 0;
}

static int allocate_cache(struct forked_pages *forked)
{
	if (forked->cache)
		return 0;
	/* One more set leaves room to align each with a cache line. */
	forked->buffer = alloc_zeroed((1 << SET_BITS) + 1, sizeof(*forked->cache));
	if (!forked->buffer)
		return -1;
	advise_huge_pages(forked->buffer);
	forked->cache = (void *)(forked->buffer + -(uintptr_t)forked->buffer % LINE_SIZE);
	return 0;
}

static bool has_forked_process(const struct stream *stream, const uint32_t *processes)
{
	uint32_t checked_processes[CHECKED_COUNT];	/* direct-mapped */

	memset(checked_processes, 0xff, sizeof(checked_processes));
	for (size_t i = 0; i < stream->count; i++) {
		uint32_t *checked = &checked_processes[processes[i] % CHECKED_COUNT];

		if (*checked == processes[i])
			continue;
		*checked = processes[i];
		if (address_spaces_is_forked(&stream->spaces,
					     stream_get_task(stream, stream->samples[i].task)->pid))
			return true;
	}
	return false;
}

int forked_pages_resolve_batch(struct forked_pages *forked, const struct stream *stream,
			       struct region *const *regions, uint32_t *owners)
{
	const struct sample *samples = stream->samples;
	size_t stride = 1;

	if (allocate_cache(forked))
		return -1;
	if (!forked->has_forked_process)
		forked->has_forked_process = has_forked_process(stream, owners);
	if (!forked->has_forked_process && stream->total_samples > INITIAL_SAMPLES)
		stride += SKIPPED_SAMPLES;
	for (size_t i = 0; i < stream->count; i += stride) {
		size_t ahead = i + PREFETCH_DISTANCE * stride;

		if (ahead < stream->count)
			__builtin_prefetch(get_set(forked, &samples[ahead]), 1);
		if (!may_be_shared_object(regions[i], samples[i].addr) &&
		    find_owner(forked, stream, &samples[i], &owners[i]))
			return -1;
	}
	return 0;
}

uint32_t forked_pages_count_sharers(const struct forked_pages *forked, uint32_t owner,
				    uint64_t addr)
{
	static const unsigned int shifts[] = { 12, 21, 30 };
	uint32_t max_count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(shifts); i++) {
		uint64_t page = addr >> shifts[i] << shifts[i];
		const struct forked_page_key key = { page, owner, shifts[i] };
		const uint32_t *count = hashmap_find(&forked->sharer_counts, &key);

		if (count)
			max_count = MAX(max_count, *count);
	}
	return 1 + max_count;
}
