"""What one tenant can make gputally cost, at a tenth of the full size and at the full size.

gputally runs as Telegraf runs it, with a report each second. A target that is missed is printed as
such. Only a neighbour's wrong row fails.
"""

import itertools
import json
import select
import time
from dataclasses import dataclass

import pytest

from harness.arena import cpu_seconds, status_mib
from harness.processes import release
from harness.support import GPU, eventually
from harness.tenants import Tenants, blocked_opens, has_whole_rows

MOST_MIB, MOST_CORES, MOST_GROWTH, LATEST_REPORT = 64, 0.1, 11, 1
SECONDS = 8
ID = "0123456789abcdef" * 4


@dataclass
class Cost:
    cores: float
    peak: float
    slowest: float  # The seconds from asking for a report to having it.
    owners: int  # The distinct ones, in all of the reports.


@pytest.fixture
def tenants(build, processes, cgroup, folder):
    print()
    return Tenants(build, processes, cgroup, folder)


def measure(monitor, is_whole, seconds, cpu_before=None, is_over=lambda: True):
    """For so many seconds, and then until `is_over`."""
    pid = monitor.process.pid
    cpu_before = cpu_before or cpu_seconds(pid)
    began, slowest, owners = time.monotonic(), 0, set()
    for second in itertools.count(1):
        time.sleep(max(began + second - time.monotonic(), 0))
        asked = time.monotonic()
        report = monitor.tick()
        slowest = max(slowest, time.monotonic() - asked)
        monitor.history.clear()
        owners |= {row["owner"] for row in report.all("owner")}
        assert is_whole(report), list(report)[:20]
        if second >= seconds and is_over():
            break
    cores = (cpu_seconds(pid) - cpu_before) / (time.monotonic() - began)
    return Cost(cores, status_mib(pid, "VmHWM"), slowest, len(owners))


def verdict(is_met):
    return "met" if is_met else "MISSED"


def show(what, small, large):
    for size, cost in (("a tenth", small), ("in full", large)):
        is_met = cost.peak < MOST_MIB and cost.cores < MOST_CORES and cost.slowest < LATEST_REPORT
        print(
            f"{what}, {size}: {cost.cores:.3f} cores, peak {cost.peak:.1f} MiB, slowest report"
            f" {cost.slowest * 1000:.0f} ms, {cost.owners} owners ({verdict(is_met)})"
        )
    growth = (large.cores / small.cores, large.peak / small.peak)
    print(
        f"ten times the size: {growth[0]:.1f} x the CPU, {growth[1]:.1f} x the memory"
        f" ({verdict(max(growth) <= MOST_GROWTH)})"
    )


def beside_a_neighbour(gputally, tenants, begin, size, options, seconds):
    """The cost from when `begin(size)` starts its processes, with a neighbour that comes later."""
    first = len(tenants.processes.started)
    monitor = gputally.telegraf(*tenants.options, *options)
    monitor.tick()
    cpu_before = cpu_seconds(monitor.process.pid)
    begin(size)
    monitor.tick()
    quiet = tenants.neighbour()
    cost = measure(monitor, lambda report: has_whole_rows(report, quiet), seconds, cpu_before)
    for process in tenants.processes.started[first:]:
        tenants.processes.end(process)
    return cost


def compare(what, gputally, tenants, begin, size, *options, seconds=SECONDS):
    parts = (size // 10, size)
    show(
        what,
        *(beside_a_neighbour(gputally, tenants, begin, part, options, seconds) for part in parts),
    )


def test_children_that_inherit_a_descriptor(gputally, tenants):
    def begin(count):
        tenants.nuisance("children", count, GPU)

    compare("600 named holders", gputally, tenants, begin, 600, seconds=5)


def test_short_processes(gputally, tenants):
    quiet = tenants.neighbour()

    def is_whole(report):
        return has_whole_rows(report, quiet)

    def storm(count):
        process = tenants.nuisance("storm", count, count // 10)
        monitor = gputally.telegraf(*tenants.options)
        monitor.tick()
        began = time.monotonic()
        release(process)
        cost = measure(
            monitor, is_whole, 10, is_over=lambda: select.select([process.stdout], [], [], 0)[0]
        )
        assert process.stdout.readline() == "ready\n"
        print(f"{count:,} processes in {time.monotonic() - began:.0f} s")
        return cost, monitor

    small, monitor = storm(6000)
    gputally.processes.end(monitor.process)
    large, monitor = storm(60000)
    show("60,000 short processes", small, large)
    after = measure(monitor, is_whole, 16)
    rss = status_mib(monitor.process.pid, "VmRSS")
    print(f"16 s later: {rss:.1f} MiB, {after.cores * 1000:.1f} ms a report")


def test_mappings(gputally, tenants):
    def begin(count):
        for _ in range(8):
            tenants.nuisance("mappings", count, GPU, tenants.long_path())

    compare("8 x 60,000 mappings", gputally, tenants, begin, 60000)


@pytest.mark.parametrize("mode", ["trace", "off"])
def test_dups(gputally, tenants, mode):
    """Where a process may not have 60,000 descriptors, several share them."""
    holders = -(-60000 // (tenants.most_descriptors() - 9))

    def begin(count):
        for _ in range(holders):
            tenants.nuisance("dups", count // holders, tenants.drm_node())

    what = f"{holders} x {60000 // holders:,} dups, --bpf {mode}"
    compare(what, gputally, tenants, begin, 60000, "--bpf", mode)


def test_deep_cgroups(gputally, tenants):
    def begin(levels):
        deep = tenants.cgroup.child("deep.service" + "/d" * levels)
        tenants.nuisance("children", 1, GPU, cgroup=deep)

    compare("a cgroup 160 levels deep", gputally, tenants, begin, 160, seconds=2)


def beside_a_later_process(gputally, host):
    """On a stand-in tree, where another user's holder starts once gputally has met the input."""
    pid = 9000 + len(gputally.processes.started)
    monitor = gputally.telegraf(*host.options)
    monitor.tick()
    host.process(pid, nodes=[(195, 0)], cmdline="ffmpeg\0", uid=0)
    eventually(lambda: monitor.tick().find("process", pid=str(pid)))

    def is_whole(report):
        return report.one("process", pid=str(pid))["framework"] == "ffmpeg"

    cost = measure(monitor, is_whole, 3)
    gputally.processes.end(monitor.process)
    return cost


def test_a_rootless_list_of_containers(gputally, host):
    print()
    path = "home/user1/.local/share/containers/storage/overlay-containers/containers.json"
    for number in range(50):
        scope = f"user@1000.service/libpod-{number:04}{ID[4:]}.scope"
        host.process(100 + number, nodes=[(195, 0)], cgroup=f"0::/user.slice/{scope}")
    for what, content in (
        ("4 MiB of [", lambda size: "[" * size),
        ("a list of 90,000 objects", lambda size: json.dumps([{}] * (size * 90000 >> 22))),
    ):
        costs = []
        for size in ((4 << 20) // 10, 4 << 20):
            host.write(path, content(size))
            costs.append(beside_a_later_process(gputally, host))
        show(f"{what} for 50 containers", *costs)


def test_blocked_reads(gputally, host):
    print()
    costs = []
    for count in (4, 40):
        pids = range(count * 100, count * 101)
        for pid in pids:
            host.process(pid, nodes=[(195, 0)], cmdline="ollama\0")
        with blocked_opens([host.root / f"proc/{pid}/cmdline" for pid in pids]):
            costs.append(beside_a_later_process(gputally, host))
    show("40 blocked reads", *costs)
