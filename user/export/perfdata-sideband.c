// SPDX-License-Identifier: GPL-2.0-only
#include <limits.h>
#include <string.h>
#include <sys/mman.h>

#include "export/perfdata-header.h"
#include "export/perfdata-sideband.h"
#include "perfdata/file.h"

/* The body of a PERF_RECORD_MMAP2, up to the file name. */
struct mmap2_body {
	uint32_t pid, tid;
	uint64_t start, size, offset;
	union {
		struct {
			uint32_t major, minor;
			uint64_t inode, inode_generation;
		};
		struct {
			uint32_t build_id_size;
			uint8_t build_id[BUILD_ID_SIZE];
		};
	};
	uint32_t prot, flags;
};

int perf_sideband_writer_init(struct perf_sideband_writer *writer, FILE *file,
			      struct stream *stream)
{
	const struct sideband_record empty = { .size = sizeof(empty) };

	*writer = (struct perf_sideband_writer){
		.file = file, .stream = stream,
		.placeholder = region_create(&stream->spaces.pool, &empty),
	};
	hashmap_init(&writer->trees, sizeof(uint64_t), sizeof(struct range_node *));
	hashmap_init(&writer->threads, sizeof(uint64_t), sizeof(struct task));
	return writer->placeholder ? 0 : -1;
}

static void clear_exported_state(struct perf_sideband_writer *writer)
{
	for (size_t i = 0; i < writer->trees.count; i++)
		range_tree_put(&writer->stream->spaces.pool,
			       *(struct range_node **)hashmap_value_at(&writer->trees, i));
	hashmap_free(&writer->trees);
	hashmap_free(&writer->threads);
}

void perf_sideband_writer_free(struct perf_sideband_writer *writer)
{
	clear_exported_state(writer);
	region_put(&writer->stream->spaces.pool, writer->placeholder);
}

/* Writes @body, then @name unless it is NULL, then the sample_id trailer. */
static void write_record(struct perf_sideband_writer *writer, uint32_t type, uint16_t misc,
			 const void *body, size_t body_size, const char *name, uint64_t ids)
{
	static const char zeros[8];
	const uint64_t trailer[] = { ids, writer->time, 0, PERF_OUT_LOADS };
	size_t name_length = name ? strnlen(name, PATH_MAX - 1) : 0;
	size_t name_size = name ? roundup(name_length + 1, 8) : 0;
	size_t size = sizeof(uint64_t) + body_size + name_size + sizeof(trailer);
	uint64_t header = perf_encode_header(type, misc, size);

	fwrite_unlocked(&header, sizeof(header), 1, writer->file);
	fwrite_unlocked(body, body_size, 1, writer->file);
	fwrite_unlocked(name ?: zeros, 1, name_length, writer->file);
	fwrite_unlocked(zeros, 1, name_size - name_length, writer->file);
	fwrite_unlocked(trailer, sizeof(trailer), 1, writer->file);
}

void perf_sideband_write_lost(struct perf_sideband_writer *writer, uint64_t lost_count)
{
	write_record(writer, PERF_RECORD_LOST_SAMPLES, 0, &lost_count, sizeof(lost_count), NULL, 0);
}

/* A record that replaces state must not also apply to an earlier sample with an equal timestamp. */
static void advance_past_last_sample(struct perf_sideband_writer *writer)
{
	if (writer->time == writer->output_ns)
		writer->time++;
}

/* For anonymous memory, the name that the kernel gives to perf. */
static const char *get_mapping_name(const struct sideband_record *mapping)
{
	if (*sideband_get_name(mapping))
		return sideband_get_name(mapping);
	if (mapping->memory == MEMORY_HEAP)
		return "[heap]";
	if (mapping->memory == MEMORY_STACK)
		return "[stack]";
	if (mapping->memory == MEMORY_HUGETLB)
		return "/anon_hugepage";
	return mapping->flags & MAPS_SHARED ? "/dev/zero" : "//anon";
}

/* Writes the part of @mapping that has @size bytes from @start. */
static void write_mmap(struct perf_sideband_writer *writer, const struct sideband_record *mapping,
		       const char *name, uint32_t pid, uint64_t start, uint64_t size)
{
	struct mmap2_body body = {
		.pid = pid, .tid = pid, .start = start, .size = size,
		.offset = mapping->inode ? mapping->offset + start - mapping->start : 0,
		.major = mapping->device >> 20, .minor = mapping->device & 0xfffff,
		.inode = mapping->inode,
		.prot = mapping->flags & (MAPS_READ | MAPS_WRITE | MAPS_EXEC),
		.flags = mapping->flags & MAPS_SHARED ? MAP_SHARED : MAP_PRIVATE,
	};
	uint16_t misc = PERF_RECORD_MISC_USER;

	if (mapping->memory == MEMORY_HUGETLB)
		body.flags |= MAP_HUGETLB;
	if (!(mapping->flags & MAPS_EXEC))
		misc |= PERF_RECORD_MISC_MMAP_DATA;
	if (mapping->id_size && !(mapping->flags & MAPS_NO_BUILD_ID)) {
		misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
		body.build_id_size = mapping->id_size;
		memcpy(body.build_id, mapping->id, BUILD_ID_SIZE);
	}
	write_record(writer, PERF_RECORD_MMAP2, misc, &body, sizeof(body), name,
		     perf_encode_ids(pid, pid));
}

