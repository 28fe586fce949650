"""Requests, waits and queues of real servers."""

import contextlib
import os
import resource
import signal
import socket
import statistics
import subprocess
import time
from pathlib import Path

import pytest

from harness.servers import IO_URING_ECHO, SERVICE, ask, connect, run_wrk, start_nginx, start_python
from harness.support import GPU, MODES, attached_programs, eventually, program

pytestmark = pytest.mark.long

ECHO = "while link.recv(100): link.send(b'ok')"
FIELDS = {"requests_total", "requests_s", "request_seconds_total", "inflight_requests"}
QUEUE = {"accept_queue", "accept_queue_limit"}


@pytest.fixture
def service(cgroup):
    return cgroup.child(SERVICE)


@pytest.fixture
def watch(gputally, cgroup):
    return lambda *arguments, **options: gputally.json(
        "--watch-cgroups", cgroup.name, *arguments, **options
    )


@pytest.fixture
def links():
    """Opens connections that are closed after the test."""
    with contextlib.ExitStack() as stack:
        yield lambda port, count=1, **more: [
            stack.enter_context(connect(port, **more)) for _ in range(count)
        ]


def owner(monitor):
    return monitor.fresh().one("owner", owner=SERVICE)


@pytest.mark.parametrize(
    ("workers", "http"),
    [
        (1, ""),
        (4, ""),
        (1, "keepalive_timeout 0;"),
        (4, "keepalive_timeout 0; sendfile on;"),
        (2, "sendfile on;"),
    ],
)
def test_nginx_under_wrk(watch, processes, folder, service, workers, http):
    port = start_nginx(processes, folder, service, workers, "backlog=300", http)
    monitor = watch()
    answered = run_wrk(port, 1)
    time.sleep(0.1)
    row = owner(monitor)
    print(f"wrk {answered}, gputally {row['requests_total']}")
    assert row["requests_total"] == pytest.approx(answered, rel=0.02)
    assert (row["inflight_requests"], row["accept_queue"], row["accept_queue_limit"]) == (0, 0, 300)
    assert monitor.history[-1].one("source", source="bpf")["dropped_total"] == 0


def test_pythons_http_server_and_the_estimate(watch, processes, folder, service):
    server = processes.puppet(cgroup=service, cwd=folder, stderr=subprocess.DEVNULL)
    monitor = watch("--sends-per-request", 2, "--bpf", "trace")
    server.run("""
import http.server
web = http.server.ThreadingHTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=web.serve_forever).start()
""")
    assert "request_rate_estimate" not in owner(monitor)
    answered = run_wrk(server.run("web.server_port"), 2, connections=2)
    time.sleep(0.1)
    assert owner(monitor)["requests_total"] == pytest.approx(answered, rel=0.02)
    # It sends the header and the body apart.
    rows = [report.find("owner", owner=SERVICE) for report in monitor.history]
    estimated = sum(row.get("request_rate_estimate", 0) for row in rows)
    assert estimated == pytest.approx(sum(row.get("requests_s", 0) for row in rows), rel=0.02)


HANDLERS = {
    "read and write": "while os.read(link.fileno(), 100): os.write(link.fileno(), b'ok')",
    "vectors": "fd = link.fileno()\nwhile os.readv(fd, [bytearray(9)]): os.writev(fd, [b'ok'])",
    "messages": "while link.recvmsg(100)[0]: link.sendmsg([b'ok'])",
    "sendfile": """
file = open(sys.executable)
while link.recv(9):
    os.sendfile(link.fileno(), file.fileno(), 0, 2)
""",
    "splice": """
out, back = os.pipe()
while os.splice(link.fileno(), back, 9):
    os.write(back, b'!')
    os.splice(out, link.fileno(), 2)
""",
    "streamed": "link.setsockopt(6, 1, 1)\nwhile link.recv(9): link.send(b'o'), link.send(b'k')",
    "peeked": "while link.recv(9, socket.MSG_PEEK): link.recv(1); link.send(b'ok')",
    "io_uring": IO_URING_ECHO,
}


