// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "count/counters.h"
#include "count/threads.h"

#define MAX_ATTACH_ATTEMPTS	3
#define MAX_OPEN_FILES		(1 << 20)

static const struct counter instruction_counter = {
	.name = "instructions",
	.encoding = { .type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_INSTRUCTIONS },
	.is_group_member = true,
};

struct counter_reading {
	uint64_t count, enabled, running;
};

struct counter_fd {
	int fd;
	struct counter_reading previous, delta;
};

/* The pid, cpu and flags arguments of perf_event_open(). */
struct attach_point {
	pid_t pid;
	int cpu;
	unsigned long flags;
};

static struct perf_event_attr make_attr(const struct encoding *encoding, unsigned int modes)
{
	modes = encoding->modes ?: modes;
	return (struct perf_event_attr){
		.type = encoding->type,
		.size = sizeof(struct perf_event_attr),
		.config = encoding->config,
		.config1 = encoding->config1,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
		.exclude_user = !(modes & COUNT_USER),
		.exclude_kernel = !(modes & COUNT_KERNEL),
		.exclude_guest = encoding->exclude_guest,
	};
}

static int open_event(const struct perf_event_attr *attr, struct attach_point point, int leader_fd)
{
	return (int)syscall(SYS_perf_event_open, attr, point.pid, point.cpu, leader_fd,
			    point.flags | PERF_FLAG_FD_CLOEXEC);
}

static int open_on_self(const struct encoding *encoding, bool pinned, int leader_fd)
{
	struct perf_event_attr attr = make_attr(encoding, COUNT_USER);

	attr.pinned = pinned;
	return open_event(&attr, (struct attach_point){ .cpu = -1 }, leader_fd);
}

/* Returns 0 if the kernel accepts @encoding, or the errno value. */
static int probe_event(const struct encoding *encoding)
{
	int fd = open_on_self(encoding, false, -1);

	return fd < 0 ? errno : close(fd);
}

/* A kernel that supports the extra register rejects a value with reserved bits set. */
static bool is_mask_ignored(const struct encoding *encoding)
{
	struct encoding invalid_encoding = *encoding;

	invalid_encoding.config1 = UINT64_MAX;
	return !probe_event(&invalid_encoding);
}

/*
 * From Ice Lake on there are eight general-purpose counters, but most memory events count only on
 * the first four. A kernel that predates the CPU does not know that, so groups need padding.
 *
 * The kernel assigns counters in ascending order, and first to the events that have fewer to choose
 * from. Instruction events can also use a fixed counter, so they come last. A group with five of
 * them is therefore scheduled only while the other events, of any tool, fit on counters 0 to 3.
 */
static unsigned int get_padding_count(void)
{
	const struct generation *gen;
	struct encoding offcore;
	struct cpuid_info cpu;

	read_cpuid_info(&cpu);
	gen = generation_find(&cpu);
	if (!gen || !(gen->bit & GEN_RANGE(ICX, GNR)))
		return 0;
	offcore = catalog_encode(gen, catalog_find(gen, "READS_LOCAL_DRAM"));
	return is_mask_ignored(&offcore) ? PADDING_EVENTS : 0;
}

/* A pinned group that cannot be scheduled enters the error state, in which read() returns 0. */
bool counters_can_schedule(const struct encoding *encodings, unsigned int count)
{
	unsigned int open_count, padded_count = count + get_padding_count();
	int fds[MAX_COUNTERS + PADDING_EVENTS];
	struct counter_reading reading;
	bool is_scheduled;

	for (open_count = 0; open_count < padded_count; open_count++) {
		const struct encoding *encoding =
			open_count < count ? &encodings[open_count] : &instruction_counter.encoding;

		fds[open_count] = open_on_self(encoding, !open_count, open_count ? fds[0] : -1);
		if (fds[open_count] < 0)
			break;
	}
	is_scheduled = open_count && open_count == padded_count &&
		       read(fds[0], &reading, sizeof(reading)) > 0;
	while (open_count--)
		close(fds[open_count]);
	return is_scheduled;
}

