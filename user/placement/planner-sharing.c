// SPDX-License-Identifier: GPL-2.0-only
/* Determines whether several nodes read the same pages of a unit. */
#include "placement/planner-steps.h"

#define MAX_EVEN_SHARE		(2.0 / 3)	/* of an evenly shared unit, from one node */

/* Of the pairs of loads from one page, the share from two nodes. Two equal readers give 0.5. */
#define MIN_CROSS_NODE_SHARE	0.4

/*
 * Estimates the probability that two loads of a page come from different nodes. @first to @end are
 * its accesses, sorted by cpu_node.
 */
static void measure_page_sharing(const struct access_profile *profile,
				 const struct page_access *first, const struct page_access *end)
{
	double page_loads = 0, node_loads = 0, same_node_pairs = 0, variance = 0, pairs;
	struct entity *unit = get_entity(profile, end[-1].unit);
	uint64_t samples = 0;

	for (const struct page_access *access = first; access < end; access++) {
		if (access->is_coarse) {
			get_entity(profile, access->unit)->loads_coarse += access->loads;
		} else {
			page_loads += access->loads;
			node_loads += access->loads;
			variance += access->variance;
			samples += access->samples;
		}
		if (access + 1 == end || access[1].cpu_node != access->cpu_node) {
			same_node_pairs += node_loads * node_loads;
			node_loads = 0;
		}
	}
	if (samples < 2)
		return;
	/* @variance is the weight of the pairs of a sample with itself. */
	pairs = page_loads * page_loads;
	unit->loads_compared += page_loads;
	unit->loads_cross_node += page_loads * (pairs - same_node_pairs) / (pairs - variance);
}

void measure_sharing(const struct access_profile *profile)
{
	const struct page_access *access = profile->table.accesses;
	const struct page_access *end = get_end_of_accesses(profile);

	while (access < end) {
		const struct page_access *page_end = find_end_of_page(access, end);

		measure_page_sharing(profile, access, page_end);
		access = page_end;
	}
}

/* Whether several nodes read the same pages of @unit, so that no placement makes it local. */
bool unit_is_contended(const struct entity *unit)
{
	const struct prediction *prediction = &unit->prediction;
	double comparable_loads = prediction->loads - prediction->holdout - unit->loads_coarse;

	return prediction->samples >= MIN_CLASSIFY_SAMPLES && unit->loads_compared > 0 &&
	       unit->loads_compared >= comparable_loads / 3 &&
	       unit->loads_cross_node >= MIN_CROSS_NODE_SHARE * unit->loads_compared &&
	       unit->loads_planned < MINOR_SHARE * prediction->loads &&
	       unit->loads_localized < MINOR_SHARE * prediction->loads;
}

bool unit_is_evenly_shared(const struct entity *unit)
{
	return unit_is_contended(unit) &&
	       unit->top_cpu_node.loads <= MAX_EVEN_SHARE * unit->prediction.loads;
}

/* Whether several nodes reading the same pages account for @loads of the unit. */
bool unit_sharing_explains(const struct entity *unit, double loads)
{
	return unit->loads_cross_node > 0 &&
	       unit->loads_cross_node * unit->prediction.loads >= loads * unit->loads_compared;
}
