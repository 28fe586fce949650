"""The state folder and `gputally report`, under Wine."""

import json
import shutil

from harness.state import receipt
from harness.wine import card


def test_totals_carry_on_over_a_restart_and_reach_the_report(
    wine, wddm, windows_build, processes, folder, state
):
    shutil.copy(wine.prefix / "drive_c/windows/system32/cmd.exe", folder / "keeper.exe")
    processes.start(wine.command, folder / "keeper.exe", env=wine.environment(), errors="replace")
    pid = wddm.json("--watch-cgroups", "/").row_when("process", comm="keeper.exe")["pid"]
    wddm.set(adapters=[card(5, 1)])
    wddm.engines({(pid, 5, 0, "3D"): 0})
    options = ("--state-dir", "Z:" + str(state.path).replace("/", "\\"))
    held = [0]
    for count in (12, 2):
        monitor = wddm.json(*options, "--count", count)
        first = monitor.history[0].one("owner_gpu", owner="root/keeper.exe")
        assert first["held_seconds_total"] >= held[-1]
        for _ in range(count - 1):
            held.append(monitor.next().one("owner_gpu")["held_seconds_total"])
        assert (monitor.process.wait(60), monitor.log()) == (0, "")
    assert held[-1] > 2
    assert [path.name for path in state.path.iterdir()] == ["json-1"]

    state.write_receipts(receipt("ended"), writer="json-1")
    command = (windows_build / "bin/gputally.exe", "report", "--format", "json")
    result = wine.run(*command, *options)
    lines = {line["owner"]: line for line in map(json.loads, result.stdout.splitlines())}
    assert lines["ended"]["wasted_seconds"] == 75
    assert lines["root/keeper.exe"]["held_seconds"] >= held[11]
