# SPDX-License-Identifier: GPL-2.0-only
"""memhop place on running workloads: the final node of each page."""
import json
import subprocess

from lib.asserts import check_bound
from lib.machine import SOURCE_ROOT
from lib.placement import MB, PAGE, Loads, count_page_moves, read_page_nodes, run_workload_script
from lib.runner import BOTH_KERNELS, GNR, HOST, ICX, SKX, run_on, skip_on_rt, with_virtual_time

RATE_OPTIONS = "--period 200 --budget 100"


@run_on(*BOTH_KERNELS)
def test_pages_move_to_the_accessing_node(guest):
    run_workload_script(guest, f"""
        start_workload --mb 4
        start_placement -p $pid {RATE_OPTIONS} --half-life 100ms
        repeat_until 'run 2e5' pages_on_nodes {"0" * 512 + "1" * 512}
        save_page_nodes first
        send_command swap
        repeat_until 'run 2e5' pages_on_nodes {"1" * 512 + "0" * 512}
        save_page_nodes second
        stop_placement
        send_command check""")
    assert read_page_nodes(guest, "first") == "0" * 512 + "1" * 512
    assert read_page_nodes(guest, "second") == "1" * 512 + "0" * 512
    assert count_page_moves(guest) == {page: 1 + (page >= 512) for page in range(1024)}
    assert "(2.0 MB more than once)" in (guest.dir / "summary").read_text()


@run_on(*BOTH_KERNELS)
def test_huge_pages_move_without_splitting(guest):
    skip_on_rt("transparent huge pages")
    out = run_workload_script(guest, f"""
        start_workload --mb 8 --huge
        start_placement -p $pid {RATE_OPTIONS}
        repeat_until 'run 2e5' node_has_pages 1 1024
        stop_placement
        save_page_nodes nodes
        send_command check
        grep -A20 ^600000000000 /proc/$pid/smaps | grep AnonHugePages""").out
    assert read_page_nodes(guest, "nodes") == "0" * 1024 + "1" * 1024 and out.split()[1] == "8192"
    assert {row["page_size"]
            for row in guest.read_csv("moves.csv") if row["address"].startswith("0x6000")} == {"2097152"}


@run_on(ICX)
def test_split_huge_pages_move_as_base_pages(guest):
    skip_on_rt("transparent huge pages")
    run_workload_script(guest, f"""
        start_workload --mb 4 --huge
        start_placement -p $pid {RATE_OPTIONS} --half-life 100ms
        repeat_until 'run 2e5' node_has_pages 1 512
        mountpoint -q /sys/kernel/debug || mount -t debugfs debugfs /sys/kernel/debug
        echo $pid,0x600000000000,0x600000400000 >/sys/kernel/debug/split_huge_pages
        send_command swap
        repeat_until 'run 2e5' pages_on_nodes {"1" * 512 + "0" * 512}
        stop_placement
        save_page_nodes nodes
        send_command check""")
    assert read_page_nodes(guest, "nodes") == "1" * 512 + "0" * 512
    assert {row["page_size"] for row in guest.read_csv("moves.csv") if row["address"].startswith("0x6000")} == {
        "4096", "2097152"}


@run_on(SKX)
def test_evenly_shared_pages_move_at_most_once(guest):
    run_workload_script(guest, f"""
        start_workload --mb 4 --shape shared
        start_placement -p $pid {RATE_OPTIONS}
        trace_commands run {"'run 1e5' " * 15}
        stop_placement
        send_command check""")
    assert max(Loads(guest, "run").frames.values()) <= 2 and max(count_page_moves(guest).values(), default=0) <= 1
    assert "DRAM loads at the end" in (guest.dir / "summary").read_text()


@run_on(SKX)
def test_shared_memory_is_placed_by_the_loads_of_all_processes(guest):
    """Two processes on two nodes read one file evenly, at different addresses. Then only the remote one does."""
    run_workload_script(guest, f"""
        start_workload --mb 4 --cpus 0 --file /dev/shm/placed
        first_pid=$pid
        exec 5>&3 6<&4
        start_workload --mb 4 --cpus 1 --file /dev/shm/placed --slot 1
        rm /dev/shm/placed
        run_both() {{
            for ((n = 0; n < $1; n++)); do echo 'run 4096' >&5; send_command 'run 4096'; read -r _ <&6; done
        }}
        start_placement -p $first_pid,$pid {RATE_OPTIONS} --shared --half-life 500ms
        run_both 150
        cp /run/moves.csv even.csv
        repeat_until 'run 2e5' node_has_pages 1 1000
        save_page_nodes nodes
        stop_placement
        send_command check""")
    assert sum(int(row["bytes"]) for row in guest.read_csv("even.csv") if row["address"].startswith("0x6000")) < MB
    assert read_page_nodes(guest, "nodes").count("1") >= 1000


