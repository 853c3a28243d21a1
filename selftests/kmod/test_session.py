# SPDX-License-Identifier: GPL-2.0-only
"""Targets, and every way for a session to start and end."""
import re

from lib.asserts import assert_counters_free, assert_error_line
from lib.ground_truth import HIGH_RATE, Recording, get_executed_module_functions, record_command, record_while
from lib.machine import PERF_QUIET
from lib.runner import BOTH_KERNELS, ICX, PARALLEL, SKX, run_on


@run_on(*BOTH_KERNELS)
def test_module_runs_no_code_without_a_session(guest):
    guest.run_shell("truth --totals truth pingpong 200; cp /proc/kallsyms kallsyms; ! pgrep -x memhop")
    assert not get_executed_module_functions(guest)


@run_on(*BOTH_KERNELS)
def test_pid_target_covers_threads_and_later_children(guest):
    result = guest.run_shell(f"""
        load --cpu 0 --nodes 1 --slot 1 --seconds 100 --pause 100 &
        mkfifo /run/go
        bash -c 'read </run/go; (load --cpu 0 --nodes 1 --threads 3 --loads 1e6); true' & target=$!
        truth truth memhop record {HIGH_RATE} -p $target & recorder=$!
        wait_for_recording memhop.data; echo >/run/go; rm /run/go
        wait $recorder""")
    run = Recording(guest, result)
    run.assert_records_accounted()
    run.assert_samples_match()
    assert not run.select_region(1) and run.get_count("filtered") > 100
    assert len({sample["tid"] for sample in run.select_region(0)}) == 3
    assert len([row for row in guest.get_rows("report", "--by", "thread") if int(row["remote"]) > 300]) == 3


@run_on(SKX)
def test_command_only_sets_the_duration_with_all_cpus(guest):
    guest.run_shell(f"""
        load --cpu 0 --nodes 1 --seconds 1000 --pause 100 >started &
        wait_until test -s started
        memhop record {HIGH_RATE} -a -- sleep 0.5
        memhop stat --only retired_remote --format csv -a -- sleep 0.5 >counts.csv""")
    assert int(guest.get_rows("report", "--by", "process", "--process", "load")[0]["remote"]) > 20
    assert int(guest.read_csv("counts.csv")[0]["value"]) > 50000


@run_on(*BOTH_KERNELS)
def test_reused_pid_is_not_sampled(guest):
    result = guest.run_shell(f"""
        sleep 100 & survivor=$!
        sleep 100 & target=$!
        memhop record {HIGH_RATE} -p "$survivor $target" & recorder=$!
        wait_for_recording memhop.data; kill $target; wait $target || true
        echo $((target - 1)) >/proc/sys/kernel/ns_last_pid
        load --cpu 0 --nodes 1 --loads 1e6 & wait $!
        test $! = $target
        kill $survivor; wait $recorder""")
    run = Recording(guest, result)
    assert not run.select_region() and run.get_count("filtered") > 1000


@run_on(*BOTH_KERNELS)
def test_only_selected_cpus_are_sampled(guest):
    run = record_command(guest, f"{HIGH_RATE} -C 1", "load --cpu 0 --nodes 1 --slot 0; load --cpu 1 --nodes 0 --slot 1")
    run.assert_records_accounted()
    assert not run.select_region(0) and run.select_region(1)
    assert_error_line(guest.run_shell("memhop record -o other.data -C 0-9", None), "does not exist")


@run_on(*BOTH_KERNELS)
def test_cgroup_target_covers_descendant_cgroups(guest):
    guest.run_shell("mkdir -p /sys/fs/cgroup/app/inner /sys/fs/cgroup/other")
    for name in ("/sys/fs/cgroup/app", "/app"):
        run = record_while(guest, f"{HIGH_RATE} --cgroup {name}", """
            (echo $BASHPID >/sys/fs/cgroup/app/inner/cgroup.procs; load --nodes 1 --slot 0 --loads 5e5)
            (echo $BASHPID >/sys/fs/cgroup/other/cgroup.procs; load --nodes 1 --slot 1 --loads 5e5)""")
        run.assert_records_accounted()
        assert len(run.select_region(0)) > 500 and not run.select_region(1)


@run_on(*BOTH_KERNELS, *PARALLEL)
def test_sampling_follows_cpu_hotplug(guest):
    online = "/sys/devices/system/cpu/cpu1/online"
    run = record_while(guest, HIGH_RATE, f"""
        load --seconds 100 --pause 200 --slot 3 &
        echo 1 >{online}; load --cpu 1 --nodes 0 --slot 0 --loads 5e5
        for i in 1 2 3; do echo 0 >{online}; echo 1 >{online}; done
        load --cpu 1 --nodes 0 --slot 1 --loads 5e5
        echo 0 >{online}""", before=f"echo 0 >{online}")
    guest.run_shell(f"echo 1 >{online}")
    run.assert_records_accounted()
    run.assert_samples_match()
    assert len(run.select_region(0)) > 500 and len(run.select_region(1)) > 500
    assert_counters_free(guest)


