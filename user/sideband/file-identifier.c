// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

#include "core/build-id.h"
#include "core/process-tree.h"
#include "sideband/file-identifier.h"
#include "sideband/procfs.h"

#define MAX_FOREIGN_FILES	65536
#define IDENTITY_FLAGS		(MAPS_NO_BUILD_ID | MAPS_FOREIGN)

/* Long enough for a disk under load, and shorter than a default ring lasts at the default rate. */
#define FILE_TIMEOUT_NS		(2 * NS_PER_SECOND)

struct foreign_key {
	uint64_t pid, device, inode, name_hash;
};

struct identify_job {
	bool has_recorder_root, is_found;
	struct sideband_record mapping;
	char name[PATH_MAX + sizeof(uint64_t)];		/* the padded tail of @mapping */
};

void file_identifier_init(struct file_identifier *identifier)
{
	*identifier = (struct file_identifier){ 0 };
	hashmap_init(&identifier->hung_workers, sizeof(uint64_t), sizeof(struct worker *));
	hashmap_init(&identifier->foreign, sizeof(struct foreign_key),
		     sizeof(struct sideband_record));
}

void file_identifier_free(struct file_identifier *identifier)
{
	worker_destroy(identifier->worker);
	for (size_t i = 0; i < identifier->hung_workers.count; i++)
		worker_destroy(*(struct worker **)hashmap_value_at(&identifier->hung_workers, i));
	hashmap_free(&identifier->hung_workers);
	hashmap_free(&identifier->foreign);
}

/* An overlay may add high bits to the number of an inode, and has a device of its own. */
static bool is_mapped_file(const char *path, const struct sideband_record *mapping,
			   struct stat *status)
{
	return !stat(path, status) && S_ISREG(status->st_mode) &&
	       (uint32_t)status->st_ino == (uint32_t)mapping->inode;
}

static bool is_on_mapped_device(const struct stat *status, const struct sideband_record *mapping)
{
	return (major(status->st_dev) << 20 | minor(status->st_dev)) == mapping->device;
}

/* Searches through the process's root, and then through map_files, which needs privilege. */
static bool find_through_proc(uint32_t pid, const struct sideband_record *mapping,
			      char path[PROC_PATH_SIZE], struct stat *status)
{
	uint32_t tid = find_live_thread(pid);

	snprintf(path, PROC_PATH_SIZE, "/proc/%u/root%s", tid, sideband_get_name(mapping));
	if (is_mapped_file(path, mapping, status))
		return true;
	snprintf(path, PROC_PATH_SIZE, PROC_MAPPED_FILE, tid, (uintmax_t)mapping->start,
		 (uintmax_t)mapping->end);
	return is_mapped_file(path, mapping, status);
}

int locate_mapped_file(uint32_t pid, const struct sideband_record *mapping, bool has_recorder_root,
		       char path[PROC_PATH_SIZE], struct stat *status)
{
	const char *name = sideband_get_name(mapping);
	struct stat by_name;
	bool is_visible = is_mapped_file(name, mapping, &by_name);

	/* A process that has exited has no other root to try. */
	if (!is_visible || (!has_recorder_root && !is_on_mapped_device(&by_name, mapping) &&
			    proc_compare_root(pid) == ROOT_OTHER)) {
		if (find_through_proc(pid, mapping, path, status))
			return is_visible && by_name.st_dev == status->st_dev ? 0 : MAPS_FOREIGN;
		if (!is_visible)
			return -1;
	}
	snprintf(path, PROC_PATH_SIZE, "%s", name);
	*status = by_name;
	return 0;
}

static bool is_modified_since(const struct stat *status, uint64_t time)
{
	struct timespec wall_time;
	int64_t age_ns;

	clock_gettime(CLOCK_REALTIME, &wall_time);
	age_ns = (wall_time.tv_sec - status->st_mtim.tv_sec) * (int64_t)NS_PER_SECOND +
		 wall_time.tv_nsec - status->st_mtim.tv_nsec;
	return age_ns > 0 && (uint64_t)age_ns < now_ns() - time;
}

