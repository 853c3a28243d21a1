/* SPDX-License-Identifier: LGPL-2.1-or-later */
#ifndef MEMHOP_UTIL_HUGE_PAGES_H
#define MEMHOP_UTIL_HUGE_PAGES_H

/*
 * Asks for transparent huge pages for a large @block from malloc(), to save TLB misses and page
 * faults. Returns @block, which may be NULL.
 */
void *advise_huge_pages(void *block);

#endif
