"""Each word of `limited_by`, from a real workload on the real kernel. The GPU is scripted."""

import collections
import os
import signal
import socket
from pathlib import Path

import pytest

from harness.nvml import GIB
from harness.slow_fuse import slow_fuse
from harness.support import run

pytestmark = pytest.mark.alone

OWNER = "trainer.service"
REPORTS = 20
MOST_REPORTS = 60
SPIN = "while True: pass"
MIB = 1 << 20
SERVE = """
def serve():
    while link := listener.accept()[0]:
        link.recv(9)
        link.send(b"done")
listener = socket.create_server(("127.0.0.1", 0))
threading.Thread(target=serve, daemon=True).start()
"""


def in_child(code):
    return f"os.fork() or exec({code!r})"


@pytest.fixture
def service(cgroup):
    cgroup.favour()
    return cgroup.child(OWNER)


@pytest.fixture
def job(processes, service, nvml):
    """It holds a GPU and uses a tenth of it."""
    job = processes.puppet(cgroup=service)
    nvml.set_gpu(0, compute=[[job.pid, GIB]], use=[{"pid": job.pid, "sm": 10}])
    return job


@pytest.fixture
def begin(start, cgroup, service):
    """Starts a monitor for each of some modes, and one from which the pressure files are hidden."""
    settings = {"interval": 0.4, "cgroup": cgroup.child("monitor")}
    script = 'for file in "$0"/*.pressure; do mount --bind /dev/null "$file"; done; exec "$@"'
    hidden = ("unshare", "-m", "sh", "-c", script, service.directories["v2"])

    def begin(*modes, options=()):
        blind = start(*options, prefix=hidden, **settings)
        assert not any("cpu_pressure_avg10" in row for row in blind.history[0])
        return [blind, *(start("--bpf", mode, *options, **settings) for mode in modes)]

    return begin


