/* SPDX-License-Identifier: GPL-2.0-only */
/* Resolves sampled instructions to symbols and source lines. Index 0 is the unknown location. */
#ifndef MEMHOP_ANALYSIS_CODE_LOCATION_H
#define MEMHOP_ANALYSIS_CODE_LOCATION_H

#include "analysis/access-size.h"
#include "analysis/mappings.h"
#include "core/stream.h"

#define IP_CACHE_BITS 14

struct code_location {
	const char *binary, *symbol;
	const char *source;		/* FILE:LINE, without directories */
	const char *file;		/* with directories */
	uint32_t line;
	uint32_t symbol_id;		/* the index of the first location with this symbol */
	uint32_t source_id;		/* the index of the first location with this source line */
	bool is_system;			/* in a system header */
	struct access_sizes sizes;	/* with code_index.needs_sizes */
};

struct code_index {
	struct hashmap locations;	/* of struct code_location */
	struct hashmap first_locations;	/* from a symbol or a source line to its id */
	struct mappings *mappings;
	const struct stream *stream;
	bool needs_sources;		/* line tables take far longer to read than symbols */
	bool needs_sizes;

	/* Direct-mapped. Most samples come from a few thousand instructions. */
	struct ip_cache_entry {
		uint64_t ip;
		uint32_t mapping, location, symbol_id, source_id;
	} ip_cache[1 << IP_CACHE_BITS];
};

/* @code must be zeroed. */
int code_index_init(struct code_index *code, struct mappings *mappings,
		    const struct stream *stream);
void code_index_free(struct code_index *code);

/* Returns the index of the location of @ip, or -1. @region contains @ip, or is NULL. */
int64_t code_index_find(struct code_index *code, const struct task *task, struct region *region,
			uint64_t ip);

static inline struct ip_cache_entry *code_index_get_cache_entry(struct code_index *code,
								uint64_t ip)
{
	return &code->ip_cache[ip * 0x9e3779b97f4a7c15 >> (64 - IP_CACHE_BITS)];
}

static inline bool ip_cache_entry_matches(const struct ip_cache_entry *entry,
					  const struct region *region, uint64_t ip)
{
	return region && region->label && entry->ip == ip && entry->mapping == region->label;
}

static inline const struct code_location *code_index_get(const struct code_index *code,
							 uint32_t index)
{
	return hashmap_value_at(&code->locations, index);
}

#endif
