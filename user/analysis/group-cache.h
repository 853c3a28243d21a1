/* SPDX-License-Identifier: GPL-2.0-only */
/* A faster path into a group that has few rows: a cache in which a batch's loads are summed. */
#ifndef MEMHOP_ANALYSIS_GROUP_CACHE_H
#define MEMHOP_ANALYSIS_GROUP_CACHE_H

#include "analysis/group.h"

bool group_cache_is_suitable(const struct group *group, size_t count);

/* As group_add_samples(), without the row statistics. @group has room for @count more rows. */
void group_cache_add_samples(struct group *group, const struct sample *samples, size_t nr_loads,
			     size_t count);

#endif
