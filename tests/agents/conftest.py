"""What the agents' tests give each agent to report on."""

import os

import pytest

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
