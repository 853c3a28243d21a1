// SPDX-License-Identifier: GPL-2.0-only
/* A perf.data has one mapping per address and time, so the samples are written in time order. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/record-stats.h"
#include "analysis/time-order.h"
#include "export/perfdata-header.h"
#include "export/perfdata-sideband.h"
#include "export/perfdata.h"
#include "perfdata/file.h"
#include "util/temporary.h"

#define SAMPLE_WORDS	12
#define NO_CONTEXT	UINT32_MAX

/* The task and mappings of consecutive samples, which retains their regions during the sort. */
struct sample_context {
	struct mapped_range data, code;
	uint32_t task;		/* in an unused context, the index of the next unused one */
	uint32_t pending_count;
};

struct perfdata_writer {
	FILE *file;
	struct stream *stream;
	void (*filter_batch)(void *context, struct stream *stream);
	void *context;

	struct perf_header header;
	struct perf_sideband_writer sideband;
	struct time_sorter sorter;	/* the task of its samples is an index in @contexts */
	struct sample_context *contexts;
	size_t context_count, context_capacity;
	uint32_t unused_context;
	uint64_t newest_ns;		/* of the written samples */
	uint64_t round_newest_ns;	/* @newest_ns at the last PERF_FINISHED_ROUND */
	bool has_failed;
};

static struct mapped_range find_range(const struct stream *stream, struct lookup_cache *cache,
				      uint32_t pid, uint64_t time, uint64_t addr)
{
	struct region *region =
		address_spaces_find(&stream->spaces, cache, LAYER_MAPS, pid, time, addr);

	if (!region)
		return (struct mapped_range){ 0 };
	/* The cache has no range for a mapping that was found after the sample. */
	if (cache->region != region)
		return (struct mapped_range){ region, region->record.start, region->record.end };
	return (struct mapped_range){ region, cache->start, cache->start + cache->size };
}

/* Returns the index of a copy of @context, or NO_CONTEXT. */
static uint32_t add_context(struct perfdata_writer *writer, const struct sample_context *context)
{
	uint32_t index = writer->unused_context;

	if (index != NO_CONTEXT)
		writer->unused_context = writer->contexts[index].task;
	else if (!reserve_array(writer->contexts, writer->context_capacity,
				writer->context_count + 1))
		index = writer->context_count++;
	else
		return NO_CONTEXT;
	writer->contexts[index] = *context;
	region_get(context->data.region);
	region_get(context->code.region);
	return index;
}

static void release_context(struct perfdata_writer *writer, uint32_t index)
{
	struct sample_context *context = &writer->contexts[index];

	region_put(&writer->stream->spaces.pool, context->data.region);
	region_put(&writer->stream->spaces.pool, context->code.region);
	*context = (struct sample_context){ .task = writer->unused_context };
	writer->unused_context = index;
}

/* Replaces the task of each sample of the batch by the index of its context. */
static int attach_contexts(struct perfdata_writer *writer)
{
	struct lookup_cache data_cache = { 0 }, code_cache = { 0 };
	struct stream *stream = writer->stream;
	uint32_t index = NO_CONTEXT;

	for (size_t i = 0; i < stream->count; i++) {
		struct sample *s = &stream->samples[i];
		uint32_t pid = stream_get_task(stream, s->task)->pid;
		const struct sample_context context = {
			.data = find_range(stream, &data_cache, pid, s->time, s->addr),
			.code = find_range(stream, &code_cache, pid, s->time, s->ip),
			.task = s->task,
		};

		if (index == NO_CONTEXT ||
		    memcmp(&context, &writer->contexts[index],
			   offsetof(struct sample_context, pending_count)) != 0)
			index = add_context(writer, &context);
		if (index == NO_CONTEXT || perf_header_add_sample(&writer->header, s))
			return -1;
		writer->contexts[index].pending_count++;
		s->task = index;
	}
	return 0;
}