@pytest.mark.parametrize(
    ("handler", "host", "protocol"),
    [(name, "127.0.0.1", 0) for name in HANDLERS]
    + [("messages", "::1", 0), ("messages", "127.0.0.1", 262)],
)
def test_each_call_on_a_connection_from_before_the_start(
    watch, processes, service, links, handler, host, protocol
):
    try:
        with socket.socket(
            socket.AF_INET6 if ":" in host else socket.AF_INET, proto=protocol
        ) as probe:
            probe.bind((host, 0))
    except OSError as error:
        pytest.skip(f"this kernel lacks IPv6 or MPTCP: {error}")
    _, port = start_python(processes, service, HANDLERS[handler], host, protocol)
    (link,) = links(port, host=host)
    ask(link)
    monitor = watch()
    for _ in range(50):
        ask(link)
    row = owner(monitor)
    assert (row["requests_total"], row["accept_queue_limit"]) == (50, 128)


def test_with_no_backlog_requests_are_unknown_and_not_0(watch, processes, service, links):
    _, port = start_python(processes, service, ECHO, backlog=0)
    monitor = watch()
    ask(links(port)[0])
    assert (FIELDS | QUEUE) & owner(monitor).keys() == QUEUE


def test_connections_that_it_opened_and_other_sockets_never_count(
    watch, processes, cgroup, service
):
    _, upstream = start_python(processes, None, ECHO)
    proxy, _ = start_python(processes, service, ECHO)
    client = processes.puppet(cgroup=cgroup.child("client.service"))
    monitor = watch()
    for asker in (proxy, client):
        asker.run(f"""
link = socket.create_connection(("127.0.0.1", {upstream}))
near, far = socket.socketpair()
for _ in range(20):
    link.send(b"?"), link.recv(9)
    near.send(b"?"), far.recv(9), far.send(b"ok"), near.recv(9)
""")
    report = monitor.fresh()
    row = report.one("owner", owner=SERVICE)
    assert (row["requests_total"], row["inflight_requests"]) == (0, 0)
    assert not (FIELDS | QUEUE) & report.one("owner", owner="client.service").keys()


def test_a_worker_that_is_passed_a_connection(watch, processes, service, links):
    ours, theirs = socket.socketpair()
    with ours, theirs, socket.create_server(("127.0.0.1", 0)) as listener:
        processes.puppet(cgroup=service, pass_fds=[listener.fileno()])
        worker = processes.puppet(cgroup=service, pass_fds=[theirs.fileno()])
        monitor = watch()
        (link,) = links(listener.getsockname()[1])
        with listener.accept()[0] as accepted:
            socket.send_fds(ours, [b"x"], [accepted.fileno()])
        worker.run(f"fd = socket.recv_fds(socket.socket(fileno={theirs.fileno()}), 1, 1)[1][0]")
    worker.send("while os.read(fd, 9): os.write(fd, b'ok')")
    for _ in range(10):
        ask(link)
    assert owner(monitor)["requests_total"] == 10


@pytest.mark.parametrize("listens_first", [True, False])
def test_a_connection_that_really_is_multipath(watch, processes, service, listens_first):
    try:
        link = socket.socket(proto=socket.IPPROTO_MPTCP)
    except OSError as error:
        pytest.skip(f"this kernel lacks MPTCP: {error}")
    start_python(processes, service, ECHO)
    monitor = None if listens_first else watch()
    _, port = start_python(processes, service, ECHO, protocol=socket.IPPROTO_MPTCP)
    monitor = monitor or watch()
    eventually(lambda: "gt_mptcp_read" in attached_programs(monitor.process.pid))
    with link:
        link.connect(("127.0.0.1", port))
        for _ in range(30):
            ask(link)
    assert owner(monitor)["requests_total"] == 30


def test_the_hooks_are_attached_only_while_a_covered_process_listens(
    gputally, processes, cgroup, service, links
):
    def is_attached():
        return "gt_tcp_read" in attached_programs(monitor.process.pid)

    start_python(processes, None, ECHO)
    processes.puppet(cgroup=service)
    monitor = gputally.telegraf("--watch-cgroups", cgroup.name, "--interval", 60)
    monitor.tick()
    assert not is_attached()
    server, port = start_python(processes, service, ECHO)
    eventually(is_attached)
    for link in links(port, 5):
        ask(link)
    assert monitor.tick().one("owner", owner=SERVICE)["requests_total"] == 5
    assert "gt_mptcp_read" not in attached_programs(monitor.process.pid)
    processes.end(server.process)
    eventually(lambda: monitor.tick() and not is_attached())


