// SPDX-License-Identifier: GPL-2.0-only
/* The single session, which starts when its first reader joins and ends when its last leaves. */
#include <linux/netlink.h>
#include <linux/rculist.h>
#include <linux/suspend.h>
#include <net/sock.h>
#include <asm/tsc.h>

#include "crash.h"
#include "rate.h"
#include "session.h"
#include "slice.h"
#include "tracepoints.h"

static struct memhop_cpu __percpu *cpu_contexts;

/* Protects the variables below. */
static DEFINE_MUTEX(session_lock);
static struct memhop_config session_config;
static LIST_HEAD(readers);	/* oldest first; may also be read under RCU */
static bool session_running;
static bool unloading;

/* The readers' requests never conflict. Members that none has requested get their defaults. */
static struct memhop_tuning memhop_session_merge_tuning(void)
{
	struct memhop_tuning tuning = {
		.rate = MEMHOP_DEFAULT_RATE,
		.budget = MEMHOP_DEFAULT_BUDGET,
	};
	const struct memhop_reader *reader;

	list_for_each_entry(reader, &readers, session_node)
		memhop_tuning_merge(&tuning, &reader->requested_tuning);
	return tuning;
}

static int memhop_session_start(const struct memhop_reader *first_reader,
				struct netlink_ext_ack *extack)
{
	int err;

	/* Including the padding, since the events are compared with memcmp(). */
	memcpy(&session_config.sampling, &first_reader->sampling, sizeof(session_config.sampling));
	session_config.tuning = memhop_session_merge_tuning();
	session_config.tsc_mult = ((u64)NSEC_PER_MSEC << MEMHOP_TSC_SHIFT) / (tsc_khz ?: 1);
	err = memhop_tracepoints_attach(extack);
	if (!err)
		session_running = true;
	return err;
}

static int memhop_session_apply_tuning(const struct memhop_tuning *tuning)
{
	unsigned int cpu;
	int err = 0;

	cpus_read_lock();
	for_each_online_cpu(cpu) {
		err = memhop_slice_tune(per_cpu_ptr(cpu_contexts, cpu), tuning);
		if (err)
			break;
	}
	if (!err)
		session_config.tuning = *tuning;
	cpus_read_unlock();
	return err;
}

/* Reverts @reader's tuning, so that a long-running reader does not inherit a temporary budget. */
static void memhop_session_unlink_reader(struct memhop_reader *reader)
{
	struct memhop_tuning tuning;

	list_del_rcu(&reader->session_node);
	tuning = memhop_session_merge_tuning();
	if (session_running && list_empty(&readers)) {
		memhop_tracepoints_detach();
		session_running = false;
	} else if (session_running && memcmp(&tuning, &session_config.tuning, sizeof(tuning))) {
		memhop_session_apply_tuning(&tuning);
	}
	synchronize_rcu();
}

static void memhop_session_destroy_reader(struct memhop_reader *reader, u32 reason)
{
	lockdep_assert_held(&session_lock);
	memhop_reader_stop(reader, reason);
	memhop_session_unlink_reader(reader);
	memhop_reader_free(reader);
}

static struct memhop_reader *memhop_session_find_reader(const struct sock *socket)
{
	struct memhop_reader *reader;

	list_for_each_entry(reader, &readers, session_node)
		if (reader->stream.socket == socket)
			return reader;
	return NULL;
}

static u64 memhop_session_get_ring_bytes(const struct memhop_reader *reader)
{
	return (u64)reader->stream.ring_size *
	       cpumask_weight_and(reader->stream.cpus, cpu_online_mask);
}

static int memhop_session_check_limits(const struct memhop_reader *new_reader,
				       struct netlink_ext_ack *extack)
{
	u64 ring_bytes = memhop_session_get_ring_bytes(new_reader);
	const struct memhop_reader *reader;
	unsigned int nr_readers = 0;

	if (unloading) {
		NL_SET_ERR_MSG(extack, "the module is being unloaded");
		return -ESHUTDOWN;
	}
	if (memhop_session_find_reader(new_reader->stream.socket)) {
		NL_SET_ERR_MSG(extack, "this socket already reads the session");
		return -EALREADY;
	}
	/* Otherwise repeated starts and stops would queue unbounded memory on the socket. */
	if (sk_rmem_alloc_get(new_reader->stream.socket) > SZ_128K) {
		NL_SET_ERR_MSG(extack, "this socket has unread messages from its previous stream");
		return -ENOBUFS;
	}
	list_for_each_entry(reader, &readers, session_node) {
		ring_bytes += memhop_session_get_ring_bytes(reader);
		nr_readers++;
	}
	if (nr_readers == MEMHOP_MAX_READERS) {
		NL_SET_ERR_MSG(extack, "the running session has the maximum number of readers");
		return -EBUSY;
	}
	/* The final flush queues whole rings on a socket, which counts its bytes in an int. */
	if (ring_bytes > min_t(u64, PFN_PHYS(totalram_pages()) / 16, SZ_1G)) {
		NL_SET_ERR_MSG(extack, "the rings would exceed 1 GB or a sixteenth of the memory");
		return -ENOMEM;
	}
	return 0;
}

