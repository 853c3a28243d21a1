# SPDX-License-Identifier: GPL-2.0-only
"""report and export on synthetic perf.data files, whose values follow the kernel's PMU drivers."""
import os
import re
import shutil
import subprocess

from lib import perf_writer as perf
from lib.machine import MEMHOP, parse_csv
from lib.perf_writer import LOAD, LVL_HIT, Event, pack_sample
from lib.runner import HOST, run_on

LOCAL_DRAM_EVENT, REMOTE_DRAM_EVENT, REMOTE_HITM_EVENT, L3_MISS_EVENT = 0x01d3, 0x02d3, 0x04d3, 0x20d1


def write_input(host, records, *events, **options):
    perf.write_file(host.dir / "memhop.data", records, events or (Event(),), **options)


def get_columns(host, columns, *arguments):
    return [tuple(row[column] for column in columns.split()) for row in host.get_rows(*arguments)]


def pack_false_sharing(data_src, with_stores=True):
    """Two threads load 10 times each, at their own offsets of one cache line."""
    sources = [data_src] + [perf.STORE | LVL_HIT | perf.LVL_L1] * with_stores
    return [pack_sample(source, tid=10 + thread, address=0x601008 + 8 * thread)
            for thread in range(2) for source in sources] * 10


@run_on(HOST)
def test_level_numbers_are_decoded_without_a_level_mask(host):
    expected = {perf.NUM_L0: "l1", perf.NUM_L2_MHB: "lfb", perf.NUM_L2: "l2", perf.NUM_IO: "io",
                perf.NUM_UNC: "uncached"}
    write_input(host, [pack_sample(LOAD | LVL_HIT | number, time=time) for time, number in enumerate(expected)])
    assert [row["class"] for row in host.get_rows("export")] == list(expected.values())


@run_on(HOST)
def test_hitm_is_within_a_socket_at_zero_hops(host):
    """The values of g_data_src and g_zen4_data_src in arch/x86/events/amd/ibs.c."""
    hitm = LOAD | LVL_HIT | perf.NUM_ANY_CACHE | perf.SNOOP_HITM
    for data_src, within, across in ((hitm | perf.LVL_L3 | perf.LVL_REM_CCE1 | perf.HOPS_0, 20, 0),
                                     (hitm | perf.LVL_REM_CCE1 | perf.IS_REMOTE | perf.HOPS_0, 20, 0),
                                     (hitm | perf.LVL_REM_CCE2 | perf.IS_REMOTE | perf.HOPS_1, 0, 20)):
        write_input(host, pack_false_sharing(data_src), cpuid="AuthenticAMD,25,17,1")
        assert f"{within} within a socket, and {across} across" in host.run_memhop("report", "--contention").out


@run_on(HOST)
def test_peer_snoops_are_transfers_but_do_not_prove_a_store(host):
    peer = LOAD | LVL_HIT | perf.LVL_L3 | perf.NUM_L3 | perf.SNOOPX_PEER
    for with_stores, verdict in (True, "false sharing"), (False, ""):
        write_input(host, pack_false_sharing(peer, with_stores), cpuid="0x00000000410fd400")
        screen = host.run_memhop("report", "--contention").out
        assert "20 within a socket, and 0 across" in screen and "modified" not in screen
        assert set(get_columns(host, "verdict", "report", "--contention")) == {(verdict,)}


@run_on(HOST)
def test_simd_registers_are_skipped(host):
    """PERF_SAMPLE_REGS_ABI_SIMD: one general register, 2 vectors of 4 words and 3 predicates of 1."""
    registers = perf.pack_words(2 | 4, 0x1234, 2, 4, 3, 1, *range(1, 12))
    write_input(host, [pack_sample(perf.REMOTE_DRAM, registers=registers)], Event(register_mask=1))
    assert get_columns(host, "phys page_node", "export") == [(hex(2 * perf.BLOCK_SIZE), "1")]

    overflowing = perf.pack_words(2 | 4, 0x1234, 1 << 32, 1 << 32, 0, 0)
    write_input(host, [pack_sample(perf.REMOTE_DRAM, registers=value) for value in (registers, overflowing)],
                Event(register_mask=1))
    result = host.run_memhop("export", status=1)
    assert len(parse_csv(result.out)) == 1 and "damaged" in result.err