FRONT_DOOR = """
while link.recv(9):
    for _ in range(3):
        inner = pool if pool else socket.create_connection(runner)
        inner.send(b"?"), inner.recv(9)
    time.sleep(0.05)
    link.send(b"ok")
"""
# A holder that answers at once, as the child of a front door.
RUNNER = f"""
import os, socket, threading
gpu = open({GPU!r})
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
def handle(link):
    {ECHO}
while True:
    threading.Thread(target=handle, args=(listener.accept()[0],)).start()
"""


@pytest.mark.parametrize("keeps_connection", [True, False])
@pytest.mark.parametrize("place", ["service", "terminal"])
def test_a_server_in_two_hops_is_counted_at_its_front_door(
    gputally, processes, cgroup, links, place, keeps_connection
):
    home = cgroup.child(SERVICE) if place == "service" else cgroup
    front, port = start_python(processes, home, FRONT_DOOR)
    front.rename("ollama")
    script = f"open('/proc/self/comm', 'w').write('ollama')\n{RUNNER}"
    front.run(f"""
import subprocess
child = subprocess.Popen([sys.executable, "-Sc", {script!r}], stdout=subprocess.PIPE)
runner = ("127.0.0.1", int(child.stdout.readline()))
pool = {keeps_connection} and socket.create_connection(runner)
""")
    monitor = gputally.json("--device", GPU)
    name = SERVICE if place == "service" else "root/ollama"
    monitor.row_when("owner", lambda row: row["processes"] == 2, owner=name)
    (link,) = links(port)
    for _ in range(17):
        ask(link)
    row = monitor.fresh().one("owner", owner=name)
    assert (row["requests_total"], row["inflight_requests"]) == (17, 0)
    assert row["request_seconds_total"] >= 17 * 0.05


@pytest.mark.parametrize("place", ["another service", "another program"])
def test_a_covered_neighbours_requests_count(watch, processes, cgroup, service, place):
    homes = (
        (service, cgroup.child("client.service")) if place == "another service" else [cgroup] * 2
    )
    server, port = start_python(processes, homes[0], ECHO)
    server.rename("server")
    client = processes.puppet(cgroup=homes[1], name="client")
    monitor = watch()
    client.run(f"link = socket.create_connection(('127.0.0.1', {port}))")
    client.run("for _ in range(20): link.send(b'?'), link.recv(9)")
    assert [row.get("requests_total") for row in monitor.fresh().all("owner")].count(20) == 1


def test_twenty_held_requests(watch, processes, service, links):
    _, port = start_python(
        processes, service, "while link.recv(9): time.sleep(1.5); link.send(b'ok')"
    )
    monitor = watch()
    held = links(port, 20)
    for link in held:
        link.send(b"?")
    monitor.row_when("owner", lambda row: row["inflight_requests"] == 20, owner=SERVICE)
    assert [link.recv(9) for link in held] == [b"ok"] * 20
    row = owner(monitor)
    assert (row["inflight_requests"], row["requests_total"]) == (0, 20)
    print(f"mean wait {row['request_seconds_total'] / 20:.4f} s")
    assert row["request_seconds_total"] / 20 == pytest.approx(1.5, rel=0.05)


@pytest.mark.parametrize("ending", ["close", "dup2", "exit"])
def test_a_request_that_is_never_answered_leaves_nothing(watch, processes, service, links, ending):
    start_python(processes, service, ECHO)
    server, port = start_python(processes, service, "global kept\nkept = link\nlink.recv(9)")
    monitor = watch()
    links(port)[0].send(b"?")
    monitor.row_when("owner", lambda row: row["inflight_requests"] == 1, owner=SERVICE)
    server.send(
        {"close": "kept.close()", "dup2": "os.dup2(0, kept.fileno())", "exit": "os._exit(0)"}[
            ending
        ]
    )
    row = monitor.row_when("owner", lambda row: row["inflight_requests"] == 0, owner=SERVICE)
    assert row["requests_total"] == 0


def test_17500_requests_in_flight(watch, processes, service):
    each = 3500
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < each + 100:
        pytest.skip("too few descriptors are allowed")
    monitor = watch(interval=1)
    unlimited = f"import resource; resource.setrlimit(7, ({each + 100}, {each + 100}))"
    pairs = [(processes.puppet(cgroup=service), processes.puppet()) for _ in range(5)]
    for server, client in pairs:
        server.run(f"{unlimited}; listener = socket.create_server(('127.0.0.1', 0), backlog=1000)")
        address = server.run("listener.getsockname()")
        server.send(f"len(kept := [listener.accept()[0] for _ in range({each})])")
        client.run(unlimited)
        client.run(f"kept = [socket.create_connection({address}) for _ in range({each})]")
        assert server.process.stdout.readline() == f"{each}\n"
        client.run("len([link.send(b'?') for link in kept])")
        server.run("len([link.recv(9) for link in kept])")
    report = monitor.fresh()
    assert report.one("owner", owner=SERVICE)["inflight_requests"] == 5 * each
    assert report.one("source", source="bpf")["dropped_total"] == 0
    for server, _ in pairs:
        server.run("len([link.close() for link in kept])")
    assert owner(monitor)["inflight_requests"] == 0


