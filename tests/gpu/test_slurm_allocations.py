"""GPUs that Slurm's Prolog or a job map has allocated. FIRST has minor 2, and SECOND minor 0."""

import os
import shutil
import time

import pytest

from harness.monitor import reports_in
from harness.nvml import FIRST, GIB, SECOND, uuid
from harness.schedulers import Slurm
from harness.support import NOBODY, PROJECT, run, write


@pytest.fixture
def slurm(build, host):
    return Slurm(build, host)


def tenures(report):
    return {(row["owner"], row["gpu"]): row.get("tenure") for row in report.all("owner_gpu")}


def wait_for(monitor, expected):
    return monitor.until(lambda report: tenures(report) == expected and report)


def test_a_job_from_its_prolog_to_its_epilog(start, host, slurm, nvml):
    assert slurm.hook("prolog", 5, "0,1") == ""
    monitor = start(*host.options)
    report = wait_for(monitor, {("slurm/5", FIRST): "unopened", ("slurm/5", SECOND): "unopened"})
    labels = {"user": "user1", "account": "physics", "partition": "main", "job_id": "5"}
    for row in (report.one("owner"), *report.all("owner_gpu")):
        assert labels.items() <= row.items()

    variables = "SLURM_JOB_ID=5\0TOKEN=hunter2\0SLURM_ARRAY_JOB_ID=4\0SLURM_ARRAY_TASK_ID=8\0"
    host.write("proc/100/environ", variables)
    slurm.task(5, 100)
    nvml.set_gpu(0, compute=[[100, GIB]], use=[{"pid": 100, "sm": 90}])
    wait_for(monitor, {("slurm/5", FIRST): "open", ("slurm/5", SECOND): "unopened"})
    row = monitor.row_when("owner_gpu", lambda row: row.get("idle_seconds", 0) > 0, gpu=SECOND)
    assert (row["activity"], row["allocated"], row["array_task"]) == ("idle", 1, "4_8")
    assert row["held_seconds_total"] == 0
    assert row["unopened_seconds_total"] == pytest.approx(row["allocated_seconds_total"], abs=0.3)
    assert row["wasted_seconds_total"] > 0

    assert slurm.hook("epilog", 5, "0,1") == ""
    row = wait_for(monitor, {("slurm/5", FIRST): "leftover"}).one("owner_gpu")
    assert (row["leftover_pids"], row["allocated"], row["user"]) == ("100", 0, "user1")
    nvml.set_gpu(0, compute=[], use=[])
    wait_for(monitor, {})
    assert not any("hunter2" in report.text for report in monitor.history)


def test_a_job_that_is_requeued_is_no_leftover(start, host, slurm, nvml):
    for name in ("prolog", "epilog", "prolog"):
        slurm.hook(name, 5)
    slurm.task(5, 100)
    nvml.set_gpu(0, compute=[[100, GIB]])
    wait_for(start(*host.options), {("slurm/5", FIRST): "open"})


def test_work_by_a_stranger_leaves_an_unopened_gpu_unknown(start, host, slurm, nvml):
    slurm.hook("prolog", 5)
    host.process(100, cgroup="0::/system.slice/other.service")
    nvml.set_gpu(0, compute=[[100, GIB]], use=[{"pid": 100, "sm": 90}])
    monitor = start(*host.options)
    report = monitor.until(lambda one: one.find("owner_gpu", activity="active") and one)
    assert report.one("owner_gpu", owner="slurm/5")["activity"] == "unknown"
    assert report.one("owner_gpu", owner="other.service")["allocated"] == 0


def test_it_is_not_unopened_while_the_driver_lists_an_unknown_pid(start, host, slurm, nvml):
    slurm.hook("prolog", 5, "0,1")
    nvml.set_gpu(0, compute=[[4242, GIB]])
    expected = {("slurm/5", FIRST): None, ("slurm/5", SECOND): "unopened"}
    wait_for(start(*host.options), expected | {("unknown", FIRST): "open"})


def test_without_a_drivers_list_unopened_needs_every_descriptor(gputally, host, slurm, folder):
    host.drm_gpu("0000:03:00.0", "amdgpu", 0, "1002:740F")
    slurm.hook("prolog", 5)
    slurm.task(5, 100, nodes=[(1, 3)])
    options = {"prefix": NOBODY, "binary": shutil.copy(slurm.binary, folder)}
    wait_for(gputally.json(*host.options, **options), {("slurm/5", "0000:03:00.0"): "unopened"})
    (host.root / "proc/100/fd").chmod(0o700)
    wait_for(gputally.json(*host.options, **options), {("slurm/5", "0000:03:00.0"): None})


