"""What the packaged programs need of a system, and the packages on one that is older than ours."""

import os
import re
import shutil
import struct
import tarfile
from pathlib import Path

import pytest

from harness.monitor import Launcher
from harness.support import (
    GPU,
    NOBODY,
    PROJECT,
    RECORDING,
    eventually,
    program,
    require,
    run,
    write,
)

# Programs of one name are one owner, so this name must be no other process's.
JOB = f"job{os.getpid()}"
PROGRAMS = {"gputally", "gputally.plugin", "gputally.so"}
LIBRARIES = r"lib(c|m|dl|rt|pthread|elf|z)\.so\.\d|ld-linux-[\w-]+\.so\.\d"
# RHEL 8's first release has these.
NEWEST = {"GLIBC": (2, 28), "ELFUTILS": (1, 7), "ZLIB": (1, 2, 9)}
PLUGIN = "/usr/libexec/netdata/plugins.d/gputally.plugin"
UNIT = "usr/lib/systemd/system/collectd.service"


@pytest.fixture(autouse=True)
def _portable():
    require(any(PROJECT.glob(".tools/portable-*/complete")), "micromamba, for the portable build")


def executables_in(image):
    """The file itself, and each program for its machine that is embedded in it."""
    machine = image[18:20]
    for found in re.finditer(b"\x7fELF\x02\x01\x01", image):
        part = image[found.start() :]
        if part[18:20] == machine and struct.unpack_from("H", part, 16)[0] in (2, 3):
            yield part


def unpack(package, folder):
    folder.mkdir()
    if package.suffix == ".deb":
        run("dpkg-deb", "--extract", package, folder, check=True)
    elif package.suffix == ".rpm":
        script = f'{program("rpm2cpio")} "$0" | {program("cpio")} -id --quiet'
        run("sh", "-c", script, package, cwd=folder, check=True)
    else:
        with tarfile.open(package) as archive:
            archive.extractall(folder)
    files = (path for path in folder.rglob("gputally*") if path.is_file() and not path.is_symlink())
    return [path for path in files if path.read_bytes().startswith(b"\x7fELF")]


@pytest.mark.parametrize("pattern", ["gputally_*.deb", "gputally-*.rpm", "gputally-*.tar.gz"])
def test_the_programs_need_only_glibc_2_28_libelf_and_zlib(build, packaged, folder, pattern):
    packaged(pattern)
    for package in build.glob(pattern):
        files = unpack(package, folder / package.name)
        assert {path.name for path in files} == PROGRAMS
        for image in (one for path in files for one in executables_in(path.read_bytes())):
            shown = run(program("readelf"), "-WdV", write(folder / "image", image)).stdout
            assert not re.search("RPATH|RUNPATH", shown)
            needed = re.findall(r"\(NEEDED\).*\[(.*)\]", shown)
            assert "libc.so.6" in needed
            assert [name for name in needed if not re.fullmatch(LIBRARIES, name)] == []
            versions = re.findall(r"Name: (\w+?)_([\w.]+) +Flags", shown)
            assert versions
            for library, version in versions:
                assert tuple(map(int, version.split("."))) <= NEWEST[library], (library, version)


def test_the_loader_of_glibc_2_28_runs_them(rpm, old_system, folder):
    (glibc,) = PROJECT.glob(f".tools/portable-{rpm.suffixes[-2][1:]}/*/sysroot/lib64")
    others = [path.parent for path in old_system.glob("usr/lib/*/libelf.so.1")]
    others += [path.parent for path in old_system.glob("lib/*/libz.so.1")]
    loader = [*glibc.glob("ld-linux*"), "--library-path", ":".join(map(str, [glibc, *others]))]
    (binary,) = (path for path in unpack(rpm, folder / "files") if path.name == "gputally")
    assert "Longest idle" in run(*loader, binary, "--replay", RECORDING).stdout
    rows = run(*loader, binary, "json", "--count", 1, "--interval", 0.1).stdout
    assert re.search('"source":"bpf".*"status":"ok"', rows)


def test_the_versions_grow_and_no_address_looks_real(deb, rpm):
    version = run("dpkg-deb", "--field", deb, "Version").stdout.strip()
    run("dpkg", "--compare-versions", version, "gt", "0.1.0", check=True)
    assert run(program("rpm"), "-qp", "--qf", "%{VERSION}", rpm).stdout == version
    if (PROJECT / ".git").exists():
        assert re.fullmatch(r"[\d.]+\+\d{14}", version)
    assert "example." not in run("dpkg-deb", "--field", deb).stdout + run("rpm", "-qpi", rpm).stdout


def test_the_rpm_asks_only_for_what_rhel_8_has(rpm):
    asked = run(program("rpm"), "-qp", "--requires", rpm).stdout.split("\n")[:-1]
    known = rf"({LIBRARIES})\(.*|/bin/sh|/usr/sbin/(groupadd|usermod|setcap)|rtld\(GNU_HASH\)"
    known += r"|rpmlib\((CompressedFileNames|FileDigests|PayloadFilesHavePrefix)\).*"
    assert "libelf.so.1()(64bit)" in asked
    assert [one for one in asked if not re.fullmatch(known, one)] == []


