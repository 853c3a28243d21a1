// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "sideband/file-cache.h"

/* The cache expires, because mounts can move and device numbers are reused. */
#define CACHE_TTL_NS (10 * NS_PER_SECOND)

struct file_key {
	uint64_t mount_id, file_id, name_hash;
};

void file_cache_init(struct file_cache *cache)
{
	*cache = (struct file_cache){ 0 };
	hashmap_init(&cache->files, sizeof(struct file_key), sizeof(struct cached_file));
	mounts_init(&cache->mounts);
}

void file_cache_free(struct file_cache *cache)
{
	for (size_t i = 0; i < cache->files.count; i++)
		free(((struct cached_file *)hashmap_value_at(&cache->files, i))->path);
	hashmap_free(&cache->files);
	mounts_free(&cache->mounts);
}

static int resolve_path(struct file_cache *cache, struct cached_file *file,
			const struct memhop_mapping *record, const char *name)
{
	static const struct mount no_mount;
	const struct mount *mount = &no_mount;
	const char *mount_point;

	if (!*name) {
		name = "/...";
	} else if (!(record->flags & MEMHOP_MAPPING_UNMOUNTED)) {
		mount = mounts_get(&cache->mounts, record, name);
		name += record->mount_root_size;
	}
	if (!mount)
		return -1;
	file->is_exact = mount->is_exact;
	file->has_recorder_root = mount->has_recorder_root;
	file->is_on_recorder_root = mount->is_recorder_root;
	free(file->path);
	mount_point = mount->mount_point ?: "";
	file->path = alloc_zeroed(1, strlen(mount_point) + strlen(name) + 1);
	if (!file->path)
		return -1;
	stpcpy(stpcpy(file->path, mount_point), name);
	return 0;
}

struct cached_file *file_cache_get(struct file_cache *cache, const struct memhop_mapping *record,
				   const char *name)
{
	/* Renaming a directory changes the name, but not the ids. */
	const struct file_key key = {
		record->mount_id, record->file_id, XXH3_64bits(name, strlen(name)),
	};
	struct cached_file *file;
	uint64_t now = now_ns();

	if (now > cache->expires_at) {
		file_cache_free(cache);
		cache->expires_at = now + CACHE_TTL_NS;
	}
	file = hashmap_get_or_insert(&cache->files, &key);
	if (!file || (file->path && (file->is_exact || file->identity.id_size)))
		return file;
	return resolve_path(cache, file, record, name) ? NULL : file;
}
