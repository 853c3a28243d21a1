# SPDX-License-Identifier: GPL-2.0-only
"""Event names against Intel's lists, and the terms, modifiers and groups around them."""
import json
import re
import subprocess

from lib.event_lists import NEWEST_LISTS, encode_config, find_listed_cpus, get_field, read_event_list, run_explain
from lib.machine import SOURCE_ROOT
from lib.runner import HOST, run_on

# The CPUID model and stepping of each generation.
CPU_IDS = {
    "nhm": (0x1a, 5), "wsm": (0x2c, 2), "snb": (0x2d, 7), "ivb": (0x3e, 4), "hsx": (0x3f, 2), "bdx": (0x4f, 1),
    "skx": (0x55, 4), "clx": (0x55, 7), "icx": (0x6a, 6), "spr": (0x8f, 8), "emr": (0xcf, 2), "gnr": (0xad, 1),
    "srf": (0xaf, 3)}
# The configs by which perf requests the fixed counters, for which the lists have pseudo-encodings.
FIXED_COUNTER_CONFIGS = {
    "INST_RETIRED.ANY": 0xc0, "CPU_CLK_UNHALTED.THREAD": 0x3c, "CPU_CLK_UNHALTED.CORE": 0x3c,
    "CPU_CLK_UNHALTED.THREAD_ANY": 0x20003c, "CPU_CLK_UNHALTED.REF": 0x300}
# Linux 6.12's list has 0x9, which Intel has since corrected.
CORRECTED_CONFIG1 = {("gnr", "FRONTEND_RETIRED.LATE_SWPF"): 0xa}
PERF_TYPE_RAW, USER, KERNEL = 4, 1, 2
DEFAULT_FIELDS = {"type": PERF_TYPE_RAW, "config1": 0, "modes": 0, "exclude_guest": False, "pinned": False,
                  "precise": False, "weak": False, "follows_leader": False, "period": 0, "rate": 0}


def run_parser(model, stepping, lines=()):
    return subprocess.run([SOURCE_ROOT / "build/selftests/parse-events", str(model), str(stepping)],
                          capture_output=True, input="".join(f"{line}\n" for line in lines), text=True, timeout=120,
                          check=False)


def parse_events(cpu, lines):
    """Maps each argument of -e to a list of events, or to the error message."""
    result = run_parser(*CPU_IDS[cpu], lines)
    assert not result.returncode, result.stderr
    return dict(zip(lines, map(json.loads, result.stdout.splitlines()), strict=True))


def find_wrong_encodings(cpu, expected):
    return {(cpu, name): events for name, events in parse_events(cpu, expected).items()
            if isinstance(events, str) or
            (events[0]["type"], events[0]["config"], events[0]["config1"]) != (PERF_TYPE_RAW, *expected[name])}


@run_on(HOST)
def test_every_listed_name_has_the_intel_encoding(host):
    mismatches = {}
    for cpu in find_listed_cpus():
        expected = {}
        for name, event in read_event_list(cpu, NEWEST_LISTS).items():
            encoding = (FIXED_COUNTER_CONFIGS.get(name, encode_config(event)),
                        CORRECTED_CONFIG1.get((cpu, name), get_field(event, "MSRValue")))
            # Intel's spelling, and libpfm4's in perf's letter case.
            expected |= {name: encoding, name.lower().replace(".", ":", 1): encoding}
        assert len(expected) > 300
        mismatches |= find_wrong_encodings(cpu, expected)
    assert not mismatches, (len(mismatches), list(mismatches.items())[:10])


@run_on(HOST)
def test_names_added_after_linux_6_12_are_known(host):
    """The encodings are those of Linux 7.3's lists."""
    for cpu, name, *encoding in (
            ("icx", "ARITH.FP_DIVIDER_ACTIVE", 0x1000114, 0),
            ("icx", "L2_LINES_OUT.USELESS_HWPF", 0x4f2, 0),
            ("emr", "L2_REQUEST.HIT", 0xdf24, 0),
            ("emr", "L2_RQSTS.HIT", 0xdf24, 0),
            ("gnr", "MEM_LOAD_L3_MISS_RETIRED.REMOTE_CXL_MEM", 0x10d3, 0),
            ("gnr", "OCR.DEMAND_DATA_RD.REMOTE_CXL_MEM", 0x12a, 0x703000001),
            ("srf", "L2_LINES_IN.E", 0x425, 0),
            ("srf", "L2_LINES_IN.F", 0x1025, 0)):
        assert name not in read_event_list(cpu) and not find_wrong_encodings(cpu, {name: encoding}), name


