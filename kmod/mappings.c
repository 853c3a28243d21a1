// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sets in each row the indices of its data and code mappings in a table that the reader mirrors.
 * An entry is sent when a sample first needs it, so the cost is proportional to the samples.
 */
#include <linux/cgroup.h>
#include <linux/fs_struct.h>
#include <linux/hash.h>
#include <linux/mount.h>
#include <linux/random.h>
#include <linux/siphash.h>
#include <linux/slab.h>

#include "compat.h"
#include "mappings.h"
#include "path.h"
#include "vma.h"

/* Data and code have half of the table each, so that a sample's two entries cannot collide. */
enum memhop_partition { PARTITION_DATA, PARTITION_CODE, NR_PARTITIONS };

#define TABLE_WAYS	4
#define TABLE_SETS	(MEMHOP_MAPPING_TABLE_SIZE / NR_PARTITIONS / TABLE_WAYS)

#define CACHE_SETS	16	/* by address space */
#define CACHE_WAYS	8
#define CACHE_JIFFIES	128

#define PROGRAM_HASH_BITS	6

/* The result of a recent lookup. */
struct memhop_cached_range {
	unsigned long start, size;
	u64 version;		/* of the address space; see memhop_mappings_read_versions() */
	u64 flush_version;
	u64 fingerprint;	/* of the table's entry, which may have been replaced since */
	u64 page_hash;		/* see memhop_mappings_hash_page() */
	u16 index;
};

struct memhop_mappings {
	u64 fingerprints[MEMHOP_MAPPING_TABLE_SIZE];
	struct memhop_cached_range cache[CACHE_SETS][NR_PARTITIONS][CACHE_WAYS];
	struct memhop_cached_range uncached[NR_PARTITIONS];	/* valid for one run */
	const struct memhop_cached_range *last[NR_PARTITIONS];	/* of the previous sample */
	unsigned int table_victim, cache_victim;
	u64 programs[1 << PROGRAM_HASH_BITS];	/* hashes of those seen recently */
	u64 cgroup_id;
	struct memhop_vma_context vma_ctx;
	struct memhop_path path;
};

/* The state for one run. The entries that it needs are written to the ring before it. */
struct memhop_annotation {
	struct memhop_mappings *mappings;
	struct memhop_ring *ring;
	const struct memhop_row *first_row, *row;	/* those before @row have their indices */
	u32 run_size;		/* bytes of the ring that must remain free */
	u64 version, flush_version;
};

static siphash_key_t hash_key __ro_after_init;
static u64 fingerprint_seed __ro_after_init;
static const struct memhop_cached_range empty_range;

void __init memhop_mappings_init(void)
{
	get_random_bytes(&hash_key, sizeof(hash_key));
	fingerprint_seed = get_random_u64();
}

struct memhop_mappings *memhop_mappings_alloc(int node)
{
	struct memhop_mappings *mappings;

	mappings = kvzalloc_node(sizeof(*mappings), GFP_KERNEL | __GFP_NOWARN, node);
	if (!mappings)
		return NULL;
	mappings->last[PARTITION_DATA] = &empty_range;
	mappings->last[PARTITION_CODE] = &empty_range;
	memhop_vma_init(&mappings->vma_ctx);
	return mappings;
}

void memhop_mappings_free(struct memhop_mappings *mappings)
{
	if (mappings)
		irq_work_sync(&mappings->vma_ctx.unlock_work);
	kvfree(mappings);
}

/* Writes @record, with mappings->path as its name. Returns false if the ring is full. */
static bool memhop_mappings_emit_entry(struct memhop_annotation *annotation,
				       struct memhop_mapping *record)
{
	static const char padding[MEMHOP_RECORD_ALIGN];
	const struct memhop_path *path = &annotation->mappings->path;
	u32 tail_size = ALIGN(path->size + 1, MEMHOP_RECORD_ALIGN);
	struct memhop_ring *ring = annotation->ring;

