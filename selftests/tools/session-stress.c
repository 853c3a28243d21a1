// SPDX-License-Identifier: GPL-2.0-only
/*
 * session-stress COUNT: runs sessions in sequence, until COUNT have run and the file "completed"
 * exists. Prints a line after each, and writes the totals to sessions.csv and sessions.cpus.csv.
 *
 * Other readers join each session and are killed at random times. In three of four sessions the
 * first reader stays to the end, so its statistics cover every record of ALL_LOADS. The fourth
 * samples L3_MISSES, and all its readers are killed. CPU hotplug and module reloads may run
 * concurrently.
 */
#include <err.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "live/live.h"
#include "requests.h"

#define CHILD_READERS	3
#define MAX_DELAY_MS	40
#define MAX_CPUS	8
#define PERIOD		10007

/* The behaviour of a child reader, selected at random. */
enum {
	READER_FILTERS_PID = 1 << 0,
	READER_FILTERS_CPUS = 1 << 1,
	READER_DRAINS_SOCKET = 1 << 2,	/* otherwise its small rings overflow */
	READER_REQUESTS_MAPPINGS = 1 << 3,
};

static struct { unsigned long sessions, kills, joined, unloaded, samples; } totals;
static uint64_t records[MAX_CPUS];
static struct netlink observer;

static void sleep_random_time(void)
{
	usleep(lrand48() % (MAX_DELAY_MS * 1000L));
}

static bool is_module_unloaded(void)
{
	return errno == ENOENT || errno == ESHUTDOWN;
}

static _Noreturn void run_child_reader(uint64_t config, long flags)
{
	static struct netlink link;
	struct nlmsghdr *message;

	if (netlink_open(&link))
		_exit(!is_module_unloaded());
	/* Fail if the module was reloaded: this reader would start an uncounted session. */
	link.family = observer.family;
	message = begin_start_request(&link, config);
	mnl_attr_put_u32(message, MEMHOP_A_RING, MEMHOP_MIN_RING);
	if (flags & READER_FILTERS_PID)
		mnl_attr_put_u32(message, MEMHOP_A_PID, 1);
	if (flags & READER_FILTERS_CPUS)
		mnl_attr_put_u8(message, MEMHOP_A_CPUS, 1);
	if (flags & READER_REQUESTS_MAPPINGS)
		mnl_attr_put(message, MEMHOP_A_MAPPINGS, 0, "");
	if (netlink_send(&link) && !is_module_unloaded())
		errx(1, "a reader cannot join: %s", get_error_message());
	for (;;) {
		if (!(flags & READER_DRAINS_SOCKET))
			pause();
		poll(&(struct pollfd){ mnl_socket_get_fd(link.socket), POLLIN }, 1, -1);
		drain_socket(&link);
	}
}

/* Starts and kills child readers. Returns true if any was observed in the session. */
static bool kill_readers(uint64_t config, int other_reader_count)
{
	pid_t pids[CHILD_READERS];
	int joined, status;

	for (int i = 0; i < CHILD_READERS; i++) {
		long flags = lrand48();

		pids[i] = fork();
		if (pids[i] < 0)
			err(1, "fork");
		if (!pids[i])
			run_child_reader(config, flags);
	}
	sleep_random_time();
	joined = MAX(count_readers(&observer) - other_reader_count, 0);
	totals.joined += joined;
	for (long i = 0, first = lrand48(); i < CHILD_READERS; i++) {
		kill(pids[(first + i) % CHILD_READERS], SIGKILL);
		sleep_random_time();
	}
	while (wait(&status) > 0) {
		if (WIFEXITED(status) && WEXITSTATUS(status))
			exit(1);
		totals.kills += WIFSIGNALED(status);
	}
	if (count_readers(&observer) > other_reader_count)
		errx(1, "a reader has outlived its process");
	return joined;
}

static void finish_session(struct stream *stream)
{
	/* The stream has an end even if the module is being unloaded. */
	if (live_drain(stream, stream_next_unclassified, NULL, NULL) &&
	    stream->end != MEMHOP_END_UNLOADED)
		errx(1, "the stream has no end: %s", get_error_message());
	if (stream->total_samples != stream_sum_counter(stream, MEMHOP_DELIVERED))
		errx(1, "received %ju samples, but %ju were delivered", stream->total_samples,
		     stream_sum_counter(stream, MEMHOP_DELIVERED));
	for (size_t cpu = 0; cpu < MIN(stream->nr_cpus, MAX_CPUS); cpu++)
		for (int count = MEMHOP_DELIVERED; count <= MEMHOP_LOST_SLICE; count++)
			records[cpu] += stream->cpus[cpu].state.counts[count];
	totals.samples += stream->total_samples;
	totals.unloaded += stream->end == MEMHOP_END_UNLOADED;
}

static bool run_counted_session(void)
{
	static struct request request = {
		.events.list = { { .config = ALL_LOADS, .counters = UINT32_MAX } },
		.events.count = 1,
		.tuning = { .period = PERIOD, .budget = MEMHOP_MAX_BUDGET / 10 },
		.ring_size = 1024,
	};
	const struct tuning low_rate = { .rate = 200 };
	struct stream *stream;

	request.charge = lrand48() % (MEMHOP_CHARGE_PROCESS + 1);
	request.interrupt = lrand48() % 4 == 0;
	stream = live_start(&request);
	if (!stream && !is_module_unloaded())
		errx(1, "cannot start: %s", get_error_message());
	if (!stream)
		return false;
	if (lrand48() % 4 == 0 && live_tune(&low_rate) && !is_module_unloaded())
		errx(1, "cannot tune: %s", get_error_message());
	kill_readers(ALL_LOADS, 1);
	finish_session(stream);
	stream_close(stream);
	return true;
}

static void save_totals(void)
{
	if (!freopen("sessions.csv", "w", stdout))
		err(1, "sessions.csv");
	printf("sessions,kills,joined,unloaded,samples\n%lu,%lu,%lu,%lu,%lu\n", totals.sessions,
	       totals.kills, totals.joined, totals.unloaded, totals.samples);
	if (!freopen("sessions.cpus.csv", "w", stdout))
		err(1, "sessions.cpus.csv");
	puts("cpu,records");
	for (int cpu = 0; cpu < MAX_CPUS; cpu++)
		printf("%d,%ju\n", cpu, records[cpu]);
}

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: session-stress COUNT");
	srand48(1);
	while (totals.sessions < strtoul(argv[1], NULL, 0) || access("completed", F_OK)) {
		bool is_counted = totals.sessions % 4 < 3;

		if (netlink_open(&observer)) {
			if (!is_module_unloaded())
				errx(1, "%s", get_error_message());
			sleep_random_time();
		} else if (is_counted ? run_counted_session() : kill_readers(L3_MISSES, 0)) {
			dprintf(STDOUT_FILENO, "%lu\n", ++totals.sessions);
		}
		netlink_close(&observer);
	}
	save_totals();
	return 0;
}
