// SPDX-License-Identifier: LGPL-2.1-or-later
#include <stdio.h>

#include "cpu/offcore.h"

#define BIT(n)		(1ULL << (n))
#define BITS(low, high)	(2 * BIT(high) - BIT(low))
#define NHM_FORMAT	(NHM | WSM)
#define SNB_FORMAT	GENS_FROM(SNB)

#define ANY_RESPONSE	BIT(16)
#define SUPPLIERS	BITS(17, 30)
#define SNOOPS		BITS(31, 37)
#define LOCAL_DRAM	BIT(26)
#define HOP0		BIT(27)
#define REMOTE_HOPS	BITS(28, 29)

const struct offcore_bits offcore_names[] = {
	{ BIT(0), ALL_GENS, "demand_data_rd", "demand data reads, and L1 prefetches" },
	{ BIT(1), ALL_GENS, "demand_rfo", "demand reads for ownership" },
	{ BIT(2), ALL_GENS, "demand_code_rd", "demand instruction fetches" },
	{ BIT(3), GEN_RANGE(NHM, BDX) | GEN_RANGE(SPR, GNR), "writeback",
	  "writebacks of modified lines" },
	{ BIT(4), GEN_RANGE(NHM, GNR), "pf_l2_data_rd", "prefetches of data into L2" },
	{ BIT(5), GEN_RANGE(NHM, GNR), "pf_l2_rfo", "prefetches for ownership into L2" },
	{ BIT(6), GEN_RANGE(NHM, BDX) | GEN_RANGE(ICX, GNR), "pf_l2_code_rd",
	  "prefetches of code into L2" },
	{ BIT(7), NHM_FORMAT, "other", "other requests" },
	{ BIT(7), GEN_RANGE(SNB, GNR), "pf_l3_data_rd", "prefetches of data into L3" },
	{ BIT(8), GEN_RANGE(SNB, GNR), "pf_l3_rfo", "prefetches for ownership into L3" },
	{ BIT(9), GEN_RANGE(SNB, BDX), "pf_l3_code_rd", "prefetches of code into L3" },
	{ BIT(10), SNB | IVB, "bus_locks", "bus locks and split locks" },
	{ BIT(10), GEN_RANGE(SKX, GNR), "pf_l1d_and_sw", "L1 and software prefetches" },
	{ BIT(11), GEN_RANGE(SNB, BDX) | GEN_RANGE(ICX, SRF), "streaming_wr", "streaming stores" },
	{ BIT(15), GEN_RANGE(SNB, ICX), "other", "other requests" },

	{ BIT(8), NHM_FORMAT, "l3_hit_no_other_core", "L3, with no other core involved" },
	{ BIT(9), NHM_FORMAT, "other_core_hit", "L3, and another core had it clean" },
	{ BIT(10), NHM_FORMAT, "other_core_hitm", "another core, which had it modified" },
	{ BIT(11), NHM_FORMAT, "remote_cache_hitm", "a remote cache, which had it modified" },
	{ BIT(12), NHM, "remote_cache_hit", "a remote cache, which had it clean" },
	{ BIT(12), WSM, "local_dram_and_remote_cache_hit", "local DRAM, or a clean remote cache" },
	{ BIT(13), NHM_FORMAT, "remote_dram", "remote DRAM" },
	{ BIT(14), NHM, "local_dram", "local DRAM" },
	{ BIT(14), WSM, "other_local_dram", "local DRAM, in the remaining cases" },
	{ BIT(15), NHM_FORMAT, "non_dram", "I/O and other memory that is not DRAM" },
	{ BIT(12) | BIT(14), WSM, "local_dram", "local DRAM, or a clean remote cache" },

	{ ANY_RESPONSE, SNB_FORMAT, "any_response", "any supplier and any snoop result" },
	{ BIT(17), GEN_RANGE(SNB, CLX), "supplier_none", "no supplier is known" },
	{ BIT(18), GEN_RANGE(SNB, CLX), "l3_hit_m", "L3, line Modified" },
	{ BIT(19), GEN_RANGE(SNB, CLX), "l3_hit_e", "L3, line Exclusive" },
	{ BIT(20), GEN_RANGE(SNB, CLX), "l3_hit_s", "L3, line Shared" },
	{ BIT(21), GEN_RANGE(SNB, CLX), "l3_hit_f", "L3, line Forward" },
	{ BITS(18, 21), SNB_FORMAT, "l3_hit", "L3" },
	{ BIT(22), GEN_RANGE(SNB, HSX), "local_dram", "local DRAM" },
	{ BIT(22), GEN_RANGE(CLX, GNR), "local_pmm", "local persistent or CXL memory" },
	{ BIT(23), GEN_RANGE(ICX, GNR), "snc_pmm", "another cluster's persistent or CXL memory" },
	{ BITS(24, 25), GEN_RANGE(ICX, GNR), "remote_pmm", "remote persistent or CXL memory" },
	{ LOCAL_DRAM, GEN_RANGE(BDX, SRF), "local_dram", "local DRAM" },
	{ HOP0, HSX | BDX, "remote_hop0", "remote hop 0" },
	{ HOP0, SKX | CLX, "remote_hop0",
	  "remote hop 0: local DRAM after a remote snoop, or the other cluster" },
	{ HOP0, GEN_RANGE(ICX, GNR), "snc_dram", "another cluster of this socket" },
	{ BIT(28), GEN_RANGE(HSX, SRF), "remote_hop1", "remote hop 1" },
	{ BIT(29), GEN_RANGE(HSX, SRF), "remote_hop2p", "remote hop 2 or more" },
	{ BITS(23, 30), SNB | IVB, "remote", "another socket" },
	{ BITS(27, 29), HSX | BDX, "remote", "another socket" },
	{ REMOTE_HOPS, GEN_RANGE(SKX, SRF), "remote", "another socket" },

	{ BIT(31), SNB_FORMAT, "snoop_none", "no snoop information" },
	{ BIT(32), SNB_FORMAT, "snoop_not_needed", "no snoop was needed" },
	{ BIT(33), SNB_FORMAT, "snoop_miss", "the snoop missed" },
	{ BIT(34), SNB_FORMAT, "snoop_hit_no_fwd", "a cache had the line, but did not forward it" },
	{ BIT(35), SNB_FORMAT, "snoop_hit_with_fwd", "a cache forwarded the line, clean" },
	{ BIT(36), SNB_FORMAT, "snoop_hitm", "a cache forwarded the line, modified" },
	{ BIT(37), SNB_FORMAT, "snoop_non_dram", "the target was not DRAM" },
	{ BITS(31, 34), SNB_FORMAT, "snoop_no_data", "no cache forwarded the line" },
	{ SNOOPS, SNB_FORMAT, "snoop_any", "any snoop result" },
	{ 0 }
};

