// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "core/build-id.h"
#include "serve/retention.h"

#define NAME_FORMAT	"serve-%Y%m%dT%H%M%SZ.memhop"
#define RECORDINGS	"serve-[0-9]???????T??????Z.memhop"
#define BINARIES	"@(+([0-9a-f])|kallsyms-+([0-9]))"
#define LINK_NAME_SIZE	(INVENTORY_NAME_SIZE + sizeof(STORE_SUFFIX))

#define MAX_ACTIVE	2
#define STORE_SHARE	4	/* binaries take at most max_bytes / STORE_SHARE */
#define METADATA_BYTES	128	/* for a recording's link, and its line in two indexes */

/*
 * The space that one recorder may still fill. A process publishes its reservation before it
 * prunes, and reads all of them before it scans. So of two that prune at once, at least one
 * accounts for both, and no lock is needed that a hung recorder could hold.
 */
struct reservation {
	atomic_bool is_used;
	atomic_ullong inode;		/* of the recording, once that exists */
	atomic_ullong copy_bytes;
};

struct prune_state {
	struct retention *retention;
	int directory_fd, store_fd;
	uint64_t active_inodes[MAX_ACTIVE];
	uint64_t recording_bytes, store_bytes;	/* both include what is reserved */
	size_t next_binary;			/* the index of the oldest remaining one */
};

static int lock_directory(struct retention *retention)
{
	struct stat status;

	if (mkdir(retention->path, 0700) && errno != EEXIST)
		return set_error(errno, "cannot create %s: %m", retention->path);
	retention->fd = open(retention->path, O_DIRECTORY | O_CLOEXEC);
	if (retention->fd < 0 || fstat(retention->fd, &status) ||
	    faccessat(retention->fd, ".", W_OK, AT_EACCESS))
		return set_error(errno, "cannot store recordings in %s: %m", retention->path);
	if (status.st_uid != geteuid())
		return set_error(EPERM,
				 "%s belongs to another user, such as the systemd unit's; name another --keep-dir",
				 retention->path);
	if (status.st_mode & 0022)
		return set_error(EPERM,
				 "%s is writable by other users; chmod go-w it, or name another --keep-dir",
				 retention->path);
	if (flock(retention->fd, LOCK_EX | LOCK_NB))
		return set_error(EBUSY, "another memhop serve keeps its recordings in %s",
				 retention->path);
	return 0;
}

