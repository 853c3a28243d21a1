# SPDX-License-Identifier: GPL-2.0-only
"""A sample's mapping is correct or unknown. Other processes' mappings are not recorded and add no overhead."""
import collections
import subprocess

from lib.asserts import check_bound
from lib.cgroups import CGROUPS, CREATE_CGROUPS, run_in_cgroup
from lib.ground_truth import REGION_BASE, record_while, sum_column
from lib.machine import MEMHOP, RUN_UNPRIVILEGED
from lib.runner import BOTH_KERNELS, GNR, PARALLEL, RT, SKX, run_on, with_virtual_time
from lib.workloads import build_workload

OPTIONS = "--period 200 --budget 100"
EXPECTED_MAPPINGS = {"read_anonymous": "[anonymous]", "read_memfd": "/memfd:region", "read_stack": "[stack]"}


def record_case(guest, case, options=""):
    """Checks that no sample of the case's readers has a wrong mapping. Returns their counts by mapping."""
    build_workload(guest, "remap.c", "-pthread")
    guest.run_shell(f"memhop record -qf {OPTIONS} {options} -- ./remap {case}")
    counts = collections.Counter()
    for row in guest.get_rows("report", "--by", "symbol,mapping", "--top", "10000"):
        if row["symbol"] in EXPECTED_MAPPINGS:
            assert row["mapping"] in ("", EXPECTED_MAPPINGS[row["symbol"]]), row
            counts[row["mapping"]] += int(row["samples"])
    print(f"# mappings of {case} {options}: {dict(counts)}")
    return counts


@run_on(*PARALLEL, every_machine=True)
def test_memory_beside_or_over_a_thread_stack_is_anonymous(guest):
    for case in ("beside-stack", "over-stack"):
        counts = record_case(guest, case)
        assert counts["[anonymous]"] > 500 and counts["[stack]"] > 500, (case, counts)


@run_on(*PARALLEL, RT, every_machine=True)
def test_replaced_mapping_is_never_stale(guest):
    for case, options in (("alternate", ""), ("alternate", "--delivery interrupt"), ("alternate", "--ring 64"),
                          ("alternate-threads", "")):
        counts = record_case(guest, case, options)
        assert min(counts["[anonymous]"], counts["/memfd:region"]) > 100, (case, options, counts)


@run_on(*BOTH_KERNELS)
def test_mappings_are_resolved_when_the_table_overflows(guest):
    counts = record_case(guest, "many")
    assert counts["/memfd:region"] > 0.99 * counts.total() > 3000
    rows = [row for row in guest.get_rows("report", "--by", "page,mapping", "--top", "10000")
            if row["mapping"] == "/memfd:region"]
    assert len(rows) > 1500 and all(row["page"] == row["start"] for row in rows)


@run_on(*PARALLEL, every_machine=True)
def test_samples_have_mappings_while_another_thread_changes_them(guest):
    record_case(guest, "threads")
    rows = [row for row in guest.get_rows("report", "--by", "page,mapping", "--top", "10000")
            if 0 <= int(row["page"], 16) - REGION_BASE < 2 << 20]
    known_count = sum_column([row for row in rows if row["mapping"] == "[anonymous]"], "samples")
    assert known_count >= 0.99 * sum_column(rows, "samples") > 5000, (known_count, sum_column(rows, "samples"))


@run_on(*BOTH_KERNELS, every_machine=True)
def test_processes_that_live_5_ms_keep_their_mappings(guest):
    guest.run_shell(f"""memhop record -qf {OPTIONS} -- sh -c 'load --mb 1 --brief 20
                        for i in 1 2 3 4 5; do load --loads 3e4 --then-exec /bin/true; done'""")
    rows = guest.get_rows("report", "--by", "symbol,mapping", "--process", "load", "--top", "10000")
    workload_rows = [row for row in rows if row["symbol"] == "read_round"]
    assert sum_column(workload_rows, "samples") > 0.8 * sum_column(rows, "samples")
    assert sum_column([row for row in rows if row["mapping"]], "samples") >= 0.99 * sum_column(rows, "samples") > 500


@run_on(*BOTH_KERNELS)
def test_paths_cross_mounts_and_do_not_pin_them(guest):
    """The recorder is stopped during the unmount, so its samples and their mappings are still queued."""
    directory = "/run/a mount/" + "d" * 100
    record_while(guest, OPTIONS, f"""
        load --loads 3e5 --shared '{directory}/file'
        load --loads 3e5 --shared /run/bound/other
        memhop record -qf -o flush.data -d 0.5; kill -STOP $recorder
        load --loads 3e5 --shared /run/unmounted/file; umount /run/unmounted; kill -CONT $recorder""", before=f"""
        mkdir -p '/run/a mount' /run/bound /run/unmounted
        mount -t tmpfs one '/run/a mount'; mount -t tmpfs two /run/unmounted
        mkdir '{directory}'; mount --bind '{directory}' /run/bound
        trap "umount /run/bound '/run/a mount'" EXIT""")
    names = {row["mapping"] for row in guest.get_rows("report", "--by", "mapping") if row["memory"] == "tmpfs"}
    assert names >= {f"{directory}/file", "/run/bound/other"}, names


