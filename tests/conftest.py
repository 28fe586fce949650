"""Fixtures for the tests that run the built programs."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness.agents import Collectd, InfluxDb, Netdata
from harness.cgroups import Cgroup
from harness.fake_host import FakeHost
from harness.monitor import Launcher
from harness.nvml import GIB, Nvml
from harness.processes import Processes
from harness.state import State
from harness.support import PROJECT, require


def pytest_addoption(parser):
    parser.addoption("--build", type=Path, default=PROJECT / "build", help="the build folder")
    parser.addoption("--scratch", default="/var/tmp", help="where scratch folders go")
    parser.addoption("--baseline", help="another build's gputally, for the benchmarks to compare")
    parser.addoption("--seconds", type=int, default=30, help="how long a benchmark measures")


@pytest.fixture(scope="session")
def build(request):
    require(os.geteuid() == 0, "root")
    os.environ.pop("WATCH_CGROUPS", None)
    os.umask(0o022)
    return request.config.getoption("--build").resolve()


@pytest.fixture
def folder(request):
    """A scratch folder that other users can enter, on a disk, and outside /tmp."""
    path = Path(
        tempfile.mkdtemp(prefix="gputally-test-", dir=request.config.getoption("--scratch"))
    )
    path.chmod(0o755)
    yield path
    shutil.rmtree(path)


@pytest.fixture
def cgroup(build):
    made = Cgroup.unique()
    yield made
    made.remove()


@pytest.fixture
def processes(cgroup, folder):
    """Depends on those two so that its processes end before they are removed."""
    started = Processes()
    yield started
    started.close()


@pytest.fixture
def gputally(build, processes, folder):
    return Launcher(build / "bin/gputally", processes, folder)


@pytest.fixture
def workload(build):
    return build / "tests/workload"


@pytest.fixture
def host(build, folder):
    return FakeHost(folder / "root")


@pytest.fixture
def nvml(build, folder):
    libraries = folder / "libraries"
    for age in ("current", "old"):
        shutil.copytree(build / f"tests/nvml-{age}", libraries / f"nvml-{age}")
    return Nvml(libraries, folder)


@pytest.fixture
def idler(processes, nvml):
    """Holds 4 GiB of a stand-in GPU idle, with three threads."""
    job = processes.puppet(name="idler")
    job.run("for _ in 'ab': threading.Thread(target=time.sleep, args=(300,)).start()")
    nvml.set_gpu(0, compute=[[job.pid, 4 * GIB]], celsius=61, milliwatts=312500)
    return job


@pytest.fixture
def collectd(build, processes, folder):
    agent = Collectd(build / "lib/gputally.so", processes, folder)
    yield agent
    agent.close()


@pytest.fixture
def netdata(build, processes, folder):
    return Netdata(build / "bin/gputally.plugin", processes, folder)


@pytest.fixture
def influxdb(processes, folder):
    return InfluxDb(processes, folder)


@pytest.fixture
def state(build, folder):
    return State(build / "bin/gputally", folder / "state")
