# SPDX-License-Identifier: GPL-2.0-only
"""memhop place --plan: plan parsing, and the pages that it must not move."""
import json
import os

from lib.machine import RUN_UNPRIVILEGED
from lib.placement import MB, PAGE, count_outcomes, read_page_nodes, run_workload_script
from lib.runner import BOTH_KERNELS, HOST, ICX, SKX, run_on


@run_on(*BOTH_KERNELS)
def test_unmovable_pages_are_counted_by_cause(guest):
    lines = run_workload_script(guest, """
        mb=1
        apply_plan() { print_plan "$@" >plan.json; memhop place --plan plan.json --format json $options; }
        options=
        start_workload --mb 1 --bind
        apply_plan 1
        options=--override-policy apply_plan 1

        start_workload --mb 1
        send_command pin
        mb=2 apply_plan 1
        send_command check

        group=/sys/fs/cgroup/confined
        echo +cpuset >/sys/fs/cgroup/cgroup.subtree_control
        mkdir $group
        start_workload --mb 1
        echo 0 >$group/cpuset.mems
        echo $pid >$group/cgroup.procs
        apply_plan 1
        echo $pid >/sys/fs/cgroup/cgroup.procs
        rmdir $group
        echo -cpuset >/sys/fs/cgroup/cgroup.subtree_control

        start_workload --mb 1 --file /dev/shm/placed
        exec 5>&3
        start_workload --mb 1 --file /dev/shm/placed
        rm /dev/shm/placed
        apply_plan 1
        print_plan 1 | memhop place --plan - --dry-run --format json 2>summary
        options=--shared apply_plan 0,1
        save_page_nodes nodes
        send_command check""").out.splitlines()
    assert [count_outcomes(line) for line in lines] == [
        {"policy": 256}, {"moved": 256}, {"moved": 240, "busy": 16, "absent": 256}, {"cpuset": 256}, {"shared": 256},
        {"moved": 128, "in_place": 128}]
    assert read_page_nodes(guest, "nodes") == "01" * 128
    assert "1.0 MB shared with other processes" in (guest.dir / "summary").read_text()


@run_on(*BOTH_KERNELS)
def test_memory_policy_of_any_thread_is_obeyed(guest):
    lines = run_workload_script(guest, """
        mb=1
        start_workload --mb $mb --bind-threads
        print_plan 1 | memhop place --plan - --format json
        print_plan 1 | memhop place --plan - --format json --override-policy
        print_plan 0 | memhop place --plan - --format json""").out.splitlines()
    assert [count_outcomes(line) for line in lines] == [{"policy": 256}, {"moved": 256}, {"moved": 256}]


@run_on(ICX)
def test_migration_to_a_full_node_causes_no_reclaim(guest):
    """The page cache of earlier tests is dropped, since a migration may replace clean pages."""
    summary, scanned_pages = run_workload_script(guest, """
        mb=32
        start_workload --mb $mb
        print_plan 1 >plan.json
        sync; echo 3 >/proc/sys/vm/drop_caches
        fill_node_1
        scanned_pages=$(read_vmstat pgscan_direct)
        memhop place --plan plan.json --format json
        echo $(($(read_vmstat pgscan_direct) - scanned_pages))
        send_command check""").out.splitlines()
    pages = count_outcomes(summary)
    assert pages.get("no_room") and scanned_pages == "0", (pages, scanned_pages)
    assert sum(pages.get(outcome, 0) for outcome in ("no_room", "moved", "busy")) == 32 * MB // PAGE


@run_on(SKX)
def test_pages_of_a_reused_pid_are_not_moved(guest):
    out = run_workload_script(guest, """
        mb=1
        start_workload --mb 1
        print_plan 1 >plan.json
        old=$pid
        kill $pid
        wait $pid || true
        reuse_pid() { echo $((old - 1)) >/proc/sys/kernel/ns_last_pid; access-pattern --mb 1 <&5 >&6 & }
        exec 5<>/run/to 6<>/run/from
        for try in {1..20}; do sleep 0.05; reuse_pid; read -r pid <&4; ((pid != old)) || break; kill $pid; done
        ((pid == old))
        memhop place --plan plan.json --format json && exit 1
        save_page_nodes nodes""").out
    assert count_outcomes(out) == {"gone": 256} and read_page_nodes(guest, "nodes") == "0" * 256


@run_on(SKX)
def test_pages_of_another_user_are_denied(guest):
    result = run_workload_script(guest, f"""
        mb=1
        start_workload --mb 1
        print_plan 1 | {RUN_UNPRIVILEGED} memhop place --plan - --format json && exit 1
        save_page_nodes nodes""")
    assert count_outcomes(result.out) == {"denied": 256} and read_page_nodes(guest, "nodes") == "0" * 256