const struct offcore_bits *offcore_find_bit(const struct generation *gen, unsigned int bit)
{
	for (const struct offcore_bits *bits = offcore_names; bits->name; bits++)
		if (bits->generations & gen->bit && bits->mask & BIT(bit))
			return bits;
	return NULL;
}

static uint64_t get_request_bits(const struct generation *gen)
{
	return gen->bit & NHM_FORMAT ? BITS(0, 7) : BITS(0, 15);
}

const char *offcore_get_field_name(const struct generation *gen, unsigned int bit)
{
	if (BIT(bit) & get_request_bits(gen))
		return "request";
	if (gen->bit & NHM_FORMAT || BIT(bit) & ANY_RESPONSE)
		return "response";
	if (BIT(bit) & SUPPLIERS)
		return "supplier";
	return BIT(bit) & SNOOPS ? "snoop" : "other";
}

/* The bits that the kernel accepts. */
static uint64_t get_valid_bits(const struct generation *gen)
{
	if (gen->bit & NHM_FORMAT)
		return 0xffff;
	if (gen->bit & GEN_RANGE(SNB, CLX))
		return 0x3fffff8fff;
	if (gen->bit == ICX)
		return 0x3fffffbfff;
	if (gen->bit == SRF)
		return 0x800ff3ffffffffff;
	return 0x3fffffffff;
}

static void check_hop_bits(const struct generation *gen, uint64_t mask, void (*warn)(const char *))
{
	uint64_t remote_hops = mask & REMOTE_HOPS;

	if (gen->bit & GEN_RANGE(BDX, SRF) && mask & LOCAL_DRAM && remote_hops &&
	    remote_hops != REMOTE_HOPS)
		warn(remote_hops == BIT(28) ?
			     "Bit 28 (remote hop 1) mixes remote reads into a local mask." :
			     "Bit 29 (remote hop 2) mixes remote reads into a local mask.");
	if (gen->bit & (SKX | CLX) && mask & LOCAL_DRAM && !(mask & HOP0))
		warn("It lacks bit 27 (remote hop 0), so it misses local reads of memory that another socket has read.");
	if (gen->bit & (SKX | CLX) && !(mask & LOCAL_DRAM) && mask & HOP0 && remote_hops &&
	    mask & BITS(31, 34))
		warn("Bit 27 (remote hop 0) makes it count local reads of shared memory as remote.");
	if (gen->bit & GEN_RANGE(ICX, GNR) && mask & LOCAL_DRAM && !(mask & HOP0))
		warn("It lacks bit 27, so with sub-NUMA clustering it misses the socket's other clusters.");
}

void offcore_check_mask(const struct generation *gen, uint64_t mask, void (*warn)(const char *text))
{
	char text[128];

	if (mask & ~get_valid_bits(gen)) {
		snprintf(text, sizeof(text), "The kernel rejects it: %s has no bit %d.", gen->name,
			 __builtin_ctzll(mask & ~get_valid_bits(gen)));
		warn(text);
	}
	if (!(mask & get_request_bits(gen)))
		warn("It counts nothing, since it has no request bit.");
	if (gen->bit & NHM_FORMAT) {
		if (!(mask & ~get_request_bits(gen)))
			warn("It counts nothing, since it has no response bit.");
	} else if (mask & ANY_RESPONSE) {
		if (mask & (SUPPLIERS | SNOOPS))
			warn("Bit 16 matches any response, so the supplier and snoop bits have no effect.");
	} else if (!(mask & SUPPLIERS) || !(mask & SNOOPS)) {
		warn("It counts nothing: it needs bit 16, or both a supplier bit and a snoop bit.");
	} else {
		check_hop_bits(gen, mask, warn);
	}
}
