// SPDX-License-Identifier: LGPL-2.1-or-later
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>
#include <zstd.h>

#include "core/metadata.h"
#include "recording/span-encoder.h"
#include "recording/writer.h"

#define TASKS_PER_CHUNK	4096
/* Copying a smaller batch costs less than the system call that it may save. */
#define MIN_UNCOPIED_SIZE 4096
/* Below this size, setting up the tables costs more than the samples behind the data did. */
#define MIN_COMPRESSED_SIZE 4096
/* Scheduling entries. This many fit in CHUNK_MAX even with the largest CPU and node masks. */
#define ENTRIES_PER_CHUNK 1024

struct recording_writer {
	int fd;
	bool seekable;
	int (*wait_writable)(void *context, int fd);
	void *context;
	uint64_t size;
	const struct stream *stream;
	size_t tasks_written, metadata_member_count;
	struct memhop_cpu_state *states;	/* as last written, by CPU */
	uint32_t sideband_chunk_count;
	struct compressor *compressor;
	bool compresses_samples;

	/* Complete chunks for the next write(). */
	char *pending;
	size_t used, capacity;
	size_t batch_offset, batch_size;	/* the start of @batch belongs at this offset */

	struct sideband_list sideband;		/* written before @batch */
	struct span_encoder encoder;		/* its spans are NULL if it is not used */
	struct row_batch batch;
	uint8_t planes[ROWS_MAX_SIZE];
};

static int write_vectors(struct recording_writer *writer, struct iovec *vectors, int count)
{
	while (count) {
		ssize_t written = writev(writer->fd, vectors, count);
		size_t size = MAX(written, 0);

		if (written < 0 && errno == EAGAIN && writer->wait_writable) {
			if (writer->wait_writable(writer->context, writer->fd))
				return -1;
		} else if (written < 0 && errno != EINTR) {
			return set_error(errno, "%m");
		}
		writer->size += size;
		for (; count && size >= vectors->iov_len; vectors++, count--)
			size -= vectors->iov_len;
		if (count) {
			vectors->iov_base = (char *)vectors->iov_base + size;
			vectors->iov_len -= size;
		}
	}
	return 0;
}

static int flush_pending(struct recording_writer *writer)
{
	struct iovec vectors[] = {
		{ writer->pending, writer->batch_offset },
		{ &writer->batch, writer->batch_size },
		{ writer->pending + writer->batch_offset, writer->used - writer->batch_offset },
	};

	writer->used = 0;
	writer->batch_offset = 0;
	writer->batch_size = 0;
	return write_vectors(writer, vectors, ARRAY_SIZE(vectors));
}

/* Returns a buffer for a payload of up to @size bytes. end_chunk() then adds the header. */
static char *begin_chunk(struct recording_writer *writer, size_t size)
{
	if (size > CHUNK_MAX) {
		store_error(EMSGSIZE, "chunk size %zu exceeds the limit of %u bytes", size,
			    CHUNK_MAX);
		return NULL;
	}
	if (reserve_array(writer->pending, writer->capacity,
			  writer->used + sizeof(struct chunk_header) + size))
		return NULL;
	return writer->pending + writer->used + sizeof(struct chunk_header);
}

static void add_chunk_header(struct recording_writer *writer, enum chunk_type type,
			     const void *payload, size_t size, uint32_t number)
{
	struct chunk_header header = { CHUNK_MARKER, type, size, number, 0 };

	header.checksum = chunk_checksum(&header, payload);
	memcpy(writer->pending + writer->used, &header, sizeof(header));
	writer->used += sizeof(header);
}

static void end_chunk(struct recording_writer *writer, enum chunk_type type, size_t size,
		      uint32_t number)
{
	add_chunk_header(writer, type, writer->pending + writer->used + sizeof(struct chunk_header),
			 size, number);
	writer->used += size;
}

static int append_json(struct recording_writer *writer, enum chunk_type type, const json_t *value)
{
	size_t size = json_dumpb(value, NULL, 0, JSON_COMPACT);
	char *payload = begin_chunk(writer, size);

	if (!payload)
		return -1;
	json_dumpb(value, payload, size, JSON_COMPACT);
	end_chunk(writer, type, size, 0);
	return 0;
}

static int append_scheduling(struct recording_writer *writer)
{
	const json_t *entries = writer->stream->scheduling.updates;
	size_t count = json_array_size(entries);
	int result = 0;

	for (size_t first = 0; !result && first < count; first += ENTRIES_PER_CHUNK) {
		json_t *chunk = json_array();

		for (size_t i = first; !result && i < MIN(first + ENTRIES_PER_CHUNK, count); i++)
			if (json_array_append(chunk, json_array_get(entries, i)))
				result = set_error(ENOMEM, "out of memory");
		if (!result)
			result = append_json(writer, CHUNK_SCHEDULING, chunk);
		json_decref(chunk);
	}
	return result;
}

