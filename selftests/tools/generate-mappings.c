// SPDX-License-Identifier: GPL-2.0-only
/*
 * generate-mappings KIND COUNT ROUND_SIZE FILE
 *
 * Writes a recording of one process that creates COUNT mappings or allocations at scattered
 * addresses, and samples each once. A round ends after every ROUND_SIZE of them. KIND is one of:
 *
 *   anonymous   anonymous mappings, as the module reports them
 *   file        shared mappings of 1,000 files, likewise
 *   timed       anonymous mappings with timestamps, as in a perf.data
 *   allocs      blocks from 100 call stacks of 12 frames, which are never freed
 *   churn       such blocks, of which each is freed 1,000 allocations later
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "recording/writer.h"

#define PID		1000
#define DATA_START	0x100000000000ULL
#define CODE_START	0x400000ULL
#define SLOT_SIZE	(64 << 10)
#define SLOT_BITS	24
#define STEP_NS		1000
#define FILE_COUNT	1000
#define STACK_COUNT	100
#define BLOCK_LIFETIME	1000

enum kind { KIND_ANONYMOUS, KIND_FILE, KIND_TIMED, KIND_ALLOCS, KIND_CHURN, KIND_COUNT };

static const char *const kind_names[KIND_COUNT] = {
	"anonymous", "file", "timed", "allocs", "churn",
};

static struct stream stream;
static struct recording_writer *writer;

static void exit_on_failure(bool has_failed)
{
	if (has_failed)
		errx(1, "%s", get_error_message());
}

static void write_step(enum stream_step step)
{
	exit_on_failure(recording_writer_add_step(writer, step));
	stream.count = 0;
	stream.sideband.size = 0;
}

/* An odd multiplier permutes the slots. */
static uint64_t get_start(uint64_t index)
{
	return DATA_START + index * 0x9e3779 % (1 << SLOT_BITS) * SLOT_SIZE;
}

static uint64_t get_time(uint64_t index)
{
	return NS_PER_SECOND + index * STEP_NS;
}

static void add_record(enum kind kind, uint64_t index)
{
	struct sideband_record record = {
		.kind = kind == KIND_TIMED ? SIDEBAND_MMAP : SIDEBAND_OBSERVED,
		.memory = MEMORY_ANONYMOUS, .flags = MAPS_READ | MAPS_WRITE, .pid = PID,
		.time = get_time(index), .start = get_start(index),
		.end = get_start(index) + BASE_PAGE_SIZE * (4 + index % 11),
	};
	uint64_t frames[MAX_FRAMES];
	char name[64] = "";

	if (kind >= KIND_ALLOCS) {
		record.kind = SIDEBAND_ALLOC;
		record.memory = MEMORY_HEAP;
		for (size_t i = 0; i < MAX_FRAMES; i++)
			frames[i] = CODE_START + 256 * i + index % STACK_COUNT + 1;
		exit_on_failure(!sideband_list_add(&stream.sideband, &record, frames,
						   sizeof(frames)));
		return;
	}
	if (kind == KIND_FILE) {
		record.memory = MEMORY_FILE;
		record.flags |= MAPS_SHARED;
		record.inode = 1 + index % FILE_COUNT;
		record.offset = index / FILE_COUNT * SLOT_SIZE;
		snprintf(name, sizeof(name), "/var/lib/database/segment-%lu", record.inode);
	}
	exit_on_failure(!sideband_list_add_named(&stream.sideband, &record, name, sizeof(name)));
}

static void free_old_block(uint64_t index)
{
	const struct sideband_record record = {
		.kind = SIDEBAND_FREE, .pid = PID, .time = get_time(index),
		.start = get_start(index - BLOCK_LIFETIME),
	};

	exit_on_failure(!sideband_list_add(&stream.sideband, &record, NULL, 0));
}

/* As in a real recording, the side-band records of a round precede its samples. */
static void write_round(enum kind kind, uint64_t first, uint64_t end, uint32_t task)
{
	struct memhop_cpu_state state = { 0 };

	for (uint64_t index = first; index < end; index++) {
		if (kind == KIND_CHURN && index >= BLOCK_LIFETIME)
			free_old_block(index);
		add_record(kind, index);
		write_step(STREAM_SAMPLES);
	}
	for (uint64_t index = first; index < end; index++) {
		stream.samples[stream.count++] = (struct sample){
			.time = get_time(index) + STEP_NS / 2, .ip = CODE_START,
			.addr = get_start(index), .phys = (index + 1) * BASE_PAGE_SIZE,
			.page_node = (int16_t)(index >> 14 & 1), .page_shift = 12, .period = 1000,
			.source = LEVEL_REMOTE_DRAM, .task = task,
		};
		write_step(STREAM_SAMPLES);
	}
	state.counts[MEMHOP_DELIVERED] = end;
	exit_on_failure(stream_set_cpu_state(&stream, &state, sizeof(state)));
	stream.watermark_ns = get_time(end);
	write_step(STREAM_ROUND);
}

int main(int argc, char **argv)
{
	const struct task task = { .pid = PID, .tid = PID, .process = "app", .thread = "app" };
	const struct sideband_record code = {
		.kind = SIDEBAND_MMAP, .memory = MEMORY_FILE, .flags = MAPS_READ | MAPS_EXEC,
		.pid = PID, .start = CODE_START, .end = 2 * CODE_START, .inode = UINT32_MAX,
	};
	uint64_t count, round_size;
	enum kind kind = 0;
	int64_t task_index;
	int fd;

	while (argc == 5 && kind < KIND_COUNT && strcmp(argv[1], kind_names[kind]) != 0)
		kind++;
	if (argc != 5 || kind == KIND_COUNT)
		errx(2, "usage: generate-mappings anonymous|file|timed|allocs|churn COUNT ROUND_SIZE FILE");
	count = strtoull(argv[2], NULL, 0);
	round_size = strtoull(argv[3], NULL, 0) ?: count;
	fd = open(argv[4], O_WRONLY | O_CREAT | O_TRUNC, 0600);
	if (fd < 0 || stream_init(&stream))
		err(1, "%s", argv[4]);
	stream.metadata = json_pack("{s:s, s:s, s:I, s:b, s:[{s:i}, {s:i}]}", "mode", "dram",
				    "generation", "Synthetic", "start_ns", (json_int_t)get_time(0),
				    "allocs", kind >= KIND_ALLOCS, "nodes", "id", 0, "id", 1);
	writer = recording_writer_open(fd, &stream, false);
	task_index = hashmap_intern(&stream.tasks, &task);
	exit_on_failure(!writer || task_index < 0 ||
			!sideband_list_add_named(&stream.sideband, &code, "/app", SIZE_MAX));
	for (uint64_t first = 0; first < count; first += round_size)
		write_round(kind, first, MIN(first + round_size, count), task_index);
	stream.end = MEMHOP_END_STOPPED;
	write_step(STREAM_END);
	recording_writer_close(writer);
	return 0;
}
