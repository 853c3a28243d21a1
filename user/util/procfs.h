/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Readers of the text files in /proc and /sys. A file is often absent, because a process has
 * exited or the kernel lacks a feature, so these functions set errno and store no error message.
 */
#ifndef MEMHOP_UTIL_PROCFS_H
#define MEMHOP_UTIL_PROCFS_H

#include <stdio.h>
#include <sys/stat.h>

#include "util/util.h"

/* Fields of /proc/PID/stat. */
struct procfs_stat {
	unsigned int parent_pid, flags;
	unsigned long long start_ticks;
};

struct line_reader {
	FILE *file;
	char *line;
	size_t capacity;
};

/* Opens /proc/@pid/@name for reading. Returns NULL on failure. */
FILE *procfs_open(uint32_t pid, const char *name);

/* Calls stat() on /proc/@pid/@name. */
int procfs_stat(uint32_t pid, const char *name, struct stat *status);

/* Returns 0 or -1. */
int procfs_read_stat(uint32_t pid, struct procfs_stat *fields);

/*
 * These open /proc/@pid/@name or @path, and return 0 or -1. After a failure @reader behaves as an
 * empty file, and need not be closed.
 */
int line_reader_open_proc(struct line_reader *reader, uint32_t pid, const char *name);
int line_reader_open(struct line_reader *reader, const char *path);

/* Returns the next line without its newline, valid until the next call, or NULL at the end. */
char *line_reader_next(struct line_reader *reader);

/* Advances to the next line that starts with @prefix. Returns the text after @prefix, or NULL. */
char *line_reader_find(struct line_reader *reader, const char *prefix);

/* Preserves errno. */
void line_reader_close(struct line_reader *reader);

/* Returns the decimal or 0x number that starts the file at the formatted path, or @fallback. */
long read_number_file(long fallback, const char *path_format, ...) PRINTF(2);

#endif
