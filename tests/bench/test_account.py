"""What `gputally report` costs, and what keeping state adds to a poll.

A target that is missed is printed as such. Only a wrong figure fails.
"""

import os
import random
import re
import statistics
import time

import pytest

from harness.arena import WARM_UP, Arena, cpu_seconds, status_mib
from harness.nvml import GIB, uuid
from harness.state import DAY, State, receipt

DAYS = 80


def verdict(is_met):
    return "met" if is_met else "MISSED"


def time_report(state, processes):
    """The CPU seconds, the peak MiB, and the wasted seconds in all."""
    command = (state.binary, "report", "--config", "", *state.options, "--format", "json")
    process = processes.start(*command)
    first = process.stdout.readline()
    # Its `ru_maxrss` would be that of the Python that it was forked from. With much to print, it is
    # waiting for its reader now.
    peak = status_mib(process.pid, "VmHWM")
    text = first + process.stdout.read()
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0
    wasted = sum(map(float, re.findall(r'"wasted_seconds":([\d.]+)', text)))
    return usage.ru_utime + usage.ru_stime, peak, wasted


def test_report(build, folder, processes):
    states = {count: State(build / "bin/gputally", folder / str(count)) for count in (10**5, 10**6)}
    for count, state in states.items():
        for day in range(DAYS):
            lines = (
                receipt(f"slurm/{job}", ago=day * DAY, gpus=[uuid(job % 8)], account="physics")
                for job in range(day, count, DAYS)
            )
            state.write_receipts(*lines, days_ago=day)
    # The small runs stand on both sides of each large one, and take as long in all.
    runs = {count: [] for count in states}
    for count in ([10**5] * 5 + [10**6] + [10**5] * 5) * 3:
        seconds, peak, wasted = time_report(states[count], processes)
        assert wasted == 75 * count
        runs[count].append((seconds, peak))
    (small, peak), (large, _) = figures = [
        (statistics.mean(seconds for seconds, _ in own), max(peak for _, peak in own))
        for own in runs.values()
    ]
    print()
    for count, (seconds, mib) in zip(states, figures, strict=True):
        print(f"{count:,} receipts: {seconds:.2f} s of CPU, {mib:.0f} MiB")
    print(f"under a second and 50 MiB: {verdict(small < 1 and peak < 50)}")
    print(f"ten times the receipts: {large / small:.1f} x the CPU ({verdict(large <= 11 * small)})")


@pytest.fixture
def compare(request, gputally, folder, cgroup, nvml, state):
    def compare(work, owners, pairs=12, **options):
        """Two agents take turns on the same processes, and one of them keeps state. There are
        so many `pairs` of polls for each of `--seconds`."""
        # A state folder that does not exist keeps the agent from the default one.
        agents = [
            gputally.telegraf(
                "--watch-cgroups", cgroup.name, *one, env=nvml.environment(), **options
            )
            for one in (("--state-dir", folder / "none"), state.options)
        ]
        costs = {agent: [] for agent in agents}
        shuffle = random.Random(1).sample
        for poll in range(WARM_UP + pairs * request.config.getoption("--seconds")):
            for agent in shuffle(agents, 2):
                before = cpu_seconds(agent.process.pid)
                assert len(agent.tick().all("owner_gpu")) >= owners or poll < WARM_UP
                agent.history.clear()
                time.sleep(0.25)
                costs[agent].append((cpu_seconds(agent.process.pid) - before) * 1000)
        assert len(state.report()) >= owners
        without, kept = (costs[agent][WARM_UP:] for agent in agents)
        ratios = (b / a - 1 for a, b in zip(without, kept, strict=True))
        low, added, high = statistics.quantiles(ratios)
        print(f"\n{work}: {statistics.median(without):.2f} ms; state adds {added:+.1%}", end=" ")
        print(f"(quartiles {low:+.1%} and {high:+.1%}; {verdict(added < 0.05)})")
        print(f"its checkpoint has {state.checkpoint().stat().st_size // 1024} KiB")

    return compare


@pytest.mark.parametrize("watched", [1000, 0])
def test_state(build, gputally, folder, cgroup, processes, nvml, compare, watched):
    if watched:
        Arena(build, gputally, folder, 0).crowd(cgroup.child("crowd.service"), watched)
    nvml.set_gpu_count(8, milliwatts=70_000)
    for index in range(8):
        job = processes.puppet(cgroup=cgroup.child(f"job-{index}.service"))
        nvml.set_gpu(index, compute=[[job.pid, GIB]], use=[{"pid": job.pid, "sm": 60}])
    # A short poll varies by more than the state adds to it.
    compare(f"8 holders and {watched} watched", 8, pairs=12 if watched else 36)


def test_state_on_a_full_node(build, gputally, folder, cgroup, host, nvml, compare):
    prefix = Arena(build, gputally, folder, 0).full_node(cgroup, host, nvml)
    compare("a full node", 64, prefix=prefix)
