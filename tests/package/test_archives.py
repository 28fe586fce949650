"""The tarball, the zip, and installing from source."""

import re
import tarfile
import zipfile

import pytest

from harness.support import PROJECT, RECORDING, run

FILES = {
    "CLI": "bin/gputally",
    "COLLECTD": "lib/collectd/gputally.so",
    "NETDATA": "lib/netdata/plugins.d/gputally.plugin",
}


def assert_works(prefix):
    assert all((prefix / path).is_file() for path in FILES.values())
    for alerts in ("netdata.conf", "netdata-1.37.conf"):
        assert (prefix / "share/doc/gputally/examples/alerts" / alerts).is_file()
    assert "Longest idle" in run(prefix / "bin/gputally", "--replay", RECORDING).stdout


def would_link(build):
    commands = run("ninja", "-C", build, "-t", "commands", "all", check=True).stdout
    return re.findall(r" -o (?:bin|lib)/(gputally(?:\.\w+)?) ", commands)


def test_the_tarball(packaged, folder):
    with tarfile.open(packaged("gputally-*-{rpm}.tar.gz")) as archive:
        archive.extractall(folder)
    (prefix,) = folder.iterdir()
    assert_works(prefix)


def test_the_zip(packaged):
    with zipfile.ZipFile(packaged("gputally-*.zip")) as archive:
        names = {name.split("/", 1)[1] for name in archive.namelist()}
    wanted = {"bin/gputally.exe", "bin/gputally.plugin.exe", "examples/telegraf-windows.conf"}
    assert wanted | {"LICENSE", "docs/windows.md"} <= names


def test_an_install_stays_below_any_prefix(build, folder):
    prefix = folder / "any prefix"
    shown = run("cmake", "--install", build, "--prefix", prefix, check=True).stdout
    assert all(path.startswith(f"{prefix}/") for path in re.findall("Installing: (.*)", shown))
    assert_works(prefix)


@pytest.mark.parametrize("kept", FILES)
def test_each_frontend_can_be_had_alone(folder, kept):
    options = [f"-DGPUTALLY_{name}=OFF" for name in FILES if name != kept]
    run("unshare", "--net", "cmake", "-GNinja", "-S", PROJECT, "-B", folder, *options, check=True)
    made = would_link(folder)
    assert made == [FILES[kept].rsplit("/", 1)[1]]


def test_without_collectds_headers_the_rest_is_built(folder):
    hidden = "-DCMAKE_IGNORE_PATH=/usr/include/collectd"
    result = run("cmake", "-GNinja", "-S", PROJECT, "-B", folder, hidden, check=True)
    assert "Leaving out the collectd plugin" in result.stderr
    made = would_link(folder)
    assert sorted(made) == ["gputally", "gputally.plugin"]
