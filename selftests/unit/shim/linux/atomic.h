/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SHIM_LINUX_ATOMIC_H
#define SHIM_LINUX_ATOMIC_H

typedef s64 atomic64_t;

#define atomic64_read(pointer)		(*(pointer))
#define atomic64_add(value, pointer)	(*(pointer) += (s64)(value))

#endif
