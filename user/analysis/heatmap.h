/* SPDX-License-Identifier: GPL-2.0-only */
/* Histograms of the loads of a mapping or an object, by offset and time. */
#ifndef MEMHOP_ANALYSIS_HEATMAP_H
#define MEMHOP_ANALYSIS_HEATMAP_H

#include "analysis/group.h"

#define HEATMAP_COLUMNS	96
#define HEATMAP_ROWS	32
#define MAX_HEATMAPS	6

/* The keys of a heatmap's group: KEY_MAPPING or KEY_OBJECT, and the KEY_PROCESS that it implies. */
enum { HEATMAP_KEY_SUBJECT, HEATMAP_KEY_PROCESS };

struct heatmap {
	const struct group *group;
	size_t row;			/* of @group */
	uint64_t size;			/* in bytes */
	unsigned int nr_rows;		/* of @cells; fewer if @size has fewer cache lines */
	struct heatmap_cell {
		uint64_t weight, local_weight, remote_weight;
	} cells[HEATMAP_ROWS][HEATMAP_COLUMNS];
};

struct heatmap_set {
	struct resolver *resolver;
	uint64_t start_ns, duration_ns;
	unsigned int nr_columns;	/* fewer for a recording with few samples */
	struct heatmap maps[MAX_HEATMAPS];
	unsigned int count;
};

/* Adds empty heatmaps for the @limit highest-ranked rows of @group that have a size. */
void heatmap_select_rows(struct heatmap_set *set, const struct group *group, unsigned int limit);

/* Reads the file again. The second pass assigns the same object indexes as the first pass did. */
int heatmap_fill(struct heatmap_set *set, struct resolver_factory *factory);

#endif
