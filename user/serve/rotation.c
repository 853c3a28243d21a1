// SPDX-License-Identifier: GPL-2.0-only
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "output/escape.h"
#include "recording/writer.h"
#include "serve/rotation.h"

/* A recording covers this fraction of the retention time, within the two limits. */
#define RECORDINGS_PER_RETENTION	10
#define MAX_RECORDING_NS		(300 * NS_PER_SECOND)
#define MIN_RECORDING_NS		NS_PER_SECOND

#define RETRY_DELAY_NS			(10 * NS_PER_SECOND)
#define RECORDER_TIMEOUT_SECONDS	60

/* A recorder moves these two descriptors here, and closes all above standard error. */
#define RECORDING_FD			STDIN_FILENO
#define PREDECESSOR_PIDFD		STDOUT_FILENO

struct copy_context {
	struct retention *retention;
	const struct active_recording *recording;
};

static int reserve_copy(void *context, uint64_t bytes)
{
	const struct copy_context *copy = context;

	return retention_reserve_copy(copy->retention, copy->recording, bytes);
}

static int report_write_error(void)
{
	return set_error(get_error_code(), "cannot write: %s", get_error_message());
}

static int write_step(void *writer, enum stream_step step)
{
	return recording_writer_add_step(writer, step) ? report_write_error() : 0;
}

static int set_up_recorder_process(const struct rotation *rotation, const struct recorder *self)
{
	const uint64_t file_limit = retention_get_file_limit(&rotation->retention);
	const struct rlimit limit = { file_limit, file_limit };

	if (setrlimit(RLIMIT_FSIZE, &limit) || fchdir(rotation->retention.fd) ||
	    dup2(self->file.fd, RECORDING_FD) < 0 ||
	    (rotation->current.pid && dup2(rotation->current.pidfd, PREDECESSOR_PIDFD) < 0))
		return set_error(errno, "cannot set up the recorder process: %m");
	/* The service's netlink socket must close when the service exits. */
	closefrom(STDERR_FILENO + 1);
	return 0;
}

/* Runs in the forked process, which exits afterwards. */
static int run_recorder(struct rotation *rotation, const struct session *service,
			const struct recorder *self)
{
	static struct copy_context copy;
	static struct session session;
	struct binary_store *store = &session.collector.store;
	struct recording_writer *writer;

	session = (struct session){
		.request = service->request,
		.target_spec = service->target_spec,
		.preflight = service->preflight,
		.is_recording = true,
		.quiet = true,
		.warned_mask = UINT64_MAX,
	};
	session.request.tuning = (struct tuning){ 0 };
	session.request.charge = MEMHOP_CHARGE_PROCESS;
	session_init(&session, service->command);
	if (set_up_recorder_process(rotation, self) || session_start(&session))
		return -1;
	writer = recording_writer_open(RECORDING_FD, session.stream, COMPRESSION_FAST);
	if (!writer)
		return report_write_error();
	recording_writer_set_spans(writer, live_get_spans(session.stream));
	if (rotation->current.pid)
		pidfd_send_signal(PREDECESSOR_PIDFD, SIGTERM, NULL, 0);

	copy = (struct copy_context){ &rotation->retention, &self->file };
	store->directory = strdup(RETENTION_STORE);
	store->remaining_bytes = retention_get_file_limit(&rotation->retention);
	store->reserve_space = reserve_copy;
	store->reserve_context = &copy;
	if (session.request.kernel)
		session_store_kallsyms(&session);
	return session_run(&session, write_step, writer);
}

/* 0 until @recorder has started sampling. */
static uint64_t get_recording_size(const struct recorder *recorder)
{
	struct stat status;

	return fstat(recorder->file.fd, &status) ? UINT64_MAX : (uint64_t)status.st_size;
}

static void release_recorder(struct rotation *rotation, struct recorder *recorder)
{
	retention_finish_recording(&rotation->retention, &recorder->file);
	if (recorder->pidfd >= 0)
		close(recorder->pidfd);
	recorder->pid = 0;
}

