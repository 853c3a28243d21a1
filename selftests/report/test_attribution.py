# SPDX-License-Identifier: GPL-2.0-only
"""Programs with known access patterns, from the module's samples to symbols, objects and source lines."""
import re
import shutil
import subprocess

from lib.asserts import assert_near
from lib.ground_truth import REGION_BASE, record_while, sum_column
from lib.machine import PERF_WITH_IDS
from lib.runner import BOTH_KERNELS, HSX, ICX, SKX, run_on
from lib.workloads import build_workload, find_marked_line

RECORD = "memhop record -fq --period 200 --budget 100"
# As systemd does. perf reports no cgroups until some controller is enabled.
ENABLE_CGROUPS = "echo +pids >/sys/fs/cgroup/cgroup.subtree_control"


def report_by(guest, keys, *options):
    return guest.get_rows("report", "--by", keys, *options)


def get_fields(row, *names):
    return tuple(row[name] for name in names)


@run_on(SKX, HSX)
def test_serial_initialization_is_attributed_to_its_allocation(guest):
    build_workload(guest, "grid.c")
    guest.run_shell(f"{RECORD} --allocs -- ./grid")
    top = report_by(guest, "object,symbol,source,node")[0]
    assert get_fields(top, "object", "kind", "symbol", "source", "cpu_node", "page_node") == (
        find_marked_line("grid.c", "grid"), "heap", "relax", find_marked_line("grid.c", "sweep"), "1", "0")
    assert get_fields(top, "bytes", "blocks", "first_tid", "first_node") == (str(8 << 20), "1", top["pid"], "0")
    assert float(top["of_remote_pct"]) > 90 and re.fullmatch(r"make_grid grid.c:\d+ < main grid.c:\d+", top["origin"])

    scratch, = [row for row in report_by(guest, "object") if row["object"] == find_marked_line("grid.c", "scratch")]
    assert scratch["blocks"] == "2" and int(scratch["lifetime_ns"]) > 0 and not top["lifetime_ns"]
    assert re.search(rf"The memory allocated at {top['object']} \(8 MB\), first touched by the main thread on node 0, "
                     r"takes \d+% of remote loads; \d+% of those are from relax\(\) in grid on node 1\.",
                     " ".join(guest.run_memhop("report").out.split()))

    guest.run_shell(f"{RECORD} -- ./grid")
    result = guest.run_memhop("report", "--by", "object", "--top", "1")
    assert "unattributed" in result.out
    assert float(re.search(r"([\d.]+)% of the loads are in no known object; .* --allocs", result.err)[1]) > 95


@run_on(ICX)
def test_global_variable_is_resolved_for_every_link_mode(guest):
    builds = {"pie": ("gcc",), "fixed": ("gcc", "-no-pie"), "static": ("gcc", "-static"),
              "no-id": ("gcc", "-Wl,--build-id=none"), "lld": ("clang", "-fuse-ld=lld"), "split": ("gcc", "-O1")}
    for name, (compiler, *options) in builds.items():
        build_workload(guest, "global.c", *options, name=name, compiler=compiler)
    subprocess.run("mkdir -p .debug; objcopy --only-keep-debug split .debug/split.dbg; "
                   "objcopy --strip-all --add-gnu-debuglink=.debug/split.dbg split", shell=True, cwd=guest.dir,
                   check=True)
    guest.run_shell(f"{RECORD} -- sh -c '{'; '.join('./' + name for name in builds)}'")
    for name in builds:
        rows = report_by(guest, "object,symbol,source", "--process", name)
        assert get_fields(rows[0], "object", "kind", "bytes", "symbol", "binary", "source") == (
            "hot_table", "global", str(2 << 20), "look_up", name, find_marked_line("global.c", "lookup"))
        assert "cold_table" in {row["object"] for row in rows}

    # A rebuilt binary is reported and not used. A copy of the original under --symfs is accepted.
    symfs_directory = guest.dir / "root" / guest.dir.relative_to("/")
    symfs_directory.mkdir(parents=True)
    shutil.copy(guest.dir / "pie", symfs_directory)
    for name in ("pie", "no-id"):
        build_workload(guest, "global.c", "-O0", *builds[name][1:], name=name)
        result = guest.run_memhop("report", "--by", "object,symbol", "--process", name)
        assert "look_up" not in result.out and "table" not in result.out
        assert f"no symbols for {guest.dir / name}: it is not the file that was recorded" in result.err
    assert report_by(guest, "symbol", "--process", "pie", "--symfs", "root")[0]["symbol"] == "look_up"
    (guest.dir / "fixed").unlink()
    assert "fixed: it cannot be found" in guest.run_memhop("report", "--by", "symbol").err


