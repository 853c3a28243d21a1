/* SPDX-License-Identifier: GPL-2.0-only */
/* Cache lines that are transferred between cores (HITM), and the accesses that cause it. */
#ifndef MEMHOP_ANALYSIS_CONTENTION_H
#define MEMHOP_ANALYSIS_CONTENTION_H

#include "analysis/group.h"

/* Sample counts. A transfer is a load that another core's cache served. */
struct access_counts {
	uint64_t loads, stores;
	uint64_t local_hitm, remote_hitm;	/* transfers from the same and another socket */
	uint64_t weight;			/* the sum of the transfers' periods */
	uint64_t peer_snoops;			/* transfers of a line that may have been clean */
};

/* Bit N is byte N of a cache line. The two differ for accesses of an unknown size. */
struct byte_masks {
	uint64_t certain, possible;
};

/* One thread's accesses to one offset of a cache line, from one source line. */
struct accessor {
	/* The members before @object_offset are the hash key. */
	uint32_t line_rank, offset, thread, source, symbol;
	uint32_t object;
	uint64_t object_offset;
	int node;			/* of the CPU, or NO_NODE if there were several */
	struct access_counts counts;
	struct byte_masks loaded;	/* certain: by every load */
	struct byte_masks stored;	/* certain: by some store */
};

struct contended_line {
	uint64_t addr;
	uint32_t owner;
	struct access_counts counts;
	const char *sharing;		/* the column "verdict"; NULL if it is undetermined */
	size_t first_accessor, nr_accessors;
	uint32_t nr_readers, nr_writers;	/* threads */
};

struct contention {
	struct resolver *resolver;	/* of the current pass */
	struct group transfers;		/* by line, in pass 1 */
	struct hashmap ranks;		/* of the selected lines, in pass 2 */
	struct hashmap accessor_map;	/* of struct accessor */
	struct access_counts total;
	size_t total_lines;

	struct contended_line *lines;	/* by descending weight */
	size_t nr_lines;
	struct accessor *accessors;
	size_t nr_accessors;
};

/*
 * Reads one file twice, to bound memory use. @first_pass finds the @limit lines with the most
 * transfers, or all lines if @limit is 0. A resolver from @factory finds their accessors, and the
 * results refer to it. Call contention_free() also after a failure.
 */
int contention_find(struct contention *contention, struct resolver *first_pass,
		    struct resolver_factory *factory, size_t limit);
void contention_free(struct contention *contention);

/* A row for each line. */
struct table contention_get_lines_table(const struct contention *contention);

/* A row for each accessor, with the columns of its line. */
struct table contention_get_flat_table(const struct contention *contention);

struct contention_view {
	const struct contention *contention;
	const struct contended_line *line;
};

/* A row for each accessor of @view->line. */
struct table contention_get_accessor_table(const struct contention_view *view);

#endif