@run_on(ICX)
def test_perf_decodes_its_records_after_a_session_and_cpu_hotplug(guest):
    """perf gets the record size wrong if it used PEBS before the hotplug. A session must not count as such a use."""
    cycle = "echo 0 >/sys/devices/system/cpu/cpu1/online; echo 1 >/sys/devices/system/cpu/cpu1/online"
    out = guest.run_shell(f"""
        memhop record -q -d 0.1; {cycle}
        perf mem record -t load --all-user {PERF_QUIET} -c 499 -- load --cpu 1 --nodes 0 --loads 3e5
        memhop record -qf -d 0.1; dmesg""").out
    assert "PEBS record size" not in out and guest.count_perf_levels("load")["Remote RAM"] > 100


@run_on(*BOTH_KERNELS)
def test_sigkill_frees_the_counters_and_leaves_a_readable_file(guest):
    """The file is not in the shared directory, where the host may complete a write after the writer has exited."""
    guest.run_shell(f"""memhop record {HIGH_RATE} -o /run/killed -- load --cpu 0 --nodes 1 --seconds 100 & recorder=$!
                        wait_for_recording /run/killed; sleep 2; kill -KILL $recorder; wait $recorder || true
                        mv /run/killed memhop.data
                        memhop record -o next.data -d 0.1""")
    assert_counters_free(guest)
    result = guest.run_memhop("report", "--by", "process", "--format", "csv")
    assert "unfinished" in result.err and int(result.out.splitlines()[1].split(",")[2]) > 1000


@run_on(*BOTH_KERNELS, *PARALLEL)
def test_rmmod_ends_a_session_with_a_stalled_reader(guest):
    result = guest.run_shell(f"""
        load --cpu 0 --nodes 1 --seconds 100 &
        truth truth memhop record {HIGH_RATE} & recorder=$!
        wait_for_recording memhop.data; pkill -STOP -xf 'memhop record.*'; sleep 1
        rmmod memhop; pkill -CONT -x memhop
        wait $recorder""", None)
    assert_counters_free(guest)
    guest.run_shell('insmod "$MEMHOP_KO"; memhop doctor')
    assert result.status == 1 and "the module was unloaded" in result.err
    Recording(guest, result).assert_records_accounted()


@run_on(*BOTH_KERNELS)
def test_session_start_is_atomic_across_cpus(guest):
    """CPU 0 has free counters and CPU 1 has none."""
    result = guest.run_shell("""
        perf stat -C 1 -e r81d0:D,r82d0:D,r01d1:D -- sh -c 'touch started; sleep 100' 2>/dev/null &
        wait_until test -e started; rm started
        memhop record -- touch ran || echo $?; memhop doctor""", 1)
    assert_error_line(result, "counters taken")
    assert result.out.startswith("1\n") and re.search("FAIL +counters +counters taken", result.out), result
    guest.run_shell("test ! -e ran -a ! -e memhop.data")
    assert_counters_free(guest)


@run_on(*BOTH_KERNELS)
def test_kernel_mode_obeys_kptr_restrict(guest):
    result = guest.run_shell("""trap 'sysctl -q kernel.kptr_restrict=0' EXIT
                                no_syslog='setpriv --bounding-set -syslog'
                                for level in 0 1 2; do
                                    sysctl -q kernel.kptr_restrict=$level
                                    for as in env "$no_syslog"; do
                                        $as memhop record -qf -d 1ms --kernel && echo yes || echo no
                                    done
                                done
                                $no_syslog memhop record -qf -d 1ms""")
    assert result.out.split() == ["yes", "yes", "yes", "no", "no", "no"]
    assert result.err.count("kernel.kptr_restrict hides") == 3


@run_on(SKX)
def test_command_status_and_output_pass_through(guest):
    result = guest.run_shell("echo in | memhop record -qf -- sh -c 'cat; exit 42'", 42)
    assert (result.out, result.err) == ("in\n", "")
    guest.run_shell("memhop record -qf -- sh -c 'kill -SEGV $$'", 128 + 11)
    guest.run_shell("memhop record -qf -d 0.1 -- sh -c 'sleep 1; exit 3'", 3)
    guest.run_shell(
        "memhop record -qf -- sh -c 'grep -q \"SigBlk:.0*$\" /proc/self/status; ls /proc/$$/fd | wc -l | grep -x 3'")
    guest.run_shell(
        "memhop record -o term.data -- sleep 100 & wait_for_recording term.data; sleep 0.5; kill $!; wait $!", 128 + 15)
    assert not guest.run_memhop("report", "term.data").err


@run_on(SKX)
def test_existing_recording_is_overwritten_only_with_force(guest):
    assert guest.run_shell("umask 0; memhop record -d 0.1; stat -c %a memhop.data").out == "600\n"
    first = (guest.dir / "memhop.data").read_bytes()
    assert_error_line(guest.run_shell("memhop record -- touch ran", None), "memhop.data exists")
    assert_error_line(guest.run_shell("memhop record --force -- no-such-program", 127), "cannot run no-such-program")
    assert_error_line(guest.run_shell("ln -s /run/target link.data; memhop record -o link.data -d 1", None), "exists")
    assert (guest.dir / "memhop.data").read_bytes() == first
    assert not (guest.dir / "ran").exists() and not list(guest.dir.glob("memhop.data.*"))
    assert guest.run_shell("memhop record --force -d 0.1; stat -c %a memhop.data").out == "600\n"
    assert (guest.dir / "memhop.data").read_bytes() != first


