"""DRM drivers, through the files that they would put in /proc and /sys."""

import csv
import os
import struct
import time

import pytest

from harness.support import SAMPLES

AMD = "0000:03:00.0"
RENDER = (226, 128)
KFD = (240, 0)


def fdinfo(client=7, driver="amdgpu", **keys):
    lines = {"driver": driver, "client_id": client} | keys
    return "pos:\t0\n" + "".join(
        f"drm-{key.replace('_', '-')}:\t{value}\n" for key, value in lines.items()
    )


@pytest.fixture
def start(gputally, host):
    """Polls only when told, so a test changes files between polls."""

    def launch(*arguments):
        monitor = gputally.telegraf(*host.options, *arguments)
        monitor.tick()
        return monitor

    return launch


def test_device_figures_from_sysfs(start, host):
    amd = {"gpu_busy_percent": 37, "mem_info_vram_total": 24 << 30, "mem_info_vram_used": 1 << 30}
    amd |= {"mem_info_gtt_used": 4096}
    sensors = {"temp1_input": 54000, "power1_average": 210_000_000, "power1_cap": 303_000_000}
    sensors |= {"freq1_input": 2_400_000_000, "freq2_input": 1_250_000_000}
    host.write_all(host.drm_gpu(AMD, "amdgpu", 0, "1002:744C", amd) + "/hwmon/hwmon3", sensors)
    intel = host.drm_gpu("0000:00:02.0", "i915", 1, "8086:56A0")
    host.write_all(intel + "/hwmon/hwmon1", {"name": "i915", "energy1_input": 0, "power1_max": 0})
    host.write_all(intel + "/hwmon/hwmon0", {"name": "i915_gt0", "energy1_input": 77})
    host.write("sys/class/drm/card1/gt_cur_freq_mhz", "1300\n")
    host.drm_gpu("fb000000.gpu", "panthor", 2)
    monitor = start()
    host.write(intel + "/hwmon/hwmon1/energy1_input", "5000000\n")
    time.sleep(0.5)
    report = monitor.tick()

    row = report.one("device", gpu=AMD, vendor="amd", driver="amdgpu")
    assert "Navi 31" in row["model"]
    expected = {"utilization_percent": 37, "memory_total_bytes": 24 << 30, "power_watts": 210}
    expected |= {"memory_dedicated_bytes": 1 << 30, "memory_shared_bytes": 4096, "holders": 0}
    expected |= {"temperature_celsius": 54, "power_limit_watts": 303, "up": 1}
    expected |= {"clock_core_hertz": 2_400_000_000, "clock_memory_hertz": 1_250_000_000}
    assert expected.items() <= row.items()
    row = report.one("device", gpu="0000:00:02.0", vendor="intel")
    seconds = (row["unix_ms"] - monitor.history[0][0]["unix_ms"]) / 1000
    assert row["power_watts"] == pytest.approx(5 / seconds, rel=0.02)
    assert (row["energy_joules_total"], row["clock_core_hertz"]) == (5, 1_300_000_000)
    assert not {"power_limit_watts", "utilization_percent"} & row.keys()
    assert report.one("device", gpu="fb000000.gpu")["driver"] == "panthor"


def test_use_and_then_idleness(start, host):
    host.drm_gpu(AMD, "amdgpu", 0, "1002:744C", {"gpu_busy_percent": 0})
    host.process(100, nodes=[RENDER], fdinfo=[fdinfo(memory_vram="4 MiB")])
    monitor = start("--process-engines")
    before = monitor.tick().one("owner_gpu", owner="user1/job", gpu=AMD)
    assert (before["activity_idle"], before["memory_dedicated_bytes"]) == (1, 4 << 20)

    # amdgpu names an engine only once it has been used.
    host.fdinfo(
        100, fdinfo(memory_vram="4 MiB", engine_gfx="200000000 ns", engine_dec="50000000 ns")
    )
    time.sleep(0.5)
    report = monitor.tick()
    percent = 200 / (report[0]["unix_ms"] - before["unix_ms"]) * 100
    assert report.one("process_gpu", pid="100")["utilization_percent"] == pytest.approx(
        percent, rel=0.02
    )
    assert report.one("device")["utilization_percent"] == pytest.approx(percent, rel=0.02)
    assert report.one("device")["decoder_percent"] == pytest.approx(percent / 4, rel=0.02)
    assert report.one("engine", engine="gfx")["engine_time_seconds"] == 0.2
    assert report.one("process_engine", pid="100", engine="dec")["engine_time_seconds"] == 0.05
    assert report.one("owner_gpu")["idle_seconds"] == 0
    assert monitor.tick().one("owner_gpu")["idle_seconds"] > 0


