// SPDX-License-Identifier: GPL-2.0-only
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/build-id.h"
#include "core/process-tree.h"
#include "symbols/binaries.h"

#define SEARCH_PATH_SIZE (2UL * PATH_MAX)

struct binary_key {
	const char *path;
	uint32_t inode;		/* if there is no id */
	uint8_t id[BUILD_ID_SIZE];
};

void binaries_init(struct binaries *binaries, const struct symbol_search *search,
		   struct string_pool *strings)
{
	struct rlimit file_limit;

	*binaries = (struct binaries){ .search = *search, .names = strings };
	hashmap_init(&binaries->by_identity, sizeof(struct binary_key), sizeof(struct binary *));
	hashmap_init(&binaries->jits, 2 * sizeof(int64_t), sizeof(struct jit_symbols));

	/* This is elfutils' only switch, and distributions set it for all users. */
	if (!search->use_debuginfod)
		unsetenv("DEBUGINFOD_URLS");
	/* elfutils keeps every file open. */
	if (!getrlimit(RLIMIT_NOFILE, &file_limit)) {
		file_limit.rlim_cur = file_limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &file_limit);
	}
}

void binaries_free(struct binaries *binaries)
{
	for (size_t i = 0; i < binaries->by_identity.count; i++) {
		if (binaries_at(binaries, i))
			image_close(&binaries_at(binaries, i)->image);
		free(binaries_at(binaries, i));
	}
	for (size_t i = 0; i < binaries->jits.count; i++)
		free(((struct jit_symbols *)hashmap_value_at(&binaries->jits, i))->table.symbols);
	hashmap_free(&binaries->by_identity);
	hashmap_free(&binaries->jits);
	free(binaries->kernel.symbols);
}

static bool lacks_identity(const struct sideband_record *mapping)
{
	return !mapping->id_size && !(mapping->flags & MAPS_NO_BUILD_ID);
}

/* Returns a descriptor if @path is the ELF file of @mapping, or any ELF file with @skip_check. */
static int open_if_matching(struct binary *binary, const struct sideband_record *mapping,
			    const char *path, bool skip_check)
{
	struct sideband_record found = { 0 };
	struct stat status;
	int fd = open_regular_file(path, &status);

	if (fd < 0)
		return -1;
	if (binary_identify(fd, &found) && (skip_check || binary_matches(&found, mapping)))
		return fd;
	close(fd);
	if (lacks_identity(mapping))
		binary->error_reason = "may have changed, and the perf.data has no build id for it";
	else
		binary->error_reason = "is not the file that was recorded";
	return -1;
}

/* Returns a descriptor if @root followed by the recorded path is the file, and sets @path. */
static int open_under_root(struct binary *binary, const struct sideband_record *mapping,
			   const char *root, bool skip_check, char path[SEARCH_PATH_SIZE])
{
	snprintf(path, SEARCH_PATH_SIZE, "%s%s", root, binary->path);
	return open_if_matching(binary, mapping, path, skip_check);
}

/* A copy has another mtime and inode, so without a build id only its name identifies it. */
static int open_in_store(struct binary *binary, const struct sideband_record *mapping,
			 const char *store, char path[SEARCH_PATH_SIZE])
{
	char id[2 * BUILD_ID_SIZE + 1];

	if (!store || !mapping->id_size)
		return -1;
	snprintf(path, SEARCH_PATH_SIZE, "%s/%s", store, format_build_id(mapping, id));
	return open_if_matching(binary, mapping, path, mapping->flags & MAPS_NO_BUILD_ID);
}