	if (!memhop_ring_has_space(ring, sizeof(*record) + tail_size + annotation->run_size))
		return false;
	record->header = (struct memhop_header){
		.type = MEMHOP_RECORD_MAPPING,
		.size = sizeof(*record),
		.tail_size = tail_size,
	};
	record->mount_root_size = path->size ? path->mount_root_size : 0;
	memhop_ring_write(ring, record, sizeof(*record));
	memhop_ring_write(ring, memhop_path_get_text(path), path->size);
	memhop_ring_write(ring, padding, tail_size - path->size);
	return true;
}

static bool memhop_mappings_is_referenced(const struct memhop_annotation *annotation, u16 index)
{
	const struct memhop_row *row;

	for (row = annotation->first_row; row < annotation->row; row++)
		if (row->data_mapping == index || row->code_mapping == index)
			return true;
	return false;
}

/*
 * Returns the index that holds @fingerprint, or else one to replace. Returns 0 if the run's earlier
 * rows refer to all of the candidates.
 */
static u16 memhop_mappings_find_index(struct memhop_annotation *annotation,
				      enum memhop_partition partition, u64 fingerprint)
{
	unsigned int set = 1 + (u32)(fingerprint >> 32) % (TABLE_SETS - 1);
	unsigned int first = (partition * TABLE_SETS + set) * TABLE_WAYS, index, i;
	struct memhop_mappings *mappings = annotation->mappings;

	for (index = first; index < first + TABLE_WAYS; index++)
		if (mappings->fingerprints[index] == fingerprint || !mappings->fingerprints[index])
			return index;
	for (i = 0; i < TABLE_WAYS; i++) {
		index = first + mappings->table_victim++ % TABLE_WAYS;
		if (!memhop_mappings_is_referenced(annotation, index))
			return index;
	}
	return 0;
}

/* The pointers only distinguish mounts and root directories. The key keeps them secret. */
static void memhop_mappings_describe_mount(struct memhop_vma_info *vma)
{
	const struct vfsmount *mount = file_user_path(vma->file)->mnt;
	const struct fs_struct *fs = current->fs;	/* NULL while the task exits */
	const struct dentry *root = fs ? READ_ONCE(fs->root.dentry) : NULL;

	vma->record.mount_id = siphash_2u64((unsigned long)mount, (unsigned long)root, &hash_key);
	vma->record.is_on_root_mount = fs && READ_ONCE(fs->root.mnt) == mount &&
				       root == mount->mnt_root;
}

static u64 memhop_mappings_get_file_id(const struct memhop_vma_info *vma)
{
	const struct inode *inode = file_inode(vma->file);
	u64 id = memhop_mix_word(inode->i_ino, inode->i_generation);

	/*
	 * A shared file's contents may change all the time. A System V segment's inode number is
	 * unique only within its IPC namespace, and on hugetlbfs it has no generation.
	 */
	if (vma->record.flags & MEMHOP_MAPPING_SHARED)
		return siphash_2u64((unsigned long)inode, id, &hash_key);
	id = memhop_mix_word(id, memhop_get_ctime_ns(inode));
	return memhop_mix_word(id, READ_ONCE(inode->i_size));
}

/* Never 0. It is not revealed and has a secret seed, so a process cannot aim at a collision. */
static u64 memhop_mappings_get_fingerprint(const struct memhop_mappings *mappings,
					   const struct memhop_vma_info *vma)
{
	const struct memhop_mapping *record = &vma->record;
	/* A pid and an inode number can both be reused. */
	u64 hash = memhop_mix_word(fingerprint_seed, mappings->vma_ctx.mm->context.ctx_id);

	if (vma->file)
		hash = memhop_mix_word(hash, file_inode(vma->file)->i_generation);
	hash = memhop_mix_word(hash, (u64)record->pid << 32 | record->device);
	hash = memhop_mix_word(hash, record->start);
	hash = memhop_mix_word(hash, record->end);
	hash = memhop_mix_word(hash, record->offset);
	hash = memhop_mix_word(hash, record->inode);
	hash = memhop_mix_word(hash, (u64)record->data_pages << 16 | record->kind << 8 |
					     record->flags);
	return memhop_mix_word(hash, 0) | 1;
}

