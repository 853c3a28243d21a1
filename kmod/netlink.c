// SPDX-License-Identifier: GPL-2.0-only
/* The generic netlink family of docs/protocol.md: permission checks and request parsing. */
#include <linux/log2.h>
#include <linux/module.h>
#include <linux/pid_namespace.h>
#include <linux/security.h>
#include <net/genetlink.h>

#include "compat.h"
#include "netlink.h"
#include "session.h"

static policy_range period_range = { 1, MEMHOP_MAX_PERIOD };
static policy_range rate_range = { 1, MEMHOP_MAX_RATE };
static policy_range budget_range = { 1, MEMHOP_MAX_BUDGET };
static policy_range ring_range = { MEMHOP_MIN_RING, MEMHOP_MAX_RING };

static const struct nla_policy event_policy[MEMHOP_A_EVENT_MAX + 1] = {
	[MEMHOP_A_EVENT_CONFIG]		= { .type = NLA_U64 },
	[MEMHOP_A_EVENT_CONFIG1]	= { .type = NLA_U64 },
	[MEMHOP_A_EVENT_COUNTERS]	= NLA_POLICY_MIN(NLA_U32, 1),
	[MEMHOP_A_EVENT_LATENCY_SHIFT]	= NLA_POLICY_MAX(NLA_U32, 48),
	[MEMHOP_A_EVENT_AUX]		= { .type = NLA_FLAG },
	[MEMHOP_A_EVENT_OPTIONAL]	= { .type = NLA_FLAG },
};

/* MEMHOP_CMD_TUNE accepts only the first three attributes. */
static const struct nla_policy request_policy[MEMHOP_A_CHARGE + 1] = {
	[MEMHOP_A_PERIOD]	= NLA_POLICY_FULL_RANGE(NLA_U32, &period_range),
	[MEMHOP_A_RATE]		= NLA_POLICY_FULL_RANGE(NLA_U32, &rate_range),
	[MEMHOP_A_BUDGET]	= NLA_POLICY_FULL_RANGE(NLA_U32, &budget_range),
	[MEMHOP_A_EVENT]	= NLA_POLICY_NESTED(event_policy),
	[MEMHOP_A_PID]		= NLA_POLICY_MIN(NLA_U32, 1),
	[MEMHOP_A_CPUS]		= NLA_POLICY_RANGE(NLA_BINARY, 1, MEMHOP_MAX_CPUS / 8),
	[MEMHOP_A_CGROUP]	= { .type = NLA_U64 },
	[MEMHOP_A_RING]		= NLA_POLICY_FULL_RANGE(NLA_U32, &ring_range),
	[MEMHOP_A_INTERRUPT]	= { .type = NLA_FLAG },
	[MEMHOP_A_KERNEL]	= { .type = NLA_FLAG },
	[MEMHOP_A_INHERIT]	= NLA_POLICY_MAX(NLA_U32, MEMHOP_INHERIT_NONE),
	[MEMHOP_A_ROWS]		= { .type = NLA_FLAG },
	[MEMHOP_A_MAPPINGS]	= { .type = NLA_FLAG },
	[MEMHOP_A_COALESCE]	= { .type = NLA_FLAG },
	[MEMHOP_A_CHARGE]	= NLA_POLICY_MAX(NLA_U32, MEMHOP_CHARGE_PROCESS),
};

static struct genl_family memhop_family;

/* Kernel counters bypass the permission checks of perf_event_open(), so they are repeated here. */
static int memhop_nl_check_capability(struct sk_buff *skb, struct genl_info *info)
{
	if (!netlink_capable(skb, CAP_PERFMON) && !netlink_capable(skb, CAP_SYS_ADMIN)) {
		GENL_SET_ERR_MSG(info, "sampling needs root or CAP_PERFMON");
		return -EPERM;
	}
	return 0;
}

/* Pids are those of the initial namespace, and would identify other processes in any other. */
static int memhop_nl_check_pid_access(struct sk_buff *skb, struct genl_info *info)
{
	int err = memhop_nl_check_capability(skb, info);

	if (err)
		return err;
	if (task_active_pid_ns(current) != &init_pid_ns) {
		GENL_SET_ERR_MSG(info, "sampling needs the host's pid namespace");
		return -EPERM;
	}
	return 0;
}

/* kptr_restrict is not exported, but %pK prints zeros if it applies to the caller. */
static bool memhop_nl_is_kptr_restricted(void)
{
	char text[2 * sizeof(void *) + 1];

	snprintf(text, sizeof(text), "%pK", &memhop_family);
	return strspn(text, "0") == strlen(text);
}

static u32 memhop_nl_get_u32(const struct nlattr *attr, u32 default_value)
{
	return attr ? nla_get_u32(attr) : default_value;
}

static int memhop_nl_parse_tuning(struct memhop_tuning *tuning, struct genl_info *info)
{
	tuning->period = memhop_nl_get_u32(info->attrs[MEMHOP_A_PERIOD], 0);
	tuning->rate = memhop_nl_get_u32(info->attrs[MEMHOP_A_RATE], 0);
	tuning->budget = memhop_nl_get_u32(info->attrs[MEMHOP_A_BUDGET], 0);
	if (tuning->period && tuning->rate) {
		NL_SET_ERR_MSG_ATTR(info->extack, info->attrs[MEMHOP_A_RATE],
				    "period and rate are mutually exclusive");
		return -EINVAL;
	}
	return 0;
}

