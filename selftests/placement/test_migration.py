# SPDX-License-Identifier: GPL-2.0-only
"""memhop place against the kernel's own counts: PROT_NONE pages, large folios, full nodes and exited main threads."""
import json
import subprocess

from lib.asserts import assert_near
from lib.machine import RUN_UNPRIVILEGED, SOURCE_ROOT
from lib.placement import MB, PAGE, count_outcomes, run_workload_script
from lib.runner import BOTH_KERNELS, ICX, PRODUCTION, SKX, Skip, run_on, skip_on_rt, with_virtual_time

RATE_OPTIONS = "--period 200 --budget 100"

# Runs the workload until NUMA balancing has made most of its 16 MB PROT_NONE. It reads only the first 2 MB.
START_SCANNED_WORKLOAD = """
    scanned_pages=$(($(read_vmstat numa_pte_updates) + 3584))
    is_scanned() { (($(read_vmstat numa_pte_updates) >= scanned_pages)); }
    start_workload --mb 16 --read-mb 2 --cpus 0
    repeat_until 'run 1e6' is_scanned
    is_scanned
"""

# 16 MB of transparent huge pages on node 0, mapped as small pages, and a plan for two pages of each.
START_FOLIO_WORKLOAD = r"""
    mb=16
    start_workload --mb $mb --huge --cpus 1
    grep -A20 ^600000000000 /proc/$pid/smaps | grep -q 'AnonHugePages: *16384 kB'
    taskset -pc 0 $pid >/dev/null
    send_command cow
    ranges=$(for ((addr = 0x600000003000; addr < 0x600001000000; addr += 1 << 20)); do
                 printf '"%#x-%#x",' $addr $((addr + 4096)); done)
    print_plan 1 | sed "s/\"0x6.*\"/${ranges%,}/" >plan.json
    # Prints the summary, then the pages that the kernel migrated and those on node 1.
    apply_plan() {
        local migrated_pages=$(read_vmstat pgmigrate_success)
        ${launcher-} memhop place --plan - --format json "$@" <plan.json
        echo $(($(read_vmstat pgmigrate_success) - migrated_pages)) $(count_pages 1)
    }
"""


def parse_results(output):
    """(outcomes, migrated pages, pages on node 1) for each apply_plan."""
    lines = output.splitlines()
    return [(count_outcomes(summary), *map(int, counts.split())) for summary, counts in zip(lines[::2], lines[1::2])]


def assert_rate(rows, bytes_per_second, burst_bytes):
    """No interval between two rows of the list of moves exceeds the rate by more than burst_bytes."""
    for first, first_row in enumerate(rows):
        moved_bytes = 0
        for row in rows[first:]:
            moved_bytes += int(row["bytes"])
            seconds = (int(row["time_ms"]) - int(first_row["time_ms"]) + 1) / 1000
            assert moved_bytes <= bytes_per_second * seconds + burst_bytes, (first_row, row, moved_bytes)


@run_on(PRODUCTION[0])
def test_plan_moves_pages_that_balancing_has_unmapped(guest):
    """memhop runs on CPU 1, so a hinting fault under its default policy would migrate the page there."""
    skip_on_rt("NUMA balancing")
    dry_run, after_dry_run, summary, after_move = run_workload_script(guest, START_SCANNED_WORKLOAD + """
        mb=16; print_plan 1 >plan.json
        mb=8; print_plan 1 | taskset -c 1 memhop place --plan - --dry-run --format json --quiet | grep -c 8388608
        count_pages 0
        memhop place --plan plan.json --format json
        count_pages 1
        send_command check""").out.splitlines()
    assert (count_outcomes(summary), after_move) == ({"moved": 4096}, "4096")
    assert (dry_run, after_dry_run) == ("1", "4096")


