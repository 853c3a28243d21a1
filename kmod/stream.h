/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef MEMHOP_STREAM_H
#define MEMHOP_STREAM_H

#include "cpu_meter.h"
#include "message.h"
#include "queue.h"

/* One reader's queues, and the thread that copies them to its socket. */
struct memhop_stream {
	/* Set before memhop_stream_open(), and constant from then on. */
	const struct genl_family *family;
	struct sock *socket;
	struct memhop_queue __percpu *queues;
	cpumask_var_t cpus;	/* the sampled CPUs */
	u32 ring_size;		/* in bytes */
	enum memhop_encoding encoding;
	enum memhop_charge charge;
	bool coalesces;

	bool started, wakeup_pending;
	u64 round_size;		/* the bytes of records in the last round */
	bool has_stopped_slice;	/* that the last round tried to enable again */
	struct task_struct *thread;
	cpumask_var_t thread_affinity;
	struct memhop_cpu_meter meter;
	struct memhop_page_pool pool;
};

int memhop_stream_open(struct memhop_stream *stream, struct netlink_ext_ack *extack);
void memhop_stream_start(struct memhop_stream *stream);
void memhop_stream_wake(struct memhop_stream *stream);
void memhop_stream_charge_cpu_time(struct memhop_stream *stream);
void memhop_stream_close(struct memhop_stream *stream, u32 reason);

#endif
