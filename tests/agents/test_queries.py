"""The manual's PromQL, evaluated by Prometheus's engine on series that gputally made."""

import json
import re

import pytest

from harness.agents import documented
from harness.history import UNIX_SECONDS, Job, write_history
from harness.nvml import GIB
from harness.support import program, run, write

STEP = 5
QUERIES = {
    query.partition("\n")[0].removeprefix("# "): query
    for query in documented("docs/finding-waste.md", "promql")
}
ML = {"namespace": "ml"}
PHYSICS = {"account": "physics"}


@pytest.fixture
def evaluate(gputally, folder):
    """Replays a history, and gives a function from a query's title to its values by one label."""

    def replay(jobs, seconds):
        recording = write_history(folder / "history.jsonl", jobs, seconds, STEP)
        execd = gputally.telegraf("--replay", recording)
        series = {}
        for row in [row for _ in range(seconds // STEP) for row in execd.tick()]:
            kind, place = row.pop("kind"), (row.pop("unix_ms") // 1000 - UNIX_SECONDS) // STEP
            tags = ",".join(f'{key}="{tag}"' for key, tag in row.items() if isinstance(tag, str))
            for key, value in row.items():
                if not isinstance(value, str):
                    name = f"gputally_{kind}_{key}{{{tags}}}".replace("-", "_")
                    series.setdefault(name, ["_"] * (seconds // STEP + 1))[place] = f"{value:f}"
        inputs = [{"series": name, "values": " ".join(values)} for name, values in series.items()]

        def query(title, label):
            # promtool has no other way to print a result than to say that it was not expected.
            case = {"expr": QUERIES[title], "eval_time": f"{seconds}s", "exp_samples": []}
            test = {"interval": f"{STEP}s", "input_series": inputs, "promql_expr_test": [case]}
            every = {"evaluation_interval": f"{STEP}s"}
            path = write(folder / "test.yaml", json.dumps(every | {"tests": [test]}))
            result = run(program("promtool"), "test", "rules", path)
            got = (result.stdout + result.stderr).partition("got:")[2]
            assert got or result.returncode == 0, result.stdout + result.stderr
            samples = re.findall(rf'\b{label}="(.*?)"[^}}]*\}} ([\d.E+-]+)', got)
            return {key: float(value) for key, value in samples}

        return query

    return replay


def test_four_pods_on_a_gpu_that_is_90_percent_busy_share_a_tenth_of_it(evaluate):
    shares = (0.9, 0, 0, 0)
    pods = [Job(f"ml/pod{n}/main", ML, 10, share, 0) for n, share in enumerate(shares)]
    hours = evaluate(pods, 195)("Wasted GPU-hours by namespace", "namespace")
    assert hours["ml"] * 3600 == pytest.approx(19.5, rel=0.05)


def test_70_gib_at_2_percent_is_98_percent_wasted(evaluate):
    query = evaluate([Job("slurm/1", PHYSICS, 70, 0.02, 0, allocated_until=9999)], 600)
    title = "Long low use: the wasted part of each owner's time, where it is over nine tenths"
    assert query(title, "owner") == {"slurm/1": pytest.approx(0.98, abs=0.001)}
    assert query("Wasted GPU-hours by user", "user")["user1"] * 3600 == pytest.approx(588, rel=0.01)
    used = query("The used part of each account's allocated GPU-hours", "account")
    assert used == {"physics": pytest.approx(0.02, rel=0.05)}
    energy = query("Kilowatt-hours by Slurm account", "account")
    assert energy == {"physics": pytest.approx(0.06, rel=0.05)}
    assert query("Hours for each cause of low use", "cause") == {
        "unknown": pytest.approx(600 / 3600, rel=0.05)
    }


def test_five_idle_jobs_of_20_s_waste_100_s(evaluate):
    starts = (10.5, 41.5, 72.5, 103.5, 134.5)
    query = evaluate([Job(f"slurm/{at}", PHYSICS, start=at, end=at + 20) for at in starts], 180)
    exact = query("Wasted GPU-hours of short jobs, by account", "account")["physics"] * 3600
    assert exact == pytest.approx(100, rel=0.01)
    guessed = query("Wasted GPU-hours by user", "user")["user1"] * 3600
    print(f"exact {exact:.1f} s, increase {guessed:.1f} s")
    assert guessed == pytest.approx(100, abs=len(starts) * STEP)


def test_an_allocation_that_is_never_opened_is_charged_to_its_user(evaluate):
    query = evaluate([Job("slurm/1", {"user": "user2"}, 0, start=0, allocated_until=9999)], 600)
    for title in ("GPU-hours allocated and not opened, by user", "Wasted GPU-hours by user"):
        assert query(title, "user") == {"user2": pytest.approx(600 / 3600, rel=0.02)}


def test_the_idle_one_of_a_users_two_pythons_is_named(evaluate):
    query = evaluate([Job("user1/python", gib=10, share=0.9), Job("user1/python", gib=60)], 700)
    assert query("The memory of each idle process inside a busy owner", "pid") == {"101": 60 * GIB}
