# SPDX-License-Identifier: GPL-2.0-only
"""Declares tests, and runs them as TAP with one boot for each kind of machine."""
import importlib
import importlib.util
import os
import re
import shutil
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from lib.machine import SOURCE_ROOT, Host, Machine, build_test_programs

MAX_CONCURRENT_MACHINES = min(2, len(os.sched_getaffinity(0)))
# For tests that need no guest kernel.
HOST = "host"
# For tests that run on the host, but boot their own machine or build the module.
STANDALONE = "standalone"
WITHOUT_GUEST = (HOST, STANDALONE)
# Results, and the files by which scripts synchronize. They are deleted before each test.
STALE_FILE_PATTERNS = ("*.data", "*.csv", "completed", "stop", "started", "ready", "ran", "errors")
# Overrides the kernel of every machine except KERNEL_SPECIFIC_MACHINES.
KERNEL = os.environ.get("MEMHOP_KERNEL")

# One machine for each CPU generation, with alternating kernels.
IVB = "--cpu ivb --kernel 6.1"
HSX = "--cpu hsx --kernel 6.12"
SKX = "--cpu skx --kernel 6.1"
ICX = "--cpu icx --kernel 6.12"
SPR = "--cpu spr --kernel 6.1"
GNR = "--cpu gnr --kernel 6.12"
EVERY_CPU = (IVB, HSX, SKX, ICX, SPR, GNR)
BOTH_KERNELS = (SKX, ICX)
GNR_ON_OLD_KERNEL = "--cpu gnr --kernel 6.1"
RT = "--cpu spr --kernel rt"
FIVE_LEVEL_NOHZ_FULL = f"{ICX} --five-level --append nohz_full=1"
KERNEL_SPECIFIC_MACHINES = (GNR_ON_OLD_KERNEL, RT, FIVE_LEVEL_NOHZ_FULL)


def with_virtual_time(machine: str) -> str:
    """The machine with one CPU in virtual time, where rates do not depend on the host."""
    return f"{machine} --topology bench"


def with_parallel_cpus(machine: str) -> str:
    """The machine with a host thread for each CPU, so that two CPUs can run module code concurrently."""
    return f"{machine} --parallel"


PARALLEL = (with_parallel_cpus(SKX), with_parallel_cpus(ICX))
PRODUCTION = tuple(f"{machine} --production --memory 512" for machine in PARALLEL)

Test = Callable[[Any], None]
# The tests of each machine, in execution order.
Plan = dict[str, list[Test]]

declared_tests: Plan = {}
tests_for_every_machine: set[Test] = set()


def run_on(*machines: str, every_machine: bool = False) -> Callable[[Test], Test]:
    """Declares a test for each of `machines`: HOST, STANDALONE, or options for selftests/vm/run.

    `run-tests --once` picks one of the machines, unless every_machine is set.
    """
    def declare_test(test: Test) -> Test:
        if every_machine and not KERNEL:
            tests_for_every_machine.add(test)
        for machine in machines:
            if KERNEL and not machine.startswith((*WITHOUT_GUEST, *KERNEL_SPECIFIC_MACHINES)):
                machine = re.sub(r" ?--kernel \S+", "", machine) + f" --kernel {KERNEL}"
            tests = declared_tests.setdefault(machine.strip(), [])
            if test not in tests:
                tests.append(test)
        return test
    return declare_test


class Skip(Exception):
    pass


def skip_on_rt(missing_feature: str) -> None:
    if KERNEL == "rt":
        raise Skip(f"PREEMPT_RT has no {missing_feature}")


def require_root() -> None:
    if os.geteuid():
        raise Skip("only root can create files of another user")


class Report:
    def __init__(self) -> None:
        sys.path.append(str(SOURCE_ROOT / "build/linux/source/tools/testing/selftests/kselftest"))
        self.ksft = importlib.import_module("ksft")
        self.lock = threading.Lock()
        self.failures: list[str] = []

    def run_test(self, name: str, test: Callable[..., None], *arguments: Host) -> None:
        start, failure = time.monotonic(), ""
        try:
            test(*arguments)
        except Skip as reason:
            with self.lock:
                self.ksft.test_result_skip(f"{name}: {reason}")
            return
        except Exception:
            failure = traceback.format_exc()
        with self.lock:
            if failure:
                self.failures.append(f"FAILED {name}: {failure[-600:].strip()}")
            for line in failure.splitlines():
                self.ksft.print_msg(line[:2000])
            self.ksft.test_result(not failure, f"{name} ({time.monotonic() - start:.0f} s)")
            sys.stdout.flush()


