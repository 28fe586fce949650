"""The plugin in the real Netdata, read back through its own API."""

import json
import re

import pytest

from harness.nvml import FIRST, GIB
from harness.support import eventually

pytestmark = pytest.mark.long


def test_values_come_back(netdata, nvml, idler):
    netdata.start("", env=nvml.environment())
    holding = {"owner": "root/idler", "gpu": FIRST}
    first = eventually(lambda: netdata.latest("owner_gpu_idle", **holding))["idle_seconds"]
    eventually(
        lambda: netdata.latest("owner_gpu_idle", **holding).get("idle_seconds", 0) > first + 1.5
    )
    eventually(
        lambda: (
            netdata.latest("owner_gpu_gpu_memory", **holding)
            == dict.fromkeys(
                ("memory_dedicated_bytes", "memory_peak_bytes"), pytest.approx(4 * GIB)
            )
        )
    )
    eventually(lambda: netdata.latest("owner_gpu_activity", **holding).get("activity_idle") == 1)
    whole = pytest.approx(1, abs=0.1)
    eventually(
        lambda: netdata.latest("owner_gpu_time", **holding).get("idle_seconds_total") == whole
    )
    eventually(lambda: netdata.latest("device_power", gpu=FIRST) == {"power_watts": 312.5})
    eventually(lambda: netdata.latest("process_tasks", pid=str(idler.pid)) == {"threads": 3})

    idler.process.kill()
    nvml.set_gpu(0, compute=[])
    eventually(lambda: not netdata.charts("owner_gpu_idle", **holding))
    assert not re.search(r"ERROR.*PLUGINSD\[gputally\]", netdata.log())


def test_only_chosen_fields_are_charted_and_this_version_gets_names_in_titles(netdata):
    netdata.start(
        "--metrics source.*,!*.duration_seconds,!*.dropped_total,!*.*coverage,!*.status_failed"
    )
    charts = netdata.api("charts")["charts"].values()
    contexts = {chart["context"] for chart in charts if chart["plugin"] == "gputally.plugin"}
    assert contexts == {"gputally.source_status"}
    (chart,) = eventually(lambda: netdata.charts("source_status", source="bpf"))
    assert chart["title"].startswith("Source status: bpf")
    assert {"status_ok", "status_failed"} & chart["dimensions"].keys() == {"status_ok"}


def test_any_name_is_shown_and_new_charts_appear_as_its_own_user(netdata, hostile, device):
    netdata.start(f"--device {device}", user="netdata")
    started = netdata.plugin_pid()
    jobs = hostile()
    eventually(lambda: len(netdata.charts("owner_gpu_activity", gpu=device)) == len(jobs))
    for job in jobs:
        eventually(
            lambda job=job: netdata.latest("process_tasks", pid=str(job.pid)) == {"threads": 1}
        )
    names = {chart["chart_labels"]["comm"] for chart in netdata.charts("process_tasks")}
    assert {"back_", "a/b", "a_b", "\u884c\u5217"} <= names

    # A syscall that is new to a chart is a dimension that must be declared first.
    eventually(
        lambda: (
            jobs[0].run("os.getppid()")
            and netdata.latest("process_syscall_calls", pid=str(jobs[0].pid))
        )
    )
    eventually(
        lambda: (
            jobs[0].run("os.getpgrp()")
            and "getpgrp" in netdata.latest("process_syscall_calls", pid=str(jobs[0].pid))
        )
    )
    eventually(lambda: netdata.latest("source_status", source="bpf").get("status_ok") == 1)
    assert netdata.plugin_pid() == started


def test_with_nothing_to_report_it_still_speaks_and_ends_when_netdata_does(build, processes, host):
    ignore_sigpipe = ["sh", "-c", 'trap "" PIPE; exec "$@"', "sh"]
    plugin = processes.start(*ignore_sigpipe, build / "bin/gputally.plugin", 0.1, *host.options)
    for _ in range(3):
        while (line := plugin.stdout.readline()) != "\n":
            assert line
    plugin.stdout.close()
    assert plugin.wait(10) == 0


def test_the_function_gives_the_table_of_holders(build, processes, netdata, nvml, idler):
    netdata.start("", env=nvml.environment())
    assert "gputally-holders" in eventually(lambda: netdata.api("info").get("functions"))

    # This Netdata calls functions only for its cloud, so the calls are written here.
    plugin = processes.start(build / "bin/gputally.plugin", 0.1, env=nvml.environment())
    assert plugin.stdout.readline().startswith('FUNCTION GLOBAL "gputally-holders" ')

    def call(line):
        print(line, file=plugin.stdin, flush=True)
        begin = next(one for one in plugin.stdout if one.startswith("FUNCTION_RESULT_BEGIN"))
        body = json.loads("".join(iter(plugin.stdout.readline, "FUNCTION_RESULT_END\n")))
        assert begin.split()[1:4] == [line.split()[1], str(body["status"]), "application/json"]
        return body

    table = call('FUNCTION a-1 10 "gputally-holders"')
    assert [column["index"] for column in table["columns"].values()] == list(range(20))
    assert [column["unique_key"] for column in table["columns"].values()].count(True) == 1
    rows = [dict(zip(table["columns"], row, strict=True)) for row in table["data"]]
    (row,) = (row for row in rows if row["owner"] == "root/idler")
    assert (row["gpu"], row["activity"], row["memory_dedicated_bytes"]) == (FIRST, "idle", 4 * GIB)
    assert (row["idle_seconds"] > 0, row["namespace"]) == (True, None)
    assert row["tenure"] == "open"
    assert row["limited_by"] in ("unknown", "waiting")

    about = call('FUNCTION a-2 10 "gputally-holders info" "0x13" "source"')
    assert {"type", "has_history", "accepted_params", "required_params", "v"} <= about.keys()
    assert "data" not in about
    assert call('FUNCTION a-3 10 "processes"')["status"] == 404
    assert call('FUNCTION_PAYLOAD a-4 10 "gputally-holders"\nQUIT\nFUNCTION_PAYLOAD_END')["data"]
    assert call('FUNCTION a-5 10 "gputally-holders"')["data"]
    print("QUIT", end="", file=plugin.stdin, flush=True)
    plugin.stdout.read()
    assert plugin.wait(10) == 0
