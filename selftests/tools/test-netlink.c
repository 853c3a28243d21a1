// SPDX-License-Identifier: GPL-2.0-only
/* Tests which netlink requests the module rejects, and its error messages. Runs in the guest. */
#include <kselftest_harness.h>
#include <sched.h>

#undef ARRAY_SIZE
#include "requests.h"

#define NOBODY_UID 65534

FIXTURE(module) {
	struct netlink link, other;
};

FIXTURE_SETUP(module)
{
	ASSERT_EQ(0, netlink_open(&self->link));
	ASSERT_EQ(0, netlink_open(&self->other));
}

FIXTURE_TEARDOWN(module)
{
	netlink_close(&self->link);
	netlink_close(&self->other);
}

static void put_event(struct nlmsghdr *message, bool aux)
{
	struct nlattr *nest = mnl_attr_nest_start(message, MEMHOP_A_EVENT);

	mnl_attr_put_u64(message, MEMHOP_A_EVENT_CONFIG, ALL_LOADS);
	if (aux)
		mnl_attr_put(message, MEMHOP_A_EVENT_AUX, 0, "");
	mnl_attr_nest_end(message, nest);
}

static struct nlmsghdr *begin_valid_start(struct netlink *link)
{
	return begin_start_request(link, ALL_LOADS);
}

/* Without an extack message the error is strerror(), which contains no @substring. */
#define EXPECT_REJECTED(link, error, substring) do {				\
	int result = netlink_send(link), actual_error = errno;			\
										\
	EXPECT_EQ(-1, result);							\
	EXPECT_EQ(error, actual_error);						\
	EXPECT_NE(NULL, strstr(get_error_message(), substring))			\
		TH_LOG("%s", get_error_message());				\
	EXPECT_EQ(NULL, netlink_receive(link));					\
} while (0)

