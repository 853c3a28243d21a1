# SPDX-License-Identifier: GPL-2.0-only
"""The Debian packages and make install, from a clone of HEAD, each in a root with only its declared dependencies.

Compilers and dpkg run there on the host. The test machine then enters the root, and cannot see the checkout.
"""
import functools
import os
import re
import shlex
import subprocess
from contextlib import closing

from lib.machine import RUN_UNPRIVILEGED, SOURCE_ROOT, Machine, parse_csv, run_make
from lib.placement import parse_policy_counts
from lib.runner import SKX, STANDALONE, Skip, run_on
from lib.secure_boot import CREATE_BOOT_PARTITION, SecureMachine

MINIMAL_ROOT = "build/roots/bookworm"
CLEAN_ENV = "env -i PATH=/usr/local/bin:/usr/bin:/usr/sbin LANG=C.UTF-8 DEBIAN_FRONTEND=noninteractive"
BASH = "bash -eu -o pipefail -c"
APT = "apt-get -qq -y --no-install-recommends"
PACKAGES = "memhop memhop-dkms libmemhop1 libmemhop-dev"

# Prints the remote loads of the first scrape that has some.
SERVE = r"""
memhop serve --period 100 --budget 100 &
for try in {1..100}; do
    sort -r -o sorted numbers
    (exec 3<>/dev/tcp/127.0.0.1/9724 && printf 'GET /metrics HTTP/1.0\r\n\r\n' >&3 && cat <&3) >metrics || continue
    grep -Pom1 '^memhop_dram_loads_total.*"remote"} \K\d{4,}' metrics && break
done
kill $!
wait $!
"""

# A mock systemctl that logs the requests of the maintainer scripts.
MOCK_SYSTEMCTL = """
mkdir -p /run/systemd/system
printf '%s\\n' '#!/bin/sh' 'echo "$@" >>/tmp/systemctl.log' | install /dev/stdin /usr/bin/systemctl
"""


def run_command(*command):
    process = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=1200,
                             check=False)
    assert not process.returncode, f"{command}\n{process.stdout[-3000:]}\n{process.stderr[-3000:]}"
    return process.stdout


class DebianRoot:
    def __init__(self, path):
        if os.geteuid():
            raise Skip("a Debian root needs root")
        run_make(MINIMAL_ROOT)
        run_command("cp", "-a", SOURCE_ROOT / MINIMAL_ROOT, path)
        self.path = path
        self.release = next((path / "lib/modules").iterdir()).name
        self.run_shell("apt-get -qq update")

    def run_shell(self, script):
        return run_command("unshare", "--pid", "--kill-child", "--mount-proc", f"--root={self.path}",
                           *f"{CLEAN_ENV} {BASH}".split(), script)

    def clone_source(self, name):
        run_command("git", "clone", "--quiet", f"file://{SOURCE_ROOT}", self.path / "srv" / name)
        self.run_shell("chown -R nobody: /srv")

    def list_files(self):
        """Omits the indexes that depmod and ldconfig write."""
        return set(self.run_shell("find /etc /usr ! -type d ! -path '/usr/lib/modules/*/modules.*'").splitlines())

    def find_leftovers(self):
        return self.run_shell("""find /etc /usr /var -name '*memhop*'
                                 ! grep -l memhop /lib/modules/*/modules.dep /etc/ld.so.cache""")


class ChrootMachine(Machine):
    def __init__(self, root):
        directory = root.path.with_suffix(".shared")
        directory.mkdir(exist_ok=True)
        super().__init__(directory, f"{SKX} --no-module")
        self.root = root.path
        self.run_shell(f"for tree in proc sys dev; do mount --rbind /$tree {self.root}/$tree; done")

    def run_in_chroot(self, script, status=0):
        """Runs on CPU 0 with memory on node 1."""
        return self.run_shell(
            f"numactl -C 0 -m 1 chroot {self.root} {CLEAN_ENV} {BASH} {shlex.quote(f'cd /tmp; {script}')}", status)


@functools.cache
def create_build_root(directory):
    root = DebianRoot(directory / "builder")
    root.clone_source("packaged")
    root.run_shell(f"{APT} build-dep /srv/packaged")
    return root


def assert_sort_buffer_is_reported(guest):
    objects = parse_csv(guest.run_in_chroot("""seq 30000 >numbers
        memhop record -qf --allocs --period 100 --budget 100 -- sort -r --parallel 1 -o sorted numbers
        memhop report --by object --format csv""").out)
    assert "sort" in objects[0]["object"] and int(objects[0]["remote_loads"]) > 1000, objects[:3]


def assert_commands_work(guest):
    version = guest.run_in_chroot("memhop --version").out.split()[1]
    assert "loaded with modprobe" in guest.run_in_chroot("memhop doctor").out
    assert guest.run_in_chroot("cat /sys/module/memhop/version").out.strip() == version
    assert_sort_buffer_is_reported(guest)
    assert int(guest.run_in_chroot(SERVE).out) > 1000


