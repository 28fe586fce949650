"""`gputally telegraf`, driven as Telegraf's execd input drives it, and read back from InfluxDB."""

import os
import queue
import shutil
import subprocess
import time

import pytest

from harness.agents import documented, example
from harness.nvml import FIRST, GIB
from harness.support import GPU, RECORDING, eventually, run, write


def test_influxdb_returns_the_same_values(gputally, influxdb, nvml, idler, hostile, device):
    jobs = hostile()
    fd = idler.open(GPU)
    options = ("--device", GPU, "--device", device, "--process-engines", "--runqueue-histogram")
    monitor = gputally.telegraf(*options, env=nvml.environment())
    monitor.tick()
    idler.run(f"ioctls({fd}, 42)")
    nvml.set(xids=[[0, 31]])
    time.sleep(1)
    for _ in range(2):
        monitor.tick()
    for report in monitor.history:
        assert not set(report.text) & set("\t\r")  # InfluxDB takes these, and Telegraf does not.
        influxdb.write(report.text)

    rows = [row for report in monitor.history for row in report]
    for kind in {row["kind"] for row in rows}:
        stored = influxdb.select(f"SELECT * FROM gputally_{kind}")
        stored = [{"kind": kind, "unix_ms": row.pop("time")} | row for row in stored]
        sent = [row for row in rows if row["kind"] == kind]
        assert len(stored) == len(sent)
        assert [row for row in sent if row not in stored] == []

    (idle,) = influxdb.select(
        "SELECT last(idle_seconds) AS idle, last(memory_dedicated_bytes) AS bytes "
        f"FROM gputally_owner_gpu WHERE owner = 'root/idler' AND gpu = '{FIRST}'"
    )
    assert idle["idle"] > 1
    assert idle["bytes"] == 4 * GIB
    assert report.one("owner", owner="root/idler")["ioctls_total"] == 42
    names = [report.one("process", pid=str(job.pid))["comm"] for job in jobs]
    assert {"back?", 'it\'s "x"', "a,b=c d", "cut-in-two-ab??", "\u884c\u5217", " "} < set(names)


def test_the_manuals_queries_give_wasted_hours_from_a_replay(build, influxdb):
    command = (build / "bin/gputally", "telegraf", "--signal", "none", "--interval", 0.01)
    with subprocess.Popen(
        [*map(str, command), "--replay", RECORDING],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as replay:
        lines = replay.stdout.read()
    assert replay.returncode == 0
    influxdb.write(lines)
    rows = influxdb.select("SELECT * FROM gputally_owner_gpu WHERE activity_idle = 1")
    for query, label in zip(
        documented("docs/finding-waste.md", "sql"), ("namespace", "user"), strict=True
    ):
        value = next(row[label] for row in rows if label in row)
        totals = {}
        for row in influxdb.select("SELECT * FROM gputally_owner_gpu"):
            if row.get(label) == value:
                totals.setdefault(row["owner"], []).append(row["wasted_seconds_total"])
        assert {len(series) for series in totals.values()} == {3}
        wasted = sum(series[-1] - series[0] for series in totals.values())
        assert wasted > 0
        query = query.replace("time > now() - 1d", f"time > 0 AND \"{label}\" = '{value}'")
        (hours,) = influxdb.select(query)
        assert hours["wasted_hours"] * 3600 == pytest.approx(wasted)


def test_only_chosen_fields_reach_influxdb(build, influxdb):
    command = (build / "bin/gputally", "telegraf", "--replay", RECORDING)
    influxdb.write(run(*command, "--metrics", "*.memory_d*,!process*.*", input="\n").stdout)
    names = [row["name"] for row in influxdb.select("SHOW MEASUREMENTS")]
    assert names == ["gputally_device", "gputally_owner_gpu"]
    fields = {row["fieldKey"] for row in influxdb.select("SHOW FIELD KEYS")}
    assert fields == {"memory_dedicated_bytes"}


def test_one_whole_report_for_each_newline_and_exit_at_the_end_of_input(gputally):
    monitor = gputally.telegraf()
    monitor.tick()
    with pytest.raises(queue.Empty):
        monitor.next(timeout=2.5)
    os.write(monitor.process.stdin.fileno(), b"\n\n\n\n")
    monitor.process.stdin.close()
    assert monitor.process.wait(10) == 0
    monitor.next()
    with pytest.raises(AssertionError, match="has ended"):
        monitor.next()
    assert monitor.log() == ""


def test_without_a_signal_it_keeps_its_own_time(gputally):
    monitor = gputally.telegraf("--signal", "none", "--interval", 0.1)
    assert len({monitor.next()[0]["unix_ms"] for _ in range(3)}) == 3
    monitor.process.stdin.close()
    assert monitor.process.wait(10) == 0


def test_the_examples_command_serves_execd(build):
    tomllib = pytest.importorskip("tomllib")
    (execd,) = tomllib.loads(example("telegraf.conf"))["inputs"]["execd"]
    assert (execd["signal"], execd["data_format"]) == ("STDIN", "influx")
    command = [build / "bin/gputally", *execd["command"][1:]]
    assert "gputally_source,source=bpf " in subprocess.check_output(
        command, input="\n", text=True, timeout=30
    )


@pytest.mark.skipif(not shutil.which("telegraf"), reason="telegraf is not on PATH")
def test_the_real_telegraf(build, processes, folder, hostile, device):
    jobs = hostile()
    inputs = example("telegraf.conf").replace('["gputally"', f'["{build}/bin/gputally"')
    inputs = inputs.replace('"telegraf"]', f'"telegraf", "--device", "{device}"]')
    output = write(folder / "output", "")
    rest = (
        f'[agent]\ninterval = "1s"\nflush_interval = "1s"\n[[outputs.file]]\nfiles = ["{output}"]\n'
    )
    processes.start("telegraf", "--config", write(folder / "telegraf.conf", rest + inputs))
    eventually(lambda: all(f"pid={job.pid}" in output.read_text() for job in jobs))
