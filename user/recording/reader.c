// SPDX-License-Identifier: LGPL-2.1-or-later
/* Reads a recording. Every field is validated, and corruption loses only the affected chunks. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "recording/open.h"
#include "recording/sample-chunks.h"

/* Each resynchronization may cost a checksum over CHUNK_MAX bytes. */
#define MAX_RESYNCS 4096

struct recording_reader {
	struct stream stream;
	struct input input;
	uint64_t length;		/* from the file header */

	uint64_t valid_end;		/* the end offset of the last valid chunk */
	uint64_t first_gap, gap_bytes;
	unsigned int gap_count, resync_count;
	bool has_bad_checksum;
	bool has_second_recording;	/* concatenated to this one */
	uint32_t next_sideband_number;	/* the expected sequence number */

	struct read_ahead read_ahead;
	struct chunk_decoder decoder;
};

static enum parse_result parse_metadata(struct recording_reader *reader, const char *payload,
					size_t size)
{
	reader->stream.metadata = json_loadb(payload, size, 0, NULL);
	return reader->stream.metadata ? PARSE_OK : PARSE_MALFORMED;
}

/* Existing members are not replaced, because consumers hold pointers into them. */
static enum parse_result parse_metadata_update(struct stream *stream, const char *payload,
					       size_t size)
{
	json_t *update = json_loadb(payload, size, 0, NULL);
	enum parse_result result = json_is_object(update) ? PARSE_OK : PARSE_MALFORMED;

	json_object_update_missing(stream->metadata, update);
	json_decref(update);
	return result;
}

static enum parse_result parse_scheduling(struct stream *stream, const char *payload, size_t size)
{
	json_t *entries = json_loadb(payload, size, 0, NULL);
	enum parse_result result = PARSE_OK;

	if (!json_is_array(entries))
		result = PARSE_MALFORMED;
	else if (scheduling_add_entries(&stream->scheduling, entries))
		result = PARSE_ERROR;
	json_decref(entries);
	return result;
}

static enum parse_result parse_tasks(struct recording_reader *reader, const char *payload,
				     size_t size, size_t first)
{
	struct hashmap *tasks = &reader->stream.tasks;
	size_t count = size / sizeof(struct task);

	/* Tasks may be missing, but no more than the bytes before this chunk could hold. */
	if (size % sizeof(struct task) || first < tasks->count ||
	    first > 1 + reader->input.offset / sizeof(struct task))
		return PARSE_MALFORMED;
	if (first + count > tasks->capacity &&
	    grow_array(&tasks->entries, &tasks->capacity, first + count, sizeof(struct task)))
		return PARSE_ERROR;

	/* The file assigns their indices, so they bypass the hash map's slots. */
	memset(hashmap_key_at(tasks, tasks->count), 0,
	       (first - tasks->count) * sizeof(struct task));
	memcpy(hashmap_key_at(tasks, first), payload, size);
	for (tasks->count = first; tasks->count < first + count; tasks->count++) {
		struct task *task = hashmap_key_at(tasks, tasks->count);

		task->process[NAME_SIZE - 1] = '\0';
		task->thread[NAME_SIZE - 1] = '\0';
	}
	return PARSE_OK;
}

/* After a missing side-band chunk, the mappings and allocations may be stale. */
static int add_sideband_loss(struct stream *stream)
{
	struct sideband_record lost = { .size = sizeof(lost), .time = stream->spaces.time + 1 };

	lost.kind = SIDEBAND_MAPS_LOST;
	if (stream->spaces.has_layer[LAYER_MAPS] && stream_add_sideband(stream, &lost))
		return -1;
	lost.kind = SIDEBAND_ALLOCS_LOST;
	return stream->spaces.has_layer[LAYER_ALLOCS] ? stream_add_sideband(stream, &lost) : 0;
}

static enum parse_result parse_sideband(struct recording_reader *reader, const char *payload,
					size_t size, uint32_t number)
{
	struct sideband_list list = { .bytes = (char *)reader->decoder.planes, .size = size };
	enum parse_result result = chunk_decompress(&reader->decoder, payload, &list.size);
	const struct sideband_record *record;

	if (result != PARSE_OK)
		return result;
	if (!sideband_list_is_valid(&list))
		return PARSE_MALFORMED;
	if (number != reader->next_sideband_number && add_sideband_loss(&reader->stream))
		return PARSE_ERROR;
	reader->next_sideband_number = number + 1;
	for_each_sideband(record, &list)
		if (stream_add_sideband(&reader->stream, record))
			return PARSE_ERROR;
	return PARSE_OK;
}

