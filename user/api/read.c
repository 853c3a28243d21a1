// SPDX-License-Identifier: LGPL-2.1-or-later
#include <errno.h>
#include <sys/epoll.h>

#include "api/handle.h"
#include "live/live.h"

#define MATCHES(level) ((int)MEMHOP_LEVEL_##level == (int)LEVEL_##level)
_Static_assert(MATCHES(L1) && MATCHES(LFB) && MATCHES(L2) && MATCHES(L3) && MATCHES(LOCAL_DRAM) &&
	       MATCHES(REMOTE_DRAM) && MATCHES(REMOTE_CACHE) && MATCHES(IO) && MATCHES(UNCACHED),
	       "enum memhop_level must have the values of the stream's levels");

int memhop_fd(const struct memhop *memhop)
{
	return memhop->epoll_fd;
}

void memhop_stop(struct memhop *memhop)
{
	if (handle_is_live(memhop))
		live_stop(memhop->stream);
	else
		memhop->ended = true;
}

/* Converts the stream's batch, and returns its size or -1. */
static int fill_batch(struct memhop *memhop)
{
	const struct stream *stream = memhop->stream;
	struct lookup_cache cache = { 0 };

	if (process_table_sync(&memhop->processes, stream) ||
	    process_ids_sync(&memhop->process_ids, &memhop->processes))
		return -1;
	for (size_t i = 0; i < stream->count; i++) {
		const struct sample *sample = &stream->samples[i];
		const struct task *task = stream_get_task(stream, sample->task);
		uint32_t process_index = memhop->processes.index_by_task[sample->task];

		memhop->batch[i] = (struct memhop_access){
			.time = sample->time,
			.ip = sample->ip,
			.addr = sample->addr,
			.phys = sample->phys,
			.page_size = sample->page_shift ? 1ULL << (sample->page_shift % 64) : 0,
			.period = sample->period,
			.latency = sample->latency,
			.pid = task->pid,
			.tid = task->tid,
			.process = memhop->process_ids.list[process_index].id,
			.cpu = sample->cpu == NO_CPU ? -1 : sample->cpu,
			.cpu_node = sample->cpu_node,
			.page_node = sample->page_node,
			.level = sample->class,
			.is_store = sample->store,
		};
		if (!handle_is_live(memhop) &&
		    replay_apply_moves(memhop, sample, &cache, &memhop->batch[i]))
			return -1;
	}
	memhop->count = (int)stream->count;
	return memhop->count;
}

/* Returns the number of ready descriptors, or -1. Stops the session when the last pid exits. */
static int wait_for_events(struct memhop *memhop, int timeout_ms)
{
	struct epoll_event events[16];
	int count = epoll_wait(memhop->epoll_fd, events, ARRAY_SIZE(events), timeout_ms);

	for (int i = 0; i < count; i++) {
		if (events[i].data.u32 != EPOLL_PIDFD)
			continue;
		memhop->nr_alive--;
		if (!memhop->nr_alive)
			memhop_stop(memhop);
	}
	return count;
}

static int fail_temporarily(int error, const char *message)
{
	store_error(error, "%s", message);
	errno = error;
	return -1;
}

/* libmemhop(3) documents EIO for every permanent failure, whatever the stored code. */
static int fail_permanently(struct memhop *memhop)
{
	memhop->failed = true;
	errno = EIO;
	return -1;
}

static int finish_stream(struct memhop *memhop)
{
	const struct stream *stream = memhop->stream;

	memhop->ended = true;
	if (handle_is_live(memhop) && live_check_end(stream))
		return fail_permanently(memhop);
	if (stream->damaged) {
		store_error(EBADMSG, "%s", stream->integrity_error);
		return fail_permanently(memhop);
	}
	return 0;
}

