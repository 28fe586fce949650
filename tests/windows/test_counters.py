"""The unmodified gputally.exe, against stand-ins for the counters and the adapters."""

import shutil
import time

import pytest

from harness.nvml import FIRST
from harness.support import eventually
from harness.wine import RUNNING_TIME, card, luid

A, B = 0x1120B, 0x1241E
BUS_1 = "0000:01:00.0"
PID = 900_004
NO_OBJECT, NO_COUNTER, BAD_NAME, DENIED = 0xC0000BB8, 0xC0000BB9, 0xC0000BC0, 0xC0000BDB
NO_INSTANCE, NO_DATA, TIMEOUT = 0x800007D1, 0x800007D5, 0xC0000BFE
INVALID_ITEM, INVALID_DATA = 0xC0000BBA, 0xC0000BC6
ADAPTER_DEDICATED = r"\GPU Adapter Memory(*)\Dedicated Usage"
SOFTWARE = card(B, None, "Microsoft Basic Render Driver") | {
    "vendor": 0x1414,
    "device": 0x8C,
    "bus": 0,
}


def pdh(report):
    return report.one("source", source="pdh")


@pytest.fixture
def idle(wddm):
    """One card with one idle holder."""
    wddm.set(adapters=[card(A, 1)])
    wddm.engines({(PID, A, 0, "3D"): 500})
    wddm.count(ADAPTER_DEDICATED, {f"luid_{luid(A)}_phys_0": 4096})
    return wddm


def test_the_recorded_host(wddm, influxdb):
    wddm.set(adapters=[card(A, 1, "NVIDIA GeForce GTX 1070")])
    wddm.engines({(1064, A, 0, "3D"): 1660393259} | {(1064, B, n, "3D"): 0 for n in range(25)})
    first, second = f"luid_{luid(A)}_phys_0", f"luid_{luid(B)}_phys_0"
    for name, size in (
        ("Dedicated Usage", 1641607168),
        ("Shared Usage", 87773184),
        ("Total Committed", 1962553344),
    ):
        wddm.count(rf"\GPU Adapter Memory(*)\{name}", {first: size, second: 0})
    wddm.count(
        r"\GPU Local Adapter Memory(*)\Local Usage", {first: 903745536, second + "_part_0": 8192}
    )
    wddm.count(r"\GPU Non Local Adapter Memory(*)\Non Local Usage", {first + "_part_0": 87773184})
    process = {"Dedicated Usage": 1126207488, "Local Usage": 314675200, "Non Local Usage": 4931584}
    for name, size in (process | {"Shared Usage": 4931584, "Total Committed": 717426688}).items():
        wddm.count(rf"\GPU Process Memory(*)\{name}", {"pid_1064_" + first: size})
    monitor = wddm.telegraf("--process-engines")
    report = monitor.tick()
    influxdb.write(report.text)

    def stored(kind, where):
        (row,) = influxdb.select(f"SELECT * FROM gputally_{kind} WHERE {where}")
        return row

    def memory(row):
        return [
            row.get(f"memory_{name}_bytes")
            for name in ("dedicated", "shared", "committed", "local", "non_local")
        ]

    row = stored("device", f"gpu = '{BUS_1}'")
    assert memory(row) == [1641607168, 87773184, 1962553344, 903745536, 87773184]
    assert (row["model"], row["vendor"], row["software"]) == (
        "NVIDIA GeForce GTX 1070",
        "nvidia",
        0,
    )
    assert (row["memory_total_bytes"], row["memory_shared_total_bytes"]) == (8 << 30, 16 << 30)
    assert memory(stored("device", f"gpu = '{luid(B)}'")) == [0, 0, 0, 8192, None]
    row = stored("process_gpu", f"gpu = '{BUS_1}'")
    assert memory(row) == [1126207488, 4931584, 717426688, 314675200, 4931584]
    assert row["activity_idle"] == 1
    for kind in ("engine", "process_engine"):
        row = stored(kind, f"gpu = '{BUS_1}'")
        assert (row["engine_time_seconds"], row["engtype"], row["phys"]) == (166.0393259, "3D", "0")
    assert len(report.all("engine", gpu=luid(B))) == 25
    assert monitor.log() == f"I! gputally: pdh: ok: adapter {luid(B)} cannot be identified\n"


