/* SPDX-License-Identifier: GPL-2.0-only */
/* A recording's DRAM loads, summed by page and by entity: the input of the planner. */
#ifndef MEMHOP_PLACEMENT_ACCESS_PROFILE_H
#define MEMHOP_PLACEMENT_ACCESS_PROFILE_H

#include "analysis/resolver.h"
#include "placement/access-table.h"
#include "placement/tracker.h"

/*
 * A random quarter of the samples is a holdout set: the planner does not use it, and the prediction
 * is computed from it. Evaluated on its own samples, a plan would seem to cover unsampled pages.
 */
struct prediction {
	uint64_t samples;
	double loads, remote;		/* of all samples */
	double holdout;			/* the loads of the holdout set */
	double holdout_remote_before, holdout_remote_after;
};

/* The node with the most loads. */
struct top_node {
	int node;
	double loads;
};

enum entity_kind { ENTITY_PROCESS, ENTITY_THREAD, ENTITY_UNIT };

/* A process, a thread, or a unit, which is an object or a mapping. */
struct entity {
	enum entity_kind kind;
	uint32_t id;		/* the index of its task, object or mapping */
	uint32_t process;	/* an index of the process table */
	uint32_t parent;	/* the entity of that process */
	uint64_t start, end;	/* of a unit's sampled pages */
	uint8_t shift;		/* of the largest of them */
	bool shared;
	bool forked;		/* a process with a recorded fork and no exec */
	uint32_t sharers;	/* the number of processes that read a unit */
	uint32_t last_sharer;	/* its entity plus 1, which saves most lookups */

	struct prediction prediction;
	struct top_node top_cpu_node, top_page_node;

	/* Set by the planner. */
	double loads_planned;		/* from pages that are to migrate */
	double loads_localized;		/* that become local because threads move */
	double loads_compared;		/* from pages with at least two samples */
	double loads_coarse;		/* from coarse blocks, whose pages cannot be compared */
	double loads_cross_node;	/* of those, as a share of sample pairs from two nodes */
	double loads_excluded;		/* remote, by nodes that its pages may not use */
	uint64_t bytes;			/* that are to migrate */
	struct nodeset targets;
	bool interleaved;
	const struct entity *dominant_unit;	/* interleaved, with most of a process's loads */
};

struct access_profile {
	struct resolver *resolver;
	bool by_mapping;
	struct process_table processes;
	struct hashmap entities;
	struct access_table table;
	struct hashmap thread_loads;	/* a struct page_access for each thread and pair of nodes */
	struct hashmap node_loads;	/* from an entity and a node */
	struct hashmap block_owners;	/* for shared_blocks_resolve() */
	struct hashmap unit_processes;	/* the set of pairs of a unit and a process that reads it */
	struct prediction total;
	uint64_t untracked_samples;	/* in the entities, but not in @table */
	uint64_t random_state;
	bool shares_frames;		/* two processes have read the same anonymous page */
	bool omits_frames;		/* see limit_frames() */
	size_t process_count, max_owners;
};

/* Reads the resolver's stream to its end. Call access_profile_free() even if this fails. */
int access_profile_read(struct access_profile *profile, struct resolver *resolver, bool by_mapping);
void access_profile_free(struct access_profile *profile);

/* A recorded scheduling property of a thread, or of a process's first thread. NULL if unknown. */
const json_t *entity_get_property(const struct access_profile *profile, const struct entity *entity,
				  const char *name);

/* The loads of the entity at @index that were made by the CPUs of @cpu_node. */
double entity_get_node_loads(const struct access_profile *profile, uint32_t index, int cpu_node);

static inline struct entity *get_entity(const struct access_profile *profile, size_t index)
{
	return hashmap_value_at(&profile->entities, index);
}

static inline const struct page_access *get_end_of_accesses(const struct access_profile *profile)
{
	return profile->table.accesses + profile->table.count;
}

#define for_each_page_access(access, profile)						\
	for (const struct page_access *(access) = (profile)->table.accesses;		\
	     (access) < get_end_of_accesses(profile); (access)++)

/* Does not change @holdout_remote_after. */
void prediction_add_access(struct prediction *prediction, const struct page_access *access);
void prediction_merge(struct prediction *prediction, const struct prediction *other);

/* The expected remote loads after the plan. */
double prediction_get_remote(const struct prediction *prediction);

#endif
