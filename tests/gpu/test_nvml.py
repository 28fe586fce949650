"""NVIDIA GPUs, through a stand-in for NVML that the unmodified program loads."""

import json
import os
import subprocess
import time
from pathlib import Path

import pytest

from harness.fake_host import make_node
from harness.nvml import FIRST, GIB, SECOND
from harness.processes import release
from harness.support import MODES, PROJECT, eventually, program


@pytest.fixture
def start(gputally, nvml):
    def launch(*arguments, age="current", **options):
        return gputally.json(*arguments, env=nvml.environment(age), **options)

    return launch


def status(report):
    return report.one("source", source="nvml")["status"]


def holder(processes, folder, *minors):
    job = processes.puppet()
    for minor in minors:
        job.open(make_node(folder / f"nvidia{minor}", 195, minor), os.O_PATH)
    return job


def describe_in_proc(nvml, host):
    for gpu in nvml.gpus:
        address = gpu["pci"][4:].lower()
        text = f"Model: \t Stand-in\nGPU UUID: \t {gpu['uuid']}\nDevice Minor: \t {gpu['minor']}\n"
        host.write(f"proc/driver/nvidia/gpus/{address}/information", text)


def microseconds():
    return int(time.time() * 1e6)


@pytest.mark.parametrize("age", ["current", "old"])
def test_device_figures(start, nvml, age):
    nvml.set_gpu(0, utilization=73, encoder=20, celsius=61, milliwatts=312500, limit=700000)
    nvml.set_gpu(0, millijoules=9_000_500, core_mhz=1980, memory_mhz=2619, reasons=0x45)
    nvml.set_gpu(0, corrected=3, uncorrected=0)
    report = start(age=age).fresh()
    expected = {"vendor": "nvidia", "model": "Stand-in GPU", "up": 1, "utilization_percent": 73}
    expected |= {"memory_total_bytes": 80 * GIB, "memory_dedicated_bytes": 5 * GIB, "holders": 0}
    expected |= {"temperature_celsius": 61, "idle_seconds": 0, "throttle_power": 1}
    expected |= {"throttle_thermal": 1, "throttle_hardware": 0, "throttle_setting": 0}
    if age == "current":
        expected |= {"encoder_percent": 20, "power_watts": 312.5, "power_limit_watts": 700}
        expected |= {"energy_joules_total": 9000.5, "clock_core_hertz": 1980 * 10**6}
        expected |= {"clock_memory_hertz": 2619 * 10**6, "ecc_corrected_total": 3}
        expected |= {"ecc_uncorrected_total": 0, "xids_total": 0}
    row = report.one("device", gpu=FIRST)
    assert {key: row[key] for key in row.keys() - {"kind", "unix_ms", "gpu", "driver"}} == expected
    assert report.one("device", gpu=SECOND)["idle_seconds"] > 0
    assert "temperature_celsius" not in report.one("device", gpu=SECOND)


@pytest.mark.parametrize("mode", MODES)
def test_several_processes_on_one_gpu(start, nvml, processes, mode):
    busy, helper, idle = (processes.puppet(name=name) for name in ("team", "team", "idler"))
    nvml.set_gpu(0, compute=[[busy.pid, GIB], [helper.pid, 2 * GIB], [idle.pid, 4 * GIB]])
    nvml.set_gpu(0, graphics=[[busy.pid, GIB]], utilization=70)
    nvml.set_gpu(0, use=[{"pid": busy.pid, "sm": 50}, {"pid": helper.pid, "sm": 20, "encoder": 30}])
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
    nvml.set_gpu(0, use=[{"pid": busy.pid, "sm": 40}], wants_room=1000)
    monitor = start()
    report = monitor.until(lambda report: len(monitor.history) > 8 and report)
    assert report.one("process_gpu", pid=busy.pid)["utilization_percent"] == 40
    assert report.one("process_gpu", pid=idle.pid)["idle_seconds"] > 1.5
    assert report.one("source", source="nvml")["dropped_total"] > 0
    assert not report.find("process_gpu", pid=3_999_999)