/* @new_reader must not change the configuration for the existing readers. */
static int memhop_session_check_compatible(const struct memhop_reader *new_reader,
					   struct netlink_ext_ack *extack)
{
	const struct memhop_sampling *active = &session_config.sampling;
	const struct memhop_sampling *requested = &new_reader->sampling;
	struct memhop_tuning tuning = session_config.tuning;

	memhop_tuning_merge(&tuning, &new_reader->requested_tuning);
	if (requested->nr_events != active->nr_events ||
	    memcmp(requested->events, active->events, sizeof(active->events)))
		NL_SET_ERR_MSG(extack, "the running session samples other events");
	else if (requested->include_kernel && !active->include_kernel)
		NL_SET_ERR_MSG(extack, "the running session excludes kernel mode");
	else if (!requested->include_kernel && active->include_kernel)
		NL_SET_ERR_MSG(extack, "the running session includes kernel mode");
	else if (requested->force_interrupt && !active->force_interrupt)
		NL_SET_ERR_MSG(extack, "the running session has another delivery mode");
	else if (memcmp(&tuning, &session_config.tuning, sizeof(tuning)))
		NL_SET_ERR_MSG(extack, "the running session has another rate, period or budget");
	else
		return 0;
	return -EBUSY;
}

int memhop_session_join(struct memhop_reader *reader, struct netlink_ext_ack *extack)
{
	int err;

	mutex_lock(&session_lock);
	err = memhop_session_check_limits(reader, extack);
	if (!err && session_running)
		err = memhop_session_check_compatible(reader, extack);
	if (err)
		goto unlock;

	list_add_tail_rcu(&reader->session_node, &readers);
	if (!session_running)
		err = memhop_session_start(reader, extack);
	if (!err) {
		memhop_filter_add_descendants(&reader->filter);
		err = memhop_reader_start(reader, extack);
	}
	if (err)
		memhop_session_unlink_reader(reader);
unlock:
	mutex_unlock(&session_lock);
	return err;
}

int memhop_session_leave(const struct sock *socket, struct netlink_ext_ack *extack)
{
	struct memhop_reader *reader;
	int err = 0;

	mutex_lock(&session_lock);
	reader = memhop_session_find_reader(socket);
	if (reader) {
		memhop_session_destroy_reader(reader, MEMHOP_END_STOPPED);
	} else {
		NL_SET_ERR_MSG(extack, "this socket is not a reader of the session");
		err = -ENOENT;
	}
	mutex_unlock(&session_lock);
	return err;
}

static int memhop_session_check_running(struct netlink_ext_ack *extack)
{
	if (!session_running) {
		NL_SET_ERR_MSG(extack, "no memhop session is running");
		return -ENOENT;
	}
	return 0;
}

int memhop_session_tune(const struct memhop_tuning *request, struct netlink_ext_ack *extack)
{
	struct memhop_reader *reader;
	struct memhop_tuning tuning;
	int err;

	mutex_lock(&session_lock);
	err = memhop_session_check_running(extack);
	if (err)
		goto unlock;

	tuning = session_config.tuning;
	memhop_tuning_merge(&tuning, request);
	err = memhop_session_apply_tuning(&tuning);
	if (err) {
		NL_SET_ERR_MSG(extack, "this CPU does not support the requested period");
		goto unlock;
	}
	list_for_each_entry(reader, &readers, session_node)
		memhop_tuning_merge(&reader->requested_tuning, request);
unlock:
	mutex_unlock(&session_lock);
	return err;
}

int memhop_session_get_info(struct memhop_session_info *info, struct netlink_ext_ack *extack)
{
	const struct memhop_reader *reader;
	int err;

	*info = (struct memhop_session_info){};
	mutex_lock(&session_lock);
	err = memhop_session_check_running(extack);
	if (!err)
		info->tuning = session_config.tuning;
	list_for_each_entry(reader, &readers, session_node)
		info->pids[info->nr_readers++] = reader->pid;
	mutex_unlock(&session_lock);
	return err;
}

