# SPDX-License-Identifier: GPL-2.0-only
"""memhop check passes on a correct PMU, and reports each fault that the model can inject."""
from lib.asserts import assert_near
from lib.counting import SNC, WSM, override_model
from lib.machine import parse_csv
from lib.runner import GNR_ON_OLD_KERNEL, HSX, SKX, run_on


def run_check(guest, status):
    result = guest.run_shell("memhop check --format csv", status)
    rows = {(row["workload"], row["counter"]): row for row in parse_csv(result.out)}
    return rows, result.err


def select_by_verdict(rows, verdict):
    return {key for key, row in rows.items() if row["verdict"] == verdict}


@run_on(WSM, SNC)
def test_correct_pmu_passes(guest):
    rows, stderr = run_check(guest, 0)
    assert not stderr and len(select_by_verdict(rows, "ok")) >= 25
    for (workload, _), row in rows.items():
        for column, expected in rows.get((workload, "expected"), {}).items():
            if column.endswith("_pct") and row[column]:
                assert_near(float(row[column]), float(expected), 6)


@run_on(SKX)
def test_skylake_miscount_is_detected(guest):
    text = " ".join(guest.run_shell("memhop check", 1).out.split())
    assert text.count(" WRONG ") == 4 and "shared memhop, batch" in text and "microcode" in text, text
    for counter in ("retired events", "Intel's offcore masks", "PEBS source, batch", "PEBS source, interrupt"):
        assert text.split(f"shared {counter} ")[1].split()[3] == "WRONG"
    assert "(MEM_LOAD_L3_MISS_RETIRED.REMOTE_DRAM)" in text and "stat uses the offcore masks" in text
    with override_model(guest, "miscount", 0):
        assert "All counters are correct" in guest.run_shell("memhop check").out


@run_on(HSX)
def test_missing_records_are_detected(guest):
    """A record with an empty status belongs to neither of the two events."""
    with override_model(guest, "odd-status", 6):
        rows, stderr = run_check(guest, 1)
    assert {("totals", "sampled, batch"), ("totals", "sampled, interrupt")} <= select_by_verdict(rows, "WRONG")
    assert "do not sum to the plain count" in stderr


@run_on(GNR_ON_OLD_KERNEL)
def test_unmeasurable_counters_do_not_pass(guest):
    rows, stderr = run_check(guest, 1)
    assert not select_by_verdict(rows, "WRONG")
    assert {counter for _, counter in select_by_verdict(rows, "not measured")} == {
        "offcore masks", "PEBS source, batch", "PEBS source, interrupt"}
    assert "would ignore the offcore mask" in stderr and "would ignore the latency threshold" in stderr


@run_on(SKX, HSX)
def test_check_covers_counter_rescheduling(guest):
    with override_model(guest, "miscount", 0):
        rows, _ = run_check(guest, 0)
    row = rows["totals", "sampled, rescheduled"]
    assert row["verdict"] == "ok"
    assert_near(float(row["remote_pct"]), float(rows["totals", "plain count"]["remote_pct"]), 2)
