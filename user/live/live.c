// SPDX-License-Identifier: LGPL-2.1-or-later
#include <errno.h>
#include <linux/genetlink.h>
#include <stdlib.h>
#include <string.h>

#include "live/live.h"
#include "live/netlink.h"

struct live {
	struct stream stream;
	struct record_parser parser;
	enum sample_decoding decoding;
	unsigned int cpu_limit;		/* above the CPU of every message so far */
	bool is_stopped;
	struct netlink link;
};

static int decode_attribute(struct live *live, const struct nlattr *attr)
{
	struct stream *stream = &live->stream;

	switch (mnl_attr_get_type(attr)) {
	case MEMHOP_A_RECORDS:
		live->parser.position = mnl_attr_get_payload(attr);
		live->parser.end = live->parser.position + mnl_attr_get_payload_len(attr);
		return 0;
	case MEMHOP_A_CPU:
		if (mnl_attr_validate(attr, MNL_TYPE_U32))
			return report_malformed_message();
		live->parser.spans.cpu = mnl_attr_get_u32(attr) % MEMHOP_MAX_CPUS;
		live->cpu_limit = MAX(live->cpu_limit, live->parser.spans.cpu + 1);
		return 0;
	case MEMHOP_A_STATE:
		return stream_set_cpu_state(stream, mnl_attr_get_payload(attr),
					    mnl_attr_get_payload_len(attr));
	case MEMHOP_A_TIME:
		if (mnl_attr_validate(attr, MNL_TYPE_U64))
			return report_malformed_message();
		stream->watermark_ns = mnl_attr_get_u64(attr);
		return 0;
	case MEMHOP_A_END:
		if (mnl_attr_validate(attr, MNL_TYPE_U32))
			return report_malformed_message();
		stream->end = mnl_attr_get_u32(attr);
		stream->watermark_ns = now_ns();
		return 0;
	default:
		return 0;
	}
}

static void decode_spans(struct live *live)
{
	struct stream *stream = &live->stream;

	if (live->decoding == DECODE_SAMPLES)
		row_spans_decode(&live->parser.spans, stream->samples);
	else if (live->decoding == DECODE_SUMS)
		stream->count = row_spans_decode_sums(&live->parser.spans, stream->samples);
}

static enum stream_step read_next_step(struct stream *stream)
{
	struct live *live = (struct live *)stream;

	while (!stream->end) {
		const struct genlmsghdr *header;
		const struct nlmsghdr *message;
		const struct nlattr *attr;

		if (record_parser_read_spans(&live->parser, stream))
			return STREAM_ERROR;
		if (stream->count) {
			decode_spans(live);
			return STREAM_SAMPLES;
		}

		message = netlink_receive(&live->link);
		if (!message)
			return errno == EAGAIN ? STREAM_WAIT : STREAM_ERROR;
		if (netlink_check_error(message))
			return STREAM_ERROR;
		if (message->nlmsg_type != live->link.family)
			continue;

		mnl_attr_for_each(attr, message, GENL_HDRLEN)
			if (decode_attribute(live, attr))
				return STREAM_ERROR;
		header = mnl_nlmsg_get_payload(message);
		if (header->cmd == MEMHOP_CMD_ROUND)
			return STREAM_ROUND;
	}
	return STREAM_END;
}

static void close_stream(struct stream *stream)
{
	netlink_close(&((struct live *)stream)->link);
}

static const struct stream_ops live_stream_ops = { .next = read_next_step, .close = close_stream };

static void put_u32_if_set(struct nlmsghdr *message, enum memhop_attr type, uint32_t value)
{
	if (value)
		mnl_attr_put_u32(message, type, value);
}

static void put_tuning(struct nlmsghdr *message, const struct tuning *tuning)
{
	put_u32_if_set(message, MEMHOP_A_PERIOD, tuning->period);
	put_u32_if_set(message, MEMHOP_A_RATE, tuning->rate);
	put_u32_if_set(message, MEMHOP_A_BUDGET, tuning->budget);
}

static void put_event(struct nlmsghdr *message, const struct event *event)
{
	struct nlattr *nest = mnl_attr_nest_start(message, MEMHOP_A_EVENT);

	mnl_attr_put_u64(message, MEMHOP_A_EVENT_CONFIG, event->config);
	mnl_attr_put_u64(message, MEMHOP_A_EVENT_CONFIG1, event->config1);
	mnl_attr_put_u32(message, MEMHOP_A_EVENT_COUNTERS, event->counters);
	if (event->has_latency)
		mnl_attr_put_u32(message, MEMHOP_A_EVENT_LATENCY_SHIFT, event->latency_shift);
	if (event->aux)
		mnl_attr_put(message, MEMHOP_A_EVENT_AUX, 0, "");
	if (event->store)
		mnl_attr_put(message, MEMHOP_A_EVENT_OPTIONAL, 0, "");
	mnl_attr_nest_end(message, nest);
}

