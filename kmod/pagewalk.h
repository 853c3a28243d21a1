/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef MEMHOP_PAGEWALK_H
#define MEMHOP_PAGEWALK_H

#include <linux/mm.h>

#include "uapi/memhop.h"

/* Valid as long as interrupts stay off. */
struct memhop_walk_cache {
	pgd_t *pgd;		/* NULL if the samples' page tables are unknown */
	unsigned long pud_start;	/* the first address that @pmd_table maps */
	const pmd_t *pmd_table;
	unsigned long pfn_mask;		/* PTE_PFN_MASK, which is a run-time expression */
	unsigned long plain_section;	/* the number of a memory section of ordinary RAM */
	u64 small_page_bits, huge_page_bits;	/* &memhop_row.page of frame 0 on node 0 */
};

bool memhop_is_mm_tearing_down(const struct mm_struct *mm);
struct page *memhop_pagewalk_find_page(const struct memhop_walk_cache *cache, unsigned long addr);
bool memhop_pagewalk_is_present(const struct memhop_walk_cache *cache, unsigned long addr);
void memhop_pagewalk_init_cache(struct memhop_walk_cache *cache);
bool memhop_pagewalk_load_pmd_table(struct memhop_walk_cache *cache, unsigned long addr);
u64 memhop_pagewalk_resolve_slow(const struct memhop_walk_cache *cache, unsigned long addr);

/* A section is 128 MB, so a process's huge pages are often in the one that was checked last. */
static __always_inline bool memhop_is_plain_ram(struct memhop_walk_cache *cache, unsigned long pfn)
{
	struct mem_section *section;

	if (pfn_to_section_nr(pfn) == cache->plain_section)
		return true;
	section = __pfn_to_section(pfn);
	if (!online_section(section) || online_device_section(section))
		return false;
	cache->plain_section = pfn_to_section_nr(pfn);
	return true;
}

static __always_inline u64 memhop_pagewalk_encode_frame(unsigned long pfn, const struct page *page)
{
	return pfn + ((u64)page_to_nid(page) << MEMHOP_PAGE_NODE_SHIFT);
}

/* The subtraction toggles the present bit, and changes no other bit of a present entry. */
static __always_inline bool memhop_is_present_without(unsigned long entry, unsigned long flag)
{
	return !((entry - _PAGE_PRESENT) & (_PAGE_PRESENT | flag));
}

/* Returns &memhop_row.page for @addr. The inline fast path handles ordinary RAM. */
static __always_inline u64 memhop_pagewalk_resolve(struct memhop_walk_cache *cache,
						   unsigned long addr)
{
	unsigned long offset = addr - cache->pud_start, entry, pfn;

	if (unlikely(offset >= PUD_SIZE)) {
		if (!memhop_pagewalk_load_pmd_table(cache, addr))
			goto slow_path;
		offset = addr - cache->pud_start;
	}
	entry = native_pmd_val(READ_ONCE(cache->pmd_table[offset >> PMD_SHIFT]));

	if (memhop_is_present_without(entry, _PAGE_PSE)) {
		const pte_t *ptes = __va(entry & cache->pfn_mask);

		/* As in gup_fast: a mapping that is not special has a struct page. */
		entry = native_pte_val(READ_ONCE(ptes[pte_index(addr)]));
		if (unlikely(!memhop_is_present_without(entry, _PAGE_SPECIAL)))
			goto slow_path;
		pfn = PHYS_PFN(entry & cache->pfn_mask);
		return cache->small_page_bits + memhop_pagewalk_encode_frame(pfn, pfn_to_page(pfn));
	}

	/* A huge page has no such flag in older kernels. */
	pfn = PHYS_PFN(entry & PHYSICAL_PMD_PAGE_MASK);
	if (likely(entry & _PAGE_PRESENT && memhop_is_plain_ram(cache, pfn)))
		return cache->huge_page_bits +
		       memhop_pagewalk_encode_frame(pfn + pte_index(addr), pfn_to_page(pfn));
slow_path:
	return memhop_pagewalk_resolve_slow(cache, addr);
}

#endif
