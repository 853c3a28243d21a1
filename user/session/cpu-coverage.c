// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "core/metadata.h"
#include "session/cpu-coverage.h"
#include "util/range-list.h"

int cpu_coverage_describe(json_t *metadata, const struct target *target)
{
	return target->has_cpus ? metadata_set_cpus(metadata, target->cpus) : 0;
}

/* @list is as the user typed it, so it may have repeated commas. Returns whether it is valid. */
static bool parse_cpu_list(char *list, uint8_t *cpus)
{
	bool has_range = false;
	char *range;

	while ((range = strsep(&list, ","))) {
		if (*range_list_parse(range, cpus, MEMHOP_MAX_CPUS))
			return false;
		has_range |= *range != '\0';
	}
	return has_range;
}

/* Older recordings have the list only in the name of the @target. Returns whether there is one. */
static bool parse_target_text(const char *target, uint8_t *cpus)
{
	char text[1024], list[1024];
	bool found = false;

	snprintf(text, sizeof(text), ", %s", target);
	for (const char *match = text; (match = strstr(match, ", CPU ")); match++)
		if (sscanf(match, ", CPU %1023[0-9,-]", list) == 1 && parse_cpu_list(list, cpus))
			found = true;
	return found;
}

static uint64_t get_cpu(const json_t *cpus, size_t index)
{
	return (uint64_t)json_integer_value(json_array_get(cpus, index)) % MEMHOP_MAX_CPUS;
}

int cpu_coverage_find_unsampled(const struct stream *stream)
{
	const json_t *nodes = json_object_get(stream->metadata, "nodes");
	const json_t *cpus = json_object_get(stream->metadata, "cpus");
	uint8_t sampled[MEMHOP_MAX_CPUS / 8] = { 0 };

	if (!cpus && !parse_target_text(metadata_get_string(stream, "target") ?: "", sampled))
		return -1;
	for (size_t i = 0; i < json_array_size(cpus); i++)
		setbit(sampled, get_cpu(cpus, i));
	for (size_t node = 0; node < json_array_size(nodes); node++) {
		cpus = json_object_get(json_array_get(nodes, node), "cpus");
		for (size_t i = 0; i < json_array_size(cpus); i++)
			if (isclr(sampled, get_cpu(cpus, i)))
				return (int)get_cpu(cpus, i);
	}
	return -1;
}
