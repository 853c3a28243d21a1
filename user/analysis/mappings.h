/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The sampled mappings, by index. A VMA can grow, shrink and merge, so all overlapping VMAs of one
 * process and backing object are one mapping. A private file mapping has fixed bounds instead, and
 * one index for all processes.
 */
#ifndef MEMHOP_ANALYSIS_MAPPINGS_H
#define MEMHOP_ANALYSIS_MAPPINGS_H

#include "core/range-tree.h"
#include "symbols/binaries.h"

#define UNKNOWN_MAPPING	0
#define KERNEL_MAPPING	1

/* Compact, because a file can have millions. */
struct mapping {
	const char *name;
	uint64_t start, end;	/* the union of its VMAs */
	uint64_t identity;	/* a hash of everything except the bounds */
	uint32_t children[2];	/* in a search tree by identity and start; 0: none */
	uint32_t merged_into;	/* 0 for a root */
	uint32_t memory:8;	/* enum memory_kind */
	uint32_t binary:24;	/* its index + 1, set by mappings_get_binary() */
};

struct mappings {
	struct mapping *entries;
	size_t count, capacity;
	uint32_t *trees;	/* indexed by the low bits of the identity */
	uint64_t seed;		/* of the trees' priorities */
	bool has_merged;	/* some index is not a root */
	struct binaries *binaries;
};

int mappings_init(struct mappings *mappings, struct binaries *binaries);
void mappings_free(struct mappings *mappings);

/* Returns the index of the mapping that @pid has at @record, or -1. */
int64_t mappings_intern(struct mappings *mappings, const struct sideband_record *record,
			uint32_t pid);

/* Sets @region->label to the index of its mapping in the process that created it. */
int mappings_label_region(struct mappings *mappings, struct region *region);

/* As mappings_intern(), but cached in @region->label unless @pid has inherited @region. */
static inline int64_t mappings_find(struct mappings *mappings, struct region *region, uint32_t pid)
{
	if (!region->label && mappings_label_region(mappings, region))
		return -1;
	if (pid == region->record.pid || mapping_is_private_file(&region->record))
		return region->label;
	return mappings_intern(mappings, &region->record, pid);
}

/* Two mappings can merge after both were sampled. Returns the index that represents both. */
uint32_t mappings_get_root(const struct mappings *mappings, uint32_t index);

/* The file that @pid maps at @region, or NULL if out of memory. */
struct binary *mappings_get_binary(struct mappings *mappings, struct region *region, uint32_t pid);

static inline struct mapping *mappings_get(const struct mappings *mappings, uint32_t index)
{
	return &mappings->entries[index];
}

#endif
