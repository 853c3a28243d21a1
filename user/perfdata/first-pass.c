// SPDX-License-Identifier: LGPL-2.1-or-later
#include <stdio.h>

#include "perfdata/first-pass.h"
#include "perfdata/sample.h"
#include "util/progress.h"

#define FEATURE_BUILD_IDS	2
#define FEATURE_DIR_FORMAT	24
#define LOST_SAMPLES_BPF	(1 << 15)	/* in misc: dropped on purpose, by --filter */
#define RECORD_HINT		"record with 'perf mem record --phys-data --sample-cpu'"

static int handle_attr(void *context, const struct perf_event_attr *attr, struct cursor ids)
{
	struct perf_reader *reader = context;

	read_ahead_stop(&reader->read_ahead);
	reader->decoder = (struct perf_decoder){ &reader->events, &reader->machine };
	return perf_events_add(&reader->events, attr, ids);
}

static int handle_feature(void *context, uint64_t feature, struct cursor data)
{
	struct perf_reader *reader = context;

	read_ahead_stop(&reader->read_ahead);
	reader->has_thread_files |= feature == FEATURE_DIR_FORMAT;
	if (feature == FEATURE_BUILD_IDS)
		return perf_build_ids_parse(&reader->build_ids, data);
	return perf_machine_parse_feature(&reader->machine, feature, data);
}

int perf_reader_start_read_ahead(struct perf_reader *reader, const struct read_ahead_ops *ops)
{
	struct perf_file *file = &reader->parts.list->file;

	if (reader->parts.count > 1 || file->decompressed)
		return 0;
	return read_ahead_start(&reader->read_ahead, ops, &reader->extents, reader->stream.pool,
				&file->input);
}

static int scan_sample(struct perf_reader *reader, struct perf_part *part,
		       const struct cursor *body)
{
	struct perf_event *load_event;
	uint64_t time;

	if (reader->events.identified_count < reader->events.count)
		perf_events_identify(&reader->events, reader->cpu_ops, reader->machine.cpuid);
	load_event = perf_scan_sample(&reader->decoder, body, &reader->scan, &time);
	if (load_event)
		load_event->has_loads = true;
	/* Only now, because in a pipe's format the events are records too. */
	if (!reader->sample_count++ && reader->events.count <= 64 &&
	    perf_reader_start_read_ahead(reader, &perf_scan_extent_ops))
		return -1;
	if (reader->parts.count > 1)
		return perf_part_index_sample(part, time);
	return perf_extents_add_samples(&reader->extents, part->file.input.offset,
					&(uint32_t){ 0 }, 1);
}

static uint64_t get_record_time(const struct perf_reader *reader, struct cursor body)
{
	const struct perf_events *events = &reader->events;
	const struct perf_event *event = NULL;

	if (events->count)
		event = perf_events_find(events, perf_trailer_id(&events->list->attr, body));
	return event ? perf_trailer_time(&event->attr, body) : 0;
}

static int scan_task_record(struct perf_reader *reader, const struct perf_record *record)
{
	struct cursor body = record->body;
	struct task_event event = { .pid = cursor_read(&body, 4) };

	if (record->type == PERF_RECORD_FORK) {
		cursor_read(&body, 4);	/* ppid */
		event.tid = cursor_read(&body, 4);
		event.parent = cursor_read(&body, 4);
		event.time = cursor_read(&body, 8);
	} else {
		event.tid = cursor_read(&body, 4);
		memcpy(event.name, body.position,
		       strnlen(body.position, MIN(body.end - body.position, NAME_SIZE - 1)));
		event.time = get_record_time(reader, body);
	}
	return body.overrun ? 0 : perf_tasks_add(&reader->history, event);
}

/* @end is the file offset after @record. */
static int scan_other_record(struct perf_reader *reader, struct perf_record *record, uint64_t end)
{
	switch (record->type) {
	case PERF_FINISHED_ROUND:
		return perf_extents_end_batch(&reader->extents, end);
	case PERF_RECORD_LOST:
		cursor_read(&record->body, 8);	/* id */
		reader->lost_records += cursor_read(&record->body, 8);
		return 0;
	case PERF_RECORD_LOST_SAMPLES:
		if (record->misc & LOST_SAMPLES_BPF)
			reader->events.has_bpf_drops = true;
		else
			reader->lost_samples += cursor_read(&record->body, 8);
		return 0;
	case PERF_AUXTRACE:
		reader->has_aux_data = true;
		return 0;
	case PERF_ID_INDEX:
	case PERF_CPU_MAP:
		perf_sampled_cpus_add(&reader->sampled_cpus, &reader->events, record);
		return 0;
	case PERF_BUILD_ID:
		return perf_build_ids_add(&reader->build_ids, record);
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
		if (scan_task_record(reader, record))
			return -1;
		break;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
	case PERF_RECORD_CGROUP:
		break;
	default:
		return 0;
	}
	return perf_sideband_add(&reader->sideband, record, get_record_time(reader, record->body));
}

static void merge_scan(struct perf_reader *reader, const struct perf_scan *scan)
{
	reader->scan.first_time = MIN(reader->scan.first_time, scan->first_time);
	reader->scan.has_memory_samples |= scan->has_memory_samples;
	reader->scan.has_pages |= scan->has_pages;
	reader->scan.has_bad_samples |= scan->has_bad_samples;
	for (size_t i = 0; i < reader->events.count; i++)
		reader->events.list[i].has_loads |= scan->load_events >> i & 1;
}

