/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The events that memhop uses or describes, for each generation. */
#ifndef MEMHOP_CPU_CATALOG_H
#define MEMHOP_CPU_CATALOG_H

#include "cpu/generation.h"

/* The bits of a generation mask, oldest generation first. */
enum {
	NHM = 1 << 0, WSM = 1 << 1, SNB = 1 << 2, IVB = 1 << 3, HSX = 1 << 4, BDX = 1 << 5,
	SKX = 1 << 6, CLX = 1 << 7, ICX = 1 << 8, SPR = 1 << 9, EMR = 1 << 10, GNR = 1 << 11,
	SRF = 1 << 12,
};

/* The mask of all generations from @first to @last, inclusive. */
#define GEN_RANGE(first, last)	(2 * (last) - (first))
#define ALL_GENS		GEN_RANGE(NHM, SRF)
/* Also includes each generation that is added later. */
#define GENS_FROM(first)	(ALL_GENS & ~((first) - 1))

enum { COUNT_USER = 1, COUNT_KERNEL = 2 };

/* The fields of struct perf_event_attr that identify an event. */
struct encoding {
	uint64_t config, config1;
	uint32_t type;
	uint8_t modes;		/* COUNT_USER and COUNT_KERNEL; 0 selects the command's default */
	bool exclude_guest, pinned;
};

enum event_flag {
	PRECISE = 1 << 0,		/* supports PEBS */
	ADDRESS = 1 << 1,		/* its PEBS records have a data address */
	OFFCORE = 1 << 2,		/* config1 is an offcore response mask */
	ADDRESS_UNKNOWN = 1 << 3,	/* known only from libpfm4, which has no such flag */
};

struct event_desc {
	const char *alias;	/* generation-independent name, shown to users as the "role" */
	uint16_t generations;
	uint8_t flags;		/* enum event_flag */
	uint32_t config;
	const char *name;	/* Intel's; NULL if Intel's lists lack the event */
	uint64_t offcore_mask;
};

/*
 * Terminated by a NULL alias. If two rows have the same alias on one generation, memhop uses the
 * first, and accepts the second as another name.
 */
extern const struct event_desc catalog[];

#define for_each_event_desc(item, gen_mask)						\
	for (const struct event_desc *(item) = catalog; (item)->alias; (item)++)	\
		if ((item)->generations & (gen_mask))

/* Each returns NULL if @gen has no such event. */
const struct event_desc *catalog_find(const struct generation *gen, const char *alias);
const struct event_desc *catalog_identify(const struct generation *gen,
					  const struct encoding *encoding);

struct encoding catalog_encode(const struct generation *gen, const struct event_desc *desc);
bool catalog_is_offcore(const struct generation *gen, uint64_t config);

static inline const char *get_event_desc_name(const struct event_desc *desc)
{
	return desc->name ?: desc->alias;
}

#endif
