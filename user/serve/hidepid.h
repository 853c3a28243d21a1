/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef MEMHOP_SERVE_HIDEPID_H
#define MEMHOP_SERVE_HIDEPID_H

#include <stdbool.h>

/* Whether the host's /proc hides the processes of other users. True also if that is unknown. */
bool host_hides_processes(void);

#endif
