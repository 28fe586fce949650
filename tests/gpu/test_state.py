"""What an agent keeps in its state folder, and what becomes of it."""

import json
import os
import random
import re
import shutil
import time

import pytest

from harness.nvml import FIRST, GIB
from harness.state import HEADER, Slurm, receipt, receipts_name
from harness.support import NOBODY, eventually, require, run, write

pytestmark = pytest.mark.long

OWNER = "root/idler"


@pytest.fixture
def slurm(build, host):
    return Slurm(build / "bin/gputally", host)


@pytest.fixture
def notebook(nvml, idler):
    nvml.set_gpu(0, milliwatts=70_000, millijoules=0, counts_energy=True)
    return idler


def idle_for(monitor, seconds):
    return monitor.row_when(
        "owner_gpu", lambda row: row.get("idle_seconds", 0) >= seconds, owner=OWNER
    )


def complaints(monitor):
    return [line for line in monitor.log().splitlines() if "state-dir" in line]


def test_the_idle_clock_and_the_totals_carry_on_over_two_restarts(
    start, state, processes, notebook
):
    monitor = start(*state.options)
    first = last = idle_for(monitor, 2)
    for _ in range(2):
        processes.end(monitor.process)
        time.sleep(0.5)
        monitor = start(*state.options)
        row = idle_for(monitor, 0.01)
        assert row["idle_seconds"] >= last["idle_seconds"]
        assert all(row[key] >= last[key] for key in last if key.endswith("_total"))
        assert row["unknown_seconds_total"] >= last["unknown_seconds_total"] + 0.5
        last = row
        assert monitor.log() == ""
    passed = (last["unix_ms"] - first["unix_ms"]) / 1000
    held = last["held_seconds_total"] - first["held_seconds_total"]
    assert held == pytest.approx(passed, rel=0.05, abs=0.25)
    assert len(list(state.path.iterdir())) == 1


def test_a_driver_that_is_slow_to_start_costs_no_idle_time(start, state, processes, nvml, notebook):
    monitor = start(*state.options)
    before = idle_for(monitor, 2)
    processes.end(monitor.process)
    nvml.set(init_ms=2000)
    after = idle_for(start(*state.options), 0.01)
    assert after["idle_seconds"] >= before["idle_seconds"]
    assert after["unknown_seconds_total"] >= before["unknown_seconds_total"] + 2


def test_work_while_the_agent_is_down_resets_the_idle_clock(
    start, state, processes, nvml, notebook
):
    monitor = start(*state.options)
    idle_for(monitor, 2)
    processes.end(monitor.process)
    nvml.set_gpu(0, use=[{"pid": notebook.pid, "sm": 90, "milliwatts": 500_000}])
    time.sleep(1)
    ended = time.time()
    nvml.set_gpu(0, use=[])
    time.sleep(1)
    row = idle_for(start(*state.options), 0.01)
    assert row["idle_seconds"] <= row["unix_ms"] / 1000 - ended + 0.25


def test_the_table_takes_its_idle_time_from_the_agents_state(start, state, nvml, notebook):
    def table():
        return state.run("--interval", 0.25, env=nvml.environment()).stdout

    without = table()
    assert list(state.path.iterdir()) == []
    monitor = start(*state.options)
    idle_for(monitor, 1)
    monitor.process.kill()
    monitor.process.wait()
    checkpoint = json.loads(state.checkpoint().read_text())
    (owner,) = (one for one in checkpoint["ledger"]["owners"] if one["label"] == OWNER)
    owner["gpus"][FIRST]["clock"]["idle_ns"] = 540 * 10**9
    write(state.checkpoint(), json.dumps(checkpoint))
    with_state = table()
    assert re.search(rf"{OWNER} .* 9m", with_state), with_state
    assert "state" in without
    assert "state" not in with_state


def test_two_agents_keep_a_folder_each_and_count_once(start, state, processes, notebook):
    began = time.monotonic()
    monitors = [start(*state.options), start(*state.options, interval=0.4)]
    rows = [idle_for(monitor, 3) for monitor in monitors]
    for monitor in monitors:
        processes.end(monitor.process)
        assert monitor.log() == ""
    assert len(list(state.path.glob("*/checkpoint.json"))) == 2
    held = state.report()[OWNER]["held_seconds"]
    assert max(row["held_seconds_total"] for row in rows) - 0.5 <= held
    assert held <= time.monotonic() - began


