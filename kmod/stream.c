// SPDX-License-Identifier: GPL-2.0-only
/*
 * Each reader's thread copies records from its queues to its socket. It flushes all queues four
 * times a second while there are records, earlier when a ring is half full, and never on an idle
 * machine. It has the CPU affinity of the task that started the reader.
 */
#include <linux/freezer.h>
#include <linux/kthread.h>
#include <linux/moduleparam.h>
#include <linux/sched/mm.h>
#include <net/sock.h>

#include "budget.h"
#include "slice.h"
#include "stream.h"

#define ROUND_JIFFIES	(HZ / 4)

/* A round costs as much as two hundred samples, so MEMHOP_A_COALESCE lengthens small ones. */
#define LONG_ROUND_JIFFIES	HZ
#define SMALL_ROUND_SIZE	SZ_64K

/* Netlink does not report that a reader has consumed messages, so a full socket is polled. */
#define MIN_POLL_NS	(250 * NSEC_PER_USEC)
#define MAX_POLL_NS	(40 * NSEC_PER_MSEC)

/* With the headers and a state, this fits in MEMHOP_MESSAGE_MAX. */
#define MAX_RECORDS_SIZE	(496 * MEMHOP_SLOT_SIZE)

/* The cost of an idle CPU grows too, which justifies a message only in steps of this size. */
#define COST_STEP_NS	NSEC_PER_MSEC

/* The socket's backlog is limited to the total size of the rings, within these bounds. */
#define MIN_BACKLOG	SZ_128K
static unsigned int max_backlog = SZ_8M;
module_param(max_backlog, uint, 0644);
MODULE_PARM_DESC(max_backlog, "Maximum bytes queued on a reader's socket (at least 131072)");

/* An upper bound on the time from a record to its drain. */
#define MAX_DRAIN_DELAY_NS	(50 * NSEC_PER_MSEC)

/* If @is_final, cannot fail. Not __GFP_NOFAIL, which a high-order allocation must not have. */
static int memhop_stream_alloc_message(struct memhop_stream *stream, struct memhop_message *message,
				       u8 command, u32 payload_size, bool is_final)
{
	while (memhop_message_alloc(message, &stream->pool, stream->family, command,
				    payload_size)) {
		if (!is_final)
			return -ENOMEM;
		memalloc_retry_wait(GFP_KERNEL);
	}
	return 0;
}

/* Sends a message that has one attribute. */
static void memhop_stream_send_control(struct memhop_stream *stream, u8 command, int attr_type,
				       const void *value, u32 size)
{
	struct memhop_message message;

	if (memhop_stream_alloc_message(stream, &message, command, nla_total_size(size),
					command == MEMHOP_CMD_END))
		return;
	memhop_message_put(&message, attr_type, value, size);
	memhop_message_send(&message, stream->socket);
}

static void memhop_stream_warn_conflict(const struct memhop_cpu_state *state,
					const struct memhop_cpu_state *previous)
{
	if (state->counts[MEMHOP_RIVALS] && !previous->counts[MEMHOP_RIVALS])
		pr_notice_ratelimited("CPU %u: a perf load-latency event gets no samples while memhop holds its threshold or counter\n",
				      state->cpu);
}

static bool memhop_stream_is_backlog_full(const struct memhop_stream *stream)
{
	size_t ring_bytes = (size_t)stream->ring_size * num_online_cpus();
	size_t limit = min3(ring_bytes, (size_t)READ_ONCE(max_backlog), (size_t)SZ_1G);

	return (unsigned int)sk_rmem_alloc_get(stream->socket) > max_t(size_t, limit, MIN_BACKLOG);
}

/*
 * Allocates a MEMHOP_CMD_RECORDS message. Unless @is_final, waits for space in the socket. The
 * polling interval is reset for each message, so it grows only while the reader consumes nothing.
 * Returns -EINTR if the thread has to stop.
 */
static int memhop_stream_wait_for_message(struct memhop_stream *stream,
					  struct memhop_message *message, u32 payload_size,
					  bool is_final)
{
	ktime_t interval = MIN_POLL_NS;

	do {
		if ((is_final || !memhop_stream_is_backlog_full(stream)) &&
		    !memhop_stream_alloc_message(stream, message, MEMHOP_CMD_RECORDS, payload_size,
						 is_final))
			return 0;
		stream->socket->sk_data_ready(stream->socket);
		set_current_state(TASK_INTERRUPTIBLE);
		if (!kthread_should_stop())
			schedule_hrtimeout_range(&interval, interval / 4, HRTIMER_MODE_REL);
		__set_current_state(TASK_RUNNING);
		interval = min_t(ktime_t, 2 * interval, MAX_POLL_NS);
	} while (!kthread_freezable_should_stop(NULL));
	return -EINTR;
}

