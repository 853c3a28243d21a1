# SPDX-License-Identifier: GPL-2.0-only
"""Compares memhop place with NUMA balancing and the best static placement, by the ground truth."""
import json
from collections.abc import Iterator
from dataclasses import dataclass

from lib.machine import Machine
from lib.placement import MB, PAGE, Loads, read_page_nodes, run_workload_script

HEADING = ("| Workload | Placed by | Remote % over the run | Remote % at the end | Pages moved | "
           "Extra instructions (M) | Goals |\n| --- | --- | ---: | ---: | ---: | ---: | --- |")
TOLERANCE_PCT = 5
SIZE_MB = 16
PROBE = "'run 2e6'"


@dataclass(frozen=True)
class Case:
    name: str
    options: str
    commands: str
    against_kernel: bool = False
    moves_once: bool = False
    fast_mb: int = 0


SHIFTING = "'run 8e6' shift 'run 8e6' shift 'run 8e6'"
SOCKETS = (
    Case("Serial initialization", "--shape serial", "'run 12e6'"),
    Case("Skewed hot set", "--shape skewed", "'run 24e6'"),
    Case("Shifting hot set", "--shape skewed", SHIFTING),
    Case("Hot set that changes sockets", "--shape skewed", "'run 24e6' swap 'run 24e6'"),
    Case("Shared evenly", "--shape shared", "'run 12e6'", moves_once=True),
)
# Two sockets run in real time, where the result depends on the host's speed. These run in virtual time.
SINGLE_CPU = "--shape skewed --cpus 0 --on 1 --pause 6"
KERNEL_COMPARISONS = (
    Case("Skewed hot set", SINGLE_CPU, "'run 24e6'", against_kernel=True),
    Case("Shifting hot set", SINGLE_CPU, SHIFTING, against_kernel=True),
)
TIERS = (Case("Fast tier of a quarter", SINGLE_CPU, "'run 16e6' shift 'run 16e6'", fast_mb=SIZE_MB // 4),)


@dataclass(frozen=True)
class Row:
    case: Case
    method: str
    over_run: float | None
    at_end: float
    moved: int | None = None
    extra: int | None = None
    goals: tuple[tuple[str, bool], ...] = ()

    @property
    def meets_goal(self) -> bool:
        return all(meets_goal for _, meets_goal in self.goals)

    def __str__(self) -> str:
        return " | ".join((
            f"| {self.case.name}", self.method, "" if self.over_run is None else f"{self.over_run:.1f}",
            f"{self.at_end:.1f}", "" if self.moved is None else f"{self.moved:,}",
            "" if self.extra is None else f"{self.extra / 1e6:,.0f}",
            "; ".join(goal + ("" if meets_goal else " MISSED") for goal, meets_goal in self.goals))) + " |"


class Run:
    """Runs the case's commands, measures the resulting placement, and then verifies the data."""

    def __init__(self, machine: Machine, case: Case, setup: str = "", start: str = "", stop: str = "") -> None:
        out = run_workload_script(machine, f"""
            {setup}
            start_workload --mb {SIZE_MB} {case.options}
            read_vmstat pgmigrate_success
            {start}
            trace_commands run {case.commands}
            {stop}
            read_vmstat pgmigrate_success
            trace_commands end {PROBE}
            save_page_nodes nodes
            send_command check""").out.split()
        self.commands, self.end = Loads(machine, "run"), Loads(machine, "end")
        self.moved = int(out[1]) - int(out[0])
        self.nodes = read_page_nodes(machine, "nodes")


def compare_with_kernel(memhop: Run, kernel: Run) -> tuple[str, bool]:
    loads, pages = memhop.commands.remote / max(kernel.commands.remote, 1), memhop.moved / max(kernel.moved, 1)
    return (f"{loads:.2f} of the kernel's remote loads, {pages:.2f} of its moves",
            loads <= 0.5 or (loads <= 1 and pages <= 0.5))


def compare_methods(machine: Machine, case: Case) -> Iterator[Row]:
    set_balancing = "echo {} >/proc/sys/kernel/numa_balancing".format
    policy = f"--policy tiering --fast-size {case.fast_mb}M" if case.fast_mb else ""
    fast_pages = case.fast_mb * MB // PAGE or None

    baseline = Run(machine, case)
    kernel = Run(machine, case, setup=set_balancing(1), stop=set_balancing(0))
    memhop = Run(machine, case, start=f"start_placement -p $pid {policy}", stop="stop_placement")
    best = memhop.end.get_best_pct(fast_pages)

    def make_row(method: str, run: Run, *goals: tuple[str, bool]) -> Row:
        extra = None if run is baseline else run.commands.instructions - baseline.commands.instructions
        return Row(case, method, run.commands.remote_pct, run.end.remote_pct, run.moved, extra, goals)

    def get_fast_mb(run: Run) -> float:
        return run.nodes.count("0") * PAGE / MB

    goals = [(f"within {TOLERANCE_PCT} of the best", memhop.end.remote_pct <= best + TOLERANCE_PCT)]
    if case.against_kernel:
        goals.append(compare_with_kernel(memhop, kernel))
    if case.moves_once:
        goals.append(("no page moved twice", max(memhop.commands.frames.values()) <= 2))
    if case.fast_mb:
        goals.append((f"{get_fast_mb(memhop):.1f} MB fast, of {case.fast_mb}", get_fast_mb(memhop) <= case.fast_mb))
    yield make_row("none", baseline)
    yield Row(case, "best static", baseline.commands.get_best_pct(fast_pages), best)
    yield make_row(f"kernel, with {get_fast_mb(kernel):.1f} MB fast" if case.fast_mb else "kernel", kernel)
    yield make_row("memhop place", memhop, *goals)


def measure_advice(machine: Machine, case: Case) -> Row:
    """Records briefly, applies the resulting plan, and compares the remote share with the prediction."""
    out = run_workload_script(machine, f"""
        start_workload --mb {SIZE_MB} {case.options}
        record_commands "" 'run 6e6'
        memhop advise --format json {f"--limit {case.fast_mb}M" if case.fast_mb else ""} >plan.json
        memhop place --plan plan.json --format json
        trace_commands end {PROBE}
        send_command check""").out
    predicted = json.loads((machine.dir / "plan.json").read_text())["summary"]["predicted_pct"]
    after = Loads(machine, "end").remote_pct
    return Row(case, "memhop advise", None, after, json.loads(out)["moved"] // PAGE,
               goals=((f"predicted {predicted:.1f}", abs(predicted - after) <= TOLERANCE_PCT),))


def run_benchmarks(machine: Machine, cases: tuple[Case, ...]) -> Iterator[Row]:
    for case in cases:
        yield from compare_methods(machine, case)
        yield measure_advice(machine, case)
