// SPDX-License-Identifier: LGPL-2.1-or-later
#include <sys/mman.h>
#include <xxhash.h>

#include "perfdata/sideband.h"

/* In the misc field of a build id entry: the id is followed by its size. */
#define BUILD_ID_HAS_SIZE (1 << 15)

struct build_id {
	uint8_t id[BUILD_ID_SIZE], size, reserved[3];
};

static void set_id(struct sideband_record *mapping, const uint8_t *id, size_t size)
{
	mapping->id_size = MIN(size, BUILD_ID_SIZE);
	memcpy(mapping->id, id, mapping->id_size);
}

static void parse_mmap2_fields(struct sideband_record *mapping, struct cursor *body,
			       bool has_build_id)
{
	uint32_t protection, flags;

	if (has_build_id) {
		uint8_t size = cursor_read(body, 4);
		const char *id = cursor_skip(body, BUILD_ID_SIZE, 1);

		if (id)
			set_id(mapping, (const uint8_t *)id, size);
	} else {
		mapping->device = cursor_read(body, 4) << 20;
		mapping->device |= cursor_read(body, 4);
		mapping->inode = cursor_read(body, 8);
		cursor_read(body, 8);	/* inode generation */
	}
	protection = cursor_read(body, 4);
	flags = cursor_read(body, 4);
	_Static_assert(PROT_READ == MAPS_READ && PROT_WRITE == MAPS_WRITE && PROT_EXEC == MAPS_EXEC,
		       "the protection flags must have the same values");
	mapping->flags = (protection & (PROT_READ | PROT_WRITE | PROT_EXEC)) |
		     (flags & MAP_SHARED ? MAPS_SHARED : 0);
	mapping->memory = flags & MAP_HUGETLB ? MEMORY_HUGETLB : MEMORY_UNKNOWN;
}

static uint64_t hash_name(const char *name, size_t max_length)
{
	return XXH3_64bits(name, strnlen(name, max_length));
}

static int add_mapping(struct sideband_list *list, const struct perf_record *record,
		       struct sideband_record mapping, struct cursor body)
{
	bool has_build_id = record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID;

	mapping.tid = cursor_read(&body, 4);
	mapping.start = cursor_read(&body, 8);
	mapping.end = mapping.start + cursor_read(&body, 8);
	mapping.offset = cursor_read(&body, 8);
	if (record->type == PERF_RECORD_MMAP2)
		parse_mmap2_fields(&mapping, &body, has_build_id);
	else if (record->misc & PERF_RECORD_MISC_MMAP_DATA)
		mapping.flags = MAPS_READ | MAPS_WRITE;
	else
		mapping.flags = MAPS_READ | MAPS_EXEC;
	if (body.overrun || mapping.pid == UINT32_MAX)
		return 0;
	if (cursor_remaining(&body) >= sizeof(UNKNOWN_MAPPING_NAME) &&
	    !memcmp(body.position, UNKNOWN_MAPPING_NAME, sizeof(UNKNOWN_MAPPING_NAME))) {
		mapping.kind = SIDEBAND_UNMAP;
		return sideband_list_add(list, &mapping, NULL, 0) ? 0 : -1;
	}

	/* Without an inode number, a hash of the name identifies the file. */
	if (!mapping.inode && body.position < body.end && *body.position == '/' && !mapping.device)
		mapping.inode = hash_name(body.position, cursor_remaining(&body));
	if (!sideband_list_add_mapping(list, mapping, body.position, cursor_remaining(&body)))
		return -1;
	return 0;
}

int perf_sideband_add(struct sideband_list *list, const struct perf_record *record, uint64_t time)
{
	struct cursor body = record->body;
	struct sideband_record sideband = { .time = time };
	uint32_t parent;

	if (record->type == PERF_RECORD_CGROUP) {
		sideband.kind = SIDEBAND_CGROUP;
		sideband.inode = cursor_read(&body, 8);
		if (!sideband_list_add_named(list, &sideband, body.position,
					     cursor_remaining(&body)))
			return -1;
		return 0;
	}

	sideband.pid = cursor_read(&body, 4);
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return add_mapping(list, record, sideband, body);
	case PERF_RECORD_COMM:
		sideband.kind = record->misc & PERF_RECORD_MISC_COMM_EXEC ? SIDEBAND_EXEC : 0;
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		parent = cursor_read(&body, 4);
		/* Skips threads, and the fork that perf synthesizes for each existing process. */
		if (cursor_read(&body, 4) != sideband.pid ||
		    record->misc & PERF_RECORD_MISC_FORK_EXEC)
			break;
		sideband.kind = record->type == PERF_RECORD_FORK ? SIDEBAND_FORK : SIDEBAND_EXIT;
		sideband.tid = parent;
		break;
	}
	if (!sideband.kind || body.overrun)
		return 0;
	return sideband_list_add(list, &sideband, NULL, 0) ? 0 : -1;
}

void perf_build_ids_init(struct perf_build_ids *build_ids)
{
	hashmap_init(&build_ids->ids, sizeof(uint64_t), sizeof(struct build_id));
}

int perf_build_ids_add(struct perf_build_ids *build_ids, const struct perf_record *record)
{
	struct cursor body = record->body;
	struct build_id *value;
	const char *id;
	uint64_t key;

	cursor_read(&body, 4);	/* pid */
	id = cursor_skip(&body, 1, sizeof(*value));
	if (!id)
		return 0;
	key = hash_name(body.position, cursor_remaining(&body));
	value = hashmap_get_or_insert(&build_ids->ids, &key);
	if (!value)
		return -1;
	memcpy(value, id, sizeof(*value));
	if (!(record->misc & BUILD_ID_HAS_SIZE))
		value->size = BUILD_ID_SIZE;
	return 0;
}

int perf_build_ids_parse(struct perf_build_ids *build_ids, struct cursor section)
{
	struct perf_record record;
	size_t size;

	while ((size = perf_parse_record(section.position, cursor_remaining(&section), &record))) {
		if (perf_build_ids_add(build_ids, &record))
			return -1;
		section.position += size;
	}
	return 0;
}

void perf_build_ids_fill(const struct perf_build_ids *build_ids, struct sideband_record *mapping)
{
	uint64_t key = hash_name(sideband_get_name(mapping), sideband_payload_size(mapping));
	const struct build_id *value = hashmap_find(&build_ids->ids, &key);

	if (value && !mapping->id_size)
		set_id(mapping, value->id, value->size);
}