@run_on(with_virtual_time(SKX))
def test_dry_run_lists_each_move_once_and_moves_nothing(guest):
    run_workload_script(guest, f"""
        start_workload --mb 4 --cpus 0 --on 1
        start_placement -p $pid {RATE_OPTIONS} --dry-run --interval 10ms --half-life 20ms
        send_command 'run 4e6'
        stop_placement
        save_page_nodes nodes""")
    assert read_page_nodes(guest, "nodes") == "1" * 1024
    assert count_page_moves(guest) == dict.fromkeys(range(1024), 1), (guest.dir / "moves.csv").read_text()
    assert (guest.dir / "summary").read_text().startswith("Dry run      4.")


@run_on(with_virtual_time(SKX))
def test_rate_limited_dry_run_lists_unsampled_pages_once(guest):
    """Each round moves only a few pages, and most of the listed pages have no recent sample."""
    run_workload_script(guest, """
        start_workload --mb 2 --cpus 0 --on 1 --pause 8
        start_placement -p $pid --period 2000 --budget 100 --dry-run --interval 10ms --half-life 10ms --max-rate 32M
        send_command 'run 1e7'
        stop_placement""")
    assert len(count_page_moves(guest)) > 100 and set(count_page_moves(guest).values()) == {1}, count_page_moves(guest)


@run_on(with_virtual_time(SKX))
def test_rate_limit_is_respected_and_the_hottest_pages_move_first(guest):
    rate = 8 * MB
    run_workload_script(guest, f"""
        start_workload --mb 16 --cpus 0 --on 1 --shape skewed --pause 2
        start_placement -p $pid {RATE_OPTIONS} --max-rate 8M --interval 20ms
        repeat_until 'run 2e5' node_has_pages 0 600
        stop_placement
        trace_commands end 'run 5e5'
        save_page_nodes nodes""")
    moved_bytes = 0
    for row in guest.read_csv("moves.csv"):
        moved_bytes += int(row["bytes"])
        assert moved_bytes <= rate * (int(row["time_ms"]) + 1) / 1000 + PAGE, row
    assert 600 <= read_page_nodes(guest, "nodes").count("0") < 1000 and Loads(guest, "end").remote_pct < 10


@run_on(with_virtual_time(GNR))
def test_tiering_keeps_the_hot_set_within_the_fast_size(guest):
    """All pages start in the fast tier. Then the hot set shifts to pages that were demoted."""
    run_workload_script(guest, """
        start_workload --mb 8 --cpus 0 --shape skewed --pause 1
        start_placement -p $pid --policy tiering --fast-size 2M --period 100 --budget 100 \
            --interval 10ms --half-life 50ms
        send_command 'run 2e6'
        trace_commands first 'run 5e5'
        send_command shift 'run 3e6'
        trace_commands second 'run 5e5'
        stop_placement
        save_page_nodes nodes
        send_command check""")
    assert 300 < read_page_nodes(guest, "nodes").count("0") <= 512
    for name in ("first", "second"):
        check_bound("work done", Loads(guest, name).remote_pct <= Loads(guest, name).get_best_pct(512) + 5, name)
    assert sum(count_page_moves(guest).values()) < 1536 + 4 * 204


@run_on(f"{GNR} --topology cxl")
def test_tiering_promotes_to_the_accessing_node(guest):
    run_workload_script(guest, f"""
        start_workload --mb 4 --on 2
        start_placement -p $pid {RATE_OPTIONS} --policy tiering
        repeat_until 'run 2e5' pages_on_nodes {"0" * 512 + "1" * 512}
        stop_placement
        save_page_nodes nodes
        send_command check""")
    assert read_page_nodes(guest, "nodes") == "0" * 512 + "1" * 512


