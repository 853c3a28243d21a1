// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <limits.h>
#include <numa.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "perfdata/sample.h"
#include "sideband/perf-ring.h"

#define CONTROL_PAGE_SIZE	4096
#define DATA_SIZE		(256 * 1024UL)
#define MAX_RECORD_SIZE		(PATH_MAX + 256)

static void unmap_ring(struct perf_ring *ring)
{
	if (ring->page)
		munmap(ring->page, CONTROL_PAGE_SIZE + DATA_SIZE);
	ring->page = NULL;
}

static int open_ring(struct perf_rings *rings, pid_t pid, unsigned int cpu, int epoll_fd)
{
	struct perf_ring *ring = &rings->per_cpu[cpu];
	struct epoll_event readable = { .events = EPOLLIN | EPOLLET };
	void *page = MAP_FAILED;
	int fd, result = 0;

	ring->read_at = now_ns();
	fd = (int)syscall(SYS_perf_event_open, &rings->attr, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	if (fd < 0 && errno == EACCES)
		return set_error(EACCES,
				 "perf_event_open is not allowed; run as root, or set kernel.perf_event_paranoid=2");
	if (fd < 0)
		return errno == ENODEV ? 0 : set_error(errno, "perf_event_open: %m");

	if (!epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &readable))
		page = mmap(NULL, CONTROL_PAGE_SIZE + DATA_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
			    fd, 0);
	if (page == MAP_FAILED)
		result = set_error(errno,
				   "cannot map the perf ring buffer: %m; see kernel.perf_event_mlock_kb");
	else
		ring->page = page;
	/* The mapping holds a reference to the event, so no descriptor is needed for each CPU. */
	close(fd);
	return result;
}

int perf_rings_open(struct perf_rings *rings, const struct perf_event_attr *attr, pid_t pid,
		    int epoll_fd)
{
	*rings = (struct perf_rings){ .attr = *attr };
	rings->attr.type = PERF_TYPE_SOFTWARE;
	rings->attr.size = sizeof(*attr);
	rings->attr.inherit = 1;
	rings->attr.sample_id_all = 1;
	rings->attr.use_clockid = 1;
	rings->attr.clockid = CLOCK_MONOTONIC;
	rings->attr.watermark = 1;
	rings->attr.wakeup_watermark = DATA_SIZE / 8;
	perf_sample_layout_init(&rings->layout, &rings->attr);

	rings->per_cpu = alloc_zeroed(numa_num_configured_cpus(), sizeof(*rings->per_cpu));
	if (!rings->per_cpu)
		return -1;
	rings->count = numa_num_configured_cpus();
	for (unsigned int cpu = 0; cpu < rings->count; cpu++)
		if (open_ring(rings, pid, cpu, epoll_fd))
			return -1;
	return 0;
}

/* Returns the record at @tail, which is copied to @buffer if it wraps around. */
static struct perf_record read_record(const struct perf_ring *ring, uint64_t tail, char *buffer)
{
	const char *data = (const char *)ring->page + CONTROL_PAGE_SIZE;
	const char *bytes = data + tail % DATA_SIZE;
	const struct perf_event_header *header = (const void *)bytes;
	size_t before_wrap = DATA_SIZE - tail % DATA_SIZE;

	if (header->size > before_wrap) {
		memcpy(buffer, bytes, before_wrap);
		memcpy(buffer + before_wrap, data, header->size - before_wrap);
		bytes = buffer;
	}
	return (struct perf_record){
		header->type, header->misc, { bytes + sizeof(*header), bytes + header->size, false }
	};
}

static uint64_t get_record_time(const struct perf_rings *rings, const struct perf_record *record)
{
	if (record->type == PERF_RECORD_SAMPLE)
		return perf_sample_time(&rings->layout, record->body);
	return perf_trailer_time(&rings->attr, record->body);
}

static int drain_ring(struct perf_rings *rings, unsigned int cpu, uint64_t until,
		      perf_record_handler handler, void *context)
{
	struct perf_ring *ring = &rings->per_cpu[cpu];
	uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
	uint64_t old_tail = ring->page->data_tail, tail = old_tail;
	char buffer[UINT16_MAX];

	while (tail != head) {
		struct perf_record record = read_record(ring, tail, buffer);
		uint64_t time = get_record_time(rings, &record);

		if (time > until)
			break;
		if (handler(context, &record, time, cpu))
			return -1;
		ring->read_at = time;
		tail += sizeof(struct perf_event_header) + (record.body.end - record.body.position);
	}
	if (tail == old_tail)
		return 0;

	/* The kernel reports a loss only with the next record, which may never come. */
	head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
	if (head - old_tail > DATA_SIZE - MAX_RECORD_SIZE &&
	    (!rings->lost_at || ring->read_at < rings->lost_at))
		rings->lost_at = ring->read_at + 1;
	__atomic_store_n(&ring->page->data_tail, tail, __ATOMIC_RELEASE);
	return 0;
}

int perf_rings_drain(struct perf_rings *rings, uint64_t until, perf_record_handler handler,
		     void *context)
{
	for (unsigned int cpu = 0; cpu < rings->count; cpu++)
		if (rings->per_cpu[cpu].page && drain_ring(rings, cpu, until, handler, context))
			return -1;
	return 0;
}

void perf_rings_close(struct perf_rings *rings)
{
	for (unsigned int cpu = 0; cpu < rings->count; cpu++)
		unmap_ring(&rings->per_cpu[cpu]);
	free(rings->per_cpu);
	*rings = (struct perf_rings){ 0 };
}
