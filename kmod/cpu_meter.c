// SPDX-License-Identifier: GPL-2.0-only
/* Reads the scheduler's run times without a lock. Those of running tasks lag by up to a tick. */
#include <linux/sched/signal.h>
#include <linux/sched/task.h>

#include "cpu_meter.h"

static u64 memhop_cpu_meter_get_process_ns(struct task_struct *process)
{
	u64 total_ns = READ_ONCE(process->signal->sum_sched_runtime);	/* of exited threads */
	struct task_struct *thread;

	rcu_read_lock();
	for_each_thread(process, thread)
		total_ns += READ_ONCE(thread->se.sum_exec_runtime);
	rcu_read_unlock();
	return total_ns;
}

void memhop_cpu_meter_start(struct memhop_cpu_meter *meter, struct task_struct *thread,
			    enum memhop_charge charge)
{
	meter->thread = thread;
	if (charge != MEMHOP_CHARGE_NONE)
		meter->process = get_task_struct(current);
	if (charge == MEMHOP_CHARGE_SESSION)
		memhop_cpu_meter_read(meter);
}

u64 memhop_cpu_meter_read(struct memhop_cpu_meter *meter)
{
	s64 previous_ns = atomic64_read(&meter->read_ns), total_ns;

	if (!meter->thread)
		return 0;
	total_ns = READ_ONCE(meter->thread->se.sum_exec_runtime);
	if (meter->process)
		total_ns += memhop_cpu_meter_get_process_ns(meter->process);
	/* A thread that is exiting can be missing from the total. The next reading includes it. */
	if (total_ns < previous_ns ||
	    !atomic64_try_cmpxchg(&meter->read_ns, &previous_ns, total_ns))
		return 0;
	return total_ns - previous_ns;
}

void memhop_cpu_meter_stop(struct memhop_cpu_meter *meter)
{
	if (meter->process)
		put_task_struct(meter->process);
	*meter = (struct memhop_cpu_meter){};
}
