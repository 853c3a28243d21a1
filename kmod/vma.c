// SPDX-License-Identifier: GPL-2.0-only
/*
 * Finds the VMA at an address of the current task, in any context with interrupts off.
 *
 * A sampled page cannot be unmapped before this CPU has flushed its TLB, and that flush drains
 * the samples. So the VMA at a sample's address is the one that it was taken in, or there is none.
 *
 * No reference is taken: one on a file would make umount and execve fail with a busy error.
 */
#include <linux/magic.h>
#include <linux/sched/rt.h>
#include <linux/sched/task_stack.h>

#include "build_id.h"
#include "compat.h"
#include "vma.h"

#define VM_ACCESS	(VM_READ | VM_WRITE | VM_EXEC)
#define MAX_GUARD_SIZE	SZ_64K
#define MAX_BSS_VMAS	4
#define MAX_IMAGE_VMAS	16

/* Waking a writer takes the run-queue lock, which the caller of a probe may hold. */
static void memhop_vma_unlock_mm(struct irq_work *work)
{
	struct memhop_vma_context *context = container_of(work, typeof(*context), unlock_work);
	/* First, so that an interrupting drain never relies on a lock that has been released. */
	struct mm_struct *mm = xchg(&context->locked_mm, NULL);

	if (mm)
		up_read_non_owner(&mm->mmap_lock);
}

void memhop_vma_init(struct memhop_vma_context *context)
{
	/* On PREEMPT_RT this runs in a thread, as unlocking requires there. */
	init_irq_work(&context->unlock_work, memhop_vma_unlock_mm);
}

void memhop_vma_begin(struct memhop_vma_context *context,
		      const struct memhop_walk_cache *walk_cache, bool in_mm_probe)
{
	context->mm = walk_cache->pgd ? current->active_mm : NULL;
	context->walk_cache = walk_cache;
	context->in_mm_probe = in_mm_probe;
	context->access = MEMHOP_VMAS_NOT_ACQUIRED;
}

/* A real-time task must not wait for the thread that unlocks on PREEMPT_RT. */
static bool memhop_vma_can_lock_mm(const struct memhop_vma_context *context)
{
	return !READ_ONCE(context->locked_mm) &&
	       !(IS_ENABLED(CONFIG_PREEMPT_RT) && rt_task(current));
}

/*
 * For a task that has released its mm. exit_mmap() unmaps the pages and flushes this CPU's TLB
 * before it frees any VMA, so a page at @addr that is still present pins all of them.
 */
static enum memhop_vma_access memhop_vma_get_exit_access(const struct memhop_vma_context *context,
							 unsigned long addr)
{
	if (context->in_mm_probe && memhop_is_mm_tearing_down(context->mm))
		return MEMHOP_VMAS_OWNED;
	if (!(current->flags & PF_EXITING) ||
	    !memhop_pagewalk_is_present(context->walk_cache, addr))
		return MEMHOP_VMAS_NOT_ACQUIRED;
	if (!atomic_read(&context->mm->mm_users))
		return MEMHOP_VMAS_OWNED;
	return VMAS_ARE_RCU_SAFE ? MEMHOP_VMAS_RCU : MEMHOP_VMAS_BUSY;
}

static void memhop_vma_acquire_access(struct memhop_vma_context *context, unsigned long addr)
{
	struct mm_struct *mm = context->mm;

	context->access = MEMHOP_VMAS_BUSY;
	if (!current->mm) {
		context->access = memhop_vma_get_exit_access(context, addr);
	} else if (VMAS_ARE_RCU_SAFE) {
		context->access = MEMHOP_VMAS_RCU;
	} else if (context->in_mm_probe && memhop_owns_mmap_write_lock(mm)) {
		context->access = MEMHOP_VMAS_OWNED;
	} else if (READ_ONCE(context->locked_mm) == mm) {
		/* An earlier run took the lock, and it stays held while interrupts are off. */
		context->access = MEMHOP_VMAS_LOCKED;
	} else if (memhop_vma_can_lock_mm(context) && down_read_trylock(&mm->mmap_lock)) {
		/* For lockdep, since another context unlocks it. */
		rwsem_release(&mm->mmap_lock.dep_map, _RET_IP_);
		context->locked_mm = mm;
		context->access = MEMHOP_VMAS_LOCKED;
	}
}

void memhop_vma_end(struct memhop_vma_context *context)
{
	if (context->access == MEMHOP_VMAS_LOCKED)
		irq_work_queue(&context->unlock_work);
}

static const struct vm_area_struct *memhop_vma_find_below(const struct memhop_vma_context *context,
							  const struct vm_area_struct *vma)
{
	return vma_lookup(context->mm, READ_ONCE(vma->vm_start) - 1);
}

/*
 * RCU does not protect a VMA's file. But the VMA keeps its reference until its pages are unmapped
 * and this CPU has handled the TLB flush, so a page at @addr that is still present pins the file.
 */
