# SPDX-License-Identifier: GPL-2.0-only
"""The event catalog against Intel's lists, memhop explain, and sampling of events given by name."""
import os
import re
import subprocess

from lib.asserts import assert_near
from lib.counting import CONTIGUITY, LINES_PER_KB, SNB, WSM
from lib.event_lists import DIRECTORIES, encode_config, find_listed_cpus, get_field, read_event_list, run_explain
from lib.ground_truth import record_command
from lib.machine import MEMHOP
from lib.runner import HOST, SKX, SPR, run_on, skip_on_rt

# The lists from Sierra Forest on omit it.
CPUS_WITH_PEBS_FIELD = list(DIRECTORIES)[:list(DIRECTORIES).index("srf")]
# Encodings that the kernel's copy of the lists lacks, by their source.
UNLISTED = {
    # libpfm4, which a test below compares
    ("wsm", "LOADS_LOCAL_DRAM"): 0x080f, ("wsm", "LOADS_REMOTE_DRAM"): 0x100f,
    ("wsm", "LOADS_REMOTE_HITM"): 0x040f, ("wsm", "LOADS_SNOOP_HITM"): 0x020f,
    # later releases of Intel's list
    ("srf", "LOADS_L3_MISS"): 0xffd3, ("srf", "LOADS_REMOTE_DRAM"): 0x02d3, ("srf", "LOADS_REMOTE_FWD"): 0x04d3,
    ("srf", "LOADS_REMOTE_HITM"): 0x08d3, ("srf", "READS_LOCAL_DRAM"): 0x184000001,
    ("srf", "READS_REMOTE_DRAM"): 0x730000001, ("srf", "RFOS_LOCAL_DRAM"): 0x184000002,
    ("srf", "RFOS_REMOTE_DRAM"): 0x730000002,
    # the kernel's mem-loads-aux
    ("spr", "MEM_LOADS_AUX"): 0x8203, ("emr", "MEM_LOADS_AUX"): 0x8203,
    # the corrected offcore masks
    **{(cpu, f"{request}_{locality}_DRAM"): response | bit for cpu in ("skx", "clx")
       for request, bit in (("READS", 1), ("RFOS", 2))
       for locality, response in (("LOCAL", 0x78c000000), ("REMOTE", 0x7b0000000))}}


def assert_encoding_matches(row):
    cpu, config, mask = row["cpu"], int(row["config"], 16), int(row["mask"] or "0", 16)
    name, _, cmask = row["name"].partition(":c=")
    # This copy of Granite Rapids' list is an early one, with few offcore events.
    listed = read_event_list("emr") | read_event_list(cpu) if cpu == "gnr" and mask else read_event_list(cpu)
    if mask:
        assert config in {encode_config(event) for event in listed.values() if get_field(event, "MSRValue") > 0x100 and
                          event["EventName"].startswith(("OCR", "OFFCORE"))}
    if (cpu, row["role"]) in UNLISTED:
        assert name not in listed and (mask or config) == UNLISTED[cpu, row["role"]]
    elif not name:
        # Composed of one demand request bit and the response bits of a listed event.
        assert mask & 0xffff == (2 if row["role"].startswith("RFO") else 1)
        response_name = "DRAM" if "DRAM" in row["role"] else "HITM"
        assert any(get_field(event, "MSRValue") >> 16 == mask >> 16 for listed_name, event in listed.items()
                   if response_name in listed_name and row["role"].split("_")[1] in listed_name)
    else:
        is_latency = row["role"] == "MEM_LOADS"
        event = listed.get(f"{name}_GT_4") or listed[f"{name}_4"] if is_latency else listed[name]
        assert config == encode_config(event) | int(cmask or 0) << 24
        assert is_latency or mask == get_field(event, "MSRValue")
        if cpu in CPUS_WITH_PEBS_FIELD:
            assert (row["precise"] == "yes") == bool(get_field(event, "PEBS"))
        assert is_latency or (row["address"] == "yes") == bool(get_field(event, "Data_LA"))


