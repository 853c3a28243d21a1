/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef MEMHOP_CPU_METER_H
#define MEMHOP_CPU_METER_H

#include <linux/atomic.h>

#include "uapi/memhop.h"

struct task_struct;

/* Measures the CPU time of a stream thread and of its reader's process. All zeros when stopped. */
struct memhop_cpu_meter {
	struct task_struct *thread;
	struct task_struct *process;	/* any of its threads; NULL if it is not charged */
	atomic64_t read_ns;		/* the total at the last reading */
};

/* Called by the reader's process. @thread must exist for as long as the meter is read. */
void memhop_cpu_meter_start(struct memhop_cpu_meter *meter, struct task_struct *thread,
			    enum memhop_charge charge);
/* Returns the nanoseconds since the last reading. Calls may be concurrent. */
u64 memhop_cpu_meter_read(struct memhop_cpu_meter *meter);
void memhop_cpu_meter_stop(struct memhop_cpu_meter *meter);

#endif
