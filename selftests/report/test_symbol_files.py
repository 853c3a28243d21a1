# SPDX-License-Identifier: GPL-2.0-only
"""The files that symbol lookup opens: separate debug files, and the maps of JITs."""
import os
import re
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from lib.machine import MEMHOP, NOBODY_UID, RUN_UNPRIVILEGED, SOURCE_ROOT, parse_csv
from lib.runner import HOST, require_root, run_on
from lib.synthetic import MAP, make_sample, make_sideband, write_recording

SAMPLE_IP = 0x401000  # of every synthetic sample
READ_EXECUTE = 5
SOURCE = """struct shared_type { long first, second, third, fourth; } table[4];
long hot_function(long index) { return table[index].first + table[index].fourth; }
"""
RESOLVED, UNRESOLVED = ("hot_function", "app.c:2"), ("", "")
OTHER_UID = 54321


def run_on_host(directory, script):
    return subprocess.run(["bash", "-ec", script], cwd=directory, capture_output=True, text=True, check=True,
                          timeout=60).stdout


@contextmanager
def build_program(host, options=""):
    """Yields a directory with bin/app, whose hot_function has the only sample in memhop.data."""
    with tempfile.TemporaryDirectory(dir=host.dir) as name:
        directory = Path(name)
        (directory / "app.c").write_text(SOURCE)
        run_on_host(directory,
                    f"mkdir bin root; gcc -O1 -g -static -nostdlib -e hot_function {options} app.c -o bin/app")
        program = directory / "bin/app"
        write_recording(host, [make_sideband(MAP, start=SAMPLE_IP, end=SAMPLE_IP + 4096, offset=4096,
                                             inode=program.stat().st_ino, flags=READ_EXECUTE, name=bytes(program)),
                               make_sample()])
        yield directory


def split_debug_file(directory, debuglink=True):
    """Moves the symbols to app.debug. The program keeps its inode, by which the recording identifies it."""
    run_on_host(directory, f"""objcopy --only-keep-debug bin/app app.debug
                               objcopy --strip-all {'--add-gnu-debuglink=app.debug' * debuglink} bin/app stripped
                               cat stripped >bin/app""")


def get_build_id(path):
    return re.search(r"Build ID: (\w+)", run_on_host(path.parent, f"readelf -n {path}"))[1]


def get_build_id_path(directory, build_id):
    return directory / f"root/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"


def report_symbol(host, *options, **environment):
    process = subprocess.run([MEMHOP, "report", "--by", "symbol,source", "--format", "csv", *options], cwd=host.dir,
                             env=environment, capture_output=True, text=True, timeout=10, check=True)
    row, = parse_csv(process.stdout)
    return (row["symbol"], row["source"]), process.stderr


def resolve_sample(host, directory):
    return report_symbol(host, "--symfs", directory / "root")[0]


def list_debug_paths(directory):
    """In the order of the search."""
    debug_root = directory / "root/usr/lib/debug"
    return [get_build_id_path(directory, get_build_id(directory / "bin/app")), directory / "bin/app.debug",
            directory / "bin/.debug/app.debug", debug_root / directory.relative_to("/") / "bin/app.debug",
            debug_root / "bin/app.debug", debug_root / "app.debug"]


@run_on(HOST)
def test_debug_file_is_found_at_every_standard_path(host):
    for debuglink in True, False:
        with build_program(host) as directory:
            split_debug_file(directory, debuglink)
            assert resolve_sample(host, directory) == UNRESOLVED
            for path in list_debug_paths(directory):
                path.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(directory / "app.debug", path)
                assert resolve_sample(host, directory) == RESOLVED, path
                path.unlink()


@run_on(HOST)
def test_fifo_named_like_a_debug_file_is_skipped(host):
    for debuglink in True, False:
        with build_program(host) as directory:
            split_debug_file(directory, debuglink)
            paths = list_debug_paths(directory)
            for path in paths:
                path.parent.mkdir(parents=True, exist_ok=True)
                os.mkfifo(path)
            assert resolve_sample(host, directory) == UNRESOLVED
            (directory / "app.debug").replace(paths[-1])
            assert resolve_sample(host, directory) == RESOLVED


