# SPDX-License-Identifier: GPL-2.0-only
"""The rate controller, the overhead limit, retuning, and the effect on idle CPUs."""
import re

from lib.asserts import assert_near, check_bound
from lib.ground_truth import Recording, has_executed, record_command, record_while, sum_column
from lib.runner import BOTH_KERNELS, FIVE_LEVEL_NOHZ_FULL, GNR, HSX, RT, SKX, SPR, run_on, with_virtual_time

SECOND = 10**9
# Idle instructions between loads. LIGHT gives 1% of the load rate of BUSY.
BUSY, LIGHT = 40, 6900


def get_sample_rate(samples, start, end):
    return sum(start <= int(sample["time_ns"]) < end for sample in samples) * SECOND / (end - start)


def estimate_loads(samples):
    return sum(int(sample["period"]) for sample in samples)


@run_on(with_virtual_time(SKX), with_virtual_time(SPR))
def test_sample_rate_recovers_after_a_100_fold_load_change(guest):
    """Busy and remote, then light and local, then busy again."""
    run = record_command(guest, "--rate 1000", f"""load --nodes 1 --slot 0 --pause {BUSY} --seconds 0.5
                                                   load --nodes 0 --slot 1 --pause {LIGHT} --seconds 1.2
                                                   load --nodes 0 --slot 2 --pause {BUSY} --seconds 0.5""")
    run.assert_records_accounted()
    busy, light = sum(run.truth.count_dram_loads(0)) / 0.5, sum(run.truth.count_dram_loads(1)) / 1.2
    assert_near(busy / light, 100, 20)
    for region in range(3):
        end = int(run.select_region(region)[-1]["time_ns"])
        assert_near(get_sample_rate(run.samples, end - SECOND // 5, end), 1000, 250)
    assert_near(run.summary["remote_pct"], run.truth.get_remote_pct(), 2)

    # By sample count the light phase would have over half of the loads. Weighted by period it has 1%.
    for region in range(3):
        assert_near(100 * estimate_loads(run.select_region(region)) / estimate_loads(run.samples),
                    100 * sum(run.truth.count_dram_loads(region)) / sum(run.truth.count_dram_loads()), 2)


@run_on(with_virtual_time(GNR), with_virtual_time(HSX))
def test_shares_are_accurate_when_one_process_is_100_times_busier(guest):
    """The two processes share a CPU, and exchange load rates halfway."""
    run = record_command(guest, "", f"""
        load --nodes 1 --slot 0 --name one --pause {BUSY} --step {LIGHT} --seconds 1.6 &
        load --nodes 0 --slot 1 --name two --pause {LIGHT} --step {3 * BUSY} --seconds 1.6
        wait""")
    rows = {row["process"]: row for row in guest.get_rows("report", "--by", "process")}
    errors = [run.summary["remote_pct"] - run.truth.get_remote_pct()]
    for region, name in enumerate(("one", "two")):
        expected_pct = 100 * sum(run.truth.count_dram_loads(region)) / sum(run.truth.count_dram_loads())
        errors.append(float(rows[name]["of_all_pct"]) - expected_pct)
    check_bound("shares of all loads", max(map(abs, errors)) <= 2, errors)


def count_workload_instructions(guest, workload, tool=""):
    """Virtual time advances 1 ns per instruction, so the count is also the workload's duration."""
    guest.run_shell(f"""
        {f"rm -f /dev/shm/budget*; {tool} & wait_until sh -c 'ls /dev/shm/budget*' >/dev/null" if tool else ""}
        sleep 0.5; truth --totals timing {workload}
        {"kill -INT $!; wait; cp /dev/shm/budget.data memhop.data || true" if tool else ""}""")
    cpus = guest.read_csv("timing.cpus.csv")
    return sum_column(cpus, "user_insns") + sum_column(cpus, "kernel_insns"), sum_column(cpus, "records")


def assert_overhead_near_budget(guest, workload, tools):
    """The only CPU runs everything. Yields each budget, and the overhead in nanoseconds."""
    baseline, _ = count_workload_instructions(guest, workload)
    for tool, budget in tools:
        instructions, records = count_workload_instructions(guest, workload, tool)
        # The model writes records in no time, so the documented 300 ns per record is added here.
        overhead_ns = instructions - baseline + 300 * records
        percent = 100 * overhead_ns / baseline
        print(f"# overhead of {tool}: {percent:.2f}%")
        assert percent > 0.5 * budget, (tool, percent)
        check_bound("instructions", percent < 1.2 * budget, (tool, percent))
        yield budget, overhead_ns


@run_on(with_virtual_time(SKX), with_virtual_time(SPR), with_virtual_time(RT), every_machine=True)
def test_overhead_stays_within_the_budget(guest):
    record = "memhop record -o /dev/shm/budget.data"
    for budget, overhead_ns in assert_overhead_near_budget(guest, "load --nodes 1 --loads 1e7 --pause 120", (
            (f"{record} --period 2 --compress", 1), (f"{record} --rate 1M --budget 5", 5),
            (f"{record} --period 2 --delivery interrupt", 1))):
        summary = guest.get_rows("report")[0]
        cost_ns = sum_column(guest.get_rows("report", "--account"), "cost_ns")
        # The recording is longer than the workload.
        assert 0.85 * overhead_ns < cost_ns < 1.15 * budget / 100 * int(summary["duration_ns"]), (overhead_ns, cost_ns)
        text = guest.run_memhop("report").out
        assert "to stay within --budget" in text and f"({cost_ns / 1e6:.1f} ms charged to the budget)" in text, text
        assert_near(int(summary["remote_loads"]), 0.875e7, 0.03e7)


@run_on(with_virtual_time(SKX), with_virtual_time(GNR))
def test_budget_covers_the_mappings_and_recorders_of_a_service(guest):
    """Each new process has new mappings, which cost several times as much as its samples."""
    guest.run_shell("install -D -t /dev/shm/static /bin/busybox")
    busybox = "/dev/shm/static/busybox"
    serve = "memhop serve --textfile /dev/shm/budget.prom --keep 1h --keep-dir /dev/shm/kept --period 2"
    workload = f"{busybox} sh -c '{busybox} seq 4000 | {busybox} xargs -n 1 {busybox} true'"
    assert list(assert_overhead_near_budget(guest, workload, [(serve, 1)]))


@run_on(with_virtual_time(SKX))
def test_bursts_stay_within_a_small_budget(guest):
    """Each pause is long enough for the period to fall to its minimum, unless the overrun is carried over."""
    run = Recording(guest, guest.run_shell("""
        load --loads 1
        memhop record --period 2 --budget 0.01 -- load --nodes 1 --loads 1e5 --bursts 8"""))
    # The recorder's fixed cost alone exceeds this budget. A record and its drain cost at least 400 ns.
    assert 400 * run.get_count("records") < 1.5e-4 * run.summary["duration_ns"], run.report["account"]


@run_on(f"{GNR} --model format=6")
def test_kernel_throttling_is_reported(guest):
    limit = "/proc/sys/kernel/perf_event_max_sample_rate"
    percent = "/proc/sys/kernel/perf_cpu_time_max_percent"
    guest.run_shell(f"echo 25 >{percent}; echo 1000 >{limit}; echo 0 >{percent}")
    run = record_command(guest, "--period 100 --budget 100", "load --cpu 0 --nodes 1")
    guest.run_shell(f"echo 25 >{percent}; echo 100000 >{limit}; echo 0 >{percent}")
    run.assert_records_accounted()
    assert run.get_count("throttles") > 10 and "by the kernel" in run.result.err


@run_on(*BOTH_KERNELS)
def test_tune_applies_a_new_period_immediately(guest):
    """The first period would never elapse if memhop tune did not reload the counter."""
    run = record_while(guest, "--period 1000M --budget 100", """
        load --cpu 0 --nodes 1 --slot 0 --loads 1e6; memhop tune --period 1000
        load --cpu 0 --nodes 1 --slot 1 --loads 1e6; memhop tune --period 300
        load --cpu 0 --nodes 1 --slot 2 --loads 1e6""")
    run.assert_records_accounted()
    assert not run.select_region(0)
    for region, period in ((1, "1000"), (2, "300")):
        assert {sample["period"] for sample in run.select_region(region)} == {period}
        assert_near(estimate_loads(run.select_region(region)), run.truth.count_dram_loads(region)[1], 10000)
    assert "no memhop session" in guest.run_shell("memhop tune --rate 5", 1).err


@run_on(with_virtual_time(SKX), with_virtual_time(GNR))
def test_tune_switches_from_a_period_to_a_rate(guest):
    run = record_while(guest, "--period 1000M", f"memhop tune --rate 500; load --nodes 1 --pause {BUSY} --seconds 0.6")
    run.assert_records_accounted()
    end = int(run.select_region()[-1]["time_ns"])
    assert_near(get_sample_rate(run.select_region(), end - SECOND // 3, end), 500, 100)


@run_on(FIVE_LEVEL_NOHZ_FULL, f"{GNR} --topology cxl")
def test_idle_cpu_is_not_woken(guest):
    """CPU 1 has just used the hrtimer. The stream thread inherits the recorder's CPU affinity."""
    def count_wakeups(setup):
        out = guest.run_shell(f"""
            taskset -pc 0 $BASHPID >/dev/null; {setup}
            load --cpu 1 --loads 1e6 >/dev/null; sleep 1
            grep -E 'LOC|RES|CAL|IWI|NMI' /proc/interrupts
            load --cpu 0 --seconds 3 >/dev/null
            grep -E 'LOC|RES|CAL|IWI|NMI' /proc/interrupts
            for pid in $(pgrep -x memhop); do grep Cpus_allowed_list /proc/$pid/status; done""").out
        counts = [int(count) for count in re.findall(r"^ *\w+: +\d+ +(\d+)", out, re.M)]
        return sum(counts[5:]) - sum(counts[:5]), re.findall(r"Cpus_allowed_list:\s*(\S+)", out)

    # On the debug kernel every allocation needs a grace period, and this thread would move to the idle CPU.
    guest.run_shell("taskset -pc 0 $(pgrep -x rcu_preempt)")
    baseline_count, _ = count_wakeups("")
    sampled_count, cpu_lists = count_wakeups("memhop record -f -o /dev/null --period 20 --budget 100 & sleep 1")
    assert cpu_lists == ["0", "0"], cpu_lists
    # A 4 ms timer would add 750 interrupts.
    assert sampled_count <= baseline_count + 200, (baseline_count, sampled_count)


@run_on(with_virtual_time(SKX), with_virtual_time(GNR))
def test_cpu_with_short_busy_periods_arms_no_timer(guest):
    guest.run_shell("""memhop record -o /dev/null & mkfifo /run/never; exec 3<>/run/never; rm /run/never
                       wait_until pgrep -xP2 memhop; cp /proc/kallsyms kallsyms
                       sleeps='for ((i = 0; i < 300; i++)); do read -t 0.001 -u 3 || true; done'
                       bash -c "$sleeps"; truth --totals truth bash -c "$sleeps" """)
    assert has_executed(guest, "memhop_probe_sched_switch")
    assert not has_executed(guest, "memhop_timer_handle_switch")


@run_on(SKX)
def test_rings_are_bounded_and_on_their_cpus_nodes(guest):
    out = guest.run_shell(
        "memhop record & wait_for_recording memhop.data; grep memhop_ring_alloc /proc/vmallocinfo").out
    assert sorted(re.findall(r"pages=(\d+) .*(N\d=\d+)", out)) == [("128", "N0=128"), ("128", "N1=128")]
    guest.run_shell("wait_until sh -c '! pgrep -x memhop'; ! grep memhop /proc/vmallocinfo | grep -v load_module")
