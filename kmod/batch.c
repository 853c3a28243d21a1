// SPDX-License-Identifier: GPL-2.0-only
/* The work that is done once for each batch: filtering, the task record and the statistics. */
#include <linux/ktime.h>
#include <asm/tsc.h>

#include "batch.h"
#include "rate.h"
#include "samples.h"

/* An older record gets this age, so that the time between two rows fits in 32 bits. */
#define MAX_AGE_NS	(4 * NSEC_PER_SEC)

/* An estimate of a drain's time outside the batch: the buffer's checks, and the accounting. */
#define UNTIMED_DRAIN_NS	300

/* The size is constant, so that the compiler compares two words and emits no call. */
static __always_inline bool memhop_is_same_comm(const char *comm, const char *other)
{
	return !__builtin_memcmp(comm, other, TASK_COMM_LEN);
}

/*
 * Writes a task record for the current task, unless it would equal the last one in @queue. Returns
 * false if the ring has no space for that record and one sample.
 */
static bool memhop_batch_emit_task(struct memhop_queue *queue, struct cgroup *cgroup)
{
	const struct task_struct *leader = current->group_leader;
	struct memhop_task *task = &queue->last_task;
	struct memhop_ring *ring = &queue->ring;

	BUILD_BUG_ON(sizeof(task->thread) != TASK_COMM_LEN);
	if (task->tid == (u32)current->pid && task->start_time == leader->start_time &&
	    task->cgroup == cgroup_id(cgroup) && memhop_is_same_comm(task->thread, current->comm) &&
	    memhop_is_same_comm(task->process, leader->comm))
		return true;
	if (!memhop_ring_has_space(ring, sizeof(*task) + MEMHOP_SLOT_SIZE))
		return false;

	task->type = MEMHOP_RECORD_TASK;
	task->size = sizeof(*task);
	task->cpu = queue->state.cpu;
	task->pid = current->tgid;
	task->tid = current->pid;
	task->start_time = leader->start_time;
	task->cgroup = cgroup_id(cgroup);
	memcpy(task->process, leader->comm, TASK_COMM_LEN);
	memcpy(task->thread, current->comm, TASK_COMM_LEN);
	memhop_ring_write(ring, task, sizeof(*task));
	return true;
}

/* Returns the batch's disposition in @queue. For MEMHOP_DELIVERED, emits the task record. */
static enum memhop_count memhop_batch_classify(struct memhop_cpu *cpu_ctx,
					       struct memhop_queue *queue, bool task_unknown)
{
	struct cgroup *cgroup;

	/* If an exited task or a kernel thread is current, a user-mode record was written late. */
	if (task_unknown || current->exit_state ||
	    (current->flags & PF_KTHREAD && !cpu_ctx->config->sampling.include_kernel))
		return MEMHOP_LOST_AMBIGUOUS;

	cgroup = rcu_dereference_sched(current->cgroups)->dfl_cgrp;
	if (!memhop_filter_matches_task(queue->filter, current, cgroup))
		return MEMHOP_FILTERED;
	/* If local DRAM loads were sampled and remote ones not, every ratio would be wrong. */
	if (cpu_ctx->state.slice == MEMHOP_SLICE_LOST)
		return MEMHOP_LOST_SLICE;
	return memhop_batch_emit_task(queue, cgroup) ? MEMHOP_DELIVERED : MEMHOP_LOST_RING;
}

static void memhop_batch_start_run(struct memhop_cpu *cpu_ctx, struct memhop_batch *batch)
{
	struct memhop_run_buffer *buffer = &cpu_ctx->run_buffer;

	buffer->run.time = batch->start_ns - batch->age_ns;
	batch->row = buffer->rows;
	batch->limit = buffer->rows + (batch->is_accepted ? MEMHOP_RUN_ROWS : 0);
}

/* The records belong to the current task, unless @task_unknown is set. */
void memhop_batch_begin(struct memhop_cpu *cpu_ctx, struct memhop_batch *batch, bool task_unknown)
{
	struct memhop_queue *queue;

	if (unlikely(cpu_ctx->deferred.nr_rows))
		memhop_batch_deliver_deferred(cpu_ctx);
	batch->start_ns = max(ktime_get_mono_fast_ns(), cpu_ctx->last_sample_ns);
	batch->start_tsc = rdtsc();
	batch->tsc_mult = cpu_ctx->config->tsc_mult;
	batch->age_ns = min_t(u64, batch->start_ns - cpu_ctx->last_sample_ns, MAX_AGE_NS);
	batch->nr_records = 0;
	batch->is_accepted = false;
	memhop_for_each_queue(queue, cpu_ctx) {
		queue->disposition = memhop_batch_classify(cpu_ctx, queue, task_unknown);
		batch->is_accepted |= queue->disposition == MEMHOP_DELIVERED;
	}
	cpu_ctx->run_buffer.run.perf_source = 0;
	memhop_batch_start_run(cpu_ctx, batch);
	if (batch->is_accepted)
		memhop_pagewalk_init_cache(&batch->walk_cache);
}

