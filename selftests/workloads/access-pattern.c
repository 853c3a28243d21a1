// SPDX-License-Identifier: GPL-2.0-only
/*
 * Workloads for placement. One thread fills the region, with no memory policy; then one on
 * each CPU reads and writes it, and checks every word that it reads.
 *
 *   --shape NAME     serial: each thread reads its own part evenly
 *                    skewed: the same, but 95% of loads go to a scattered tenth of the pages
 *                    shared: all read all of it evenly, synchronized by a barrier
 *   --cpus LIST      a digit for each thread's CPU, such as 01
 *   --mb N           size of the region, a power of two (8)
 *   --on NODE        the region's initial node (0)
 *   --bind           bind the region to that node
 *   --bind-threads   bind every thread but the main one to that node
 *   --huge           use 2 MB pages
 *   --hugetlb        allocate them from the hugetlb pool
 *   --read-mb N      read only the first N MB, a power of two
 *   --exit-main      the main thread calls pthread_exit(), and another thread reads the commands
 *   --file PATH      map this file, so that another process can too
 *   --slot N         map it at the Nth of load's fixed addresses
 *   --pause N        idle instructions between loads, in 32s
 *
 * It prints its pid, and then answers each line of its input with one line:
 *
 *   run N            each thread makes N loads
 *   shift            another tenth becomes the hot one
 *   swap             each thread takes the next one's part
 *   pin              pins the first 16 pages with vmsplice(), so that they cannot migrate
 *   cow              writes the last page of each 2 MB while a child shares it, which leaves
 *                    the rest of a huge page mapped as small pages
 *   split            maps each huge page as small pages, none of which is copy-on-write
 *   where            answers with each page's node, as one digit
 *   count NODE       answers with the number of pages on NODE
 *   check            verifies the contents of the region
 */
#include <err.h>
#include <fcntl.h>
#include <getopt.h>
#include <linux/mman.h>
#include <numaif.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define BASE_ADDR	0x600000000000UL
#define SLOT_SIZE	(4UL << 30)
#define PAGE_BYTES	4096UL
#define HUGE_PAGE_BYTES	(2UL << 20)
#define LINE_SIZE	64
#define MAX_THREADS	4
#define PAGE_MULTIPLIER	0x9e3779b1UL	/* odd, so it permutes the pages */
#define ROUND_LOADS	4096	/* loads between two stores */

enum {
	SHAPE, CPUS, MB, ON, BIND, HUGE, FILE_NAME, SLOT, PAUSE, HUGETLB, READ_MB, EXIT_MAIN,
	BIND_THREADS, OPTION_COUNT
};

static const struct option options[] = {
	{ "shape", 1, NULL, SHAPE }, { "cpus", 1, NULL, CPUS }, { "mb", 1, NULL, MB },
	{ "on", 1, NULL, ON }, { "bind", 0, NULL, BIND }, { "huge", 0, NULL, HUGE },
	{ "file", 1, NULL, FILE_NAME }, { "slot", 1, NULL, SLOT }, { "pause", 1, NULL, PAUSE },
	{ "hugetlb", 0, NULL, HUGETLB }, { "read-mb", 1, NULL, READ_MB },
	{ "exit-main", 0, NULL, EXIT_MAIN }, { "bind-threads", 0, NULL, BIND_THREADS }, { 0 }
};

static const char *option_values[OPTION_COUNT] = {
	[SHAPE] = "serial", [CPUS] = "01", [MB] = "8", [ON] = "0", [SLOT] = "0", [PAUSE] = "0"
};

static char *memory;
static size_t size, thread_count, shift_count, swap_count, loads_per_run;
static uint64_t stores[MAX_THREADS];
static pthread_barrier_t run_barrier, round_barrier;

static size_t get_number_option(int option)
{
	return strtoul(option_values[option], NULL, 10);
}

/* A line holds its own offset, and then a count of the stores to it. */
static uint64_t *get_line(size_t offset)
{
	return (uint64_t *)(memory + offset);
}