/*
 * Returns true if @record is the code of a program that this CPU has not seen recently. The reader
 * must open such a file at once: a container's disappears with its last process.
 */
static bool memhop_mappings_add_program(struct memhop_mappings *mappings,
					const struct memhop_mapping *record)
{
	unsigned long start_code = mappings->vma_ctx.mm->start_code;
	u64 hash = memhop_mix_word(record->device, record->inode);
	u64 *entry = &mappings->programs[hash_64(hash, PROGRAM_HASH_BITS)];

	if (start_code < record->start || start_code >= record->end || *entry == hash)
		return false;
	*entry = hash;
	return true;
}

/* Inserts @vma in the table. Sets the index and fingerprint of @range, unless the ring is full. */
static void memhop_mappings_insert_vma(struct memhop_annotation *annotation,
				       enum memhop_partition partition, struct memhop_vma_info *vma,
				       struct memhop_cached_range *range)
{
	struct memhop_mappings *mappings = annotation->mappings;
	u64 fingerprint;
	u16 index;

	vma->record.pid = current->tgid;
	fingerprint = memhop_mappings_get_fingerprint(mappings, vma);
	index = memhop_mappings_find_index(annotation, partition, fingerprint);
	if (!index)
		return;

	if (mappings->fingerprints[index] != fingerprint) {
		vma->record.index = index;
		memhop_vma_describe_image(&mappings->vma_ctx, vma);
		mappings->path.size = 0;
		if (vma->file) {
			memhop_path_set_file(&mappings->path, vma->file);
			memhop_mappings_describe_mount(vma);
			vma->record.file_id = memhop_mappings_get_file_id(vma);
		}
		if (!memhop_mappings_emit_entry(annotation, &vma->record))
			return;
		mappings->fingerprints[index] = fingerprint;
		if (vma->file && memhop_mappings_add_program(mappings, &vma->record))
			memhop_ring_wake_at_publish(annotation->ring);
	}
	range->index = index;
	range->fingerprint = fingerprint;
}

static bool memhop_mappings_is_cache_hit(const struct memhop_mappings *mappings,
					 const struct memhop_cached_range *range,
					 unsigned long addr)
{
	return addr - range->start < range->size &&
	       mappings->fingerprints[range->index] == range->fingerprint;
}

/* Returns 0, or a hash that is equal for the pages of @range for up to CACHE_JIFFIES. */
static u64 memhop_mappings_hash_page(const struct memhop_mappings *mappings,
				     const struct memhop_cached_range *range, unsigned long addr,
				     bool has_file)
{
	u64 hash;

	if (VMAS_ARE_RCU_SAFE)
		return 0;
	hash = memhop_vma_hash_page(&mappings->vma_ctx, addr, range->start, range->size, has_file);
	if (!hash)
		return 0;
	hash = memhop_mix_word(hash, mappings->vma_ctx.mm->context.ctx_id);
	return memhop_mix_word(hash, jiffies / CACHE_JIFFIES);
}

/* Another thread holds mmap_lock. If the page at @addr belongs to a cached range, uses that. */
static void memhop_mappings_find_by_page(const struct memhop_mappings *mappings,
					 const struct memhop_cached_range *ways, unsigned long addr,
					 struct memhop_cached_range *result)
{
	const struct memhop_cached_range *way;

	for (way = ways; way < ways + CACHE_WAYS; way++) {
		if (way->page_hash && memhop_mappings_is_cache_hit(mappings, way, addr) &&
		    way->page_hash == memhop_mappings_hash_page(mappings, way, addr, false)) {
			result->start = addr & PAGE_MASK;
			result->size = PAGE_SIZE;
			result->index = way->index;
			return;
		}
	}
}

static noinline void memhop_mappings_handle_miss(struct memhop_annotation *annotation,
						 enum memhop_partition partition,
						 unsigned long addr,
						 struct memhop_cached_range *ways)
{
	struct memhop_mappings *mappings = annotation->mappings;
	struct memhop_cached_range *result = &mappings->uncached[partition], *way, *previous = NULL;
	struct memhop_vma_info vma;
	int err;

