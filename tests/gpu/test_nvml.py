"""NVIDIA GPUs, through a stand-in for NVML that the unmodified program loads."""

import json
import os
import subprocess
import time

import pytest

from harness.nvidia_host import describe_in_proc, holder, status
from harness.nvml import FIRST, GIB, SECOND
from harness.processes import release
from harness.support import MODES


@pytest.mark.parametrize("age", ["current", "old"])
def test_device_figures(start, nvml, age):
    nvml.set_gpu(0, utilization=73, encoder=20, celsius=61, milliwatts=312500, limit=700000)
    nvml.set_gpu(0, millijoules=9_000_500, core_mhz=1980, memory_mhz=2619, reasons=0x45)
    nvml.set_gpu(0, corrected=3, uncorrected=0)
    monitor = start(age=age)
    report = monitor.until(lambda now: now.one("device", gpu=SECOND)["idle_seconds"] > 0 and now)
    expected = {"vendor": "nvidia", "model": "Stand-in GPU", "up": 1, "utilization_percent": 73}
    expected |= {"memory_total_bytes": 80 * GIB, "memory_dedicated_bytes": 5 * GIB, "holders": 0}
    expected |= {"node": "nvidia2", "memory_activity_percent": 0}
    expected |= {"temperature_celsius": 61, "idle_seconds": 0, "throttle_power": 1}
    expected |= {"throttle_thermal": 1, "throttle_hardware": 0, "throttle_setting": 0}
    if age == "current":
        expected |= {"encoder_percent": 20, "power_watts": 312.5, "power_limit_watts": 700}
        expected |= {"energy_joules_total": 9000.5, "clock_core_hertz": 1980 * 10**6}
        expected |= {"clock_memory_hertz": 2619 * 10**6, "ecc_corrected_total": 3}
        expected |= {"ecc_uncorrected_total": 0, "xids_total": 0}
        expected |= {"gpu_fault_xids_total": 0, "decoder_percent": 0}
    row = report.one("device", gpu=FIRST)
    expected |= dict.fromkeys((f"{part}_seconds_total" for part in ("free", "idle", "unknown")), 0)
    assert row.pop("used_seconds_total") == pytest.approx(row.pop("busy_seconds_total") * 0.73)
    assert ("free_energy_joules_total" in row) == (age == "current")
    unchecked = {"kind", "unix_ms", "gpu", "driver", "free_energy_joules_total"}
    assert {key: row[key] for key in row.keys() - unchecked} == expected
    assert "temperature_celsius" not in report.one("device", gpu=SECOND)


@pytest.mark.parametrize("mode", MODES)
def test_several_processes_on_one_gpu(start, nvml, processes, mode):
    busy, helper, idle = (processes.puppet(name=name) for name in ("team", "team", "idler"))
    nvml.set_gpu(0, compute=[[busy.pid, GIB], [helper.pid, 2 * GIB], [idle.pid, 4 * GIB]])
    nvml.set_gpu(0, graphics=[[busy.pid, GIB]], utilization=70)
    nvml.set_gpu(
        0, named=[{"pid": busy.pid, "sm": 50}, {"pid": helper.pid, "sm": 20, "encoder": 30}]
    )
    monitor = start("--bpf", mode)
    monitor.fresh()
    report = monitor.next()
    rows = [report.one("process_gpu", pid=job.pid, gpu=FIRST) for job in (busy, helper, idle)]
    assert [row["utilization_percent"] for row in rows] == [50, 30, 0]
    assert [row["activity"] for row in rows] == ["active", "active", "idle"]
    assert [row["memory_dedicated_bytes"] for row in rows] == [GIB, 2 * GIB, 4 * GIB]
    team = report.one("owner_gpu", owner="root/team")
    assert (team["utilization_percent"], team["memory_dedicated_bytes"]) == (70, 3 * GIB)
    assert report.one("device", gpu=FIRST)["holders"] == 3
    assert report.one("process", pid=idle.pid)["workload"] == "gpu-held"

    nvml.set_gpu(0, compute=[], graphics=[])
    monitor.fresh()
    assert not monitor.next().find("process", pid=idle.pid)


