# SPDX-License-Identifier: GPL-2.0-only
"""Controls the access-pattern workload, and evaluates a placement against the ground truth."""
import collections
import json
import re

from lib.ground_truth import REGION_BASE, get_region_index
from lib.machine import Host, Machine, Result

PAGE = 4096
MB = 1 << 20
FAILURES = ("absent", "shared", "policy", "cpuset", "no_room", "busy", "denied", "gone", "limit")

SHELL_FUNCTIONS = r"""
# start_workload OPTION...: starts access-pattern as $pid.
start_workload() {
    rm -f /run/to /run/from
    mkfifo /run/to /run/from
    access-pattern "$@" </run/to >/run/from &
    exec 3>/run/to 4</run/from
    read -r pid <&4
}
# send_command COMMAND...: sends each command to the workload. The last reply is in $reply.
send_command() { local line; for line; do echo "$line" >&3; read -r reply <&4; done; }
export -f send_command
# trace_commands NAME COMMAND...: sends the commands while the model logs the ground truth as NAME.
trace_commands() { truth "$1" bash -ec 'send_command "$@"' - "${@:2}"; }
save_page_nodes() { send_command where; echo "$reply" >"$1"; }
# start_placement OPTION...: starts memhop place. stop_placement leaves the files moves.csv and summary.
# Until then they are on tmpfs, because virtual time jumps during writes to the shared directory.
start_placement() {
    rm -f /run/moves.csv
    memhop place -v --format csv "$@" >/run/moves.csv 2>/run/summary &
    placement_pid=$!
    wait_for_recording /run/moves.csv
}
stop_placement() { kill -INT $placement_pid; wait $placement_pid; cp /run/moves.csv /run/summary .; }
# record_commands OPTIONS COMMAND...: sends the commands while memhop records the workload.
record_commands() {
    rm -f memhop.data
    memhop record -q -p $pid $1 &
    wait_for_recording memhop.data
    send_command "${@:2}"
    kill -INT $!
    wait $!
}
# repeat_until COMMAND CONDITION...: sends COMMAND until CONDITION holds, at most 300 times.
repeat_until() { local try; for ((try = 0; try < 300; try++)); do send_command "$1"; "${@:2}" && break; done; true; }
# print_plan NODES [PAGE_SIZE]: a plan that moves the first $mb megabytes of the region to NODES.
print_plan() {
    local ticks=$(cut -d' ' -f22 /proc/$pid/stat)
    printf '{"memhop_plan": 1, "threads": [], "moves": [{"pid": %d, "start_time": %d, "nodes": [%s],
             "page_size": %d, "ranges": ["0x600000000000-%#x"]}]}' \
        $pid $((ticks * 10000000)) $1 ${2:-4096} $((0x600000000000 + (mb << 20)))
}
# count_pages NODE: the region's pages on NODE, from the numa_maps of the workload's last thread.
count_pages() {
    local threads=(/proc/$pid/task/*)
    awk -v key=N$1 '$1 == "600000000000" { for (i = 2; i <= NF; i++) if (split($i, pair, "=") && pair[1] == key)
                                               count = pair[2] } END { print count + 0 }' ${threads[-1]}/numa_maps
}
# fill_node_1: until the script ends, a tmpfs file takes node 1's memory down to 8 MB above its high watermark.
# The allocation drains the per-CPU lists, whose pages /proc/zoneinfo does not count as free, so it is repeated.
fill_node_1() {
    local index
    mkdir -p /run/filler; mount -t tmpfs -o size=100%,mpol=bind:1 filler /run/filler
    trap 'umount /run/filler' EXIT
    for index in 1 2 3; do
        fallocate /run/filler/$index -l $(awk '/^Node/ { selected = $2 == "1," }
            selected && $2 == "free" { n += $3 } selected && $1 == "high" { n -= $2 }
            END { print (n > 2048 ? 4 * (n - 2048) : 1) "K" }' /proc/zoneinfo)
    done
}
has_resident() { (($(count_pages $1) >= $2)); }
# set_balancing_tunable NAME VALUE: sets a tunable of NUMA balancing.
set_balancing_tunable() {
    mountpoint -q /sys/kernel/debug || mount -t debugfs none /sys/kernel/debug
    echo $2 >/sys/kernel/debug/sched/numa_balancing/$1
}
read_vmstat() { awk -v key=$1 '$1 == key { print $2 }' /proc/vmstat; }
# pages_on_nodes NODES: whether the region's pages are on NODES, which has one digit per page.
pages_on_nodes() { send_command where; [[ $reply == "$1" ]]; }
# node_has_pages NODE COUNT: whether at least COUNT pages are on NODE.
node_has_pages() { send_command "count $1"; ((reply >= $2)); }
"""


def run_workload_script(guest: Machine, script: str, status: int | None = 0) -> Result:
    return guest.run_shell(SHELL_FUNCTIONS + script, status)


def read_page_nodes(host: Host, name: str) -> str:
    """Each page's node, as `save_page_nodes NAME` saved it."""
    return (host.dir / name).read_text().strip()


def count_outcomes(line: str) -> dict[str, int]:
    """The non-zero page counts of a JSON summary of memhop place, by outcome."""
    summary = json.loads(line)
    return {name: summary[name] // PAGE for name in ("moved", "in_place", *FAILURES) if summary.get(name)}


def count_page_moves(host: Host) -> collections.Counter[int]:
    """The number of moves of each page of the region, from moves.csv."""
    return collections.Counter(
        (int(row["address"], 16) - REGION_BASE + offset) // PAGE for row in host.read_csv("moves.csv")
        if get_region_index(row["address"]) == 0 for offset in range(0, int(row["bytes"]), PAGE))


def parse_policy_counts(output: str) -> dict[str, int]:
    """Parses the output of examples/policy.c."""
    return dict(zip(("local", "remote", "moved", "refused", "lost"), map(int, re.findall(r"\d+", output))))


class Loads:
    """The DRAM loads of the region in one of the model's logs. CPU n is on node n."""

    def __init__(self, host: Host, name: str) -> None:
        self.by_page: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
        self.frames: collections.Counter[str] = collections.Counter()
        self.remote = self.total = 0
        rows = [row for row in host.read_csv(f"{name}.pages.csv") if get_region_index(row["addr"]) == 0]
        for row in rows:
            loads = int(row["local_dram"]) + int(row["remote_dram"])
            self.by_page[row["addr"]][row["cpu"]] += loads
            self.total += loads
            self.remote += loads * (row["node"] != row["cpu"])
        self.frames.update(address for address, _ in {(row["addr"], row["phys"]) for row in rows})
        self.instructions = sum(int(cpu["user_insns"]) + int(cpu["kernel_insns"])
                                for cpu in host.read_csv(f"{name}.cpus.csv"))

    @property
    def remote_pct(self) -> float:
        return 100 * self.remote / self.total

    def get_best_pct(self, fast_pages: int | None = None) -> float:
        """The remote share if each page is on the node that reads it most, limited to `fast_pages` pages."""
        local = sorted((max(loads_by_cpu.values()) for loads_by_cpu in self.by_page.values()), reverse=True)
        return 100 - 100 * sum(local[:fast_pages]) / self.total