TEST_F(module, invalid_attribute_values_are_rejected)
{
	static const struct {
		int type;
		uint32_t value;
		int error;
		const char *substring;
	} cases[] = {
		{ MEMHOP_A_PERIOD, 0, ERANGE, "out of range" },
		{ MEMHOP_A_PERIOD, MEMHOP_MAX_PERIOD + 1, ERANGE, "out of range" },
		{ MEMHOP_A_RATE, MEMHOP_MAX_RATE + 1, ERANGE, "out of range" },
		{ MEMHOP_A_BUDGET, 0, ERANGE, "out of range" },
		{ MEMHOP_A_RING, 2 * MEMHOP_MAX_RING, ERANGE, "out of range" },
		{ MEMHOP_A_RING, 100, EINVAL, "power of two" },
		{ MEMHOP_A_PID, UINT32_MAX, ESRCH, "no such process" },
		{ MEMHOP_A_CPUS, 0, ENODEV, "none of the selected CPUs" },
		{ MEMHOP_A_CPUS, 1U << 31, ENODEV, "does not exist" },
		{ MEMHOP_A_CGROUP, 1, EINVAL, "attribute length" },
		{ MEMHOP_A_INHERIT, MEMHOP_INHERIT_NONE + 1, ERANGE, "out of range" },
		{ MEMHOP_A_TIME, 1, EINVAL, "Unsupported attribute" },
		{ MEMHOP_A_MAX + 1, 1, EINVAL, "Unknown attribute" },
		{ MEMHOP_A_EVENT, 1, EINVAL, "NLA_F_NESTED" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		mnl_attr_put_u32(begin_valid_start(&self->link), cases[i].type, cases[i].value);
		EXPECT_REJECTED(&self->link, cases[i].error, cases[i].substring);
	}
}

TEST_F(module, invalid_events_are_rejected)
{
	struct nlmsghdr *message = netlink_begin_request(&self->link, MEMHOP_CMD_START);

	EXPECT_REJECTED(&self->link, EINVAL, "needs an event");
	put_event(netlink_begin_request(&self->link, MEMHOP_CMD_START), true);
	EXPECT_REJECTED(&self->link, EINVAL, "needs an event");
	mnl_attr_nest_end(message,
			  mnl_attr_nest_start(begin_valid_start(&self->link), MEMHOP_A_EVENT));
	EXPECT_REJECTED(&self->link, EINVAL, "needs a config");
	begin_valid_start(&self->link);
	for (int i = 0; i < MEMHOP_MAX_EVENTS; i++)
		put_event(message, false);
	EXPECT_REJECTED(&self->link, E2BIG, "too many");
}

TEST_F(module, invalid_messages_are_rejected)
{
	struct nlmsghdr *message = begin_valid_start(&self->link);

	mnl_attr_put_u32(message, MEMHOP_A_PERIOD, 1000);
	mnl_attr_put_u32(message, MEMHOP_A_RATE, 1000);
	EXPECT_REJECTED(&self->link, EINVAL, "mutually exclusive");
	mnl_attr_put_u64(begin_valid_start(&self->link), MEMHOP_A_CGROUP, 0xdeadbeef);
	EXPECT_REJECTED(&self->link, ENOENT, "no such cgroup");
	begin_valid_start(&self->link)->nlmsg_len -= 4;
	EXPECT_REJECTED(&self->link, EINVAL, "bytes leftover");
	mnl_attr_put_u32(netlink_begin_request(&self->link, MEMHOP_CMD_TUNE), MEMHOP_A_RING, 64);
	EXPECT_REJECTED(&self->link, EINVAL, "Unknown attribute");
	mnl_attr_put_u32(netlink_begin_request(&self->link, MEMHOP_CMD_STOP), MEMHOP_A_RING, 64);
	EXPECT_REJECTED(&self->link, EINVAL, "Unknown attribute");
	netlink_begin_request(&self->link, MEMHOP_CMD_RECORDS);
	EXPECT_REJECTED(&self->link, EOPNOTSUPP, "not supported");
}

TEST_F(module, only_a_reader_can_stop_and_receive)
{
	begin_valid_start(&self->link);
	ASSERT_EQ(0, netlink_send(&self->link));
	put_event(begin_valid_start(&self->other), false);
	EXPECT_REJECTED(&self->other, EBUSY, "other events");
	netlink_begin_request(&self->other, MEMHOP_CMD_STOP);
	EXPECT_REJECTED(&self->other, ENOENT, "not a reader");

	netlink_begin_request(&self->link, MEMHOP_CMD_STOP)->nlmsg_flags |= NLM_F_ACK;
	ASSERT_EQ(0, netlink_send(&self->link));
	EXPECT_EQ(MEMHOP_CMD_END, drain_socket(&self->link));
	netlink_begin_request(&self->link, MEMHOP_CMD_STOP);
	EXPECT_REJECTED(&self->link, ENOENT, "not a reader");
	netlink_begin_request(&self->link, MEMHOP_CMD_GET);
	EXPECT_REJECTED(&self->link, ENOENT, "no memhop session");
}

TEST_F_TIMEOUT(module, unread_streams_are_limited, 200)
{
	int session_count = 0;

	/* The error is queued behind the unread streams, so another socket queries the session. */
	for (; session_count < 300; session_count++) {
		mnl_attr_put_u32(begin_valid_start(&self->link), MEMHOP_A_RING, MEMHOP_MIN_RING);
		netlink_send(&self->link);
		netlink_begin_request(&self->other, MEMHOP_CMD_GET);
		if (netlink_send(&self->other) || !netlink_receive(&self->other))
			break;
		netlink_begin_request(&self->link, MEMHOP_CMD_STOP);
		netlink_send(&self->link);
	}
	EXPECT_GT(session_count, 1);
	EXPECT_EQ(-1, drain_socket(&self->link));
	EXPECT_NE(NULL, strstr(get_error_message(), "unread messages"));
	begin_valid_start(&self->link);
	EXPECT_EQ(0, netlink_send(&self->link));
}

TEST_F(module, readers_are_limited_and_join_once)
{
	static struct netlink readers[MEMHOP_MAX_READERS];
	int joined_count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(readers) && !netlink_open(&readers[i]); i++) {
		mnl_attr_put_u32(begin_valid_start(&readers[i]), MEMHOP_A_RING, MEMHOP_MIN_RING);
		joined_count += !netlink_send(&readers[i]);
	}
	ASSERT_EQ(MEMHOP_MAX_READERS, joined_count);
	begin_valid_start(&self->link);
	EXPECT_REJECTED(&self->link, EBUSY, "maximum number of readers");

	begin_valid_start(&readers[1]);
	netlink_send(&readers[1]);
	drain_socket(&readers[1]);
	EXPECT_NE(NULL, strstr(get_error_message(), "already reads"));

	netlink_close(&readers[0]);
	begin_valid_start(&self->link);
	EXPECT_EQ(0, netlink_send(&self->link));
}

/* At a period of 1, perf would treat a branch event as BTS, which it has not set up. */
TEST_F(module, rejected_period_leaves_the_session_running)
{
	begin_start_request(&self->link, BRANCHES);
	ASSERT_EQ(0, netlink_send(&self->link));
	mnl_attr_put_u32(netlink_begin_request(&self->other, MEMHOP_CMD_TUNE), MEMHOP_A_PERIOD, 1);
	EXPECT_REJECTED(&self->other, EINVAL, "does not support the requested period");
	mnl_attr_put_u32(netlink_begin_request(&self->other, MEMHOP_CMD_TUNE), MEMHOP_A_PERIOD,
			 1000);
	EXPECT_EQ(0, netlink_send(&self->other));
	EXPECT_EQ(1, count_readers(&self->other));
}

/* The socket was opened by root, which must not be sufficient. */
TEST_F(module, unprivileged_requests_are_rejected)
{
	ASSERT_EQ(0, seteuid(NOBODY_UID));
	begin_valid_start(&self->link);
	EXPECT_REJECTED(&self->link, EPERM, "CAP_PERFMON");
	netlink_begin_request(&self->link, MEMHOP_CMD_TUNE);
	EXPECT_REJECTED(&self->link, EPERM, "CAP_PERFMON");
	netlink_begin_request(&self->link, MEMHOP_CMD_STOP);
	EXPECT_REJECTED(&self->link, EPERM, "CAP_PERFMON");
	netlink_begin_request(&self->link, MEMHOP_CMD_GET);
	EXPECT_REJECTED(&self->link, EPERM, "CAP_PERFMON");
}

