"""What one tenant does costs its neighbours nothing. tests/bench has the same at full size."""

import json
import os

import pytest

from harness.processes import release
from harness.support import GPU, MODES
from harness.tenants import SUM, Tenants, blocked_opens, dropped, has_whole_rows

pytestmark = pytest.mark.long

ID = "0123456789abcdef" * 4
NVIDIA = [(195, 0)]


@pytest.fixture
def tenants(build, processes, cgroup, folder):
    return Tenants(build, processes, cgroup, folder)


def test_a_crowd_of_holders_takes_no_row_from_a_service(gputally, processes, cgroup, tenants):
    processes.puppet(cgroup=cgroup.child("watched.service"))
    tenants.nuisance("children", 60, GPU)
    monitor = gputally.json(*tenants.options, "--max-owners", 40, "--max-processes", 40)
    monitor.row_when("owner", owner=SUM)
    late = tenants.neighbour()
    report = monitor.until(lambda report: has_whole_rows(report, late) and report)
    assert report.one("owner", owner="watched.service")["processes"] == 1
    assert report.one("process", owner="watched.service")
    assert sum(row["processes"] for row in report.all("owner", user="nobody")) == 61
    assert report.one("owner", owner=SUM)["folded"] >= 60 - 38
    assert report.one("process", pid=SUM)["folded"] >= 60 - 38
    assert dropped(report, "identity") >= 2 * (60 - 38)


def test_short_processes_with_new_names_are_all_counted_in_few_series(gputally, tenants):
    quiet = tenants.neighbour()
    storm = tenants.nuisance("storm", 3000, 3000)
    exact = ("--bpf", "trace", "--max-syscalls", 0)
    monitor = gputally.telegraf(*tenants.options, *exact, "--max-owners", 50)
    exits = {}

    def count_exits():
        report = monitor.tick()
        own = {row["owner"] for row in report.all("owner", user="nobody")}
        for row in report.all("owner_syscall", name="exit_group"):
            if row["owner"] in own:
                exits[row["owner"]] = row["calls_total"]
        return report

    count_exits()
    release(storm)
    assert storm.stdout.readline() == "ready\n"
    report = count_exits()
    assert has_whole_rows(report, quiet)
    # The kernel's ring may overflow on a busy machine, and counts what it loses.
    assert 3000 - dropped(report, "bpf") <= sum(exits.values()) <= 3000
    assert len(exits) <= 52
    assert exits[SUM] > 1000
    assert dropped(report, "identity") > 1000


def test_only_the_start_of_a_huge_maps_file_is_read(gputally, tenants):
    monitor = gputally.json(*tenants.options)
    for _ in range(2):
        tenants.nuisance("mappings", 5000, GPU, tenants.long_path())
    monitor.until(lambda report: dropped(report, "identity") >= 2)
    late = tenants.neighbour()
    monitor.until(lambda report: has_whole_rows(report, late))


@pytest.mark.parametrize("mode", MODES)
def test_thousands_of_dups_are_one_holding_and_are_counted(gputally, tenants, mode):
    quiet = tenants.neighbour()
    dups = tenants.nuisance("dups", min(5000, tenants.most_descriptors() - 9), tenants.drm_node())
    monitor = gputally.json(*tenants.options, "--bpf", mode)
    report = monitor.until(lambda report: has_whole_rows(report, quiet) and report)
    assert report.one("process_gpu", pid=dups.pid)["activity"] == "unknown"
    assert report.one("source", source="drm")["status"] == "ok"
    assert dropped(report, "drm") > 0


def test_a_client_that_was_passed_over_keeps_its_holder_from_being_idle(gputally, host):
    host.drm_gpu("0000:03:00.0", "i915", 0)
    for pid, count in ((100, 300), (200, 1)):
        text = "drm-driver: i915\ndrm-client-id: {}\ndrm-engine-render: 0 ns\n"
        fdinfo = [text.format(pid * 1000 + number) for number in range(count)]
        host.process(pid, f"job{pid}", uid=pid, nodes=[(226, 128)] * count, fdinfo=fdinfo)
    monitor = gputally.json(*host.options)
    monitor.row_when("process_gpu", lambda row: row["activity"] == "idle", pid=200)
    assert monitor.fresh().one("process_gpu", pid=100)["activity"] == "unknown"


def rootless(uid):
    return f"0::/user.slice/user-{uid}.slice/user@{uid}.service/libpod-{ID}.scope"