int retention_open(struct retention *retention)
{
	void *shared;

	retention->recordings = (struct inventory){ .pattern = RECORDINGS };
	/* Each recorder touches the copies that it needs. */
	retention->binaries = (struct inventory){ .pattern = BINARIES, .renew_modified = true };
	if (lock_directory(retention) ||
	    inventory_load(&retention->recordings, retention->fd, (int64_t)now_ns()))
		return -1;
	shared = mmap(NULL, MAX_ACTIVE * sizeof(struct reservation), PROT_READ | PROT_WRITE,
		      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (shared == MAP_FAILED)
		return set_error(ENOMEM, "out of memory");
	retention->reservations = shared;
	return 0;
}

static const char *format_link_name(const char *name, char link[LINK_NAME_SIZE])
{
	snprintf(link, LINK_NAME_SIZE, "%s" STORE_SUFFIX, name);
	return link;
}

/* Returns true if the file no longer exists; another process may have deleted it. */
static bool delete_file(int directory_fd, const char *name)
{
	return !unlinkat(directory_fd, name, 0) || errno == ENOENT;
}

static bool delete_recording(int directory_fd, const char *name)
{
	char link[LINK_NAME_SIZE];

	if (!delete_file(directory_fd, name))
		return false;
	delete_file(directory_fd, format_link_name(name, link));
	return true;
}

static bool is_active(const struct prune_state *state, const struct inventory_entry *recording)
{
	for (size_t i = 0; i < MAX_ACTIVE; i++)
		if (state->active_inodes[i] == recording->inode)
			return true;
	return false;
}

static int measure_usage(struct prune_state *state, int64_t now)
{
	struct retention *retention = state->retention;
	struct inventory *recordings = &retention->recordings, *binaries = &retention->binaries;

	for (size_t i = 0; i < MAX_ACTIVE; i++) {
		struct reservation *reservation = &retention->reservations[i];

		if (!reservation->is_used)
			continue;
		state->active_inodes[i] = reservation->inode;
		state->recording_bytes += retention_get_file_limit(retention) + METADATA_BYTES;
		state->store_bytes += reservation->copy_bytes;
	}
	state->store_fd = openat(state->directory_fd, RETENTION_STORE,
				 O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (state->store_fd < 0)
		binaries->count = 0;
	if (inventory_scan(recordings, state->directory_fd, now) ||
	    (state->store_fd >= 0 && inventory_scan(binaries, state->store_fd, now)))
		return -1;

	for (size_t i = 0; i < recordings->count; i++)
		if (!is_active(state, &recordings->entries[i]))
			state->recording_bytes += recordings->entries[i].size + METADATA_BYTES;
	for (size_t i = 0; i < binaries->count; i++)
		state->store_bytes += binaries->entries[i].size;
	return 0;
}

/* Deletes those last used by @time, and then the least recently used until the rest fit. */
static void prune_binaries(struct prune_state *state, int64_t time)
{
	const struct inventory *binaries = &state->retention->binaries;

	for (; state->next_binary < binaries->count; state->next_binary++) {
		struct inventory_entry *binary = &binaries->entries[state->next_binary];

		if (binary->start_ns > time &&
		    state->store_bytes <= state->retention->max_bytes / STORE_SHARE)
			break;
		binary->is_present = !delete_file(state->store_fd, binary->name);
		if (!binary->is_present)
			state->store_bytes -= binary->size;
	}
}

static void prune_recordings(struct prune_state *state, int64_t now, uint64_t max_age_ns)
{
	struct retention *retention = state->retention;
	bool has_older = false;

	for (size_t i = 0; i < retention->recordings.count; i++) {
		struct inventory_entry *recording = &retention->recordings.entries[i];

		if (!has_older)
			prune_binaries(state, recording->start_ns);
		if (is_active(state, recording))
			recording->end_ns = now;
		else if ((uint64_t)(now - recording->end_ns) > max_age_ns ||
			 state->recording_bytes + state->store_bytes > retention->max_bytes)
			recording->is_present = !delete_recording(state->directory_fd,
								  recording->name);
		if (recording->is_present)
			has_older = true;
		else
			state->recording_bytes -= recording->size + METADATA_BYTES;
	}
	if (!has_older)
		prune_binaries(state, now);
}

static int prune_directory(struct retention *retention, int directory_fd, int64_t now,
			   uint64_t max_age_ns)
{
	struct prune_state state = { .retention = retention, .directory_fd = directory_fd };
	int result = measure_usage(&state, now);

	if (!result)
		prune_recordings(&state, now, max_age_ns);
	if (state.store_fd >= 0)
		close(state.store_fd);
	return result;
}

static void update_statistics(struct retention *retention, int64_t now)
{
	const struct inventory *recordings = &retention->recordings;
	const struct inventory *binaries = &retention->binaries;

	retention->used_bytes = 0;
	retention->oldest_age_ns = 0;
	for (size_t i = 0; i < recordings->count; i++) {
		uint64_t age_ns = now - recordings->entries[i].end_ns;

		retention->used_bytes += recordings->entries[i].size;
		retention->oldest_age_ns = MAX(retention->oldest_age_ns, age_ns);
	}
	for (size_t i = 0; i < binaries->count; i++)
		if (binaries->entries[i].is_present)
			retention->used_bytes += binaries->entries[i].size;
}

static int create_files(const struct retention *retention, struct active_recording *recording)
{
	char link[LINK_NAME_SIZE];
	time_t start = time(NULL);
	struct stat status;

	/* The name can exist after a restart within the second, or if the clock was set back. */
	do {
		strftime(recording->name, sizeof(recording->name), NAME_FORMAT, gmtime(&start));
		recording->fd = openat(retention->fd, recording->name,
				       O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
		start++;
	} while (recording->fd < 0 && errno == EEXIST);

	if (recording->fd < 0 || fstat(recording->fd, &status) ||
	    (symlinkat(RETENTION_STORE, retention->fd, format_link_name(recording->name, link)) &&
	     errno != EEXIST))
		return set_error(errno, "cannot create %s/%s: %m", retention->path,
				 recording->name);
	recording->reservation->inode = status.st_ino;
	return 0;
}

int retention_create_recording(struct retention *retention, struct active_recording *recording)
{
	size_t free_index = retention->reservations[0].is_used ? 1 : 0;
	struct reservation *reservation = &retention->reservations[free_index];
	int64_t now = (int64_t)now_ns();

	*recording = (struct active_recording){ .fd = -1, .reservation = reservation };
	reservation->is_used = true;
	/* The scan in between drops the entries of deleted files, whose names may be used again. */
	if (prune_directory(retention, retention->fd, now, retention->max_age_ns) ||
	    inventory_scan(&retention->recordings, retention->fd, now) ||
	    create_files(retention, recording) ||
	    inventory_scan(&retention->recordings, retention->fd, now)) {
		retention_finish_recording(retention, recording);
		return -1;
	}
	update_statistics(retention, now);
	inventory_save(&retention->recordings, retention->fd, now);
	return 0;
}

void retention_finish_recording(struct retention *retention, struct active_recording *recording)
{
	struct reservation *reservation = recording->reservation;
	struct stat status;

	for (size_t i = 0; i < retention->recordings.count; i++)
		if (retention->recordings.entries[i].inode == reservation->inode)
			retention->recordings.entries[i].end_ns = (int64_t)now_ns();
	if (recording->fd >= 0) {
		if (!fstat(recording->fd, &status) && !status.st_size)
			delete_recording(retention->fd, recording->name);
		close(recording->fd);
	}
	reservation->inode = 0;
	reservation->copy_bytes = 0;
	reservation->is_used = false;
}

int retention_reserve_copy(struct retention *retention, const struct active_recording *recording,
			   uint64_t bytes)
{
	recording->reservation->copy_bytes = bytes;
	/* Ages are left to the service: this process has them only as of its fork. */
	return bytes ? prune_directory(retention, AT_FDCWD, (int64_t)now_ns(), UINT64_MAX) : 0;
}

void retention_close(struct retention *retention)
{
	if (retention->reservations) {
		inventory_save(&retention->recordings, retention->fd, (int64_t)now_ns());
		munmap(retention->reservations, MAX_ACTIVE * sizeof(struct reservation));
	}
	if (retention->fd >= 0)
		close(retention->fd);
	inventory_free(&retention->recordings);
	inventory_free(&retention->binaries);
}
