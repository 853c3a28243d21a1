# SPDX-License-Identifier: GPL-2.0-only
"""memhop stat, on workloads whose counts follow from their size and node.

Real time is not proportional to work in the emulator, so a scaled count is checked only in
virtual time. The other tests check ratios, or counts that were not multiplexed.
"""
import json

from lib.asserts import assert_near
from lib.counting import CONTIGUITY, LINES_PER_KB, SNB, SNC, WSM, Counts, override_model, parse_perf_stat, run_stat
from lib.machine import RUN_UNPRIVILEGED, parse_csv
from lib.runner import GNR, GNR_ON_OLD_KERNEL, HOST, HSX, ICX, IVB, SKX, SPR, run_on, skip_on_rt, with_virtual_time

STEP_LINES = 4096 * LINES_PER_KB  # the accesses of one step of `line-sharing 4096`


def assert_metric(counts, metric, expected, scale=None, tolerance=0.02):
    assert_near(counts.get_value(metric), expected, tolerance * (scale or expected))


def count_without_multiplexing(guest, metrics, workload):
    counts = run_stat(guest, f"--only {metrics} -- {workload}")
    assert {row["coverage_pct"] for row in counts.values()} == {"100.00"}, counts
    return counts


@run_on(WSM, SNB, IVB, HSX, SKX, ICX, GNR)
def test_numa_metrics_match_the_workload(guest):
    counts = count_without_multiplexing(guest, "local_reads,remote_reads,remote_read_pct,retired_local,retired_remote",
                                        "sh -c 'line-sharing 4096 0 6 r0; line-sharing 4096 1 2 r0'")
    for metric, step_count in (("local_reads", 6), ("remote_reads", 2), ("retired_local", 6), ("retired_remote", 2)):
        assert_metric(counts, metric, step_count * STEP_LINES, 8 * STEP_LINES, 0.03)
    assert_near(counts.get_value("remote_read_pct"), 25, 3)
    for metric, bound in ("local_reads", "an upper bound"), ("remote_read_pct", "a lower bound"):
        is_bound = counts[metric]["status"] == "estimate" and bound in counts[metric]["note"]
        assert is_bound == (guest.cpu == "wsm"), counts[metric]

    counts = count_without_multiplexing(guest, "local_rfos,remote_rfos,remote_rfo_pct", "line-sharing 4096 1 8 w0 r0")
    assert_metric(counts, "remote_rfos", 8 * STEP_LINES)
    assert_metric(counts, "local_rfos", 0, 8 * STEP_LINES)
    assert counts.get_value("remote_rfo_pct") > 98


@run_on(WSM, SNB, IVB, SKX, GNR)
def test_coherence_metrics_match_the_workload(guest):
    """A 128 KB region stays in L2. Of a region twice the size of a cache, the second half stays in that cache."""
    skip_on_rt(CONTIGUITY)

    def assert_hits(metric, workload, expected, expected_cycles):
        assert_metric(count_without_multiplexing(guest, metric, workload), metric, expected, tolerance=0.05)
        counts = run_stat(guest, f"--only {metric},{metric}_cycles -- {workload}")
        assert counts[f"{metric}_cycles"]["status"] == "estimate" and counts[metric]["status"] == "measured"
        cycles_per_hit = counts.get_value(f"{metric}_cycles") / counts.get_value(metric)
        if guest.cpu in ("wsm", "snb", "ivb"):
            assert abs(cycles_per_hit - expected_cycles) < 0.1, cycles_per_hit
        else:
            assert 20 < cycles_per_hit < 1000, cycles_per_hit

    assert_hits("remote_modified", "line-sharing 128 0 40 w1 r0", 40 * 128 * LINES_PER_KB, 200)
    if guest.cpu == "wsm":
        row = run_stat(guest, "--only coherence -- true")["remote_clean"]
        assert (row["value"], row["status"]) == ("", "not measurable") and "as local DRAM" in row["note"]
    else:
        assert_hits("remote_clean", "line-sharing 1024 0 20 r1 r0", 39 * 512 * LINES_PER_KB, 180)
    with override_model(guest, "socket-nodes", 2):
        assert_hits("sibling_modified", "line-sharing 128 0 40 w1 r0", 40 * 128 * LINES_PER_KB, 60)
        assert_hits("sibling_clean", "line-sharing 256 0 30 r1 r0", 59 * 128 * LINES_PER_KB, 43)