static enum parse_result parse_samples(struct recording_reader *reader,
				       const struct chunk_header *header, const char *payload)
{
	struct stream *stream = &reader->stream;
	enum parse_result result;

	if (!chunk_fits_batch(header, stream->count))
		return PARSE_MALFORMED;
	result = chunk_decode_samples(&reader->decoder, header, payload,
				      stream->samples + stream->count);
	if (result == PARSE_OK)
		stream->count += header->number;
	return result;
}

static enum parse_result parse_round(struct stream *stream, const char *payload, size_t size)
{
	struct round_header round;

	if (size < sizeof(round))
		return PARSE_MALFORMED;
	memcpy(&round, payload, sizeof(round));
	if (round.state_size < offsetof(struct memhop_cpu_state, counts) ||
	    (size - sizeof(round)) % round.state_size)
		return PARSE_MALFORMED;
	for (size_t offset = sizeof(round); offset < size; offset += round.state_size)
		if (stream_set_cpu_state(stream, payload + offset, round.state_size))
			return PARSE_ERROR;
	stream->watermark_ns = round.watermark_ns;
	stream->end = round.end;
	return PARSE_OK;
}

static enum parse_result parse_payload(struct recording_reader *reader,
				       const struct chunk_header *header, const char *payload)
{
	switch (header->type) {
	case CHUNK_METADATA:
		return parse_metadata(reader, payload, header->size);
	case CHUNK_TASKS:
		return parse_tasks(reader, payload, header->size, header->number);
	case CHUNK_SAMPLES:
	case CHUNK_COMPRESSED_SAMPLES:
		return parse_samples(reader, header, payload);
	case CHUNK_ROUND:
		return parse_round(&reader->stream, payload, header->size);
	case CHUNK_SIDEBAND:
		return parse_sideband(reader, payload, header->size, header->number);
	case CHUNK_SCHEDULING:
		return parse_scheduling(&reader->stream, payload, header->size);
	case CHUNK_METADATA_UPDATE:
		return parse_metadata_update(&reader->stream, payload, header->size);
	default:
		return PARSE_OK;	/* a chunk type of a later release */
	}
}

/* Parses the chunk at the input position, if it is complete and valid. */
static enum parse_result parse_chunk(struct recording_reader *reader, struct chunk_header *header)
{
	struct input *input = &reader->input;
	const char *payload;
	ssize_t available;

	memcpy(header, input_peek(input), sizeof(*header));
	if (!chunk_header_is_valid(header))
		return PARSE_MALFORMED;
	available = input_fill(input, sizeof(*header) + header->size);
	if (available < 0)
		return PARSE_ERROR;
	payload = input_peek(input) + sizeof(*header);
	if ((size_t)available < sizeof(*header) + header->size)
		return PARSE_MALFORMED;
	if (chunk_checksum(header, payload) != header->checksum) {
		reader->has_bad_checksum = true;
		return PARSE_MALFORMED;
	}
	/* The task indices of a second recording would refer to this recording's tasks. */
	if (header->type == CHUNK_METADATA && reader->valid_end > sizeof(struct file_header)) {
		reader->has_second_recording = true;
		return PARSE_MALFORMED;
	}
	return parse_payload(reader, header, payload);
}

/* Moves to the next marker, or to the end. */
static int skip_to_marker(struct input *input)
{
	const size_t marker_size = sizeof(CHUNK_MARKER) - 1;

	input_skip(input, 1);
	for (;;) {
		ssize_t available = input_fill(input, marker_size);
		const char *marker;

		if (available < (ssize_t)marker_size)
			return available < 0 ? -1 : 0;
		marker = memmem(input_peek(input), available, CHUNK_MARKER, marker_size);
		if (marker) {
			input_skip(input, marker - input_peek(input));
			return 0;
		}
		input_skip(input, available - marker_size + 1);
	}
}

