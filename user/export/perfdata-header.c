// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>

#include "analysis/record-stats.h"
#include "core/metadata.h"
#include "export/perfdata-header.h"
#include "perfdata/events.h"
#include "perfdata/features.h"

#define FEATURE_NR_CPUS		7
#define FEATURE_EVENT_NAMES	12
#define MEM_TOPOLOGY_VERSION	1
#define BLOCK_SHIFT		26
#define NODE_SHIFT		32
#define STRING_ALIGN		64

struct attr_entry {
	struct perf_event_attr attr;
	struct perf_section ids;
};

/* Everything before the records. */
struct file_prefix {
	struct perf_file_header header;
	uint64_t ids[2];
	struct attr_entry attrs[2];
};

struct feature_writer {
	FILE *file;
	const struct perf_header *header;
	const struct stream *stream;
	unsigned int nr_events, nr_nodes;
	uint64_t block_counts[MAX_NODES];	/* by node: its last block + 1, or 0 if absent */
	uint8_t *bitmap;			/* PERF_MAX_BLOCKS bits, reused for each node */
};

void perf_header_begin(struct perf_header *header, FILE *file, const struct stream *stream)
{
	bool has_latencies = metadata_has_latencies(stream);

	/*
	 * perf mem report sums the weights and ignores the periods, so the period is the weight
	 * unless there is a latency. Only perf records the latency of stores.
	 */
	*header = (struct perf_header){
		.last_block = UINT64_MAX,
		.weight_is_period = { !has_latencies, !has_latencies || !stream->imported },
	};
	hashmap_init(&header->blocks, sizeof(uint64_t), 0);
	fwrite(&(struct file_prefix){ 0 }, sizeof(struct file_prefix), 1, file);
}

static uint64_t make_block_key(uint64_t node, uint64_t block)
{
	return node << NODE_SHIFT | block;
}

int perf_header_add_sample(struct perf_header *header, const struct sample *s)
{
	uint64_t block = s->phys >> BLOCK_SHIFT, key = make_block_key(s->page_node, block);

	header->has_stores |= s->store;
	if (s->cpu < MEMHOP_MAX_CPUS) {
		header->cpu_nodes[s->cpu] = s->cpu_node + 1;
		header->nr_cpus = MAX(header->nr_cpus, s->cpu + 1U);
	}
	if (!s->phys || s->page_node < 0 || block >= PERF_MAX_BLOCKS || key == header->last_block)
		return 0;
	header->last_block = key;
	return hashmap_intern(&header->blocks, &key) < 0 ? -1 : 0;
}

static void write_u32(FILE *file, uint32_t value)
{
	fwrite(&value, sizeof(value), 1, file);
}

static void write_u64(FILE *file, uint64_t value)
{
	fwrite(&value, sizeof(value), 1, file);
}

static void write_string(FILE *file, const char *text)
{
	static const char zeros[STRING_ALIGN];
	size_t padded_size = roundup(strlen(text) + 1, STRING_ALIGN);

	write_u32(file, padded_size);
	fputs(text, file);
	fwrite(zeros, 1, padded_size - strlen(text), file);
}

static struct perf_event_attr create_attr(const struct feature_writer *writer, unsigned int id)
{
	const struct stream *stream = writer->stream;
	uint64_t bits = perf_export_encode_mode(metadata_get_string(stream, "mode"));

	if (writer->header->weight_is_period[id == PERF_OUT_STORES])
		bits |= PERF_EXPORT_WEIGHT_IS_PERIOD;
	/* A PERF_RECORD_LOST_SAMPLES reports the losses that have a count. */
	if ((record_stats_have_gaps(stream) && !record_stats_count_lost(stream)) ||
	    stream->damaged || metadata_is_true(stream, "gaps"))
		bits |= PERF_EXPORT_GAPS;
	if (metadata_is_true(stream, "bpf_filter"))
		bits |= PERF_EXPORT_BPF_FILTER;
	return (struct perf_event_attr){
		.type = PERF_TYPE_RAW, .size = sizeof(struct perf_event_attr), .config = id,
		.config1 = bits, .config2 = PERF_EXPORT_MAGIC,
		.sample_period = 1, .sample_type = PERF_OUT_FIELDS, .sample_id_all = 1,
		.exclude_kernel = metadata_excludes_kernel(stream),
		.mmap = 1, .mmap2 = 1, .mmap_data = 1, .comm = 1, .task = 1,
	};
}

