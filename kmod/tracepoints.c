// SPDX-License-Identifier: GPL-2.0-only
/*
 * The tracepoint probes that trigger a drain. A record identifies neither its task nor its page, so
 * it is drained before the task is switched out or the page is unmapped. A probe that can be called
 * with preemption enabled disables it.
 */
#include <linux/indirect_call_wrapper.h>
#include <linux/netlink.h>
#include <linux/tracepoint.h>
#include <asm/msr-index.h>

#include "batch.h"
#include "compat.h"
#include "conflict.h"
#include "countdown.h"
#include "pebs.h"
#include "slice.h"
#include "timer.h"
#include "tracepoints.h"

/* intel_pmu_nhm_workaround() briefly runs dummy events on counters 0 to 3. */
#define NEHALEM_WORKAROUND_CTRL 0xf

/* The per-CPU pointer to the struct memhop_cpu, which each probe receives as @data. */
static void *probe_data __ro_after_init;
static void (*fork_handler)(const struct task_struct *parent,
			    const struct task_struct *child) __ro_after_init;

static __always_inline struct memhop_cpu __percpu *memhop_get_cpu_contexts(void *data)
{
	return (struct memhop_cpu __percpu __force *)(unsigned long)data;
}

static __always_inline struct memhop_cpu *memhop_get_this_cpu(void *data)
{
	return this_cpu_ptr(memhop_get_cpu_contexts(data));
}

/* Charges the call of a probe to the budget. */
static __always_inline void memhop_count_probe(void *data)
{
	this_cpu_inc(memhop_get_cpu_contexts(data)->probe_count);
}

static noinline void memhop_drain_in_mm_probe(struct memhop_cpu *cpu_ctx)
{
	unsigned long flags;

	local_irq_save(flags);
	cpu_ctx->in_mm_probe = true;
	memhop_get_sampler(cpu_ctx)->drain(cpu_ctx);
	cpu_ctx->in_mm_probe = false;
	local_irq_restore(flags);
}

/* @in_mm_code: the tracepoint is at a point in mm/ at which the VMA tree is consistent. */
static __always_inline void memhop_drain_if_pending(void *data, bool in_mm_code)
{
	struct memhop_cpu *cpu_ctx;

	probe_preempt_guard();
	memhop_count_probe(data);
	cpu_ctx = memhop_get_this_cpu(data);
	if (!memhop_sampler_has_records(cpu_ctx))
		return;
	if (in_mm_code && in_task())
		memhop_drain_in_mm_probe(cpu_ctx);
	else
		memhop_get_sampler(cpu_ctx)->drain(cpu_ctx);
}

static noinline void memhop_handle_switch(struct memhop_cpu *cpu_ctx, struct task_struct *next)
{
	if (memhop_sampler_has_records(cpu_ctx)) {
		memhop_get_sampler(cpu_ctx)->drain(cpu_ctx);
		/*
		 * Records whose interrupt is pending must not be attributed to @next. After a
		 * second switch they may belong to two tasks, so switched_from matches no task.
		 */
		if (memhop_sampler_has_records(cpu_ctx))
			cpu_ctx->switched_from = cpu_ctx->switched_from ? ERR_PTR(-ESRCH) : current;
	}
	if (cpu_ctx->use_hrtimer)
		memhop_timer_handle_switch(cpu_ctx, next);
}

static void memhop_probe_sched_switch(void *data, bool preempt, struct task_struct *prev,
				      struct task_struct *next, unsigned int prev_state)
{
	struct memhop_cpu *cpu_ctx = memhop_get_this_cpu(data);

	memhop_count_probe(data);
	if (unlikely(memhop_sampler_has_records(cpu_ctx) || cpu_ctx->use_hrtimer))
		memhop_handle_switch(cpu_ctx, next);
}

static void memhop_probe_local_timer(void *data, int vector)
{
	struct memhop_cpu *cpu_ctx = memhop_get_this_cpu(data);

	memhop_count_probe(data);
	memhop_timer_handle_tick(cpu_ctx);
	if (unlikely(cpu_ctx->conflict.check_due))
		memhop_conflict_count_unscheduled(cpu_ctx);
}

