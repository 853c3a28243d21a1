/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The exact top rows of a group that has too many for memory. Once its table is full, samples are
 * spilled by page. Each partition is then summed separately, together with its rows of the table,
 * and only the samples of the best rows are added to the table.
 */
#ifndef MEMHOP_ANALYSIS_GROUP_OVERFLOW_H
#define MEMHOP_ANALYSIS_GROUP_OVERFLOW_H

#include "analysis/group.h"

struct group_overflow *group_overflow_open(struct group *group);
void group_overflow_close(struct group_overflow *overflow);

/* Spills the first @count samples of the resolver's batch, whose keys are in the group. */
int group_overflow_add_batch(struct group_overflow *overflow, size_t count);

/* Sets the order and the row counts of the group, and adds the spilled samples to its totals. */
int group_overflow_finish(struct group_overflow *overflow, enum sort_order sort);

#endif