def test_a_desktops_510_engine_instances(wddm):
    wddm.set(adapters=[card(A, 1), SOFTWARE])
    pids = [PID + 4 * n for n in range(40)]
    ticks = {(pid, A, n, "Copy"): n for pid in pids for n in range(9)}
    wddm.engines(ticks | {(pid, B, n, "3D"): 0 for pid in pids[:6] for n in range(25)})
    report = wddm.telegraf().tick()
    assert (len(report.all("process")), len(report.all("engine"))) == (40, 34)
    assert not report.all("process_engine")
    assert report.one("device", gpu=luid(B))["software"] == 1
    assert len(wddm.telegraf("--process-engines").tick().all("process_engine")) == 510


def test_use_the_busiest_engine_and_idleness(idle):
    monitor = idle.json()
    row = monitor.row_when("owner_gpu", lambda row: row["idle_seconds"] > 0.4, owner="unknown")
    idle.engines({(PID, A, 0, "3D"): 500, (PID, A, 4, "video ENCODE 0"): 0})
    monitor.fresh()
    idle.engines({(PID, A, 0, "3D"): 500 + 200_000, (PID, A, 4, "video ENCODE 0"): 1_000_000})
    monitor.fresh()
    (row,) = (
        row for report in monitor.history for row in report.all("device") if "busiest_engine" in row
    )
    assert (row["busiest_engine"], row["luid"], row["idle_seconds"]) == (
        "video ENCODE 0",
        luid(A),
        0,
    )
    assert row["utilization_percent"] == row["encoder_percent"] > 5
    assert "decoder_percent" not in row


def test_adapters_are_listed_again_for_a_new_luid(idle):
    npu = card(0x30, 0xC5, "NPU \u00ae") | {"vendor": 0x1022, "hidden": True}
    monitor = idle.telegraf()
    idle.set(adapters=[card(B, 1), npu], items={})
    idle.engines({(PID, B, 0, "3D"): 10, (PID, 0x30, 0, "Compute"): 0})
    monitor.tick()
    report = monitor.tick()
    found = [
        (row["gpu"], row["vendor"], row["model"], row["utilization_percent"])
        for row in report.all("device")
    ]
    assert found == [(BUS_1, "nvidia", "Stand-in GPU", 0), ("0000:c5:00.0", "amd", "NPU \u00ae", 0)]


@pytest.mark.parametrize(
    "status", [NO_INSTANCE, NO_DATA, NO_OBJECT, NO_COUNTER, INVALID_DATA, INVALID_ITEM, TIMEOUT]
)
def test_a_normal_absence_gives_no_value_and_no_error(idle, status):
    monitor = idle.telegraf()
    for failing in (
        {"collect": status},
        {"read": {RUNNING_TIME: status, ADAPTER_DEDICATED: status}},
    ):
        idle.set(**failing)
        report = monitor.tick()
        row = report.one("device")
        assert (row["up"], pdh(report)["status_ok"]) == (1, 1)
        assert not {"utilization_percent", "memory_dedicated_bytes", "idle_seconds"} & row.keys()
        assert not report.all("process_gpu", activity_idle=1)
        idle.set(collect=0, read={})
        monitor.tick()
        assert monitor.tick().one("process_gpu")["activity_idle"] == 1
    assert monitor.log() == ""


def test_a_missed_poll_keeps_the_holders_and_loses_no_time(idle):
    monitor = idle.telegraf()
    idle.set(collect=TIMEOUT)
    idle.engines({(PID, A, 0, "3D"): 30_000_500})
    assert monitor.tick().one("process_gpu")["activity_unknown"] == 1
    idle.set(collect=0)
    row = monitor.tick().one("engine")
    assert row["engine_time_seconds"] == 3.00005
    assert "utilization_percent" not in row


