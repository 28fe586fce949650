"""The eBPF programs on this kernel, described to libbpf with other kernels' differences."""

import struct
import sys
from pathlib import Path

from harness.servers import SERVICE, ask, connect, start_python
from harness.support import GPU, attached_programs, described_by

STRUCT = 4
# The bytes that follow a type's own twelve, by its kind: so many, and so many for each member.
TRAILERS = {1: (4, 0), 3: (12, 0), 4: (0, 12), 5: (0, 12), 6: (0, 8), 13: (0, 8), 14: (4, 0)}
TRAILERS |= {15: (0, 12), 17: (4, 0), 19: (0, 12)}
RENAMED = {
    ("task_struct", "start_boottime"): "real_start_time",
    ("task_struct", "self_exec_id"): "rh_reserved_self_exec_id",
}
BIT_FIELDS = {("sock", "sk_protocol"): 8, ("sock", "sk_type"): 15}


def btf_like_rhel_8():
    """This kernel's BTF with some members renamed, and others narrowed where they lie. The format
    is in the kernel's Documentation/bpf/btf.rst."""
    btf = bytearray(Path("/sys/kernel/btf/vmlinux").read_bytes())
    header, types, types_size, strings = struct.unpack_from("4I", btf, 4)
    strings += header

    def text(offset):
        return btf[strings + offset : btf.index(0, strings + offset)].decode()

    changed = set()
    place = header + types
    while place < header + types + types_size:
        name, info = struct.unpack_from("2I", btf, place)
        kind, count = info >> 24 & 31, info & 0xFFFF
        for member in range(place + 12, place + 12 + 12 * count, 12) if kind == STRUCT else ():
            key = (text(name), text(struct.unpack_from("I", btf, member)[0]))
            if key in RENAMED:
                struct.pack_into("I", btf, member, len(btf) - strings)
                btf += RENAMED[key].encode() + b"\0"
                changed.add(key)
            if key in BIT_FIELDS and info >> 31:
                btf[member + 11] = BIT_FIELDS[key]
                changed.add(key)
        fixed, each = TRAILERS.get(kind, (0, 0))
        place += 12 + fixed + each * count
    assert changed == RENAMED.keys() | BIT_FIELDS.keys()
    struct.pack_into("I", btf, 20, len(btf) - strings)
    return bytes(btf)


def test_requests_without_the_socket_tracepoints(gputally, processes, cgroup, folder):
    btf = Path("/sys/kernel/btf/vmlinux").read_bytes()
    prefix = described_by(btf.replace(b"_trace_sock_send_", b"_trace_sock_none_"), folder)
    handler = (
        "while (request := link.recv(9)) == b'?': link.send(b'ok')\nlink.recv(9), link.close()"
    )
    _, port = start_python(processes, cgroup.child(SERVICE), handler)
    monitor = gputally.json("--watch-cgroups", cgroup.name, prefix=prefix)
    assert "gt_sock_write" not in attached_programs(monitor.process.pid)
    with connect(port) as link:
        for _ in range(12):
            ask(link)
        link.send(b"wait")
        monitor.row_when("owner", lambda row: row["inflight_requests"] == 1, owner=SERVICE)
    row = monitor.row_when("owner", lambda row: row["inflight_requests"] == 0, owner=SERVICE)
    assert row["requests_total"] == 12


def test_the_fields_that_rhel_8_has_moved(gputally, processes, folder):
    job = processes.puppet()
    fd = job.open(GPU)
    job.run("server = socket.create_server(('127.0.0.1', 0), backlog=7)")
    job.rename("moved")
    monitor = gputally.json("--device", GPU, prefix=described_by(btf_like_rhel_8(), folder))
    job.run(f"ioctls({fd}, 5)")
    report = monitor.fresh()
    assert report.one("source", source="bpf")["status"] == "ok", monitor.log()
    assert report.one("process", pid=job.pid)["ioctls_total"] == 5
    monitor.row_when("owner", lambda row: row.get("accept_queue_limit") == 7, owner="root/moved")

    assert report.one("process", pid=job.pid)["exe"] == str(Path(sys.executable).resolve())
    job.send(f"os.set_inheritable({fd}, True); os.execvp('sleep', ['sleep', '60'])")
    monitor.row_when("process", lambda row: row.get("exe", "").endswith("/sleep"), pid=job.pid)