/*
 * A reader locates a variable from the load address of its binary, and recognizes a .bss by the
 * file mapping just below it. A one-byte mapping of @file at @addr conveys each.
 */
static int export_image_marker(struct perf_sideband_writer *writer, struct range_node **tree,
			       struct region *file, uint32_t pid, uint64_t addr)
{
	struct sideband_record mapping = file->record;

	mapping.flags &= ~(MAPS_WRITE | MAPS_EXEC);
	mapping.start = file->base;
	mapping.offset = 0;
	write_mmap(writer, &mapping, get_mapping_name(&file->record), pid, addr, 1);
	return range_tree_assign(&writer->stream->spaces.pool, tree, addr, addr + 1,
				 writer->placeholder);
}

static bool overlaps_range(const struct range_node *tree, uint64_t start, uint64_t end)
{
	const struct range_node *last = range_tree_find_floor(tree, end - 1);

	return last && last->end > start;
}

static int export_range(struct perf_sideband_writer *writer, struct range_node **tree, uint32_t pid,
			const struct mapped_range *range)
{
	struct region *region = range->region, *file = region->image ?: region;
	bool needs_markers = file->base && file->base != range->start;

	if (writer->unknown_ns == writer->time || overlaps_range(*tree, range->start, range->end))
		advance_past_last_sample(writer);
	if (needs_markers && export_image_marker(writer, tree, file, pid, file->base))
		return -1;
	if (needs_markers && region->image &&
	    export_image_marker(writer, tree, file, pid, range->start - 1))
		return -1;
	write_mmap(writer, &region->record, get_mapping_name(&region->record), pid, range->start,
		   range->end - range->start);
	return range_tree_assign(&writer->stream->spaces.pool, tree, range->start, range->end,
				 region);
}

/* perf has no record that unmaps, so a placeholder replaces the page at @addr. */
static int export_unknown_page(struct perf_sideband_writer *writer, struct range_node **tree,
			       uint32_t pid, uint64_t addr)
{
	uint64_t page = addr & ~(BASE_PAGE_SIZE - 1);

	advance_past_last_sample(writer);
	write_mmap(writer, &writer->placeholder->record, UNKNOWN_MAPPING_NAME, pid, page,
		   BASE_PAGE_SIZE);
	return range_tree_assign(&writer->stream->spaces.pool, tree, page, page + BASE_PAGE_SIZE,
				 NULL);
}

/* The recorder repeats an observed mapping, which then has a second region. */
static bool is_same_mapping(const struct region *a, const struct region *b)
{
	return a == b || (a->hash && a->hash == b->hash);
}

static int export_mapping(struct perf_sideband_writer *writer, struct range_node **tree,
			  uint32_t pid, uint64_t addr, const struct mapped_range *range)
{
	const struct range_node *exported = range_tree_find(*tree, addr);

	if (range->region && exported && is_same_mapping(exported->region, range->region))
		return 0;
	if (range->region)
		return export_range(writer, tree, pid, range);
	if (exported || (writer->has_restarted && !is_kernel_address(addr)))
		return export_unknown_page(writer, tree, pid, addr);
	return 0;
}

/* Returns 1 if @task differs from the last one with its tid, which it replaces, 0 if not, or -1. */
static int update_thread(struct perf_sideband_writer *writer, const struct task *task)
{
	size_t old_count = writer->threads.count;
	struct task *exported = hashmap_get_or_insert(&writer->threads, &(uint64_t){ task->tid });

	if (!exported)
		return -1;
	if (writer->threads.count == old_count) {
		if (exported->pid == task->pid &&
		    !memcmp(exported->thread, task->thread, NAME_SIZE) &&
		    !memcmp(exported->process, task->process, NAME_SIZE))
			return 0;
		advance_past_last_sample(writer);
	}
	*exported = *task;
	return 1;
}

/* A thread inherits the process name that its main thread has at the time of its comm record. */
static int export_task(struct perf_sideband_writer *writer, const struct task *task)
{
	uint64_t ids = perf_encode_ids(task->pid, task->tid);
	int changed = update_thread(writer, task);

	if (changed <= 0)
		return changed;
	if (task->tid != task->pid) {
		struct task leader = *task;

		leader.tid = task->pid;
		memcpy(leader.thread, task->process, NAME_SIZE);
		if (export_task(writer, &leader))
			return -1;
	}
	write_record(writer, PERF_RECORD_COMM, 0, &ids, sizeof(ids), task->thread, ids);
	return 0;
}

int perf_sideband_write_for_sample(struct perf_sideband_writer *writer, const struct sample *s,
				   const struct task *task, const struct mapped_range *data,
				   const struct mapped_range *code)
{
	struct range_node **tree;

	/* After a round that was too large to sort, the exported records may be newer than @s. */
	if (s->time < writer->input_ns) {
		clear_exported_state(writer);
		writer->has_restarted = true;
		writer->output_ns = 0;
	}
	writer->input_ns = s->time;
	writer->time = MAX(s->time, writer->output_ns);
	tree = hashmap_get_or_insert(&writer->trees, &(uint64_t){ task->pid });
	if (!tree || export_task(writer, task) ||
	    export_mapping(writer, tree, task->pid, s->ip, code) ||
	    export_mapping(writer, tree, task->pid, s->addr, data))
		return -1;
	writer->output_ns = writer->time;
	if (!data->region || !code->region)
		writer->unknown_ns = writer->time;
	return 0;
}
