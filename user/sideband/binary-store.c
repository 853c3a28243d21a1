// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/build-id.h"
#include "sideband/binary-store.h"
#include "sideband/file-identifier.h"

#define MAX_STORED_BYTES	(1ULL << 30)
#define KALLSYMS_STEP		(1 << 20)	/* stat() does not give its size */

void binary_store_init(struct binary_store *store)
{
	*store = (struct binary_store){ .directory_fd = -1, .remaining_bytes = MAX_STORED_BYTES };
}

/* The parent directory may be writable by others, so the owner must be the recorder's user. */
static int open_directory(struct binary_store *store)
{
	struct stat status;

	if (store->directory_fd >= 0 || !store->directory)
		return store->directory_fd;
	mkdir(store->directory, 0700);
	store->directory_fd = open(store->directory, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (store->directory_fd >= 0 &&
	    (fstat(store->directory_fd, &status) || status.st_uid != geteuid())) {
		close(store->directory_fd);
		store->directory_fd = -1;
	}
	return store->directory_fd;
}

static int reserve_space(const struct binary_store *store, uint64_t bytes)
{
	return store->reserve_space ? store->reserve_space(store->reserve_context, bytes) : 0;
}

/* Space is reserved @step_bytes at a time. Returns true if all of @source_fd was copied. */
static bool copy_content(struct binary_store *store, int source_fd, int copy_fd,
			 uint64_t step_bytes)
{
	uint64_t reserved_bytes = 0;
	char buffer[64 * 1024];
	ssize_t size;

	while ((size = read(source_fd, buffer, sizeof(buffer))) > 0 &&
	       (uint64_t)size <= store->remaining_bytes) {
		if ((uint64_t)size > reserved_bytes) {
			reserved_bytes = MIN(MAX(step_bytes, (uint64_t)size),
					     store->remaining_bytes);
			if (reserve_space(store, reserved_bytes))
				return false;
		}
		if (write(copy_fd, buffer, size) != size)
			return false;
		reserved_bytes -= size;
		store->remaining_bytes -= size;
	}
	return !size;
}

static void write_copy(struct binary_store *store, int source_fd, const char *name,
		       uint64_t step_bytes)
{
	int copy_fd = openat(open_directory(store), name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			     0600);
	bool is_complete;

	if (copy_fd < 0)
		return;
	is_complete = copy_content(store, source_fd, copy_fd, step_bytes);
	if (close(copy_fd) || !is_complete)
		unlinkat(store->directory_fd, name, 0);
	reserve_space(store, 0);
}

/* Updates the mtime of an existing copy, to mark it as in use. Removes an incomplete one. */
static bool has_copy(struct binary_store *store, const char *name, off_t size)
{
	struct stat copy;

	if (fstatat(open_directory(store), name, &copy, 0))
		return false;
	if (copy.st_size == size)
		return !utimensat(store->directory_fd, name, NULL, 0);
	return unlinkat(store->directory_fd, name, 0);
}

void binary_store_add(struct binary_store *store, uint32_t pid,
		      const struct sideband_record *mapping)
{
	char path[PROC_PATH_SIZE], name[2 * BUILD_ID_SIZE + 1];
	struct sideband_record found = { 0 };
	struct stat status;
	int fd;

	if (!store->directory || locate_mapped_file(pid, mapping, false, path, &status) < 0)
		return;
	fd = open_regular_file(path, &status);
	if (fd < 0)
		return;
	if (binary_identify(fd, &found) && binary_matches(&found, mapping) &&
	    !has_copy(store, format_build_id(mapping, name), status.st_size) &&
	    (uint64_t)status.st_size <= store->remaining_bytes)
		write_copy(store, fd, name, status.st_size);
	close(fd);
}

void binary_store_add_kallsyms(struct binary_store *store, const char *name)
{
	int fd = store->directory ? open("/proc/kallsyms", O_RDONLY | O_CLOEXEC) : -1;

	if (fd < 0)
		return;
	unlinkat(open_directory(store), name, 0);
	write_copy(store, fd, name, KALLSYMS_STEP);
	close(fd);
}

void binary_store_free(struct binary_store *store)
{
	if (store->directory_fd >= 0)
		close(store->directory_fd);
	free(store->directory);
}
