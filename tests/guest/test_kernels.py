"""Runs some of the live tests, and those of inside.py, on Debian's own kernels."""

import os

import pytest

from harness import guest
from harness.support import PROJECT, require

ANYWHERE = [
    "guest/inside.py::test_holders_of_real_drm_nodes",
    "guest/inside.py::test_a_quota_on_the_cgroup_or_its_parent",
    "guest/inside.py::test_a_step_of_the_wall_clock_changes_no_rate",
    "guest/inside.py::test_bpf_is_kept_only_where_a_poll_needs_it",
    "live/test_cgroups.py::test_memory_and_the_oom_kill_of_the_last_process[trace]",
    "live/test_requests.py::test_the_queue_of_a_listener_in_another_namespace[trace]",
]
WITH_HOOKS = [
    "guest/inside.py::test_the_iterator_fetches_ahead_where_the_kernel_can",
    "guest/inside.py::test_syscalls_have_this_architectures_names",
    "live/test_holders.py::test_ioctl_count_is_exact",
    "live/test_usage.py::test_a_job_and_its_cgroup_that_end_between_two_polls",
    "live/test_usage.py::test_an_exec_from_a_thread_counts_nothing_twice",
    "live/test_requests.py::test_each_call_on_a_connection_from_before_the_start[messages-127.0.0.1-0]",
    "live/test_requests.py::test_each_call_on_a_connection_from_before_the_start[sendfile-127.0.0.1-0]",
    "guest/inside.py::test_ioctls_and_requests_stay_exact_while_syscalls_are_sampled",
    "guest/inside.py::test_a_descriptor_that_is_passed_shows_at_the_next_poll",
]
ON_X86 = [
    "guest/inside.py::test_a_gpu_comes_works_idles_and_goes",
    "live/test_faults.py::test_a_32_bit_ioctl_is_an_ioctl_and_no_setsockopt",
]
WITHOUT_FTRACE = "guest/inside.py::test_without_ftrace_the_syscall_hooks_stand_in"
WITHOUT_FENTRY = "guest/inside.py::test_without_fentry_kprobes_see_gpus"
TESTS = {
    "6.1": [*ANYWHERE, *WITH_HOOKS, *ON_X86, WITHOUT_FTRACE],
    "6.12": [*ANYWHERE, *WITH_HOOKS, *ON_X86, WITHOUT_FENTRY],
    "5.10": [*ANYWHERE, "guest/inside.py::test_an_old_kernel_says_what_it_lacks"],
    "arm64": ANYWHERE + WITH_HOOKS,
}
PAIRS = [("6.1", "6.12")] + ([("5.10", "arm64")] if os.environ.get("ALL_KERNELS") else [])


@pytest.mark.parametrize("names", PAIRS, ids="-and-".join)
def test_debians_kernels(build, processes, folder, names):
    machines = {}
    for name in names:
        tree = PROJECT / ".tools/guests" / name
        require(tree.exists(), f"the kernel {name}, which ./dev test unpacks")
        programs = build.with_name("build-arm64") if name == "arm64" else build
        options = ["--assert=plain", f"--build={programs}", "--scratch=/run"]
        command = ["/usr/bin/python3", "-B", "-m", "pytest", *options, *TESTS[name]]
        machines[name] = guest.start(processes, tree, folder, command)
    consoles = {name: machine.communicate(timeout=600)[0] for name, machine in machines.items()}
    failures = [
        f"{name}:\n{console}"
        for name, console in consoles.items()
        if guest.MARKER + "0" not in console or " passed" not in console or "SKIPPED" in console
    ]
    if failures:
        pytest.fail("\n".join(failures), pytrace=False)
