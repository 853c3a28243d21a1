# SPDX-License-Identifier: GPL-2.0-only
"""The speed of analysis, in real time on this machine."""
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from bench import mappings
from bench.results import Comparison
from lib.machine import MEMHOP, PERF_WITH_IDS, SOURCE_ROOT, Machine
from lib.workloads import build_workload

PERIOD = 11
REPLAY = SOURCE_ROOT / "build/selftests/replay"
GENERATOR = SOURCE_ROOT / "build/selftests/generate-recording"
DEFAULT_RATE, REPLAY_CPU_COUNT = 4000, 512
# An eighth of the time that commit 7c95830 takes for 100 million samples over 1 TB, on two cores of an AMD EPYC.
SUMMARY_SECONDS, ADVISE_SECONDS = 49 / 8, 229 / 8

# A name, perf's command, memhop's, and the goals for time and memory at a million samples.
JOBS = (
    ("Summary", "perf mem report --stdio --sort=mem -i", "report", 5, 0),
    ("By address", "perf mem report --stdio --sort=symbol_daddr -i", "report --by address", 20, 10),
    ("A row per sample", "perf script -F time,cpu,pid,tid,ip,addr,phys_addr,data_src,weight -i", "export", 4, 0),
)
OTHER_COMMANDS = ("report --by page", "report --by line --format csv", "report --by address --format json",
                  "report --by node,thread,cpu,level", "export --format jsonl")
SYMBOLIZING_COMMANDS = (
    *(f"report --by {key}" for key in ("mapping", "object", "symbol", "source", "cgroup", "object,symbol,node")),
    "report --by page --sort latency", "report --format json", "advise", "report --contention",
    "report --html -", "top",
    *(f"export --format {format_name}" for format_name in ("perf", "pprof", "folded")))
# A real program: many instructions, mappings and allocations.
PYTHON = ("PYTHONMALLOC=malloc /usr/bin/python3 -c "
          "'import json; json.loads(json.dumps({str(i): [i] for i in range(%d)}))'")


def make_inputs(guest: Machine, directory: Path) -> None:
    """Both tools record the same random reads of 256 MB, so nearly every address differs."""
    for name, samples in (("10k", 10**4), ("1M", 10**6)):
        load = f"load --nodes 0,1 --mb 256 --loads {samples * PERIOD}"
        guest.run_shell(f"""
            perf mem record -t load --all-user -q -B -N --no-bpf-event -m 16384 --phys-data --sample-cpu -T \
                -c {PERIOD} -o /dev/shm/{name}.perf -- {load}
            memhop record -q -e latency --period {PERIOD} --budget 100 -o /dev/shm/{name}.memhop -- {load}
            mv /dev/shm/{name}.* .""")
        for kind in ("perf", "memhop"):
            shutil.move(guest.dir / f"{name}.{kind}", directory / f"{name}.{kind}")


def make_contended_inputs(directory: Path) -> None:
    """These need two CPUs. The programs remain in `directory`, for symbol resolution."""
    guest = Machine(directory, "--cpu skx")
    try:
        build_workload(guest, "sharing.c")
        guest.run_shell(f"""perf c2c record --all-user -- {PERF_WITH_IDS} -m 16384 -c {PERIOD} -- \
                                sh -c 'for i in $(seq 10); do ./sharing; done; load --mb 256 --write --loads 4e6'
                            mv /dev/shm/perf.data contended.perf
                            memhop record -fq --allocs -e latency --stores --min-latency 3 --period 101 --budget 100 \
                                -o python.memhop -- env {PYTHON % 100000}""")
    finally:
        guest.close()


def measure_command(command: str, path: Path, run_count: int) -> tuple[float, float]:
    """The seconds and peak MB of the fastest of `run_count` runs."""
    results = []
    for _ in range(run_count):
        start = time.perf_counter()
        process = subprocess.run(["/usr/bin/time", "-f", "%M", *command.split(), path], stdout=subprocess.DEVNULL,
                                 stderr=subprocess.PIPE, text=True, check=True)
        results.append((time.perf_counter() - start, int(process.stderr.split()[-1]) / 1024))
    return min(results)


def count_samples(path: Path) -> int:
    return subprocess.run([MEMHOP, "export", path], stdout=subprocess.PIPE, check=True).stdout.count(b"\n") - 1


def measure_replay_rate(source: Path, samples: int, target: Path, *options: str) -> float:
    """Returns the samples per second that the controller decodes and writes."""
    process = subprocess.run([REPLAY, *options, source, str(REPLAY_CPU_COUNT), str(samples), target], text=True,
                             stdout=subprocess.PIPE, check=True)
    return samples / float(process.stdout)


def measure_cached(command: str, path: Path) -> tuple[float, float]:
    """One run of a memhop command, with `path` in the page cache."""
    subprocess.run(["cat", path], stdout=subprocess.DEVNULL, check=True)
    return measure_command(f"{MEMHOP} {command}", path, 1)