@run_on(HOST)
def test_libpfm4_spellings_get_the_intel_encoding(host):
    """libpfm4 4.13 encodes these unlike the lists, or lacks them."""
    assert not find_wrong_encodings("spr", {
        "TOPDOWN.MEMORY_BOUND_SLOTS": (0x10a4, 0), "spr::TOPDOWN:MEMORY_BOUND_SLOTS": (0x10a4, 0),
        "TOPDOWN:c=1:MEMORY_BOUND_SLOTS": (0x10010a4, 0), "TOPDOWN:MEMORY_BOUND_SLOTS:mh=1": (0x10a4, 0),
        "cpu/topdown.memory_bound_slots/": (0x10a4, 0), "EXE": (0x2b7, 0)})
    assert not find_wrong_encodings("icx", {"MEM_LOAD_MISC_RETIRED": (0x4d4, 0)})
    assert not find_wrong_encodings("hsx", {"L2_RQSTS:DEMAND_RFO_HIT": (0xc224, 0)})
    assert not find_wrong_encodings("skx", {"UOPS_RETIRED:ALL": (0x1c2, 0)})
    # Only libpfm4 takes a modifier after a dot, and would apply it to its own encoding.
    uncorrectable = "TOPDOWN.MEMORY_BOUND_SLOTS.c=1"
    assert "is not an event" in parse_events("spr", [uncorrectable])[uncorrectable]


@run_on(HOST)
def test_unit_masks_are_not_parsed_as_modifiers(host):
    assert not find_wrong_encodings("nhm", {"L2_HW_PREFETCH:HIT": (0x1f3, 0)})
    assert not find_wrong_encodings("hsx", {"L2_LINES_IN:S": (0x2f1, 0), "l2_lines_in:e:u": (0x4f1, 0),
                                            "L1D_PEND_MISS:EDGE": (0x1040148, 0)})
    assert not find_wrong_encodings("spr", {"TOPDOWN.SLOTS:p": (0x400, 0), "TOPDOWN.SLOTS_P": (0x1a4, 0)})
    assert "has no encoding" in parse_events("skx", ["L2_LINES_IN:S"])["L2_LINES_IN:S"]


@run_on(HOST)
def test_terms_modifiers_and_groups_are_accepted(host):
    local, remote = {"config": 0x1d3}, {"config": 0x2d3}
    follower, name = remote | {"follows_leader": True}, "MEM_LOAD_L3_MISS_RETIRED.REMOTE_DRAM"
    expected = {
        "cpu/event=0xd3,umask=0x2,period=100007,name=remote/": [remote | {"period": 100007}],
        "cpu/config=0x2d3,config1=0,config2=0/": [remote], "cpu/config2=0x7,config=0x2d3/": [remote],
        f"{name.lower()}/period=0x10/uH": [remote | {"period": 16, "modes": USER, "exclude_guest": True}],
        "cpu/r2d3,freq=4000/": [remote | {"rate": 4000}], "r02d3:H": [remote | {"exclude_guest": True}],
        "r02d3:GH": [remote], "r02d3:D": [remote | {"pinned": True}], "r02d3:k=0": [remote | {"modes": USER}],
        "r02d3:ukhppp": [remote | {"modes": USER | KERNEL, "precise": True}],
        f"{name}_PS:sa=100007": [remote | {"period": 100007, "precise": True}],
        f"{name}:SA=2000003:SUP": [remote | {"period": 2000003, "modes": KERNEL}],
        "r02d3:c4:e1:i1": [{"config": 0x48402d3}], "L2_RQSTS:ALL_RFO:C=2:I:E": [{"config": 0x284e224}],
        "cpu/cmask=1,CYCLE_ACTIVITY.STALLS_L3_MISS/": [{"config": 0x10006a3}],
        "cpu/ldlat=8,MEM_TRANS_RETIRED.LOAD_LATENCY_GT_64/": [{"config": 0x1cd, "config1": 8}],
        "{r01d3,r02d3}": [local, follower], " { r01d3 , r02d3 } , r01d3,\r": [local, follower, local],
        "r02d3,dram{r01d3,cpu/event=0xd3,umask=2/}": [remote, local, follower],
        "{r01d3:k,cpu/event=0xd3,umask=2/}:uSW,{r02d3}": [
            local | {"modes": USER | KERNEL, "weak": True}, follower | {"modes": USER, "weak": True}, remote]}
    for text, events in parse_events("skx", expected).items():
        assert events == [DEFAULT_FIELDS | fields for fields in expected[text]], (text, events)


