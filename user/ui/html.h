/* SPDX-License-Identifier: GPL-2.0-only */
/* The report as one self-contained HTML page. */
#ifndef MEMHOP_UI_HTML_H
#define MEMHOP_UI_HTML_H

#include <stdio.h>

#include "analysis/summary.h"

/* The first bytes of every report. */
#define HTML_REPORT_SIGNATURE "<!doctype html>\n<!-- memhop report -->\n"

/* @first_pass is unread, and @factory opens the same file. A @row_limit of 0 means all rows. */
int html_write_report(FILE *file, struct resolver *first_pass, struct resolver_factory *factory,
		      enum sort_order sort, size_t row_limit);

#endif