@run_on(WSM)
def test_l2_hits_are_counted_by_line_state(guest):
    skip_on_rt(CONTIGUITY)
    for state, steps in (("e", "400 r0"), ("m", "400 w0 r0"), ("s", "10 " + "r0 " * 20 + "r1 " * 20)):
        counts = count_without_multiplexing(guest, "l2_hits_m,l2_hits_e,l2_hits_s", f"line-sharing 64 0 {steps}")
        for other_state in "mes":
            assert_metric(counts, f"l2_hits_{other_state}", 400 * 1024 * (other_state == state), 400 * 1024, 0.1)
    assert run_stat(guest, "--only coherence -- true")["l1_hits_m"]["status"] == "not measurable"


@run_on(SNB, IVB, SKX, ICX, GNR)
def test_stall_metrics_match_the_model_latencies(guest):
    """The model stalls 200 to 215 cycles for a local miss, and 50 to 65 for an L3 hit."""
    skip_on_rt(CONTIGUITY)
    with override_model(guest, "stalls", 1):
        missing = run_stat(guest, "--only stalls -- line-sharing 4096 0 10 r0")
        hitting = run_stat(guest, "--only stalls -- line-sharing 256 0 200 r0")
    assert_near(missing.get_value("l3_miss_stall_pct"), 98, 2)
    assert_metric(missing, "l3_miss_stall_cycles", 10 * STEP_LINES * 207.5, tolerance=0.05)
    assert hitting.get_value("l3_miss_stall_pct") < 15
    assert missing["l3_miss_stall_pct"]["status"] == ("estimate" if guest.cpu in ("snb", "ivb") else "measured")


@run_on(WSM)
def test_stalls_are_not_measurable_on_westmere(guest):
    out = guest.run_shell("memhop stat --only stalls,topdown -- true").out
    assert out.count("not measurable: no event relates stalls to memory") == 3, out


BOUNDS = ("l1_bound_pct", "l2_bound_pct", "l3_bound_pct", "dram_local_pct", "dram_remote_pct", "store_bound_pct")


@run_on(SNB, IVB, SKX, GNR)
def test_topdown_identifies_the_bounding_level(guest):
    """The loop takes about four instructions for each access, and the rest is the stall.

    Only CPU 1 is counted, or the program's start would bias whichever group was scheduled then.
    Its first touches still do, so each group needs many rotations.
    """
    skip_on_rt(CONTIGUITY)
    workloads = (("16 1 150000 r1", 5), ("64 1 40000 r1", 14), ("256 1 10000 r1", 57.5), ("4096 1 320 r1", 207.5),
                 ("4096 0 320 r1", 357.5), ("4096 1 320 w1", 207.5))
    absent = BOUNDS[:2] if guest.cpu == "snb" else ()
    with override_model(guest, "stalls", 1):
        for bound, (workload, stall) in zip(BOUNDS, workloads):
            if bound in absent:
                continue
            command = f"taskset -c 0 memhop stat --format csv --only topdown -C 1 line-sharing {workload}"
            counts = Counts(guest.run_shell(command).out)
            for metric in BOUNDS:
                if metric in absent:
                    assert counts[metric]["status"] == "not measurable"
                elif metric.startswith("dram") and not bound.startswith("dram"):
                    assert counts.get_value("dram_bound_pct") < 10
                else:
                    assert_near(counts.get_value(metric), 100 * stall / (stall + 4) * (metric == bound), 10)
            assert_near(counts.get_value("load_bound_pct"), 100 * stall / (stall + 4) * (bound != BOUNDS[-1]), 10)
    substitute = {"snb": "STALLS_L1D_PENDING", "ivb": "STALLS_LDM_PENDING"}.get(guest.cpu, "")
    assert counts["load_bound_pct"]["note"].split(" ")[0] == substitute


