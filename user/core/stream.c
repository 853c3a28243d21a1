// SPDX-License-Identifier: LGPL-2.1-or-later
#include <stdlib.h>
#include <string.h>

#include "core/stream.h"

int stream_init(struct stream *stream)
{
	stream->samples = stream->sample_buffer;
	hashmap_init(&stream->tasks, sizeof(struct task), 0);
	hashmap_init(&stream->cgroups, sizeof(uint64_t), sizeof(char *));
	address_spaces_init(&stream->spaces);
	scheduling_init(&stream->scheduling);
	return hashmap_intern(&stream->tasks, &(struct task){ 0 }) < 0 ? -1 : 0;
}

enum stream_step stream_next_unclassified(struct stream *stream)
{
	enum stream_step step;

	stream->samples = stream->sample_buffer;
	stream->count = 0;
	stream->sideband.size = 0;
	stream->sideband_replaces = false;
	json_decref(stream->scheduling.updates);
	stream->scheduling.updates = NULL;
	if (stream->wrapper)
		step = stream->wrapper->next(stream->wrapper, stream);
	else
		step = stream->ops->next(stream);
	if (step == STREAM_ROUND) {
		stream->spaces_generation++;
		if (address_spaces_prune(&stream->spaces, stream->watermark_ns))
			return STREAM_ERROR;
	}
	stream->total_samples += stream->count;
	return step;
}

/*
 * The CPU's data source decides whether a load reached memory. Whether that memory was local or
 * remote follows from the node of the page alone.
 */
static enum level classify_sample(const struct sample *sample, bool lacks_page_nodes)
{
	static const uint8_t reported_classes[SOURCE_LEVEL + 1] = {
		[LEVEL_LOCAL_DRAM] = LEVEL_LOCAL_DRAM, [LEVEL_REMOTE_DRAM] = LEVEL_REMOTE_DRAM,
		[LEVEL_LOCAL_PMEM] = LEVEL_REMOTE_DRAM, [LEVEL_REMOTE_PMEM] = LEVEL_REMOTE_DRAM,
		[LEVEL_L3_MISS] = LEVEL_UNKNOWN,
	};
	enum level level = sample->source & SOURCE_LEVEL;
	enum level by_node = LEVEL_LOCAL_DRAM + (sample->page_node != sample->cpu_node);

	if (lacks_page_nodes)
		by_node = reported_classes[level];
	else if ((sample->page_node | sample->cpu_node) < 0)	/* either is NO_NODE */
		by_node = LEVEL_UNKNOWN;
	return (MEMORY_LEVELS >> level) & 1 ? by_node : level;
}

enum stream_step stream_next(struct stream *stream)
{
	enum stream_step step = stream_next_unclassified(stream);
	const struct sample *end = stream->samples + stream->count;
	bool lacks_page_nodes = stream->lacks_page_nodes, has_stores = false;

	for (struct sample *sample = stream->samples; sample < end; sample++) {
		sample->class = classify_sample(sample, lacks_page_nodes);
		sample->store = sample->source & SOURCE_STORE;
		has_stores |= sample->store;
	}
	stream->has_stores = has_stores;
	return step;
}

static int add_cgroup_path(struct stream *stream, const struct sideband_record *record)
{
	char **path = hashmap_get_or_insert(&stream->cgroups, &record->inode);

	if (!path)
		return -1;
	if (!*path)
		*path = strdup(sideband_get_name(record));
	return *path ? 0 : set_error(ENOMEM, "out of memory");
}

int stream_add_sideband(struct stream *stream, const struct sideband_record *record)
{
	if (!stream->omits_sideband && !sideband_list_add_copy(&stream->sideband, record))
		return -1;
	if (record->kind == SIDEBAND_CGROUP)
		return add_cgroup_path(stream, record);
	stream->spaces_generation++;
	return address_spaces_apply(&stream->spaces, record);
}

const char *stream_get_cgroup_path(const struct stream *stream, uint64_t id)
{
	char **path = hashmap_find(&stream->cgroups, &id);

	return path && *path && **path ? *path : NULL;
}

void stream_close(struct stream *stream)
{
	if (!stream)
		return;
	stream->ops->close(stream);
	json_decref(stream->metadata);
	hashmap_free(&stream->tasks);
	for (size_t i = 0; i < stream->cgroups.count; i++)
		free(*(char **)hashmap_value_at(&stream->cgroups, i));
	hashmap_free(&stream->cgroups);
	address_spaces_clear(&stream->spaces);
	scheduling_free(&stream->scheduling);
	free(stream->sideband.bytes);
	free(stream->cpus);
	free(stream);
}

int stream_set_cpu_state(struct stream *stream, const void *state, size_t size)
{
	struct stream_cpu cpu = { .known = true };

	memcpy(&cpu.state, state, MIN(size, sizeof(cpu.state)));
	if (reserve_array(stream->cpus, stream->cpus_capacity, cpu.state.cpu + 1U))
		return -1;
	while (stream->nr_cpus <= cpu.state.cpu)
		stream->cpus[stream->nr_cpus++] = (struct stream_cpu){ 0 };
	stream->cpus[cpu.state.cpu] = cpu;
	return 0;
}

uint64_t stream_sum_counter(const struct stream *stream, enum memhop_count counter)
{
	uint64_t sum = 0;

	for (size_t cpu = 0; cpu < stream->nr_cpus; cpu++)
		sum += stream->cpus[cpu].state.counts[counter];
	return sum;
}