def test_two_agents_that_see_a_short_job_at_different_times_count_it_once(
    start, state, processes, host, slurm
):
    for monitor in [start(*state.options, *host.options) for _ in range(2)]:
        processes.end(monitor.process)
    slurm.hook("prolog", 7)
    time.sleep(0.3)
    slurm.hook("epilog", 7)
    for count in (1, 2):
        time.sleep(0.5)
        start(*state.options, *host.options)
        eventually(lambda count=count: len(state.receipts()) == count)
    allocated = state.report()["slurm/7"]["allocated_seconds"]
    assert allocated == pytest.approx(slurm.seconds(7).expected, abs=0.15)


def test_a_job_of_2_s_has_a_receipt_and_its_epilog_can_read_its_time(start, state, host, slurm):
    monitor = start(*state.options, *host.options)
    slurm.hook("prolog", 7)
    time.sleep(2)
    slurm.hook("epilog", 7)
    whole = slurm.seconds(7)
    assert state.report("slurm/7", *host.options)["slurm/7"]["allocated_seconds"] == whole

    ((_, kind, user, _, account, label, *_),) = eventually(state.receipts)
    assert (kind, user, account, label) == ("job", "user1", "physics", "slurm/7")
    line = state.report()["slurm/7"]
    assert (line["allocated_seconds"], line["held_seconds"]) == (whole, 0)
    assert complaints(monitor) == []


def test_a_job_that_no_agent_has_sampled_is_all_unknown_at_its_epilog(state, host, slurm):
    slurm.hook("prolog", 7)
    slurm.hook("epilog", 7)
    whole = slurm.seconds(7)
    assert state.report("slurm/7", *host.options) == {
        "slurm/7": {"owner": "slurm/7", "allocated_seconds": whole, "unknown_seconds": whole}
    }


def test_200_kills_neither_lose_nor_double_a_receipt(start, state, processes, host, slurm):
    options = (*state.options, *host.options, "--bpf", "off")
    processes.end(start(*options).process)
    chance = random.Random(1)
    jobs = range(1, 201)
    for job in jobs:
        slurm.hook("prolog", job)
        monitor = start(*options, interval=0.1, wait=False)
        time.sleep(chance.uniform(0, 0.03))
        slurm.hook("epilog", job)
        # Half of the kills aim at the moment of writing.
        stamp = state.checkpoint().parent.stat().st_mtime_ns
        deadline = time.monotonic() + chance.uniform(0, 0.12)
        while time.monotonic() < deadline:
            if job % 2 and state.checkpoint().parent.stat().st_mtime_ns != stamp:
                break
            time.sleep(0.0002)
        processes.end(monitor.process)
        assert complaints(monitor) == []
    monitor = start(*options, "--count", 3)
    assert (monitor.process.wait(30), complaints(monitor)) == (0, [])
    assert sorted(line[5] for line in state.receipts()) == sorted(f"slurm/{job}" for job in jobs)
    assert {key: line["allocated_seconds"] for key, line in state.report().items()} == {
        f"slurm/{job}": slurm.seconds(job) for job in jobs
    }


