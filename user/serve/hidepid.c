// SPDX-License-Identifier: GPL-2.0-only
#include <mntent.h>
#include <stdio.h>
#include <string.h>

#include "serve/hidepid.h"

/*
 * The systemd unit has a /proc of its own, always with hidepid. It mounts this file of the host's
 * /proc on top, and that mount has the host's options.
 */
#define HOST_PROC_FILE "/proc/version"

/* Returns whether the proc mount with HOST_PROC_FILE has hidepid, or @fallback if none is found. */
static bool has_hidepid(const char *mount_table, bool fallback)
{
	FILE *file = setmntent(mount_table, "re");
	bool result = fallback, has_file_mount = false;
	const struct mntent *mount;

	if (!file)
		return fallback;
	while ((mount = getmntent(file))) {
		if (strcmp(mount->mnt_type, "proc") != 0)
			continue;
		if (!strcmp(mount->mnt_dir, HOST_PROC_FILE))
			has_file_mount = true;
		else if (has_file_mount || strcmp(mount->mnt_dir, "/proc") != 0)
			continue;
		result = hasmntopt(mount, "hidepid");
	}
	endmntent(file);
	return result;
}

/* In a container, only the mount table of the host's init process has the host's /proc. */
bool host_hides_processes(void)
{
	return has_hidepid("/proc/self/mounts", true) || has_hidepid("/proc/1/mounts", false);
}
