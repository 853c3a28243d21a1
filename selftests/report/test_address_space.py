# SPDX-License-Identifier: GPL-2.0-only
"""The mapping, allocation and shared page of each sample over time, on synthetic recordings."""
import collections
import random
import re

from lib.runner import HOST, run_on
from lib.synthetic import (ALLOC, ALLOCS_LOST, EXEC, EXIT, FILE, FORK, FORKED, FOUND_LATER, MAP, MAPS_LOST, PRIVATE,
                           READ_ONLY, SHARED, SYSV, get_report_column, make_observed, make_sample, make_sideband,
                           write_recording)

PAGE, BASE = 4096, 0x7000_0000


@run_on(HOST)
def test_mappings_match_a_reference_model(host):
    """Each round's side-band records precede its samples, as they do in a recording."""
    generator, records, expected = random.Random(1), [], collections.Counter()
    spaces = {pid: {} for pid in range(1, 6)}
    for start in range(0, 20000, 500):
        samples = []
        for time in range(start + 1, start + 501):
            pid, other, page = generator.randrange(1, 6), generator.randrange(1, 6), generator.randrange(300)
            draw = generator.random()
            if draw < 0.3:
                pages = range(page, page + generator.choice((1, 2, 5, 80)))
                records.append(make_sideband(MAP, pid=pid, time=time, start=BASE + PAGE * page,
                                             end=BASE + PAGE * pages.stop, name=b"/%d" % time))
                spaces[pid].update(dict.fromkeys(pages, f"/{time}"))
            elif draw < 0.31:
                records.append(make_sideband(FORK, pid=pid, tid=other, time=time))
                spaces[pid] = dict(spaces[other])
            elif draw < 0.315:
                records.append(make_sideband(EXEC, pid=pid, time=time))
                spaces[pid] = {}
            elif draw < 0.316:
                records.append(make_sideband(MAPS_LOST, time=time))
                spaces = {pid: {} for pid in spaces}
            else:
                samples.append(make_sample(pid=pid, tid=pid, time=time,
                                           addr=BASE + PAGE * page + generator.choice((0, 4095))))
                expected[str(pid), spaces[pid].get(page, "")] += 1
        records += [*generator.sample(samples, len(samples)), None]
    write_recording(host, records)
    assert {(row["pid"], row["mapping"]): int(row["samples"])
            for row in host.get_rows("report", "--by", "mapping")} == expected
    assert len(expected) > 1000


@run_on(HOST)
def test_address_space_is_freed_only_after_its_last_sample(host):
    def make_mapping(time, name):
        return make_sideband(MAP, time=time, start=BASE, end=BASE + PAGE, name=name)

    write_recording(host,
                    [make_mapping(1, b"/a"), make_sideband(EXIT, time=5, end=20), make_sample(time=10), None,
                     make_sample(time=15), None, make_sample(pid=11, time=30), None, make_sample(time=40, start=35)])
    assert [(row["mapping"], row["samples"]) for row in host.get_rows("report", "--by", "mapping", "--pid", "10")] == [
        ("/a", "2"), ("", "1")]

    # A damaged side-band chunk invalidates the mappings recorded before it.
    data = write_recording(host, [make_mapping(1, b"/a"), make_sample(time=2), None, make_mapping(3, b"/b"), None,
                                  make_sideband(MAP, time=4, start=1, end=2), make_sample(time=5)])
    second = [match.end() for match in re.finditer(b"\x89mhc\x06", data)][1]
    (host.dir / "memhop.data").write_bytes(data[:second + 12] + b"!" + data[second + 13:])
    out = host.run_memhop("report", "--by", "mapping", "--format", "csv", status=1).out
    assert re.findall(r"^([^,]*),.*?,10,app,1,", out, re.M) == ["/a", ""]


@run_on(HOST)
def test_only_a_mapping_found_later_applies_to_earlier_samples(host):
    write_recording(host, [make_sideband(MAP, time=5, start=BASE, end=BASE + PAGE, name=b"/announced"),
                           make_sideband(MAP, time=6, start=BASE + PAGE, end=BASE + 2 * PAGE, name=b"/moved",
                                         flags=PRIVATE | FOUND_LATER),
                           make_sample(time=2), make_sample(time=3, addr=BASE + PAGE, period=200)])
    assert get_report_column(host, "mapping", "--by", "mapping") == ["/moved", ""]


