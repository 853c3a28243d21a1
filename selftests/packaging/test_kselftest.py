# SPDX-License-Identifier: GPL-2.0-only
"""The tests that make -C selftests install installs, under the kernel's own runner."""
import re

from lib.machine import SOURCE_ROOT
from lib.runner import SKX, run_on


@run_on(SKX)
def test_installed_tests_pass_and_skip_while_the_counters_are_in_use(guest):
    def parse_results(output):
        return re.findall(r"^((?:not )?ok) \d+ selftests: \w+: (.*)", output, re.M)

    guest.run_on_host(f"make -s -C {SOURCE_ROOT}/selftests install INSTALL_PATH=$PWD/installed")
    expected = [("ok", path.stem) for path in sorted((SOURCE_ROOT / "selftests/unit").glob("test_*.c"))]
    assert sorted(parse_results(guest.run_on_host("installed/run_kselftest.sh -c unit"))) == expected

    command = "installed/run_kselftest.sh -c kmod | cat"
    assert parse_results(guest.run_shell(command).out) == [("ok", "netlink.sh")]
    result = guest.run_shell(f"memhop record -q -a -- sh -c '{command}'")
    assert parse_results(result.out) == [("ok", "netlink.sh # SKIP")]
    guest.run_on_host("rm -r installed")
