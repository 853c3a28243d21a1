// SPDX-License-Identifier: GPL-2.0-only
/*
 * Translates a virtual address of the current task to its PFN and node.
 *
 * Like gup_fast, this takes no lock. Page tables that a CPU has loaded are not freed until it has
 * handled an IPI, and interrupts are off. Entries can still change, so each is read once.
 */
#include <linux/memory_hotplug.h>
#include <linux/mm.h>
#include <linux/sched.h>

#include "pagewalk.h"

/* The cache starts with this range. A record could have such an address, so it has a table. */
#define NON_CANONICAL_ADDRESS	BIT_ULL(63)
static const pmd_t empty_pmd_table[PTRS_PER_PMD];

/*
 * Under page-table isolation, the last user of an mm unloads it with a local TLB flush before it
 * frees the page tables. No other task can be freeing them: if another CPU's flush had unloaded
 * them, that IPI would have drained the records.
 */
bool memhop_is_mm_tearing_down(const struct mm_struct *mm)
{
	return in_task() && (current->flags & (PF_EXITING | PF_MEMALLOC)) == PF_EXITING &&
	       !current->mm && !atomic_read(&mm->mm_users);
}

static u64 memhop_pagewalk_encode_cpu_node(void)
{
	return (u64)(numa_node_id() + 1) << MEMHOP_PAGE_CPU_NODE_SHIFT;
}

/* Returns &memhop_row.page of frame 0 on node 0. The shifts 12, 21 and 30 have the codes 1 to 3. */
static u64 memhop_pagewalk_encode_first_page(unsigned int shift)
{
	return memhop_pagewalk_encode_cpu_node() + BIT_ULL(MEMHOP_PAGE_NODE_SHIFT) +
	       ((u64)(shift / 8) << MEMHOP_PAGE_SIZE_SHIFT);
}

void memhop_pagewalk_init_cache(struct memhop_walk_cache *cache)
{
	/* An exiting task has cleared current->mm, but is still running on that mm. */
	struct mm_struct *mm = current->active_mm;

	lockdep_assert_irqs_disabled();
	cache->pud_start = NON_CANONICAL_ADDRESS;
	cache->pmd_table = empty_pmd_table;
	cache->pfn_mask = PTE_PFN_MASK;
	cache->plain_section = ULONG_MAX;
	cache->small_page_bits = memhop_pagewalk_encode_first_page(PAGE_SHIFT);
	cache->huge_page_bits = memhop_pagewalk_encode_first_page(PMD_SHIFT);
	cache->pgd = NULL;

	/* In execve, records may be the old program's. In a context switch, there is no mm. */
	if (!current->in_execve && mm &&
	    (read_cr3_pa() == __pa(mm->pgd) || memhop_is_mm_tearing_down(mm)))
		cache->pgd = mm->pgd;
}

static __always_inline pud_t memhop_pagewalk_read_pud(pgd_t *root, unsigned long addr)
{
	pgd_t *pgdp, pgd;
	p4d_t *p4dp, p4d;

	if (!root)
		return __pud(0);
	pgdp = pgd_offset_pgd(root, addr);
	pgd = READ_ONCE(*pgdp);
	if (!pgd_present(pgd))
		return __pud(0);
	p4dp = p4d_offset_lockless(pgdp, pgd, addr);
	p4d = READ_ONCE(*p4dp);
	if (!p4d_present(p4d))
		return __pud(0);
	return READ_ONCE(*pud_offset_lockless(p4dp, p4d, addr));
}

/* Caches the PMD table that maps @addr. Returns false if there is none. */
bool memhop_pagewalk_load_pmd_table(struct memhop_walk_cache *cache, unsigned long addr)
{
	pud_t pud = memhop_pagewalk_read_pud(addr < TASK_SIZE_MAX ? cache->pgd : NULL, addr);

	if (!pud_present(pud) || pud_leaf(pud))
		return false;
	cache->pud_start = addr & PUD_MASK;
	cache->pmd_table = pud_pgtable(pud);
	return true;
}

/* Returns log2 of the page's size and sets @pfn to its first frame, or returns 0. */
static unsigned int memhop_pagewalk_find_leaf(pgd_t *root, unsigned long addr, unsigned long *pfn)
{
	pud_t pud = memhop_pagewalk_read_pud(root, addr);
	pmd_t pmd;
	pte_t pte;

	if (!pud_present(pud))
		return 0;
	if (pud_leaf(pud)) {
		*pfn = pud_pfn(pud);
		return PUD_SHIFT;
	}

	pmd = READ_ONCE(*pmd_offset(&pud, addr));
	if (!pmd_present(pmd))
		return 0;
	if (pmd_leaf(pmd)) {
		*pfn = pmd_pfn(pmd);
		return PMD_SHIFT;
	}

	pte = READ_ONCE(*pte_offset_kernel(&pmd, addr));
	if (!pte_present(pte))
		return 0;
	*pfn = pte_pfn(pte);
	return PAGE_SHIFT;
}

/* Returns the page at the user address @addr, or NULL. It stays mapped while interrupts are off. */
struct page *memhop_pagewalk_find_page(const struct memhop_walk_cache *cache, unsigned long addr)
{
	unsigned long pfn;
	unsigned int shift = memhop_pagewalk_find_leaf(cache->pgd, addr, &pfn);

	return shift ? pfn_to_online_page(pfn + PHYS_PFN(addr & (BIT(shift) - 1))) : NULL;
}

bool memhop_pagewalk_is_present(const struct memhop_walk_cache *cache, unsigned long addr)
{
	unsigned long pfn;

	return memhop_pagewalk_find_leaf(cache->pgd, addr, &pfn);
}

u64 memhop_pagewalk_resolve_slow(const struct memhop_walk_cache *cache, unsigned long addr)
{
	struct page *page = NULL;
	unsigned long pfn = 0;
	unsigned int shift = 0;

	if (addr < TASK_SIZE_MAX) {
		shift = memhop_pagewalk_find_leaf(cache->pgd, addr, &pfn);
	} else if (addr >= ~__VIRTUAL_MASK) {
		/* The kernel's large mappings are not units of placement, and may span nodes. */
		shift = memhop_pagewalk_find_leaf(__va(read_cr3_pa()), addr, &pfn);
		pfn += PHYS_PFN(addr & (BIT(shift) - 1));
		shift = min_t(unsigned int, shift, PAGE_SHIFT);
	}
	/* Device memory has no struct page, or an uninitialized one. */
	if (shift)
		page = pfn_to_online_page(pfn);
	if (unlikely(!page))
		return memhop_pagewalk_encode_cpu_node();
	pfn += PHYS_PFN(addr & (BIT(shift) - 1));
	return memhop_pagewalk_encode_first_page(shift) + memhop_pagewalk_encode_frame(pfn, page);
}
