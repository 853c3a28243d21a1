# SPDX-License-Identifier: GPL-2.0-only
"""Compares a recording with the ground truth that the PMU model logs."""
import json
from functools import cached_property

from lib.machine import Host, Machine, Result, Row

LEVELS = ("l1", "l2", "l3", "l3_hitm", "remote_fwd", "remote_hitm", "local_dram", "remote_dram")
# memhop's data source for each of the model's levels.
SOURCES = ("l1", "l2", "l3", "l3", "remote_cache", "remote_cache", "local_dram", "remote_dram", "local_pmem",
           "remote_pmem")
REGION_BASE = 0x600000000000
REGION_STRIDE = 4 << 30
# The emulator is slow, and its time would count against the default budget.
HIGH_RATE = "--period 500 --budget 100"
# In host time the recorder's start alone exceeds 1%. This leaves the drains at least that much.
DEFAULT_RATE_OPTIONS = "--budget 16"


def get_region_index(address: str) -> int:
    """The N of `load --slot N` whose region contains `address`. Out of range for any other address."""
    return (int(address, 16) - REGION_BASE) // REGION_STRIDE


def sum_column(rows: list[Row], column: str) -> int:
    return sum(int(row[column]) for row in rows)


class Truth:
    def __init__(self, host: Host, name: str = "truth") -> None:
        self.cpus = host.read_csv(f"{name}.cpus.csv")
        self.pages = host.read_csv(f"{name}.pages.csv")
        self.records = host.read_csv(f"{name}.records.csv")
        self.cpu_nodes = {cpu["cpu"]: cpu["node"] for cpu in self.cpus}

    def count_dram_loads(self, region: int | None = None) -> tuple[int, int]:
        """Local and remote loads by node, of one region or of all."""
        counts = [0, 0]
        for page in self.pages:
            if region is None or get_region_index(page["addr"]) == region:
                is_remote = page["node"] != self.cpu_nodes[page["cpu"]]
                counts[is_remote] += int(page["local_dram"]) + int(page["remote_dram"])
        return counts[0], counts[1]

    def get_remote_pct(self, region: int | None = None) -> float:
        local, remote = self.count_dram_loads(region)
        return 100 * remote / (local + remote)


def is_mislabelled(record: dict[str, str]) -> bool:
    """True if the status names only other counters, as on formats 1 and 2 after an NMI has cleared the writer's bit."""
    status = int(record["status"], 0) & 0xff
    return status != 0 and not status & int(record["counters"], 0)