@run_on(HOST)
def test_debug_file_of_another_build_is_skipped(host):
    """By its build id, or else by the CRC in the debuglink."""
    for options in "", "-Wl,--build-id=none":
        with build_program(host, options) as directory:
            split_debug_file(directory)
            run_on_host(directory, f"gcc -g -static -nostdlib -Dhot_function=other {options} app.c -o bin/app.debug")
            assert resolve_sample(host, directory) == UNRESOLVED
            run_on_host(directory, "mkdir bin/.debug; mv app.debug bin/.debug")
            assert resolve_sample(host, directory) == RESOLVED


@run_on(HOST)
def test_unverifiable_debug_file_needs_a_trusted_owner(host):
    require_root()
    with build_program(host, "-Wl,--build-id=none") as directory:
        split_debug_file(directory, debuglink=False)
        run_on_host(directory, f"mv app.debug bin; chown {OTHER_UID} bin/app.debug")
        assert resolve_sample(host, directory) == UNRESOLVED
        os.chown(directory / "bin/app", OTHER_UID, -1)
        assert resolve_sample(host, directory) == RESOLVED


@run_on(HOST)
def test_debuginfod_is_queried_only_on_request(host):
    with build_program(host) as directory:
        split_debug_file(directory)
        served = directory / "server/buildid" / get_build_id(directory / "bin/app") / "debuginfo"
        served.parent.mkdir(parents=True)
        (directory / "app.debug").rename(served)
        os.mkfifo(directory / "bin/app.debug")
        environment = {"DEBUGINFOD_URLS": (directory / "server").as_uri(), "DEBUGINFOD_CACHE_PATH": directory / "cache"}
        assert report_symbol(host, **environment)[0] == UNRESOLVED
        assert report_symbol(host, "--debuginfod", **environment)[0] == RESOLVED


def link_supplementary_file(directory):
    """Does what dwz does to DW_AT_comp_dir: moves its string to the file 'common', and links to that."""
    run_on_host(directory, "gcc -O1 -gdwarf-4 -dA -S $PWD/app.c")
    assembly, count = re.subn(r"(\(DW_AT_comp_dir\)\n\s*\.uleb128) 0xe", r"\1 0x1f21",  # DW_FORM_GNU_strp_alt
                              (directory / "app.s").read_text())
    assert count == 1
    (directory / "app.s").write_text(assembly)
    run_on_host(directory, "gcc -static -nostdlib -e hot_function app.s -o common")
    build_id = get_build_id(directory / "common")
    (directory / "altlink").write_bytes(b"../dwz/common\0" + bytes.fromhex(build_id))
    run_on_host(directory, "objcopy --add-section .gnu_debugaltlink=altlink common linked; cat linked >bin/app")
    return build_id


@run_on(HOST)
def test_fifo_named_like_a_supplementary_debug_file_is_skipped(host):
    """The source's directory is left out only if the supplementary file was read."""
    with build_program(host) as directory:
        paths = [get_build_id_path(directory, link_supplementary_file(directory)), directory / "dwz/common",
                 directory / "root/usr/lib/debug/.dwz/common"]
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
            os.mkfifo(path)
        assert resolve_sample(host, directory) == ("hot_function", f"{directory}/app.c:2")
        for path in paths:
            path.unlink()
            shutil.copy(directory / "common", path)
            assert resolve_sample(host, directory) == RESOLVED, path
            path.unlink()


@run_on(HOST)
def test_fifo_named_like_a_split_dwarf_file_is_not_opened(host):
    with build_program(host, "-gsplit-dwarf") as directory:
        split_file, = directory.rglob("*.dwo")
        split_file.unlink()
        for path in split_file, directory / "bin/app.dwp":
            os.mkfifo(path)
        assert resolve_sample(host, directory) == RESOLVED


