/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The state of a perf.data's reader, and the pass that reads everything except the samples. */
#ifndef MEMHOP_PERFDATA_FIRST_PASS_H
#define MEMHOP_PERFDATA_FIRST_PASS_H

#include "perfdata/directory.h"
#include "perfdata/extents.h"
#include "perfdata/sampled-cpus.h"
#include "perfdata/sideband.h"
#include "perfdata/tasks.h"

struct perf_reader {
	struct stream stream;
	struct perf_parts parts;
	struct perf_machine machine;
	struct perf_tasks history;
	struct perf_build_ids build_ids;
	struct sideband_list sideband;
	size_t sideband_offset;		/* of the first record that is not in the stream yet */
	const struct cpu_model_ops *cpu_ops;

	struct perf_events events;
	struct perf_sampled_cpus sampled_cpus;

	struct perf_decoder decoder;
	struct perf_extents extents;
	struct read_ahead read_ahead;
	struct perf_scan scan;
	struct perf_batch batch;

	uint64_t sample_count, last_time, round_time;
	uint64_t lost_records, lost_samples;
	bool is_round_pending, at_eof;
	bool has_aux_data, has_thread_files;
};

/*
 * Reads the metadata, the tasks and the side-band records, and rewinds. Fails if there are no
 * memory samples. @input and @directory_fd are as for perf_open().
 */
int perf_reader_run_first_pass(struct perf_reader *reader, struct input *input, int directory_fd);

/* Does nothing for a directory or compressed records, which are read sequentially. */
int perf_reader_start_read_ahead(struct perf_reader *reader, const struct read_ahead_ops *ops);

/* Returns NULL if the records so far are intact. */
const char *perf_reader_get_integrity_error(const struct perf_reader *reader);

#endif
