"""A quiet GPU service, and a login user beside it who does what such a user can."""

import contextlib
import ctypes
import os
import resource
import shutil
from pathlib import Path

import pytest

from harness.fake_host import make_node
from harness.support import GPU, NOBODY

LIBC = ctypes.CDLL(None, use_errno=True)
SESSION = "user-65534.slice/session-1.scope"
SUM = "nobody/other"


class Tenants:
    def __init__(self, build, processes, cgroup, folder):
        self.program = shutil.copy(build / "tests/nuisance", folder)
        self.processes = processes
        self.cgroup = cgroup
        self.folder = folder
        self.session = cgroup.child(SESSION)
        self.options = ("--device", GPU, "--watch-cgroups", cgroup.name)

    def neighbour(self, name="quiet.service"):
        """A GPU service with PyTorch's library."""
        library = self.folder / "libtorch_cuda.so"
        if not library.exists():
            library.write_bytes(bytes(4096))
        job = self.processes.puppet(cgroup=self.cgroup.child(name))
        job.run(f"torch = mmap.mmap({job.open(library)}, 4096, prot=5)")
        job.open(GPU)
        return job

    def nuisance(self, *arguments, cgroup=None):
        process = self.processes.start(
            "prlimit",
            f"--nofile={self.most_descriptors()}",
            *NOBODY,
            self.program,
            *arguments,
            cgroup=cgroup or self.session,
        )
        assert process.stdout.readline() == "ready\n"
        return process

    @staticmethod
    def most_descriptors():
        return min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], 65536)

    def drm_node(self):
        node = make_node(self.folder / "renderD191", 226, 191)
        node.chmod(0o666)
        return node

    def long_path(self):
        """A file whose path is nearly as long as a path can be."""
        folder = Path(self.folder, *["l" * 250] * 15)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "libmany.so").write_bytes(bytes(4096))
        return folder / "libmany.so"


def has_whole_rows(report, job, owner="quiet.service"):
    """Whether a neighbour has all of its rows, with their figures."""
    row = report.find("owner", owner=owner)
    return (
        row.get("framework") == "pytorch"
        and row.keys() >= {"cpu_seconds_total", "rss_bytes", "cgroup_cpu_seconds_total"}
        and row["processes"] == 1
        and "held_seconds_total" in report.find("owner_gpu", owner=owner)
        and str(job.pid) in [str(one["pid"]) for one in report.all("process", owner=owner)]
    )


def dropped(report, source):
    return report.one("source", source=source)["dropped_total"]


@contextlib.contextmanager
def blocked_opens(paths):
    """Each open of these files waits for a permission that is not given until the block ends."""
    content_class, add, open_permission = 0x4, 0x1, 0x10000
    gate = LIBC.fanotify_init(content_class, os.O_RDONLY | os.O_CLOEXEC)
    if gate < 0:
        pytest.skip("this kernel has no fanotify permission events")
    with open(gate, "rb"):
        for path in paths:
            mask = ctypes.c_uint64(open_permission)
            assert LIBC.fanotify_mark(gate, add, mask, -1, bytes(path)) == 0
        yield
