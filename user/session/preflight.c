// SPDX-License-Identifier: GPL-2.0-only
#include <linux/capability.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "core/topology.h"
#include "cpu/unsupported.h"
#include "live/netlink.h"
#include "session/preflight.h"
#include "sideband/procfs.h"
#include "util/procfs.h"

#define HYBRID_PMU_PATH	PMU_PATH "_core"

/* Returns 0, the result of a check that has passed. */
PRINTF(2) static int set_detail(struct preflight *preflight, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(preflight->detail, sizeof(preflight->detail), format, arguments);
	va_end(arguments);
	return 0;
}

void preflight_init(struct preflight *preflight)
{
	read_cpuid_info(&preflight->cpu);
	preflight->gen = generation_find(&preflight->cpu);
}

int check_pmu(struct preflight *preflight)
{
	if (!access(PMU_PATH, F_OK) || !access(HYBRID_PMU_PATH, F_OK))
		return set_detail(preflight, "present");
	if (preflight->cpu.hypervisor)
		return set_error(ENODEV,
				 "no PMU: this is a guest of %s, which does not expose one; run memhop on the host or on bare metal",
				 preflight->cpu.hypervisor);
	return set_error(ENODEV,
			 "no PMU: the kernel found none; see 'Performance Events' in dmesg, and the firmware's settings");
}

int check_pebs(struct preflight *preflight)
{
	long max_precise = read_number_file(-1, PMU_PATH "/caps/max_precise");

	if (max_precise < 0)
		max_precise = read_number_file(0, HYBRID_PMU_PATH "/caps/max_precise");
	if (max_precise > 0)
		return set_detail(preflight, "present");
	if (preflight->cpu.hypervisor)
		return set_error(EOPNOTSUPP,
				 "no PEBS: %s gives this guest counters without it; run memhop on the host or on bare metal",
				 preflight->cpu.hypervisor);
	return set_error(EOPNOTSUPP,
			 "no PEBS: the kernel has turned it off or the CPU has none; see dmesg, and update the microcode");
}

int check_cpu(struct preflight *preflight)
{
	if (preflight->gen)
		return set_detail(preflight, "%s", preflight->gen->name);
	return report_unsupported_cpu(&preflight->cpu);
}

int check_nodes(struct preflight *preflight)
{
	int node_count = topology_count_memory_nodes();

	if (node_count > 1)
		return set_detail(preflight, "%d with memory", node_count);
	return set_error(ENODEV,
			 "one node only, so no load can be remote; on several sockets, turn off node interleaving in the firmware and remove numa=off");
}

static bool has_capability(unsigned int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	syscall(SYS_capget, &header, sets);
	return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

int check_privilege(struct preflight *preflight)
{
	if (has_capability(CAP_PERFMON) || has_capability(CAP_SYS_ADMIN))
		return set_detail(preflight, "sufficient");
	return set_error(EPERM,
			 "no privilege: samples show other users' addresses; run as root or with CAP_PERFMON");
}

/* Stores the first line of modprobe's output in @message. */
static int run_modprobe(char *message, int size)
{
	/* A fixed path and no environment, since memhop may have been given capabilities. */
	FILE *output = popen("/usr/bin/env -i /sbin/modprobe " MEMHOP_FAMILY_NAME " 2>&1", "re");

	if (!output)
		return -1;
	if (fgets(message, size, output))
		message[strcspn(message, "\n")] = '\0';
	return pclose(output);
}

int check_module(struct preflight *preflight)
{
	static struct netlink link;
	char message[256] = "";
	const char *reason;

	if (!netlink_open(&link)) {
		netlink_close(&link);
		return set_detail(preflight, "loaded");
	}
	if (get_error_code() != ENOENT)
		return -1;
	if (!run_modprobe(message, sizeof(message)))
		return set_detail(preflight, "loaded with modprobe");

	if (!strstr(message, "could not insert"))
		return set_error(ENOENT,
				 "module missing: memhop.ko is neither loaded nor installed for this kernel; install its headers, and then memhop-dkms or 'make install'");
	reason = strrchr(message, ':') + 1;
	if (strstr(reason, "not permitted") && geteuid())
		return set_error(EPERM,
				 "module not loaded, and only root can load it; run 'sudo modprobe memhop'");
	if (strstr(reason, "Key") || strstr(reason, "key") || strstr(reason, "not permitted"))
		return set_error(EKEYREJECTED,
				 "module rejected:%s; sign it for Secure Boot, and check kernel.modules_disabled",
				 reason);
	return set_error(ENOEXEC,
			 "module rejected:%s; build it against the running kernel's headers, and see dmesg",
			 reason);
}

const char *describe_session_owner(void)
{
	static char text[160];
	struct session_info info;
	char command[96];

	if (live_get_session_info(&info) || !info.nr_readers)
		return NULL;
	proc_read_command_line(info.reader_pids[0], command, sizeof(command));
	snprintf(text, sizeof(text), *command ? "pid %u (%s)" : "pid %u%s", info.reader_pids[0],
		 command);
	return text;
}

/* Adds the remedy to the error of live_start(). */
static void explain_start_error(void)
{
	int code = get_error_code();
	char cause[256];

	/* describe_session_owner() may overwrite the error. */
	snprintf(cause, sizeof(cause), "%s", get_error_message());
	if (code == ENOSPC)
		store_error(code,
			    "counters taken: %s; stop the tool that pins them, or set kernel.nmi_watchdog=0",
			    cause);
	else if (code == EBUSY)
		store_error(code, "counters taken by %s: %s; request the same settings, or stop it",
			    describe_session_owner() ?: "another reader", cause);
	else if (code == EUSERS)
		store_error(code,
			    "counters taken: %s; stop it, or give both the same --min-latency on Haswell and later",
			    cause);
}

struct stream *preflight_start_stream(struct request *request)
{
	struct stream *stream = live_start(request);
	struct session_info info;

	if (!stream)
		explain_start_error();
	else if (!live_get_session_info(&info))
		request->tuning = info.tuning;
	return stream;
}

static json_t *describe_events(const struct event_set *events)
{
	json_t *list = json_array();

	for (const struct event *event = events->list; event < events->list + events->count;
	     event++)
		json_array_append_new(list, json_pack("{s:s, s:I, s:I}", "name", event->name,
						      "config", (json_int_t)event->config,
						      "config1", (json_int_t)event->config1));
	return list;
}

json_t *preflight_get_metadata(const struct preflight *preflight, const struct request *request)
{
	const struct tuning *tuning = &request->tuning;
	const struct cpuid_info *cpu = &preflight->cpu;
	uint32_t rate = tuning->rate ?: MEMHOP_DEFAULT_RATE;
	struct utsname system;

	uname(&system);
	return json_pack("{s:s, s:o*, s:I, s:s, s:{s:s, s:o*, s:i, s:i, s:i}, s:o, s:s, s:o, s:i, s:i, s:i}",
			 "memhop", MEMHOP_VERSION,
			 "kernel", json_string(system.release),
			 "date", (json_int_t)time(NULL),
			 "generation", preflight->gen->name,
			 "cpu", "id", preflight->gen->id, "brand", json_string(cpu->brand),
				"family", cpu->family, "model", cpu->model,
				"stepping", cpu->stepping,
			 "nodes", topology_describe(),
			 "mode", request->events.mode,
			 "events", describe_events(&request->events),
			 "period", tuning->period,
			 "rate", tuning->period ? 0 : rate,
			 "budget_ppm", tuning->budget ?: MEMHOP_DEFAULT_BUDGET);
}