@pytest.mark.parametrize("stage", ["before the checkpoint", "before the receipt", "at the end"])
def test_a_kill_at_each_stage_of_a_save_leaves_one_receipt(start, state, host, slurm, stage):
    def poll():
        assert start(*state.options, *host.options, "--count", 1).process.wait(30) == 0

    poll()
    slurm.hook("prolog", 7)
    poll()
    slurm.hook("epilog", 7)
    # A folder in a file's place stops the save there.
    own = state.checkpoint().parent
    names = {"before the checkpoint": "checkpoint.spare", "before the receipt": receipts_name()}
    obstacle = own / names.get(stage, "other")
    if stage == "before the checkpoint":
        obstacle.unlink()
    obstacle.mkdir()
    poll()
    obstacle.rmdir()
    poll()
    assert len(state.receipts()) == 1
    allocated = state.report()["slurm/7"]["allocated_seconds"]
    assert allocated == slurm.seconds(7)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('{"gputally_checkpoint":1,"unix', "torn"),
        ('{"gputally_checkpoint":1,"unix_ms":1,"ledger":{"time_ns":1},"hash":1}', "torn"),
        ('{"colour":"red"}', "not a checkpoint"),
        ('{"gputally_checkpoint":2}', "newer"),
    ],
)
def test_a_checkpoint_that_cannot_be_used_is_kept_aside(start, state, notebook, text, reason):
    own = write(state.path / "json-0-a/checkpoint.json", text).parent
    write(own / "checkpoint.spare", "the one before")
    state.write_receipts(receipt("earlier"))
    monitor = start(*state.options)
    idle_for(monitor, 0.5)
    (message,) = complaints(monitor)
    assert reason in message
    assert [path.read_text() for path in own.glob("checkpoint.json.*")] == [text]
    assert [path.read_text() for path in own.glob("checkpoint.spare.*")] == ["the one before"]
    assert state.report().keys() >= {"earlier", OWNER}


@pytest.mark.parametrize("name", ["checkpoint.json", "checkpoint.spare"])
def test_a_file_that_is_moved_away_is_written_no_more(start, state, notebook, name):
    monitor = start(*state.options)
    idle_for(monitor, 1)
    path = state.checkpoint().with_name(name)
    moved = path.rename(path.with_name("moved"))
    write(path.with_name("other"), "another file").rename(path)
    monitor.fresh()
    text = moved.read_text()
    for _ in range(4):
        unix_ms = time.time() * 1000
        monitor.fresh()
        assert json.loads(state.checkpoint().read_text())["unix_ms"] >= unix_ms
    assert moved.read_text() == text
    assert not complaints(monitor)


def test_a_checkpoint_is_whole_over_a_longer_or_torn_spare(start, state, notebook):
    write(state.path / "json-0-a/checkpoint.spare", "[" * 100_000)
    assert start(*state.options, "--count", 1).process.wait(30) == 0
    assert json.loads(state.checkpoint().read_text())["gputally_checkpoint"] == 1
    assert state.checkpoint().stat().st_size % 4096 == 0


def test_a_report_beside_a_quick_agent_never_sees_a_torn_checkpoint(start, state, notebook):
    idle_for(start(*state.options, interval=0.1), 0.2)
    for _ in range(100):
        result = state.run("report")
        assert (OWNER in result.stdout, result.stderr) == (True, "")


@pytest.mark.parametrize("text", ['{"gputally_receipts":2}\n[]\n', '{"gputally_receipts":10}\n'])
def test_todays_receipts_of_a_newer_release_are_kept_aside(start, state, text):
    own = write(state.path / "json-0-a" / receipts_name(), text).parent
    monitor = start(*state.options, "--count", 3)
    assert monitor.process.wait(30) == 0
    (message,) = complaints(monitor)
    assert "moved aside" in message
    assert [path.read_text() for path in own.glob("receipts-*.jsonl.*")] == [text]


@pytest.mark.parametrize("kept", [1, 87, -2, -1])
def test_a_receipt_that_a_kill_tore_is_finished(start, state, host, slurm, kept):
    """The kernel ends a killed process's write at the edge of a page."""

    def poll():
        assert start(*state.options, *host.options, "--count", 1).process.wait(30) == 0

    poll()
    slurm.hook("prolog", 7)
    poll()
    slurm.hook("epilog", 7)
    poll()
    (path,) = state.path.glob("*/receipts-*.jsonl")
    whole = path.read_text()
    path.write_text(HEADER + whole.removeprefix(HEADER)[:kept])
    meanwhile = json.loads(state.run("report", "--format", "json").stdout)
    assert meanwhile["allocated_seconds"] == slurm.seconds(7)
    poll()
    assert path.read_text().splitlines() == whole.splitlines()
    assert state.report()["slurm/7"]["allocated_seconds"] == slurm.seconds(7)


def test_a_torn_receipt_does_not_swallow_the_next(start, state, host, slurm):
    path = state.write_receipts(receipt("whole"), receipt("torn")[:40])
    start(*state.options, *host.options)
    slurm.hook("prolog", 7)
    slurm.hook("epilog", 7)
    eventually(lambda: "slurm/7" in path.read_text())
    assert json.loads(path.read_text().splitlines()[3])[5] == "slurm/7"


