"""Whose a GPU is, with real processes in real cgroups."""

import os
import sys

import pytest

from harness.nvml import FIRST, GIB, SECOND
from harness.support import GPU, MODES, NOBODY

SESSION = "user.slice/user-65534.slice/user@65534.service/app.slice"
ID = "0123456789abcdef" * 4
POD = "kubepods/pod11111111-2222-3333-4444-555555555555"
# No other test on this machine has a job of this number.
JOB = os.getpid()


@pytest.fixture(params=MODES)
def start(request, gputally, nvml):
    return lambda *options: gputally.json("--bpf", request.param, *options, env=nvml.environment())


def holders(report):
    """The owner and user of each of the stand-in's GPUs."""
    rows = report.all("owner_gpu", gpu=FIRST) + report.all("owner_gpu", gpu=SECOND)
    return sorted((row["gpu"], row["owner"], row.get("user")) for row in rows)


def wait_for(monitor, expected):
    return monitor.until(lambda report: holders(report) == sorted(expected) and report)


def test_a_zombie_that_the_driver_lists_keeps_its_owner(start, processes, cgroup, nvml):
    job = processes.puppet(cgroup=cgroup.child("train.service"), prefix=NOBODY)
    nvml.set_gpu(0, compute=[[job.pid, 5 * GIB]])
    monitor = start()
    wait_for(monitor, [(FIRST, "train.service", "nobody")])
    job.process.kill()
    for wait in (lambda: os.waitid(os.P_PID, job.pid, os.WEXITED | os.WNOWAIT), job.process.wait):
        wait()
        for report in (monitor.fresh(), monitor.next(), monitor.next()):
            assert holders(report) == [(FIRST, "train.service", "nobody")]
            assert report.one("owner_gpu", gpu=FIRST)["memory_dedicated_bytes"] == 5 * GIB
    assert start().row_when("owner_gpu", gpu=FIRST)["owner"] == "unknown"


def test_a_zombie_that_was_never_seen_alive_has_a_row(start, processes, cgroup, nvml):
    job = processes.puppet(cgroup=cgroup.child("train.service"))
    job.process.kill()
    os.waitid(os.P_PID, job.pid, os.WEXITED | os.WNOWAIT)
    nvml.set_gpu(0, compute=[[job.pid, 5 * GIB]])
    row = start().row_when("owner_gpu", gpu=FIRST, memory_dedicated_bytes=5 * GIB)
    assert row["owner"] in ("train.service", "unknown")


def test_a_user_cannot_take_another_owners_name(start, processes, cgroup, nvml):
    forged = {
        f"slurm/job_{JOB}": "nobody/forger",
        f"{POD}/{ID}": f"nobody/{ID[:12]}",
        "lxc.payload.serve.service": "nobody/serve.service",
        "serve.service": "nobody/forger",
    }
    true = [f"slurm/job_{JOB}", f"{POD}/{ID}", "serve.service"]
    victims = [processes.puppet(cgroup=cgroup.child(path)) for path in true]
    forgers = [
        processes.puppet(name="forger", cgroup=cgroup.child(f"{SESSION}/{path}"), prefix=NOBODY)
        for path in forged
    ]
    nvml.set_gpu(0, compute=[[job.pid, GIB] for job in victims])
    nvml.set_gpu(1, compute=[[job.pid, GIB] for job in forgers])
    expected = [(FIRST, name, "root") for name in (f"slurm/{JOB}", ID[:12], "serve.service")]
    expected += [(SECOND, name, "nobody") for name in set(forged.values())]
    report = wait_for(start(), expected)
    assert not any(
        {"job_id", "pod_uid"} & row.keys() for row in report.all("owner_gpu", gpu=SECOND)
    )


def test_a_jobs_user_is_never_its_supervisors(start, processes, cgroup, nvml):
    step = cgroup.child(f"slurmstepd.scope/job_{JOB}/step_0")
    processes.puppet(name="slurmstepd", cgroup=step.child("slurm")).open(GPU)
    task = processes.puppet(cgroup=step.child("user"), prefix=NOBODY)
    monitor = start("--device", GPU, "--watch-cgroups", cgroup.name)
    report = monitor.fresh()
    assert report.one("owner", owner=f"slurm/{JOB}")["user"] == "nobody"
    assert report.all("owner_gpu", owner=f"slurm/{JOB}") == []
    nvml.set_gpu(0, compute=[[task.pid, GIB]])
    wait_for(monitor, [(FIRST, f"slurm/{JOB}", "nobody")])


def test_a_holder_that_renames_itself_stays_one_owner(start, processes, cgroup, nvml):
    job = processes.puppet(name="epoch-0", cgroup=cgroup)
    nvml.set_gpu(0, compute=[[job.pid, GIB]])
    monitor = start()
    monitor.row_when("owner_gpu", gpu=FIRST, activity="idle")
    for epoch in (1, 2):
        job.rename(f"epoch-{epoch}")
        report = monitor.until(
            lambda one, epoch=epoch: one.all("process", comm=f"epoch-{epoch}") and one
        )
        assert holders(report) == [(FIRST, "root/epoch-0", "root")]
        assert report.one("owner_gpu", gpu=FIRST)["activity"] == "idle"


def test_an_owners_framework_is_its_holders(start, processes, cgroup, folder, nvml):
    service = cgroup.child("serve.service")
    job = processes.puppet("--out", "sglang.json", cgroup=service)
    (folder / "libtorch_cpu.so").write_bytes(bytes(4096))
    fd = job.open(folder / "libtorch_cpu.so")
    job.run(f"code = mmap.mmap({fd}, 0, prot=mmap.PROT_READ | mmap.PROT_EXEC)")
    nvml.set_gpu(0, compute=[[job.pid, GIB]])
    (folder / "vllm").write_text("input()")
    grep = processes.start("grep", "vllm", cgroup=service)
    client = processes.start(sys.executable, "-S", folder / "vllm", cgroup=service)
    monitor = start("--watch-cgroups", cgroup.name)
    monitor.row_when("process", pid=client.pid, framework="vllm")
    monitor.row_when("process", pid=job.pid, framework="pytorch")
    report = monitor.next()
    assert "framework" not in report.one("process", pid=grep.pid)
    assert report.one("owner", owner="serve.service")["framework"] == "pytorch"


def test_an_owners_row_covers_all_of_its_processes(start, processes, cgroup, nvml):
    service = cgroup.child("train.service")
    job = processes.puppet(cgroup=service)
    loader = processes.puppet(cgroup=service.child("loaders"))
    monitor = start()
    nvml.set_gpu(0, compute=[[job.pid, GIB]])
    before = monitor.row_when("owner", owner="train.service", processes=2)
    loader.run("while time.process_time() < 0.4: pass")
    processes.puppet(cgroup=service)
    row = monitor.row_when("owner", owner="train.service", processes=3)
    assert row["cpu_seconds_total"] - before["cpu_seconds_total"] > 0.25
    assert [row["pid"] for row in monitor.next().all("process", owner="train.service")] == [job.pid]


def test_a_programs_row_covers_its_descendants(start, processes, cgroup, nvml):
    job = processes.puppet(name="trainer", cgroup=cgroup)
    processes.puppet(name="trainer", cgroup=cgroup)
    job.run("os.spawnlp(os.P_NOWAIT, 'sh', 'sh', '-c', 'sleep 60; :')")
    nvml.set_gpu(0, compute=[[job.pid, GIB]])
    monitor = start()
    monitor.row_when("owner", owner="root/trainer", processes=3)
    assert [row["pid"] for row in monitor.next().all("process", owner="root/trainer")] == [job.pid]
