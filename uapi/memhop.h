/* SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note */
/*
 * The memhop generic netlink family. docs/protocol.md has its requests and its stream.
 *
 * Structures grow at the end, and new kinds of record may appear: advance by each
 * record's size, and skip unknown types.
 */
#ifndef _UAPI_MEMHOP_H
#define _UAPI_MEMHOP_H

#include <linux/const.h>
#include <linux/types.h>

#define MEMHOP_FAMILY_NAME	"memhop"
#define MEMHOP_FAMILY_VERSION	1

#define MEMHOP_MESSAGE_MAX	32768
#define MEMHOP_MAX_EVENTS	4
#define MEMHOP_MAX_READERS	8
#define MEMHOP_MAX_CPUS		8192
#define MEMHOP_MAX_PERIOD	1000000000
#define MEMHOP_DEFAULT_RATE	4000
#define MEMHOP_MAX_RATE		1000000
#define MEMHOP_DEFAULT_BUDGET	10000
#define MEMHOP_MAX_BUDGET	1000000
#define MEMHOP_MIN_RING		64
#define MEMHOP_DEFAULT_RING	8192
#define MEMHOP_MAX_RING		1048576
#define MEMHOP_MAPPING_TABLE_SIZE 1024

enum memhop_cmd {
	MEMHOP_CMD_START = 1,
	MEMHOP_CMD_TUNE,
	MEMHOP_CMD_STOP,
	MEMHOP_CMD_RECORDS,
	MEMHOP_CMD_ROUND,
	MEMHOP_CMD_END,
	MEMHOP_CMD_GET,
};

enum memhop_attr {
	MEMHOP_A_PAD = 1,
	MEMHOP_A_PERIOD,
	MEMHOP_A_RATE,
	MEMHOP_A_BUDGET,
	MEMHOP_A_EVENT,
	MEMHOP_A_PID,
	MEMHOP_A_CPUS,
	MEMHOP_A_CGROUP,
	MEMHOP_A_RING,
	MEMHOP_A_INTERRUPT,
	MEMHOP_A_KERNEL,
	MEMHOP_A_RECORDS,
	MEMHOP_A_STATE,
	MEMHOP_A_TIME,
	MEMHOP_A_END,
	MEMHOP_A_INHERIT,
	MEMHOP_A_ROWS,
	MEMHOP_A_MAPPINGS,
	MEMHOP_A_COALESCE,
	MEMHOP_A_CHARGE,
	MEMHOP_A_CPU,

	__MEMHOP_A_MAX,
	MEMHOP_A_MAX = __MEMHOP_A_MAX - 1
};

enum memhop_event_attr {
	MEMHOP_A_EVENT_CONFIG = 1,	/* u64, perf's raw config; required */
	MEMHOP_A_EVENT_CONFIG1,		/* u64, such as a latency threshold */
	MEMHOP_A_EVENT_COUNTERS,	/* u32, mask of the counters that support it (all) */
	MEMHOP_A_EVENT_LATENCY_SHIFT,	/* u32, bit offset of its latency field (none) */
	MEMHOP_A_EVENT_AUX,		/* flag: must be scheduled, but yields no samples */
	MEMHOP_A_EVENT_OPTIONAL,	/* flag: may be descheduled alone; has a separate period */

	__MEMHOP_A_EVENT_MAX,
	MEMHOP_A_EVENT_MAX = __MEMHOP_A_EVENT_MAX - 1
};

/* The processes that are sampled besides those of MEMHOP_A_PID. */
enum memhop_inherit {
	MEMHOP_INHERIT_LATER,		/* the descendants that start from now on */
	MEMHOP_INHERIT_TREE,		/* also the running ones, except the reader */
	MEMHOP_INHERIT_NONE,
};

