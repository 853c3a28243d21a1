# SPDX-License-Identifier: GPL-2.0-only
"""Reports on more pages than fit in the table, and progress."""
import contextlib
import os
import pty
import subprocess
import time

from lib.machine import MEMHOP
from lib.runner import HOST, run_on
from lib.synthetic import generate_recording


def measure_peak_megabytes(host, options):
    host.run_on_host(f"/usr/bin/time -o peak -f %M {MEMHOP} report --jobs 2 {options} >/dev/null")
    return int((host.dir / "peak").read_text()) / 1024


@run_on(HOST)
def test_top_rows_are_the_first_of_all_rows(host):
    generate_recording(host, "uniform", 2_000_000)
    host.run_on_host(f"{MEMHOP} report --by page --format csv >all.csv")
    expected = host.run_on_host("head -n 31 all.csv")
    command = f"{MEMHOP} report --by page --top 30 --format csv"
    assert host.run_on_host(command) == expected
    assert host.run_on_host(f"cat memhop.data | {command} -") == expected
    assert host.run_on_host(command, TMPDIR="/nonexistent") == expected
    load_page_count = host.run_on_host("awk -F , 'NR > 1 && $4' all.csv | wc -l").strip()
    assert f"(5 of {load_page_count})" in host.run_memhop("report").out


@run_on(HOST)
def test_memory_does_not_grow_with_the_number_of_pages(host):
    for distribution in ("uniform", "shared"):
        generate_recording(host, distribution, 6_000_000)
        for options in ("", "--by line --top 10 --sort latency", "--contention", "--html -"):
            megabytes = measure_peak_megabytes(host, options)
            # A sanitizer's own memory exceeds the limit.
            assert megabytes < 256 or "MEMHOP_SANITIZE" in os.environ, (distribution, options, megabytes)


@run_on(HOST)
def test_full_temporary_file_system_is_an_error(host):
    generate_recording(host, "uniform", 2_000_000)
    output = host.run_on_host(f"trap '' XFSZ; ulimit -f 1000; {MEMHOP} report 2>&1 || echo status $?")
    assert output.count("\n") == 2 and "set TMPDIR" in output and output.endswith("status 1\n"), output


def read_until_closed(fd):
    data = b""
    with contextlib.suppress(OSError):
        while block := os.read(fd, 4096):
            data += block
    return data


@run_on(HOST)
def test_progress_is_shown_only_on_a_terminal(host):
    data = generate_recording(host, "skewed", 100_000).read_bytes()
    for reader, writer in (pty.openpty(), os.pipe()):
        is_terminal = os.isatty(writer)
        with subprocess.Popen([MEMHOP, "report", "-"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                              stderr=writer) as process:
            os.close(writer)
            process.stdin.write(data[:len(data) // 2])
            time.sleep(1.2)  # the first update is due after a second
            process.stdin.write(data[len(data) // 2:])
        text = read_until_closed(reader)
        os.close(reader)
        assert process.returncode == 0
        if is_terminal:
            assert text.startswith(b"\rmemhop: reading: ") and text.endswith(b"      \r") and b"\n" not in text, text
        else:
            assert not text, text