static void count_gap(struct recording_reader *reader, uint64_t end_offset)
{
	if (end_offset == reader->valid_end)
		return;
	if (!reader->gap_count)
		reader->first_gap = reader->valid_end;
	reader->gap_count++;
	reader->gap_bytes += end_offset - reader->valid_end;
}

static void consume_chunk(struct recording_reader *reader, const struct chunk_header *header)
{
	count_gap(reader, reader->input.offset);
	input_skip(&reader->input, sizeof(*header) + header->size);
	reader->valid_end = reader->input.offset;
}

#define set_integrity_error(stream, ...) \
	snprintf((stream)->integrity_error, sizeof((stream)->integrity_error), __VA_ARGS__)

static void check_integrity(struct recording_reader *reader, uint64_t size)
{
	struct stream *stream = &reader->stream;
	bool is_finished = stream->end || reader->length;
	bool is_truncated = !stream->end && size < reader->length;
	uint64_t delivered = stream_sum_counter(stream, MEMHOP_DELIVERED);

	/* After a killed recorder or a truncation, an incomplete last chunk is not a gap. */
	if ((is_finished && !is_truncated) || (reader->has_bad_checksum && !reader->gap_count))
		count_gap(reader, size);

	stream->damaged = true;
	if (reader->has_second_recording) {
		set_integrity_error(stream,
				    "another recording follows at byte %" PRIu64 ", and was not read",
				    reader->input.offset - sizeof(struct file_header));
	} else if (reader->resync_count > MAX_RESYNCS) {
		set_integrity_error(stream,
				    "damaged: over %u invalid chunks; not read past byte %" PRIu64,
				    MAX_RESYNCS, reader->input.offset);
	} else if (reader->gap_count) {
		set_integrity_error(stream,
				    "damaged: %" PRIu64
				    " bytes in %u range%s cannot be read, from byte %" PRIu64 "%s",
				    reader->gap_bytes, reader->gap_count,
				    reader->gap_count > 1 ? "s" : "", reader->first_gap,
				    is_truncated ? "; also truncated" : "");
	} else if (is_truncated) {
		set_integrity_error(stream,
				    "truncated: %" PRIu64 " of %" PRIu64 " bytes are present", size,
				    reader->length);
	} else if (!stream->metadata) {
		set_integrity_error(stream, "truncated: the metadata chunk is missing");
	} else if (is_finished && (!stream->end || delivered != stream->total_samples)) {
		set_integrity_error(stream,
				    "damaged: %" PRIu64 " samples were read, but %" PRIu64 " were delivered to the recorder",
				    stream->total_samples, delivered);
	} else if (reader->length && size != reader->length) {
		set_integrity_error(stream,
				    "damaged: the file has %" PRIu64
				    " bytes, but its header specifies %" PRIu64,
				    size, reader->length);
	} else {
		stream->damaged = false;
		if (!is_finished)
			set_integrity_error(stream,
					    "unfinished: the recorder was interrupted or is still running; read to the last complete chunk");
	}
}

static enum stream_step finish_batch(struct recording_reader *reader)
{
	struct stream *stream = &reader->stream;
	const struct sample *end = stream->samples + stream->count;
	size_t task_count = stream->tasks.count;

	for (struct sample *sample = stream->samples; sample < end; sample++)
		if (sample->task >= task_count)
			sample->task = 0;
	stream->bytes_read = reader->input.offset;
	return STREAM_SAMPLES;
}

/* Adds the following chunks that fit in the batch. A malformed one is left for the next step. */
static enum stream_step extend_batch(struct recording_reader *reader)
{
	struct input *input = &reader->input;
	struct chunk_header header;
	ssize_t available;

	while ((available = input_fill(input, sizeof(header))) >= (ssize_t)sizeof(header)) {
		enum parse_result result = PARSE_MALFORMED;

		memcpy(&header, input_peek(input), sizeof(header));
		if (chunk_fits_batch(&header, reader->stream.count))
			result = parse_chunk(reader, &header);
		if (result == PARSE_ERROR)
			return STREAM_ERROR;
		if (result == PARSE_MALFORMED)
			break;
		consume_chunk(reader, &header);
	}
	return available < 0 ? STREAM_ERROR : finish_batch(reader);
}

