/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the file of a running process's mapping, and reads its build ID. */
#ifndef MEMHOP_SIDEBAND_FILE_IDENTIFIER_H
#define MEMHOP_SIDEBAND_FILE_IDENTIFIER_H

#include <limits.h>
#include <sys/stat.h>

#include "core/sideband.h"
#include "sideband/worker.h"
#include "util/hashmap.h"

#define PROC_PATH_SIZE	(2UL * PATH_MAX)

struct file_identifier {
	struct worker *worker;		/* NULL until it is needed */
	struct hashmap hung_workers;	/* by the device that has not responded */
	struct hashmap foreign;		/* of containers' files, for after the process exits */
};

void file_identifier_init(struct file_identifier *identifier);
void file_identifier_free(struct file_identifier *identifier);

/*
 * Sets the id and the flags of @mapping from its file, if that is accessible and responds.
 * @has_recorder_root: the process is known to have the recorder's root directory.
 */
int file_identifier_identify(struct file_identifier *identifier, struct sideband_record *mapping,
			     bool has_recorder_root);

/* Copies what file_identifier_identify() sets. */
void copy_file_identity(struct sideband_record *mapping, const struct sideband_record *identity);

/* Sets @path and @status to those of the mapped file. Returns MAPS_FOREIGN, 0, or -1 if absent. */
int locate_mapped_file(uint32_t pid, const struct sideband_record *mapping, bool has_recorder_root,
		       char path[PROC_PATH_SIZE], struct stat *status);

#endif
