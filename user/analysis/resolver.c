// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "analysis/resolver.h"
#include "core/metadata.h"
#include "util/progress.h"

#define MIN_PARALLEL_SAMPLES	1024
#define PREFETCH_DISTANCE	16

struct resolver *resolver_open(struct stream *stream, const struct filter *filter,
			       const struct symbol_search *search)
{
	struct resolver *resolver = alloc_zeroed(1, sizeof(*resolver));

	if (!resolver)
		return NULL;
	resolver->stream = stream;
	resolver->filter = filter;
	string_pool_init(&resolver->strings);
	binaries_init(&resolver->binaries, search, &resolver->strings);
	task_index_init(&resolver->tasks, stream);
	shared_pages_init(&resolver->shared_pages);
	forked_pages_init(&resolver->forked_pages);
	if (mappings_init(&resolver->mappings, &resolver->binaries) ||
	    code_index_init(&resolver->code, &resolver->mappings, stream) ||
	    objects_init(&resolver->objects, &resolver->code, stream)) {
		resolver_close(resolver);
		return NULL;
	}
	return resolver;
}

void resolver_close(struct resolver *resolver)
{
	if (!resolver)
		return;
	region_cache_free(&resolver->data_regions);
	region_cache_free(&resolver->code_regions);
	objects_free(&resolver->objects);
	code_index_free(&resolver->code);
	mappings_free(&resolver->mappings);
	shared_pages_free(&resolver->shared_pages);
	forked_pages_free(&resolver->forked_pages);
	task_index_free(&resolver->tasks);
	binaries_free(&resolver->binaries);
	string_pool_free(&resolver->strings);
	free(resolver);
}

/* A stable partition of the batch, with the loads first. */
static void partition_batch(struct resolver *resolver)
{
	struct sample *samples = resolver->stream->samples;
	size_t count = resolver->stream->count, nr_loads = count, nr_stores = 0;

	if (resolver->stream->has_stores) {
		nr_loads = 0;
		for (size_t i = 0; i < count; i++) {
			if (samples[i].store)
				resolver->store_buffer[nr_stores++] = samples[i];
			else
				samples[nr_loads++] = samples[i];
		}
		memcpy(samples + nr_loads, resolver->store_buffer, nr_stores * sizeof(*samples));
	}
	resolver->nr_loads = nr_loads;
	resolver->total_loads += nr_loads;
	resolver->total_stores += nr_stores;
}

static void defer_shared_page(struct resolver *resolver, size_t i,
			      const struct page_identity *identity)
{
	uint64_t offset_mask = (1ULL << identity->shift) - 1, *addr = &resolver->canonical_addr[i];
	XXH128_hash_t hash = XXH3_128bits(identity, sizeof(*identity));

	*addr = (hash.low64 & ~offset_mask) | (*addr & offset_mask);
	resolver->canonical_owner[i] = OWNER_IS_DEFERRED | (uint32_t)hash.high64;
	resolver->has_deferred_pages = true;
}

static int resolve_shared_page(struct resolver *resolver, size_t i, uint32_t process)
{
	const struct sample *s = &resolver->stream->samples[i];
	struct shared_pages *shared = &resolver->shared_pages;
	const struct page_reference reference = {
		.mapping = resolver->regions[i] ? &resolver->regions[i]->record : NULL,
		.addr = s->addr, .phys = s->phys, .process = process, .shift = sample_page_shift(s),
		.cgroup = stream_get_task(resolver->stream, s->task)->cgroup,
	};
	struct page_identity identity;

	if (resolver->max_shared_pages && shared->count >= resolver->max_shared_pages &&
	    !shared_pages_contains(shared, &reference, &identity)) {
		defer_shared_page(resolver, i, &identity);
		return 0;
	}
	return shared_pages_canonicalize(shared, &reference, &resolver->canonical_addr[i],
					 &resolver->canonical_owner[i]);
}

static int resolve_canonical_addresses(struct resolver *resolver)
{
	const struct stream *stream = resolver->stream;
	const struct task_ids *ids = resolver->tasks.ids;
	const struct sample *s = stream->samples;

	for (size_t i = 0, count = stream->count; i < count; i++, s++) {
		uint32_t *owner = &resolver->canonical_owner[i];

		resolver->canonical_addr[i] = s->addr;
		*owner = ids[s->task].process;
		if (may_be_shared_object(resolver->regions[i], s->addr) &&
		    resolve_shared_page(resolver, i, *owner))
			return -1;
	}
	return forked_pages_resolve_batch(&resolver->forked_pages, stream, resolver->regions,
					  resolver->canonical_owner);
}

static inline int resolve_mapping(struct resolver *resolver, size_t i)
{
	struct region *region = resolver->regions[i];

	if (region) {
		const struct stream *stream = resolver->stream;
		uint32_t pid = stream_get_task(stream, stream->samples[i].task)->pid;
		int64_t index = mappings_find(&resolver->mappings, region, pid);

		if (index < 0)
			return -1;
		resolver->mapping[i] = index;
	} else if (is_kernel_address(resolver->stream->samples[i].addr)) {
		resolver->mapping[i] = KERNEL_MAPPING;
	} else {
		resolver->mapping[i] = UNKNOWN_MAPPING;
	}
	return 0;
}

