// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/output-file.h"
#include "output/escape.h"

#define PRIVATE_MODE		0600
#define TEMPORARY_SUFFIX	".XXXXXX"

/* Character devices do not count: nothing reads back what /dev/null or a terminal was given. */
static bool shares_file_with(const struct output_path *destination, int fd)
{
	struct stat output, other;

	if (destination->type == OUTPUT_PATH_FILE)
		return false;
	if (destination->type == OUTPUT_PATH_DESCRIPTOR && fstat(destination->descriptor, &output))
		return false;
	if (destination->type != OUTPUT_PATH_DESCRIPTOR && stat(destination->target, &output))
		return false;
	return !S_ISCHR(output.st_mode) && !fstat(fd, &other) && output.st_dev == other.st_dev &&
	       output.st_ino == other.st_ino;
}

int output_file_resolve(struct output_file *file, const char *path)
{
	struct output_path *destination = &file->destination;

	file->fd = -1;
	file->path = path;
	if (output_path_resolve(destination, path))
		return -1;
	if (destination->type == OUTPUT_PATH_DESCRIPTOR) {
		file->fd = fcntl(destination->descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
		if (file->fd < 0)
			return set_error(errno, "cannot write %s: %m", path);
	}
	file->is_stdout = destination->descriptor == STDOUT_FILENO ||
			  shares_file_with(destination, STDOUT_FILENO);
	file->is_stderr = shares_file_with(destination, STDERR_FILENO);
	if (file->is_stderr && !file->is_stdout && dup2(STDOUT_FILENO, STDERR_FILENO) >= 0)
		file->is_stderr = false;
	return 0;
}

static int check_replace(const struct output_file *file)
{
	return file->check_replace ? file->check_replace(file->destination.target) : 0;
}

static int report_existing_file(const struct output_file *file)
{
	return set_error(EEXIST, "%s exists; name another file with -o, or replace it with --force",
			 file->path);
}

/* A replacement starts under a temporary name in the target's directory. */
static int create_file(struct output_file *file)
{
	const char *target = file->destination.target;
	size_t max_length = basename(target) - target + NAME_MAX - strlen(TEMPORARY_SUFFIX);

	if (check_replace(file))
		return -1;
	if (file->replace) {
		snprintf(file->created_path, sizeof(file->created_path), "%.*s" TEMPORARY_SUFFIX,
			 (int)max_length, target);
		file->fd = mkostemp(file->created_path, O_CLOEXEC);
	} else {
		snprintf(file->created_path, sizeof(file->created_path), "%s", target);
		file->fd = open(target, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, PRIVATE_MODE);
	}
	if (file->fd < 0) {
		file->created_path[0] = '\0';
		if (errno == EEXIST)
			return report_existing_file(file);
		return set_error(errno, "cannot create %s: %m", file->path);
	}
	if (file->mode && fchmod(file->fd, file->mode))
		return set_error(errno, "cannot set the mode of %s: %m", file->path);
	return 0;
}

static int open_special_file(struct output_file *file)
{
	/* With O_CREAT, the kernel rejects another user's pipe in /tmp. */
	int flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY;
	struct stat status;

	if (!file->destination.is_proc_link)
		flags |= O_NOFOLLOW;
	file->fd = open(file->destination.target, flags, PRIVATE_MODE);
	if (file->fd < 0 || fstat(file->fd, &status))
		return set_error(errno, "cannot write %s: %m", file->path);
	if (S_ISREG(status.st_mode))
		return set_error(EEXIST, "%s became a regular file while it was being opened",
				 file->path);
	return 0;
}

/* Redirected output is given the mode of a created file. A pipe must not block indefinitely. */
static int prepare_descriptor(struct output_file *file)
{
	struct stat status;

	if (isatty(file->fd))
		return set_error(EINVAL,
				 "cannot write this output to a terminal; specify a file, or redirect it");
	if (fstat(file->fd, &status))
		return set_error(errno, "cannot write %s: %m", file->path);
	if (S_ISREG(status.st_mode))
		fchmod(file->fd, PRIVATE_MODE);
	file->is_pipe = S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode);
	return 0;
}

static int open_destination(struct output_file *file)
{
	const struct output_path *destination = &file->destination;

	if (destination->type == OUTPUT_PATH_DESCRIPTOR)
		return prepare_descriptor(file);
	if (destination->type == OUTPUT_PATH_FILE && destination->is_link && !file->replace)
		return report_existing_file(file);
	/* Otherwise the link's owner could choose which file root overwrites. */
	if (destination->untrusted_uid)
		return set_error(EPERM,
				 "%s is a symbolic link of uid %u; name its target, %s, to write there",
				 file->path, destination->untrusted_uid, destination->target);
	if (destination->type == OUTPUT_PATH_FILE)
		return create_file(file);
	if (open_special_file(file))
		return -1;
	return prepare_descriptor(file);
}

int output_file_open(struct output_file *file)
{
	if (!open_destination(file))
		return 0;
	output_file_close(file);
	return -1;
}

static void set_blocking(const struct output_file *file, bool blocking)
{
	if (file->is_pipe)
		ioctl(file->fd, FIONBIO, &(int){ !blocking });
}

static int replace_target(const struct output_file *file)
{
	if (!*file->created_path || !file->replace)
		return 0;
	/* Again, since the target may have appeared while the output was written. */
	if (check_replace(file))
		return -1;
	if (rename(file->created_path, file->destination.target))
		return set_error(errno, "cannot replace %s: %m", file->path);
	return 0;
}

void output_file_publish(struct output_file *file)
{
	set_blocking(file, false);
	file->is_published = true;
	if (replace_target(file)) {
		print_diagnostic("%s; recording to %s", get_error_message(), file->created_path);
		file->path = file->created_path;
	}
}

static int close_descriptor(struct output_file *file)
{
	int fd = file->fd;

	if (fd < 0)
		return 0;
	set_blocking(file, true);
	file->fd = -1;
	return close(fd) ? set_error(errno, "cannot write %s: %m", file->path) : 0;
}

int output_file_close(struct output_file *file)
{
	if (*file->created_path && !file->is_published) {
		unlink(file->created_path);
		file->created_path[0] = '\0';
	}
	return close_descriptor(file);
}

int output_file_commit(struct output_file *file)
{
	file->is_published = !close_descriptor(file) && !replace_target(file);
	output_file_close(file);
	return file->is_published ? 0 : -1;
}