static const struct file *memhop_vma_get_pinned_file(const struct memhop_vma_context *context,
						     const struct vm_area_struct *vma,
						     unsigned long addr)
{
	const struct file *file = READ_ONCE(vma->vm_file);

	if (file && context->access == MEMHOP_VMAS_RCU &&
	    !memhop_pagewalk_is_present(context->walk_cache, addr))
		return NULL;
	return file;
}

static void memhop_vma_describe_file(struct memhop_vma_info *result,
				     const struct vm_area_struct *vma, const struct file *file)
{
	const struct dentry *dentry = file_user_path(file)->dentry;

	result->file_vma = vma;
	result->file = file;
	result->record.device = dentry->d_sb->s_dev;
	result->record.inode = d_inode(dentry)->i_ino;
	if (IS_ROOT(dentry))
		result->record.flags |= MEMHOP_MAPPING_UNMOUNTED;
}

static enum memhop_mapping_kind memhop_vma_get_file_kind(const struct file *file)
{
	switch (file_user_path(file)->dentry->d_sb->s_magic) {
	case TMPFS_MAGIC:
		return MEMHOP_MAPPING_TMPFS;
	case HUGETLBFS_MAGIC:
		return MEMHOP_MAPPING_HUGETLB;
	default:
		return MEMHOP_MAPPING_FILE;
	}
}

/* The .bss of a program or library is the anonymous memory right after its private data. */
static void memhop_vma_describe_bss(const struct memhop_vma_context *context,
				    const struct vm_area_struct *below,
				    struct memhop_vma_info *result)
{
	const struct file *file;
	unsigned int i;

	for (i = 1; i < MAX_BSS_VMAS; i++) {
		if (!below || below->vm_file || !(below->vm_flags & VM_READ))
			break;
		below = memhop_vma_find_below(context, below);
	}
	if (!below || (below->vm_flags & (VM_WRITE | VM_MAYSHARE)) != VM_WRITE)
		return;
	file = memhop_vma_get_pinned_file(context, below, below->vm_end - 1);
	if (!file)
		return;
	memhop_vma_describe_file(result, below, file);
	result->record.flags |= MEMHOP_MAPPING_BSS;
	result->record.offset = below->vm_start;
	result->record.data_pages = vma_pages((struct vm_area_struct *)below);
}

static bool memhop_vma_is_stack_guard(const struct vm_area_struct *vma)
{
	return vma && !vma->vm_file && !(vma->vm_flags & VM_ACCESS) &&
	       vma->vm_end - vma->vm_start <= MAX_GUARD_SIZE;
}

/*
 * A thread's stack extends from its guard to its control block, to which FS points. Before Linux
 * 6.7 the VMA may have merged with the memory above. Other threads cannot find that boundary.
 */
static void memhop_vma_describe_thread_stack(unsigned long addr, struct memhop_vma_info *result)
{
	unsigned long top = PAGE_ALIGN(current->thread.fsbase + 1);
	struct memhop_mapping *record = &result->record;

	if (top <= record->start || top > record->end) {
		result->cacheable = false;
	} else if (addr >= top) {
		record->start = top;
	} else {
		record->end = top;
		record->kind = MEMHOP_MAPPING_STACK;
	}
}

static void memhop_vma_describe_anonymous(const struct memhop_vma_context *context,
					  const struct vm_area_struct *vma, unsigned long addr,
					  struct memhop_vma_info *result)
{
	struct memhop_mapping *record = &result->record;
	const struct mm_struct *mm = context->mm;
	const struct vm_area_struct *below;

	if (vma->vm_ops) {
		record->kind = record->start == (unsigned long)mm->context.vdso ?
				       MEMHOP_MAPPING_VDSO : MEMHOP_MAPPING_SPECIAL;
		return;
	}
	if (record->start <= mm->start_stack && mm->start_stack <= record->end) {
		record->kind = MEMHOP_MAPPING_STACK;
		return;
	}
	record->kind = record->start < mm->brk && record->end > mm->start_brk ?
			       MEMHOP_MAPPING_HEAP : MEMHOP_MAPPING_ANONYMOUS;
	if (memhop_has_anon_name(vma))
		record->flags |= MEMHOP_MAPPING_NAMED;
	below = memhop_vma_find_below(context, vma);
	if (memhop_vma_is_stack_guard(below))
		memhop_vma_describe_thread_stack(addr, result);
	else
		memhop_vma_describe_bss(context, below, result);
}

/**
 * memhop_vma_find() - describe the mapping at a sampled address
 * @context: a context whose mm is not NULL
 * @addr: in user space
 * @result: gets all of the record but its index, its name, its mount and its image
 *
 * Return: 0, -ENOENT if nothing is mapped there, or -EBUSY if that cannot be determined now.
 */
int memhop_vma_find(struct memhop_vma_context *context, unsigned long addr,
		    struct memhop_vma_info *result)
{
	struct memhop_mapping *record = &result->record;
	const struct vm_area_struct *vma;
	const struct file *file;

