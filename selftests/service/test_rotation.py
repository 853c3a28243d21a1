# SPDX-License-Identifier: GPL-2.0-only
"""memhop serve's rotating recordings, and its systemd unit."""
import shutil
import subprocess

from lib.asserts import assert_counters_free, assert_error_line
from lib.ground_truth import HIGH_RATE, get_region_index
from lib.machine import MEMHOP, SOURCE_ROOT, parse_csv
from lib.prometheus import SERVER_FUNCTIONS, Metrics
from lib.runner import HOST, SKX, run_on, with_virtual_time

SYSTEMD = "--cpu spr --kernel 6.12 --append systemd.unit=vm.target"
UNIT = (SOURCE_ROOT / "user/serve/memhop.service.in").read_text()


def run_with_retention(guest, script):
    """Returns the output, and the recordings that the script left in /run/kept."""
    shutil.rmtree(guest.dir / "kept", ignore_errors=True)
    out = guest.run_shell(f"{SERVER_FUNCTIONS}\nrm -rf /run/kept\n{script}\ncp -r /run/kept/ kept").out
    return out, sorted((guest.dir / "kept").glob("serve-*.memhop"))


def read_samples(guest, path):
    return {(row["cpu"], row["time_ns"], row["addr"])
            for row in guest.get_rows("export", str(path)) if get_region_index(row["addr"]) == 0}


@run_on(with_virtual_time(SKX))
def test_recordings_rotate_without_a_gap_and_are_self_contained(guest):
    """The program is in a container's file system, which is unmounted before the report."""
    _, recordings = run_with_retention(guest, """
        start_server --period 500 --budget 100 --keep 10s --keep-dir /run/kept
        mkdir -p /run/image /run/kept/binaries; touch /run/kept/notes.txt
        echo cut short >/run/kept/binaries/$(readelf -n "$(command -v load)" | awk '/Build ID/ { print $3 }')
        memhop record -qf -o /run/whole.data -- unshare -m sh -c 'mount -t tmpfs tmpfs /run/image
            cp "$(command -v load)" /run/image; /run/image/load --nodes 1 --loads 2e5 --bursts 5'
        kill $server; wait $server; expect_failure pgrep memhop; cp /run/whole.data .""")
    assert len(recordings) >= 3
    assert set.union(*(read_samples(guest, path)
                       for path in recordings)) == read_samples(guest, guest.dir / "whole.data")
    resolved_count = 0
    for path in recordings:
        report = guest.run_memhop("report", "--by", "symbol", "--process", "load", "--format", "csv", str(path),
                                  status=None)
        if len(read_samples(guest, path)) > 200:
            assert not report.err and parse_csv(report.out)[0]["symbol"] == "read_round", report
            resolved_count += 1
    assert resolved_count >= 2 and len(list((guest.dir / "kept/binaries").iterdir())) == 1
    assert (guest.dir / "kept/notes.txt").exists()


@run_on(with_virtual_time(SKX))
def test_expired_recordings_are_deleted(guest):
    out, recordings = run_with_retention(guest, """
        mkdir -p /run/kept/binaries; cd /run/kept
        touch -d '1 hour ago' serve-20200101T000000Z.memhop other.memhop binaries/{00ff,other}; cd - >/dev/null
        start_server --keep 10s --keep-dir /run/kept; sleep 25; scrape_metrics page; kill $server; wait $server
        stat -c '%Y %a' /run/kept/serve*.memhop""")
    oldest, mode, *_, newest, _ = map(int, out.split())
    assert 7 <= newest - oldest <= 15 and mode == 600 and len(recordings) >= 5, (out, recordings)
    assert {path.name for path in (guest.dir / "kept").rglob("*") if "serve-" not in path.name} == {
        "binaries", "other", "other.memhop"}
    assert len(list((guest.dir / "kept").glob("*.files"))) == len(recordings) and "2020" not in recordings[0].name
    page = Metrics(guest.dir / "page")
    assert not page.sum_series("keep_failures_total") and 7 <= page.sum_series("kept_seconds") <= 10


