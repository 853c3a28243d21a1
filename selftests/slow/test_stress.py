# SPDX-License-Identifier: GPL-2.0-only
"""Long runs of the netlink fuzzer and the stress test, and allocation failure injection."""
import subprocess

from lib import machine
from lib.machine import SOURCE_ROOT, parse_csv
from lib.runner import GNR, ICX, SKX, SPR, STANDALONE, run_on, with_parallel_cpus
from lib.stress import assert_no_resources_left, fuzz_netlink, run_stress

machine.BOOT_TIMEOUT_SECONDS = machine.COMMAND_TIMEOUT_SECONDS = 3 * 3600


def with_debug_kernel(cpu):
    return f"--cpu {cpu} --kernel debug --memory 512"


def print_counts(title, counts):
    print(f"# {title}:", *(f"{name}={count}" for name, count in counts.items()), flush=True)


def assert_stress_passes(guest, session_count, swap):
    counts = run_stress(guest, session_count, hotplug_count=session_count // 5, reload_count=session_count // 10,
                        swap=swap)
    print_counts("stress", counts)
    assert all(counts.values()), counts


def assert_fuzzing_passes(guest, seed, request_count):
    counts = fuzz_netlink(guest, seed, request_count)
    print_counts("fuzzing", counts)
    assert counts["sessions"] and counts["joins"] and counts["tunes"] and counts["stops"] and counts["gets"], counts


@run_on(SKX, with_parallel_cpus(ICX), with_parallel_cpus(SPR), GNR)
def test_accounting_is_exact_under_stress(guest):
    """Each machine runs a quarter of the 1,000 sessions. Debian's kernels have no swap device here."""
    assert_stress_passes(guest, session_count=250, swap=False)


@run_on(SKX, ICX)
def test_netlink_survives_malformed_and_out_of_order_requests(guest):
    assert_fuzzing_passes(guest, seed={"skx": 2, "icx": 3}[guest.cpu], request_count=50000)


@run_on(with_debug_kernel("spr"))
def test_netlink_fuzzing_triggers_no_sanitizer(guest):
    assert_fuzzing_passes(guest, seed=4, request_count=5000)
    assert "# PASSED: " in guest.run_shell("test-netlink").out


@run_on(with_parallel_cpus(with_debug_kernel("spr")))
def test_stress_triggers_no_sanitizer(guest):
    guest.run_shell("mkswap -q /dev/ram0; swapon /dev/ram0")
    assert_stress_passes(guest, session_count=20, swap=True)


# Each disables failures in the other allocator. A slab allocates a page only occasionally, so counting
# both would shift the indices between attempts and skip some allocations.
ALLOCATORS = {
    "slab": "echo 0 >failslab/cache-filter; echo 99 >fail_page_alloc/min-order",
    "pages": "echo 1 >failslab/cache-filter; echo 0 >fail_page_alloc/min-order",
}


def inject_allocation_failures(guest, step, thread):
    """Fails each allocation of `step` in turn. Returns the error messages, with "" if the step still succeeded."""
    all_errors = set()
    for allocator, select_allocator in ALLOCATORS.items():
        out = guest.run_shell(f"""
            cd /sys/kernel/debug
            for file in fail*/verbose fail*/ignore-gfp-*; do echo 0 >$file; done; {select_allocator}
            fail-alloc {step} {"0" if thread == "caller" else f"$(pgrep -x {thread})"}""").out
        errors = [row["error"] for row in parse_csv(out)]
        print_counts(f"{step}, in {thread}", {allocator: len(errors), "failed": sum(map(bool, errors))})
        all_errors.update(errors)
    assert all_errors
    assert_no_resources_left(guest)
    return all_errors


@run_on(with_debug_kernel("skx"))
def test_start_handles_every_allocation_failure(guest):
    """One failure cannot fail the mapping table or the process filter, since kvzalloc() retries with vmalloc()."""
    assert inject_allocation_failures(guest, "start", "caller") >= {
        "no memory for a reader", "cannot attach to the kernel's tracepoints", "cannot create the stream thread",
        "no memory for a CPU's ring", "no memory for a perf event"}
    assert "cannot create the stream thread" in inject_allocation_failures(guest, "start", "kthreadd")


@run_on(with_debug_kernel("skx"))
def test_join_handles_every_allocation_failure(guest):
    assert inject_allocation_failures(guest, "join", "caller") >= {
        "no memory for a reader", "cannot create the stream thread", "no memory for a CPU's ring"}
    assert "cannot create the stream thread" in inject_allocation_failures(guest, "join", "kthreadd")


@run_on(with_debug_kernel("skx"))
def test_stop_handles_every_allocation_failure(guest):
    assert "" in inject_allocation_failures(guest, "stop", "caller")


@run_on(with_debug_kernel("icx"))
def test_cpu_online_handles_every_allocation_failure(guest):
    """Has its own machine, because the scheduler leaks when its allocations fail. Only memhop's leaks count."""
    inject_allocation_failures(guest, "online", "cpuhp/1")
    assert "CPU 1 cannot be sampled" in guest.run_shell("dmesg").out
    leaks = guest.run_shell("""cd /sys/kernel/debug; echo scan >kmemleak; sleep 5; echo scan >kmemleak
                               cat kmemleak; echo clear >kmemleak""").out
    assert "memhop" not in leaks and "perf_" not in leaks, leaks


@run_on(STANDALONE)
def test_each_sanitizer_report_fails_the_run(host):
    """One boot with every fault must fail and report each of them."""
    process = subprocess.run([SOURCE_ROOT / "selftests/vm/run", "--kernel", "debug", "--no-module",
                              "--topology", "one-node", "--memory", "512", "--timeout", "600", "--",
                              "insmod", SOURCE_ROOT / "build/faults/faults.ko"],
                             cwd=host.dir, capture_output=True, text=True, stdin=subprocess.DEVNULL, check=False)
    assert process.returncode == 125, process
    for message in ("KASAN: slab-use-after-free", "UBSAN: shift-out-of-bounds", "sleeping function called from invalid",
                    "possible circular locking", "lockdep is disabled", "kmemleak has found leaks"):
        assert message in process.stderr, (message, process.stderr)