/*
 * A page cannot be migrated, nor its address be mapped again, before the CPUs that may have
 * accessed it have flushed their TLBs. Its page table entry has been cleared by then, so its
 * samples get an unknown page and never a different one.
 */
static void memhop_probe_tlb_flush(void *data, int reason, unsigned long nr_pages)
{
	memhop_drain_if_pending(data, current->mm && reason != TLB_FLUSH_ON_TASK_SWITCH);
}

/*
 * exec and exit both update the RSS counters while the old page tables still exist. No other
 * tracepoint is early enough for either. Without this one, most pages of a short-lived process
 * would be unknown.
 */
static void memhop_probe_rss_stat(void *data, RSS_PROBE_ARGS)
{
	memhop_drain_if_pending(data, true);
}

static void memhop_probe_process_exit(void *data, EXIT_PROBE_ARGS)
{
	memhop_drain_if_pending(data, false);
}

static void memhop_probe_process_fork(void *data, struct task_struct *parent,
				      struct task_struct *child)
{
	memhop_count_probe(data);
	fork_handler(parent, child);
}

/* panic() prints a message before it starts a kdump kernel. See crash.c. */
static void memhop_probe_console(void *data, const char *text, size_t length)
{
	if (unlikely(oops_in_progress)) {
		probe_preempt_guard();
		memhop_slice_halt(memhop_get_this_cpu(data));
	}
}

/* With one interrupt per record, this function and the next run for every record. */
static void memhop_handle_pmu_disable(struct memhop_cpu *cpu_ctx)
{
	const struct memhop_sampler_ops *sampler = memhop_get_sampler(cpu_ctx);

	if (in_nmi()) {
		memhop_countdown_begin_nmi(cpu_ctx);
		/* If kernel mode is sampled, work with the PMU running would generate samples. */
		cpu_ctx->deferred.is_allowed = !cpu_ctx->config->sampling.include_kernel;
	}
	INDIRECT_CALL_1(sampler->handle_pmu_disable, memhop_pebs_handle_pmu_disable, cpu_ctx);
	cpu_ctx->deferred.is_allowed = false;
	if (!in_nmi() && cpu_ctx->pmu_running) {
		cpu_ctx->pmu_running = false;
		memhop_countdown_save(cpu_ctx);
	}
}

static void memhop_handle_pmu_enable(struct memhop_cpu *cpu_ctx)
{
	const struct memhop_sampler_ops *sampler = memhop_get_sampler(cpu_ctx);

	cpu_ctx->msr_probe_fired = true;
	memhop_slice_refresh(cpu_ctx);
	if (in_nmi()) {
		memhop_countdown_end_nmi(cpu_ctx);
	} else {
		cpu_ctx->pmu_running = true;
		cpu_ctx->conflict.check_due = cpu_ctx->conflict.possible;
		memhop_countdown_adjust_weights(cpu_ctx);
	}
	INDIRECT_CALL_1(sampler->handle_pmu_enable, memhop_pebs_handle_pmu_enable, cpu_ctx);
}

static noinline void memhop_handle_pmu_write(struct memhop_cpu *cpu_ctx, unsigned int msr,
					     u64 value)
{
	unsigned long flags;

	if (!READ_ONCE(cpu_ctx->nr_counters))
		return;
	local_irq_save(flags);
	if (msr == MSR_IA32_PEBS_ENABLE) {
		/* This write precedes the start of the PMU, so no record sees a stale mask. */
		memhop_slice_refresh(cpu_ctx);
		memhop_get_sampler(cpu_ctx)->handle_pebs_enable(cpu_ctx, value);
	} else if (!value) {
		memhop_handle_pmu_disable(cpu_ctx);
	} else if (value != NEHALEM_WORKAROUND_CTRL) {
		memhop_handle_pmu_enable(cpu_ctx);
	}
	local_irq_restore(flags);
}

