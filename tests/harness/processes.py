"""The processes that a test starts, and their end."""

import ast
import contextlib
import os
import signal
import subprocess
import sys

PUPPET = """
import ctypes, fcntl, mmap, os, socket, sys, threading, time
libc = ctypes.CDLL(None)
def ioctls(fd, count):
    for _ in range(count):
        libc.ioctl(fd, 0x1234, 0)
def in_thread(work, *arguments):
    thread = threading.Thread(target=work, args=arguments)
    thread.start()
    thread.join()
for line in sys.stdin:
    code = eval(line)
    try:
        code = compile(code, "<test>", "eval")
    except SyntaxError:
        code = compile(code, "<test>", "exec")
    print(ascii(eval(code)), flush=True)
"""


class Processes:
    """Starts each process in a session of its own, so that its children end with it."""

    def __init__(self):
        self.started = []

    def start(self, *command, cgroup=None, **options):
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True} | options
        process = subprocess.Popen(
            [str(word) for word in command],
            start_new_session=True,
            preexec_fn=cgroup.enter if cgroup else None,
            **options,
        )
        self.started.append(process)
        return process

    def puppet(self, *arguments, name=None, prefix=(), **options):
        puppet = Puppet(self.start(*prefix, sys.executable, "-Sc", PUPPET, *arguments, **options))
        puppet.run("0")
        if name is not None:
            puppet.rename(name)
        return puppet

    def end(self, process):
        # Until the leader is reaped, nobody else can have its group's number.
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def close(self):
        for process in reversed(self.started):
            self.end(process)
            for pipe in (process.stdin, process.stdout, process.stderr):
                with contextlib.suppress(OSError, AttributeError):
                    pipe.close()


class Puppet:
    """A Python process that does what it is told, and otherwise sleeps."""

    def __init__(self, process):
        self.process = process
        self.pid = process.pid

    def send(self, code):
        print(ascii(code), file=self.process.stdin, flush=True)

    def run(self, code):
        self.send(code)
        return ast.literal_eval(self.process.stdout.readline())

    def rename(self, name):
        self.run(f"libc.prctl(15, {os.fsencode(name)!r}, 0, 0, 0)")

    def open(self, path, flags=os.O_RDONLY):
        return self.run(f"os.open({str(path)!r}, {flags})")

    def end(self):
        self.process.stdin.close()
        self.process.wait()


def release(workload):
    """Lets a `workload` process begin."""
    print(file=workload.stdin, flush=True)
