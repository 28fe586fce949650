"""gputally inside a container's namespaces."""

import json
import tomllib

import pytest
import yaml

from harness.agents import example
from harness.nvml import FIRST, GIB
from harness.support import GPU, NOBODY, run


def container(root=None):
    """A cgroup namespace whose /sys/fs/cgroup is its own, with the host's root at `root`."""
    steps = [f"mkdir {root}", f"mount --rbind / {root}", f"mount -o remount,bind,ro {root}"]
    steps = steps if root else []
    steps += [f"mount -t {kind} none /sys/fs/cgroup" for kind in ("tmpfs", "cgroup2")]
    script = "; ".join([*steps, 'exec "$@"'])
    return ["unshare", "--cgroup", "--mount", "--net", "--uts", "--ipc", "sh", "-ec", script, "sh"]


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


@pytest.mark.parametrize("mode", ["trace", "off"])
@pytest.mark.parametrize("hosts_mounts", [False, True])
def test_in_a_cgroup_namespace_no_owner_gets_a_strangers_figures(
    gputally, processes, cgroup, folder, mode, hosts_mounts
):
    home = cgroup.child("container")
    outside = processes.puppet(cgroup=cgroup.child("outside.service"))
    inside = processes.puppet(cgroup=home.child("inside.service"))
    # Below the container's own mount, the path of the first leads to this one.
    twin = processes.puppet(cgroup=home.child(f"{cgroup.name}/outside.service"))
    twin.run("sum(range(30_000_000))")
    for job in (outside, inside):
        job.open(GPU)
    root = folder / "host" if hosts_mounts else None
    options = ("--device", GPU, "--bpf", mode, "--host-root", root or "/")
    monitor = gputally.json(*options, prefix=container(root), cgroup=home)
    inside.run("sum(range(100_000))")
    outside.run("sum(range(100_000))")
    report = monitor.fresh()

    figures = {
        name: report.one("owner", owner=f"{name}.service").get("cgroup_cpu_seconds_total")
        for name in ("outside", "inside")
    }
    known = {name for name, seconds in figures.items() if seconds is not None}
    assert all(0 < figures[name] < 0.1 for name in known), figures
    expected = {("trace", True): {"outside", "inside"}, ("off", False): {"inside"}}
    assert known == expected.get((mode, hosts_mounts), set())
    assert ("reason" in report.one("source", source="cgroup")) == (len(known) < 2)


def test_the_daemonsets_container_sees_the_host(gputally, processes, cgroup, folder, nvml):
    """Its command, namespaces, mounts and capabilities, made here without Kubernetes."""
    settings, daemonset = yaml.safe_load_all(example("daemonset.yaml"))
    pod = daemonset["spec"]["template"]["spec"]
    (telegraf,) = pod["containers"]
    (execd,) = tomllib.loads(settings["data"]["telegraf.conf"])["inputs"]["execd"]
    mount = next(one for one in telegraf["volumeMounts"] if one["name"] == "host")
    assert (pod["hostPID"], mount["readOnly"], execd["command"][1]) == (True, True, "telegraf")
    options = [folder / "host" if word == mount["mountPath"] else word for word in execd["command"]]
    granted = telegraf["securityContext"]["capabilities"]["add"]
    bounds = "--bounding-set=-all" + "".join(f",+{name.lower()}" for name in granted)

    job = processes.puppet(cgroup=cgroup.child("train.service"), prefix=NOBODY)
    fd = job.open(GPU)
    nvml.set_gpu(0, compute=[[job.pid, GIB]])
    monitor = gputally.telegraf(
        *options[2:],
        *("--device", GPU),
        prefix=[*container(folder / "host"), "setpriv", "--no-new-privs", bounds],
        cgroup=cgroup.child("pod"),
        env=nvml.environment(),
    )
    monitor.tick()
    job.run(f"ioctls({fd}, 9)")
    report = monitor.tick()
    owner = report.one("owner", owner="train.service")
    assert (owner["user"], owner["ioctls_total"]) == ("nobody", 9)
    assert owner["memory_bytes"] > 1 << 20
    holding = report.one("owner_gpu", owner="train.service", gpu=FIRST)
    assert (holding["memory_dedicated_bytes"], holding["activity_idle"]) == (GIB, 1)
    assert monitor.log() == ""