@run_on(PRODUCTION[0])
def test_tiering_demotes_the_cold_pages_that_balancing_has_unmapped(guest):
    skip_on_rt("NUMA balancing")
    fast_pages, nodes = run_workload_script(guest, START_SCANNED_WORKLOAD + f"""
        start_placement -p $pid {RATE_OPTIONS} --policy tiering --slow-nodes 1 --fast-size 6M --half-life 500ms
        for ((try = 0; try < 60; try++)); do send_command 'run 4e5'; ! has_resident 1 2560 || break; done
        stop_placement
        count_pages 0
        send_command check where; echo $reply""").out.split()
    demoted_pages = {(int(row["address"], 16) + offset) % (1 << 32) // PAGE for row in guest.read_csv("moves.csv")
                     if row["address"].startswith("0x6000") and row["to"] == "1"
                     for offset in range(0, int(row["bytes"]), PAGE)}
    assert 512 <= int(fast_pages) <= 6 * MB // PAGE and min(demoted_pages) >= 512 and "1" not in nodes[:512]


@run_on(*BOTH_KERNELS, every_machine=True)
def test_plan_counts_and_limits_large_folios(guest):
    """A folio has 512 pages, of which 511 are mapped. By default the limit is the plan's 16 pages."""
    skip_on_rt("transparent huge pages")
    results = parse_results(run_workload_script(guest, START_FOLIO_WORKLOAD + """
        apply_plan
        apply_plan --limit 5M
        apply_plan --limit 1G
        send_command check""").out)
    assert [(outcomes, resident_pages) for outcomes, _, resident_pages in results] == [
        ({"limit": 16}, 0), ({"moved": 2 * 511, "limit": 12}, 2 * 511), ({"moved": 6 * 511, "in_place": 4}, 8 * 511)], \
        results
    for (_, migrated_pages, _), folio_count in zip(results, (0, 2, 6)):
        assert folio_count * 511 <= migrated_pages <= folio_count * 512


@run_on(ICX)
def test_large_folios_are_counted_without_access_to_page_flags(guest):
    """Folio sizes are then known only afterwards, so --limit must assume the largest."""
    skip_on_rt("transparent huge pages")
    (outcomes, migrated_pages, resident_pages), = parse_results(run_workload_script(guest, f"""
        access-pattern() {{ exec {RUN_UNPRIVILEGED} /proc/self/fd/9 "$@" 9<"$(type -P access-pattern)"; }}
        launcher="{RUN_UNPRIVILEGED}"
        {START_FOLIO_WORKLOAD}
        apply_plan --limit 5M""").out)
    assert outcomes == {"moved": 2 * 511, "limit": 12} and resident_pages == 2 * 511 and migrated_pages <= 2 * 512


@run_on(ICX)
def test_plan_moves_all_of_a_huge_page_that_was_split(guest):
    skip_on_rt("transparent huge pages")
    (outcomes, _, resident_pages), = parse_results(run_workload_script(guest, START_FOLIO_WORKLOAD + """
        print_plan 1 2097152 >plan.json
        apply_plan --limit 17M""").out)
    assert (outcomes, resident_pages) == ({"moved": 4096}, 4096), (outcomes, resident_pages)


@run_on(with_virtual_time(SKX))
def test_live_placement_respects_the_rate_limit_with_large_folios(guest):
    skip_on_rt("transparent huge pages")
    resident_pages = int(run_workload_script(guest, f"""
        start_workload --mb 16 --huge --cpus 0 --on 1 --shape skewed --pause 2
        send_command split
        start_placement -p $pid {RATE_OPTIONS} --max-rate 16M --interval 20ms
        repeat_until 'run 2e5' has_resident 0 1500
        stop_placement
        count_pages 0""").out)
    rows = guest.read_csv("moves.csv")
    assert sum(int(row["bytes"]) for row in rows if row["address"].startswith("0x6000")) == resident_pages * PAGE
    assert resident_pages >= 1500
    assert_rate(rows, 16 * MB, 2 * MB + 16 * MB * 0.04)


