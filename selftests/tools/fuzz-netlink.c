// SPDX-License-Identifier: GPL-2.0-only
/*
 * fuzz-netlink SEED COUNT: sends COUNT random requests to the module, most of them malformed or out
 * of order, from more sockets than a session accepts, and closes sockets at random. A sequence of
 * valid requests precedes every SEQUENCE_INTERVAL of them, so that each command succeeds often with
 * any SEED.
 *
 * It tracks which sockets are readers, and fails at the first reply or message that contradicts
 * this. It prints the number of requests with each outcome, as CSV.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "requests.h"

#define SOCKET_COUNT		(MEMHOP_MAX_READERS + 2)
#define SEQUENCE_INTERVAL	100	/* random requests between two valid sequences */
#define SEQUENCES_PER_SESSION	5
#define RANDOM_ELEMENT(array)	((array)[random_below(ARRAY_SIZE(array))])

static struct client {
	struct netlink link;
	bool is_reader;
} clients[SOCKET_COUNT];

static struct netlink observer;
static unsigned long request_index;

/* The numbers of requests with each outcome. */
static struct {
	unsigned long rejected, accepted[MEMHOP_CMD_GET + 1];
	unsigned long sessions, sent_when_full;
} totals;

#define CHECK(condition) do {							\
	if (!(condition))							\
		errx(1, "request %lu: assertion %s failed (last error: %s)",	\
		     request_index, #condition, get_error_message());		\
} while (0)

static uint32_t random_below(uint32_t limit)
{
	return (uint32_t)mrand48() % limit;
}

static bool is_one_in(uint32_t count)
{
	return !random_below(count);
}

/* Usually returns a limit of some attribute, or a value next to one. */
static uint32_t random_boundary_value(void)
{
	static const uint32_t limits[] = {
		0, 1, 2, 32, 48, 1000, MEMHOP_MIN_RING, MEMHOP_DEFAULT_RATE, MEMHOP_MAX_RING,
		MEMHOP_MAX_RATE, MEMHOP_MAX_PERIOD, 1U << 22, INT32_MAX, UINT32_MAX
	};
	uint32_t value;

	if (is_one_in(8))
		return mrand48();
	value = RANDOM_ELEMENT(limits);
	if (is_one_in(2))
		value += random_below(3) - 1;
	return value;
}

static void put_random_bytes(struct nlmsghdr *message, uint16_t type)
{
	uint8_t bytes[MEMHOP_MAX_CPUS / 8 + 2] = { 0 };
	size_t size = is_one_in(4) ? sizeof(bytes) - random_below(4) : random_below(13);

	for (size_t i = 0; i < size; i += 1 + random_below(size))
		bytes[i] = random_below(is_one_in(2) ? 4 : 256);
	mnl_attr_put(message, type, size, bytes);
}

static void put_event(struct nlmsghdr *message)
{
	/* L3 misses, load latency, stores, branches (which perf may treat as BTS) and offcore. */
	static const uint64_t configs[] = { L3_MISSES, 0x01cd, 0x02cd, 0x00c4, 0x01b7, 0 };
	struct nlattr *nest = mnl_attr_nest_start(message, MEMHOP_A_EVENT);
	uint64_t config = RANDOM_ELEMENT(configs);

	if (is_one_in(8)) {
		config = random_boundary_value();
		config *= random_boundary_value();
	}
	if (!is_one_in(16))
		mnl_attr_put_u64(message, MEMHOP_A_EVENT_CONFIG, config);
	while (is_one_in(2)) {
		uint16_t type = random_below(MEMHOP_A_EVENT_MAX + 2);

		if (is_one_in(8))
			put_random_bytes(message, type);
		else if (type <= MEMHOP_A_EVENT_CONFIG1)
			mnl_attr_put_u64(message, type, random_boundary_value());
		else if (type <= MEMHOP_A_EVENT_LATENCY_SHIFT)
			mnl_attr_put_u32(message, type, random_boundary_value());
		else
			mnl_attr_put(message, type, 0, "");
	}
	mnl_attr_nest_end(message, nest);
}

static void put_attribute(struct nlmsghdr *message, uint16_t type)
{
	if (is_one_in(8))
		put_random_bytes(message, is_one_in(4) ? random_below(1 << 16) : type);
	else if (type == MEMHOP_A_EVENT)
		put_event(message);
	else if (type == MEMHOP_A_CPUS)
		mnl_attr_put_u8(message, type, random_below(5));
	else if (type == MEMHOP_A_CGROUP)
		mnl_attr_put_u64(message, type, is_one_in(2) ? 1 : random_boundary_value());
	else if (type == MEMHOP_A_INTERRUPT || type == MEMHOP_A_KERNEL ||
		 (type >= MEMHOP_A_ROWS && type <= MEMHOP_A_COALESCE))
		mnl_attr_put(message, type, 0, "");
	else if (type == MEMHOP_A_PID && is_one_in(2))
		mnl_attr_put_u32(message, type, 1);
	else
		mnl_attr_put_u32(message, type, random_boundary_value());
}