@run_on(*BOTH_KERNELS)
def test_every_mapping_kind_is_resolved_at_sample_time(guest):
    build_workload(guest, "layout.c")
    build_workload(guest, "global.c")
    for name in ("one", "two"):
        build_workload(guest, "library.c", "-shared", "-fPIC", f"-DNAME={name}", name=f"{name}.so")
    result = guest.run_shell(f"""
        echo 4 >/proc/sys/vm/nr_hugepages
        {RECORD} -- ./layout ./one.so ./two.so & wait_for_recording memhop.data
        wait_until sh -c 'memhop report --by mapping 2>/dev/null | grep -q "anonymous.*0x610000000000"'
        touch stop; wait $!; echo 0 >/proc/sys/vm/nr_hugepages; rm /run/mapped""")
    assert len(set(result.out.split())) == 1, "the libraries did not share an address"

    mappings = {}
    for row in report_by(guest, "symbol,mapping"):
        if int(row["samples"]) > 30 and row["mapping"]:
            mappings.setdefault(row["symbol"], set()).add((row["memory"], row["mapping"].replace(str(guest.dir), ".")))
    memfd, anonymous = ("tmpfs", "/memfd:scratch"), ("anonymous", "[anonymous]")
    for symbol, mapping in {"read_heap": ("heap", "[heap]"), "read_stack": ("stack", "[stack]"),
                            "read_thread_stack": ("stack", "[stack]"), "read_anonymous": anonymous,
                            "read_file": ("file", "./mapped"), "read_tmpfs": ("tmpfs", "/run/mapped"),
                            "read_hugetlb": ("hugetlb", "[hugetlb]"), "read_sysv": ("sysv", "/SYSV00000000"),
                            "read_memfd": memfd, "read_in_child": memfd, "read_after_child": memfd,
                            "one": ("file", "./one.so"), "two": ("file", "./two.so"), "look_up": anonymous}.items():
        assert mappings.get(symbol) == {mapping}, (symbol, mappings)
    assert mappings["read_remapped"] == {anonymous}
    assert {("one", "one_table"), ("two", "two_table"), ("look_up", "hot_table")} <= {
        get_fields(row, "symbol", "object") for row in report_by(guest, "symbol,object")}


@run_on(*BOTH_KERNELS)
def test_running_process_and_reused_pid_resolve_and_non_targets_are_omitted(guest):
    build_workload(guest, "global.c")
    build_workload(guest, "solver.cc", compiler="g++")
    record_while(guest, "--period 200 --budget 100", """
        until [[ $(memhop report --by symbol 2>/dev/null) == *look_up* ]]; do sleep 0.1; done
        touch stop; wait $old
        echo $((old - 1)) >/proc/sys/kernel/ns_last_pid; ./solver & wait $!; test $! = $old""",
                 before="./global stop & old=$!; wait_until grep -q global /proc/$old/comm")
    rows = {get_fields(row, "process", "symbol", "object"): row["pid"] for row in report_by(guest, "symbol,object")}
    assert rows["global", "look_up", "hot_table"] == rows["solver", "mesh::Solver<char>::sweep",
                                                          "mesh::Solver<char>::weights"]

    guest.run_shell(f"""{RECORD} -- ./global done & wait_for_recording memhop.data
                        ./solver; touch done; wait; rm done; memhop export --format perf >perf.data""")
    assert b"/global" in (guest.dir / "perf.data").read_bytes()
    assert b"/solver" not in (guest.dir / "perf.data").read_bytes()


