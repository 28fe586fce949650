"""Runs some of the live tests, and those of inside.py, on Debian's own kernels."""

import sys

import pytest

from harness import guest
from harness.support import PROJECT, require

KERNELS = ["linux-image-amd64", "linux-image-6.12-amd64"]
TESTS = [
    "guest/inside.py",
    "live/test_holders.py::test_ioctl_count_is_exact",
    "live/test_usage.py::test_a_job_and_its_cgroup_that_end_between_two_polls",
    "live/test_usage.py::test_an_exec_from_a_thread_counts_nothing_twice",
    "live/test_cgroups.py::test_memory_and_the_oom_kill_of_the_last_process[trace]",
    "live/test_requests.py::test_each_call_on_a_connection_from_before_the_start[messages-127.0.0.1-0]",
    "live/test_requests.py::test_the_queue_of_a_listener_in_another_namespace[trace]",
]


def test_debians_kernels(build, processes, folder):
    trees = [PROJECT / ".tools/kernels" / name for name in KERNELS]
    require(all(tree.exists() for tree in trees), "the kernels that ./dev test unpacks")
    command = [
        sys.executable,
        "-B",
        "-m",
        "pytest",
        "--assert=plain",
        f"--build={build}",
        "--scratch=/run",
        *TESTS,
    ]
    machines = [guest.start(processes, tree, folder, command, PROJECT / "tests") for tree in trees]
    for tree, machine in zip(trees, machines, strict=True):
        console = machine.communicate(timeout=600)[0]
        if guest.MARKER + "0" not in console:
            pytest.fail(f"{tree.name}:\n{console}")
        assert " passed" in console
