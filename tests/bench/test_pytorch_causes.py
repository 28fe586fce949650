"""What gputally says of real PyTorch in each kind of stall. The GPU's figures are scripted."""

import collections
import os
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

from harness.nvml import GIB
from harness.slow_fuse import slow_fuse
from harness.support import require

PYTHON = Path(__file__).parents[2] / ".tools/pytorch-cpu/bin/python"
REPORTS = 20
PROGRAM = """
import http.server, os, socket, sys, threading, time, torch
case, argument = sys.argv[1:]
torch.set_num_threads(1)
def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass
class Data(torch.utils.data.IterableDataset):
    def __iter__(self):
        file = open(argument, "rb") if case == "disk" else None
        while True:
            if case in ("worker", "quota"): burn(0.1)
            if case == "disk": file.read(1 << 17)
            if case == "socket": (pair := socket.socketpair())[0].recv(1)
            yield torch.rand(64)
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        model(torch.rand(64))
        self.send_response(204)
        self.end_headers()
model = torch.nn.Linear(64, 64)
if case == "server":
    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever).start()
    print(server.server_port, flush=True)
    burn(1e6)
if case == "rank":
    place = {"rank": int(os.environ["RANK"]), "world_size": 2}
    torch.distributed.init_process_group("gloo", f"file://{argument}", **place)
print(flush=True)
for batch in torch.utils.data.DataLoader(Data(), num_workers=0 if case == "rank" else 1):
    model(batch).sum().backward()
    if case == "rank": torch.distributed.all_reduce(batch)
    if case == "thread": burn(0.1)
    if case == "deadlock": threading.Event().wait()
    if case == "checkpoint": torch.save(torch.zeros(1 << 22), argument), os.sync()
    if case in ("healthy", "rank"): time.sleep(0.02)
"""


def test_confusion_matrix(gputally, nvml, processes, cgroup, folder):
    require(PYTHON.exists(), "PyTorch in .tools")
    cgroup.favour()
    monitor = gputally.json("--spinning-seconds", 2, interval=0.5, env=nvml.environment())
    jobs = {}
    lines = []

    def launch(name, case, argument="-", **variables):
        environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"} | variables
        service = cgroup.child(name + ".service")
        command = (PYTHON, "-c", PROGRAM, case, argument)
        jobs[name] = processes.start(
            *command, cgroup=service, env=environment, stderr=subprocess.DEVNULL
        )
        return jobs[name]

    def load(percent, watts=200, memory=30):
        """Sets what the GPU does, for each job alike."""
        use = [{"pid": job.pid, "sm": percent, "memory": memory} for job in jobs.values()]
        compute = [[job.pid, GIB] for job in jobs.values()]
        nvml.set_gpu(0, compute=compute, use=use, milliwatts=watts * 1000, limit=700_000)

    def tally(title, right, name="job", skipped=3):
        monitor.fresh()
        reports = [monitor.next() for _ in range(skipped + REPORTS)][skipped:]
        rows = [report.one("owner", owner=name + ".service") for report in reports]
        words = collections.Counter(row["limited_by"] for row in rows)
        lines.append((title, right, words))

    def clear():
        nvml.set_gpu(0, compute=[], use=[])
        while jobs:
            processes.end(jobs.popitem()[1])

    def alone(title, right, case, argument="-", percent=10, name=None, **gpu):
        name = name or f"case{len(lines)}"
        launch(name, case, argument).stdout.readline()
        load(percent, **gpu)
        tally(title, right, name)
        clear()

    cgroup.child("limited.service").limit_cpu(0.4)
    alone("A CPU quota", "cpu_quota", "quota", name="limited")
    alone("One loader worker, pegged", "workers", "worker")
    alone("The Python thread, pegged", "one_thread", "thread")
    with slow_fuse(processes, folder) as data:
        alone("A loader on slow storage (FUSE)", "storage", "disk", data)
    alone("A loader that waits on a socket", "waiting", "socket", percent=0, memory=0)
    alone("A deadlock", "waiting", "deadlock", percent=0, memory=0)
    alone("A healthy loop", "none", "healthy", percent=95, watts=650)
    alone("Compute-bound at 120 W of 700", "none", "healthy", percent=100, watts=120, memory=2)

    launch("saver", "checkpoint", folder / "checkpoint").stdout.readline()
    load(100, 650)
    time.sleep(2)
    load(100, 120, memory=0)
    tally("A checkpoint being written, at 120 W", "none", "saver")
    clear()

    ranks = [
        launch(f"rank{n}", "rank", folder / "store", RANK=str(n), WORLD_SIZE="2") for n in (0, 1)
    ]
    for rank in ranks:
        rank.stdout.readline()
    both = jobs.copy()
    del jobs["rank1"]
    nvml.set_gpu(1, compute=[[ranks[1].pid, GIB]])
    load(100, 650)
    time.sleep(2)
    os.kill(ranks[1].pid, signal.SIGSTOP)
    load(100, 120, memory=0)
    tally("A gloo rank that is stopped", "stopped", "rank1")
    tally("Its peer, hung at 120 W after 650 W", "spinning", "rank0")
    jobs |= both
    nvml.set_gpu(1, compute=[])
    clear()

    for number in range(4):
        launch(f"sharer{number}", "healthy")
    for job in jobs.values():
        job.stdout.readline()
    load(23, 650)
    tally("One of four sharers of a busy GPU", "none", "sharer0")
    clear()

    port = int(launch("server", "server").stdout.readline())
    load(80, 500)
    monitor.row_when("owner", lambda row: "accept_queue" in row, owner="server.service")
    asking = threading.Event()

    def ask():
        while not asking.wait(0.05):
            with socket.create_connection(("127.0.0.1", port)) as link:
                link.send(b"GET / HTTP/1.0\r\n\r\n")
                link.recv(999)

    threading.Thread(target=ask).start()
    tally("A server under load", "none", "server")
    asking.set()
    load(0, 90, memory=0)
    tally("An idle server that spins a core", "no_requests", "server")

    print(f"\n| Workload | Right | Said in {REPORTS} reports |\n|---|---|---|")
    for title, right, words in lines:
        said = ", ".join(f"`{word}` {count}" for word, count in words.most_common())
        print(f"| {title} | `{right}` | {said} |")
    assert all(right == "spinning" or "spinning" not in words for _, right, words in lines)
