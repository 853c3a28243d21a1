# SPDX-License-Identifier: GPL-2.0-only
"""Damaged files and invalid options produce one error line. Common option spellings are accepted."""
import ctypes
import os
import random
import re
import struct
import subprocess

from lib.ground_truth import Recording
from lib.machine import MEMHOP, SOURCE_ROOT, parse_csv
from lib.runner import HOST, SKX, run_on
from lib.synthetic import make_sample, write_recording

HEADER, CHUNK_HEADER = 24, 24
SETUP, TASKS, SAMPLES, PACKED, ROUND = range(1, 6)


def write_five_rounds(host, compress=False):
    """Each round has 100 samples of a different process."""
    records = []
    for index in range(5):
        records += [make_sample(time=1000 * index + i + 1, pid=index + 1, addr=i << 12) for i in range(100)] + [None]
    return write_recording(host, records, compress=compress)


def find_chunks(data, kind=None):
    """The start and end offsets of each chunk of type `kind`, or of every chunk."""
    extents, offset = [], HEADER
    while offset < len(data):
        chunk_type, size = struct.unpack_from("<II", data, offset + 4)
        if kind in (None, chunk_type):
            extents.append((offset, offset + CHUNK_HEADER + size))
        offset += CHUNK_HEADER + size
    return extents


def flip_bit(data, offset):
    return data[:offset] + bytes([data[offset] ^ 0x10]) + data[offset + 1:]


def read_with_error(host, data, cause, status=1):
    """Returns the samples of each process that report could still read."""
    (host.dir / "memhop.data").write_bytes(data)
    for command in (["export"], ["report"], ["report", "--by", "process", "--format", "csv"]):
        result = host.run_memhop(*command, status=status)
        assert re.fullmatch(f"memhop: memhop.data: {cause}[^\n]*\n", result.err), result
    return {row["pid"]: int(row["samples"]) for row in parse_csv(result.out)}


@run_on(HOST)
def test_files_of_other_formats_are_rejected(host):
    valid = write_five_rounds(host)
    for data, cause in ((b"", "the file is empty"), (b"hello\n", "not a memhop recording"),
                        (b"PERFILE2" + bytes(100), "its perf.data header is"), (valid[:10], "truncated"),
                        (valid[:8] + b"\x02" + valid[9:], "format version 2")):
        assert not read_with_error(host, data, cause)
    for name, cause in (("absent", "No such file"), (".", "Is a directory"), ("/dev/zero", "not a memhop"),
                        ("a\nb", "No such file")):
        assert re.fullmatch(f"memhop: [^\n]*: {cause}[^\n]*\n", host.run_memhop("report", name, status=1).err)


@run_on(HOST)
def test_truncated_file_is_read_up_to_the_last_complete_chunk(host):
    valid = write_five_rounds(host)
    start, end = find_chunks(valid, SAMPLES)[2]
    for size, rounds in ((start, 2), (start + 3, 2), (end - 1, 2), (end, 3), (len(valid) - 1, 5), (HEADER, 0)):
        assert list(read_with_error(host, valid[:size],
                                    f"truncated: {size} of {len(valid)} bytes").values()) == [100] * rounds


@run_on(HOST)
def test_unfinished_file_opens_with_a_warning(host):
    valid = write_five_rounds(host)
    unfinished = valid[:16] + bytes(8) + valid[HEADER:find_chunks(valid, SAMPLES)[2][0] + 50]
    assert read_with_error(host, unfinished, "unfinished", status=0) == {"1": 100, "2": 100}


@run_on(HOST)
def test_corruption_loses_only_the_affected_chunk(host):
    for compress in (False, True):
        valid = write_five_rounds(host, compress)
        start, end = find_chunks(valid, PACKED if compress else SAMPLES)[1]
        for data in (flip_bit(valid, end - 1), flip_bit(valid, start), flip_bit(valid, start + 9),
                     flip_bit(valid, start + 12), valid[:start + 30] + valid[start + 40:], valid[:start] + valid[end:]):
            assert read_with_error(host, data, "damaged") == {"1": 100, "3": 100, "4": 100, "5": 100}
    assert read_with_error(host, flip_bit(valid, find_chunks(valid, TASKS)[1][1] - 1),
                           "damaged: 80 bytes in 1 range") == {"1": 100, "": 100, "3": 100, "4": 100, "5": 100}
    assert len(read_with_error(host, flip_bit(valid, HEADER + 40), "damaged: .* from byte 24")) == 5
    assert len(read_with_error(host, valid + b"junk", "damaged")) == 5