/* A write of 0 to PEBS_ENABLE is ignored: KVM makes one, which the hardware then reverts. */
static void memhop_probe_write_msr(void *data, unsigned int msr, u64 value, int failed)
{
	memhop_count_probe(data);
	if (msr == MSR_CORE_PERF_GLOBAL_CTRL || (msr == MSR_IA32_PEBS_ENABLE && value)) {
		probe_preempt_guard();
		memhop_handle_pmu_write(memhop_get_this_cpu(data), msr, value);
	}
}

/*
 * perf permanently lowers perf_event_max_sample_rate if its NMI handler is slow, as a lookup of new
 * mappings would make it. So they are looked up here, after that handler has returned.
 */
static void memhop_probe_nmi_handler(void *data, void *handler, s64 duration_ns, int handled)
{
	struct memhop_cpu *cpu_ctx = memhop_get_this_cpu(data);

	memhop_count_probe(data);
	if (cpu_ctx->deferred.nr_rows)
		memhop_batch_deliver_deferred(cpu_ctx);
}

static struct memhop_probe {
	const char *name;
	void *function;
	bool required;	/* otherwise there is a slower or less precise fallback */
	struct tracepoint *tracepoint;
} probes[] __ro_after_init = {
	{ "sched_switch", memhop_probe_sched_switch, true },
	{ "sched_process_fork", memhop_probe_process_fork, true },
	{ "sched_process_exit", memhop_probe_process_exit, true },
	{ "tlb_flush", memhop_probe_tlb_flush, true },
	{ "nmi_handler", memhop_probe_nmi_handler, true },
	{ "rss_stat", memhop_probe_rss_stat },
	{ "local_timer_entry", memhop_probe_local_timer },
	{ "write_msr", memhop_probe_write_msr },
	{ CONSOLE_TRACEPOINT, memhop_probe_console },
};

static void __init memhop_tracepoints_match_name(struct tracepoint *tracepoint, void *unused)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(probes); i++)
		if (!strcmp(probes[i].name, tracepoint->name))
			probes[i].tracepoint = tracepoint;
}

void __init memhop_tracepoints_init(struct memhop_cpu __percpu *contexts,
				    void (*handle_fork)(const struct task_struct *parent,
							const struct task_struct *child))
{
	/* A per-CPU pointer has its own address space, so it is converted through an integer. */
	probe_data = (void *)(unsigned long __force)contexts;
	fork_handler = handle_fork;
	for_each_kernel_tracepoint(memhop_tracepoints_match_name, NULL);
}

/* Unregisters the first @nr_probes probes, in reverse order. */
static void memhop_tracepoints_unregister(unsigned int nr_probes)
{
	while (nr_probes--) {
		const struct memhop_probe *probe = &probes[nr_probes];

		if (probe->tracepoint)
			tracepoint_probe_unregister(probe->tracepoint, probe->function, probe_data);
	}
}

int memhop_tracepoints_attach(struct netlink_ext_ack *extack)
{
	unsigned int i;
	int err;

	for (i = 0; i < ARRAY_SIZE(probes); i++) {
		const struct memhop_probe *probe = &probes[i];

		if (probe->tracepoint)
			err = tracepoint_probe_register(probe->tracepoint, probe->function,
							probe_data);
		else
			err = probe->required ? -EOPNOTSUPP : 0;
		if (err) {
			NL_SET_ERR_MSG(extack, "cannot attach to the kernel's tracepoints");
			memhop_tracepoints_unregister(i);
			return err;
		}
	}
	return 0;
}

void memhop_tracepoints_detach(void)
{
	memhop_tracepoints_unregister(ARRAY_SIZE(probes));
}

/*
 * Waits for probes that are still running, before the module is unloaded. The end of a session
 * does not wait: on machines with under 128 CPUs, SRCU completes in a worker that is bound to
 * CPU 0, where a SCHED_FIFO task can starve it.
 */
void memhop_tracepoints_synchronize(void)
{
	tracepoint_synchronize_unregister();
}
