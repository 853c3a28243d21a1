// SPDX-License-Identifier: GPL-2.0-only
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/output-file.h"
#include "cli/session-options.h"
#include "core/build-id.h"
#include "output/escape.h"
#include "recording/writer.h"
#include "ui/summary.h"

static struct session session = { .is_recording = true, .request.charge = MEMHOP_CHARGE_SESSION };
static const char *output_path = DEFAULT_RECORDING;
static bool compress;
static struct output_file file = { .fd = -1 };
static struct recording_writer *writer;

static const struct option_spec option_table[] = {
	OPT_PATH('o', "output", "FILE", &output_path,
		 "write to FILE (default " DEFAULT_RECORDING "); - is standard output"),
	OPT_FLAG('f', "force", &file.replace, "replace FILE if it exists"),
	OPT_FLAG(0, "compress", &compress, "compress the file to a third of its size or less"),
	OPT_FLAG(0, "allocs", &session.trace_allocs,
		 "trace the allocations of COMMAND, for report --by object"),
	OPT_FLAG('q', "quiet", &session.quiet, "print no statistics at the end"),
	OPTS_SESSION(&session),
	OPT_END
};

static int report_write_error(void)
{
	return set_error(get_error_code(), "cannot write %s: %s", output_path, get_error_message());
}

/* Sampling ends on time even if a pipe's reader has stalled. A second signal aborts the write. */
static int wait_until_writable(void *unused, int fd)
{
	if (session.loop.done)
		live_stop(session.stream);
	if (session.loop.signal_count > 1)
		return set_error(EINTR, "its reader has stalled");
	return event_loop_wait_writable(&session.loop, fd);
}

/* If this fails before session_release(), the command has not run and no file has changed. */
static int start_recording(void)
{
	if (output_file_resolve(&file, output_path))
		return -1;
	if (file.is_stderr && !session.quiet)
		return set_error(EINVAL,
				 "%s is also standard error, so messages would corrupt the recording; redirect them",
				 output_path);
	if (session_prepare(&session, file.is_stdout) || output_file_open(&file) ||
	    session_start(&session))
		return -1;
	writer = recording_writer_open(file.fd, session.stream,
				       compress ? COMPRESSION_SMALL : COMPRESSION_NONE);
	if (!writer)
		return report_write_error();
	recording_writer_set_spans(writer, live_get_spans(session.stream));
	if (session_release(&session))
		return -1;

	if (!*session.command && !session.duration_ns && !session.quiet && isatty(STDERR_FILENO))
		print_diagnostic("recording to %s; press Ctrl-C to stop", output_path);
	output_file_publish(&file);
	recording_writer_set_wait(writer, wait_until_writable, NULL);
	if (*file.created_path &&
	    asprintf(&session.collector.store.directory, "%s" STORE_SUFFIX, file.path) < 0)
		return set_error(ENOMEM, "out of memory");
	return 0;
}

static int write_step(void *unused, enum stream_step step)
{
	return recording_writer_add_step(writer, step) ? report_write_error() : 0;
}

static void print_recording_summary(void)
{
	print_diagnostic("%" PRIu64 " samples in %s (%" PRIu64 " bytes)",
			 session.stream->total_samples,
			 file.is_stdout ? "standard output" : file.path,
			 recording_writer_get_size(writer));
	print_record_stats(stderr, session.stream);
}

static int run_record(int argc, char **argv)
{
	bool failed;

	if (session_check_options(&session, argv))
		return report_last_error(EXIT_USAGE);
	failed = start_recording() || session_run(&session, write_step, NULL);
	if (failed)
		report_last_error(EXIT_FAILURE);
	if (output_file_close(&file) && !failed) {
		report_last_error(EXIT_FAILURE);
		failed = true;
	}
	if (session.started && session.request.kernel)
		session_store_kallsyms(&session);
	if (session.started && session.stream->end && !session.quiet)
		print_recording_summary();
	recording_writer_close(writer);
	return session_finish(&session, failed);
}

const struct command record_command = {
	.name = "record",
	.purpose = "sample memory loads into a file",
	.synopsis = { "[OPTION]... [TARGET]" },
	.description = "Samples until the target exits, the duration elapses or you press Ctrl-C.",
	.option_table = option_table,
	.options_first = true,
	.run = run_record,
};
