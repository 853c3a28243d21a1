// SPDX-License-Identifier: GPL-2.0-only
/*
 * generate-recording [-z] uniform|skewed|shared SAMPLES FILE
 *
 * Writes a deterministic recording of a large server at the default rate: 512 CPUs on 8 nodes, and
 * 8 processes that access 1 TB of 4 KB pages. With "uniform" nearly every page is sampled at most
 * once, and with "skewed" pages follow Zipf's law. "shared" is uniform, in shared file mappings. A
 * tenth of the samples are stores, and 2% are HITMs. -z compresses.
 */
#include <err.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "recording/writer.h"

#define CPU_COUNT		512
#define NODE_COUNT		8
#define NODE_CPUS		(CPU_COUNT / NODE_COUNT)
#define PROCESS_COUNT		8
#define PROCESS_PAGES		(1ULL << 25)
#define MAPPING_PAGES		(1ULL << 18)
#define FIRST_PID		1000
#define FIRST_TID		2000
#define DATA_START		0x7e0000000000ULL
#define CODE_START		0x400000
#define INSTRUCTION_COUNT	4096
#define ROUND_SAMPLES		(MEMHOP_DEFAULT_RATE / 4)
#define SAMPLE_NS		(NS_PER_SECOND / MEMHOP_DEFAULT_RATE)
/* Odd, so that multiplication by it permutes the pages. */
#define PAGE_STRIDE		0x9e3779b1ULL

static struct stream stream;
static struct recording_writer *writer;
static bool is_skewed, is_shared;

/* The finalizer of SplitMix64. */
static uint64_t mix_bits(uint64_t value)
{
	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
	value = (value ^ value >> 27) * 0x94d049bb133111eb;
	return value ^ value >> 31;
}

static uint64_t draw_uniform(uint64_t limit)
{
	static uint64_t state;

	state += 0x9e3779b97f4a7c15;
	return mix_bits(state) % limit;
}

/* The probability of a result is about proportional to 1 / (result + 1). */
static uint64_t draw_zipf(uint64_t limit)
{
	return (uint64_t)pow((double)limit, (double)draw_uniform(1ULL << 40) / (1ULL << 40)) - 1;
}

static void write_step(enum stream_step step)
{
	if (recording_writer_add_step(writer, step))
		errx(1, "%s", get_error_message());
	stream.count = 0;
	stream.sideband.size = 0;
}

static json_t *build_metadata(void)
{
	json_t *nodes = json_array();

	for (int node = 0; node < NODE_COUNT; node++) {
		json_t *distances = json_array(), *cpus = json_array();

		for (int cpu = node * NODE_CPUS; cpu < (node + 1) * NODE_CPUS; cpu++)
			json_array_append_new(cpus, json_integer(cpu));
		for (int other = 0; other < NODE_COUNT; other++)
			json_array_append_new(distances, json_integer(other == node ? 10 : 21));
		json_array_append_new(nodes, json_pack("{s:i, s:I, s:o, s:o}", "id", node,
						       "bytes", (json_int_t)1 << 38, "cpus", cpus,
						       "distances", distances));
	}
	return json_pack("{s:s, s:s, s:s, s:I, s:i, s:o}", "mode", "latency",
			 "generation", "Synthetic", "target", "the whole machine",
			 "start_ns", (json_int_t)NS_PER_SECOND, "rate", MEMHOP_DEFAULT_RATE,
			 "nodes", nodes);
}

static void add_mappings(uint32_t pid)
{
	struct sideband_record mapping = {
		.kind = SIDEBAND_MMAP, .pid = pid, .tid = pid, .time = 1, .inode = 1,
		.start = CODE_START, .end = CODE_START + 16 * INSTRUCTION_COUNT,
		.flags = MAPS_READ | MAPS_EXEC,
	};

	sideband_list_add_mapping(&stream.sideband, mapping, "/synthetic/server", SIZE_MAX);
	mapping.inode = is_shared ? pid : 0;
	mapping.flags = MAPS_READ | MAPS_WRITE | (is_shared ? MAPS_SHARED : 0);
	for (uint64_t page = 0; page < PROCESS_PAGES; page += MAPPING_PAGES) {
		mapping.start = DATA_START + page * BASE_PAGE_SIZE;
		mapping.end = mapping.start + MAPPING_PAGES * BASE_PAGE_SIZE;
		mapping.offset = is_shared ? page * BASE_PAGE_SIZE : 0;
		sideband_list_add_mapping(&stream.sideband, mapping,
					  is_shared ? "/synthetic/data" : "", SIZE_MAX);
	}
}

/* Each CPU runs one thread. Three quarters of a process's threads share a node. */
static unsigned int get_process_index(unsigned int cpu)
{
	return (cpu % 4 ? cpu / NODE_CPUS : cpu / 4) % PROCESS_COUNT;
}