static int append_tasks(struct recording_writer *writer)
{
	while (writer->tasks_written < writer->stream->tasks.count) {
		size_t first = writer->tasks_written;
		size_t count = MIN(writer->stream->tasks.count - first, TASKS_PER_CHUNK);
		char *payload = begin_chunk(writer, count * sizeof(struct task));

		if (!payload)
			return -1;
		memcpy(payload, stream_get_task(writer->stream, first),
		       count * sizeof(struct task));
		end_chunk(writer, CHUNK_TASKS, count * sizeof(struct task), first);
		writer->tasks_written += count;
	}
	return 0;
}

static int append_compressed(struct recording_writer *writer, enum chunk_type type,
			     const void *data, size_t size, uint32_t number)
{
	char *payload = begin_chunk(writer, ZSTD_compressBound(size));

	if (!payload)
		return -1;
	size = compressor_write_frame(writer->compressor, payload, data, size);
	if (!size)
		return -1;
	end_chunk(writer, type, size, number);
	return 0;
}

static int append_sideband(struct recording_writer *writer)
{
	struct sideband_list *list = &writer->sideband;
	const struct sideband_record *record;

	for (size_t start = 0, end = 0; start < list->size; start = end) {
		while ((record = sideband_list_at(list, end)) &&
		       end + record->size - start <= ROWS_MAX_SIZE)
			end += record->size;
		if (append_compressed(writer, CHUNK_SIDEBAND, list->bytes + start, end - start,
				      writer->sideband_chunk_count++))
			return -1;
	}
	list->size = 0;
	return 0;
}

/* A large batch is written from where it is, so flush_pending() must precede the next rows. */
static int append_plain_batch(struct recording_writer *writer, size_t rows_size, size_t runs_size)
{
	struct row_batch *batch = &writer->batch;
	size_t size = rows_size + runs_size;
	bool is_copied = size < MIN_UNCOPIED_SIZE;
	char *payload = begin_chunk(writer, is_copied ? size : 0);

	if (!payload)
		return -1;
	if (is_copied) {
		memcpy(mempcpy(payload, batch->rows, rows_size), batch->runs, runs_size);
		end_chunk(writer, CHUNK_SAMPLES, size, batch->nr_rows);
		return 0;
	}
	memmove((char *)batch + rows_size, batch->runs, runs_size);
	add_chunk_header(writer, CHUNK_SAMPLES, batch, size, batch->nr_rows);
	writer->batch_offset = writer->used;
	writer->batch_size = size;
	return 0;
}

static int append_batch(struct recording_writer *writer)
{
	struct row_batch *batch = &writer->batch;
	size_t rows_size = batch->nr_rows * sizeof(struct sample_row);
	size_t runs_size = batch->nr_runs * sizeof(struct sample_run);

	if (append_sideband(writer))
		return -1;
	if (!batch->nr_rows)
		return 0;
	if (append_tasks(writer))
		return -1;

	if (writer->compresses_samples) {
		rows_to_planes(writer->planes, batch->rows, batch->nr_rows);
		memcpy(writer->planes + rows_size, batch->runs, runs_size);
		if (append_compressed(writer, CHUNK_COMPRESSED_SAMPLES, writer->planes,
				      rows_size + runs_size, batch->nr_rows))
			return -1;
	} else if (append_plain_batch(writer, rows_size, runs_size)) {
		return -1;
	}
	batch->nr_rows = 0;
	batch->nr_runs = 0;
	return 0;
}

/* The session can add members to the metadata, but does not change any. */
static int append_metadata_update(struct recording_writer *writer)
{
	json_t *metadata = writer->stream->metadata;

	if (json_object_size(metadata) == writer->metadata_member_count)
		return 0;
	writer->metadata_member_count = json_object_size(metadata);
	return append_json(writer, CHUNK_METADATA_UPDATE, metadata);
}

static int append_round(struct recording_writer *writer)
{
	const struct stream *stream = writer->stream;
	struct round_header round = { stream->watermark_ns, stream->end,
				      sizeof(struct memhop_cpu_state) };
	size_t cpu_count = MIN(stream->nr_cpus, MEMHOP_MAX_CPUS);
	char *payload = begin_chunk(writer, sizeof(round) + cpu_count * round.state_size);
	char *position;

	if (!payload)
		return -1;
	position = mempcpy(payload, &round, sizeof(round));
	for (size_t cpu = 0; cpu < cpu_count; cpu++) {
		const struct memhop_cpu_state *state = &stream->cpus[cpu].state;

		/* The last round has every CPU's state, in case an earlier round is corrupt. */
		if (!stream->cpus[cpu].known ||
		    (!stream->end && !memcmp(state, &writer->states[cpu], sizeof(*state))))
			continue;
		writer->states[cpu] = *state;
		position = mempcpy(position, state, sizeof(*state));
	}
	end_chunk(writer, CHUNK_ROUND, position - payload, 0);
	return 0;
}

