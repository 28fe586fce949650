"""A private copy of this system, in which a package can be installed."""

import ctypes
import os

import pytest

from harness.support import require, run

LAYERED = ["/usr", "/etc", "/var/lib/dpkg", "/var/cache", "/var/log"]


@pytest.fixture
def packaged(build):
    def find(pattern):
        found = sorted(build.glob(pattern), key=os.path.getmtime)
        require(found, "./dev package")
        return found[-1]

    return find


@pytest.fixture
def system(build, folder):
    """From now on, changes to the system's folders go to the folder that this gives, and are seen
    by this process and its children alone."""
    new_mounts = 0x20000
    assert ctypes.CDLL(None).unshare(new_mounts) == 0
    run("mount", "--make-rprivate", "/", check=True)
    layers = folder / "layers"
    layers.mkdir()
    run("mount", "-t", "tmpfs", "none", layers, check=True)
    for path in LAYERED:
        upper, work = (layers / name / path[1:] for name in ("changes", "work"))
        for made in (upper, work):
            made.mkdir(parents=True)
        options = f"lowerdir={path},upperdir={upper},workdir={work}"
        run("mount", "-t", "overlay", "overlay", "-o", options, path, check=True)
    yield layers / "changes"
    run("umount", "--lazy", *LAYERED, layers, check=True)