static void write_cpu_counts(const struct feature_writer *writer)
{
	unsigned int nr_cpus = writer->header->nr_cpus ?: 1;

	write_u32(writer->file, nr_cpus);	/* available */
	write_u32(writer->file, nr_cpus);	/* online */
}

static void write_command_line(const struct feature_writer *writer)
{
	write_u32(writer->file, 1);	/* the number of arguments */
	write_string(writer->file, metadata_get_string(writer->stream, "target") ?: "memhop");
}

static void write_event_names(const struct feature_writer *writer)
{
	/* The event's name is the only free text that perf prints above each report. */
	const char *loads_name = metadata_has_mode(writer->stream, "partial") ?
				 "memhop/loads/ (partial: shares are unrepresentative)" :
				 "memhop/loads/";
	FILE *file = writer->file;

	write_u32(file, writer->nr_events);
	write_u32(file, sizeof(struct perf_event_attr));
	for (unsigned int id = 1; id <= writer->nr_events; id++) {
		struct perf_event_attr attr = create_attr(writer, id);

		fwrite(&attr, sizeof(attr), 1, file);
		write_u32(file, 1);	/* the number of ids */
		write_string(file, id == PERF_OUT_LOADS ? loads_name : "memhop/stores/");
		write_u64(file, id);
	}
}

static void write_numa_topology(const struct feature_writer *writer)
{
	FILE *file = writer->file;

	write_u32(file, writer->nr_nodes);
	for (unsigned int node = 0; node < MAX_NODES; node++) {
		char cpu_list[5 * MEMHOP_MAX_CPUS + 1] = "", *end = cpu_list;

		if (!writer->block_counts[node])
			continue;
		for (unsigned int cpu = 0; cpu < writer->header->nr_cpus; cpu++)
			if (writer->header->cpu_nodes[cpu] == node + 1)
				end += snprintf(end, sizeof(",8191"), end == cpu_list ? "%u" : ",%u",
						cpu % MEMHOP_MAX_CPUS);
		write_u32(file, node);
		write_u64(file, 0);	/* total memory */
		write_u64(file, 0);	/* free memory */
		write_string(file, cpu_list);
	}
}

/* The bitmap can have PERF_MAX_BLOCKS bits, so this visits only the blocks that are present. */
static void write_block_bitmap(const struct feature_writer *writer, unsigned int node)
{
	const struct hashmap *blocks = &writer->header->blocks;
	size_t size = howmany(writer->block_counts[node], 64) * sizeof(uint64_t);

	memset(writer->bitmap, 0, size);
	for (size_t i = 0; i < blocks->count; i++) {
		uint64_t key = *(uint64_t *)hashmap_key_at(blocks, i);

		if (key >> NODE_SHIFT == node)
			setbit(writer->bitmap, (uint32_t)key);
	}
	write_u64(writer->file, writer->block_counts[node]);
	fwrite(writer->bitmap, 1, size, writer->file);
}

static void write_memory_topology(const struct feature_writer *writer)
{
	FILE *file = writer->file;

	write_u64(file, MEM_TOPOLOGY_VERSION);
	write_u64(file, 1ULL << BLOCK_SHIFT);
	write_u64(file, writer->nr_nodes);
	for (unsigned int node = 0; node < MAX_NODES; node++) {
		if (!writer->block_counts[node])
			continue;
		write_u64(file, node);
		write_u64(file, writer->block_counts[node]);
		write_block_bitmap(writer, node);
	}
}

