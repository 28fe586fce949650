"""The Windows programs as a whole, under Wine."""

import json
import re
import shutil
import subprocess

import pytest

from harness.agents import example
from harness.support import RECORDING, program, require, write
from harness.wine import card


def test_the_portable_unit_tests_pass(wine, windows_build):
    require((windows_build / "tests/unit_tests.exe").exists(), "Catch2 2, to cross-build them")
    result = wine.run(windows_build / "tests/unit_tests.exe", text=True)
    assert result.returncode == 0, result.stdout
    assert "All tests passed" in result.stdout


def test_with_wines_own_pdh_it_reports_absent_and_keeps_running(wine, windows_build):
    result = wine.run(
        windows_build / "bin/gputally.exe", "json", "--count", "4", "--interval", "0.3"
    )
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    assert [row["status"] for row in rows if row.get("source") == "pdh"] == ["absent"] * 4
    assert (result.returncode, result.stderr) == (0, b"")


def test_a_real_process_has_its_name_owner_and_usage(wine, wddm, processes, folder):
    name = "tr\u00e4iner \u884c.exe"
    shutil.copy(wine.prefix / "drive_c/windows/system32/cmd.exe", folder / name)
    job = processes.start(wine.command, folder / name, env=wine.environment(), errors="replace")
    pid = wddm.json("--watch-cgroups", "/").row_when("process", comm=name)["pid"]
    wddm.set(adapters=[card(5, 1)])
    wddm.engines({(pid, 5, 0, "3D"): 0})
    monitor = wddm.json()
    row = monitor.fresh().one("process")
    assert (row["pid"], row["user"], row["owner"]) == (pid, "root", f"root/{name}")
    assert (row["workload"], row["threads"], row["read_bytes_s"]) == ("gpu-held", 1, 0)
    assert row["exe"].endswith("\\" + name)
    assert row["rss_bytes"] > 1 << 20
    print("for /L %i in (1,1,200000) do @rem", file=job.stdin, flush=True)
    monitor.row_when("owner", lambda row: row["cpu_cores"] > 0, owner=f"root/{name}")


def test_the_examples_options_and_binary_output(wddm, processes):
    tomllib = pytest.importorskip("tomllib")
    wddm.set(adapters=[card(5, 1, "GPU \u2122")])
    wddm.engines({(900_004, 5, 0, "3D"): 0})
    environment = wddm.options()["env"]
    (execd,) = tomllib.loads(example("telegraf-windows.conf"))["inputs"]["execd"]
    result = wddm.wine.run(
        wddm.folder / "gputally.exe",
        *execd["command"][1:],
        input=b"\r\n",
        env=environment,
    )
    assert (result.returncode, b"\r" in result.stdout) == (0, False)
    assert "model=GPU\\ \u2122 ".encode() in result.stdout

    options = re.search("command options = (.*)", example("netdata-windows.conf"))[1].split()
    command = (wddm.wine.command, wddm.folder / "gputally.plugin.exe", 0.2, *options)
    plugin = processes.start(*command, env=environment, text=False)
    first = b"".join(iter(plugin.stdout.readline, b"\n"))
    assert b"'gputally.owner_gpu_activity'" in first
    assert b"gputally.process_" not in first
    plugin.stdout.close()
    assert plugin.wait(20) == 0


def test_a_bad_option_is_named(wine, windows_build):
    result = wine.run(windows_build / "bin/gputally.exe", "--interval", "soon", text=True)
    assert result.returncode == 2
    assert "--interval" in result.stderr


@pytest.mark.parametrize("name", ["gputally.exe", "gputally.plugin.exe"])
def test_it_needs_only_the_systems_libraries(windows_build, name):
    command = [program("x86_64-w64-mingw32-objdump"), "-p", windows_build / "bin" / name]
    imports = set(
        re.findall(r"dll name: (\w+)", subprocess.check_output(command, text=True).lower())
    )
    assert imports == {"advapi32", "dxgi", "kernel32", "msvcrt", "pdh"}


def test_a_windows_recording_replays_on_linux_and_the_other_way(build, wddm):
    wddm.set(adapters=[card(5, 1, "GPU \u2122")])
    wddm.engines({(900_004, 5, 0, "3D"): 12345})
    path, windows = wddm.folder / "recording", wddm.folder / "gputally.exe"
    options = ("record", path, "--json", "--count", "3", "--interval", "0.2")
    live = wddm.wine.run(windows, *options, env=wddm.options()["env"]).stdout
    assert live.count(b'"activity":"idle"') == 6
    replay = [build / "bin/gputally", "json", "--replay"]
    assert subprocess.check_output([*replay, path]) == live
    there = wddm.wine.run(windows, "json", "--replay", RECORDING).stdout
    assert there == subprocess.check_output([*replay, RECORDING])


def test_an_agent_that_is_not_set_up_fails_the_doctor_only_if_required(wine, wddm):
    def doctor(*options):
        command = (wddm.folder / "gputally.exe", "doctor", *options)
        return wine.run(*command, env=wddm.options()["env"], text=True)

    home = wine.prefix / "drive_c/Program Files/Telegraf"
    write(home / "telegraf.conf", "# gputally\r\n")
    result = doctor()
    assert result.returncode == 0
    assert re.search(r"telegraf +not in use\b.*\$ Add-Content", result.stdout, re.DOTALL)
    result = doctor("--agent", "telegraf")
    assert result.returncode == 1
    assert re.search(r"telegraf +needs mending\n.*\n +\$ Add-Content .*gputally.exe", result.stdout)
    write(home / "telegraf.d/gputally.conf", example("telegraf-windows.conf"))
    result = doctor()
    shutil.rmtree(home)
    assert re.search(r"telegraf +ok", result.stdout)
    assert (result.returncode, "netdata     not installed" in result.stdout) == (0, True)
