/* SPDX-License-Identifier: GPL-2.0-only */
/* From a path within a file system, as the module gives it, to the path that its process uses. */
#ifndef MEMHOP_SIDEBAND_MOUNTS_H
#define MEMHOP_SIDEBAND_MOUNTS_H

#include "uapi/memhop.h"
#include "util/hashmap.h"

struct mount {
	/* NULL or empty for the root directory, and if the mount was not found. */
	char *mount_point;
	bool is_exact;		/* a process that uses the mount was still running */
	bool has_recorder_root;	/* and had the recorder's root directory */
	bool is_recorder_root;	/* it is the very mount of the recorder's root directory */
};

struct mounts {
	struct hashmap by_id;
};

void mounts_init(struct mounts *mounts);
void mounts_free(struct mounts *mounts);

/* @name is that of @record. The result is valid until the next call, or NULL with the error set. */
const struct mount *mounts_get(struct mounts *mounts, const struct memhop_mapping *record,
			       const char *name);

#endif