/* Keeps the netlink header valid, since otherwise the request would not reach the family. */
static void corrupt_message(struct nlmsghdr *message)
{
	uint8_t *payload = mnl_nlmsg_get_payload(message);
	size_t size = mnl_nlmsg_get_payload_len(message);

	if (is_one_in(4))
		message->nlmsg_len -= random_below(size + 1);
	else if (is_one_in(8))
		message->nlmsg_flags |= random_below(1 << 16);
	else
		for (uint32_t count = 1 + random_below(4); count; count--)
			payload[random_below(size)] ^= is_one_in(2) ? 1U << random_below(8) :
								      random_below(256);
}

/* An accepted request costs as much as a thousand rejected ones, so few are left well-formed. */
static struct nlmsghdr *create_random_request(struct netlink *link)
{
	int command = is_one_in(2) ? MEMHOP_CMD_START : (int)random_below(MEMHOP_CMD_GET + 2);
	uint16_t last_type = command == MEMHOP_CMD_TUNE ? MEMHOP_A_BUDGET : MEMHOP_A_KERNEL;
	bool is_start = command == MEMHOP_CMD_START;
	bool is_well_formed = is_one_in(is_start ? 30 : 6);
	uint32_t attribute_count = 2 + random_below(8);
	struct nlmsghdr *message;

	/* Readers of L3_MISSES can join each other. Random events exercise perf's validation. */
	if (is_start && is_one_in(2)) {
		message = begin_start_request(link, L3_MISSES);
	} else {
		message = netlink_begin_request(link, command);
		if (is_start)
			put_event(message);
	}
	if (is_start && is_one_in(2))
		put_attribute(message,
			      MEMHOP_A_INHERIT + random_below(MEMHOP_A_CPU - MEMHOP_A_INHERIT));

	if (is_well_formed)
		attribute_count = is_one_in(2) ? 0 : random_below(3);
	for (uint32_t i = 0; i < attribute_count; i++) {
		if (is_one_in(16))
			put_attribute(message, random_below(MEMHOP_A_MAX + 2));
		else
			put_attribute(message, MEMHOP_A_PERIOD + random_below(last_type - 1));
	}
	if (!is_well_formed && is_one_in(2))
		corrupt_message(message);
	return message;
}

static int count_reader_clients(void)
{
	int count = 0;

	for (int i = 0; i < SOCKET_COUNT; i++)
		count += clients[i].is_reader;
	return count;
}

static void reopen_client(struct client *client)
{
	netlink_close(&client->link);
	client->is_reader = false;
	CHECK(!netlink_open(&client->link));
}

static void reopen_all_clients(void)
{
	for (int i = 0; i < SOCKET_COUNT; i++)
		reopen_client(&clients[i]);
	CHECK(count_readers(&observer) == 0);
}

/*
 * Returns 0 or the errno value of the acknowledgment. Sets a bit of @received_commands for the
 * command of each message that precedes it.
 */
static int receive_ack(struct netlink *link, unsigned int *received_commands)
{
	for (;;) {
		const struct nlmsghdr *message = netlink_receive(link);

		CHECK(message);
		if (message->nlmsg_type == NLMSG_ERROR)
			return netlink_check_error(message) ? errno : 0;
		CHECK(message->nlmsg_type == link->family &&
		      !(*received_commands & 1U << MEMHOP_CMD_END));
		*received_commands |= 1U << get_message_command(message);
	}
}

static bool has_command(unsigned int commands, int command)
{
	return commands & 1U << command;
}

static void count_outcome(int accepted_command)
{
	CHECK(accepted_command <= MEMHOP_CMD_STOP || accepted_command == MEMHOP_CMD_GET);
	if (accepted_command)
		totals.accepted[accepted_command]++;
	else
		totals.rejected++;
	if (accepted_command == MEMHOP_CMD_START && count_reader_clients() == 1)
		totals.sessions++;
	if (count_reader_clients() == MEMHOP_MAX_READERS)
		totals.sent_when_full++;
}