/* An entry links to a directory that holds "elf", or in older caches to the file itself. */
static int open_in_perf_cache(struct binary *binary, const struct sideband_record *mapping,
			      const char *cache, char path[SEARCH_PATH_SIZE])
{
	static const char *const suffixes[] = { "/elf", "" };
	char id[2 * BUILD_ID_SIZE + 1];
	int fd = -1;

	if (!cache || !mapping->id_size || mapping->flags & MAPS_NO_BUILD_ID)
		return -1;
	format_build_id(mapping, id);
	for (size_t i = 0; i < ARRAY_SIZE(suffixes) && fd < 0; i++) {
		snprintf(path, SEARCH_PATH_SIZE, "%s/.build-id/%.2s/%s%s", cache, id, id + 2,
			 suffixes[i]);
		fd = open_if_matching(binary, mapping, path, false);
	}
	return fd;
}

static int load_binary(const struct symbol_search *search, struct binary *binary,
		       const struct sideband_record *mapping, uint32_t pid)
{
	char process_root[32], path[SEARCH_PATH_SIZE];
	const char *debug_root = search->root ?: "";
	int fd = -1;

	binary->error_reason = "cannot be found";
	/* The user chose this root, so its file is accepted if there is no id to compare. */
	if (search->root)
		fd = open_under_root(binary, mapping, search->root, lacks_identity(mapping), path);
	if (fd < 0)
		fd = open_under_root(binary, mapping, "", false, path);
	if (fd < 0) {
		snprintf(process_root, sizeof(process_root), "/proc/%u/root",
			 find_live_thread(pid));
		fd = open_under_root(binary, mapping, process_root, false, path);
		if (fd >= 0)
			debug_root = process_root;
	}
	if (fd < 0)
		fd = open_in_store(binary, mapping, search->store, path);
	if (fd < 0)
		fd = open_in_perf_cache(binary, mapping, search->perf_cache, path);
	if (fd < 0)
		return 0;
	binary->error_reason = NULL;
	return image_open(&binary->image, fd, path, debug_root);
}

/* Returns the index of the binary with @key, or -1. A new one has only its path and name. */
static int64_t intern_binary(struct binaries *binaries, const struct binary_key *key)
{
	int64_t index = key->path ? hashmap_intern(&binaries->by_identity, key) : -1;
	struct binary **binary;

	if (index < 0)
		return -1;
	binary = hashmap_value_at(&binaries->by_identity, index);
	if (*binary)
		return index;
	*binary = alloc_zeroed(1, sizeof(**binary));
	if (!*binary)
		return -1;
	(*binary)->path = key->path;
	(*binary)->name = basename(key->path);
	return index;
}

int64_t binaries_find(struct binaries *binaries, const struct sideband_record *mapping,
		      uint32_t pid)
{
	struct binary_key key = {
		.path = string_pool_intern(binaries->names, sideband_get_name(mapping)),
		.inode = mapping->id_size ? 0 : mapping->inode,
	};
	size_t old_count = binaries->by_identity.count;
	int64_t index;

	memcpy(key.id, mapping->id, mapping->id_size);
	index = intern_binary(binaries, &key);
	if (index < (int64_t)old_count)
		return index;
	if (load_binary(&binaries->search, binaries_at(binaries, index), mapping, pid))
		return -1;
	return index;
}

int binaries_add_rejected(struct binaries *binaries, const char *path, const char *error_reason)
{
	const struct binary_key key = { .path = string_pool_intern(binaries->names, path) };
	int64_t index = error_reason ? intern_binary(binaries, &key) : -1;

	if (index < 0)
		return -1;
	binaries_at(binaries, index)->error_reason = error_reason;
	binaries_at(binaries, index)->has_unresolved = true;
	return 0;
}

const struct symtab *binaries_get_kernel_symbols(struct binaries *binaries)
{
	struct stat status;
	int fd = -1;

	if (!binaries->has_kernel && binaries->search.kallsyms_path)
		fd = open_regular_file(binaries->search.kallsyms_path, &status);
	binaries->has_kernel = true;
	if (fd >= 0 && symtab_read(&binaries->kernel, fd, SYMTAB_KALLSYMS, binaries->names))
		return NULL;
	return &binaries->kernel;
}
