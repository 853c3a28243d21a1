// SPDX-License-Identifier: LGPL-2.1-or-later
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "util/thread-pool.h"

/* A batch is about 100 us of work, and waking a thread on an idle CPU can take as long. */
#define SPIN_NS (100 * 1000ULL)

/* A condition variable that one thread at a time polls briefly before it blocks. */
struct pool_event {
	pthread_cond_t condition;
	atomic_uint sequence;
	bool has_spinner;
};

struct pool_loop {
	pool_loop_fn body;
	void *context;
	size_t first, end;	/* the indexes that have not started */
	size_t running_count;
	bool has_failed;
	int error_code;
	char error_message[1024];
};

struct thread_pool {
	pthread_mutex_t lock;	/* of the members below, and of the tasks' state and next */
	struct pool_event work_added, work_finished;
	struct pool_task *queue;
	struct pool_loop *loop;
	unsigned int jobs, thread_count, last_job;
	bool is_started, is_closing;
	pthread_t threads[MAX_JOBS];
};

/* Not sched_yield(), which on a busy machine gives up a whole time slice at every batch. */
static void relax_cpu(void)
{
#ifdef __x86_64__
	__builtin_ia32_pause();
#endif
}

/* Releases the lock meanwhile. Can return spuriously. */
static void wait_for_event(struct thread_pool *pool, struct pool_event *event)
{
	unsigned int sequence = event->sequence;

	if (!event->has_spinner) {
		uint64_t deadline_ns = now_ns() + SPIN_NS;

		event->has_spinner = true;
		pthread_mutex_unlock(&pool->lock);
		while (event->sequence == sequence && now_ns() < deadline_ns)
			relax_cpu();
		pthread_mutex_lock(&pool->lock);
		event->has_spinner = false;
	}
	if (event->sequence == sequence)
		pthread_cond_wait(&event->condition, &pool->lock);
}

static void broadcast_event(struct pool_event *event)
{
	event->sequence++;
	pthread_cond_broadcast(&event->condition);
}

/* Wakes one thread. */
static void signal_event(struct pool_event *event)
{
	event->sequence++;
	if (!event->has_spinner)
		pthread_cond_signal(&event->condition);
}

static bool has_pending_index(const struct thread_pool *pool)
{
	return pool->loop && pool->loop->first < pool->loop->end;
}

/* Each thread that starts work wakes the next, so that the owner makes one system call. */
static void unlock_for_work(struct thread_pool *pool)
{
	if (pool->queue || has_pending_index(pool))
		signal_event(&pool->work_added);
	pthread_mutex_unlock(&pool->lock);
}

/* @link points to the task in the queue. */
static void run_task(struct thread_pool *pool, struct pool_task **link)
{
	struct pool_task *task = *link;

	*link = task->next;
	task->state = TASK_RUNNING;
	unlock_for_work(pool);
	task->run(task);
	pthread_mutex_lock(&pool->lock);
	task->state = TASK_IDLE;
	broadcast_event(&pool->work_finished);
}

static void run_loop_index(struct thread_pool *pool, unsigned int job)
{
	struct pool_loop *loop = pool->loop;
	size_t index = job ? --loop->end : loop->first++;
	int result;

	loop->running_count++;
	unlock_for_work(pool);
	result = loop->body(loop->context, index, job);
	pthread_mutex_lock(&pool->lock);
	if (result && !loop->has_failed) {
		loop->has_failed = true;
		loop->end = loop->first;
		loop->error_code = get_error_code();
		snprintf(loop->error_message, sizeof(loop->error_message), "%s",
			 get_error_message());
	}
	if (!--loop->running_count)
		broadcast_event(&pool->work_finished);
}

static void *run_worker(void *context)
{
	struct thread_pool *pool = context;
	unsigned int job;

	pthread_mutex_lock(&pool->lock);
	job = ++pool->last_job;
	while (!pool->is_closing) {
		if (pool->queue)
			run_task(pool, &pool->queue);
		else if (has_pending_index(pool))
			run_loop_index(pool, job);
		else
			wait_for_event(pool, &pool->work_added);
	}
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

/* If a thread cannot be created, the others do its share. */
static void start_workers(struct thread_pool *pool)
{
	sigset_t all_signals, old_signals;

	if (pool->is_started)
		return;
	pool->is_started = true;
	sigfillset(&all_signals);
	pthread_sigmask(SIG_SETMASK, &all_signals, &old_signals);
	while (pool->thread_count + 1 < pool->jobs &&
	       !pthread_create(&pool->threads[pool->thread_count], NULL, run_worker, pool))
		pool->thread_count++;
	pthread_sigmask(SIG_SETMASK, &old_signals, NULL);
}

struct thread_pool *thread_pool_open(unsigned int jobs)
{
	struct thread_pool *pool = alloc_zeroed(1, sizeof(*pool));

	if (pool)
		*pool = (struct thread_pool){
			.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
			.work_added.condition = PTHREAD_COND_INITIALIZER,
			.work_finished.condition = PTHREAD_COND_INITIALIZER,
			.jobs = MIN(jobs, MAX_JOBS),
		};
	return pool;
}

void thread_pool_close(struct thread_pool *pool)
{
	if (!pool)
		return;
	pthread_mutex_lock(&pool->lock);
	pool->is_closing = true;
	broadcast_event(&pool->work_added);
	pthread_mutex_unlock(&pool->lock);
	for (unsigned int i = 0; i < pool->thread_count; i++)
		pthread_join(pool->threads[i], NULL);
	free(pool);
}

unsigned int thread_pool_get_jobs(const struct thread_pool *pool)
{
	return pool ? pool->jobs : 1;
}

void thread_pool_submit(struct thread_pool *pool, struct pool_task *task)
{
	struct pool_task **link;

	if (!pool) {
		task->run(task);
		return;
	}
	pthread_mutex_lock(&pool->lock);
	start_workers(pool);
	for (link = &pool->queue; *link;)
		link = &(*link)->next;
	*link = task;
	task->next = NULL;
	task->state = TASK_QUEUED;
	unlock_for_work(pool);
}

/* Runs @awaited if it is queued, or else a short task, or else waits for another thread. */
static void help_or_wait(struct thread_pool *pool, const struct pool_task *awaited)
{
	bool is_queued = awaited && awaited->state == TASK_QUEUED;
	struct pool_task **link = &pool->queue;

	while (*link && (is_queued ? *link != awaited : (*link)->is_long))
		link = &(*link)->next;
	if (*link)
		run_task(pool, link);
	else
		wait_for_event(pool, &pool->work_finished);
}

void thread_pool_wait(struct thread_pool *pool, struct pool_task *task)
{
	if (!pool)
		return;
	pthread_mutex_lock(&pool->lock);
	while (task->state != TASK_IDLE)
		help_or_wait(pool, task);
	pthread_mutex_unlock(&pool->lock);
}

int thread_pool_run_loop(struct thread_pool *pool, size_t count, pool_loop_fn body, void *context)
{
	struct pool_loop loop = { .body = body, .context = context, .end = count };

	if (!pool || count < 2) {
		for (size_t index = 0; index < count; index++)
			if (body(context, index, 0))
				return -1;
		return 0;
	}
	pthread_mutex_lock(&pool->lock);
	start_workers(pool);
	pool->loop = &loop;
	while (has_pending_index(pool))
		run_loop_index(pool, 0);
	while (loop.running_count)
		help_or_wait(pool, NULL);
	pool->loop = NULL;
	pthread_mutex_unlock(&pool->lock);
	return loop.has_failed ? set_error(loop.error_code, "%s", loop.error_message) : 0;
}
