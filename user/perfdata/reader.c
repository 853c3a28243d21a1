// SPDX-License-Identifier: LGPL-2.1-or-later
/* A perf.data file as a stream. This is the second pass, which converts the samples. */
#include <stdio.h>
#include <stdlib.h>

#include "perfdata/first-pass.h"
#include "perfdata/reader.h"

static int64_t intern_task_with_cgroup(struct stream *stream, uint32_t task_index, uint64_t cgroup)
{
	struct task task = *stream_get_task(stream, task_index);

	task.cgroup = cgroup;
	return hashmap_intern(&stream->tasks, &task);
}

/* Makes @batch the stream's batch, and sets the tasks of its samples. */
static int publish_batch(struct perf_reader *reader, struct perf_batch *batch)
{
	struct stream *stream = &reader->stream;
	int64_t last_task = -1, cgroup_task = 0;
	uint64_t last_cgroup = 0;

	for (size_t i = 0; i < batch->count; i++) {
		const struct perf_sample_owner *owner = &batch->owners[i];
		struct sample *sample = &batch->samples[i];
		int64_t task = 0;

		if (sample->task)
			task = perf_tasks_find(&reader->history, stream, owner->pid, owner->tid,
					       sample->time);
		if (task >= 0 && owner->cgroup) {
			if (task != last_task || owner->cgroup != last_cgroup)
				cgroup_task = intern_task_with_cgroup(stream, task, owner->cgroup);
			last_task = task;
			last_cgroup = owner->cgroup;
			task = cgroup_task;
		}
		if (task < 0)
			return -1;
		sample->task = task;
	}
	stream->samples = batch->samples;
	stream->count = batch->count;
	reader->last_time = MAX(reader->last_time, batch->last_time);
	reader->scan.has_bad_samples |= batch->has_bad_samples;
	reader->is_round_pending = batch->ends_round;
	return 0;
}

/* Adds the side-band records up to the time of the newest sample so far. */
static int emit_sideband(struct perf_reader *reader)
{
	struct sideband_record *record;

	while ((record = sideband_list_at(&reader->sideband, reader->sideband_offset)) &&
	       record->time <= reader->last_time) {
		size_t offset = reader->sideband_offset;

		if (record->kind == SIDEBAND_MMAP)
			perf_build_ids_fill(&reader->build_ids, record);
		if (stream_add_sideband(&reader->stream, record))
			return -1;
		reader->sideband_offset += record->size;
		sideband_list_discard(&reader->sideband, offset, reader->sideband_offset);
	}
	return 0;
}

static enum stream_step finish_stream(struct perf_reader *reader)
{
	struct stream *stream = &reader->stream;
	const char *error = perf_reader_get_integrity_error(reader);

	stream->watermark_ns = reader->last_time;
	if (reader->parts.list->file.unfinished)
		error = "unfinished: perf was interrupted before it wrote the feature sections";
	else
		stream->damaged = error;
	snprintf(stream->integrity_error, sizeof(stream->integrity_error), "%s", error ?: "");
	return STREAM_END;
}

/* Reads BATCH_MAX sample records, or up to a round. Returns the last result of perf_file_next(). */
static int decode_batch(struct perf_reader *reader, struct perf_file *file)
{
	struct perf_batch *batch = &reader->batch;
	size_t record_count = 0;
	struct perf_record record;
	int found = 1;

	perf_batch_clear(batch);
	while (record_count < BATCH_MAX && (found = perf_file_next(file, &record)) > 0) {
		if (record.type == PERF_RECORD_SAMPLE) {
			perf_decode_sample(&reader->decoder, &record.body, batch);
			record_count++;
		} else if (record.type == PERF_FINISHED_ROUND && reader->parts.count == 1) {
			batch->ends_round = true;
			break;
		}
	}
	return found;
}

/* Returns 1, or 0 at the end of @file, or -1. */
static int read_batch(struct perf_reader *reader, struct perf_file *file)
{
	uint64_t offset = file->input.offset;
	struct extent *extent = read_ahead_find(&reader->read_ahead, offset);
	struct perf_batch *batch = &reader->batch;
	int found;

	if (extent && extent->offset == offset) {
		batch = &((struct perf_batch_extent *)extent)->batch;
		found = input_advance(&file->input, offset + extent->size) ?: 1;
	} else {
		found = decode_batch(reader, file);
	}
	reader->stream.bytes_read += file->input.offset - offset;
	return found < 0 || publish_batch(reader, batch) ? -1 : found;
}

/* For a directory: each segment is a batch, and is followed by a round. */
static enum stream_step read_next_segment(struct stream *stream)
{
	struct perf_reader *reader = (struct perf_reader *)stream;
	struct perf_part *part = perf_parts_find_oldest(&reader->parts);

	if (!part)
		return finish_stream(reader);
	if (reader->is_round_pending) {
		reader->is_round_pending = false;
		stream->watermark_ns = MIN(perf_part_get_min_time(part), reader->last_time);
		return STREAM_ROUND;
	}
	part->next_segment++;
	if (read_batch(reader, &part->file) < 0 || emit_sideband(reader))
		return STREAM_ERROR;
	reader->is_round_pending = true;
	return stream->count ? STREAM_SAMPLES : STREAM_ROUND;
}

static enum stream_step read_next_step(struct stream *stream)
{
	struct perf_reader *reader = (struct perf_reader *)stream;
	int found = !reader->at_eof;

	while (found > 0 && !reader->is_round_pending && !stream->count)
		found = read_batch(reader, &reader->parts.list->file);
	if (found < 0 || emit_sideband(reader))
		return STREAM_ERROR;
	reader->at_eof = !found;
	if (stream->count)
		return STREAM_SAMPLES;
	if (!reader->is_round_pending)
		return finish_stream(reader);

	/* No sample of a round is older than the newest sample of the round before last. */
	stream->watermark_ns = reader->round_time;
	reader->round_time = reader->last_time;
	reader->is_round_pending = false;
	return STREAM_ROUND;
}

static void close_reader(struct stream *stream)
{
	struct perf_reader *reader = (struct perf_reader *)stream;

	read_ahead_stop(&reader->read_ahead);
	free(reader->extents.batches);
	perf_parts_close(&reader->parts);
	perf_machine_free(&reader->machine);
	perf_events_free(&reader->events);
	hashmap_free(&reader->build_ids.ids);
	free(reader->sideband.bytes);
	free(reader->history.events);
}

static const struct stream_ops file_ops = { .next = read_next_step, .close = close_reader };
static const struct stream_ops directory_ops = { .next = read_next_segment, .close = close_reader };

struct stream *perf_open(struct input *input, int directory_fd, const struct cpu_model_ops *cpu_ops,
			 struct thread_pool *pool)
{
	struct perf_reader *reader = alloc_zeroed(1, sizeof(*reader));

	if (!reader)
		return NULL;
	reader->stream.ops = &file_ops;
	reader->stream.pool = pool;
	reader->cpu_ops = cpu_ops;
	reader->decoder = (struct perf_decoder){ &reader->events, &reader->machine };
	reader->extents = (struct perf_extents){ &reader->events, &reader->machine };
	perf_events_init(&reader->events);
	perf_build_ids_init(&reader->build_ids);
	if (perf_reader_run_first_pass(reader, input, directory_fd) ||
	    perf_reader_start_read_ahead(reader, &perf_batch_extent_ops)) {
		stream_close(&reader->stream);
		return NULL;
	}
	if (reader->parts.count > 1)
		reader->stream.ops = &directory_ops;
	return &reader->stream;
}
