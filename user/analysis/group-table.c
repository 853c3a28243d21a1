// SPDX-License-Identifier: GPL-2.0-only
/* The rows of a group as a table. */
#include "analysis/group.h"

/* In ranks. The order of the ranks is random in memory. */
#define PREFETCH_DISTANCE 16

/* Fills the columns that brief and full tables share, and returns their end. */
static struct cell *fill_main_cells(const struct group *group, size_t rank, struct cell *cell,
				    bool with_dram_samples)
{
	size_t row = group->order[rank];
	const struct load_stats *loads = group_get_loads(group, row);

	if (rank + PREFETCH_DISTANCE < group->nr_ranked) {
		size_t later_row = group->order[rank + PREFETCH_DISTANCE];

		__builtin_prefetch(hashmap_key_at(&group->rows, later_row));
		__builtin_prefetch(&group_get_loads(group, later_row)->page);
	}
	for (unsigned int i = 0; i < group->nr_keys; i++)
		cell = group_fill_key_cells(group, row, i, cell);
	*cell++ = cell_number(load_stats_get_samples(loads));
	if (with_dram_samples) {
		*cell++ = cell_number(loads->local);
		*cell++ = cell_number(loads->remote);
	}
	*cell++ = cell_percent(loads->remote_weight, loads->local_weight + loads->remote_weight);
	*cell++ = cell_if(load_stats_has_dram_samples(loads),
			  cell_percent(loads->remote_weight, group->total.remote_weight));
	if (group->shows_page_node)
		*cell++ = cell_node(load_stats_get_page_node(loads));
	return cell;
}

/* A brief table then omits the columns "local" and "remote". */
static bool has_wide_keys(const struct group *group)
{
	return group->shows_page || group->nr_keys > 1;
}

static void fill_brief_row(const void *source, size_t rank, struct cell *cells)
{
	fill_main_cells(source, rank, cells, !has_wide_keys(source));
}

/* @owner_index is the index of KEY_OWNER, which a canonical address key precedes. */
static uint32_t count_sharers(const struct group *group, size_t row, unsigned int owner_index)
{
	uint32_t owner = group_get_value(group, row, owner_index);
	const struct shared_page *page = shared_pages_get(&group->resolver->shared_pages, owner);
	unsigned int address_index = 0;

	if (page)
		return page->sharers;
	while (!group_get_key(group, address_index)->is_within_page)
		address_index++;
	return forked_pages_count_sharers(&group->resolver->forked_pages, owner,
					  group_get_value(group, row, address_index));
}

static void fill_full_row(const void *source, size_t rank, struct cell *cells)
{
	const struct group *group = source;
	size_t row = group->order[rank];
	const struct load_stats *loads = group_get_loads(group, row);
	const struct row_stats *stats = row_stats_get(&group->row_stats, row);
	struct cell *cell = fill_main_cells(group, rank, cells, true);
	unsigned int page_shift = load_stats_get_page_shift(loads);
	bool has_estimates = group->has_estimates && load_stats_has_dram_samples(loads);

	if (group->shows_page)
		*cell++ = cell_if(page_shift, cell_number(1ULL << page_shift));
	*cell++ = cell_percent(loads->weight, group->total.weight);
	*cell++ = cell_if(has_estimates, cell_number(loads->local_weight));
	*cell++ = cell_if(has_estimates, cell_number(loads->remote_weight));
	if (group->row_stats.stores)
		*cell++ = cell_number(stats->stores);
	if (group->row_stats.cycles) {
		*cell++ = cell_if(stats->cycles, cell_number(stats->latency.p50));
		*cell++ = cell_if(stats->cycles, cell_number(stats->latency.p99));
		*cell++ = cell_if(stats->cycles,
				  cell_percent(stats->cycles, group->row_stats.cycles));
	}
	for (unsigned int i = group->nr_keys; i--;) {
		fill_cells_fn fill_details = group_get_key(group, i)->fill_details;

		if (group->keys[i].id == KEY_OWNER)
			*cell++ = cell_number(count_sharers(group, row, i));
		else if (fill_details)
			cell = fill_details(group->resolver, group_get_value(group, row, i), cell);
	}
}

struct table group_get_table(const struct group *group, size_t limit, bool is_brief)
{
	struct table table = {
		.nr_rows = limit ? MIN(limit, group->nr_ranked) : group->nr_ranked,
		.fill_row = is_brief ? fill_brief_row : fill_full_row,
		.source = group,
	};

	for (unsigned int i = 0; i < group->nr_keys; i++)
		table_add_columns(&table, group_get_key(group, i)->columns);
	table_add_columns(&table, COLUMN_NAMES("samples"));
	if (!is_brief || !has_wide_keys(group))
		table_add_columns(&table, COLUMN_NAMES("local", "remote"));
	table_add_columns(&table, COLUMN_NAMES("remote_pct", "of_remote_pct"));
	if (group->shows_page_node)
		table_add_columns(&table, COLUMN_NAMES("page_node"));
	if (is_brief)
		return table;
	if (group->shows_page)
		table_add_columns(&table, COLUMN_NAMES("page_size"));
	table_add_columns(&table, COLUMN_NAMES("of_all_pct", "local_loads", "remote_loads"));
	if (group->row_stats.stores)
		table_add_columns(&table, COLUMN_NAMES("stores"));
	if (group->row_stats.cycles)
		table_add_columns(&table,
				  COLUMN_NAMES("latency_p50", "latency_p99", "of_latency_pct"));
	for (unsigned int i = group->nr_keys; i--;)
		table_add_columns(&table, group_get_key(group, i)->detail_columns);
	return table;
}