static void add_node(struct feature_writer *writer, uint64_t node, uint64_t block_count)
{
	if (node >= MAX_NODES)
		return;
	if (!writer->block_counts[node])
		writer->nr_nodes++;
	writer->block_counts[node] = MAX(writer->block_counts[node], block_count);
}

static void collect_nodes(struct feature_writer *writer)
{
	const struct perf_header *header = writer->header;

	for (unsigned int cpu = 0; cpu < header->nr_cpus; cpu++)
		if (header->cpu_nodes[cpu])
			add_node(writer, header->cpu_nodes[cpu] - 1, 1);
	for (size_t i = 0; i < header->blocks.count; i++) {
		uint64_t key = *(uint64_t *)hashmap_key_at(&header->blocks, i);

		add_node(writer, key >> NODE_SHIFT, (uint32_t)key + 1);
	}
}

/* Writes the table of sections and the sections. Returns a bit for each feature. */
static uint64_t write_features(const struct feature_writer *writer)
{
	static const struct {
		unsigned int bit;
		void (*write)(const struct feature_writer *writer);
	} features[] = {
		{ FEATURE_NR_CPUS, write_cpu_counts },
		{ FEATURE_CMDLINE, write_command_line },
		{ FEATURE_EVENT_NAMES, write_event_names },
		{ FEATURE_NUMA, write_numa_topology },
		{ FEATURE_MEMORY, write_memory_topology },
	};
	struct perf_section sections[ARRAY_SIZE(features)] = { 0 };
	size_t count = ARRAY_SIZE(features);
	FILE *file = writer->file;
	off_t table_offset = ftello(file);
	uint64_t feature_bits = 0;

	/* Without FEATURE_MEMORY, a reader takes each sample's class from its data source. */
	if (writer->stream->lacks_page_nodes || !writer->header->blocks.count)
		count--;
	fwrite(sections, sizeof(*sections), count, file);
	for (size_t i = 0; i < count; i++) {
		feature_bits |= 1ULL << features[i].bit;
		sections[i].offset = ftello(file);
		features[i].write(writer);
		sections[i].size = ftello(file) - sections[i].offset;
	}
	fseeko(file, table_offset, SEEK_SET);
	fwrite(sections, sizeof(*sections), count, file);
	return feature_bits;
}

int perf_header_end(struct perf_header *header, FILE *file, const struct stream *stream)
{
	struct feature_writer writer = {
		.file = file, .header = header, .stream = stream,
		.nr_events = header->has_stores ? 2 : 1,
		.bitmap = alloc_zeroed(PERF_MAX_BLOCKS / 8, 1),
	};
	struct file_prefix prefix = {
		.header = {
			.magic = PERF_MAGIC,
			.size = sizeof(prefix.header),
			.attr_size = sizeof(struct attr_entry),
			.attrs = { offsetof(struct file_prefix, attrs),
				   writer.nr_events * sizeof(struct attr_entry) },
			.data = { sizeof(prefix), ftello(file) - sizeof(prefix) },
		},
		.ids = { PERF_OUT_LOADS, PERF_OUT_STORES },
	};

	if (!writer.bitmap) {
		hashmap_free(&header->blocks);
		return -1;
	}
	collect_nodes(&writer);
	prefix.header.features[0] = write_features(&writer);
	for (unsigned int i = 0; i < writer.nr_events; i++) {
		struct attr_entry *entry = &prefix.attrs[i];

		entry->attr = create_attr(&writer, prefix.ids[i]);
		entry->ids.offset = offsetof(struct file_prefix, ids) + i * sizeof(uint64_t);
		entry->ids.size = sizeof(uint64_t);
	}
	fseeko(file, 0, SEEK_SET);
	fwrite(&prefix, sizeof(prefix), 1, file);
	fseeko(file, 0, SEEK_END);
	free(writer.bitmap);
	hashmap_free(&header->blocks);
	return 0;
}
