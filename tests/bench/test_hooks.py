"""What the hooks add to others' work, and how near the counts are while syscalls are sampled.

Each round measures every case once, in a shuffled order, and a ratio is to that round's own run
with nothing attached. A target that is missed is printed as such. Only a wrong count fails.
"""

import contextlib
import ctypes
import functools
import os
import random
import re
import signal
import statistics
import struct
import time
from pathlib import Path

import pytest

from harness.arena import child_of, cpu_seconds
from harness.processes import release
from harness.servers import SERVICE, run_wrk, start_nginx, start_python
from harness.support import descriptor_notes, eventually, program

NOTHING = "nothing attached"
FIRST_CPU, LAST_CPU = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))


def shuffled_rounds(count, cases):
    """Each case's ratios to NOTHING."""
    shuffle = random.Random(1).sample
    rounds = [
        {name: cases[name]() for name in shuffle(list(cases), len(cases))} for _ in range(count)
    ]
    return {name: [one[name] / one[NOTHING] for one in rounds] for name in cases if name != NOTHING}


def show(work, ratios, target=None):
    low, median, high = statistics.quantiles(ratios)
    verdict = f"; target {target}: {'met' if median <= target else 'MISSED'}" if target else ""
    print(f"{work}: {median:.3f} (quartiles {low:.3f} and {high:.3f}){verdict}")


def coverage(report):
    return report.one("source", source="bpf")["syscall_coverage"]


@contextlib.contextmanager
def stopped_between_windows(monitor, detached=("sys_enter", "tcp_rcv_space_adjust")):
    """A gputally that samples keeps its budget over the stop, so it need not warm up again."""
    pid = monitor.process.pid

    def stop():
        os.kill(pid, signal.SIGSTOP)
        eventually(lambda: ") T " in Path(f"/proc/{pid}/stat").read_text())
        notes = "".join(descriptor_notes(pid))
        if any(hook in notes for hook in detached):
            os.kill(pid, signal.SIGCONT)
            return False
        return True

    eventually(stop, timeout=3)
    yield
    os.kill(pid, signal.SIGCONT)


def switch_an_empty_program(seconds):
    """Ten times a second, on a tracepoint that nothing passes. What that costs others is the
    kernel's patching of its own code."""
    libbpf = ctypes.CDLL("libbpf.so.1")
    raw_tracepoint, return_0 = 17, struct.pack("<QQ", 0xB7, 0x95)
    empty = libbpf.bpf_prog_load(raw_tracepoint, None, b"GPL", return_0, ctypes.c_size_t(2), None)
    for _ in range(round(seconds * 10)):
        link = libbpf.bpf_raw_tracepoint_open(b"oom_score_adj_update", empty)
        assert link >= 0
        time.sleep(0.01)
        os.close(link)
        time.sleep(0.09)
    os.close(empty)


class Caller:
    """Calls getppid for `percent` of each second, or for all of it."""

    def __init__(self, processes, workload, cgroup, percent=0, cpu=LAST_CPU):
        self.process = processes.start(workload, "call", percent, cgroup=cgroup)
        os.sched_setaffinity(self.process.pid, [cpu])

    def start(self):
        release(self.process)

    def stop(self):
        release(self.process)
        return int(self.process.stdout.readline())

    def cpu_per_call(self, seconds=0.5):
        before = cpu_seconds(self.process.pid)
        self.start()
        time.sleep(seconds)
        calls = self.stop()
        return (cpu_seconds(self.process.pid) - before) / calls

    def counted(self, report):
        row = report.find("process_syscall", pid=self.process.pid, name="getppid")
        return row.get("calls_total", 0)


@pytest.fixture
def watch(cgroup):
    print()
    return ("--watch-cgroups", cgroup.name, "--processes", "all")


