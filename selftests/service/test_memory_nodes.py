# SPDX-License-Identifier: GPL-2.0-only
"""The default events on a machine that has, or gets, a node without CPUs."""
import json

from lib.asserts import assert_near
from lib.ground_truth import HIGH_RATE, record_command
from lib.prometheus import SERVER_FUNCTIONS, Metrics
from lib.runner import GNR_ON_OLD_KERNEL, ICX, run_on

NODES = "/sys/devices/system/node"
# memmap= hides node 3, so that node 4 is the first without CPUs.
WITHOUT_CXL_AT_BOOT = f"{ICX} --topology sparse --append memmap=768M$2304M --model cxl-node=4"


@run_on(f"{GNR_ON_OLD_KERNEL} --topology cxl")
def test_default_events_count_a_cxl_node_if_the_kernel_lacks_load_latency(guest):
    assert "l3_miss events" in guest.run_shell("memhop doctor").out
    run = record_command(guest, HIGH_RATE, "load --cpu 0 --nodes 0,2 --loads 1e6")
    assert_near(run.get_remote_pct(), 50, 4)
    assert {sample["page_node"] for sample in run.select_region()} == {"0", "2"}


@run_on(WITHOUT_CXL_AT_BOOT)
def test_cxl_node_added_during_a_session_is_reported_or_counted(guest):
    """record, stat and the library continue and report the omission. serve restarts with other events."""
    memory = f"{NODES}/node4/memory32"
    result = guest.run_shell(f"""
        memhop record -q -o before.data -- true
        memhop record -q {HIGH_RATE} & wait_for_recording memhop.data
        echo offline >/sys/devices/system/memory/auto_online_blocks
        echo device_add pc-dimm,memdev=spare,node=4 >/dev/ttyS1; wait_until test -e {memory}
        memhop stat --only remote_pct -- sh -c 'echo online_movable >{memory}/state'
        kill -INT $!; wait $!""")
    assert "node 4 was added" in result.err and "node 4 has no CPUs" in result.err, result
    assert "do not count CXL" in guest.run_memhop("report").out
    assert "do not count CXL" in guest.run_memhop("report", "--by", "node", "--format", "csv").err
    assert "CXL" not in guest.run_memhop("report", "before.data").out

    library_output = guest.run_shell(f"""
        echo offline >{memory}/state
        api-client --live </dev/null | tail -n 1
        {{ wait_for_recording client.json; echo online_movable >{memory}/state; }} | api-client --live >client.json
        tail -n 1 client.json""").out
    assert [json.loads(line)["flawed"] for line in library_output.splitlines()] == [0, 1]

    guest.run_shell(f"""{SERVER_FUNCTIONS}
        echo offline >{memory}/state
        start_server {HIGH_RATE}; scrape_metrics first
        echo online_movable >{memory}/state
        wait_until eval 'scrape_metrics page && grep -q events=.latency page'
        load --cpu 0 --nodes 0,4 --mb 16 --loads 2e6; sleep 1; scrape_metrics page; kill $server; wait $server""")
    assert Metrics(guest.dir / "first").get_label_values("info", "events") == {"dram"}
    local, cxl = (Metrics(guest.dir / "page").sum_series("tagged_loads_total", cpu_node="0", page_node=node)
                  for node in "04")
    assert_near(cxl / (local + cxl), 0.5, 0.06)
