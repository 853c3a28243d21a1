// SPDX-License-Identifier: GPL-2.0-only
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "sideband/worker.h"

struct worker {
	sem_t requested, finished;
	atomic_ulong job_count;		/* a request that does not increment it ends the thread */
	void (*run_job)(void *job);
	max_align_t job[];
};

static void *run_thread(void *argument)
{
	struct worker *worker = argument;

	for (unsigned long finished_count = 0;; finished_count++) {
		while (sem_wait(&worker->requested))
			;
		if (worker->job_count == finished_count)
			break;
		worker->run_job(worker->job);
		sem_post(&worker->finished);
	}
	free(worker);
	return NULL;
}

struct worker *worker_create(void (*run_job)(void *job), size_t job_size)
{
	struct worker *worker = alloc_zeroed(1, sizeof(*worker) + job_size);
	pthread_t thread;
	int error;

	if (!worker)
		return NULL;
	sem_init(&worker->requested, 0, 0);
	sem_init(&worker->finished, 0, 0);
	worker->run_job = run_job;
	error = pthread_create(&thread, NULL, run_thread, worker);
	if (error) {
		store_error(error, "cannot create a thread: %s", strerror(error));
		free(worker);
		return NULL;
	}
	pthread_detach(thread);
	return worker;
}

void *worker_get_job(struct worker *worker)
{
	return worker->job;
}

bool worker_run_job(struct worker *worker, uint64_t timeout_ns)
{
	uint64_t deadline_ns = now_ns() + timeout_ns;
	const struct timespec deadline = {
		(time_t)(deadline_ns / NS_PER_SECOND), (long)(deadline_ns % NS_PER_SECOND),
	};

	worker->job_count++;
	sem_post(&worker->requested);
	while (sem_clockwait(&worker->finished, CLOCK_MONOTONIC, &deadline))
		if (errno != EINTR)
			return false;
	return true;
}

bool worker_poll_job(struct worker *worker)
{
	return !sem_trywait(&worker->finished);
}

void worker_destroy(struct worker *worker)
{
	if (worker)
		sem_post(&worker->requested);
}
