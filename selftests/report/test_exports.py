# SPDX-License-Identifier: GPL-2.0-only
"""perf and pprof open the output of memhop export, and report the same counts."""
import collections
import random
import re
import subprocess

from lib import perf_writer
from lib.ground_truth import sum_column
from lib.machine import MEMHOP
from lib.runner import HOST, SKX, run_on
from lib.synthetic import (FILE, L1, L3, LOCAL, MODIFIED, REMOTE, REMOTE_CACHE, make_observed, make_sample,
                           write_recording)
from lib.workloads import build_workload, find_marked_line

# perf 6.1 prints both the level's mask and its number, and perf 6.12 only the number.
PERF_LEVEL_PATTERNS = {"l3": "L3", "local_dram": "(?:Local )?RAM", "remote_dram": "(?:Remote )+RAM",
                       "remote_cache": "Remote socket"}
LOCATION_COLUMNS = ("object", "symbol", "kind", "binary", "source", "pid", "cpu_node", "page_node")


def count_samples_by_level(report):
    return {level: sum(map(int, re.findall(rf"^ +[\d.]+% +(\d+) +{pattern}", report, re.M)))
            for level, pattern in PERF_LEVEL_PATTERNS.items()}


def run_on_host(host, command):
    return subprocess.run(command, shell=True, cwd=host.dir, capture_output=True, text=True, check=True, timeout=120,
                          stdin=subprocess.DEVNULL)


def count_by_location(host, name, column):
    counts = collections.Counter()
    for row in host.get_rows("report", "--by", "object,symbol,source,node", name):
        counts[tuple(row[key] for key in LOCATION_COLUMNS)] += int(row[column])
    return counts


def record_sharing_and_global(guest):
    build_workload(guest, "sharing.c")
    build_workload(guest, "global.c")
    guest.run_shell("memhop record -q -e latency --stores --period 101 --budget 100 -- sh -c './sharing; ./global'")


@run_on(SKX)
def test_perf_mem_and_perf_c2c_report_the_same_counts(guest):
    record_sharing_and_global(guest)
    run_on_host(guest, f"{MEMHOP} export --format perf >perf.data; {MEMHOP} export --format perf | cat >piped.data")
    assert (guest.dir / "perf.data").read_bytes() == (guest.dir / "piped.data").read_bytes()
    assert (guest.dir / "perf.data").stat().st_mode & 0o777 == 0o600
    levels = {row["level"]: row for row in guest.get_rows("report", "--by", "level")}

    report = run_on_host(guest, "perf mem report --stdio -n --sort=mem,sym,comm")
    assert "order" not in report.stderr
    loads = report.stdout.split("memhop/stores/")[0]
    counts = count_samples_by_level(loads)
    assert counts == {level: int(levels[level]["samples"]) for level in PERF_LEVEL_PATTERNS}
    top = guest.get_rows("report", "--by", "symbol,level")[0]
    assert top["symbol"] == "look_up"
    assert re.search(rf" {top['samples']} +{PERF_LEVEL_PATTERNS['remote_dram']}.* look_up +global", loads)

    c2c = run_on_host(guest, "perf c2c report --stdio").stdout
    lines = guest.get_rows("report", "--contention", "--top", "0")
    assert int(re.search(r"Load Remote HITM +: +(\d+)", c2c)[1]) == sum_column(lines, "across") > 500
    assert int(re.search(r"  Store Operations +: +(\d+)", c2c)[1]) == sum_column(levels.values(), "stores")
    assert re.search(rf"^ +0 +{lines[0]['line']} ", c2c, re.M)

    # Rows that tie may come in another order.
    imported, original = (guest.run_memhop("report", "--by", "page,thread,level", "--format", "csv", name).out
                          for name in ("perf.data", "memhop.data"))
    assert sorted(imported.splitlines()) == sorted(original.splitlines())

    for column in "samples", "stores":
        imported, original = (count_by_location(guest, name, column) for name in ("perf.data", "memhop.data"))
        assert imported == original, (column, imported - original, original - imported)


@run_on(SKX)
def test_pprof_and_folded_stacks_report_the_same_counts(guest):
    record_sharing_and_global(guest)
    samples = [sample for sample in guest.get_rows("export") if sample["op"] == "load"]
    remote = sum(int(sample["period"]) for sample in samples if sample["class"] == "remote_dram")
    top = guest.get_rows("report", "--by", "symbol,object")[0]

    run_on_host(guest, f"{MEMHOP} export --format pprof >profile")
    lines = run_on_host(guest, "go tool pprof -top -lines profile").stdout
    assert f"of {remote} total" in lines
    source = find_marked_line("global.c", "lookup")
    assert re.search(rf"cum%\n +{int(top['remote']) * 101} .* look_up \S+/{source}$", lines, re.M)
    assert f"of {len(samples)} total" in run_on_host(guest, "go tool pprof -top -sample_index=samples profile").stdout
    assert re.search(r"object: Total.*\n.*hot_table", run_on_host(guest, "go tool pprof -tags profile").stdout)

    stacks = [line.rsplit(" ", 1) for line in guest.run_memhop("export", "--format", "folded").out.splitlines()]
    assert ["global;hot_table;look_up;remote_dram", str(int(top["remote"]) * 101)] in stacks
    assert sum(int(count) for _, count in stacks) == 101 * len(samples)


def export_perf_data(host):
    """Returns the export's standard error."""
    return run_on_host(host, f"{MEMHOP} export --format perf >perf.data").stderr