static void memhop_session_handle_fork(const struct task_struct *parent,
				       const struct task_struct *child)
{
	struct memhop_reader *reader;

	rcu_read_lock();
	list_for_each_entry_rcu(reader, &readers, session_node)
		if (reader->filter.tgid_bitmap)
			memhop_filter_handle_fork(&reader->filter, parent, child);
	rcu_read_unlock();
}

/* Lockless, so that closing an unrelated netlink socket does not wait for session_lock. */
static bool memhop_session_has_portid(u32 portid)
{
	const struct memhop_reader *reader;
	bool found = false;

	rcu_read_lock();
	list_for_each_entry_rcu(reader, &readers, session_node)
		found |= reader->portid == portid;
	rcu_read_unlock();
	return found;
}

static int memhop_session_handle_socket_event(struct notifier_block *block, unsigned long action,
					      void *data)
{
	const struct netlink_notify *notify = data;
	struct memhop_reader *reader, *next;

	if (action != NETLINK_URELEASE || notify->protocol != NETLINK_GENERIC ||
	    !memhop_session_has_portid(notify->portid))
		return NOTIFY_DONE;

	/* A socket in another network namespace may have the same port id. */
	mutex_lock(&session_lock);
	list_for_each_entry_safe(reader, next, &readers, session_node)
		if (sock_flag(reader->stream.socket, SOCK_DEAD))
			memhop_session_destroy_reader(reader, 0);
	mutex_unlock(&session_lock);
	return NOTIFY_DONE;
}

static struct notifier_block socket_notifier = {
	.notifier_call = memhop_session_handle_socket_event,
};

/*
 * A suspend clears the PMU's registers. The other CPUs go through hotplug, but perf restores
 * only DS_AREA on the boot CPU, whose events would stay active and count nothing.
 */
static int memhop_session_handle_pm_event(struct notifier_block *block, unsigned long action,
					  void *unused)
{
	bool resuming = action == PM_POST_SUSPEND || action == PM_POST_HIBERNATION ||
			action == PM_POST_RESTORE;
	unsigned int cpu;

	mutex_lock(&session_lock);
	cpus_read_lock();
	for_each_online_cpu(cpu) {
		if (resuming)
			memhop_slice_resume(per_cpu_ptr(cpu_contexts, cpu));
		else
			memhop_slice_suspend(per_cpu_ptr(cpu_contexts, cpu));
	}
	cpus_read_unlock();
	mutex_unlock(&session_lock);
	return NOTIFY_DONE;
}

static struct notifier_block pm_notifier = { .notifier_call = memhop_session_handle_pm_event };

static int __init memhop_session_alloc_cpu_contexts(void)
{
	unsigned int cpu;

	cpu_contexts = alloc_percpu(struct memhop_cpu);
	if (!cpu_contexts)
		return -ENOMEM;
	for_each_possible_cpu(cpu) {
		struct memhop_cpu *cpu_ctx = per_cpu_ptr(cpu_contexts, cpu);

		cpu_ctx->config = &session_config;
		cpu_ctx->state.cpu = cpu;
		mutex_init(&cpu_ctx->control_lock);
		memhop_slice_init(cpu_ctx);
	}
	return 0;
}

int __init memhop_session_init(void)
{
	int err;

	err = memhop_session_alloc_cpu_contexts();
	if (err)
		return err;
	memhop_tracepoints_init(cpu_contexts, memhop_session_handle_fork);
	err = memhop_readers_init(cpu_contexts);
	if (err)
		goto free_cpu_contexts;
	err = netlink_register_notifier(&socket_notifier);
	if (err)
		goto exit_readers;
	err = register_pm_notifier(&pm_notifier);
	if (err)
		goto unregister_socket_notifier;
	memhop_crash_init(cpu_contexts);
	return 0;

unregister_socket_notifier:
	netlink_unregister_notifier(&socket_notifier);
exit_readers:
	memhop_readers_exit();
free_cpu_contexts:
	free_percpu(cpu_contexts);
	return err;
}

void memhop_session_shut_down(void)
{
	struct memhop_reader *reader, *next;

	mutex_lock(&session_lock);
	unloading = true;
	/* Newest first, so that the first reader's statistics cover the whole session. */
	list_for_each_entry_safe_reverse(reader, next, &readers, session_node)
		memhop_session_destroy_reader(reader, MEMHOP_END_UNLOADED);
	mutex_unlock(&session_lock);
}

void memhop_session_exit(void)
{
	memhop_crash_exit();
	unregister_pm_notifier(&pm_notifier);
	netlink_unregister_notifier(&socket_notifier);
	memhop_readers_exit();
	memhop_tracepoints_synchronize();
	free_percpu(cpu_contexts);
}
