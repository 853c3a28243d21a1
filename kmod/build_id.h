/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef MEMHOP_BUILD_ID_H
#define MEMHOP_BUILD_ID_H

#include "uapi/memhop.h"

unsigned int memhop_build_id_parse(const void *page, u8 id[MEMHOP_BUILD_ID_SIZE]);

#endif
