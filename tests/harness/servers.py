"""Real servers on loopback, and clients that count what they ask."""

import re
import socket
import subprocess

from harness.support import eventually, free_port, program, write

SERVICE = "server.service"
REQUEST = b"GET / HTTP/1.1\r\nHost: test\r\n\r\n"

# A handler for `start_python` that reads and writes through io_uring alone.
IO_URING_ECHO = """
import struct
parameters = ctypes.create_string_buffer(120)
ring = libc.syscall(425, 1, parameters)
tail, array = (struct.unpack_from("I", parameters, at)[0] for at in (44, 64))
done_head, done = (struct.unpack_from("I", parameters, at)[0] for at in (80, 100))
rings, entries = mmap.mmap(ring, 4096), mmap.mmap(ring, 64, offset=0x10000000)
data = ctypes.create_string_buffer(b"ok")
for turn in range(10**6):
    operation, size = ((27, 1), (26, 2))[turn % 2]
    entry = (operation, link.fileno(), 0, ctypes.addressof(data), size)
    struct.pack_into("BxxxiQQI", entries, 0, *entry)
    struct.pack_into("I", rings, tail, turn + 1)
    libc.syscall(426, ring, 1, 1, 1, 0, 0)
    if struct.unpack_from("i", rings, done + turn % 2 * 16 + 8)[0] <= 0:
        break
    struct.pack_into("I", rings, done_head, turn + 1)
"""


def connect(port, host="127.0.0.1"):
    link = socket.create_connection((host, port), timeout=20)
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return link


def is_listening(port):
    try:
        connect(port).close()
    except OSError:
        return False
    return True


def start_nginx(processes, folder, cgroup, workers=1, listen="", http=""):
    """Serves a small page at /, and gives its port."""
    port = free_port()
    write(folder / "www/index.html", "hello\n" * 200)
    paths = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    config = write(
        folder / f"nginx-{port}.conf",
        f"""daemon off; worker_processes {workers}; pid {folder}/nginx-{port}.pid;
        events {{ worker_connections 1024; }}
        http {{
          access_log off; keepalive_requests 1000000; {http}
          {" ".join(f"{name}_temp_path {folder}/{name};" for name in paths)}
          server {{ listen 127.0.0.1:{port} {listen}; root {folder}/www; }}
        }}""",
    )
    processes.start(program("nginx"), "-e", folder / "nginx.log", "-c", config, cgroup=cgroup)
    eventually(lambda: is_listening(port))
    return port


def run_wrk(port, seconds, connections=8, scheme="http"):
    """The number of requests that were answered."""
    command = [program("wrk"), "-t1", f"-c{connections}", f"-d{seconds}s"]
    text = subprocess.check_output([*command, f"{scheme}://127.0.0.1:{port}/"], text=True)
    return int(re.search(r"(\d+) requests in", text)[1])


def start_python(processes, cgroup, handler, host="127.0.0.1", protocol=0, backlog=128):
    """Runs the code in `handler` on each connection, `link`, in a thread. Gives it and its port."""
    server = processes.puppet(cgroup=cgroup)
    body = "\n    ".join(handler.strip().splitlines())
    server.run(f"""
def handle(link):
    {body}
def accept():
    while True:
        threading.Thread(target=handle, args=(listener.accept()[0],)).start()
family = socket.AF_INET6 if ":" in {host!r} else socket.AF_INET
listener = socket.socket(family, socket.SOCK_STREAM, {protocol})
listener.bind(({host!r}, 0))
listener.listen({backlog})
threading.Thread(target=accept).start()
""")
    return server, server.run("listener.getsockname()[1]")


def ask(link, reply_size=2, request=b"?"):
    link.sendall(request)
    reply = b""
    while len(reply) < reply_size:
        reply += (more := link.recv(65536))
        assert more
    return reply
