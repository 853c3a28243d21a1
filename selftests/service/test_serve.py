# SPDX-License-Identifier: GPL-2.0-only
"""memhop serve: its metrics, and the programs that consume them."""
import json
import re

from lib.asserts import assert_counters_free, assert_error_line, assert_near, check_bound
from lib.ground_truth import HIGH_RATE, Recording, Truth
from lib.machine import SOURCE_ROOT
from lib.prometheus import SERVER_FUNCTIONS, Metrics, fetch_prometheus_program, run_promtool
from lib.runner import BOTH_KERNELS, HOST, IVB, SKX, run_on, with_virtual_time

SERVE_DIRECTORY = SOURCE_ROOT / "user/serve"
# Succeeds once the workload's series are equal in two consecutive scrapes.
SCRAPE_IF_STABLE = """scrape_if_stable() { scrape_metrics $1; mv $1 before; sleep 0.5; scrape_metrics $1
                      [[ $(grep process=.load $1) == "$(grep process=.load before)" ]]; }"""


def run_server_script(guest, script, status=0):
    return guest.run_shell(f"{SERVER_FUNCTIONS}\n{SCRAPE_IF_STABLE}\n{script}", status)


def assert_series_sum_to_total(page):
    """The tolerance covers new series, which are 0 in their first scrape."""
    total_loads = page.sum_series("dram_loads_total")
    for family in "cgroup_dram_loads_total", "process_dram_loads_total":
        assert 0.98 * total_loads < page.sum_series(family) <= total_loads


@run_on(*BOTH_KERNELS)
def test_metrics_match_ground_truth(guest):
    run_server_script(guest, f"""
        start_server {HIGH_RATE}; scrape_metrics first
        mkdir -p /sys/fs/cgroup/db/main
        truth truth bash -c '(echo $BASHPID >/sys/fs/cgroup/db/main/cgroup.procs; exec load --cpu 0 --nodes 0,1)
                             load --cpu 1 --nodes 0 --slot 1 --loads 1e6 --name loader'
        sleep 0.5; scrape_metrics new; wait_until scrape_if_stable last; kill $server; wait $server""")
    assert Metrics(guest.dir / "new").sum_series("process_dram_loads_total", process="loader") == 0
    first, last, truth = Metrics(guest.dir / "first"), Metrics(guest.dir / "last"), Truth(guest)
    assert first.get_label_values("dram_loads_total", "page_node") == {"0", "1", "unknown"}
    for cpu, node in ("0", "0"), ("0", "1"), ("1", "0"):
        expected = sum(int(page["local_dram"]) + int(page["remote_dram"]) for page in truth.pages
                       if (page["cpu"], page["node"]) == (cpu, node))
        values = [page.sum_series("dram_loads_total", cpu_node=cpu, page_node=node) for page in (first, last)]
        assert_near((values[1] - values[0]) / expected, 1, 0.15)
    for memory, expected in zip(("local", "remote"), truth.count_dram_loads(0)):
        assert_near(last.sum_series("cgroup_dram_loads_total", cgroup="/db/main", memory=memory) / expected, 1, 0.15)
        assert_near(last.sum_series("process_dram_loads_total", process="load", memory=memory) / expected, 1, 0.15)
    loader_loads = last.sum_series("process_dram_loads_total", process="loader", memory="remote")
    assert_near(loader_loads / truth.count_dram_loads(1)[1], 1, 0.15)
    assert_series_sum_to_total(last)
    assert_near(last.sum_series("records_total", fate="delivered") * 500 / last.sum_series("dram_loads_total"), 1, 0.01)
    assert [last.sum_series(name) for name in ("fixed_period", "budget_ratio", "readers", "cpus")] == [500, 1, 1, 2]
    assert last.sum_series("sampling_cost_seconds_total") > 0 < last.sum_series("serve_cpu_seconds_total")
    assert not re.search(r"0x|\d{12}|[0-9a-f]{10}", re.sub(r"\.\d+", "", last.text))
    assert_counters_free(guest)


@run_on(IVB)
def test_latency_samples_are_not_exported_as_load_estimates(guest):
    run_server_script(guest, """
        start_server --period 50 --budget 100; load --cpu 0 --nodes 1 --loads 6e5; load --cpu 0 --nodes 0 --loads 2e5
        sleep 0.5; wait_until scrape_if_stable page
        kill $server; wait $server""")
    page = Metrics(guest.dir / "page")
    assert "dram_loads" not in page.text and page.get_label_values("info", "events") == {"latency"}
    local, remote = (page.sum_series("process_tagged_loads_total", process="load", memory=memory)
                     for memory in ("local", "remote"))
    assert_near(remote / (local + remote), 0.75, 0.06)


