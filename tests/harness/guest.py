"""Boots one of Debian's kernels under QEMU, with no network and this machine's files read-only."""

import lzma
import re
import shlex
import shutil
import subprocess
from pathlib import Path

from harness.support import program, write

WANTED_MODULES = ["virtio_pci", "9pnet_virtio", "9p", "vgem", "virtio_gpu", "tcp_diag"]
MARKER = "guest exit status: "

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
for module in /modules/*; do insmod $module; done
mount -t 9p -o trans=virtio,version=9p2000.L,ro,msize=512000,cache=loose root /root
mount -t proc proc /root/proc
mount -t sysfs sysfs /root/sys
mount -t cgroup2 cgroup2 /root/sys/fs/cgroup
mount -t devtmpfs dev /root/dev
mount -t tmpfs tmpfs /root/run
ip link set lo up
export PATH=/bin:/usr/bin:/usr/sbin TMPDIR=/run CI=true
exec switch_root /root /bin/sh -c {script}
"""


def _modules_in_order(tree):
    """The contents of the wanted modules, each after those that it needs. Some are built in."""
    files = {path.name.split(".")[0].replace("-", "_"): path for path in tree.rglob("*.ko*")}
    ordered = {}

    def add(name):
        if name in ordered or name not in files:
            return
        image = files[name].read_bytes()
        image = lzma.decompress(image) if files[name].suffix == ".xz" else image
        for needed in re.search(rb"\0depends=([^\0]*)", image)[1].decode().split(","):
            add(needed.replace("-", "_"))
        ordered[name] = image

    for name in WANTED_MODULES:
        add(name)
    return ordered.values()


def start(processes, tree, folder, command, cwd):
    """Runs `command` as root in the kernel that is unpacked in `tree`."""
    stage = folder / tree.name
    for number, image in enumerate(_modules_in_order(tree)):
        write(stage / f"modules/{number:02}.ko", image)
    for name in ("bin", "root"):
        (stage / name).mkdir()
    shutil.copy(program("busybox"), stage / "bin")
    # When this script ends, so does the kernel's first process, and QEMU with it.
    script = (
        f"cd {shlex.quote(str(cwd))} && {shlex.join(map(str, command))}; echo {MARKER}$?; sleep 1"
    )
    write(stage / "init", INIT.format(script=shlex.quote(script))).chmod(0o755)
    archive = folder / f"{tree.name}.cpio"
    with archive.open("wb") as output:
        subprocess.run(
            "find . | cpio -o -H newc --quiet", shell=True, cwd=stage, stdout=output, check=True
        )

    # With a thread for each CPU, the emulated kernel can oops when it patches its own code.
    machine = "-M q35 -cpu qemu64 -accel tcg,thread=single -smp 2 -m 1024 -device virtio-gpu-pci"
    plain = "-nodefaults -no-user-config -display none -serial stdio -nic none -no-reboot"
    share = "local,path=/,mount_tag=root,security_model=none,readonly=on,multidevs=remap"
    return processes.start(
        *(program("qemu-system-x86_64"), *machine.split(), *plain.split(), "-virtfs", share),
        *("-kernel", next(Path(tree).rglob("vmlinuz*")), "-initrd", archive),
        *("-append", "console=ttyS0 loglevel=0 panic=-1"),
        errors="replace",
    )
