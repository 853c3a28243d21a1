/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the builds of programs and libraries that were mapped when samples were recorded. */
#ifndef MEMHOP_SYMBOLS_BINARIES_H
#define MEMHOP_SYMBOLS_BINARIES_H

#include "core/sideband.h"
#include "symbols/image.h"

/* Where to search, in addition to the recorded paths and the roots of running processes. */
struct symbol_search {
	const char *store;	/* the directory beside the recording */
	const char *perf_cache;	/* perf's build-id cache directory, or NULL */
	const char *root;	/* a copy of the recorded machine's file system, or NULL */
	const char *kallsyms_path;	/* the kernel's symbols, or NULL */
	bool use_debuginfod;		/* may contact the servers in DEBUGINFOD_URLS */
};

struct binary {
	const char *path, *name;	/* name is the basename of path */
	const char *error_reason;	/* why there is no image, or NULL */
	bool has_unresolved;		/* an address had no symbol because of that */
	struct image image;
};

struct jit_symbols {
	struct symtab table;
	uint64_t read_at;
	off_t size;
	bool is_rejected;	/* reported once, although two paths may lead to the file */
};

struct binaries {
	struct symbol_search search;
	struct string_pool *names;
	struct hashmap by_identity;	/* of struct binary * */
	struct hashmap jits;		/* by process */
	struct symtab kernel;
	bool has_kernel;
};

void binaries_init(struct binaries *binaries, const struct symbol_search *search,
		   struct string_pool *strings);
void binaries_free(struct binaries *binaries);

static inline struct binary *binaries_at(const struct binaries *binaries, size_t index)
{
	return *(struct binary **)hashmap_value_at(&binaries->by_identity, index);
}

/* Lists a file that was needed and not used. @error_reason must outlive @binaries. */
int binaries_add_rejected(struct binaries *binaries, const char *path, const char *error_reason);

/* Returns the index of the file of @mapping, or -1 if out of memory. */
int64_t binaries_find(struct binaries *binaries, const struct sideband_record *mapping,
		      uint32_t pid);

/*
 * These two return NULL only if out of memory. A map file older than @start_unix_time belongs to an
 * earlier process with that @pid.
 */
const struct symtab *binaries_get_jit_symbols(struct binaries *binaries, uint32_t pid,
					      int64_t start_unix_time);
const struct symtab *binaries_get_kernel_symbols(struct binaries *binaries);

#endif
