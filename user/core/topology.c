// SPDX-License-Identifier: LGPL-2.1-or-later
#include <glob.h>
#include <numa.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/topology.h"
#include "util/procfs.h"
#include "util/range-list.h"

#define NODE_PATH "/sys/devices/system/node"

static bool has_memory(int node)
{
	return numa_bitmask_isbitset(numa_nodes_ptr, node) && numa_node_size64(node, NULL) > 0;
}

/* Not numa_num_configured_nodes(), which in newer libraries counts those without memory too. */
int topology_count_memory_nodes(void)
{
	int count = 0;

	if (numa_available() < 0)
		return 1;
	for (int node = 0; node <= numa_max_node(); node++)
		count += has_memory(node);
	return count;
}

/* An offline CPU keeps its link, so a socket whose CPUs are all offline has CPUs. */
static bool has_cpu_links(int node)
{
	char pattern[64];
	glob_t matches;
	int result;

	snprintf(pattern, sizeof(pattern), NODE_PATH "/node%d/cpu[0-9]*", node);
	result = glob(pattern, GLOB_NOSORT, NULL, &matches);
	globfree(&matches);
	return result != GLOB_NOMATCH;
}

static struct nodeset read_node_list(const char *path)
{
	struct nodeset nodes = { 0 };
	struct line_reader reader;

	line_reader_open(&reader, path);
	nodeset_parse(&nodes, line_reader_next(&reader) ?: "");
	line_reader_close(&reader);
	return nodes;
}

/* Does not use libnuma, which reads the list of nodes only once. */
int topology_find_memory_only_node(void)
{
	struct nodeset with_memory = read_node_list(NODE_PATH "/has_memory");
	struct nodeset with_cpus = read_node_list(NODE_PATH "/has_cpu");

	for (int node = 0; node < MAX_NODES; node++)
		if (nodeset_has(&with_memory, node) && !nodeset_has(&with_cpus, node) &&
		    !has_cpu_links(node))
			return node;
	return NO_NODE;
}

static json_t *describe_node(int node)
{
	json_t *cpus = json_array(), *distances = json_array();
	struct bitmask *mask = numa_allocate_cpumask();

	if (!numa_node_to_cpus(node, mask)) {
		for (int cpu = 0, last = numa_num_configured_cpus(); cpu < last; cpu++)
			if (numa_bitmask_isbitset(mask, cpu))
				json_array_append_new(cpus, json_integer(cpu));
	}
	numa_free_cpumask(mask);

	for (int other = 0; other <= numa_max_node(); other++)
		if (numa_bitmask_isbitset(numa_nodes_ptr, other))
			json_array_append_new(distances, json_integer(numa_distance(node, other)));
	return json_pack("{s:i, s:I, s:o, s:o}", "id", node, "bytes",
			 (json_int_t)numa_node_size64(node, NULL), "cpus", cpus,
			 "distances", distances);
}

json_t *topology_describe(void)
{
	json_t *nodes = json_array();

	if (numa_available() < 0)
		return nodes;
	for (int node = 0; node <= numa_max_node(); node++)
		if (numa_bitmask_isbitset(numa_nodes_ptr, node))
			json_array_append_new(nodes, describe_node(node));
	return nodes;
}

void topology_read(struct topology *topology, const json_t *description)
{
	memset(topology, 0, sizeof(*topology));
	for (size_t index = 0; index < json_array_size(description); index++) {
		const json_t *node = json_array_get(description, index);
		const json_t *bytes = json_object_get(node, "bytes");
		json_int_t id = json_integer_value(json_object_get(node, "id"));

		if (id < 0 || id >= MAX_NODES)
			continue;
		topology->nodes[id] = (struct topology_node){
			.bytes = MAX(json_integer_value(bytes), 0),
			.cpus = json_object_get(node, "cpus"),
			.distances = json_object_get(node, "distances"),
			.distance_index = index,
		};
		topology->nr_nodes = MAX(topology->nr_nodes, (int)id + 1);
		setbit(topology->all.bits, id);
		if (!bytes || topology->nodes[id].bytes)
			setbit(topology->with_memory.bits, id);
	}
}

int topology_get_distance(const struct topology *topology, int from, int to)
{
	if (!nodeset_has(&topology->all, from) || !nodeset_has(&topology->all, to))
		return 0;
	return (uint8_t)json_integer_value(json_array_get(topology->nodes[from].distances,
							  topology->nodes[to].distance_index));
}

int topology_find_nearest(const struct topology *topology, int from,
			  const struct nodeset *candidates)
{
	int nearest = NO_NODE;

	if (nodeset_has(candidates, from))
		return from;
	for (int node = 0; node < topology->nr_nodes; node++)
		if (nodeset_has(candidates, node) &&
		    (nearest == NO_NODE || topology_get_distance(topology, from, node) <
						   topology_get_distance(topology, from, nearest)))
			nearest = node;
	return nearest;
}

const char *nodeset_parse(struct nodeset *set, const char *list)
{
	return range_list_parse(list, set->bits, MAX_NODES);
}
