"""Wine, and the cross-built programs, which are in the folder beside the Linux build's."""

import shutil
import tempfile
from pathlib import Path

import pytest

from harness.support import require
from harness.wine import Wddm, Wine


@pytest.fixture(scope="session")
def windows_build(build):
    path = build.with_name("build-windows")
    require((path / "bin/gputally.exe").exists(), "./dev windows")
    return path


@pytest.fixture(scope="session")
def wine(windows_build):
    prefix = Path(tempfile.mkdtemp(prefix="gputally-wine-", dir="/var/tmp"))
    started = Wine(prefix)
    yield started
    started.close()
    shutil.rmtree(prefix)


@pytest.fixture
def wddm(wine, windows_build, processes, folder):
    return Wddm(wine, windows_build, processes, folder)
