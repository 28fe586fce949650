"""The alerts and the dashboard in examples/, and the queries in the manual."""

import json
import math
import os
import re
from functools import partial

import pytest
import yaml

from harness.agents import documented, example
from harness.history import Job, write_history
from harness.nvml import FIRST, GIB, SECOND
from harness.processes import release
from harness.support import PROJECT, eventually, program, run, write

pytestmark = pytest.mark.long

GPU_IS_LOST = 15


@pytest.fixture
def troubles(processes, nvml, idler, workload):
    """Brings about each thing that has an alert, in turn, and gives its name."""
    job = processes.start(workload, "spin", 3)
    os.sched_setaffinity(job.pid, [max(os.sched_getaffinity(0))])
    # On a busy GPU that it shared, the idler would be `unknown` for five minutes after its work.
    for index, pid in enumerate((job.pid, idler.pid)):
        nvml.set_gpu(index, compute=[[pid, GIB]], use=[{"pid": pid, "sm": 20}], recovery_action=0)

    def cause():
        nvml.set(xids=[[0, 31]])  # An application's fault, which raises nothing.
        nvml.set_gpu(1, use=[])
        yield "held_idle"
        release(job)
        yield "starved"
        processes.end(job)
        nvml.set(xids=[[0, 31], [0, 79]])
        yield "xid"
        nvml.set_gpu(0, recovery_action=1)
        yield "needs_reset"
        nvml.set_gpu(1, code=GPU_IS_LOST)
        yield "gpu_down"
        nvml.set(hang="*")
        yield "source_stalled"
        nvml.set(hang=None, codes={"samples": 4})
        yield "source_denied"
        nvml.set(crash="segv")
        yield "source_failed"

    return cause()


def test_netdata_raises_each_alert(netdata, nvml, troubles):
    # Minutes become seconds, and nothing else changes.
    templates = re.sub(r"-\d+m ", "-3s ", example("alerts/netdata-1.37.conf"))
    templates = templates.replace("every: 10s", "every: 1s").replace("> 1800", "> 2")
    write(netdata.folder / "etc/health.d/gputally.conf", templates)
    netdata.start("", env=nvml.environment())
    subjects = {
        "held_idle": ("owner_gpu_idle", {"owner": "root/idler"}, "WARNING"),
        "starved": ("owner_starvation", {"owner": "root/workload"}, "WARNING"),
        "xid": ("device_errors", {"gpu": FIRST}, "WARNING"),
        "needs_reset": ("device_state", {"gpu": FIRST}, "WARNING"),
        "gpu_down": ("device_state", {"gpu": SECOND}, "CRITICAL"),
    }
    for state in ("stalled", "denied", "failed"):
        subjects["source_" + state] = ("source_status", {"source": "nvml"}, "WARNING")
    alerts = {}
    for name, (context, labels, _) in subjects.items():
        (chart,) = eventually(
            lambda context=context, labels=labels: netdata.charts(context, **labels)
        )
        alerts[name] = ("gputally_" + name, chart["id"])
    eventually(lambda: netdata.api("alarm_count", status="CLEAR")[0] >= 10, timeout=40)
    for name in troubles:
        assert all(
            alerts[later] not in netdata.alerts() for later in list(alerts)[1:] if later != name
        )
        eventually(lambda name=name: netdata.alerts().get(alerts[name]) == subjects[name][2])
        assert all(
            label in netdata.alert_text(*alerts[name]) for label in subjects[name][1].values()
        )
        del alerts[name]
    assert "health configuration at line" not in netdata.log().lower()


def test_netdata_2_has_the_same_alerts_in_its_own_syntax():
    def settings(name):
        return re.findall(r"^ *(\w+): (.*)", example("alerts/" + name), re.MULTILINE)

    old, new = settings("netdata-1.37.conf"), settings("netdata.conf")
    assert [pair for pair in new if pair[0] != "summary"] == [
        (key, re.sub(r"\$(label:\w+)", r"${\1}", value)) for key, value in old
    ]
    summaries = [value for key, value in new if key == "summary"]
    assert len(summaries) == [key for key, _ in new].count("template")
    assert all(re.search(r"\$\{label:(owner|gpu|source)\}", summary) for summary in summaries)


def test_collectd_passes_each_threshold(collectd, nvml, troubles):
    collectd.more_settings = re.sub(r"Hits \d+", "Hits 2", example("alerts/collectd.conf"))
    collectd.more_settings = collectd.more_settings.replace("Max 1800", "Max 2")
    collectd.start("", env=nvml.environment())
    eventually(lambda: collectd.value(f"gputally-device-{FIRST}/derive-xids_total") == 0)
    subjects = {
        "held_idle": f"WARNING.*owner_gpu-root_idler-{SECOND}.*notable_idle_seconds",
        "starved": "WARNING.*owner-root_workload.*cpu_starved",
        "xid": f"WARNING.*device-{FIRST}.*gpu_fault_xids_total",
        "needs_reset": f"WARNING.*device-{FIRST}.*needs_reset",
        "gpu_down": f"FAILURE.*device-{SECOND}.* up,",
    }
    for state in ("stalled", "denied", "failed"):
        subjects["source_" + state] = "WARNING.*source-nvml.*status_" + state
    assert not any(re.search(pattern, collectd.log()) for pattern in subjects.values())
    for name in troubles:
        eventually(lambda name=name: re.search(subjects[name], collectd.log()))


