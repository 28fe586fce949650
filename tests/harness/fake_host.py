"""A tree for --host-root, with what GPU drivers and runtimes would put in /proc and /sys."""

import os
import stat

from harness.support import write


def make_node(path, major, minor):
    """No driver is behind it, so it can be opened only with O_PATH."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        os.mknod(path, stat.S_IFCHR | 0o666, os.makedev(major, minor))
    return path


class FakeHost:
    def __init__(self, root):
        self.root = root
        self.options = ("--host-root", root)
        self.write("proc/devices", "Character devices:\n226 drm\n240 kfd\n\nBlock devices:\n")
        self.write(
            "etc/passwd", "root:x:0:0::/root:/bin/sh\nuser1:x:1000:1000::/home/user1:/bin/sh\n"
        )

    def write(self, path, content):
        return write(self.root / path, content)

    def write_all(self, folder, files):
        for name, content in files.items():
            self.write(f"{folder}/{name}", f"{content}\n")

    def drm_gpu(self, address, driver, index, ids=None, files=None):
        """A GPU with the nodes card<index> and renderD<128 + index>."""
        folder = f"sys/devices/{address}"
        pci = f"PCI_ID={ids}\nPCI_SLOT_NAME={address}\n" if ids else ""
        self.write(f"{folder}/uevent", f"DRIVER={driver}\n{pci}")
        self.write_all(folder, files or {})
        for name, minor in ((f"card{index}", index), (f"renderD{128 + index}", 128 + index)):
            self.write(f"sys/class/drm/{name}/dev", f"226:{minor}\n")
            (self.root / f"sys/class/drm/{name}/device").symlink_to(self.root / folder)
        return folder

    def process(self, pid, comm="job", cgroup="0::/", uid=1000, nodes=(), fdinfo=(), cmdline=""):
        """Descriptor 3 and those after it are on `nodes`, each a major and a minor."""
        folder = f"proc/{pid}"
        for fd, (major, minor) in enumerate(nodes, start=3):
            link = self.root / folder / "fd" / str(fd)
            link.parent.mkdir(parents=True, exist_ok=True)
            make_node(self.root / f"dev/node-{major}-{minor}", major, minor)
            link.symlink_to(f"/dev/node-{major}-{minor}")
        for fd, text in enumerate(fdinfo, start=3):
            self.fdinfo(pid, text, fd)
        self.write(f"{folder}/cgroup", cgroup + "\n")
        self.write(f"{folder}/cmdline", cmdline)
        self.write(f"{folder}/status", f"Name:\t{comm}\nUid:\t{uid}\t{uid}\t{uid}\t{uid}\n")
        fields = f"S 1 1 1 0 -1 0 0 0 0 0 150 50 0 0 20 0 1 0 {pid} 4096 25 0 0 0 0"
        self.write(f"{folder}/stat", f"{pid} ({comm}) {fields}\n")

    def fdinfo(self, pid, text, fd=3):
        self.write(f"proc/{pid}/fdinfo/{fd}", text)