def test_an_idle_gpu_answers_not_found_and_one_sample_resets_the_time(start, nvml, processes):
    job = processes.puppet(name="job")
    nvml.set_gpu(0, compute=[[job.pid, 4 * GIB]])
    monitor = start()
    row = monitor.row_when("owner_gpu", lambda row: row["idle_seconds"] > 1, owner="root/job")
    assert (row["activity"], row["utilization_percent"]) == ("idle", 0)
    assert row["idle_seconds_total"] == row["held_seconds_total"] == row["idle_seconds"]
    assert monitor.log() == ""

    now = microseconds()
    nvml.set_gpu(0, use=[{"pid": job.pid, "sm": 90, "from": now, "until": now + 170_000}])
    row = monitor.row_when("owner_gpu", lambda row: row["activity"] == "active", owner="root/job")
    assert row["idle_seconds"] == 0
    row = monitor.row_when("owner_gpu", lambda row: row["activity"] == "idle", owner="root/job")
    assert row["idle_seconds"] < 1 < row["idle_seconds_total"]


def test_a_slow_agent_misses_no_burst(gputally, nvml, processes):
    job = processes.puppet(name="job")
    nvml.set_gpu(0, compute=[[job.pid, GIB]])
    monitor = gputally.telegraf(env=nvml.environment())
    assert monitor.tick().one("owner_gpu", owner="root/job")["activity_idle"] == 1
    now = microseconds()
    nvml.set_gpu(0, use=[{"pid": job.pid, "sm": 90, "from": now, "until": now + 500_000}])
    time.sleep(14)  # The burst has left the driver's buffer.
    row = monitor.tick().one("owner_gpu", owner="root/job")
    assert row["activity_active"] == 1
    assert 7 < row["idle_seconds"] < 14


@pytest.mark.parametrize("why", ["unsupported", "mig", "mps", "unexplained"])
def test_use_that_is_not_measured_is_unknown(start, nvml, processes, why):
    job, server = processes.puppet(), processes.puppet()
    listed = [[job.pid, 4 * GIB]]
    gpus = {
        "unsupported": {"compute": listed, "codes": {"samples": 3}},
        "mig": {"mig": [{"compute": [[server.pid, GIB]]}, {"compute": listed}]},
        "mps": {
            "compute": [[server.pid, GIB]],
            "mps": listed,
            "use": [{"pid": server.pid, "sm": 60}],
        },
        "unexplained": {"compute": listed, "utilization": 95},
    }
    nvml.set_gpu(0, **gpus[why])
    monitor = start()
    for _ in range(4):
        row = monitor.next().one("process_gpu", pid=job.pid, gpu=FIRST)
        assert (row["activity"], row["memory_dedicated_bytes"]) == ("unknown", 4 * GIB)
        assert not {"idle_seconds", "utilization_percent"} & row.keys()


def test_open_on_every_gpu_and_using_one(start, nvml, processes, folder):
    job = holder(processes, folder, 0, 1, 2, 3, 255)
    nvml.gpus += [
        nvml.gpus[1] | {"uuid": f"GPU-{n}", "minor": n, "pci": f"00000000:0{n}:00.0"}
        for n in (1, 3)
    ]
    nvml.set_gpu(0, compute=[[job.pid, GIB]])
    monitor = start()
    assert [row["gpu"] for row in monitor.fresh().all("process_gpu", pid=job.pid)] == [FIRST]
    nvml.set(hang="utilization")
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


@pytest.mark.parametrize(("code", "up"), [(15, 0), (999, 0), (4, None)])
def test_a_gpu_that_gives_no_handle_from_the_start(start, nvml, host, code, up):
    describe_in_proc(nvml, host)
    nvml.set_gpu(1, code=code)
    report = start(*host.options).fresh()
    assert [report.one("device", gpu=gpu).get("up") for gpu in (FIRST, SECOND)] == [1, up]


