"""Options, and the programs' manners."""

import contextlib
import fcntl
import json
import os
import re
import struct
import subprocess
import termios

import pytest

from harness.support import GPU, PROJECT, RECORDING, attached_programs, run, write


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--colour"], "--colour"),
        (["json", "--interval", "soon"], "--interval"),
        (["--interval", "-1"], "--interval"),
        (["--interval", "nan"], "--interval"),
        (["json", "--count", "0"], "--count"),
        (["telegraf", "--signal", "smoke"], "--signal"),
        (["--bpf", "maybe", "json"], "--bpf"),
        (["--max-owners", "1.5"], "--max-owners"),
        (["--sends-per-request", "0"], "--sends-per-request"),
        (["--processes"], "--processes"),
        (["--device", "/etc/passwd"], "device: /etc/passwd: not a character device"),
        (["--device", "/dev/missing"], "device: /dev/missing: No such file"),
        (["--host-root", "/missing"], "host-root"),
        (["--config", "/missing.conf"], "config: /missing.conf"),
        (["--config", "/dev/zero"], "larger than 1 MiB"),
        (["--frameworks", "/etc/passwd"], "frameworks: /etc/passwd, line 1"),
        (["jsno"], "jsno"),
    ],
)
def test_a_bad_option_is_named(build, arguments, named):
    result = run(build / "bin/gputally", *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert named in result.stderr


def test_a_bad_option_of_the_netdata_plugin_is_named(build):
    result = run(build / "bin/gputally.plugin", "1", "--processes", "some")
    assert (result.returncode, result.stdout) == (2, "")
    assert "--processes: expected one of none, gpu, all" in result.stderr


def test_json_gives_as_many_reports_as_asked_and_the_first_has_rates(
    build, processes, cgroup, folder
):
    job = processes.puppet(cgroup=cgroup)
    config = write(folder / "conf", f"watch-cgroups = {cgroup.name}\ninterval = 60\n")
    result = run(
        build / "bin/gputally", "--interval", 0.1, "json", "--count", 3, "--config", config
    )
    assert (result.returncode, result.stderr) == (0, "")
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    assert len({row["unix_ms"] for row in rows}) == 3
    own = [row for row in rows if row["kind"] == "process" and row["pid"] == job.pid]
    assert [row["cpu_cores"] for row in own] == [0, 0, 0]


def test_the_table_shows_holders_and_no_control_bytes(build, processes):
    job = processes.puppet(name="\x1b[2Jred\n")
    job.open(GPU)
    result = run(build / "bin/gputally", "--device", GPU, "--interval", 0.1)
    (line,) = (line for line in result.stdout.splitlines() if line.startswith(f"    {job.pid} "))
    assert line.split()[1:3] == ["?[2Jred?", "unknown"]
    assert "\n  root/?[2Jred? " in result.stdout
    assert "\x1b" not in result.stdout


def test_only_the_hooks_that_were_asked_for_are_attached(gputally):
    def hooks(*arguments):
        programs = attached_programs(gputally.json(*arguments).process.pid)
        return {name for name in programs if not name.startswith(("gt_tasks", "gt_files"))}

    assert hooks("--bpf", "off") == hooks("--bpf", "poll") == set()
    usual = hooks()
    assert usual >= {"gt_fork", "gt_exit", "gt_free", "gt_sys_enter"}
    assert hooks("--runqueue-histogram") - usual == {"gt_wakeup", "gt_wakeup_new", "gt_switch"}
    assert "gt_tcp_state" in usual - hooks("--requests", "off")


def test_a_full_disk_is_an_error(build):
    with open("/dev/full", "w") as full:
        command = [build / "bin/gputally", "json", "--interval", "0.1"]
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, timeout=30)
    assert result.returncode == 1
    assert "No space left" in result.stderr


def test_the_reference_pages_are_up_to_date(build):
    assert (PROJECT / "docs/metrics.md").read_text() == run(
        build / "bin/gputally", "metrics"
    ).stdout
    documented = (PROJECT / "docs/options.md").read_text()
    flags = set(re.findall(r"--[\w-]+", run(build / "bin/gputally", "--help").stdout))
    flags -= {"--help", "--version"}
    assert {flag for flag in flags if f"`{flag}" not in documented} == set()


def on_terminal(processes, columns, lines, *command, **variables):
    master, terminal = os.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", lines, columns, 0, 0))
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | variables
    processes.start(*command, stdout=terminal, env=environment)
    os.close(terminal)
    shown = b""
    with open(master, "rb", buffering=0) as screen, contextlib.suppress(OSError):
        while True:
            shown += screen.read(4096)
    return shown.decode().replace("\r", "")


@pytest.mark.parametrize("columns", [40, 80, 132])
def test_the_table_fits_a_terminal_and_has_colour_there(build, processes, columns):
    command = (build / "bin/gputally", "--replay", RECORDING)
    coloured = on_terminal(processes, columns, 50, *command)
    plain = on_terminal(processes, columns, 50, *command, NO_COLOR="1")
    assert "\x1b[1mGPU, OWNER" in coloured
    assert re.sub(r"\x1b\[[\d;]+m", "", coloured) == plain
    assert max(map(len, plain.splitlines())) <= columns
    assert "\x1b" not in plain + run(*command).stdout
    assert columns < 80 or re.search(r"slurm/4821 .* idle +61\.0 GiB +0% +\d+s", plain)

    screens = on_terminal(processes, columns, 8, *command, "top", "--count", 2, "--interval", 0.05)
    assert [one.count("\n") for one in screens.split("\x1b[H\x1b[2J")] == [0, 7, 7]


def test_with_nothing_to_show_it_says_why(build, host):
    command = (build / "bin/gputally", "--interval", 0.1, *host.options)
    assert re.search("No GPU was found.*doctor.*--watch-cgroups", run(*command).stdout)
    host.drm_gpu("0000:03:00.0", "amdgpu", 0)
    assert "No process holds a GPU" in run(*command).stdout