@run_on(HOST)
def test_piped_recording_reports_corruption_and_concatenation(host):
    valid = write_five_rounds(host)
    piped = valid[:16] + bytes(8) + valid[HEADER:]
    assert len(read_with_error(host, flip_bit(piped, len(piped) - 1), "damaged")) == 5
    other = write_recording(host, [make_sample(pid=99)])
    for first in (piped, piped[:find_chunks(piped, ROUND)[-1][0]]):
        samples = read_with_error(host, first + other, f"another recording follows at byte {len(first)}")
        assert samples == dict.fromkeys("12345", 100)


@run_on(HOST)
def test_bit_flip_in_any_byte_is_detected(host):
    valid = write_recording(host, [make_sample()])
    for offset in range(len(valid)):
        (host.dir / "memhop.data").write_bytes(flip_bit(valid, offset))
        assert host.run_memhop("report", status=None).status == 1, offset


@run_on(HOST)
def test_invalid_payload_with_a_valid_checksum_does_not_crash(host):
    """Any result is acceptable except a crash, a hang or more than one error line."""
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    xxh3.restype, xxh3.argtypes = ctypes.c_uint64, (ctypes.c_char_p, ctypes.c_size_t)
    generator, accepted_count = random.Random(1), 0
    for valid in (write_five_rounds(host), write_five_rounds(host, compress=True)):
        for _ in range(150):
            start, end = generator.choice(find_chunks(valid))
            data = bytearray(valid)
            for _ in range(4):
                offset = generator.choice((generator.randrange(start + CHUNK_HEADER, end), start + 4, start + 15,
                                           end - 1))
                data[offset] = generator.choice((0, 1, 3, 0xff, generator.randrange(256)))
            payload = bytes(data[start + CHUNK_HEADER:end])
            checksum = xxh3(payload, len(payload)) ^ xxh3(bytes(data[start:start + 16]), 16)
            struct.pack_into("<Q", data, start + 16, checksum)
            (host.dir / "memhop.data").write_bytes(data)
            for command in (["report"], ["report", "--format", "json"], ["export"]):
                result = host.run_memhop(*command, status=None)
                assert result.status in (0, 1) and result.err.count("\n") <= 1, result
                accepted_count += not result.status
    assert accepted_count > 20


@run_on(HOST)
def test_resynchronization_stops_after_too_many_false_headers(host):
    valid = write_five_rounds(host)
    false_header = b"\x89mhc" + struct.pack("<IIIQ", SAMPLES, 4 << 20, 0, 0)
    assert not read_with_error(host, valid[:HEADER] + false_header * 500000, "damaged: over 4096 invalid chunks")


@run_on(HOST)
def test_malformed_module_message_is_rejected(host):
    write_five_rounds(host)
    for size, status in (("64", 0), ("0", 1), ("200", 1)):
        process = subprocess.run([SOURCE_ROOT / "build/selftests/replay", "memhop.data", "1", "1", "copy.data"],
                                 cwd=host.dir, env={"REPLAY_RECORD_SIZE": size}, capture_output=True, text=True,
                                 timeout=20, check=False)
        assert (process.returncode, process.stderr) == (status,
                                                        "replay: the module sent a malformed message\n" * status)


@run_on(HOST)
def test_format_version_1_remains_readable(host):
    """Recorded in the test machine. They represent users' existing files, so never regenerate them."""
    for name in ("v1-dram", "v1-latency-compressed"):
        path = SOURCE_ROOT / "selftests/data" / name
        expected = parse_csv(path.with_suffix(".csv").read_text())
        exported = host.get_rows("export", str(path.with_suffix(".memhop")))
        assert [{column: row[column] for column in expected[0]} for row in exported] == expected
    path = SOURCE_ROOT / "selftests/data/v1-named.memhop"
    expected = parse_csv(path.with_suffix(".csv").read_text())
    rows = host.get_rows("report", "--by", "mapping,cgroup,level", str(path))
    assert [{column: row[column] for column in expected[0]} for row in rows] == expected
    assert [host.get_rows("report", "--by", "object", str(path))[0][name]
            for name in ("kind", "bytes", "first_node")] == ["heap", "8388608", "0"]


