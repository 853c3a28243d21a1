// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "analysis/spill.h"
#include "util/huge-pages.h"
#include "util/temporary.h"

#define RUN_RECORDS	(1UL << 18)
#define RUN_WORDS	(4 * RUN_RECORDS)
/* Words are copied whole, so the last one of a partition can reach this far beyond it. */
#define PADDING		sizeof(uint64_t)

/* A word is stored as (word ^ @base) >> @shift, in the bytes of @mask. */
struct word_format {
	uint64_t base, mask;
	uint32_t shift, offset;
};

struct spill_run {
	uint64_t file_offset;
	uint32_t record_size, record_words;
	struct word_format formats[SPILL_MAX_WORDS];
	uint32_t starts[SPILL_PARTITIONS + 1];	/* the index of each partition's first record */
};

struct spill_buffer {
	uint64_t *records;
	uint16_t *partitions;
	size_t count;
	unsigned int record_words;
};

struct spill {
	struct pool_task task;		/* writes @full, and owns the members up to @error */
	struct spill_buffer full;
	struct spill_run *runs;
	size_t run_count, run_capacity;
	char *packed;
	uint64_t file_size;
	int error;

	struct spill_buffer current;
	struct thread_pool *pool;
	int fd;
};

static size_t get_partition_offset(const struct spill_run *run, unsigned int partition)
{
	return (size_t)run->starts[partition] * run->record_size + partition * PADDING;
}

static inline __attribute__((always_inline)) void
choose_formats(struct spill_run *run, const struct spill_buffer *buffer, unsigned int word_count)
{
	const uint64_t *first = buffer->records, *end = first + buffer->count * word_count;
	uint64_t varying_bits[SPILL_MAX_WORDS] = { 0 };

	for (const uint64_t *record = first; record < end; record += word_count) {
#pragma GCC unroll 4
		for (unsigned int word = 0; word < word_count; word++)
			varying_bits[word] |= record[word] ^ first[word];
	}
	for (unsigned int word = 0; word < word_count; word++) {
		struct word_format *format = &run->formats[word];

		*format = (struct word_format){ .base = first[word], .offset = run->record_size };
		if (varying_bits[word])
			format->shift = __builtin_ctzll(varying_bits[word]);
		for (; format->mask < varying_bits[word] >> format->shift; run->record_size++)
			format->mask = format->mask << 8 | 0xff;
	}
}

/* A counting sort by partition. */
static inline __attribute__((always_inline)) void
pack_records(struct spill_run *run, const struct spill_buffer *buffer, unsigned int word_count,
	     char *packed)
{
	const uint16_t *partitions = buffer->partitions;
	const uint64_t *record = buffer->records;
	struct word_format formats[SPILL_MAX_WORDS];
	size_t count = buffer->count, record_size;
	char *positions[SPILL_PARTITIONS];

	choose_formats(run, buffer, word_count);
	record_size = run->record_size;
	memcpy(formats, run->formats, sizeof(formats));
	for (size_t i = 0; i < count; i++)
		run->starts[partitions[i] + 1]++;
	for (unsigned int partition = 0; partition < SPILL_PARTITIONS; partition++) {
		run->starts[partition + 1] += run->starts[partition];
		positions[partition] = packed + get_partition_offset(run, partition);
	}
	for (size_t i = 0; i < count; i++, record += word_count) {
		char *position = positions[partitions[i]];

		positions[partitions[i]] = position + record_size;
		__builtin_prefetch(position + 64, 1);
#pragma GCC unroll 4
		for (unsigned int word = 0; word < word_count; word++) {
			uint64_t value = (record[word] ^ formats[word].base) >> formats[word].shift;

			memcpy(position + formats[word].offset, &value, sizeof(value));
		}
	}
}

static void write_run(struct pool_task *task)
{
	struct spill *spill = (struct spill *)task;
	struct spill_run *run = &spill->runs[spill->run_count++];
	size_t size;

	*run = (struct spill_run){
		.file_offset = spill->file_size, .record_words = spill->full.record_words,
	};
	/* With a constant size, the compiler specialises the loops. */
	if (run->record_words == 4)
		pack_records(run, &spill->full, 4, spill->packed);
	else
		pack_records(run, &spill->full, run->record_words, spill->packed);
	size = get_partition_offset(run, SPILL_PARTITIONS);
	spill->file_size += size;
	for (size_t offset = 0; offset < size && !spill->error;) {
		ssize_t written = write(spill->fd, spill->packed + offset, size - offset);

		if (written < 0 && errno != EINTR)
			spill->error = errno;
		offset += MAX(written, 0);
	}
}

static int wait_for_write(struct spill *spill)
{
	thread_pool_wait(spill->pool, &spill->task);
	if (!spill->error)
		return 0;
	return set_error(spill->error,
			 "cannot write a temporary file: %s; set TMPDIR to a directory with more space",
			 strerror(spill->error));
}

