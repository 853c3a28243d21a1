// SPDX-License-Identifier: LGPL-2.1-or-later
#include <stdio.h>
#include <unistd.h>

#include "util/progress.h"

#define FIRST_UPDATE_NS		NS_PER_SECOND
#define UPDATE_INTERVAL_NS	(200 * NS_PER_MS)

static uint64_t next_update_ns;	/* 0: disabled */
static int line_width;

void progress_enable(void)
{
	if (isatty(STDERR_FILENO))
		next_update_ns = now_ns() + FIRST_UPDATE_NS;
}

static bool is_background_job(void)
{
	pid_t foreground_group = tcgetpgrp(STDERR_FILENO);

	return foreground_group > 0 && foreground_group != getpgrp();
}

void progress_update(const char *activity, uint64_t completed, uint64_t total)
{
	char text[80];
	int width;

	if (!next_update_ns || now_ns() < next_update_ns)
		return;
	next_update_ns = now_ns() + UPDATE_INTERVAL_NS;
	if (is_background_job())
		return;
	width = snprintf(text, sizeof(text), "memhop: %s: %ju%s", activity,
			 (uintmax_t)(total ? MIN(completed, total) * 100 / total : completed >> 20),
			 total ? "%" : " MB");
	line_width = MAX(line_width, width);
	fprintf(stderr, "\r%-*s", line_width, text);
}

void progress_clear(void)
{
	if (line_width)
		fprintf(stderr, "\r%*s\r", line_width, "");
	line_width = 0;
}