void copy_file_identity(struct sideband_record *mapping, const struct sideband_record *identity)
{
	mapping->flags = (mapping->flags & ~IDENTITY_FLAGS) | (identity->flags & IDENTITY_FLAGS);
	mapping->id_size = identity->id_size;
	memcpy(mapping->id, identity->id, BUILD_ID_SIZE);
}

/* Runs in the worker, since any of these calls blocks while a network file system is down. */
static void run_identify_job(void *argument)
{
	struct sideband_record identity = { .flags = MAPS_NO_BUILD_ID };
	struct identify_job *job = argument;
	struct sideband_record *mapping = &job->mapping;
	char path[PROC_PATH_SIZE];
	struct stat status;
	int flag = locate_mapped_file(mapping->pid, mapping, job->has_recorder_root, path, &status);
	int fd;

	job->is_found = flag >= 0;
	if (!job->is_found || (is_modified_since(&status, mapping->time) &&
			       proc_lacks_file(mapping->pid, mapping->start, mapping->end)))
		return;
	fd = open_regular_file(path, &status);
	if (fd >= 0) {
		binary_identify(fd, &identity);
		close(fd);
	}
	identity.flags |= flag;
	copy_file_identity(mapping, &identity);
}

static bool is_device_hung(struct file_identifier *identifier, uint64_t device)
{
	struct worker **worker = hashmap_find(&identifier->hung_workers, &device);

	if (worker && *worker && worker_poll_job(*worker)) {
		worker_destroy(*worker);
		*worker = NULL;
	}
	return worker && *worker;
}

/* Leaves the worker to its job. Until that finishes, the files of @device get no id. */
static int mark_device_hung(struct file_identifier *identifier, uint64_t device)
{
	struct worker **worker = hashmap_get_or_insert(&identifier->hung_workers, &device);

	if (worker)
		*worker = identifier->worker;
	else
		worker_destroy(identifier->worker);
	identifier->worker = NULL;
	return worker ? 0 : -1;
}

static struct foreign_key get_foreign_key(const struct sideband_record *mapping)
{
	const char *name = sideband_get_name(mapping);

	return (struct foreign_key){
		mapping->pid, mapping->device, mapping->inode, XXH3_64bits(name, strlen(name)),
	};
}

static int cache_foreign_file(struct file_identifier *identifier,
			      const struct sideband_record *mapping)
{
	struct foreign_key key = get_foreign_key(mapping);
	struct sideband_record *identity;

	if (identifier->foreign.count == MAX_FOREIGN_FILES)
		hashmap_free(&identifier->foreign);
	identity = hashmap_get_or_insert(&identifier->foreign, &key);
	if (!identity)
		return -1;
	*identity = *mapping;
	return 0;
}

/* The file may have been identified through another segment or CPU before the process exited. */
static void apply_cached_foreign_file(const struct file_identifier *identifier,
				      struct sideband_record *mapping)
{
	struct foreign_key key = get_foreign_key(mapping);
	const struct sideband_record *identity = hashmap_find(&identifier->foreign, &key);

	if (identity)
		copy_file_identity(mapping, identity);
}

int file_identifier_identify(struct file_identifier *identifier, struct sideband_record *mapping,
			     bool has_recorder_root)
{
	struct identify_job *job;

	if (!mapping_is_private_file(mapping))
		return 0;
	/* This flag without an id means that the file now at the path may not be the mapped one. */
	mapping->flags |= MAPS_NO_BUILD_ID;
	if (sideband_payload_size(mapping) > sizeof(job->name) ||
	    is_device_hung(identifier, mapping->device))
		return 0;
	if (!identifier->worker)
		identifier->worker = worker_create(run_identify_job, sizeof(*job));
	if (!identifier->worker)
		return -1;
	job = worker_get_job(identifier->worker);
	job->has_recorder_root = has_recorder_root;
	memcpy((char *)job + offsetof(struct identify_job, mapping), mapping, mapping->size);
	if (!worker_run_job(identifier->worker, FILE_TIMEOUT_NS))
		return mark_device_hung(identifier, mapping->device);

	if (!job->is_found) {
		apply_cached_foreign_file(identifier, mapping);
		return 0;
	}
	copy_file_identity(mapping, &job->mapping);
	return mapping->flags & MAPS_FOREIGN && mapping->id_size ?
		       cache_foreign_file(identifier, mapping) : 0;
}