def test_xe_counts_cycles(start, host):
    def at(cycles, clock):
        return fdinfo(driver="xe", cycles_ccs=cycles, total_cycles_ccs=clock, engine_capacity_ccs=4)

    host.drm_gpu(AMD, "xe", 0, "8086:E20B")
    host.process(100, nodes=[RENDER], fdinfo=[at(10, 1000)])
    monitor = start()
    host.fdinfo(100, at(1010, 2000))
    assert monitor.tick().one("process_gpu")["utilization_percent"] == 25


def test_one_client_on_many_descriptors_counts_once(start, host):
    host.drm_gpu(AMD, "amdgpu", 0, "1002:744C")
    host.drm_gpu("0000:04:00.0", "amdgpu", 1, "1002:744C")
    shared = fdinfo(217, memory_vram="2068 KiB")
    host.process(1, "systemd", nodes=[(226, 0)], fdinfo=[shared])
    elsewhere = fdinfo(217, memory_vram="8 KiB")
    host.process(900, nodes=[(226, 0), (226, 0), (226, 129)], fdinfo=[shared, shared, elsewhere])
    monitor = start()
    host.process(800, "older", nodes=[(226, 0)], fdinfo=[shared])
    rows = monitor.tick().all("process_gpu")
    found = [(row["pid"], row["gpu"], row["memory_dedicated_bytes"]) for row in rows]
    assert found == [("900", AMD, 2117632), ("900", "0000:04:00.0", 8192)]


def test_rocm_has_its_memory_from_kfd_and_is_not_idle_on_its_silence(start, host):
    for index, address in enumerate((AMD, "0000:04:00.0")):
        host.drm_gpu(address, "amdgpu", index, "1002:740F")
        node = {
            "gpu_id": 500 + index,
            "properties": f"simd_count 4\ndrm_render_minor {128 + index}",
        }
        host.write_all(f"sys/class/kfd/kfd/topology/nodes/{index + 1}", node)
    host.write_all("sys/class/kfd/kfd/proc/100", {"vram_500": 3 << 30, "vram_501": 0})
    clients = [
        fdinfo(1, memory_vram="1024 MiB", engine_gfx="5 ns"),
        fdinfo(2, memory_vram="12 KiB"),
    ]
    host.process(100, nodes=[RENDER, (226, 129), KFD], fdinfo=clients)
    monitor = start()
    for _ in range(3):
        row = monitor.tick().one("process_gpu")
        assert (row["gpu"], row["memory_dedicated_bytes"], row["activity_unknown"]) == (
            AMD,
            3 << 30,
            1,
        )


def test_an_apu_and_the_old_amdgpu_form(start, host):
    host.process(
        100,
        nodes=[RENDER],
        fdinfo=[fdinfo(pdev=AMD, memory_gtt="25258000 KiB", memory_vram="5348 KiB")],
    )
    host.process(200, nodes=[RENDER], fdinfo=[f"pdev:\t{AMD}\npasid:\t32770\nvram mem:\t1024 kB\n"])
    report = start().tick()
    apu, old = (report.one("process_gpu", pid=pid, gpu=AMD) for pid in ("100", "200"))
    assert (apu["memory_shared_bytes"], apu["memory_dedicated_bytes"]) == (25864192000, 5476352)
    assert (old["memory_dedicated_bytes"], old["activity_unknown"]) == (1048576, 1)


@pytest.mark.parametrize("profiling", [0, 1])
def test_panfrost_is_measured_only_while_it_profiles(start, host, profiling):
    host.drm_gpu("ff9a0000.gpu", "panfrost", 0, files={"profiling": profiling})
    host.process(100, nodes=[RENDER], fdinfo=[fdinfo(driver="panfrost", engine_fragment="0 ns")])
    assert start().tick().one("process_gpu")["activity_idle"] == profiling


def test_dynamic_majors_and_dxg(start, host):
    host.write("proc/devices", "Character devices:\n508 nvidia-uvm\n")
    host.write("proc/misc", "125 dxg\n200 tun\n")
    for pid, node in ((100, (508, 0)), (200, (10, 125)), (300, (10, 200))):
        host.process(pid, nodes=[node])
    report = start().tick()
    assert sorted(row["pid"] for row in report.all("process")) == ["100", "200"]
    assert report.one("process_gpu")["gpu"] == "dxg"