def measure_large_input(name: str, path: Path) -> Iterator[Comparison]:
    def compare(command: str, cost: tuple[float, float], max_seconds: float, max_mb: float) -> Iterator[Comparison]:
        title = f"`{command.split(' /')[0]}`, 100M samples over 1 TB, {name}"
        yield Comparison(f"{title}, s", None, cost[0], limit=max_seconds,
                         note=f"{cost[0] / summary_cost[0]:.1f} times the summary")
        yield Comparison(f"{title}, MB", None, cost[1], limit=max_mb)

    os.sync()  # so that writeback does not compete for the CPUs
    summary_cost = min(measure_cached("report", path) for _ in range(2))
    yield from compare("report", summary_cost, SUMMARY_SECONDS, 256)
    if name != "skewed":
        seconds = measure_cached("report --jobs 1", path)[0]
        two_job_seconds = summary_cost[0]
        if len(os.sched_getaffinity(0)) != 2:
            two_job_seconds = measure_cached("report --jobs 2", path)[0]
        yield Comparison(f"Speed-up of that `report` with two jobs, {name}", None, seconds / two_job_seconds, limit=1.6,
                         more_is_better=True, note=f"one job: {seconds:.1f} s")
    page = path.with_name("page.html")
    for command in ("report --by page --top 20", "report --contention", f"report --html {page}"):
        yield from compare(command, measure_cached(command, path), 3 * summary_cost[0], 512)
    yield Comparison(f"That page, {name}, MB", None, page.stat().st_size / 1e6, limit=5)
    yield from compare("advise", measure_cached("advise", path), ADVISE_SECONDS, 1024)


def measure_large_inputs(directory: Path) -> Iterator[Comparison]:
    """These need 15 GB of disk space, and 12 GB of page cache."""
    recording, perf_data = directory.resolve() / "100M.memhop", directory.resolve() / "100M.perf"
    try:
        for distribution in ("skewed", "uniform"):
            subprocess.run([GENERATOR, distribution, "1e8", recording], check=True)
            yield from measure_large_input(distribution, recording)
        with perf_data.open("wb") as output:
            subprocess.run([MEMHOP, "export", "--format", "perf", recording], stdout=output, check=True)
        recording.unlink()
        yield from measure_large_input("uniform, perf.data", perf_data)
    finally:
        recording.unlink(missing_ok=True)
        perf_data.unlink(missing_ok=True)


def measure_replays(source: Path, target: Path) -> Iterator[Comparison]:
    """`source` has loads and stores, and each has the default rate."""
    try:
        for compress in (False, True):
            options = ["-z"] * compress
            name = f"Replay of {REPLAY_CPU_COUNT} CPUs, --stores{' --compress' * compress}, M samples a second"
            yield Comparison(name, None, measure_replay_rate(source, 2 * 10**7, target, *options) / 1e6,
                             limit=2 * REPLAY_CPU_COUNT * DEFAULT_RATE / 1e6, more_is_better=True)
    finally:
        target.unlink(missing_ok=True)


def run_benchmarks(directory: Path) -> Iterator[Comparison]:
    for size in ("10k", "1M"):
        for name, perf_command, memhop_command, time_goal, memory_goal in JOBS:
            perf_cost = measure_command(perf_command, directory / f"{size}.perf", 3)
            memhop_cost = measure_command(f"{MEMHOP} {memhop_command}", directory / f"{size}.memhop", 5)
            large = size == "1M"
            yield Comparison(f"{name}, {size} samples, ms", 1e3 * perf_cost[0], 1e3 * memhop_cost[0], time_goal * large)
            if large:
                yield Comparison(f"{name}, {size} samples, MB", perf_cost[1], memhop_cost[1], memory_goal)
    for name, perf_command, memhop_command, _, _ in JOBS:
        perf_cost = measure_command(perf_command, directory / "1M.perf", 3)
        memhop_cost = measure_command(f"{MEMHOP} {memhop_command}", directory / "1M.perf", 5)
        yield Comparison(f"{name}, perf's own file of 1M samples, ms", 1e3 * perf_cost[0], 1e3 * memhop_cost[0],
                         6 if name == "Summary" else 3)
    make_contended_inputs(directory)
    for name in ("1M", "contended"):
        path = directory / f"{name}.perf"
        perf_cost = measure_command("perf c2c report --stdio -i", path, 1)
        memhop_cost = measure_command(f"{MEMHOP} report --contention", path, 3)
        yield Comparison(f"Contention, {path.name}, {count_samples(path):,} samples, ms", 1e3 * perf_cost[0],
                         1e3 * memhop_cost[0], 20)
        yield Comparison(f"Contention, {path.name}, MB", perf_cost[1], memhop_cost[1], 10)
    python_recording = directory / "python.memhop"
    for command in SYMBOLIZING_COMMANDS:
        small, million, python = (measure_command(f"{MEMHOP} {command}", path, 3)
                                  for path in (directory / "10k.memhop", directory / "1M.memhop", python_recording))
        yield Comparison(f"`{command}`, 1M samples, ms", None, 1e3 * million[0],
                         note=f"{million[1]:.0f} MB; 10k: {1e3 * small[0]:.0f} ms; "
                         f"{count_samples(python_recording):,} of Python: {1e3 * python[0]:.0f} ms, {python[1]:.0f} MB")
    for command in OTHER_COMMANDS:
        seconds, megabytes = measure_command(f"{MEMHOP} {command}", directory / "1M.memhop", 3)
        yield Comparison(f"`{command}`, 1M samples, ms", None, 1e3 * seconds, note=f"{megabytes:.0f} MB")
    yield from measure_replays(python_recording, directory / "replay.memhop")
    yield from measure_large_inputs(directory)
    yield from mappings.run_benchmarks(directory, measure_command)
