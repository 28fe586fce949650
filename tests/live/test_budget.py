"""`--bpf auto`: exact counts while the syscall hooks are cheap, and else scaled ones."""

import statistics
import time

import pytest

from harness.processes import release
from harness.servers import SERVICE, ask, connect, start_python
from harness.support import GPU, attached_programs

pytestmark = pytest.mark.long

ECHO = "while link.recv(100): link.send(b'ok')"


def coverage(report):
    return report.one("source", source="bpf")["syscall_coverage"]


def calls(report, pid):
    return report.find("process_syscall", pid=pid, name="getppid").get("calls_total", 0)


def test_a_burst_is_exact_and_a_lasting_load_is_sampled(gputally, processes, cgroup, workload):
    """What else the host does can only hasten the sampling, or put off its end."""
    caller = processes.start(workload, "call", 0, cgroup=cgroup)
    server, port = start_python(processes, cgroup.child(SERVICE), ECHO)
    late_holder = processes.puppet()
    watch = ("--watch-cgroups", cgroup.name, "--device", GPU, "--processes", "all")
    monitor = gputally.json(*watch, "--overhead-percent", 5, interval=0.5)
    has_device_hooks = "gt_sys_exit" not in attached_programs(monitor.process.pid)

    def count_for(seconds):
        release(caller)
        time.sleep(seconds)
        release(caller)
        return int(caller.stdout.readline())

    made = count_for(2)
    report = monitor.fresh()
    assert (calls(report, caller.pid), coverage(report)) == (made, 1)
    assert {coverage(one) for one in monitor.history} == {1}

    release(caller)
    monitor.until(lambda report: coverage(report) < 0.6, timeout=30)
    with connect(port) as link:
        for _ in range(40):
            ask(link)
    fd = late_holder.open(GPU)
    monitor.row_when("process", pid=late_holder.pid)
    late_holder.run(f"ioctls({fd}, 5000)")
    report = monitor.fresh()
    assert report.one("owner", owner=SERVICE)["requests_total"] == 40
    row = report.one("process", pid=late_holder.pid)
    assert ("since_last_gpu_ioctl_ms" in row) == has_device_hooks
    assert row["ioctls_total"] == 5000 or not has_device_hooks
    release(caller)
    caller.stdout.readline()

    # The benchmark holds the estimate to a tenth. Here it must only be scaled: unscaled, it would
    # be the coverage times the truth.
    before = calls(monitor.fresh(), caller.pid)
    made = count_for(4)
    report = monitor.fresh()
    assert coverage(report) < 1
    assert calls(report, caller.pid) - before == pytest.approx(made, rel=0.45)
    assert report.one("process", pid=server.pid)["threads"] >= 2


def test_a_report_with_no_window_has_no_rate(gputally, processes, cgroup, workload):
    caller = processes.start(workload, "call", 0, cgroup=cgroup)
    monitor = gputally.json("--watch-cgroups", cgroup.name, "--processes", "all", interval=0.1)
    release(caller)
    monitor.until(lambda report: coverage(report) < 0.2, timeout=30)
    monitor.fresh()
    first, began = len(monitor.history), time.monotonic()
    time.sleep(6)
    monitor.fresh()
    seconds = time.monotonic() - began
    reports = monitor.history[first:]
    rows = [one.one("process_syscall", pid=caller.pid, name="getppid") for one in reports]
    rates = [row["rate_per_sec"] for row in rows if "rate_per_sec" in row]
    assert 0 < len(rates) < len(rows) * 0.7
    # Over a report's own tenth of a second, a window's calls would be 2.5 to 10 times too many.
    counted = rows[-1]["calls_total"] - rows[0]["calls_total"]
    assert statistics.mean(rates) == pytest.approx(counted / seconds, rel=0.45)


def test_exact_counts_come_back_and_other_modes_never_sample(gputally, processes, cgroup, workload):
    caller = processes.start(workload, "call", 0, cgroup=cgroup)
    watch = ("--watch-cgroups", cgroup.name, "--processes", "all")
    monitor = gputally.json(*watch, "--overhead-percent", 5, interval=0.5)
    exact = [
        gputally.json(*watch, *more) for more in (["--bpf", "trace"], ["--runqueue-histogram"])
    ]
    polling = gputally.json(*watch, "--bpf", "poll")
    release(caller)
    monitor.until(lambda report: coverage(report) < 1, timeout=30)
    release(caller)
    made = int(caller.stdout.readline())
    for other in exact:
        assert calls(other.fresh(), caller.pid) == made
        assert {coverage(report) for report in other.history} == {1}
        processes.end(other.process)
    assert "syscall_coverage" not in polling.fresh().one("source", source="bpf")

    before = calls(monitor.until(lambda report: coverage(report) == 1 and report, 60), caller.pid)
    release(caller)
    release(caller)
    made = int(caller.stdout.readline())
    assert calls(monitor.fresh(), caller.pid) == before + made
