"""What gputally can do with fewer privileges, and what its own give to a caller."""

import itertools
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.support import (
    CAPABILITIES,
    GPU,
    NOBODY,
    RECORDING,
    capabilities_of,
    program,
    run,
    write,
)

pytestmark = pytest.mark.long

FOUR = [name.removeprefix("cap_") for name in CAPABILITIES.split(",")]
SUBSETS = [set(some) for size in range(5) for some in itertools.combinations(FOUR, size)]
ONE_REPORT = ("json", "--count", 1, "--interval", 0.1)


@pytest.fixture
def copy(build, folder):
    return shutil.copy(build / "bin/gputally", folder)


@pytest.fixture
def granted(copy):
    subprocess.run([program("setcap"), CAPABILITIES + "=p", copy], check=True)
    return copy


@pytest.fixture(params=["=p", "=ep", "set-user-ID"])
def privileged(request, copy):
    """The program as the manual says to grant it, and in the two ways that people also do."""
    if request.param.startswith("="):
        subprocess.run([program("setcap"), CAPABILITIES + request.param, copy], check=True)
    else:
        os.chmod(copy, 0o4755)
    return copy


def test_without_privileges_one_line_says_what_to_grant(gputally, processes, copy):
    own, foreign = processes.puppet(prefix=NOBODY), processes.puppet()
    for job in (own, foreign):
        job.open(GPU)
    monitor = gputally.json("--device", GPU, prefix=NOBODY, binary=copy)
    for _ in range(3):
        report = monitor.fresh()
    row = report.one("process", pid=own.pid)
    assert (row["workload"], row["user"]) == ("gpu-held", "nobody")
    assert "cpu_cores" in row
    assert "ioctls_total" not in row
    assert not report.find("process", pid=foreign.pid)
    assert "holders" not in report.one("device", gpu=GPU)
    assert {report.one("source", source=name)["status"] for name in ("bpf", "proc")} == {"denied"}
    (line,) = monitor.log().splitlines()
    for capability in CAPABILITIES.upper().split(","):
        assert capability in line


def test_four_capabilities_give_everything(gputally, processes, granted):
    job = processes.puppet()
    fd = job.open(GPU)
    monitor = gputally.json("--device", GPU, prefix=NOBODY, binary=granted)
    job.run(f"ioctls({fd}, 5)")
    row = monitor.fresh().one("process", pid=job.pid)
    assert (row["ioctls_total"], row["exe"]) == (5, os.readlink(f"/proc/{job.pid}/exe"))
    assert monitor.log() == ""


@pytest.mark.parametrize("user", ["nobody", "root"])
def test_each_smaller_set_costs_fields_and_makes_none_wrong(
    gputally, processes, cgroup, granted, user
):
    """A unit's bounding set leaves a subset. Debian's Netdata has the last two, Netdata's own unit
    those and CAP_PERFMON, and collectd's own unit is root with none."""
    stranger = ["setpriv", "--reuid=4321", "--regid=4321", "--clear-groups"]
    job = processes.start(*stranger, "sh", "-c", f"exec 3<{GPU}; echo; read line", cgroup=cgroup)
    job.stdout.readline()
    options = ("--device", GPU, "--watch-cgroups", cgroup.name)
    full = gputally.json(*options, interval=0.1).fresh().one("process", pid=job.pid)
    assert full["workload"] == "gpu-held"
    for subset in SUBSETS if user == "nobody" else [set(), {"bpf", "perfmon"}]:
        bounds = "--bounding-set=-all" + "".join(f",+{name}" for name in subset)
        prefix = [*NOBODY, bounds] if user == "nobody" else ["setpriv", bounds]
        monitor = gputally.json(*options, interval=0.1, prefix=prefix, binary=granted)
        report = monitor.fresh()
        processes.end(monitor.process)
        row = report.one("process", pid=job.pid)
        # /proc rounds the resident size otherwise than the kernel's own counters do.
        assert row.pop("rss_bytes") == pytest.approx(full["rss_bytes"], abs=1 << 20)
        del row["unix_ms"]
        assert row.items() <= full.items(), subset
        traces, reads = {"bpf", "perfmon"} <= subset, {"sys_ptrace", "dac_read_search"} <= subset
        assert ("ioctls_total" in row) == traces, subset
        assert ("workload" in row) == ("read_bytes_total" in row) == (traces or reads), subset
        denied = {source["source"] for source in report.all("source", status="denied")}
        assert ("bpf" in denied) != traces, subset
        assert ("proc" in denied) != (traces or reads), subset
        assert ("exe" in row) or "identity" in denied, subset
        assert len(monitor.log().splitlines()) == min(len(denied), 1), subset


@pytest.mark.parametrize("prefix", [(), NOBODY])
def test_it_gives_up_what_a_poll_does_not_need(gputally, granted, prefix):
    monitor = gputally.json(prefix=prefix, binary=granted)
    assert monitor.fresh().one("source", source="bpf")["status"] == "ok"
    assert capabilities_of(monitor.process.pid) == {"sys_ptrace", "dac_read_search"}


def test_files_that_the_caller_names_are_opened_with_the_callers_rights(privileged, folder, host):
    private = folder / "private"
    secret = write(private / "secret", RECORDING.read_text())
    private.chmod(0o700)
    for option in ("--config", "--frameworks", "--replay", "--device", "--host-root", "record"):
        # Whether such a file exists is a secret too.
        for path in (secret, private / "missing"):
            result = run(*NOBODY, privileged, option, path)
            assert (result.returncode, result.stdout) == (2, "")
            assert "Permission denied" in result.stderr
    assert "let go" not in run(*NOBODY, privileged, *ONE_REPORT, "--release-file", secret).stdout
    assert "let go" in run(*NOBODY, privileged, *ONE_REPORT, "--release-file", private).stdout

    host.process(100, nodes=[(195, 0)])
    (host.root / "etc/passwd").chmod(0o600)
    result = run(*NOBODY, privileged, *ONE_REPORT, *host.options)
    assert '"owner":"1000/job"' in result.stdout
    assert "user1" not in result.stdout


def test_no_variable_or_option_loads_a_library(build, gputally, privileged, folder, host, nvml):
    libraries = nvml.libraries / "nvml-current"
    for place in ("usr/lib", "usr/lib/x86_64-linux-gnu", "lib"):
        shutil.copytree(libraries, host.root / place, dirs_exist_ok=True)
    variables = nvml.environment() | {"LD_PRELOAD": str(libraries / "libnvidia-ml.so.1")}

    def loads_one(binary, *options):
        monitor = gputally.json(
            *options, prefix=NOBODY, binary=binary, env=variables, cwd=libraries
        )
        maps = Path(f"/proc/{monitor.process.pid}/maps").read_text()
        return str(libraries) in maps or str(host.root) in maps

    assert loads_one(shutil.copy(build / "bin/gputally", folder / "plain"))
    assert not loads_one(privileged)
    assert not loads_one(privileged, *host.options)