const char *counters_get_unsupported_reason(const struct encoding *encoding)
{
	if (encoding->type != PERF_TYPE_RAW || !encoding->config1)
		return NULL;
	if (is_mask_ignored(encoding))
		return "this kernel would ignore the offcore mask on this CPU; use a newer one";
	if (probe_event(encoding) == ENXIO)
		return "the kernel cannot access the offcore registers, as in most VMs";
	return NULL;
}

/* Sets the error for a perf_event_open() call that failed with errno. */
static int report_open_error(const char *name, bool is_cgroup)
{
	int error = errno;

	if (error == EACCES || error == EPERM)
		return set_error(error, "no privilege to count this target; run as root or with CAP_PERFMON, or lower kernel.perf_event_paranoid");
	if (error == EMFILE)
		return set_error(error, "too many threads or CPUs for the limit on open files; raise 'ulimit -Hn', or narrow the target or --only");
	if (error == ENOENT && is_cgroup)
		return set_error(error, "the kernel cannot count %s in this cgroup; its perf_event controller starts once the root has enabled any other, and must not be mounted as version 1",
				 name);
	if (error == ENOENT || error == EINVAL || error == EOPNOTSUPP)
		return set_error(error, "the kernel rejects the event %s on this machine", name);
	return set_error(error, "cannot count %s: %m", name);
}

int counters_open_pinned_event(int cpu)
{
	struct perf_event_attr attr = make_attr(&instruction_counter.encoding, COUNT_USER);
	int fd;

	attr.pinned = 1;
	attr.disabled = 1;
	fd = open_event(&attr, (struct attach_point){ .pid = -1, .cpu = cpu }, -1);
	return fd < 0 ? report_open_error(instruction_counter.name, false) : fd;
}

static void close_descriptors_from(struct counter_set *counters, size_t first)
{
	while (counters->nr_descriptors > first) {
		int fd = counters->descriptors[--counters->nr_descriptors].fd;

		if (fd >= 0)
			close(fd);
	}
}

static struct perf_event_attr make_counter_attr(const struct counter *counter,
						const struct counter_scope *scope, bool is_thread)
{
	unsigned int modes = COUNT_USER | (scope->include_kernel ? COUNT_KERNEL : 0);
	struct perf_event_attr attr = make_attr(&counter->encoding, modes);

	attr.inherit = is_thread;
	attr.inherit_thread = is_thread && scope->target->inherit == MEMHOP_INHERIT_NONE;
	if (!counter->is_group_member) {
		attr.disabled = true;
		attr.enable_on_exec = scope->enable_on_exec;
		attr.pinned = scope->pinned || counter->encoding.pinned;
	}
	return attr;
}

/* Lists the events of an attach point: the clock, and each group with its padding. */
static void list_point_events(struct counter_set *counters)
{
	static const struct counter clock = {
		.name = "time",
		.encoding = { .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY },
	};
	unsigned int padding_count = get_padding_count(), event_count = 0;
	bool has_raw_event = false;

	counters->point_events[event_count++] = &clock;
	for (unsigned int i = 0; i < counters->count; i++) {
		struct counter *counter = &counters->list[i];

		counter->point_index = event_count;
		counters->point_events[event_count++] = counter;
		has_raw_event |= counter->encoding.type == PERF_TYPE_RAW;
		if (i + 1 < counters->count && counters->list[i + 1].is_group_member)
			continue;
		for (unsigned int added = 0; has_raw_event && added < padding_count; added++)
			counters->point_events[event_count++] = &instruction_counter;
		has_raw_event = false;
	}
	counters->nr_point_events = event_count;
}

/*
 * Opens every counter at @point. Skips a thread that has exited and a CPU that is offline.
 *
 * The time_enabled of a thread's event on one CPU also advances while the thread runs on other
 * CPUs. Such a point therefore gets a clock: a software event, which runs whenever the
 * counters could. At other points the clock's descriptor is -1.
 */
