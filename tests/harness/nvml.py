"""Scripts the stand-in for NVML.

A test states what truly happens on each GPU, and the stand-in derives what a driver would say of
it: standins/nvml/driver_model.hpp tells how. Times are Unix microseconds, as `microseconds` gives
them. A key that is set to None is left out.

The scenario's keys:
  init            the code that nvmlInit gives; while it is not 0, other calls are uninitialised
  init_ms         how long nvmlInit takes
  banner          what nvmlInit prints on standard output
  driver_version  what nvmlSystemGetDriverVersion gives
  stride, missing_list_version   the layout of process lists
  xids            [GPU index, code] for each event so far
  seed            decides whom each tick finds on an engine, and which flaky calls fail
  clock           the epoch of the driver's times: "unix", or "boot" for the time `booted`
  clock_steps     [when, by how much] for each step of the driver's clock; see `step_clock`
  now             stops the true time there, for tests of the stand-in itself
  one_lock        the calls of all GPUs in a process queue, also behind one that is slow or hung
  cuda_fails      a function of the stand-in for libcuda, which works on the first GPU, that fails
  leak_bytes      how much each leaking call loses: 16 MiB unless set, and 1 GiB in all at most

Faults are keys of the scenario, for all GPUs, or of one GPU or MIG instance:
  code            the code of every call
  codes           {call: code}; a partitioned GPU's are not its instances'
  flaky           {call: chance from 0 to 1} of failing with `flaky_code`, or else with 999
  delay_ms        {call: how long it takes}
  hang            a call, or a list of them, that does not return while this is set
  crash           "segv", "abort", "exit", "leak" (memory) or "leak_descriptors"
  crash_in        the call, or list of them, in which that happens; "*" unless set
`flaky` and `delay_ms` also take a bare number, for "*". A call is given by its name, by the part
before the colon, or as "*", which is every call on a GPU. `calls` logs these with the GPU's UUID:
  handle, memory, utilization, encoder, decoder, jpeg, ofa, fields, events, compute, graphics, mps
  samples:old, samples:new      the two calls for each process's use; Blackwell refuses the old one
  history:gpu, :memory, :encoder, :decoder, :jpeg, :ofa     nvmlDeviceGetSamples
  mig:mode, :count, :handle, :id, :attributes       and gpm:support, :sample, :mig
  the call for a plain figure has the figure's name
These are on no GPU, so only the scenario's faults reach them, and only by name: init, shutdown,
count, lookup, driver_version, event_set, wait, gpm:metrics. The first two are logged, and so are
gpm:alloc, gpm:free, and gpm:overlap for two threads in GPM at once.

A GPU's plain figures, whose calls answer Not Supported without them:
  uuid, name, pci, minor, total, used, celsius, milliwatts, limit, millijoules, core_mhz,
  memory_mhz, reasons, corrected, uncorrected, persistence, driver_model (0 WDDM, 1 TCC, 2 MCDM)
and its field values, likewise:
  recovery_action, remapped_correctable, remapped_uncorrectable, remap_pending, remap_failed

What happens on a GPU:
  compute, graphics, mps   [pid, bytes or None] for each process
  mps_server      who is named for the work of those in `mps`; the first of `compute` unless set
  use             the true loads, each with any of
      pid                     whose it is; without one, nobody is named for it
      sm, memory, encoder, decoder, jpeg, ofa    its percentage of each engine's time
      from, until             when it lasts
      period, burst           it is on for the first `burst` of each `period`
      sm_active, tensor, dram GPM's percentages: the same as `sm`, 0 and as `memory` unless set
      pcie_sent, pcie_received, link_sent, link_received    bytes a second, on no engine
      milliwatts              what it adds to the GPU's own
  utilization, memory_activity, encoder, decoder, jpeg, ofa
                  the engine is at least this busy, and nobody is named for the difference
  named           {pid, sm, ...} for each process that the driver names at just these figures
                  whatever the device does; use it where a test needs an exact share
The past stays as it was: a load, floor or power begins when it is set, unless it has a `from`, and
ends when it is taken away. Until something has initialised the library there is no past to keep,
and what is set has been so for a minute. Later changes show in full two ticks (TICK) on.

How a GPU's driver tells of it:
  unsupported     every call but for the handle, UUID and name is Not Supported, as on a Jetson
  left_out        the chance that an answer leaves out a process that was named
  omits_zero_records   a process whose means round to 0 has no record, rather than one of zeros
  utilization_ticks    how many ticks, from 1 to 6, the present utilization covers; 1 unless set
  history         nvmlDeviceGetSamples is "empty", "empty_when_idle", or "padded" with times of 0
  garbage         {pid, sm, ahead} for each bad record, whose time is `ahead` of the present
  wants_room      the room for records below which the per-process calls refuse; 100 unless set
  gpm             it has GPM, as Hopper and later do
  counts_traffic  it has the PCIe and NVLink field counters
  pcie_bits       the width at which the PCIe counters wrap; 32 unless set
  counts_energy   `millijoules` grows by the power drawn
  mig             the instances, each with its own `compute`, `use`, `total`, `used` and faults, and
                  `uuid`, `id` and `slices`, which are made up, its place from 1, and 1 unless set
"""

import contextlib
import json
import os
import shutil
import time

from harness.support import write

