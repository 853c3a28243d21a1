/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * libmemhop: sampled memory accesses, live or from a file, and checked migration of their pages.
 * See libmemhop(3). Build with $(pkg-config --cflags --libs libmemhop).
 *
 * A call that fails returns -1 or NULL, and leaves one line in memhop_error(). A handle is for
 * one thread at a time. Enumerations and struct memhop_access grow at the end.
 */
#ifndef LIBMEMHOP_H
#define LIBMEMHOP_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct memhop;

/* Where an access was served. For DRAM, the page's node decides, not the CPU's data source. */
enum memhop_level {
	MEMHOP_LEVEL_UNKNOWN,
	MEMHOP_LEVEL_L1,
	MEMHOP_LEVEL_LFB,
	MEMHOP_LEVEL_L2,
	MEMHOP_LEVEL_L3,
	MEMHOP_LEVEL_LOCAL_DRAM,
	MEMHOP_LEVEL_REMOTE_DRAM,
	MEMHOP_LEVEL_REMOTE_CACHE = 9,
	MEMHOP_LEVEL_IO,
	MEMHOP_LEVEL_UNCACHED,
};

struct memhop_access {
	uint64_t time;		/* ns; CLOCK_MONOTONIC, unless it is from a perf.data */
	uint64_t ip, addr;
	uint64_t phys;		/* 0: unknown */
	uint64_t page_size;	/* 0: unknown */
	uint32_t period;	/* the number of accesses that this sample represents */
	uint32_t latency;	/* in cycles; 0: not measured */
	uint32_t pid, tid;
	uint32_t process;	/* a small index that, unlike a pid, is never reused */
	int32_t cpu, cpu_node, page_node;	/* -1: unknown */
	uint32_t level;		/* enum memhop_level */
	uint32_t is_store;
};

/* Each target restricts the session further. Without any, it samples the whole machine. */
enum memhop_key {
	MEMHOP_SET_END,
	MEMHOP_SET_PID,		/* may repeat: this process and the children that it starts */
	MEMHOP_SET_CPU,		/* may repeat */
	MEMHOP_SET_CGROUP,	/* the inode number of a version 2 cgroup's directory */
	MEMHOP_SET_RATE,	/* samples per second on each CPU (default 4000), or */
	MEMHOP_SET_PERIOD,	/* accesses per sample */
	MEMHOP_SET_BUDGET,	/* overhead limit, in millionths of a CPU (default 10000) */
	MEMHOP_SET_MIN_LATENCY,	/* sample loads of any level that take more cycles than this */
	MEMHOP_SET_MOVE_SHARED,	/* nonzero: migrate pages that other processes map too */
};

struct memhop_setting {
	uint64_t key, value;
};

enum memhop_stat {
	MEMHOP_STAT_SAMPLES,
	MEMHOP_STAT_LOST,		/* the sum of the next three, or perf's lost count */
	MEMHOP_STAT_LOST_RING,		/* the caller read too slowly */
	MEMHOP_STAT_LOST_AMBIGUOUS,
	MEMHOP_STAT_LOST_SLICE,
	MEMHOP_STAT_BYTES_MOVED,
	MEMHOP_STAT_BYTES_REFUSED,
};

/* @settings ends with MEMHOP_SET_END, and may be NULL. Needs the module, and CAP_PERFMON. */
struct memhop *memhop_open_live(const struct memhop_setting *settings);

/* A recording or a perf.data; "-" is standard input. */
struct memhop *memhop_open_file(const char *path);

/* Drops the memhop_move() requests since the last memhop_read(). */
void memhop_close(struct memhop *memhop);

/*
 * Applies the pending memhop_move() requests, and reads the next batch. Returns its size, or 0 at
 * the end. A live session waits up to @timeout_ms, or indefinitely if that is negative, and then
 * fails with errno EAGAIN; after a signal, with EINTR. Any other failure is permanent.
 */
int memhop_read(struct memhop *memhop, int timeout_ms);

/* An element of the batch, valid until the next memhop_read(). Each CPU's are in time order. */
const struct memhop_access *memhop_access(const struct memhop *memhop, int index);

/* For poll(), after memhop_read() has failed with EAGAIN. -1 for a file. */
int memhop_fd(const struct memhop *memhop);

/* Stops sampling, as the exit of the last target pid does. Buffered samples can still be read. */
void memhop_stop(struct memhop *memhop);

/*
 * Requests migration of the page of @access to @node. In a live session it migrates, unless a
 * cpuset, a memory policy, sharing or a lack of memory prevents it. In a file, later accesses to
 * the page show it on @node.
 */
int memhop_move(struct memhop *memhop, const struct memhop_access *access, int node);

/* The cumulative value of @stat, or -1 if the source does not provide it. */
int64_t memhop_stat(const struct memhop *memhop, enum memhop_stat stat);

/* The topology of the sampled machine. Node IDs are below memhop_nodes(). -1 is unknown. */
int memhop_nodes(const struct memhop *memhop);
int64_t memhop_node_bytes(const struct memhop *memhop, int node);
int memhop_node_cpus(const struct memhop *memhop, int node);
int memhop_node_distance(const struct memhop *memhop, int from, int to);

/* Why a file that has ended, or a live session so far, lacks samples. NULL if it does not. */
const char *memhop_flaw(const struct memhop *memhop);

/* The message of the calling thread's last failure. */
const char *memhop_error(void);

#ifdef __cplusplus
}
#endif

#endif
