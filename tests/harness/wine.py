"""Runs the Windows programs under Wine, and scripts the stand-in for PDH, DXGI and D3DKMT.

The scenario's keys:
  items      [instance, raw value, CStatus] for each instance, by counter path
  add, read  the status of those calls, by counter path
  collect    the status of a collection
  grows      how many reads in a collection find their buffer too short after all
  hang       a collection does not return while this is set
  adapters   {luid, name, vendor, device, sizes, bus, flags, hidden from DXGI} for each
"""

import json
import os
import shutil
import subprocess
import tempfile

from harness.monitor import Launcher
from harness.support import program, write

RUNNING_TIME = r"\GPU Engine(*)\Running Time"


def luid(low):
    return f"0x00000000_0x{low:08X}"


def card(low, bus, name="Stand-in GPU"):
    sizes = [8 << 30, 0, 16 << 30]
    return {"luid": low, "name": name, "vendor": 0x10DE, "device": 1, "sizes": sizes, "bus": bus}


class Wine:
    """One prefix, and the server that keeps it warm."""

    def __init__(self, prefix):
        self.prefix = prefix
        self.command = program("wine")
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        for command in ([program("wineserver"), "-p900"], [self.command, "wineboot", "--init"]):
            subprocess.run(command, env=self.environment(), check=True, timeout=300, **quiet)

    def environment(self, overrides="", **more):
        # With no Mono and no Gecko, Wine has nothing that it would download.
        overrides = f"mscoree,mshtml=;winedbg.exe=d;{overrides}"
        own = {"WINEPREFIX": str(self.prefix), "WINEDEBUG": "-all", "WINEDLLOVERRIDES": overrides}
        return os.environ | own | {"DISPLAY": "", "LC_ALL": "C.UTF-8"} | more

    def run(self, *command, text=False, **options):
        """The output goes to files: a helper that Wine starts on the way would keep a pipe open."""
        options = {"env": self.environment(), "timeout": 120} | options
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            result = subprocess.run(
                [self.command, *command], stdout=output, stderr=errors, **options
            )
            output.seek(0)
            errors.seek(0)
            result.stdout, result.stderr = (
                file.read().decode() if text else file.read() for file in (output, errors)
            )
        return result

    def close(self):
        """Ends this prefix's server and its processes, and no others."""
        for action in ("--kill", "--wait"):
            subprocess.run([program("wineserver"), action], env=self.environment(), timeout=60)


class Wddm:
    def __init__(self, wine, build, processes, folder):
        self.wine = wine
        self.folder = folder
        for name in ("gputally.exe", "gputally.plugin.exe"):
            shutil.copy(build / "bin" / name, folder)
        for name in ("pdh", "dxgi", "gdi32"):
            shutil.copy(build / "tests/wddm.dll", folder / f"{name}.dll")
        self.launcher = Launcher(folder / "gputally.exe", processes, folder)
        self.scenario = {"items": {}, "adapters": []}
        self.set()

    def set(self, **keys):
        self.scenario |= keys
        write(self.folder / "wddm.json", json.dumps(self.scenario))

    def count(self, path, values):
        """Replaces a counter's instances. A value may be a pair, with its CStatus."""
        self.scenario["items"][path] = [
            [name, *(value if isinstance(value, tuple) else (value, 0))]
            for name, value in values.items()
        ]
        self.set()

    def engines(self, ticks):
        """Running Time, by PID, LUID, engine number and type."""
        name = "pid_{}_luid_{}_phys_0_eng_{}_engtype_{}".format
        values = {name(pid, luid(low), *rest): value for (pid, low, *rest), value in ticks.items()}
        self.count(RUNNING_TIME, values)

    def options(self, **variables):
        variables["WDDM_SCENARIO"] = str(self.folder / "wddm.json")
        environment = self.wine.environment("pdh,dxgi=n;gdi32=n,b", **variables)
        return {"prefix": [self.wine.command], "env": environment}

    def telegraf(self, *arguments, **variables):
        """Has made its first report by the time that it is returned."""
        monitor = self.launcher.telegraf(*arguments, **self.options(**variables))
        monitor.tick()
        return monitor

    def json(self, *arguments):
        return self.launcher.json(*arguments, **self.options())