@pytest.mark.parametrize(
    ("gres", "position", "index"),
    [
        (None, 1, 1),
        ("AutoDetect=nvml\nName=gpu File=/dev/nvidia[0-2]", 0, 0),
        ("Name=gpu File=/dev/nvidia[0-2]", 0, 1),
        ("Name=gpu File=/dev/nvidia2\nName=shard Count=8\nName=gpu File=/dev/nvidia1", 1, 2),
        (
            "NodeName=gpu01 Name=gpu File=/dev/nvidia0\n"
            "NodeName=gpu[02-04] Name=gpu Type=a100 File=/dev/nvidia[1-2]",
            0,
            2,
        ),
        (None, SECOND, 1),
    ],
)
def test_a_position_in_the_gres_list_names_the_gpu(start, host, slurm, nvml, gres, position, index):
    nvml.set_gpu_count(3)
    if gres:
        host.write("opt/slurm/gres.conf", gres)
    slurm.hook("prolog", 5, position, SLURM_CONF="/opt/slurm/slurm.conf")
    wait_for(start(*host.options), {("slurm/5", uuid(index)): "unopened"})


def test_two_jobs_on_the_mig_instances_of_one_gpu(start, host, slurm, nvml):
    slurm.task(5, 100)
    nvml.set_gpu(0, mig=[{"compute": [[100, GIB]]}, {}])
    for job, position in ((5, 0), (6, 1), (7, 2)):
        slurm.hook("prolog", job, position)
    expected = {("slurm/6", FIRST): "unopened", ("slurm/7", SECOND): "unopened"}
    wait_for(start(*host.options), expected | {("slurm/5", FIRST): "open"})


def test_a_hook_never_fails_and_writes_only_for_root(slurm, host):
    (host.root / "run").mkdir()
    (host.root / "run").chmod(0o777)
    for name in ("prolog", "epilog"):
        slurm.binary = shutil.copy(slurm.binary, host.root.parent / name)
        assert "only root" in slurm.hook(name, 5, prefix=NOBODY)
        for job in ("", "../5", "05"):
            assert "not a number" in slurm.hook(name, job)
        assert "no-such-flag" in slurm.hook(name, 5, "0", "--no-such-flag")
    assert list((host.root / "run").iterdir()) == []
    host.write("run/gputally", "a file is in the way")
    assert "Not a directory" in slurm.hook("prolog", 5)


def test_a_hook_that_is_stuck_ends_by_itself(slurm):
    slurm.records.mkdir(parents=True)
    os.mkfifo(slurm.records / ".5")
    began = time.monotonic()
    slurm.hook("prolog", 5)
    assert 0.8 < time.monotonic() - began < 10


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda record: record.chmod(0o664), "not believed"),
        (lambda record: os.chown(record, 1000, 0), "not believed"),
        (lambda record: record.write_text(record.read_text()[:-9]), "jobs/5"),
    ],
    ids=["writable", "a user's", "torn"],
)
def test_a_bad_record_costs_that_job(start, host, slurm, spoil, reason):
    slurm.hook("prolog", 5, "0")
    slurm.hook("prolog", 6, "1")
    spoil(slurm.records / "5")
    report = wait_for(start(*host.options), {("slurm/6", SECOND): "unopened"})
    assert reason in report.one("source", source="allocations")["reason"]


def test_no_record_in_a_folder_that_others_can_write_is_believed(start, host, slurm):
    slurm.hook("prolog", 5)
    monitor = start(*host.options)
    wait_for(monitor, {("slurm/5", FIRST): "unopened"})
    slurm.records.parent.chmod(0o777)
    assert wait_for(monitor, {}).one("source", source="allocations")["status"] == "failed"


def test_a_record_whose_epilog_was_missed_expires(start, host, slurm, nvml):
    """Job 5 is old, 6 is as old and runs, 7 has lost its GPU to 8, and 9 is of another boot."""
    nvml.set_gpu_count(4)
    for job, position, age in ((5, 0, 610), (6, 1, 610), (7, 2, 30), (8, 2, 0)):
        slurm.hook("prolog", job, position)
        slurm.backdate(job, age)
    slurm.task(6, 100)
    host.write("proc/sys/kernel/random/boot_id", "earlier\n")
    slurm.hook("prolog", 9, 3)
    host.write("proc/sys/kernel/random/boot_id", "first\n")
    expected = {("slurm/6", SECOND): "unopened", ("slurm/8", uuid(2)): "unopened"}
    wait_for(start(*host.options), expected)


