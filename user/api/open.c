// SPDX-License-Identifier: LGPL-2.1-or-later
#include <inttypes.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "api/handle.h"
#include "cpu/generation.h"
#include "live/live.h"
#include "recording/open.h"

struct live_config {
	struct request request;
	const struct generation *dram_generation;
	uint32_t min_latency;
	bool migrate_shared;
};

const char *memhop_error(void)
{
	return get_error_message();
}

void memhop_close(struct memhop *memhop)
{
	if (!memhop)
		return;
	stream_close(memhop->stream);
	json_decref(memhop->nodes);
	while (memhop->nr_pidfds)
		close(memhop->pidfds[--memhop->nr_pidfds]);
	free(memhop->pidfds);
	if (memhop->epoll_fd >= 0)
		close(memhop->epoll_fd);
	replay_free(&memhop->replay);
	process_table_free(&memhop->processes);
	free(memhop->process_ids.list);
	hashmap_free(&memhop->requests);
	hashmap_free(&memhop->simulated_nodes);
	move_list_free(&memhop->moves);
	free(memhop);
}

/* Takes ownership of @stream and @nodes, even on failure. */
static struct memhop *create_handle(struct stream *stream, json_t *nodes)
{
	struct memhop *memhop = alloc_zeroed(1, sizeof(*memhop));

	if (!memhop) {
		stream_close(stream);
		json_decref(nodes);
		return NULL;
	}
	memhop->stream = stream;
	memhop->nodes = nodes;
	memhop->epoll_fd = -1;
	memhop->migrator.memory = (struct memory){ &kernel_memory_ops, &memhop->kernel_memory };
	memhop->migrator.processes = &memhop->processes;
	topology_read(&memhop->topology, nodes);
	replay_init(&memhop->replay);
	process_table_init(&memhop->processes);
	hashmap_init(&memhop->requests, sizeof(uint64_t), sizeof(struct move_request));
	hashmap_init(&memhop->simulated_nodes, sizeof(uint64_t), sizeof(int));
	return memhop;
}

struct memhop *memhop_open_file(const char *path)
{
	struct stream *stream = stream_open(path, &xeon_model_ops);

	if (!stream) {
		store_error(get_error_code(), "%s: %s", path, get_error_message());
		return NULL;
	}
	return create_handle(stream, json_incref(json_object_get(stream->metadata, "nodes")));
}

static int get_setting(const struct memhop_setting *setting, const char *name, uint32_t min,
		       uint32_t max, uint32_t *result)
{
	if (setting->value < min || setting->value > max)
		return set_error(ERANGE, "MEMHOP_SET_%s: %" PRIu64 " is not between %u and %u",
				 name, setting->value, min, max);
	*result = setting->value;
	return 0;
}

static int parse_setting(struct live_config *config, const struct memhop_setting *setting)
{
	struct target *target = &config->request.target;
	struct tuning *tuning = &config->request.tuning;
	uint32_t cpu;

	switch (setting->key) {
	case MEMHOP_SET_PID:
		if (target->nr_pids == MAX_PIDS)
			return set_error(E2BIG, "more than %d processes; put them in a cgroup",
					 MAX_PIDS);
		return get_setting(setting, "PID", 1, INT32_MAX, &target->pids[target->nr_pids++]);
	case MEMHOP_SET_CPU:
		if (get_setting(setting, "CPU", 0, MEMHOP_MAX_CPUS - 1, &cpu))
			return -1;
		setbit(target->cpus, cpu);
		target->has_cpus = true;
		return 0;
	case MEMHOP_SET_CGROUP:
		target->cgroup = setting->value;
		if (!target->cgroup)
			return set_error(EINVAL, "MEMHOP_SET_CGROUP: 0 is not a cgroup ID");
		return 0;
	case MEMHOP_SET_RATE:
		return get_setting(setting, "RATE", 1, MEMHOP_MAX_RATE, &tuning->rate);
	case MEMHOP_SET_PERIOD:
		return get_setting(setting, "PERIOD", 1, MEMHOP_MAX_PERIOD, &tuning->period);
	case MEMHOP_SET_BUDGET:
		return get_setting(setting, "BUDGET", 1, MEMHOP_MAX_BUDGET, &tuning->budget);
	case MEMHOP_SET_MIN_LATENCY:
		return get_setting(setting, "MIN_LATENCY", 3, UINT16_MAX, &config->min_latency);
	case MEMHOP_SET_MOVE_SHARED:
		config->migrate_shared = setting->value;
		return 0;
	default:
		return set_error(EINVAL, "this libmemhop has no setting %" PRIu64, setting->key);
	}
}

static int select_events(struct live_config *config)
{
	struct event_set *events = &config->request.events;
	const struct generation *generation;
	struct cpuid_info cpu;

	read_cpuid_info(&cpu);
	generation = generation_find(&cpu);
	if (!generation)
		return set_error(EOPNOTSUPP, "this CPU cannot be sampled; see 'memhop doctor'");
	if (generation_get_default_events(generation, config->min_latency, events))
		return -1;
	if (!events->list->has_latency && generation_find_uncounted_node(generation) == NO_NODE)
		config->dram_generation = generation;
	return 0;
}

static int create_epoll(struct memhop *memhop, const struct target *target)
{
	struct epoll_event event = { .events = EPOLLIN, .data.u32 = EPOLL_STREAM };

	memhop->pidfds = alloc_zeroed(target->nr_pids, sizeof(*memhop->pidfds));
	memhop->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (!memhop->pidfds || memhop->epoll_fd < 0 ||
	    epoll_ctl(memhop->epoll_fd, EPOLL_CTL_ADD, live_get_fd(memhop->stream), &event))
		return set_error(errno, "cannot create the epoll set: %m");

	event = (struct epoll_event){ .events = EPOLLIN | EPOLLONESHOT, .data.u32 = EPOLL_PIDFD };
	for (unsigned int i = 0; i < target->nr_pids; i++) {
		int fd = pidfd_open((pid_t)target->pids[i], 0);

		if (fd >= 0)
			memhop->pidfds[memhop->nr_pidfds++] = fd;
		if (fd < 0 || epoll_ctl(memhop->epoll_fd, EPOLL_CTL_ADD, fd, &event))
			return set_error(errno, "cannot watch process %u: %m", target->pids[i]);
	}
	memhop->nr_alive = memhop->nr_pidfds;
	return 0;
}

struct memhop *memhop_open_live(const struct memhop_setting *settings)
{
	struct live_config config = { 0 };
	struct stream *stream;
	struct memhop *memhop;

	for (; settings && settings->key != MEMHOP_SET_END; settings++)
		if (parse_setting(&config, settings))
			return NULL;
	if (select_events(&config))
		return NULL;
	stream = live_start(&config.request);
	if (!stream)
		return NULL;
	memhop = create_handle(stream, topology_describe());
	if (!memhop)
		return NULL;
	memhop->processes.migrate_shared = config.migrate_shared;
	memhop->dram_generation = config.dram_generation;
	if (create_epoll(memhop, &config.request.target)) {
		memhop_close(memhop);
		return NULL;
	}
	return memhop;
}