@run_on(WSM, SNB, HSX, SPR)
def test_l2_metrics_match_the_workload(guest):
    skip_on_rt(CONTIGUITY)
    hit, miss = 300 * 64 * LINES_PER_KB, 5 * STEP_LINES
    counts = count_without_multiplexing(
        guest, "l2", "sh -c 'line-sharing 64 0 300 r0 r0 r0 w0; line-sharing 4096 0 5 r0 r0 w0 w0 w0 w0'")
    for metric, expected in (("demand_read_hits", 3 * hit), ("demand_read_misses", 2 * miss), ("rfo_hits", hit),
                             ("rfo_misses", 4 * miss), ("demand_reads", 3 * hit + 2 * miss),
                             ("rfos", hit + 4 * miss)):
        assert_metric(counts, metric, expected, tolerance=0.04)


@run_on(with_virtual_time(HSX), with_virtual_time(SKX), with_virtual_time(GNR))
def test_all_sections_are_multiplexed_and_scaled(guest):
    counts = run_stat(guest, "-- load --nodes 0,1 --mb 64 --pages huge --stride 64 --write --pause 64 --loads 6e6")
    assert {row["section"] for row in counts.values()} == {"numa", "coherence", "stalls", "topdown", "l2"}
    assert all(0 < float(row["coverage_pct"]) < 60 for row in counts.values()), counts
    assert_metric(counts, "demand_read_misses", 6e6, tolerance=0.15)
    assert_near(counts.get_value("local_reads") + counts.get_value("remote_reads"), 6e6, 12e5)
    assert_near(counts.get_value("retired_local") + counts.get_value("retired_remote"), 6e6, 12e5)

    # A group that was never scheduled has an empty value, not 0.
    rows = run_stat(guest, "-- true").values()
    assert {row["value"] for row in rows if row["status"] == "not counted"} == {""}


@run_on(WSM, SKX, SPR)
def test_counts_match_perf_stat(guest):
    """perf counts the metrics' events by raw encoding, in a separate run of the workload."""
    raw = {"wsm": ("r100f", "r0224", "0xb7", "0x2001"), "skx": ("r02d3", "r2124", "0xb7", "0x7b0000001"),
           "spr": ("r02d3", "r2124", "0x2a", "0x730000001")}[guest.cpu]
    offcore = f"cpu/event={raw[2]},umask=1,offcore_rsp={raw[3]}/"
    events = [f"{raw[0]}:u", f"{raw[1]}:u", f"{offcore}u"]
    workload = "taskset -c 0 line-sharing 4096 1 20 r0"
    perf = parse_perf_stat(guest.run_shell(f"perf stat -x ';' -e {','.join(events)} -- {workload}").err)
    metrics = count_without_multiplexing(guest, "retired_remote,demand_read_misses,remote_reads", workload)
    raw_counts = run_stat(guest, f"-e {','.join(events)} -- {workload}")
    for event, metric in zip(events, ("retired_remote", "demand_read_misses", "remote_reads")):
        assert perf[event] > 19 * STEP_LINES
        assert_metric(metrics, metric, perf[event], tolerance=0.01)
        assert_metric(raw_counts, event, perf[event], tolerance=0.01)


@run_on(SKX)
def test_local_reads_of_shared_memory_are_counted_as_local(guest):
    """CPU 1 reads the region once. Then only CPU 0 reads it, from its own node."""
    command = ("-C 0 --only remote_read_pct,local_reads,retired_local,retired_remote,retired_remote_pct -- "
               f"line-sharing 4096 0 1 r1 {'r0 ' * 12}")
    counts = run_stat(guest, command)
    assert counts.get_value("retired_remote_pct") > 97 and counts.get_value("remote_read_pct") < 3
    assert "DIVERGES" in counts["retired_remote_pct"]["note"]
    with override_model(guest, "miscount", 0):
        counts = run_stat(guest, command)
        assert counts.get_value("retired_remote_pct") < 3 and not counts["retired_remote_pct"]["note"]


