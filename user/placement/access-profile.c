// SPDX-License-Identifier: GPL-2.0-only
#include "migrate/shared-blocks.h"
#include "placement/access-profile.h"

#define MAX_OWNERS		(2U << 20)	/* which take 150 MB */
#define PROBE_OWNERS		(256U << 10)

/* A hash map has fewer than 2^30 keys, so a task index and an id each fit in this many bits. */
#define ENTITY_ID_BITS		30

/* Knuth's 64-bit linear congruential generator. */
#define LCG_MULTIPLIER		6364136223846793005ULL
#define LCG_INCREMENT		1442695040888963407ULL

/* The process table has an entry for the unknown task too. */
#define ENTRIES_WITH_ONE_PROCESS 2

enum node_role { ROLE_CPU_NODE, ROLE_PAGE_NODE };

struct node_loads_key {
	uint32_t entity;
	uint16_t role, node;
};

/* Returns the index of the entity, which is added if it is new, or -1. @task is its process's. */
static int64_t get_or_add_entity(struct access_profile *profile, enum entity_kind kind, uint32_t id,
				 uint32_t task)
{
	uint64_t key = ((uint64_t)kind << ENTITY_ID_BITS | id) << ENTITY_ID_BITS | task;
	struct hashmap *entities = &profile->entities;
	/* This runs for each sample, so it probes inline instead of calling hashmap_find(). */
	uint64_t hash = hashmap_hash_key(entities, &key, 1);
	uint32_t slot = entities->slots[hashmap_probe(entities, &key, 1, hash)];
	int64_t parent, index;

	if (slot)
		return (slot & entities->mask) - 1;
	if (kind == ENTITY_PROCESS)
		parent = (int64_t)entities->count;	/* itself */
	else
		parent = get_or_add_entity(profile, ENTITY_PROCESS, task, task);
	if (parent < 0)
		return -1;
	index = hashmap_intern(entities, &key);
	if (index < 0)
		return -1;
	*get_entity(profile, index) = (struct entity){
		.kind = kind,
		.id = id,
		.process = profile->processes.index_by_task[task],
		.parent = parent,
		.start = UINT64_MAX,
	};
	return index;
}

/* True for a pseudorandom quarter of the calls, the same in every run. */
static bool draw_holdout(struct access_profile *profile)
{
	profile->random_state = profile->random_state * LCG_MULTIPLIER + LCG_INCREMENT;
	return profile->random_state <= UINT64_MAX / 4;
}

void prediction_add_access(struct prediction *prediction, const struct page_access *access)
{
	prediction->samples += access->samples + access->holdout_samples;
	prediction->loads += page_access_get_loads(access);
	prediction->holdout += access->holdout;
	if (access->cpu_node != access->page_node) {
		prediction->remote += page_access_get_loads(access);
		prediction->holdout_remote_before += access->holdout;
	}
}

void prediction_merge(struct prediction *prediction, const struct prediction *other)
{
	prediction->samples += other->samples;
	prediction->loads += other->loads;
	prediction->remote += other->remote;
	prediction->holdout += other->holdout;
	prediction->holdout_remote_before += other->holdout_remote_before;
	prediction->holdout_remote_after += other->holdout_remote_after;
}

/* Only the change comes from the holdout set, so an empty plan predicts the recorded value. */
double prediction_get_remote(const struct prediction *prediction)
{
	double before = prediction->holdout_remote_before, after = prediction->holdout_remote_after;

	if (after < before)
		return prediction->remote * after / before;
	if (after > before)
		return prediction->remote +
		       (after - before) / prediction->holdout * prediction->loads;
	return prediction->remote;
}

double entity_get_node_loads(const struct access_profile *profile, uint32_t index, int cpu_node)
{
	const struct node_loads_key key = { index, ROLE_CPU_NODE, cpu_node };
	const double *loads = hashmap_find(&profile->node_loads, &key);

	return loads ? *loads : 0;
}

static int add_node_loads(struct access_profile *profile, uint32_t index, enum node_role role,
			  int node, double loads)
{
	const struct node_loads_key key = { index, role, node };
	struct entity *entity = get_entity(profile, index);
	struct top_node *top = role == ROLE_CPU_NODE ? &entity->top_cpu_node :
						       &entity->top_page_node;
	double *sum = hashmap_get_or_insert(&profile->node_loads, &key);

	if (!sum)
		return -1;
	*sum += loads;
	if (*sum > top->loads)
		*top = (struct top_node){ node, *sum };
	return 0;
}

static int add_to_entity(struct access_profile *profile, uint32_t index,
			 const struct page_access *access)
{
	double loads = page_access_get_loads(access);

	prediction_add_access(&get_entity(profile, index)->prediction, access);
	if (add_node_loads(profile, index, ROLE_CPU_NODE, access->cpu_node, loads))
		return -1;
	return add_node_loads(profile, index, ROLE_PAGE_NODE, access->page_node, loads);
}

