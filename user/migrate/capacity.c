// SPDX-License-Identifier: LGPL-2.1-or-later
/* A migration to a node without free pages starts reclaim there. The rules are mm/vmscan.c's. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "migrate/capacity.h"
#include "migrate/reclaim.h"
#include "util/procfs.h"

#define PRESSURE_TIMEOUT_NS	(10 * NS_PER_SECOND)
#define MAX_RECLAIM_ATTEMPTS	6
#define MIN_RECLAIM_BYTES	(4L << 20)
#define PAGES_PER_GB		((1L << 30) / (long)BASE_PAGE_SIZE)
#define GLOBAL_POOL_PATH	"/sys/kernel/mm/hugepages/hugepages-%ldkB/"
#define NODE_POOL_PATH		"/sys/devices/system/node/node%d/hugepages/hugepages-%ldkB/"

enum swap_risk {
	SWAP_NEVER,		/* no free swap space, or vm.swappiness is 0 */
	SWAP_AFTER_CACHE,	/* not while cache_trim_mode holds */
	SWAP_ANY_TIME,		/* the multi-generational LRU: only proactive reclaim is safe */
};

/* One node's counters from /proc/zoneinfo, in pages. */
struct node_stats {
	long free;		/* above the zones' reserves; negative if below */
	long active_file;
	long reclaimable;	/* clean inactive page cache, in zones that take user pages */
	long high_watermark;
	long pressure_events;	/* refaults of the file working set, and writes by reclaim */
};

/* Returns true, and sets @value, if @text starts with @key and a space. */
static bool parse_field(const char *text, const char *key, long *value)
{
	size_t length = strlen(key);

	if (strncmp(text, key, length) != 0 || text[length] != ' ')
		return false;
	*value = strtol(text + length, NULL, 10);
	return true;
}

/* If that is unknown, it assumes that there is some. */
static bool has_free_swap(void)
{
	struct line_reader meminfo;
	const char *free_kb;
	bool result;

	line_reader_open(&meminfo, "/proc/meminfo");
	free_kb = line_reader_find(&meminfo, "SwapFree:");
	result = !free_kb || strtol(free_kb, NULL, 10) != 0;
	line_reader_close(&meminfo);
	return result;
}

static enum swap_risk get_swap_risk(void)
{
	if (!has_free_swap() || !read_number_file(1, "/proc/sys/vm/swappiness"))
		return SWAP_NEVER;
	if (read_number_file(0, "/sys/kernel/mm/lru_gen/enabled") & 1)
		return SWAP_ANY_TIME;
	return SWAP_AFTER_CACHE;
}

/*
 * The length of the inactive file list below which inactive_is_low() ends cache_trim_mode, at the
 * smallest inactive_ratio that applies.
 */
static long get_inactive_minimum(const struct node_stats *stats)
{
	long gigabytes = stats->active_file / PAGES_PER_GB, ratio = 1;

	while ((ratio + 1) * (ratio + 1) <= 10 * gigabytes)
		ratio++;
	return stats->active_file / ratio;
}

/* The pages of page cache that reclaim can free without swapping. */
static long count_free_cache(int node, const struct node_stats *stats, enum swap_risk risk,
			     bool has_pressure)
{
	/* kswapd reclaims up to the high watermark, and scans anonymous pages if file_is_tiny. */
	long count = stats->reclaimable - stats->high_watermark;

	if (risk == SWAP_AFTER_CACHE && has_pressure)
		return 0;
	if (risk == SWAP_ANY_TIME && count > 0 && !can_reclaim_page_cache(node))
		return 0;
	if (risk == SWAP_AFTER_CACHE)
		count -= get_inactive_minimum(stats);
	return MAX(count, 0);
}

static void update_node(struct capacity *capacity, int id, const struct node_stats *stats,
			enum swap_risk risk)
{
	struct node_capacity *node = &capacity->nodes[id];
	uint64_t now = now_ns();
	long cache_pages;

	if (capacity->has_baseline && stats->pressure_events != node->pressure_events)
		node->pressure_until_ns = now + PRESSURE_TIMEOUT_NS;
	node->pressure_events = stats->pressure_events;
	cache_pages = count_free_cache(id, stats, risk, now < node->pressure_until_ns);
	node->free_bytes = MAX(stats->free + cache_pages, 0) * (long)BASE_PAGE_SIZE;
	node->proactive_bytes = risk == SWAP_ANY_TIME ? cache_pages * (long)BASE_PAGE_SIZE : 0;
}

