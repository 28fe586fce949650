"""Small things that all of the harness uses."""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]
SAMPLES = PROJECT.parent / "shared" / "samples"
RECORDING = PROJECT / "tests/recordings/version-1.jsonl"
GPU = "/dev/full"
MODES = ["trace", "poll", "off"]
CAPABILITIES = "cap_bpf,cap_perfmon,cap_sys_ptrace,cap_dac_read_search"
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def require(condition, what):
    """Skips the test for want of something that CI must have."""
    if not condition:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")


def program(name):
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin:/sbin")
    require(path, name)
    return path


def eventually(probe, timeout=20):
    """The first true result of `probe`."""
    deadline = time.monotonic() + timeout
    while not (result := probe()):
        assert time.monotonic() < deadline, f"still {result!r} after {timeout} s"
        time.sleep(0.1)
    return result


def descriptor_notes(pid):
    """The fdinfo of each of a process's descriptors that stays open long enough."""
    notes = []
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            notes.append(path.read_text())
    return notes


def _bpf_names(kind, pid, id_pattern):
    ids = set(re.findall(id_pattern, "".join(descriptor_notes(pid)), re.DOTALL))
    loaded = json.loads(run(program("bpftool"), "--json", kind).stdout)
    return {one.get("name") for one in loaded if str(one["id"]) in ids}


def loaded_maps(pid):
    """The names of the eBPF maps that a process has open."""
    return _bpf_names("map", pid, r"map_id:\s+(\d+)")


def attached_programs(pid):
    """The names of the eBPF programs that a process has links to."""
    return _bpf_names("prog", pid, r"link_id:.*?prog_id:\s+(\d+)")


def run(*command, **options):
    options = {"capture_output": True, "text": True, "timeout": 120} | options
    return subprocess.run([str(word) for word in command], **options)


def capabilities_of(pid):
    """Those that any of a process's threads could use or pass on. Unusual ones are numbers."""
    names = {2: "dac_read_search", 19: "sys_ptrace", 38: "perfmon", 39: "bpf"}
    text = "".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status"))
    masks = [int(mask, 16) for mask in re.findall(r"Cap(?:Prm|Eff|Inh|Amb):\s+(\w+)", text)]
    return {names.get(bit, bit) for mask in masks for bit in range(64) if mask >> bit & 1}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def write(path, content):
    """Replaces the file at once, so that no reader sees half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(".partial")
    partial.write_bytes(content if isinstance(content, bytes) else str(content).encode())
    partial.replace(path)
    return path


def described_by(btf, folder):
    """A prefix for a command, which then reads `btf` as the kernel's description of itself."""
    script = 'mount --bind "$0" /sys/kernel/btf/vmlinux && exec "$@"'
    return ("unshare", "-m", "sh", "-c", script, write(folder / "vmlinux", btf))
