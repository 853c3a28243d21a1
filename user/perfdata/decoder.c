// SPDX-License-Identifier: LGPL-2.1-or-later
#include "perfdata/decoder.h"
#include "perfdata/sample.h"

static size_t get_cache_index(uint64_t key)
{
	return key * 0x9e3779b97f4a7c15 >> (64 - DECODER_CACHE_BITS);
}

static inline struct perf_event *find_event(struct perf_decoder *decoder, const struct cursor *body)
{
	const struct perf_events *events = decoder->events;
	struct cached_event *cached;
	uint64_t id;

	if (events->count <= 1)
		return events->list;
	id = perf_sample_id(&events->list->attr, *body);
	cached = &decoder->event_cache[get_cache_index(id)];
	if (cached->id != id || !cached->event)
		*cached = (struct cached_event){ id, perf_events_find(events, id) };
	return cached->event;
}

/* Returns true for a sample of a load or a store. */
static inline __attribute__((always_inline)) bool
parse_sample(const struct perf_event *event, const struct cursor *body, struct perf_sample *sample,
	     bool *has_bad_samples)
{
	if (!event || !perf_sample_parse(&event->attr, &event->layout, *body, sample)) {
		*has_bad_samples = true;
		return false;
	}
	/* Some CPUs leave data_src empty for the load events that imply a source. */
	if (event->source)
		sample->data_src = PERF_MEM_OP_LOAD;
	return sample->addr && sample->data_src & (PERF_MEM_OP_LOAD | PERF_MEM_OP_STORE);
}

static bool is_store(const struct perf_sample *sample)
{
	return !(sample->data_src & PERF_MEM_OP_LOAD);
}

/* Sets the flags of @scan for a sample of @event. Returns @event if the sample is a load. */
static __attribute__((noinline)) struct perf_event *
update_scan_flags(struct perf_scan *scan, struct perf_event *event, const char *start,
		  const char *end)
{
	struct perf_sample sample;

	if (!parse_sample(event, &(struct cursor){ start, end }, &sample, &scan->has_bad_samples))
		return NULL;
	scan->has_memory_samples = true;
	scan->has_pages |= sample.phys && sample.cpu != UINT32_MAX;
	if (is_store(&sample))
		return NULL;
	scan->load_events |= event->scan_bit;
	return event;
}

static inline __attribute__((always_inline)) struct perf_event *
scan_sample(struct perf_decoder *decoder, const struct cursor *body, struct perf_scan *scan,
	    uint64_t *time)
{
	struct perf_event *event = find_event(decoder, body);

	*time = event ? perf_sample_time(&event->layout, *body) : UINT64_MAX;
	if (*time < scan->first_time)
		scan->first_time = *time;
	if (event && scan->load_events & event->scan_bit && scan->has_pages)
		return NULL;	/* parsing it would change no flag */
	return update_scan_flags(scan, event, body->position, body->end);
}

struct perf_event *perf_scan_sample(struct perf_decoder *decoder, const struct cursor *body,
				    struct perf_scan *scan, uint64_t *time)
{
	return scan_sample(decoder, body, scan, time);
}

/* Returns false unless @records starts with a whole sample record. Otherwise it is consumed. */
static inline bool read_sample_record(struct cursor *records, struct perf_record *record)
{
	size_t size = perf_parse_record(records->position, cursor_remaining(records), record);

	if (!size || record->type != PERF_RECORD_SAMPLE)
		return false;
	records->position += size;
	return true;
}

size_t perf_scan_samples(struct perf_decoder *decoder, const char *bytes, struct cursor records,
			 struct perf_scan *scan, uint32_t *ends, size_t max_count)
{
	struct perf_record record;
	size_t count = 0;
	uint64_t time;

	while (count < max_count && read_sample_record(&records, &record)) {
		scan_sample(decoder, &record.body, scan, &time);
		ends[count++] = records.position - bytes;
	}
	return count;
}

/* Cached, because a file has few distinct values, in an order that defeats branch prediction. */
static inline uint8_t decode_source(struct perf_decoder *decoder, uint64_t data_src)
{
	struct cached_source *cached = &decoder->source_cache[get_cache_index(data_src)];

	if (cached->data_src != data_src) {
		*cached = (struct cached_source){ data_src, source_from_perf(data_src) };
		if (data_src & PERF_MEM_S(SNOOPX, PEER) && !(cached->source & SOURCE_MODIFIED))
			cached->source |= SOURCE_PEER;
	}
	return cached->source;
}

static inline __attribute__((always_inline)) void
decode_sample(struct perf_decoder *restrict decoder, const struct cursor *body,
	      struct perf_batch *restrict batch)
{
	const struct perf_event *event = find_event(decoder, body);
	struct perf_sample parsed;

	if (!parse_sample(event, body, &parsed, &batch->has_bad_samples))
		return;
	batch->last_time = MAX(batch->last_time, parsed.time);
	batch->owners[batch->count] =
		(struct perf_sample_owner){ parsed.cgroup, parsed.pid, parsed.tid };
	batch->samples[batch->count++] = (struct sample){
		.time = parsed.time,
		.ip = parsed.ip,
		.addr = parsed.addr,
		.phys = parsed.phys,
		.period = MIN(parsed.period, UINT32_MAX),
		.page_node = perf_page_node(decoder->machine, parsed.phys),
		.latency = event->has_latency ? MIN(parsed.weight, UINT16_MAX) : 0,
		.task = event->layout.ids.mask & 1,
		.cpu = MIN(parsed.cpu, NO_CPU),
		.cpu_node = perf_cpu_node(decoder->machine, parsed.cpu),
		.page_shift = parsed.page_size ? MIN(__builtin_ctzll(parsed.page_size), 31) : 0,
		.source = (event->source ?: decode_source(decoder, parsed.data_src)) |
			  (is_store(&parsed) ? SOURCE_STORE : 0),
	};
}

void perf_decode_sample(struct perf_decoder *decoder, const struct cursor *body,
			struct perf_batch *batch)
{
	decode_sample(decoder, body, batch);
}

size_t perf_decode_samples(struct perf_decoder *decoder, const char *bytes, size_t size,
			   struct perf_batch *batch)
{
	struct cursor records = { bytes, bytes + size };
	struct perf_record record;

	while (batch->count < BATCH_MAX && read_sample_record(&records, &record))
		decode_sample(decoder, &record.body, batch);
	return records.position - bytes;
}