@run_on(HOST)
def test_perf_export_gives_each_sample_its_own_mapping_or_none(host):
    """The CPUs' samples overlap in time and often tie, while their mappings are replaced and removed."""
    generator, records, expected, names = random.Random(1), [], {}, {}
    for start in range(1, 1000, 100):
        for cpu in range(4):
            for time in sorted(generator.choices(range(start, start + 100), k=50)):
                page = generator.randrange(0x70000, 0x70004)
                if generator.random() < 0.2:
                    name = generator.choice(("", f"/file{len(records)}"))
                    records.append(make_observed(page << 12, page + 2 << 12, FILE if name else 0, name=name.encode()))
                    names |= {page: name, page + 1: name}
                address = (page << 12) + len(expected)
                records.append(make_sample(time=time, cpu=cpu, addr=address))
                expected[address] = names.get(page, "")
        records.append(None)
    write_recording(host, records)
    export_perf_data(host)
    for name in "memhop.data", "perf.data":
        rows = host.get_rows("report", "--by", "address,mapping", name)
        differences = {(int(row["address"], 16), row["mapping"]) for row in rows} ^ expected.items()
        assert not differences, (name, sorted(differences)[:10])
    report = run_on_host(host, "perf mem report --stdio -n --sort=dso_daddr")
    assert "order" not in report.stderr
    counts = collections.Counter()
    for count, name in re.findall(r"^ +[\d.]+% +(\d+) +(\S+)", report.stdout, re.M):
        counts[name] += int(count)
    assert counts == collections.Counter(name[1:] or "[unknown]" for name in expected.values())


@run_on(HOST)
def test_perf_mem_shows_the_remote_share_of_a_dram_recording(host):
    """Half of the samples are remote, with three times the period."""
    write_recording(host, [make_sample(time=time, period=300) if time % 2 else
                           make_sample(time=time, addr=0x8000_0000, page_node=0, source=LOCAL)
                           for time in range(1, 101)])
    assert not export_perf_data(host)
    report = run_on_host(host, "perf mem report --stdio --sort=mem").stdout
    assert re.findall(r"^ +([\d.]+)% +50 +(Remote)?", report, re.M) == [("75.00", "Remote"), ("25.00", "")], report

    imported, = host.get_rows("report", "perf.data")
    assert (imported["mode"], imported["remote_pct"], imported["remote_loads"]) == ("dram", "75.00", "15000")
    assert {row["latency"] for row in host.get_rows("export", "perf.data")} == {""}


@run_on(HOST)
def test_perf_export_has_level_numbers_and_latencies(host):
    sources = (L1, L3, LOCAL, REMOTE, REMOTE_CACHE, REMOTE_CACHE | MODIFIED)
    write_recording(host,
                    [make_sample(time=index + 1, addr=(index + 1) << 28, source=source, page_node=int(source != LOCAL),
                                 latency=10 + index) for index, source in enumerate(sources)], mode="latency")
    export_perf_data(host)
    words = [int(line.split()[0], 16) for line in run_on_host(host, "perf script -F data_src").stdout.splitlines()]
    level_number_and_remote = [(word >> 33 & 0xf, word >> 37 & 1) for word in words]
    assert level_number_and_remote == [(0x1, 0), (0x3, 0), (0xd, 0), (0xd, 1), (0xb, 1), (0xb, 1)]
    assert run_on_host(host, "perf script -F weight").stdout.split() == [str(10 + index) for index in range(6)]
    assert count_samples_by_level(run_on_host(host, "perf mem report --stdio -n --sort=mem,sym,comm").stdout) == {
        "l3": 1, "local_dram": 1, "remote_dram": 1, "remote_cache": 2}
    c2c = run_on_host(host, "perf c2c report --stdio --stats").stdout
    assert [re.search(rf"Load Remote {name} +: +(\d+)", c2c)[1] for name in ("DRAM", "HIT", "HITM")] == ["1", "1", "1"]
    assert host.get_rows("export", "perf.data") == host.get_rows("export")


@run_on(HOST)
def test_exports_preserve_the_loss_count(host):
    perf_writer.write_file(host.dir / "memhop.data", [
        perf_writer.pack_sample(perf_writer.REMOTE_DRAM),
        perf_writer.pack_side_band(perf_writer.RECORD_LOST_SAMPLES, perf_writer.pack_words(42))])
    assert "42 records were lost" in export_perf_data(host)
    assert "Total Lost Samples: 42" in run_on_host(host, "perf mem report --stdio").stdout
    assert host.get_rows("report", "perf.data")[0]["lost"] == "42"
    assert "Kernel mode" in host.run_memhop("report", "perf.data").out
    for format_name in "csv", "jsonl", "folded":
        assert "42 records were lost" in host.run_memhop("export", "--format", format_name).err
    run_on_host(host, f"{MEMHOP} export --format pprof >profile")
    assert "42 records were lost" in run_on_host(host, "go tool pprof -comments profile").stdout


@run_on(HOST)
def test_exports_preserve_the_warning_of_a_partial_recording(host):
    warning = "shares are unrepresentative"
    write_recording(host, [make_sample()], mode="partial")
    assert warning in export_perf_data(host)
    assert warning in run_on_host(host, "perf mem report --stdio").stdout
    assert warning in host.run_memhop("report", "perf.data").out
    assert warning in run_on_host(host, f"{MEMHOP} export --format pprof >profile").stderr
    assert warning in run_on_host(host, "go tool pprof -comments profile").stdout
    assert warning in host.run_memhop("export").err