@run_on(SKX)
def test_record_rejects_a_block_device_and_a_terminal(guest):
    result = guest.run_shell("mknod /run/disk b 7 99; trap 'rm /run/disk' EXIT; memhop record -o /run/disk -d 1", 1)
    assert_error_line(result, "is a disk")
    assert_error_line(guest.run_shell("memhop record -o missing/memhop.data -- touch ran", 1),
                      "cannot create missing/memhop.data")
    assert "to a terminal" in guest.run_shell("script -qec 'memhop record -o - -d 1' /dev/null", 1).out
    assert not (guest.dir / "ran").exists()


@run_on(SKX)
def test_record_ignores_sighup_under_nohup(guest):
    guest.run_shell(f"""nohup memhop record {HIGH_RATE} & wait_for_recording memhop.data; kill -HUP $!; sleep 0.5
                        load --cpu 0 --nodes 1; kill $!; wait %1""")
    assert int(guest.get_rows("report")[0]["remote"]) > 500


@run_on(SKX)
def test_command_outlasts_the_duration_and_keeps_its_status(guest):
    for command in ("record", "stat --only l2"):
        guest.run_shell(f"""
            memhop {command} -d 0.1 -- sh -c 'until grep -q waiting errors; do sleep 0.1; done; exit 7' 2>errors""", 7)


@run_on(SKX)
def test_record_fails_on_enospc_and_keeps_its_samples(guest):
    result = guest.run_shell(f"""
        mkdir -p /run/small; mount -t tmpfs -o size=256k tmpfs /run/small
        memhop record {HIGH_RATE} -o /run/small/full.data -- sh -c 'load --nodes 1 --loads 6e6; echo done' || echo $?
        cp /run/small/full.data .; umount /run/small""")
    assert result.out.endswith("done\n1\n") and "No space left" in result.err
    assert len(guest.get_rows("export", "full.data")) > 2000


@run_on(SKX)
def test_compressed_recording_through_a_pipe_is_complete(guest):
    result = guest.run_shell(
        f"truth truth memhop record {HIGH_RATE} --compress -o - -- load --nodes 1 | cat >memhop.data")
    run = Recording(guest, result)
    run.assert_records_accounted()
    run.assert_samples_match()
    assert (guest.dir / "memhop.data").stat().st_size < 16 * len(run.samples)


@run_on(SKX)
def test_redirected_output_is_private(guest):
    assert guest.run_shell(
        "umask 0; memhop record -q -o - -d 0.1 >/run/out; stat -c %a /run/out; rm /run/out").out == "600\n"


@run_on(SKX)
def test_stalled_pipe_does_not_keep_the_counters(guest):
    result = guest.run_shell(f"""load --cpu 0 --nodes 1 --seconds 100 &
                                 memhop record {HIGH_RATE} -d 3 -o - > >(sleep 100) & recorder=$!
                                 sleep 4; wait_until memhop record -qf -d 0.1 2>/dev/null
                                 kill $recorder; sleep 0.5; kill $recorder; wait $recorder""", 1)
    assert_error_line(result, "its reader has stalled")


@run_on(SKX)
def test_ctrl_c_stops_the_recording_or_goes_to_the_command(guest):
    """Without a command, SIGINT ends the recording. With one, the command handles it."""
    (guest.dir / "trap-sigint").write_text("trap 'load --nodes 1 --loads 5e5; exit 5' INT; touch started; sleep 100")
    for command, ready, status in (("", "wait_for_recording memhop.data", 0),
                                   ("-- bash trap-sigint", "wait_until test -e started", 5)):
        result = guest.run_shell(f"""
            rm -f memhop.data started
            {{ {ready}; sleep 0.5; printf '\\003'; }} |
            env --default-signal script -qec 'exec memhop record {HIGH_RATE} {command}' /dev/null""", status)
        assert not guest.run_memhop("report").err
    assert len(Recording(guest, result).select_region()) > 500


@run_on(SKX)
def test_oversized_rings_are_rejected(guest):
    assert_error_line(guest.run_shell("memhop record --ring 1M -d 1", None), "a sixteenth of the memory")


@run_on(SKX)
def test_exited_zombie_and_kernel_pids_are_rejected(guest):
    assert_error_line(guest.run_shell("true & wait; memhop record -p $!", None), "no such process")
    assert_error_line(guest.run_shell("memhop record -p 2", None), "kernel thread")
    assert_error_line(guest.run_shell("""sh -c 'true & echo $! >zombie; exec sleep 3' & sleep 1
                                         memhop record -p $(cat zombie)""", None), "no such process")
    assert not (guest.dir / "memhop.data").exists()


@run_on(*BOTH_KERNELS)
def test_netlink_protocol_tests_pass(guest):
    assert "# PASSED: " in guest.run_shell("test-netlink").out
