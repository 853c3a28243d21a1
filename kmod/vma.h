/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef MEMHOP_VMA_H
#define MEMHOP_VMA_H

#include <linux/hash.h>
#include <linux/irq_work.h>

#include "pagewalk.h"

enum memhop_vma_access {
	MEMHOP_VMAS_NOT_ACQUIRED,
	MEMHOP_VMAS_BUSY,
	MEMHOP_VMAS_RCU,	/* a writer may be modifying them */
	MEMHOP_VMAS_LOCKED,	/* mmap_lock is held for reading */
	MEMHOP_VMAS_OWNED,	/* only the current task can modify or free them */
};

/* Access to the current task's VMAs during one run of rows, with interrupts off. */
struct memhop_vma_context {
	struct mm_struct *mm;		/* NULL if no address space is known */
	const struct memhop_walk_cache *walk_cache;
	bool in_mm_probe;		/* the task itself has called a tracepoint of mm/ */
	enum memhop_vma_access access;

	struct mm_struct *locked_mm;	/* until @unlock_work has run */
	struct irq_work unlock_work;
};

/* The result of a lookup. It is valid until memhop_vma_end(). */
struct memhop_vma_info {
	struct memhop_mapping record;
	const struct vm_area_struct *file_vma;	/* the VMA itself, or the one before its .bss */
	const struct file *file;
	bool cacheable;		/* valid for all threads, until the address space changes */
};

static inline u64 memhop_mix_word(u64 hash, u64 word)
{
	return rol64(hash * GOLDEN_RATIO_64, 29) + word;
}

void memhop_vma_init(struct memhop_vma_context *context);
void memhop_vma_begin(struct memhop_vma_context *context,
		      const struct memhop_walk_cache *walk_cache, bool in_mm_probe);
int memhop_vma_find(struct memhop_vma_context *context, unsigned long addr,
		    struct memhop_vma_info *result);
u64 memhop_vma_hash_page(const struct memhop_vma_context *context, unsigned long addr,
			 unsigned long start, unsigned long size, bool has_file);
void memhop_vma_describe_image(const struct memhop_vma_context *context,
			       struct memhop_vma_info *vma);
void memhop_vma_end(struct memhop_vma_context *context);

#endif
