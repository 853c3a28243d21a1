/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef MEMHOP_PEBS_RECORD_H
#define MEMHOP_PEBS_RECORD_H

#include <asm/msr.h>

#include "compat.h"
#include "cpu.h"

#define ADAPTIVE_BASIC_SIZE	32	/* the smallest record of any format */

static inline u64 memhop_read_msr_or_zero(u32 msr)
{
	u64 value;

	return rdmsrq_safe(msr, &value) ? 0 : value;
}

/* The events of both samplers are PEBS events. These two run on the sampled CPU. */
void memhop_pebs_read_format(struct memhop_cpu *cpu_ctx);
bool memhop_pebs_is_format_supported(const struct memhop_cpu *cpu_ctx);

/* After memhop_pebs_read_format(). */
bool memhop_pebs_is_adaptive(const struct memhop_cpu *cpu_ctx);
unsigned int memhop_pebs_get_precise_ip(const struct memhop_cpu *cpu_ctx);

/* For a supported format. */
bool memhop_pebs_has_time_stamps(const struct memhop_cpu *cpu_ctx);
bool memhop_pebs_decode_buffer(struct memhop_cpu *cpu_ctx, u64 base, u64 top, bool batching);
bool memhop_pebs_is_consumed(const struct memhop_cpu *cpu_ctx, u64 record_addr);

#endif