@pytest.mark.parametrize("count", [2, 300])
@pytest.mark.parametrize(
    ("age", "layout"),
    [
        ("old", {}),
        ("current", {}),
        ("current", {"stride": 32, "missing_list_version": 2}),
        ("current", {"stride": 16, "missing_list_version": 2}),
        ("current", {"stride": 32}),
        ("old", {"stride": 24}),
    ],
)
def test_every_layout_of_the_process_list(gputally, nvml, host, age, layout, count):
    listed = [[9980, 6498025472], [10121, 6521094144]] + [[20000 + i, i] for i in range(count - 2)]
    nvml.set(**layout)
    nvml.set_gpu(1, compute=listed)
    # glibc then aborts on a write past any allocation.
    checked = nvml.environment(age) | {"LD_PRELOAD": "libc_malloc_debug.so.0", "MALLOC_CHECK_": "3"}
    rows = gputally.json(*host.options, env=checked).fresh().all("process_gpu", owner="unknown")
    assert sorted([row["pid"], row["memory_dedicated_bytes"]] for row in rows) == listed


def test_garbage_samples_are_dropped_and_do_not_move_the_cursor(start, nvml, processes):
    busy, idle = processes.puppet(), processes.puppet()
    garbage = [{"pid": idle.pid, "sm": 4_000_000_000}, {"pid": 3_999_999, "sm": 80}]
    garbage += [{"pid": idle.pid, "sm": 90, "ahead": 10**12}]
    nvml.set_gpu(0, compute=[[busy.pid, GIB], [idle.pid, GIB]], garbage=garbage * 33)
    nvml.set_gpu(0, named=[{"pid": busy.pid, "sm": 40}], utilization=40, wants_room=1000)
    monitor = start()
    report = monitor.until(lambda report: len(monitor.history) > 8 and report)
    assert report.one("process_gpu", pid=busy.pid)["utilization_percent"] == 40
    assert report.one("process_gpu", pid=idle.pid)["idle_seconds"] > 1.5
    assert report.one("source", source="nvml")["dropped_total"] > 0
    assert not report.find("process_gpu", pid=3_999_999)


def test_open_on_every_gpu_and_using_one(start, nvml, processes, folder):
    job = holder(processes, folder, 0, 1, 2, 3, 255)
    nvml.gpus += [
        nvml.gpus[1] | {"uuid": f"GPU-{n}", "minor": n, "pci": f"00000000:0{n}:00.0"}
        for n in (1, 3)
    ]
    nvml.set_gpu(0, compute=[[job.pid, GIB]])
    monitor = start()
    assert [row["gpu"] for row in monitor.fresh().all("process_gpu", pid=job.pid)] == [FIRST]
    nvml.set(hang="compute")
    report = monitor.until(lambda report: status(report) == "stalled" and report)
    assert [row["gpu"] for row in report.all("process_gpu", pid=job.pid)] == [FIRST]


def test_a_lost_gpu_is_down_while_the_other_carries_on(start, nvml, processes):
    job = processes.puppet()
    nvml.set_gpu(0, compute=[[job.pid, GIB]])
    monitor = start()
    nvml.set_gpu(1, code=15)
    report = monitor.fresh()
    lost = report.one("device", gpu=SECOND)
    assert lost["up"] == 0
    assert not {"utilization_percent", "memory_total_bytes", "idle_seconds"} & lost.keys()
    assert report.one("device", gpu=FIRST)["up"] == 1
    assert report.one("process_gpu", pid=job.pid)["activity"] == "idle"
    del nvml.gpus[1]["code"]
    nvml.set()
    assert monitor.fresh().one("device", gpu=SECOND)["up"] == 1


