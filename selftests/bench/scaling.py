# SPDX-License-Identifier: GPL-2.0-only
"""Whether one stream thread and one recorder suffice for 512 CPUs. docs/performance.md has the method."""
from collections.abc import Iterator

from bench.results import Comparison
from lib.ground_truth import sum_column
from lib.machine import Machine, Row

STREAM_CPU, RECORDER_CPU, WORKLOAD_CPUS = 0, 1, "{2..31}"
TARGET_CPU_COUNT = 512
# For loads and stores at the default rate, on a CPU that executes an instruction per nanosecond.
INSNS_BETWEEN_SAMPLES = 10**9 // (2 * 4000)


def count_insns(cpu: Row) -> int:
    return int(cpu["user_insns"]) + int(cpu["kernel_insns"])


def run_benchmarks(guest: Machine) -> Iterator[Comparison]:
    # The stream thread keeps the affinity that the recorder had at its start.
    guest.run_shell(f"""
        taskset -pc 2-31 $BASHPID >/dev/null
        taskset -c {STREAM_CPU} memhop record -q -o /dev/shm/large.data --stores --period 503 --budget 100 & pid=$!
        wait_for_recording /dev/shm/large.data; taskset -apc {RECORDER_CPU} $pid >/dev/null
        truth --totals large bash -c 'for cpu in {WORKLOAD_CPUS}; do
            load --cpu $cpu --mb 2 --loads 8e6 --write >/dev/null & done; wait'
        kill -INT $pid; wait $pid; cp /dev/shm/large.data memhop.data""")
    cpus, statistics = guest.read_csv("large.cpus.csv"), guest.get_rows("report", "--account")
    delivered_count, lost_count = (sum_column(statistics, name) for name in ("delivered", "lost_ring"))
    for name, cpu in ("stream thread", STREAM_CPU), ("recorder", RECORDER_CPU):
        yield Comparison(f"Instructions per sample on the CPU of the {name}", None,
                         count_insns(cpus[cpu]) / delivered_count, limit=INSNS_BETWEEN_SAMPLES // TARGET_CPU_COUNT)
    # The duration of the run is the instruction count of the busiest CPU.
    equivalent_cpu_count = delivered_count * INSNS_BETWEEN_SAMPLES / max(map(count_insns, cpus))
    yield Comparison("CPUs at the default rate whose samples were delivered without loss", None,
                     0 if lost_count else equivalent_cpu_count, note=f"{delivered_count:,} samples, {lost_count} lost",
                     limit=TARGET_CPU_COUNT, more_is_better=True)