def assert_library_works(root, prefix):
    run_command("cp", SOURCE_ROOT / "selftests/data/v1-dram.memhop", root.path / "tmp")
    out = root.run_shell(f"""cc {prefix}/share/memhop/policy.c $(pkg-config --cflags --libs libmemhop) -o /tmp/policy
                             /tmp/policy /tmp/v1-dram.memhop""")
    assert parse_policy_counts(out)["remote"], out


@functools.cache
def build_packages(directory):
    """Builds as the user nobody, with no network and no kernel unpacked."""
    root = create_build_root(directory)
    root.run_shell(f"cd /srv/packaged; unshare --net {RUN_UNPRIVILEGED} dpkg-buildpackage --no-sign")
    return root.path / "srv"


@functools.cache
def create_server_root(directory):
    root = DebianRoot(directory / "server")
    run_command("cp", *build_packages(directory).glob("*.deb"), root.path / "srv")
    root.run_shell(f"{MOCK_SYSTEMCTL}{APT} install /srv/*.deb openssl")
    return root


@run_on(STANDALONE)
def test_lintian_reports_nothing(host):
    output = run_command("lintian", "--no-override", "--display-info", *build_packages(host.dir).glob("*.changes"))
    # Informational only: Debian policy makes an init script optional.
    assert not re.sub(r"I: memhop: package-supports-alternative-init-but-no-init.d-script .*\n", "", output), output


@run_on(STANDALONE)
def test_installed_packages_record_serve_and_link(host):
    root = create_server_root(host.dir)
    assert root.run_shell("dkms status").endswith(f"{root.release}, x86_64: installed\n")
    with closing(ChrootMachine(root)) as guest:
        assert_commands_work(guest)
        # Secure Boot enables this lockdown mode. The Secure Boot machine has no PMU, so it is tested here.
        guest.run_shell("echo integrity >/sys/kernel/security/lockdown")
        assert_sort_buffer_is_reported(guest)
        assert re.search("module rejected.*Secure Boot", guest.run_in_chroot("rmmod memhop; memhop doctor", 1).out)
    root.run_shell(f"{APT} install gcc libc6-dev pkgconf")
    assert_library_works(root, "/usr")


@run_on(STANDALONE)
def test_secure_boot_loads_the_module_after_key_enrollment(host):
    root = create_server_root(host.dir)
    signing_script = re.search(r"### By hand\s+```sh\n(.*?)```", (SOURCE_ROOT / "docs/install.md").read_text(), re.S)[1]
    signing_script = signing_script.replace("$(uname -r)", root.release).replace(
        "$(sudo modinfo -n memhop)", "by-hand.ko")
    root.run_shell(f"""{APT} install mokutil
                       mkdir /try; cd /try
                       cp /var/lib/dkms/mok.pub .
                       cp $(modinfo -k {root.release} -n memhop) dkms.ko
                       strip -g dkms.ko -o unsigned.ko
                       cp unsigned.ko by-hand.ko
                       {signing_script.replace("sudo ", "")}
                       {CREATE_BOOT_PARTITION}
                       rm -r /try /signed /initrd""")

    def list_loadable_modules():
        return {name for name in ("unsigned", "dkms", "by-hand")
                if guest.run_shell(f"insmod {name}.ko && rmmod memhop && echo loaded").endswith("loaded")}

    with closing(SecureMachine(root.path / "esp")) as guest:
        assert guest.run_shell("mokutil --sb-state") == "SecureBoot enabled"
        assert "[integrity]" in guest.run_shell("cat /sys/kernel/security/lockdown")
        assert not list_loadable_modules()
        guest.enroll_keys("mok.pub", "local.der")
        assert list_loadable_modules() == {"dkms", "by-hand"}


@run_on(STANDALONE)
def test_packages_upgrade_and_purge_without_leftovers(host):
    root = create_server_root(host.dir)

    def list_systemctl_verbs(command):
        return re.findall(r"(\S+) memhop.service",
                          root.run_shell(f"{command} >&2; cat /tmp/systemctl.log; : >/tmp/systemctl.log"))

    assert not list_systemctl_verbs("grep ^ExecStart=./usr/bin/memhop /lib/systemd/system/memhop.service")
    assert list_systemctl_verbs("dpkg --install /srv/*.deb") == ["try-restart"]
    assert not root.run_shell(f"modinfo -k {root.release} memhop >&2; find /etc/systemd -name 'memhop*'")
    assert list_systemctl_verbs(f"{APT} purge {PACKAGES}") == ["stop"]
    assert not root.find_leftovers()


@run_on(STANDALONE)
def test_make_install_from_a_clone_works_and_uninstalls(host):
    root = create_build_root(host.dir)
    root.clone_source("cloned")
    root.run_shell(f"{APT} install kmod")
    before = root.list_files()
    make = f"make -s -C /srv/cloned KDIR=/lib/modules/{root.release}/build"
    root.run_shell(f"{RUN_UNPRIVILEGED} {make} -j2; {make} install; mv /srv/cloned /srv/away")
    assert root.run_shell("realpath $(man -w memhop-record)") == "/usr/local/share/man/man1/memhop-record.1\n"
    assert_library_works(root, "/usr/local")
    with closing(ChrootMachine(root)) as guest:
        assert_commands_work(guest)

    root.run_shell("make -s -C /srv/away uninstall")
    assert root.list_files() == before and not root.find_leftovers()
