"""Scripts the stand-in for NVML.

The scenario's keys:
  init                  the code that nvmlInit gives
  hang                  the name of a call that does not return while this is set
  banner                what nvmlInit prints on standard output
  stride, missing_list_version   the layout of process lists
  xids                  [GPU index, code] for each event so far
and each GPU's, besides its plain figures:
  compute, graphics, mps   [pid, bytes] for each process
  use                   {pid, sm, encoder, from, until} for each process that works
  garbage               {pid, sm, ahead} for each bad sample
  mig                   the instances, each with its own `compute`
  code, codes           the code of every call, or of each one named
"""

import json
import os

from harness.support import write

GIB = 1 << 30
FIRST = "GPU-11111111-aaaa-bbbb-cccc-000000000001"
SECOND = "GPU-22222222-aaaa-bbbb-cccc-000000000002"


class Nvml:
    """Two GPUs, whose minor numbers are not their indexes."""

    def __init__(self, libraries, folder):
        self.libraries = libraries
        self.path = folder / "nvml.json"
        common = {"name": "Stand-in GPU", "total": 80 * GIB, "used": 5 * GIB, "utilization": 0}
        self.gpus = [
            common | {"uuid": FIRST, "pci": "00000000:3B:00.0", "minor": 2},
            common | {"uuid": SECOND, "pci": "00000000:AF:00.0", "minor": 0},
        ]
        self.scenario = {"gpus": self.gpus}
        self.set()

    def environment(self, age="current"):
        library = str(self.libraries / f"nvml-{age}")
        return os.environ | {"LD_LIBRARY_PATH": library, "NVML_SCENARIO": str(self.path)}

    def set(self, **keys):
        self.scenario |= keys
        write(self.path, json.dumps(self.scenario))

    def set_gpu(self, index, **keys):
        self.gpus[index] |= keys
        self.set()

    def calls(self):
        log = self.path.with_name("nvml.json.calls")
        return log.read_text().splitlines() if log.exists() else []

    def is_open_in(self, pid):
        folder = f"/proc/{pid}/fd"
        links = [os.path.realpath(f"{folder}/{fd}") for fd in os.listdir(folder)]
        return f"{self.path}.node" in links