def test_a_sleeping_gpu_is_left_alone(start, host):
    folder = host.drm_gpu(AMD, "amdgpu", 0, "1002:744C", {"gpu_busy_percent": 5})
    host.write_all(folder + "/power", {"control": "auto", "runtime_status": "suspended"})
    row = start().tick().one("device")
    assert (row["up"], row["suspended"]) == (1, 1)
    assert "utilization_percent" not in row


def test_odd_files_cost_their_own_fields_and_are_counted(start, host):
    files = {"gpu_busy_percent": "lots", "mem_info_vram_used": -5, "mem_info_vram_total": 1024}
    folder = host.drm_gpu(AMD, "amdgpu", 0, "1002:744C", files)
    os.mkfifo(host.root / folder / "mem_info_gtt_used")
    good = fdinfo(1, memory_vram="4 KiB", engine_gfx="100 ns")
    host.process(100, nodes=[RENDER], fdinfo=[good[:-5]])
    host.process(200, nodes=[RENDER], fdinfo=[fdinfo(2, memory_vram="8 KiB", engine_gfx="1 ns")])
    host.process(300, nodes=[RENDER], fdinfo=[b"\xff" * (2 << 20)])
    monitor = start()
    before = monitor.tick().one("source", source="drm")["dropped_total"]
    report = monitor.tick()
    assert report.one("source", source="drm")["dropped_total"] == before + 5
    device = report.one("device")
    assert device["memory_total_bytes"] == 1024
    assert (
        not {"utilization_percent", "memory_dedicated_bytes", "memory_shared_bytes"} & device.keys()
    )
    rows = [report.one("process_gpu", pid=pid) for pid in ("100", "200", "300")]
    assert [row.get("memory_dedicated_bytes") for row in rows] == [4096, 8192, None]
    assert [row["activity_idle"] for row in rows] == [0, 1, 0]


def test_the_public_samples_reach_the_rows(start, host):
    table = SAMPLES / "fdinfo/SOURCES.tsv"
    if not table.exists():
        pytest.skip("the public samples are not beside the project")
    samples = list(csv.DictReader(table.read_text().splitlines(), delimiter="\t"))
    for index, sample in enumerate(samples):
        text = (SAMPLES / "fdinfo" / sample["file"]).read_text()
        host.process(100 + index, nodes=[(226, 128 + index)], fdinfo=[text])
    report = start("--process-engines").tick()

    def pairs(cell):
        return {
            key: int(value)
            for key, value in (item.split("=") for item in cell.split(",") if item != "-")
        }

    for index, sample in enumerate(samples):
        row = report.one("process_gpu", pid=str(100 + index))
        regions = pairs(sample["total_bytes"]) | pairs(sample["resident_bytes"])
        for field, names in (
            ("dedicated", ("vram", "local")),
            ("shared", ("gtt", "system", "memory", "cpu")),
        ):
            sizes = [size for region, size in regions.items() if region.startswith(names)]
            assert row.get(f"memory_{field}_bytes") == (sum(sizes) if sizes else None), sample
        for engine, busy in pairs(sample["engine_ns"]).items():
            found = report.one("process_engine", pid=row["pid"], engine=engine)
            assert found["engine_time_seconds"] == pytest.approx(busy / 1e9, abs=1e-9)


def test_a_full_device_is_not_explained_by_a_client_with_no_engine_time(start, host):
    host.drm_gpu(AMD, "amdgpu", 0, "1002:744C", {"gpu_busy_percent": 100})
    host.process(100, nodes=[RENDER], fdinfo=[fdinfo(memory_vram="4 MiB")])
    report = start().tick()
    assert report.one("owner_gpu")["activity_unknown"] == 1
    assert report.one("device")["utilization_percent"] == 100


