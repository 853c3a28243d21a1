// SPDX-License-Identifier: LGPL-2.1-or-later
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "util/procfs.h"

static const char *format_proc_path(char path[PATH_MAX], uint32_t pid, const char *name)
{
	snprintf(path, PATH_MAX, "/proc/%u/%s", pid, name);
	return path;
}

FILE *procfs_open(uint32_t pid, const char *name)
{
	char path[PATH_MAX];

	return fopen(format_proc_path(path, pid, name), "re");
}

int procfs_stat(uint32_t pid, const char *name, struct stat *status)
{
	char path[PATH_MAX];

	return stat(format_proc_path(path, pid, name), status);
}

/* Reads the main thread's file, because each read of the process's iterates over all threads. */
int procfs_read_stat(uint32_t pid, struct procfs_stat *fields)
{
	const char *position;
	char text[1024];
	FILE *file;

	snprintf(text, sizeof(text), "task/%u/stat", pid);
	file = procfs_open(pid, text);
	if (!file)
		return -1;
	text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
	fclose(file);

	/* Fields 4, 9 and 22 of proc(5). The name before them can contain any character. */
	position = strrchr(text, ')');
	if (!position ||
	    sscanf(position, ") %*c %u %*s %*s %*s %*s %u %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %llu",
		   &fields->parent_pid, &fields->flags, &fields->start_ticks) != 3) {
		errno = ESRCH;	/* the process was reaped between the open and the read */
		return -1;
	}
	return 0;
}

int line_reader_open(struct line_reader *reader, const char *path)
{
	*reader = (struct line_reader){ .file = fopen(path, "re") };
	return reader->file ? 0 : -1;
}

int line_reader_open_proc(struct line_reader *reader, uint32_t pid, const char *name)
{
	char path[PATH_MAX];

	return line_reader_open(reader, format_proc_path(path, pid, name));
}

char *line_reader_next(struct line_reader *reader)
{
	ssize_t length;

	if (!reader->file)
		return NULL;
	length = getline(&reader->line, &reader->capacity, reader->file);
	if (length <= 0)
		return NULL;
	if (reader->line[length - 1] == '\n')
		reader->line[length - 1] = '\0';
	return reader->line;
}

char *line_reader_find(struct line_reader *reader, const char *prefix)
{
	size_t length = strlen(prefix);
	char *line;

	while ((line = line_reader_next(reader)))
		if (!strncmp(line, prefix, length))
			return line + length;
	return NULL;
}

void line_reader_close(struct line_reader *reader)
{
	int saved_errno = errno;

	if (reader->file)
		fclose(reader->file);
	free(reader->line);
	*reader = (struct line_reader){ 0 };
	errno = saved_errno;
}

long read_number_file(long fallback, const char *path_format, ...)
{
	struct line_reader reader;
	char path[PATH_MAX];
	va_list arguments;
	const char *line;
	long value;

	va_start(arguments, path_format);
	vsnprintf(path, sizeof(path), path_format, arguments);
	va_end(arguments);
	line_reader_open(&reader, path);
	line = line_reader_next(&reader);
	value = line ? strtol(line, NULL, 0) : fallback;
	line_reader_close(&reader);
	return value;
}
