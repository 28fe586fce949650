"""The .deb, from its install to its removal."""

import grp
import os
import re
import shutil
from pathlib import Path

import pytest

from harness.agents import Collectd, Netdata
from harness.doctor import advice
from harness.monitor import Launcher
from harness.support import GPU, NOBODY, eventually, program, run, write

PLUGIN = "/usr/lib/netdata/plugins.d/gputally.plugin"
BASH_COMPLETION = "/usr/share/bash-completion/completions/gputally"


@pytest.fixture
def deb(packaged):
    return packaged("gputally_*.deb")


@pytest.fixture
def installed(system, deb, folder):
    run("dpkg", "--install", shutil.copy(deb, folder), check=True)
    return system


def ask_doctor(agent):
    return advice(run("gputally", "doctor", "--interval", 0.1), agent)


def follow_advice(agent):
    for command in ask_doctor(agent)[1]:
        if "systemctl" not in command:
            run("sh", "-c", command.replace("sudo ", ""), check=True)


def test_lintian_finds_no_error_and_it_depends_on_no_agent(deb):
    result = run(program("lintian"), "--allow-root", "--fail-on", "error", deb)
    assert result.returncode == 0, result.stdout + result.stderr
    relations = run("dpkg-deb", "--field", deb, "Depends", "Recommends", "Pre-Depends").stdout
    assert "libbpf1" in relations
    assert not re.search("collectd|netdata|telegraf|nvidia", relations)


def test_the_main_job_in_each_agent(installed, processes, folder):
    job = processes.puppet(name="job")
    fd = job.open(GPU)
    # setpriv itself could still run any file.
    assert "Permission denied" in run(*NOBODY, "env", "gputally", "--version").stderr
    member = [*NOBODY[:-1], "--groups=gputally", "env"]
    telegraf = Launcher("gputally", processes, folder).telegraf("--device", GPU, prefix=member)
    telegraf.tick()

    for name in ("netdata", "collectd"):
        (folder / name).mkdir()
    netdata = Netdata(Path(PLUGIN), processes, folder / "netdata", link=True)
    netdata.start(f"--device {GPU}", user="netdata")
    collectd = Collectd(Path("/usr/lib/collectd/gputally.so"), processes, folder / "collectd")
    collectd.start(f'Device "{GPU}"')
    job.run(f"ioctls({fd}, 21)")

    assert telegraf.tick().one("owner", owner="root/job")["ioctls_total"] == 21
    assert telegraf.log() == ""
    eventually(lambda: 21 in collectd.stored("gputally-owner-root_job/derive-ioctls_total"))
    job.send(f"while True: ioctls({fd}, 1); time.sleep(0.1)")
    eventually(lambda: netdata.latest("owner_workload", owner="root/job").get("workload_gpu_onset"))
    for source in ("bpf", "identity"):
        assert netdata.latest("source_status", source=source)["status_ok"] == 1
    status = Path(f"/proc/{netdata.plugin_pid()}/status").read_text()
    assert re.search(r"Uid:\s+(\d+)", status)[1] == run("id", "-u", "netdata").stdout.strip()

    assert ask_doctor("netdata")[0] == "ok\n"
    assert "the plugin is not loaded" in ask_doctor("collectd")[0]
    follow_advice("collectd")
    assert ask_doctor("collectd")[0] == "ok\n"


def test_the_doctors_commands_mend_netdata(installed):
    ready = "it is set up, but is not running\n"
    assert ready in ask_doctor("netdata")[0]
    for damage, told in {
        "gpasswd --delete netdata gputally": "may not run",
        f"setcap -r {PLUGIN}": "has no capabilities",
        f"chmod 755 {PLUGIN}": "anyone may run",
        "rm /lib/systemd/system/netdata.service.d/gputally.conf": "its unit rules out",
        "printf '[plugins]\\n gputally = no\\n' >>/etc/netdata/netdata.conf": "turned off",
    }.items():
        run("sh", "-c", damage, check=True)
        assert told in ask_doctor("netdata")[0]
        follow_advice("netdata")
        assert ready in ask_doctor("netdata")[0]


def test_an_agent_that_comes_later_joins_the_group(installed, folder):
    tree = folder / "telegraf"
    fields = (
        "Package: standin\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: none\n"
    )
    write(tree / "DEBIAN/control", fields)
    write(tree / "DEBIAN/preinst", "#!/bin/sh\nid telegraf || useradd --system telegraf\n").chmod(
        0o755
    )
    write(tree / "usr/bin/telegraf", "")
    run("dpkg-deb", "--build", tree, folder / "agent.deb", check=True)
    run("dpkg", "--install", folder / "agent.deb", check=True)
    assert set(grp.getgrnam("gputally").gr_mem) == {"netdata", "telegraf"}
    follow_advice("telegraf")
    assert "it is set up, but is not running\n" in ask_doctor("telegraf")[0]


def test_help_an_upgrade_and_removal(system, deb):
    accounts = [Path(f"/etc/{name}") for name in ("passwd", "group", "gshadow")]
    before = [file.read_text() for file in accounts]
    for _ in range(2):
        run("dpkg", "--install", deb, check=True)
        assert run(program("getcap"), "/usr/bin/gputally").stdout.endswith(",cap_bpf=p\n")

    flags = set(re.findall(r"--[\w-]+", run("gputally", "--help").stdout)) - {"--help", "--version"}
    page = run(program("man"), "--warnings", "gputally", env=os.environ | {"MANWIDTH": "200"})
    assert (page.stderr, flags - set(re.findall(r"--[\w-]+", page.stdout))) == ("", set())

    def completed(word, previous):
        script = f'. {BASH_COMPLETION}; _gputally "$@"; echo "${{COMPREPLY[@]}}"'
        return run("bash", "-c", script, "bash", "gputally", word, previous).stdout.split()

    assert completed("do", "gputally") == ["doctor"]
    assert completed("", "--bpf") == ["trace", "poll", "off"]
    assert flags | {"--count", "--signal"} <= set(completed("--", "json"))
    run(program("zsh"), "-n", "/usr/share/zsh/vendor-completions/_gputally", check=True)

    run("dpkg", "--purge", "gputally", check=True)
    assert [file.read_text() for file in accounts] == before
    assert [path for path in system.rglob("*") if "gputally" in path.name] == []
    assert [path for path in (system / "usr").rglob("*") if not path.is_dir()] == []
