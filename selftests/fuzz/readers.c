// SPDX-License-Identifier: GPL-2.0-only
/* A libFuzzer target that opens its input as a recording or a perf.data, and runs an analysis. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "analysis/contention.h"
#include "analysis/time-order.h"
#include "cpu/generation.h"
#include "export/perfdata.h"
#include "recording/format.h"
#include "recording/open.h"
#include "ui/html.h"

#define ROW_LIMIT 3

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Replaces recording/checksum.c, which would reject nearly every mutated input. */
uint64_t chunk_checksum(const struct chunk_header *header, const void *payload)
{
	return header->checksum;
}

enum analysis { ANALYSIS_HTML, ANALYSIS_CONTENTION, ANALYSIS_EXPORT, ANALYSIS_COUNT };

static void discard_sample(void *context, const struct sample *sample)
{
}

static void sort_batch(void *sorter, struct stream *stream)
{
	time_sorter_handle_step(sorter, stream, stream->count ? STREAM_SAMPLES : STREAM_ROUND);
}

struct opened_pass {
	struct resolver_factory factory;
	struct resolver *resolver;
};

static struct resolver *get_opened_pass(struct resolver_factory *factory)
{
	return container_of(factory, struct opened_pass, factory)->resolver;
}

static void run_analysis(struct resolver *first_pass, struct resolver *second_pass,
			 enum analysis analysis)
{
	struct opened_pass second = { { get_opened_pass }, second_pass };
	struct time_sorter sorter = { .emit = discard_sample };
	struct contention contention;
	FILE *output = tmpfile();

	if (analysis == ANALYSIS_HTML) {
		html_write_report(output, first_pass, &second.factory, SORT_REMOTE, ROW_LIMIT);
	} else if (analysis == ANALYSIS_CONTENTION) {
		contention_find(&contention, first_pass, &second.factory, ROW_LIMIT);
		contention_free(&contention);
	} else {
		perfdata_write(output, first_pass->stream, sort_batch, &sorter);
		time_sorter_handle_step(&sorter, first_pass->stream, STREAM_END);
		time_sorter_free(&sorter);
	}
	fclose(output);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct filter no_filter;
	static const struct symbol_search search;
	int fd = memfd_create("input", 0);
	struct stream *streams[2] = { 0 };
	struct resolver *resolvers[2] = { 0 };
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	for (int i = 0; i < 2 && pwrite(fd, data, size, 0) == (ssize_t)size; i++) {
		streams[i] = stream_open(path, &xeon_model_ops);
		if (streams[i])
			resolvers[i] = resolver_open(streams[i], &no_filter, &search);
	}
	if (resolvers[0] && resolvers[1])
		run_analysis(resolvers[0], resolvers[1], size % ANALYSIS_COUNT);
	for (int i = 0; i < 2; i++) {
		resolver_close(resolvers[i]);
		stream_close(streams[i]);
	}
	close(fd);
	return 0;
}
