"""Writes the recording of a made-up history of one GPU, for `--replay`."""

import json
import math
from dataclasses import dataclass, field

from harness.nvml import GIB
from harness.support import write

BOOTED_SECONDS = 1000
UNIX_SECONDS = 1_700_000_000


def nanos(seconds):
    return round((BOOTED_SECONDS + seconds) * 10**9)


@dataclass
class Job:
    """One process, which holds the GPU from its start to its end if it has `gib`."""

    name: str
    labels: dict = field(default_factory=dict)
    gib: int = 1
    share: float = 0
    start: float = -60
    end: float = math.inf
    allocated_until: float | None = None

    def owner(self):
        return {"name": self.name, "kind": "job", "claim": self.name} | self.labels

    def work(self, since, now):
        return self.share * max(0, min(now, self.end) - max(since, self.start)) / (now - since)


def snapshot(jobs, now, step, watts):
    processes, clients, allocations = [], [], []
    for pid, job in enumerate(jobs, start=100):
        if job.start > now:
            continue
        if job.allocated_until is not None:
            grant = {"owner": job.owner(), "gpus": [{"gpu": "A"}], "from_ns": nanos(job.start)}
            has_ended = job.allocated_until <= now
            allocations.append(
                grant | ({"until_ns": nanos(job.allocated_until)} if has_ended else {})
            )
        if job.end <= now - step or not job.gib:
            continue
        process = {
            "key": {"pid": pid, "start_ns": nanos(job.start)},
            "identity": {"comm": "python", "user": "user1", "owner": job.owner()},
            "started_at_ns": nanos(job.start),
            "holds_gpu": True,
        }
        if job.end <= now:
            processes.append(process | {"ended": True, "exited_at_ns": nanos(job.end)})
            continue
        processes.append(process)
        engine = {"name": "sm", "type": "sm", "share": job.work(now - step, now), "timely": True}
        client = {"gpu": "A", "id": str(pid), "pid": pid, "measured": True, "engines": [engine]}
        memory = {"memory_dedicated_bytes": job.gib * GIB}
        clients.append(client | {"named": job.share > 0, "memory": memory})
    share = sum(job.work(now - step, now) for job in jobs)
    readings = {
        "up": 1,
        "utilization_percent": round(share * 100_000),
        "memory_activity_percent": 0,
        "power_watts": watts(now) * 10**6,
        "power_limit_watts": 700 * 10**6,
    }
    use = {"from_ns": nanos(now - step), "until_ns": nanos(now), "whole_window": True}
    use |= {"sampled": True, "shares": {"sm": share}}
    device = {"gpu": "A", "vendor": "nvidia", "lists_clients": True, "readings": readings}
    return {
        "time_ns": nanos(now),
        "unix_ms": round((UNIX_SECONDS + now) * 1000),
        "sees_all_holders": True,
        "has_scheduler": bool(allocations),
        "processes": processes,
        "devices": [device | {"use": use}],
        "clients": clients,
        "allocations": allocations,
        "sources": [{"name": "holders", "health": {"status": "ok"}}],
    }


def write_history(path, jobs, seconds, step=5, watts=lambda _: 360):
    """Its first report is at `step`, and `watts` gives the power at each time."""
    lines = [{"format": "gputally recording", "version": 1}]
    lines += [
        {"snapshots": [snapshot(jobs, now, step, watts)]} for now in range(0, seconds + 1, step)
    ]
    return write(path, "".join(json.dumps(line) + "\n" for line in lines))
