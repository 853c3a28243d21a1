// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fts.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "core/process-tree.h"
#include "sideband/procfs.h"
#include "util/procfs.h"

enum process_root proc_compare_root(uint32_t pid)
{
	struct stat root, own_root;

	if (procfs_stat(find_live_thread(pid), "root", &root) || stat("/", &own_root))
		return ROOT_UNKNOWN;
	return root.st_dev == own_root.st_dev && root.st_ino == own_root.st_ino ? ROOT_SAME :
										  ROOT_OTHER;
}

bool proc_shares_mount_namespace(uint32_t pid)
{
	struct stat other, own;

	return !procfs_stat(find_live_thread(pid), "ns/mnt", &other) &&
	       !stat("/proc/self/ns/mnt", &own) && other.st_ino == own.st_ino;
}

/* An example line: 7f00-7f10 rw-p 00000000 00:00 0    [anon:name] */
void proc_find_mapping_name(uint32_t pid, uint64_t start, uint64_t end, char *name, size_t size)
{
	struct line_reader maps;
	const char *line;

	line_reader_open_proc(&maps, find_live_thread(pid), "maps");
	while ((line = line_reader_next(&maps))) {
		const char *label = strchr(line, '[');
		char *dash;

		if (label && strtoull(line, &dash, 16) <= start &&
		    end <= strtoull(dash + 1, NULL, 16)) {
			snprintf(name, size, "%s", label);
			break;
		}
	}
	line_reader_close(&maps);
}

void proc_read_command_line(uint32_t pid, char *text, size_t size)
{
	FILE *file = procfs_open(find_live_thread(pid), "cmdline");
	size_t length = file ? fread(text, 1, size - 1, file) : 0;

	if (file)
		fclose(file);
	text[length] = '\0';
	for (size_t i = 0; i + 1 < length; i++)
		if (!text[i])
			text[i] = ' ';
}

bool proc_has_other_threads(uint32_t pid)
{
	struct stat threads;

	/* A directory has two links, and one more for each subdirectory. */
	return !procfs_stat(pid, "task", &threads) && threads.st_nlink > 3;
}

bool proc_lacks_file(uint32_t pid, uint64_t start, uint64_t end)
{
	struct stat link;
	char path[96];

	snprintf(path, sizeof(path), PROC_MAPPED_FILE, find_live_thread(pid), (uintmax_t)start,
		 (uintmax_t)end);
	return lstat(path, &link) && errno == ENOENT;
}

static bool is_cgroup2(const char *path)
{
	struct statfs filesystem;

	return !statfs(path, &filesystem) && filesystem.f_type == CGROUP2_SUPER_MAGIC;
}

int proc_add_cgroups(struct sideband_list *list)
{
	char root[] = "/sys/fs/cgroup/unified";
	FTSENT *entry;
	int result = 0;
	FTS *walk;

	/* The cgroup2 hierarchy is at unified/ only in systemd's hybrid layout. */
	if (!is_cgroup2(root) || is_cgroup2("/sys/fs/cgroup"))
		*strrchr(root, '/') = '\0';
	walk = fts_open((char *[]){ root, NULL },
			FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV | FTS_NOSTAT, NULL);
	if (!walk)
		return 0;
	while (!result && (entry = fts_read(walk))) {
		const char *name = entry->fts_level ? entry->fts_path + strlen(root) : "/";
		struct sideband_record cgroup = { .kind = SIDEBAND_CGROUP,
						  .inode = entry->fts_ino };

		if (entry->fts_info == FTS_D &&
		    !sideband_list_add_named(list, &cgroup, name, SIZE_MAX))
			result = -1;
	}
	fts_close(walk);
	return result;
}