static void create_region(void)
{
	int fd = option_values[FILE_NAME] ? open(option_values[FILE_NAME], O_RDWR | O_CREAT, 0600) :
					    -1;
	unsigned long nodes = 1UL << get_number_option(ON);

	size = get_number_option(MB) << 20;
	if (option_values[FILE_NAME] && (fd < 0 || ftruncate(fd, (off_t)size)))
		err(1, "%s", option_values[FILE_NAME]);
	memory = mmap((void *)(BASE_ADDR + SLOT_SIZE * get_number_option(SLOT)), size,
		      PROT_READ | PROT_WRITE,
		      MAP_FIXED_NOREPLACE | (fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED) |
			      (option_values[HUGETLB] ? MAP_HUGETLB : 0),
		      fd, 0);
	if (memory == MAP_FAILED)
		err(1, "mmap");
	madvise(memory, size, option_values[HUGE] ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
	if (set_mempolicy(MPOL_BIND, &nodes, 64) || madvise(memory, size, MADV_POPULATE_WRITE) ||
	    set_mempolicy(MPOL_DEFAULT, NULL, 0) ||
	    (option_values[BIND] && mbind(memory, size, MPOL_BIND, &nodes, 64, 0)))
		err(1, "cannot populate the region");
	for (size_t offset = 0; offset < size; offset += LINE_SIZE)
		*get_line(offset) = offset;
}

/* Its only loads are the region's. Returns the offset of the last. */
static __attribute__((noinline)) size_t read_round(uint64_t *seed, size_t first_page,
						   size_t page_count, size_t hot_first,
						   size_t hot_count, size_t pause)
{
	const char *base = memory;
	uint64_t state = *seed;
	size_t offset = 0;

	for (int i = 0; i < ROUND_LOADS; i++) {
		size_t rank;

		state = state * 6364136223846793005 + 1442695040888963407;
		/* 243 of 256 loads, or 95%, go to the hot pages. */
		if ((state >> 20 & 0xff) < 243)
			rank = hot_first + ((state >> 40) * hot_count >> 24);
		else
			rank = state >> 40;
		/* Squaring leaves no regular stride between the hot pages. */
		rank = (rank * (2 * rank + 1) * PAGE_MULTIPLIER) & (page_count - 1);
		offset = (first_page + rank) * PAGE_BYTES +
			 (state >> 28 & (PAGE_BYTES - LINE_SIZE));
		if (*(const volatile uint64_t *)(base + offset) != offset)
			errx(1, "the data at offset %zu has changed", offset);
		for (size_t idle = pause; idle; idle--)
			asm volatile(".rept 30; nop; .endr");
	}
	*seed = state;
	return offset;
}

static void *run_thread(void *data)
{
	size_t thread = (size_t)data, pause = get_number_option(PAUSE);
	size_t pages = (option_values[READ_MB] ? get_number_option(READ_MB) << 20 : size) /
		       PAGE_BYTES;
	int shared = !strcmp(option_values[SHAPE], "shared");
	uint64_t seed = thread + get_number_option(SLOT) * MAX_THREADS;
	cpu_set_t cpus;

	pages /= shared ? 1 : thread_count;
	CPU_ZERO(&cpus);
	CPU_SET(option_values[CPUS][thread] - '0', &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus))
		err(1, "--cpus");
	for (;;) {
		size_t hot_count = strcmp(option_values[SHAPE], "skewed") ? pages : pages / 10;

		pthread_barrier_wait(&run_barrier);
		for (size_t done = 0; done < loads_per_run; done += ROUND_LOADS) {
			size_t part = shared ? 0 : (thread + swap_count) % thread_count;
			size_t last = read_round(&seed, part * pages, pages,
						 shift_count * hot_count, hot_count, pause);

			__atomic_fetch_add(get_line(last) + 1, 1, __ATOMIC_RELAXED);
			stores[thread]++;
			if (shared && !(stores[thread] % 4))
				pthread_barrier_wait(&round_barrier);
		}
		pthread_barrier_wait(&run_barrier);
	}
	return NULL;
}

static void verify_region(void)
{
	uint64_t store_difference = 0;

	for (size_t offset = 0; offset < size; offset += LINE_SIZE) {
		if (*get_line(offset) != offset)
			errx(1, "the data at offset %zu has changed", offset);
		store_difference += get_line(offset)[1];
	}
	for (size_t thread = 0; thread < thread_count; thread++)
		store_difference -= stores[thread];
	/* In a file, the stores of other processes are counted too. */
	if (store_difference && !option_values[FILE_NAME])
		errx(1, "stores were lost");
}

