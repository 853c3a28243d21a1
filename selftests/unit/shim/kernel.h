/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The part of the kernel API that the module's tested files use, for tests in one user-space
 * thread. A test includes this header, and then the file under test.
 */
#ifndef SHIM_KERNEL_H
#define SHIM_KERNEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <linux/types.h>

/* These two headers contain only kernel internals. linux/perf_event.h here replaces them. */
#define MEMHOP_COMPAT_H
#define MEMHOP_PERF_INTERNAL_H

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s64 s64;

#define PAGE_SIZE		4096UL
#define U32_MAX			UINT32_MAX
#define U64_MAX			UINT64_MAX
#define MSEC_PER_SEC		1000ULL
#define USEC_PER_SEC		1000000ULL
#define NSEC_PER_USEC		1000ULL
#define NSEC_PER_MSEC		1000000ULL
#define NSEC_PER_SEC		1000000000ULL

#define ____cacheline_aligned
#define noinline
#define likely(condition)	(condition)
#define unlikely(condition)	(condition)
#define barrier()		((void)0)
#define READ_ONCE(x)		(x)
#define WRITE_ONCE(x, value)	((x) = (value))
#define xchg(pointer, value)	__atomic_exchange_n(pointer, value, __ATOMIC_RELAXED)
#define cmpxchg_local		__sync_val_compare_and_swap
#define local_irq_save(flags)	((flags) = 0)
#define local_irq_restore(flags) ((void)(flags))

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))
#define BIT_ULL(n)		(1ULL << (n))
#define GENMASK_ULL(high, low)	((~0ULL >> (63 - (high))) & (~0ULL << (low)))
#define DIV_ROUND_UP(n, d)	(((n) + (d) - 1) / (d))
#define round_up(n, d)		(DIV_ROUND_UP(n, d) * (d))
#define rounddown(n, d)		((n) - (n) % (d))
#define __ffs			__builtin_ctzll
#define hweight64		__builtin_popcountll
#define is_power_of_2(n)	(hweight64(n) == 1)
#define time_after(a, b)	((long)((b) - (a)) < 0)

#define for_each_set_bit(i, word, nr_bits)		\
	for ((i) = 0; (i) < (nr_bits); (i)++)		\
		if (*(word) & BIT_ULL(i))

/* The files under test compare only unsigned values. */
static inline u64 min(u64 a, u64 b)
{
	return a < b ? a : b;
}

static inline u64 max(u64 a, u64 b)
{
	return a > b ? a : b;
}

#define max3(a, b, c)			max(max(a, b), c)
#define min_t(type, a, b)		((type)min((type)(a), (type)(b)))
#define max_t(type, a, b)		((type)max((type)(a), (type)(b)))
#define clamp_t(type, x, low, high)	min_t(type, max_t(type, x, low), high)

struct task_struct {
	int pid;
};

/* The execution context, which a test sets. */
static struct {
	struct task_struct *task;
	u64 time_ns;
	bool is_nmi;
} shim __attribute__((unused));

#define current		(shim.task)
#define in_nmi()	(shim.is_nmi)
#define TICK_NSEC	(4 * NSEC_PER_MSEC)
#define jiffies		((unsigned long)(shim.time_ns / TICK_NSEC))

#endif
