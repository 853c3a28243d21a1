// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "core/process-tree.h"
#include "sideband/mounts.h"
#include "sideband/procfs.h"
#include "util/procfs.h"

/* An id can be reused, as when one container replaces another. */
struct mount_key {
	uint64_t id, device, mount_root_hash;
};

void mounts_init(struct mounts *mounts)
{
	hashmap_init(&mounts->by_id, sizeof(struct mount_key), sizeof(struct mount));
}

void mounts_free(struct mounts *mounts)
{
	for (size_t i = 0; i < mounts->by_id.count; i++)
		free(((struct mount *)hashmap_value_at(&mounts->by_id, i))->mount_point);
	hashmap_free(&mounts->by_id);
}

/* Decodes mountinfo's octal escapes in place. The root directory becomes the empty string. */
static char *unescape_path(char *text)
{
	char *output = text;

	for (const char *input = strcmp(text, "/") ? text : ""; *input; input++) {
		if (*input == '\\' && strspn(input + 1, "01234567") >= 3) {
			*output++ = (char)((input[1] & 7) << 6 | (input[2] & 7) << 3 |
					   (input[3] & 7));
			input += 3;
		} else {
			*output++ = *input;
		}
	}
	*output = '\0';
	return text;
}

/* A line begins with: ID PARENT MAJOR:MINOR ROOT MOUNT_POINT. Returns its mount point, or NULL. */
static const char *match_mount(char *line, const struct memhop_mapping *record, const char *name)
{
	char *fields[5], *minor;
	unsigned long major;

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		fields[i] = strsep(&line, " ");
		if (!fields[i])
			return NULL;
	}
	major = strtoul(fields[2], &minor, 10);
	if (!*minor || (major << 20 | strtoul(minor + 1, NULL, 10)) != record->device ||
	    strlen(unescape_path(fields[3])) != record->mount_root_size ||
	    strncmp(fields[3], name, record->mount_root_size) != 0)
		return NULL;
	return unescape_path(fields[4]);
}

/* Returns an allocated string, or NULL. */
static char *find_mount_point(uint32_t pid, const struct memhop_mapping *record, const char *name)
{
	const char *mount_point = NULL;
	struct line_reader reader;
	char *line, *copy;

	line_reader_open_proc(&reader, find_live_thread(pid), "mountinfo");
	while (!mount_point && (line = line_reader_next(&reader)))
		mount_point = match_mount(line, record, name);
	copy = mount_point ? strdup(mount_point) : NULL;
	line_reader_close(&reader);
	return copy;
}

const struct mount *mounts_get(struct mounts *mounts, const struct memhop_mapping *record,
			       const char *name)
{
	struct mount *mount = hashmap_get_or_insert(&mounts->by_id, &(struct mount_key){
		record->mount_id, record->device, XXH3_64bits(name, record->mount_root_size),
	});
	enum process_root root;
	char *mount_point;

	if (!mount || mount->is_exact)
		return mount;
	root = proc_compare_root(record->pid);
	if (record->is_on_root_mount) {
		mount->is_exact = root != ROOT_UNKNOWN;
		mount->has_recorder_root = root == ROOT_SAME;
		/* A service's sandbox has the same root directory, but hides parts of it. */
		mount->is_recorder_root = root == ROOT_SAME &&
					  proc_shares_mount_namespace(record->pid);
		return mount;
	}
	mount_point = root == ROOT_UNKNOWN ? NULL : find_mount_point(record->pid, record, name);
	if (mount_point) {
		free(mount->mount_point);
		mount->mount_point = mount_point;
	}
	/* A chroot does not list the mount that it is in. */
	if (!mount->mount_point)
		mount->mount_point = find_mount_point(getpid(), record, name);
	/* The process may have exited since its root was read. */
	mount->is_exact = mount_point ||
			  (root != ROOT_UNKNOWN && proc_compare_root(record->pid) == root);
	mount->has_recorder_root = root == ROOT_SAME;
	return mount;
}