int memhop_read(struct memhop *memhop, int timeout_ms)
{
	uint64_t deadline_ns = timeout_ms > 0 ? now_ns() + timeout_ms * NS_PER_MS : 0;

	memhop->count = 0;
	if (memhop->failed || replay_translate_requests(memhop) || handle_apply_requests(memhop))
		return fail_permanently(memhop);
	while (!memhop->ended) {
		enum stream_step step = stream_next(memhop->stream);
		int ready;

		if (step == STREAM_ERROR)
			return fail_permanently(memhop);
		if (step == STREAM_END)
			return finish_stream(memhop);
		if (memhop->stream->count)
			return fill_batch(memhop) < 0 ? fail_permanently(memhop) : memhop->count;
		if (step == STREAM_ROUND && handle_is_live(memhop)) {
			process_table_forget_tasks(&memhop->processes);
			if (live_prune_tasks(memhop->stream) ||
			    process_ids_sweep(&memhop->process_ids, &memhop->processes))
				return fail_permanently(memhop);
		}
		if (step != STREAM_WAIT)
			continue;

		if (deadline_ns) {
			uint64_t time_ns = now_ns();
			uint64_t remaining_ns = time_ns < deadline_ns ? deadline_ns - time_ns : 0;

			timeout_ms = (int)howmany(remaining_ns, NS_PER_MS);
		}
		ready = wait_for_events(memhop, timeout_ms);
		if (ready < 0)
			return fail_temporarily(EINTR, "interrupted by a signal");
		if (!ready)
			return fail_temporarily(EAGAIN, "no samples arrived within timeout_ms");
	}
	return 0;
}

const struct memhop_access *memhop_access(const struct memhop *memhop, int index)
{
	if (index >= 0 && index < memhop->count)
		return &memhop->batch[index];
	store_error(ERANGE, "index %d is outside the batch of %d accesses", index, memhop->count);
	return NULL;
}

const char *memhop_flaw(const struct memhop *memhop)
{
	if (memhop->dram_generation &&
	    generation_find_uncounted_node(memhop->dram_generation) != NO_NODE)
		return "the DRAM events do not count the CXL or persistent memory that was added";
	return *memhop->stream->integrity_error ? memhop->stream->integrity_error : NULL;
}

static int64_t count_lost_records(const struct stream *stream, enum memhop_count counter)
{
	return stream->imported ? -1 : (int64_t)stream_sum_counter(stream, counter);
}

int64_t memhop_stat(const struct memhop *memhop, enum memhop_stat stat)
{
	const struct stream *stream = memhop->stream;
	uint64_t failed_bytes = 0;

	switch (stat) {
	case MEMHOP_STAT_SAMPLES:
		return (int64_t)stream->total_samples;
	case MEMHOP_STAT_LOST:
		if (stream->imported)
			return (int64_t)stream->imported_losses;
		return count_lost_records(stream, MEMHOP_LOST_RING) +
		       count_lost_records(stream, MEMHOP_LOST_AMBIGUOUS) +
		       count_lost_records(stream, MEMHOP_LOST_SLICE);
	case MEMHOP_STAT_LOST_RING:
		return count_lost_records(stream, MEMHOP_LOST_RING);
	case MEMHOP_STAT_LOST_AMBIGUOUS:
		return count_lost_records(stream, MEMHOP_LOST_AMBIGUOUS);
	case MEMHOP_STAT_LOST_SLICE:
		return count_lost_records(stream, MEMHOP_LOST_SLICE);
	case MEMHOP_STAT_BYTES_MOVED:
		return (int64_t)memhop->migrator.bytes[OUTCOME_MIGRATED];
	case MEMHOP_STAT_BYTES_REFUSED:
		for (int outcome = OUTCOME_FIRST_FAILURE; outcome < OUTCOME_COUNT; outcome++)
			failed_bytes += memhop->migrator.bytes[outcome];
		return (int64_t)failed_bytes;
	}
	return set_error(EINVAL, "this libmemhop has no statistic %d", stat);
}

/* The topology has 0 for an unknown value, and the API has -1. */
static int64_t get_value_or_unknown(int64_t value)
{
	return value ? value : -1;
}

int memhop_nodes(const struct memhop *memhop)
{
	return (int)get_value_or_unknown(memhop->topology.nr_nodes);
}

int64_t memhop_node_bytes(const struct memhop *memhop, int node)
{
	const struct topology *topology = &memhop->topology;

	if (nodeset_has(&topology->with_memory, node))
		return get_value_or_unknown((int64_t)topology->nodes[node].bytes);
	return nodeset_has(&topology->all, node) ? 0 : -1;
}

int memhop_node_cpus(const struct memhop *memhop, int node)
{
	const struct topology *topology = &memhop->topology;

	if (!nodeset_has(&topology->all, node) || !topology->nodes[node].cpus)
		return -1;
	return (int)json_array_size(topology->nodes[node].cpus);
}

int memhop_node_distance(const struct memhop *memhop, int from, int to)
{
	return (int)get_value_or_unknown(topology_get_distance(&memhop->topology, from, to));
}