@run_on(SNC)
def test_local_means_the_socket_with_sub_numa_clustering(guest):
    assert "local means the socket" in run_stat(guest, "--only numa -- true")["local_reads"]["note"]
    for metric, step_count in (("local_reads", 12), ("other_cluster_reads", 8)):
        counts = count_without_multiplexing(
            guest, metric, "sh -c 'line-sharing 4096 0 4 r0; line-sharing 4096 1 8 r0; line-sharing 4096 2 2 r0'")
        assert_metric(counts, metric, step_count * STEP_LINES, tolerance=0.05)


@run_on(GNR_ON_OLD_KERNEL)
def test_offcore_events_are_rejected_if_the_kernel_ignores_the_mask(guest):
    """This kernel also lacks the constraint of these events to the first four of eight counters."""
    assert "would ignore the offcore mask" in guest.run_shell("memhop stat --only numa -- touch ran", 1).err
    assert not (guest.dir / "ran").exists()
    assert "would ignore" in guest.run_shell("memhop stat -e OCR.DEMAND_DATA_RD.REMOTE_DRAM -- true", 1).err
    with override_model(guest, "stalls", 1):
        counts = run_stat(guest, "-- line-sharing 4096 1 100 r0")
    assert {row["section"] for row in counts.values() if row["status"] == "refused"} == {"numa", "coherence"}
    assert all(not row["value"] for row in counts.values() if row["section"] == "numa")
    assert counts.get_value("dram_remote_pct") > 93 and counts.get_value("l1_bound_pct") < 5
    # On the fifth counter, the last event would count nothing.
    counts = run_stat(guest, "-e r2124,r2224,rc124,rc224,r02d3 -- line-sharing 4096 1 40 r0")
    assert counts.get_value("r02d3") > STEP_LINES


@run_on(GNR_ON_OLD_KERNEL)
def test_counts_beside_other_tools_are_correct_or_unknown_without_kernel_constraints(guest):
    """The other tool takes the lowest counters, and these events count nothing from the fifth on."""
    workload = "line-sharing 4096 1 40 r0"

    def count_beside_pinned_events(count):
        return Counts(guest.run_shell(f"""pin-counters {count} >ready & wait_until test -s ready; rm ready
                                          memhop stat --format csv --only retired_remote_pct -- {workload}""").out)

    assert count_beside_pinned_events(3).get_value("retired_remote_pct") > 90
    assert count_beside_pinned_events(4)["retired_remote_pct"]["status"] == "not counted"
    # A task's events have a lower priority than those of a CPU.
    result = guest.run_shell(f"memhop stat --only l2 -a -- perf stat -x ';' -e r02d3:u -- {workload}")
    assert_near(parse_perf_stat(result.err)["r02d3:u"], 40 * STEP_LINES, STEP_LINES)


@run_on("--cpu-flags model=94 --model pebs=0")
def test_unknown_cpu_counts_only_raw_events(guest):
    assert "unsupported CPU" in guest.run_shell("memhop stat -- true", 1).err
    counts = run_stat(guest, "--only numa -e r81d0 -- line-sharing 4096 0 20 r0")
    assert_metric(counts, "r81d0", 20 * STEP_LINES, tolerance=0.1)
    assert (counts["remote_pct"]["status"], counts["remote_pct"]["value"]) == ("refused", "")


@run_on("--model pmu=0")
def test_missing_pmu_is_reported(guest):
    assert "no PMU" in guest.run_shell("memhop stat -- true", 1).err + guest.run_shell("memhop check", 1).err