@run_on(SKX)
def test_plan_lists_its_moves_and_stops_on_a_signal(guest):
    result = run_workload_script(guest, """
        mb=1
        start_workload --mb 1
        print_plan 1 | memhop place --plan - -qv
        print_plan 0 | memhop place --plan - -qv --format json
        print_plan 1 >plan.json
        memhop place --plan plan.json -qv --max-rate 4K >/dev/null &
        wait_until node_has_pages 1 1; kill $!; wait $! && exit 1
        save_page_nodes nodes""")
    heading, row, json_row = result.out.splitlines()
    as_table = dict(zip(heading.split(), row.split()))
    assert [as_table[name] for name in ("address", "bytes", "from", "to")] == ["0x600000000000", str(MB), "0", "1"]
    assert [json.loads(json_row)[name] for name in ("address", "bytes", "from", "to")] == ["0x600000000000", MB, 1, 0]
    assert result.err == "memhop: stopped before the end of the plan\n"
    assert read_page_nodes(guest, "nodes").endswith("0" * 100)


@run_on(HOST)
def test_plan_parser_accepts_edited_files_and_rejects_invalid_ones(host):
    """The process does not exist, so a valid plan counts its pages as `gone`."""
    move = {"pid": 4194304, "start_time": 5, "nodes": [0], "ranges": ["0x1000-0x4000"]}

    def apply_plan(text, *options):
        (host.dir / "plan").write_bytes(text.encode())
        return host.run_memhop("place", "--plan", "plan", "--format", "json", *options, status=1)

    def format_plan(**overrides):
        return json.dumps({"memhop_plan": 1, "threads": [], "moves": [move | overrides]}, indent=1)

    for text in (format_plan(), "\ufeff" + format_plan().replace("\n", "\r\n"),
                 format_plan(ranges=[" 0XA000 - 0Xd000 "])):
        assert count_outcomes(apply_plan(text, "--max-rate", " 1.5 gib ").out) == {"gone": 3}
    for text, cause in (
            ("", "line"), (format_plan()[:-9], "line 1"), ("[]", "not a plan"), ('{"memhop_plan": 1}', '"threads"'),
            (format_plan(pid="x"), '"pid"'), (format_plan(start_time=None), "add -p 4194304"),
            (format_plan(nodes=[999]), "this machine"), (format_plan(nodes=[]), '"nodes"'),
            (format_plan(page_size=8192), '"page_size"'), (format_plan(ranges=[7]), "ascending range"),
            (format_plan(ranges=["0x2000-0x1000"]), "ascending range"),
            (format_plan(ranges=["0x1001-0x2000"]), "on a page"), (format_plan(ranges=["0x0-0x7fff00000000"]), "16 TB"),
            (format_plan(ranges=["\x1b[2J"]), "\\x1b")):
        result = apply_plan(text)
        assert cause in result.err and result.err.count("\n") == 1 and not result.out, (text, result)
    assert "nothing for the processes" in apply_plan(format_plan(), "-p", "1").err
    assert "No such file" in host.run_memhop("place", "--plan", "none", status=1).err
    for tid, node, cause in ((0, 0, '"tid"'), (7, 999, "has CPUs"), (7, 0, "thread 7 of process 4194304 has exited")):
        threads = [{"pid": 4194304, "start_time": 5, "tid": tid, "node": node}]
        assert cause in apply_plan(json.dumps({"memhop_plan": 1, "threads": threads, "moves": []})).err


@run_on(HOST)
def test_start_time_of_the_wrong_type_is_rejected(host):
    """With -p, an entry without a start_time is applied to whichever process has the pid."""
    def apply_plan(start_time, section, status):
        entry = {"pid": os.getpid(), "start_time": start_time, "tid": os.getpid(), "node": 0, "nodes": [0],
                 "ranges": ["0x1000-0x2000"]}
        (host.dir / "plan").write_text(json.dumps({"memhop_plan": 1, "threads": [], "moves": []} | {section: [entry]}))
        return host.run_memhop("place", "--plan", "plan", "--dry-run", "-p", str(os.getpid()), status=status)

    assert "has exited" in apply_plan(5, "threads", status=1).err
    for section in "threads", "moves":
        for start_time in "5", 5.0, 5e20, True, [5], {"ns": 5}, -5:
            result = apply_plan(start_time, section, status=1)
            assert '"start_time" must be' in result.err and result.err.count("\n") == 1, result
    apply_plan(None, "threads", status=0)