static int memhop_nl_parse_event(struct memhop_sampling *sampling, const struct nlattr *nest,
				 struct netlink_ext_ack *extack)
{
	struct nlattr *attrs[MEMHOP_A_EVENT_MAX + 1];
	struct memhop_event_spec *spec;
	int err;

	err = nla_parse_nested(attrs, MEMHOP_A_EVENT_MAX, nest, event_policy, extack);
	if (err)
		return err;
	if (!attrs[MEMHOP_A_EVENT_CONFIG]) {
		NL_SET_ERR_MSG_ATTR(extack, nest, "an event needs a config attribute");
		return -EINVAL;
	}
	if (sampling->nr_events == MEMHOP_MAX_EVENTS) {
		NL_SET_ERR_MSG_ATTR(extack, nest, "too many events");
		return -E2BIG;
	}

	spec = &sampling->events[sampling->nr_events++];
	spec->config = nla_get_u64(attrs[MEMHOP_A_EVENT_CONFIG]);
	if (attrs[MEMHOP_A_EVENT_CONFIG1])
		spec->config1 = nla_get_u64(attrs[MEMHOP_A_EVENT_CONFIG1]);
	spec->counter_mask = memhop_nl_get_u32(attrs[MEMHOP_A_EVENT_COUNTERS], U32_MAX);
	spec->latency_shift = memhop_nl_get_u32(attrs[MEMHOP_A_EVENT_LATENCY_SHIFT], 0);
	if (attrs[MEMHOP_A_EVENT_LATENCY_SHIFT])
		spec->latency_mask = spec->latency_shift ? U16_MAX : U32_MAX;
	spec->aux = nla_get_flag(attrs[MEMHOP_A_EVENT_AUX]);
	spec->optional = nla_get_flag(attrs[MEMHOP_A_EVENT_OPTIONAL]);
	sampling->has_optional |= spec->optional;
	return 0;
}

static int memhop_nl_parse_cpus(struct cpumask *cpus, const struct nlattr *attr,
				struct netlink_ext_ack *extack)
{
	const u8 *bitmap = nla_data(attr);
	unsigned int cpu;

	cpumask_clear(cpus);
	for (cpu = 0; cpu < nla_len(attr) * 8U; cpu++) {
		if (!(bitmap[cpu / 8] & BIT(cpu % 8)))
			continue;
		if (cpu >= nr_cpu_ids || !cpu_possible(cpu)) {
			NL_SET_ERR_MSG_ATTR(extack, attr, "a selected CPU does not exist");
			return -ENODEV;
		}
		cpumask_set_cpu(cpu, cpus);
	}
	if (!cpumask_intersects(cpus, cpu_online_mask)) {
		NL_SET_ERR_MSG_ATTR(extack, attr, "none of the selected CPUs is online");
		return -ENODEV;
	}
	return 0;
}

static int memhop_nl_parse_start_attr(struct memhop_reader *reader, const struct nlattr *attr,
				      struct netlink_ext_ack *extack)
{
	switch (nla_type(attr)) {
	case MEMHOP_A_EVENT:
		return memhop_nl_parse_event(&reader->sampling, attr, extack);
	case MEMHOP_A_PID:
		return memhop_filter_add_pid(&reader->filter, nla_get_u32(attr), extack);
	case MEMHOP_A_INHERIT:
		reader->filter.inherit = nla_get_u32(attr);
		return 0;
	case MEMHOP_A_COALESCE:
		reader->stream.coalesces = true;
		return 0;
	case MEMHOP_A_CHARGE:
		reader->stream.charge = nla_get_u32(attr);
		return 0;
	case MEMHOP_A_CPUS:
		return memhop_nl_parse_cpus(reader->stream.cpus, attr, extack);
	case MEMHOP_A_CGROUP:
		return memhop_filter_set_cgroup(&reader->filter, nla_get_u64(attr), extack);
	case MEMHOP_A_RING:
		reader->stream.ring_size = nla_get_u32(attr) * MEMHOP_SLOT_SIZE;
		if (!is_power_of_2(reader->stream.ring_size)) {
			NL_SET_ERR_MSG_ATTR(extack, attr, "the ring size must be a power of two");
			return -EINVAL;
		}
		return 0;
	case MEMHOP_A_INTERRUPT:
		reader->sampling.force_interrupt = true;
		return 0;
	case MEMHOP_A_KERNEL:
		if (memhop_nl_is_kptr_restricted()) {
			NL_SET_ERR_MSG_ATTR(extack, attr,
					    "kernel.kptr_restrict hides the addresses that kernel mode would show");
			return -EPERM;
		}
		reader->sampling.include_kernel = true;
		return 0;
	default:
		return 0;
	}
}

