// SPDX-License-Identifier: GPL-2.0-only
/*
 * replay [-z] SOURCE CPUS SAMPLES TARGET
 *
 * Repeats the samples of the recording SOURCE until there are SAMPLES, as the messages that the
 * module would send from CPUS CPUs at the default rate. The controller's decoder and writer write
 * them to TARGET. This file replaces live/netlink.c. Prints the elapsed seconds.
 * With REPLAY_RECORD_SIZE set, task records claim that size.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/genetlink.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/generation.h"
#include "live/live.h"
#include "live/netlink.h"
#include "recording/open.h"
#include "recording/writer.h"

#define FAMILY		100
#define PID		1000
#define RUN_ROWS	16	/* of one tick */
#define MESSAGE_RUNS	47
#define ROUND_SAMPLES	(MEMHOP_DEFAULT_RATE / 4)
#define SAMPLE_NS	(NS_PER_SECOND / MEMHOP_DEFAULT_RATE)

static struct sideband_list mappings;
static struct memhop_row *source;
static size_t source_count, source_capacity, source_index;
static struct memhop_cpu_state states[MEMHOP_MAX_CPUS];
static unsigned int cpu_count, cpu, round_sample_count, task_size;
static uint64_t remaining_count, round_start_ns = NS_PER_SECOND;

int netlink_open(struct netlink *link)
{
	link->family = FAMILY;
	return 0;
}

void netlink_close(struct netlink *link)
{
}

struct nlmsghdr *netlink_begin_request(struct netlink *link, enum memhop_cmd command)
{
	struct nlmsghdr *message = mnl_nlmsg_put_header(link->buffer);

	message->nlmsg_type = FAMILY;
	((struct genlmsghdr *)mnl_nlmsg_put_extra_header(message, GENL_HDRLEN))->cmd = command;
	return message;
}

int netlink_send(struct netlink *link)
{
	return 0;
}

int netlink_check_error(const struct nlmsghdr *message)
{
	return 0;
}

/* Appends a run to the last attribute of @message. */
static void put_run(struct nlmsghdr *message)
{
	size_t count = MIN(remaining_count, MIN(RUN_ROWS, ROUND_SAMPLES - round_sample_count));
	struct memhop_run *run = mnl_nlmsg_get_payload_tail(message);
	struct memhop_row *rows = (void *)(run + 1);
	uint32_t previous_offset = 0;

	*run = (struct memhop_run){
		.header = { MEMHOP_RECORD_RUN, sizeof(*run), count * sizeof(*rows) },
		.time = round_start_ns + round_sample_count * SAMPLE_NS,
	};
	for (size_t i = 0; i < count; i++) {
		uint32_t offset = i * SAMPLE_NS + source[source_index].time_delta;

		rows[i] = source[source_index++];
		rows[i].time_delta = offset - previous_offset;
		previous_offset = offset;
		if (source_index == source_count)
			source_index = 0;
	}
	message->nlmsg_len += sizeof(*run) + run->header.tail_size;
	round_sample_count += count;
	remaining_count -= count;
	states[cpu].counts[MEMHOP_DELIVERED] += count;
}

static bool is_cpu_finished(void)
{
	return round_sample_count == ROUND_SAMPLES || !remaining_count;
}

static void put_records(struct nlmsghdr *message)
{
	struct nlattr *records = mnl_nlmsg_get_payload_tail(message);

	mnl_attr_put(message, MEMHOP_A_RECORDS, sizeof(struct memhop_task), &(struct memhop_task){
		.type = MEMHOP_RECORD_TASK, .size = task_size, .cpu = cpu,
		.pid = PID, .tid = PID + cpu, .process = "replay", .thread = "replay",
	});
	for (size_t i = 0; i < MESSAGE_RUNS && !is_cpu_finished(); i++)
		put_run(message);
	mnl_attr_nest_end(message, records);
	mnl_attr_put_u32(message, MEMHOP_A_CPU, cpu);
	if (is_cpu_finished()) {
		states[cpu].cpu = cpu;
		mnl_attr_put(message, MEMHOP_A_STATE, sizeof(*states), &states[cpu++]);
		round_sample_count = 0;
	}
}

