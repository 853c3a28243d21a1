# SPDX-License-Identifier: GPL-2.0-only
"""The sampling overhead, in instructions of the test machine. docs/performance.md has the method."""
import re
from collections.abc import Iterator
from dataclasses import dataclass

from bench.analysis import PYTHON
from bench.results import Comparison
from lib.ground_truth import sum_column
from lib.machine import Machine, parse_csv

FILE = "/dev/shm/bench.data"
EVENTS = "-e cpu/event=0xd3,umask=1/upp -e cpu/event=0xd3,umask=2/upp"
PERF = f"perf record -q -B -N --no-bpf-event -a -m 1024 {EVENTS} -d -W --phys-data -o {FILE}"
NEVER = 10**9

SYNTHETIC = "load --nodes 1 --pause 224 --loads 2e7"
REDIS = "redis-benchmark -s /run/redis -c 1 -n 6000 -r 30000 -d 256 -t set,get -q"
SYSBENCH = ("numactl -m 1 sysbench memory --memory-block-size=8M --memory-access-mode=rnd --memory-oper=read "
            "--memory-total-size=1G --rand-seed=1 --time=0 run")
PROGRAM_START = "numactl -m 1 sysbench --version"
# wait_for_recording polls this link, since serve writes no recording.
SERVE = f"ln -s {FILE}.prom {FILE}; memhop serve --textfile {FILE}.prom"
KEEP = " --keep 1h --keep-dir /dev/shm/kept"
# perf skips its scan of BPF programs and build ids, which is not a cost per sample.
PERF_MEM = f"perf mem record -B -N --no-bpf-event -o {FILE} -a"


@dataclass(frozen=True)
class Cost:
    insns: int
    records: int
    nmis: int
    pmu_accesses: int
    dram_loads: int
    file_size: int


def format_perf(period: int) -> str:
    return f"{PERF} -c {period}"


def format_memhop(period: int, options: str = "") -> str:
    return f"memhop record -q -o {FILE} --period {period} {options}"


def measure_cost(guest: Machine, workload: str, tool: str = "") -> Cost:
    """Measures from the start of sampling until the workload and the tool have exited."""
    start = f"{tool} >/dev/null 2>&1 & tool=$!; wait_for_recording {FILE}" if tool else "true"
    stop = "kill -INT $tool; read -u 3 || true" if tool else "true"
    # The pipe closes when the tool has ended, which needs no polling. The kernel finishes the deferred work of
    # earlier commands during the sleep.
    out = guest.run_shell(f"""rm -rf {FILE}* /dev/shm/kept /run/ended; mkfifo /run/ended
                              exec 4<>/run/ended 3</run/ended; {start}; exec 4>&-; sleep 5
                              truth --totals cost bash -ec "{workload}; {stop}" >/dev/null
                              stat -c %s {FILE} || echo 0""").out
    cpus = guest.read_csv("cost.cpus.csv")
    return Cost(sum_column(cpus, "user_insns") + sum_column(cpus, "kernel_insns"), sum_column(cpus, "records"),
                sum_column(cpus, "nmis"), sum_column(cpus, "pmu_accesses"),
                sum_column(cpus, "local_dram") + sum_column(cpus, "remote_dram"), int(out))