/* Prints the number of pages on the node @node_digit or, if that is NULL, each page's node. */
static void print_page_nodes(const char *node_digit)
{
	size_t count = size / PAGE_BYTES ?: 1, match_count = 0;
	void **pages = calloc(count, sizeof(*pages));
	int *nodes = calloc(count, sizeof(*nodes));

	for (size_t page = 0; page < count; page++)
		pages[page] = memory + page * PAGE_BYTES;
	if (move_pages(0, count, pages, NULL, nodes, 0))
		err(1, "move_pages");
	for (size_t page = 0; page < count; page++) {
		if (node_digit)
			match_count += nodes[page] == *node_digit - '0';
		else
			putchar(nodes[page] < 0 ? '-' : '0' + nodes[page]);
	}
	if (node_digit)
		printf("%zu", match_count);
	free(pages);
	free(nodes);
}

static void pin_pages(void)
{
	int pipe_fds[2];

	if (pipe(pipe_fds) ||
	    vmsplice(pipe_fds[1], &(struct iovec){ memory, 16 * PAGE_BYTES }, 1, 0) < 0)
		err(1, "cannot pin");
}

/* Keeps khugepaged from collapsing the small pages again. It does not split any folio. */
static void disable_collapse(void)
{
	madvise(memory, size, MADV_NOHUGEPAGE);
}

static void trigger_copy_on_write(void)
{
	pid_t child_pid = fork();

	if (child_pid < 0)
		err(1, "fork");
	if (!child_pid)
		_exit(pause());
	for (size_t end = HUGE_PAGE_BYTES; end <= size; end += HUGE_PAGE_BYTES)
		*(volatile uint64_t *)get_line(end - LINE_SIZE) = end - LINE_SIZE;
	kill(child_pid, SIGKILL);
	waitpid(child_pid, NULL, 0);
	disable_collapse();
}

static void split_huge_mappings(void)
{
	for (size_t offset = 0; offset < size; offset += HUGE_PAGE_BYTES)
		if (mprotect(memory + offset, PAGE_BYTES, PROT_READ) ||
		    mprotect(memory + offset, PAGE_BYTES, PROT_READ | PROT_WRITE))
			err(1, "mprotect");
	disable_collapse();
}

static void run_command(const char *line)
{
	if (!strncmp(line, "run ", 4)) {
		loads_per_run = (size_t)strtod(line + 4, NULL);
		pthread_barrier_wait(&run_barrier);
		pthread_barrier_wait(&run_barrier);
	} else if (!strcmp(line, "shift\n")) {
		shift_count++;
	} else if (!strcmp(line, "swap\n")) {
		swap_count++;
	} else if (!strcmp(line, "pin\n")) {
		pin_pages();
	} else if (!strcmp(line, "cow\n")) {
		trigger_copy_on_write();
	} else if (!strcmp(line, "split\n")) {
		split_huge_mappings();
	} else if (!strcmp(line, "where\n")) {
		print_page_nodes(NULL);
	} else if (!strncmp(line, "count ", 6)) {
		print_page_nodes(line + 6);
	} else if (!strcmp(line, "check\n")) {
		verify_region();
	} else {
		errx(2, "unknown command %s", line);
	}
}

static void *serve_commands(void *unused)
{
	char line[64];

	setlinebuf(stdout);
	printf("%d\n", getpid());
	while (fgets(line, sizeof(line), stdin)) {
		run_command(line);
		putchar('\n');
	}
	exit(0);
}

int main(int argc, char **argv)
{
	int id;

	while ((id = getopt_long(argc, argv, "", options, NULL)) != -1) {
		if (id >= OPTION_COUNT)
			return 2;
		option_values[id] = optarg ?: "";
	}
	create_region();
	thread_count = strnlen(option_values[CPUS], MAX_THREADS);
	pthread_barrier_init(&run_barrier, NULL, thread_count + 1);
	pthread_barrier_init(&round_barrier, NULL, thread_count);
	/* A thread inherits the policy of its creator. */
	if (option_values[BIND_THREADS])
		set_mempolicy(MPOL_BIND, &(unsigned long){ 1UL << get_number_option(ON) }, 64);
	for (size_t thread = 0; thread < thread_count; thread++)
		pthread_create(&(pthread_t){ 0 }, NULL, run_thread, (void *)thread);
	set_mempolicy(MPOL_DEFAULT, NULL, 0);

	if (!option_values[EXIT_MAIN])
		serve_commands(NULL);
	pthread_create(&(pthread_t){ 0 }, NULL, serve_commands, NULL);
	pthread_exit(NULL);
}
