"""Files that are too large, and settings that name what is not there."""

import json
import os
import resource
import shutil
import stat
import subprocess
from pathlib import Path

import pytest

from harness.doctor import advice
from harness.support import CAPABILITIES, NOBODY, RECORDING, program, run, write

pytestmark = pytest.mark.long

MIB = 1 << 20
HEADER = '{"format":"gputally recording","version":1}\n'


def capped():
    """This caps addresses, which is stricter than a cap on resident memory."""
    resource.setrlimit(resource.RLIMIT_AS, (256 * MIB, 256 * MIB))


def members(count, value):
    return "{" + ",".join(f'"{key:x}":{value}' for key in range(count)) + "}"


@pytest.mark.parametrize(
    ("make", "in_recording", "in_checkpoint"),
    [
        (lambda: "[" * 16 * MIB, "more than 32 deep", "more than 32 deep"),
        (lambda: "[" + "{}," * 11 * MIB, "longer than 16 MiB", "larger than 16 MiB"),
        (lambda: "[" + '{"":0},' * 2 * MIB, "200000 JSON objects", "1000000 JSON values"),
        (lambda: "[" + "\t" * 15 * MIB + "?", "more than 2 MiB", "more than 2 MiB"),
        (lambda: '"' + "a" * 15 * MIB, "more than 2 MiB", "more than 2 MiB"),
        # This one passes no limit, and takes the most memory.
        (lambda: members(999_000, '""') + "\n", "either snapshots or", "not a checkpoint"),
    ],
    ids=["deep", "long", "many", "blanks", "string", "largest"],
)
def test_any_json_is_refused_within_256_mib(
    build, folder, state, make, in_recording, in_checkpoint
):
    text = make()
    recording = write(folder / "recording", HEADER + text)
    result = run(build / "bin/gputally", "--replay", recording, preexec_fn=capped)
    assert (result.returncode, in_recording in result.stderr) == (2, True), result.stderr
    write(state.path / "json-0-a/checkpoint.json", text)
    assert in_checkpoint in state.run("report", preexec_fn=capped).stderr


def test_a_report_of_the_first_release_may_be_larger_than_the_limits(build, folder):
    header, priming, first, second, *_ = RECORDING.read_text().splitlines(keepends=True)
    snapshots = json.loads(first)["snapshots"] + json.loads(second)["snapshots"]

    def replay(snapshots, **style):
        text = header + priming + json.dumps({"snapshots": snapshots}, **style) + "\n"
        path = write(folder / "file", text)
        return run(build / "bin/gputally", "json", "--replay", path, preexec_fn=capped).stdout

    # Readers skip keys that they do not know.
    padding = {"padding": ['\\"],{' + "x" * 10] * 600_000}
    padded = [snapshot | padding for snapshot in snapshots]
    assert replay(padded, separators=(",", ":")) == replay(snapshots) != ""


def test_an_entry_that_matches_no_cgroup_is_told_once(build, gputally, processes, cgroup):
    later = cgroup.name + "/later"
    options = ("--watch-cgroups", f"{cgroup.name}/here {later}", "--interval", 0.1)
    cgroup.child("here")
    warning = f'watch-cgroups: no cgroup\'s path contains "{later}" now'
    assert warning in run(build / "bin/gputally", *options).stdout
    assert warning in advice(run(build / "bin/gputally", "doctor", *options), "cgroup")[0]

    monitor = gputally.json(*options)
    job = processes.puppet(cgroup=cgroup.child("later"))
    monitor.row_when("process", pid=job.pid)
    assert monitor.log().count(warning) == 1
    assert "watch-cgroups:" not in run(build / "bin/gputally", "doctor", *options).stdout


@pytest.fixture
def granted(build, folder):
    copy = shutil.copy(build / "bin/gputally", folder)
    subprocess.run([program("setcap"), CAPABILITIES + "=p", copy], check=True)
    return copy


def test_an_agent_waits_for_a_missing_device(build, gputally, processes, folder):
    late = folder / "late"
    options = ("--device", "/dev/full", "--device", late, "--interval", 0.1)
    assert (
        f"{late}: No such" in advice(run(build / "bin/gputally", "doctor", *options), "devices")[0]
    )
    monitor = gputally.telegraf(*options, "--signal", "none")
    report = monitor.next()
    assert report.one("source", source="devices")["status_failed"] == 1
    assert report.one("device", gpu="/dev/full")

    master, terminal = os.openpty()
    try:
        late.symlink_to(os.ttyname(terminal))
        monitor.row_when("source", lambda row: row["status_ok"], source="devices")
        job = processes.puppet()
        job.open(str(late), os.O_RDONLY | os.O_NOCTTY)
        monitor.row_when("process_gpu", pid=str(job.pid), gpu=str(late), timeout=40)
    finally:
        os.close(terminal)
        os.close(master)
    assert monitor.log().count(f"{late}: No such file") == 1


def test_a_device_is_awaited_with_the_callers_rights(gputally, granted, folder):
    (folder / "private").mkdir(mode=0o700)
    os.mknod(node := folder / "private/node", stat.S_IFCHR, os.makedev(1, 7))
    monitor = gputally.telegraf("--device", node, "--interval", 0.1, prefix=NOBODY, binary=granted)
    assert not monitor.tick().find("device", gpu=str(node))
    assert f"{node}: Permission denied" in monitor.log()


@pytest.mark.parametrize("private", ["etc/telegraf", "etc/telegraf/telegraf.conf"])
def test_the_doctor_reads_no_setting_that_its_caller_cannot(granted, host, private):
    """The capabilities serve only the real root, so the files are mounted over the host's."""
    for name in ("passwd", "group", "ld.so.cache"):
        host.write(f"etc/{name}", Path("/etc", name).read_bytes())
    host.write("bin/telegraf", "")
    script = (
        f'mount --bind {host.root}/etc /etc; mount --bind {host.root}/bin /usr/local/sbin; "$@"'
    )

    def verdict(settings):
        host.write("etc/telegraf/telegraf.conf", settings)
        (host.root / private).chmod(0o700)
        doctor = (*NOBODY, granted, "doctor", "--agent", "telegraf", "--interval", 0.1)
        result = run("unshare", "--mount", "sh", "-ec", script, "sh", *doctor)
        assert advice(result, "bpf")[0].startswith("ok")
        return advice(result, "telegraf")[0]

    text = verdict("")
    assert "Permission denied. Ask the doctor as an administrator" in text
    assert "no input runs" not in text
    assert verdict('command = ["gputally", "telegraf"]') == text