@pytest.mark.parametrize(("code", "up"), [(15, 0), (999, None), (4, None)])
def test_a_gpu_that_gives_no_handle_from_the_start(start, nvml, host, code, up):
    describe_in_proc(nvml, host)
    nvml.set_gpu(1, code=code)
    report = start(*host.options).fresh()
    assert [report.one("device", gpu=gpu).get("up") for gpu in (FIRST, SECOND)] == [1, up]
    assert status(report) == {15: "ok", 999: "failed", 4: "denied"}[code]


def test_xids_are_counted_by_code(start, nvml):
    monitor = start()
    nvml.set(xids=[[1, 31], [1, 79], [1, 31]])
    monitor.fresh()
    report = monitor.next()
    row = report.one("device_xid", gpu=SECOND, xid="31")
    assert row["xids_total"] == 2
    assert row["last_xid_unix_seconds"] == pytest.approx(time.time(), abs=30)
    assert [report.one("device", gpu=gpu)["xids_total"] for gpu in (FIRST, SECOND)] == [0, 3]
    assert report.one("device", gpu=SECOND)["gpu_fault_xids_total"] == 1


def test_a_suspended_gpu_is_not_woken(start, nvml, host):
    describe_in_proc(nvml, host)
    power = "sys/bus/pci/devices/0000:af:00.0/power"
    host.write_all(
        power, {"control": "auto", "runtime_status": "suspended", "runtime_suspended_time": 9}
    )
    monitor = start(*host.options)
    report = monitor.fresh()
    assert report.one("device", gpu=FIRST)["utilization_percent"] == 0
    assert report.one("device", suspended=1)["up"] == 1

    # Something else wakes it. Polling it while nobody holds it would keep it awake.
    host.write_all(power, {"runtime_status": "active"})
    assert monitor.fresh().one("device", gpu=SECOND)["suspended"] == 0
    assert not [call for call in nvml.calls() if SECOND in call]
    host.process(100, nodes=[(195, 0)])
    monitor.row_when("device", lambda row: "utilization_percent" in row, gpu=SECOND)


def test_in_a_pid_namespace_memory_is_not_attributed(build, nvml):
    nvml.set_gpu(0, compute=[[2, GIB], [28290, 2 * GIB]])
    script = 'sleep 60 & exec "$0" json --count 1 --interval 0.3 --watch-cgroups /'
    command = ["unshare", "-pf", "--mount-proc", "sh", "-c", script, build / "bin/gputally"]
    result = subprocess.run(
        command, env=nvml.environment(), capture_output=True, text=True, timeout=30
    )
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    held = [
        (row["owner"], row["memory_dedicated_bytes"]) for row in rows if row["kind"] == "owner_gpu"
    ]
    assert held == [("unknown", 3 * GIB)]
    assert "host PID namespace" in result.stderr


def test_a_job_that_waits_for_cpu_is_starved(start, nvml, processes, workload):
    job = processes.start(workload, "spin", 3)
    os.sched_setaffinity(job.pid, [max(os.sched_getaffinity(0))])
    nvml.set_gpu(0, compute=[[job.pid, GIB]], use=[{"pid": job.pid, "sm": 20}])
    monitor = start()
    assert monitor.fresh().one("owner", owner="root/workload")["cpu_starved"] == 0
    release(job)
    monitor.row_when("owner", lambda row: row["cpu_starved"] == 1, owner="root/workload")
    nvml.set_gpu(0, use=[{"pid": job.pid, "sm": 80}])
    monitor.row_when("owner", lambda row: row["cpu_starved"] == 0, owner="root/workload")


