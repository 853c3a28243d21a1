# SPDX-License-Identifier: GPL-2.0-only
"""Output paths that are symbolic links, descriptors, or files of other users.

Host tests never name a path under /dev, which a regression could replace when they run as root.
"""
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from lib.asserts import assert_error_line
from lib.machine import MEMHOP, NOBODY_UID, RUN_UNPRIVILEGED, SOURCE_ROOT, Result
from lib.runner import HOST, SKX, require_root, run_on

RECORDING = SOURCE_ROOT / "selftests/data/v1-dram.memhop"


@contextmanager
def create_directory():
    """Has its own versions of /dev/fd, /dev/stdout and /dev/stderr, and is usable by every user."""
    with tempfile.TemporaryDirectory(prefix="memhop-") as name:
        directory = Path(name)
        directory.chmod(0o777)
        for source in MEMHOP, RECORDING, SOURCE_ROOT / "build/selftests/output-file":
            shutil.copy(source, directory)
            (directory / source.name).chmod(0o755)
        for link, target in ("fd", "/proc/self/fd"), ("stdout", "fd/1"), ("stderr", "fd/2"):
            (directory / link).symlink_to(target)
        yield directory


def run_script(directory, script, expected_status=0):
    functions = f'write_html() {{ ${{user-}} ./memhop report --html "$1" {RECORDING.name}; }}'
    process = subprocess.run(["bash", "-ec", f"{functions}\n{script}"], cwd=directory, capture_output=True, text=True,
                             stdin=subprocess.DEVNULL, timeout=20, check=False)
    assert process.returncode == expected_status, process
    return Result(process.returncode, process.stdout, process.stderr)


def is_html_page(path):
    text = path.read_text()
    return text.lower().startswith("<!doctype html>") and text.endswith("</html>\n") and "memhop: no " not in text


@run_on(HOST)
def test_descriptor_is_written_and_its_link_is_preserved(host):
    with create_directory() as directory:
        for path, descriptor in ("stderr", 2), ("stdout", 1), ("fd/7", 7), ("/proc/thread-self/fd/7", 7):
            run_script(directory, f"rm -f page; umask 0; write_html {path} {descriptor}>page")
            assert (directory / "stderr").is_symlink() and (directory / "stdout").is_symlink()
            assert is_html_page(directory / "page") and (directory / "page").stat().st_mode & 0o777 == 0o600
        assert run_script(directory, "write_html fd/7 7>&1 | tail -n 1").out == "</html>\n"
        run_script(directory, "echo first >log; ./output-file create fd/7 second 7>>log")
        assert (directory / "log").read_text() == "first\nsecond"


@run_on(HOST)
def test_messages_are_not_mixed_into_an_output_on_stderr(host):
    with create_directory() as directory:
        result = run_script(directory, "./output-file replace stderr content 2>output")
        assert (directory / "output").read_text() == "content" and result.out == "memhop: wrote stderr\n"


@run_on(HOST)
def test_unusable_output_produces_one_error_line(host):
    with create_directory() as directory:
        run_script(directory, "ln -s loop loop; mkdir subdirectory; echo content >input")
        for script, cause in (
                ("write_html fd/9", "descriptor 9 is not open"),
                ("write_html fd/9 9<input", "descriptor 9 is not open for writing"),
                ("exec 9>>input; write_html /proc/$$/fd/9; true", "file that another process has open"),
                ("write_html loop", "Too many levels of symbolic links"), ("write_html subdirectory", "Is a directory"),
                ("write_html missing/page", "No such file"), (f"write_html {'x/' * 3000}", "File name too long")):
            assert_error_line(run_script(directory, script, 1), cause)
        assert (directory / "input").read_text() == "content\n" and (directory / "loop").is_symlink()


@run_on(HOST)
def test_target_of_a_symbolic_link_is_replaced(host):
    with create_directory() as directory:
        run_script(directory, f"""
            mkdir pages; ln -s page pages/latest; ln -s pages/latest link; write_html link; write_html link
            ln -s {RECORDING.name} recording; write_html {'x' * 255}""")
        assert (directory / "link").is_symlink() and is_html_page(directory / "pages/page")
        assert sorted(os.listdir(directory / "pages")) == ["latest", "page"]
        assert_error_line(run_script(directory, "write_html recording", 1), "is not a memhop HTML report")
        assert_error_line(run_script(directory, "./output-file create link content", 1), "link exists")
        run_script(directory, "./output-file replace link content")
        assert (directory / "link").is_symlink() and (directory / "pages/page").read_text() == "content"


@run_on(HOST)
def test_symbolic_link_of_another_user_is_rejected(host):
    require_root()
    with create_directory() as directory:
        run_script(directory, f"echo content >file; {RUN_UNPRIVILEGED} ln -s file link")
        assert_error_line(run_script(directory, "./output-file replace link new", 1),
                          f"symbolic link of uid {NOBODY_UID}")
        assert (directory / "link").is_symlink() and (directory / "file").read_text() == "content\n"


@run_on(HOST)
def test_html_does_not_replace_an_unreadable_file(host):
    with create_directory() as directory:
        user = "" if os.geteuid() else RUN_UNPRIVILEGED
        result = run_script(directory, f"install -m 0 {RECORDING.name} private; user='{user}'; write_html private", 1)
        assert_error_line(result, "private exists, and cannot be read .*Permission denied")
        assert (directory / "private").stat().st_size == RECORDING.stat().st_size


@run_on(HOST)
def test_html_does_not_replace_a_file_that_appears_during_the_report(host):
    with create_directory() as directory:
        result = run_script(directory, f"""
            {{ for try in {{1..200}}; do compgen -G 'page.*' >/dev/null && break; sleep 0.05; done
               echo content >page; cat {RECORDING.name}; }} | ./memhop report --html page -""", 1)
        assert "is not a memhop HTML report" in result.err and (directory / "page").read_text() == "content\n"
        assert not list(directory.glob("page.*"))


@run_on(HOST)
def test_textfile_must_be_a_regular_prom_file(host):
    with create_directory() as directory:
        run_script(directory, """ln -s real.prom link.prom; umask 077; ./output-file textfile link.prom metrics
                                 echo content >file; ln -s file file.prom; ln -s stdout stdout.prom
                                 mkfifo fifo.prom""")
        assert (directory / "link.prom").is_symlink() and (directory / "real.prom").read_text() == "metrics"
        assert (directory / "real.prom").stat().st_mode & 0o777 == 0o644
        for name, cause in ("file", "ends in .prom"), ("stdout", "not a regular file"), ("fifo", "not a regular file"):
            assert_error_line(run_script(directory, f"./output-file textfile {name}.prom metrics", 1), cause)
        assert (directory / "file").read_text() == "content\n"


@run_on(SKX)
def test_links_in_dev_are_preserved(guest):
    result = guest.run_shell("""
        memhop record -f -o /dev/stderr -- sh -c 'load --nodes 1 --loads 2e5 >&2' 2>stderr.data
        memhop record -q -d 0.1 -o /dev/fd/7 7>descriptor.data
        memhop record -q -o /dev/fd/1 -- echo text >stdout.data
        memhop report --html /dev/stderr stderr.data 2>page.html
        test -L /dev/stderr; test -L /dev/stdout""")
    assert "samples in /dev/stderr" in result.out and "text\n" in result.err and is_html_page(guest.dir / "page.html")
    for name in "stderr.data", "descriptor.data", "stdout.data":
        assert not guest.run_memhop("report", name).err
    guest.run_shell("memhop record -d 0.1 -o /dev/stderr &>both.txt", 1)
    assert "would corrupt the recording" in (guest.dir / "both.txt").read_text()