def list_catalog(host):
    return [row for cpu in DIRECTORIES for row in host.get_rows("explain", "--cpu", cpu, "--list")]


@run_on(HOST)
def test_every_encoding_matches_the_intel_lists(host):
    rows, mismatches = [row for row in list_catalog(host) if row["cpu"] in find_listed_cpus()], []
    assert len(rows) > 400
    for row in rows:
        try:
            assert_encoding_matches(row)
        except (AssertionError, KeyError):
            mismatches.append(row)
    assert not mismatches, mismatches


@run_on(HOST)
def test_no_listed_event_is_reported_as_missing(host):
    rows = list_catalog(host)
    names = {row["name"] for row in rows}
    for cpu in find_listed_cpus():
        for name in names & set(read_event_list(cpu)) - {row["name"] for row in rows if row["cpu"] == cpu}:
            assert "has no encoding" not in run_explain(host, cpu, name), (cpu, name)
    for name, config in (("cpu/cmask=1,MEM_LOAD_RETIRED.L3_MISS/", "r10020d1"), ("cpu_clk_unhalted.thread", "3c"),
                         ("INST_RETIRED.ANY", "c0"), ("0x5302d3", "02d3")):
        assert config in run_explain(host, "skx", name), name


@run_on(HOST)
def test_westmere_uncore_events_match_libpfm4(host):
    """The PMU prefix bypasses the catalog."""
    for row in host.get_rows("explain", "--cpu", "wsm", "--list"):
        if ("wsm", row["role"]) in UNLISTED:
            assert f"Role {row['role']}," in run_explain(host, "wsm", f"wsm_dp::{row['name']}")


@run_on(HOST)
def test_every_event_and_metric_is_explained(host):
    for row in list_catalog(host):
        text = run_explain(host, row["cpu"], (row["name"] or row["role"]).lower())
        assert "Counts " in text and "From libpfm4" not in text and f"Role {row['role']}," in text, (row, text)
        assert (f"offcore_rsp={row['mask']}/" if row["mask"] else f"r{int(row['config'], 16):04x}") in text
        assert "Warning" not in text or row["role"].startswith("INTEL"), text
    for cpu in DIRECTORIES:
        for section in ("numa", "coherence", "stalls", "topdown", "l2"):
            for metric in re.findall(r"^  (\w+)", host.run_memhop("explain", "--cpu", cpu, section).out, re.M):
                assert re.search("Formula (not measurable: .|.* Events )", run_explain(host, cpu, metric))