static uint32_t intern_task(unsigned int cpu)
{
	struct task task = {
		.pid = FIRST_PID + get_process_index(cpu), .tid = FIRST_TID + cpu, .start_time = 1,
		.process = "server", .thread = "worker",
	};

	return hashmap_intern(&stream.tasks, &task);
}

static void draw_source(struct sample *sample)
{
	bool is_remote = sample->page_node != sample->cpu_node;
	unsigned int percentile = draw_uniform(100);

	if (percentile < 10) {
		sample->source = SOURCE_STORE | LEVEL_L1;
		sample->event = 1;
	} else if (percentile < 12) {
		sample->source = SOURCE_MODIFIED | (is_remote ? LEVEL_REMOTE_CACHE : LEVEL_L3);
		sample->latency = 150 + draw_zipf(600);
	} else if (percentile < 25) {
		sample->source = LEVEL_L3;
		sample->latency = 60 + draw_zipf(100);
	} else {
		sample->source = is_remote ? LEVEL_REMOTE_DRAM : LEVEL_LOCAL_DRAM;
		sample->latency = (is_remote ? 350 : 220) + draw_zipf(2000);
	}
}

/* Half of the 2 MB blocks are on the process's node, and the rest are on any node. */
static void draw_address(struct sample *sample, unsigned int process)
{
	uint64_t page = is_skewed ? draw_zipf(PROCESS_PAGES) * PAGE_STRIDE % PROCESS_PAGES :
				    draw_uniform(PROCESS_PAGES);
	uint64_t offset = is_skewed ? 8 * draw_zipf(512) : 8 * draw_uniform(512);
	uint64_t global_page = process * PROCESS_PAGES + page;
	uint64_t block_hash = mix_bits(global_page / 512);

	sample->addr = DATA_START + page * BASE_PAGE_SIZE + offset;
	sample->page_node = (int16_t)((block_hash & 1 ? process : block_hash >> 1) % NODE_COUNT);
	sample->phys = ((sample->page_node + 1ULL) * PROCESS_COUNT * PROCESS_PAGES + global_page) *
		       BASE_PAGE_SIZE + offset;
}

static void write_cpu_round(unsigned int cpu, size_t count)
{
	struct memhop_cpu_state state = { .cpu = cpu };
	uint32_t task = intern_task(cpu);

	for (size_t i = 0; i < count; i++) {
		struct sample *sample = &stream.samples[stream.count++];

		*sample = (struct sample){
			.time = stream.watermark_ns + i * SAMPLE_NS + draw_uniform(SAMPLE_NS),
			.ip = CODE_START + 16 * draw_zipf(INSTRUCTION_COUNT),
			.cpu = cpu,
			.cpu_node = (int16_t)(cpu / NODE_CPUS),
			.task = task,
			.period = 1000 + mix_bits(stream.watermark_ns + cpu) % 1000,
			.page_shift = 12,
		};
		draw_address(sample, get_process_index(cpu));
		draw_source(sample);
	}
	if (cpu < stream.nr_cpus)
		state = stream.cpus[cpu].state;
	state.counts[MEMHOP_DELIVERED] += count;
	if (stream_set_cpu_state(&stream, &state, sizeof(state)))
		errx(1, "%s", get_error_message());
	write_step(STREAM_SAMPLES);
}

int main(int argc, char **argv)
{
	bool compress = argc > 1 && !strcmp(argv[1], "-z");
	uint64_t remaining_count;
	int fd;

	argv += compress;
	if (argc - compress != 4)
		errx(2, "usage: generate-recording [-z] uniform|skewed|shared SAMPLES FILE");
	is_skewed = !strcmp(argv[1], "skewed");
	is_shared = !strcmp(argv[1], "shared");
	remaining_count = (uint64_t)strtod(argv[2], NULL);
	fd = open(argv[3], O_WRONLY | O_CREAT | O_TRUNC, 0600);
	if (fd < 0 || stream_init(&stream))
		err(1, "%s", argv[3]);
	stream.metadata = build_metadata();
	stream.watermark_ns = NS_PER_SECOND;
	writer = recording_writer_open(fd, &stream, compress);
	if (!writer)
		errx(1, "%s", get_error_message());

	for (uint32_t process = 0; process < PROCESS_COUNT; process++)
		add_mappings(FIRST_PID + process);
	while (remaining_count) {
		size_t per_cpu = MIN(howmany(remaining_count, CPU_COUNT), ROUND_SAMPLES);

		for (unsigned int cpu = 0; cpu < CPU_COUNT && remaining_count; cpu++) {
			size_t count = MIN(per_cpu, remaining_count);

			write_cpu_round(cpu, count);
			remaining_count -= count;
		}
		stream.watermark_ns += per_cpu * SAMPLE_NS;
		write_step(STREAM_ROUND);
	}
	stream.end = MEMHOP_END_STOPPED;
	write_step(STREAM_END);
	recording_writer_close(writer);
	return 0;
}