static bool memhop_stream_has_state_changed(const struct memhop_cpu_state *state,
					    struct memhop_cpu_state previous, u64 cost_step_ns)
{
	/* The period of an idle CPU keeps decreasing, which alone does not justify a message. */
	previous.period = state->period;
	if (state->counts[MEMHOP_COST_NS] - previous.counts[MEMHOP_COST_NS] < cost_step_ns)
		previous.counts[MEMHOP_COST_NS] = state->counts[MEMHOP_COST_NS];
	return memcmp(state, &previous, sizeof(previous));
}

/*
 * Sends the records that are in @queue now, and the CPU's state. If @is_final, ignores the backlog
 * limit. Returns the number of messages, or -EINTR if the thread has to stop.
 */
static int memhop_stream_flush_queue(struct memhop_stream *stream, struct memhop_queue *queue,
				     bool is_final)
{
	struct memhop_ring *ring = &queue->ring;
	/* Pairs with memhop_ring_publish(). */
	u32 head = smp_load_acquire(&ring->head);
	struct memhop_cpu_state state;
	int message_count = 0;

	memhop_queue_read_state(queue, &state);
	if (head == ring->tail &&
	    !memhop_stream_has_state_changed(&state, ring->sent_state, is_final ? 0 : COST_STEP_NS))
		return 0;

	stream->round_size += head - ring->tail;
	do {
		u32 size = memhop_ring_measure_records(ring, head, MAX_RECORDS_SIZE);
		u32 cpu = state.cpu;
		bool has_cpu = stream->encoding != MEMHOP_ENCODING_SAMPLES;
		bool has_state = ring->tail + size == head;
		u32 payload_size = (size ? nla_total_size(size) : 0) +
				   (has_cpu ? nla_total_size(sizeof(cpu)) : 0) +
				   (has_state ? nla_total_size(sizeof(state)) : 0);
		struct memhop_message message;

		if (memhop_stream_wait_for_message(stream, &message, payload_size, is_final))
			return -EINTR;
		if (size) {
			memhop_message_start_attr(&message, MEMHOP_A_RECORDS, size);
			memhop_ring_read(ring, &message, size);
		}
		if (has_cpu)
			memhop_message_put(&message, MEMHOP_A_CPU, &cpu, sizeof(cpu));
		if (has_state)
			memhop_message_put(&message, MEMHOP_A_STATE, &state, sizeof(state));
		memhop_message_send(&message, stream->socket);
		message_count++;
		cond_resched();
	} while (ring->tail != head);

	memhop_stream_warn_conflict(&state, &ring->sent_state);
	ring->sent_state = state;
	return message_count;
}

/* Charges the CPU time of the thread and of the reader's process equally to the sampled CPUs. */
void memhop_stream_charge_cpu_time(struct memhop_stream *stream)
{
	u64 cost_ns = memhop_cpu_meter_read(&stream->meter);
	unsigned int cpu;

	cost_ns /= cpumask_weight_and(stream->cpus, cpu_online_mask) ?: 1;
	for_each_cpu_and(cpu, stream->cpus, cpu_online_mask)
		memhop_budget_add_reader_cost(per_cpu_ptr(stream->queues, cpu)->cpu_ctx, cost_ns);
}

/*
 * One round. It flushes each queue once, however slow the reader is, so the reader gets up to one
 * ring from every CPU in turn, and then MEMHOP_CMD_ROUND. Returns true if the next round should
 * start within ROUND_JIFFIES.
 */
static bool memhop_stream_flush_all_queues(struct memhop_stream *stream)
{
	u64 watermark_ns = ktime_get_mono_fast_ns() - MAX_DRAIN_DELAY_NS;
	bool active = false;
	unsigned int cpu;

	memhop_stream_charge_cpu_time(stream);
	stream->round_size = 0;
	stream->has_stopped_slice = false;
	for_each_cpu(cpu, stream->cpus) {
		struct memhop_queue *queue = per_cpu_ptr(stream->queues, cpu);
		int message_count;

		stream->has_stopped_slice |= memhop_slice_reenable(queue->cpu_ctx);
		message_count = memhop_stream_flush_queue(stream, queue, false);
		if (message_count < 0)
			return false;
		active |= message_count > 0 || stream->has_stopped_slice;
	}
	if (active) {
		memhop_stream_send_control(stream, MEMHOP_CMD_ROUND, MEMHOP_A_TIME, &watermark_ns,
					   sizeof(watermark_ns));
		stream->socket->sk_data_ready(stream->socket);
	}
	return active;
}

/* Requests a wakeup when any ring has @size bytes in use. Returns true if one already has. */
static bool memhop_stream_request_wakeup(struct memhop_stream *stream, u32 size)
{
	bool reached = false;
	unsigned int cpu;

	for_each_cpu(cpu, stream->cpus) {
		struct memhop_ring *ring = &per_cpu_ptr(stream->queues, cpu)->ring;

		/* Pairs with memhop_ring_publish(). */
		smp_store_mb(ring->wake_at, ring->tail + size);
		reached |= READ_ONCE(ring->head) - ring->tail >= size;
	}
	return reached;
}