def export_perf(guest, *options):
    return subprocess.run([MEMHOP, "export", "--format", "perf", *options], cwd=guest.dir, check=True,
                          capture_output=True).stdout


@run_on(*BOTH_KERNELS)
def test_other_processes_are_in_no_recording_and_no_export(guest):
    target = run_in_cgroup("first", "load --cpu 0 --name target --loads 3e5 --shared /dev/shm/target-file")
    tenant = run_in_cgroup("second", "load --cpu 1 --name tenant --loads 3e5 --shared /dev/shm/tenant-file")
    for options, export_options in (("--cgroup /first", ()), ("-C 0", ()), ("-a", ("--process", "target"))):
        record_while(guest, f"{OPTIONS} {options}", f"{target}; taskset -pc 1 $BASHPID; {tenant}",
                     before=CREATE_CGROUPS)
        exported = export_perf(guest, *export_options)
        assert b"target-file" in exported and b"tenant" not in exported, options
        assert (b"tenant-file" in export_perf(guest)) == (options == "-a")
        assert ("/second" in {row["cgroup"] for row in guest.get_rows("report", "--by", "cgroup")}) == (options == "-a")
        guest.run_shell("rm /dev/shm/target-file /dev/shm/tenant-file")


@run_on(SKX)
def test_cap_perfmon_suffices_for_mappings(guest):
    guest.run_shell(f"""install $(command -v memhop load) /run
                        {RUN_UNPRIVILEGED} --inh-caps +perfmon --ambient-caps +perfmon \\
                            /run/memhop record -q {OPTIONS} -o - -- /run/load --loads 3e5 >memhop.data
                        rm /run/load""")
    assert guest.get_rows("report", "--by", "mapping", "--sort", "samples")[0]["mapping"] == "[anonymous]"


@run_on(with_virtual_time(SKX), with_virtual_time(GNR), every_machine=True)
def test_process_outside_the_target_is_not_slowed(guest):
    def count_instructions(workload, recorder):
        guest.run_shell(f"{CREATE_CGROUPS}\n{recorder} sleep 1; truth --totals truth {workload}")
        cpus = guest.read_csv("truth.cpus.csv")
        return sum_column(cpus, "user_insns") + sum_column(cpus, "kernel_insns")

    recorder = f"""rm -f /run/idle; memhop record -q -o /run/idle --cgroup {CGROUPS}/empty &
                   wait_for_recording /run/idle;"""
    # In tmpfs and linked statically, since virtual time skips ahead during I/O and timers then add instructions.
    guest.run_shell("install -D -t /dev/shm/static /bin/busybox")
    busybox = "/dev/shm/static/busybox"
    exec_loop = f"{busybox} sh -c 'for i in $({busybox} seq 200); do {busybox} true; done'"
    for workload in (f"map-loop {busybox} 4000", exec_loop):
        # The kernel's background work only adds instructions.
        recorded, alone = (min(count_instructions(workload, prefix) for _ in range(3)) for prefix in (recorder, ""))
        slowdown = recorded / alone - 1
        print(f"# slowdown of {workload}: {100 * slowdown:.2f}%")
        check_bound("instructions", slowdown <= 0.01, (workload, slowdown))


def record_with_opens_blocked(guest, program):
    """Opening the sampled program blocks, as on a network file system whose server is down."""
    guest.run_shell(f"""
        rm -f ready; {program} --cpu 1 --nodes 0 --seconds 100 >/dev/null & pid=$!
        wait_until grep -q 600000000000 /proc/$pid/maps
        block-opens {program} >ready & wait_until test -s ready
        timeout -s KILL 60 memhop record -qf -p $pid -d 3 --rate 500 --budget 100""")
    return guest.get_rows("report", "--by", "symbol,mapping")


@run_on(*BOTH_KERNELS)
def test_program_on_the_root_mount_is_identified_without_opening_it(guest):
    top = record_with_opens_blocked(guest, "$(which load)")[0]
    assert top["symbol"] and top["binary"] == "load", top


@run_on(*BOTH_KERNELS)
def test_unresponsive_file_does_not_block_the_recorder(guest):
    guest.run_shell("cp $(which load) /dev/shm/load")
    rows = record_with_opens_blocked(guest, "/dev/shm/load")
    assert rows[0]["mapping"] == "[anonymous]" and not rows[0]["symbol"] and int(rows[0]["samples"]) > 500, rows[0]
    assert sum_column(guest.get_rows("report", "--account"), "lost_ring") == 0