@run_on(SKX)
def test_labels_are_bounded_and_escaped(guest):
    run_server_script(guest, rf"""
        start_server {HIGH_RATE} --top-processes 3 --top-cgroups 2
        for i in 1 2 3 4 5; do
            mkdir -p /sys/fs/cgroup/small$i
            (echo $BASHPID >/sys/fs/cgroup/small$i/cgroup.procs; exec load --loads 1e5 --name load$i)
        done
        sleep 1; scrape_metrics first
        unusual=/sys/fs/cgroup/$'a"}} 1\\\xff\e'
        for attempt in 1 2; do
            mkdir "$unusual"; (echo $BASHPID >"$unusual/cgroup.procs"; exec load --name $'load"\n\\é\xff')
            sleep 0.5; wait_until scrape_if_stable last; rmdir "$unusual"
        done""")
    first, last = Metrics(guest.dir / "first"), Metrics(guest.dir / "last")
    for page in first, last:
        assert len(page.get_label_values("process_dram_loads_total", "process") - {"(other processes)"}) == 3
        assert len(page.get_label_values("cgroup_dram_loads_total", "cgroup") - {"(other cgroups)"}) == 2
    # The new process has replaced an exported one, and a recreated cgroup continues its series.
    process = last.sum_series("process_dram_loads_total", process=r'load"\x0a\é\xff')
    assert_near(last.sum_series("cgroup_dram_loads_total", cgroup=r'/a"} 1\\xff\x1b') / process, 1, 0.15)
    last_values = {(name, str(labels)): value for name, labels, value in last.series}
    assert all(last_values.get((name, str(labels)), value) >= value
               for name, labels, value in first.series if name.endswith("_total"))


@run_on(with_virtual_time(SKX))
def test_memory_use_is_constant_under_process_churn(guest):
    out = run_server_script(guest, """
        start_server --period 50 --budget 100
        for processes in 80 200; do
            mkdir /sys/fs/cgroup/churn; (echo $BASHPID >/sys/fs/cgroup/churn/cgroup.procs; exec churn $processes)
            scrape_metrics page; rmdir /sys/fs/cgroup/churn
            awk '/RssAnon/ { print $2 }' /proc/$server/status; ls /proc/$server/fd | wc -l
        done""").out
    warm_kb, warm_files, late_kb, late_files = map(int, out.split())
    page = Metrics(guest.dir / "page")
    assert page.sum_series("records_total", fate="delivered") > 3 * 28000 and len(page.series) < 130
    # Retaining the 20,000 additional tasks would take over a megabyte.
    check_bound("resident set", late_kb - warm_kb < 500, out)
    assert late_files <= warm_files + 1, out


@run_on(SKX)
def test_top_and_record_share_the_session(guest):
    result = run_server_script(guest, """
        start_server --rate 3000 --top-processes 0
        load --cpu 1 --nodes 0 --slot 1 --seconds 100 &
        memhop record -- load --cpu 0 --nodes 1 --seconds 2
        memhop top --batch -d 2 >top.txt
        expect_failure memhop record -e latency -o rejected.data 2>rejected.txt
        scrape_metrics page; scrape_metrics page; echo $server >pid; kill $server; wait $server""")
    run = Recording(guest, result)
    assert "at its rate and budget" in result.err
    assert run.select_region(0) and not run.select_region(1) and run.get_count("filtered")
    assert re.search(r"\bload\b", (guest.dir / "top.txt").read_text())
    server_pid = (guest.dir / "pid").read_text().strip()
    owner_message = f"taken by pid {server_pid} (memhop serve --rate 3000 --top-processes 0)"
    assert owner_message in (guest.dir / "rejected.txt").read_text()
    page = Metrics(guest.dir / "page")
    assert_series_sum_to_total(page)
    assert page.sum_series("target_rate_hertz") == 3000 and not page.sum_series("records_total", fate="filtered")