def test_a_loop_of_getppid(gputally, processes, cgroup, workload, watch):
    outside, inside = (Caller(processes, workload, where) for where in (None, cgroup))
    monitor = gputally.json(*watch, interval=2)

    def compare(callers):
        first = next(iter(callers.values()))

        def alone():
            with stopped_between_windows(monitor):
                cost = first.cpu_per_call()
            first.cpu_per_call(0.1)  # A window that fell in the stop comes now.
            return cost

        first.cpu_per_call(10)
        cases = {case: caller.cpu_per_call for case, caller in callers.items()}
        return shuffled_rounds(120 // len(cases), {NOTHING: alone} | cases)

    for case, caller in {"not covered": outside, "covered": inside}.items():
        show(f"getppid, {case}", compare({case: caller})[case], 1.03)
    # Taking turns, the covered one calls in bursts, and so there are more windows.
    for case, ratios in compare({"not covered": outside, "covered": inside}).items():
        show(f"getppid, {case}, with bursts", ratios)
    processes.end(monitor.process)

    def traced():
        exact = gputally.json(*watch, "--bpf", "trace")
        cost = inside.cpu_per_call()
        processes.end(exact.process)
        return cost

    ratios = shuffled_rounds(10, {NOTHING: inside.cpu_per_call, "trace": traced})
    show("getppid, covered, with --bpf trace", ratios["trace"])


class Servers:
    """An nginx under wrk and an idle server, of which gputally watches at most one."""

    def __init__(self, gputally, processes, cgroup, folder):
        # Both are as deep, because the kernel charges each level of cgroups.
        self.watched, self.aside = (
            cgroup.child(f"{top}/{SERVICE}") for top in ("watched", "aside")
        )
        self.monitor = gputally.telegraf("--watch-cgroups", f"{cgroup.name}/watched")
        os.sched_setaffinity(0, [LAST_CPU])  # nginx and wrk each inherit a CPU of their own.
        port = start_nginx(processes, folder, self.aside)
        self.nginx = child_of(processes.started[-1])
        os.sched_setaffinity(0, [FIRST_CPU])
        self.other = start_python(processes, self.aside, "pass")[0].pid

        self.watch_only(self.nginx)
        answered = run_wrk(port, 10, connections=32)
        assert (
            0 <= self.monitor.tick().one("owner", owner=SERVICE)["requests_total"] - answered <= 32
        )
        print(f"\nnginx answers {answered // 10} requests a second, and each is counted")
        processes.start(program("wrk"), "-t1", "-c32", "-d1h", f"http://127.0.0.1:{port}/")

    def watch_only(self, pid):
        for server in (self.nginx, self.other):
            (self.watched if server == pid else self.aside).enter(server)
        return [self.monitor.tick() for _ in range(3)][-1]

    def replies(self):
        """nginx makes one write for each."""
        return int(re.search(r"syscw: (\d+)", Path(f"/proc/{self.nginx}/io").read_text())[1])

    def cpu_per_request(self, wait=time.sleep):
        cpu, before = cpu_seconds(self.nginx), self.replies()
        # Half of these have a window. In shorter ones the median would leave the windows out.
        wait(0.5)
        return (cpu_seconds(self.nginx) - cpu) / (self.replies() - before)

    def alone(self, wait=time.sleep, then_watched=None):
        self.watch_only(None)
        with stopped_between_windows(self.monitor):
            cost = self.cpu_per_request(wait)
            if then_watched:
                self.watched.enter(then_watched)
        return cost

    def while_watching(self, pid):
        assert coverage(self.watch_only(pid)) < 1
        return self.cpu_per_request()

    def without_windows(self):
        self.watch_only(self.nginx)
        with stopped_between_windows(self.monitor, detached=["sys_enter"]):
            return self.cpu_per_request()


@pytest.fixture
def servers(gputally, processes, cgroup, folder):
    cpus = os.sched_getaffinity(0)
    yield Servers(gputally, processes, cgroup, folder)
    os.sched_setaffinity(0, cpus)


def test_nginx_under_a_steady_load(servers):
    for case, pid, target in (
        ("watched", servers.nginx, 1.07),
        ("while another server is watched", servers.other, 1.03),
    ):
        servers.watch_only(pid)
        time.sleep(10)
        # It is watched again before gputally goes on, or its calls would seem to come in bursts.
        cases = {
            NOTHING: functools.partial(servers.alone, then_watched=pid),
            case: functools.partial(servers.while_watching, pid),
        }
        show(f"CPU for a request, {case}", shuffled_rounds(180, cases)[case], target)


def test_nginx_with_bursts(servers):
    """As nginx is watched only now and then, its calls come in bursts, which get more windows."""
    cases = {
        "watched, with bursts": lambda: servers.while_watching(servers.nginx),
        "while another is watched, with bursts": lambda: servers.while_watching(servers.other),
        "watched, with no windows": servers.without_windows,
        "with no gputally, and an empty program switched": lambda: servers.alone(
            switch_an_empty_program
        ),
    }
    for case, ratios in shuffled_rounds(200, {NOTHING: servers.alone} | cases).items():
        show(f"CPU for a request, {case}", ratios)


@pytest.mark.parametrize("percents", [(0, 50), (20,)], ids=["steady-and-periodic", "periodic"])
def test_scaled_counts(gputally, processes, cgroup, workload, watch, percents):
    callers = [
        Caller(processes, workload, cgroup, percent, cpu)
        for percent, cpu in zip(percents, (LAST_CPU, FIRST_CPU), strict=False)
    ]
    monitor = gputally.json(*watch, interval=2)

    def call_for(seconds):
        for caller in callers:
            caller.start()
        time.sleep(seconds)
        return [caller.stop() for caller in callers], monitor.fresh()

    _, first = call_for(10)
    made, last = call_for(60)
    share = statistics.mean(map(coverage, monitor.history[-30:]))
    for percent, caller, truth in zip(percents, callers, made, strict=True):
        error = (caller.counted(last) - caller.counted(first)) / truth - 1
        load = f"calls for {percent} % of each second" if percent else "steady calls"
        verdict = "met" if abs(error) <= 0.1 else "MISSED"
        print(f"{load}: counted {error:+.1%} at a coverage of {share:.3f} ({verdict})")


def test_a_burst_of_under_five_seconds_is_exact(gputally, processes, cgroup, workload, watch):
    caller = Caller(processes, workload, cgroup)
    monitor = gputally.json(*watch, interval=1)
    time.sleep(0.9)
    caller.start()
    time.sleep(4.9)
    made = caller.stop()
    assert caller.counted(monitor.fresh()) == made
    assert {coverage(report) for report in monitor.history} == {1}
    print(f"a burst of {made:,} calls in 4.9 s: exact")