def test_gpm_gives_a_gpus_counters_and_its_only_holders(start, nvml, processes):
    job, other = processes.puppet(), processes.puppet()
    load = {"pid": job.pid, "sm": 90, "memory": 40, "sm_active": 35, "tensor": 20, "dram": 25}
    load |= {"pcie_sent": 2 << 20, "pcie_received": 6 << 20, "link_sent": 1 << 30}
    nvml.set_gpu(0, gpm=True, compute=[[job.pid, GIB]], use=[load])
    monitor = start()
    device = monitor.row_when("device", lambda row: "sm_active_percent" in row, gpu=FIRST)
    expected = {"sm_active_percent": 35, "tensor_active_percent": 20, "dram_active_percent": 25}
    expected |= {"memory_activity_percent": 40, "pcie_bytes_s": 8 << 20, "link_bytes_s": 1 << 30}
    assert {key: device[key] for key in expected} == pytest.approx(expected, rel=0.01)
    assert monitor.next().one("owner_gpu", gpu=FIRST)["sm_active_percent"] == pytest.approx(35)
    nvml.set_gpu(0, compute=[[job.pid, GIB], [other.pid, GIB]])
    assert "sm_active_percent" not in monitor.fresh().one("process_gpu", pid=job.pid)
    assert "gpm:overlap" not in nvml.calls()


def test_traffic_before_hopper_comes_from_counters_that_wrap(start, nvml):
    nvml.set_gpu(0, counts_traffic=True, use=[{"pcie_sent": 2 << 30, "link_received": 1 << 30}])
    monitor = start(interval=0.5)
    rows = [monitor.next().one("device", gpu=FIRST) for _ in range(6)]
    for key, rate in (("pcie_bytes_s", 2 << 30), ("link_bytes_s", 1 << 30)):
        assert sum(row[key] for row in rows) / 6 == pytest.approx(rate, rel=0.1)


def test_a_gpu_that_needs_a_reset_says_so_while_it_still_answers(start, nvml):
    nvml.set_gpu(0, recovery_action=1, utilization=93, celsius=68)
    nvml.set_gpu(0, remapped_correctable=2, remapped_uncorrectable=1)
    nvml.set_gpu(1, recovery_action=0, celsius=511)
    monitor = start()
    sick, well = (monitor.fresh().one("device", gpu=gpu) for gpu in (FIRST, SECOND))
    assert (sick["needs_reset"], sick["remapped_rows"], sick["up"]) == (1, 3, 1)
    assert (well["needs_reset"], "temperature_celsius" in well) == (0, False)
    nvml.set_gpu(1, code=16)
    row = monitor.fresh().one("device", gpu=SECOND)
    assert (row["needs_reset"], row.get("up")) == (1, None)


def test_a_gpu_that_can_tell_nothing_is_neither_down_nor_free(start, nvml):
    nvml.set_gpu_count(1, unsupported=True)
    report = start().fresh()
    row = report.one("device", gpu=FIRST)
    assert (row["up"], "holders" in row, "idle_seconds" in row) == (1, False, False)
    assert report.one("source", source="nvml")["cause"] == "use_unsupported"


def test_under_wsl_one_card_has_one_named_holder(start, nvml, host):
    nvml.set_gpu_count(1, minor=None, total=16376 << 20, used=14360 << 20)
    host.write("proc/misc", "125 dxg\n")
    host.process(100, nodes=[(10, 125)])
    report = start(*host.options).fresh()
    assert report.one("device")["memory_dedicated_bytes"] == 14360 << 20
    assert report.one("owner_gpu", gpu=FIRST)["owner"] == "user1/job"
    assert "reason" not in report.one("source", source="nvml")


def test_a_display_server_is_graphics_only_and_spared_the_alert(start, nvml, processes):
    server, job = processes.puppet(name="Xorg"), processes.puppet(name="job")
    nvml.set_gpu(0, graphics=[[server.pid, GIB], [job.pid, GIB]], compute=[[job.pid, GIB]])
    monitor = start()
    row = monitor.row_when("owner_gpu", lambda row: row["idle_seconds"] > 0, owner="root/Xorg")
    assert (row["graphics_only"], row["notable_idle_seconds"]) == (1, 0)
    row = monitor.next().one("owner_gpu", owner="root/job")
    assert (row["graphics_only"], row["notable_idle_seconds"]) == (0, row["idle_seconds"])
