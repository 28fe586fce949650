"""A PID namespace that holds a crowd of processes, and the collectors that are timed on it."""

import os
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from harness.agents import fetch
from harness.nvml import GIB, uuid
from harness.schedulers import Kubelet
from harness.support import descriptor_notes, eventually, free_port, program, write

MIB = 1 << 20
WARM_UP = 3


def cpu_seconds(pid):
    """Of the whole process, exited threads included."""
    return time.clock_gettime((~pid << 3) | 2)


def kernel_seconds(pid):
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[12]
    return int(ticks) / os.sysconf("SC_CLK_TCK")


def status_mib(pid, key):
    return int(re.search(rf"{key}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def child_of(process):
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    return int(eventually(children.read_text).split()[0])


@dataclass
class Cost:
    ms: float  # CPU for each poll.
    rss: float
    peak: float
    maps: float = 0
    kernel_ms: float = 0
    child_rss: float = 0
    start: float = 0  # CPU seconds up to the first report.


def _children(pid):
    return [
        n for one in Path(f"/proc/{pid}/task").glob("*/children") for n in one.read_text().split()
    ]


def _rss_without_nvml(pid):
    """In MiB. Libraries that the parent has too are counted there."""
    smaps = Path(f"/proc/{pid}/smaps").read_text()
    mappings = re.findall(r"^[0-9a-f]+-(.*)\n(?:.*\n)*?Rss:\s+(\d+)", smaps, re.MULTILINE)
    return sum(int(kib) for name, kib in mappings if ".so" not in name) / 1024


def _cost(pid, cpu_before, polls):
    ms = (cpu_seconds(pid) - cpu_before) / polls * 1000
    return Cost(ms, status_mib(pid, "VmRSS"), status_mib(pid, "VmHWM"))


def _read_past(process, mark):
    assert any(mark in line for line in process.stdout), f"it ended before {mark}"


class Arena:
    def __init__(self, build, gputally, folder, seconds):
        self.crowd_program = build / "tests/crowd"
        self.launcher = gputally
        self.processes = gputally.processes
        self.folder = folder
        self.seconds = seconds
        # Its first process reaps nothing and does nothing.
        init = child_of(self.processes.start("unshare", "-pf", "--mount-proc", "sleep", "inf"))
        eventually(lambda: Path(f"/proc/{init}/comm").read_text() == "sleep\n")
        self.enter = ["nsenter", "-t", init, "-p", "-m"]

    def start(self, *command, cgroup=None, **options):
        """The cgroup is entered inside the namespace, so that nsenter itself stays out of it."""
        files = (
            [directory / "cgroup.procs" for directory in cgroup.directories.values()]
            if cgroup
            else []
        )
        script = "".join(f"echo 0 >{file}; " for file in files) + 'exec "$@"'
        return self.processes.start(*self.enter, "sh", "-c", script, "sh", *command, **options)

    def crowd(self, cgroup, processes, threads=1, descriptors=10, mode="sleep", prefix=()):
        command = (*prefix, self.crowd_program, mode, processes, threads, descriptors + 1)
        assert self.start(*command, cgroup=cgroup).stdout.readline() == "ready\n"

    def full_node(self, cgroup, host, nvml, pod_size=50):
        """100 pods. 64 of them share 8 GPUs, which the kubelet has allocated. It
        gives the prefix for a command that is to see the kubelet's files."""
        kubelet = Kubelet(host)
        holders = []
        for pod in range(1, 101):
            container = cgroup.child(kubelet.cgroup(pod, kubelet.start(pod)).lstrip("/"))
            self.crowd(container, pod_size, prefix=["unshare", "--net"])
            holders.append(child_of(self.processes.started[-1]))
        kubelet.checkpoint(
            *((pod + 1, "main", [f"{uuid(pod % 8)}::{pod // 8}"]) for pod in range(64))
        )
        nvml.set_gpu_count(8, milliwatts=300_000)
        for index in range(8):
            pids = holders[index:64:8]
            use = [{"pid": pid, "sm": 10} for pid in pids]
            nvml.set_gpu(index, compute=[[pid, GIB] for pid in pids], use=use)
        return kubelet.prefix()

    def gputally(self, *arguments, check, **outside):
        """As Telegraf runs it. `check` gets every report that was timed. With options for its
        process, it runs outside the arena."""
        monitor = self.launcher.telegraf(*arguments, **(outside or {"prefix": self.enter}))
        pid = monitor.process.pid if outside else child_of(monitor.process)
        monitor.tick()
        start = cpu_seconds(pid)
        for poll in range(WARM_UP + self.seconds):
            if poll == WARM_UP:
                before, kernel_before = cpu_seconds(pid), kernel_seconds(pid)
            time.sleep(1)
            report = monitor.tick()
            monitor.history.clear()
            assert not [row for row in report.all("source") if row["dropped_total"]]
            if poll >= WARM_UP:
                check(report)
        cost = _cost(pid, before, self.seconds)
        notes = "".join(note for note in descriptor_notes(pid) if "map_type" in note)
        cost.maps = sum(map(int, re.findall(r"memlock:\s+(\d+)", notes))) / MIB
        cost.start = start
        cost.kernel_ms = (kernel_seconds(pid) - kernel_before) / self.seconds * 1000
        cost.child_rss = sum(map(_rss_without_nvml, _children(pid)))
        monitor.process.stdin.close()
        assert monitor.process.wait(20) == 0
        return cost

    def peers(self, context_switches=False):
        """All three at once, and with no gputally: its hooks would slow their syscalls."""
        collectd = f"""Interval 1
            BaseDir "{self.folder}"
            LoadPlugin processes
            LoadPlugin csv
            <Plugin csv>
              DataDir "stdout"
            </Plugin>
            <Plugin processes>
              CollectContextSwitch {str(context_switches).lower()}
              ProcessMatch "all" ".*"
            </Plugin>\n"""
        config = write(self.folder / "peer.conf", collectd)
        names = write(
            self.folder / "names.yml", 'process_names: [{name: "{{.Comm}}", cmdline: [".+"]}]'
        )
        port = free_port()
        commands = {
            "apps.plugin": ["/usr/lib/netdata/plugins.d/apps.plugin", 1],
            # It would hold the lines of several polls back.
            "collectd": ["stdbuf", "-oL", program("collectd"), "-f", "-C", config],
            "process-exporter": [
                program("prometheus-process-exporter"),
                f"-config.path={names}",
                f"-web.listen-address=127.0.0.1:{port}",
            ],
        }
        started = {
            name: self.start(*command, stderr=subprocess.DEVNULL)
            for name, command in commands.items()
        }

        def scrape():
            time.sleep(1)
            eventually(lambda: "crowd" in fetch(port, "/metrics")[1], timeout=60)

        polls = {
            "apps.plugin": lambda: _read_past(started["apps.plugin"], "BEGIN netdata.apps_cpu"),
            "collectd": lambda: _read_past(started["collectd"], "/ps_state-running"),
            "process-exporter": scrape,
        }
        with ThreadPoolExecutor(len(polls)) as pool:
            costs = list(pool.map(self._time_peer, map(started.get, polls), polls.values()))
        return dict(zip(polls, costs, strict=True))

    def _time_peer(self, process, await_poll):
        """From the end of one poll to the end of another: a peer that falls behind leaves polls
        out, so the seconds do not tell how many it made."""
        pid = child_of(process)
        warm = time.monotonic() + WARM_UP
        while time.monotonic() < warm:
            await_poll()
        before, began, polls = cpu_seconds(pid), time.monotonic(), 0
        while time.monotonic() < began + self.seconds:
            await_poll()
            polls += 1
        cost = _cost(pid, before, polls)
        self.processes.end(process)
        return cost