@run_on(with_virtual_time(SKX))
def test_recordings_survive_clock_steps_and_a_crash(guest):
    """The script's exit restores the guest's clock."""
    out, recordings = run_with_retention(guest, """
        count_recordings() { find /run/kept -name '*.memhop' -size +0 | wc -l; }
        has_recordings() { sleep 2; (($(count_recordings) >= $1)); }
        wait_for_rotation() { wait_until has_recordings $(($(count_recordings) + 1)); }
        start_server --keep 200s --keep-dir /run/kept; wait_until test -e /run/kept/serve-index
        wait_for_rotation; wait_for_rotation
        ls /run/kept/*.memhop >before.txt
        date -s '+1 day' >/dev/null; trap "date -s '-1 day' >/dev/null" EXIT; wait_for_rotation
        kill -KILL $server; wait_until eval '! pgrep memhop >/dev/null'
        start_server --keep 200s --keep-dir /run/kept; wait_for_rotation; kill $server; wait $server
        xargs ls <before.txt | wc -l""")
    assert 2 <= int(out) <= len(recordings) - 2, (out, recordings)


@run_on(with_virtual_time(SKX))
def test_size_limit_is_not_exceeded(guest):
    out, recordings = run_with_retention(guest, """
        mkdir -p /run/kept/binaries; truncate -s 100k /run/kept/binaries/{aa,bb,cc,dd,ee,ff}
        start_server --period 37 --budget 100 --keep 1h --keep-dir /run/kept --keep-size 1M
        for i in {1..24}; do load --nodes 1 --loads 2.2e5 >/dev/null; sleep 1.2; du -sb /run/kept | cut -f 1; done
        scrape_metrics page; kill $server; wait $server""")
    page = Metrics(guest.dir / "page")
    assert not page.sum_series("keep_failures_total") and page.sum_series("records_total", fate="delivered") > 90000
    assert 700000 < max(map(int, out.split())) <= 1 << 20, out
    assert not any(guest.run_memhop("report", str(path)).err for path in recordings)


@run_on(with_virtual_time(SKX))
def test_hung_recorder_is_replaced(guest):
    _, recordings = run_with_retention(guest, """
        memhop record -qf -d 1 -o /run/warm.data; pkill -V >/dev/null  # or virtual time jumps while they load
        start_server --keep 200s --keep-dir /run/kept; wait_until eval "test -s /run/kept/*.memhop"
        pkill -STOP -P $server
        sleep 100; scrape_metrics page; kill $server; wait $server""")
    assert Metrics(guest.dir / "page").sum_series("keep_failures_total") == 1 and len(recordings) >= 3
    assert [bool(guest.run_memhop("report", str(path)).err)
            for path in recordings] == [True] + [False] * (len(recordings) - 1)


@run_on(SKX)
def test_metrics_continue_after_enospc_or_a_killed_recorder(guest):
    out, recordings = run_with_retention(guest, f"""
        mkdir /run/kept; mount -t tmpfs -o size=1m,mode=700 tmpfs /run/kept
        trap 'umount -l /run/kept' EXIT
        cat /dev/zero >/run/kept/filler 2>/dev/null || true
        start_server {HIGH_RATE} --keep 1h --keep-dir /run/kept
        wait_until grep -q 'No space' serve.log; rm /run/kept/filler
        expect_failure memhop serve --listen 9725 --keep 1m --keep-dir /run/kept 2>&1
        has_recordings() {{ [[ $(find /run/kept -name '*.memhop' -size +0 | wc -l) == $1 ]]; }}
        wait_until has_recordings 1; pkill -KILL -P $server; wait_until has_recordings 2
        scrape_metrics page; kill -KILL $server; wait_until eval '! pgrep memhop >/dev/null'""")
    assert out == "memhop: another memhop serve keeps its recordings in /run/kept\n"
    assert Metrics(guest.dir / "page").sum_series("keep_failures_total") >= 2
    assert len(recordings) == 2 and not guest.run_memhop("report", str(recordings[1])).err
    assert_counters_free(guest)
    assert_error_line(guest.run_shell("memhop serve --keep 1m --keep-dir /dev/shm", 1), "writable by other users")


