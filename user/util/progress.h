/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A line of progress on standard error, for runs of over a second. Call from one thread only. */
#ifndef MEMHOP_UTIL_PROGRESS_H
#define MEMHOP_UTIL_PROGRESS_H

#include "util/util.h"

/* Until this call nothing is shown, nor afterwards unless standard error is a terminal. */
void progress_enable(void);

/* With a @total of 0, which means unknown, @completed is shown as megabytes. */
void progress_update(const char *activity, uint64_t completed, uint64_t total);

/* Erases the line. Call before any other output. */
void progress_clear(void);

#endif