static int memhop_nl_parse_start(struct memhop_reader *reader, struct genl_info *info)
{
	const struct memhop_sampling *sampling = &reader->sampling;
	const struct nlattr *attr;
	int remaining, err;
	unsigned int i;

	err = memhop_nl_parse_tuning(&reader->requested_tuning, info);
	if (err)
		return err;
	if (info->attrs[MEMHOP_A_MAPPINGS])
		reader->stream.encoding = MEMHOP_ENCODING_MAPPED_ROWS;
	else if (info->attrs[MEMHOP_A_ROWS])
		reader->stream.encoding = MEMHOP_ENCODING_ROWS;
	nlmsg_for_each_attr(attr, info->nlhdr, GENL_HDRLEN, remaining) {
		err = memhop_nl_parse_start_attr(reader, attr, info->extack);
		if (err)
			return err;
	}
	for (i = 0; i < sampling->nr_events; i++)
		if (!sampling->events[i].aux && !sampling->events[i].optional)
			return 0;
	GENL_SET_ERR_MSG(info, "a session needs an event that is neither auxiliary nor optional");
	return -EINVAL;
}

static int memhop_nl_start_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct memhop_reader *reader;
	int err;

	err = memhop_nl_check_pid_access(skb, info);
	if (err)
		return err;
	if (security_locked_down(LOCKDOWN_PERF)) {
		GENL_SET_ERR_MSG(info, "kernel lockdown forbids sampling");
		return -EPERM;
	}

	reader = memhop_reader_alloc();
	if (!reader) {
		GENL_SET_ERR_MSG(info, "no memory for a reader");
		return -ENOMEM;
	}
	reader->stream.family = &memhop_family;
	reader->stream.socket = NETLINK_CB(skb).sk;
	reader->portid = info->snd_portid;
	reader->pid = task_tgid_nr(current);
	err = memhop_nl_parse_start(reader, info);
	if (!err)
		err = memhop_session_join(reader, info->extack);
	if (err)
		memhop_reader_free(reader);
	return err;
}

static int memhop_nl_tune_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct memhop_tuning tuning;
	int err;

	err = memhop_nl_check_capability(skb, info);
	if (err)
		return err;
	err = memhop_nl_parse_tuning(&tuning, info);
	if (err)
		return err;
	return memhop_session_tune(&tuning, info->extack);
}

static int memhop_nl_stop_doit(struct sk_buff *skb, struct genl_info *info)
{
	int err;

	err = memhop_nl_check_capability(skb, info);
	if (err)
		return err;
	return memhop_session_leave(NETLINK_CB(skb).sk, info->extack);
}

static int memhop_nl_get_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct memhop_session_info session;
	struct sk_buff *reply;
	unsigned int i;
	void *header;
	int err;

	err = memhop_nl_check_pid_access(skb, info);
	if (err)
		return err;
	err = memhop_session_get_info(&session, info->extack);
	if (err)
		return err;
	reply = genlmsg_new((2 + session.nr_readers) * nla_total_size(sizeof(u32)), GFP_KERNEL);
	if (!reply) {
		GENL_SET_ERR_MSG(info, "no memory for the reply");
		return -ENOMEM;
	}

	header = genlmsg_put_reply(reply, info, &memhop_family, 0, MEMHOP_CMD_GET);
	if (session.tuning.period)
		__nla_put(reply, MEMHOP_A_PERIOD, sizeof(u32), &session.tuning.period);
	else
		__nla_put(reply, MEMHOP_A_RATE, sizeof(u32), &session.tuning.rate);
	__nla_put(reply, MEMHOP_A_BUDGET, sizeof(u32), &session.tuning.budget);
	for (i = 0; i < session.nr_readers; i++)
		__nla_put(reply, MEMHOP_A_PID, sizeof(u32), &session.pids[i]);
	genlmsg_end(reply, header);
	return genlmsg_reply(reply, info);
}

static const struct genl_ops memhop_nl_ops[] = {
	{
		.cmd = MEMHOP_CMD_START,
		.doit = memhop_nl_start_doit,
		.policy = request_policy,
		.maxattr = MEMHOP_A_CHARGE,
	}, {
		.cmd = MEMHOP_CMD_TUNE,
		.doit = memhop_nl_tune_doit,
		.policy = request_policy,
		.maxattr = MEMHOP_A_BUDGET,
	}, {
		.cmd = MEMHOP_CMD_STOP,
		.doit = memhop_nl_stop_doit,
	}, {
		.cmd = MEMHOP_CMD_GET,
		.doit = memhop_nl_get_doit,
	},
};

static struct genl_family memhop_family __ro_after_init = {
	.name = MEMHOP_FAMILY_NAME,
	.version = MEMHOP_FAMILY_VERSION,
	.module = THIS_MODULE,
	.ops = memhop_nl_ops,
	.n_ops = ARRAY_SIZE(memhop_nl_ops),
	.netnsok = true,
	.parallel_ops = true,	/* a slow start must not block other families */
};

int __init memhop_netlink_init(void)
{
	return genl_register_family(&memhop_family);
}

void memhop_netlink_exit(void)
{
	genl_unregister_family(&memhop_family);
}
