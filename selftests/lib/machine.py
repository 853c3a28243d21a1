# SPDX-License-Identifier: GPL-2.0-only
"""Runs commands on the host, or in one boot of the test machine that many tests share."""
import csv
import io
import os
import re
import select
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

SOURCE_ROOT = Path(__file__).resolve().parents[2]
MEMHOP = SOURCE_ROOT / "build/memhop"
# These timeouts only detect a hang. A busy host makes the emulator several times slower.
BOOT_TIMEOUT_SECONDS = 5000
COMMAND_TIMEOUT_SECONDS = 480

# perf can neither map a file in the shared directory nor, on Linux 7.3, write its ring to one.
# A script's perf.data is moved there when the script has ended.
PERF_DATA = "/dev/shm/perf.data"
# Options for perf record that disable slow features which no test uses.
PERF_WITH_IDS = f"-q -N --no-bpf-event -o {PERF_DATA}"
PERF_QUIET = f"-B {PERF_WITH_IDS}"
NOBODY_UID = 65534
# A prefix for a command.
RUN_UNPRIVILEGED = f"setpriv --reuid {NOBODY_UID} --regid {NOBODY_UID} --clear-groups"

Row = dict[str, str]

# Prepended to every script in the guest.
PRELUDE = r"""
set -eu -o pipefail
# wait_until CONDITION...: the limit is an attempt count, because virtual time jumps during file I/O.
wait_until() { local try; for ((try = 0; try < 2000; try++)); do "$@" && return; sleep 0.05; done; exit 99; }
# wait_for_recording FILE: waits until the recorder of FILE has started its session.
wait_for_recording() { wait_until test -s "$1"; }
"""

# Each script gets a process group, so that its remaining processes can be killed.
SHELL = f"""while read -r _; do
    set -m
    (source ./script) </dev/null >stdout 2>stderr &
    set +m
    wait $!
    status=$?
    while kill -KILL -- -$! 2>/dev/null; do sleep 0.02; done
    [[ ! -e {PERF_DATA} ]] || mv {PERF_DATA} .
    echo $status
done"""


@dataclass(frozen=True)
class Result:
    status: int
    out: str
    err: str


def run_make(*targets: str) -> None:
    subprocess.run(["make", "-s", "-j2", "-C", SOURCE_ROOT, *targets], stdout=sys.stderr, check=True,
                   env=os.environ | {"MAKEFLAGS": ""})


def build_test_programs(*kernels: str) -> None:
    """Builds the controller and the tests' programs, and a test machine for each of `kernels`."""
    run_make("test-programs", *(f"vm-{kernel}" for kernel in kernels))


def parse_csv(text: str) -> list[Row]:
    return list(csv.DictReader(io.StringIO(text)))


class Host:
    """A scratch directory, in which commands run on the host."""

    def __init__(self, directory: Path) -> None:
        self.dir = directory

    def run_memhop(self, *arguments: str, status: int | None = 0) -> Result:
        process = subprocess.run([MEMHOP, *arguments], cwd=self.dir, capture_output=True, timeout=120,
                                 stdin=subprocess.DEVNULL, check=False)
        result = Result(process.returncode, process.stdout.decode(), process.stderr.decode())
        assert status is None or result.status == status, f"memhop {arguments}: {result}"
        return result

    def run_perf(self, *arguments: str) -> str:
        """Runs perf on perf.data, and removes the file."""
        process = subprocess.run(["perf", *arguments, "-i", "perf.data"], cwd=self.dir, capture_output=True, text=True,
                                 stdin=subprocess.DEVNULL, timeout=120, check=False)
        assert not process.returncode, process.stderr
        (self.dir / "perf.data").unlink()
        return process.stdout

    def count_perf_levels(self, comm: str) -> dict[str, int]:
        """Counts the samples of `comm` by data source. perf report would merge remote RAM with remote caches."""
        output = self.run_perf("script", "-F", "comm,data_src")
        lines = [line for line in output.splitlines() if line.split()[0] == comm]
        # Before Skylake the kernel gives remote RAM the level number of L3, and perf 6.12 prints only that.
        patterns = {"L3": "LVL L3", "Local RAM": "LVL (Local )?RAM", "Remote RAM": "LVL (Remote )+(RAM|L3)"}
        return {level: sum(bool(re.search(pattern, line)) for line in lines) for level, pattern in patterns.items()}

    def get_rows(self, *arguments: str) -> list[Row]:
        return parse_csv(self.run_memhop(*arguments, "--format", "csv").out)

    def read_csv(self, name: str) -> list[Row]:
        return parse_csv((self.dir / name).read_text())

    def run_on_host(self, script: str, **environment: str) -> str:
        """Runs a bash script that must succeed, and returns its standard output."""
        process = subprocess.run(["bash", "-eu", "-o", "pipefail", "-c", script], cwd=self.dir, capture_output=True,
                                 text=True, env=os.environ | {"MAKEFLAGS": ""} | environment, check=False)
        assert not process.returncode, process
        return process.stdout

    def close(self) -> None:
        pass


class Machine(Host):
    """The guest shares the directory. Results are analysed on the host, which is faster."""

    def __init__(self, directory: Path, options: str) -> None:
        super().__init__(directory)
        arguments = options.split()
        self.cpu = arguments[arguments.index("--cpu") + 1] if "--cpu" in arguments else "skx"
        self.log = open(directory / "vm.log", "w+", errors="replace")
        self.vm = subprocess.Popen(
            [SOURCE_ROOT / "selftests/vm/run", "--timeout", str(BOOT_TIMEOUT_SECONDS), *arguments, "--", "bash", "-c",
             SHELL], cwd=directory, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.log,
            bufsize=0)

    def run_shell(self, script: str, status: int | None = 0) -> Result:
        assert self.vm.stdin and self.vm.stdout
        assert self.vm.poll() is None, "the test machine has stopped"
        (self.dir / "script").write_text(PRELUDE + script + "\n")
        os.write(self.vm.stdin.fileno(), b"\n")
        if not select.select([self.vm.stdout], [], [], COMMAND_TIMEOUT_SECONDS)[0]:
            self.vm.terminate()
        line = self.vm.stdout.readline()
        assert line, f"the test machine hung or stopped in: {script}\n{self.get_log_tail()}"
        result = Result(int(line), (self.dir / "stdout").read_text(errors="replace"),
                        (self.dir / "stderr").read_text(errors="replace"))
        assert status is None or result.status == status, f"{script}\n{result}"
        return result

    def get_log_tail(self) -> str:
        """The end of the script's standard error, and of the console log."""
        paths = self.dir / "stderr", Path(self.log.name)
        return "".join(path.read_text(errors="replace")[-3000:] for path in paths if path.exists())

    def close(self) -> None:
        """Fails if the kernel logged a warning or an oops since boot."""
        assert self.vm.stdin
        self.vm.stdin.close()
        try:
            status = self.vm.wait(COMMAND_TIMEOUT_SECONDS)
        finally:
            self.vm.terminate()
        self.log.seek(0)
        assert status == 0, self.log.read()