#define HIT(mask, number) \
	(PERF_MEM_S(LVL, HIT) | PERF_MEM_S(LVL, mask) | PERF_MEM_S(LVLNUM, number))
#define REMOTE PERF_MEM_S(REMOTE, REMOTE)

/* Older versions of perf read mem_lvl, and newer ones mem_lvl_num. */
static uint64_t encode_level(const struct sample *s)
{
	static const uint64_t levels[SOURCE_LEVEL + 1] = {
		[LEVEL_L1] = HIT(L1, L1),
		[LEVEL_LFB] = HIT(LFB, LFB),
		[LEVEL_L2] = HIT(L2, L2),
		[LEVEL_L3] = HIT(L3, L3),
		[LEVEL_LOCAL_DRAM] = HIT(LOC_RAM, RAM),
		[LEVEL_REMOTE_DRAM] = HIT(REM_RAM1, RAM) | REMOTE,
		/* perf c2c counts every remote hit without hops as remote DRAM too. */
		[LEVEL_REMOTE_CACHE] = HIT(REM_CCE1, ANY_CACHE) | REMOTE | PERF_MEM_S(HOPS, 2),
		[LEVEL_IO] = HIT(IO, IO),
		[LEVEL_UNCACHED] = HIT(UNC, NA),
	};

	if (levels[s->class])
		return levels[s->class];
	if (s->store)
		return PERF_MEM_S(LVL, MISS) | PERF_MEM_S(LVL, L1) | PERF_MEM_S(LVLNUM, L1);
	return PERF_MEM_S(LVL, NA) | PERF_MEM_S(LVLNUM, NA);
}

static uint64_t encode_snoop(const struct sample *s)
{
	if (s->source & SOURCE_MODIFIED)
		return PERF_MEM_S(SNOOP, HITM);
	if (s->source & SOURCE_PEER)
		return PERF_MEM_S(SNOOPX, PEER);
	return s->class == LEVEL_REMOTE_CACHE ? PERF_MEM_S(SNOOP, HIT) : PERF_MEM_S(SNOOP, NA);
}

static uint64_t encode_data_source(const struct sample *s)
{
	return (s->store ? PERF_MEM_S(OP, STORE) : PERF_MEM_S(OP, LOAD)) | encode_level(s) |
	       encode_snoop(s) | PERF_MEM_S(LOCK, NA) | PERF_MEM_S(TLB, NA);
}

static void write_sample_record(struct perfdata_writer *writer, const struct sample *s,
				const struct task *task, uint64_t time)
{
	uint16_t misc = is_kernel_address(s->ip) ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
	/* The record header, and one word for each of PERF_OUT_FIELDS. */
	const uint64_t words[] = {
		perf_encode_header(PERF_RECORD_SAMPLE, misc, SAMPLE_WORDS * sizeof(uint64_t)),
		s->store ? PERF_OUT_STORES : PERF_OUT_LOADS,
		s->ip,
		perf_encode_ids(task->pid, task->tid),
		time,
		s->addr,
		s->cpu == NO_CPU ? UINT32_MAX : s->cpu,
		s->period,
		writer->header.weight_is_period[s->store] ? s->period : s->latency,
		encode_data_source(s),
		s->phys,
		s->page_shift ? 1ULL << s->page_shift : 0,
	};

	_Static_assert(ARRAY_SIZE(words) == SAMPLE_WORDS, "a word for each field");
	fwrite_unlocked(words, sizeof(words), 1, writer->file);
	writer->newest_ns = MAX(writer->newest_ns, time);
}

static void write_sample(void *opaque_writer, const struct sample *s)
{
	struct perfdata_writer *writer = opaque_writer;
	struct sample_context *context = &writer->contexts[s->task];
	const struct task *task = stream_get_task(writer->stream, context->task);

	/* The CPUs' samples alternate, so the next one of this CPU is written some time later. */
	if (s + 1 < writer->sorter.pending + writer->sorter.count)
		__builtin_prefetch(&writer->contexts[s[1].task], 1);
	if (perf_sideband_write_for_sample(&writer->sideband, s, task, &context->data,
					   &context->code))
		writer->has_failed = true;
	write_sample_record(writer, s, task, writer->sideband.time);
	if (!--context->pending_count)
		release_context(writer, s->task);
}