static int attach_counters(struct counter_set *counters, const struct counter_scope *scope,
			   struct attach_point point)
{
	bool is_thread = point.pid > 0 && !(point.flags & PERF_FLAG_PID_CGROUP);
	bool needs_clock = is_thread && point.cpu >= 0 && !scope->pinned;
	size_t first = counters->nr_descriptors;
	int leader_fd = -1;

	if (reserve_array(counters->descriptors, counters->capacity,
			  first + counters->nr_point_events))
		return -1;
	if (!needs_clock)
		counters->descriptors[counters->nr_descriptors++] = (struct counter_fd){ .fd = -1 };
	for (unsigned int i = needs_clock ? 0 : 1; i < counters->nr_point_events; i++) {
		const struct counter *counter = counters->point_events[i];
		struct perf_event_attr attr = make_counter_attr(counter, scope, is_thread);
		int fd = open_event(&attr, point, counter->is_group_member ? leader_fd : -1);

		if (fd < 0 && (errno == ESRCH || errno == ENODEV)) {
			close_descriptors_from(counters, first);
			return 0;
		}
		if (fd < 0)
			return report_open_error(counter->name, scope->cgroup);
		if (!counter->is_group_member)
			leader_fd = fd;
		counters->descriptors[counters->nr_descriptors++] = (struct counter_fd){ .fd = fd };
	}
	return 0;
}

static int attach_on_cpus(struct counter_set *counters, const struct counter_scope *scope,
			  struct attach_point point)
{
	const struct target *target = scope->target;
	long cpu_count = MIN(sysconf(_SC_NPROCESSORS_CONF), MEMHOP_MAX_CPUS);

	for (point.cpu = 0; point.cpu < cpu_count; point.cpu++)
		if ((!target->has_cpus || isset(target->cpus, point.cpu)) &&
		    attach_counters(counters, scope, point))
			return -1;
	return 0;
}

/*
 * A thread that is created during an attempt may or may not inherit the counters, so the attempt is
 * repeated until the list of threads is stable.
 */
static int attach_to_threads(struct counter_set *counters, const struct counter_scope *scope)
{
	struct thread_list threads = { 0 };
	int result = 0;

	for (int attempt = 0; attempt < MAX_ATTACH_ATTEMPTS && !result; attempt++) {
		close_descriptors_from(counters, 0);
		result = thread_list_read(&threads, scope->target);
		for (size_t i = 0; i < threads.count && !result; i++) {
			struct attach_point point = { .pid = threads.ids[i], .cpu = -1 };

			if (scope->target->has_cpus)
				result = attach_on_cpus(counters, scope, point);
			else
				result = attach_counters(counters, scope, point);
		}
		counters->missed_threads = !result && thread_list_is_stale(&threads, scope->target);
		if (!counters->missed_threads)
			break;
	}
	free(threads.ids);
	return result;
}

static int attach_to_cgroup(struct counter_set *counters, const struct counter_scope *scope)
{
	int fd = open(scope->cgroup, O_RDONLY | O_CLOEXEC);
	struct attach_point point = { .pid = fd, .flags = PERF_FLAG_PID_CGROUP };
	int result;

	if (fd < 0)
		return set_error(errno, "cannot open %s: %m", scope->cgroup);
	result = attach_on_cpus(counters, scope, point);
	close(fd);
	return result;
}