static void put_request(struct nlmsghdr *message, const struct request *request)
{
	const struct target *target = &request->target;

	for (unsigned int i = 0; i < request->events.count; i++)
		put_event(message, &request->events.list[i]);
	put_tuning(message, &request->tuning);
	for (unsigned int i = 0; i < target->nr_pids; i++)
		mnl_attr_put_u32(message, MEMHOP_A_PID, target->pids[i]);
	put_u32_if_set(message, MEMHOP_A_INHERIT, target->inherit);
	if (target->has_cpus)
		mnl_attr_put(message, MEMHOP_A_CPUS, sizeof(target->cpus), target->cpus);
	if (target->cgroup)
		mnl_attr_put_u64(message, MEMHOP_A_CGROUP, target->cgroup);
	put_u32_if_set(message, MEMHOP_A_RING, request->ring_size);
	if (request->interrupt)
		mnl_attr_put(message, MEMHOP_A_INTERRUPT, 0, "");
	mnl_attr_put(message, request->mappings ? MEMHOP_A_MAPPINGS : MEMHOP_A_ROWS, 0, "");
	if (request->coalesce)
		mnl_attr_put(message, MEMHOP_A_COALESCE, 0, "");
	put_u32_if_set(message, MEMHOP_A_CHARGE, request->charge);
	if (request->kernel)
		mnl_attr_put(message, MEMHOP_A_KERNEL, 0, "");
}

struct stream *live_start(const struct request *request)
{
	struct live *live = alloc_zeroed(1, sizeof(*live));
	int error;

	if (!live)
		return NULL;
	live->stream.ops = &live_stream_ops;
	live->decoding = request->decoding;
	record_parser_init(&live->parser, &request->events);
	if (!stream_init(&live->stream) && !netlink_open(&live->link)) {
		put_request(netlink_begin_request(&live->link, MEMHOP_CMD_START), request);
		if (!netlink_send(&live->link))
			return &live->stream;
	}
	error = errno;
	stream_close(&live->stream);
	errno = error;
	return NULL;
}

int live_get_fd(struct stream *stream)
{
	return mnl_socket_get_fd(((struct live *)stream)->link.socket);
}

void live_set_mapping_handler(struct stream *stream, struct mapping_handler *handler)
{
	((struct live *)stream)->parser.handler = handler;
}

const struct row_spans *live_get_spans(const struct stream *stream)
{
	return &((const struct live *)stream)->parser.spans;
}

bool live_has_buffered_records(const struct stream *stream)
{
	return record_parser_has_input(&((const struct live *)stream)->parser);
}

void live_stop(struct stream *stream)
{
	struct live *live = (struct live *)stream;

	if (live->is_stopped || stream->end)
		return;
	live->is_stopped = true;
	netlink_begin_request(&live->link, MEMHOP_CMD_STOP);
	/* This fails if the module has just been unloaded, but then the end is in the socket. */
	netlink_send(&live->link);
}

int live_check_end(const struct stream *stream)
{
	if (stream->end == MEMHOP_END_UNLOADED)
		return set_error(ENODEV, "the module was unloaded, which ended the session early");
	return 0;
}

int live_drain(struct stream *stream, step_reader_fn read_step, step_handler_fn handler,
	       void *context)
{
	enum stream_step step;

	live_stop(stream);
	do {
		step = read_step(stream);
		if (step == STREAM_ERROR || (handler && handler(context, step)))
			return -1;
		if (step == STREAM_WAIT)
			return set_error(EPROTO, "the module did not end the session");
	} while (step != STREAM_END);
	return live_check_end(stream);
}

int live_prune_tasks(struct stream *stream)
{
	struct live *live = (struct live *)stream;
	struct hashmap old_tasks = stream->tasks;

	hashmap_init(&stream->tasks, sizeof(struct task), 0);
	if (hashmap_reserve(&stream->tasks, MIN(old_tasks.count, MEMHOP_MAX_CPUS + 1))) {
		hashmap_free(&stream->tasks);
		stream->tasks = old_tasks;
		return -1;
	}
	hashmap_intern(&stream->tasks, hashmap_key_at(&old_tasks, 0));
	for (size_t cpu = 0; cpu < live->cpu_limit; cpu++) {
		uint32_t *index = &live->parser.task_by_cpu[cpu];

		if (*index)
			*index = hashmap_intern(&stream->tasks, hashmap_key_at(&old_tasks, *index));
	}
	hashmap_free(&old_tasks);
	return 0;
}

int live_tune(const struct tuning *tuning)
{
	struct netlink link;
	int result;

	if (netlink_open(&link))
		return -1;
	put_tuning(netlink_begin_request(&link, MEMHOP_CMD_TUNE), tuning);
	result = netlink_send(&link);
	netlink_close(&link);
	return result;
}

static int decode_session_info(struct session_info *info, const struct nlmsghdr *reply)
{
	const struct nlattr *attr;

	*info = (struct session_info){ 0 };
	if (!reply)
		return report_malformed_message();
	mnl_attr_for_each(attr, reply, GENL_HDRLEN) {
		int type = mnl_attr_get_type(attr);

		if (type == MEMHOP_A_PERIOD)
			info->tuning.period = mnl_attr_get_u32(attr);
		else if (type == MEMHOP_A_RATE)
			info->tuning.rate = mnl_attr_get_u32(attr);
		else if (type == MEMHOP_A_BUDGET)
			info->tuning.budget = mnl_attr_get_u32(attr);
		else if (type == MEMHOP_A_PID && info->nr_readers < MEMHOP_MAX_READERS)
			info->reader_pids[info->nr_readers++] = mnl_attr_get_u32(attr);
	}
	return 0;
}

int live_get_session_info(struct session_info *info)
{
	struct netlink link;
	int result;

	if (netlink_open(&link))
		return -1;
	netlink_begin_request(&link, MEMHOP_CMD_GET);
	result = netlink_send(&link);
	if (!result)
		result = decode_session_info(info, netlink_receive(&link));
	netlink_close(&link);
	return result;
}
