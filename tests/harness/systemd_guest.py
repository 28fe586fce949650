"""A Debian system under QEMU with real systemd and no network, in which a test runs commands.

`tests/guest/make_root` makes its disk. It has collectd, Netdata, Slurm and munge, all disabled.
Whatever a test changes there is gone when the guest ends.
"""

import base64
import select
import shutil
from pathlib import PurePosixPath

from harness.support import PROJECT, program, require

IMAGE = PROJECT / ".tools/roots/systemd"
MACHINE = (
    "-M q35 -cpu qemu64 -accel tcg -smp 1 -m 2048 -nodefaults -no-user-config -display none "
    "-nic none -no-reboot"
)


class SystemdGuest:
    def __init__(self, processes, folder, kernel_options="", steady_speed=False):
        """With `steady_speed` the guest's clock counts 2 ns for each instruction, so it is as fast
        by its own time however busy this machine is. That clock falls behind this machine's."""
        require(IMAGE.exists(), "the systemd guest, which ./dev test --all-kernels makes")
        self.share = folder / "share"
        self.share.mkdir()
        self.console = folder / "console"
        self.machine = processes.start(
            *(program("qemu-system-x86_64"), *MACHINE.split()),
            *(("-icount", "shift=1", "-rtc", "clock=vm") if steady_speed else ()),
            *("-kernel", IMAGE / "vmlinuz", "-initrd", IMAGE / "initramfs"),
            *("-append", f"console=ttyS0 quiet panic=-1 {kernel_options}"),
            *("-drive", f"file={IMAGE}/disk,format=raw,if=virtio,snapshot=on"),
            *(
                "-virtfs",
                f"local,path={self.share},mount_tag=share,security_model=none,readonly=on",
            ),
            *("-serial", f"file:{self.console}", "-serial", "stdio"),
        )
        self._read_line(timeout=900)

    def _read_line(self, timeout):
        ready, _, _ = select.select([self.machine.stdout], [], [], timeout)
        line = self.machine.stdout.readline() if ready else ""
        assert line, "the guest does not answer:\n" + self.console.read_text(errors="replace")
        return line

    def provide(self, file):
        """Gives the path at which the guest can read a copy of `file`."""
        shutil.copy(file, self.share)
        return PurePosixPath("/mnt", file.name)

    def attempt(self, script, timeout=300):
        """The exit status of a bash script that runs as root, and all that it printed."""
        print(base64.b64encode(script.encode()).decode(), file=self.machine.stdin, flush=True)
        status, _, output = self._read_line(timeout).partition(" ")
        return int(status), base64.b64decode(output).decode(errors="replace")

    def run(self, script, timeout=300):
        """The same for one that must succeed."""
        status, output = self.attempt(script, timeout)
        assert status == 0, f"{script}\n{output}"
        return output
