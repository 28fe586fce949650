"""What a poll costs beside another build, which `--baseline` names. Both poll the same processes
in shuffled turns."""

import random
import statistics
import time

import pytest

from harness.arena import WARM_UP, cpu_seconds, status_mib
from harness.support import GPU

HOLDER = "wake 1 64 11"
# Groups of processes: how many groups, and the arguments of `crowd` for each of a group's parts.
WORK = {
    "1,000 processes": (1, ["sleep 1000 1 11"]),
    "1,000 that wake": (1, ["wake 1000 1 11"]),
    "1,000 in 100 cgroups": (100, ["sleep 10 1 11"]),
    "100 x 100 threads": (1, ["sleep 100 100 11"]),
    "8 holders with 64 threads and 16 workers": (8, [HOLDER, "wake 16 1 11"]),
}


@pytest.mark.parametrize("mode", ["trace", "off"])
@pytest.mark.parametrize("work", WORK)
def test_beside_the_baseline(request, build, gputally, processes, cgroup, work, mode):
    baseline = request.config.getoption("--baseline")
    if not baseline:
        pytest.skip("no --baseline is given")
    groups, parts = WORK[work]
    for group in range(groups):
        for part in parts:
            with open(GPU if part == HOLDER else "/dev/null") as held:
                where = {"cgroup": cgroup.child(f"job-{group}.service"), "stdin": held}
                crowd = processes.start(build / "tests/crowd", *part.split(), **where)
            assert crowd.stdout.readline() == "ready\n"
    options = ["--watch-cgroups", cgroup.name, "--bpf", mode]
    options += ["--device", GPU] if HOLDER in parts else []
    old, new = (gputally.telegraf(*options, binary=binary) for binary in (baseline, None))
    costs = {old: [], new: []}
    shuffle = random.Random(1).sample
    for _ in range(WARM_UP + request.config.getoption("--seconds")):
        for monitor in shuffle([old, new], 2):
            before = cpu_seconds(monitor.process.pid)
            assert len(monitor.tick().all("owner")) == groups
            time.sleep(0.5)
            costs[monitor].append((cpu_seconds(monitor.process.pid) - before) * 1000)
    theirs, ours = (costs[monitor][WARM_UP:] for monitor in (old, new))
    low, median, high = statistics.quantiles(a / b for a, b in zip(ours, theirs, strict=True))
    print(f"\n{work}, --bpf {mode}: {median:.2f} (quartiles {low:.2f} and {high:.2f})", end="")
    print(f"; mean {statistics.mean(ours):.2f} ms against {statistics.mean(theirs):.2f}", end="")
    print(
        "; RSS {:.1f} MiB against {:.1f}".format(
            *(status_mib(one.process.pid, "VmRSS") for one in (new, old))
        )
    )
