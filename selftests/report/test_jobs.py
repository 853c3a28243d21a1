# SPDX-License-Identifier: GPL-2.0-only
"""The output does not depend on --jobs. 'make test-tsan' runs these tests under ThreadSanitizer."""
import os
import random
import struct
import subprocess

from lib import perf_writer
from lib.machine import MEMHOP
from lib.runner import HOST, run_on
from lib.synthetic import generate_recording

THREADED_MEMHOP = os.environ.get("MEMHOP_THREADED", MEMHOP)
COMMANDS = ("report --format json", "report --by line,symbol --top 50 --sort latency", "report --contention",
            "report --html -", "export", "top --interval 10ms")


def run_program(host, program, command, path, **options):
    process = subprocess.run([program, *command.split(), path], cwd=host.dir, capture_output=True, timeout=300,
                             check=False, **options)
    return process.returncode, process.stderr.decode(), process.stdout


def assert_same_output(host, path, commands=COMMANDS, status=0):
    """Returns the output of the last command."""
    for command in commands:
        expected = run_program(host, MEMHOP, f"{command} --jobs 1", path)
        assert expected[0] == status and expected[2], (command, expected[:2])
        for jobs in (2, 7):
            actual = run_program(host, THREADED_MEMHOP, f"{command} --jobs {jobs}", path)
            assert actual == expected, (command, jobs, actual[:2], expected[:2])
    return expected[2]


@run_on(HOST)
def test_recording_gives_the_same_output(host):
    for compress in (False, True):
        generate_recording(host, "skewed", 40_000, compress)
        assert_same_output(host, "memhop.data", (*COMMANDS, "advise --by mapping"))


@run_on(HOST)
def test_spilled_rows_give_the_same_output(host):
    for distribution, sample_count in ("uniform", 1_600_000), ("shared", 900_000):
        generate_recording(host, distribution, sample_count)
        assert_same_output(host, "memhop.data", ["report --top 20"])


@run_on(HOST)
def test_pipe_gives_the_same_output_as_its_file(host):
    data = generate_recording(host, "skewed", 40_000).read_bytes()
    expected = run_program(host, MEMHOP, "report --by line --jobs 1", "memhop.data")
    assert run_program(host, THREADED_MEMHOP, "report --by line --jobs 3", "-", input=data) == expected


@run_on(HOST)
def test_damaged_recording_gives_the_same_output(host):
    path = generate_recording(host, "skewed", 40_000)
    data = path.read_bytes()
    generator = random.Random(1)
    chunk = data.index(b"\x89mhc", len(data) // 2)
    variants = [data[:len(data) // 2], data + data, data[:chunk] + bytes(30) + data[chunk:],
                data[:chunk + 8] + struct.pack("<I", 1 << 20) + data[chunk + 12:]]
    for offset in generator.sample(range(len(data) // 10, len(data)), 3):
        variants.append(data[:offset] + bytes([data[offset] ^ 1]) + data[offset + 1:])
    for variant in variants:
        path.write_bytes(variant)
        assert_same_output(host, "memhop.data", ["report --by line"], status=1)


def make_perf_records(count):
    """Samples of two events among other records, whose names look like sample records."""
    generator = random.Random(1)
    false_samples = perf_writer.pack_sample(pid=99) * 30
    records = []
    for time in range(1, count + 1):
        is_store = generator.random() < 0.2
        records.append(perf_writer.pack_sample(
            perf_writer.STORE if is_store else perf_writer.REMOTE_DRAM, int(is_store), time,
            pid=10 + time // 700 % 3, address=generator.randrange(1, 1 << 24)))
        if generator.random() < 0.002:
            records.append(perf_writer.pack_mmap(f"/file{time}", generator.randrange(1 << 12) << 12, 1 << 20, time))
        if generator.random() < 0.01:
            records.append(perf_writer.pack_side_band(perf_writer.RECORD_COMM, struct.pack("<II", 10, 10) +
                                                      perf_writer.pad_name(f"name{time}") + false_samples, time))
        if generator.random() < 0.0002:
            records.append(perf_writer.pack_record(68, b""))  # PERF_RECORD_FINISHED_ROUND
        if generator.random() < 0.0001:
            records.append(perf_writer.pack_record(perf_writer.RECORD_AUXTRACE,
                                                   perf_writer.pack_words(len(false_samples))) + false_samples)
    return records


@run_on(HOST)
def test_perf_data_gives_the_same_output(host):
    count, path = 50_000, host.dir / "perf.data"
    events = (perf_writer.Event(), perf_writer.Event(config=0x82d0))
    records = make_perf_records(count)
    commands = ("report --format json", "report --by mapping,page --top 0", "top --interval 1ms", "export")
    for write in (perf_writer.write_file, perf_writer.write_pipe):
        write(path, records, events)
        assert assert_same_output(host, "perf.data", commands).count(b"\n") == 1 + count
    records.insert(count // 2, struct.pack("<IHH", perf_writer.RECORD_SAMPLE, 0, 0))
    perf_writer.write_file(path, records, events)
    assert_same_output(host, "perf.data", commands, status=1)
