# SPDX-License-Identifier: GPL-2.0-only
"""The HTML page, in headless Chromium."""
import html
import json
import os
import random
import re
import subprocess
import tempfile

from lib.machine import SOURCE_ROOT
from lib.runner import HOST, run_on
from lib.synthetic import LOCAL, MAP, REMOTE, make_sample, make_sideband, write_recording

BASE, MB = 0x7000_0000, 1 << 20
MARKUP = "</title></pre><img src=x onerror='document.title=1'>&lt;<script>document.title=2</script>"

# Runs after the page's own script, and replaces the body with its observations as JSON.
# As a module it has its own scope, so its names cannot collide with the page's.
PROBE = """<script type=module>
const findTable = title => [...document.querySelectorAll("h2")].find(h => h.textContent.startsWith(title))
    .nextElementSibling.querySelector("table");
const getTexts = (root, selector) => [...root.querySelectorAll(selector)].map(cell => cell.textContent);
const mappings = findTable("Mappings"), getNames = () => getTexts(mappings, "td:first-child");
const sortBy = name =>
    ([...mappings.querySelectorAll("button")].find(b => b.textContent == name).click(), getNames());
const heat = document.querySelector(".heat");
heat.scrollIntoView();
const box = heat.getBoundingClientRect();
const getColor = (x, y) =>
    getComputedStyle(document.elementFromPoint(box.x + x * box.width, box.y + y * box.height)).fill;
document.body.textContent = JSON.stringify({
    title: document.title, external: document.querySelectorAll("img, [src], [href]").length,
    fetched: performance.getEntriesByType("resource").length, matrix: getTexts(document, ".matrix td[class]"),
    captions: getTexts(document, "figcaption"), bars: document.querySelectorAll(".bars").length,
    corners: [getColor(0.24, 0.26), getColor(0.24, 0.76), getColor(0.76, 0.26), getColor(0.76, 0.76)],
    wide: document.documentElement.scrollWidth > innerWidth,
    orders: [getNames(), sortBy("samples"), sortBy("samples"), sortBy("mapping"), sortBy("start")]});
</script>"""


def probe_page(host):
    (host.dir / "probed.html").write_text((host.dir / "page.html").read_text() + PROBE)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        dom = subprocess.run(
            ["chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
             "--disable-background-networking", "--disable-component-update", "--window-size=1280,900",
             *["--no-sandbox"] * (os.geteuid() == 0), f"--user-data-dir={profile}", "--dump-dom",
             (host.dir / "probed.html").as_uri()], capture_output=True, text=True, timeout=200, check=True).stdout
    return json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.S)[1]))


@run_on(HOST)
def test_page_renders_escapes_and_sorts_in_a_browser(host):
    """In the first half of the time the lower half of the mapping is local, and then the upper half is remote."""
    records = [make_sideband(MAP, start=BASE * (i + 1), end=BASE * (i + 1) + MB, name=name.encode())
               for i, name in enumerate(("/z" + MARKUP, "/b", "/a"))]
    generator = random.Random(1)
    for time in range(1, 20001):
        half = int(time > 10000)
        records.append(make_sample(time=time, addr=BASE + generator.randrange(MB // 2) + half * MB // 2,
                                   page_node=half, source=REMOTE if half else LOCAL, latency=200 + 150 * half,
                                   name=b"<b>x"))
    records += [make_sample(time=20000, addr=2 * BASE, period=1)] * 9
    records += [make_sample(time=20000, addr=3 * BASE, page_node=0, period=1)] * 10
    write_recording(host, records + [make_sample(time=20000, addr=1, page_node=0, period=1)], mode="latency")
    assert not host.run_memhop("report", "--html", "page.html").out

    observed = probe_page(host)
    assert (observed["title"], observed["external"], observed["fetched"], observed["wide"]) == (
        "memhop: given samples", 0, 0, False)
    assert observed["matrix"] == ["50.0%", "50.0%"] and observed["bars"] == 2
    assert observed["captions"][0].startswith(f"/z{MARKUP} at 0x70000000 in ")
    empty = observed["corners"][0]
    assert observed["corners"] == [empty, "rgb(33, 102, 172)", "rgb(203, 72, 24)", empty]
    markup_name = "/z" + MARKUP
    assert observed["orders"] == [[markup_name, "/b", "/a", ""], [markup_name, "/a", "/b", ""],
                                  ["", "/b", "/a", markup_name], ["/a", "/b", markup_name, ""],
                                  ["/a", "/b", markup_name, ""]]


@run_on(HOST)
def test_page_is_small_private_and_replaces_only_another_page(host):
    """The page size depends on the rows shown, so long names are the worst case."""
    records = [make_sideband(MAP, start=BASE + i * MB, end=BASE + (i + 1) * MB, name=b"/%d" % i + b"&" * 3000)
               for i in range(200)]
    generator = random.Random(1)
    data = write_recording(host, records + [make_sample(
        time=time, addr=BASE + generator.randrange(generator.choice((4, 200)) * MB), period=generator.getrandbits(9),
        page_node=generator.randrange(2), latency=generator.getrandbits(16)) for time in range(1, 60000)])
    for _ in range(2):
        host.run_memhop("report", "--html", "page.html")
    status = (host.dir / "page.html").stat()
    assert 500_000 < status.st_size < 2_000_000 and status.st_mode & 0o777 == 0o600

    assert "is not a memhop HTML report" in host.run_memhop("report", "--html", "memhop.data", status=1).err
    host.run_memhop("report", "--html", "page.html", "missing.data", status=1)
    assert (host.dir / "memhop.data").read_bytes() == data and (host.dir / "page.html").stat().st_ino == status.st_ino
    assert not list(host.dir.glob("page.html.*"))
    write_recording(host, [])
    for name in ("memhop.data", SOURCE_ROOT / "selftests/data/v1-dram.memhop"):
        assert host.run_memhop("report", "--html", "-", str(name)).out.endswith("</html>\n")
