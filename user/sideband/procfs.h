/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads the state of running processes and of cgroups from /proc and /sys. */
#ifndef MEMHOP_SIDEBAND_PROCFS_H
#define MEMHOP_SIDEBAND_PROCFS_H

#include <stdio.h>
#include <sys/stat.h>

#include "core/sideband.h"

#define PROC_MAPPED_FILE "/proc/%u/map_files/%jx-%jx"

enum process_root { ROOT_UNKNOWN, ROOT_SAME, ROOT_OTHER };

/* Compares the root directory of process @pid with the caller's. It is unknown after an exit. */
enum process_root proc_compare_root(uint32_t pid);

/* Whether @pid is known to be in the mount namespace of the calling process. */
bool proc_shares_mount_namespace(uint32_t pid);

/* Copies the bracketed name of the mapping that contains [@start, @end), if there is one. */
void proc_find_mapping_name(uint32_t pid, uint64_t start, uint64_t end, char *name, size_t size);

/* Reads up to @size - 1 bytes, with spaces between the arguments. Empty if unreadable. */
void proc_read_command_line(uint32_t pid, char *text, size_t size);

/* True if process @pid has threads other than its main thread. */
bool proc_has_other_threads(uint32_t pid);

/* True if no file is mapped at exactly [@start, @end). Far cheaper than reading all mappings. */
bool proc_lacks_file(uint32_t pid, uint64_t start, uint64_t end);

/* Adds a SIDEBAND_CGROUP record for every cgroup. */
int proc_add_cgroups(struct sideband_list *list);

#endif