class Bench:
    def __init__(self, guest: Machine) -> None:
        self.guest, self.run_count = guest, 1
        self.fixed_costs: dict[str, Cost] = {}
        self.baselines: dict[str, Cost] = {}

    def measure_median(self, workload: str, tool: str, run_count: int) -> Cost:
        return sorted((measure_cost(self.guest, workload, tool) for _ in range(run_count)),
                      key=lambda run: run.insns)[run_count // 2]

    def measure_baseline(self, workload: str) -> Cost:
        if workload not in self.baselines:
            measure_cost(self.guest, workload.replace("=1G", "=8M"))  # for the page cache
            is_short = workload in ("true", PROGRAM_START)
            self.baselines[workload] = self.measure_median(workload, "", 3 if is_short else self.run_count)
        return self.baselines[workload]

    def measure_fixed_cost(self, tool: str) -> Cost:
        """The cost of the tool's exit, with no workload and no samples."""
        idle = re.sub(r"(-c|--period) \d+", rf"\1 {NEVER}", tool)
        if idle not in self.fixed_costs:
            self.fixed_costs[idle] = self.measure_median("true", idle, 3)
        return self.fixed_costs[idle]

    def measure_overhead(self, workload: str, tool: str) -> tuple[int, Cost]:
        """The instructions that `tool` adds to `workload`, including the start of its programs."""
        baseline_insns = (self.measure_baseline(workload).insns + self.measure_fixed_cost(tool).insns
                          - self.measure_baseline("true").insns)
        cost = self.measure_median(workload, tool, self.run_count)
        return cost.insns - baseline_insns, cost

    def find_period(self, workload: str, rate: int) -> int:
        """Virtual time advances 1 ns per instruction."""
        baseline = self.measure_baseline(workload)
        return baseline.dram_loads * 10**9 // baseline.insns // rate | 1

    def compare_sample_cost(self, name: str, workload: str, rate: int, goal: float) -> Iterator[Comparison]:
        period = self.find_period(workload, rate)
        perf_insns, perf_cost = self.measure_overhead(workload, format_perf(period))
        # No overhead limit, so that both tools take the same samples.
        memhop_insns, memhop_cost = self.measure_overhead(workload, format_memhop(period, "--budget 100"))
        assert perf_cost.nmis < perf_cost.records / 20, f"perf did not batch: {perf_cost}"
        yield Comparison(
            f"Instructions per sample, {rate:,}/s, {name}", perf_insns / perf_cost.records,
            memhop_insns / memhop_cost.records, goal,
            f"{perf_cost.records:,} and {memhop_cost.records:,} samples, {perf_insns / memhop_insns:.1f}x in all; "
            f"{perf_cost.nmis} and {memhop_cost.nmis} NMIs")
        if rate == 10000 and name in ("small pages", "redis", "sysbench"):
            for option, limit in (("", 40), (" --compress", 16)):
                tool = format_memhop(period, "--budget 100" + option)
                cost = measure_cost(self.guest, workload, tool) if option or self.run_count > 1 else memhop_cost
                # The file also has the samples from before the measurement.
                yield Comparison(f"Bytes per sample, {name}{option}", perf_cost.file_size / perf_cost.records,
                                 cost.file_size / self.count_saved_samples(tool), limit=limit)

    def compare_program_start(self) -> Comparison:
        """At the period that gives the default rate. Its files are new to both tools."""
        period = self.find_period(PROGRAM_START, 4000)
        self.run_count = 3
        (perf_insns, perf_cost), (memhop_insns, memhop_cost) = (
            self.measure_overhead(PROGRAM_START, tool)
            for tool in (format_perf(period), format_memhop(period, "--budget 100")))
        self.run_count = 1
        return Comparison("Thousands of instructions to follow a program's start", perf_insns / 1e3,
                          memhop_insns / 1e3, 1, f"{perf_cost.records} and {memhop_cost.records} samples")

    def count_saved_samples(self, tool: str) -> int:
        """The samples in the file of the last run."""
        if tool.startswith("perf"):
            return int(re.findall(r"SAMPLE events: +(\d+)",
                                  self.guest.run_shell(f"perf report -i {FILE} --stats").out)[0])
        return int(parse_csv(self.guest.run_shell(f"memhop report --format csv {FILE}").out)[0]["samples"])

    def compare_switch_cost(self) -> Comparison:
        switches = 40000
        (perf_insns, perf_cost), (memhop_insns, memhop_cost) = (self.measure_overhead(f"pingpong {switches // 2}", tool)
                                                                for tool in (format_perf(NEVER), format_memhop(NEVER)))
        return Comparison("Instructions per context switch", perf_insns / switches, memhop_insns / switches, 8,
                          f"PMU accesses: {perf_cost.pmu_accesses / switches:.1f} and "
                          f"{memhop_cost.pmu_accesses / switches:.1f}")

    def compare_start_and_stop(self) -> Comparison:
        perf_insns, memhop_insns = (
            self.measure_baseline(f"{tool} -- /bin/true").insns - self.measure_baseline("/bin/true").insns
            for tool in (format_perf(NEVER).replace("-m 1024", ""), format_memhop(NEVER)))
        return Comparison("Thousands of instructions to start and stop", perf_insns / 1e3, memhop_insns / 1e3, 20)

    def measure_allocs_overhead(self, name: str, program: str) -> Comparison:
        """With the recorder's own work and the sampled page faults, but without its start."""
        (self.guest.dir / "program").write_text(program)
        plain, traced = (self.measure_baseline(f"{format_memhop(NEVER, option)} -- sh program").insns
                         - self.measure_baseline(f"{format_memhop(NEVER, option)} -- true").insns
                         for option in ("-f", "-f --allocs"))
        self.baselines.clear()
        return Comparison(f"Per cent that --allocs adds to {name}", None, 100 * (traced / plain - 1), limit=5)

    def compare_defaults(self) -> Comparison:
        perf_insns, perf_cost = self.measure_overhead(SYNTHETIC, PERF_MEM)
        memhop_insns, memhop_cost = self.measure_overhead(SYNTHETIC, f"memhop record -o {FILE}")
        return Comparison("Instructions per sample, default perf mem record and memhop record",
                          perf_insns / perf_cost.records, memhop_insns / memhop_cost.records)

    def measure_service(self) -> Iterator[Comparison]:
        period = self.find_period(SYNTHETIC, 10000)
        for name, options, limit in ("", "", 0), (" --keep", KEEP, 450):
            memhop_insns, cost = self.measure_overhead(SYNTHETIC, f"{SERVE} --period {period} --budget 100{options}")
            yield Comparison(f"Instructions per sample, 10,000/s, memhop serve{name}", None,
                             memhop_insns / cost.records, limit=limit)

    def compare_loss_free_rate(self) -> Comparison:
        def find_max_rate(tools: Iterator[str]) -> float:
            rate = 0.0
            for tool in tools:
                cost = measure_cost(self.guest, "load --nodes 1 --loads 3e6", tool)
                if self.count_saved_samples(tool) >= cost.records:
                    rate = max(rate, cost.records * 1e9 / (cost.insns - self.measure_fixed_cost(tool).insns))
            return rate

        periods = (64, 16, 4)
        return Comparison("Thousands of samples a second without loss", find_max_rate(map(format_perf, periods)) / 1e3,
                          find_max_rate(format_memhop(period, "--budget 100 --ring 65536") for period in periods) / 1e3,
                          2, "4 MB of buffer each", more_is_better=True)


def run_benchmarks(guest: Machine) -> Iterator[Comparison]:
    bench = Bench(guest)
    yield from bench.compare_sample_cost("small pages", SYNTHETIC, 10000, 7.5)
    yield from bench.compare_sample_cost("huge pages", f"{SYNTHETIC} --pages huge", 10000, 7.5)
    yield from bench.compare_sample_cost("small pages", SYNTHETIC, 4000, 5)
    yield from bench.compare_sample_cost("small pages", SYNTHETIC.replace("2e7", "4e7"), 1000, 5)
    yield bench.compare_program_start()
    yield bench.compare_switch_cost()
    yield bench.compare_start_and_stop()
    yield bench.compare_defaults()
    yield from bench.measure_service()
    yield bench.compare_loss_free_rate()

    yield from bench.compare_sample_cost("sysbench", SYSBENCH, 10000, 7.5)

    yield bench.measure_allocs_overhead("Python on malloc", PYTHON % 100000)
    yield bench.measure_allocs_overhead(
        "Perl", "perl -e 'for (1..20) { my %h; $h{$_} = [$_, $_ x ($_ % 999 ? 9 : 9999)] for 1..20000 }'")

    bench.run_count = 3
    guest.run_shell("""numactl -m 1 redis-server --port 0 --unixsocket /run/redis --save '' --daemonize yes >/dev/null
                       wait_until test -S /run/redis
                       redis-benchmark -s /run/redis -n 100000 -r 30000 -d 256 -P 100 -t set -q >/dev/null""")
    yield from bench.compare_sample_cost("redis", REDIS, 10000, 7.5)