class OldSystem:
    def __init__(self, root):
        self.root = root
        self.prefix = [program("chroot"), root]

    def run(self, *command):
        result = run(*self.prefix, *command)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def install(self, package):
        """Debian's rpm knows of no installed package, so a test above checks what it asks for."""
        shutil.copy(package, self.root / "tmp")
        rpm = ("rpm", "--upgrade", "--replacepkgs", "--nodeps", "--force-debian")
        self.run(*(rpm if package.suffix == ".rpm" else ("dpkg", "-i")), f"/tmp/{package.name}")

    def members(self):
        return self.run("getent", "group", "gputally").strip().split(":")[3].split(",")


@pytest.fixture
def old(old_system):
    system = OldSystem(old_system)
    assert system.run("getconf", "GNU_LIBC_VERSION") == "glibc 2.31\n"
    assert "libbpf.so.1" not in system.run("ldconfig", "-p")
    system.run("useradd", "--system", "netdata")
    return system


@pytest.mark.parametrize(("kind", "lib"), [("deb", "lib"), ("rpm", "lib64")])
def test_the_main_job_on_the_old_system(request, old, processes, folder, kind, lib):
    old.install(request.getfixturevalue(kind))
    job = processes.puppet(name=JOB)
    fd = job.open(GPU)
    assert "Permission denied" in run(*old.prefix, *NOBODY, "env", "gputally", "--version").stderr

    agent = [*old.prefix, "setpriv", "--reuid=netdata", "--regid=netdata", "--init-groups", "env"]
    telegraf = Launcher("gputally", processes, folder).telegraf("--device", GPU, prefix=agent)
    telegraf.tick()
    netdata = processes.start(*agent, PLUGIN, 0.2, "--device", GPU)
    assert netdata.stdout.readline()
    config = f"""Hostname "host"
        Interval 0.5
        BaseDir "/tmp"
        PluginDir "/usr/lib/collectd"
        LoadPlugin csv
        <Plugin csv>
          DataDir "/tmp/csv"
        </Plugin>
        PluginDir "/usr/{lib}/collectd"
        LoadPlugin gputally
        <Plugin gputally>
          Device "{GPU}"
        </Plugin>
        """
    write(old.root / "tmp/collectd.conf", config)
    processes.start(*old.prefix, "collectd", "-f", "-C", "/tmp/collectd.conf")
    stored = old.root / f"tmp/csv/host/gputally-owner-root_{JOB}"
    eventually(stored.exists)
    job.run(f"ioctls({fd}, 21)")

    assert telegraf.tick().one("owner", owner=f"root/{JOB}")["ioctls_total"] == 21
    assert telegraf.log() == ""
    eventually(lambda: any(",21\n" in file.read_text() for file in stored.glob("*-ioctls_total*")))
    eventually(lambda: "SET ioctls_total = 21\n" in iter(netdata.stdout.readline, "\n"))


def agent_rpm(folder, name, script):
    spec = f"""Name: {name}
Version: 1
Release: 1
Summary: A stand-in
License: MIT
BuildArch: noarch
%description
%pre
{script}
%files
"""
    defines = ("--define", f"_topdir {folder}/rpmbuild")
    run(program("rpmbuild"), "-bb", *defines, write(folder / "agent.spec", spec), check=True)
    return folder / f"rpmbuild/RPMS/noarch/{name}-1-1.noarch.rpm"


@pytest.mark.parametrize("has_receipts", [False, True])
def test_the_rpm_from_install_to_removal(old, rpm, folder, has_receipts):
    static = old.root / "opt/netdata/usr/libexec/netdata/plugins.d"
    static.mkdir(parents=True)
    old.install(rpm)
    old.install(agent_rpm(folder, "telegraf", "useradd --system telegraf"))
    write(old.root / UNIT, "[Service]\nCapabilityBoundingSet=\n")
    old.install(agent_rpm(folder, "collectd", "true"))
    for _ in ("installed", "upgraded"):
        assert old.members() == ["netdata", "telegraf"]
        assert old.run("getcap", "/usr/bin/gputally", PLUGIN).count("cap_bpf=p") == 2
        assert old.run("stat", "-c", "%U:%G %a", "/var/lib/gputally") == "root:gputally 1770\n"
        assert (static / "gputally.plugin").readlink() == Path(PLUGIN)
        assert "CAP_BPF" in old.run("cat", f"/{UNIT}.d/gputally.conf")
        assert "CAP_BPF" in old.run(
            "cat", "/usr/lib/systemd/system/netdata.service.d/gputally.conf"
        )
        old.run("rpm", "--verify", "--nodeps", "gputally")
        old.install(rpm)

    if has_receipts:
        (old.root / "var/lib/gputally/netdata").mkdir()
    old.run("rpm", "--erase", "--force-debian", "gputally")
    left = old.run("find", "/usr", "/opt", "/etc", "/var", "-iname", "*gputally*").split()
    assert left == (["/var/lib/gputally"] if has_receipts else [])
    assert ("gputally" in (old.root / "etc/group").read_text()) == has_receipts
    assert not (old.root / "usr/libexec/netdata").exists()