@pytest.mark.parametrize("mode", MODES)
def test_a_stopped_server_has_its_clients_in_the_queue_once(
    watch, processes, folder, service, links, mode
):
    monitor = watch("--bpf", mode)
    port = start_nginx(processes, folder, service, workers=4, listen="backlog=300")
    monitor.row_when("owner", lambda row: row["processes"] == 5, owner=SERVICE)
    os.killpg(processes.started[-1].pid, signal.SIGSTOP)
    members = (service.directories["v2"] / "cgroup.procs").read_text().split()
    eventually(lambda: all(") T " in Path(f"/proc/{pid}/stat").read_text() for pid in members))
    links(port, 17)
    row = owner(monitor)
    assert (row["accept_queue"], row["accept_queue_limit"]) == (17, 300)
    assert (row.keys() >= FIELDS) if mode == "trace" else not FIELDS & row.keys()


@pytest.mark.parametrize("mode", MODES)
def test_the_queue_of_a_listener_in_another_namespace(watch, processes, service, mode):
    server = processes.puppet(prefix=["unshare", "--net"], cgroup=service)
    monitor = watch("--bpf", mode)
    server.run(f"os.system('{program('ip')} link set lo up')")
    server.run("listener = socket.create_server(('127.0.0.1', 0), backlog=50)")
    server.run("waiting = [socket.create_connection(listener.getsockname()) for _ in range(9)]")
    row = owner(monitor)
    assert (row["accept_queue"], row.get("accept_queue_limit")) == (
        9,
        None if mode == "off" else 50,
    )
    server.run("listener.close()")
    assert not (FIELDS | QUEUE) & owner(monitor).keys()


def test_the_option_turns_it_off(watch, processes, service, links):
    _, port = start_python(processes, service, ECHO)
    monitor = watch("--requests", "off")
    ask(links(port)[0])
    row = owner(monitor)
    assert not (FIELDS | QUEUE) & row.keys()
    assert "request_rate_estimate" in row


def test_a_starved_server(watch, processes, service):
    server = processes.puppet(cgroup=service)
    server.run("listener = socket.create_server(('127.0.0.1', 0), backlog=2000)")
    address = server.run("listener.getsockname()")
    server.send("""
while True:
    with listener.accept()[0] as link:
        link.recv(9)
        end = time.thread_time() + 0.002
        while time.thread_time() < end:
            pass
        link.send(b"ok")
""")
    offered = 100
    processes.puppet().send(f"""
start = time.monotonic()
for sent in range({offered} * 15):
    time.sleep(max(0, start + sent / {offered} - time.monotonic()))
    with socket.create_connection({address}) as link:
        link.send(b"?")
""")
    monitor = watch(interval=1)
    healthy = monitor.next().one("owner", owner=SERVICE)
    assert healthy["requests_s"] == pytest.approx(offered, rel=0.1)
    assert (healthy["accept_queue"] < 10, healthy["cpu_pressured"]) == (True, 0)

    service.limit_cpu(0.08)
    rows = [monitor.next().one("owner", owner=SERVICE) for _ in range(4)]
    for field in ("requests_s", "accept_queue", "runqueue_s", "cpu_pressured"):
        print(field, [round(row[field], 2) for row in [healthy, *rows]])
    assert rows[0]["accept_queue"] > 25
    assert rows[0]["runqueue_s"] > healthy["runqueue_s"] + 0.3
    assert [row["cpu_pressured"] for row in rows] == [0, 1, 1, 1]
    capacity = statistics.mean(row["requests_s"] for row in rows[1:])
    assert capacity < offered / 2
    assert [row["requests_s"] for row in rows[1:]] == pytest.approx([capacity] * 3, rel=0.25)
    assert rows[3]["accept_queue"] > rows[0]["accept_queue"] + 100
