"""What a poll costs, as a ratio to the peers on the same processes.

A target that is missed is printed as such. Only a wrong row fails.
"""

import pytest

from harness.arena import Arena
from harness.support import GPU

SERVICE = "crowd.service"
EVERY_ROW = ("--processes", "all", "--max-processes", 0)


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


def show(work, cost, peers=None, against=None, target=None):
    line = f"{work}: {cost.ms:.2f} ms"
    if peers:
        against = against or min(peers, key=lambda name: peers[name].ms)
        ratio = peers[against].ms / cost.ms
        line += f", 1/{ratio:.1f} of {against}"
        line += f" (target 1/{target}: {'met' if ratio >= target else 'MISSED'})" if target else ""
    print(f"{line}; RSS {cost.rss:.1f} MiB, peak {cost.peak:.1f}, maps {cost.maps:.1f}", end="")
    print(f"; start {cost.start:.2f} s")


def measure_peers(arena, **options):
    peers = arena.peers(**options)
    print(", ".join(f"{name} {cost.ms:.0f} ms {cost.rss:.1f} MiB" for name, cost in peers.items()))
    return peers


def show_growth(what, small, large):
    growth = (large.ms / small.ms, (large.rss + large.maps) / (small.rss + small.maps))
    verdict = "met" if max(growth) <= 11 else "MISSED"
    print(
        f"ten times the {what}: {growth[0]:.1f} x the CPU, {growth[1]:.1f} x the memory ({verdict})"
    )


def test_1000_processes(arena, cgroup, watch):
    arena.crowd(cgroup.child(SERVICE), 100)
    few = arena.gputally(*watch, check=has(processes=100))
    arena.crowd(cgroup.child(SERVICE), 900)
    peers = measure_peers(arena)
    check = has(processes=1000, fields=["memory_bytes", "cpu_throttled_fraction"])
    many = arena.gputally(*watch, check=check)
    show("1,000 watched", many, peers, target=20)
    show_growth("processes", few, many)
    every = arena.gputally(*watch, *EVERY_ROW, check=has(processes=1000, process_rows=1000))
    show("with a row for each", every, peers, target=4)
    show("with --bpf off", arena.gputally(*watch, "--bpf", "off", check=check), peers, target=1)


def test_1000_processes_that_wake(arena, cgroup, watch):
    arena.crowd(cgroup.child(SERVICE), 1000, mode="wake")
    peers = measure_peers(arena)
    for mode, target in (("auto", 10), ("off", 1)):
        cost = arena.gputally(*watch, "--bpf", mode, check=has(processes=1000))
        show(f"1,000 that wake each second, --bpf {mode}", cost, peers, target=target)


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
    peers = measure_peers(arena)
    fields = ["memory_bytes", "cpu_throttled_fraction", "network_rx_bytes_s"]
    few = arena.gputally(*watch, check=has(100, 1000, fields=fields))
    show("1,000 in 100 containers", few, peers, target=10)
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
    peers = measure_peers(arena)

    def check(report):
        assert sum(row["processes"] for row in report.all("owner")) == 5000
        assert [row["allocated"] for row in report.all("owner_gpu")] == [1] * 64

    # NVML's PIDs are the host's, so this one runs outside the arena, and sees the host's too.
    cost = arena.gputally(
        *watch, *state.options, check=check, prefix=prefix, env=nvml.environment()
    )
    show("a full node", cost, peers, target=20)
    print(f"of that, in the kernel: {cost.kernel_ms:.1f} ms")
    total = cost.rss + cost.child_rss
    print(f"with the NVML child, less its library: {total:.1f} MiB", end="")
    print(f" (target 20: {'met' if total <= 20 else 'MISSED'})")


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