@pytest.fixture
def small_disk(state, processes):
    """The state folder as a file system of 256 KiB, in a mount namespace of its own."""
    script = f"mount -t tmpfs -o size=256k,mode=755 none {state.path} && echo && read _"
    keeper = processes.start("unshare", "--mount", "sh", "-c", script)
    require(keeper.stdout.readline(), "mount namespaces")
    return ["nsenter", "--mount", "--target", keeper.pid]


def test_a_full_disk_costs_one_message_and_no_receipt(start, state, host, slurm, small_disk):
    def report():
        result = run(*small_disk, state.binary, "report", "--config", "", *state.options)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    monitor = start(*state.options, *host.options, prefix=small_disk)
    slurm.hook("prolog", 6)
    slurm.hook("epilog", 6)
    eventually(lambda: "slurm/6" in report())
    # A checkpoint that fits in the spare file needs no new space.
    fill = f"rm -f {state.path}/*/checkpoint.spare; cat /dev/zero >>{state.path}/filler"
    eventually(lambda: run(*small_disk, "sh", "-c", fill) and complaints(monitor))
    slurm.hook("prolog", 7)
    slurm.hook("epilog", 7)
    for _ in range(4):
        assert monitor.fresh().all("device")
    assert "No space left" in complaints(monitor)[0]
    assert len(complaints(monitor)) == 1
    assert "slurm/6" in report()

    run(*small_disk, "rm", state.path / "filler", check=True)
    eventually(lambda: "kept again" in complaints(monitor)[-1])
    assert "slurm/7" in report()


def test_a_read_only_folder_costs_one_message(start, state, notebook, small_disk):
    run(*small_disk, "mount", "-o", "remount,ro", state.path, check=True)
    monitor = start(*state.options, prefix=small_disk)
    idle_for(monitor, 0.5)
    (message,) = complaints(monitor)
    assert "Read-only file system" in message


def test_a_writer_passes_over_anothers_folder_and_follows_no_link(start, state, folder):
    os.chown(write(state.path / "json-0-a/checkpoint.json", "theirs").parent, 54321, 0)
    precious = write(folder / "elsewhere/precious", "precious")
    (state.path / "json-0-b").symlink_to(precious.parent)
    (state.path / "json-0-c").mkdir()
    (state.path / "json-0-c/checkpoint.spare").symlink_to(precious)
    monitor = start(*state.options, "--count", 3)
    assert monitor.process.wait(30) == 0
    (message,) = complaints(monitor)
    assert "json-0-c/checkpoint.spare" in message
    assert (state.path / "json-0-a/checkpoint.json").read_text() == "theirs"
    assert [path.read_text() for path in precious.parent.iterdir()] == ["precious"]


def test_capabilities_do_not_open_a_state_folder_that_the_caller_cannot(state, folder):
    state.write_receipts(receipt("secret"))
    state.path.chmod(0o700)
    program = shutil.copy(state.binary, folder / "gputally")
    run("setcap", "cap_dac_read_search=p", program, check=True)
    result = run(*NOBODY, program, "report", "--config", "", *state.options)
    assert "Permission denied" in result.stderr
    assert result.stdout == ""


def test_the_state_has_no_command_line(start, state, processes, nvml):
    job = processes.puppet("--token=hunter2", name="idler")
    nvml.set_gpu(0, compute=[[job.pid, GIB]])
    idle_for(start(*state.options), 0.5)
    text = state.checkpoint().read_text()
    assert OWNER in text
    assert "hunter2" not in text


def test_keep_days_removes_only_the_writers_own_older_receipts(start, state):
    old, recent = (state.write_receipts(receipt("job"), days_ago=days) for days in (9, 5))
    others = state.write_receipts(receipt("job"), writer="netdata-0-a", days_ago=9)
    notes = write(old.with_name("receipts-1-notes.jsonl"), HEADER)
    assert start(*state.options, "--count", 1).process.wait(30) == 0
    assert old.exists()
    assert start(*state.options, "--count", 1, "--keep-days", 7).process.wait(30) == 0
    assert [path.exists() for path in (old, recent, others, notes)] == [False, True, True, True]
