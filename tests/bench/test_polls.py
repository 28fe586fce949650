"""What a poll costs, as a ratio to the peers on the same processes.

A target that is missed is printed as such. Only a wrong row fails.
"""

import random
import statistics
from typing import NamedTuple

import pytest

from harness.arena import Arena, Cost
from harness.support import GPU

SERVICE = "crowd.service"
EVERY_ROW = ("--processes", "all", "--max-processes", 0)
PAIRS = 5
MEDIAN = PAIRS // 2


class Pair(NamedTuple):
    ours: Cost
    peers: dict[str, Cost]

    @property
    def ratio(self):
        return self.peers[cheapest(self.peers)].ms / self.ours.ms


@pytest.fixture
def arena(request, build, gputally, folder):
    print()
    return Arena(build, gputally, folder, request.config.getoption("--seconds"))


@pytest.fixture
def watch(cgroup):
    return ("--watch-cgroups", cgroup.name)


def has(owners=1, processes=0, threads=1, process_rows=0, fields=()):
    """A check that a report has all of the crowd, with its figures."""

    def check(report):
        rows = report.all("owner")
        assert (len(rows), len(report.all("process"))) == (owners, process_rows)
        assert sum(row["processes"] for row in rows) == processes
        assert sum(row["threads"] for row in rows) == processes * threads
        assert all(row["rss_bytes"] > 0 and row["cpu_cores"] < 0.5 for row in rows)
        assert all(row.keys() >= {"runqueue_s", "ctx_voluntary_s", *fields} for row in rows)

    return check


def verdict(ratio, target):
    return f" (target 1/{target}: {'met' if ratio >= target else 'MISSED'})" if target else ""


def cheapest(peers):
    return min(peers, key=lambda name: peers[name].ms)


def show(work, cost, peers=None, against=None, target=None):
    line = f"{work}: {cost.ms:.2f} ms"
    if peers:
        against = against or cheapest(peers)
        ratio = peers[against].ms / cost.ms
        line += f", 1/{ratio:.1f} of {against}{verdict(ratio, target)}"
    print(f"{line}; RSS {cost.rss:.1f} MiB, peak {cost.peak:.1f}, maps {cost.maps:.1f}", end="")
    print(f"; start {cost.start:.2f} s")


def measure_peers(arena, **options):
    peers = arena.peers(**options)
    print(", ".join(f"{name} {cost.ms:.0f} ms {cost.rss:.1f} MiB" for name, cost in peers.items()))
    return peers


def compare_in_pairs(arena, work, target, *arguments, **options):
    """The peers and gputally take shuffled turns, as the machine's speed drifts. It gives the
    costs of each pair, in the order of their ratios."""
    turns = {
        "ours": lambda: arena.gputally(*arguments, **options),
        "peers": lambda: measure_peers(arena),
    }
    shuffle = random.Random(1).sample
    pairs = []
    for _ in range(PAIRS):
        costs = {name: turns[name]() for name in shuffle(list(turns), 2)}
        show("  one pair", costs["ours"], costs["peers"])
        pairs.append(Pair(**costs))
    low, median, high = statistics.quantiles((pair.ratio for pair in pairs), method="inclusive")
    print(f"{work}: 1/{median:.1f} of the cheapest peer", end="")
    print(f", quartiles 1/{high:.1f} and 1/{low:.1f}{verdict(median, target)}")
    return sorted(pairs, key=lambda pair: pair.ratio)


def show_growth(what, small, large):
    growth = (large.ms / small.ms, (large.rss + large.maps) / (small.rss + small.maps))
    outcome = "met" if max(growth) <= 11 else "MISSED"
    print(
        f"ten times the {what}: {growth[0]:.1f} x the CPU, {growth[1]:.1f} x the memory ({outcome})"
    )


def test_1000_processes(arena, cgroup, watch):
    arena.crowd(cgroup.child(SERVICE), 100)
    few = arena.gputally(*watch, check=has(processes=100))
    arena.crowd(cgroup.child(SERVICE), 900)
    check = has(processes=1000, fields=["memory_bytes", "cpu_throttled_fraction"])
    many, peers = compare_in_pairs(arena, "1,000 watched", 20, *watch, check=check)[MEDIAN]
    show_growth("processes", few, many)
    every = arena.gputally(*watch, *EVERY_ROW, check=has(processes=1000, process_rows=1000))
    show("with a row for each", every, peers, target=4)
    show("with --bpf off", arena.gputally(*watch, "--bpf", "off", check=check), peers, target=1)


def test_1000_processes_that_wake(arena, cgroup, watch):
    arena.crowd(cgroup.child(SERVICE), 1000, mode="wake")
    work, check = "1,000 that wake each second", has(processes=1000)
    pairs = compare_in_pairs(arena, f"{work}, --bpf off", 1, *watch, "--bpf", "off", check=check)
    show(work, arena.gputally(*watch, check=check), pairs[MEDIAN].peers, target=10)