def stolen_seconds():
    """For how long a hypervisor has kept this machine's CPUs waiting."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def undisturbed_rows(monitors):
    """Each monitor's rows from its third report on. The workload is not what it is meant to be
    while other machines have its CPUs, so the rows that rest on such a time are left out."""
    for monitor in monitors:
        monitor.fresh()
    rounds, stolen = [], [stolen_seconds()]
    for number in range(MOST_REPORTS):
        rows = [monitor.next().one("owner", owner=OWNER) for monitor in monitors]
        stolen.append(stolen_seconds())
        if number > 0:
            rounds.append((stolen[-1] - stolen[-4:][0], rows))
        if sum(lost < 0.1 for lost, _ in rounds) == REPORTS:
            break
    rounds.sort(key=lambda one: max(one[0], 0.09))
    return zip(*(rows for _, rows in rounds[:REPORTS]), strict=True)


@pytest.fixture
def check(begin):
    def check(word, modes=("trace", "off"), monitors=None):
        for rows in undisturbed_rows(monitors or begin(*modes)):
            words = collections.Counter(row["limited_by"] for row in rows)
            others = [row["evidence"] for row in rows if row["limited_by"] != word]
            assert words[word] >= 0.95 * REPORTS, (words, others)
            assert set(words) <= {word, "unknown"}, others
        return rows

    return check


def test_waiting(job, check):
    check("waiting")


def test_stopped(job, check):
    os.kill(job.pid, signal.SIGSTOP)
    check("stopped")


def test_frozen(job, service, start):
    freeze = service.directories["v2"] / "cgroup.freeze"
    freeze.write_text("1")
    monitors = [start("--bpf", mode) for mode in ("trace", "off")]
    for state, cause in (("1", "stopped"), ("0", "waiting"), ("1", "stopped")):
        freeze.write_text(state)
        for monitor in monitors:
            monitor.row_when("owner", lambda row, c=cause: row["limited_by"] == c, owner=OWNER)


def test_cpu_quota(job, service, check):
    service.limit_cpu(0.3)
    job.send(SPIN)
    check("cpu_quota")


def test_cpu_contention(job, check):
    job.run("os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})")
    job.send(f"({in_child(SPIN)}, {in_child(SPIN)}, exec({SPIN!r}))")
    check("cpu_contention")


def test_one_thread(job, check):
    job.send(SPIN)
    check("one_thread")


def test_workers(job, check, gputally, nvml, build):
    job.run(in_child(SPIN))
    rows = check("workers", modes=("trace", "poll", "off"))
    assert all(row["processes"] == 2 for row in rows)
    assert any(row["evidence"].startswith("1 worker at ") for row in rows)
    table = run(build / "bin/gputally", "--config", "", "--interval", 0.5, env=nvml.environment())
    assert f"{OWNER}: workers: 1 worker at " in table.stdout


def test_storage_on_fuse(job, processes, folder, check):
    with slow_fuse(processes, folder) as data:
        job.run(in_child(f"file = open({str(data)!r}, 'rb')\nwhile file.read(4096): pass"))
        check("storage")


def test_a_watched_worker_whose_wait_outlasts_many_polls(job, cgroup, folder, begin, check):
    """A process that has spawned another waits uninterruptibly until that one runs its program."""
    os.mkfifo(folder / "never")
    opens = f"[(os.POSIX_SPAWN_OPEN, 0, {str(folder / 'never')!r}, os.O_RDONLY, 0)]"
    job.run(in_child(f"os.posix_spawn('/bin/true', ['true'], {{}}, file_actions={opens})"))
    check("storage", monitors=begin("off", options=("--watch-cgroups", OWNER)))


def test_memory(job, service, folder, check):
    service.limit_memory(32 * MIB)
    with open(folder / "data", "wb") as file:
        file.write(os.urandom(MIB) * 128)
        file.flush()
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    job.run(f"data = mmap.mmap({job.open(folder / 'data')}, 0, prot=mmap.PROT_READ)")
    job.run("data.madvise(mmap.MADV_RANDOM) or [data[at] for at in range(0, 40 << 20, 4096)][0]")
    job.send("while True:\n for at in range(0, len(data), 4096): data[at], time.sleep(1e-4)")
    check("memory")


def test_no_requests_even_while_it_spins(job, begin, check):
    monitors = begin("trace")
    job.run(SERVE)
    address = job.run("listener.getsockname()")
    for monitor in monitors:
        monitor.row_when("owner", lambda row: "accept_queue" in row, owner=OWNER)
    with socket.create_connection(address) as link:
        link.send(b"work")
        link.recv(9)
    job.send(SPIN)
    check("no_requests", monitors=monitors)


def test_a_rank_that_has_answered_its_peers_is_no_server(processes, service, nvml, start):
    rank = processes.puppet(cgroup=service, env=os.environ | {"WORLD_SIZE": "2"})
    nvml.set_gpu(0, compute=[[rank.pid, GIB]])
    monitor = start()
    rank.run(SERVE)
    monitor.row_when("owner", lambda row: "accept_queue" in row, owner=OWNER)
    with socket.create_connection(rank.run("listener.getsockname()")) as link:
        link.send(b"work")
        link.recv(9)
    monitor.row_when("owner", lambda row: row["requests_total"] == 1, owner=OWNER)
    assert [monitor.next().one("owner", owner=OWNER)["limited_by"] for _ in range(4)][
        -1
    ] == "waiting"


def test_spinning(job, nvml, begin, check):
    def load(watts, memory):
        use = [{"pid": job.pid, "sm": 100, "memory": memory}]
        nvml.set_gpu(0, use=use, milliwatts=watts * 1000, limit=700_000)

    load(650, 60)
    monitors = begin("trace", "off", options=("--spinning-seconds", 1))
    for monitor in monitors:
        monitor.row_when("owner", lambda row: row["limited_by"] == "none", owner=OWNER)
    load(120, 0)
    for monitor in monitors:
        row = monitor.row_when("owner_gpu", lambda row: row["spinning_seconds"] >= 1, owner=OWNER)
        assert row["activity"] == "active"
        assert monitor.next().one("owner_cause", owner=OWNER, cause="spinning")["limiting"] == 1
    check("spinning", monitors=monitors)