@run_on(HOST)
def test_explain_answers_common_queries(host):
    for cpu, query, *expected in (
            ("skx", "0x079C000001", "Bit 28 (remote hop 1) mixes remote reads into a local mask", "bit 31 snoop"),
            ("skx", "0x0784000001", "lacks bit 27"), ("skx", " 0X63b800001\r", "count local reads of shared memory"),
            ("skx", "0x4000001", "counts nothing"), ("skx", "0x10001001", "has no bit 12"),
            ("wsm", "0x2033", "bit 13 response remote_dram"),
            ("skx", "Demand_Data_Rd + local_dram|remote_hop0,snoop_no_data", "mask 0x078C000001", "READS_LOCAL_DRAM"),
            ("Haswell", "_PS", "plain form exists because"),
            ("hsx", "MEM_LOAD_UOPS_RETIRED.L3_MISS_PS", "r20d1", "precise, with a data address", "VTune's suffix"),
            ("ivb", "CYCLE_ACTIVITY.CYCLES_LDM_PENDING", "not stalls", "subtracting"),
            ("skx", "CYCLE_ACTIVITY.CYCLES_LDM_PENDING", "Equivalent skx: CYCLE_ACTIVITY.CYCLES_MEM_ANY"),
            ("hsx", "cycle_activity.stalls_mem_any", "CYCLE_ACTIVITY.STALLS_LDM_PENDING", "not only L3 misses"),
            ("sandy bridge", "CYCLE_ACTIVITY.STALLS_MEM_ANY", "Instead CYCLE_ACTIVITY.STALLS_L1D_PENDING"),
            ("spr", "CYCLE_ACTIVITY.STALLS_MEM_ANY", "Equivalent spr: EXE_ACTIVITY.BOUND_ON_LOADS"),
            ("ivb", "CYCLE_ACTIVITY.STALLS_L3_MISS", "No event counts it", "r60006a3 is CYCLE_ACTIVITY.STALLS_LDM"),
            ("snb", "l2_rqsts:all_rfo", "r0c24", "disjoint"), ("icx", "L2_RQSTS.ALL_DEMAND_DATA_RD", "re124"),
            ("gnr", "L2_LINES_IN", "r1f25", "Prefetched"), ("wsm", "MEM_UNCORE_RETIRED.REMOTE_DRAM", "r100f"),
            ("clx", "MEM_UNCORE_RETIRED.REMOTE_DRAM", "MEM_LOAD_L3_MISS_RETIRED.REMOTE_DRAM", "looks remote"),
            ("skx", "cpu/event=0xd3, umask=2/upp", "REMOTE_DRAM on"), ("hsx", "r5304d3", "REMOTE_DRAM on"),
            ("spr", "cpu/mem-loads,ldlat=30/P", "ldlat=30/", "r8203"),
            ("skx", "MEM_TRANS_RETIRED.LOAD_LATENCY_GT_64", "ldlat=64/"),
            ("ivb", "OFFCORE_RESPONSE:request=DEMAND_DATA_RD:response=LLC_MISS.LOCAL_DRAM", "0x0600400001"),
            ("icx", "BR_MISP_RETIRED.ALL_BRANCHES", "From libpfm4", "r00c5"),
            ("hsx", "cycle_activity", "family", "STALLS_L2_PENDING"),
            ("bdx", "0xd", "Source remote_dram"), ("skx", "13", "Source remote_cache", "modified"),
            ("skx", "0x3b", "Source remote_dram", "STLB miss, locked"),
            ("skx", "0x3A00100042", "data_src", "Source remote_dram", "RAM, remote"),
            ("skx", "68100142", "Source l1"), ("skx", "1745879362", "data_src 0x68100142"),
            ("skx", "0x78c000002", "RFOS_LOCAL_DRAM"),
            ("ivb", "L3_miss_stall_pct", "an estimate", "LOADS_L3_HIT + 7 * LOADS_L3_MISS")):
        text = run_explain(host, cpu, query)
        assert all(part in text for part in expected), (query, text)
    assert "Warning" not in run_explain(host, "skx", "0x078C000001") + run_explain(host, "skx", "0x07B0000001")
    assert "bit 6 " in run_explain(host, "icx", "--as", "mask", "0x3A00100042")

    for query, cause in (("MEM_LOAD_L3_MISS_RETIRED.REMOTE_DARM", "did you mean MEM_LOAD_L3_MISS_RETIRED.REMOTE_DRAM"),
                         ("dram_bound", "did you mean dram_bound_pct"), ("zzzz", "--list"), ("\x1b[2J", "\\x1b"),
                         ("demand_rfo+local_dran", "did you mean local_dram"), ("x" * 100000, "too long"),
                         ("cpu/event=1,frob=2/", "'frob' is not a field"), (" ", "empty")):
        assert cause in run_explain(host, "skx", query, status=1)
    assert "nhm, wsm" in run_explain(host, "zen", "x", status=2)


@run_on(HOST)
def test_explain_warns_of_masks_that_count_nothing(host):
    assert "demand_data_rd" in run_explain(host, "skx", "offcore")
    assert "snoop_any" in run_explain(host, "skx", "offcore")
    assert "no request bit" in run_explain(host, "skx", "--as", "mask", "0x10000")
    assert "no response bit" in run_explain(host, "wsm", "--as", "mask", "0x1")
    assert "matches any response" in run_explain(host, "skx", "--as", "mask", "0x4010001")