static int encode_samples(struct recording_writer *writer)
{
	const struct stream *stream = writer->stream;

	for (size_t done = 0; done < stream->count;) {
		done += rows_encode(&writer->batch, stream->samples + done, stream->count - done);
		if (writer->batch.nr_rows == BATCH_MAX &&
		    (append_batch(writer) || flush_pending(writer)))
			return -1;
	}
	return 0;
}

static int encode_spans(struct recording_writer *writer)
{
	if (writer->batch.nr_rows + writer->stream->count > BATCH_MAX &&
	    (append_batch(writer) || flush_pending(writer)))
		return -1;
	span_encoder_append(&writer->encoder, &writer->batch);
	return 0;
}

static int queue_sideband(struct recording_writer *writer)
{
	const struct stream *stream = writer->stream;
	const struct sideband_record *record;

	if ((stream->sideband_replaces && writer->batch.nr_rows) ||
	    writer->sideband.size > ROWS_MAX_SIZE) {
		if (append_batch(writer))
			return -1;
		if ((writer->batch_size || writer->used > ROWS_MAX_SIZE) && flush_pending(writer))
			return -1;
	}
	for_each_sideband(record, &stream->sideband)
		if (!sideband_list_add_copy(&writer->sideband, record))
			return -1;
	return 0;
}

int recording_writer_add_step(struct recording_writer *writer, enum stream_step step)
{
	if (writer->stream->sideband.size && queue_sideband(writer))
		return -1;
	if (step == STREAM_SAMPLES)
		return writer->encoder.spans ? encode_spans(writer) : encode_samples(writer);
	if (step == STREAM_WAIT)
		return 0;
	if (append_batch(writer) || append_scheduling(writer) || append_metadata_update(writer) ||
	    append_round(writer) || flush_pending(writer))
		return -1;

	/* The length lets a reader distinguish a truncated file from an unfinished one. */
	if (step == STREAM_END && writer->seekable &&
	    pwrite(writer->fd, &writer->size, sizeof(writer->size),
		   offsetof(struct file_header, length)) < 0)
		return set_error(errno, "%m");
	return 0;
}

static int write_header(struct recording_writer *writer, enum compression compression)
{
	const struct file_header header = { .magic = FILE_MAGIC, .version = FILE_VERSION };
	bool has_allocs = metadata_is_true(writer->stream, "allocs");

	writer->states = alloc_zeroed(MEMHOP_MAX_CPUS, sizeof(*writer->states));
	if (!writer->states || reserve_array(writer->pending, writer->capacity, sizeof(header)))
		return -1;
	writer->compresses_samples = compression != COMPRESSION_NONE;
	/* Allocation records come in many small chunks, and their call stacks repeat. */
	writer->compressor = compressor_create(compression, has_allocs ? 0 : MIN_COMPRESSED_SIZE);
	if (!writer->compressor)
		return -1;
	memcpy(writer->pending, &header, sizeof(header));
	writer->used = sizeof(header);
	writer->metadata_member_count = json_object_size(writer->stream->metadata);
	if (append_json(writer, CHUNK_METADATA, writer->stream->metadata))
		return -1;
	return flush_pending(writer);
}

struct recording_writer *recording_writer_open(int fd, const struct stream *stream,
					       enum compression compression)
{
	struct recording_writer *writer = alloc_zeroed(1, sizeof(*writer));

	if (!writer)
		return NULL;
	writer->fd = fd;
	writer->seekable = lseek(fd, 0, SEEK_CUR) == 0 && !(fcntl(fd, F_GETFL) & O_APPEND);
	writer->stream = stream;
	writer->tasks_written = 1;
	if (!write_header(writer, compression))
		return writer;
	recording_writer_close(writer);
	return NULL;
}

void recording_writer_set_spans(struct recording_writer *writer, const struct row_spans *spans)
{
	span_encoder_init(&writer->encoder, spans);
}

void recording_writer_set_wait(struct recording_writer *writer,
			       int (*wait_writable)(void *context, int fd), void *context)
{
	writer->wait_writable = wait_writable;
	writer->context = context;
}

uint64_t recording_writer_get_size(const struct recording_writer *writer)
{
	return writer->size;
}

void recording_writer_close(struct recording_writer *writer)
{
	if (!writer)
		return;
	compressor_destroy(writer->compressor);
	free(writer->states);
	free(writer->pending);
	free(writer->sideband.bytes);
	free(writer);
}