def get_test_id(test: Test) -> str:
    return f"{test.__module__.removeprefix('test_')}.{test.__name__}"


def format_test_name(test: Test, machine: str) -> str:
    return f"{get_test_id(test)} [{machine}]"


def load_tests(targets: Iterable[str] = ()) -> None:
    """Loads the tests of the directories `targets`, by default of all except slow/.

    Modules are ordered by file name alone, so a machine's tests keep their relative order for any `targets`.
    """
    paths = [path for path in (SOURCE_ROOT / "selftests").glob("*/test_*.py")
             if (path.parent.name in targets if targets else path.parent.name != "slow")]
    for path in sorted(paths, key=lambda path: (path.name, path)):
        spec = importlib.util.spec_from_file_location(path.stem, path)
        assert spec and spec.loader
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


def run_machine(machine: str, tests: list[Test], report: Report) -> None:
    with tempfile.TemporaryDirectory(prefix="memhop-") as directory:
        host = Host(Path(directory)) if machine in WITHOUT_GUEST else Machine(Path(directory), machine)
        for test in tests:
            for pattern in STALE_FILE_PATTERNS:
                for path in host.dir.glob(pattern):
                    path.unlink()
            for path in host.dir.glob("*.files"):
                shutil.rmtree(path)
            report.run_test(format_test_name(test, machine), test, host)
        if machine not in WITHOUT_GUEST:
            report.run_test(f"the kernel reported no error [{machine}]", host.close)


def assign_one_machine(plan: Plan) -> Plan:
    """Assigns each test to one of its machines: a parallel one if it has any, and the one with the fewest tests."""
    candidates: dict[Test, list[str]] = {}
    for machine, tests in plan.items():
        for test in tests:
            candidates.setdefault(test, []).append(machine)
    assigned: Plan = {}
    for test in sorted(candidates, key=lambda test: len(candidates[test])):
        preferred = min(candidates[test], key=lambda machine: (
            "--parallel" not in machine, machine not in assigned, len(assigned.get(machine, []))))
        for machine in candidates[test] if test in tests_for_every_machine else [preferred]:
            assigned.setdefault(machine, []).append(test)
    return {machine: [test for test in plan[machine] if test in assigned[machine]] for machine in assigned}


def select_shard(plan: Plan, shard: str) -> Plan:
    """shard is INDEX/COUNT, from 1. The shards have equal numbers of tests, and split at most two machines each."""
    index, shard_count = map(int, shard.split("/"))
    pairs = [(machine, test) for machine, tests in plan.items() for test in tests]
    selected: Plan = {}
    for machine, test in pairs[len(pairs) * (index - 1) // shard_count:len(pairs) * index // shard_count]:
        selected.setdefault(machine, []).append(test)
    return selected


def select_tests(patterns: list[str], once: bool) -> Plan:
    """The loaded tests whose names, machine included, match all of `patterns`."""
    plan: Plan = {}
    for machine, tests in declared_tests.items():
        for test in tests:
            if all(re.search(pattern, format_test_name(test, machine)) for pattern in patterns):
                plan.setdefault(machine, []).append(test)
    if not plan:
        sys.exit(f"no test matches {' '.join(patterns)}")
    if once:
        plan = assign_one_machine(plan)
    return select_shard(plan, os.environ.get("MEMHOP_SHARD", "1/1"))


def run_tests(plan: Plan) -> None:
    """Exits with status 1 if a test fails."""
    # vm/run would build these too, but within the timeout of a machine's first command.
    build_test_programs(*{match[1] if (match := re.search(r"--kernel (\S+)", machine)) else "6.1"
                          for machine in plan if machine not in WITHOUT_GUEST})
    report = Report()
    report.ksft.print_header()
    report.ksft.set_plan(sum(len(tests) + (machine not in WITHOUT_GUEST) for machine, tests in plan.items()))
    with ThreadPoolExecutor(MAX_CONCURRENT_MACHINES) as pool:
        longest_first = sorted(plan, key=lambda machine: -len(plan[machine]))
        for job in [pool.submit(run_machine, machine, plan[machine], report) for machine in longest_first]:
            job.result()
    try:
        report.ksft.finished()
    finally:
        # Repeated, because CI may show only the end of the log.
        for line in "\n".join(report.failures).splitlines():
            report.ksft.print_msg(line)
        counts = report.ksft.ksft_cnt
        skipped = f", {counts['skip']} skipped" if counts["skip"] else ""
        print(f"{counts['pass']} passed, {counts['fail']} failed{skipped}")