@run_on(HOST)
def test_unit_passes_systemd_verification_and_security_analysis(host):
    (host.dir / "memhop.service").write_text(UNIT.replace("@BINDIR@", str(MEMHOP.parent)))

    def analyze_unit(*arguments):
        return subprocess.run(["systemd-analyze", *arguments, "./memhop.service"], cwd=host.dir, capture_output=True,
                              text=True, check=True)
    assert "memhop.service" not in analyze_unit("verify", "--man=no").stderr
    analyze_unit("security", "--offline=yes", "--threshold=25")


@run_on(SYSTEMD)
def test_unit_runs_with_one_capability_and_records_with_its_drop_in(guest):
    (guest.dir / "unit").write_text(UNIT.replace("@BINDIR@", "/opt/memhop"))
    out, recordings = run_with_retention(guest, f"""
        mkdir -p /opt/memhop /run/units/memhop.service.d; cp {MEMHOP}{{,-serve}} /opt/memhop
        {{ cat unit; printf '[Service]\\nStandardOutput=append:/run/log.txt\\nRestartSec=0\\n'; }} \\
            >/run/units/memhop.service
        rmmod memhop; install -D -t /lib/modules/$(uname -r) "$MEMHOP_KO"; depmod 2>/dev/null
        cp /lib/systemd/system/modprobe@.service /run/units
        wait_until systemctl daemon-reload 2>/dev/null
        systemctl start memhop; wait_until scrape_metrics /dev/null
        awk '/^(Uid|CapEff|CapBnd|Seccomp):/ {{ print $2 }}' /proc/$(systemctl show -P MainPID memhop)/status
        load --nodes 1 --cpu 0 >/dev/null
        wait_until eval 'scrape_metrics page; grep -q process=.load page'; scrape_metrics page

        mount -o remount,hidepid=2 /proc; systemctl restart memhop; wait_until scrape_metrics /dev/null
        load --nodes 1 --cpu 0 >/dev/null; sleep 1; scrape_metrics hidden
        systemctl stop memhop; mount -o remount,hidepid=0 /proc; : >/run/log.txt

        cp {SOURCE_ROOT}/user/serve/keep.conf /run/units/memhop.service.d; systemctl daemon-reload
        cp "$(command -v load)" /root/private; chmod 700 /root
        /root/private --nodes 1 --cpu 0 --seconds 100 --pause 100 >/dev/null &
        systemctl restart memhop
        wait_until eval 'ls /var/lib/memhop/binaries/* &>/dev/null || grep -v "metrics are" /run/log.txt'; kill $!
        rmmod memhop; wait_until systemctl -q is-failed memhop; systemctl show -P NRestarts -P ExecMainStatus memhop
        cp -r /var/lib/memhop/ /run/kept""")
    uid, *rest = out.split()
    assert int(uid) > 60000 and rest == [f"{1 << 38:016x}"] * 2 + ["2", "0", "3"], out
    assert Metrics(guest.dir / "page").sum_series("cgroup_dram_loads_total", cgroup="/init.scope", memory="remote") > 0
    hidden = Metrics(guest.dir / "hidden")
    assert hidden.get_label_values("process_dram_loads_total", "process") == {"(other processes)"}
    report = guest.run_memhop("report", "--by", "symbol", "--process", "private", "--format", "csv", str(recordings[0]))
    assert not report.err and parse_csv(report.out)[0]["symbol"] == "read_round", report
