"""An open, an unopened and a leftover GPU, as each agent's back end has them."""

import json

import pytest

from harness.agents import documented
from harness.nvml import FIRST, GIB, SECOND, uuid
from harness.schedulers import Slurm
from harness.support import eventually, program, run, write

ROWS = [
    ("slurm/5", FIRST, "open"),
    ("slurm/5", SECOND, "unopened"),
    ("slurm/6", uuid(2), "leftover"),
]


@pytest.fixture
def jobs(build, host, nvml):
    slurm = Slurm(build, host)
    nvml.set_gpu_count(3)
    for job, gpus, index in ((5, "0,1", 0), (6, "2", 2)):
        slurm.hook("prolog", job, gpus)
        slurm.task(job, 100 + job)
        nvml.set_gpu(index, compute=[[100 + job, GIB]])
    slurm.hook("epilog", 6)


@pytest.mark.usefixtures("jobs")
def test_collectd(collectd, host, nvml):
    def latest(owner, gpu, field):
        instance = f"owner_gpu-account_physics--{owner.replace('/', '_')}-{gpu}"
        return [0, *collectd.stored(f"gputally-{instance}/{field}")][-1]

    collectd.start(f'HostRoot "{host.root}"\nIdentifierLabels "account"', env=nvml.environment())
    eventually(lambda: all(latest(owner, gpu, f"gauge-tenure_{word}") for owner, gpu, word in ROWS))
    eventually(lambda: latest("slurm/5", SECOND, "total_time_in_ms-unopened_seconds_total") > 500)


@pytest.mark.usefixtures("jobs")
def test_netdata(netdata, host, nvml):
    def latest(owner, gpu):
        return netdata.latest("owner_gpu_tenure", owner=owner, gpu=gpu, account="physics")

    netdata.start(f"--host-root {host.root}", env=nvml.environment())
    eventually(lambda: all(latest(*row).get(f"tenure_{word}") == 1 for *row, word in ROWS))


@pytest.mark.usefixtures("jobs")
def test_influxdb(gputally, influxdb, host, nvml):
    monitor = gputally.telegraf(*host.options, env=nvml.environment())

    def stored():
        influxdb.write(monitor.tick().text)
        where = """ "user" = 'user1' AND account = 'physics' AND "partition" = 'main' """
        rows = influxdb.select(f"SELECT * FROM gputally_owner_gpu WHERE {where}")
        words = [word for *_, word in ROWS]
        return {
            (one["owner"], one["gpu"], w) for one in rows for w in words if one.get(f"tenure_{w}")
        }

    eventually(lambda: stored() == set(ROWS))


def test_the_manuals_query_for_waste_by_team(folder):
    """Pod `a` has ended, and `b` has two series of labels."""
    wasted = 'gputally_owner_gpu_wasted_seconds_total{{namespace="ml",pod="{}",gpu="{}"}}'.format
    labels = 'kube_pod_labels{{namespace="ml",pod="{}",label_team="{}",instance="{}"}}'.format
    series = {
        wasted("a", 0): "0+3600x24",
        wasted("a", 1): "0+1800x24",
        wasted("b", 2): "0+900x24",
        labels("a", "vision", 0): "1x12",
        labels("b", "speech", 0): "1x24",
        labels("b", "speech", 1): "1x24",
    }
    (query,) = documented("docs/kubernetes.md", "promql")
    hours = {"vision": 36, "speech": 6}
    samples = [{"labels": f'{{label_team="{team}"}}', "value": hours[team]} for team in hours]
    test = {
        "interval": "1h",
        "input_series": [{"series": name, "values": series[name]} for name in series],
        "promql_expr_test": [{"expr": query, "eval_time": "24h", "exp_samples": samples}],
    }
    path = write(folder / "test.yaml", json.dumps({"tests": [test]}))
    result = run(program("promtool"), "test", "rules", path)
    assert result.returncode == 0, result.stdout + result.stderr
