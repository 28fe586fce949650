"""The stand-in for NVML says of known work what a driver would, and goes wrong when told to."""

import ctypes
import os
import signal
import statistics
import struct
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_uint, c_uint64, c_void_p

import pytest

from harness.nvml import FIRST, GIB, MILLISECOND, SECOND, SECONDS, TICK, uuid
from harness.support import NOBODY, eventually, run

pytestmark = pytest.mark.long

INVALID, UNSUPPORTED, NOT_FOUND, TOO_SMALL, TIMEOUT = 2, 3, 6, 7, 10
START = 10_000_000_000 * TICK
MIB = 1 << 20


class Driver:
    """Calls the library with layouts written out from NVIDIA's header, not with gputally's."""

    def __init__(self, nvml):
        self.nvml = nvml
        self.library = ctypes.CDLL(str(nvml.libraries / "nvml-current/libnvidia-ml.so.1"))
        assert self.library.nvmlInit_v2() == 0
        self.handles = [self.handle("DeviceGetHandleByIndex_v2", i) for i in range(len(nvml.gpus))]
        self.gpu = self.handles[0]

    def call(self, name, *arguments):
        return getattr(self.library, "nvml" + name)(*arguments)

    def handle(self, name, *arguments):
        handle = c_void_p()
        assert self.call(name, *arguments, byref(handle)) == 0
        return handle

    def read(self, name, layout, device=None):
        """What a call with one result gives, or else its code."""
        out = ctypes.create_string_buffer(struct.calcsize(layout))
        return self.call(name, device or self.gpu, out) or struct.unpack(layout, out)

    def utilization(self, device=None):
        return self.read("DeviceGetUtilizationRates", "II", device)

    def wait(self, microseconds):
        self.nvml.set(now=self.nvml.now() + microseconds)

    def records(self, cursor=0):
        """(time, sm, memory, encoder, decoder, jpeg, ofa) by PID, or else the code."""
        out = ctypes.create_string_buffer(40 * 100)
        request = bytearray(struct.pack("IIQP", 0x01000018, 100, cursor, ctypes.addressof(out)))
        pointer = (ctypes.c_char * 24).from_buffer(request)
        if code := self.call("DeviceGetProcessesUtilizationInfo", self.gpu, pointer):
            return code
        rows = list(struct.iter_unpack("Q7I4x", out))[: struct.unpack("IIQP", request)[1]]
        return {pid: (stamp, *figures) for stamp, pid, *figures in rows}

    def old_records(self, cursor=0):
        out, count = ctypes.create_string_buffer(32 * 100), c_uint(100)
        arguments = (self.gpu, out, byref(count), c_uint64(cursor))
        if code := self.call("DeviceGetProcessUtilization", *arguments):
            return code
        return {pid: tuple(rest) for pid, *rest in struct.iter_unpack("IQ4I", out) if pid}

    def history(self, kind=1, cursor=0):
        out, count = ctypes.create_string_buffer(16 * 100), c_uint(100)
        arguments = (self.gpu, kind, c_uint64(cursor), byref(c_uint()), byref(count), out)
        code = self.call("DeviceGetSamples", *arguments)
        return code or list(struct.iter_unpack("QI4x", out))[: count.value]

    def windows(self, count, length=2 * SECONDS):
        """The records of each of so many windows in a row."""
        for _ in range(count):
            cursor = self.nvml.now()
            self.wait(length)
            records = self.records(cursor)
            yield {} if records == NOT_FOUND else records

    def field(self, number, scope=0):
        entry = ctypes.create_string_buffer(struct.pack("II", number, scope), 40)
        assert self.call("DeviceGetFieldValues", self.gpu, 1, entry) == 0
        kind, code, bits = struct.unpack("24xIIQ", entry)
        return None if code else bits % 2**32 if kind == 1 else bits

    def gpm(self, metrics, apart=SECONDS, instance=None):
        """The metrics' values, with None for a refused one, or else the first failing code."""
        samples = [self.handle("GpmSampleAlloc") for _ in range(2)]
        for sample in samples:
            self.wait(apart)
            call = (
                ("GpmMigSampleGet", self.gpu, instance) if instance else ("GpmSampleGet", self.gpu)
            )
            if code := self.call(*call, sample):
                return code
        request = struct.pack("IIPP", 1, len(metrics), *(sample.value for sample in samples))
        request += b"".join(struct.pack("I36x", metric) for metric in metrics)
        out = ctypes.create_string_buffer(request, len(request))
        values = self.call("GpmMetricsGet", out) or struct.iter_unpack("4xId24x", out.raw[24:])
        assert [self.call("GpmSampleFree", sample) for sample in samples] == [0, 0]
        return values if isinstance(values, int) else [None if c else v for c, v in values]

    def processes(self, device):
        out, count = ctypes.create_string_buffer(24 * 8), c_uint(8)
        code = self.call("DeviceGetComputeRunningProcesses_v2", device, byref(count), out)
        return code or [row[:3] for row in struct.iter_unpack("IQII", out)][: count.value]