@pytest.mark.parametrize(
    ("revision", "activity", "links"), [(4, 56, 104), (5, 88, 144), (8, 76, 136)]
)
def test_an_mi300_proves_its_rocm_job_idle_or_active(start, host, revision, activity, links):
    def count(busy, kib=0):
        table = bytearray(b"\xff" * 400)
        struct.pack_into("<HBB", table, 0, len(table), 1, revision)
        struct.pack_into("<II", table, activity, busy % 2**32, 7)
        struct.pack_into("<Q", table, links + 8, kib)
        host.write(folder + "/gpu_metrics", bytes(table))

    def row(kind="owner_gpu"):
        time.sleep(0.1)
        return monitor.tick().one(kind)

    folder = host.drm_gpu(AMD, "amdgpu", 0, "1002:74A1", {"gpu_busy_percent": 0})
    node = {"gpu_id": 500, "properties": "drm_render_minor 128"}
    host.write_all("sys/class/kfd/kfd/topology/nodes/1", node)
    job = "sys/class/kfd/kfd/proc/100"
    host.write_all(job, {"vram_500": 3 << 30, "stats_500/cu_occupancy": 0})
    host.process(100, nodes=[RENDER, KFD], fdinfo=[fdinfo(memory_vram="1 MiB")])
    count(2**32 - 10)
    monitor = start()
    assert row()["activity_idle"] == 1
    count(2**32 + 5000)
    assert row()["activity_unknown"] == 1
    assert row()["activity_idle"] == 1
    count(2**32 + 5000, kib=1 << 20)
    assert row("device")["link_bytes_s"] > 10**8
    assert monitor.history[-1].one("owner_gpu")["activity_unknown"] == 1
    host.write_all(job, {"stats_500/cu_occupancy": 12})
    assert row()["activity_active"] == 1


def test_eight_mi300_are_eight_gpus(start, host):
    for index in range(64):
        if index % 8 == 0:
            host.drm_gpu(f"0000:{index:02x}:00.0", "amdgpu", index, "1002:74A1")
        else:
            host.drm_gpu(f"amdgpu_xcp.{index}", "", index)
    nodes = sorted(row["node"] for row in start().tick().all("device"))
    assert nodes == [f"renderD{minor}" for minor in range(128, 192, 8)]


@pytest.mark.parametrize(
    ("driver", "file", "step"),
    [("intel_vpu", "npu_busy_time_us", 250_000), ("xe", "tile0/gt0/gtidle/idle_residency_ms", 250)],
)
def test_a_devices_own_counter_gives_its_use(start, host, driver, file, step):
    folder = host.drm_gpu(AMD, driver, 0, "8086:7D1D", {file: 1000})
    host.process(100, nodes=[RENDER], fdinfo=[fdinfo(driver=driver, engine_ccs="5 ns")])
    monitor = start()
    host.write_all(folder, {file: 1000 + step})
    time.sleep(0.5)
    report = monitor.tick()
    share = 25_000 / (report[0]["unix_ms"] - monitor.history[0][0]["unix_ms"])
    expected = 100 - share if driver == "xe" else share
    assert report.one("device")["utilization_percent"] == pytest.approx(expected, abs=5)
    assert report.one("owner_gpu")["activity_unknown"] == 1


def test_a_temperature_far_past_the_critical_one_is_dropped(start, host):
    sensors = host.drm_gpu(AMD, "amdgpu", 0, "1002:744C") + "/hwmon/hwmon0"
    host.write_all(sensors, {"temp1_input": 42000, "temp1_crit": 100_000})
    monitor = start()
    assert monitor.tick().one("device")["temperature_celsius"] == 42
    host.write_all(sensors, {"temp1_input": 511_000})
    report = monitor.tick()
    assert "temperature_celsius" not in report.one("device")
    assert report.one("source", source="drm")["dropped_total"] == 1


@pytest.mark.parametrize(("ids", "decodes"), [("1002:744C", True), ("1002:73BF", False)])
def test_one_video_ring_counts_as_decoder_too(start, host, ids, decodes):
    host.drm_gpu(AMD, "amdgpu", 0, ids)
    host.process(100, nodes=[RENDER], fdinfo=[fdinfo(engine_enc="0 ns")])
    monitor = start()
    host.fdinfo(100, fdinfo(engine_enc="30000000 ns"))
    row = monitor.tick().one("device")
    assert row["encoder_percent"] > 0
    assert row.get("decoder_percent") == (row["encoder_percent"] if decodes else None)


def test_the_holder_of_a_suspended_gpu_is_idle(start, host):
    folder = host.drm_gpu(AMD, "xe", 0, "8086:E20B")
    host.write_all(folder + "/power", {"control": "auto", "runtime_status": "suspended"})
    host.process(100, nodes=[RENDER])
    assert start().tick().one("owner_gpu")["activity_idle"] == 1
