# SPDX-License-Identifier: GPL-2.0-only
"""report and export on the files that perf writes."""
import collections
import os
import re
import shutil
import subprocess
from pathlib import Path

from lib.asserts import assert_near
from lib.ground_truth import Recording, get_region_index
from lib.machine import MEMHOP, PERF_DATA, PERF_QUIET, SOURCE_ROOT, Result, parse_csv, run_make
from lib.runner import HOST, HSX, SKX, SPR, Skip, run_on

PERF_MEM = f"perf mem record -t load --all-user {PERF_QUIET} -c 1009"
NODE_OPTIONS = "--phys-data --sample-cpu"
WORKLOAD = "sh -c 'load --cpu 0 --nodes 0,1 --loads 5e5; load --cpu 1 --nodes 0 --slot 1 --threads 2 --loads 5e5'"


def record_with_perf(guest, command):
    result = guest.run_shell(f"rm -f perf.data; truth truth {command}")
    return Recording(guest, Result(0, result.out + result.err, ""), "perf.data")


@run_on(HSX, SKX, SPR)
def test_perf_mem_plain_compressed_and_piped_files_are_read(guest):
    """Haswell and Skylake encode their sources differently. Sapphire Rapids has a group of events."""
    extra_options = "-g --user-regs=ax --intr-regs=bx --data-page-size"
    for options in ("", f"-z {extra_options}", f"-o - >{PERF_DATA}"):
        run = record_with_perf(guest, f"{PERF_MEM} {NODE_OPTIONS} {options} -- {WORKLOAD}")
        assert len(run.address_ranges) == 2, run.result
        assert_near(run.summary["samples"], len(run.truth.records), 0.01 * len(run.truth.records))
        run.assert_samples_match(page_sizes="page-size" in options)
        # Five standard deviations, for about 430 samples.
        assert_near(run.get_remote_pct(0), run.truth.get_remote_pct(0), 12)
        assert run.get_remote_pct(1) == 100 and run.summary["remote_loads"] is None
        assert {sample["process"] for sample in run.select_region(0) + run.select_region(1)} == {"load"}
        assert len({sample["tid"] for sample in run.select_region(1)}) == 2

    piped = subprocess.run([MEMHOP, "export", "-"], input=(guest.dir / "perf.data").read_bytes(), capture_output=True,
                           check=True)
    assert parse_csv(piped.stdout.decode()) == run.samples


@run_on(SKX)
def test_data_source_is_used_without_physical_addresses(guest):
    run = record_with_perf(guest, f"{PERF_MEM} -- load --cpu 0 --nodes 1")
    assert {(sample["cpu"], sample["phys"], sample["page_node"]) for sample in run.samples} == {("", "", "")}
    assert run.get_remote_pct() == 100 and run.summary["corrected_to_local"] is None
    assert "the CPU's own labels" in guest.run_memhop("report", "perf.data").out
    assert "the CPU's own labels" in guest.run_memhop("report", "--by", "page", "perf.data").err


@run_on(SKX)
def test_perf_c2c_stores_are_read(guest):
    run = record_with_perf(guest, f"perf c2c record --all-user -- {PERF_QUIET} -c 1009 -- load --write --loads 1e6")
    operations = collections.Counter(sample["op"] for sample in run.select_region())
    assert_near(operations["store"], 1e6 / 1009, 30)
    assert run.summary["samples"] == sum(sample["op"] == "load" for sample in run.samples) > 500


@run_on(HSX, SKX)
def test_perf_record_dram_events_give_load_estimates(guest):
    local, remote = "-e r01d3:upp", f"-e r0{4 if guest.cpu == 'hsx' else 2}d3:upp"
    command = f"perf record {PERF_QUIET} -d {NODE_OPTIONS} -c 1009 %s -- load --cpu 0 --nodes 0,1"
    run = record_with_perf(guest, command % f"{local} {remote}")
    assert {(sample["source"], sample["class"], sample["page_node"]) for sample in run.select_region()} == {
        ("local_dram", "local_dram", "0"), ("remote_dram", "remote_dram", "1")}
    assert_near(run.summary["remote_loads"], run.truth.count_dram_loads(0)[1], 0.02 * run.truth.count_dram_loads(0)[1])
    assert record_with_perf(guest, command % remote).summary["remote_loads"] is None
    assert "shares are unrepresentative" in guest.run_memhop("report", "perf.data").out


@run_on(SKX)
def test_l3_misses_are_classified_alike_from_perf_and_record(guest):
    workload = "-- load --cpu 0 --nodes 0,1"
    guest.run_shell(f"""perf record {PERF_QUIET} -d {NODE_OPTIONS} -c 1009 -e r5320d1:upp {workload}
                        memhop record -q -e mem_load_retired.l3_miss --period 1009 --budget 100 {workload}""")
    for name in "perf.data", "memhop.data":
        assert guest.get_rows("report", name)[0]["mode"] == "l3_miss"
        assert {(sample["source"], sample["class"], sample["page_node"]) for sample in guest.get_rows("export", name)
                if get_region_index(sample["addr"]) == 0 and sample["page_node"]} == {
            ("l3_miss", "local_dram", "0"), ("l3_miss", "remote_dram", "1")}


