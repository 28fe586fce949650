"""What only a guest has: real DRM nodes, a module and a clock of its own, and pure cgroup v2."""

import os
import platform
import re
import socket
import subprocess
import time
from pathlib import Path

import pytest

from harness.fake_host import make_node
from harness.processes import release
from harness.servers import ask, connect, start_python
from harness.support import (
    GPU,
    NOBODY,
    attached_programs,
    capabilities_of,
    described_by,
    eventually,
    loaded_maps,
    run,
)

SERVICE = "job.service"
KERNEL = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
HAS_HOOKS = KERNEL >= (5, 13)
HAS_FENTRY = platform.machine() == "x86_64" or KERNEL >= (6, 4)
ECHO = "while link.recv(100): link.send(b'ok')"


def test_holders_of_real_drm_nodes(gputally, processes):
    job = processes.puppet()
    monitor = gputally.json("--runqueue-histogram")
    for node in ("renderD128", "card0", "renderD129"):
        job.run(f"ioctls({job.open('/dev/dri/' + node)}, 10)")
    report = monitor.fresh()
    assert report.one("process", pid=job.pid).get("ioctls_total") == (30 if HAS_HOOKS else None)
    assert report.one("process", pid=job.pid)["rss_bytes"] > 1 << 20
    held = {row["gpu"]: row["activity"] for row in report.all("process_gpu", pid=job.pid)}
    assert held == {"vgem": "unknown", "0000:00:01.0": "unknown"}
    assert "Virtio" in report.one("device", gpu="0000:00:01.0")["model"]
    assert ("reason" not in report.one("source", source="bpf")) == HAS_HOOKS


def test_a_gpu_comes_works_idles_and_goes(gputally, processes, folder):
    gpu = "standin_gpu"
    load = Path(f"/sys/module/{gpu}/parameters/percent")
    job = processes.puppet(name="job")
    monitor = gputally.json(interval=2)
    assert not monitor.history[0].find("device", gpu=gpu)
    subprocess.run(["busybox", "insmod", f"/run/{gpu}.ko"], check=True)
    load.write_text("40")
    (render,) = Path(f"/sys/devices/platform/{gpu}/drm").glob("renderD*")
    job.run(f"ioctls({job.open('/dev/dri/' + render.name)}, 12)")
    job.run(f"ioctls({job.open(make_node(folder / 'nvidia0', 195, 0))}, 30)")

    monitor.fresh()
    report = monitor.next()
    assert report.one("process", pid=job.pid)["ioctls_total"] == 42
    assert report.one("process_gpu", pid=job.pid, gpu="nvidia0")["activity"] == "unknown"
    row = report.one("owner_gpu", owner="root/job", gpu=gpu)
    assert (row["activity"], row["memory_dedicated_bytes"]) == ("active", 64 << 20)
    assert row["utilization_percent"] == pytest.approx(40, abs=3)
    assert report.one("device", gpu=gpu)["utilization_percent"] == row["utilization_percent"]

    load.write_text("0")
    first, last = monitor.fresh(), monitor.next()
    before, row = (one.one("owner_gpu", owner="root/job", gpu=gpu) for one in (first, last))
    assert (row["activity"], row["utilization_percent"]) == ("idle", 0)
    elapsed = row["held_seconds_total"] - before["held_seconds_total"]
    assert elapsed > 1
    assert row["idle_seconds"] - before["idle_seconds"] == pytest.approx(elapsed, abs=0.02)

    job.end()
    subprocess.run(["busybox", "rmmod", gpu], check=True)
    report = monitor.fresh()
    assert not report.find("device", gpu=gpu)
    assert not report.find("process", pid=job.pid)
    assert report.one("source", source="drm")["status"] == "ok"


def test_a_quota_on_the_cgroup_or_its_parent(gputally, processes, cgroup, workload):
    cgroup.child("own.service").limit_cpu(0.1)
    cgroup.child("limited.slice").limit_cpu(0.1)
    spinners = [
        processes.start(workload, "spin", 1, cgroup=cgroup.child(path))
        for path in ("own.service", f"limited.slice/{SERVICE}")
    ]
    monitor = gputally.json("--watch-cgroups", cgroup.name, interval=1)
    for spinner in spinners:
        release(spinner)
    for owner in ("own.service", SERVICE):
        row = monitor.row_when("owner", lambda row: row["cpu_pressured"] == 1, owner=owner)
        assert row["cpu_throttled_fraction"] > 0.2
        assert row["cpu_pressure_avg10"] > 0


@pytest.mark.parametrize("step", [86400, -86400])
def test_a_step_of_the_wall_clock_changes_no_rate(gputally, processes, workload, step):
    with open(GPU) as gpu:
        release(processes.start(workload, "spin", 1, pass_fds=[gpu.fileno()]))
    monitor = gputally.json("--device", GPU, interval=1)
    before = monitor.fresh().one("owner_gpu", owner="root/workload")
    began = time.monotonic()
    time.clock_settime(time.CLOCK_REALTIME, time.time() + step)
    reports = [monitor.next(timeout=10) for _ in range(2)]
    after = reports[-1].one("owner_gpu", owner="root/workload")
    assert (after["unix_ms"] - before["unix_ms"]) / 1000 == pytest.approx(step, abs=20)
    held = after["held_seconds_total"] - before["held_seconds_total"]
    assert held == pytest.approx(time.monotonic() - began, abs=1)
    for report in reports:
        assert 0.3 < report.one("owner", owner="root/workload")["cpu_cores"] < 1.2


def test_bpf_is_kept_only_where_a_poll_needs_it(gputally):
    monitor = gputally.json()
    assert monitor.next().one("source", source="bpf")["status"] == "ok"
    kept = {"sys_ptrace", "dac_read_search"} | ({"bpf"} if KERNEL < (5, 19) else set())
    assert capabilities_of(monitor.process.pid) == kept


