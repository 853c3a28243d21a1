/* SPDX-License-Identifier: GPL-2.0-only */
/* The controller's copy of each CPU's mapping table, whose entries become side-band records. */
#ifndef MEMHOP_SIDEBAND_MAPPING_TABLE_H
#define MEMHOP_SIDEBAND_MAPPING_TABLE_H

#include "sideband/binary-store.h"
#include "sideband/file-cache.h"
#include "sideband/file-identifier.h"

struct mapping_entry {
	uint64_t epoch;		/* for the caller; 0 in a new entry */
	struct sideband_record *sideband;	/* NULL until mapping_table_describe() */
	uint64_t hash;		/* of @sideband */
	struct memhop_mapping record;
	char name[];
};

struct mapping_table {
	struct mapping_entry *entries[MEMHOP_MAPPING_TABLE_SIZE];
};

struct mapping_tables {
	struct mapping_table *per_cpu[MEMHOP_MAX_CPUS];
	struct binary_store *store;
	struct file_identifier *identifier;
	struct file_cache files;
	struct hashmap special_names;	/* by size and protection */
	struct sideband_list scratch;
};

void mapping_tables_init(struct mapping_tables *tables, struct file_identifier *identifier,
			 struct binary_store *store);
void mapping_tables_free(struct mapping_tables *tables);

/* Returns NULL if out of memory. */
struct mapping_table *mapping_tables_get(struct mapping_tables *tables, unsigned int cpu);

/* Returns the new entry for @record and its name, or NULL with the error set. */
const struct mapping_entry *mapping_table_replace(struct mapping_table *table,
						  const struct memhop_mapping *record);

/* Returns NULL for index 0, which is that of an unknown mapping. */
static inline struct mapping_entry *mapping_table_find(const struct mapping_table *table,
						       unsigned int index)
{
	return table->entries[index % MEMHOP_MAPPING_TABLE_SIZE];
}

/* Sets @entry's sideband and hash. @time is that of its first sample. */
int mapping_table_describe(struct mapping_tables *tables, struct mapping_entry *entry,
			   uint64_t time);

#endif
