"""Who holds a GPU, and when they call into it. /dev/full stands for the GPU."""

import os
import resource
import socket
import time

import pytest

from harness.fake_host import make_node
from harness.support import GPU, MODES


def test_workload_goes_through_its_states(gputally, processes, cgroup):
    job = processes.puppet(cgroup=cgroup)
    fd = job.open(GPU)
    monitor = gputally.json("--device", GPU, "--watch-cgroups", cgroup.name)
    row = monitor.fresh().one("process", pid=job.pid)
    assert (row["workload"], row["ioctls_total"]) == ("gpu-held", 0)
    assert "since_last_gpu_ioctl_ms" not in row

    job.run(f"ioctls({fd}, 1)")
    row = monitor.fresh().one("process", pid=job.pid)
    assert row["workload"] == "gpu-onset"
    assert row["since_last_gpu_ioctl_ms"] < 5000

    row = monitor.row_when("process", lambda row: row["workload"] == "gpu-held", pid=job.pid)
    assert row["since_last_gpu_ioctl_ms"] >= 5000
    assert monitor.history[-2].one("process", pid=job.pid)["since_last_gpu_ioctl_ms"] <= 5000

    job.run(f"os.close({fd})")
    assert monitor.fresh().one("process", pid=job.pid)["workload"] == "no-gpu"


def test_ioctl_count_is_exact(gputally, processes):
    job = processes.puppet(name="counted")
    early = job.open(GPU)
    other = job.open("/dev/zero")
    monitor = gputally.json("--device", GPU)
    job.run(f"ioctls({early}, 1000)")
    job.run(f"ioctls(os.dup({early}), 200)")
    job.run(f"in_thread(ioctls, {early}, 30)")
    job.run(f"ioctls({job.open(GPU)}, 4)")
    job.run(f"ioctls({other}, 500); ioctls(9999, 500); ioctls(-1, 500)")
    report = monitor.fresh()
    assert report.one("process", pid=job.pid)["ioctls_total"] == 1234
    assert report.one("owner", owner="root/counted")["ioctls_total"] == 1234
    assert report.one("process_syscall", pid=job.pid, name="ioctl")["calls_total"] == 2734
    counts = [report.one("process", pid=job.pid)["ioctl_count"] for report in monitor.history]
    assert sum(counts) == 1234


@pytest.mark.parametrize("mode", MODES)
def test_only_holders_have_rows_from_the_poll_after_they_open(gputally, processes, mode):
    holder, bystander = processes.puppet(), processes.puppet()
    monitor = gputally.json("--device", GPU, "--bpf", mode)
    assert not monitor.fresh().find("process", pid=holder.pid)

    fd = holder.open(GPU)
    bystander.run(f"ioctls({bystander.open('/dev/zero')}, 10)")
    report = monitor.fresh()
    row = report.one("process", pid=holder.pid)
    assert row["workload"] == "gpu-held"
    assert ("ioctls_total" in row) == ("ioctl_count" in row) == (mode == "trace")
    assert report.one("process_gpu", pid=holder.pid, gpu=GPU)["activity"] == "unknown"
    assert "idle_seconds" not in report.one("process_gpu", pid=holder.pid)
    assert not [row for row in report if row.get("pid") in (bystander.pid, monitor.process.pid)]

    holder.run(f"os.close({fd})")
    assert not [row for row in monitor.fresh() if row.get("pid") == holder.pid]


@pytest.mark.parametrize("mode", MODES)
def test_a_descriptor_that_moves_is_followed(gputally, processes, mode):
    job = processes.puppet()
    fd = job.open(GPU)
    monitor = gputally.json("--device", GPU, "--bpf", mode)
    job.run(f"os.dup2({fd}, 100); os.dup2(os.open('/dev/zero', 0), {fd})")
    assert monitor.fresh().one("process", pid=job.pid)["workload"] == "gpu-held"
    job.run("os.closerange(100, 101)")
    assert not monitor.fresh().find("process", pid=job.pid)


