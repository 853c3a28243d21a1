# SPDX-License-Identifier: GPL-2.0-only
"""memhop advise: its recommendations, and its predictions against the measured effect of its plans."""
import json
import random
import struct

from lib import perf_writer
from lib.asserts import assert_near
from lib.machine import parse_csv
from lib.placement import PAGE, Loads, read_page_nodes, run_workload_script
from lib.runner import HOST, ICX, SKX, run_on
from lib.synthetic import FORK, L1, MAP, make_sample, make_sideband, write_recording

BASE = 0x7000_0000
RATE_OPTIONS = "--period 200 --budget 100"


def draw_samples(loads, count, frames_shared=False, **fields):
    """Draws `count` samples. `loads` maps (page, CPU node) to a weight. Every page is on node 0."""
    accesses = random.Random(count).choices(list(loads), list(loads.values()), k=count)
    return [make_sample(**{"addr": BASE + page * PAGE, "cpu": cpu_node, "cpu_node": cpu_node, "page_node": 0} | fields)
            | {"phys": (fields.get("pid", 0) * (not frames_shared) + 1 << 32) + page * PAGE}
            for page, cpu_node in accesses]


def run_advise(host, *options):
    return json.loads(host.run_memhop("advise", "--format", "json", *options).out)


def compute_remote_pct(plan, loads):
    nodes = {}
    for move in plan["moves"]:
        for start, end in (text.split("-") for text in move["ranges"]):
            for address in range(int(start, 16), int(end, 16), PAGE):
                nodes[(address - BASE) // PAGE] = move["nodes"][address // move["page_size"] % len(move["nodes"])]
    remote = sum(weight for (page, cpu_node), weight in loads.items() if nodes.get(page, 0) != cpu_node)
    return 100 * remote / sum(loads.values())


@run_on(HOST)
def test_predictions_are_accurate_with_sparse_samples(host):
    ranks = random.Random(1).sample(range(8192), 8192)
    patterns = {
        "halves": {(page, page // 4096): 1 for page in range(8192)},
        "alternating": {(page, page % 2): 1 for page in range(8192)},
        "zipf": {(page, page // 4096): 1 / (1 + rank) for page, rank in enumerate(ranks)},
        "sparse": {(page * 37, 1): 1 for page in range(8192)},
        "biased": {(page, cpu_node): 1 + 3 * cpu_node for page in range(1024) for cpu_node in (0, 1)},
        "four_nodes": {(page, page // 700 % 4): 1 for page in range(8192)},
    }
    for name, loads in patterns.items():
        for count in (4000, 40000):
            write_recording(host, draw_samples(loads, count))
            plan = run_advise(host)
            assert_near(plan["summary"]["predicted_pct"], compute_remote_pct(plan, loads), 5)
            if count == 40000 and name in ("halves", "zipf", "four_nodes"):
                assert compute_remote_pct(plan, loads) < 5, name


@run_on(HOST)
def test_each_access_pattern_gets_the_expected_action(host):
    def make_weights(count, *cpu_nodes):
        return {(page, cpu_node): 1 for page in range(count) for cpu_node in cpu_nodes}

    write_recording(host, [*draw_samples(make_weights(512, 1), 3000, pid=1, tid=1, name=b"\x1b[2J=far"),
                           *draw_samples({(page, page // 512): 1 for page in range(1024)}, 3000, pid=2, tid=2),
                           *draw_samples(make_weights(64, 0, 1), 3000, pid=3, tid=3),
                           *[row | {"page_node": row["addr"] // PAGE % 2}
                             for row in draw_samples(make_weights(64, 0, 1), 3000, pid=4, tid=4)],
                           *draw_samples(make_weights(64, 0), 300, pid=5, tid=5),
                           *draw_samples(make_weights(64, 1), 6, pid=6, tid=6),
                           *draw_samples(make_weights(64, 1), 300, pid=7, tid=7, source=L1)])
    plan = run_advise(host)
    assert {row["pid"]: (row["action"], row["to"], row["reason"]) for row in plan["advice"]} == {
        1: ("move", "1", "one node reads it"), 2: ("move", "1", "each part has its own reader"),
        3: ("interleave", "0,1", "shared evenly, all on one node"), 4: ("leave", None, "shared evenly"),
        5: ("leave", None, "local already"), 6: ("leave", None, "too few samples to tell")}
    assert {row["pid"]: row["command"] for row in plan["numactl"]} == {
        1: "numactl --cpunodebind=1 --preferred=1", 3: "numactl --interleave=0,1"}
    assert [(move["pid"], move["start_time"], move["nodes"], move["ranges"]) for move in plan["moves"]] == [
        (1, 5, [1], ["0x70000000-0x70200000"]), (2, 5, [1], ["0x70200000-0x70400000"]),
        (3, 5, [0, 1], ["0x70000000-0x70040000"])]
    assert [(row["pid"], row["pages"]) for row in host.get_rows("advise", "--by", "page", "--pid", "1,2")] == [
        ("1", "512"), ("2", "512")]
    screen = host.run_memhop("advise").out
    assert "numactl --interleave=0,1" in screen and "\x1b" not in screen and "by megabytes moved" in screen

    write_recording(host, [make_sample(source=L1)])
    assert "no sample is a DRAM load" in host.run_memhop("advise", status=1).err


def make_nodes(cpus, size=1 << 36):
    return [{"id": node, "bytes": size, "cpus": list(range(node * cpus, (node + 1) * cpus))} for node in (0, 1)]


def make_scheduling(cpus_per_node, idle_ms=1000, **properties):
    return [{"cpu": cpu, "idle_ms": idle_ms, "elapsed_ms": 1000} for cpu in range(2 * cpus_per_node)] + [
        {"pid": 10, "tid": tid, "start_time": 5, "cpus": "f" * 28, "nodes": "3"} | properties for tid in range(10, 18)]


@run_on(HOST)
def test_plan_contains_only_applicable_moves(host):
    samples = draw_samples({(page, 1): 1 for page in range(64)}, 3000)
    for scheduling, action, predicted in (
            (make_scheduling(4), "move-thread", 0), (make_scheduling(4, cpus="f0"), "move", 0), (None, "move", 0),
            (make_scheduling(4, idle_ms=0), "move", 0), (make_scheduling(4, cpus="f0", nodes="1"), "leave", 100)):
        write_recording(host, samples, nodes=make_nodes(4), scheduling=scheduling)
        row = run_advise(host)["advice"][0]
        assert (row["action"], row["predicted_pct"]) == (action, predicted), row
    for setup in ({"target": "pid 10, CPU 0-3"}, {"cpus": [0, 1, 2, 3]}):
        write_recording(host, samples, nodes=make_nodes(4), **setup)
        assert "CPU 4 was not sampled" in host.run_memhop("advise", status=1).err
    for sideband, forked, line_count in (([], False, 1), ([], True, 0), ([make_sideband(FORK, tid=9)], None, 0)):
        write_recording(host, sideband + samples, nodes=make_nodes(4), target="CPU 0-7",
                        scheduling=None if forked is None else make_scheduling(4, forked=forked))
        assert len(run_advise(host)["numactl"]) == line_count


@run_on(HOST)
def test_perf_data_that_omits_a_cpu_is_rejected(host):
    """Event 1 samples loads, and event 2 is perf's side-band event. The machine has CPUs 0 and 1."""
    def pack_cpu_map(layout, *fields):
        return perf_writer.pack_record(74, struct.pack(layout, *fields).ljust(24, b"\0"))

    def pack_id_index(*cpus):
        entries = [(1, 0, cpu, 0) for cpu in cpus] + [(2, 0, 1, 0)]
        return perf_writer.pack_record(69, perf_writer.pack_words(len(entries), *sum(entries, ())))

    class SidebandEvent(perf_writer.Event):
        def pack_attr(self):
            return struct.pack("<I", 1) + super().pack_attr()[4:]

    all_cpus = pack_cpu_map("<4H", 2, 0, 0, 1)
    for records, status in (
            ([pack_cpu_map("<3H", 0, 1, 0)], 1), ([pack_cpu_map("<3H", 0, 1, 0xffff)], 0),
            ([pack_cpu_map("<3HI", 1, 1, 4, 1)], 1), ([pack_cpu_map("<3H4xQ", 1, 1, 8, 1)], 1),
            ([pack_cpu_map("<3H4xQ", 1, 1, 8, 3)], 0), ([pack_cpu_map("<4H", 2, 0, 0, 0)], 1), ([all_cpus], 0),
            ([pack_id_index(0), all_cpus], 1), ([pack_id_index(0, 1)], 0), ([pack_id_index(2**64 - 1)], 0), ([], 0)):
        perf_writer.write_file(host.dir / "perf.data", records + [perf_writer.pack_sample(perf_writer.REMOTE_DRAM)],
                               [perf_writer.Event(), SidebandEvent(config=9, period=0)])
        assert ("CPU 1 was not sampled" in host.run_memhop("advise", "perf.data", status=status).err) == bool(status)


@run_on(HOST)
def test_huge_pages_are_inferred_without_page_sizes(host):
    """Process 1 reads 8 pages of a huge page. Process 2 reads 8 base pages, of which one is aligned like that."""
    samples = [row | {"shift": 0, "phys": row["phys"] + (pid == 2 and row["addr"] > BASE) * PAGE}
               for pid in (1, 2) for row in draw_samples({(page, 1): 1 for page in range(8)}, 800, pid=pid, tid=pid)]
    write_recording(host, samples)
    assert [(move["pid"], move["page_size"], move["ranges"]) for move in run_advise(host)["moves"]] == [
        (1, 2 << 20, ["0x70000000-0x70200000"]), (2, PAGE, ["0x70000000-0x70008000"])]


@run_on(HOST)
def test_every_warning_is_printed(host):
    write_recording(host, [make_sample()], mode="partial", gaps=True)
    errors = host.run_memhop("advise").err
    assert "shares are unrepresentative" in errors and "had gaps" in errors, errors


@run_on(HOST)
def test_reasons_agree_with_their_rows(host):
    for weights, reason in (((79, 21), "several nodes read the same pages"), ((21, 79), "one node reads it most"),
                            ((70, 30), "several nodes read the same pages")):
        write_recording(host,
                        draw_samples({(page, node): weights[node] for page in range(64) for node in (0, 1)}, 7985))
        assert run_advise(host)["advice"][0]["reason"] == reason


@run_on(HOST)
def test_threads_move_only_to_a_node_with_idle_cpus(host):
    def draw_thread_samples(cpu_nodes):
        return [row for tid, cpu_node in enumerate(cpu_nodes, 10)
                for row in draw_samples({(tid * 512 + page, cpu_node): 1 for page in range(512)}, 1500, tid=tid)]

    for cpu_nodes, cpus, moved_count in (([1] * 4, 8, 4), ([1] * 5, 8, 0), ([0, 1] * 4, 56, 0)):
        write_recording(host, draw_thread_samples(cpu_nodes), nodes=make_nodes(cpus), scheduling=make_scheduling(cpus))
        plan = run_advise(host)
        assert len(plan["threads"]) == moved_count and bool(plan["moves"]) != bool(moved_count), cpu_nodes

    # The pages were migrated to the accessing node just before the recording ended.
    loads = {(page, 1): 1 for page in range(64)}
    write_recording(host, draw_samples(loads, 28000) + draw_samples(loads, 2000, page_node=1, time=2),
                    nodes=make_nodes(8), scheduling=make_scheduling(8))
    plan = run_advise(host)
    assert not plan["threads"] and not plan["moves"]
    assert plan["advice"][0]["reason"] == "became local during the recording"


@run_on(HOST)
def test_frames_shared_by_two_processes_are_planned_once(host):
    """A file that each process maps privately at a different address, and memory shared after a fork."""
    def draw_shared_samples(page_offset):
        return [row for pid in (1, 2)
                for row in draw_samples({(page_offset * (pid - 1) + page, pid - 1): 1 for page in range(256)},
                                        5000 + pid, frames_shared=True, pid=pid, tid=pid)]

    files = [make_sideband(MAP, pid=pid, start=start, end=start + 256 * PAGE, inode=7, flags=1, name=b"/weights")
             for pid, start in ((1, BASE), (2, BASE + 1024 * PAGE))]
    for records in (files + draw_shared_samples(1024), sorted(draw_shared_samples(0), key=lambda row: row["addr"] % 7)):
        write_recording(host, records)
        assert_near(run_advise(host)["summary"]["predicted_pct"], 50, 5)
        assert run_advise(host)["advice"][0]["sharers"] == 2


@run_on(HOST)
def test_plan_fits_in_the_destination_node(host):
    write_recording(host, draw_samples({(page, 1): 1 for page in range(3072)}, 60000), nodes=make_nodes(0, 4 << 20))
    summary = run_advise(host)["summary"]
    assert 2 <= summary["move_mb"] <= 4 and summary["predicted_pct"] > 60


@run_on(HOST)
def test_samples_are_weighted_by_period(host):
    """Node 1 has nine samples in ten, but node 0 makes most of the loads."""
    loads = {(page, 0): 1 for page in range(16)}
    write_recording(host, draw_samples(loads, 400, period=3000) +
                    draw_samples({(page, 1): 1 for page in range(16)}, 3600, period=30))
    assert not run_advise(host)["moves"]


@run_on(HOST)
def test_curve_moves_the_hottest_pages_first(host):
    loads = {(page, 1): 81 if page % 10 == 3 else 1 for page in range(5120)}
    write_recording(host, draw_samples(loads, 30000))
    curve = [(float(row["moved_mb"]), float(row["removed_pct"]))
             for row in parse_csv(host.run_memhop("advise", "--curve", "--format", "csv").out)]
    assert curve[0] == (0, 0) and curve[-1] == (20, 100) and curve == sorted(curve)
    assert_near(dict(curve)[2], 90, 2)

    plan = run_advise(host, "--limit", "1M")
    assert plan["summary"]["move_mb"] == 1
    assert_near(compute_remote_pct(plan, loads), 55, 1)
    assert_near(plan["summary"]["predicted_pct"], 55, 3)


@run_on(SKX)
def test_applied_plan_matches_its_prediction(guest):
    run_workload_script(guest, f"""
        start_workload --mb 16 --shape skewed
        record_commands "{RATE_OPTIONS}" 'run 1e6'
        memhop advise --by mapping --format json | tee plan.json | memhop place --plan -
        trace_commands end 'run 5e5'
        send_command check""")
    plan = json.loads((guest.dir / "plan.json").read_text())
    assert_near(plan["summary"]["predicted_pct"], Loads(guest, "end").remote_pct, 5)
    assert plan["summary"]["remote_pct"] > 30 and Loads(guest, "end").remote_pct < 15 and not plan["threads"]
    assert plan["advice"][0]["mapping"] and plan["advice"][0]["reason"] == "each part has its own reader"


@run_on(ICX)
def test_single_thread_is_moved_instead_of_its_pages(guest):
    """The recorders run on CPU 0, so that CPU 1 is idle however slow the host is."""
    run_workload_script(guest, f"""
        start_workload --mb 4 --cpus 0 --on 1
        taskset -pc 0 $BASHPID >/dev/null
        memhop record -q -p $pid {RATE_OPTIONS} -o unpinned.data 3>&- &
        recorder=$!
        wait_for_recording unpinned.data
        record_commands "{RATE_OPTIONS}" 'run 5e5'
        taskset -a -p 3 $pid
        sleep 3
        kill -INT $recorder
        wait $recorder
        memhop advise --format json unpinned.data >plan.json
        taskset -a -p 1 $pid
        memhop place --plan plan.json 2>errors || true
        memhop place --plan plan.json --override-policy
        trace_commands end 'run 2e5'
        save_page_nodes nodes""")
    plan = json.loads((guest.dir / "plan.json").read_text())
    assert plan["advice"][0]["action"] == "move-thread" and plan["summary"]["predicted_pct"] < 5
    assert plan["numactl"][0]["command"] == "numactl --cpunodebind=1 --preferred=1"
    assert "is pinned away from node 1" in (guest.dir / "errors").read_text()
    assert read_page_nodes(guest, "nodes") == "1" * 1024 and Loads(guest, "end").remote_pct == 0
    assert guest.get_rows("advise", "--pages-only", "unpinned.data")[0]["action"] == "move"
    assert guest.get_rows("advise")[0]["action"] == "move"