@run_on(with_virtual_time(SKX))
def test_conflict_with_numa_balancing_is_reported(guest):
    skip_on_rt("NUMA balancing")
    run_workload_script(guest, """
        set_scan() {
            echo $1 >/proc/sys/kernel/numa_balancing
            set_balancing_tunable scan_delay_ms $2; set_balancing_tunable scan_period_min_ms $2
        }
        trap 'set_scan 0 1000' EXIT
        set_scan 1 20
        start_workload --mb 4 --cpus 0 --pause 8
        start_placement -p $pid --policy tiering --fast-size 1M --period 200 --budget 100 \
            --interval 20ms --half-life 40ms
        repeat_until 'run 5e5' grep -q numa_balancing=0 /run/summary
        stop_placement
        send_command check""")
    summary = (guest.dir / "summary").read_text()
    assert "kernel.numa_balancing=0" in summary and "Undone" in summary


@run_on(SKX)
def test_command_keeps_its_exit_status_and_memory_policy(guest):
    result = guest.run_shell(f"""memhop place {RATE_OPTIONS} --interval 10ms --format json -- \\
                                 sh -c 'load --cpu 0 --nodes 1 --loads 1e7; exit 7'""", status=7)
    summary = json.loads(result.out)
    assert summary["policy"] > 0 and summary["after_pct"] > 90 and "0x600000000000" in result.err
    assert "--slow-nodes" in guest.run_shell("memhop place --policy tiering -a", status=1).err


@run_on(with_virtual_time(SKX))
def test_memory_use_is_constant_under_process_churn(guest):
    warm_kb, late_kb = map(int, run_workload_script(guest, """
        start_placement -a --period 50 --budget 100
        for processes in 80 200; do churn $processes; awk '/RssAnon/ { print $2 }' /proc/$placement_pid/status; done
        stop_placement""").out.split())
    # Retaining the 20,000 additional tasks would take over a megabyte.
    check_bound("resident set", late_kb - warm_kb < 500, (warm_kb, late_kb))


@run_on(HOST)
def test_terabyte_is_tracked_in_256_mb(host):
    # A direct child would inherit this process's peak RSS. timeout(1) forks again, which resets it.
    out = subprocess.run(["timeout", "600", SOURCE_ROOT / "build/selftests/simulate-tracker", "1024", "1.6e7", "4"],
                         capture_output=True, text=True, check=True).stdout
    peak_kb, correct_bytes, misplaced_bytes, untracked = map(int, out.split())
    assert misplaced_bytes == untracked == 0 and correct_bytes >= 0.8 * 0.75 * (1 << 40), out
    check_bound("resident set", peak_kb <= 256 << 10, out)


@run_on(HOST)
def test_long_phases_are_followed_and_short_phases_are_ignored(host):
    """A half-life is 32 ticks."""
    def simulate_phases(ticks, phase):
        out = subprocess.check_output([SOURCE_ROOT / "build/selftests/simulate-phases", str(ticks), str(phase)])
        *rounds, max_moves = map(int, out.split())
        return rounds, max_moves

    assert simulate_phases(30000, 0)[1] <= 1 and simulate_phases(10000, 6)[1] <= 1
    assert simulate_phases(3000, 12)[1] < 3000 / 12 / 10
    assert simulate_phases(1000, 100)[0] == list(range(108, 1000, 100))


@run_on(HOST)
def test_invalid_options_produce_one_error_line(host):
    for arguments, cause in (
            ("", "whose pages"), ("--dry-run", "whose pages"), ("-a --fast-size 1G", "--policy tiering"),
            ("-a --policy hot", "locality, tiering"), ("-a --max-rate 100", "such as 512M"),
            ("-a --max-rate 1,5G", "such as 512M"), ("-a --max-rate 0", "less than a page"),
            ("-a --policy tiering --fast-size -1G", "such as 512M"), ("-a --fast-size 9999T", "more than"),
            ("-a --slow-nodes 3-1", "ascending range"), ("--plan p -d 1", "samples nothing"),
            ("-a --limit 1M", "requires --plan"), ("--plan p --limit 0", "less than a page"),
            ("-C 0", "other CPUs"), ("--plan p -- true", "samples nothing")):
        err = host.run_memhop("place", *arguments.split(), status=2).err
        assert cause in err and err.count("\n") == 1, (arguments, err)
