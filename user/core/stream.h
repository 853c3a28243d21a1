/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Batches of samples from a live session or a file, with their tasks, side-band and metadata. */
#ifndef MEMHOP_CORE_STREAM_H
#define MEMHOP_CORE_STREAM_H

#include <jansson.h>

#include "core/address-space.h"
#include "core/sample.h"
#include "core/scheduling.h"
#include "uapi/memhop.h"
#include "util/thread-pool.h"

/* The maximum number of samples in a batch. */
#define BATCH_MAX 4096

enum stream_step {
	STREAM_ERROR = -1,
	STREAM_END,
	STREAM_SAMPLES,	/* a batch is in @samples, not in time order */
	STREAM_ROUND,	/* @watermark_ns may have advanced, and @cpus may have changed */
	STREAM_WAIT,	/* a live stream has no data available yet */
};

struct stream;

/* A source of samples. Each embeds struct stream as the first member of its own state. */
struct stream_ops {
	enum stream_step (*next)(struct stream *stream);
	/* Frees the resources of the source. stream_close() then frees the stream itself. */
	void (*close)(struct stream *stream);
};

/*
 * A layer between the source and the consumer. @next calls stream->ops->next() when it needs
 * input, and can edit the batch in place, which avoids copying every sample to a second stream.
 */
struct stream_wrapper {
	enum stream_step (*next)(struct stream_wrapper *wrapper, struct stream *stream);
};

struct stream_cpu {
	struct memhop_cpu_state state;
	bool known;
};

struct stream {
	const struct stream_ops *ops;
	struct stream_wrapper *wrapper;		/* optional, and not owned by the stream */
	struct thread_pool *pool;		/* likewise; consumers may use it too */

	struct sample *samples;			/* a source may point it to another buffer */
	size_t count;
	bool has_stores;			/* in @samples; set by stream_next() */
	uint64_t total_samples;			/* in all batches so far */
	uint64_t bytes_read, file_size;		/* for progress; 0 if unknown */

	json_t *metadata;			/* machine, events and target; NULL if lost */
	struct hashmap tasks;			/* keys are struct task */
	struct sideband_list sideband;		/* of this step; applied before its samples */
	bool omits_sideband;			/* records are applied without that list */
	bool sideband_replaces;			/* @sideband is wrong for earlier steps' samples */
	struct address_spaces spaces;
	uint64_t spaces_generation;		/* changes whenever cached lookups become invalid */
	struct hashmap cgroups;			/* from id to path */
	struct scheduling scheduling;
	struct stream_cpu *cpus;
	size_t nr_cpus, cpus_capacity;

	bool imported;				/* perf.data: no record statistics except losses */
	bool lacks_page_nodes;			/* the class is then the reported level */
	uint64_t imported_losses;

	uint64_t watermark_ns;			/* no later step has an older sample */
	enum memhop_end end;			/* 0 unless the end of the session was seen */
	char integrity_error[256];		/* why the stream is incomplete, or empty */
	bool damaged;				/* @integrity_error arose after recording ended */

	struct sample sample_buffer[BATCH_MAX];
};

int stream_init(struct stream *stream);
enum stream_step stream_next(struct stream *stream);

/* For consumers that only store samples: sets neither class nor store in them. */
enum stream_step stream_next_unclassified(struct stream *stream);
void stream_close(struct stream *stream);

/* For sources: appends @record to this step's side-band and applies it. Call in time order. */
int stream_add_sideband(struct stream *stream, const struct sideband_record *record);

/* Returns NULL if cgroup @id is unknown. */
const char *stream_get_cgroup_path(const struct stream *stream, uint64_t id);

/* @state is a struct memhop_cpu_state of @size bytes, possibly from another release. */
int stream_set_cpu_state(struct stream *stream, const void *state, size_t size);

/* Returns the sum of @counter over all CPUs. */
uint64_t stream_sum_counter(const struct stream *stream, enum memhop_count counter);

static inline const struct task *stream_get_task(const struct stream *stream, uint32_t index)
{
	return hashmap_key_at(&stream->tasks, index);
}

#endif
