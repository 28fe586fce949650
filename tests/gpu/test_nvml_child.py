"""The process that NVML runs in: what it may do, and what its faults cost."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness.doctor import advice
from harness.nvidia_host import holder, status
from harness.nvml import FIRST, GIB, SECOND
from harness.support import NOBODY, capabilities_of, eventually, run

pytestmark = pytest.mark.long

CRASHES = ["segv", "abort", "exit", "leak", "leak_descriptors"]


def is_gone(pid):
    stat = Path(f"/proc/{pid}/stat")
    return not stat.exists() or ") Z " in stat.read_text()


def test_it_has_no_privileges_and_inherits_nothing(start, nvml, folder):
    with (folder / "secret").open("w") as secret:
        monitor = start("--watch-cgroups", "/", pass_fds=[secret.fileno()])
    (child,) = nvml.users()
    assert child != monitor.process.pid
    assert capabilities_of(child) == set()
    assert "NoNewPrivs:\t1" in Path(f"/proc/{child}/status").read_text()
    links = {os.path.realpath(link) for link in Path(f"/proc/{child}/fd").iterdir()}
    assert {link for link in links if "socket:" not in link and "nvml.json" not in link} == {
        "/dev/null"
    }
    assert "libnvidia-ml" not in Path(f"/proc/{monitor.process.pid}/maps").read_text()
    assert not monitor.fresh().all("process", pid=child)


def test_its_own_user_cannot_trace_it(build, start, nvml, folder):
    start(binary=shutil.copy(build / "bin/gputally", folder), prefix=NOBODY)
    (child,) = nvml.users()
    assert "Permission denied" in run(*NOBODY, "cat", f"/proc/{child}/maps").stderr


@pytest.mark.parametrize("hang", [None, "samples", "init"])
def test_it_does_not_outlive_its_parent(start, nvml, hang):
    nvml.set(hang=hang)
    monitor = start(wait=False)
    (child,) = eventually(nvml.pids)
    os.kill(monitor.process.pid, signal.SIGKILL)
    eventually(lambda: is_gone(child))


@pytest.mark.parametrize("crash", CRASHES)
def test_a_crash_is_logged_once_and_costs_no_xid_and_no_idle_time(start, nvml, processes, crash):
    job = processes.puppet(name="job")
    nvml.set_gpu(0, compute=[[job.pid, GIB]])
    monitor = start()
    nvml.set(xids=[[0, 79]])
    monitor.row_when("device", lambda row: row["xids_total"] and row["idle_seconds"] > 2, gpu=FIRST)
    nvml.set(crash=crash, crash_in="memory" if "leak" in crash else "*", leak_bytes=64 << 20)
    monitor.until(lambda report: status(report) == "failed")
    if "leak" not in crash:
        eventually(lambda: len(nvml.pids()) >= 3)
    report = monitor.history[-1]
    assert report.one("source", source="nvml")["cause"] == "child_ended"
    assert "cpu_cores" in report.one("process", pid=job.pid)
    nvml.set(crash=None)
    report = monitor.until(lambda report: status(report) == "ok" and report)
    assert report.one("device", gpu=FIRST)["xids_total"] == 1
    row = monitor.row_when("owner_gpu", lambda row: "idle_seconds" in row, owner="root/job")
    assert row["idle_seconds"] > 2
    assert monitor.log().count("nvml: failed") == 1
    assert all(map(is_gone, nvml.pids()[:-1]))


def test_a_gpu_that_hangs_blinds_no_other_and_its_child_is_replaced(
    gputally, nvml, processes, folder
):
    job = holder(processes, folder, 2)
    nvml.set_gpu(0, compute=[[job.pid, GIB]])
    monitor = gputally.telegraf(env=nvml.environment())
    assert monitor.tick().one("process_gpu", pid=str(job.pid))["activity_idle"] == 1
    nvml.set_gpu(0, hang="compute")
    for _ in range(5):
        report = monitor.tick()
        assert report.one("source", source="nvml")["status_stalled"] == 1
        row = report.one("process_gpu", pid=str(job.pid), gpu=FIRST)
        assert row["activity_unknown"] == 1
        assert not {"memory_dedicated_bytes", "idle_seconds"} & row.keys()
        assert not {"up", "utilization_percent"} & report.find("device", gpu=FIRST).keys()
        assert report.one("device", gpu=SECOND)["utilization_percent"] == 0
    assert nvml.calls().count("compute " + FIRST) == 3
    eventually(lambda: monitor.tick() and len(nvml.pids()) == 2, timeout=40)
    assert monitor.log().count("W! gputally: nvml: stalled") == 1
    nvml.set_gpu(0, hang=None)
    eventually(lambda: monitor.tick().one("source", source="nvml")["status_ok"])
    monitor.process.stdin.close()
    assert monitor.process.wait(5) == 0


def test_no_child_is_started_beside_one_that_cannot_be_killed(start, nvml, processes):
    """A tracer keeps a killed process from being reaped, as a driver that holds a thread does."""
    monitor = start()
    (child,) = nvml.users()
    tracer = processes.puppet()
    ptrace_seize = 0x4206
    assert tracer.run(f"libc.ptrace({ptrace_seize}, {child}, 0, 0)") == 0
    os.kill(child, signal.SIGKILL)
    monitor.until(lambda report: status(report) == "failed")
    for _ in range(8):
        assert status(monitor.next()) == "failed"
    assert nvml.pids() == [child]
    tracer.end()
    monitor.until(lambda report: status(report) == "ok")


def test_a_lost_gpu_stays_down_while_the_driver_hangs(start, nvml):
    monitor = start()
    nvml.set_gpu(1, code=15)
    monitor.row_when("device", lambda row: row["up"] == 0, gpu=SECOND)
    nvml.set(hang="*")
    report = monitor.until(lambda report: status(report) == "stalled" and report)
    assert report.one("device", gpu=SECOND)["up"] == 0


def test_a_slow_start_is_waited_for_and_is_no_fault(build, nvml, host):
    nvml.set(init_ms=3500)
    host.write("sys/fs/cgroup/cgroup.controllers", "")
    command = (build / "bin/gputally", "doctor", "--interval", 0.1, "--bpf", "off", *host.options)
    result = run(*command, env=nvml.environment())
    assert "waiting for the NVIDIA driver" in result.stderr
    assert (result.returncode, "2 GPUs" in result.stdout) == (0, True)
    text, commands = advice(result, "nvml")
    assert (text.split()[0], "reset" in text) == ("ok", False)
    assert commands == ["sudo systemctl enable --now nvidia-persistenced"]


@pytest.mark.parametrize("while_running", [False, True])
def test_a_driver_upgrade_is_recovered_from(start, nvml, processes, folder, while_running):
    job = holder(processes, folder, 2)
    nvml.set_gpu(0, compute=[[job.pid, GIB]])
    nvml.set(init=0 if while_running else 18)
    monitor = start()
    nvml.set(init=18)
    for _ in range(10):
        report = monitor.fresh()
        assert status(report) == "failed"
        assert report.one("process_gpu", pid=job.pid)["activity"] == "unknown"
    assert "differ in version" in report.one("source", source="nvml")["reason"]
    assert monitor.log().count("differ in version") == 1
    nvml.set(init=0)
    monitor.row_when("process_gpu", lambda row: row["activity"] == "idle", pid=job.pid, gpu=FIRST)


def test_the_operator_can_make_it_let_go(start, nvml, folder):
    monitor = start("--release-file", folder / "release")
    assert nvml.users()
    (folder / "release").touch()
    assert "release" in monitor.fresh().one("source", source="nvml")["reason"]
    for _ in range(3):
        assert "up" not in monitor.fresh().find("device", gpu=FIRST)
        assert not nvml.users()
    (folder / "release").unlink()
    monitor.row_when("device", lambda row: row.get("up") == 1, gpu=FIRST)


def test_what_the_library_prints_goes_nowhere(start, nvml):
    nvml.set(init=9, banner="!!!! WARNING: this is a stub !!!!")
    monitor = start()
    assert monitor.fresh().one("source", source="nvml")["cause"] == "driver_not_loaded"
    assert monitor.log() == ""


@pytest.mark.parametrize(
    "place", ["run/nvidia/driver/usr/lib/x86_64-linux-gnu", "home/kubernetes/bin/nvidia/lib64"]
)
def test_the_library_is_found_where_clusters_keep_it(gputally, nvml, host, place):
    library = Path(nvml.install(host.root / place))
    library.rename(library.with_suffix(".595"))
    library.symlink_to(f"/{place}/{library.stem}.595")
    environment = os.environ | {"NVML_SCENARIO": str(nvml.path)}

    def source():
        return gputally.json(*host.options, env=environment).fresh().one("source", source="nvml")

    assert source()["status"] == "ok"
    for path in (library.with_suffix(".595"), library.parent, library.parents[2], host.root):
        for spoil in (lambda path: path.chmod(0o775), lambda path: os.chown(path, 65534, 0)):
            spoil(path)
            assert re.search("others than root could have written", source()["reason"])
            path.chmod(0o755)
            os.chown(path, 0, 0)


@pytest.mark.parametrize("threads", range(2, 8))
def test_a_limit_on_threads_costs_fields_and_never_the_process(
    build, start, nvml, processes, folder, threads
):
    user = ["setpriv", "--reuid=54321", "--regid=54321", "--clear-groups"]
    job = processes.puppet(prefix=user)
    job.open("/dev/full")
    monitor = start(
        *("--device", "/dev/full", "--watch-cgroups", "/"),
        binary=shutil.copy(build / "bin/gputally", folder),
        prefix=["prlimit", f"--nproc={threads + 1}", *user],
    )
    report = [monitor.next() for _ in range(3)][-1]
    assert report.one("process", pid=job.pid)["owner"]
    assert report.all("source", cause="no_thread")


def test_a_slow_call_does_not_bend_a_rate(start, nvml, processes, workload):
    job = processes.start(workload, "spin", 1)
    print(file=job.stdin, flush=True)
    nvml.set_gpu(0, compute=[[job.pid, GIB]])
    monitor = start(interval=2)
    nvml.set_gpu(0, delay_ms={"compute": 860})
    slow = monitor.fresh().one("process", pid=job.pid)["cpu_cores"]
    nvml.set_gpu(0, delay_ms=None)
    assert max(slow, monitor.fresh().one("process", pid=job.pid)["cpu_cores"]) < 1.05
