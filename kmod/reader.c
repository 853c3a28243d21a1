// SPDX-License-Identifier: GPL-2.0-only
/*
 * A reader's lifetime, and CPU hotplug. The first reader that is added to a CPU acquires its slice,
 * and the last one that is removed releases it.
 */
#include <linux/cpuhotplug.h>
#include <linux/slab.h>

#include "reader.h"
#include "slice.h"

static struct memhop_cpu __percpu *cpu_contexts;
static enum cpuhp_state hotplug_state;

/* This and memhop_reader_add_cpu() run on any CPU, while @cpu cannot go offline. */
static void memhop_reader_remove_cpu(struct memhop_reader *reader, unsigned int cpu)
{
	struct memhop_queue *queue = per_cpu_ptr(reader->stream.queues, cpu);
	struct memhop_cpu *cpu_ctx = queue->cpu_ctx;

	mutex_lock(&cpu_ctx->control_lock);
	/* Before the queue is unlinked, because this drains the last records. */
	if (cpu_ctx->queues == queue && !queue->next)
		memhop_slice_release(cpu_ctx);
	if (queue->linked)
		memhop_queue_unlink(queue);
	mutex_unlock(&cpu_ctx->control_lock);
}

/* @args is NULL if @cpu has come online after the reader started. */
static int memhop_reader_add_cpu(struct memhop_reader *reader, unsigned int cpu,
				 struct memhop_start_args *args)
{
	const struct memhop_stream *stream = &reader->stream;
	struct memhop_queue *queue = per_cpu_ptr(stream->queues, cpu);
	struct memhop_cpu *cpu_ctx = queue->cpu_ctx;
	int err;

	err = memhop_queue_alloc_buffers(queue, stream->ring_size, stream->encoding,
					 args ? args->extack : NULL);
	mutex_lock(&cpu_ctx->control_lock);
	if (!err)
		memhop_queue_link(queue);
	if (!err && !cpu_ctx->nr_counters) {
		err = memhop_slice_acquire(cpu_ctx, args);
		if (err)
			memhop_queue_unlink(queue);
	}
	if (err)
		queue->state.counts[MEMHOP_SLICE_LOSSES]++;
	mutex_unlock(&cpu_ctx->control_lock);
	return err;
}

/* Always returns 0, since a failure must not prevent @cpu from coming online. */
static int memhop_reader_handle_cpu_online(unsigned int cpu, struct hlist_node *node)
{
	struct memhop_reader *reader = container_of(node, struct memhop_reader, hotplug_node);
	int err;

	if (!reader->hotplug_enabled || !cpumask_test_cpu(cpu, reader->stream.cpus))
		return 0;
	err = memhop_reader_add_cpu(reader, cpu, NULL);
	if (err)
		pr_warn("CPU %u cannot be sampled: %pe\n", cpu, ERR_PTR(err));
	memhop_stream_wake(&reader->stream);
	return 0;
}

static int memhop_reader_handle_cpu_offline(unsigned int cpu, struct hlist_node *node)
{
	memhop_reader_remove_cpu(container_of(node, struct memhop_reader, hotplug_node), cpu);
	return 0;
}

static int memhop_reader_add_online_cpus(struct memhop_reader *reader,
					 struct netlink_ext_ack *extack)
{
	struct memhop_start_args args = { .extack = extack, .cpus = reader->stream.cpus };
	unsigned int cpu;
	int err = 0;

	cpus_read_lock();
	for_each_cpu_and(cpu, reader->stream.cpus, cpu_online_mask) {
		err = memhop_reader_add_cpu(reader, cpu, &args);
		if (err)
			break;
	}
	reader->hotplug_enabled = !err;
	cpus_read_unlock();
	return err;
}

/* Start and stop bypass the hotplug callbacks, which would wait for a thread on every CPU. */
int memhop_reader_start(struct memhop_reader *reader, struct netlink_ext_ack *extack)
{
	int err;

	err = memhop_stream_open(&reader->stream, extack);
	if (err)
		return err;
	err = cpuhp_state_add_instance_nocalls(hotplug_state, &reader->hotplug_node);
	if (err) {
		memhop_stream_close(&reader->stream, 0);
		return err;
	}

	err = memhop_reader_add_online_cpus(reader, extack);
	if (err)
		memhop_reader_stop(reader, 0);
	else
		memhop_stream_start(&reader->stream);
	return err;
}

void memhop_reader_stop(struct memhop_reader *reader, u32 reason)
{
	unsigned int cpu;

	memhop_stream_charge_cpu_time(&reader->stream);
	cpus_read_lock();
	reader->hotplug_enabled = false;
	for_each_cpu_and(cpu, reader->stream.cpus, cpu_online_mask)
		memhop_reader_remove_cpu(reader, cpu);
	cpus_read_unlock();
	cpuhp_state_remove_instance_nocalls(hotplug_state, &reader->hotplug_node);
	memhop_stream_close(&reader->stream, reason);
}

struct memhop_reader *memhop_reader_alloc(void)
{
	struct memhop_reader *reader = kzalloc(sizeof(*reader), GFP_KERNEL);
	struct memhop_stream *stream;
	unsigned int cpu;

	if (!reader)
		return NULL;
	stream = &reader->stream;
	stream->queues = alloc_percpu(struct memhop_queue);
	if (!stream->queues || !alloc_cpumask_var(&stream->cpus, GFP_KERNEL) ||
	    !alloc_cpumask_var(&stream->thread_affinity, GFP_KERNEL)) {
		memhop_reader_free(reader);
		return NULL;
	}

	cpumask_copy(stream->cpus, cpu_possible_mask);
	stream->ring_size = MEMHOP_DEFAULT_RING * MEMHOP_SLOT_SIZE;
	for_each_possible_cpu(cpu)
		memhop_queue_init(per_cpu_ptr(stream->queues, cpu), per_cpu_ptr(cpu_contexts, cpu),
				  &reader->filter);
	return reader;
}

void memhop_reader_free(struct memhop_reader *reader)
{
	memhop_filter_free(&reader->filter);
	free_cpumask_var(reader->stream.cpus);
	free_cpumask_var(reader->stream.thread_affinity);
	free_percpu(reader->stream.queues);
	kfree(reader);
}

int __init memhop_readers_init(struct memhop_cpu __percpu *contexts)
{
	int state = cpuhp_setup_state_multi(CPUHP_AP_ONLINE_DYN, "memhop:online",
					    memhop_reader_handle_cpu_online,
					    memhop_reader_handle_cpu_offline);

	if (state < 0)
		return state;
	memhop_mappings_init();
	hotplug_state = state;
	cpu_contexts = contexts;
	return 0;
}

void memhop_readers_exit(void)
{
	cpuhp_remove_multi_state(hotplug_state);
}
