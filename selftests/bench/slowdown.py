# SPDX-License-Identifier: GPL-2.0-only
"""The slowdown of whole workloads under default settings. docs/performance.md has the method."""
from collections.abc import Iterator

from bench.cost import FILE, KEEP, PERF_MEM, SERVE, Bench
from bench.results import Comparison
from lib.machine import RUN_UNPRIVILEGED, SOURCE_ROOT, Machine

# The model writes a record in no time, so the budget's estimate for the hardware is added.
RECORD_NS = 300
RECORD = f"memhop record -q -o {FILE}"
BUSYBOX = "/dev/shm/busybox"
NEIGHBORS = {
    "fork": f"{BUSYBOX} seq 4000 | {BUSYBOX} sh -c 'while read -r _; do (:); done'",
    "exec": f"{BUSYBOX} seq 2000 | {BUSYBOX} xargs -n 1 {BUSYBOX} true",
    "mmap": f"map-loop {BUSYBOX} 100000",
}
POSTGRESQL = f"{RUN_UNPRIVILEGED} {SOURCE_ROOT}/build/postgresql/bin"
PGBENCH = f"{POSTGRESQL}/pgbench -h /dev/shm -U bench postgres"
BUILD = "make -s -j2 -B -C /dev/shm/tree hashmap.o procfs.o input.o util.o"


def measure_slowdown(bench: Bench, workload: str, tool: str) -> tuple[float, str]:
    """Returns the percentage, and a note of the sampling rate."""
    added_insns, cost = bench.measure_overhead(workload, tool)
    return (100 * (added_insns + RECORD_NS * cost.records) / bench.measure_baseline(workload).insns,
            f"{cost.records * 10**9 // cost.insns:,}/s")


def measure_neighbors(bench: Bench) -> Iterator[Comparison]:
    bench.guest.run_shell(f"cp /bin/busybox {BUSYBOX}")
    for name, workload in NEIGHBORS.items():
        for label, tool, limit in (("outside the target", f"{RECORD} -p 1 --no-inherit", 1),
                                   ("under record", RECORD, 2), ("under serve --keep", SERVE + KEEP, 2)):
            percent, rate = measure_slowdown(bench, workload, tool)
            yield Comparison(f"Per cent added to a loop of {name}, {label}", None, percent, note=rate, limit=limit)


def compare_application(bench: Bench, name: str, workload: str) -> Comparison:
    (perf_percent, perf_rate), (percent, rate) = (measure_slowdown(bench, workload, tool)
                                                  for tool in (PERF_MEM, RECORD))
    return Comparison(f"Per cent added to {name}", perf_percent, percent, 3, f"{perf_rate} and {rate}", limit=1)


def compare_build(bench: Bench) -> Comparison:
    # In tmpfs, since virtual time skips ahead during I/O and timers then add instructions.
    bench.guest.run_shell(f"""cp -r {SOURCE_ROOT}/user/util /dev/shm/tree; ln -s . /dev/shm/tree/util
                              echo 'CFLAGS = -O2 -pipe -D_GNU_SOURCE -I.' >/dev/shm/tree/Makefile""")
    return compare_application(bench, "a parallel build", BUILD)


def compare_postgresql(bench: Bench) -> Comparison:
    bench.guest.run_shell(f"""cd /dev/shm
        {POSTGRESQL}/initdb -D database -U bench --no-sync --no-locale >/dev/null
        setsid {POSTGRESQL}/pg_ctl -D database -l database/log -o '-h "" -k /dev/shm -c autovacuum=off' start
        {PGBENCH} -i -q""")
    # With several clients, the order in which they run changes the instruction count by more than a tool does.
    # The sleep includes the exit of the backend in every run, and not only in those that wait for a tool.
    return compare_application(bench, "PostgreSQL under pgbench",
                               f"{PGBENCH} -n -S -c 1 -t 15000 --random-seed 1; sleep 0.1")


def run_benchmarks(guest: Machine) -> Iterator[Comparison]:
    bench = Bench(guest)
    yield from measure_neighbors(bench)
    yield compare_build(bench)
    yield compare_postgresql(bench)