def test_each_items_status_and_name_are_checked(idle):
    monitor = idle.telegraf()
    good = f"pid_8_luid_{luid(A)}_phys_0"
    values = {
        good: (7, 1),
        good + "#1": (-5, 0),
        f"pid_12_luid_{luid(A)}_phys_0": (9, INVALID_ITEM),
    }
    idle.count(
        r"\GPU Process Memory(*)\Shared Usage", values | {"_Total": 1, "pid_x": 2, "pid_16": 3}
    )
    idle.engines({(PID, A, 0, "3D"): (10**7, INVALID_ITEM)})
    report = monitor.tick()
    sizes = {row["pid"]: row.get("memory_shared_bytes") for row in report.all("process_gpu")}
    assert sizes == {"8": 7, "12": None, str(PID): None}
    assert report.one("process_gpu", pid=str(PID))["activity_unknown"] == 1
    assert pdh(report)["dropped_total"] == 3


def test_more_data_is_retried_but_not_for_ever(idle):
    monitor = idle.telegraf()
    idle.set(grows=2)
    assert monitor.tick().one("process_gpu")["activity_idle"] == 1
    idle.set(grows=10**9)
    report = monitor.tick()
    assert (pdh(report)["dropped_total"], report.one("process_gpu")["activity_unknown"]) == (2, 1)


@pytest.mark.parametrize(
    ("status", "word"), [(NO_OBJECT, "ok"), (BAD_NAME, "failed"), (DENIED, "denied")]
)
def test_a_counter_that_cannot_be_added_is_tried_again(idle, status, word):
    idle.set(add={RUNNING_TIME: status})
    monitor = idle.telegraf()
    report = monitor.tick()
    assert pdh(report)[f"status_{word}"] == 1
    assert report.one("device")["memory_dedicated_bytes"] == 4096
    assert not {"utilization_percent", "holders"} & report.one("device").keys()
    assert len(monitor.log().splitlines()) == 1
    idle.set(add={})
    eventually(lambda: monitor.tick().one("device").get("utilization_percent") == 0)


def test_a_collection_that_hangs_is_stalled(idle):
    monitor = idle.telegraf()
    idle.set(hang=True)
    for _ in range(2):
        assert pdh(monitor.tick())["status_stalled"] == 1
    monitor.process.stdin.close()
    assert monitor.process.wait(10) == 0


def test_nvml_adds_its_figures_by_pci_address(idle, wine, windows_build, nvml):
    idle.set(adapters=[card(A, 0x3B)])
    nvml.gpus.pop()
    nvml.set_gpu(0, celsius=61, milliwatts=312500, utilization=99, compute=[[4444, 1]])
    library = wine.prefix / "drive_c/windows/system32/nvml.dll"
    shutil.copy(windows_build / "tests/nvml.dll", library)
    try:
        monitor = idle.telegraf(NVML_SCENARIO=str(nvml.path))
        time.sleep(0.5)
        monitor.tick()
        report = monitor.tick()
    finally:
        library.unlink()
    row = report.one("device")
    assert (row["gpu"], row["temperature_celsius"], row["power_watts"]) == (FIRST, 61, 312.5)
    assert (row["memory_dedicated_bytes"], row["utilization_percent"]) == (4096, 0)
    assert report.one("process_gpu")["gpu"] == FIRST


@pytest.fixture
def nvml_dll(wine, windows_build):
    library = wine.prefix / "drive_c/windows/system32/nvml.dll"
    shutil.copy(windows_build / "tests/nvml.dll", library)
    yield
    library.unlink()


@pytest.mark.usefixtures("nvml_dll")
@pytest.mark.parametrize("crash", ["segv", "exit"])
def test_a_card_in_tcc_mode_has_nvmls_holders_and_outlives_its_crash(wddm, nvml, crash):
    def device():
        return monitor.tick().find("device", gpu=FIRST)

    nvml.set_gpu_count(1, driver_model=1, compute=[[900_004, 6 << 30]])
    monitor = wddm.telegraf(NVML_SCENARIO=str(nvml.path))
    eventually(lambda: device().get("holders") == 1)
    row = monitor.tick().one("owner_gpu", gpu=FIRST)
    assert (row["memory_dedicated_bytes"], row["activity_idle"]) == (6 << 30, 1)
    nvml.set(crash=crash)
    eventually(lambda: monitor.tick().one("source", source="nvml")["status_failed"])
    nvml.set(crash=None)
    eventually(lambda: device().get("up") == 1)