	*result = empty_range;
	mappings->last[partition] = result;
	for (way = ways; way < ways + CACHE_WAYS; way++)
		if (addr - way->start < way->size &&
		    (!previous || way->flush_version == annotation->flush_version))
			previous = way;

	rcu_read_lock();
	err = memhop_vma_find(&mappings->vma_ctx, addr, &vma);
	if (!err)
		memhop_mappings_insert_vma(annotation, partition, &vma, result);
	rcu_read_unlock();

	if (result->index) {
		result->start = vma.record.start;
		result->size = vma.record.end - vma.record.start;
		result->version = annotation->version;
		result->flush_version = annotation->flush_version;
		result->page_hash = memhop_mappings_hash_page(mappings, result, addr, vma.file);
		if (vma.cacheable) {
			way = previous ?: &ways[mappings->cache_victim++ % CACHE_WAYS];
			*way = *result;
			mappings->last[partition] = way;
		}
	} else if (err == -ENOENT && previous &&
		   memhop_mappings_is_cache_hit(mappings, previous, addr) &&
		   previous->flush_version == annotation->flush_version) {
		/* munmap() has detached this VMA, and not yet flushed its pages. */
		*result = *previous;
	} else if (err == -EBUSY) {
		memhop_mappings_find_by_page(mappings, ways, addr, result);
	}
}

/* Sets mappings->last[@partition] to the range around @addr, or to an empty one with index 0. */
static noinline void memhop_mappings_find_range(struct memhop_annotation *annotation,
						enum memhop_partition partition, unsigned long addr)
{
	struct memhop_mappings *mappings = annotation->mappings;
	struct memhop_cached_range *ways, *way;

	if (!mappings->vma_ctx.mm || addr >= TASK_SIZE_MAX) {
		mappings->last[partition] = &empty_range;
		return;
	}
	ways = mappings->cache[mappings->vma_ctx.mm->context.ctx_id % CACHE_SETS][partition];
	for (way = ways; way < ways + CACHE_WAYS; way++) {
		if (way->version == annotation->version &&
		    memhop_mappings_is_cache_hit(mappings, way, addr)) {
			mappings->last[partition] = way;
			return;
		}
	}
	memhop_mappings_handle_miss(annotation, partition, addr, ways);
}

static __always_inline u16 memhop_mappings_get_index(struct memhop_annotation *annotation,
						     enum memhop_partition partition,
						     unsigned long addr)
{
	struct memhop_mappings *mappings = annotation->mappings;

	if (addr - mappings->last[partition]->start >= mappings->last[partition]->size)
		memhop_mappings_find_range(annotation, partition, addr);
	return mappings->last[partition]->index;
}

/* Keeps the previous run's last range only if a cache lookup would accept it. */
static __always_inline void memhop_mappings_validate_last(struct memhop_annotation *annotation,
							  enum memhop_partition partition)
{
	struct memhop_mappings *mappings = annotation->mappings;
	const struct memhop_cached_range *last = mappings->last[partition];

	if (!mappings->vma_ctx.mm || last == &mappings->uncached[partition] ||
	    last->version != annotation->version ||
	    mappings->fingerprints[last->index] != last->fingerprint)
		mappings->last[partition] = &empty_range;
}

/* Annotates rows from @row on, while both of their addresses are in the last ranges. */
static __always_inline struct memhop_row *
memhop_mappings_annotate_hits(const struct memhop_mappings *mappings, struct memhop_row *row,
			      const struct memhop_row *end)
{
	const struct memhop_cached_range *data = mappings->last[PARTITION_DATA];
	const struct memhop_cached_range *code = mappings->last[PARTITION_CODE];
	const unsigned long data_start = data->start, data_size = data->size;
	const unsigned long code_start = code->start, code_size = code->size;
	const u32 indices = data->index | (u32)code->index << 16;

	for (; row < end; row++) {
		if (row->addr - data_start >= data_size || row->ip - code_start >= code_size)
			break;
		/* source overlays data_mapping and code_mapping. */
		row->source = indices;
	}
	return row;
}

