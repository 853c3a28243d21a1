/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef MEMHOP_SAMPLES_H
#define MEMHOP_SAMPLES_H

#include "cpu.h"
#include "ring.h"

u32 memhop_samples_write(struct memhop_ring *ring, const struct memhop_task *task,
			 const struct memhop_run_buffer *buffer, u32 nr_rows);

#endif