def test_5000_processes(arena, cgroup, watch):
    arena.crowd(cgroup.child(SERVICE), 5000)
    for _ in range(8):
        arena.start("sh", "-c", f"exec sleep inf <{GPU}", cgroup=cgroup.child("gpu.service"))
    peers = measure_peers(arena)
    show("5,000 watched", arena.gputally(*watch, check=has(2, 5008)), peers, target=10)
    holders = arena.gputally("--device", GPU, check=has(processes=8, process_rows=8))
    show("8 holders among 5,000", holders, peers, target=25)


def test_containers(arena, cgroup, watch):
    def add(numbers, size):
        for number in numbers:
            container = cgroup.child(f"docker/{number:012x}{'0' * 52}")
            arena.crowd(container, size, prefix=["unshare", "--net"])

    add(range(100), 10)
    fields = ["memory_bytes", "cpu_throttled_fraction", "network_rx_bytes_s"]
    check = has(100, 1000, fields=fields)
    few, _ = compare_in_pairs(arena, "1,000 in 100 containers", 10, *watch, check=check)[MEDIAN]
    add(range(100, 1000), 1)
    many = arena.gputally(*watch, "--max-owners", 0, check=has(1000, 1900, fields=fields))
    show_growth("cgroups", few, many)


def test_containers_that_wake(arena, cgroup, watch):
    for number in range(100):
        container = cgroup.child(f"docker/{number:012x}{'0' * 52}")
        arena.crowd(container, 10, mode="wake", prefix=["unshare", "--net"])
    peers = measure_peers(arena)
    show("1,000 that wake in 100 containers", arena.gputally(*watch, check=has(100, 1000)), peers)


def test_a_full_node(arena, cgroup, watch, host, nvml, state):
    prefix = arena.full_node(cgroup, host, nvml)

    def check(report):
        assert sum(row["processes"] for row in report.all("owner")) == 5000
        assert [row["allocated"] for row in report.all("owner_gpu")] == [1] * 64

    # NVML's PIDs are the host's, so this one runs outside the arena, and sees the host's too.
    outside = {"prefix": prefix, "env": nvml.environment()}
    pairs = compare_in_pairs(
        arena, "a full node", 20, *watch, *state.options, check=check, **outside
    )
    print(f"of the median pair's poll, in the kernel: {pairs[MEDIAN].ours.kernel_ms:.1f} ms")
    total = max(cost.rss + cost.child_rss for cost, _ in pairs)
    print(f"with the NVML child, less its library: at most {total:.1f} MiB", end="")
    print(f" (target 20: {'met' if total <= 20 else 'MISSED'})")


def test_the_node_with_one_process_in_each_pod(arena, cgroup, watch, host, nvml, state):
    """What the GPUs, the pods and their rows cost, whatever the processes do."""
    outside = {"prefix": arena.full_node(cgroup, host, nvml, pod_size=1), "env": nvml.environment()}

    def check(report):
        assert [row["processes"] for row in report.all("owner")] == [1] * 100
        assert len(report.all("owner_gpu")) == 64

    turns = [arena.gputally(*watch, *state.options, check=check, **outside) for _ in range(3)]
    show("the full node with 100 processes", sorted(turns, key=lambda cost: cost.ms)[1])


def test_threads(arena, cgroup, watch):
    arena.crowd(cgroup.child("few.service"), 100, threads=10)
    few = arena.gputally(*watch, check=has(processes=100, threads=10))
    arena.processes.end(arena.processes.started[1])
    arena.crowd(cgroup.child(SERVICE), 100, threads=100)
    peers = measure_peers(arena, context_switches=True)
    many = arena.gputally("--watch-cgroups", SERVICE, check=has(processes=100, threads=100))
    show("100 x 100 threads", many, peers, "collectd", 10)
    show_growth("threads", few, many)


def test_descriptors(arena, cgroup, watch):
    arena.crowd(cgroup.child(SERVICE), 100, descriptors=1000)
    peers = measure_peers(arena)
    show(
        "100 x 1,000 descriptors",
        arena.gputally(*watch, check=has(processes=100)),
        peers,
        "apps.plugin",
        20,
    )


def test_connections(arena, cgroup, watch):
    script = """
import socket, sys
listener = socket.create_server(("127.0.0.1", 0))
kept = [(socket.create_connection(listener.getsockname()), listener.accept()) for _ in range(500)]
print(flush=True)
sys.stdin.read()
"""
    costs = []
    for servers, total in ((1, 1), (9, 10)):
        for _ in range(servers):
            arena.start(
                "/usr/bin/python3", "-c", script, cgroup=cgroup.child(SERVICE)
            ).stdout.readline()
        costs.append(arena.gputally(*watch, check=has(processes=total, fields=["accept_queue"])))
        show(f"{total * 500} connections", costs[-1])
    show_growth("connections", *costs)
