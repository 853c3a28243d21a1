# SPDX-License-Identifier: GPL-2.0-only
"""Synthetic recordings, for the commands that read a file."""
import json
import subprocess
from pathlib import Path
from typing import Any

from lib.machine import SOURCE_ROOT, Host

L1, L3, LOCAL, REMOTE, REMOTE_CACHE = 1, 4, 5, 6, 9
MODIFIED, STORE = 0x10, 0x80
MAP, FORK, EXEC, EXIT, MAPS_LOST, ALLOC, FREE, PAGE_FAULT, ALLOCS_LOST, CGROUP, OBSERVED = range(1, 12)
ANONYMOUS, FILE, SYSV = 1, 4, 6
READ_ONLY, PRIVATE, SHARED, FOUND_LATER, FORKED = 1, 3, 11, 16, 128
DEFAULT_SAMPLE: dict[str, Any] = {
    "time": 1, "cpu": 0, "pid": 10, "tid": 10, "addr": 0x7000_0000, "phys": 0, "shift": 12, "cpu_node": 0,
    "page_node": 1, "source": REMOTE, "latency": 0, "period": 100, "start": 5, "name": b"app"}


def make_sample(**fields: Any) -> dict[str, Any]:
    values = DEFAULT_SAMPLE | fields
    return values | {"phys": (values["addr"] + (1 << 32)) % (1 << 40) if values["shift"] else 0}


def make_sideband(kind: int, **fields: Any) -> dict[str, Any]:
    return {"c": "c", "kind": kind, "pid": 10, "tid": 10, "time": 0, "start": 0, "end": 0, "offset": 0, "inode": 0,
            "flags": PRIVATE, "name": b""} | fields


def make_observed(start: int, end: int, memory: int = ANONYMOUS, **fields: Any) -> dict[str, Any]:
    """A mapping as the module reports it. Memory kind 0 removes the range."""
    return make_sideband(memory << 8 | OBSERVED, tid=0, start=start, end=end, **fields)


def write_recording(host: Host, records: list[dict[str, Any] | None], mode: str = "dram",
                    compress: bool = False, nodes: list[dict[str, Any]] | None = None,
                    scheduling: list[dict[str, Any]] | None = None, **setup: Any) -> bytes:
    """Writes memhop.data and returns its bytes. None ends a round. `setup` overrides members of the setup chunk."""
    lines = [",".join(value.hex() if isinstance(value, bytes) else str(value) for value in (record or {}).values())
             for record in records]
    subprocess.run(
        [str(SOURCE_ROOT / "build/selftests/write-recording"), *["-z"] * compress, "memhop.data"], cwd=host.dir,
        input="".join(line + "\n" for line in lines), text=True, check=True,
        env={"RECORDING_MODE": mode, "RECORDING_METADATA": json.dumps(setup),
             "RECORDING_SCHEDULING": json.dumps(scheduling or [])} |
        ({"RECORDING_NODES": json.dumps(nodes)} if nodes else {}))
    return (host.dir / "memhop.data").read_bytes()


def generate_recording(host: Host, distribution: str, sample_count: int, compress: bool = False) -> Path:
    """Writes a large server's samples to memhop.data. selftests/tools/generate-recording.c describes them."""
    path = host.dir / "memhop.data"
    subprocess.run([SOURCE_ROOT / "build/selftests/generate-recording", *["-z"] * compress, distribution,
                    str(sample_count), path], check=True)
    return path


def get_report_column(host: Host, column: str, *options: str) -> list[str]:
    return [row[column] for row in host.get_rows("report", *options)]