/* Each event needs a descriptor on each thread or CPU. Only root can raise the hard limit. */
static void raise_open_file_limit(void)
{
	struct rlimit limit = { MAX_OPEN_FILES, MAX_OPEN_FILES };

	if (!setrlimit(RLIMIT_NOFILE, &limit) || getrlimit(RLIMIT_NOFILE, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

int counters_open(struct counter_set *counters, const struct counter_scope *scope)
{
	int result;

	raise_open_file_limit();
	counters->pinned = scope->pinned;
	list_point_events(counters);
	if (scope->cgroup)
		result = attach_to_cgroup(counters, scope);
	else if (scope->target->nr_pids)
		result = attach_to_threads(counters, scope);
	else
		result = attach_on_cpus(counters, scope, (struct attach_point){ .pid = -1 });
	if (result)
		return -1;
	if (!counters->nr_descriptors)
		return set_error(ESRCH, "nothing to count: the target's processes have exited, or its CPUs are not online");
	if (!scope->enable_on_exec)
		prctl(PR_TASK_PERF_EVENTS_ENABLE);
	return 0;
}

void counters_stop(void)
{
	prctl(PR_TASK_PERF_EVENTS_DISABLE);
}

/* Does not use PERF_FORMAT_GROUP, which fails on an inherited group while a thread is exiting. */
static int read_descriptor(struct counter_fd *descriptor)
{
	struct counter_reading current;
	ssize_t size = read(descriptor->fd, &current, sizeof(current));

	if (size < 0)
		return set_error(errno, "cannot read a counter: %m");
	if (size != sizeof(current))
		return set_error(EBUSY, "other pinned perf events have taken the counters");
	descriptor->delta = (struct counter_reading){
		.count = current.count - descriptor->previous.count,
		.enabled = current.enabled - descriptor->previous.enabled,
		.running = current.running - descriptor->previous.running,
	};
	descriptor->previous = current;
	return 0;
}

/*
 * Returns the nanoseconds for which @event was multiplexed out. A clock gives two estimates. The
 * delay between reading the clock and the event inflates one if the thread was on this CPU
 * at the time, and the other if it was not, so the smaller one is used.
 */
static uint64_t get_unscheduled_time(const struct counter_reading *event,
				     const struct counter_fd *clock)
{
	int64_t unscheduled_ns = (int64_t)(event->enabled - event->running);

	if (clock->fd >= 0) {
		int64_t other_cpu_ns = (int64_t)(clock->delta.enabled - clock->delta.running);
		int64_t running_gap_ns = (int64_t)(clock->delta.running - event->running);

		unscheduled_ns = MIN(unscheduled_ns - other_cpu_ns, running_gap_ns);
	}
	return MAX(unscheduled_ns, 0);
}

/*
 * Scales each attach point's count by its own times. The points at which the counter was never
 * scheduled are extrapolated from the others.
 */
static void sum_counter(struct counter_set *counters, unsigned int index)
{
	struct counter *counter = &counters->list[index];
	double count = 0, total_ns = 0, covered_ns = 0, running_ns = 0;

	for (size_t first = 0; first < counters->nr_descriptors;
	     first += counters->nr_point_events) {
		const struct counter_fd *clock = &counters->descriptors[first];
		const struct counter_reading *delta =
			&counters->descriptors[first + counter->point_index].delta;
		uint64_t point_ns = delta->running;

		if (!counters->pinned)
			point_ns += get_unscheduled_time(delta, clock);
		total_ns += (double)point_ns;
		if (!delta->running)
			continue;
		count += (double)delta->count * ((double)point_ns / (double)delta->running);
		covered_ns += (double)point_ns;
		running_ns += (double)delta->running;
	}
	counter->count = covered_ns > 0 ? count * (total_ns / covered_ns) : 0;
	counter->coverage = total_ns > 0 ? running_ns / total_ns : 1;
}

int counters_read(struct counter_set *counters)
{
	for (size_t i = 0; i < counters->nr_descriptors; i++)
		if (counters->descriptors[i].fd >= 0 && read_descriptor(&counters->descriptors[i]))
			return -1;
	for (unsigned int i = 0; i < counters->count; i++)
		sum_counter(counters, i);
	return 0;
}

void counters_close(struct counter_set *counters)
{
	close_descriptors_from(counters, 0);
	free(counters->descriptors);
	counters->descriptors = NULL;
	counters->capacity = 0;
}