@run_on(ICX)
def test_allocations_are_attributed_by_call_stack_and_lifetime(guest):
    build_workload(guest, "blocks.c")
    build_workload(guest, "solver.cc", compiler="g++")
    guest.run_shell(f"{RECORD} --allocs -- sh -c './blocks && ./solver'")
    rows = [row for row in report_by(guest, "object,symbol") if int(row["samples"]) > 100]
    assert {get_fields(row, "object", "kind") for row in rows if row["symbol"] == "read_block"} == {
        (find_marked_line("blocks.c", marker), "mmap" if "map" in marker else "heap")
        for marker in ("malloc", "calloc", "aligned_alloc", "posix_memalign", "realloc", "mmap", "mremap",
                       "after the flood")}
    assert {row["kind"] for row in rows if row["symbol"] in ("read_small_blocks", "main")} == {"unattributed"}
    top = report_by(guest, "object,source", "--process", "solver", "--sort", "samples")[0]
    assert get_fields(top, "object", "source") == (
        find_marked_line("solver.cc", "vector"), find_marked_line("solver.cc", "sweep"))
    samples, size = len(guest.get_rows("export")), (guest.dir / "memhop.data").stat().st_size
    assert size < 40 * samples + 130_000, f"short-lived blocks were recorded: {size} bytes for {samples} samples"
    assert "needs a command" in guest.run_memhop("record", "--allocs", status=2).err


@run_on(SKX)
def test_shared_page_is_one_row(guest):
    guest.run_shell(f"""
        {RECORD} -- sh -c 'for cpu in 0 1; do
        load --cpu $cpu --slot $cpu --shared /dev/shm/both --mb 2 --loads 1e6; done; rm /dev/shm/both'""")
    shared, per_process = ([row for row in report_by(guest, keys) if 0 <= int(row["page"], 16) - REGION_BASE < 8 << 30]
                           for keys in ("page", "page,process"))
    assert len(shared) <= 512 < len(per_process) and sum_column(shared, "samples") == sum_column(per_process, "samples")
    assert sum(row["sharers"] == "2" for row in shared) == len(per_process) - len(shared)


@run_on(*BOTH_KERNELS)
def test_segments_of_two_ipc_namespaces_in_one_cgroup_are_distinct(guest):
    build_workload(guest, "segment.c")
    guest.run_shell(f"{RECORD} -- sh -c 'unshare -i ./segment & unshare -i ./segment; wait'")
    rows = [row for row in report_by(guest, "page") if 0 <= int(row["page"], 16) - REGION_BASE < 1 << 20]
    assert 400 < len(rows) <= 512 and max(int(row["sharers"]) for row in rows) == 2


@run_on(ICX)
def test_last_samples_of_an_exiting_process_have_their_mapping(guest):
    """They are drained after the process has released its mm, by a tick or a TLB flush."""
    build_workload(guest, "segment.c")
    guest.run_shell(f"{RECORD} -- sh -c 'for i in 1 2 3; do unshare -i ./segment & unshare -i ./segment; wait; done'")
    rows = [row for row in report_by(guest, "page,mapping") if 0 <= int(row["page"], 16) - REGION_BASE < 1 << 20]
    assert {row["mapping"] for row in rows} == {"/SYSV00000000"}


@run_on(*BOTH_KERNELS)
def test_binary_of_an_exited_container_has_symbols(guest):
    build_workload(guest, "global.c", "-static", name="inner")
    guest.run_shell(f"""
        mkdir -p /run/box
        {RECORD} -- unshare -mpf sh -c 'mount -t tmpfs box /run/box; mv inner /run/box/app; cd /run/box
                                        mkdir out; mount --bind {guest.dir} out; exec chroot . /app out/stop' &
        wait_until sh -c 'ls memhop.data.files/* >/dev/null 2>&1'; touch stop; wait $!""")
    top = report_by(guest, "symbol,object")[0]
    assert get_fields(top, "binary", "symbol", "object") == ("app", "look_up", "hot_table")
    assert (guest.dir / "memhop.data.files").stat().st_mode & 0o777 == 0o700


@run_on(SKX)
def test_jit_map_provides_symbols(guest):
    build_workload(guest, "jit.c")
    pid, start = guest.run_shell(f"{RECORD} -- ./jit").out.split()
    path = guest.dir / f"root/tmp/perf-{pid}.map"
    path.parent.mkdir(parents=True, exist_ok=True)

    def get_top_symbol():
        return get_fields(report_by(guest, "symbol", "--sort", "samples", "--symfs", "root")[0], "symbol", "binary")

    assert get_top_symbol() == ("", "[anonymous]")
    for text in (f"{start} 40 stale\nnonsense\n{start} 40 JS:* hot loop\n",
                 f"\ufeff0X{start.upper()}\t0x40  JS:* hot loop \r\n",
                 f"{'x' * 9000} {start} 40 no\n{start} 40 JS:* hot loop"):
        path.write_text(text)
        assert get_top_symbol() == ("JS:* hot loop", "[jit]")
    subprocess.run(["touch", "-d", "yesterday", path], check=True)
    assert get_top_symbol() == ("", "[anonymous]")


