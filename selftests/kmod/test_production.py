# SPDX-License-Identifier: GPL-2.0-only
"""Accuracy, attribution and placement with a server's settings, and on 32 CPUs."""
from lib.cgroups import CREATE_CGROUPS, alternate_cgroups
from lib.ground_truth import DEFAULT_RATE_OPTIONS, get_region_index, get_resolved_pct, record_command, sum_column
from lib.placement import read_page_nodes, run_workload_script
from lib.runner import HSX, PRODUCTION, SKX, run_on
from lib.workloads import build_workload, find_marked_line

LARGE = f"{SKX} --topology large --production --memory 512"


@run_on(*PRODUCTION, every_machine=True)
def test_machine_has_production_settings(guest):
    out = guest.run_shell("""cd /proc/sys/kernel; cat numa_balancing perf_cpu_time_max_percent nmi_watchdog
                             awk '/Inactive.file/ { print $4 }' /sys/devices/system/node/node*/meminfo""").out.split()
    assert out[:3] == ["1", "25", "1"] and all(int(kilobytes) > 300 << 10 for kilobytes in out[3:]), out


@run_on(*PRODUCTION, every_machine=True)
def test_estimates_match_ground_truth(guest):
    workload = f"{alternate_cgroups(0, '--loads 6e6')} {alternate_cgroups(1, '--loads 6e6')} wait"
    for options in (DEFAULT_RATE_OPTIONS, f"{DEFAULT_RATE_OPTIONS} --delivery interrupt", "--period 5000 --budget 100"):
        run = record_command(guest, f"-a {options}", workload, before=CREATE_CGROUPS)
        run.assert_records_accounted()
        run.assert_samples_match()
        run.assert_estimates_match()


@run_on(*PRODUCTION, every_machine=True)
def test_samples_keep_their_nodes_while_balancing_migrates(guest):
    """The process starts on node 0 and is moved to node 1, to which NUMA balancing then migrates its pages."""
    run = record_command(guest, "--period 2000 --budget 100", """
        count_migrated() { awk '$1 == "numa_pages_migrated" { print $2 }' /proc/vmstat; }
        # Balancing migrates nothing to a node that is at its watermark.
        for node in 0 1; do load --nodes $node --mb 64 --loads 1 >/dev/null; done
        before=$(count_migrated); rm -f started
        load --cpu 0 --seconds 100 --pause 100 >started &
        until [[ -s started ]]; do sleep 0.1; done; taskset -pc 1 $! >/dev/null
        while (($(count_migrated) < before + 800)); do kill -0 $!; sleep 0.2; done; sleep 0.5; kill $!""")
    run.assert_records_accounted()
    run.assert_samples_match()
    assert {sample["page_node"] for sample in run.select_region() if sample["cpu"] == "1"} >= {"0", "1"}
    assert get_resolved_pct(run.select_region()) > 98


@run_on(*PRODUCTION, every_machine=True)
def test_report_names_the_remote_object_and_line(guest):
    build_workload(guest, "grid.c")
    guest.run_shell("memhop record -fq --period 200 --budget 100 --allocs -- ./grid")
    # A full node sends some allocations to the other, so the nodes are not known in advance.
    rows = guest.get_rows("report", "--by", "object,symbol,source", "--sort", "samples", "--top", "100")
    grid, scratch, sweep = (find_marked_line("grid.c", marker) for marker in ("grid", "scratch", "sweep"))
    assert [(row["object"], row["symbol"]) for row in rows[:2]] == [(grid, "relax"), (scratch, "run_worker")], rows[:3]
    assert rows[0]["source"] == sweep and int(rows[0]["remote"]) > 1000
    assert sum_column(rows[:2], "samples") > 0.98 * sum_column(rows, "samples")


@run_on(*PRODUCTION, every_machine=True)
def test_place_moves_pages_to_their_readers(guest):
    """The first scan of NUMA balancing is delayed. Otherwise the host's speed would decide which one migrates."""
    expected = "0" * 4096 + "1" * 4096
    run_workload_script(guest, f"""
        set_balancing_tunable scan_delay_ms 1000000
        trap 'set_balancing_tunable scan_delay_ms 1000' EXIT
        start_workload --mb 32
        start_placement -p $pid --period 200 --budget 100
        repeat_until 'run 4e5' pages_on_nodes {expected}
        stop_placement
        save_page_nodes nodes
        send_command check""")
    assert read_page_nodes(guest, "nodes") == expected
    moved_bytes = sum(int(row["bytes"]) for row in guest.read_csv("moves.csv") if get_region_index(row["address"]) == 0)
    assert moved_bytes >= 16 << 20, moved_bytes


@run_on(LARGE)
def test_32_cpus_match_ground_truth(guest):
    """A process on each CPU reads a region of its own. The regions of the odd CPUs are remote."""
    assert guest.run_shell("nproc; cat /sys/devices/system/cpu/smt/active").out.split() == ["32", "1"]
    workload = "\n".join(f"load --cpu {cpu} --slot {cpu} --nodes {cpu // 16 ^ cpu % 2} --mb 2 --loads 6e5 &"
                         for cpu in range(32)) + "\nwait"
    for delivery in ("batch", "interrupt"):
        run = record_command(guest, f"-a --period 1000 --budget 100 --delivery {delivery}", workload)
        run.assert_records_accounted()
        run.assert_samples_match()
        run.assert_estimates_match()
        assert len(run.address_ranges) == 32
        for cpu in range(32):
            assert run.get_remote_pct(cpu) == 100 * (cpu % 2) and get_resolved_pct(run.select_region(cpu)) >= 99


@run_on(f"{HSX} --topology smt")
def test_haswell_with_smt_names_its_counter_limit(guest):
    run = record_command(guest, "--stores --period 503 --budget 100", "load --cpu 1 --nodes 1 --write --loads 5e5")
    assert "erratum HSD29" in run.result.err and "sampling loads only" in run.result.err
    assert run.get_count("store_lapses") == 0 and len(run.select_region()) > 500
    assert "erratum HSD29" in guest.run_shell("memhop record -f -e dram,r20d1 -d 1", 1).err