GIB = 1 << 30
MILLISECOND = 1000
SECONDS = 1_000_000
TICK = 167_857
NOTICE = 25 * MILLISECOND
FLOORS = {"utilization": "sm", "memory_activity": "memory"}
FLOORS |= {engine: engine for engine in ("encoder", "decoder", "jpeg", "ofa")}


def microseconds():
    return time.time_ns() // 1000


def uuid(index):
    return f"GPU-{f'{(index + 1) % 16:x}' * 8}-aaaa-bbbb-cccc-{index + 1:012}"


FIRST = uuid(0)
SECOND = uuid(1)


def quiet_gpu(index):
    """The first three have minor numbers that are not their indexes."""
    bus, minor = [(0x3B, 2), (0xAF, 0), (0xB2, 1)][index] if index < 3 else (0xB0 + index, index)
    identity = {"uuid": uuid(index), "pci": f"00000000:{bus:02X}:00.0", "minor": minor}
    return identity | {"name": "Stand-in GPU", "total": 80 * GIB, "used": 5 * GIB}


def without_none(keys):
    return {key: value for key, value in keys.items() if value is not None}


class Timeline:
    """All loads that one GPU or MIG instance has had, each with its beginning and end."""

    def __init__(self):
        self.ended = []
        self.running = []

    def update(self, gpu, now):
        stated = [dict(load) for load in gpu.get("use", [])]
        stated += [load | {"kind": "claim"} for load in gpu.get("named", [])]
        stated += [{"kind": "floor", FLOORS[key]: gpu[key]} for key in FLOORS if gpu.get(key)]
        stated += [{"milliwatts": gpu["milliwatts"]}] if gpu.get("milliwatts") else []
        running = []
        for load, timed in self.running:
            if load in stated:
                stated.remove(load)
                running.append((load, timed))
            else:
                self.ended.append(timed | {"until": min(now, timed.get("until", now))})
        self.running = running + [(load, {"from": now} | load) for load in stated]
        return self.ended + [timed for _, timed in self.running]


class Nvml:
    """Two quiet GPUs, until it is told otherwise."""

    def __init__(self, libraries, folder):
        self.libraries = libraries
        self.path = folder / "nvml.json"
        self.gpus = [quiet_gpu(0), quiet_gpu(1)]
        booted = microseconds() - time.clock_gettime_ns(time.CLOCK_BOOTTIME) // 1000
        self.scenario = {"gpus": self.gpus, "booted": booted, "driver_version": "595.45.04"}
        self.timelines = {}
        # The library may run as any user.
        for suffix in ("calls", "pids", "node"):
            write(self.beside(suffix), "").chmod(0o666)
        self.set()
        (libraries / "nvml.json").symlink_to(self.path)

    def beside(self, suffix):
        return self.path.with_name(f"nvml.json.{suffix}")

    def environment(self, age="current"):
        library = str(self.libraries / f"nvml-{age}")
        return os.environ | {"LD_LIBRARY_PATH": library, "NVML_SCENARIO": str(self.path)}

    def install(self, folder, age="current"):
        """Copies the library to `folder`, where it needs no variable to find its scenario."""
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "nvml.json").symlink_to(self.path)
        return shutil.copy(self.libraries / f"nvml-{age}/libnvidia-ml.so.1", folder)

    def now(self):
        return self.scenario.get("now") or microseconds()

    def set(self, **keys):
        self.scenario |= keys
        now = self.now()
        if not self.pids():
            self.timelines.clear()
            now -= 60 * SECONDS
        elif not self.scenario.get("now"):
            # A change is published before it takes effect, or a counter could be seen to fall.
            now += NOTICE

        def timed(gpu, *place):
            gpu = without_none(gpu)
            gpu["use"] = self.timelines.setdefault(place, Timeline()).update(gpu, now)
            if "mig" in gpu:
                gpu["mig"] = [timed(part, *place, slot) for slot, part in enumerate(gpu["mig"])]
            return gpu

        gpus = [timed(gpu, index) for index, gpu in enumerate(self.scenario["gpus"])]
        write(self.path, json.dumps(without_none(self.scenario) | {"gpus": gpus}))
        if not self.scenario.get("now"):
            time.sleep(max(0, now - microseconds()) / SECONDS)

    def set_gpu(self, index, **keys):
        self.gpus[index] |= keys
        self.set()

    def set_gpu_count(self, count, **keys):
        """Drops GPUs or adds quiet ones, named `uuid(index)`, and gives them all the keys."""
        self.gpus[count:] = []
        self.gpus += [quiet_gpu(index) for index in range(len(self.gpus), count)]
        for gpu in self.gpus:
            gpu |= keys
        self.set()

    def step_clock(self, seconds):
        step = [self.now(), int(seconds * SECONDS)]
        self.set(clock_steps=[*self.scenario.get("clock_steps", []), step])

    def calls(self):
        return self.beside("calls").read_text().splitlines()

    def pids(self):
        """Each process that has called nvmlInit, whatever came of it, the earliest first."""
        return list(dict.fromkeys(map(int, self.beside("pids").read_text().split())))

    def users(self):
        """Those of `pids` that have the library initialised now."""
        return [pid for pid in self.pids() if self.is_open_in(pid)]

    def is_open_in(self, pid):
        node = os.path.realpath(self.beside("node"))
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            for fd in os.listdir(f"/proc/{pid}/fd"):
                with contextlib.suppress(FileNotFoundError):
                    if os.readlink(f"/proc/{pid}/fd/{fd}") == node:
                        return True
        return False
