// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "cli/command.h"
#include "cli/event-options.h"
#include "live/live.h"
#include "output/escape.h"

static struct tuning tuning;

static const struct option_spec option_table[] = {
	OPTS_TUNING(&tuning),
	OPT_END
};

static int run_tune(int argc, char **argv)
{
	if (argc || !(tuning.period || tuning.rate || tuning.budget)) {
		print_diagnostic("tune takes only --rate, --period or --budget");
		return EXIT_USAGE;
	}
	return live_tune(&tuning) ? report_last_error(EXIT_FAILURE) : EXIT_SUCCESS;
}

const struct command tune_command = {
	.name = "tune",
	.purpose = "change the rate, period or budget of the running session",
	.synopsis = { "OPTION..." },
	.description = "Changes the running session. A setting that is not given is unchanged.",
	.option_table = option_table,
	.run = run_tune,
};