@run_on(HOST)
def test_allocation_is_unattributed_after_lost_allocation_records(host):
    write_recording(host, [make_sideband(MAP, time=1, start=BASE, end=BASE + PAGE),
                           make_sideband(ALLOC, time=2, start=BASE, end=BASE + 64), make_sideband(ALLOCS_LOST, time=4),
                           make_sample(time=3, period=200), make_sample(time=5)])
    assert get_report_column(host, "kind", "--by", "object") == ["mmap", "unattributed"]
    assert "allocation records were lost" in host.run_memhop("report", "--by", "object").err


@run_on(HOST)
def test_shared_pages_are_identified_by_file_and_offset(host):
    def make_mapping(pid, start, offset, inode=7, flags=SHARED):
        return make_sideband(MAP, pid=pid, start=start, end=start + 2 * PAGE, offset=offset, inode=inode, flags=flags,
                             name=b"/f")

    write_recording(host, [make_mapping(1, BASE, 0), make_mapping(2, 2 * BASE, PAGE), make_mapping(3, BASE, 0, inode=8),
                           make_mapping(4, BASE, 0, flags=3), make_sample(pid=1, addr=BASE + PAGE + 64),
                           make_sample(pid=2, addr=2 * BASE + 64), make_sample(pid=2, addr=2 * BASE + 72),
                           make_sample(pid=3, addr=BASE + PAGE), make_sample(pid=4, addr=BASE + PAGE)])
    rows = host.get_rows("report", "--by", "line")
    assert [(row["line"], row["pid"], row["samples"], row["sharers"]) for row in rows] == [
        ("0x70001040", "1", "3", "2"), ("0x70001000", "3", "1", "1"), ("0x70001000", "4", "1", "1")]
    assert get_report_column(host, "page", "--by", "page,process")[0] == "0xe0000000"

    # In a private file mapping, only the physical address shows whether a page is still shared.
    write_recording(host, [*[make_mapping(pid, BASE, 0, flags=1) for pid in (1, 2, 3)], make_sample(pid=1),
                           make_sample(pid=2), make_sample(pid=3) | {"phys": 1 << 33}])
    assert get_report_column(host, "sharers", "--by", "page") == ["2", "1"]


def make_frame_samples(*accesses):
    """One sample at BASE for each (pid, frame), in order."""
    return [make_sample(time=index + 10, pid=pid, tid=pid) | {"phys": frame * PAGE}
            for index, (pid, frame) in enumerate(accesses)]


def get_page_rows(host):
    """Returns the sorted (pid, samples, sharers) of the rows, which must be equal for all three keys."""
    page, line, address = (sorted((int(row["pid"]), int(row["samples"]), int(row["sharers"]))
                                  for row in host.get_rows("report", "--by", key))
                           for key in ("page", "line", "address"))
    assert page == line == address
    return page


@run_on(HOST)
def test_migrated_page_is_one_row(host):
    """Process 3 has another page at the same offset: a private copy, or a segment of another IPC namespace."""
    for memory, flags in (SYSV, SHARED), (FILE, READ_ONLY):
        write_recording(host, [*[make_observed(BASE, BASE + PAGE, memory, pid=pid, inode=7, flags=flags, name=b"/f")
                                 for pid in (1, 2, 3)],
                               *make_frame_samples((1, 50), (2, 50), (3, 90), (2, 60), (1, 60), (1, 50), (3, 91))])
        assert get_page_rows(host) == [(1, 5, 2), (3, 2, 1)]


@run_on(HOST)
def test_copy_of_a_private_file_page_is_another_row(host):
    mappings = [make_observed(BASE, BASE + PAGE, FILE, pid=pid, inode=7, name=b"/f") for pid in (1, 2)]
    write_recording(host, mappings + make_frame_samples((1, 50), (2, 50), (2, 60), (1, 50), (2, 61)))
    assert get_page_rows(host) == [(1, 3, 2), (2, 2, 1)]
    write_recording(host, mappings + make_frame_samples((1, 50), (1, 60), (2, 50), (1, 60)))
    assert get_page_rows(host) == [(1, 3, 1), (2, 1, 1)]


