/* SPDX-License-Identifier: GPL-2.0-only */
/* Resolves data addresses to variables and allocation sites. Index 0 is the unknown object. */
#ifndef MEMHOP_ANALYSIS_OBJECTS_H
#define MEMHOP_ANALYSIS_OBJECTS_H

#include "analysis/code-location.h"

enum object_kind { OBJECT_NONE, OBJECT_GLOBAL, OBJECT_HEAP, OBJECT_MMAP };

/* A variable, all blocks of one call stack, or the unattributed remainder of a mapping. */
struct object {
	enum object_kind kind;
	const char *name;
	const char *stack;	/* for a variable, the name of its binary */
	uint64_t max_size;

	/* Sums over the sampled blocks. They are complete after address_spaces_clear(). */
	uint64_t blocks, bytes;
	uint64_t freed, lifetime_ns;	/* the number of freed blocks, and their total lifetime */
	uint64_t faults, first_tid_faults, first_node_faults;
	uint32_t pid, first_tid;
	int first_node;
};

struct objects {
	struct hashmap entries;	/* of struct object */
	struct hashmap sites;	/* from return addresses to the index of an object */
	struct code_index *code;
	struct stream *stream;
	struct lookup_cache lookup_cache;
	const char *last_mapping_name;	/* of the last unattributed object, or NULL */
	uint32_t last_unattributed;
};

int objects_init(struct objects *objects, struct code_index *code, struct stream *stream);
void objects_free(struct objects *objects);

/* Side-band records between batches invalidate the lookup cache. */
static inline void objects_begin_batch(struct objects *objects)
{
	objects->lookup_cache = (struct lookup_cache){ 0 };
}

/*
 * Returns the index of the object that @s accessed, or -1, and sets the @offset into it. @region
 * is the labelled mapping that contains the address, or NULL.
 */
int64_t objects_find(struct objects *objects, const struct sample *s, struct region *region,
		     uint64_t *offset);

static inline const struct object *objects_get(const struct objects *objects, uint32_t index)
{
	return hashmap_value_at(&objects->entries, index);
}

const char *get_object_kind_name(enum object_kind kind);

/* The thread and node of first touch, if 90% of the sampled page faults agree; else 0, NO_NODE. */
uint32_t object_get_first_tid(const struct object *object);
int object_get_first_node(const struct object *object);

#endif
