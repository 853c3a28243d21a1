# SPDX-License-Identifier: GPL-2.0-only
"""Workloads with memory on known nodes, compared sample by sample with the ground truth."""
import collections
import re

from lib.asserts import assert_near
from lib.ground_truth import DEFAULT_RATE_OPTIONS, HIGH_RATE, get_resolved_pct, record_command
from lib.machine import PERF_QUIET
from lib.runner import (BOTH_KERNELS, EVERY_CPU, GNR, GNR_ON_OLD_KERNEL, HSX, ICX, IVB, PARALLEL, SKX, SPR, run_on,
                        skip_on_rt, with_virtual_time)


def record_and_verify(guest, command, options=HIGH_RATE, regions=(0,)):
    run = record_command(guest, options, command)
    run.assert_records_accounted()
    run.assert_samples_match()
    for region in regions:
        assert len(run.select_region(region)) > 300
        assert get_resolved_pct(run.select_region(region)) >= 99
        assert_near(run.get_remote_pct(region), run.truth.get_remote_pct(region), 2)
    return run


@run_on(*EVERY_CPU, every_machine=True)
def test_local_and_remote_loads_are_classified(guest):
    run = record_and_verify(guest, """load --cpu 0 --nodes 0 --slot 0 --loads 1e6
                                      load --cpu 0 --nodes 1 --slot 1 --loads 1e6
                                      load --cpu 1 --nodes 0 --slot 2 --loads 1e6""", regions=(0, 1, 2))
    assert [run.get_remote_pct(region) for region in range(3)] == [0, 100, 100]
    assert {cpu["delivery"] for cpu in run.report["account"]} == {"batch"}
    assert run.summary["mode"] == ("latency" if guest.cpu == "ivb" else "dram")


@run_on(*EVERY_CPU)
def test_default_rate_estimates_interleaved_loads(guest):
    run = record_and_verify(guest, "load --cpu 0 --nodes 0,1 --seconds 3", options=DEFAULT_RATE_OPTIONS)
    assert_near(run.summary["remote_pct"], run.truth.get_remote_pct(), 2)
    if run.summary["mode"] == "dram":
        local, remote = run.truth.count_dram_loads(0)
        assert_near(run.summary["local_loads"], local, 0.02 * local)
        assert_near(run.summary["remote_loads"], remote, 0.02 * remote)
    else:
        assert run.summary["local_loads"] is None and run.summary["remote_loads"] is None


@run_on(*EVERY_CPU)
def test_latency_mode_reports_every_level(guest):
    run = record_and_verify(guest, "load --cpu 1 --nodes 0,1 --mb 1 --loads 3e6", "--events latency --min-latency 3 "
                            "--period 200 --budget 100")
    levels = {row["level"] for row in guest.get_rows("report", "--by", "level")}
    assert levels >= {"l1", "l2", "l3", "local_dram", "remote_dram"}
    assert run.summary["remote_loads"] is None


@run_on(*EVERY_CPU)
def test_strided_loop_does_not_alias_with_the_period(guest):
    """The loop is 65536 loads long, so an exact period of 512 would see at most 128 of its 1024 pages."""
    run = record_and_verify(guest, "load --cpu 0 --nodes 0,1 --pages huge --stride 64 --loads 5e6",
                            "--period 512 --budget 100")
    pages = collections.Counter(int(sample["addr"], 16) >> 12 for sample in run.select_region())
    assert len(pages) > 1000 and max(pages.values()) < 30
    assert {sample["period"] for sample in run.samples} == {"512"}


@run_on(*EVERY_CPU)
def test_huge_page_size_is_reported(guest):
    skip_on_rt("transparent huge pages")
    run = record_and_verify(guest, "load --cpu 0 --nodes 1 --pages huge --mb 8 --loads 1e6")
    assert {sample["page_size"] for sample in run.select_region()} - {""} == {str(2 << 20)}
    top_rows = guest.get_rows("report", "--by", "page", "--top", "4")
    assert {int(row["page"], 16) for row in top_rows} == set(run.address_ranges[0][1][::2 << 20])


