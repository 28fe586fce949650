"""What gputally does when the host, its agent or its operator misbehaves."""

import ctypes
import os
import platform
import re
import signal
import struct
import time

import pytest

from harness.arena import status_mib
from harness.support import GPU, descriptor_notes, eventually

LIBC = ctypes.CDLL(None, use_errno=True)
ON_X86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="uses x86-64's syscalls")


def test_a_read_that_blocks_costs_one_process_its_framework(gputally, host):
    host.process(100, nodes=[(195, 0)], cmdline="ollama\0")
    # Each open of the file waits for a permission that is not given until `gate` is closed.
    content_class, add, open_permission = 0x4, 0x1, 0x10000
    gate = LIBC.fanotify_init(content_class, os.O_RDONLY)
    if gate < 0:
        pytest.skip("this kernel has no fanotify permission events")
    with open(gate, "rb"):
        path = bytes(host.root / "proc/100/cmdline")
        assert LIBC.fanotify_mark(gate, add, ctypes.c_uint64(open_permission), -1, path) == 0
        monitor = gputally.json(*host.options)
        host.process(200, nodes=[(195, 0)], cmdline="ffmpeg\0")
        monitor.row_when("source", lambda row: row["status"] == "stalled", source="identity")
        report = monitor.fresh()
        assert "framework" not in report.one("process", pid=100)
        assert report.one("process", pid=200)["framework"] == "ffmpeg"
    monitor.row_when("process", lambda row: row.get("framework") == "ollama", pid=100)


def test_two_copies_count_alike_though_one_is_stopped_for_a_while(gputally, processes):
    job = processes.puppet()
    fd = job.open(GPU)
    monitors = [gputally.json("--device", GPU, interval=0.1) for _ in range(2)]
    monitors[0].process.send_signal(signal.SIGSTOP)
    stopped = time.time() * 1000
    job.run(f"ioctls({fd}, 77); time.sleep(1)")
    monitors[0].process.send_signal(signal.SIGCONT)
    assert [one.fresh().one("process", pid=job.pid)["ioctls_total"] for one in monitors] == [77, 77]
    # The ten reports that it missed are not made up for.
    assert len([one for one in monitors[0].history if one[0]["unix_ms"] > stopped]) <= 3


@ON_X86
def test_sigkill_leaves_no_program_loaded(gputally):
    def is_loaded(number):
        fd = LIBC.syscall(321, 13, struct.pack("III", number, 0, 0), 12)  # BPF_PROG_GET_FD_BY_ID
        return fd >= 0 and os.close(fd) is None

    process = gputally.json("--runqueue-histogram").process
    programs = set(
        map(int, re.findall(r"prog_id:\s+(\d+)", "".join(descriptor_notes(process.pid))))
    )
    assert len(programs) == 10
    assert all(map(is_loaded, programs))
    process.kill()
    eventually(lambda: not any(map(is_loaded, programs)))


@ON_X86
def test_a_32_bit_ioctl_is_an_ioctl_and_no_setsockopt(gputally, processes):
    job = processes.puppet()
    fd = job.open(GPU)
    monitor = gputally.json("--device", GPU)
    # push rbx; mov ebx, fd; mov eax, 54; xor ecx, ecx; int 0x80; pop rbx; ret
    code = b"\x53\xbb" + struct.pack("I", fd) + b"\xb8\x36\0\0\0\x31\xc9\xcd\x80\x5b\xc3"
    job.run(f"page = mmap.mmap(-1, 4096, prot=7); page.write({code!r})")
    job.run(
        "call = ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.addressof(ctypes.c_char.from_buffer(page)))"
    )
    job.run("len([call() for _ in range(25)])")
    report = monitor.fresh()
    assert report.one("process", pid=job.pid)["ioctls_total"] == 25
    assert report.one("process_syscall", pid=job.pid, name="other")["calls_total"] == 25
    assert not report.find("process_syscall", pid=job.pid, name="setsockopt")


def test_a_process_that_changes_cgroup_takes_only_its_future_along(gputally, processes, cgroup):
    job = processes.puppet(cgroup=cgroup.child("first.service"))
    monitor = gputally.json("--watch-cgroups", cgroup.name)
    job.run("len([os.getppid() for _ in range(300)])")
    monitor.fresh()
    cgroup.child("second.service").enter(job.pid)
    job.run("len([os.getppid() for _ in range(20)])")
    row = monitor.fresh().one("owner_syscall", name="getppid", owner="second.service")
    assert row["calls_total"] == 20


def test_short_processes_and_cgroups_leave_nothing_behind(gputally, processes, cgroup):
    monitor = gputally.json("--watch-cgroups", cgroup.name, interval=0.1)
    pid = monitor.process.pid
    script = "i=0; while [ $i -lt 99 ]; do (:); i=$((i + 1)); done"
    descriptors = len(os.listdir(f"/proc/{pid}/fd"))
    held = []
    for _ in range(3):
        for number in range(60):
            step = cgroup.child(f"job.service/step-{number}")
            assert processes.start("sh", "-c", script, cgroup=step).communicate() == ("", None)
            step.remove()
        for _ in range(15):
            monitor.fresh()
        held.append(status_mib(pid, "RssAnon"))
    exits = [
        row
        for one in monitor.history
        for row in one.all("owner_syscall", name="exit_group", owner="job.service")
    ]
    assert exits[-1]["calls_total"] == 3 * 60 * 100
    assert held[2] < held[0] + 1
    # A process is kept for up to 30 s after its exit, until the kernel has freed it.
    eventually(lambda: len(os.listdir(f"/proc/{pid}/fd")) <= descriptors, timeout=40)