static bool memhop_stream_can_coalesce(const struct memhop_stream *stream)
{
	const struct memhop_cpu *cpu_ctx = raw_cpu_ptr(stream->queues)->cpu_ctx;

	return stream->coalesces && !stream->has_stopped_slice &&
	       stream->round_size < SMALL_ROUND_SIZE &&
	       memhop_tuning_allows_delay(&cpu_ctx->config->tuning);
}

/*
 * Sleeps until the next round. Returns true if it slept until the timeout. @was_timeout: the last
 * round began that way, and not for a full ring or a new program, whose libraries follow soon.
 */
static bool memhop_stream_wait_for_round(struct memhop_stream *stream, bool active,
					 bool was_timeout)
{
	long timeout = active ? ROUND_JIFFIES : MAX_SCHEDULE_TIMEOUT;
	u32 wake_size = active ? stream->ring_size / 2 : 1;

	if (active && was_timeout && memhop_stream_can_coalesce(stream)) {
		timeout = LONG_ROUND_JIFFIES;
		wake_size = min_t(u32, wake_size, SMALL_ROUND_SIZE);
	}
	set_current_state(TASK_INTERRUPTIBLE);
	if (!memhop_stream_request_wakeup(stream, wake_size) &&
	    !READ_ONCE(stream->wakeup_pending) && !kthread_should_stop())
		timeout = schedule_timeout(timeout);
	__set_current_state(TASK_RUNNING);
	return !timeout;
}

static int memhop_stream_run_thread(void *data)
{
	struct memhop_stream *stream = data;
	bool was_timeout = false;

	/*
	 * Not earlier, since newer kernels set a kernel thread's affinity when it first runs.
	 * If this fails, the thread stays on the housekeeping CPUs.
	 */
	set_cpus_allowed_ptr(current, stream->thread_affinity);
	set_freezable();
	while (!kthread_freezable_should_stop(NULL)) {
		bool active;

		WRITE_ONCE(stream->wakeup_pending, false);
		active = memhop_stream_flush_all_queues(stream);
		was_timeout = memhop_stream_wait_for_round(stream, active, was_timeout);
		cond_resched();
	}
	return 0;
}

void memhop_stream_wake(struct memhop_stream *stream)
{
	/* The first wakeup starts the thread, and a failed start must send nothing. */
	if (!READ_ONCE(stream->started))
		return;
	WRITE_ONCE(stream->wakeup_pending, true);
	wake_up_process(stream->thread);
}

static void memhop_stream_handle_irq_work(struct irq_work *work)
{
	memhop_stream_wake(container_of(work, struct memhop_queue, ring.wake_work)->stream);
}

void memhop_stream_start(struct memhop_stream *stream)
{
	memhop_cpu_meter_start(&stream->meter, stream->thread, stream->charge);
	WRITE_ONCE(stream->started, true);
	memhop_stream_wake(stream);
}

/* Creates the thread, which does not run before memhop_stream_start(). */
int memhop_stream_open(struct memhop_stream *stream, struct netlink_ext_ack *extack)
{
	struct task_struct *thread;
	unsigned int cpu;

	thread = kthread_create(memhop_stream_run_thread, stream, KBUILD_MODNAME);
	if (IS_ERR(thread)) {
		NL_SET_ERR_MSG(extack, "cannot create the stream thread");
		return PTR_ERR(thread);
	}
	cpumask_copy(stream->thread_affinity, &current->cpus_mask);
	stream->thread = thread;
	sock_hold(stream->socket);

	for_each_cpu(cpu, stream->cpus) {
		struct memhop_queue *queue = per_cpu_ptr(stream->queues, cpu);

		queue->stream = stream;
		queue->ring.wake_work = IRQ_WORK_INIT_HARD(memhop_stream_handle_irq_work);
		queue->ring.sent_state = queue->state;
	}
	return 0;
}

/*
 * Call after sampling has stopped. If @reason is not 0, sends the remaining records and
 * MEMHOP_CMD_END regardless of the backlog. Each ring is freed as soon as it has been flushed.
 */
void memhop_stream_close(struct memhop_stream *stream, u32 reason)
{
	unsigned int cpu;

	for_each_cpu(cpu, stream->cpus)
		irq_work_sync(&per_cpu_ptr(stream->queues, cpu)->ring.wake_work);
	kthread_stop(stream->thread);
	memhop_cpu_meter_stop(&stream->meter);

	for_each_cpu(cpu, stream->cpus) {
		struct memhop_queue *queue = per_cpu_ptr(stream->queues, cpu);

		if (reason)
			memhop_stream_flush_queue(stream, queue, true);
		memhop_queue_free_buffers(queue);
	}
	if (reason) {
		memhop_stream_send_control(stream, MEMHOP_CMD_END, MEMHOP_A_END, &reason,
					   sizeof(reason));
		stream->socket->sk_data_ready(stream->socket);
	}
	memhop_page_pool_free(&stream->pool);
	sock_put(stream->socket);
}
