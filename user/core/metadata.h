/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Accessors of a stream's metadata, which may be missing and is not validated. */
#ifndef MEMHOP_CORE_METADATA_H
#define MEMHOP_CORE_METADATA_H

#include <string.h>

#include "core/stream.h"

#define DATE_MARGIN_SECONDS 5

/* Returns NULL if there is no string @name. */
static inline const char *metadata_get_string(const struct stream *stream, const char *name)
{
	return json_string_value(json_object_get(stream->metadata, name));
}

static inline bool metadata_is_true(const struct stream *stream, const char *name)
{
	return json_is_true(json_object_get(stream->metadata, name));
}

static inline bool metadata_has_mode(const struct stream *stream, const char *mode)
{
	return !strcmp(metadata_get_string(stream, "mode") ?: "", mode);
}

/* Stores the sampled CPUs, given as a bitmap of MEMHOP_MAX_CPUS bits. */
static inline int metadata_set_cpus(json_t *metadata, const uint8_t *bitmap)
{
	json_t *cpus = json_array();

	if (json_object_set_new(metadata, "cpus", cpus))
		return set_error(ENOMEM, "out of memory");
	for (int cpu = 0; cpu < MEMHOP_MAX_CPUS; cpu++)
		if (isset(bitmap, cpu) && json_array_append_new(cpus, json_integer(cpu)))
			return set_error(ENOMEM, "out of memory");
	return 0;
}

/* Load latency tags only some loads, so its weights give shares and never totals. */
static inline bool metadata_has_estimates(const struct stream *stream)
{
	return metadata_has_mode(stream, "dram");
}

/* False if the events report no latency and no transfers between caches. */
static inline bool metadata_samples_caches(const struct stream *stream)
{
	return !metadata_has_mode(stream, "dram") && !metadata_has_mode(stream, "l3_miss");
}

static inline bool metadata_has_latencies(const struct stream *stream)
{
	const json_t *events = json_object_get(stream->metadata, "events");

	if (stream->imported)
		return metadata_is_true(stream, "latencies");
	for (size_t i = 0; i < json_array_size(events); i++) {
		const json_t *name = json_object_get(json_array_get(events, i), "name");

		if (!strcmp(json_string_value(name) ?: "", "load_latency"))
			return true;
	}
	return !stream->metadata || metadata_has_mode(stream, "latency");
}

/* False also if unknown. */
static inline bool metadata_excludes_kernel(const struct stream *stream)
{
	return json_is_false(json_object_get(stream->metadata, "kernel_mode"));
}

/* Returns the reason number @index, from 0, why the shares may be wrong. NULL after the last. */
static inline const char *metadata_get_caveat(const struct stream *stream, unsigned int index)
{
	const struct {
		bool applies;
		const char *text;
	} caveats[] = {
		{ metadata_has_mode(stream, "partial"),
		  "its events do not cover local and remote DRAM alike, so shares are unrepresentative"
		},
		{ metadata_is_true(stream, "omits_memory"),
		  "the DRAM events do not count CXL or persistent memory, and a node has no CPUs" },
		{ stream->lacks_page_nodes,
		  "these are the CPU's own labels; --phys-data --sample-cpu verifies them" },
		{ metadata_has_mode(stream, "l3_miss"),
		  "L3 misses that a remote cache served count as DRAM loads" },
		{ metadata_is_true(stream, "bpf_filter"),
		  "perf's BPF filter dropped samples, which no share or total includes" },
		{ metadata_is_true(stream, "gaps"),
		  "the exported recording had gaps, so some loads are missing" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(caveats); i++) {
		if (!caveats[i].applies)
			continue;
		if (!index)
			return caveats[i].text;
		index--;
	}
	return NULL;
}

/* On the samples' clock; 0 if unknown. */
static inline uint64_t metadata_get_start_ns(const struct stream *stream)
{
	return json_integer_value(json_object_get(stream->metadata, "start_ns"));
}

/* 0 if unknown. */
static inline uint64_t metadata_get_duration_ns(const struct stream *stream)
{
	uint64_t start = metadata_get_start_ns(stream);

	return start && stream->watermark_ns > start ? stream->watermark_ns - start : 0;
}

/* Converts the sample time @time to Unix seconds, up to DATE_MARGIN_SECONDS early; 0 if unknown. */
static inline int64_t metadata_get_unix_time(const struct stream *stream, uint64_t time)
{
	uint64_t date = json_integer_value(json_object_get(stream->metadata, "date"));
	int64_t elapsed_ns = (int64_t)(time - metadata_get_start_ns(stream));

	if (!date)
		return 0;
	return (int64_t)(date - DATE_MARGIN_SECONDS + elapsed_ns / (int64_t)NS_PER_SECOND);
}

static inline bool metadata_has_allocs(const struct stream *stream)
{
	return metadata_is_true(stream, "allocs");
}

#endif
