// SPDX-License-Identifier: GPL-2.0-only
/*
 * write-recording [-z] FILE < CSV
 *
 * Writes the given samples with the controller's writer, for tests and benchmarks of the commands
 * that read recordings. -z compresses. An empty line ends a round. Names are in hexadecimal.
 *
 *   a sample             time,cpu,pid,tid,addr,phys,page_shift,cpu_node,page_node,source,
 *                        latency,period,start_time,name
 *   a side-band record   c,kind,pid,tid,time,start,end,offset,inode,flags,name
 *                        (kind is memory kind << 8 | side-band kind)
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "recording/writer.h"

static struct stream stream;
static struct recording_writer *writer;

static void write_step(enum stream_step kind)
{
	if (recording_writer_add_step(writer, kind))
		errx(1, "%s", get_error_message());
	stream.count = 0;
	stream.sideband.size = 0;
	stream.sideband_replaces = false;
}

/* Parses @count numbers, and then a hexadecimal @name of fewer than @size bytes. */
static void parse_row(char *line, uint64_t *fields, size_t count, char *name, size_t size)
{
	for (size_t i = 0; i < count; i++, line++)
		fields[i] = strtoull(line, &line, 0);
	for (size_t i = 0; i < size - 1 && line[0] > ' '; i++, line += 2)
		name[i] = (char)strtol((char[]){ line[0], line[1], 0 }, NULL, 16);
}

static void add_sideband_record(char *line)
{
	struct sideband_record record;
	char name[4096] = "";
	uint64_t fields[9];

	parse_row(line, fields, ARRAY_SIZE(fields), name, sizeof(name));
	record = (struct sideband_record){
		.kind = fields[0],
		.memory = fields[0] >> 8,
		.pid = fields[1],
		.tid = fields[2],
		.time = fields[3],
		.start = fields[4],
		.end = fields[5],
		.offset = fields[6],
		.inode = fields[7],
		.flags = fields[8],
	};
	stream.sideband_replaces |= record.kind == SIDEBAND_OBSERVED;
	if (record.kind == SIDEBAND_MMAP)
		sideband_list_add_mapping(&stream.sideband, record, name, SIZE_MAX);
	else
		sideband_list_add_named(&stream.sideband, &record, name, SIZE_MAX);
}

static void add_sample(char *line)
{
	struct sample *sample = &stream.samples[stream.count++];
	struct memhop_cpu_state state = { 0 };
	struct task task = { 0 };
	uint64_t fields[13];

	parse_row(line, fields, ARRAY_SIZE(fields), task.process, NAME_SIZE);
	memcpy(task.thread, task.process, NAME_SIZE);
	task.pid = fields[2];
	task.tid = fields[3];
	task.start_time = fields[12];

	*sample = (struct sample){
		.time = fields[0],
		.cpu = fields[1],
		.task = hashmap_intern(&stream.tasks, &task),
		.ip = 0x401000,
		.addr = fields[4],
		.phys = fields[5],
		.page_shift = fields[6],
		.cpu_node = (int16_t)fields[7],
		.page_node = (int16_t)fields[8],
		.source = fields[9],
		.latency = fields[10],
		.period = fields[11],
	};
	if (sample->cpu < stream.nr_cpus)
		state = stream.cpus[sample->cpu].state;
	state.cpu = sample->cpu;
	state.counts[MEMHOP_DELIVERED]++;
	stream_set_cpu_state(&stream, &state, sizeof(state));
}

int main(int argc, char **argv)
{
	int fd = open(argv[argc - 1], O_WRONLY | O_CREAT | O_TRUNC, 0600);
	uint64_t max_time_ns = 0;
	char line[10000];

	stream.metadata = json_pack("{s:s, s:s, s:s, s:i, s:[{s:i}, {s:i}]}", "mode",
				    getenv("RECORDING_MODE") ?: "dram", "generation", "Synthetic",
				    "target", "given samples", "start_ns", 1, "nodes", "id", 0,
				    "id", 1);
	if (getenv("RECORDING_NODES"))
		json_object_set_new(stream.metadata, "nodes",
				    json_loads(getenv("RECORDING_NODES"), 0, NULL));
	if (getenv("RECORDING_METADATA"))
		json_object_update_new(stream.metadata,
				       json_loads(getenv("RECORDING_METADATA"), 0, NULL));
	if (fd < 0 || stream_init(&stream))
		err(1, "%s", argv[argc - 1]);
	writer = recording_writer_open(fd, &stream, argc > 2);
	if (!writer)
		errx(1, "%s", get_error_message());

	while (fgets(line, sizeof(line), stdin)) {
		if (*line == 'c') {
			add_sideband_record(line + 2);
		} else if (*line != '\n') {
			add_sample(line);
			max_time_ns = MAX(max_time_ns, stream.samples[0].time);
			write_step(STREAM_SAMPLES);
		} else {
			stream.watermark_ns = max_time_ns;
			write_step(STREAM_ROUND);
		}
	}
	stream.watermark_ns = max_time_ns;
	stream.scheduling.updates = json_loads(getenv("RECORDING_SCHEDULING") ?: "[]", 0, NULL);
	stream.end = MEMHOP_END_STOPPED;
	write_step(STREAM_END);
	return 0;
}
