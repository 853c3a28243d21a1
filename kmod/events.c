// SPDX-License-Identifier: GPL-2.0-only
/*
 * The perf events of one CPU's slice. They are pinned, so perf reserves and programs the counters,
 * applies the errata and maps the debug store.
 */
#include <linux/netlink.h>

#include "events.h"
#include "pebs_record.h"
#include "rate.h"
#include "sampler.h"

static struct perf_event_attr memhop_events_make_attr(const struct memhop_cpu *cpu_ctx,
						      const struct memhop_event_spec *spec)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_RAW,
		.size = sizeof(struct perf_event_attr),
		.config = spec->config,
		.config1 = spec->config1,
		.pinned = 1,
		.disabled = 1,
		.exclude_kernel = !cpu_ctx->config->sampling.include_kernel,
		.exclude_hv = 1,
		.exclude_guest = 1,
	};
}

static struct perf_event *memhop_events_open_event(struct memhop_cpu *cpu_ctx,
						   struct perf_event_attr *attr)
{
	return perf_event_create_kernel_counter(attr, cpu_ctx->state.cpu, NULL,
						cpu_ctx->sampler->handle_overflow, cpu_ctx);
}

static struct perf_event *memhop_events_create_event(struct memhop_cpu *cpu_ctx,
						     const struct memhop_event_spec *spec)
{
	struct perf_event_attr attr = memhop_events_make_attr(cpu_ctx, spec);
	struct perf_event *event;

	if (spec->aux)
		return memhop_events_open_event(cpu_ctx, &attr);

	attr.sample_period = memhop_rate_get_countdown(cpu_ctx->state.period);
	attr.precise_ip = memhop_pebs_get_precise_ip(cpu_ctx);
	attr.wakeup_events = cpu_ctx->sampler->wakeup_events;
	/*
	 * PERF_SAMPLE_RAW prevents large PEBS, for which perf would stop the PMU at every context
	 * switch and discard memhop's records.
	 */
	attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_RAW |
			   cpu_ctx->sampler->sample_type;
	event = memhop_events_open_event(cpu_ctx, &attr);

	/* Some CPUs report the data source only to an event group, which kernel counters lack. */
	if (PTR_ERR(event) == -ENODATA && attr.sample_type & PERF_SAMPLE_DATA_SRC) {
		attr.sample_type &= ~PERF_SAMPLE_DATA_SRC;
		event = memhop_events_open_event(cpu_ctx, &attr);
	}
	return event;
}

/*
 * When a CPU comes online, perf resets the size of its adaptive records but not their layout. If
 * the next event has that same layout, perf misreads its records and warns. Briefly enabling an
 * event with the basic layout makes size and layout consistent, with the values that hotplug sets.
 */
void memhop_events_reset_layout(struct memhop_cpu *cpu_ctx)
{
	const struct memhop_event_spec *spec = cpu_ctx->config->sampling.events;
	struct perf_event_attr attr;
	struct perf_event *event;

	if (!memhop_pebs_is_adaptive(cpu_ctx))
		return;
	while (spec->aux || spec->optional)
		spec++;
	attr = memhop_events_make_attr(cpu_ctx, spec);
	attr.disabled = 0;
	attr.precise_ip = 2;
	attr.sample_period = MEMHOP_MAX_PERIOD;
	attr.wakeup_events = 1;
	event = memhop_events_open_event(cpu_ctx, &attr);
	if (!IS_ERR(event))
		perf_event_release_kernel(event);
}

/* Calls @function for each auxiliary event if @aux is set, or else for each sampling event. */
static void memhop_events_apply_function(struct memhop_cpu *cpu_ctx, bool aux,
					 void (*function)(struct perf_event *))
{
	struct memhop_counter *counter;

	memhop_for_each_counter(counter, cpu_ctx)
		if (counter->spec->aux == aux)
			function(counter->event);
}

/* Samples are valid only while the auxiliary events run, so those start first and stop last. */
void memhop_events_enable(struct memhop_cpu *cpu_ctx)
{
	memhop_events_apply_function(cpu_ctx, true, perf_event_enable);
	memhop_events_apply_function(cpu_ctx, false, perf_event_enable);
}

/* perf stops the PMU for this, so the write_msr probe drains and restores perf's threshold. */
void memhop_events_disable(struct memhop_cpu *cpu_ctx)
{
	memhop_events_apply_function(cpu_ctx, false, perf_event_disable);
	memhop_events_apply_function(cpu_ctx, true, perf_event_disable);
}

static void memhop_events_set_create_error(struct netlink_ext_ack *extack, int err, u32 period)
{
	if (err == -ENOENT)
		NL_SET_ERR_MSG(extack, "the kernel has no PMU for these events");
	else if (err == -ENOMEM)
		NL_SET_ERR_MSG(extack, "no memory for a perf event");
	else if (err == -EOPNOTSUPP)
		NL_SET_ERR_MSG(extack, "PEBS is unavailable, or perf cannot allocate its buffers");
	else if (err == -EINVAL && period < 32)
		NL_SET_ERR_MSG(extack,
			       "perf rejected the event; some CPUs support no period under 32");
	else
		NL_SET_ERR_MSG(extack, "perf rejected the event");
}

int memhop_events_create(struct memhop_cpu *cpu_ctx, struct netlink_ext_ack *extack)
{
	const struct memhop_sampling *sampling = &cpu_ctx->config->sampling;
	bool reads_raw_records = cpu_ctx->sampler->reads_raw_records;
	unsigned int i;

	for (i = 0; i < sampling->nr_events; i++) {
		const struct memhop_event_spec *spec = &sampling->events[i];
		struct perf_event *event = memhop_events_create_event(cpu_ctx, spec);
		struct memhop_counter *counter = &cpu_ctx->counters[i];
		int err = PTR_ERR_OR_ZERO(event);

		if (err) {
			memhop_events_set_create_error(extack, err, cpu_ctx->state.period);
			return err;
		}
		counter->event = event;
		counter->spec = spec;
		counter->row_tail[offsetof(struct memhop_row, event) - MEMHOP_ROW_TAIL] = i;
		counter->latency_mask = spec->latency_mask;
		counter->latency_shift = reads_raw_records ? spec->latency_shift : 0;
		if (spec->config1 && !memhop_perf_uses_extra_reg(event)) {
			NL_SET_ERR_MSG(extack,
				       "this kernel would ignore the latency threshold on this CPU; use a newer one");
			return -EOPNOTSUPP;
		}
	}
	return 0;
}

void memhop_events_release(struct memhop_cpu *cpu_ctx)
{
	unsigned int i;

	for (i = 0; i < MEMHOP_MAX_EVENTS; i++) {
		struct memhop_counter *counter = &cpu_ctx->counters[i];

		if (counter->event)
			perf_event_release_kernel(counter->event);
		counter->event = NULL;
		counter->status_bit = 0;
	}
}