def test_a_hung_call_stalls_nvml_alone(gputally, nvml, processes, folder):
    job = holder(processes, folder, 2)
    nvml.set_gpu(0, compute=[[job.pid, GIB]])
    monitor = gputally.telegraf(env=nvml.environment())
    assert monitor.tick().one("process_gpu", pid=str(job.pid))["activity_idle"] == 1
    threads = len(os.listdir(f"/proc/{monitor.process.pid}/task"))
    nvml.set(hang="samples")
    for _ in range(5):
        report = monitor.tick()
        assert report.one("source", source="nvml")["status_stalled"] == 1
        row = report.one("process_gpu", pid=str(job.pid), gpu=FIRST)
        assert row["activity_unknown"] == 1
        assert not {"memory_dedicated_bytes", "idle_seconds"} & row.keys()
        assert not {"up", "utilization_percent"} & report.one("device", gpu=FIRST).keys()
        assert "cpu_cores" in report.one("process", pid=str(job.pid))
    assert len(os.listdir(f"/proc/{monitor.process.pid}/task")) == threads
    assert nvml.calls().count("samples " + FIRST) == 3
    assert monitor.log().count("W! gputally: nvml: stalled") == 1

    nvml.set(hang="")
    eventually(lambda: monitor.tick().one("source", source="nvml")["status_ok"])
    nvml.set(hang="samples")
    monitor.tick()
    monitor.process.stdin.close()
    assert monitor.process.wait(5) == 0


def test_xids_are_counted_by_code(start, nvml):
    monitor = start()
    nvml.set(xids=[[1, 31], [1, 79], [1, 31]])
    monitor.fresh()
    report = monitor.next()
    row = report.one("device_xid", gpu=SECOND, xid="31")
    assert row["xids_total"] == 2
    assert row["last_xid_unix_seconds"] == pytest.approx(time.time(), abs=30)
    assert [report.one("device", gpu=gpu)["xids_total"] for gpu in (FIRST, SECOND)] == [0, 3]


@pytest.mark.parametrize("while_running", [False, True])
def test_a_driver_upgrade_is_recovered_from(start, nvml, processes, folder, while_running):
    job = holder(processes, folder, 2)
    nvml.set_gpu(0, compute=[[job.pid, GIB]])
    nvml.set(init=0 if while_running else 18)
    monitor = start()
    nvml.set(init=18)
    for _ in range(10):
        report = monitor.fresh()
        assert status(report) == "failed"
        assert report.one("process_gpu", pid=job.pid)["activity"] == "unknown"
    assert "differ in version" in report.one("source", source="nvml")["reason"]
    eventually(lambda: "libnvidia-ml" not in Path(f"/proc/{monitor.process.pid}/maps").read_text())
    assert len(monitor.log().splitlines()) == 1
    nvml.set(init=0)
    monitor.row_when("process_gpu", lambda row: row["activity"] == "idle", pid=job.pid, gpu=FIRST)


def test_the_operator_can_make_it_let_go(start, nvml, folder):
    monitor = start("--release-file", folder / "release")
    assert nvml.is_open_in(monitor.process.pid)
    (folder / "release").touch()
    assert "release" in monitor.fresh().one("source", source="nvml")["reason"]
    for _ in range(3):
        assert "up" not in monitor.fresh().one("device", gpu=FIRST)
        assert not nvml.is_open_in(monitor.process.pid)
        assert nvml.calls()[-1] == "shutdown"
    (folder / "release").unlink()
    assert monitor.fresh().one("device", gpu=FIRST)["up"] == 1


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


def test_what_the_library_prints_stays_out_of_the_protocol(start, nvml):
    nvml.set(init=9, banner="!!!! WARNING: this is a stub !!!!")
    monitor = start()
    assert status(monitor.fresh()) == "absent"
    assert "this is a stub" in monitor.log()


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


def test_the_declared_layouts_are_nvidias():
    places = [PROJECT / ".tools/cuda-nvml-dev", Path("/usr/local/cuda")]
    headers = [header for place in places for header in place.glob("targets/*/include/nvml.h")]
    headers += Path("/usr/include").glob("nvml.h")
    if not headers:
        pytest.skip("NVIDIA's nvml.h is not installed")
    source = PROJECT / "tests/standins/nvml_layout.cpp"
    command = [
        program("c++"),
        "-std=c++20",
        "-fsyntax-only",
        "-H",
        "-I",
        PROJECT,
        "-I",
        headers[0].parent,
    ]
    result = subprocess.run([*command, source], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "nvml.h" in result.stderr