/* The CPU time of the reader's process that counts toward the budget. */
enum memhop_charge {
	MEMHOP_CHARGE_NONE,
	MEMHOP_CHARGE_SESSION,		/* from the end of MEMHOP_CMD_START on */
	MEMHOP_CHARGE_PROCESS,		/* also the time before that */
};

enum memhop_end {
	MEMHOP_END_STOPPED = 1,
	MEMHOP_END_UNLOADED,
};

enum memhop_record_type {
	MEMHOP_RECORD_SAMPLE = 1,
	MEMHOP_RECORD_TASK,
	MEMHOP_RECORD_RUN,		/* with MEMHOP_A_ROWS, instead of samples */
	MEMHOP_RECORD_MAPPING,		/* with MEMHOP_A_MAPPINGS */
};

/**
 * struct memhop_header - the start of a record
 * @type: enum memhop_record_type
 * @size: of the record's structure, in bytes
 * @tail_size: from MEMHOP_RECORD_RUN on, the number of bytes that follow the structure. Only a
 *	reader that has requested MEMHOP_A_ROWS gets records with a tail.
 */
struct memhop_header {
	__u8 type;
	__u8 size;
	__u16 tail_size;
};

/* The rest of &memhop_sample.source is a union perf_mem_data_src. */
#define MEMHOP_SOURCE_PERF	_BITULL(63)

/**
 * struct memhop_sample - one access
 * @type: MEMHOP_RECORD_SAMPLE
 * @size: of this record, in bytes
 * @event: which of the session's events fired
 * @page_shift: log2 of the page's size, or 0 if the page is unknown; 12 for the kernel's
 * @cpu: that ran the load
 * @cpu_node: that CPU's node
 * @time: CLOCK_MONOTONIC in ns; of the drain on record formats 1 and 2
 * @ip: of the load; of the next instruction on record format 1
 * @addr: the virtual address read
 * @phys: its physical address, if the page is known
 * @source: the record's data source word, or see MEMHOP_SOURCE_PERF
 * @pid: process id in the initial pid namespace
 * @tid: thread id, likewise
 * @period: the number of events that this sample represents
 * @page_node: the node that holds the page, or -1
 * @latency: in cycles, at most 65535; 0 if the event has none
 */
struct memhop_sample {
	__u8 type;
	__u8 size;
	__u8 event;
	__u8 page_shift;
	__u16 cpu;
	__s16 cpu_node;
	__u64 time;
	__u64 ip;
	__u64 addr;
	__u64 phys;
	__u64 source;
	__u32 pid;
	__u32 tid;
	__u32 period;
	__s16 page_node;
	__u16 latency;
};

/**
 * struct memhop_task - the thread of a CPU's samples, until the CPU's next task record
 * @type: MEMHOP_RECORD_TASK
 * @size: of this record, in bytes
 * @cpu: the CPU of the samples
 * @reserved: zero
 * @pid: as in the samples
 * @tid: as in the samples
 * @start_time: of the process, which distinguishes two uses of one pid
 * @cgroup: the id of the thread's version 2 cgroup
 * @process: the name of the process, up to the first NUL
 * @thread: the name of the thread, likewise
 */
struct memhop_task {
	__u8 type;
	__u8 size;
	__u16 cpu;
	__u32 reserved;
	__u32 pid;
	__u32 tid;
	__u64 start_time;
	__u64 cgroup;
	char process[16];
	char thread[16];
};

/**
 * struct memhop_run - consecutive samples of the CPU's task
 * @header: MEMHOP_RECORD_RUN. The tail is an array of &struct memhop_row.
 * @has_same_mappings: with MEMHOP_A_MAPPINGS, 1 if all rows are known to have equal indices
 * @time: CLOCK_MONOTONIC in ns, to which the first row's @time_delta is added
 * @perf_source: 0, or MEMHOP_SOURCE_PERF and the data source of every row, as perf has decoded it
 */
struct memhop_run {
	struct memhop_header header;
	__u32 has_same_mappings;
	__u64 time;
	__u64 perf_source;
};

