"""Owners' names, from the files that runtimes and schedulers leave below the host root."""

import json

import pytest

from harness.support import eventually

ID = "0123456789abcdef" * 4
UID = "11111111-2222-3333-4444-555555555555"
POD = f"/kubepods.slice/kubepods-pod{UID.replace('-', '_')}.slice/cri-containerd-{ID}.scope"
DOCKER = f"/system.slice/docker-{ID}.scope"
ROOTLESS = f"/user.slice/user-1000.slice/user@1000.service/user.slice/libpod-{ID}.scope/container"
SLUID = "/system.slice/slurmstepd.scope/s5K1KKYAYG5D01"
BUNDLE = f"containerd/io.containerd.runtime.v2.task/k8s.io/{ID}/config.json"
PODMAN = "containers/storage/overlay-containers"
SECRET = {"process": {"env": ["TOKEN=hunter2"]}}
CONTAINERD = {
    "io.kubernetes.cri.sandbox-namespace": "ml",
    "io.kubernetes.cri.sandbox-name": "train-0",
    "io.kubernetes.cri.container-name": "main",
}
CRIO = {
    "io.kubernetes.pod.namespace": "ml",
    "io.kubernetes.pod.name": "train-0",
    "io.kubernetes.container.name": "main",
}
DOCKER_CONFIG = {"Mounts": [{"Name": "volume"}], "Name": "/web", "Config": {"Env": ["T=hunter2"]}}
PODMAN_LIST = [{"id": "f" * 64, "names": ["wrong"]}, {"id": ID, "names": ["web"]}]
LONG_POD = "p" * 200