static noinline void memhop_mappings_annotate_row(struct memhop_annotation *annotation,
						  struct memhop_row *row)
{
	annotation->row = row;
	row->data_mapping = memhop_mappings_get_index(annotation, PARTITION_DATA, row->addr);
	row->code_mapping = memhop_mappings_get_index(annotation, PARTITION_CODE, row->ip);
}

/*
 * Unmapping a page that was ever sampled increments tlb_gen. Replacing an untouched part of a VMA
 * changes the counts instead. CACHE_JIFFIES bounds how long any other change is missed.
 */
static void memhop_mappings_read_versions(struct memhop_annotation *annotation,
					  const struct mm_struct *mm)
{
	u64 version = memhop_mix_word(mm->context.ctx_id, current->tgid);

	version = memhop_mix_word(version, atomic64_read(&mm->context.tlb_gen));
	annotation->flush_version = version;
	version = memhop_mix_word(version, READ_ONCE(mm->map_count));
	version = memhop_mix_word(version, READ_ONCE(mm->total_vm));
	version = memhop_mix_word(version, READ_ONCE(mm->data_vm));
	annotation->version = memhop_mix_word(version, jiffies / CACHE_JIFFIES);
	barrier();
}

static noinline void memhop_mappings_insert_cgroup(struct memhop_annotation *annotation,
						   struct cgroup *cgroup)
{
	struct memhop_mapping record = {
		.kind = MEMHOP_MAPPING_CGROUP,
		.inode = cgroup_id(cgroup),
	};
	struct memhop_mappings *mappings = annotation->mappings;
	u64 fingerprint = (record.inode * GOLDEN_RATIO_64) | 1;

	record.index = memhop_mappings_find_index(annotation, PARTITION_CODE, fingerprint);
	if (mappings->fingerprints[record.index] != fingerprint) {
		memhop_path_set_cgroup(&mappings->path, cgroup);
		if (!memhop_mappings_emit_entry(annotation, &record))
			return;
		mappings->fingerprints[record.index] = fingerprint;
	}
	mappings->cgroup_id = record.inode;
}

/**
 * memhop_mappings_annotate() - set the mapping indices of a run's rows, and emit new entries
 * @mappings: the reader's table on this CPU
 * @ring: the reader's ring, which has space for the run and retains that space
 * @rows: of the current task
 * @nr_rows: at least 1
 * @walk_cache: the batch's page walk cache
 * @in_mm_probe: the task itself has called a tracepoint of mm/
 *
 * Return: true if all rows are known to have the same indices.
 */
bool memhop_mappings_annotate(struct memhop_mappings *mappings, struct memhop_ring *ring,
			      struct memhop_row *rows, u32 nr_rows,
			      const struct memhop_walk_cache *walk_cache, bool in_mm_probe)
{
	struct cgroup *cgroup = rcu_dereference_sched(current->cgroups)->dfl_cgrp;
	struct memhop_row *row = rows, *end = rows + nr_rows;
	struct memhop_annotation annotation;
	bool has_misses = false;

	annotation.mappings = mappings;
	annotation.ring = ring;
	annotation.first_row = rows;
	annotation.row = rows;
	annotation.run_size = sizeof(struct memhop_run) + nr_rows * sizeof(*rows);
	memhop_vma_begin(&mappings->vma_ctx, walk_cache, in_mm_probe);
	if (mappings->vma_ctx.mm)
		memhop_mappings_read_versions(&annotation, mappings->vma_ctx.mm);
	if (unlikely(cgroup_id(cgroup) != mappings->cgroup_id))
		memhop_mappings_insert_cgroup(&annotation, cgroup);

	memhop_mappings_validate_last(&annotation, PARTITION_DATA);
	memhop_mappings_validate_last(&annotation, PARTITION_CODE);

	while ((row = memhop_mappings_annotate_hits(mappings, row, end)) < end) {
		memhop_mappings_annotate_row(&annotation, row++);
		has_misses = true;
	}
	memhop_vma_end(&mappings->vma_ctx);
	return !has_misses;
}