/* Sends @message, checks the response, and returns true if the module has accepted it. */
static bool send_request(struct client *client, struct nlmsghdr *message)
{
	unsigned int received_commands = 0;
	int command = get_message_command(message), error;

	message->nlmsg_flags |= NLM_F_ACK;
	CHECK(mnl_socket_sendto(client->link.socket, message, message->nlmsg_len) > 0);
	error = receive_ack(&client->link, &received_commands);
	if (error)
		command = 0;
	/* Netlink itself rejects truncated requests and unknown commands without an extack. */
	CHECK(!error || error == EINVAL || error == EOPNOTSUPP ||
	      strcmp(get_error_message(), strerror(error)) != 0);

	if (command == MEMHOP_CMD_START) {
		CHECK(!client->is_reader && count_reader_clients() < MEMHOP_MAX_READERS);
		client->is_reader = true;
	}
	CHECK(has_command(received_commands, MEMHOP_CMD_GET) == (command == MEMHOP_CMD_GET));
	CHECK(has_command(received_commands, MEMHOP_CMD_END) == (command == MEMHOP_CMD_STOP));
	CHECK(client->is_reader || !(received_commands & ~(1U << MEMHOP_CMD_GET)));
	CHECK(!command || count_reader_clients());
	if (command == MEMHOP_CMD_STOP)
		client->is_reader = false;
	if (command)
		CHECK(count_readers(&observer) == count_reader_clients());
	count_outcome(command);
	return command != 0;
}

/* There must be such a client. */
static struct client *select_client(bool is_reader)
{
	struct client *client;

	do
		client = &RANDOM_ELEMENT(clients);
	while (client->is_reader != is_reader);
	return client;
}

/* Sends a well-formed @command: START from a client that is not a reader, others from a reader. */
static bool send_valid_request(enum memhop_cmd command)
{
	struct client *client = select_client(command != MEMHOP_CMD_START);
	struct nlmsghdr *message;

	if (command == MEMHOP_CMD_START)
		message = begin_start_request(&client->link, L3_MISSES);
	else
		message = netlink_begin_request(&client->link, command);
	if (command == MEMHOP_CMD_TUNE)
		mnl_attr_put_u32(message, MEMHOP_A_BUDGET, MEMHOP_DEFAULT_BUDGET);
	return send_request(client, message);
}

/*
 * Joins, tunes, queries and leaves a session, whichever state the random requests have left.
 * Of every SEQUENCES_PER_SESSION calls, the last two leave the session full and ended, so that
 * the random requests also run in those states.
 */
static void send_valid_sequence(unsigned long sequence_index)
{
	unsigned long phase = sequence_index % SEQUENCES_PER_SESSION;

	/* The running session may be full, or have random events. */
	if (!count_reader_clients() || !send_valid_request(MEMHOP_CMD_START)) {
		reopen_all_clients();
		CHECK(send_valid_request(MEMHOP_CMD_START));
		CHECK(send_valid_request(MEMHOP_CMD_START));
	}
	CHECK(send_valid_request(MEMHOP_CMD_TUNE));
	CHECK(send_valid_request(MEMHOP_CMD_GET));
	CHECK(send_valid_request(MEMHOP_CMD_STOP));

	if (phase == SEQUENCES_PER_SESSION - 2)
		while (send_valid_request(MEMHOP_CMD_START))
			;
	if (phase == SEQUENCES_PER_SESSION - 1)
		reopen_all_clients();
}

int main(int argc, char **argv)
{
	unsigned long request_count;

	if (argc != 3)
		errx(2, "usage: fuzz-netlink SEED COUNT");
	srand48(strtol(argv[1], NULL, 0));
	request_count = strtoul(argv[2], NULL, 0);
	CHECK(!netlink_open(&observer));
	reopen_all_clients();

	for (request_index = 0; request_index < request_count; request_index++) {
		struct client *client = &RANDOM_ELEMENT(clients);

		if (request_index % SEQUENCE_INTERVAL == 0) {
			send_valid_sequence(request_index / SEQUENCE_INTERVAL);
		} else if (is_one_in(200)) {
			reopen_client(&RANDOM_ELEMENT(clients));
			CHECK(count_readers(&observer) == count_reader_clients());
		}
		send_request(client, create_random_request(&client->link));
	}
	printf("refused,sessions,joins,tunes,stops,gets,sent_when_full\n%lu,%lu,%lu,%lu,%lu,%lu,%lu\n",
	       totals.rejected, totals.sessions,
	       totals.accepted[MEMHOP_CMD_START] - totals.sessions,
	       totals.accepted[MEMHOP_CMD_TUNE], totals.accepted[MEMHOP_CMD_STOP],
	       totals.accepted[MEMHOP_CMD_GET], totals.sent_when_full);
	return 0;
}
