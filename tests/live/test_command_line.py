"""Options, privileges and the programs' manners."""

import json
import os
import shutil
import subprocess

import pytest

from harness.support import CAPABILITIES, GPU, PROJECT, descriptor_notes, program, write

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def run(*command, **options):
    words = [str(word) for word in command]
    return subprocess.run(words, capture_output=True, text=True, timeout=30, **options)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--colour"], "--colour"),
        (["json", "--interval", "soon"], "--interval"),
        (["--interval", "-1"], "--interval"),
        (["--interval", "nan"], "--interval"),
        (["json", "--count", "0"], "--count"),
        (["telegraf", "--signal", "smoke"], "--signal"),
        (["--bpf", "maybe", "json"], "--bpf"),
        (["--max-owners", "1.5"], "--max-owners"),
        (["--sends-per-request", "0"], "--sends-per-request"),
        (["--processes"], "--processes"),
        (["--device", "/etc/passwd"], "device: /etc/passwd: not a character device"),
        (["--device", "/dev/missing"], "device: /dev/missing: No such file"),
        (["--host-root", "/missing"], "host-root"),
        (["--config", "/missing.conf"], "config: /missing.conf"),
        (["--config", "/dev/zero"], "larger than 1 MiB"),
        (["--frameworks", "/etc/passwd"], "frameworks: /etc/passwd, line 1"),
        (["jsno"], "jsno"),
    ],
)
def test_a_bad_option_is_named(build, arguments, named):
    result = run(build / "bin/gputally", *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert named in result.stderr


def test_a_bad_option_of_the_netdata_plugin_is_named(build):
    result = run(build / "bin/gputally.plugin", "1", "--processes", "some")
    assert (result.returncode, result.stdout) == (2, "")
    assert "--processes: expected one of none, gpu, all" in result.stderr


def test_json_gives_as_many_reports_as_asked_and_the_first_has_rates(
    build, processes, cgroup, folder
):
    job = processes.puppet(cgroup=cgroup)
    config = write(folder / "conf", f"watch-cgroups = {cgroup.name}\ninterval = 60\n")
    result = run(
        build / "bin/gputally", "--interval", 0.1, "json", "--count", 3, "--config", config
    )
    assert (result.returncode, result.stderr) == (0, "")
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    assert len({row["unix_ms"] for row in rows}) == 3
    own = [row for row in rows if row["kind"] == "process" and row["pid"] == job.pid]
    assert [row["cpu_cores"] for row in own] == [0, 0, 0]


def test_the_table_shows_holders_and_no_control_bytes(build, processes):
    job = processes.puppet(name="\x1b[2Jred\n")
    job.open(GPU)
    result = run(build / "bin/gputally", "--device", GPU, "--interval", 0.1)
    (line,) = (line for line in result.stdout.splitlines() if line.startswith(f"{job.pid} "))
    assert line.split()[1:4] == ["?[2Jred?", "root/?[2Jred?", "gpu-held"]
    assert "\x1b" not in result.stdout


@pytest.mark.parametrize(
    ("arguments", "hooks"),
    [(["--bpf", "off"], 0), (["--bpf", "poll"], 0), ([], 5), (["--runqueue-histogram"], 8)],
)
def test_only_the_hooks_that_were_asked_for_are_attached(gputally, arguments, hooks):
    notes = descriptor_notes(gputally.json(*arguments).process.pid)
    assert sum("link_type" in note and "link_type:\titer" not in note for note in notes) == hooks


def test_a_full_disk_is_an_error(build):
    with open("/dev/full", "w") as full:
        command = [build / "bin/gputally", "json", "--interval", "0.1"]
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, timeout=30)
    assert result.returncode == 1
    assert "No space left" in result.stderr


def test_the_reference_pages_are_up_to_date(build):
    assert (PROJECT / "docs/metrics.md").read_text() == run(
        build / "bin/gputally", "metrics"
    ).stdout
    documented = (PROJECT / "docs/options.md").read_text()
    words = run(build / "bin/gputally", "--help").stdout.split()
    flags = {word for word in words if word.startswith("--")} - {"--version"}
    assert {flag for flag in flags if f"`{flag}" not in documented} == set()


@pytest.fixture
def copy(build, folder):
    return shutil.copy(build / "bin/gputally", folder)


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


def test_four_capabilities_give_everything(gputally, processes, copy):
    subprocess.run([program("setcap"), CAPABILITIES + "=p", copy], check=True)
    job = processes.puppet()
    fd = job.open(GPU)
    monitor = gputally.json("--device", GPU, prefix=NOBODY, binary=copy)
    job.run(f"ioctls({fd}, 5)")
    row = monitor.fresh().one("process", pid=job.pid)
    assert (row["ioctls_total"], row["exe"]) == (5, os.readlink(f"/proc/{job.pid}/exe"))
    assert monitor.log() == ""


def test_a_bounding_set_without_ebpf_costs_only_its_fields(gputally, processes, copy):
    subprocess.run([program("setcap"), CAPABILITIES + "=p", copy], check=True)
    job = processes.puppet()
    job.open(GPU)
    bounded = [*NOBODY, "--bounding-set=-all,+sys_ptrace,+dac_read_search"]
    monitor = gputally.json("--device", GPU, prefix=bounded, binary=copy)
    report = monitor.fresh()
    assert "read_bytes_s" in report.one("process", pid=job.pid)
    assert report.one("source", source="bpf")["status"] == "denied"
    assert report.one("source", source="proc")["status"] == "ok"
    (line,) = monitor.log().splitlines()
    assert "CAP_BPF and CAP_PERFMON" in line


def test_file_capabilities_do_not_read_the_callers_files(copy, folder, host):
    subprocess.run([program("setcap"), CAPABILITIES + "=p", copy], check=True)
    secret = write(folder / "secret", "hunter2\n")
    secret.chmod(0o600)
    for option in ("--config", "--frameworks"):
        assert "Permission denied" in run(*NOBODY, copy, option, secret).stderr
    host.process(100, nodes=[(195, 0)])
    (host.root / "etc/passwd").chmod(0o600)
    result = run(*NOBODY, copy, "json", "--count", 1, "--interval", 0.1, *host.options)
    assert '"owner":"1000/job"' in result.stdout
    assert "user1" not in result.stdout


def test_in_a_pid_namespace_it_reports_that_namespace(build, processes):
    outside = processes.puppet(name="outside")
    outside.open(GPU)
    script = f'sleep 60 <{GPU} & exec "$0" json --count 1 --interval 0.3 --device {GPU}'
    result = run("unshare", "-pf", "--mount-proc", "sh", "-c", script, build / "bin/gputally")
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    found = [
        (row["pid"], row["comm"], row["ioctls_total"]) for row in rows if row["kind"] == "process"
    ]
    assert found == [(2, "sleep", 0)]