/* Writes the run with up to @nr_rows, after its mappings. Returns the number of rows that fit. */
static u32 memhop_batch_write_run(struct memhop_cpu *cpu_ctx, struct memhop_queue *queue,
				  const struct memhop_walk_cache *walk_cache, u32 nr_rows)
{
	struct memhop_run_buffer *buffer = &cpu_ctx->run_buffer;
	u32 size = sizeof(buffer->run) + nr_rows * sizeof(*buffer->rows);
	u32 space = memhop_ring_get_space(&queue->ring, size);

	if (unlikely(space < size)) {
		if (space < MEMHOP_SLOT_SIZE)
			return 0;
		nr_rows = (space - sizeof(buffer->run)) / sizeof(*buffer->rows);
		size = sizeof(buffer->run) + nr_rows * sizeof(*buffer->rows);
	}
	buffer->run.header = (struct memhop_header){
		.type = MEMHOP_RECORD_RUN,
		.size = sizeof(buffer->run),
		.tail_size = size - sizeof(buffer->run),
	};
	buffer->run.has_same_mappings =
		queue->mappings &&
		memhop_mappings_annotate(queue->mappings, &queue->ring, buffer->rows, nr_rows,
					 walk_cache, cpu_ctx->in_mm_probe);
	memhop_ring_write(&queue->ring, buffer, size);
	return nr_rows;
}

/* Publishes the run in each queue that accepts it, and counts the rows that do not fit as lost. */
static void memhop_batch_deliver_run(struct memhop_cpu *cpu_ctx,
				     const struct memhop_walk_cache *walk_cache, u32 nr_rows)
{
	struct memhop_queue *queue;
	u32 nr_written;

	memhop_for_each_queue(queue, cpu_ctx) {
		if (queue->disposition != MEMHOP_DELIVERED)
			continue;
		if (queue->encoding == MEMHOP_ENCODING_SAMPLES)
			nr_written = memhop_samples_write(&queue->ring, &queue->last_task,
							  &cpu_ctx->run_buffer, nr_rows);
		else
			nr_written = memhop_batch_write_run(cpu_ctx, queue, walk_cache, nr_rows);
		queue->state.counts[MEMHOP_DELIVERED] += nr_written;
		queue->state.counts[MEMHOP_LOST_RING] += nr_rows - nr_written;
		memhop_ring_publish(&queue->ring);
	}
}

static __always_inline void memhop_batch_end_run(struct memhop_cpu *cpu_ctx,
						 struct memhop_batch *batch, bool defer)
{
	u32 nr_rows = batch->row - cpu_ctx->run_buffer.rows;

	if (!nr_rows)
		return;
	batch->nr_records += nr_rows;
	cpu_ctx->last_sample_ns = batch->start_ns - batch->age_ns;
	if (defer) {
		cpu_ctx->deferred.nr_rows = nr_rows;
		cpu_ctx->deferred.has_page_tables = batch->walk_cache.pgd;
	} else {
		memhop_batch_deliver_run(cpu_ctx, &batch->walk_cache, nr_rows);
	}
}

/* In the NMI that deferred the run, so the task and its mappings are still the same. */
void memhop_batch_deliver_deferred(struct memhop_cpu *cpu_ctx)
{
	struct memhop_deferred_run *deferred = &cpu_ctx->deferred;
	struct memhop_walk_cache walk_cache;
	u64 start_tsc = rdtsc();

	memhop_pagewalk_init_cache(&walk_cache);
	if (!deferred->has_page_tables)
		walk_cache.pgd = NULL;
	memhop_batch_deliver_run(cpu_ctx, &walk_cache, deferred->nr_rows);
	deferred->nr_rows = 0;
	deferred->cost_ns = memhop_convert_cycles_to_ns(cpu_ctx, rdtsc() - start_tsc);
}

/*
 * @batch->row has reached @batch->limit. Publishes the full run, and returns the first row of the
 * next. If no queue accepts the samples, counts the next record instead and returns NULL.
 */
struct memhop_row *memhop_batch_restart_run(struct memhop_cpu *cpu_ctx, struct memhop_batch *batch)
{
	if (!batch->is_accepted) {
		batch->nr_records++;
		return NULL;
	}
	memhop_batch_end_run(cpu_ctx, batch, false);
	memhop_batch_start_run(cpu_ctx, batch);
	return batch->row;
}

/* @interrupted: each record cost an interrupt. */
void memhop_batch_end(struct memhop_cpu *cpu_ctx, struct memhop_batch *batch, bool interrupted)
{
	struct memhop_queue *queue;
	u64 software_ns;

	memhop_batch_end_run(cpu_ctx, batch, cpu_ctx->deferred.is_allowed);
	memhop_for_each_queue(queue, cpu_ctx)
		if (queue->disposition != MEMHOP_DELIVERED)
			queue->state.counts[queue->disposition] += batch->nr_records;

	software_ns = memhop_convert_cycles_to_ns(cpu_ctx, rdtsc() - batch->start_tsc) +
		      cpu_ctx->deferred.cost_ns;
	cpu_ctx->deferred.cost_ns = 0;
	if (interrupted)
		cpu_ctx->state.counts[MEMHOP_INTERRUPTED] += batch->nr_records;
	else
		software_ns += UNTIMED_DRAIN_NS;
	memhop_rate_add_cost(cpu_ctx, batch->nr_records, interrupted, software_ns);
	memhop_rate_adjust(cpu_ctx, batch->start_ns);
}
