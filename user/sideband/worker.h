/* SPDX-License-Identifier: GPL-2.0-only */
/* A thread for system calls that may never return, so that their caller can time out. */
#ifndef MEMHOP_SIDEBAND_WORKER_H
#define MEMHOP_SIDEBAND_WORKER_H

#include "util/util.h"

struct worker;

/* @run_job may access only its job, a buffer of @job_size bytes. Returns NULL on error. */
struct worker *worker_create(void (*run_job)(void *job), size_t job_size);

/* The caller may access the job unless it is running. */
void *worker_get_job(struct worker *worker);

/* Runs the job once. Returns false if it is still running after @timeout_ns. */
bool worker_run_job(struct worker *worker, uint64_t timeout_ns);

/* After a timeout, returns true once when the job has finished. */
bool worker_poll_job(struct worker *worker);

/* Does not wait for a running job. @worker may be NULL. */
void worker_destroy(struct worker *worker);

#endif