@run_on(with_virtual_time(SKX))
def test_plan_does_not_burst_after_a_pause(guest):
    run_workload_script(guest, """
        mb=8
        start_workload --mb $mb --cpus 0
        print_plan 1 >/run/plan.json
        memhop place --plan /run/plan.json -qv --format csv --max-rate 2M >/run/moves.csv &
        wait_until has_resident 1 1; kill -STOP $!; sleep 3; kill -CONT $!; wait $!
        cp /run/moves.csv .""")
    rows = guest.read_csv("moves.csv")
    assert sum(int(row["bytes"]) for row in rows) == 8 * MB
    assert max(int(after["time_ms"]) - int(before["time_ms"]) for before, after in zip(rows, rows[1:])) >= 3000
    # A pause inside a step delays its row, so that the next step's follows at once.
    assert_rate(rows, 2 * MB, 2 * (2 * MB // 10 + PAGE))


@run_on(SKX)
def test_hugetlb_pages_move_into_the_pool_of_a_full_node(guest):
    """The second plan names small pages, as one from a perf.data without page sizes does."""
    lines = run_workload_script(guest, """
        pools=(/sys/devices/system/node/node{0,1}/hugepages/hugepages-2048kB/nr_hugepages)
        trap 'echo 0 | tee ${pools[@]} >/dev/null' EXIT
        echo 4 >${pools[0]}
        echo 9999 >${pools[1]}
        start_workload --mb 8 --hugetlb
        mb=4; print_plan 1 2097152 | memhop place --plan - --format json
        mb=8; print_plan 1 | memhop place --plan - --format json
        count_pages 1
        send_command check""").out.splitlines()
    assert [*map(count_outcomes, lines[:2]), lines[2]] == [{"moved": 1024}, {"moved": 1024, "in_place": 1024}, "4"]


@run_on(ICX)
def test_page_cache_counts_as_free_unless_reclaim_could_swap(guest):
    """Mock files describe swap and node 1, which is at its high watermark, and hide proactive reclaim."""
    cases = [  # SwapFree, swappiness, multi-generational LRU, active and dirty file pages, expected pages
        (0, 60, 7, 500, 0, 900), (0, 60, 0, 0, 300, 600), (4096, 0, 7, 500, 0, 900),
        (4096, 60, 0, 500, 0, 400), (4096, 60, 0, 2000, 0, 0), (4096, 60, 7, 0, 0, 0)]
    (guest.dir / "mock-node").write_text(r"""
        mock_file() { printf "${@:2}" >/run/mock-${1##*/}; mount --bind /run/mock-${1##*/} $1; }
        mock_file /proc/meminfo 'SwapFree: %d kB\n' $1
        mount -t tmpfs none /sys/fs/cgroup
        mock_file /proc/sys/vm/swappiness $2
        mock_file /sys/kernel/mm/lru_gen/enabled 0x000$3
        mock_file /proc/zoneinfo '%s\n' 'Node 1, zone DMA32' 'pages free 100' 'high 100' 'protection: (0, 0, 0)' \
            'nr_zone_inactive_file 1000' "nr_zone_active_file $4" "nr_zone_write_pending $5"
        memhop place --plan plan.json --dry-run --quiet --format csv | awk -F, '{ sum += $4 } END { print sum / 4096 }'
        """)
    output = run_workload_script(guest, "mb=4; start_workload --mb $mb; print_plan 1 >plan.json\n" + "\n".join(
        f"unshare --mount bash -e mock-node {' '.join(map(str, case[:-1]))}" for case in cases)).out
    assert list(map(int, output.split())) == [case[-1] for case in cases]


@run_on(ICX)
def test_page_cache_is_reclaimed_proactively_under_the_multi_generational_lru(guest):
    """A mock file reports swap space. kswapd, which could use that, must not run."""
    if guest.run_shell("cat /sys/kernel/mm/lru_gen/enabled").out == "0x0000\n":
        raise Skip("the kernel does not use the multi-generational LRU")
    cached_file = SOURCE_ROOT / "build/vm/page-cache-128M"
    subprocess.run(["truncate", "-s", "128M", cached_file], check=True)
    summary, scanned_pages = run_workload_script(guest, f"""
        mb=32
        start_workload --mb $mb
        print_plan 1 >/run/plan.json
        echo 'SwapFree: 4096 kB' >/run/meminfo
        taskset -c 1 fill-page-cache {cached_file}
        fill_node_1
        scanned_pages=$(read_vmstat pgscan_kswapd)
        unshare --mount bash -ec 'mount --bind /run/meminfo /proc/meminfo
                                  memhop place --plan /run/plan.json --format json'
        echo $(($(read_vmstat pgscan_kswapd) - scanned_pages))""").out.splitlines()
    assert (count_outcomes(summary), scanned_pages) == ({"moved": 32 * MB // PAGE}, "0"), (summary, scanned_pages)


@run_on(PRODUCTION[1])
def test_pages_move_after_the_main_thread_has_exited(guest):
    """Covers a plan and live placement. The buffer is bound, so NUMA balancing moves none of it."""
    output = run_workload_script(guest, f"""
        mb=2
        start_workload --mb $mb --cpus 0 --exit-main --bind
        wait_until grep -q '^State:.Z' /proc/$pid/status
        print_plan 1 | memhop place --plan - --format json --override-policy
        count_pages 1
        start_placement -p $pid {RATE_OPTIONS} --override-policy
        repeat_until 'run 2e5' has_resident 0 512
        stop_placement
        count_pages 0
        send_command check""").out.splitlines()
    assert [count_outcomes(output[0]), *output[1:]] == [{"moved": 512}, "512", "512"]


@run_on(SKX)
def test_library_moves_pages_after_the_main_thread_has_exited(guest):
    skip_on_rt("transparent huge pages")
    subprocess.run(["make", "-s", "-C", SOURCE_ROOT, "build/libmemhop.so.1"], check=True)
    subprocess.run(["cc", f"-I{SOURCE_ROOT}/user/api", SOURCE_ROOT / "examples/policy.c",
                    SOURCE_ROOT / "build/libmemhop.so.1", f"-Wl,-rpath,{SOURCE_ROOT}/build", "-o",
                    guest.dir / "exit-policy"], check=True)
    assert run_workload_script(guest, """
        start_workload --mb 2 --cpus 1 --huge --exit-main
        wait_until grep -q '^State:.Z' /proc/$pid/status
        ./exit-policy -p $pid 3>&- >/dev/null &
        repeat_until 'run 2e5' has_resident 1 512
        count_pages 1""").out == "512\n"


@run_on(SKX)
def test_share_before_the_first_move_covers_more_than_the_first_round(guest):
    """Two processes alternate, with equal numbers of loads. The remote one runs first, and its pages move."""
    summary = json.loads(run_workload_script(guest, f"""
        start_workload --mb 4 --cpus 0 --slot 1
        local_pid=$pid
        exec 5>&3 6<&4
        start_workload --mb 4 --cpus 1
        memhop place -p $pid,$local_pid {RATE_OPTIONS} --interval 10ms --format json >/run/summary.json &
        # A window begins and ends anywhere in this cycle, so each run has only 44 of its 1,000 samples.
        run_both() {{ for _ in 1 2 3 4 5; do send_command 'run 1e4'; echo 'run 1e4' >&5; read -r _ <&6; done; }}
        until node_has_pages 1 1024; do run_both; kill -0 $!; done
        # A share's window ends after 1 s and 1,000 samples, and after_pct covers the last two.
        for window in 1 2 3; do
            end_us=$((${{EPOCHREALTIME/./}} + 1300000))
            for ((round = 0; round < 4 || ${{EPOCHREALTIME/./}} < end_us; round++)); do run_both; done
        done
        kill -INT $!; wait $!
        cat /run/summary.json""").out)
    assert summary["moved"] >= 4 * MB and summary["after_pct"] < 5, summary
    assert_near(summary["before_pct"], 50, 5)
