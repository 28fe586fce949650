"""Real quotas, limits and namespaces."""

import pytest

from harness.processes import release
from harness.support import GPU, MODES, program

ID = "0123456789abcdef" * 4
POD_UID = "11111111-2222-3333-4444-555555555555"
POD = f"kubepods/burstable/pod{POD_UID}"


@pytest.mark.parametrize("mode", MODES)
def test_container_ids_come_from_the_path(gputally, processes, cgroup, mode):
    job = processes.puppet(cgroup=cgroup.child(f"{POD}/{ID}"))
    job.open(GPU)
    report = gputally.json("--device", GPU, "--bpf", mode).fresh()
    row = report.one("process", pid=job.pid)
    assert row["cgroup"] == f"/{cgroup.name}/{POD}/{ID}"
    assert (row["container_id"], row["pod_uid"], row["owner"]) == (ID, POD_UID, ID[:12])
    assert report.one("owner", owner=ID[:12])["owner_kind"] == "pod"


@pytest.mark.parametrize("limited", ["leaf", "parent"])
def test_a_quota_throttles_and_makes_pressure(gputally, processes, cgroup, workload, limited):
    leaf = cgroup.child(f"docker/{ID}")
    (leaf if limited == "leaf" else cgroup).limit_cpu(0.2)
    spinner = processes.start(workload, "spin", 1, cgroup=leaf)
    monitor = gputally.json("--watch-cgroups", cgroup.name, interval=1)
    assert monitor.fresh().one("owner", owner=ID[:12])["cpu_pressured"] == 0
    release(spinner)

    first, second, third = (monitor.next().one("owner", owner=ID[:12]) for _ in range(3))
    assert (first["cpu_pressured"], second["cpu_pressured"]) == (0, 1)
    assert third["cpu_cores"] == pytest.approx(0.2, abs=0.05)
    assert third["cgroup_cpu_cores"] == pytest.approx(third["cpu_cores"], abs=0.02)
    assert 0.5 < third["cpu_throttled_fraction"] < 0.95
    assert third["cpu_throttled_periods_fraction"] > 0.85
    assert third["cpu_starved"] == 0
    if (leaf.directories["v2"] / "cpu.pressure").exists():
        monitor.row_when("owner", lambda row: row["cpu_pressure_avg10"] > 10, owner=ID[:12])


@pytest.mark.parametrize("mode", ["trace", "off"])
def test_memory_and_the_oom_kill_of_the_last_process(gputally, processes, cgroup, mode):
    container = cgroup.child(f"docker/{ID}")
    container.limit_memory(64 << 20)
    job = processes.puppet(cgroup=container)
    job.run("ballast = b'x' * (32 << 20)")
    monitor = gputally.json("--watch-cgroups", cgroup.name, "--bpf", mode)
    row = monitor.fresh().one("owner", owner=ID[:12])
    assert 32 << 20 < row["memory_bytes"] <= 64 << 20
    assert row["oom_kills"] == 0

    job.send("more = b'x' * (128 << 20)")
    assert job.process.wait(20) == -9
    monitor.fresh()
    last = [row for report in monitor.history for row in report.all("owner", owner=ID[:12])][-1]
    assert (last["oom_kills"], last["oom_kills_total"]) == (1, 1)


def test_a_cgroup_that_is_made_again_is_read_anew(gputally, processes, cgroup):
    monitor = gputally.telegraf("--watch-cgroups", cgroup.name)
    for size in (64 << 20, 16 << 20):
        container = cgroup.child(f"docker/{ID}")
        container.limit_memory(256 << 20)
        job = processes.puppet(cgroup=container)
        job.run(f"ballast = b'x' * {size}")
        assert size < monitor.tick().one("owner", owner=ID[:12])["memory_bytes"] < size + (32 << 20)
        job.end()
        container.remove()


@pytest.mark.parametrize("mode", MODES)
def test_a_pod_has_its_network_bytes_counted_once(gputally, processes, cgroup, mode):
    ids = [digit * 64 for digit in "abc"]
    sandbox = processes.puppet(
        name="pause", prefix=["unshare", "--net"], cgroup=cgroup.child(f"{POD}/{ids[0]}")
    )
    enter = ["nsenter", f"--net=/proc/{sandbox.pid}/ns/net"]
    assert processes.start(*enter, program("ip"), "link", "set", "lo", "up").wait() == 0
    members = [processes.puppet(prefix=enter, cgroup=cgroup.child(f"{POD}/{id}")) for id in ids[1:]]
    on_host = processes.puppet(cgroup=cgroup.child(f"docker/{ID}"))
    monitor = gputally.json("--watch-cgroups", cgroup.name, "--bpf", mode)
    members[1].run("""
link = socket.socket(type=socket.SOCK_DGRAM)
link.bind(("127.0.0.1", 0))
for _ in range(100):
    link.sendto(bytes(10_000), link.getsockname())
""")
    report = monitor.fresh()
    for kind in ("owner", "process"):
        (row,) = (row for row in report.all(kind, pod_uid=POD_UID) if "network_rx_bytes_s" in row)
        assert row["container_id"] in ids[1:]
        assert row["network_rx_bytes_total"] == pytest.approx(1_000_000, rel=0.01)
        assert row["network_tx_bytes_total"] == row["network_rx_bytes_total"]
    assert "network_rx_bytes_total" not in report.one("process", pid=on_host.pid)