@run_on(f"{ICX} --memory 3072 --append hugepagesz=1G --append hugepages=1:1 --append pti=off")
def test_gigantic_pages_are_resolved_without_pti(guest):
    guest.run_shell("! grep -qw pti /proc/cpuinfo")
    record_and_verify(guest, "load --cpu 0 --nodes 0,1 --loads 1e6")
    run = record_and_verify(guest, "load --cpu 0 --nodes 1 --pages giant --mb 64 --loads 1e6")
    assert {sample["page_size"] for sample in run.select_region()} - {""} == {str(1 << 30)}


@run_on(*EVERY_CPU)
def test_samples_follow_a_page_migration(guest):
    """assert_samples_match() tolerates no interval in which a sample has the wrong node."""
    run = record_and_verify(guest, "load --cpu 0 --nodes 1 --migrate 0 --loads 3e6")
    assert_near(run.get_remote_pct(), 50, 2)


@run_on(with_virtual_time(SKX), with_virtual_time(GNR))
def test_remapped_address_never_resolves_to_the_new_page(guest):
    """In virtual time the new pages are mapped well before the next tick drains the buffer."""
    run = record_command(guest, "--period 100 --budget 100",
                         "for i in 1 2 3 4 5 6; do load --nodes 1 --remap 0 --mb 1 --loads 1e5; done")
    run.assert_records_accounted()
    run.assert_samples_match()
    assert 40 < get_resolved_pct(run.select_region()) and len(run.select_region()) > 1000


@run_on(*BOTH_KERNELS)
def test_zero_page_resolves_to_one_frame(guest):
    run = record_command(guest, f"{HIGH_RATE} --min-latency 3", "load --pages zero --loads 1e6")
    run.assert_samples_match()
    assert len({int(sample["phys"], 16) >> 12 for sample in run.select_region()}) == 1


@run_on(*BOTH_KERNELS, *PARALLEL)
def test_samples_follow_a_concurrent_migration_from_another_cpu(guest):
    run = record_command(guest, HIGH_RATE, """load --cpu 0 --nodes 1 --mb 1 --seconds 200 --pause 50 & reader=$!
                                              sleep 0.5
                                              taskset -c 1 migratepages $reader 1 0
                                              sleep 0.2; kill $reader""")
    run.assert_records_accounted()
    run.assert_samples_match()
    assert {sample["page_node"] for sample in run.select_region()} >= {"0", "1"}


@run_on(*EVERY_CPU)
def test_alternating_processes_get_their_own_samples(guest):
    """The processes yield, because a preemption would always follow the tick's drain."""
    run = record_and_verify(guest, """mkfifo /run/ready
                                      load --cpu 0 --nodes 0 --slot 0 --name local --seconds 100 --yield >/run/ready &
                                      head -1 /run/ready; rm /run/ready
                                      load --cpu 0 --nodes 1 --slot 1 --name remote --loads 3e6 --yield; kill $!""",
                            "--period 2000 --budget 100", regions=(0, 1))
    pids = [sample["pid"] for sample in run.samples if sample["process"] in ("local", "remote")]
    assert sum(a != b for a, b in zip(pids, pids[1:])) > 10
    rows = {row["process"]: row for row in guest.get_rows("report", "--by", "process")}
    assert float(rows["local"]["remote_pct"]) < 2 and float(rows["remote"]["remote_pct"]) > 98


@run_on(*EVERY_CPU)
def test_processes_that_live_5_ms_are_attributed(guest):
    run = record_and_verify(guest, "load --cpu 0 --nodes 1 --mb 1 --brief 20", "--period 40 --budget 100")
    assert {sample["pid"] for sample in run.select_region()} == {pid for pid, _ in run.address_ranges}
    assert {sample["process"] for sample in run.select_region()} == {"load"}


@run_on(*BOTH_KERNELS)
def test_loads_before_an_exec_keep_their_name_and_pages(guest):
    run = record_and_verify(guest,
                            "for i in $(seq 10); do load --cpu 0 --nodes 1 --loads 3e4 --then-exec /bin/true; done",
                            "--period 100 --budget 100")
    assert {sample["process"] for sample in run.select_region()} == {"load"}