/* The fields of &memhop_row.page. A page that is unknown has only the CPU's node. */
#define MEMHOP_PAGE_FRAME_BITS		40	/* from bit 0: the physical address >> 12 */
#define MEMHOP_PAGE_NODE_BITS		11
#define MEMHOP_PAGE_NODE_SHIFT		40	/* the page's node + 1 */
#define MEMHOP_PAGE_CPU_NODE_SHIFT	51	/* the CPU's node + 1 */
#define MEMHOP_PAGE_SIZE_SHIFT		62	/* 1, 2 or 3 for 4 KB, 2 MB or 1 GB */

/**
 * struct memhop_row - one access of a run
 * @ip: as in &struct memhop_sample
 * @addr: likewise
 * @page: see MEMHOP_PAGE_FRAME_BITS
 * @time_delta: ns since the previous row
 * @period: as in &struct memhop_sample
 * @source: without MEMHOP_A_MAPPINGS, the record's data source word
 * @data_mapping: with MEMHOP_A_MAPPINGS, the index of the mapping at @addr, or 0 if it is unknown
 * @code_mapping: likewise for @ip
 * @latency: as in &struct memhop_sample
 * @source_code: the low byte of the record's data source word
 * @event: as in &struct memhop_sample
 */
struct memhop_row {
	__u64 ip;
	__u64 addr;
	__u64 page;
	__u32 time_delta;
	__u32 period;
	union {
		__u32 source;
		struct {
			__u16 data_mapping;
			__u16 code_mapping;
		};
	};
	__u16 latency;
	__u8 source_code;
	__u8 event;
};

enum memhop_mapping_kind {
	MEMHOP_MAPPING_ANONYMOUS,
	MEMHOP_MAPPING_HEAP,
	MEMHOP_MAPPING_STACK,
	MEMHOP_MAPPING_FILE,
	MEMHOP_MAPPING_TMPFS,
	MEMHOP_MAPPING_HUGETLB,
	MEMHOP_MAPPING_VDSO,
	MEMHOP_MAPPING_SPECIAL,		/* another kernel mapping, such as [vvar] */
	MEMHOP_MAPPING_CGROUP,		/* not a mapping: the path of the cgroup with id @inode */
};

enum memhop_mapping_flags {
	MEMHOP_MAPPING_READ = 1 << 0,
	MEMHOP_MAPPING_WRITE = 1 << 1,
	MEMHOP_MAPPING_EXEC = 1 << 2,
	MEMHOP_MAPPING_SHARED = 1 << 3,
	MEMHOP_MAPPING_BSS = 1 << 4,	/* anonymous memory that follows the file's private data */
	MEMHOP_MAPPING_UNMOUNTED = 1 << 5,	/* the file is in no directory, as a memfd */
	MEMHOP_MAPPING_NAMED = 1 << 6,	/* /proc/PID/maps has a name from PR_SET_VMA */
	MEMHOP_MAPPING_FORKED = 1 << 7,	/* the process has not called execve() since its fork */
};

#define MEMHOP_BUILD_ID_SIZE	20

/**
 * struct memhop_mapping - replaces an entry of the CPU's mapping table, for the samples after it
 * @header: MEMHOP_RECORD_MAPPING. The tail is the file's path from the root of its file system,
 *	followed by at least one NUL.
 * @index: of the entry, from 1 to MEMHOP_MAPPING_TABLE_SIZE - 1
 * @kind: enum memhop_mapping_kind
 * @flags: enum memhop_mapping_flags
 * @pid: the process
 * @device: of the file's file system: major << 20 | minor
 * @start: the first address
 * @end: the address after the last
 * @offset: in the file; with MEMHOP_MAPPING_BSS, the address of the file's data
 * @inode: of the file
 * @image_base: where a private file's first byte is mapped, as for a program or library, or 0
 * @mount_id: equal for files of one mount, in processes with the same root directory
 * @file_id: equal for mappings of one version of a file, if their @mount_id is equal too
 * @data_pages: with MEMHOP_MAPPING_BSS, the size of the file's data
 * @mount_root_size: of the path's prefix that is the root of the mount
 * @is_on_root_mount: 1 if the root of the file's mount is the process's root directory
 * @build_id_size: 0 if the file has been unlinked, or its first page is not mapped at @image_base
 *	or has no build ID
 * @build_id: the first bytes of the file's GNU build ID, padded with zeros
 * @reserved: zero
 */
