"""How well the request signals follow a load, and what they make of the cases they cannot see."""

import statistics
import subprocess
import time

import pytest

from harness.servers import (
    IO_URING_ECHO,
    REQUEST,
    SERVICE,
    ask,
    connect,
    run_wrk,
    start_nginx,
    start_python,
)
from harness.support import program


@pytest.fixture
def service(cgroup):
    return cgroup.child(SERVICE)


@pytest.fixture
def poll(gputally, cgroup):
    monitor = gputally.telegraf("--watch-cgroups", cgroup.name)
    monitor.tick()
    return lambda: monitor.tick().one("owner", owner=SERVICE)


def test_correlation_with_a_ramp(poll, processes, service):
    # Replies of 1 to 5 writes, a mix that shifts from step to step as real traffic's does.
    handler = """
link.setsockopt(6, 1, 1)
while size := link.recv(1):
    [link.send(b"x") for _ in range(size[0])]
"""
    _, port = start_python(processes, service, handler)
    steps = []
    with connect(port) as link:
        for step in range(12):
            rate, writes = 100 * (step + 1), (2, 1, 3, 2, 5, 1)[step % 6]
            poll()
            start = time.monotonic()
            for sent in range(rate * 2):
                time.sleep(max(0, start + sent / rate - time.monotonic()))
                ask(link, writes, bytes([writes]))
            offered = rate * 2 / (time.monotonic() - start)
            row = poll()
            steps.append((offered, row["requests_s"], row["request_rate_estimate"]))
    print("\ngenerator  requests_s  request_rate_estimate")
    for step in steps:
        print("{:9.1f}  {:10.1f}  {:21.1f}".format(*step))
    offered, counted, estimated = zip(*steps, strict=True)
    print(f"correlation: requests_s {statistics.correlation(offered, counted):.5f}", end=", ")
    print(f"request_rate_estimate {statistics.correlation(offered, estimated):.5f}")
    assert statistics.correlation(offered, counted) >= 0.99


def test_what_is_not_seen(poll, processes, folder, service):
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test".split()
    subprocess.run(
        [program("openssl"), *make, "-keyout", key, "-out", certificate],
        check=True,
        capture_output=True,
    )
    tls = f"ssl_certificate {certificate}; ssl_certificate_key {key};"

    def nginx(listen="", http=""):
        return start_nginx(processes, folder, service, listen=listen, http=http)

    def h2load(port, streams):
        url = f"http://127.0.0.1:{port}/"
        subprocess.run(
            [program("h2load"), "-n5000", f"-m{streams}", url], check=True, capture_output=True
        )
        return 5000

    def pipelined(port):
        with connect(port) as link:
            for _ in range(100):
                link.sendall(REQUEST * 10)
                replies = b""
                while replies.count(b"hello\n") < 10 * 200:
                    replies += link.recv(65536)
        return 1000

    def in_turn(port):
        with connect(port) as link:
            return len([ask(link) for _ in range(1000)])

    def over_tls(port):
        return run_wrk(port, 2, 1, "https")

    once = "keepalive_timeout 0; ssl_session_cache off; ssl_session_tickets off;"
    cases = {
        "HTTP/2, one stream at a time": (nginx("http2"), lambda port: h2load(port, 1)),
        "HTTP/2, ten streams at once": (nginx("http2"), lambda port: h2load(port, 10)),
        "HTTP/1.1, ten pipelined": (nginx(), pipelined),
        "TLS, kept alive": (nginx("ssl", tls), over_tls),
        "TLS 1.2, one request a connection": (
            nginx("ssl", f"{tls}{once} ssl_protocols TLSv1.2;"),
            over_tls,
        ),
        "TLS 1.3, one request a connection": (
            nginx("ssl", f"{tls}{once} ssl_protocols TLSv1.3;"),
            over_tls,
        ),
        "io_uring": (start_python(processes, service, IO_URING_ECHO)[1], in_turn),
    }
    print("\ncounted for each request made")
    for name, (port, load) in cases.items():
        before = poll()["requests_total"]
        made = load(port)
        print(f"{(poll()['requests_total'] - before) / made:5.2f}  {name}")
        assert made > 100


def test_a_queue_inside_the_application(poll, processes, service):
    server, port = start_python(
        processes, service, "with turn: link.recv(9); time.sleep(0.1); link.send(b'ok')"
    )
    server.run("turn = threading.Lock()")
    links = [connect(port) for _ in range(20)]
    start = time.monotonic()
    for link in links:
        link.send(b"?")
    time.sleep(0.25)
    during = poll()
    waits = []
    for link in links:
        with link:
            assert link.recv(9) == b"ok"
            waits.append(time.monotonic() - start)
    after = poll()
    print(f"\n20 accepted and not yet read: {during['inflight_requests']} in flight", end=", ")
    print(
        f"{during['accept_queue']} queued; mean wait {after['request_seconds_total'] / 20:.2f} s",
        end="",
    )
    print(f" against the clients' {statistics.mean(waits):.2f} s")
