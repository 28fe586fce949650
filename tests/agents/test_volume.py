"""What each agent gets, by default and with the manual's lean profile. `-s` prints the sizes."""

import re

import pytest

from harness.agents import documented
from harness.nvml import GIB
from harness.support import eventually, write

PODS = 100
PROFILES = ["default", "lean"]


@pytest.fixture
def config(request, processes, cgroup, folder, nvml):
    """Gives a config file for a node with two GPUs, a job on one, and 100 watched containers."""
    job = processes.puppet(cgroup=cgroup.child("job.service"))
    nvml.set_gpu(0, compute=[[job.pid, GIB]])
    for number in range(PODS):
        processes.start("sleep", 300, cgroup=cgroup.child(f"pod-{number}.service"))

    def for_profile(agent, profile):
        (lean,) = documented(f"docs/{agent}.md", "ini")
        text = f"watch-cgroups = {cgroup.name}\n" + (lean if profile == "lean" else "")
        return write(folder / "gputally.conf", text)

    return for_profile


def judge(agent, profile, owners):
    """`owners` has the text that names the owner of each series."""
    job = sum("job" in owner for owner in owners)
    pods = sum(bool(re.search(r"pod.\d", owner)) for owner in owners)
    print(f"\n{agent}, {profile}: {len(owners)} series, {job} of the job, {pods} of the others")
    assert job > 0
    assert pods > 10 * PODS if profile == "default" else pods <= PODS


@pytest.mark.parametrize("profile", PROFILES)
def test_telegraf(build, processes, config, nvml, profile):
    options = ("--config", config("telegraf", profile))
    execd = processes.start(build / "bin/gputally", "telegraf", *options, env=nvml.environment())
    lines = [line.split(" ") for line in execd.communicate("\n")[0].replace("\\ ", "").splitlines()]
    judge("telegraf", profile, [tags for tags, fields, _ in lines for _ in fields.split(",")])


@pytest.mark.parametrize("profile", PROFILES)
def test_collectd(collectd, config, cgroup, nvml, profile):
    options = f'Config "{config("collectd", profile)}"\nWatchCgroups "{cgroup.name}"'
    collectd.start(options, env=nvml.environment())
    eventually(lambda: len(collectd.stored("*job*/*-held_seconds_total")) > 2)
    judge("collectd", profile, [path.parent.name for path in collectd.folder.glob("host/*/*")])


@pytest.mark.parametrize("profile", PROFILES)
def test_netdata(build, processes, config, nvml, profile):
    options = (0.5, "--config", config("netdata", profile))
    plugin = processes.start(build / "bin/gputally.plugin", *options, env=nvml.environment())
    report = "".join(iter(plugin.stdout.readline, "\n"))
    charts = re.findall(r"^BEGIN (\S+)\n(.*?)^END", report, re.MULTILINE | re.DOTALL)
    print(f"\nnetdata, {profile}: {len(charts)} charts", end="")
    judge("netdata", profile, [chart for chart, values in charts for _ in values.splitlines()])