CASES = {
    "log name": (POD, {f"var/log/containers/train-0_ml_main-{ID}.log": ""}, "ml/train-0/main"),
    "cut log name": (
        POD,
        {f"var/log/containers/{LONG_POD}_ml_main-{ID[:42]}.log": ""},
        f"ml/{LONG_POD}/main",
    ),
    "pod folder": (POD, {f"var/log/pods/ml_train-0_{UID}/main/0.log": ""}, f"ml/train-0/{ID[:12]}"),
    "containerd": (POD, {f"run/{BUNDLE}": SECRET | {"annotations": CONTAINERD}}, "ml/train-0/main"),
    "k3s sandbox": (
        POD,
        {
            f"run/k3s/{BUNDLE}": {
                "annotations": CONTAINERD | {"io.kubernetes.cri.container-type": "sandbox"}
            }
        },
        "ml/train-0/POD",
    ),
    "cri-o": (
        POD,
        {f"run/{PODMAN}/{ID}/userdata/config.json": {"annotations": CRIO}},
        "ml/train-0/main",
    ),
    "docker": (DOCKER, {f"var/lib/docker/containers/{ID}/config.v2.json": DOCKER_CONFIG}, "web"),
    "docker data root": (
        DOCKER,
        {
            "etc/docker/daemon.json": {"data-root": "/data"},
            f"data/containers/{ID}/config.v2.json": DOCKER_CONFIG,
        },
        "web",
    ),
    "ecs": (
        f"/ecs/{UID}/{ID}",
        {f"var/lib/docker/containers/{ID}/config.v2.json": DOCKER_CONFIG},
        "web",
    ),
    "podman": (
        f"/machine.slice/libpod-{ID}.scope",
        {f"var/lib/{PODMAN}/containers.json": PODMAN_LIST},
        "web",
    ),
    "rootless": (
        ROOTLESS,
        {f"home/user1/.local/share/{PODMAN}/volatile-containers.json": PODMAN_LIST},
        "web",
    ),
    "no files": (DOCKER, {}, ID[:12]),
    "slurm v1": ("/slurm/uid_1000/job_48/step_0/task_0", {}, "slurm/48"),
    "slurm v2": ("/system.slice/slurmstepd.scope/job_49/step_batch/user/task_0", {}, "slurm/49"),
    "sluid": (
        SLUID + "/step_0/user/task_0",
        {
            f"sys/fs/cgroup{SLUID}/step_0/slurm/cgroup.procs": "77\n",
            "proc/77/cmdline": "slurmstepd: [3385.0]\0",
        },
        "slurm/3385",
    ),
    "torque": ("/torque/118.head", {}, "torque/118"),
    "nomad": (f"/nomad.slice/share.slice/{UID}.task.scope", {}, f"nomad/{UID}"),
    "lxc": ("/lxc.payload.db/system.slice/x.service", {}, "db"),
    "service": ("/system.slice/ollama.service", {}, "ollama.service"),
    "login": ("/user.slice/user-1000.slice/session-3.scope", {}, "user1/job"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_owner_has_the_name_that_people_know(gputally, host, case):
    path, files, owner = CASES[case]
    for name, content in files.items():
        host.write(name, content if isinstance(content, str) else json.dumps(content))
    host.process(100, cgroup="0::" + path, nodes=[(195, 0)])
    report = gputally.json(*host.options, interval=0.05).history[0]
    row = report.one("owner_gpu")
    assert (row["owner"], row["user"]) == (owner, "user1")
    if path == POD:
        assert (row["namespace"], row["pod"], row["pod_uid"]) == (*owner.split("/")[:2], UID)
    assert "hunter2" not in report.text
    assert report.one("source", source="identity")["dropped_total"] == 0


@pytest.mark.parametrize("text", ['{"Name": "/we', '{"Name": 5}', "[" * 100_000, "\0\xff"])
def test_an_odd_runtime_file_costs_the_name_until_it_is_mended(gputally, host, text):
    config = f"var/lib/docker/containers/{ID}/config.v2.json"
    host.write(config, text)
    host.process(100, cgroup="0::" + DOCKER, nodes=[(195, 0)], uid=4242)
    monitor = gputally.telegraf(*host.options)
    report = monitor.tick()
    assert report.one("owner", owner=ID[:12])["user"] == "4242"
    assert report.one("source", source="identity")["dropped_total"] >= 1
    host.write(config, json.dumps(DOCKER_CONFIG))
    eventually(lambda: monitor.tick().find("owner", owner="web"))


def test_an_absolute_link_stays_below_the_host_root(gputally, host):
    host.write(f"disk/docker/containers/{ID}/config.v2.json", json.dumps(DOCKER_CONFIG))
    (host.root / "var/lib").mkdir(parents=True)
    (host.root / "var/lib/docker").symlink_to("/disk/docker")
    host.process(100, cgroup="0::" + DOCKER, nodes=[(195, 0)])
    assert gputally.telegraf(*host.options).tick().one("owner")["owner"] == "web"


def test_a_link_in_a_users_home_is_not_followed(gputally, host):
    target = host.write("secret.json", json.dumps(PODMAN_LIST))
    link = host.root / f"home/user1/.local/share/{PODMAN}/containers.json"
    link.parent.mkdir(parents=True)
    link.symlink_to(target)
    host.process(100, cgroup="0::" + ROOTLESS, nodes=[(195, 0)])
    assert gputally.telegraf(*host.options).tick().one("owner")["owner"] == ID[:12]


def test_the_files_of_a_pure_v2_host(gputally, host):
    def cpu_stat(periods, throttled):
        counts = f"nr_periods {periods}\nnr_throttled {throttled}"
        return f"usage_usec 5\n{counts}\nthrottled_usec {throttled * 1000}"

    leaf = "sys/fs/cgroup" + DOCKER
    pressure = "some avg10=12.50 avg60=1.00 total=9\nfull avg10=3.00 avg60=0.00 total=1"
    files = {"cpu.stat": cpu_stat(0, 0), "cpu.pressure": pressure, "io.pressure": "some avg10=x"}
    host.write_all(leaf, files | {"memory.current": 8192, "memory.events": "oom 5\noom_kill 2"})
    host.write_all("sys/fs/cgroup/system.slice", {"cpu.stat": cpu_stat(7, 7)})
    host.process(100, cgroup="0::" + DOCKER, nodes=[(195, 0)])
    monitor = gputally.telegraf(*host.options)
    monitor.tick()
    host.write_all("sys/fs/cgroup/system.slice", {"cpu.stat": cpu_stat(107, 87)})
    report = monitor.tick()
    expected = {
        "memory_bytes": 8192,
        "oom_kills": 2,
        "cpu_pressure_avg10": 12.5,
        "cpu_pressured": 1,
    }
    expected |= {"cpu_throttled_periods_fraction": 0.8, "cpu_throttled_seconds_total": 0.08}
    assert expected.items() <= report.one("owner").items()
    assert not {"io_pressure_avg10", "memory_pressure_avg10"} & report.one("owner").keys()
    assert report.one("source", source="cgroup")["dropped_total"] > 0
