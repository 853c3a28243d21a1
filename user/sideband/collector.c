// SPDX-License-Identifier: GPL-2.0-only
/*
 * Each sample refers to mappings in its CPU's table, but the stream has one set of mappings for
 * each process. So a mapping is added to that set just before a sample needs it. If it replaces
 * one that an earlier sample of the message needs, the rest of the message is postponed to the
 * next step.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

#include "sideband/collector.h"

/* At this count the set is cleared, which frees the mappings of processes that have exited. */
#define MAX_OBSERVED_MAPPINGS 100000

enum { APPLIED, POSTPONED };

void collector_init(struct sideband_collector *collector)
{
	*collector = (struct sideband_collector){ .alloc_events.epoll_fd = -1, .epoch = 1 };
	binary_store_init(&collector->store);
	file_identifier_init(&collector->identifier);
}

/* @replaces: earlier samples must not see @sideband. @index is that of the sample that needs it. */
static int apply_sideband(struct sideband_collector *collector, struct stream *stream,
			  const struct sideband_record *sideband, bool replaces, size_t index)
{
	if (replaces && index)
		return POSTPONED;
	if (replaces) {
		stream->sideband_replaces = true;
		collector->has_unknown = false;
		collector->epoch++;
	}
	return stream_add_sideband(stream, sideband);
}

/* A heap or stack that has grown is the same mapping that another CPU reported earlier. */
static bool is_same_mapping(const struct sideband_record *existing,
			    const struct sideband_record *sideband)
{
	if (existing->memory != sideband->memory || existing->inode || sideband->inode)
		return false;
	return (sideband->memory == MEMORY_HEAP && existing->start == sideband->start) ||
	       (sideband->memory == MEMORY_STACK && existing->end == sideband->end);
}

static int add_mapping(struct sideband_collector *collector, struct stream *stream,
		       struct mapping_entry *entry, size_t index)
{
	const struct sideband_record *sideband = entry->sideband;
	const struct range_node *tree = observed_get_tree(&stream->spaces.observed, sideband->pid);
	const struct range_node *last = range_tree_find_floor(tree, sideband->end - 1);
	bool overlaps = last && last->end > sideband->start;
	bool is_same = overlaps && (last->region->hash == entry->hash ||
				    is_same_mapping(&last->region->record, sideband));
	int result = APPLIED;

	if (!is_same || last->start > sideband->start || last->end < sideband->end) {
		/* A growing heap or stack may also cover ranges that were unmapped. */
		bool replaces = collector->has_unknown ||
				(overlaps && (!is_same || last->start > sideband->start));

		result = apply_sideband(collector, stream, sideband, replaces, index);
		collector->added_count += result == APPLIED;
	}
	if (result == APPLIED)
		entry->epoch = collector->epoch;
	return result;
}

/* Ensures that the sample at @index, of @span's task, finds no mapping at @addr. */
static int remove_mapping(struct sideband_collector *collector, const struct row_span *span,
			  uint64_t addr, size_t index)
{
	struct stream *stream = collector->stream;
	uint32_t pid = stream_get_task(stream, span->task)->pid;
	const struct range_node *tree = observed_get_tree(&stream->spaces.observed, pid);
	int result = APPLIED;

	if (range_tree_find(tree, addr)) {
		uint64_t page = addr & ~(BASE_PAGE_SIZE - 1);
		const struct sideband_record removal = {
			.size = sizeof(removal), .kind = SIDEBAND_OBSERVED, .pid = pid,
			.start = page, .end = page + BASE_PAGE_SIZE,
		};

		result = apply_sideband(collector, stream, &removal, true, index);
	}
	collector->has_unknown |= result == APPLIED && !is_kernel_address(addr);
	return result;
}

static int install_mapping(struct sideband_collector *collector, const struct row_span *span,
			   struct mapping_entry *entry, uint64_t addr, size_t index)
{
	if (!entry)
		return remove_mapping(collector, span, addr, index);
	if (entry->epoch == collector->epoch)
		return APPLIED;
	if (!entry->sideband &&
	    mapping_table_describe(collector->tables, entry, span->time + span->rows->time_delta))
		return -1;
	return add_mapping(collector, collector->stream, entry, index);
}

static int limit_mappings(struct sideband_collector *collector, struct stream *stream)
{
	const struct sideband_record clear_record = { .size = sizeof(clear_record),
						      .kind = SIDEBAND_OBSERVED };

	if (stream->spaces.observed.in_use && collector->added_count < MAX_OBSERVED_MAPPINGS)
		return 0;
	collector->added_count = 0;
	return apply_sideband(collector, stream, &clear_record, true, 0);
}