static enum stream_step consume_extent(struct recording_reader *reader, struct batch_extent *batch)
{
	count_gap(reader, reader->input.offset);
	reader->valid_end = batch->extent.offset + batch->extent.size;
	reader->stream.samples = batch->samples;
	reader->stream.count = batch->count;
	if (input_advance(&reader->input, reader->valid_end))
		return STREAM_ERROR;
	return finish_batch(reader);
}

static enum stream_step read_next_step(struct stream *stream)
{
	struct recording_reader *reader = (struct recording_reader *)stream;
	struct input *input = &reader->input;
	struct chunk_header header;
	ssize_t available;

	for (;;) {
		struct extent *extent = read_ahead_find(&reader->read_ahead, input->offset);
		bool can_continue = reader->resync_count <= MAX_RESYNCS;
		enum parse_result result;

		if (can_continue && extent && extent->offset == input->offset)
			return consume_extent(reader, (struct batch_extent *)extent);
		available = input_fill(input, sizeof(header));
		if (!can_continue || available < (ssize_t)sizeof(header))
			break;
		result = parse_chunk(reader, &header);
		if (reader->has_second_recording)
			break;
		if (result == PARSE_ERROR)
			return STREAM_ERROR;
		if (result == PARSE_MALFORMED) {
			if (skip_to_marker(input))
				return STREAM_ERROR;
			reader->resync_count++;
			continue;
		}

		consume_chunk(reader, &header);
		if (stream->count)
			return extend_batch(reader);
		if (header.type == CHUNK_ROUND || header.type == CHUNK_SIDEBAND)
			return STREAM_ROUND;
	}
	if (available < 0)
		return STREAM_ERROR;
	check_integrity(reader, input->offset + available);
	return STREAM_END;
}

static void close_reader(struct stream *stream)
{
	struct recording_reader *reader = (struct recording_reader *)stream;

	read_ahead_stop(&reader->read_ahead);
	input_close(&reader->input);
	ZSTD_freeDCtx(reader->decoder.zstd);
}

static int read_header(struct recording_reader *reader)
{
	struct file_header header = { 0 };
	ssize_t available = input_fill(&reader->input, sizeof(header));

	if (available < 0)
		return -1;
	memcpy(&header, input_peek(&reader->input), MIN((size_t)available, sizeof(header)));
	if (memcmp(header.magic, FILE_MAGIC, MIN((size_t)available, sizeof(header.magic))) != 0)
		return set_error(EBADMSG, "not a memhop recording or a perf.data");
	if ((size_t)available < sizeof(header))
		return set_error(EBADMSG, "truncated: the file header is incomplete");
	if (header.version != FILE_VERSION)
		return set_error(EOPNOTSUPP,
				 "format version %" PRIu64 " is not supported; try a newer release",
				 header.version);

	reader->length = header.length;
	reader->valid_end = sizeof(header);
	input_skip(&reader->input, sizeof(header));
	return 0;
}

/* Makes the metadata available before the first step. check_integrity() reports its absence. */
static int read_metadata(struct recording_reader *reader)
{
	struct chunk_header header;
	ssize_t available = input_fill(&reader->input, sizeof(header));
	enum parse_result result;

	if (available < (ssize_t)sizeof(header))
		return available < 0 ? -1 : 0;
	memcpy(&header, input_peek(&reader->input), sizeof(header));
	if (header.type != CHUNK_METADATA)
		return 0;
	result = parse_chunk(reader, &header);
	if (result == PARSE_OK)
		consume_chunk(reader, &header);
	return result == PARSE_ERROR ? -1 : 0;
}

struct stream *recording_open(struct input *input, struct thread_pool *pool)
{
	static const struct stream_ops ops = { .next = read_next_step, .close = close_reader };
	struct recording_reader *reader = alloc_zeroed(1, sizeof(*reader));

	if (!reader)
		return NULL;
	reader->stream.ops = &ops;
	reader->stream.pool = pool;
	reader->stream.file_size = input_get_file_size(input);
	reader->input = *input;
	*input = (struct input){ .fd = -1 };
	if (!stream_init(&reader->stream) && !read_header(reader) && !read_metadata(reader) &&
	    !read_ahead_start(&reader->read_ahead, &batch_extent_ops, &reader->input, pool,
			      &reader->input))
		return &reader->stream;
	stream_close(&reader->stream);
	return NULL;
}