/* After resolve_mapping(), which labels the region. */
static inline int resolve_object(struct resolver *resolver, size_t i)
{
	const struct sample *s = &resolver->stream->samples[i];
	int64_t object = objects_find(&resolver->objects, s, resolver->regions[i],
				      &resolver->object_offset[i]);

	if (object < 0)
		return -1;
	resolver->object[i] = object;
	if (!s->store) {
		resolver->weight += s->period;
		if (objects_get(&resolver->objects, object)->kind == OBJECT_NONE)
			resolver->unattributed_weight += s->period;
	}
	return 0;
}

static inline int resolve_location(struct resolver *resolver, size_t i)
{
	const struct sample *s = &resolver->stream->samples[i];
	const struct region *region = resolver->ip_regions[i];
	const struct ip_cache_entry *cached = code_index_get_cache_entry(&resolver->code, s->ip);
	const struct code_location *location;
	int64_t index;

	if (i + PREFETCH_DISTANCE < resolver->stream->count)
		__builtin_prefetch(code_index_get_cache_entry(&resolver->code,
							      s[PREFETCH_DISTANCE].ip));
	if (ip_cache_entry_matches(cached, region, s->ip)) {
		resolver->location[i] = cached->location;
		resolver->symbol[i] = cached->symbol_id;
		resolver->source[i] = cached->source_id;
		return 0;
	}
	index = code_index_find(&resolver->code, stream_get_task(resolver->stream, s->task),
				resolver->ip_regions[i], s->ip);
	if (index < 0)
		return -1;
	location = code_index_get(&resolver->code, index);
	resolver->location[i] = index;
	resolver->symbol[i] = location->symbol_id;
	resolver->source[i] = location->source_id;
	return 0;
}

int resolver_resolve_sample(struct resolver *resolver, size_t i)
{
	const struct stream *stream = resolver->stream;
	const struct sample *s = &stream->samples[i];

	resolver->code.needs_sources = true;
	if (resolve_mapping(resolver, i) || resolve_object(resolver, i))
		return -1;
	region_cache_find(&resolver->code_regions, stream, s, 1, true, &resolver->ip_regions[i]);
	return resolve_location(resolver, i);
}

static int resolve_names(struct resolver *resolver)
{
	const struct stream *stream = resolver->stream;
	unsigned int flags = resolver->flags;

	objects_begin_batch(&resolver->objects);
	/* The name of an allocation is the source line of its caller. */
	if (flags & RESOLVE_SOURCE || (flags & RESOLVE_OBJECT && metadata_has_allocs(stream)))
		resolver->code.needs_sources = true;
	if (flags & (RESOLVE_SYMBOL | RESOLVE_SOURCE))
		region_cache_find(&resolver->code_regions, stream, stream->samples, stream->count,
				  true, resolver->ip_regions);

	for (size_t i = 0; flags & RESOLVE_NAMES && i < stream->count; i++) {
		if (flags & (RESOLVE_MAPPING | RESOLVE_OBJECT) && resolve_mapping(resolver, i))
			return -1;
		if (flags & RESOLVE_OBJECT && resolve_object(resolver, i))
			return -1;
		if (flags & (RESOLVE_SYMBOL | RESOLVE_SOURCE) && resolve_location(resolver, i))
			return -1;
	}
	return resolver->strings.failed ? set_error(ENOMEM, "out of memory") : 0;
}

int resolver_resolve_batch(struct resolver *resolver)
{
	struct stream *stream = resolver->stream;

	filter_apply(resolver->filter, stream);
	partition_batch(resolver);
	if (task_index_add_batch(&resolver->tasks))
		return -1;
	if (resolver->flags & (RESOLVE_CANONICAL | RESOLVE_MAPPING | RESOLVE_OBJECT))
		region_cache_find(&resolver->data_regions, stream, stream->samples, stream->count,
				  false, resolver->regions);
	if (resolver->flags & RESOLVE_CANONICAL && resolve_canonical_addresses(resolver))
		return -1;
	return resolve_names(resolver);
}

int resolver_run_consumers(const struct resolver *resolver, size_t count, pool_loop_fn body,
			   void *context)
{
	const struct stream *stream = resolver->stream;

	return thread_pool_run_loop(stream->count < MIN_PARALLEL_SAMPLES ? NULL : stream->pool,
				    count, body, context);
}

int resolver_read_stream(struct resolver *resolver, int (*on_batch)(void *context), void *context)
{
	struct stream *stream = resolver->stream;
	enum stream_step step;

	while ((step = stream_next(stream)) > STREAM_END) {
		if (step != STREAM_SAMPLES)
			continue;
		progress_update("reading", stream->bytes_read, stream->file_size);
		if (resolver_resolve_batch(resolver) || (on_batch && on_batch(context)))
			break;
	}
	progress_clear();
	if (step > STREAM_END)
		return -1;
	task_index_finish(&resolver->tasks);
	/* Freeing the regions completes the statistics of the objects. */
	address_spaces_clear(&stream->spaces);
	return step == STREAM_END ? 0 : -1;
}