@contextmanager
def create_jit_map(host, pid):
    """Yields the map of the process `pid` under a --symfs directory, and a function that reports with it."""
    write_recording(host, [make_sideband(MAP, pid=pid, start=SAMPLE_IP, end=SAMPLE_IP + 4096, flags=READ_EXECUTE),
                           make_sample(pid=pid, tid=pid)])
    with tempfile.TemporaryDirectory(dir=host.dir) as root:
        path = Path(root) / f"tmp/perf-{pid}.map"
        path.parent.mkdir()
        path.write_text(f"{SAMPLE_IP:x} 40 compiled\n")

        def report_jit_symbol(**environment):
            (symbol, _), errors = report_symbol(host, "--symfs", root, **environment)
            return symbol, errors
        yield path, report_jit_symbol


@run_on(HOST)
def test_jit_map_of_another_user_is_ignored_with_one_warning(host):
    require_root()
    unused_pid = int(Path("/proc/sys/kernel/pid_max").read_text())
    with create_jit_map(host, unused_pid) as (path, report_jit_symbol):
        assert report_jit_symbol() == ("compiled", "")
        os.chown(path, OTHER_UID, -1)
        symbol, errors = report_jit_symbol()
        assert not symbol and re.fullmatch(f"memhop: no symbols for {path}: it belongs to uid {OTHER_UID},.*\n", errors)
        assert report_jit_symbol(SUDO_UID=str(OTHER_UID)) == ("compiled", "")

        os.chown(path, 0, -1)
        path.symlink_to(path.rename(path.with_name("target")))
        assert report_jit_symbol() == ("compiled", "")
        os.lchown(path, OTHER_UID, -1)
        assert report_jit_symbol() == ("", errors)
        path.unlink()
        os.mkfifo(path)
        assert report_jit_symbol() == ("", "")


@run_on(HOST)
def test_jit_map_with_the_owner_of_its_running_process_is_read(host):
    require_root()
    with subprocess.Popen([*RUN_UNPRIVILEGED.split(), "sh", "-c", "echo; read line"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        with create_jit_map(host, process.pid) as (path, report_jit_symbol):
            os.chown(path, NOBODY_UID, -1)
            assert report_jit_symbol() == ("compiled", "")
            # A process that started after the recorded one has only reused its pid.
            for age_seconds, expected in (5, "compiled"), (60, ""):
                start_time = int(time.time()) - age_seconds
                assert find_jit_symbol(host, path.parents[1], process.pid, start_time, SAMPLE_IP) == expected
            os.chown(path, OTHER_UID, -1)
            assert not report_jit_symbol()[0]


def find_jit_symbol(host, root, pid, start_time, address):
    return run_on_host(host.dir, f"{SOURCE_ROOT}/build/selftests/jit-symbol '{root}' {pid} {start_time} {address}")[:-1]


@run_on(HOST)
def test_last_jit_map_line_for_an_address_applies(host):
    """A large function has replaced 100 small ones, and a small one has replaced a part of it."""
    lines = [f"{0x1000 + 16 * index:x} 10 stale\n" for index in range(100)] + ["f00 1000 large\n", "1500 8 small\n"]
    with create_jit_map(host, 1) as (path, _):
        path.write_text("".join(lines))
        assert [find_jit_symbol(host, path.parents[1], 1, 0, address)
                for address in (0xeff, 0x1000, 0x1504, 0x1508, 0x1eff, 0x1f00)] == [
                    "", "large", "small", "large", "large", ""]


@run_on(HOST)
def test_jit_map_of_a_later_process_with_the_pid_is_ignored(host):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        path, now = Path(f"/tmp/perf-{process.pid}.map"), int(time.time())
        try:
            path.write_text(f"{SAMPLE_IP:x} 40 compiled\n")
            assert find_jit_symbol(host, "", process.pid, now - 60, SAMPLE_IP) == ""
            os.utime(path, (now - 30, now - 30))
            assert find_jit_symbol(host, "", process.pid, now - 60, SAMPLE_IP) == "compiled"
        finally:
            path.unlink()