@pytest.fixture
def misuse(folder):
    """A recording in which three owners are each the subject of the alert of their name."""
    jobs = [
        Job("unopened", gib=0, allocated_until=math.inf),
        Job("leftover", allocated_until=-1),
        Job("spinning", share=1, allocated_until=math.inf),
    ]
    path = folder / "misuse.jsonl"
    return write_history(path, jobs, 60_000, 100, watts=lambda now: 600 if now < 250 else 100)


def test_netdata_raises_the_alerts_on_tenure_and_spinning(netdata, misuse):
    templates = re.sub(r"-\d+m ", "-3s ", example("alerts/netdata-1.37.conf"))
    write(
        netdata.folder / "etc/health.d/gputally.conf", templates.replace("every: 10s", "every: 1s")
    )
    netdata.start(f"--replay {misuse}")
    expected = set()
    for name, context in (("unopened", "tenure"), ("leftover", "tenure"), ("spinning", "spinning")):
        (chart,) = eventually(partial(netdata.charts, "owner_gpu_" + context, owner=name))
        expected.add(("gputally_" + name, chart["id"]))
    names = {name for name, _ in expected}
    eventually(lambda: {one for one in netdata.alerts() if one[0] in names} == expected, timeout=60)


def test_collectd_passes_the_thresholds_on_tenure_and_spinning(collectd, misuse):
    collectd.more_settings = re.sub(r"Hits \d+", "Hits 2", example("alerts/collectd.conf"))
    collectd.start(f'Replay "{misuse}"')
    pattern = r"WARNING.*owner_gpu-(\w+)-A.*(tenure_\w+|spinning_seconds)"
    expected = {(name, "tenure_" + name) for name in ("unopened", "leftover")}
    expected.add(("spinning", "spinning_seconds"))
    eventually(lambda: set(re.findall(pattern, collectd.log())) == expected, timeout=60)


def test_the_prometheus_rules_pass_their_tests():
    result = run(program("promtool"), "test", "rules", PROJECT / "tests/agents/alerts_test.yaml")
    assert result.returncode == 0, result.stdout + result.stderr


def read_catalogue(page):
    """The labels of each series that Prometheus gets, by its name."""
    rows = [line.split(" | ") for line in page.splitlines() if line.startswith("| `")]
    labels = {
        cells[0].strip("| `"): set(re.findall(r"`(\w+)`", cells[2].split(";")[0]))
        for cells in rows
        if len(cells) == 3
    }
    return {
        f"gputally_{kind}_{name.strip('| `')}{ending}".replace("-", "_"): labels[kind]
        for name, kinds, form, *_ in (cells for cells in rows if len(cells) == 5)
        for kind in kinds.split(", ")
        for ending in ["_" + word for word in re.findall("`(.*?)`", form)] or [""]
    }


def dashboard_queries():
    panels = json.loads(example("grafana-dashboard.json"))["panels"]
    return [
        (target["expr"], target.get("legendFormat", ""))
        for panel in panels
        for target in panel["targets"]
    ]


def test_every_query_of_the_dashboard_parses(folder):
    rules = [
        {"record": f"panel{number}", "expr": query.replace("$__range", "1d")}
        for number, (query, _) in enumerate(dashboard_queries())
    ]
    write(folder / "rules.yaml", json.dumps({"groups": [{"name": "panels", "rules": rules}]}))
    result = run(program("promtool"), "check", "rules", folder / "rules.yaml")
    assert result.returncode == 0, result.stdout + result.stderr


def test_every_metric_and_label_that_they_name_is_in_the_catalogue(build):
    catalogue = read_catalogue(run(build / "bin/gputally", "metrics").stdout)
    (group,) = yaml.safe_load(example("alerts/prometheus.yaml"))["groups"]
    queries = [(rule["expr"], rule["annotations"]["summary"]) for rule in group["rules"]]
    queries += dashboard_queries() + [
        (query, "") for query in documented("docs/finding-waste.md", "promql")
    ]
    variables = json.loads(example("grafana-dashboard.json"))["templating"]["list"]
    queries += [(variable["query"], "") for variable in variables if variable["type"] == "query"]
    for query, caption in queries:
        labels = set(re.findall(r"(\w+)(?:=~|!=|=)\"", query))
        labels |= set(re.findall(r"\w+", " ".join(re.findall(r"(?:by|on) \((.*?)\)", query))))
        shown = set(re.findall(r"(?:\{\{|\$labels\.)(\w+)", caption))
        metrics = re.findall(r"gputally_\w+", query)
        assert metrics, query
        for metric in metrics:
            assert labels - {"host"} <= catalogue[metric], query
        # What follows `and on` only filters, and gives the result no label.
        for metric in re.findall(r"gputally_\w+", query.partition(" and on ")[0]):
            assert shown - {"host"} <= catalogue[metric], query

    fields = re.findall(r'Instance "(\w+)"', example("alerts/collectd.conf"))
    assert len(fields) == 11
    assert all(any(name.endswith("_" + field) for name in catalogue) for field in fields)
