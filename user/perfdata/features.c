// SPDX-License-Identifier: LGPL-2.1-or-later
#include <stdio.h>
#include <stdlib.h>

#include "perfdata/features.h"
#include "util/range-list.h"

#define MULTIPLE_NODES	UINT16_MAX

/* Reads a string from @data and appends it to @buffer after a space, truncating it to @size. */
static void append_string(struct cursor *data, char *buffer, size_t size)
{
	uint32_t length = cursor_read(data, 4);
	const char *text = cursor_skip(data, length, 1);
	size_t used = strlen(buffer);

	if (text)
		snprintf(buffer + used, size - used, "%s%.*s", used ? " " : "",
			 (int)MIN(length, size), text);
}

/*
 * Returns the CPUs as a JSON array. @list is a range list, or -1 for a node without CPUs. A CPU
 * belongs to the first node that lists it.
 */
static json_t *assign_cpus(struct perf_machine *machine, const char *list, uint32_t node)
{
	json_t *cpus = json_array();
	struct number_range range;
	unsigned long cpu = 0;

	while ((list = range_list_next(list, &range))) {
		cpu = MAX(cpu, range.first);
		for (; cpu <= range.last && cpu < MEMHOP_MAX_CPUS; cpu++) {
			if (machine->cpu_nodes[cpu])
				continue;
			machine->cpu_nodes[cpu] = node + 1;
			json_array_append_new(cpus, json_integer((json_int_t)cpu));
		}
	}
	return cpus;
}

static void parse_numa_topology(struct perf_machine *machine, struct cursor data)
{
	uint32_t count = cursor_read(&data, 4);

	machine->nodes = json_array();
	for (count = MIN(count, MAX_NODES); count; count--) {
		uint32_t node = cursor_read(&data, 4);
		uint64_t bytes = cursor_read(&data, 8) * 1024;
		char list[5 * MEMHOP_MAX_CPUS];

		list[0] = '\0';
		cursor_read(&data, 8);	/* free memory */
		append_string(&data, list, sizeof(list));
		if (data.overrun || node >= MAX_NODES)
			return;
		json_array_append_new(machine->nodes,
				      json_pack("{s:i, s:I, s:o}", "id", node,
						"bytes", (json_int_t)bytes,
						"cpus", assign_cpus(machine, list, node)));
	}
}

static int set_block_nodes(struct perf_machine *machine, const char *bitmap, size_t bit_count,
			   uint16_t node)
{
	size_t old_count = machine->block_count;

	if (reserve_array(machine->block_nodes, machine->block_count, bit_count))
		return -1;
	if (machine->block_count > old_count)
		memset(machine->block_nodes + old_count, 0,
		       (machine->block_count - old_count) * sizeof(uint16_t));

	/* The node of a page is unknown if its memory block spans two nodes. */
	for (size_t block = 0; block < bit_count; block++) {
		uint16_t *block_node = &machine->block_nodes[block];

		if (isset(bitmap, block))
			*block_node = *block_node ? MULTIPLE_NODES : node + 1;
	}
	return 0;
}

static int parse_memory_topology(struct perf_machine *machine, struct cursor data)
{
	uint64_t version = cursor_read(&data, 8), block_size = cursor_read(&data, 8);

	if (version != 1 || !block_size || !powerof2(block_size))
		return 0;
	machine->block_shift = __builtin_ctzll(block_size);
	for (uint64_t count = cursor_read(&data, 8); count; count--) {
		uint64_t node = cursor_read(&data, 8), bit_count;
		const char *bitmap;

		cursor_read(&data, 8);	/* the size, which the bitmap repeats */
		bit_count = cursor_read(&data, 8);
		if (node >= MAX_NODES || bit_count > PERF_MAX_BLOCKS)
			return 0;
		bitmap = cursor_skip(&data, howmany(bit_count, 64), 8);
		if (data.overrun)
			return 0;
		if (set_block_nodes(machine, bitmap, bit_count, node))
			return -1;
	}
	return 0;
}

/* A repeated feature is ignored. */
int perf_machine_parse_feature(struct perf_machine *machine, uint64_t feature, struct cursor data)
{
	if (feature == FEATURE_CPUID && !*machine->cpuid)
		append_string(&data, machine->cpuid, sizeof(machine->cpuid));
	if (feature == FEATURE_CMDLINE && !*machine->command)
		for (uint32_t words = cursor_read(&data, 4); words && !data.overrun; words--)
			append_string(&data, machine->command, sizeof(machine->command));
	if (feature == FEATURE_NUMA && !machine->nodes)
		parse_numa_topology(machine, data);
	if (feature == FEATURE_MEMORY && !machine->block_count)
		return parse_memory_topology(machine, data);
	return 0;
}

void perf_machine_free(struct perf_machine *machine)
{
	json_decref(machine->nodes);
	free(machine->block_nodes);
}