@run_on(SKX)
def test_http_listens_on_loopback_and_slow_clients_do_not_block_it(guest):
    result = run_server_script(guest, r"""
        start_server
        awk '$4 == "0A" { print $2 }' /proc/net/tcp*
        send_request() { exec 3<>/dev/tcp/127.0.0.1/9724; printf "$1\r\n\r\n" >&3; head -n 1 <&3 | cut -d ' ' -f 2; }
        for i in {1..300}; do exec {idle}<>/dev/tcp/127.0.0.1/9724; printf 'GET /met' >&$idle; done
        send_request 'GET /metrics?x=1 HTTP/1.0'; send_request 'GET /<b> HTTP/1.0'
        send_request 'DELETE /metrics HTTP/1.0'
        expect_failure memhop serve
        kill $server; wait $server
        for address in ' 9725 ' LOCALHOST:9726; do memhop serve --listen "$address" 2>>errors & done
        wait_until fetch_url page 127.0.0.1:9725/metrics; wait_until fetch_url page localhost:9726/metrics""")
    assert result.out.split() == ["0100007F:25FC", "200", "404", "405"], result
    assert result.err == "memhop: cannot listen on 127.0.0.1, port 9724: Address already in use\n"


@run_on(SKX)
def test_http_listens_on_ipv6(guest):
    run_server_script(
        guest, "memhop serve --listen '[::1]:9727' & wait_until fetch_url page '[::1]:9727/metrics'; kill $!; wait $!")
    assert Metrics(guest.dir / "page").sum_series("info") == 1


@run_on(SKX)
def test_textfile_survives_enospc_and_is_removed_at_exit(guest):
    result = run_server_script(guest, """
        mkdir -p /run/text; mount -t tmpfs -o size=64k tmpfs /run/text; umask 077
        memhop serve --textfile /run/text/memhop.prom --interval 200ms 2>serve.log & server=$!
        wait_until test -e /run/text/memhop.prom; stat -c %a /run/text/memhop.prom; expect_failure scrape_metrics page
        wait_until eval 'cat /dev/zero >>/run/text/filler 2>/dev/null; test -s serve.log'
        cp /run/text/memhop.prom stale; sleep 1; rm /run/text/filler
        load --nodes 1 --loads 5e5; wait_until grep -q process=.load /run/text/memhop.prom
        rmmod memhop; wait $server || echo $?
        ls /run/text; umount /run/text; insmod "$MEMHOP_KO"; cat serve.log""")
    assert result.out.splitlines()[-4:] == [
        result.out.splitlines()[1], "3", "memhop: cannot write /run/text/memhop.prom: No space left on device",
        "memhop: the module was unloaded, which ended the session early"] and result.out.startswith("644\n"), result
    assert Metrics(guest.dir / "stale").sum_series("info") == 1
    assert_error_line(guest.run_shell("memhop serve --textfile /nowhere/memhop.prom", 1),
                      "cannot create /nowhere/memhop.prom")
    assert_error_line(guest.run_shell("memhop serve -e MEM_LOAD_L3_MISS_RETIRED.REMOTE_DRAM", 1),
                      "do not cover local and remote")
    assert_error_line(guest.run_shell("unshare --pid --fork --mount-proc memhop serve", 1), "host's pid namespace")


@run_on(SKX)
def test_missing_cgroup_is_a_failure_and_a_recreated_one_is_followed(guest):
    assert_error_line(guest.run_shell("memhop serve --cgroup /late", 1), "/late")
    run_server_script(guest, f"""
        group=/sys/fs/cgroup/late; mkdir $group
        start_server {HIGH_RATE} --cgroup /late --keep 10s --keep-dir /run/late
        wait_until eval 'grep -qs memhop /run/late/serve-2*'
        rmdir $group; sleep 3; mkdir $group
        get_newest() {{ printf '%s\\n' /run/late/serve-2*.memhop | tail -n 1; }}; newest=$(get_newest)
        (echo $BASHPID >$group/cgroup.procs; exec load --cpu 0 --nodes 1 --loads 1e6)
        wait_until eval '[[ $(get_newest) != $newest ]]'
        sleep 1; scrape_metrics page; wait_until scrape_if_stable page; kill $server; wait $server; rmdir $group""")
    page = Metrics(guest.dir / "page")
    assert_near(page.sum_series("cgroup_dram_loads_total", cgroup="/late", memory="remote"), 1e6, 2e5)
    assert page.sum_series("keep_failures_total") == 0, (guest.dir / "serve.log").read_text()


@run_on(SKX)
def test_names_are_not_exported_by_default_if_proc_hides_processes(guest):
    def list_exported_names(options):
        run_server_script(guest, f"""
            trap 'mount -o remount,hidepid=0 /proc' EXIT; mount -o remount,hidepid=2 /proc
            start_server {HIGH_RATE} {options}; load --cpu 0 --nodes 1 --loads 5e5
            sleep 1; scrape_metrics page; scrape_metrics page; kill $server; wait $server""")
        page = Metrics(guest.dir / "page")
        assert_series_sum_to_total(page)
        return {name for label in ("process", "cgroup")
                for name in page.get_label_values(f"{label}_dram_loads_total", label)}

    assert list_exported_names("") == {"(other processes)", "(other cgroups)"}
    assert list_exported_names("--top-processes 1") == {"load", "(other processes)", "(other cgroups)"}


