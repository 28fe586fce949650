"""Real cgroups, in v2 and in whichever v1 hierarchies have the cpu and memory controllers."""

import os
import secrets
from pathlib import Path

from harness.support import eventually, require


def _parents():
    """Where a test's cgroups go. In v1 that is below the test's own, so its limits hold."""
    own = {}
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        own |= dict.fromkeys(controllers.split(","), path)
    parents = {}
    for line in Path("/proc/mounts").read_text().splitlines():
        _, point, kind, options = line.split()[:4]
        if kind == "cgroup2":
            parents.setdefault("v2", Path(point))
        for controller in ("cpu", "memory"):
            if kind == "cgroup" and controller in options.split(","):
                parents.setdefault(controller, Path(point + own[controller]))
    require("v2" in parents, "cgroup v2")
    return parents


class Cgroup:
    def __init__(self, name, directories):
        self.name = name
        self.directories = directories
        for directory in directories.values():
            directory.mkdir(exist_ok=True)

    @classmethod
    def unique(cls, prefix="gputally-test-"):
        name = prefix + secrets.token_hex(4)
        return cls(name, {key: parent / name for key, parent in _parents().items()})

    @classmethod
    def for_pods(cls):
        """Pods are looked for only below a name that a kubelet might have given."""
        return cls.unique("gputally-test-kube-")

    def child(self, path):
        name, _, rest = path.partition("/")
        child = Cgroup(name, {key: own / name for key, own in self.directories.items()})
        return child.child(rest) if rest else child

    def enter(self, pid=None):
        for directory in self.directories.values():
            (directory / "cgroup.procs").write_text(str(pid or os.getpid()))

    def entry(self):
        """The start of a script that enters this cgroup. Many shells can then do so at once."""
        return "".join(f"echo $$ >{own}/cgroup.procs; " for own in self.directories.values())

    def _v2_file(self, controller, name):
        directory = self.directories["v2"]
        for parent in reversed(directory.parents):
            if (parent / "cgroup.subtree_control").exists():
                (parent / "cgroup.subtree_control").write_text("+" + controller)
        return directory / name

    def limit_cpu(self, cores):
        quota = int(cores * 100_000)
        if "cpu" in self.directories:
            (self.directories["cpu"] / "cpu.cfs_quota_us").write_text(str(quota))
        else:
            self._v2_file("cpu", "cpu.max").write_text(f"{quota} 100000")

    def favour(self):
        """Lets its processes run before any others, so that a busy machine does not slow them."""
        if "cpu" in self.directories:
            (self.directories["cpu"] / "cpu.shares").write_text("262144")
        else:
            self._v2_file("cpu", "cpu.weight").write_text("10000")

    def limit_memory(self, size):
        if "memory" in self.directories:
            (self.directories["memory"] / "memory.limit_in_bytes").write_text(str(size))
            (self.directories["memory"] / "memory.swappiness").write_text("0")
        else:
            self._v2_file("memory", "memory.max").write_text(str(size))
            self._v2_file("memory", "memory.swap.max").write_text("0")

    def remove(self):
        for top in self.directories.values():
            for directory, _, _ in os.walk(top, topdown=False):
                eventually(lambda directory=directory: _try_to_remove(directory))


def _try_to_remove(directory):
    try:
        os.rmdir(directory)
    except OSError:
        return False
    return True