@run_on(HOST)
def test_anonymous_page_shared_by_fork_is_one_row_until_it_is_copied(host):
    def write_accesses(child_flags, *accesses):
        write_recording(host, [make_observed(BASE, BASE + PAGE, pid=1),
                               *[make_observed(BASE, BASE + PAGE, pid=pid, flags=child_flags) for pid in (2, 3)],
                               *make_frame_samples(*accesses)])

    write_accesses(PRIVATE | FORKED, (1, 50), (2, 50), (3, 50), (2, 50), (3, 60), (1, 50))
    assert get_page_rows(host) == [(1, 5, 3), (3, 1, 1)]
    write_accesses(PRIVATE | FORKED, (1, 50), (2, 50), (1, 60), (2, 50), (3, 50))
    assert get_page_rows(host) == [(1, 3, 2), (2, 2, 2)]
    # Without a fork, the frame was reused.
    write_accesses(PRIVATE, (1, 50), (2, 50))
    assert get_page_rows(host) == [(1, 1, 1), (2, 1, 1)]


def get_mapping_rows(host):
    """Returns the sorted (pid, first page, page count, samples) of the rows."""
    return sorted((int(row["pid"]), (int(row["start"], 16) - BASE) // PAGE, int(row["size"]) // PAGE,
                   int(row["samples"])) for row in host.get_rows("report", "--by", "mapping"))


@run_on(HOST)
def test_overlapping_anonymous_mappings_of_a_process_are_one_row(host):
    generator, records, rows = random.Random(1), [], []
    for time in range(1, 600):
        pid, first = generator.choice((1, 2)), generator.randrange(2000)
        last = first + generator.choice((1, 1, 2, 5, 20))
        records += [make_observed(BASE + first * PAGE, BASE + last * PAGE, pid=pid),
                    make_sample(time=time, pid=pid, tid=pid, addr=BASE + first * PAGE)]
        overlapping = [row for row in rows if row[0] == pid and row[1] < last and row[2] > first]
        rows = [row for row in rows if row not in overlapping]
        _, firsts, lasts, counts = zip((pid, first, last, 1), *overlapping)
        rows.append((pid, min(firsts), max(lasts), sum(counts)))
    write_recording(host, records)
    assert get_mapping_rows(host) == sorted((pid, first, last - first, count) for pid, first, last, count in rows)


@run_on(HOST)
def test_merged_mapping_has_one_heat_map_and_all_latencies(host):
    records = []
    for first, last, latency in (0, 1, 100), (4, 5, 200), (0, 8, 300):
        records += [make_observed(BASE + first * PAGE, BASE + last * PAGE),
                    *[make_sample(time=latency, addr=BASE + (last - 1) * PAGE, latency=latency)] * 20]
    write_recording(host, records, mode="latency")
    row, = host.get_rows("report", "--by", "mapping")
    assert (row["samples"], row["latency_p50"], row["latency_p99"]) == ("60", "200", "300")
    html = host.run_memhop("report", "--html", "-").out
    assert html.count("<svg class=heat") == 1 and len(re.findall(r"M\d+ \d+h1v1h-1z", html)) == 3


@run_on(HOST)
def test_inherited_mapping_grows_only_in_the_child(host):
    write_recording(host, [make_sideband(MAP, pid=1, time=1, start=BASE, end=BASE + PAGE),
                           make_sideband(FORK, pid=2, tid=1, time=2), make_sample(pid=2, time=3),
                           make_sideband(MAP, pid=2, time=4, start=BASE, end=BASE + 2 * PAGE),
                           make_sample(pid=2, time=5), make_sample(pid=1, time=6)])
    assert get_mapping_rows(host) == [(1, 0, 1, 1), (2, 0, 2, 2)]


@run_on(HOST)
def test_file_names_are_escaped(host):
    write_recording(host, [make_sideband(MAP, start=BASE, end=2 * BASE, name=b'=x";\x1b[2J\n\xff'),
                           make_sample(name=b"a;b\n")])
    for key in "mapping", "object":
        assert get_report_column(host, key, "--by", key) == ['\'=x";\\x1b[2J\\x0a\\xff']
    assert host.run_memhop("export", "--format", "folded").out == (
        'a:b\\x0a;=x":\\x1b[2J\\x0a\\xff;[unknown];remote_dram 100\n')
    assert "\x1b" not in host.run_memhop("report", "--by", "mapping").out + host.run_memhop("top", "memhop.data").out