static void extend_unit(struct entity *unit, uint64_t page, uint8_t shift)
{
	unit->shift = MAX(unit->shift, shift);
	unit->start = MIN(unit->start, page);
	unit->end = MAX(unit->end, page + (1ULL << shift));
}

/* Counts @process among the sharers of the unit at @index, unless it has been counted. */
static int count_sharer(struct access_profile *profile, uint32_t index, uint32_t process)
{
	uint64_t key = (uint64_t)index << 32 | process;
	size_t previous_count = profile->unit_processes.count;
	struct entity *unit = get_entity(profile, index);

	if (unit->last_sharer == process + 1)
		return 0;
	if (hashmap_intern(&profile->unit_processes, &key) < 0)
		return -1;
	unit->last_sharer = process + 1;
	unit->sharers += profile->unit_processes.count - previous_count;
	return 0;
}

/* Returns 1 if the sample at @index is in a page of another process, 0 if not, or -1. */
static int resolve_owner(struct access_profile *profile, size_t index, struct page_owner *owner)
{
	const struct stream *stream = profile->resolver->stream;
	const struct region *region = profile->resolver->regions[index];
	const struct sample *sample = &stream->samples[index];
	bool is_anonymous = !region || !mapping_has_backing_object(&region->record);
	int is_shared;

	/* Matching by frame costs a map entry per page, so it starts with the second process. */
	if (profile->processes.map.count > ENTRIES_WITH_ONE_PROCESS &&
	    (!profile->omits_frames || profile->shares_frames))
		owner->phys = sample->phys;
	else if (is_anonymous)
		return 0;
	owner->page_shift = sample_page_shift(sample);
	owner->is_lookup_only = profile->omits_frames;
	is_shared = shared_blocks_resolve(&profile->block_owners, region ? &region->record : NULL,
					  stream_get_task(stream, sample->task), owner);
	profile->shares_frames |= is_shared && is_anonymous;
	return is_shared;
}

/* In a 2 MB page, the virtual and the physical address have the same offset. */
static bool may_be_huge(const struct sample *sample, uint64_t addr)
{
	return !sample->page_shift && sample->phys && !((addr ^ sample->phys) % BLOCK_BYTES);
}

/* The table may merge threads, so they have their own sums. The caller has reserved an entry. */
static void add_thread_loads(struct hashmap *thread_loads, const struct table_sample *sample)
{
	uint64_t key = (uint64_t)sample->thread << 32 | sample->cpu_node << 16 | sample->page_node;
	uint64_t hash = hashmap_hash_key(thread_loads, &key, 1);
	size_t index = hashmap_insert_reserved(thread_loads, &key, 1, hash);
	struct page_access *sum = hashmap_value_at(thread_loads, index);

	sum->thread = sample->thread;
	sum->cpu_node = sample->cpu_node;
	sum->page_node = sample->page_node;
	page_access_add_sample(sum, sample->period, sample->is_holdout);
}

/* Adds the sample at @index, which is of the entity @thread. */
static int add_sample(struct access_profile *profile, size_t index, uint32_t thread)
{
	const struct resolver *resolver = profile->resolver;
	const struct sample *sample = &resolver->stream->samples[index];
	uint32_t id = profile->by_mapping ? resolver->mapping[index] : resolver->object[index];
	struct page_owner owner = {
		.addr = sample->addr, .process = resolver->tasks.ids[sample->task].process,
	};
	int is_shared = resolve_owner(profile, index, &owner);
	int64_t unit = get_or_add_entity(profile, ENTITY_UNIT, id, owner.process);
	unsigned int shift = tracker_get_page_shift(sample);
	struct table_sample entry;

	if (is_shared < 0 || unit < 0)
		return -1;
	entry = (struct table_sample){
		.page = align_to_page(owner.addr, shift),
		.process = get_entity(profile, unit)->process,
		.unit = unit,
		.thread = thread,
		.period = sample->period,
		.cpu_node = sample->cpu_node,
		.page_node = sample->page_node,
		.shift = shift,
		.is_holdout = draw_holdout(profile),
		.may_be_huge = may_be_huge(sample, owner.addr),
	};
	get_entity(profile, unit)->shared |= is_shared;
	extend_unit(get_entity(profile, unit), entry.page, shift);
	add_thread_loads(&profile->thread_loads, &entry);
	if (count_sharer(profile, unit, get_entity(profile, thread)->parent))
		return -1;
	return access_table_add(&profile->table, &entry);
}