@pytest.fixture
def driver(nvml):
    """It finds its scenario with no variable, and its time stands still until it is moved."""
    nvml.set(now=START, booted=START - 3600 * SECONDS)
    loaded = Driver(nvml)
    yield loaded
    nvml.set(hang=None)
    loaded.call("Shutdown")


def begin(driver, **keys):
    """Sets the first GPU's keys, and lets the ring fill."""
    driver.nvml.set_gpu(0, **keys)
    driver.wait(80 * TICK)


def test_a_quiet_gpu_names_nobody_and_has_a_ring_of_zeros(driver):
    begin(driver, compute=[[41, GIB]])
    assert driver.records() == driver.old_records() == NOT_FOUND
    times, values = zip(*driver.history(), strict=True)
    assert (len(times), set(values), times[-1]) == (72, {0}, driver.nvml.now())
    assert times[-1] - times[1] == pytest.approx(11.75 * SECONDS, abs=MILLISECOND)
    assert [stamp for stamp, _ in driver.history(cursor=times[-3])] == list(times[-2:])
    assert driver.history(cursor=times[-1]) == NOT_FOUND


def test_a_small_sharer_is_missing_from_half_of_all_windows_but_right_on_average(driver):
    begin(driver, use=[{"pid": 41, "sm": 95}, {"pid": 42, "sm": 5}])
    windows = list(driver.windows(1500))
    assert statistics.mean(42 not in each for each in windows) == pytest.approx(0.54, abs=0.04)
    shares = [each[42][1] if 42 in each else 0 for each in windows]
    assert statistics.mean(shares) == pytest.approx(5, abs=0.7)


def test_a_light_sole_holder_shows_in_the_device_and_hardly_in_its_own_record(driver):
    begin(driver, use=[{"pid": 41, "sm": 4}])
    assert {value for _, value in driver.history()} == {4}
    figures = [each[41][1] for each in driver.windows(200) if each]
    assert 50 < len(figures) < 110
    assert max(figures) <= 1
    begin(driver, omits_zero_records=True)
    assert {each[41][1] for each in driver.windows(200) if each} == {1}


def test_an_old_cursor_waters_a_burst_down_until_it_leaves_the_ring(driver):
    driver.nvml.set_gpu(0, use=[{"pid": 41, "sm": 100, "until": START + 6 * TICK}])
    driver.wait(12 * TICK)
    assert driver.records(START) == {41: (START + 6 * TICK, 50, 0, 0, 0, 0, 0)}
    assert driver.old_records() == {41: (START + 6 * TICK, 8, 0, 0, 0)}
    assert driver.records(START + 6 * TICK) == NOT_FOUND
    assert driver.utilization() == (0, 0)
    driver.wait(66 * TICK)
    assert driver.records() == NOT_FOUND


def test_a_short_burst_always_shows_in_the_device_and_is_seldom_named(driver):
    begin(driver, use=[{"pid": 41, "sm": 100, "period": 5 * SECONDS, "burst": 20 * MILLISECOND}])
    named = 0
    for records in driver.windows(200, 5 * SECONDS):
        ticks = driver.history(cursor=driver.nvml.now() - 5 * SECONDS)
        assert sum(value for _, value in ticks) == pytest.approx(12, abs=1)
        named += 41 in records
    assert named == pytest.approx(200 * 20 * MILLISECOND / TICK, abs=4)