struct memhop_mapping {
	struct memhop_header header;
	__u16 index;
	__u8 kind;
	__u8 flags;
	__u32 pid;
	__u32 device;
	__u64 start;
	__u64 end;
	__u64 offset;
	__u64 inode;
	__u64 image_base;
	__u64 mount_id;
	__u64 file_id;
	__u32 data_pages;
	__u16 mount_root_size;
	__u8 is_on_root_mount;
	__u8 build_id_size;
	__u8 build_id[MEMHOP_BUILD_ID_SIZE];
	__u32 reserved;
};

/* Batch drain, or the reason for one interrupt per sample. */
enum memhop_delivery {
	MEMHOP_DELIVERY_BATCH,
	MEMHOP_DELIVERY_REQUESTED,
	MEMHOP_DELIVERY_NOHZ_FULL,
	MEMHOP_DELIVERY_HYBRID,
	MEMHOP_DELIVERY_KERNEL,		/* kernel mode is sampled */
	/* In these three perf decodes the records, and those that it drops are not counted. */
	MEMHOP_DELIVERY_FORMAT,		/* the record format is unknown */
	MEMHOP_DELIVERY_GEOMETRY,	/* the buffer is not laid out as expected */
	MEMHOP_DELIVERY_NO_HOOK,	/* the write_msr tracepoint did not fire */

	MEMHOP_DELIVERY_DS_CACHED,	/* the CPU ignores debug store updates while it counts */
};

enum memhop_slice_state {
	MEMHOP_SLICE_HELD,
	MEMHOP_SLICE_LOST,		/* to other pinned events; the module retries */
	MEMHOP_SLICE_OFFLINE,		/* or released, or it failed on coming online */
};

/* Each record that the hardware writes adds one to exactly one of the first five. */
enum memhop_count {
	MEMHOP_DELIVERED,		/* written to the ring, and so sent */
	MEMHOP_FILTERED,		/* rejected by the reader's filter */
	MEMHOP_LOST_RING,		/* the ring was full */
	MEMHOP_LOST_AMBIGUOUS,		/* its event or its task is unknown */
	MEMHOP_LOST_SLICE,		/* written while a required event had no counter */

	MEMHOP_BUFFER_FULL,		/* times the hardware's buffer was full */
	MEMHOP_SLICE_LOSSES,		/* times the slice was lost */
	MEMHOP_INTERRUPTED,		/* records that cost an interrupt each */
	MEMHOP_BRAKED,			/* records whose period a limit raised */
	MEMHOP_THROTTLES,		/* times the kernel stopped a counter for a tick */
	MEMHOP_RIVALS,			/* times the slice prevented a perf event from running */
	MEMHOP_COST_NS,			/* all overhead that is charged to the budget */
	MEMHOP_LAPSES,			/* times an optional event lost its counter */

	MEMHOP_COUNTS
};

/**
 * struct memhop_cpu_state - one CPU's statistics since the reader joined
 * @cpu: the CPU number
 * @delivery: enum memhop_delivery
 * @slice: enum memhop_slice_state
 * @period: the current period of the events that are not optional
 * @counts: indexed by enum memhop_count
 */
struct memhop_cpu_state {
	__u16 cpu;
	__u8 delivery;
	__u8 slice;
	__u32 period;
	__u64 counts[MEMHOP_COUNTS];
};

#endif
