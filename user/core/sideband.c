// SPDX-License-Identifier: LGPL-2.1-or-later
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "core/sideband.h"

#define DELETED_SUFFIX	" (deleted)"
#define DISCARD_SIZE	(1UL << 20)

static struct sideband_record *append_record(struct sideband_list *list,
					     const struct sideband_record *head,
					     size_t payload_size)
{
	size_t size = sizeof(*head) + roundup(payload_size, 8);
	struct sideband_record *record;

	if (reserve_array(list->bytes, list->capacity, list->size + size))
		return NULL;
	record = memset(list->bytes + list->size, 0, size);
	*record = *head;
	record->size = size;
	list->size += size;
	return record;
}

struct sideband_record *sideband_list_add(struct sideband_list *list,
					  const struct sideband_record *head, const void *payload,
					  size_t size)
{
	struct sideband_record *record = append_record(list, head, size);

	if (record && size)
		memcpy(record + 1, payload, size);
	return record;
}

struct sideband_record *sideband_list_add_copy(struct sideband_list *list,
					       const struct sideband_record *record)
{
	return sideband_list_add(list, record, record + 1, sideband_payload_size(record));
}

struct sideband_record *sideband_list_add_named(struct sideband_list *list,
						const struct sideband_record *head,
						const char *name, size_t max_length)
{
	size_t size = strnlen(name, MIN(max_length, PATH_MAX));
	struct sideband_record *record = append_record(list, head, size ? size + 1 : 0);

	if (record)
		memcpy(record + 1, name, size);
	return record;
}

struct sideband_record *sideband_list_add_mapping(struct sideband_list *list,
						  struct sideband_record head, const char *name,
						  size_t max_length)
{
	static const struct {
		const char *prefix;
		enum memory_kind memory;
		bool nameless;
	} names[] = {
		{ "//anon", MEMORY_ANONYMOUS, true },
		{ "/dev/zero", MEMORY_ANONYMOUS, true },
		{ "[anon", MEMORY_ANONYMOUS },
		{ "[heap]", MEMORY_HEAP, true },
		{ "[stack", MEMORY_STACK, true },
		{ "[", MEMORY_KERNEL },
		{ "/SYSV", MEMORY_SYSV },
		{ "/anon_hugepage", MEMORY_HUGETLB, true },
		{ "/memfd:", MEMORY_TMPFS },
		{ "/dev/shm/", MEMORY_TMPFS },
		{ "/dev/hugepages/", MEMORY_HUGETLB },
	};
	size_t size = strnlen(name, max_length), suffix_size = strlen(DELETED_SUFFIX);
	enum memory_kind memory = size ? MEMORY_FILE : MEMORY_ANONYMOUS;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		size_t prefix_size = strlen(names[i].prefix);

		if (size < prefix_size || memcmp(name, names[i].prefix, prefix_size) != 0)
			continue;
		memory = names[i].memory;
		if (names[i].nameless)
			size = 0;
		break;
	}
	if (size > suffix_size && !memcmp(name + size - suffix_size, DELETED_SUFFIX, suffix_size))
		size -= suffix_size;

	head.kind = SIDEBAND_MMAP;
	if (head.memory == MEMORY_UNKNOWN || memory == MEMORY_SYSV)
		head.memory = memory;
	if (memory <= MEMORY_STACK && !(head.flags & MAPS_SHARED)) {
		head.inode = 0;
		head.device = 0;
		head.offset = 0;
	}
	return sideband_list_add_named(list, &head, name, size);
}

static int compare_by_time(const void *first, const void *second)
{
	const struct sideband_record *a = *(struct sideband_record *const *)first;
	const struct sideband_record *b = *(struct sideband_record *const *)second;

	return COMPARE(a->time, b->time) ?: COMPARE(a, b);
}

int sideband_list_sort(struct sideband_list *list)
{
	const struct sideband_record *record, **order;
	uint64_t previous_time = 0;
	bool is_sorted = true;
	char *bytes, *position;
	size_t count = 0;

	for_each_sideband(record, list) {
		is_sorted &= record->time >= previous_time;
		previous_time = record->time;
		count++;
	}
	if (is_sorted)
		return 0;

	order = alloc_zeroed(count, sizeof(void *));
	if (!order)
		return -1;
	bytes = alloc_zeroed(list->size, 1);
	if (!bytes) {
		free(order);
		return -1;
	}
	count = 0;
	for_each_sideband(record, list)
		order[count++] = record;
	qsort(order, count, sizeof(void *), compare_by_time);
	position = bytes;
	for (size_t i = 0; i < count; i++)
		position = mempcpy(position, order[i], order[i]->size);
	free(order);
	free(list->bytes);
	list->bytes = bytes;
	list->capacity = list->size;
	return 0;
}

void sideband_list_discard(struct sideband_list *list, size_t start_offset, size_t end_offset)
{
	uintptr_t base = (uintptr_t)list->bytes;
	uintptr_t start = (base + start_offset) / DISCARD_SIZE * DISCARD_SIZE;
	uintptr_t end = (base + end_offset) / DISCARD_SIZE * DISCARD_SIZE;

	start = MAX(start, roundup(base, BASE_PAGE_SIZE));
	if (start < end)
		madvise(list->bytes + (start - base), end - start, MADV_DONTNEED);
}

bool sideband_list_is_valid(const struct sideband_list *list)
{
	const struct sideband_record *record;

	for_each_sideband(record, list) {
		size_t remaining_size = list->bytes + list->size - (const char *)record;
		bool has_name;

		if (remaining_size < sizeof(*record) || record->size < sizeof(*record) ||
		    record->size > remaining_size || record->size % 8 ||
		    record->id_size > BUILD_ID_SIZE)
			return false;
		has_name = record->kind == SIDEBAND_MMAP || record->kind == SIDEBAND_CGROUP ||
			record->kind == SIDEBAND_OBSERVED;
		if (has_name && sideband_payload_size(record) &&
		    ((const char *)record)[record->size - 1])
			return false;
	}
	return true;
}

const char *memory_kind_name(enum memory_kind memory)
{
	static const char *const names[MEMORY_KIND_COUNT] = {
		[MEMORY_ANONYMOUS] = "anonymous",
		[MEMORY_HEAP] = "heap",
		[MEMORY_STACK] = "stack",
		[MEMORY_FILE] = "file",
		[MEMORY_TMPFS] = "tmpfs",
		[MEMORY_SYSV] = "sysv",
		[MEMORY_HUGETLB] = "hugetlb",
		[MEMORY_KERNEL] = "kernel",
	};

	return memory < MEMORY_KIND_COUNT ? names[memory] : NULL;
}

const char *format_build_id(const struct sideband_record *mapping, char text[2 * BUILD_ID_SIZE + 1])
{
	*text = '\0';
	for (size_t i = 0; i < mapping->id_size; i++)
		snprintf(text + 2 * i, 3, "%02x", mapping->id[i]);
	return text;
}
