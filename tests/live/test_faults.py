"""What gputally does when the host, its agent or its operator misbehaves."""

import ctypes
import json
import os
import platform
import re
import signal
import struct
import time
from pathlib import Path

import pytest

from harness.arena import status_mib
from harness.support import GPU, descriptor_notes, eventually

pytestmark = pytest.mark.long

LIBC = ctypes.CDLL(None, use_errno=True)
ON_X86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="uses x86-64's syscalls")


def forks(count):
    return f"i=0; while [ $i -lt {count} ]; do (:); i=$((i + 1)); done"


def bpf(command, layout, *values):
    number = {"x86_64": 321, "aarch64": 280}[platform.machine()]
    return LIBC.syscall(number, command, struct.pack(layout, *values), struct.calcsize(layout))


def map_entries(pid):
    """How many keys a process's eBPF hash maps have in all."""
    map_by_id, next_key = 14, 4
    key = ctypes.create_string_buffer(8)
    count = 0
    for note in descriptor_notes(pid):
        if "map_type:\t1\n" not in note:
            continue
        fd = bpf(map_by_id, "III", int(re.search(r"map_id:\s+(\d+)", note)[1]), 0, 0)
        assert fd >= 0
        previous = 0
        while bpf(next_key, "QQQ", fd, previous, ctypes.addressof(key)) == 0:
            previous, count = ctypes.addressof(key), count + 1
        os.close(fd)
    return count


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


def test_sigkill_leaves_no_program_loaded(gputally):
    def is_loaded(number):
        fd = bpf(13, "III", number, 0, 0)  # BPF_PROG_GET_FD_BY_ID
        return fd >= 0 and os.close(fd) is None

    process = gputally.json("--runqueue-histogram").process
    programs = set(
        map(int, re.findall(r"prog_id:\s+(\d+)", "".join(descriptor_notes(process.pid))))
    )
    assert len(programs) >= 10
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


def test_an_agent_that_stops_reading_finds_the_totals_whole_when_it_goes_on(build, processes):
    job = processes.puppet()
    fd = job.open(GPU)
    options = ("--device", GPU, "--interval", 0.05)
    plugin = processes.start(build / "bin/gputally", "json", *options, pipesize=4096)
    wait = Path(f"/proc/{plugin.pid}/wchan")
    eventually(lambda: "pipe_write" in wait.read_text())
    job.run(f"ioctls({fd}, 55); time.sleep(1)")
    resumed = time.time() * 1000
    rows = (row for row in map(json.loads, plugin.stdout) if row["kind"] == "process")
    own = (row for row in rows if row["pid"] == job.pid)
    stale = 0
    while (row := next(own))["unix_ms"] < resumed:
        stale += 1
    assert (row["ioctls_total"], row["ioctl_count"]) == (55, 55)
    assert stale <= 5


def test_a_full_ring_is_counted_and_makes_nothing_up(gputally, processes, cgroup):
    service = cgroup.child("job.service")
    job = processes.puppet(cgroup=service)
    monitor = gputally.json("--watch-cgroups", cgroup.name)

    def exits(count):
        processes.start("sh", "-c", forks(count - 1), cgroup=service).wait()

    def counted():
        monitor.fresh()
        row = monitor.fresh().one("owner_syscall", owner="job.service", name="exit_group")
        return row["calls_total"]

    monitor.process.send_signal(signal.SIGSTOP)
    exits(3000)
    monitor.process.send_signal(signal.SIGCONT)
    before = counted()
    assert 0 < before < 3000
    report = monitor.history[-1]
    assert report.one("source", source="bpf")["dropped_total"] >= 3000 - before
    assert report.one("owner", owner="job.service")["processes"] == 1
    assert [row["pid"] for row in report.all("process", owner="job.service")] == [job.pid]
    exits(100)
    assert counted() == before + 100


def test_100000_processes_in_1000_cgroups_leave_nothing_behind(gputally, processes, cgroup):
    """They also vanish in the middle of reads, most of all those of the copy without eBPF."""
    processes.puppet(cgroup=cgroup.child("job.service/anchor"))
    options = ("--watch-cgroups", cgroup.name, "--processes", "gpu")
    traced, plain = (
        gputally.json(*options, "--bpf", mode, interval=0.1) for mode in ("trace", "off")
    )

    def footprint(monitor):
        pid = monitor.process.pid
        return {"descriptors": len(os.listdir(f"/proc/{pid}/fd")), "entries": map_entries(pid)}

    before = [footprint(monitor) for monitor in (traced, plain)]
    memory, series = [], []
    for _ in range(4):
        for _ in range(25):
            steps = [cgroup.child(f"job.service/step-{number}") for number in range(10)]
            shells = [
                processes.start("sh", "-c", step.entry() + forks(99), stdin=None, stdout=None)
                for step in steps
            ]
            for step, shell in zip(steps, shells, strict=True):
                assert shell.wait() == 0
                step.remove()
        for _ in range(15):
            reports = [monitor.fresh() for monitor in (traced, plain)]
        memory.append([status_mib(one.process.pid, "RssAnon") for one in (traced, plain)])
        series.append(
            [len([row for row in one if row.get("owner") == "job.service"]) for one in reports]
        )

    row = reports[0].one("owner_syscall", name="exit_group", owner="job.service")
    assert row["calls_total"] == 100_000
    assert series[1] == series[3]
    assert all(late < early + 1 for early, late in zip(memory[1], memory[3], strict=True))
    for monitor, start in zip((traced, plain), before, strict=True):
        owners = [report.one("owner", owner="job.service") for report in monitor.history]
        totals = [row["cpu_seconds_total"] for row in owners]
        assert totals == sorted(totals)
        assert (owners[-1]["processes"], monitor.log()) == (1, "")
        # A process is kept for up to 30 s after its exit, until the kernel has freed it.
        eventually(
            lambda monitor=monitor, start=start: all(
                now <= start[name] for name, now in footprint(monitor).items()
            ),
            timeout=40,
        )
