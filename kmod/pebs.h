/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef MEMHOP_PEBS_H
#define MEMHOP_PEBS_H

#include "sampler.h"

extern const struct memhop_sampler_ops memhop_pebs_sampler;

/* Operations of memhop_pebs_sampler, declared for INDIRECT_CALL_1() in the write_msr probe. */
void memhop_pebs_handle_pmu_disable(struct memhop_cpu *cpu_ctx);
void memhop_pebs_handle_pmu_enable(struct memhop_cpu *cpu_ctx);

/* For the events of both samplers, on the sampled CPU. */
void memhop_pebs_disable_hardware(void);

#endif