def test_each_engine_has_its_own_figures_and_video_is_not_utilization(driver):
    use = [{"pid": 41, "encoder": 100}, {"pid": 42, "jpeg": 100, "ofa": 100}]
    begin(driver, use=[*use, {"pid": 43, "memory": 100}, {"decoder": 30}])
    assert driver.utilization() == (0, 100)
    assert [driver.history(kind)[-1][1] for kind in (1, 2, 3, 4, 8, 9)] == [
        0,
        100,
        100,
        30,
        100,
        100,
    ]
    assert {pid: record[1:] for pid, record in driver.records().items()} == {
        41: (0, 0, 100, 0, 0, 0),
        42: (0, 0, 0, 0, 100, 100),
        43: (0, 100, 0, 0, 0, 0),
    }
    assert driver.old_records().keys() == {41, 43}


def test_present_utilization_covers_up_to_a_second(driver):
    driver.nvml.set_gpu(0, use=[{"pid": 41, "sm": 90, "until": START + 2 * TICK}])
    driver.wait(6 * TICK)
    assert driver.utilization() == (0, 0)
    driver.nvml.set_gpu(0, utilization_ticks=6)
    assert driver.utilization() == (30, 0)


def test_answers_depend_on_the_seed_alone(driver, nvml):
    begin(driver, use=[{"pid": pid, "sm": 20} for pid in range(41, 46)])
    first = driver.records()
    nvml.set(seed=1)
    assert driver.records() != first
    nvml.set(seed=0)
    assert driver.records() == first


def test_a_floor_a_claim_and_mps_decide_who_is_named(driver):
    begin(driver, utilization=100, named=[{"pid": 42, "sm": 1}])
    assert (driver.utilization(), driver.records()) == (
        (100, 0),
        {42: (driver.nvml.now(), 1, *[0] * 5)},
    )
    begin(
        driver,
        utilization=0,
        named=[],
        compute=[[40, 1]],
        mps=[[41, 1]],
        use=[{"pid": 41, "sm": 100}],
    )
    assert driver.records().keys() == {40}


def test_a_busy_process_is_left_out_by_chance(driver):
    begin(driver, use=[{"pid": 41, "sm": 100}], left_out=0.2)
    assert sum(not each for each in driver.windows(500)) == pytest.approx(100, abs=30)


def test_taking_a_load_away_leaves_the_past_alone(driver):
    begin(driver, use=[{"pid": 41, "sm": 100}])
    driver.nvml.set_gpu(0, use=[])
    driver.wait(18 * TICK)
    assert [value for _, value in driver.history()] == [100] * 54 + [0] * 18


def test_the_clock_may_count_from_boot_and_step_back(driver, nvml):
    nvml.set(clock="boot")
    begin(driver, use=[{"pid": 41, "sm": 100}])
    cursor = driver.history()[-1][0]
    assert cursor == driver.records()[41][0] == 3600 * SECONDS + 80 * TICK
    assert driver.records(nvml.now() - SECONDS) == NOT_FOUND
    driver.wait(1)
    nvml.step_clock(-100)
    driver.wait(20 * SECONDS)
    assert driver.records(cursor) == NOT_FOUND
    assert driver.records()[41][0] < cursor


def test_device_samples_may_be_empty_or_padded(driver):
    begin(driver, history="empty_when_idle", encoder=7)
    assert (driver.history(1), len(driver.history(3))) == (NOT_FOUND, 72)
    begin(driver, history="empty")
    assert driver.history(3) == NOT_FOUND
    begin(driver, history="padded")
    now = driver.nvml.now()
    assert driver.history(3, now - 1) == [(now, 7)] + [(0, 0)] * 71


def test_calls_are_refused_by_name_by_family_at_random_or_all(driver, nvml):
    begin(driver, use=[{"pid": 41, "sm": 100}], codes={"samples:old": UNSUPPORTED})
    assert (driver.old_records(), driver.records().keys()) == (UNSUPPORTED, {41})
    nvml.set_gpu(0, codes={"samples": 4})
    assert (driver.old_records(), driver.records(), driver.utilization()) == (4, 4, (100, 0))
    nvml.set_gpu(0, flaky={"utilization": 0.1})
    assert [driver.utilization() for _ in range(1000)].count(999) == pytest.approx(100, abs=35)
    nvml.set_gpu(0, codes=None, flaky=None, unsupported=True)
    answers = [driver.utilization(), driver.records(), driver.processes(driver.gpu)]
    assert answers == [UNSUPPORTED] * 3
    assert driver.utilization(driver.handles[1]) == (0, 0)


