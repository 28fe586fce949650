"""`active`, `idle` and `unknown` on NVIDIA GPUs. The unit tests have hours of the same."""

import time

import pytest

from harness.nvidia_host import holder, status
from harness.nvml import FIRST, GIB, MILLISECOND, microseconds, uuid

pytestmark = pytest.mark.long


def activities(monitor, jobs, reports=6):
    """The set of each job's activities over some reports, after the first two."""
    rows = [monitor.next() for _ in range(reports + 2)][2:]
    return [{now.one("process_gpu", pid=job.pid)["activity"] for now in rows} for job in jobs]


@pytest.mark.parametrize(
    "driver", [{}, {"clock": "boot"}, {"history": "empty_when_idle"}, {"history": "padded"}]
)
def test_one_short_request_resets_an_idle_time(start, nvml, processes, driver):
    job = processes.puppet(name="job")
    nvml.set(clock=driver.get("clock"))
    nvml.set_gpu(0, compute=[[job.pid, 4 * GIB]], history=driver.get("history"))
    monitor = start()
    row = monitor.row_when(
        "owner_gpu", lambda row: row.get("idle_seconds", 0) > 1, owner="root/job"
    )
    assert (row["activity"], row["utilization_percent"]) == ("idle", 0)
    assert monitor.log() == ""

    now = microseconds() + 100 * MILLISECOND
    nvml.set_gpu(0, use=[{"pid": job.pid, "sm": 90, "from": now, "until": now + 100 * MILLISECOND}])
    row = monitor.row_when("owner_gpu", lambda row: row["activity"] == "active", owner="root/job")
    assert row["idle_seconds"] == 0
    row = monitor.row_when("owner_gpu", lambda row: row["activity"] == "idle", owner="root/job")
    assert row["idle_seconds"] < row["idle_seconds_total"]


def test_a_slow_agent_misses_no_burst(gputally, nvml, processes):
    job = processes.puppet(name="job")
    nvml.set_gpu(0, compute=[[job.pid, GIB]])
    monitor = gputally.telegraf(env=nvml.environment())
    assert monitor.tick().one("owner_gpu", owner="root/job")["activity_idle"] == 1
    now = microseconds()
    nvml.set_gpu(0, use=[{"pid": job.pid, "sm": 90, "from": now, "until": now + 500_000}])
    time.sleep(14)  # The burst has left the driver's ring.
    row = monitor.tick().one("owner_gpu", owner="root/job")
    assert row["activity_active"] == 1
    assert 7 < row["idle_seconds"] < 14


@pytest.mark.parametrize(
    "work",
    [{"utilization": 4}, {"encoder": 80}, {"memory_activity": 30}, {"use": [{"pcie_sent": GIB}]}],
)
def test_work_that_nobody_is_named_for(start, nvml, processes, work):
    alone, first, second = jobs = [processes.puppet() for _ in range(3)]
    nvml.set_gpu(0, compute=[[alone.pid, GIB]], gpm=True, **work)
    nvml.set_gpu(1, compute=[[first.pid, GIB], [second.pid, GIB]], gpm=True, **work)
    assert activities(start(), jobs) == [{"active"}, {"unknown"}, {"unknown"}]


@pytest.mark.parametrize("refused", ["samples:old", "samples:new"])
def test_either_call_for_processes_is_enough(start, nvml, processes, refused):
    busy, idle = jobs = processes.puppet(), processes.puppet()
    nvml.set_gpu(0, compute=[[busy.pid, GIB], [idle.pid, GIB]], codes={refused: 3})
    nvml.set_gpu(0, utilization=100, named=[{"pid": busy.pid, "sm": 97}])
    assert activities(start(), jobs) == [{"active"}, {"idle"}]


@pytest.mark.parametrize(("code", "state"), [(3, "ok"), (4, "denied")])
def test_with_neither_call_only_a_quiet_gpu_is_idle(start, nvml, processes, code, state):
    jobs = processes.puppet(), processes.puppet()
    nvml.set_gpu(0, compute=[[job.pid, GIB] for job in jobs], codes={"samples": code})
    monitor = start()
    assert activities(monitor, jobs) == [{"idle"}] * 2
    nvml.set_gpu(0, utilization=60)
    assert activities(monitor, jobs) == [{"unknown"}] * 2
    source = monitor.next().one("source", source="nvml")
    assert (source["status"], "each process's use" in source["reason"]) == (state, True)