static int start_next_recorder(struct rotation *rotation, const struct session *service)
{
	struct recorder next = { .pidfd = -1 };
	pid_t parent = getpid();

	if (retention_create_recording(&rotation->retention, &next.file))
		return -1;

	next.pid = fork();
	if (!next.pid) {
		prctl(PR_SET_PDEATHSIG, SIGTERM);
		if (getppid() != parent || !run_recorder(rotation, service, &next))
			_exit(EXIT_SUCCESS);
		print_diagnostic("%s: %s", next.file.name, get_error_message());
		_exit(EXIT_FAILURE);
	}
	if (next.pid < 0) {
		store_error(errno, "cannot start a recorder: %m");
		release_recorder(rotation, &next);
		return -1;
	}
	next.pidfd = pidfd_open(next.pid, 0);
	rotation->previous = rotation->current;
	rotation->current = next;
	rotation->start_ns = now_ns();
	return 0;
}

static void record_failure(struct rotation *rotation)
{
	rotation->failure_count++;
	rotation->retry_ns = now_ns() + RETRY_DELAY_NS;
}

static void reap_recorder(struct rotation *rotation, struct recorder *recorder)
{
	int status = 0;

	if (!recorder->pid || !waitpid(recorder->pid, &status, WNOHANG))
		return;
	if (WIFSIGNALED(status))
		print_diagnostic("%s: the recorder was killed by signal %d", recorder->file.name,
				 WTERMSIG(status));
	if (status)
		record_failure(rotation);
	release_recorder(rotation, recorder);
}

static bool is_rotation_due(const struct rotation *rotation, uint64_t now)
{
	const struct retention *retention = &rotation->retention;
	uint64_t age_ns = now - rotation->start_ns;

	if (rotation->previous.pid || now < rotation->retry_ns || age_ns < MIN_RECORDING_NS)
		return false;
	if (!rotation->current.pid ||
	    age_ns >= MIN(retention->max_age_ns / RECORDINGS_PER_RETENTION, MAX_RECORDING_NS))
		return true;
	/* At half of the limit, since the file grows until the next recorder has started. */
	return get_recording_size(&rotation->current) >= retention_get_file_limit(retention) / 2;
}

/* A recorder that hangs, as on an unresponsive file system, must not block rotation silently. */
static void kill_hung_recorder(const struct rotation *rotation)
{
	if (!rotation->previous.pid ||
	    now_ns() - rotation->start_ns <= RECORDER_TIMEOUT_SECONDS * NS_PER_SECOND)
		return;
	/* Either the previous recorder ignores SIGTERM, or the current one has not sent it. */
	if (get_recording_size(&rotation->current))
		kill(rotation->previous.pid, SIGKILL);
	else
		kill(rotation->current.pid, SIGKILL);
}

void rotation_update(struct rotation *rotation, const struct session *session)
{
	reap_recorder(rotation, &rotation->previous);
	reap_recorder(rotation, &rotation->current);
	/* If the new recorder failed, it has not signalled the previous one, which continues. */
	if (!rotation->current.pid) {
		rotation->current = rotation->previous;
		rotation->previous.pid = 0;
	}
	kill_hung_recorder(rotation);
	if (is_rotation_due(rotation, now_ns()) && start_next_recorder(rotation, session)) {
		print_diagnostic("%s", get_error_message());
		record_failure(rotation);
	}
}

void rotation_close(struct rotation *rotation)
{
	struct recorder *recorders[] = { &rotation->previous, &rotation->current };

	for (size_t i = 0; i < ARRAY_SIZE(recorders); i++) {
		struct pollfd exit_event = { .fd = recorders[i]->pidfd, .events = POLLIN };

		if (!recorders[i]->pid)
			continue;
		kill(recorders[i]->pid, SIGTERM);
		if (!poll(&exit_event, 1, RECORDER_TIMEOUT_SECONDS * 1000))
			kill(recorders[i]->pid, SIGKILL);
		reap_recorder(rotation, recorders[i]);
	}
	retention_close(&rotation->retention);
}
