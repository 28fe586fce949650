"""What only a guest has: real DRM nodes, and a host that is pure cgroup v2."""

from harness.processes import release

SERVICE = "job.service"


def test_holders_of_real_drm_nodes(gputally, processes):
    job = processes.puppet()
    monitor = gputally.json("--runqueue-histogram")
    for node in ("renderD128", "card0", "renderD129"):
        job.run(f"ioctls({job.open('/dev/dri/' + node)}, 10)")
    report = monitor.fresh()
    assert report.one("process", pid=job.pid)["ioctls_total"] == 30
    assert report.one("process", pid=job.pid)["rss_bytes"] > 1 << 20
    held = {row["gpu"]: row["activity"] for row in report.all("process_gpu", pid=job.pid)}
    assert held == {"vgem": "unknown", "0000:00:01.0": "unknown"}
    assert "Virtio" in report.one("device", gpu="0000:00:01.0")["model"]
    assert "reason" not in report.one("source", source="bpf")


def test_a_quota_on_the_parent(gputally, processes, cgroup, workload):
    cgroup.limit_cpu(0.1)
    spinner = processes.start(workload, "spin", 1, cgroup=cgroup.child(SERVICE))
    monitor = gputally.json("--watch-cgroups", cgroup.name, interval=1)
    release(spinner)
    row = monitor.row_when("owner", lambda row: row["cpu_pressured"] == 1, owner=SERVICE)
    assert row["cpu_throttled_fraction"] > 0.2
    assert row["cpu_pressure_avg10"] > 0