static int flush_current(struct spill *spill)
{
	struct spill_buffer filled = spill->current;

	if (!filled.count)
		return 0;
	if (wait_for_write(spill) ||
	    reserve_array(spill->runs, spill->run_capacity, spill->run_count + 1))
		return -1;
	spill->current = spill->full;
	spill->current.count = 0;
	spill->full = filled;
	thread_pool_submit(spill->pool, &spill->task);
	return 0;
}

static int open_spill_file(void)
{
	FILE *file = open_temporary_file();
	int fd = file ? fcntl(fileno(file), F_DUPFD_CLOEXEC, 0) :
			memfd_create("memhop", MFD_CLOEXEC);

	if (fd < 0)
		store_error(errno, "cannot create a temporary file: %m");
	if (file)
		fclose(file);
	return fd;
}

static bool allocate_buffer(struct spill_buffer *buffer)
{
	buffer->records = advise_huge_pages(alloc_zeroed(RUN_WORDS, sizeof(uint64_t)));
	buffer->partitions = alloc_zeroed(RUN_RECORDS, sizeof(*buffer->partitions));
	return buffer->records && buffer->partitions;
}

static void free_buffer(struct spill_buffer *buffer)
{
	free(buffer->records);
	free(buffer->partitions);
	*buffer = (struct spill_buffer){ 0 };
}

struct spill *spill_open(struct thread_pool *pool)
{
	struct spill *spill = alloc_zeroed(1, sizeof(*spill));

	if (!spill)
		return NULL;
	spill->task = (struct pool_task){ .run = write_run, .is_long = true };
	spill->pool = pool;
	spill->fd = open_spill_file();
	spill->packed = advise_huge_pages(alloc_zeroed(RUN_WORDS + SPILL_PARTITIONS, PADDING));
	if (spill->fd >= 0 && spill->packed && allocate_buffer(&spill->current) &&
	    allocate_buffer(&spill->full))
		return spill;
	spill_close(spill);
	return NULL;
}

static void free_buffers(struct spill *spill)
{
	free_buffer(&spill->current);
	free_buffer(&spill->full);
	free(spill->packed);
	spill->packed = NULL;
}

void spill_close(struct spill *spill)
{
	if (!spill)
		return;
	thread_pool_wait(spill->pool, &spill->task);
	free_buffers(spill);
	free(spill->runs);
	if (spill->fd >= 0)
		close(spill->fd);
	free(spill);
}

int spill_append(struct spill *spill, size_t count, unsigned int record_words,
		 struct spill_slots *slots)
{
	struct spill_buffer *buffer = &spill->current;
	size_t capacity = MIN(RUN_WORDS / record_words, RUN_RECORDS);

	if ((buffer->count + count > capacity || record_words != buffer->record_words) &&
	    flush_current(spill))
		return -1;
	buffer->record_words = record_words;
	slots->records = buffer->records + buffer->count * record_words;
	slots->partitions = buffer->partitions + buffer->count;
	buffer->count += count;
	return 0;
}

int spill_finish(struct spill *spill)
{
	if (flush_current(spill) || wait_for_write(spill))
		return -1;
	free_buffers(spill);
	return 0;
}

static void unpack_records(const struct spill_run *run, const char *restrict packed, size_t count,
			   uint64_t *restrict records)
{
	size_t record_size = run->record_size, word_count = run->record_words;

	for (size_t word = 0; word < word_count; word++) {
		const struct word_format format = run->formats[word];

#pragma GCC unroll 4
		for (size_t i = 0; i < count; i++) {
			uint64_t value;

			memcpy(&value, packed + i * record_size + format.offset, sizeof(value));
			records[i * word_count + word] =
				((value & format.mask) << format.shift) ^ format.base;
		}
	}
}

int spill_read_partition(const struct spill *spill, unsigned int partition, spill_visit_fn visit,
			 void *context)
{
	size_t buffer_words = SPILL_READ_RECORDS * SPILL_MAX_WORDS;
	uint64_t *records = alloc_zeroed(2 * buffer_words + 1, sizeof(*records));
	int result = records ? 0 : -1;

	for (size_t index = 0; !result && index < spill->run_count; index++) {
		const struct spill_run *run = &spill->runs[index];
		size_t remaining_count = run->starts[partition + 1] - run->starts[partition];
		uint64_t offset = run->file_offset + get_partition_offset(run, partition);
		char *packed = (char *)(records + buffer_words);

		while (!result && remaining_count) {
			size_t count = MIN(remaining_count, SPILL_READ_RECORDS);
			size_t size = count * run->record_size;

			if (pread(spill->fd, packed, size, (off_t)offset) != (ssize_t)size) {
				result = set_error(EIO, "cannot read a temporary file");
				break;
			}
			unpack_records(run, packed, count, records);
			result = visit(context, records, count, run->record_words);
			remaining_count -= count;
			offset += size;
		}
	}
	free(records);
	return result;
}