static int consume_scan_extent(struct perf_reader *reader, const struct perf_scan_extent *scanned)
{
	uint64_t base = scanned->extent.offset;
	size_t indexed_count = 0;

	merge_scan(reader, &scanned->scan);
	reader->sample_count += scanned->sample_count;
	for (size_t i = 0; i < scanned->other_count; i++) {
		const struct other_record *other = &scanned->others[i];
		struct perf_record record;
		size_t size = perf_parse_record(scanned->extent.bytes + other->offset,
						scanned->end - other->offset, &record);

		if (perf_extents_add_samples(&reader->extents, base,
					     scanned->sample_ends + indexed_count,
					     other->preceding_samples - indexed_count) ||
		    (size && scan_other_record(reader, &record, base + other->offset + size)))
			return -1;
		indexed_count = other->preceding_samples;
	}
	if (perf_extents_add_samples(&reader->extents, base, scanned->sample_ends + indexed_count,
				     scanned->sample_count - indexed_count))
		return -1;
	return input_advance(&reader->parts.list->file.input, base + scanned->end);
}

/* Scans an extent or else a record. Returns 1, or 0 at the end, or -1. */
static int scan_next(struct perf_reader *reader, struct perf_part *part)
{
	struct perf_file *file = &part->file;
	struct perf_record record;
	int found;

	if (reader->read_ahead.extents && !file->decompressed) {
		const struct perf_scan_extent *scanned =
			(void *)read_ahead_find(&reader->read_ahead, file->input.offset);

		if (scanned && scanned->extent.offset + scanned->start == file->input.offset)
			return consume_scan_extent(reader, scanned) ?: 1;
	}
	found = perf_file_next(file, &record);
	if (found <= 0)
		return found;
	if (record.type == PERF_RECORD_SAMPLE)
		return scan_sample(reader, part, &record.body) ?: 1;
	return scan_other_record(reader, &record, file->input.offset) ?: 1;
}

static int scan_part(struct perf_reader *reader, struct perf_part *part)
{
	const struct input *input = &part->file.input;
	uint64_t size = input_get_file_size(input), shown_offset = 0;
	int found;

	reader->extents.data_end = MIN(part->file.data_end, size);
	reader->extents.batch_start = input->offset;
	while ((found = scan_next(reader, part)) > 0) {
		if (input->offset - shown_offset < SCAN_EXTENT_SIZE)
			continue;
		shown_offset = input->offset;
		progress_update("indexing", shown_offset, size);
	}
	read_ahead_stop(&reader->read_ahead);
	reader->stream.file_size += size;
	return found;
}

const char *perf_reader_get_integrity_error(const struct perf_reader *reader)
{
	const char *error = perf_parts_get_integrity_error(&reader->parts);

	if (!error && reader->scan.has_bad_samples)
		return "damaged: some samples match the format of no event";
	return error;
}

static int report_no_memory_samples(const struct perf_reader *reader)
{
	const char *integrity_error = perf_reader_get_integrity_error(reader);
	char summary[80] = "perf.data contains no samples";

	if (reader->has_thread_files && reader->parts.count == 1 && !reader->sample_count)
		return set_error(ENODATA,
				 "it is only the header of a 'perf record --threads' directory; name the directory, with its data.N files");
	if (reader->has_aux_data)
		return set_error(EOPNOTSUPP,
				 "its samples are in AUX data, as from Arm SPE; convert them with 'perf inject --itrace=M -i FILE -o OUTPUT'");
	if (reader->sample_count)
		snprintf(summary, sizeof(summary),
			 "perf.data contains no memory samples (%ju other samples)",
			 (uintmax_t)reader->sample_count);
	if (integrity_error)
		return set_error(EBADMSG, "%s, and is %s; " RECORD_HINT, summary, integrity_error);
	return set_error(ENODATA, "%s; " RECORD_HINT, summary);
}

static int scan_parts(struct perf_reader *reader)
{
	reader->scan.first_time = UINT64_MAX;
	for (size_t i = 0; i < reader->parts.count; i++)
		if (scan_part(reader, &reader->parts.list[i]))
			return -1;
	return reader->scan.has_memory_samples ? 0 : report_no_memory_samples(reader);
}

static int build_metadata(struct perf_reader *reader)
{
	struct stream *stream = &reader->stream;
	struct perf_machine *machine = &reader->machine;
	json_t *target = *machine->command ? json_string(machine->command) : NULL;

	stream->imported = true;
	/* Newer perf versions report the same losses in both record types. */
	stream->imported_losses = MAX(reader->lost_records, reader->lost_samples);
	stream->lacks_page_nodes = !reader->scan.has_pages || !machine->block_count;
	stream->metadata = json_pack("{s:I, s:s*, s:o*, s:O*}",
				     "start_ns", (json_int_t)reader->scan.first_time,
				     "generation", reader->cpu_ops->get_name(machine->cpuid),
				     "target", target, "nodes", machine->nodes);
	if (!stream->metadata)
		return set_error(ENOMEM, "out of memory");
	if (perf_sampled_cpus_describe(&reader->sampled_cpus, stream->metadata))
		return -1;
	return perf_events_describe(&reader->events, stream->metadata);
}

int perf_reader_run_first_pass(struct perf_reader *reader, struct input *input, int directory_fd)
{
	const struct perf_listener listener = {
		.on_attr = handle_attr,
		.on_feature = handle_feature,
		.feature_mask = MACHINE_FEATURES | 1 << FEATURE_BUILD_IDS | 1 << FEATURE_DIR_FORMAT,
		.context = reader,
	};

	if (perf_parts_open(&reader->parts, input, directory_fd, &listener) ||
	    stream_init(&reader->stream) || scan_parts(reader) ||
	    perf_tasks_replay(&reader->history, &reader->stream) || build_metadata(reader) ||
	    sideband_list_sort(&reader->sideband))
		return -1;
	return perf_parts_rewind(&reader->parts);
}