def read_dashboard_queries():
    panels = json.loads((SERVE_DIRECTORY / "dashboard.json").read_text())["panels"]
    return [target["expr"].replace("$instance", ".+").replace("$__rate_interval", "5m")
            for panel in panels for target in panel["targets"]]


@run_on(SKX)
def test_prometheus_scrapes_metrics_and_answers_dashboard_queries(guest):
    """One service over HTTP, and another through node_exporter."""
    (guest.dir / "prometheus.yml").write_text(
        json.dumps({"global": {"scrape_interval": "3s", "evaluation_interval": "3s"},
                    "rule_files": [str(SERVE_DIRECTORY / "alerts.yml")],
                    "scrape_configs": [{"job_name": "memhop",
                                        "static_configs": [{"targets": ["127.0.0.1:9724", "127.0.0.1:9100"]}]}]}))
    queries = ["count(instance:memhop_remote:ratio5m > 0.6) == 2", *read_dashboard_queries()]
    (guest.dir / "queries").write_text("".join("".join(f"%{byte:02x}" for byte in query.encode()) + "\n"
                                               for query in queries))
    run_server_script(guest, f"""
        mkdir -p /run/exported; rm -f answer.*
        start_server; memhop serve --textfile /run/exported/memhop.prom --interval 1s &
        {fetch_prometheus_program("prometheus-node-exporter")} --web.listen-address 127.0.0.1:9100 2>/dev/null \\
            --collector.disable-defaults --collector.textfile --collector.textfile.directory /run/exported &
        {fetch_prometheus_program("prometheus")} --config.file prometheus.yml --storage.tsdb.path /run/tsdb \\
            --web.listen-address 127.0.0.1:9090 2>prometheus.log &
        run_query() {{ fetch_url $1 "127.0.0.1:9090/api/v1/query?query=$2" && grep -q '"value"' $1; }}
        load_and_query() {{ load --cpu 0 --nodes 1 --loads 1e6 >/dev/null; sleep 1; run_query "$@"; }}
        n=0; while read -r query; do
            run_query answer.$((++n)) $query || wait_until load_and_query answer.$n $query
        done <queries""")
    answers = [json.loads((guest.dir / f"answer.{n + 1}").read_text())["data"]["result"] for n in range(len(queries))]
    assert all(answers) and len(answers[1]) == 2
    assert max(answers[4], key=lambda series: float(series["value"][1]))["metric"] == {"process": "load"}


@run_on(HOST)
def test_each_alert_fires_for_its_own_fault(host):
    run_promtool("check", "rules", SERVE_DIRECTORY / "alerts.yml")
    run_promtool("test", "rules", SOURCE_ROOT / "selftests/service/alerts-test.yml")


@run_on(SKX)
def test_manual_and_rules_name_only_existing_metrics(guest):
    run_server_script(guest,
                      "start_server --keep 1m --keep-dir /run/named; scrape_metrics page; kill $server; wait $server")
    served = {f"memhop_{name}" for name, _, _ in Metrics(guest.dir / "page").series} | {"memhop_fixed_period"}
    served |= {name.replace("_dram_", "_tagged_") for name in served}

    def find_metric_names(path):
        return set(re.findall(r"(?<![:\w])memhop_\w+", path.read_text()))
    assert find_metric_names(SOURCE_ROOT / "docs/service.md") == served
    for name in "alerts.yml", "dashboard.json":
        assert find_metric_names(SERVE_DIRECTORY / name) <= served, name


@run_on(HOST)
def test_invalid_options_produce_one_error_line(host):
    for *arguments, cause in (
            ("--listen", ":9724", "127.0.0.1:9724 for this machine"), ("--listen", "::1", "brackets"),
            ("--listen", "http://localhost", "not an address"), ("--listen", "", "not an address"),
            ("--listen", "a:70000", "65535"), ("--textfile", "/etc/passwd", "ends in .prom"),
            ("--interval", "1s", "for --textfile"), ("--keep-size", "1G", "need --keep"), ("--keep", "200h", "a week"),
            ("--keep-size", "1k", "minimum is 1M"), ("--top-processes", "5000", "1000"), ("-p", "1", "unknown"),
            ("--", "true", "no arguments")):
        assert_error_line(host.run_memhop("serve", *arguments, status=2), cause)
    assert host.run_memhop("help", "serve").out == host.run_memhop("SERVE", "-h").out
