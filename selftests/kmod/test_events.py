# SPDX-License-Identifier: GPL-2.0-only
"""Stores, the kernel's accesses, and contended cache lines."""
import re
import subprocess

from lib.asserts import assert_near
from lib.ground_truth import record_command, record_while, sum_column
from lib.machine import MEMHOP, PERF_WITH_IDS
from lib.runner import BOTH_KERNELS, GNR, HOST, HSX, ICX, IVB, SKX, SPR, run_on, with_virtual_time
from lib.synthetic import L3, MODIFIED, REMOTE_CACHE, STORE, make_sample, write_recording
from lib.workloads import build_workload, find_marked_line

CONTENTION = "--events latency --stores --period 53 --budget 100"


def sum_periods(samples, op):
    return sum(int(sample["period"]) for sample in samples if sample["op"] == op)


@run_on(SKX, HSX, ICX, GNR)
def test_stores_and_loads_are_sampled_together(guest):
    run = record_command(guest, "--stores --period 503 --budget 100", "load --cpu 0 --nodes 1 --write --loads 1e6")
    assert run.get_count("records") == sum_column(run.truth.cpus, "records")
    assert_near(sum_periods(run.select_region(), "store"), 1e6, 4e4)
    assert_near(sum_periods(run.select_region(), "load"), run.truth.count_dram_loads(0)[1], 4e4)
    assert {(sample["source"], sample["latency"])
            for sample in run.select_region() if sample["op"] == "store"} == {("l1", "")}
    top = guest.get_rows("report", "--by", "mapping")[0]
    # A few samples from just before the exit can lack a mapping.
    assert 0.99 * len(run.select_region()) <= int(top["stores"]) + int(top["samples"]) <= len(run.select_region())
    assert run.summary["samples"] == sum(sample["op"] == "load" for sample in run.samples)


@run_on(with_virtual_time(SKX))
def test_stores_do_not_reduce_the_load_sample_rate(guest):
    """One load in nine reaches DRAM, and every one is followed by a store."""
    run = record_command(guest, "--stores --rate 1000",
                         "load --nodes 1 --mb 1 --stride 8 --write --pause 40 --seconds 1")
    end = int(run.select_region()[-1]["time_ns"])
    steady_state_ops = [sample["op"] for sample in run.select_region() if int(sample["time_ns"]) > end - 5e8]
    assert_near(steady_state_ops.count("load"), 500, 125)
    assert_near(steady_state_ops.count("store"), 500, 125)
    assert_near(sum_periods(run.select_region(), "load"), run.truth.count_dram_loads(0)[1],
                0.03 * run.truth.count_dram_loads(0)[1])


@run_on(*BOTH_KERNELS)
def test_loads_are_sampled_when_no_counter_is_free_for_stores(guest):
    """Without --process, export could cause store samples faster than it prints them."""
    run = record_while(guest, "--stores --period 503 --budget 100", """
        load --cpu 0 --nodes 1 --write --slot 0 --loads 5e5; kill $perf; wait $perf || true
        until memhop export --process load 2>/dev/null | grep ',store,.*,0x6001' >/dev/null; do
            load --cpu 0 --nodes 1 --write --slot 1 --loads 2e5
        done""", before="""perf stat -a -e r81d0:D,r01d1:D -- sh -c 'echo $$ >started; exec sleep 1000' 2>/dev/null &
                           wait_until test -s started; perf=$(cat started); rm started""")
    assert sum_periods(run.select_region(0), "store") == 0 and sum_periods(run.select_region(0), "load") > 3e5
    assert run.get_count("store_lapses") == 2 and run.get_count("slice_losses") == run.summary["lost"] == 0
    assert "no counter is free for stores" in run.result.err and "No stores" in guest.run_memhop("report").out


@run_on(IVB)
def test_loads_are_sampled_when_the_cpu_cannot_sample_stores(guest):
    run = record_command(guest, "--stores --period 503 --budget 100", "load --cpu 0 --nodes 1 --write --loads 5e5")
    assert "cannot sample the addresses of stores" in run.result.err
    assert {sample["op"] for sample in run.samples} == {"load"} and len(run.select_region()) > 500