@run_on(HOST)
def test_explain_needs_no_privilege(host):
    """Without --cpu it describes the host's CPU, or every generation if that CPU is unknown."""
    with open(MEMHOP, "rb") as program:
        out = subprocess.run([f"/proc/self/fd/{program.fileno()}", "explain", "L2_RQSTS.ALL_RFO"], check=True,
                             pass_fds=[program.fileno()], user=65534 if os.geteuid() == 0 else None,
                             capture_output=True, text=True).stdout
    assert "L2_RQSTS.ALL_RFO" in out and "Counts " in out


@run_on(WSM, SNB)
def test_record_matches_ground_truth_before_ivy_bridge(guest):
    run = record_command(guest, "--period 500 --budget 100", """load --cpu 0 --nodes 0 --slot 0 --loads 5e5
                                                                load --cpu 0 --nodes 1 --slot 1 --loads 5e5
                                                                load --cpu 1 --nodes 0,1 --slot 2 --loads 2e6""")
    run.assert_records_accounted()
    run.assert_samples_match()
    assert run.summary["mode"] == "latency" and {cpu["delivery"] for cpu in run.report["account"]} == {"batch"}
    assert len(run.select_region(0)) > 500 and (run.get_remote_pct(0), run.get_remote_pct(1)) == (0, 100)
    assert_near(run.get_remote_pct(2), run.truth.get_remote_pct(2), 4)
    assert "gives no data address" in guest.run_shell("memhop record -e LOADS_REMOTE_DRAM true", 2).err


@run_on(SKX, SPR)
def test_record_accepts_event_names_and_encodings(guest):
    skip_on_rt(CONTIGUITY)

    def record_events(events, workload="line-sharing 4096 1 4 r0"):
        run = record_command(guest, f"-e {events} --period 500 --budget 100", workload)
        run.assert_records_accounted()
        return run

    run = record_events("mem_load_l3_miss_retired.local_dram:pp,r02d3")
    assert run.summary["mode"] == "dram"
    assert_near(run.summary["remote_loads"], 4 * 4096 * LINES_PER_KB, 2e4)

    run = record_events("MEM_LOAD_L3_MISS_RETIRED.REMOTE_HITM_PS:sa=500 -e MEM_LOAD_L3_MISS_RETIRED:REMOTE_DRAM",
                        "line-sharing 128 0 40 w1 r0")
    assert run.summary["mode"] == "partial" and "shares are unrepresentative" in guest.run_memhop("report").out
    assert len(run.select_region()) > 150 and {sample["source"] for sample in run.select_region()} == {"remote_cache"}

    run = record_events("MEM_INST_RETIRED:ALL_LOADS")
    assert len(run.select_region()) > 500 and {sample["source"] for sample in run.samples} == {"unknown"}

    if guest.cpu == "spr":
        group = "{cpu/mem-loads-aux/,cpu/mem-loads,ldlat=30,period=700/}:PH"
        setup = record_command(guest, f"-e '{group}'", "load --cpu 0 --nodes 0,1 --loads 1e5").report["setup"]
        assert (setup["mode"], setup["period"], setup["events"][0]["config1"]) == ("latency", 700, 30)

    run = record_events("cpu/mem-loads,ldlat=300/upp", "load --cpu 0 --nodes 0,1 --loads 5e5")
    run.assert_samples_match()
    assert run.summary["mode"] == "latency" and min(int(sample["latency"]) for sample in run.samples) > 300

    for options, cause in (("-e dram,r01d3", "twice"), ("-e r01d3 --min-latency 9", "requires --events latency"),
                           ("-e cycles", "no data address"), ("-e mem-stores", "--stores"),
                           ("-e r01d3:k", "--kernel"), ("-e r01d1,r02d1,r04d1,dram", "at most 4")):
        result = guest.run_shell(f"memhop record -f {options} true", None)
        assert result.status and cause in result.err, result
