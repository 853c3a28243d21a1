/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Records of 64-bit words in a temporary file, divided into partitions that can be read separately.
 * Each run of records stores only the bytes of each word that vary within it.
 */
#ifndef MEMHOP_ANALYSIS_SPILL_H
#define MEMHOP_ANALYSIS_SPILL_H

#include "util/thread-pool.h"

#define SPILL_PARTITION_BITS	11
#define SPILL_PARTITIONS	(1 << SPILL_PARTITION_BITS)
#define SPILL_MAX_WORDS		16
#define SPILL_READ_RECORDS	1024UL

struct spill;

/* Room for records, and for the partition of each. */
struct spill_slots {
	uint64_t *records;
	uint16_t *partitions;
};

/* @count is at most SPILL_READ_RECORDS. The callee may modify @records. */
typedef int (*spill_visit_fn)(void *context, uint64_t *records, size_t count,
			      unsigned int record_words);

/* Runs are written on @pool. The file is in memory if TMPDIR is not writable. */
struct spill *spill_open(struct thread_pool *pool);
void spill_close(struct spill *spill);

/*
 * Adds @count records, at most BATCH_MAX, which the caller fills before its next call. A change of
 * @record_words starts a new run.
 */
int spill_append(struct spill *spill, size_t count, unsigned int record_words,
		 struct spill_slots *slots);

/* Call after the last spill_append(). */
int spill_finish(struct spill *spill);

/* Passes the records of @partition to @visit in their original order. Thread-safe. */
int spill_read_partition(const struct spill *spill, unsigned int partition, spill_visit_fn visit,
			 void *context);

static inline uint16_t spill_get_partition(uint64_t key)
{
	return (key ^ key >> 29) * 0xbf58476d1ce4e5b9 >> (64 - SPILL_PARTITION_BITS);
}

#endif