static void write_finished_round(FILE *file)
{
	uint64_t header = perf_encode_header(PERF_FINISHED_ROUND, 0, sizeof(header));

	fwrite(&header, sizeof(header), 1, file);
}

/*
 * At a PERF_FINISHED_ROUND, perf flushes the records up to the newest timestamp that it had at the
 * previous one. So every sample up to that timestamp must have been written.
 */
static void finish_round(struct perfdata_writer *writer)
{
	if (writer->stream->watermark_ns <= writer->round_newest_ns)
		return;
	write_finished_round(writer->file);
	writer->round_newest_ns = writer->newest_ns;
}

static int write_samples(struct perfdata_writer *writer)
{
	struct stream *stream = writer->stream;
	enum stream_step step;

	do {
		size_t pending_count = writer->sorter.count;

		step = stream_next(stream);
		if (step == STREAM_ERROR)
			return -1;
		writer->filter_batch(writer->context, stream);
		if (attach_contexts(writer) ||
		    time_sorter_handle_step(&writer->sorter, stream, step) || writer->has_failed)
			return -1;
		if (step == STREAM_ROUND && writer->sorter.count < pending_count)
			finish_round(writer);
	} while (step != STREAM_END && !ferror(writer->file));
	return 0;
}

/* @writer->file must be seekable, and at offset 0. */
static int write_seekable_file(struct perfdata_writer *writer)
{
	struct stream *stream = writer->stream;
	FILE *file = writer->file;
	uint64_t lost_count;
	int result;

	if (perf_sideband_writer_init(&writer->sideband, file, stream))
		return -1;
	perf_header_begin(&writer->header, file, stream);
	result = write_samples(writer);
	lost_count = record_stats_count_lost(stream);
	if (lost_count)
		perf_sideband_write_lost(&writer->sideband, lost_count);
	perf_sideband_writer_free(&writer->sideband);
	/* perf rejects a file without records as unfinished. */
	write_finished_round(file);
	if (perf_header_end(&writer->header, file, stream))
		return -1;
	if (ferror(file))
		return set_error(errno, "cannot write the output: %m");
	return result;
}

static int write_via_temporary_file(struct perfdata_writer *writer, FILE *destination)
{
	char buffer[64 * 1024];
	size_t size;
	int result;

	writer->file = open_temporary_file();
	if (!writer->file)
		return -1;
	result = write_seekable_file(writer);
	rewind(writer->file);
	while (!result && (size = fread(buffer, 1, sizeof(buffer), writer->file)))
		fwrite(buffer, 1, size, destination);
	fclose(writer->file);
	return result;
}

int perfdata_write(FILE *file, struct stream *stream,
		   void (*filter_batch)(void *context, struct stream *stream), void *context)
{
	struct perfdata_writer *writer = alloc_zeroed(1, sizeof(*writer));
	int result;

	if (!writer)
		return -1;
	writer->file = file;
	writer->stream = stream;
	writer->filter_batch = filter_batch;
	writer->context = context;
	writer->sorter = (struct time_sorter){ .emit = write_sample, .context = writer };
	writer->unused_context = NO_CONTEXT;
	/* The header is written last, which needs a seek to offset 0. */
	if (ftello(file) == 0 && !(fcntl(fileno(file), F_GETFL) & O_APPEND))
		result = write_seekable_file(writer);
	else
		result = write_via_temporary_file(writer, file);
	if (!result && writer->sorter.has_overflowed)
		result = 1;
	for (size_t i = 0; i < writer->context_count; i++)
		release_context(writer, i);
	free(writer->contexts);
	time_sorter_free(&writer->sorter);
	free(writer);
	return result;
}