@run_on(SKX)
def test_stat_works_beside_a_session_and_without_the_module_or_root(guest):
    script = """rm -f memhop.data; memhop record -q --budget 100 & wait_for_recording memhop.data
                memhop stat --format csv --only remote_read_pct,l3_bound_pct -- line-sharing 4096 1 40 r0
                kill -INT $!; wait"""
    with override_model(guest, "stalls", 1):
        counts = Counts(guest.run_shell(script).out)
    assert counts.get_value("remote_read_pct") > 97 and counts.get_value("l3_bound_pct") < 3
    assert not counts["remote_read_pct"]["note"]
    assert json.loads(guest.run_memhop("report", "--format", "json").out)["summary"]["remote"] > 100

    ungrouped = Counts(guest.run_shell("""
        pin-counters 3 >ready & wait_until test -s ready; rm ready
        memhop stat --format csv --only remote_read_pct -- line-sharing 4096 1 40 r0""").out)
    assert "its events cannot be scheduled as one group" in ungrouped["remote_read_pct"]["note"]
    assert ungrouped.get_value("remote_read_pct") > 90

    paranoid = "/proc/sys/kernel/perf_event_paranoid"
    original_level = guest.run_shell(f"cat {paranoid}").out.strip()
    try:
        guest.run_shell(f"rmmod memhop; echo 2 >{paranoid}; install $(command -v memhop line-sharing) /run")
        command = "/run/memhop stat --format csv --only remote_reads /run/line-sharing 4096 1 9 r0"
        counts = Counts(guest.run_shell(f"{RUN_UNPRIVILEGED} {command}").out)
        assert_metric(counts, "remote_reads", 9 * STEP_LINES)
        assert "no privilege" in guest.run_shell(f"{RUN_UNPRIVILEGED} /run/memhop stat -d 0.1", 1).err
        assert "module missing" in guest.run_shell("taskset -c 0 memhop check", 1).out
    finally:
        guest.run_shell(f'echo {original_level} >{paranoid}; insmod "$MEMHOP_KO"')


@run_on(SKX, ICX)
def test_pid_cpu_and_cgroup_targets_are_counted(guest):
    """The target reads remote memory on CPU 0 and 1, and another process does too, on CPU 0.

    The whole machine also has the shell's reads, and those of memhop itself.
    """
    guest.run_shell("""
        for change in +pids -pids; do echo $change >/sys/fs/cgroup/cgroup.subtree_control; done  # starts perf_event
        mkfifo /run/go; mkdir /sys/fs/cgroup/counted
        (read </run/go; line-sharing 4096 1 6 r0; line-sharing 4096 0 12 r1) & job=$!
        echo $job >/sys/fs/cgroup/counted/cgroup.procs
        start_stat() { memhop stat --format csv --only remote_reads -I 300 "${@:2}" >$1.csv &
                       wait_until test -s $1.csv; }
        start_stat pid -p $job,$job; start_stat both -p $job -C 1; start_stat cgroup --cgroup /counted
        start_stat cpu -C 0; start_stat all
        line-sharing 4096 1 24 r0; echo >/run/go; wait $job
        kill -INT $(jobs -p) 2>/dev/null || true; wait; rm /run/go; rmdir /sys/fs/cgroup/counted""")
    for name, step_count in (("pid", 18), ("both", 12), ("cgroup", 18), ("cpu", 30), ("all", 42)):
        total = sum(int(row["value"] or 0) for row in guest.read_csv(f"{name}.csv"))
        assert_near(total, step_count * STEP_LINES,
                    (0.1 if name in ("pid", "cgroup") else 0.2) * step_count * STEP_LINES)


@run_on(SKX)
def test_counting_ends_when_the_cgroup_is_removed(guest):
    result = guest.run_shell("""
        for change in +pids -pids; do echo $change >/sys/fs/cgroup/cgroup.subtree_control; done  # starts perf_event
        mkdir /sys/fs/cgroup/restarted
        memhop stat --format csv --only remote_reads -I 100 -d 20 --cgroup /restarted >counts.csv &
        wait_until test -s counts.csv; rmdir /sys/fs/cgroup/restarted; mkdir /sys/fs/cgroup/restarted
        wait $!; rmdir /sys/fs/cgroup/restarted""")
    assert "restarted was removed, which ended the counting" in result.err, result


