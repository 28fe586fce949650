"""A busy, an idle and a bursty holder, as each agent's back end has them, and after a crash."""

import time

import pytest

from harness.nvml import FIRST, GIB, SECOND, SECONDS, uuid
from harness.support import eventually

pytestmark = pytest.mark.long

THIRD = uuid(2)
CRASHES = ["segv", "abort", "exit", "leak"]


@pytest.fixture
def holders(processes, nvml):
    """Each has a GPU of its own. The last works for 100 ms in every 3 s."""
    nvml.set_gpu_count(3)
    loads = {
        "busy": {"sm": 90},
        "idle": None,
        "bursty": {"sm": 100, "period": 3 * SECONDS, "burst": SECONDS // 10},
    }
    for index, (name, load) in enumerate(loads.items()):
        job = processes.puppet(name=name)
        nvml.set_gpu(
            index, compute=[[job.pid, 4 * GIB]], use=[load | {"pid": job.pid}] if load else []
        )


def check(use, idle):
    """`use` has the busy holder's utilizations, and `idle` each holder's idle times."""
    assert use[-1] == pytest.approx(90, abs=1)
    assert max(idle["busy"]) == 0
    assert idle["idle"] == sorted(idle["idle"])
    assert idle["idle"][-1] > 6
    assert 0 < max(idle["bursty"]) < 4


def crash_and_recover(nvml, has_figures, agent):
    for crash in CRASHES:
        (child,) = eventually(nvml.users)
        nvml.set(crash=crash, crash_in="memory", leak_bytes=64 << 20)
        eventually(lambda child=child: child not in nvml.users(), timeout=30)
        nvml.set(crash=None)
        # A figure that only a new child can have read.
        nvml.set_gpu(0, used=(10 + CRASHES.index(crash)) * GIB)
        eventually(lambda: has_figures(nvml.gpus[0]["used"]), timeout=30)
        assert agent.poll() is None


@pytest.mark.usefixtures("holders")
def test_collectd(collectd, nvml):
    def stored(name, gpu, field):
        return collectd.stored(f"gputally-owner_gpu-root_{name}-{gpu}/{field}")

    collectd.start("", env=nvml.environment())
    eventually(lambda: max(stored("idle", SECOND, "duration-idle_seconds"), default=0) > 6)
    gpus = {"busy": FIRST, "idle": SECOND, "bursty": THIRD}
    idle = {name: stored(name, gpu, "duration-idle_seconds") for name, gpu in gpus.items()}
    check(stored("busy", FIRST, "percent-utilization_percent"), idle)
    memory = f"gputally-device-{FIRST}/bytes-memory_dedicated_bytes"
    crash_and_recover(nvml, lambda used: collectd.stored(memory)[-1] == used, collectd.process)


@pytest.mark.usefixtures("holders")
def test_netdata(netdata, nvml):
    def stored(name, context, field):
        charts = netdata.charts("owner_gpu_" + context, owner="root/" + name)
        table = charts and netdata.api("data", chart=charts[0]["id"], after=-30, dimensions=field)
        return (
            [point[1] for point in reversed(table["data"]) if point[1] is not None] if table else []
        )

    def memory():
        return netdata.latest("device_gpu_memory", gpu=FIRST).get("memory_dedicated_bytes")

    netdata.start("", env=nvml.environment())
    eventually(lambda: max(stored("idle", "idle", "idle_seconds"), default=0) > 6)
    idle = {name: stored(name, "idle", "idle_seconds") for name in ("busy", "idle", "bursty")}
    check(stored("busy", "utilization", "utilization_percent"), idle)
    plugin = netdata.plugin_pid()
    crash_and_recover(nvml, lambda used: memory() == pytest.approx(used, rel=1e-4), netdata.process)
    assert netdata.plugin_pid() == plugin


@pytest.mark.usefixtures("holders")
def test_influxdb(gputally, influxdb, nvml):
    def stored(name, field):
        query = f"SELECT {field} FROM gputally_owner_gpu WHERE owner = 'root/{name}'"
        return [row[field] for row in influxdb.select(query)]

    monitor = gputally.telegraf(env=nvml.environment())
    for _ in range(15):
        influxdb.write(monitor.tick().text)
        time.sleep(0.5)
    idle = {name: stored(name, "idle_seconds") for name in ("busy", "idle", "bursty")}
    check(stored("busy", "utilization_percent"), idle)