	BUILD_BUG_ON(MEMHOP_MAPPING_READ != VM_READ || MEMHOP_MAPPING_WRITE != VM_WRITE ||
		     MEMHOP_MAPPING_EXEC != VM_EXEC);
	if (context->access == MEMHOP_VMAS_NOT_ACQUIRED)
		memhop_vma_acquire_access(context, addr);
	if (context->access == MEMHOP_VMAS_NOT_ACQUIRED || context->access == MEMHOP_VMAS_BUSY)
		return -EBUSY;

	/* A writer may flush the TLB first and replace the VMA afterwards. */
	*result = (struct memhop_vma_info){
		.cacheable = context->access == MEMHOP_VMAS_LOCKED ||
			     !rwsem_is_locked(&context->mm->mmap_lock),
	};
	barrier();
	vma = vma_lookup(context->mm, addr);
	if (!vma)
		return -ENOENT;

	record->start = READ_ONCE(vma->vm_start);
	record->end = READ_ONCE(vma->vm_end);
	if (addr < record->start || addr >= record->end)
		return -EBUSY;	/* it is being split */
	record->flags = vma->vm_flags & VM_ACCESS;
	if (vma->vm_flags & VM_MAYSHARE)
		record->flags |= MEMHOP_MAPPING_SHARED;
	if (current->group_leader->flags & PF_FORKNOEXEC)
		record->flags |= MEMHOP_MAPPING_FORKED;
	if (!READ_ONCE(vma->vm_file)) {
		memhop_vma_describe_anonymous(context, vma, addr, result);
		return 0;
	}

	file = memhop_vma_get_pinned_file(context, vma, addr);
	if (!file)
		return -EBUSY;
	memhop_vma_describe_file(result, vma, file);
	record->kind = memhop_vma_get_file_kind(file);
	record->offset = (u64)READ_ONCE(vma->vm_pgoff) << PAGE_SHIFT;
	return 0;
}

/**
 * memhop_vma_hash_page() - identify a mapping by its page, without access to the VMAs
 * @context: a context whose mm is not NULL
 * @addr: in the mapping
 * @start: of the mapping
 * @size: of the mapping
 * @has_file: the mapping has a file, or is a file's .bss
 *
 * Return: a hash that is equal for all pages of one mapping, or 0. It covers the page's file or
 * anon_vma, the offset at which that is mapped, and whether the mapping is this thread's stack.
 */
u64 memhop_vma_hash_page(const struct memhop_vma_context *context, unsigned long addr,
			 unsigned long start, unsigned long size, bool has_file)
{
	struct page *page = memhop_pagewalk_find_page(context->walk_cache, addr);
	const struct address_space *mapping;
	struct folio *folio;
	bool is_stack;
	u64 hash;

	if (!page)
		return 0;
	folio = page_folio(page);
	mapping = READ_ONCE(folio->mapping);
	if (!mapping || !folio_test_lru(folio))
		return 0;
	hash = memhop_mix_word((unsigned long)mapping,
			       folio->index + folio_page_idx(folio, page) - PHYS_PFN(addr));
	if (!folio_test_anon(folio))
		return memhop_mix_word(hash + mapping->host->i_generation, mapping->host->i_ino);

	/* An anon_vma's address can be reused, so it does not distinguish libraries. */
	if (has_file && (addr < context->mm->start_code || addr >= context->mm->start_brk))
		return 0;
	is_stack = current_pt_regs()->sp - start < size;
	return memhop_mix_word(hash, is_stack);
}

/* Returns where the start of @vma's file is mapped, if its segments follow from there, or 0. */
static unsigned long memhop_vma_find_image_base(const struct memhop_vma_context *context,
						const struct memhop_vma_info *vma)
{
	const struct vm_area_struct *first = vma->file_vma, *previous;
	unsigned int i;

	if (!first || first->vm_flags & VM_MAYSHARE)
		return 0;
	for (i = 0; i < MAX_IMAGE_VMAS; i++) {
		previous = mt_prev(&context->mm->mm_mt, first->vm_start, 0);
		if (!previous || previous->vm_file != vma->file)
			break;
		first = previous;
	}
	return first->vm_pgoff ? 0 : first->vm_start;
}

/* Sets the image base and the build ID in the record of @vma, a result of memhop_vma_find(). */
void memhop_vma_describe_image(const struct memhop_vma_context *context,
			       struct memhop_vma_info *vma)
{
	struct memhop_mapping *record = &vma->record;
	struct folio *folio;
	struct page *page;

	record->image_base = memhop_vma_find_image_base(context, vma);
	if (!record->image_base || d_unlinked(file_user_path(vma->file)->dentry))
		return;
	page = memhop_pagewalk_find_page(context->walk_cache, record->image_base);
	if (!page)
		return;
	/* Only the file's own first page, and not a private copy or a driver's memory. */
	folio = page_folio(page);
	if (READ_ONCE(folio->mapping) == vma->file->f_mapping && !folio->index &&
	    page == &folio->page && folio_test_lru(folio))
		record->build_id_size = memhop_build_id_parse(page_address(page), record->build_id);
}
