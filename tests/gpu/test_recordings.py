"""`gputally record`, and `--replay`."""

import json
import re

import pytest

from harness.nvml import FIRST, GIB
from harness.support import GPU, RECORDING, eventually, run, write

pytestmark = pytest.mark.long


@pytest.fixture
def replay(build):
    return lambda path, *options: run(build / "bin/gputally", *options, "--replay", path)


def test_a_replay_gives_the_rows_that_the_live_run_gave(
    build, processes, cgroup, folder, nvml, replay
):
    job = processes.puppet("--token=hunter2", name=b'a\xff\n"b', cgroup=cgroup.child("job.service"))
    fd = job.open(GPU)
    job.run("server = socket.create_server(('127.0.0.1', 0))")
    nvml.set_gpu(0, compute=[[job.pid, GIB], [4_000_000, GIB]], use=[{"pid": job.pid, "sm": 33}])
    job.send(f"while True: ioctls({fd}, 3); time.sleep(0.01)")
    path = folder / "recording"
    options = (
        "--device",
        GPU,
        "--runqueue-histogram",
        "--process-engines",
        "--watch-cgroups",
        cgroup.name,
    )
    # At this interval the engine also samples between two reports.
    command = (build / "bin/gputally", "record", path, "--json", "--count", 2, "--interval", 5.8)
    recorder = processes.start(*command, *options, env=nvml.environment())
    first = recorder.stdout.readline()
    nvml.set(xids=[[0, 79]])
    live = first + recorder.stdout.read()
    assert recorder.wait() == 0

    kinds = {json.loads(line)["kind"] for line in live.splitlines()}
    assert {"device_xid", "owner_gpu", "process_engine", "process_syscall"} <= kinds
    assert all(field in live for field in ("runqueue_p95_seconds", "accept_queue", "memory_bytes"))
    result = replay(path, "json", "--process-engines")
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.splitlines() == live.splitlines()
    assert len(json.loads(path.read_text().splitlines()[-1])["snapshots"]) == 2
    assert "hunter2" not in path.read_text()


def test_a_recording_that_is_interrupted_replays_and_is_never_overwritten(
    build, processes, folder, replay
):
    path = folder / "recording"
    assert run(build / "bin/gputally", "record", path, "--device", "/missing").returncode == 2
    recorder = processes.start(build / "bin/gputally", "record", path, "--interval", 0.05)
    eventually(lambda: path.read_text().count("\n") > 4)
    processes.end(recorder)
    before = path.read_text()
    assert replay(path, "json").stdout.count('"source":"proc"') == before.count("\n") - 2
    result = run(build / "bin/gputally", "record", path)
    assert (result.returncode, path.read_text()) == (2, before)
    assert "it exists" in result.stderr
    result = run(build / "bin/gputally", "record", "/dev/full", "--count", 1)
    assert result.returncode == 1
    assert "No space left" in result.stderr


@pytest.mark.parametrize("name", ["version-1", "version-1-windows"])
def test_version_1_gives_what_it_gave_when_it_was_made(replay, name):
    """These files are never made again. Later releases may add rows and fields."""
    path = RECORDING.with_stem(name)
    rows = [json.loads(line) for line in replay(path, "json").stdout.splitlines()]
    expected = path.with_suffix(".rows.jsonl").read_text().splitlines()
    assert len(expected) > 15
    for old in map(json.loads, expected):
        assert any(old.items() <= row.items() for row in rows), old


def test_the_table_and_the_options_apply_to_a_replay(replay):
    assert re.match(f"Longest idle: .* on {FIRST}", replay(RECORDING).stdout)
    assert '"kind":"process"' not in replay(RECORDING, "json", "--processes", "none").stdout
    assert replay(RECORDING, "json", "--count", 2).stdout.count('"source":"proc"') == 2
    assert "for this host" in replay(RECORDING, "doctor").stderr


def test_a_torn_last_line_costs_that_report(replay, folder):
    whole = replay(RECORDING, "json").stdout
    result = replay(write(folder / "torn", RECORDING.read_text()[:-500]), "json")
    assert (result.returncode, result.stdout.count('"source":"proc"')) == (0, 2)
    assert whole.startswith(result.stdout)
    assert "cut short" in result.stderr


def test_a_recording_survives_a_mail_program(replay, folder):
    text = "\ufeff" + RECORDING.read_text().rstrip().replace("\n", "\r\n\r\n")
    assert replay(write(folder / "mailed", text), "json").stdout == replay(RECORDING, "json").stdout


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace('"version":1', '"version":2'), "version 2, .* upgrade"),
        (lambda text: text.split("\n", 1)[1], "not a file that `gputally record` wrote"),
        (lambda text: "", "not a file that"),
        (lambda text: text.split("\n")[0], "ends before its first report"),
        (lambda text: text.replace("}\n{", "}\n?\n{", 2), "line 2: expected a JSON object"),
        (
            lambda text: text.replace('"pid":', '"pid":-', 1),
            "line 2: snapshots: clients: pid: expected an integer",
        ),
    ],
)
def test_a_wrong_file_is_refused(replay, folder, change, message):
    result = replay(write(folder / "wrong", change(RECORDING.read_text())), "json")
    assert (result.returncode, result.stdout) == (2, "")
    assert re.search(f"replay: {folder}/wrong.*{message}", result.stderr)


@pytest.mark.parametrize(
    ("path", "message"), [("/dev/zero", "not a file that"), ("/", "Is a directory")]
)
def test_what_is_no_file_is_refused(replay, path, message):
    assert message in replay(path).stderr
