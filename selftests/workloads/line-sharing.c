// SPDX-License-Identifier: GPL-2.0-only
/*
 * line-sharing KB NODE ROUNDS STEP...: runs the STEPs in order, ROUNDS times, on a region of KB
 * kilobytes on NODE. A step such as r0 or w1 reads or writes each cache line once, on that CPU. The
 * region uses huge pages, so that its size alone determines which of the model's caches holds it.
 * The program exits on the CPU where it started, so that other CPUs execute only the steps.
 *
 * The steps are kept in a register. In memory, they would evict lines of the region from the
 * model's caches, depending on the physical address of the stack.
 */
#include <err.h>
#include <numa.h>
#include <sched.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#define REGION_ADDR	((char *)0x600000000000)
#define MAPPING_SIZE	(8UL << 20)
#define LINE_SIZE	64

/* A run of equal steps. Its length is in the bits from RUN_LENGTH_ONE up. */
#define RUN_CPU_MASK	0x3
#define RUN_WRITE	0x4
#define RUN_LENGTH_ONE	0x8
#define RUN_BITS	12
#define RUN_MASK	((1U << RUN_BITS) - 1)
#define MAX_RUN_COUNT	(64 / RUN_BITS)
#define MAX_STEP_COUNT	(RUN_MASK / RUN_LENGTH_ONE)

static void pin_to_cpu(int cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus))
		err(1, "CPU %d", cpu);
}

/* The tests assume four instructions for each access, and GCC 14 would unroll these loops. */
static void read_lines(size_t size)
{
#pragma GCC unroll 1
	for (volatile char *line = REGION_ADDR, *end = line + size; line < end; line += LINE_SIZE)
		(void)*line;
}

static void write_lines(size_t size)
{
#pragma GCC unroll 1
	for (volatile char *line = REGION_ADDR, *end = line + size; line < end; line += LINE_SIZE)
		*line = 1;
}

/* Returns the runs of @count steps, with the first in the lowest bits. */
static uint64_t encode_runs(char *const *steps, unsigned int count)
{
	unsigned int run_count = 0;
	uint64_t runs = 0;

	if (count > MAX_STEP_COUNT)
		errx(2, "%u steps exceed the limit of %u", count, MAX_STEP_COUNT);
	while (count--) {
		unsigned int cpu = steps[count][1] - '0';
		unsigned int kind = cpu | (steps[count][0] == 'w' ? RUN_WRITE : 0);

		if (cpu > RUN_CPU_MASK)
			errx(2, "the CPU of step '%s' exceeds %d", steps[count], RUN_CPU_MASK);
		if (!runs || runs % RUN_LENGTH_ONE != kind) {
			runs = runs << RUN_BITS | kind;
			run_count++;
		}
		runs += RUN_LENGTH_ONE;
	}
	if (run_count > MAX_RUN_COUNT)
		errx(2, "%u runs of equal steps exceed the limit of %d", run_count, MAX_RUN_COUNT);
	return runs;
}

static uint64_t remove_first_step(uint64_t runs)
{
	runs -= RUN_LENGTH_ONE;
	return (runs & RUN_MASK) < RUN_LENGTH_ONE ? runs >> RUN_BITS : runs;
}

int main(int argc, char **argv)
{
	size_t size = argc > 4 ? strtoul(argv[1], NULL, 10) << 10 : 0;
	int initial_cpu = sched_getcpu(), cpu = -1;
	uint64_t all_runs;

	if (!size || size > MAPPING_SIZE)
		errx(2, "usage: line-sharing KB NODE ROUNDS STEP...");
	all_runs = encode_runs(argv + 4, argc - 4);
	if (mmap(REGION_ADDR, MAPPING_SIZE, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == MAP_FAILED)
		err(1, "mmap");
	numa_tonode_memory(REGION_ADDR, MAPPING_SIZE, (int)strtol(argv[2], NULL, 10));
	madvise(REGION_ADDR, MAPPING_SIZE, MADV_HUGEPAGE);	/* PREEMPT_RT has none */
	if (madvise(REGION_ADDR, size, MADV_POPULATE_WRITE))
		err(1, "cannot populate the region");

	for (long rounds = strtol(argv[3], NULL, 10); rounds > 0; rounds--) {
		for (uint64_t runs = all_runs; runs; runs = remove_first_step(runs)) {
			if (cpu != (int)(runs & RUN_CPU_MASK)) {
				cpu = (int)(runs & RUN_CPU_MASK);
				pin_to_cpu(cpu);
			}
			if (runs & RUN_WRITE)
				write_lines(size);
			else
				read_lines(size);
		}
	}
	pin_to_cpu(initial_cpu);
	return 0;
}