/* Code first, so that the data mapping remains if only the lookup of the code failed. */
static __attribute__((noinline)) int install_row_mappings(struct sideband_collector *collector,
							  const struct mapping_table *table,
							  const struct row_span *span,
							  const struct memhop_row *row)
{
	size_t index = collector->stream->count + (row - span->rows);
	int result = install_mapping(collector, span, mapping_table_find(table, row->code_mapping),
				     row->ip, index);

	if (result != APPLIED)
		return result;
	return install_mapping(collector, span, mapping_table_find(table, row->data_mapping),
			       row->addr, index);
}

static bool is_installed(const struct sideband_collector *collector,
			 const struct mapping_table *table, unsigned int table_index)
{
	const struct mapping_entry *entry = mapping_table_find(table, table_index);

	return entry && entry->epoch == collector->epoch;
}

static ssize_t accept_rows(struct mapping_handler *handler, unsigned int cpu,
			   const struct row_span *span)
{
	struct sideband_collector *collector = container_of(handler, typeof(*collector), handler);
	const struct mapping_table *table = mapping_tables_get(collector->tables, cpu);
	const struct memhop_row *row = span->rows, *end = row + span->count;

	if (!table || (!collector->stream->count && limit_mappings(collector, collector->stream)))
		return -1;
	while (row < end) {
		/* source overlays data_mapping and code_mapping. */
		const uint32_t indices = row->source;
		int result;

		if (is_installed(collector, table, row->code_mapping) &&
		    is_installed(collector, table, row->data_mapping)) {
			if (span->has_same_mappings)
				return span->count;
			while (row < end && row->source == indices)
				row++;
			continue;
		}
		result = install_row_mappings(collector, table, span, row);
		if (result < 0)
			return -1;
		if (result == POSTPONED)
			break;
		row++;
	}
	return row - span->rows;
}

static int add_cgroup(struct sideband_collector *collector, const struct mapping_entry *entry)
{
	struct sideband_list *scratch = &collector->tables->scratch;
	const struct sideband_record *cgroup;

	if (hashmap_find(&collector->stream->cgroups, &entry->record.inode))
		return 0;
	scratch->size = 0;
	cgroup = sideband_list_add_named(scratch, &(struct sideband_record){
		.kind = SIDEBAND_CGROUP, .inode = entry->record.inode,
	}, entry->name, SIZE_MAX);
	return cgroup ? stream_add_sideband(collector->stream, cgroup) : -1;
}

static int update_table(struct mapping_handler *handler, unsigned int cpu,
			const struct memhop_mapping *record)
{
	struct sideband_collector *collector = container_of(handler, typeof(*collector), handler);
	struct mapping_table *table = mapping_tables_get(collector->tables, cpu);
	const struct mapping_entry *entry = table ? mapping_table_replace(table, record) : NULL;

	if (!entry)
		return -1;
	return record->kind == MEMHOP_MAPPING_CGROUP ? add_cgroup(collector, entry) : 0;
}

static enum stream_step read_step_with_allocs(struct stream_wrapper *wrapper, struct stream *stream)
{
	struct sideband_collector *collector = container_of(wrapper, typeof(*collector), wrapper);
	const struct row_spans *spans = live_get_spans(stream);
	enum stream_step step = stream->ops->next(stream);
	uint64_t newest_ns = UINT64_MAX;

	if (step == STREAM_ERROR)
		return step;
	/* The samples of a step are from one CPU, in time order. */
	if (step == STREAM_SAMPLES)
		newest_ns = row_span_get_last_time(&spans->list[spans->count - 1]);
	return alloc_events_collect(&collector->alloc_events, stream, step, newest_ns);
}

int collector_attach(struct sideband_collector *collector, struct stream *stream)
{
	struct epoll_event readable = { .events = EPOLLIN };

	collector->tables = alloc_zeroed(1, sizeof(*collector->tables));
	if (!collector->tables)
		return -1;
	mapping_tables_init(collector->tables, &collector->identifier, &collector->store);
	collector->stream = stream;
	collector->handler = (struct mapping_handler){ update_table, accept_rows };
	live_set_mapping_handler(stream, &collector->handler);
	if (collector->alloc_events.epoll_fd < 0)
		return live_get_fd(stream);

	collector->wrapper.next = read_step_with_allocs;
	stream->wrapper = &collector->wrapper;
	if (epoll_ctl(collector->alloc_events.epoll_fd, EPOLL_CTL_ADD, live_get_fd(stream),
		      &readable))
		return set_error(errno, "epoll_ctl: %m");
	return collector->alloc_events.epoll_fd;
}

void collector_close(struct sideband_collector *collector)
{
	alloc_events_close(&collector->alloc_events);
	if (collector->tables)
		mapping_tables_free(collector->tables);
	free(collector->tables);
	binary_store_free(&collector->store);
	file_identifier_free(&collector->identifier);
	collector_init(collector);
}
