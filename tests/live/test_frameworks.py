"""The framework label, from what real processes have mapped and were given."""

import shutil
import sys
import time

import pytest

from harness.processes import PUPPET, Puppet
from harness.support import GPU, write

pytestmark = pytest.mark.long


@pytest.fixture
def library(build, folder):
    """Makes a real shared library of a given name."""

    def make(name):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        return shutil.copy(build / "tests/nvml-old/libnvidia-ml.so.1", folder / name)

    return make


def load(job, path):
    job.run(f"ctypes.CDLL({str(path)!r}) and None")


def holder(processes, *arguments, **options):
    job = processes.puppet(*arguments, **options)
    job.open(GPU)
    return job


def test_libraries_arguments_and_the_users_own_clues(gputally, processes, folder, library):
    clues = write(folder / "clues", "# Ours.\nhouse-engine 200 library libhouse\n")
    monitor = gputally.json("--device", GPU, "--frameworks", clues)
    plain, torch, served, own = (processes.puppet(name=f"job{i}") for i in range(4))
    write(folder / "sglang/launch_server.py", PUPPET)
    command = (sys.executable, "-m", "sglang.launch_server", "--api-key=hunter2")
    by_argument = Puppet(processes.start(*command, cwd=folder))
    for job in (torch, served, own):
        load(job, library("site-packages/torch/lib/libtorch_cuda.so"))
    load(served, library("site-packages/vllm/_C.abi3.so"))
    load(own, library("libhouse.so"))
    for job in (plain, torch, served, own, by_argument):
        job.open(GPU)
    monitor.fresh()
    report = monitor.next()
    found = [
        report.one("process", pid=job.pid).get("framework")
        for job in (plain, torch, served, own, by_argument)
    ]
    assert found == [None, "pytorch", "vllm", "house-engine", "sglang"]
    assert report.one("owner", owner="root/job2")["framework"] == "vllm"
    assert "hunter2" not in report.text


def test_a_library_that_loads_a_minute_late_is_found(gputally, processes, library):
    job = holder(processes)
    monitors = [
        gputally.json("--device", GPU, "--bpf", mode, interval=1) for mode in ("trace", "off")
    ]
    for _ in range(61):
        job.run("time.sleep(1)")
    assert not any("framework" in one.fresh().one("process", pid=job.pid) for one in monitors)
    load(job, library("libonnxruntime.so.1"))
    loaded = time.monotonic()
    for monitor in monitors:
        row = monitor.row_when("process", lambda row: "framework" in row, pid=job.pid)
        assert row["framework"] == "onnxruntime"
    print(f"found after {time.monotonic() - loaded:.1f} s")


@pytest.mark.parametrize("mode", ["trace", "off"])
def test_an_exec_forgets_the_framework(gputally, processes, library, mode):
    job = processes.puppet()
    load(job, library("libxgboost.so"))
    job.run(f"os.set_inheritable({job.open(GPU)}, True)")
    monitor = gputally.json("--device", GPU, "--bpf", mode)
    monitor.row_when("process", lambda row: row.get("framework") == "xgboost", pid=job.pid)
    job.send("os.execv('/bin/sleep', ['sleep', '60'])")
    row = monitor.row_when(
        "process", lambda row: row.get("exe", "").endswith("/sleep"), pid=job.pid
    )
    assert "framework" not in row