const struct nlmsghdr *netlink_receive(struct netlink *link)
{
	struct nlmsghdr *message = (void *)link->buffer;

	if (!remaining_count) {
		mnl_attr_put_u32(netlink_begin_request(link, MEMHOP_CMD_END), MEMHOP_A_END,
				 MEMHOP_END_STOPPED);
	} else if (cpu < cpu_count) {
		put_records(netlink_begin_request(link, MEMHOP_CMD_RECORDS));
	} else {
		cpu = 0;
		round_start_ns += ROUND_SAMPLES * SAMPLE_NS;
		mnl_attr_put_u64(netlink_begin_request(link, MEMHOP_CMD_ROUND), MEMHOP_A_TIME,
				 round_start_ns);
	}
	return message;
}

/* The replay has one process, which has all of the source's mappings from the start. */
static void add_mapping(const struct sideband_record *mapping)
{
	struct sideband_record *copy = sideband_list_add_copy(&mappings, mapping);

	if (!copy)
		errx(1, "%s", get_error_message());
	copy->pid = PID;
	copy->time = 0;
}

static json_t *read_source_recording(const char *path)
{
	struct stream *stream = stream_open(path, &xeon_model_ops);
	json_t *metadata;

	while (stream && stream_next(stream) > STREAM_END) {
		const struct sideband_record *record;

		if (reserve_array(source, source_capacity, source_count + stream->count))
			break;
		for_each_sideband(record, &stream->sideband)
			if (record->kind == SIDEBAND_MMAP)
				add_mapping(record);
		for (const struct sample *sample = stream->samples;
		     sample < stream->samples + stream->count; sample++)
			source[source_count++] = (struct memhop_row){
				.ip = sample->ip,
				.addr = sample->addr,
				.page = sample_encode_page(sample),
				.time_delta = sample->time % SAMPLE_NS,	/* within its interval */
				.period = sample->period,
				.latency = sample->latency,
				.source_code = sample->source & SOURCE_LEVEL,
			};
	}
	if (!stream || !source_count)
		errx(1, "%s: no samples: %s", path, get_error_message());
	metadata = json_incref(stream->metadata);
	stream_close(stream);
	return metadata;
}

int main(int argc, char **argv)
{
	static const uint8_t identity_sources[SOURCE_CODES] = {
		0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11
	};
	static const struct request request = {
		.events.list[0].sources = identity_sources, .decoding = DECODE_NOTHING,
	};
	bool compress = argc > 1 && !strcmp(argv[1], "-z");
	enum stream_step step;
	struct stream *stream;
	struct recording_writer *writer;
	uint64_t start_ns;

	argv += compress;
	if (argc - compress != 5)
		errx(2, "usage: replay [-z] SOURCE CPUS SAMPLES TARGET");
	cpu_count = MIN(strtoul(argv[2], NULL, 10), MEMHOP_MAX_CPUS);
	remaining_count = strtoull(argv[3], NULL, 10);
	task_size = strtoul(getenv("REPLAY_RECORD_SIZE") ?: "64", NULL, 10);
	stream = live_start(&request);
	if (!stream)
		errx(1, "%s", get_error_message());
	stream->metadata = read_source_recording(argv[1]);
	json_object_set_new(stream->metadata, "start_ns", json_integer((json_int_t)round_start_ns));
	writer = recording_writer_open(open(argv[4], O_WRONLY | O_CREAT | O_TRUNC, 0600), stream,
				       compress);
	stream->sideband = mappings;
	if (!writer || recording_writer_add_step(writer, STREAM_WAIT))
		errx(1, "%s", get_error_message());
	recording_writer_set_spans(writer, live_get_spans(stream));

	start_ns = now_ns();
	do {
		step = stream_next_unclassified(stream);
		if (step != STREAM_ERROR && recording_writer_add_step(writer, step))
			step = STREAM_ERROR;
	} while (step > STREAM_END);
	if (step == STREAM_END)
		printf("%f\n", (double)(now_ns() - start_ns) / NS_PER_SECOND);
	else
		warnx("%s", get_error_message());
	recording_writer_close(writer);
	stream_close(stream);
	return step != STREAM_END;
}