def test_copies_show_in_gpm_and_the_counters_and_on_no_engine(driver):
    copies = {"pid": 41, "pcie_received": 3000 * MIB, "link_sent": 100 * MIB}
    assert (driver.gpm([2]), driver.field(198)) == (UNSUPPORTED, None)
    driver.nvml.set_gpu(0, use=[copies], gpm=True, counts_traffic=True)
    assert driver.gpm([1, 20, 21, 60, 61]) == pytest.approx([0, 0, 3000, 0, 100])
    assert (driver.records(), driver.utilization()) == (NOT_FOUND, (0, 0))
    assert [driver.field(197), driver.field(198)] == [0, 6000 * MIB - 2**32]
    assert [driver.field(138, 2**32 - 1), driver.field(138, 0)] == [200 << 10, 50 << 10]


def test_gpm_is_exact_and_refuses_close_samples(driver):
    load = {"pid": 41, "sm": 80, "sm_active": 40, "tensor": 20, "memory": 10, "decoder": 6}
    begin(driver, gpm=True, use=[load | {"period": SECONDS, "burst": SECONDS // 2}])
    assert driver.gpm([1, 2, 5, 10, 30, 31]) == pytest.approx([40, 20, 10, 5, 3, None])
    assert driver.gpm([2], apart=99 * MILLISECOND) == INVALID


def test_mig_has_lists_and_gpm_but_no_ring(driver, nvml):
    busy = {"id": 5, "slices": 3, "compute": [[41, GIB]], "use": [{"pid": 41, "sm": 70}]}
    begin(driver, gpm=True, mig=[busy, {"id": 9, "uuid": "MIG-b", "compute": [[42, GIB]]}])
    first, second = (
        driver.handle("DeviceGetMigDeviceHandleByIndex", driver.gpu, i) for i in (0, 1)
    )
    assert [driver.utilization(), driver.records(), driver.history()] == [UNSUPPORTED] * 3
    assert driver.read("DeviceGetGpuInstanceId", "I", first) == (5,)
    assert driver.read("DeviceGetAttributes_v2", "8IQ", first)[6] == 3
    name = ctypes.create_string_buffer(96)
    assert (driver.call("DeviceGetUUID", second, name, 96), name.value) == (0, b"MIG-b")
    assert [driver.gpm([2], instance=i)[0] for i in (5, 9, None)] == pytest.approx([70, 0, 30])
    assert driver.gpm([2], instance=1) == INVALID
    assert driver.processes(driver.gpu) == [(41, GIB, 5), (42, GIB, 9)]
    nvml.set_gpu(0, codes={"compute": 4})
    assert (driver.processes(driver.gpu), driver.processes(second)) == (4, [(42, GIB, 9)])


def test_energy_integrates_the_power_as_it_changes(driver, nvml):
    nvml.set_gpu(0, milliwatts=100_000, millijoules=5, counts_energy=True)
    driver.wait(10 * SECONDS)
    nvml.set_gpu(0, milliwatts=50_000, use=[{"pid": 41, "sm": 100, "milliwatts": 250_000}])
    driver.wait(2 * SECONDS)
    assert driver.read("DeviceGetPowerUsage", "I") == (300_000,)
    assert driver.read("DeviceGetTotalEnergyConsumption", "Q") == (1_600_005,)


def test_health_fields_have_a_status_each(driver, nvml):
    nvml.set_gpu(0, recovery_action=1, remapped_correctable=3, remap_failed=0, driver_model=1)
    assert [driver.field(number) for number in (230, 142, 143, 145, 1)] == [1, 3, None, 0, None]
    model = c_uint()
    assert driver.call("DeviceGetDriverModel_v2", driver.gpu, byref(model), None) == 0
    assert model.value == 1


def test_an_event_set_gets_later_xids_of_its_own_gpus(driver, nvml):
    nvml.set(xids=[[0, 13]])
    events = driver.handle("EventSetCreate")
    assert driver.call("DeviceRegisterEvents", driver.gpu, c_uint64(8), events) == 0
    nvml.set(xids=[[0, 13], [1, 31], [0, 79]])
    out = ctypes.create_string_buffer(32)
    assert [driver.call("EventSetWait_v2", events, out, 10) for _ in range(2)] == [0, TIMEOUT]
    assert struct.unpack_from("PQQ", out) == (driver.gpu.value, 8, 79)
    driver.call("EventSetFree", events)


@pytest.mark.parametrize("one_lock", [False, True])
def test_a_hung_gpu_holds_up_others_only_behind_one_lock(driver, nvml, one_lock):
    nvml.set(one_lock=one_lock)
    with ThreadPoolExecutor() as pool:
        try:
            nvml.set_gpu(0, hang="*")
            sick = pool.submit(driver.utilization)
            eventually(lambda: f"utilization {FIRST}" in nvml.calls())
            time.sleep(0.2)
            well = pool.submit(driver.utilization, driver.handles[1])
            eventually(
                well.done if not one_lock else lambda: f"utilization {SECOND}" in nvml.calls()
            )
            time.sleep(0.2)
            assert (sick.done(), well.done()) == (False, not one_lock)
        finally:
            nvml.set_gpu(0, hang=None)
        assert sick.result() == well.result() == (0, 0)


def test_slow_calls_of_eight_gpus_add_up_behind_one_lock(nvml):
    nvml.set_gpu_count(8, utilization=50)
    nvml.set(init_ms=200, delay_ms={"utilization": 40}, one_lock=True)
    began = time.monotonic()
    driver = Driver(nvml)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(driver.utilization, driver.handles)) == [(50, 0)] * 8
    assert time.monotonic() - began >= 0.2 + 8 * 0.04
    assert f"utilization {uuid(7)}" in nvml.calls()
    assert (nvml.users(), driver.call("Shutdown"), nvml.users()) == ([os.getpid()], 0, [])


CLIENT = """
import ctypes, os, sys
nvml, gpu, out = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p(), (ctypes.c_uint * 2)()
assert nvml.nvmlInit_v2() == nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(gpu)) == 0
def sizes():
    return len(os.listdir("/proc/self/fd")), int(open("/proc/self/statm").read().split()[1])
before = sizes()
nvml.nvmlDeviceGetUtilizationRates(gpu, out)
print(out[0], *(new - old for old, new in zip(before, sizes())))
"""


@pytest.mark.parametrize(
    ("crash", "status"), [("segv", -signal.SIGSEGV), ("abort", -signal.SIGABRT), ("exit", 1)]
)
def test_a_crash_ends_the_caller_in_the_named_call(nvml, folder, crash, status):
    nvml.set(crash=crash, crash_in="utilization")
    result = run(sys.executable, "-Sc", CLIENT, nvml.install(folder / "a/lib"), cwd=folder)
    assert (result.returncode, result.stdout, result.stderr) == (status, "", "")
    assert nvml.calls() == ["init", f"handle {FIRST}", f"utilization {FIRST}"]
    assert (len(nvml.pids()), nvml.users()) == (1, [])


def test_leaks_grow_the_caller(nvml, folder):
    library = nvml.install(folder / "a/lib")
    growth = {}
    for crash in ("leak", "leak_descriptors"):
        nvml.set(crash=crash)
        growth[crash] = [*map(int, run(sys.executable, "-Sc", CLIENT, library).stdout.split()[1:])]
    assert (growth["leak"][0], growth["leak_descriptors"][0]) == (0, 32)
    assert growth["leak"][1] * os.sysconf("SC_PAGESIZE") > 15 * MIB


def test_it_answers_a_user_who_cannot_write_its_logs(nvml, folder):
    nvml.set_gpu(0, utilization=73)
    for suffix in ("calls", "pids"):
        nvml.beside(suffix).chmod(0o644)
    result = run(*NOBODY, "/usr/bin/python3", "-Sc", CLIENT, nvml.install(folder / "a/lib"))
    assert (result.stdout.split()[:1], nvml.calls()) == (["73"], [])
