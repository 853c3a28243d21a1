/* SPDX-License-Identifier: GPL-2.0-only */
/* Resolves each batch of a stream to processes, mappings, objects, symbols and source lines. */
#ifndef MEMHOP_ANALYSIS_RESOLVER_H
#define MEMHOP_ANALYSIS_RESOLVER_H

#include "analysis/filter.h"
#include "analysis/forked-pages.h"
#include "analysis/objects.h"
#include "analysis/region-cache.h"
#include "analysis/shared-pages.h"
#include "analysis/task-index.h"

/* The optional steps of resolver_resolve_batch(). */
enum resolve_flag {
	RESOLVE_CANONICAL = 0x01,
	RESOLVE_MAPPING = 0x02,
	RESOLVE_SYMBOL = 0x04,
	RESOLVE_SOURCE = 0x08,
	RESOLVE_OBJECT = 0x10,
};

/* The steps that give a sample a name, and so depend on side-band records and binaries. */
#define RESOLVE_NAMES (RESOLVE_MAPPING | RESOLVE_SYMBOL | RESOLVE_SOURCE | RESOLVE_OBJECT)

/*
 * A shared page that does not fit in the table is deferred: its canonical owner and the page bits
 * of its canonical address are a hash of its identity, of 82 bits for a small page.
 */
#define OWNER_IS_DEFERRED (OWNER_IS_SHARED_PAGE | 1U << 30)

static inline bool owner_is_deferred(uint32_t owner)
{
	return owner >= OWNER_IS_DEFERRED;
}

/* Indexes are valid only within one resolver. Any number of resolvers can be open at once. */
struct resolver {
	struct stream *stream;
	const struct filter *filter;
	unsigned int flags;	/* enum resolve_flag; fixed from the first batch on */
	size_t max_shared_pages;	/* likewise; 0: unlimited */
	bool has_deferred_pages;

	struct string_pool strings;
	struct binaries binaries;
	struct task_index tasks;
	struct shared_pages shared_pages;
	struct forked_pages forked_pages;
	struct mappings mappings;
	struct code_index code;
	struct objects objects;
	struct region_cache data_regions, code_regions;

	/* Totals of the samples that passed the filter. */
	uint64_t total_loads, total_stores;
	uint64_t weight, unattributed_weight;	/* of the loads whose object was looked up */

	/*
	 * The results for the current batch, by the index in @stream->samples. The batch is
	 * filtered and reordered: the first @nr_loads samples are loads, and the others stores.
	 */
	size_t nr_loads;
	struct region *regions[BATCH_MAX];	/* RESOLVE_CANONICAL, _MAPPING or _OBJECT */
	uint64_t canonical_addr[BATCH_MAX];	/* RESOLVE_CANONICAL */
	uint32_t canonical_owner[BATCH_MAX];
	uint32_t mapping[BATCH_MAX];		/* RESOLVE_MAPPING or RESOLVE_OBJECT */
	uint32_t object[BATCH_MAX];		/* RESOLVE_OBJECT */
	uint64_t object_offset[BATCH_MAX];
	uint32_t location[BATCH_MAX];		/* RESOLVE_SYMBOL or RESOLVE_SOURCE */
	uint32_t symbol[BATCH_MAX], source[BATCH_MAX];	/* the ids of that location */
	struct region *ip_regions[BATCH_MAX];

	struct sample store_buffer[BATCH_MAX];	/* for the reordering */
};

/* A second pass over a file is opened late, since a perf.data's index can be large. */
struct resolver_factory {
	/* Returns a resolver for a new stream of the file, or NULL. The factory closes it. */
	struct resolver *(*open)(struct resolver_factory *factory);
};

/* @stream, @filter and the strings of @search must outlive the resolver. */
struct resolver *resolver_open(struct stream *stream, const struct filter *filter,
			       const struct symbol_search *search);
void resolver_close(struct resolver *resolver);

/* Call after each STREAM_SAMPLES. */
int resolver_resolve_batch(struct resolver *resolver);

/* Runs the steps of RESOLVE_NAMES for sample @i alone. The batch must have its @regions. */
int resolver_resolve_sample(struct resolver *resolver, size_t i);

/* Resolves every batch of the stream, and calls @on_batch after each unless it is NULL. */
int resolver_read_stream(struct resolver *resolver, int (*on_batch)(void *context), void *context);

/* Calls @body for @count independent consumers of the batch, in parallel if that is faster. */
int resolver_run_consumers(const struct resolver *resolver, size_t count, pool_loop_fn body,
			   void *context);

/* The process of a @canonical_owner: for a shared page, the first that was sampled on it. */
static inline uint32_t resolver_get_owner_process(const struct resolver *resolver, uint32_t owner)
{
	const struct shared_page *page = shared_pages_get(&resolver->shared_pages, owner);

	return page ? page->process : owner;
}

/* These two return the task that supplies the name. */
static inline const struct task *resolver_get_process(const struct resolver *resolver,
						      uint32_t process)
{
	return stream_get_task(resolver->stream, resolver->tasks.ids[process].process_name_task);
}

static inline const struct task *resolver_get_thread(const struct resolver *resolver,
						     uint32_t thread)
{
	return stream_get_task(resolver->stream, resolver->tasks.ids[thread].thread_name_task);
}

#endif