@run_on(SKX)
def test_skylake_remote_label_on_local_shared_memory_is_corrected(guest):
    workload = """mkfifo /run/ready
                  load --cpu 1 --nodes 0 --shared /dev/shm/segment --slot 1 --name remote --seconds 100 >/run/ready &
                  head -1 /run/ready; sleep 0.3
                  load --cpu 0 --nodes 0 --shared /dev/shm/segment --write --name owner
                  kill $!; rm /dev/shm/segment /run/ready"""
    run = record_and_verify(guest, workload, regions=(0, 1))
    assert run.get_remote_pct(0) == 0 and run.get_remote_pct(1) == 100
    mislabeled_count = sum(sample["source"] == "remote_dram" for sample in run.select_region(0))
    assert mislabeled_count > len(run.select_region(0)) / 2
    assert_near(run.summary["corrected_to_local"], mislabeled_count, 0.01 * mislabeled_count)
    assert f"{run.summary['corrected_to_local']} to local" in guest.run_memhop("report").out

    guest.run_shell(f"perf mem record -t load --all-user {PERF_QUIET} -c 2003 -- bash workload")
    perf_counts = guest.count_perf_levels("owner")
    assert perf_counts["Remote RAM"] > perf_counts["Local RAM"], perf_counts


@run_on(f"{SPR} --topology snc")
def test_other_cluster_of_a_socket_is_remote(guest):
    run = record_and_verify(guest, "load --cpu 0 --nodes 0,1 --loads 2e6")
    assert {sample["source"] for sample in run.select_region()} == {"local_dram"}
    assert_near(run.get_remote_pct(), 50, 2)
    assert run.summary["corrected_to_remote"] > 1000


@run_on(f"{GNR} --topology cxl")
def test_default_events_count_a_cxl_node(guest):
    for cpu, expected_source in ((0, "local_pmem"), (1, "remote_pmem")):
        run = record_command(guest, "--period 500 --budget 100", f"load --cpu {cpu} --nodes {cpu},2 --loads 2e6")
        run.assert_samples_match()
        assert_near(run.get_remote_pct(), 50, 3)
        assert {sample["source"] for sample in run.select_region() if sample["page_node"] == "2"} == {expected_source}
    assert re.search(r"^Page on node +0 +1 +2\* +\(\* no CPUs\)$", guest.run_memhop("report").out, re.M)
    assert "Page on node 2 (no CPUs)" in guest.run_memhop("report", "--html", "-").out


@run_on(f"{GNR} --topology cxl")
def test_dram_events_warn_of_a_cxl_node(guest):
    run = record_command(guest, "-e dram --period 500 --budget 100", "load --cpu 0 --nodes 0,2 --loads 2e6")
    assert {sample["page_node"] for sample in run.select_region()} == {"0"}
    assert "do not count CXL" in guest.run_memhop("report").out
    assert "node 2 has no CPUs" in guest.run_shell("memhop stat -- true").err


@run_on(IVB, HSX, SPR, GNR)
def test_interrupt_delivery_matches_ground_truth(guest):
    run = record_and_verify(guest, "load --cpu 0 --nodes 1 --migrate 0",
                            "--delivery interrupt --period 1000 --budget 100")
    assert {cpu["reason"] for cpu in run.report["account"]} == {"it was asked for"}
    assert run.get_count("interrupted") == run.get_count("records") - run.get_count("lost_ambiguous")


@run_on(f"{GNR} --model format=6")
def test_unknown_record_format_is_decoded_by_perf(guest):
    for mode in ("dram", "latency"):
        run = record_and_verify(guest, "load --cpu 0 --nodes 1 --migrate 0",
                                f"--events {mode} --period 1000 --budget 100")
        assert "because the PEBS record format is unknown" in run.result.err


@run_on(GNR_ON_OLD_KERNEL)
def test_kernel_without_cpu_support_samples_dram_and_rejects_latency(guest):
    record_and_verify(guest, "load --cpu 0 --nodes 0,1")
    assert "would ignore the latency threshold" in guest.run_shell("memhop record -f -e latency -d 1", 1).err
