"""A FUSE file system with one large file, `data`, whose every read takes a tenth of a second."""

import contextlib
import ctypes
import os
import sys

from harness.support import require

SERVER = """
import os, struct, sys, time
LOOKUP, FORGET, GETATTR, OPEN, READ, INIT, INTERRUPT, BATCH_FORGET = 1, 2, 3, 14, 15, 26, 36, 42
ASYNC_READ, ENOSYS = 1, 38
device = int(sys.argv[1])
def attributes(node):
    mode = 0o40755 if node == 1 else 0o100644
    return struct.pack("6Q10I", node, 1 << 40, 0, 0, 0, 0, 0, 0, 0, mode, 1, 0, 0, 0, 4096, 0)
while request := os.read(device, 1 << 21):
    _, code, unique, node = struct.unpack_from("IIQQ", request)
    replies = {
        INIT: struct.pack("4I2HI", 7, 22, 1 << 17, ASYNC_READ, 16, 12, 4096),
        LOOKUP: struct.pack("4Q2I", 2, 0, 999, 999, 0, 0) + attributes(2),
        GETATTR: struct.pack("Q2I", 999, 0, 0) + attributes(node),
        OPEN: bytes(16),
    }
    if code == READ:
        time.sleep(0.1)
        replies[READ] = bytes(struct.unpack_from("I", request, 56)[0])
    if code not in (FORGET, INTERRUPT, BATCH_FORGET):
        body, error = replies.get(code, b""), 0 if code in replies else -ENOSYS
        os.write(device, struct.pack("IiQ", 16 + len(body), error, unique) + body)
"""
MNT_DETACH = 2


@contextlib.contextmanager
def slow_fuse(processes, folder):
    """Gives the path of the file."""
    require(os.path.exists("/dev/fuse"), "FUSE")
    libc = ctypes.CDLL(None, use_errno=True)
    point = folder / "fuse"
    point.mkdir()
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0".encode()
    assert libc.mount(b"slow", bytes(point), b"fuse", 0, options) == 0, ctypes.get_errno()
    server = processes.start(sys.executable, "-Sc", SERVER, device, pass_fds=[device])
    os.close(device)
    try:
        yield point / "data"
    finally:
        processes.end(server)
        libc.umount2(bytes(point), MNT_DETACH)