@pytest.mark.parametrize("fault", ["nested", "blocked"])
def test_a_users_list_of_containers_costs_only_that_users_names(gputally, host, fault):
    users = "".join(f"user{uid}:x:{uid}:{uid}::/home/{uid}:/bin/sh\n" for uid in (1000, 1001))
    host.write("etc/passwd", users)
    path = "home/{}/.local/share/containers/storage/overlay-containers/containers.json"
    bad = host.write(path.format(1000), "[" * (4 << 20))
    host.write(path.format(1001), json.dumps([{"id": ID, "names": ["notebook"]}]))
    host.process(100, nodes=NVIDIA, cgroup=rootless(1000))
    with blocked_opens([bad] if fault == "blocked" else []):
        monitor = gputally.json(*host.options)
        host.process(200, nodes=NVIDIA, cgroup=rootless(1001), uid=1001)
        monitor.row_when("process", lambda row: row["owner"] == "notebook", pid=200)
    report = monitor.until(lambda report: dropped(report, "identity") > 0 and report)
    assert report.one("process", pid=100)["owner"] == ID[:12]


@pytest.mark.parametrize(("blocked", "later_uid"), [(4, 1000), (100, 0)])
def test_blocked_reads_cost_no_later_process_its_framework(gputally, host, blocked, later_uid):
    pids = range(100, 100 + blocked)
    for pid in pids:
        host.process(pid, nodes=NVIDIA, cmdline="ollama\0")
    with blocked_opens([host.root / f"proc/{pid}/cmdline" for pid in pids]):
        monitor = gputally.json(*host.options)
        monitor.row_when("source", lambda row: row["status"] == "stalled", source="identity")
        host.process(900, nodes=NVIDIA, cmdline="ffmpeg\0", uid=later_uid)
        monitor.row_when("process", lambda row: row.get("framework") == "ffmpeg", pid=900)
        assert len(os.listdir(f"/proc/{monitor.process.pid}/task")) < 20
    monitor.until(lambda report: len(report.all("process", framework="ollama")) == blocked)


@pytest.mark.parametrize("mode", MODES)
def test_a_deep_cgroup_keeps_its_owner_and_its_watch(gputally, processes, cgroup, mode):
    job = processes.puppet(cgroup=cgroup.child("deep.service" + "/d" * 200))
    report = gputally.json("--watch-cgroups", cgroup.name, "--bpf", mode).fresh()
    row = report.one("process", pid=job.pid)
    assert row["owner"] == "deep.service"
    assert row["cgroup"] == f"/{cgroup.name}/deep.service" + "/d" * 30
    assert "cgroup_cpu_seconds_total" in report.one("owner", owner="deep.service")
    assert dropped(report, "identity") == 1


def test_a_holder_that_keeps_only_a_mapping_has_rows_while_a_driver_lists_it(
    gputally, processes, nvml
):
    """/dev/zero stands for the node, because it can be mapped."""
    job = processes.puppet()
    fd = job.open("/dev/zero")
    job.run(f"libc.mmap(None, 4096, mmap.PROT_READ, mmap.MAP_PRIVATE, {fd}, 0)")
    nvml.set_gpu(0, compute=[[job.pid, 1 << 30]])
    monitor = gputally.json("--device", "/dev/zero", env=nvml.environment())
    monitor.until(lambda report: len(report.all("process_gpu", pid=job.pid)) == 2)
    job.run(f"os.close({fd})")
    assert monitor.fresh().one("process_gpu", pid=job.pid)["memory_dedicated_bytes"] == 1 << 30
    nvml.set_gpu(0, compute=[])
    monitor.until(lambda report: not report.find("process", pid=job.pid))


def test_an_oom_kill_in_a_cgroup_that_is_made_anew_counts(gputally, processes, cgroup):
    def start_and_kill_a_child():
        container = cgroup.child(f"docker/{ID}")
        container.limit_memory(64 << 20)
        job = processes.puppet(cgroup=container)
        assert job.run("os.waitpid(os.fork() or os._exit(len(b'x' * (128 << 20))), 0)[1]") == 9
        return job, container

    def totals():
        row = monitor.tick().one("owner", owner=ID[:12])
        return row["oom_kills"], row["oom_kills_total"]

    job, container = start_and_kill_a_child()
    monitor = gputally.telegraf("--watch-cgroups", cgroup.name)
    assert totals() == (1, 0)
    job.end()
    container.remove()
    start_and_kill_a_child()
    assert totals() == (1, 1)
    assert totals() == (1, 1)
