/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Worker threads for one owner thread, which opens the pool and starts its loops. It runs pending
 * work while it waits, so nothing depends on a worker, and a NULL pool runs everything inline.
 */
#ifndef MEMHOP_UTIL_THREAD_POOL_H
#define MEMHOP_UTIL_THREAD_POOL_H

#include "util/util.h"

#define MAX_JOBS 64

struct thread_pool;

/* Embed it in the task's state, zeroed. It can be submitted again after a wait. */
struct pool_task {
	void (*run)(struct pool_task *task);
	bool is_long;		/* the owner does not start it while it waits for something else */

	enum { TASK_IDLE, TASK_QUEUED, TASK_RUNNING } state;
	struct pool_task *next;
};

/* @job is below thread_pool_get_jobs(), and unique among concurrent calls. The owner's is 0. */
typedef int (*pool_loop_fn)(void *context, size_t index, unsigned int job);

/* @jobs includes the owner. The workers start with the first work, and block all signals. */
struct thread_pool *thread_pool_open(unsigned int jobs);

/* Every submitted task must have been waited for. */
void thread_pool_close(struct thread_pool *pool);
unsigned int thread_pool_get_jobs(const struct thread_pool *pool);

/* Tasks start in the order of submission. */
void thread_pool_submit(struct thread_pool *pool, struct pool_task *task);

/* Returns when @task has run, or at once if it was not submitted. */
void thread_pool_wait(struct thread_pool *pool, struct pool_task *task);

/*
 * Calls @body for each index below @count, and returns -1 with the error of a call that failed.
 * The owner takes the lowest indexes and the workers the highest, so that repeated loops tend to
 * keep each index on one CPU. @body may submit and wait for tasks, but not start another loop.
 */
int thread_pool_run_loop(struct thread_pool *pool, size_t count, pool_loop_fn body, void *context);

#endif
