// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>

#include "core/observed-mappings.h"
#include "core/sample.h"
#include "sideband/mapping-table.h"
#include "sideband/procfs.h"

#define PROTECTION_FLAGS (MAPS_READ | MAPS_WRITE | MAPS_EXEC | MAPS_SHARED)
#define SPECIAL_NAME_SIZE 32

#define ASSERT_SAME_FLAG(name) _Static_assert((int)MAPS_##name == MEMHOP_MAPPING_##name, #name)

ASSERT_SAME_FLAG(READ);
ASSERT_SAME_FLAG(WRITE);
ASSERT_SAME_FLAG(EXEC);
ASSERT_SAME_FLAG(SHARED);
ASSERT_SAME_FLAG(FORKED);

void mapping_tables_init(struct mapping_tables *tables, struct file_identifier *identifier,
			 struct binary_store *store)
{
	*tables = (struct mapping_tables){ .identifier = identifier, .store = store };
	file_cache_init(&tables->files);
	hashmap_init(&tables->special_names, sizeof(uint64_t), SPECIAL_NAME_SIZE);
}

static void free_entry(struct mapping_entry *entry)
{
	if (entry)
		free(entry->sideband);
	free(entry);
}

void mapping_tables_free(struct mapping_tables *tables)
{
	for (size_t cpu = 0; cpu < MEMHOP_MAX_CPUS; cpu++) {
		if (!tables->per_cpu[cpu])
			continue;
		for (size_t i = 0; i < MEMHOP_MAPPING_TABLE_SIZE; i++)
			free_entry(tables->per_cpu[cpu]->entries[i]);
		free(tables->per_cpu[cpu]);
	}
	file_cache_free(&tables->files);
	hashmap_free(&tables->special_names);
	free(tables->scratch.bytes);
}

struct mapping_table *mapping_tables_get(struct mapping_tables *tables, unsigned int cpu)
{
	struct mapping_table **table = &tables->per_cpu[cpu % MEMHOP_MAX_CPUS];

	if (!*table)
		*table = alloc_zeroed(1, sizeof(**table));
	return *table;
}

const struct mapping_entry *mapping_table_replace(struct mapping_table *table,
						  const struct memhop_mapping *record)
{
	struct mapping_entry **entry = &table->entries[record->index % MEMHOP_MAPPING_TABLE_SIZE];
	const char *name = (const char *)record + record->header.size;
	size_t name_size = strnlen(name, record->header.tail_size);

	if (record->mount_root_size > name_size) {
		store_error(EPROTO, "mapping record has mount_root_size %u above its name's %zu",
			    record->mount_root_size, name_size);
		return NULL;
	}
	free_entry(*entry);
	*entry = alloc_zeroed(1, sizeof(**entry) + name_size + 1);
	if (!*entry)
		return NULL;
	(*entry)->record = *record;
	memcpy((*entry)->name, name, name_size);
	return *entry;
}

static enum memory_kind get_memory_kind(const struct memhop_mapping *record)
{
	static const enum memory_kind kinds[] = {
		[MEMHOP_MAPPING_ANONYMOUS] = MEMORY_ANONYMOUS,
		[MEMHOP_MAPPING_HEAP] = MEMORY_HEAP,
		[MEMHOP_MAPPING_STACK] = MEMORY_STACK,
		[MEMHOP_MAPPING_FILE] = MEMORY_FILE,
		[MEMHOP_MAPPING_TMPFS] = MEMORY_TMPFS,
		[MEMHOP_MAPPING_HUGETLB] = MEMORY_HUGETLB,
		[MEMHOP_MAPPING_VDSO] = MEMORY_KERNEL,
		[MEMHOP_MAPPING_SPECIAL] = MEMORY_KERNEL,
	};

	return record->kind < ARRAY_SIZE(kinds) ? kinds[record->kind] : MEMORY_UNKNOWN;
}

static bool has_file(const struct memhop_mapping *record)
{
	return record->flags & MEMHOP_MAPPING_BSS || record->kind == MEMHOP_MAPPING_FILE ||
	       record->kind == MEMHOP_MAPPING_TMPFS || record->kind == MEMHOP_MAPPING_HUGETLB;
}

/* Returns the mapping, or for a .bss the file's data, as a SIDEBAND_MMAP in the scratch list. */
static struct sideband_record *create_mmap_record(struct mapping_tables *tables,
						  const struct memhop_mapping *record,
						  const char *name, uint64_t time)
{
	struct sideband_record head = {
		.flags = record->flags & (PROTECTION_FLAGS | MAPS_FORKED), .pid = record->pid,
		.time = time, .start = record->start, .end = record->end, .offset = record->offset,
		.inode = record->inode, .device = record->device,
	};
	struct sideband_record *sideband;

	if (record->flags & MEMHOP_MAPPING_BSS) {
		head.start = record->offset;
		head.end = head.start + (uint64_t)record->data_pages * BASE_PAGE_SIZE;
		head.offset = 0;
	}
	tables->scratch.size = 0;
	sideband = sideband_list_add_mapping(&tables->scratch, head, name, PATH_MAX - 1);
	/* The name distinguishes shared anonymous and System V memory from other tmpfs files. */
	if (sideband && (!has_file(record) ||
			 (sideband->memory != MEMORY_ANONYMOUS && sideband->memory != MEMORY_SYSV)))
		sideband->memory = get_memory_kind(record);
	return sideband;
}

