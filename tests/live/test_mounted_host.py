"""File capabilities with `--host-root /host`, as Netdata's Docker image runs its plugins."""

import os
import shutil

import pytest

from harness.support import CAPABILITIES, GPU, NOBODY, capabilities_of, program, write

# Programs of one name are one owner, so this name must be no other process's.
JOB = f"job{os.getpid()}"
READING = {"sys_ptrace", "dac_read_search"}
AS_DOCKER_DOES = """
mkdir host/proc host/sys host/dev host/etc
for name in proc sys dev; do mount --rbind /$name host/$name; done
"""


@pytest.fixture
def container(build, folder):
    """Gives the start of a command that runs in a root of its own, after a script has filled /host.
    The programs are in /opt there, with their capabilities."""
    root = folder / "container"
    for name in ("host", "opt", "usr", "etc", "proc", "sys", "dev", "old"):
        (root / name).mkdir(parents=True)
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / name).symlink_to(f"usr/{name}")
    steps = [f"mount --bind {root} {root}", f"cd {root}"]
    for name in ("gputally", "gputally.plugin"):
        shutil.copy(build / "bin" / name, root / "opt")
        steps.append(f"{program('setcap')} {CAPABILITIES}=p opt/{name}")
    steps.append("for name in usr proc sys dev; do mount --rbind /$name $name; done")

    def prefix(script):
        lines = [*steps, script, "pivot_root . old", 'exec "$@"']
        return ["unshare", "--mount", "sh", "-ec", "\n".join(lines), "sh"]

    return prefix


def test_the_plugin_sees_the_host_as_an_ordinary_user(container, processes):
    job = processes.puppet(name=JOB)
    job.open(GPU)
    plugin = processes.start(
        *container(AS_DOCKER_DOES + "cp /etc/passwd host/etc"),
        *(*NOBODY, "env", "NETDATA_HOST_PREFIX=/host", "/opt/gputally.plugin", 0.1),
        *("--device", GPU),
    )
    report = "".join(iter(plugin.stdout.readline, "\n"))
    assert f"CLABEL 'owner' 'root/{JOB}'" in report
    assert "BEGIN gputally.source_status_bpf\nSET status_ok = 1\n" in report
    assert capabilities_of(plugin.pid) == READING


def test_descriptors_are_followed_without_ebpf(container, gputally, processes):
    job = processes.puppet()
    job.open(GPU)
    options = ("--host-root", "/host", "--device", GPU, "--bpf", "off")
    prefix = [*container(AS_DOCKER_DOES), *NOBODY]
    report = gputally.json(*options, prefix=prefix, binary="/opt/gputally").fresh()
    assert report.one("process", pid=job.pid)["workload"] == "gpu-held"


@pytest.mark.parametrize("link", ["/etc/passwd-", "../../etc/passwd-"])
def test_a_link_is_resolved_inside_it(container, gputally, processes, folder, link):
    job = processes.puppet(name=JOB)
    job.open(GPU)
    for place, name in (("etc", "outside"), ("host/var/etc", "inside")):
        write(folder / f"container/{place}/passwd-", f"{name}:x:0:0::/:/bin/sh\n").chmod(0o600)
    script = AS_DOCKER_DOES + f"mv host/var/etc/passwd- host/etc; ln -s {link} host/etc/passwd"
    prefix = [*container(script), *NOBODY]
    options = ("--host-root", "/host", "--device", GPU)
    report = gputally.json(*options, prefix=prefix, binary="/opt/gputally").fresh()
    assert report.one("process", pid=job.pid)["user"] == "inside"


@pytest.mark.parametrize(
    ("script", "root", "kept"),
    [
        (AS_DOCKER_DOES, "/host", READING),
        ("mount --rbind / host", "/host", READING),
        (AS_DOCKER_DOES, "/host/", set()),
        (AS_DOCKER_DOES + "mkdir other; mount --rbind host other", "/other", set()),
        ("mkdir host/proc", "/host", set()),
        ("rmdir host; ln -s / host", "/host", set()),
        (AS_DOCKER_DOES + "chown 65534 host", "/host", set()),
        (AS_DOCKER_DOES + "chmod 1777 host/etc", "/host", set()),
        (AS_DOCKER_DOES + "chmod 777 .", "/host", set()),
    ],
)
def test_they_are_kept_only_for_what_root_alone_laid_out(container, gputally, script, root, kept):
    prefix = [*container(script), *NOBODY]
    monitor = gputally.json("--host-root", root, prefix=prefix, binary="/opt/gputally")
    assert capabilities_of(monitor.process.pid) == kept


@pytest.mark.parametrize(("root", "kept"), [("/", READING), ("/host", set())])
def test_in_a_user_namespace_they_are_given_up_for_it(container, gputally, root, kept):
    prefix = [*container(AS_DOCKER_DOES), "unshare", "--map-user=1000", "--map-group=1000"]
    monitor = gputally.json("--host-root", root, prefix=prefix, binary="/opt/gputally")
    assert capabilities_of(monitor.process.pid) == kept
