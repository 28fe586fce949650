"""What `gputally report` costs, and what keeping state adds to a poll.

A target that is missed is printed as such. Only a wrong figure fails.
"""

import json
import os
import re
import time

import pytest

from harness.arena import WARM_UP, Arena, cpu_seconds
from harness.nvml import GIB, uuid
from harness.state import DAY, receipt

DAYS = 80


def verdict(is_met):
    return "met" if is_met else "MISSED"


def time_report(state, processes, *arguments):
    """The least CPU seconds of three runs, the peak MiB, and the wasted seconds in all."""
    command = (state.binary, "report", "--config", "", *state.options, "--format", "json")
    seconds, peak = [], 0
    for _ in range(3):
        process = processes.start(*command, *arguments)
        lines = [process.stdout.readline()]
        # Its `ru_maxrss` would be that of the Python that it was forked from. With much to print,
        # it is waiting for its reader now.
        with open(f"/proc/{process.pid}/status") as status:
            peak = max([peak, *map(int, re.findall(r"VmHWM:\s+(\d+)", status.read()))])
        lines += process.stdout
        _, code, usage = os.wait4(process.pid, 0)
        process.returncode = code
        assert code == 0
        seconds.append(usage.ru_utime + usage.ru_stime)
    return min(seconds), peak / 1024, sum(json.loads(line)["wasted_seconds"] for line in lines)


def test_report(state, processes):
    print()
    times = []
    for count in (100_000, 1_000_000):
        for day in range(DAYS):
            lines = (
                receipt(f"slurm/{job}", ago=day * DAY, gpus=[uuid(job % 8)], account="physics")
                for job in range(day, count, DAYS)
            )
            state.write_receipts(*lines, days_ago=day)
        seconds, peak, wasted = time_report(state, processes)
        assert wasted == 75 * count
        times.append(seconds)
        met = f" ({verdict(seconds < 1 and peak < 50)})" if len(times) == 1 else ""
        print(f"{count:,} receipts: {seconds:.2f} s of CPU, {peak:.0f} MiB{met}")
    growth = times[1] / times[0]
    print(f"ten times the receipts: {growth:.1f} x the CPU ({verdict(growth <= 11)})")


@pytest.mark.parametrize("watched", [1000, 0])
def test_state(request, build, gputally, folder, cgroup, processes, nvml, state, watched):
    """Two agents take turns on the same processes, and one of them keeps state."""
    polls = request.config.getoption("--seconds")
    if watched:
        Arena(build, gputally, folder, polls).crowd(cgroup.child("crowd.service"), watched)
    nvml.set_gpu_count(8, milliwatts=70_000)
    for index in range(8):
        job = processes.puppet(cgroup=cgroup.child(f"job-{index}.service"))
        nvml.set_gpu(index, compute=[[job.pid, GIB]], use=[{"pid": job.pid, "sm": 60}])
    common = ("--watch-cgroups", cgroup.name)
    # A state folder that does not exist keeps the agent from the default one.
    choices = [("--state-dir", folder / "none"), state.options]
    agents = [gputally.telegraf(*common, *one, env=nvml.environment()) for one in choices]
    for poll in range(WARM_UP + polls):
        if poll == WARM_UP:
            before = [cpu_seconds(agent.process.pid) for agent in agents]
        for agent in agents:
            time.sleep(0.5)
            assert len(agent.tick().all("owner_gpu")) >= 8 or poll < WARM_UP
    without, kept = (
        (cpu_seconds(agent.process.pid) - start) / polls * 1000
        for agent, start in zip(agents, before, strict=True)
    )
    assert {f"job-{index}.service" for index in range(8)} <= state.report().keys()
    added = kept / without - 1
    print(
        f"\n8 holders and {watched} watched: {without:.2f} ms, and {kept:.2f} ms with state", end=""
    )
    print(f", {added:+.1%} ({verdict(added < 0.05)}); {state.checkpoint().stat().st_size} bytes")
