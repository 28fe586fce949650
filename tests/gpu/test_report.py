"""`gputally report`, on receipts that the tests write and on those of version 1."""

import csv
import json
import os
import shutil

import pytest

from harness.state import DAY, HEADER, receipt, receipts_name
from harness.support import PROJECT, write

VERSION_1 = PROJECT / "tests/state/version-1"


@pytest.fixture
def site(state):
    state.write_receipts(
        receipt("slurm/1", 100, 90, gpus="AB", account="physics"),
        receipt("slurm/2", 1000, 100, account="physics", user="user2"),
        receipt("ml/train/main", 400, 100, gpus="B", namespace="ml"),
    )
    return state


def wasted(lines):
    return [(key, line["wasted_seconds"]) for key, line in lines.items()]


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        ("owner", [("slurm/2", 900), ("ml/train/main", 300), ("slurm/1", 20)]),
        ("user", [("user2", 900), ("user1", 320)]),
        ("namespace", [("", 920), ("ml", 300)]),
        ("account", [("physics", 920), ("", 300)]),
        ("gpu", [("A", 910), ("B", 310)]),
    ],
)
def test_each_grouping_has_all_the_waste_and_the_most_first_in_each_format(site, by, expected):
    assert wasted(site.report(by=by)) == expected
    rows = csv.DictReader(site.run("report", "--by", by, "--format", "csv").stdout.splitlines())
    assert [(row[by], float(row["wasted_seconds"])) for row in rows] == expected
    heading, *lines = (
        site.run("report", "--by", by).stdout.partition("Times")[0].strip().split("\n")
    )
    assert heading.split()[:5] == [by.upper(), "ALLOCATED", "HELD", "USED", "WASTED"]
    assert all(line.startswith(key) for line, (key, _) in zip(lines, expected, strict=True))


def test_one_owner_has_the_sums_of_its_gpus_and_their_highest_peak(site):
    times = {"allocated": 200, "held": 200, "busy": 200, "idle": 0, "unopened": 0, "unknown": 0}
    times |= {"used": 180, "wasted": 20}
    assert site.report("slurm/1") == {
        "slurm/1": {f"{key}_seconds": value for key, value in times.items()}
        | {"energy_joules": 20000, "memory_peak_bytes": 1000}
        | {"owner": "slurm/1", "limited_by": "storage"}
    }
    assert site.report("slurm/") == {}
    assert "No owner" in site.run("report", "nobody").stdout


def test_since_leaves_out_the_old_and_takes_a_part_of_what_spans_it(state):
    state.write_receipts(receipt("old", ago=9 * DAY), days_ago=9)
    state.write_receipts(receipt("long", 14 * DAY, 0), receipt("new"))
    assert list(state.report()) == ["long", "new", "old"]
    assert wasted(state.report("--since", "7d")) == [
        ("long", pytest.approx(7 * DAY, abs=120)),
        ("new", 75),
    ]
    for age in ("7", "d", "-1d", "7 days"):
        assert state.run("report", "--since", age).returncode == 2


def test_a_name_stays_text_in_csv(state):
    formulas = ["=1+1", "+1", "-1", "@A1", ' =A1,"B"']
    state.write_receipts(*map(receipt, [*formulas, 'a,"b"', "new\nline"]))
    _, *rows = csv.reader(state.run("report", "--format", "csv").stdout.splitlines())
    assert {len(row) for row in rows} == {12}
    assert {row[0] for row in rows} > {"'" + name for name in formulas} | {'a,"b"'}


def test_time_that_two_agents_recorded_counts_once(state):
    state.write_receipts(receipt("job", 1000, 0, ago=500), writer="netdata-0-a")
    state.write_receipts(receipt("job", 1000, 0), receipt("other"), writer="telegraf-0-a")
    assert wasted(state.report()) == [("job", pytest.approx(1500, abs=30)), ("other", 75)]


def test_a_torn_line_or_a_newer_file_costs_only_itself(state):
    state.write_receipts(receipt("before"), receipt("torn")[:50] + "\n", receipt("after"))
    newer = '{"gputally_receipts":2}\n' + receipt("newer")
    write(state.path / "json-0-a" / receipts_name(1), newer)
    result = state.run("report", "--format", "json")
    assert [json.loads(line)["owner"] for line in result.stdout.splitlines()] == ["after", "before"]
    first, second = result.stderr.splitlines()
    assert "a newer gputally wrote it" in first
    assert "torn lines: 1" in second


def test_only_a_folder_that_a_believed_user_alone_can_write_counts(state, folder):
    state.write_receipts(receipt("true"))
    os.chown(state.write_receipts(receipt("other user"), writer="json-0-b").parent, 54321, 0)
    state.write_receipts(receipt("group"), writer="json-0-c").parent.chmod(0o775)
    elsewhere = write(folder / "elsewhere" / receipts_name(), HEADER + receipt("linked"))
    (state.path / "json-0-d").symlink_to(elsewhere.parent)
    assert list(state.report()) == ["true"]

    (state.path / "json-0-a" / receipts_name(1)).symlink_to(elsewhere)
    os.mkfifo(state.path / "json-0-a" / receipts_name(2))
    result = state.run("report", "--format", "json")
    assert json.loads(result.stdout)["owner"] == "true"
    assert len(result.stderr.splitlines()) == 2


def test_a_missing_state_folder_is_named(state):
    state.path.rmdir()
    result = state.run("report")
    assert result.returncode != 0
    assert str(state.path) in result.stderr


def test_the_state_of_version_1_is_still_read_and_carried_on(state, start):
    shutil.copytree(VERSION_1, state.path / "json-0-a").chmod(0o755)
    lines = map(json.loads, VERSION_1.with_suffix(".report.jsonl").read_text().splitlines())
    expected = {line["owner"]: line for line in lines}
    assert state.report() == expected

    # After a reboot, its running owners get their receipts.
    write(state.checkpoint(), state.checkpoint().read_text().replace('"boot_id":"', '"boot_id":"0'))
    monitor = start(*state.options, "--keep-days", 10000, "--count", 2)
    assert (monitor.process.wait(30), monitor.log()) == (0, "")
    assert sorted(line[5] for line in state.receipts()) == sorted(expected)
    assert {key: line for key, line in state.report().items() if key in expected} == expected