@run_on(*BOTH_KERNELS)
def test_existing_new_and_removed_cgroups_are_named(guest):
    load_in_cgroup = "(echo $BASHPID >/sys/fs/cgroup/%s/cgroup.procs; load --cpu 0 --nodes %d --loads 3e5)"
    record_while(guest, "--period 200 --budget 100", f"""
        {load_in_cgroup % ('old', 0)}; mkdir /sys/fs/cgroup/old/removed; kill -STOP $recorder
        {load_in_cgroup % ('old/removed', 1)}; rmdir /sys/fs/cgroup/old/removed; kill -CONT $recorder""",
                 before=f"{ENABLE_CGROUPS}; mkdir -p /sys/fs/cgroup/old")
    rows = {row["cgroup"]: float(row["remote_pct"]) for row in report_by(guest, "cgroup") if row["remote_pct"]}
    assert rows["/old"] < 5 and rows["/old/removed"] > 95 and "/" in rows


@run_on(SKX)
def test_mappings_survive_a_stopped_recorder_and_a_new_cpu(guest):
    build_workload(guest, "global.c")
    build_workload(guest, "mmap-flood.c")
    online = "/sys/devices/system/cpu/cpu1/online"
    record_while(guest, "--period 200 --budget 100", f"""
        is_reported() {{ [[ $(memhop report --by object --process $1 2>/dev/null) == *$2* ]]; }}
        kill -STOP $recorder; ./mmap-flood stop >ready & wait_until test -s ready; kill -CONT $recorder
        wait_until is_reported mmap-flood /dev/shm/after; touch stop; wait $!; rm stop ready
        echo 1 >{online}; taskset -c 1 ./global stop & wait_until is_reported global hot_table; touch stop; wait $!""",
                 before=f"echo 0 >{online}")
    assert {row["mapping"] for row in report_by(guest, "symbol,mapping", "--process", "mmap-flood")
            if row["symbol"] == "read_new_file" and int(row["samples"]) > 20} == {"/dev/shm/after"}


@run_on(SKX)
def test_redis_samples_have_mappings(guest):
    guest.run_shell("""numactl -N 0 -m 1 redis-server --port 0 --unixsocket /run/redis --save '' >/dev/null & redis=$!
                       wait_until test -S /run/redis
                       memhop record -p $redis --period 50 --budget 100 & recorder=$!; wait_for_recording memhop.data
                       redis-benchmark -s /run/redis -n 20000 -r 20000 -d 256 -P 50 -t set,get -q
                       kill $redis; wait $recorder; rm -f /run/redis""")
    rows = report_by(guest, "mapping")
    assert sum_column(rows, "samples") > 1000 and rows[0]["memory"] == "anonymous"
    assert sum_column([row for row in rows if row["mapping"]], "samples") >= 0.99 * sum_column(rows, "samples")


@run_on(ICX)
def test_perf_data_samples_resolve_to_objects_symbols_and_cgroups(guest):
    build_workload(guest, "global.c")
    (guest.dir / "root/run").mkdir(parents=True, exist_ok=True)
    shutil.copy(guest.dir / "global", guest.dir / "root/run")
    for name, id_option in (("header.data", ""), ("mmap.data", "--buildid-mmap")):
        guest.run_shell(f"""
            {ENABLE_CGROUPS}; mkdir -p /sys/fs/cgroup/profiled; echo $BASHPID >/sys/fs/cgroup/profiled/cgroup.procs
            cp global /run; perf mem record -t load --all-user {PERF_WITH_IDS} {id_option} -c 499 --phys-data \
                --sample-cpu --all-cgroups -- /run/global; mv /dev/shm/perf.data {name}""")
        top = report_by(guest, "object,symbol,source,cgroup,level", "--symfs", "root", name)[0]
        assert get_fields(top, "object", "symbol", "source", "cgroup") == (
            "hot_table", "look_up", find_marked_line("global.c", "lookup"), "/profiled"), top
        assert_near(int(top["latency_p50"]), 357, 8)
    build_workload(guest, "global.c", "-O0", name="root/run/global")
    for name in ("header.data", "mmap.data"):
        result = guest.run_memhop("report", "--by", "symbol", "--symfs", "root", name)
        assert "not the file that was recorded" in result.err