/* Returns the index of the entity of @task's thread, or -1. */
static int64_t get_or_add_thread(struct access_profile *profile, uint32_t task)
{
	const struct task_ids *ids = &profile->resolver->tasks.ids[task];
	const struct stream *stream = profile->resolver->stream;
	int64_t thread = get_or_add_entity(profile, ENTITY_THREAD, ids->thread, ids->process);
	uint32_t pid = stream_get_task(stream, task)->pid;

	if (thread >= 0)
		get_entity(profile, get_entity(profile, thread)->parent)->forked =
			address_spaces_is_forked(&stream->spaces, pid);
	return thread;
}

/* No plan changes the node of an untracked page. */
static int add_untracked_access(void *context, const struct page_access *access)
{
	struct access_profile *profile = context;
	double remote = access->cpu_node != access->page_node ? access->holdout : 0;

	profile->untracked_samples++;
	profile->total.holdout_remote_after += remote;
	get_entity(profile, access->unit)->prediction.holdout_remote_after += remote;
	return add_to_entity(profile, access->unit, access);
}

/*
 * Stops recording frames at the memory bound, or if PROBE_OWNERS of them since the last new process
 * show no shared anonymous page.
 */
static void limit_frames(struct access_profile *profile)
{
	size_t owner_count = profile->block_owners.count;

	if (profile->shares_frames || profile->process_count != profile->processes.map.count)
		profile->max_owners = MIN(owner_count + PROBE_OWNERS, MAX_OWNERS);
	profile->process_count = profile->processes.map.count;
	profile->omits_frames = owner_count >= profile->max_owners;
}

static int handle_batch(void *context)
{
	struct access_profile *profile = context;
	const struct resolver *resolver = profile->resolver;
	uint32_t last_task = UINT32_MAX;
	int64_t thread = 0;

	if (process_table_sync(&profile->processes, resolver->stream) ||
	    hashmap_reserve(&profile->thread_loads, resolver->nr_loads))
		return -1;
	limit_frames(profile);
	for (size_t i = 0; i < resolver->nr_loads; i++) {
		const struct sample *sample = &resolver->stream->samples[i];

		if (!tracker_accepts_sample(sample))
			continue;
		if (sample->task != last_task)
			thread = get_or_add_thread(profile, sample->task);
		last_task = sample->task;
		if (thread < 0 || add_sample(profile, i, thread))
			return -1;
	}
	return 0;
}

static int sum_entity_loads(struct access_profile *profile)
{
	for_each_page_access(access, profile) {
		/* An inferred huge page may extend beyond its samples' base pages. */
		if (access->shift > BASE_SHIFT)
			extend_unit(get_entity(profile, access->unit), access->page, access->shift);
		if (add_to_entity(profile, access->unit, access))
			return -1;
	}
	for (size_t i = 0; i < profile->thread_loads.count; i++) {
		const struct page_access *sum = hashmap_value_at(&profile->thread_loads, i);

		prediction_add_access(&profile->total, sum);
		if (add_to_entity(profile, sum->thread, sum) ||
		    add_to_entity(profile, get_entity(profile, sum->thread)->parent, sum))
			return -1;
	}
	return 0;
}

const json_t *entity_get_property(const struct access_profile *profile, const struct entity *entity,
				  const char *name)
{
	const struct stream *stream = profile->resolver->stream;

	return scheduling_get_property(&stream->scheduling, stream_get_task(stream, entity->id),
				       name);
}

int access_profile_read(struct access_profile *profile, struct resolver *resolver, bool by_mapping)
{
	*profile = (struct access_profile){ .resolver = resolver, .by_mapping = by_mapping };
	process_table_init(&profile->processes);
	hashmap_init(&profile->entities, sizeof(uint64_t), sizeof(struct entity));
	access_table_init(&profile->table);
	profile->table.on_untracked = add_untracked_access;
	profile->table.context = profile;
	hashmap_init(&profile->thread_loads, sizeof(uint64_t), sizeof(struct page_access));
	hashmap_init(&profile->node_loads, sizeof(struct node_loads_key), sizeof(double));
	hashmap_init(&profile->unit_processes, sizeof(uint64_t), 0);
	shared_blocks_init(&profile->block_owners);
	resolver->flags |= by_mapping ? RESOLVE_MAPPING : RESOLVE_OBJECT;
	if (hashmap_reserve(&profile->entities, 1) ||
	    resolver_read_stream(resolver, handle_batch, profile))
		return -1;
	hashmap_free(&profile->block_owners);
	return access_table_finish(&profile->table) ? -1 : sum_entity_loads(profile);
}

void access_profile_free(struct access_profile *profile)
{
	process_table_free(&profile->processes);
	hashmap_free(&profile->entities);
	access_table_free(&profile->table);
	hashmap_free(&profile->thread_loads);
	hashmap_free(&profile->node_loads);
	hashmap_free(&profile->block_owners);
	hashmap_free(&profile->unit_processes);
}
