"""Boots one of Debian's kernels under QEMU, with no network and this machine's files read-only."""

import lzma
import re
import shlex
import shutil
import subprocess

from harness.support import PROJECT, program, write

WANTED_MODULES = ["virtio_pci", "9pnet_virtio", "9p", "vgem", "virtio_gpu", "tcp_diag"]
MARKER = "guest exit status: "

# With a thread for each CPU, the emulated kernel can oops when it patches its own code.
COMMON = (
    "-accel tcg,thread=single -smp 2 -m 1024 -device virtio-gpu-pci -nodefaults -no-user-config "
    "-display none -serial stdio -nic none -no-reboot"
)

# The root is this machine's, or for arm64 the unpacked system with the project in it.
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
for module in /modules/*; do insmod $module; done
share() {{ mount -t 9p -o trans=virtio,version=9p2000.L,ro,msize=512000,cache=loose "$@"; }}
share root /root
share project /root{project}
mount -t proc proc /root/proc
mount -t sysfs sysfs /root/sys
mount -t cgroup2 cgroup2 /root/sys/fs/cgroup
mount -t devtmpfs dev /root/dev
mount -t tmpfs tmpfs /root/run
cp /*.ko /root/run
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


def _build_standin(tree, stage):
    """Builds tests/guest/module into the initramfs, where the tree has the kernel's headers."""
    for headers in tree.glob("usr/src/linux-headers-*-amd64"):
        # Its Makefile names the other half of the headers by the path of an install.
        (common,) = tree.glob("usr/src/linux-headers-*-common")
        source = shutil.copytree(PROJECT / "tests/guest/module", stage.with_suffix(".module"))
        settings = [f"KBUILD_OUTPUT={headers}", f"M={source}", "CONFIG_DEBUG_INFO_BTF_MODULES="]
        subprocess.run([program("make"), "-sC", common, *settings, "modules"], check=True)
        shutil.copy(source / "standin_gpu.ko", stage)


def _foreign_root(tree):
    """Adds what installing the packages would have made."""
    for path in ("proc", "sys", "dev", "run", PROJECT.relative_to("/")):
        (tree / path).mkdir(parents=True, exist_ok=True)
    write(tree / "etc/passwd", "root:x:0:0::/root:/bin/sh\n")
    return tree


def start(processes, tree, folder, command):
    """Runs `command` as root in the tests' folder, on the kernel that is unpacked in `tree`."""
    arm = tree.name == "arm64"
    stage = folder / tree.name.replace(".", "-")
    for number, image in enumerate(_modules_in_order(tree)):
        write(stage / f"modules/{number:02}.ko", image)
    for name in ("bin", "root"):
        (stage / name).mkdir()
    shutil.copy(tree / "bin/busybox" if arm else program("busybox"), stage / "bin")
    _build_standin(tree, stage)
    # When this script ends, so does the kernel's first process, and QEMU with it.
    project = shlex.quote(str(PROJECT))
    script = f"cd {project}/tests && {shlex.join(map(str, command))}; echo {MARKER}$?; sleep 1"
    write(stage / "init", INIT.format(project=project, script=shlex.quote(script))).chmod(0o755)
    archive = stage.with_suffix(".cpio")
    with archive.open("wb") as output:
        subprocess.run(
            "find . | cpio -o -H newc --quiet", shell=True, cwd=stage, stdout=output, check=True
        )

    machine = "aarch64 -M virt -cpu cortex-a72" if arm else "x86_64 -M q35 -cpu qemu64"
    emulator, *options = f"qemu-system-{machine} {COMMON}".split()
    for tag, path in {"root": _foreign_root(tree) if arm else "/", "project": PROJECT}.items():
        share = f"local,path={path},mount_tag={tag},security_model=none,readonly=on,multidevs=remap"
        options += ["-virtfs", share]
    return processes.start(
        *(program(emulator), *options, "-kernel", next(tree.glob("boot/vmlinuz*"))),
        *("-initrd", archive, "-append", f"console={'ttyAMA0' if arm else 'ttyS0'} quiet panic=-1"),
        errors="replace",
    )
