// SPDX-License-Identifier: GPL-2.0-only
/*
 * arm-local-counter: alternates between one load from node 0 and PHASE_LOADS from node 1. When
 * the counter for local DRAM overflows, it has PEBS armed for all of the phase that follows.
 *
 * If a drain finds both counters armed, that phase's records are ambiguous. The phases are short,
 * so that each such drain affects only a few records.
 */
#include <err.h>
#include <numa.h>
#include <sys/mman.h>

#define PHASE_COUNT	4000
#define PHASE_LOADS	200
#define LINE_SIZE	64
#define REGION_SIZE	(4UL << 20)

static const volatile char *map_on_node(int node)
{
	char *memory = numa_alloc_onnode(REGION_SIZE, node);

	if (!memory || madvise(memory, REGION_SIZE, MADV_POPULATE_WRITE))
		err(1, "cannot allocate memory on node %d", node);
	return memory;
}

int main(void)
{
	const volatile char *local = map_on_node(0), *remote = map_on_node(1);

	for (unsigned long i = 0; i < (unsigned long)PHASE_COUNT * PHASE_LOADS; i++) {
		if (i % PHASE_LOADS == 0)
			(void)local[i / PHASE_LOADS * LINE_SIZE];
		(void)remote[i * LINE_SIZE % REGION_SIZE];
		asm volatile(".rept 200; nop; .endr");
	}
	return 0;
}
