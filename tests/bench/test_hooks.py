"""What the hooks add to others' work. Rounds alternate, so that drift hits each case alike."""

import contextlib
import os
import statistics

from harness.processes import release
from harness.servers import SERVICE, run_wrk, start_nginx

ROUNDS = 15


@contextlib.contextmanager
def running(processes, started):
    """`started` is a monitor or a plain process."""
    yield started
    processes.end(getattr(started, "process", started))


def empty_hooks(build, processes):
    hooks = processes.start(build / "tests/crowd", "hooks")
    assert hooks.stdout.readline() == "ready\n"
    return hooks


def test_syscalls(build, gputally, processes, cgroup):
    outside, inside = (
        processes.start(build / "tests/crowd", "time", cgroup=where) for where in (None, cgroup)
    )
    times = {}

    def measure(case, timer):
        os.sched_setaffinity(timer.pid, [max(os.sched_getaffinity(0))])
        release(timer)
        times.setdefault(case, []).append([float(word) for word in timer.stdout.readline().split()])

    for _ in range(ROUNDS):
        measure("nothing attached", outside)
        with running(processes, empty_hooks(build, processes)):
            measure("empty programs", outside)
        with running(processes, gputally.json("--watch-cgroups", cgroup.name)) as monitor:
            measure("not covered", outside)
            measure("covered", inside)
            row = monitor.fresh().one("process_syscall", pid=inside.pid, name="getppid")
            assert row["calls_total"] == 200_000
        with running(processes, gputally.json("--watch-cgroups", cgroup.name, "--bpf", "poll")):
            measure("--bpf poll", inside)

    best = {
        case: [min(column) for column in zip(*rounds, strict=True)]
        for case, rounds in times.items()
    }
    print("\ngetppid and write, in ns and as a ratio to empty programs")
    for case, pair in best.items():
        cells = (
            f"{ns:6.0f} {ns / floor:5.3f}"
            for ns, floor in zip(pair, best["empty programs"], strict=True)
        )
        print(*cells, case, sep="   ")


def test_nginx(build, gputally, processes, cgroup, folder):
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [max(cpus)])  # nginx and wrk each inherit a CPU of their own.
    port = start_nginx(processes, folder, cgroup.child(SERVICE))
    os.sched_setaffinity(0, [min(cpus)])
    watch = ("--watch-cgroups", cgroup.name)
    cases = {
        "empty programs": lambda: empty_hooks(build, processes),
        "watched": lambda: gputally.json(*watch, interval=1),
        "watched, with --runqueue-histogram": lambda: gputally.json(
            *watch, "--runqueue-histogram", interval=1
        ),
    }
    kept = {case: [] for case in cases}
    for _ in range(ROUNDS):
        for case, start in cases.items():
            alone = run_wrk(port, 1, connections=32)
            with running(processes, start()) as started:
                answered = run_wrk(port, 1, connections=32)
                if case != "empty programs":
                    assert 0 <= started.fresh().one("owner")["requests_total"] - answered <= 32
            kept[case].append(answered / alone)
    os.sched_setaffinity(0, cpus)
    print(f"\nthroughput that nginx loses, from {alone:.0f} requests a second")
    for case, ratios in kept.items():
        low, median, high = statistics.quantiles(100 * (1 - ratio) for ratio in ratios)
        print(f"{median:5.1f} % (quartiles {low:.1f} and {high:.1f})   {case}")