def test_silence_with_no_figure_for_the_device_is_unknown(start, nvml, processes):
    job = processes.puppet()
    calls = dict.fromkeys(("history", "utilization", "encoder", "decoder"), 3)
    nvml.set_gpu(0, compute=[[job.pid, GIB]], codes=calls)
    monitor = start()
    assert activities(monitor, [job]) == [{"unknown"}]
    assert "own use" in monitor.next().one("source", source="nvml")["reason"]


def test_mps_clients_are_idle_only_on_a_quiet_gpu(start, nvml, processes):
    server, client = jobs = processes.puppet(), processes.puppet()
    nvml.set_gpu(0, compute=[[server.pid, GIB]], mps=[[client.pid, 4 * GIB]])
    monitor = start()
    assert activities(monitor, jobs) == [{"idle"}, {"idle"}]
    nvml.set_gpu(0, use=[{"pid": client.pid, "sm": 100}])
    assert activities(monitor, jobs) == [{"active"}, {"unknown"}]


@pytest.mark.parametrize("gpm", [True, False])
def test_mig_instances_are_measured_by_gpm(start, nvml, processes, gpm):
    busy, idle = jobs = processes.puppet(), processes.puppet()
    load = {"pid": busy.pid, "sm": 70, "sm_active": 35}
    instances = [{"compute": [[busy.pid, GIB]], "use": [load], "slices": 4}]
    nvml.set_gpu(0, gpm=gpm, mig=[*instances, {"compute": [[idle.pid, 4 * GIB]], "slices": 3}])
    monitor = start()
    assert activities(monitor, jobs) == ([{"active"}, {"idle"}] if gpm else [{"unknown"}] * 2)
    report = monitor.next()
    assert report.one("process_gpu", pid=idle.pid)["memory_dedicated_bytes"] == 4 * GIB
    if not gpm:
        assert "MIG" in report.one("source", source="nvml")["reason"]
        return
    row = report.one("process_gpu", pid=busy.pid)
    assert (row["utilization_percent"], row["sm_active_percent"]) == pytest.approx((70, 35))
    assert report.one("device", gpu=FIRST)["utilization_percent"] == pytest.approx(40)


@pytest.mark.parametrize(
    "fault", [{"hang": "samples"}, {"codes": {"compute": 999}}, {"codes": {"history:gpu": 999}}]
)
def test_a_late_or_failed_call_costs_no_idle_time(start, nvml, processes, fault):
    job = processes.puppet(name="job")
    nvml.set_gpu(0, compute=[[job.pid, GIB]])
    monitor = start()
    monitor.row_when("owner_gpu", lambda row: row["idle_seconds"] > 1, owner="root/job")
    nvml.set(**fault)
    monitor.row_when("owner_gpu", lambda row: "idle_seconds" not in row, owner="root/job")
    nvml.set(**dict.fromkeys(fault))
    monitor.row_when("owner_gpu", lambda row: "idle_seconds" in row, owner="root/job")
    row = [monitor.next() for _ in range(3)][-1].one("owner_gpu", owner="root/job")
    assert row["idle_seconds"] == pytest.approx(row["held_seconds_total"], abs=0.5)


def test_a_health_check_that_opens_a_quiet_gpu_costs_no_idle_time(start, nvml, processes, cgroup):
    service = cgroup.child("llm.service")
    job = processes.puppet(cgroup=service)
    nvml.set_gpu(0, compute=[[job.pid, GIB]])
    monitor = start("--device", "/dev/full")
    for _ in range(4):
        check = processes.puppet(cgroup=service)
        check.run(f"ioctls({check.open('/dev/full')}, 5)")
        check.end()
        row = monitor.fresh().one("owner_gpu", owner="llm.service", gpu=FIRST)
        assert row["idle_seconds"] == pytest.approx(row["held_seconds_total"], abs=0.5)


def test_a_slow_driver_on_eight_gpus_at_any_interval(start, nvml, processes, folder):
    """The three run at once, and each one's calls queue behind one lock."""
    idler = holder(processes, folder)
    nvml.set_gpu_count(8, compute=[[idler.pid, GIB]], celsius=40, gpm=True)
    nvml.set(delay_ms=40, one_lock=True)
    intervals = (2, 10, 60)
    monitors = [start("--bpf", "off", interval=interval, wait=False) for interval in intervals]
    for monitor, interval in zip(monitors, intervals, strict=True):
        for _ in range(60 // interval):
            report = monitor.next(timeout=120)
            assert status(report) == "ok"
            for gpu in map(uuid, range(8)):
                assert {"utilization_percent", "temperature_celsius"} <= report.one(
                    "device", gpu=gpu
                ).keys()
        rows = report.all("process_gpu", pid=idler.pid)
        assert [row["idle_seconds"] for row in rows] == [pytest.approx(60, abs=15)] * 8
