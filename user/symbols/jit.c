// SPDX-License-Identifier: GPL-2.0-only
/* The symbols that a JIT writes to /tmp/perf-PID.map, where any user can create a file. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "core/build-id.h"
#include "core/process-tree.h"
#include "symbols/binaries.h"
#include "symbols/trust.h"
#include "util/procfs.h"

#define MAX_MAP_SIZE		(1L << 30)
/* Twice the margin by which callers understate a start time. */
#define START_TOLERANCE_SECONDS	10
/* The most by which read_start_time() can be late. */
#define ROUNDING_SECONDS	1

struct process_info {
	bool is_running;
	int64_t reused_at;		/* when its pid was reused, or INT64_MAX */
	uid_t uid;			/* effective; 0 unless it is running */
	unsigned long namespace_pid;	/* in its own pid namespace */
};

/* In Unix seconds, or INT64_MAX if there is no such process. */
static int64_t read_start_time(uint32_t pid)
{
	struct timespec uptime;
	struct procfs_stat fields;

	if (procfs_read_stat(pid, &fields))
		return INT64_MAX;
	clock_gettime(CLOCK_BOOTTIME, &uptime);
	return time(NULL) - uptime.tv_sec + (int64_t)fields.start_ticks / sysconf(_SC_CLK_TCK);
}

/* A process that started after @start_unix_time has reused @pid, and is treated as absent. */
static struct process_info read_process_info(uint32_t pid, int64_t start_unix_time)
{
	struct process_info info = { .namespace_pid = pid, .reused_at = INT64_MAX };
	int64_t running_since = read_start_time(pid);
	struct line_reader status;
	const char *line;

	if (start_unix_time && running_since - START_TOLERANCE_SECONDS > start_unix_time) {
		info.reused_at = running_since - ROUNDING_SECONDS;
		return info;
	}
	if (line_reader_open_proc(&status, pid, "status"))
		return info;
	info.is_running = true;
	while ((line = line_reader_next(&status))) {
		if (sscanf(line, "Uid: %*u %u", &info.uid) == 1)
			continue;
		if (!strncmp(line, "NSpid:\t", strlen("NSpid:\t")))
			info.namespace_pid = strtoul(strrchr(line, '\t'), NULL, 10);
	}
	line_reader_close(&status);
	return info;
}

/* Sets @owner to the owner of the file, or to that of a link to it if that one is not trusted. */
static int open_map(const char *path, uid_t process_uid, struct stat *status, uid_t *owner)
{
	struct stat link;
	int fd = lstat(path, &link) ? -1 : open_regular_file(path, status);

	if (fd >= 0)
		*owner = is_trusted_owner(link.st_uid, process_uid) ? status->st_uid : link.st_uid;
	return fd;
}

static int reject_map(struct binaries *binaries, struct jit_symbols *jit, const char *path,
		      uid_t owner)
{
	const char *reason;

	if (jit->is_rejected)
		return 0;
	jit->is_rejected = true;
	reason = string_pool_printf(binaries->names,
				    "belongs to uid %u, not to you, root or the user of its running process",
				    owner);
	return binaries_add_rejected(binaries, path, reason);
}

static int read_map(struct binaries *binaries, struct jit_symbols *jit, const char *path,
		    const struct process_info *process, int64_t start_unix_time)
{
	struct stat status;
	uid_t owner;
	int fd = open_map(path, process->uid, &status, &owner);

	if (fd < 0)
		return 0;
	if (status.st_mtime < start_unix_time || status.st_mtime >= process->reused_at ||
	    status.st_size <= jit->size || status.st_size > MAX_MAP_SIZE) {
		close(fd);
		return 0;
	}
	if (!is_trusted_owner(owner, process->uid)) {
		close(fd);
		return reject_map(binaries, jit, path, owner);
	}
	jit->size = status.st_size;
	jit->table.count = 0;
	return symtab_read(&jit->table, fd, SYMTAB_PERF_MAP, binaries->names);
}

const struct symtab *binaries_get_jit_symbols(struct binaries *binaries, uint32_t pid,
					      int64_t start_unix_time)
{
	struct jit_symbols *jit = hashmap_get_or_insert(&binaries->jits,
							(int64_t[]){ pid, start_unix_time });
	struct process_info process;
	char path[PATH_MAX + 32];

	if (!jit)
		return NULL;
	/* The process may still be compiling, so the file is checked again once a second. */
	if (jit->read_at && now_ns() - jit->read_at < NS_PER_SECOND)
		return &jit->table;
	process = read_process_info(pid, start_unix_time);
	/* Another root may be a copy of another machine, whose pids are unrelated to these. */
	if (binaries->search.root && *binaries->search.root)
		process.reused_at = INT64_MAX;
	snprintf(path, sizeof(path), "%s/tmp/perf-%u.map", binaries->search.root ?: "", pid);
	if (read_map(binaries, jit, path, &process, start_unix_time))
		return NULL;
	snprintf(path, sizeof(path), "/proc/%u/root/tmp/perf-%lu.map", find_live_thread(pid),
		 process.namespace_pid);
	if (process.is_running && read_map(binaries, jit, path, &process, start_unix_time))
		return NULL;
	jit->read_at = now_ns();
	return &jit->table;
}
