# SPDX-License-Identifier: GPL-2.0-only
"""Analysis of a million mappings or allocations, and of many instructions in C++ templates."""
import random
import re
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.results import Comparison
from lib import perf_writer
from lib.machine import MEMHOP, SOURCE_ROOT

# Takes a command, its input and the number of runs, and returns the seconds and the peak MB.
Measure = Callable[[str, Path, int], tuple[float, float]]

GENERATOR = SOURCE_ROOT / "build/selftests/generate-mappings"
COUNT, ROUND_SIZE, LIMIT_MB = 10**6, 10**4, 300
COMMANDS = ("report", "report --by mapping", "report --by object", "report --html -", "export", "export --format perf")
# A name, the generator's kind, and whether to convert the recording to a perf.data.
INPUTS = (("anonymous mappings", "anonymous", False), ("file mappings", "file", False),
          ("mappings in a perf.data", "timed", True), ("allocations", "allocs", False),
          ("short-lived allocations", "churn", False))
CPP_SOURCE = """#include <regex>
int main(int, char **argv) { return std::regex_search(argv[1], std::regex(argv[2])); }
"""
INSTRUCTION_COUNT, LOAD_ADDRESS = 50_000, 1 << 40


def generate_input(directory: Path, kind: str, count: int, as_perf_data: bool) -> Path:
    recording, perf_data = directory / "mappings.memhop", directory / "mappings.perf"
    subprocess.run([GENERATOR, kind, str(count), str(ROUND_SIZE), recording], check=True)
    if not as_perf_data:
        return recording
    with perf_data.open("wb") as output:
        subprocess.run([MEMHOP, "export", "--format", "perf", recording], stdout=output, check=True)
    return perf_data


def generate_cpp_input(directory: Path) -> Path:
    """A perf.data with samples all over a program whose code is mostly inlined from system headers."""
    program, path = directory / "regex", directory / "regex.perf"
    subprocess.run(["g++", "-O2", "-g", "-x", "c++", "-", "-o", program], input=CPP_SOURCE, text=True, check=True)
    headers = subprocess.run(["readelf", "-lnW", program], stdout=subprocess.PIPE, text=True, check=True).stdout
    code_segment, = re.findall(r"LOAD +(\S+) \S+ \S+ (\S+) \S+ R E", headers)
    start, size = (int(field, 16) for field in code_segment)
    build_id, = re.findall(r"Build ID: (\w+)", headers)
    offsets = random.Random(1).sample(range(start, start + size), INSTRUCTION_COUNT)
    perf_writer.write_pipe(path, [
        perf_writer.pack_build_id(str(program), bytes.fromhex(build_id)),
        perf_writer.pack_mmap(str(program), LOAD_ADDRESS, start + size),
        *(perf_writer.pack_sample(perf_writer.REMOTE_DRAM, ip=LOAD_ADDRESS + offset) for offset in offsets)])
    return path


def run_benchmarks(directory: Path, measure: Measure) -> Iterator[Comparison]:
    for name, kind, as_perf_data in INPUTS:
        path = generate_input(directory, kind, COUNT // 4, as_perf_data)
        quarter_seconds = [measure(f"{MEMHOP} {command}", path, 1)[0] for command in COMMANDS]
        path = generate_input(directory, kind, COUNT, as_perf_data)
        for command, quarter in zip(COMMANDS, quarter_seconds):
            seconds, megabytes = measure(f"{MEMHOP} {command}", path, 1)
            yield Comparison(f"`{command}`, a million {name}, MB", None, megabytes, limit=LIMIT_MB,
                             note=f"{seconds:.1f} s; a quarter of them: {quarter:.1f} s")
    for path in directory.glob("mappings.*"):
        path.unlink()
    seconds, megabytes = measure(f"{MEMHOP} report --by source", generate_cpp_input(directory), 3)
    yield Comparison(f"`report --by source`, {INSTRUCTION_COUNT:,} C++ instructions, ms", None, 1e3 * seconds,
                     note=f"{megabytes:.0f} MB")