@run_on(HOST)
def test_aux_data_is_rejected_with_the_command_that_decodes_it(host):
    write_input(host, [perf.pack_record(perf.RECORD_AUXTRACE, perf.pack_words(64, 0, 0, 0, 0)) + bytes(64)])
    error = host.run_memhop("report", status=1).err
    assert "AUX data" in error and "perf inject --itrace=M" in error and "perf mem record" not in error


@run_on(HOST)
def test_samples_dropped_by_a_bpf_filter_are_not_lost(host):
    write_input(host, [pack_sample(perf.REMOTE_DRAM),
                       perf.pack_side_band(perf.RECORD_LOST_SAMPLES, perf.pack_words(990), misc=1 << 15),
                       perf.pack_side_band(perf.RECORD_LOST_SAMPLES, perf.pack_words(7))])
    assert get_columns(host, "lost", "report") == [("7",)]
    assert "BPF filter" in host.run_memhop("report").out


@run_on(HOST)
def test_pid_0_is_swapper(host):
    write_input(host, [pack_sample(perf.REMOTE_DRAM, pid=0)])
    for arguments in ("export",), ("report", "--by", "thread"), ("report", "--by", "thread", "--process", "swapper"):
        assert get_columns(host, "pid tid process", *arguments) == [("0", "0", "swapper")]


@run_on(HOST)
def test_remote_hitm_event_is_reported_as_contention(host):
    for cpuid, config in (perf.SKYLAKE, REMOTE_HITM_EVENT), (perf.HASWELL, 0x10d3):
        write_input(host, pack_false_sharing(LOAD | perf.LVL_NA, with_stores=False), Event(config), cpuid=cpuid)
        assert "0 within a socket, and 20 across" in host.run_memhop("report", "--contention").out
        assert set(get_columns(host, "class latency", "export")) == {("remote_cache", "")}


@run_on(HOST)
def test_control_bits_do_not_change_an_event(host):
    """data_src is 0, as on Sierra Forest. A counter mask makes it another event."""
    samples = [pack_sample(0, page_node=0), pack_sample(0, event_index=1, period=300)]
    for write in perf.write_file, perf.write_pipe:
        write(host.dir / "memhop.data", samples, (Event(0x5301d3), Event(0x5302d3)))
        assert get_columns(host, "mode remote_pct remote_loads", "report") == [("dram", "75.00", "300")]
    write_input(host, [pack_sample()], Event(1 << 24 | REMOTE_DRAM_EVENT))
    assert get_columns(host, "class", "export") == [("unknown",)]


@run_on(HOST)
def test_l3_misses_are_classified_by_page_node(host):
    write_input(host, [pack_sample(time=1, page_node=0), pack_sample(time=2, period=300),
                       pack_sample(time=3, page_node=None)], Event(L3_MISS_EVENT))
    assert get_columns(host, "source class", "export") == [
        ("l3_miss", "local_dram"), ("l3_miss", "remote_dram"), ("l3_miss", "unknown")]
    assert get_columns(host, "mode remote_pct remote_loads", "report") == [("l3_miss", "75.00", "")]
    screen = host.run_memhop("report").out
    assert "remote cache" in screen and "Corrected" not in screen
    assert "--events latency" in host.run_memhop("report", "--contention", status=1).err

    write_input(host, [pack_sample(page_node=None)], Event(L3_MISS_EVENT))
    assert get_columns(host, "source class", "export") == [("l3_miss", "unknown")]


@run_on(HOST)
def test_dram_event_without_samples_counts_if_it_has_a_period(host):
    for remote_event, expected in ((Event(REMOTE_DRAM_EVENT), ("dram", "100", "0")),
                                   (Event(REMOTE_DRAM_EVENT, period=0), ("partial", "", ""))):
        write_input(host, [pack_sample(page_node=0)], Event(LOCAL_DRAM_EVENT), remote_event)
        assert get_columns(host, "mode local_loads remote_loads", "report") == [expected]


