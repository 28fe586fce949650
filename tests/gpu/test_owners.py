"""Owners that must be told apart, and names that are found in unusual folders."""

import json

import pytest

A, B = "a" * 64, "b" * 64
POD = f"/kubepods/pod11111111-2222-3333-4444-555555555555/{A}"
CONDOR = "/system.slice/condor.service/htcondor/_var_lib_condor_execute_slot1_{0}.slice/job.scope"


def owners(gputally, host):
    report = gputally.json(*host.options, interval=0.05).history[0]
    return {row["gpu"]: (row["owner"], row["user"]) for row in report.all("owner_gpu")}


@pytest.fixture(autouse=True)
def two_users(host):
    lines = [f"user{n}:x:{999 + n}:{999 + n}::/home/user{n}:/bin/sh\n" for n in (1, 2)]
    host.write("etc/passwd", "".join(lines))


def test_two_rootless_containers_of_one_name(gputally, host):
    for minor, container in enumerate((A, B)):
        uid = 1000 + minor
        path = (
            f"/user.slice/user-{uid}.slice/user@{uid}.service/user.slice/libpod-{container}.scope"
        )
        host.process(100 + minor, cgroup="0::" + path, uid=100_000, nodes=[(195, minor)])
        host.write(
            f"home/user{minor + 1}/.local/share/containers/storage/vfs-containers/containers.json",
            json.dumps([{"id": container, "names": ["jupyter"]}]),
        )
    assert owners(gputally, host) in (
        {"nvidia0": ("jupyter", "user1"), "nvidia1": ("user2/jupyter", "user2")},
        {"nvidia0": ("user1/jupyter", "user1"), "nvidia1": ("jupyter", "user2")},
    )


@pytest.mark.parametrize(
    ("lines", "name"),
    [
        ("0::/system.slice/pbs.service\n4:memory:/pbs_jobs.service/jobid/{0}.head", "pbs/{0}"),
        ("0::/pbs_jobs.service/jobs/{0}/1", "pbs/{0}"),
        ("4:memory:/htcondor/condor_var_lib_condor_execute_slot1_{0}@node1", "condor/slot1_{0}"),
        ("0::" + CONDOR, "condor/slot1_{0}"),
        ("0::/system.slice/lsfd.service\n4:memory:/lsf/main/job.{0}.1.2", "lsf/{0}"),
        ("0::" + POD + "/system.slice/slurmstepd.scope/job_{0}/step_0/user/task_0", "slurm/{0}"),
        ("0::/system.slice/pbs.service", "user{0}/pbs.service"),
    ],
)
def test_a_schedulers_jobs_are_owners_of_their_own(gputally, host, lines, name):
    for n in (1, 2):
        host.process(100 + n, cgroup=lines.format(n), uid=999 + n, nodes=[(195, n)])
    assert owners(gputally, host) == {f"nvidia{n}": (name.format(n), f"user{n}") for n in (1, 2)}


@pytest.mark.parametrize(
    ("runtime", "file"),
    [
        ("libpod", "var/lib/containers/storage/vfs-containers/containers.json"),
        ("docker", f"var/snap/docker/common/var-lib-docker/containers/{A}/config.v2.json"),
        ("docker", f"var/lib/docker/231072.231072/containers/{A}/config.v2.json"),
    ],
    ids=["vfs", "snap", "userns-remap"],
)
def test_a_runtimes_other_folders(gputally, host, runtime, file):
    content = {"libpod": [{"id": A, "names": ["web"]}], "docker": {"Name": "/web"}}[runtime]
    host.write(file, json.dumps(content))
    host.process(100, cgroup=f"0::/system.slice/{runtime}-{A}.scope", nodes=[(195, 0)])
    assert owners(gputally, host) == {"nvidia0": ("web", "user1")}
