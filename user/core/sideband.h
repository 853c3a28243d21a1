/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Side-band records: the mmap, fork, exec, allocation and cgroup events that explain samples. */
#ifndef MEMHOP_CORE_SIDEBAND_H
#define MEMHOP_CORE_SIDEBAND_H

#include "util/util.h"

#define BUILD_ID_SIZE	20
#define MAX_FRAMES	12

/* In an exported perf.data, which cannot unmap, a mapping with this name removes its range. */
#define UNKNOWN_MAPPING_NAME "[unknown]"

/* Recordings store the values of these three enums. Each kind lists the fields that it uses. */
enum sideband_kind {
	SIDEBAND_MMAP = 1,	/* all except node */
	SIDEBAND_FORK,		/* pid, and the parent in tid */
	SIDEBAND_EXEC,		/* pid */
	SIDEBAND_EXIT,		/* pid; end is a time by which its last thread had exited */
	SIDEBAND_MAPS_LOST,	/* records were lost, so all earlier mappings are invalid */
	SIDEBAND_ALLOC,		/* pid, tid, start, end, memory; return addresses as the payload */
	SIDEBAND_FREE,		/* pid, start; end, or 0 for the block that begins there */
	SIDEBAND_PAGE_FAULT,	/* pid, tid, node, start: the first touch of a page */
	SIDEBAND_ALLOCS_LOST,
	SIDEBAND_CGROUP,	/* inode is its id; the name is its path */
	SIDEBAND_OBSERVED,	/* see observed-mappings.h */
	SIDEBAND_UNMAP = 255,	/* pid, start, end; only from a perf.data, and never stored */
};

enum memory_kind {
	MEMORY_UNKNOWN,
	MEMORY_ANONYMOUS,
	MEMORY_HEAP,
	MEMORY_STACK,
	MEMORY_FILE,
	MEMORY_TMPFS,
	MEMORY_SYSV,
	MEMORY_HUGETLB,
	MEMORY_KERNEL,
	MEMORY_KIND_COUNT
};

enum mapping_flag {
	MAPS_READ = 0x01,
	MAPS_WRITE = 0x02,
	MAPS_EXEC = 0x04,
	MAPS_SHARED = 0x08,
	MAPS_FROM_PROC = 0x10,		/* read from /proc some time after it was created */
	MAPS_NO_BUILD_ID = 0x20,	/* the id is the file's size and mtime instead */
	MAPS_FOREIGN = 0x40,		/* the path is not this file in the recorder's namespace */
	MAPS_FORKED = 0x80,		/* the process has not called execve() since its fork */
};

struct sideband_record {
	uint16_t size;		/* including the payload; a multiple of 8 */
	uint8_t kind, memory, flags, id_size;
	int16_t node;
	uint32_t pid, tid;
	uint64_t time, start, end, offset, inode;
	uint32_t device;	/* major << 20 | minor */
	uint8_t id[BUILD_ID_SIZE];
	/* The payload follows. A name in it is NUL-terminated. */
};

/* Contiguous records, in their stored form. */
struct sideband_list {
	char *bytes;
	size_t size, capacity;
};

static inline struct sideband_record *sideband_list_at(const struct sideband_list *list,
						       size_t offset)
{
	return offset < list->size ? (struct sideband_record *)(list->bytes + offset) : NULL;
}

static inline struct sideband_record *sideband_list_next(const struct sideband_list *list,
							 const struct sideband_record *record)
{
	return sideband_list_at(list, (const char *)record - list->bytes + record->size);
}

#define for_each_sideband(record, list) \
	for ((record) = sideband_list_at(list, 0); (record); \
	     (record) = sideband_list_next(list, record))

static inline size_t sideband_payload_size(const struct sideband_record *record)
{
	return record->size - sizeof(*record);
}

static inline const char *sideband_get_name(const struct sideband_record *record)
{
	return sideband_payload_size(record) ? (const char *)(record + 1) : "";
}

static inline bool mapping_is_private_file(const struct sideband_record *mapping)
{
	return mapping->inode && !(mapping->flags & MAPS_SHARED);
}

/* Whether a file or a shared segment backs @mapping. The inode of a segment can be 0. */
static inline bool mapping_has_backing_object(const struct sideband_record *mapping)
{
	return mapping->inode || mapping->flags & MAPS_SHARED;
}

/* These return the record in @list, which the next addition can move, or NULL. */
struct sideband_record *sideband_list_add(struct sideband_list *list,
					  const struct sideband_record *head, const void *payload,
					  size_t size);
struct sideband_record *sideband_list_add_copy(struct sideband_list *list,
					       const struct sideband_record *record);
struct sideband_record *sideband_list_add_named(struct sideband_list *list,
						const struct sideband_record *head,
						const char *name, size_t max_length);

/* Adds a SIDEBAND_MMAP record. The kernel's @name for the mapping determines its memory kind. */
struct sideband_record *sideband_list_add_mapping(struct sideband_list *list,
						  struct sideband_record head, const char *name,
						  size_t max_length);

/* A stable sort by time. */
int sideband_list_sort(struct sideband_list *list);

/* For a sequential reader that has advanced between two offsets: frees the records behind it. */
void sideband_list_discard(struct sideband_list *list, size_t start_offset, size_t end_offset);

/* Validates the sizes and names in a list that was read from a file. */
bool sideband_list_is_valid(const struct sideband_list *list);

const char *memory_kind_name(enum memory_kind memory);

/* Formats the id in hexadecimal. Returns @text. */
const char *format_build_id(const struct sideband_record *mapping,
			    char text[2 * BUILD_ID_SIZE + 1]);

#endif