/*
 * Nearly every process reads [vvar], and reading its maps costs as much as a thousand samples. The
 * kernel's special mappings differ in size or protection, so each kind is looked up once.
 */
static struct sideband_record *describe_special(struct mapping_tables *tables,
						const struct memhop_mapping *record, uint64_t time)
{
	const uint64_t key = (record->end - record->start) | (record->flags & PROTECTION_FLAGS);
	char *name = hashmap_get_or_insert(&tables->special_names, &key);

	if (name && !*name)
		proc_find_mapping_name(record->pid, record->start, record->end, name,
				       SPECIAL_NAME_SIZE);
	return name ? create_mmap_record(tables, record, name, time) : NULL;
}

/* The name is as /proc/PID/maps has it, and empty for plain anonymous memory. */
static struct sideband_record *describe_memory(struct mapping_tables *tables,
					       const struct memhop_mapping *record, uint64_t time)
{
	char name[PATH_MAX];

	if (record->kind == MEMHOP_MAPPING_VDSO)
		return create_mmap_record(tables, record, "[vdso]", time);
	if (record->kind == MEMHOP_MAPPING_SPECIAL)
		return describe_special(tables, record, time);
	*name = '\0';
	if (record->flags & MEMHOP_MAPPING_NAMED)
		proc_find_mapping_name(record->pid, record->start, record->end, name, sizeof(name));
	return create_mmap_record(tables, record, name, time);
}

static struct sideband_record *describe_file(struct mapping_tables *tables,
					     const struct mapping_entry *entry, uint64_t time)
{
	const struct memhop_mapping *record = &entry->record;
	struct cached_file *file = file_cache_get(&tables->files, record, entry->name);
	struct sideband_record *sideband;

	sideband = file ? create_mmap_record(tables, record, file->path, time) : NULL;
	if (sideband && sideband->memory == MEMORY_SYSV) {
		sideband->flags |= MAPS_NO_BUILD_ID;
		sideband->id_size = sizeof(record->file_id);
		memcpy(sideband->id, &record->file_id, sideband->id_size);
	}
	if (!sideband || !mapping_is_private_file(sideband))
		return sideband;
	if (file->identity.id_size) {
		copy_file_identity(sideband, &file->identity);
		return sideband;
	}
	/* The path is valid in the recorder's namespace, so the file need not be opened. */
	if (record->build_id_size && file->is_on_recorder_root) {
		sideband->id_size = MIN(record->build_id_size, BUILD_ID_SIZE);
		memcpy(sideband->id, record->build_id, sideband->id_size);
		file->identity = *sideband;
		return sideband;
	}
	if (file_identifier_identify(tables->identifier, sideband, file->has_recorder_root))
		return NULL;
	file->identity = *sideband;
	if (sideband->flags & MAPS_FOREIGN && sideband->id_size)
		binary_store_add(tables->store, record->pid, sideband);
	return sideband;
}

int mapping_table_describe(struct mapping_tables *tables, struct mapping_entry *entry,
			   uint64_t time)
{
	const struct memhop_mapping *record = &entry->record;
	struct sideband_record *sideband = has_file(record) ? describe_file(tables, entry, time) :
							      describe_memory(tables, record, time);
	uint64_t image_pages = (record->start - record->image_base) / BASE_PAGE_SIZE;

	if (!sideband)
		return -1;
	sideband->kind = SIDEBAND_OBSERVED;
	sideband->start = record->start;
	sideband->end = record->end;
	if (record->image_base && sideband->inode && image_pages < UINT32_MAX) {
		sideband->tid = image_pages + 1;
	} else if (record->flags & MEMHOP_MAPPING_BSS) {
		*sideband = (struct sideband_record){
			.size = sizeof(*sideband),
			.kind = SIDEBAND_OBSERVED,
			.memory = get_memory_kind(record),
			.flags = sideband->flags & (PROTECTION_FLAGS | MAPS_FORKED),
			.pid = record->pid,
			.time = time,
			.start = record->start,
			.end = record->end,
		};
	}

	entry->sideband = alloc_zeroed(1, sideband->size);
	if (!entry->sideband)
		return -1;
	memcpy(entry->sideband, sideband, sideband->size);
	entry->hash = observed_hash(sideband);
	return 0;
}