def test_the_iterator_fetches_ahead_where_the_kernel_can(gputally):
    """A refusal would show nowhere else, as gputally then loads without it."""
    pid = gputally.json().process.pid
    assert ("gt_visits" in loaded_maps(pid)) == (KERNEL >= (6, 4))


def test_syscalls_have_this_architectures_names(gputally, processes):
    job = processes.puppet()
    job.open(GPU)
    monitor = gputally.json("--device", GPU, "--bpf", "trace")
    calls = {"getppid": "os.getppid()", "uname": "os.uname()", "umask": "os.umask(0)"}
    for count, call in enumerate(calls.values(), start=11):
        job.run(f"len([{call} for _ in range({count})])")
    rows = monitor.fresh().all("process_syscall", pid=job.pid)
    counts = {row["name"]: row["calls_total"] for row in rows}
    assert [counts.get(name) for name in calls] == [11, 12, 13]


def test_ioctls_and_requests_stay_exact_while_syscalls_are_sampled(
    gputally, processes, cgroup, workload
):
    job = processes.puppet()
    _, port = start_python(processes, cgroup.child(SERVICE), ECHO)
    caps = "+bpf,+perfmon,+sys_ptrace,+dac_read_search"
    # Debian allows kprobes only to those who have CAP_SYS_ADMIN.
    user = [*NOBODY, f"--inh-caps={caps}", f"--ambient-caps={caps}"] if HAS_FENTRY else []
    monitor = gputally.json(
        "--device", GPU, "--watch-cgroups", cgroup.name, interval=1, prefix=user
    )
    release(processes.start(workload, "call", 30))
    monitor.row_when("source", lambda row: row["syscall_coverage"] < 0.6, 60, source="bpf")
    fd = job.open(GPU)
    assert monitor.fresh().one("process", pid=job.pid)["ioctls_total"] == 0
    job.run(f"ioctls({fd}, 123)")
    with connect(port) as link:
        for _ in range(21):
            ask(link)
    report = monitor.fresh()
    assert report.one("source", source="bpf")["syscall_coverage"] < 1
    row = report.one("process", pid=job.pid)
    assert (row["ioctls_total"], "since_last_gpu_ioctl_ms" in row) == (123, True)
    assert report.one("owner", owner=SERVICE).get("requests_total") == (21 if HAS_FENTRY else None)


def test_a_descriptor_that_is_passed_shows_at_the_next_poll(gputally, processes):
    ours, theirs = socket.socketpair()
    with open(GPU) as gpu, ours, theirs:
        receiver = processes.puppet(pass_fds=[theirs.fileno()])
        monitor = gputally.json("--device", GPU)
        socket.send_fds(ours, [b"x"], [gpu.fileno()])
        receiver.run(f"len(socket.recv_fds(socket.socket(fileno={theirs.fileno()}), 1, 1))")
    assert monitor.fresh().one("process", pid=receiver.pid)["workload"] == "gpu-held"


def test_without_fentry_kprobes_see_gpus(gputally, processes, folder):
    btf = Path("/sys/kernel/btf/vmlinux").read_bytes()
    prefix = described_by(
        btf.replace(b"\0security_file_ioctl\0", b"\0security_file_other\0"), folder
    )
    job = processes.puppet()
    monitor = gputally.json("--device", GPU, prefix=prefix)
    hooks = attached_programs(monitor.process.pid)
    assert ("gt_k_ioctl" in hooks, "gt_sys_exit" in hooks) == (True, False)
    fd = job.open(GPU)
    assert monitor.fresh().one("process", pid=job.pid)["ioctls_total"] == 0
    job.run(f"ioctls({fd}, 31)")
    assert monitor.fresh().one("process", pid=job.pid)["ioctls_total"] == 31


def test_without_ftrace_the_syscall_hooks_stand_in(gputally, processes, cgroup, workload):
    """Then fentry programs and kprobes attach, and are never called. It stays off."""
    job = processes.puppet()
    _, port = start_python(processes, cgroup.child(SERVICE), ECHO)
    eventually(lambda: run("sh", "-c", "echo 0 >/proc/sys/kernel/ftrace_enabled").returncode == 0)
    options = ("--device", GPU, "--watch-cgroups", cgroup.name, "--overhead-percent", 10)
    monitor = gputally.json(*options, interval=1)
    job.run(f"ioctls({job.open(GPU)}, 17)")
    with connect(port) as link:
        for _ in range(9):
            ask(link)
    report = monitor.fresh()
    assert report.one("process", pid=job.pid)["ioctls_total"] == 17
    assert report.one("owner", owner=SERVICE)["requests_total"] == 9
    release(processes.start(workload, "call", 0))
    monitor.row_when("source", lambda row: row["syscall_coverage"] < 1, 60, source="bpf")
    report = monitor.next()
    assert "requests_total" not in report.one("owner", owner=SERVICE)
    assert "since_last_gpu_ioctl_ms" not in report.one("process", pid=job.pid)


def test_an_old_kernel_says_what_it_lacks(gputally, processes):
    job = processes.puppet()
    job.open(GPU, os.O_RDONLY)
    monitor = gputally.json("--device", GPU)
    job.run("sum(range(100000))")
    report = monitor.fresh()
    source = report.one("source", source="bpf")
    assert source["status"] == "ok"
    assert "no syscall, ioctl or request fields" in source["reason"]
    assert "Linux 5.13" in source["reason"]
    row = report.one("process", pid=job.pid)
    assert (row["workload"], row["threads"]) == ("gpu-held", 1)
    assert row["cpu_seconds_total"] > 0
    assert "ioctls_total" not in row
    assert not report.all("process_syscall")
