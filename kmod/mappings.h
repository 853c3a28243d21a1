/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef MEMHOP_MAPPINGS_H
#define MEMHOP_MAPPINGS_H

#include "pagewalk.h"
#include "ring.h"

/* One reader's mapping table on one CPU. */
struct memhop_mappings;

void memhop_mappings_init(void);
struct memhop_mappings *memhop_mappings_alloc(int node);
void memhop_mappings_free(struct memhop_mappings *mappings);

bool memhop_mappings_annotate(struct memhop_mappings *mappings, struct memhop_ring *ring,
			      struct memhop_row *rows, u32 nr_rows,
			      const struct memhop_walk_cache *walk_cache, bool in_mm_probe);

#endif
