"""Private copies of this system and of an old one, in which a package can be installed."""

import ctypes
import os
import platform
from pathlib import Path

import pytest

from harness.support import PROJECT, require, run

LAYERED = ["/usr", "/etc", "/opt", "/var/lib", "/var/cache", "/var/log"]


def private_tmpfs(path):
    """From now on this process and its children have mounts of their own, and this is one."""
    new_mounts = 0x20000
    assert ctypes.CDLL(None).unshare(new_mounts) == 0
    run("mount", "--make-rprivate", "/", check=True)
    path.mkdir()
    run("mount", "-t", "tmpfs", "-o", "mode=755", "none", path, check=True)
    return path


def overlay(lower, upper, work, target):
    for made in (upper, work):
        made.mkdir(parents=True)
    options = f"lowerdir={lower},upperdir={upper},workdir={work}"
    run("mount", "-t", "overlay", "overlay", "-o", options, target, check=True)


@pytest.fixture
def packaged(build):
    """Finds a package. The pattern's {deb} and {rpm} are this machine's architecture."""
    machine = platform.machine()
    names = {"rpm": machine, "deb": {"x86_64": "amd64", "aarch64": "arm64"}[machine]}

    def find(pattern):
        pattern = pattern.format(**names)
        found = sorted(build.glob(pattern), key=os.path.getmtime)
        require(found, "./dev package")
        return found[-1]

    return find


@pytest.fixture
def deb(packaged):
    return packaged("gputally_*_{deb}.deb")


@pytest.fixture
def rpm(packaged):
    return packaged("gputally-*.{rpm}.rpm")


@pytest.fixture
def system(build, folder):
    """From now on, changes to the system's folders go to the folder that this gives, and are seen
    by this process and its children alone."""
    layers = private_tmpfs(folder / "layers")
    for path in LAYERED:
        overlay(path, layers / "changes" / path[1:], layers / "work" / path[1:], path)
    # Otherwise each install would wait for an index of every man page.
    Path("/var/lib/man-db/auto-update").unlink(missing_ok=True)
    yield layers / "changes"
    run("umount", "--lazy", *LAYERED, layers, check=True)


@pytest.fixture
def old_system(build, folder):
    """A private copy of Debian 11, which has glibc 2.31 and no libbpf 1, on this kernel. Gives its
    root folder."""
    lower = PROJECT / ".tools/roots/old"
    require(lower.exists(), "Debian 11's root, which ./dev test --all makes")
    layers = private_tmpfs(folder / "old")
    root = layers / "root"
    root.mkdir()
    overlay(lower, layers / "changes", layers / "work", root)
    for name in ("proc", "sys", "dev"):
        run("mount", "--rbind", f"/{name}", root / name, check=True)
    yield root
    run("umount", "--lazy", layers, check=True)
