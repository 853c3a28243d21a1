/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef MEMHOP_EVENTS_H
#define MEMHOP_EVENTS_H

#include "cpu.h"

struct netlink_ext_ack;

/* These sleep, and run on any CPU with control_lock held. */

/* Creates the session's events, disabled. Call memhop_events_release() after a failure too. */
int memhop_events_create(struct memhop_cpu *cpu_ctx, struct netlink_ext_ack *extack);
void memhop_events_release(struct memhop_cpu *cpu_ctx);

void memhop_events_enable(struct memhop_cpu *cpu_ctx);
void memhop_events_disable(struct memhop_cpu *cpu_ctx);
void memhop_events_reset_layout(struct memhop_cpu *cpu_ctx);

#endif
