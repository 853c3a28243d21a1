/* SPDX-License-Identifier: GPL-2.0-only */
/* The paths and identities of recently mapped files, for further mappings of them. */
#ifndef MEMHOP_SIDEBAND_FILE_CACHE_H
#define MEMHOP_SIDEBAND_FILE_CACHE_H

#include "core/sideband.h"
#include "sideband/mounts.h"

struct cached_file {
	char *path;				/* in the process's mount namespace */
	bool is_exact, has_recorder_root, is_on_recorder_root;	/* as in struct mount */
	struct sideband_record identity;	/* for the caller; without an id at first */
};

struct file_cache {
	struct hashmap files;
	struct mounts mounts;
	uint64_t expires_at;
};

void file_cache_init(struct file_cache *cache);
void file_cache_free(struct file_cache *cache);

/* @name is that of @record. The result is valid until the next call, or NULL with the error set. */
struct cached_file *file_cache_get(struct file_cache *cache, const struct memhop_mapping *record,
				   const char *name);

#endif