FIXTURE(unprivileged) {
	struct netlink reader, observer;
};

/* A new user namespace gives every capability in it. */
FIXTURE_VARIANT(unprivileged) {
	uid_t uid;
	int namespaces;
};

FIXTURE_VARIANT_ADD(unprivileged, nobody) { NOBODY_UID, 0 };
FIXTURE_VARIANT_ADD(unprivileged, user_namespace) { 0, CLONE_NEWUSER };
FIXTURE_VARIANT_ADD(unprivileged, container) { 0, CLONE_NEWUSER | CLONE_NEWNET };

FIXTURE_SETUP(unprivileged)
{
	ASSERT_EQ(0, netlink_open(&self->reader));
	ASSERT_EQ(0, netlink_open(&self->observer));
}

FIXTURE_TEARDOWN(unprivileged)
{
	netlink_close(&self->reader);
	netlink_close(&self->observer);
}

/* Runs @function in a child with @variant's credentials, and returns its wait status. */
static int run_unprivileged(const FIXTURE_VARIANT(unprivileged) * variant,
			    int (*function)(struct netlink *), struct netlink *root_link)
{
	pid_t pid = fork();
	int status = -1;

	if (!pid) {
		if (setuid(variant->uid) || unshare(variant->namespaces))
			_exit(100);
		_exit(function(root_link));
	}
	waitpid(pid, &status, 0);
	return status;
}

static void begin_periodic_start(struct netlink *link)
{
	mnl_attr_put_u32(begin_start_request(link, ALL_LOADS), MEMHOP_A_PERIOD, 1000);
}

static int start_session(struct netlink *link)
{
	begin_periodic_start(link);
	return netlink_send(link);
}

/* On a reader's socket, the error is queued behind the unread stream. */
static bool is_permission_denied(struct netlink *link)
{
	return (netlink_send(link) || drain_socket(link) < 0) && errno == EPERM &&
	       strstr(get_error_message(), "CAP_PERFMON");
}

/* Returns the number of commands that do not fail with EPERM. */
static int count_permitted_requests(struct netlink *link)
{
	static const int commands[] = { MEMHOP_CMD_TUNE, MEMHOP_CMD_STOP, MEMHOP_CMD_GET };
	int permitted_count;

	begin_periodic_start(link);
	permitted_count = !is_permission_denied(link);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		netlink_begin_request(link, commands[i]);
		permitted_count += !is_permission_denied(link);
	}
	return permitted_count;
}

static int count_permitted_on_new_socket(struct netlink *root_link)
{
	struct netlink link;
	int permitted_count;

	if (netlink_open(&link))
		return -1;
	permitted_count = count_permitted_requests(&link);
	/* No message of a stream may have arrived either. */
	return permitted_count + (drain_socket(&link) != 0);
}

TEST_F(unprivileged, cannot_start)
{
	EXPECT_EQ(0, run_unprivileged(variant, count_permitted_on_new_socket, NULL));
	EXPECT_EQ(0, count_readers(&self->observer));
}

TEST_F(unprivileged, cannot_join_tune_query_or_stop)
{
	ASSERT_EQ(0, start_session(&self->reader));
	EXPECT_EQ(0, run_unprivileged(variant, count_permitted_on_new_socket, NULL));
	EXPECT_EQ(0, run_unprivileged(variant, count_permitted_requests, &self->reader));
	EXPECT_EQ(1, count_readers(&self->observer));
}

/*
 * Joins every multicast group, and binds to the reader's port if that is possible. Reading
 * @root_link only proves that the module has sent messages. Returns 0 if the new socket has
 * received nothing.
 */
static int receive_on_other_socket(struct netlink *root_link)
{
	struct mnl_socket *socket = mnl_socket_open2(NETLINK_GENERIC, SOCK_NONBLOCK);
	int enable = 1, group_count = 0, has_received;
	char byte;

	if (mnl_socket_bind(socket, 0, (pid_t)mnl_socket_get_portid(root_link->socket)) &&
	    mnl_socket_bind(socket, 0, MNL_SOCKET_AUTOPID))
		return 1;
	mnl_socket_setsockopt(socket, NETLINK_LISTEN_ALL_NSID, &enable, sizeof(enable));
	for (int group = 1; group < 256; group++)
		group_count += !mnl_socket_setsockopt(socket, NETLINK_ADD_MEMBERSHIP, &group,
						      sizeof(group));
	drain_socket(root_link);
	while (drain_socket(root_link) != MEMHOP_CMD_ROUND)
		;
	has_received = recv(mnl_socket_get_fd(socket), &byte, 1, 0) >= 0;
	mnl_socket_close(socket);
	return has_received || !group_count;
}

TEST_F(unprivileged, cannot_receive_on_or_close_the_readers_port)
{
	ASSERT_EQ(0, start_session(&self->reader));
	EXPECT_EQ(0, run_unprivileged(variant, receive_on_other_socket, &self->reader));
	EXPECT_EQ(1, count_readers(&self->observer));
}

TEST_HARNESS_MAIN
