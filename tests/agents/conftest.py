"""What the agents' tests give each agent to report on."""

import os

import pytest

from harness.nvml import GIB

HOSTILE_NAMES = [
    b"back\\",
    b'it\'s "x"',
    b"new\nline\r\t",
    b"a,b=c d",
    b"cut-in-two-ab\xe8\xa1",
    b"\xff\xfe\x1b[0m",
    b"a/b",
    b"a_b",
    "\u884c\u5217".encode(),
    b"\\\\ \\,",
    b" ",
]


@pytest.fixture
def idler(processes, nvml):
    """Holds 4 GiB of a stand-in GPU idle, with three threads."""
    job = processes.puppet(name="idler")
    job.run("for _ in 'ab': threading.Thread(target=time.sleep, args=(300,)).start()")
    nvml.set_gpu(0, compute=[[job.pid, 4 * GIB]], celsius=61, milliwatts=312500)
    return job


@pytest.fixture
def device():
    """A character device that no process but the test's own has open: a new terminal."""
    master, terminal = os.openpty()
    path = os.ttyname(terminal)
    os.close(terminal)
    yield path
    os.close(master)


@pytest.fixture
def hostile(processes, device):
    """Starts a holder for each name that breaks some agent."""

    def start():
        jobs = [processes.puppet(name=name) for name in HOSTILE_NAMES]
        for job in jobs:
            job.open(device, os.O_RDONLY | os.O_NOCTTY)
        return jobs

    return start