@run_on(HOST)
def test_export_fails_on_enospc(host):
    write_five_rounds(host)
    with open("/dev/full", "w") as full:
        process = subprocess.run([MEMHOP, "export"], cwd=host.dir, stdout=full, stderr=subprocess.PIPE, text=True,
                                 check=False)
    assert process.returncode == 1 and re.fullmatch("memhop: cannot write the output: No space[^\n]*\n", process.stderr)


@run_on(HOST)
def test_invalid_options_produce_one_error_line(host):
    for line, cause in (
            ("frobnicate", "not a command"), ("report --frob", "'--frob'"), ("report -Z", "'-Z'"),
            ("report --by", "--by needs a value"), ("report --by pages", "'pages' is not one of: page, address"),
            ("report --by ,", "empty"), ("report --format xml", "table, csv, json"),
            ("report a b", "only one input file"),
            ("report --account=1", "takes no value"), ("report --account --by cpu", "only one of"),
            ("export --format table", "csv, jsonl"), ("doctor now", "no arguments"), ("tune", "--rate"),
            ("record --period 0", "not between 1 and"), ("record --period -5", "not an integer"),
            ("record --period 1e99", "not between"), ("record --period 10,000", "without a comma"),
            ("record --period 10.000", "not an integer"), ("record --period nan", "not an integer"),
            ("record --period 5 --rate 5", "not both"), ("record --budget 101", "100%"),
            ("record -d soon", "not a duration"), ("record -d 0", "not between"), ("record -C 3-1", "ascending range"),
            ("record -C 0-99999", "below 8192"), ("record -C 1-", "'1-'"), ("record -e cycles", "dram, latency"),
            ("record -e dram --min-latency 9", "requires --events latency"), ("record -p 4194304", "no such process"),
            (f"record -p {os.getpid()} -- true", "not both"), ("record --cgroup /etc", "not a cgroup"),
            ("record --period " + "9" * 100000, "too long")):
        result = host.run_memhop(*line.split(), status=2)
        assert not result.out and re.fullmatch(f"memhop: [^\n]*{re.escape(cause)}[^\n]*\n", result.err), result
    assert not list(host.dir.glob("*.data"))
    for command in ("doctor", "record", "tune", "report", "export"):
        assert host.run_memhop(command, "--help").out.startswith(f"usage: memhop {command} ")


@run_on(HOST)
def test_report_options_tolerate_case_and_whitespace(host):
    write_five_rounds(host)
    expected = host.run_memhop("report", "--by", "page,cpu", "--top", "16", "--format", "csv").out
    arguments = ("Report", "memhop.data", "--by= PAGE , Cpu\r", "-n", " 0X10\r\n", "--format", "CSV ")
    assert host.run_memhop(*arguments).out == expected
    assert host.run_memhop("report", "-b", "page", "-b", "cpu,page", "-n016", "--format=csv").out == expected


@run_on(SKX)
def test_record_options_tolerate_case_whitespace_and_suffixes(guest):
    run = Recording(
        guest, guest.run_shell(r"memhop record -e ' Latency' --period 1.5K --budget '2.5 %' -C $' 0 - 1\r' -d '50 MS'"))
    setup = run.report["setup"]
    assert (setup["mode"], setup["period"], setup["budget_ppm"]) == ("latency", 1500, 25000)
    assert [cpu["cpu"] for cpu in run.report["account"]] == [0, 1]


@run_on(HOST)
def test_samples_of_a_lost_task_chunk_have_an_unknown_task(host):
    data = write_five_rounds(host)
    (host.dir / "memhop.data").write_bytes(flip_bit(data, find_chunks(data, TASKS)[-1][1] - 1))
    rows = parse_csv(host.run_memhop("export", status=1).out)
    assert [row["pid"] for row in rows[::100]] == ["1", "2", "3", "4", ""]