@run_on(SKX, HSX, GNR)
def test_kernel_mode_samples_have_nodes_and_symbols(guest):
    """The kernel reads a file on node 1 for a process on node 0, among many context switches."""
    guest.run_shell("numactl -m 1 dd if=/dev/zero of=/dev/shm/source bs=1M count=8")
    run = record_while(guest, "--kernel --period 101 --budget 100",
                       "taskset -c 0 cp /dev/shm/source /dev/shm/copy; pingpong 300")
    guest.run_shell("rm /dev/shm/source /dev/shm/copy")
    run.assert_records_accounted()
    assert "because the kernel is sampled" in run.result.err
    records = {(row["ip"], row["addr"]): row for row in run.truth.records}
    kernel_samples = [sample for sample in run.samples if sample["addr"].startswith("0xffff")]
    assert len(kernel_samples) > 500
    assert sum(bool(sample["phys"]) for sample in kernel_samples) > 0.95 * len(kernel_samples)
    assert sum((sample["phys"], sample["page_node"]) == (records[sample["ip"], sample["addr"]]["phys"],
                                                         records[sample["ip"], sample["addr"]]["node"])
               for sample in kernel_samples) > 0.95 * len(kernel_samples)
    top = guest.get_rows("report", "--by", "symbol,mapping", "--process", "cp")[0]
    assert top["binary"] == top["mapping"] == "[kernel]" and re.search("copy|memcpy|movs", top["symbol"]), top


def assert_sharing_is_classified(guest, name, hitm_column):
    rows = guest.get_rows("report", "--contention", name)
    for rank, verdict, variable, offsets in (("1", "false sharing", "counters", ["0", "8"]),
                                             ("2", "true sharing", "total", ["0", "0"])):
        line = [row for row in rows if row["rank"] == rank and row["symbol"] == "increment_counters"]
        assert [row["object_offset"] for row in line] == [row["offset"] for row in line] == offsets
        assert {(row["verdict"], row["object"], row["source"]) for row in line} == {
            (verdict, variable, find_marked_line("sharing.c", verdict))}
        assert len({row["tid"] for row in line}) == 2 and all(int(row["stores"]) > 0 for row in line)
        assert sum_column(line, hitm_column) == sum_column(line, "within") + sum_column(line, "across") > 50


@run_on(SKX, SPR, f"{SPR} --topology snc")
def test_false_and_true_sharing_are_distinguished(guest):
    """With sub-NUMA clustering, CPUs 0 and 1 are on one socket."""
    build_workload(guest, "sharing.c")
    one_socket = guest.run_shell("nproc").out == "4\n"
    guest.run_shell(f"memhop record -fq {CONTENTION} -- ./sharing")
    assert_sharing_is_classified(guest, "memhop.data", "within" if one_socket else "across")
    screen = guest.run_memhop("report", "--contention").out
    assert re.search(r"^ +1 +0x\w+ +\d+ +sharing +false sharing +[\d.]+ +\d+ +\d+ +2 +2 +counters$", screen, re.M)
    piped = subprocess.run(f"cat memhop.data | {MEMHOP} report --contention -", shell=True, cwd=guest.dir, text=True,
                           capture_output=True, check=True)
    assert piped.stdout == screen


@run_on(SKX)
def test_sharing_is_classified_in_a_perf_c2c_recording(guest):
    build_workload(guest, "sharing.c")
    guest.run_shell(f"perf c2c record --all-user -- {PERF_WITH_IDS} -c 53 -- ./sharing")
    assert_sharing_is_classified(guest, "perf.data", "across")
    guest.run_shell("memhop record -q -d 0.01")
    assert "--events latency" in guest.run_memhop("report", "--contention", status=1).err


@run_on(HOST)
def test_sharing_is_classified_with_and_without_stores(host):
    def classify_sharing(*accesses):
        write_recording(host, [make_sample(tid=tid, addr=0x7000_0000 + offset, source=source)
                               for tid, offset, source in accesses], mode="latency")
        return host.get_rows("report", "--contention")[0]["verdict"]

    remote_hitm, local_hitm, store = REMOTE_CACHE | MODIFIED, L3 | MODIFIED, STORE
    assert classify_sharing((1, 8, remote_hitm), (2, 16, local_hitm)) == "false sharing"
    assert classify_sharing((1, 0, remote_hitm), (2, 0, remote_hitm)) == ""
    assert classify_sharing((1, 0, remote_hitm), (1, 8, store)) == ""
    assert classify_sharing((1, 8, remote_hitm), (2, 8, remote_hitm), (3, 16, store)) == "false sharing"
    assert classify_sharing((1, 0, remote_hitm), (2, 0, store)) == "true sharing"
    assert classify_sharing((1, 8, remote_hitm), (1, 16, remote_hitm), (2, 8, store)) == "both"
    write_recording(host, [make_sample(source=L3), make_sample(source=remote_hitm | store)], mode="latency")
    assert not host.get_rows("report", "--contention")
    assert "0 took a line" in host.run_memhop("report", "--contention").out
