# SPDX-License-Identifier: GPL-2.0-only
"""Intel's event lists, as the kernel source has them, and memhop explain."""
import functools
import json
import os
import re
from pathlib import Path

from lib.machine import SOURCE_ROOT, Host

LIST_DIRECTORY = "tools/perf/pmu-events/arch/x86"
EVENT_LISTS = SOURCE_ROOT / "build/linux/source" / LIST_DIRECTORY
# MEMHOP_LINUX_SOURCE names a newer Linux source tree.
NEWEST_LISTS = Path(os.environ.get("MEMHOP_LINUX_SOURCE", SOURCE_ROOT / "build/linux/source")) / LIST_DIRECTORY
DIRECTORIES = {
    "nhm": "nehalemep", "wsm": "westmereep-dp", "snb": "jaketown", "ivb": "ivytown", "hsx": "haswellx",
    "bdx": "broadwellx", "skx": "skylakex", "clx": "cascadelakex", "icx": "icelakex", "spr": "sapphirerapids",
    "emr": "emeraldrapids", "gnr": "graniterapids", "srf": "sierraforest"}

ListedEvent = dict[str, str]


def find_listed_cpus() -> list[str]:
    """Omits a CPU that is newer than every available tree."""
    cpus = [cpu for cpu, directory in DIRECTORIES.items() if (NEWEST_LISTS / directory).exists()]
    assert cpus, f"{NEWEST_LISTS} is missing; remove build/linux/source, and it is fetched again"
    return cpus


@functools.cache
def read_event_list(cpu: str, lists: Path = EVENT_LISTS) -> dict[str, ListedEvent]:
    if not (lists / DIRECTORIES[cpu]).exists():
        lists = NEWEST_LISTS
    files = [path for path in (lists / DIRECTORIES[cpu]).glob("*.json") if not re.search("uncore|metric", path.name)]
    assert files, f"{lists} has no event list for {cpu}"
    return {event["EventName"]: event for path in files for event in json.loads(path.read_text())
            if "EventName" in event}


def get_field(event: ListedEvent, field: str) -> int:
    return int(event.get(field, "0").split(",")[0], 0)


def encode_config(event: ListedEvent) -> int:
    shifts = {"EventCode": 0, "UMask": 8, "EdgeDetect": 18, "AnyThread": 21, "Invert": 23, "CounterMask": 24}
    config = 0
    for field, shift in shifts.items():
        config |= get_field(event, field) << shift
    return config


def run_explain(host: Host, cpu: str, *arguments: str, status: int = 0) -> str:
    """Returns both output streams, without line breaks."""
    result = host.run_memhop("explain", "--cpu", cpu, *arguments, status=status)
    return " ".join((result.out + result.err).split())