@run_on(with_virtual_time(SKX))
def test_intervals_formats_event_names_and_exit_status_work(guest):
    workload = "load --nodes 1 --mb 64 --stride 64 --pause 64 --loads 2e6"
    result = guest.run_shell(f"memhop stat -I 20 --only remote_reads --format csv -- {workload}")
    rows = parse_csv(result.out)
    assert len(rows) > 4 and " 0x6" in result.err
    assert_near(sum(int(row["value"]) for row in rows), 2e6, 2e4)
    assert sorted(times := [int(row["time_ns"]) for row in rows]) == times

    lines = guest.run_shell("memhop stat -I 50ms -d 0.2 --only l2 --format json").out.splitlines()
    assert len(lines) > 6 and len(lines) % 6 == 0 and json.loads(lines[-1])["metric"] == "rfo_misses"
    result = guest.run_shell("memhop stat --only ' L2, Remote_Reads' --format json -- sh -c 'echo hi; exit 7'", 7)
    assert len(json.loads(result.out)) == 7
    out = guest.run_shell(f"memhop stat -- {workload}").out
    assert all(text in out for text in ("speculative", "coincide with a miss", "disjoint", "estimate"))
    assert "cannot run nowhere" in guest.run_shell("memhop stat nowhere", 127).err

    names = ("Mem_Load_Retired.L3_Miss_PS", "skx::MEM_LOAD_RETIRED:L3_MISS", "0X20D1", "LOADS_L3_MISS")
    counts = run_stat(guest, f"-e {','.join(names)} -e page-faults -- {workload}")
    assert len({counts.get_value(name) for name in names}) == 1 and 0 < counts.get_value("page-faults") < 1e4
    user, both = (run_stat(guest, f"{flag} -e cycles true").get_value("cycles") for flag in ("", "--kernel"))
    assert both > 2 * user
    for event, cause in (("MEM_UNCORE_RETIRED.REMOTE_DRAM", "equivalent is MEM_LOAD_L3_MISS_RETIRED.REMOTE_DRAM"),
                         ("L2_RQSTS.ALL_RF0", "did you mean L2_RQSTS.ALL_RFO"), ("hsw::L2_RQSTS", "not an event"),
                         ("CYCLE_ACTIVITY.CYCLES_LDM_PENDING", "equivalent is CYCLE_ACTIVITY.CYCLES_MEM_ANY"),
                         ("mem-loads", "only while it is sampled"), ("r01b7", "needs a mask")):
        result = guest.run_shell(f"memhop stat -e {event} true", None)
        assert result.status and cause in result.err and not result.out, result


@run_on(SKX)
def test_event_groups_are_scheduled_together(guest):
    """Events 0xd0 to 0xd3 have four counters, so the two groups are multiplexed."""
    first, second = ("r01d1", "r02d1", "r04d1"), ("r20d1", "r01d3", "r02d3")
    counts = run_stat(guest, f"-e '{{{','.join(first)}}},{{{','.join(second)}}}' -- line-sharing 4096 1 40 r0")
    for group in first, second:
        coverages = [float(counts[name]["coverage_pct"]) for name in group]
        assert max(coverages) - min(coverages) < 0.1 and 0 < max(coverages) < 90, counts

    too_large = f"'{{{','.join(first + second)}}}'"
    assert "cannot be counted at the same time" in guest.run_shell(f"memhop stat -e {too_large} true", 1).err
    assert run_stat(guest, f"-e {too_large}:W -- line-sharing 4096 1 40 r0").get_value("r02d3:W") > STEP_LINES


@run_on(SKX)
def test_pinned_event_is_not_multiplexed(guest):
    counts = run_stat(guest, "-e r01d1,r02d1,r04d1,r20d1,r01d3,r02d3:DH -- line-sharing 4096 1 40 r0")
    assert float(counts["r02d3:DH"]["coverage_pct"]) == 100 > float(counts["r01d1"]["coverage_pct"])


@run_on(HOST)
def test_invalid_options_produce_one_error_line(host):
    for line, cause in (("--only nuna", "not numa, coherence"), ("--only remote_raeds", "did you mean remote_reads"),
                        ("-I 1", "not between 10"), ("-I 1ms", "minimum interval is 10ms"),
                        ("-p 1 true", "only one of"), ("-e cpu/event=0x1d3/", "up to 0xff"),
                        ("-e cpu/event=1", "not of the form"), ("-e " + "r1," * 33, "more than 32"),
                        ("-e " + "x" * 100000, "too long")):
        result = host.run_memhop("stat", *line.split(), status=2)
        assert cause in result.err and result.err.count("\n") == 1, result
