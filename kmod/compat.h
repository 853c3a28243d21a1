/* SPDX-License-Identifier: GPL-2.0-only */
/* Everything that differs between kernel versions. */
#ifndef MEMHOP_COMPAT_H
#define MEMHOP_COMPAT_H

#include <linux/fs.h>
#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <linux/perf_event.h>
#include <linux/sched.h>
#include <linux/version.h>

/* Protected by RCU, although the member has no __rcu annotation. */
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 2, 0)
#define task_perf_context(task) READ_ONCE((task)->perf_event_ctxp[perf_hw_context])
#else
#define task_perf_context(task) READ_ONCE((task)->perf_event_ctxp)
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 2, 0)
#define RSS_PROBE_ARGS struct mm_struct *mm, int member, long count
#else
#define RSS_PROBE_ARGS struct mm_struct *mm, int member
#endif

/* On 6.1 this tracepoint warns about every message from an NMI, so it gets no probe there. */
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 12, 0)
#define CONSOLE_TRACEPOINT ""
#else
#define CONSOLE_TRACEPOINT "console"
#endif

/* From 6.7 on, a mapping of an overlayfs file holds the lower file and not the user's path. */
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 7, 0)
#define file_user_path(file) (&(file)->f_path)
#endif

/* VMAs are freed by RCU, and a reader that interrupts a writer of their tree does not wait. */
#define VMAS_ARE_RCU_SAFE \
	(IS_ENABLED(CONFIG_PER_VMA_LOCK) && LINUX_VERSION_CODE >= KERNEL_VERSION(6, 12, 0))

static inline bool memhop_owns_mmap_write_lock(struct mm_struct *mm)
{
#ifdef CONFIG_PREEMPT_RT
	return false;
#else
	/* Bit 0 marks a reader as the owner, and bit 1 is a hint for spinning waiters. */
	return (atomic_long_read(&mm->mmap_lock.owner) & ~BIT(1)) == (unsigned long)current;
#endif
}

static inline bool memhop_has_anon_name(const struct vm_area_struct *vma)
{
#ifdef CONFIG_ANON_VMA_NAME
	return READ_ONCE(vma->anon_name);
#else
	return false;
#endif
}

static inline u64 memhop_get_ctime_ns(const struct inode *inode)
{
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 6, 0)
	struct timespec64 ctime = inode->i_ctime;
#else
	struct timespec64 ctime = inode_get_ctime(inode);
#endif

	return timespec64_to_ns(&ctime);
}

/* Policies take a const range from 6.7 on. */
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 7, 0)
#define policy_range struct netlink_range_validation
#else
#define policy_range const struct netlink_range_validation
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 13, 0)
#define hrtimer_setup(timer, callback, clock, mode)	\
	do {						\
		hrtimer_init(timer, clock, mode);	\
		(timer)->function = (callback);		\
	} while (0)
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 16, 0)
#define rdmsrq_safe rdmsrl_safe
#define wrmsrq_safe wrmsrl_safe
#define EXIT_PROBE_ARGS struct task_struct *task
#else
#define EXIT_PROBE_ARGS struct task_struct *task, bool group_dead
#endif

/*
 * Disables preemption in a probe until the end of the block. Up to 6.12 the tracepoint
 * does that; by 7.3 it leaves the preemption state of its caller unchanged.
 */
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 13, 0)
#define probe_preempt_guard() do { } while (0)
#else
#define probe_preempt_guard() guard(preempt_notrace)()
#endif

#endif