def test_a_job_map(start, host, slurm, nvml, folder):
    write(folder / "map/0", "5\n")
    write(folder / "map/1", "5\r\n77.head\r\n")
    write(folder / "map/README", "8\n")
    slurm.task(5, 100)
    nvml.set_gpu(0, compute=[[100, GIB]])
    monitor = start(*host.options, "--job-map-dir", folder / "map")
    expected = {("slurm/5", SECOND): "unopened", ("job/77", SECOND): "unopened"}
    wait_for(monitor, expected | {("slurm/5", FIRST): "open"})
    write(folder / "map/0", "")
    (folder / "map/1").chmod(0o666)
    report = wait_for(monitor, {("slurm/5", FIRST): "open"})
    assert "not believed" in report.one("source", source="allocations")["reason"]


def test_allocations_replay(host, slurm, nvml, folder):
    slurm.hook("prolog", 5, "0,1")
    slurm.task(5, 100)
    nvml.set_gpu(0, compute=[[100, GIB]])
    options = ("--json", "--count", 3, "--interval", 0.3, "--config", "", *host.options)
    live = run(slurm.binary, "record", folder / "recording", *options, env=nvml.environment())
    expected = {("slurm/5", FIRST): "open", ("slurm/5", SECOND): "unopened"}
    assert tenures(reports_in(live.stdout)[-1]) == expected
    assert run(slurm.binary, "json", "--replay", folder / "recording").stdout == live.stdout


def test_the_example_scripts_leave_the_user_a_summary(start, host, slurm, folder):
    options = f"--config '' --host-root {host.root} --state-dir {folder}/state"
    write(folder / "bin/gputally", f'#!/bin/sh\nexec {slurm.binary} "$@" {options}').chmod(0o755)
    for name in ("state", "work"):
        (folder / name).mkdir()
    shutil.chown(folder / "work", "nobody")
    variables = slurm.environment(5, "0,1") | {"PATH": f"{folder}/bin", "SLURM_JOB_UID": "65534"}
    variables["SLURM_JOB_WORK_DIR"] = str(folder / "work")

    def script(name):
        result = run(PROJECT / "examples/slurm" / name, env=variables)
        assert result.returncode == 0
        return result.stderr

    monitor = start(*host.options, "--state-dir", folder / "state")
    assert script("prolog") == ""
    monitor.row_when("owner_gpu", lambda row: row.get("wasted_seconds_total", 0) > 2, gpu=FIRST)
    assert script("epilog") == ""
    summary = folder / "work/gputally-5-gpu02.txt"
    lines = summary.read_text().splitlines()
    assert (summary.owner(), lines[0]) == ("nobody", "GPU use of job 5 on gpu02")
    assert "allocated and not opened" in lines[-1]

    summary.unlink()
    summary.symlink_to(write(folder / "roots", "kept"))
    assert "Permission denied" in script("epilog")
    assert summary.read_text() == "kept"


def test_a_recording_of_real_slurm(build):
    """Made with `--bpf poll`. Slurm 22.05 had `File=/dev/nvidia[1-9]`, and its device filter
    told which minors each job had."""
    text = run(build / "bin/gputally", "json", "--replay", PROJECT / "tests/recordings/slurm.jsonl")
    reports = reports_in(text.stdout)
    expected = {
        "nvidia1": ("slurm/1", "user1", "physics", "open", None),
        "nvidia2": ("slurm/2", "user2", "biology", "open", None),
        "nvidia3": ("slurm/3", "user1", "physics", "open", None),
        "nvidia4": ("slurm/3", "user1", "physics", "unopened", None),
        "nvidia5": ("slurm/4", "user2", "physics", "unopened", None),
        "nvidia6": ("slurm/6", "user1", "biology", "unopened", "5_7"),
        "nvidia7": ("slurm/5", "user1", "biology", "unopened", "5_8"),
        "nvidia8": ("slurm/7", "user2", "biology", "unopened", None),
        "nvidia9": ("slurm/8", "user1", "physics", "unopened", None),
    }

    def by_node(report):
        keys = ("owner", "user", "account", "tenure", "array_task")
        return {
            report.one("device", gpu=row["gpu"])["node"]: tuple(map(row.get, keys))
            for row in report.all("owner_gpu")
        }

    assert expected in map(by_node, reports)
    # Jobs 2 and 4 were cancelled, and the former's holder had left its cgroup.
    del expected["nvidia5"]
    expected["nvidia2"] = ("slurm/2", "user2", "biology", "leftover", None)
    assert by_node(reports[-1]) == expected