@run_on(HOST)
def test_excluded_kernel_mode_is_reported(host):
    for exclude_kernel in True, False:
        write_input(host, [pack_sample(perf.REMOTE_DRAM)], Event(exclude_kernel=exclude_kernel))
        assert bool(re.search("^Kernel mode +not sampled", host.run_memhop("report").out, re.M)) == exclude_kernel


def write_thread_directory(host, transform=list):
    """The second file holds two CPUs' ring buffers, so it is not in time order. The mapping changes halfway."""
    def pack_samples(times):
        return [pack_sample(perf.REMOTE_DRAM, time=time, address=0x601000 + time % 4096) for time in times]

    shutil.rmtree(host.dir / "threads", ignore_errors=True)
    files = [pack_samples(range(1, 30001, 3)),
             pack_samples(range(2, 30001, 3)) + pack_samples(range(3, 30001, 3)),
             [], [perf.pack_mmap("/second", 0x600000, 1 << 20, time=20001)]]
    perf.write_directory(host.dir / "threads", [perf.pack_mmap("/first", 0x600000, 1 << 20)],
                         [transform(records) if records else [] for records in files])


@run_on(HOST)
def test_directory_is_merged_by_time(host):
    for transform in list, perf.compress_records:
        write_thread_directory(host, transform)
        assert [int(row["time_ns"]) - perf.START_TIME
                for row in host.get_rows("export", "threads")] == [*range(1, 30001)]
        assert get_columns(host, "mapping samples", "report", "--by", "mapping", "threads") == [
            ("/first", "20000"), ("/second", "10000")]
    assert "Of 30000 sampled loads" in host.run_memhop("report", "--contention", "threads/").out
    assert "name the directory" in host.run_memhop("report", "threads/data", status=1).err


@run_on(HOST)
def test_damaged_directory_is_read_partially(host):
    def assert_integrity_error(message, sample_count):
        result = host.run_memhop("export", "threads", status=1)
        assert message in result.err and len(parse_csv(result.out)) == sample_count, result.err

    write_thread_directory(host)
    first_file = host.dir / "threads/data.0"
    os.truncate(first_file, first_file.stat().st_size - 1)
    assert_integrity_error("truncated", 29999)
    first_file.unlink()
    assert_integrity_error("missing", 20000)
    os.mkfifo(first_file)
    assert "data.0 is not a regular file" in host.run_memhop("export", "threads", status=1).err


@run_on(HOST)
def test_pipe_build_ids_select_binaries_from_the_perf_cache(host):
    """The host's perf fills the cache. The binary is then replaced by another build."""
    def build_program(function):
        subprocess.run(["gcc", "-no-pie", "-nostdlib", f"-Wl,--build-id=0x{function.encode().hex():0<40},-e,{function}",
                        "-o", program, "-xc", "-"], input=f"void {function}(void) {{}}", text=True, check=True)

    def report_symbols():
        return subprocess.run([MEMHOP, "report", "--by", "symbol"], cwd=host.dir, env=environment, text=True,
                              capture_output=True, check=True)

    program, environment = host.dir / "program", {"HOME": str(host.dir), "PATH": os.environ["PATH"]}
    build_program("recorded")
    perf.write_pipe(host.dir / "memhop.data", [
        perf.pack_mmap(str(program), 0x400000, 0x2000), perf.pack_build_id(str(program), b"recorded".ljust(20, b"\0")),
        pack_sample(perf.REMOTE_DRAM, ip=0x401000)])
    assert "recorded" in report_symbols().stdout

    subprocess.run(["perf", "buildid-cache", "--add", program], env=environment, check=True)
    program.unlink()
    build_program("rebuilt")
    assert "recorded" in report_symbols().stdout
    cached, = (host.dir / ".debug").glob(".build-id/*/*/elf")
    shutil.copy(program, cached)
    result = report_symbols()
    assert "rebuilt" not in result.stdout and "is not the file that was recorded" in result.stderr