@run_on(SKX)
def test_perf_record_threads_directory_is_merged(guest):
    guest.run_shell(f"""rm -rf threads
                        perf record -B -q -N --no-bpf-event -o /dev/shm/threads --threads -z -d {NODE_OPTIONS} -c 1009 \
                            -e r01d3:upp -e r02d3:upp -- {WORKLOAD}
                        cp -r /dev/shm/threads .; rm -r /dev/shm/threads""")
    samples = guest.get_rows("export", "threads")
    assert [int(sample["time_ns"]) for sample in samples] == sorted(int(sample["time_ns"]) for sample in samples)
    assert {(sample["cpu"], sample["process"]) for sample in samples if get_region_index(sample["addr"]) in (0, 1)} == {
        ("0", "load"), ("1", "load")}
    assert guest.get_rows("report", "threads")[0]["mode"] == "dram"


@run_on(SKX)
def test_counter_values_and_raw_data_in_a_sample_are_skipped(guest):
    run = record_with_perf(guest,
                           f"perf record {PERF_QUIET} -d -R {NODE_OPTIONS} -c 1009 -a -e '{{r02d3:upp,r01d3:u}}:S' "
                           "-- load --cpu 0 --nodes 1")
    assert len(run.select_region()) > 500
    assert {(sample["cpu"], sample["page_node"]) for sample in run.select_region()} == {("0", "1")}


@run_on(SKX)
def test_samples_lost_by_perf_are_reported(guest):
    """perf's one-page ring buffer overflows while perf is stopped."""
    run = record_with_perf(
        guest, f"{PERF_MEM} {NODE_OPTIONS} -m 1 -- sh -c 'kill -STOP $PPID; load --cpu 0 --nodes 1; kill -CONT $PPID; "
        "sleep 0.5; load --cpu 0 --nodes 1 --loads 1e4'")
    assert run.summary["lost"] > 500 and "as perf reports it" in guest.run_memhop("report", "perf.data").out
    assert_near(run.summary["samples"] + run.summary["lost"], len(run.truth.records), 0.1 * len(run.truth.records))


@run_on(SKX)
def test_truncated_and_unfinished_files_are_read_partially(guest):
    all_samples = record_with_perf(guest, f"{PERF_MEM} {NODE_OPTIONS} -- load --cpu 0 --nodes 1").samples
    data = (guest.dir / "perf.data").read_bytes()
    for integrity_error, status, truncated_data in (("truncated", 1, data[:len(data) // 2 | 1]),
                                                    ("unfinished", 0, data[:48] + bytes(8) + data[56:len(data) // 2])):
        (guest.dir / "perf.data").write_bytes(truncated_data)
        result = guest.run_memhop("export", "perf.data", status=status)
        assert re.fullmatch(f"memhop: these are the CPU's own labels.*\nmemhop: perf.data: {integrity_error}.*\n",
                            result.err)
        addresses = [sample["addr"] for sample in parse_csv(result.out) if get_region_index(sample["addr"]) == 0]
        assert len(addresses) > 300 and set(addresses) < {sample["addr"] for sample in all_samples}


@run_on(SKX)
def test_file_readers_survive_fuzzing(guest):
    run_make("build/fuzz-readers")
    shutil.rmtree(guest.dir / "seeds", ignore_errors=True)
    perf_mem = f"perf mem record --all-user {PERF_QUIET} -c 20011 {NODE_OPTIONS}"
    guest.run_shell(f"""mkdir seeds
                        {perf_mem} -g -- load --loads 1e5; mv {PERF_DATA} seeds/file
                        {perf_mem} -z -- load --loads 1e5; mv {PERF_DATA} seeds/packed
                        {perf_mem} -o - -- load --loads 1e5 | cat >seeds/pipe""")
    for recording in (SOURCE_ROOT / "selftests/data").glob("*.memhop"):
        shutil.copy(recording, guest.dir / "seeds")
    # A CPU time limit detects an endless loop at any host load, unlike libFuzzer's wall-clock -timeout.
    # Reloading the corpus is also timed by the clock, and adds runs.
    process = subprocess.run(["prlimit", "--cpu=900", SOURCE_ROOT / "build/fuzz-readers", "-seed=1", "-runs=6000",
                              "-reload=0", "-malloc_limit_mb=256", "-close_fd_mask=1", "seeds"],
                             cwd=guest.dir, capture_output=True, text=True, check=False)
    assert process.returncode == 0 and "Done 6000 runs" in process.stderr, process.stderr[-3000:]


def find_external_recording(name):
    """Third-party recordings from real hardware. They are not part of the project."""
    path = Path(os.environ.get("MEMHOP_PERF_RECORDINGS", "/nonexistent"), name)
    if not path.exists():
        raise Skip("MEMHOP_PERF_RECORDINGS has no " + name)
    return str(path.resolve())


@run_on(HOST)
def test_perf_mem_file_from_real_hardware_is_decoded(host):
    samples = host.get_rows("export", find_external_recording("cfl-1node-perf-mem.data"))
    assert collections.Counter((sample["op"], sample["source"]) for sample in samples) == {
        ("load", "l1"): 185, ("load", "lfb"): 12, ("load", "l3"): 6, ("load", "local_dram"): 1,
        ("store", "l1"): 493, ("store", "unknown"): 1}
    assert {sample["page_node"] for sample in samples} == {""}


@run_on(HOST)
def test_files_without_memory_samples_are_rejected(host):
    for name, samples in (("piped-group-6.8", 21), ("old-3.4-six-events", 77), ("lost-samples-4.4", 191),
                          ("zstd-compressed", 8)):
        result = host.run_memhop("export", find_external_recording(f"{name}.data"), status=1)
        assert not result.out and f"no memory samples ({samples} other samples); record with 'perf mem" in result.err