@run_on(HOST)
def test_invalid_terms_modifiers_and_groups_name_the_cause(host):
    causes = {
        "{r1,r2": "no closing brace", "r1,r2}": "no opening brace", "{r1,{r2}}": "cannot be nested", "{}": "empty",
        "{r1}u": "can follow a group", "{r1}{r2}": "can follow a group", "r1:u{r2}": "needs a comma",
        "r1:sa=many": "must be a number", "r1:sa=": "needs a value", "cpu/event=1,period/": "needs a value",
        "r1:c=256": "up to 0xff", "r1:G": "guests only", "r1:h": "H selects the host", "r1:e": "ambiguous",
        "CYCLE_ACTIVITY.STALLS_L3_MISS:I": "ambiguous", "r1:c=1:uI": "not supported", "r1:u=0:k=0": "excludes both",
        "cpu/r1d3,r2d1/": "names two events", "page-faults:c=1": "no fields", ":u": "no event name",
        "cpu//": "empty term", "UNC_M_CAS_COUNT.RD": "uncore event", "uncore_imc/cas_count_read/": "uncore event"}
    for text, message in parse_events("skx", causes).items():
        assert isinstance(message, str) and causes[text] in message, (text, message)


@run_on(HOST)
def test_record_accepts_only_one_period_from_the_events(host):
    """Usage errors precede the check of the machine, and so does the one for -p with a command."""
    def get_usage_error(options):
        return host.run_memhop("record", *options.split(), "--", "true", status=2).err

    for options, cause in (
            ("-e r01d3:sa=1000,cpu/r02d3,period=2000/", "1000 and 2000"), ("-e r01d3:sa=9 --period 5", "5 and 9"),
            ("--rate 5 -e r01d3:sa=9", "not both"), ("-e r01d3:sa=9999999999", "not between 1 and"),
            ("-e {r01d3,r02d3", "no closing brace")):
        assert cause in get_usage_error(options), options
    assert "-p or a command" in get_usage_error("-p 1 -e {r01d3:sa=9,r02d3:sa=9}:ppDH --period 9")


@run_on(HOST)
def test_missing_encoding_is_not_reported_as_a_missing_event(host):
    """Haswell counts loads that miss L1, though the catalog has no such role for it."""
    message = parse_events("hsx", ["LOADS_L1_MISS"])["LOADS_L1_MISS"]
    for text in message, run_explain(host, "hsx", "LOADS_L1_MISS"):
        assert text.startswith("memhop has no encoding of LOADS_L1_MISS for Haswell-EP"), text
    text = run_explain(host, "skx", "topdown.memory_bound_slots")
    assert "Found on spr to gnr: TOPDOWN.MEMORY_BOUND_SLOTS cpu/event=0xa4,umask=0x10/" in text
    assert "uncore event" in run_explain(host, "skx", "unc_m_cas_count.rd", status=1)


@run_on(HOST)
def test_explain_covers_the_listed_events(host):
    assert run_explain(host, "gnr", "r10a4").startswith("TOPDOWN.MEMORY_BOUND_SLOTS on Granite Rapids")
    assert "precise, with a data address" in run_explain(host, "srf", "mem_uops_retired.lock_loads")
    assert "OFFCORE_REQUESTS.DEMAND_DATA_RD" in run_explain(host, "gnr", "offcore_requests")
    assert "did you mean OFFCORE_REQUESTS.DEMAND_RFO" in run_explain(host, "spr", "offcore_requests.demand_rf0",
                                                                     status=1)
    assert "cmask=1/" in host.run_memhop("explain", "L2_RQSTS.ALL_RFO:c=1").out
    rows = host.get_rows("explain", "--cpu", "skx", "--list-all")
    assert {row["name"] for row in rows} >= set(read_event_list("skx"))
    assert [row for row in rows if row["role"]] == host.get_rows("explain", "--cpu", "skx", "--list")


@run_on(HOST)
def test_unsupported_xeon_is_named_and_not_listed_as_supported(host):
    for model, name in (0x2e, "Nehalem-EX"), (0x2f, "Westmere-EX"), (0x56, "Broadwell-DE"):
        result = run_parser(model, 0)
        match = re.fullmatch(rf"unsupported CPU: GenuineIntel family 6 model {model} \({name}\); .*: (.*)\n",
                             result.stderr)
        assert result.returncode == 1 and match, result
        supported = match[1].split(", ")
        assert len(supported) == len(CPU_IDS) and name not in supported and name[:-2] + "EP" in supported