class Recording:
    def __init__(self, host: Host, result: Result, name: str = "memhop.data") -> None:
        self.host, self.result, self.name = host, result, name
        self.report = json.loads(host.run_memhop("report", "--format", "json", name).out)
        self.summary = self.report["summary"]

    @cached_property
    def truth(self) -> Truth:
        return Truth(self.host)

    @cached_property
    def samples(self) -> list[Row]:
        return self.host.get_rows("export", self.name)

    @cached_property
    def address_ranges(self) -> list[tuple[str, range]]:
        """The pid and the address range that each `load` process printed."""
        lines = [line.split() for line in self.result.out.splitlines() if " 0x6" in line]
        return [(pid, range(int(address, 16), int(address, 16) + int(size))) for pid, address, size in lines]

    def get_count(self, name: str) -> int:
        return sum(cpu[name] for cpu in self.report["account"])

    def select_region(self, region: int = 0) -> list[Row]:
        return [sample for sample in self.samples if get_region_index(sample["addr"]) == region]

    def get_remote_pct(self, region: int = 0) -> float:
        weights = {"local_dram": 0, "remote_dram": 0}
        for sample in self.select_region(region):
            if sample["class"] in weights:
                weights[sample["class"]] += int(sample["period"])
        return 100 * weights["remote_dram"] / sum(weights.values())

    def assert_records_accounted(self) -> None:
        """Every record that the model wrote is accounted for on its own CPU."""
        written = {int(cpu["cpu"]): int(cpu["records"]) for cpu in self.truth.cpus}
        counted = dict.fromkeys(written, 0) | {cpu["cpu"]: cpu["records"] for cpu in self.report["account"]}
        assert counted == written, f"counted {self.report['account']}, written {written}"
        assert self.summary["samples"] == self.get_count("delivered")

    def assert_estimates_match(self) -> None:
        """The estimated DRAM loads are within 1% of ground truth plus sampling error, the remote share within 2 points.

        Sampling is periodic, so its error is the unfinished period of each of a CPU's two counters.
        """
        expected = sum(self.truth.count_dram_loads())
        periods = [int(sample["period"]) for sample in self.samples]
        sampling_error = 2 * len(self.report["account"]) * max(periods)
        assert sampling_error < 0.03 * expected, f"too few samples: {sampling_error=}, {expected=}"
        assert abs(sum(periods) - expected) <= 0.01 * expected + sampling_error, (sum(periods), expected)
        assert abs(self.summary["remote_pct"] - self.truth.get_remote_pct()) <= 2, (
            self.summary, self.truth.get_remote_pct())
        print(f"# estimate {100 * (sum(periods) / expected - 1):+.2f}%, "
              f"remote share {self.summary['remote_pct'] - self.truth.get_remote_pct():+.2f} points")

    def assert_samples_match(self, page_sizes: bool = True) -> None:
        """Each sample matches one of the model's records, in order, with the correct page and process."""
        records_by_cpu = {cpu["cpu"]: iter([record for record in self.truth.records if record["cpu"] == cpu["cpu"]])
                          for cpu in self.truth.cpus}
        # Record format 1 has only the address of the next instruction.
        ip_column = "next_ip" if getattr(self.host, "cpu", "") in ("wsm", "snb", "ivb") else "ip"
        for sample in self.samples:
            # A parent whose records were filtered out has the addresses of its child, on other frames.
            # One of perf's records can have the same address, from another source.
            record = next((record for record in records_by_cpu[sample["cpu"]]
                           if (record["addr"], record[ip_column]) == (sample["addr"], sample["ip"])
                           and sample["phys"] in ("", record["phys"])
                           and (sample["source"] == SOURCES[int(record["seen"])] or is_mislabelled(record))), None)
            assert record, f"no record in order with this address, frame and source: {sample}"
            assert sample["latency"] == (record["latency"] if self.summary["mode"] == "latency" else "")
            assert sample["cpu_node"] == self.truth.cpu_nodes[sample["cpu"]]
            if sample["phys"]:
                assert (sample["phys"], sample["page_node"]) == (record["phys"], record["node"]), (sample, record)
                assert bool(sample["page_size"]) == page_sizes
            else:
                # perf looks up the frame and the size separately, and may find only the size.
                assert not sample["page_node"] and (not sample["page_size"] or self.name == "perf.data"), sample
            if sample["source"].endswith(("dram", "pmem")):
                expected_class = "local_dram" if record["node"] == sample["cpu_node"] else "remote_dram"
                assert sample["class"] == (expected_class if sample["phys"] else "unknown"), (sample, record)
            owners = [pid for pid, addresses in self.address_ranges if int(sample["addr"], 16) in addresses]
            assert not owners or sample["pid"] in owners, f"{sample} belongs to {owners}"


def get_resolved_pct(samples: list[Row]) -> float:
    return 100 * sum(bool(sample["phys"]) for sample in samples) / len(samples)


def read_module_symbols(host: Host) -> dict[int, str]:
    """The module's symbols by address, from a copy of /proc/kallsyms in the scratch directory."""
    lines = [line.split() for line in (host.dir / "kallsyms").read_text().splitlines()]
    symbols = {int(fields[0], 16): fields[2] for fields in lines if fields[-1] == "[memhop]"}
    assert len(symbols) > 20
    return symbols


def get_executed_module_functions(host: Host) -> set[str]:
    """The module's functions in the model's last profile."""
    symbols = read_module_symbols(host)
    return {symbols[ip] for block in host.read_csv("truth.profile.csv") if (ip := int(block["ip"], 16)) in symbols}


def has_executed(host: Host, function: str) -> bool:
    """Fails for an unknown name, so that `not has_executed()` cannot pass because the function was renamed."""
    assert function in read_module_symbols(host).values(), f"the module has no function {function}"
    return function in get_executed_module_functions(host)


def record_command(guest: Machine, options: str, command: str, status: int = 0, before: str = "") -> Recording:
    """Records `command` while the model logs the ground truth."""
    (guest.dir / "workload").write_text(f"set -e\n{command}\n")
    script = f"{before}\ntruth truth memhop record -f {options} -- bash workload"
    return Recording(guest, guest.run_shell(script, status))


def record_while(guest: Machine, options: str, script: str, before: str = "") -> Recording:
    """Records the whole machine while `script` runs. The recorder's pid is in $recorder."""
    (guest.dir / "workload").write_text(f"""
        rm -f memhop.data
        {before}
        memhop record {options} & recorder=$!
        wait_for_recording memhop.data
        {script}
        kill -INT $recorder
        wait $recorder
    """)
    return Recording(guest, guest.run_shell("export -f wait_until wait_for_recording; truth truth bash -e workload"))