/*
 * A zone reserves its high watermark and its last lowmem_reserve entry, which applies to user
 * pages. Returns the highest node id plus 1.
 */
static int read_zoneinfo(struct node_stats nodes[MAX_NODES])
{
	long free_pages = 0, high = 0, protection = 0, inactive = 0, value;
	struct node_stats *stats = nodes;
	struct line_reader zoneinfo;
	const char *line;

	if (line_reader_open(&zoneinfo, "/proc/zoneinfo"))
		return set_error(errno, "cannot read /proc/zoneinfo: %m");
	memset(nodes, 0, MAX_NODES * sizeof(*nodes));
	while ((line = line_reader_next(&zoneinfo))) {
		const char *text = line + strspn(line, " ");

		if (parse_field(text, "Node", &value))
			stats = &nodes[(unsigned long)value % MAX_NODES];
		if (parse_field(text, "workingset_activate_file", &value) ||
		    parse_field(text, "nr_vmscan_write", &value))
			stats->pressure_events += value;
		if (parse_field(text, "nr_zone_active_file", &value))
			stats->active_file += value;
		parse_field(text, "pages free", &free_pages);
		parse_field(text, "high", &high);
		parse_field(text, "nr_zone_inactive_file", &inactive);
		if (!strncmp(text, "protection: ", strlen("protection: ")))
			protection = strtol(strrchr(text, ' '), NULL, 10);
		/* This is the last field of a zone that is used here. */
		if (!parse_field(text, "nr_zone_write_pending", &value))
			continue;
		stats->high_watermark += high;
		inactive = MAX(inactive - value, 0);
		if (free_pages + inactive > high + protection) {
			stats->free += free_pages - high - protection;
			stats->reclaimable += inactive;
		}
	}
	line_reader_close(&zoneinfo);
	return (int)(stats - nodes) + 1;
}

/* The kernel takes no page from a pool while all of its free pages are reserved. */
static void read_pool(struct capacity *capacity, int node_count, enum hugetlb_pool pool,
		      long page_kb)
{
	long free_count = read_number_file(0, GLOBAL_POOL_PATH "free_hugepages", page_kb);
	long reserved_count = 0;

	if (free_count)
		reserved_count = read_number_file(0, GLOBAL_POOL_PATH "resv_hugepages", page_kb);
	for (int node = 0; node < node_count; node++) {
		long page_count = 0;

		if (free_count > reserved_count)
			page_count = read_number_file(0, NODE_POOL_PATH "free_hugepages", node,
						      page_kb);
		capacity->nodes[node].pool_bytes[pool] = page_count * (page_kb << 10);
	}
}

int capacity_read(struct capacity *capacity)
{
	struct node_stats stats[MAX_NODES];
	int node_count = read_zoneinfo(stats);
	enum swap_risk risk = get_swap_risk();

	if (node_count < 0)
		return -1;
	for (int node = 0; node < node_count; node++)
		update_node(capacity, node, &stats[node], risk);
	capacity->has_baseline = true;
	read_pool(capacity, node_count, POOL_2MB, 2L << 10);
	read_pool(capacity, node_count, POOL_1GB, 1L << 20);
	return 0;
}

/* Freed pages first fill a per-CPU list, where they do not count as free, so this repeats. */
int capacity_reclaim(int node, int64_t bytes)
{
	struct node_stats stats[MAX_NODES];
	long previous_reclaimable = LONG_MAX;

	for (int attempt = 0; read_zoneinfo(stats) >= 0; attempt++) {
		int64_t missing_bytes = bytes - stats[node].free * (long)BASE_PAGE_SIZE;

		if (missing_bytes <= 0)
			return 0;
		/* Without progress, further attempts would only take other nodes' page cache. */
		if (attempt == MAX_RECLAIM_ATTEMPTS ||
		    stats[node].reclaimable >= previous_reclaimable ||
		    reclaim_page_cache(node, MAX(missing_bytes, MIN_RECLAIM_BYTES << attempt)))
			break;
		previous_reclaimable = stats[node].reclaimable;
	}
	return set_error(ENOMEM, "cannot reclaim %lld bytes on node %d", (long long)bytes, node);
}
