/* SPDX-License-Identifier: GPL-2.0-only */
/* Copies the mapped files that a report could not find by their path. */
#ifndef MEMHOP_SIDEBAND_BINARY_STORE_H
#define MEMHOP_SIDEBAND_BINARY_STORE_H

#include "core/sideband.h"

struct binary_store {
	char *directory;		/* for the copies, or NULL */
	int directory_fd;
	uint64_t remaining_bytes;	/* of the limit on copies */

	/* Optional. Called before @bytes more are copied, and with 0 after each copy. */
	int (*reserve_space)(void *context, uint64_t bytes);
	void *reserve_context;
};

void binary_store_init(struct binary_store *store);

/* Best effort: without a copy, a report only lacks the symbols. */
void binary_store_add(struct binary_store *store, uint32_t pid,
		      const struct sideband_record *mapping);
void binary_store_add_kallsyms(struct binary_store *store, const char *name);
void binary_store_free(struct binary_store *store);

#endif