def test_inherited_and_passed_descriptors(gputally, processes):
    monitor = gputally.json("--device", GPU, interval=1)
    ours, theirs = socket.socketpair()
    with open(GPU) as gpu, ours, theirs:
        heirs = [processes.puppet(pass_fds=[gpu.fileno()]) for _ in range(2)]
        receivers = [processes.puppet(pass_fds=[theirs.fileno()]) for _ in range(2)]
        for receiver in receivers:
            socket.send_fds(ours, [b"x"], [gpu.fileno()])
            receiver.run(f"link = socket.socket(fileno={theirs.fileno()})")
            receiver.run("fd = socket.recv_fds(link, 1, 1)[1][0]")
        arrived = time.monotonic()
        heirs[0].run(f"ioctls({gpu.fileno()}, 3)")
        receivers[0].run("ioctls(fd, 3)")

    report = monitor.fresh()
    for caller in (heirs[0], receivers[0]):
        assert report.one("process", pid=caller.pid)["ioctls_total"] == 3
    silent = (heirs[1], receivers[1])
    monitor.until(
        lambda report: all(report.find("process", pid=one.pid) for one in silent),
        timeout=30 - (time.monotonic() - arrived),
    )


def test_a_descriptor_passed_to_a_thread_that_ends_while_its_leader_sleeps(gputally, processes):
    # So many descriptors make it worth the search's while to leave out the processes that sleep.
    hoarder = processes.puppet()
    most = min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], 20_000)
    resource.prlimit(hoarder.pid, resource.RLIMIT_NOFILE, (most, most))
    hoarder.run(f"kept = [os.dup(0) for _ in range({most - 100})]")
    ours, theirs = socket.socketpair()
    with open(GPU) as gpu, ours, theirs:
        receiver = processes.puppet(pass_fds=[theirs.fileno()])
        receiver.run(f"link = socket.socket(fileno={theirs.fileno()})")
        receiver.run("threading.Thread(target=socket.recv_fds, args=(link, 1, 1)).start()")
        monitor = gputally.json("--device", GPU, interval=1)
        assert not monitor.fresh().find("process", pid=receiver.pid)
        socket.send_fds(ours, [b"x"], [gpu.fileno()])
    assert monitor.row_when("process", pid=receiver.pid, timeout=30)["threads"] == 1


def test_a_holder_that_lives_between_two_polls_counts_toward_its_owner(gputally, processes):
    monitor = gputally.telegraf("--device", GPU)
    monitor.tick()
    job = processes.puppet(name="brief")
    job.run(f"ioctls({job.open(GPU)}, 7)")
    job.end()
    report = monitor.tick()
    owner = report.one("owner", owner="root/brief")
    assert (owner["ioctls_total"], owner["processes"]) == (7, 0)
    assert not report.find("process", pid=str(job.pid))


def test_counts_start_anew_when_a_process_holds_again(gputally, processes):
    job = processes.puppet(name="again")
    monitor = gputally.json("--device", GPU)
    for total in (5, 10, 15):
        fd = job.open(GPU)
        job.run(f"ioctls({fd}, 5)")
        assert monitor.fresh().one("owner", owner="root/again")["ioctls_total"] == total
        job.run(f"os.close({fd})")
        for _ in range(total // 5):
            monitor.fresh()


@pytest.mark.parametrize("mode", MODES)
def test_gpus_are_known_by_number_and_not_by_name(gputally, processes, folder, mode):
    numbers = {"nvidia": (195, 3), "control": (195, 255), "drm": (226, 130), "npu": (261, 1)}
    numbers["nvidia0"] = (1, 5)
    jobs = {name: processes.puppet() for name in numbers}
    monitor = gputally.json("--bpf", mode)
    for name, number in numbers.items():
        jobs[name].open(make_node(folder / name, *number), os.O_PATH)
    report = monitor.fresh()
    held = {
        name: [row["gpu"] for row in report.all("process_gpu", pid=job.pid)]
        for name, job in jobs.items()
        if report.find("process", pid=job.pid)
    }
    assert held == {"nvidia": ["nvidia3"], "control": [], "drm": ["renderD130"], "npu": ["accel1"]}


@pytest.mark.parametrize("mode", MODES)
def test_a_process_whose_main_thread_has_exited_still_holds(gputally, processes, mode):
    job = processes.puppet()
    job.open(GPU)
    monitor = gputally.json("--device", GPU, "--bpf", mode)
    job.run("threading.Thread(target=time.sleep, args=(60,)).start()")
    job.send("libc.pthread_exit(0)")
    for _ in range(4):
        row = monitor.fresh().one("process", pid=job.pid)
    assert row["workload"] == "gpu-held"
    assert row["rss_bytes"] > 1 << 20
