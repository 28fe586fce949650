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

# Programs of one name are one owner, so this name must be no other process's.
JOB = f"job{os.getpid()}"
PLUGIN = "/usr/lib/netdata/plugins.d/gputally.plugin"
STATE = Path("/var/lib/gputally")
STATIC_PLUGINS = Path("/opt/netdata/usr/libexec/netdata/plugins.d")
DROP_IN = "/lib/systemd/system/netdata.service.d/gputally.conf"
CONTROL = (
    "Package: {name}\nVersion: {version}\nArchitecture: all\nMaintainer: none\nDescription: none\n"
)
BASH_COMPLETION = "/usr/share/bash-completion/completions/gputally"


@pytest.fixture
def installed(system, deb, folder):
    run("dpkg", "--install", shutil.copy(deb, folder), check=True)
    return system


def ask_doctor(agent, prefix=("unshare", "--pid", "--fork", "--mount-proc")):
    """By default it sees no process, so that an agent which runs on this machine does not count."""
    return advice(run(*prefix, "gputally", "doctor", "--interval", 0.1, "--agent", agent), agent)


def follow_advice(agent):
    for command in ask_doctor(agent)[1]:
        if "systemctl" not in command:
            run("sh", "-c", command.replace("sudo ", ""), check=True)


def test_lintian_finds_no_error_and_it_depends_on_no_agent(deb):
    result = run(program("lintian"), "--allow-root", "--fail-on", "error", deb)
    assert result.returncode == 0, result.stdout + result.stderr
    relations = run("dpkg-deb", "--field", deb, "Depends", "Recommends", "Pre-Depends").stdout
    assert "libc6" in relations
    assert not re.search("collectd|netdata|telegraf|nvidia", relations)


def test_the_main_job_in_each_agent(installed, processes, folder):
    job = processes.puppet(name=JOB)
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

    assert telegraf.tick().one("owner", owner=f"root/{JOB}")["ioctls_total"] == 21
    assert telegraf.log() == ""
    eventually(lambda: 21 in collectd.stored(f"gputally-owner-root_{JOB}/derive-ioctls_total"))
    job.send(f"while True: ioctls({fd}, 1); time.sleep(0.1)")
    eventually(
        lambda: netdata.latest("owner_workload", owner=f"root/{JOB}").get("workload_gpu_onset")
    )
    for source in ("bpf", "identity"):
        assert netdata.latest("source_status", source=source)["status_ok"] == 1
    status = Path(f"/proc/{netdata.plugin_pid()}/status").read_text()
    assert re.search(r"Uid:\s+(\d+)", status)[1] == run("id", "-u", "netdata").stdout.strip()

    assert ask_doctor("netdata", prefix=())[0] == "ok\n"
    assert ask_doctor("collectd", prefix=())[0] == "ok\n"


def test_the_doctors_commands_mend_netdata(installed):
    ready = "it is set up, but is not running\n"
    assert ready in ask_doctor("netdata")[0]
    for damage, told in {
        "gpasswd --delete netdata gputally": "may not run",
        f"setcap -r {PLUGIN}": "has no capabilities",
        f"chmod 755 {PLUGIN}": "anyone may run",
        f"rm {DROP_IN}": "its unit rules out",
        "printf '[plugins]\\n gputally = no\\n' >>/etc/netdata/netdata.conf": "turned off",
    }.items():
        run("sh", "-c", damage, check=True)
        assert told in ask_doctor("netdata")[0]
        follow_advice("netdata")
        assert ready in ask_doctor("netdata")[0]


def test_the_doctors_commands_mend_collectd(installed):
    assert "the plugin is not loaded" in ask_doctor("collectd")[0]
    follow_advice("collectd")
    assert "it is set up, but is not running\n" in ask_doctor("collectd")[0]


def test_netdatas_other_layouts_get_the_plugin_and_lose_it(system, deb, processes, folder):
    write(STATIC_PLUGINS / "gputally.plugin", "a copy that somebody made long ago")
    write(Path("/opt/netdata/bin/netdata"), "")
    run("dpkg", "--install", deb, check=True)
    links = [STATIC_PLUGINS, Path("/usr/libexec/netdata/plugins.d")]
    links = [place / "gputally.plugin" for place in links]
    assert [str(link.resolve()) for link in links] == [PLUGIN] * 2
    (folder / "netdata").mkdir()
    netdata = Netdata(links[0], processes, folder / "netdata", link=True)
    netdata.start("", user="netdata")
    eventually(lambda: netdata.latest("source_status", source="bpf").get("status_ok") == 1)
    processes.end(netdata.process)

    # A static Netdata that comes after the package is linked by the doctor's commands.
    links[0].unlink()
    assert "is not installed where netdata looks" in ask_doctor("netdata")[0]
    follow_advice("netdata")
    links.append(Path("/opt/netdata/etc/netdata/custom-plugins.d/gputally.plugin"))
    assert str(links[-1].resolve()) == PLUGIN
    run("dpkg", "--install", deb, check=True)
    assert all(link.exists() for link in links)
    run("dpkg", "--remove", "gputally", check=True)
    assert [link for link in links if os.path.lexists(link)] == []


def test_receipts_outlive_all_but_a_purge(installed, deb):
    as_netdata = ["setpriv", "--reuid=netdata", "--regid=netdata", "--init-groups"]
    run(*as_netdata, "mkdir", STATE / "netdata", check=True)
    assert run(*NOBODY, "mkdir", STATE / "nobody").returncode != 0
    for step in (("--install", deb), ("--remove", "gputally")):
        run("dpkg", *step, check=True)
        assert run("stat", "-c", "%U:%G %a", STATE).stdout == "root:gputally 1770\n"
        assert (STATE / "netdata").is_dir()
    run("dpkg", "--purge", "gputally", check=True)
    assert not STATE.exists()


def first_release(deb, folder):
    """Version 0.1.0, with its own scripts and paths around today's programs, unless UPGRADE_FROM
    names the real one."""
    if "UPGRADE_FROM" in os.environ:
        return os.environ["UPGRADE_FROM"]
    today, tree = folder / "today", folder / "first"
    run("dpkg-deb", "--extract", deb, today, check=True)
    for path in ("/usr/bin/gputally", PLUGIN, "/usr/lib/collectd/gputally.so", DROP_IN):
        run("install", "-D", f"{today}{path}", f"{tree}{path}", check=True)
    shutil.copytree(Path(__file__).with_name("version-0.1.0"), tree / "DEBIAN")
    write(tree / "DEBIAN/control", CONTROL.format(name="gputally", version="0.1.0"))
    run("dpkg-deb", "-Znone", "--build", tree, folder / "first.deb", check=True)
    return folder / "first.deb"


def test_an_upgrade_from_the_first_release(system, deb, processes, folder):
    run("dpkg", "--install", first_release(deb, folder), check=True)
    run("usermod", "--append", "--groups", "gputally", "nobody", check=True)
    config = write(Path("/etc/gputally.conf"), f"device = {GPU}\n")
    group = grp.getgrnam("gputally")

    def grants():
        programs = ("/usr/bin/gputally", PLUGIN)
        owners = run("stat", "-c", "%U:%G %a", *programs).stdout
        return owners + run(program("getcap"), *programs).stdout

    before = grants()
    assert before.count("cap_bpf=p") == 2
    upgrade = run("dpkg", "--install", "--refuse-downgrade", deb, check=True)
    assert "over (0.1.0)" in upgrade.stdout
    assert (grants(), grp.getgrnam("gputally")) == (before, group)
    assert Path(DROP_IN).exists()

    processes.puppet(name=JOB).open(GPU)
    member = [*NOBODY[:-1], "--init-groups", "env"]
    rows = run(*member, "gputally", "json", "--count", 1, "--interval", 0.1).stdout
    assert re.search(f'"owner":"root/{JOB}".*"ioctls_total":0', rows)
    assert config.read_text() == f"device = {GPU}\n"


def test_an_agent_that_comes_later_joins_the_group(installed, folder):
    tree = folder / "telegraf"
    write(tree / "DEBIAN/control", CONTROL.format(name="standin", version=1))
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
    assert {"trace", "poll", "off"} <= set(completed("", "--bpf"))
    assert flags | {"--count", "--signal"} <= set(completed("--", "json"))
    run(program("zsh"), "-n", "/usr/share/zsh/vendor-completions/_gputally", check=True)

    run("dpkg", "--purge", "gputally", check=True)
    assert [file.read_text() for file in accounts] == before
    assert [path for path in system.rglob("*") if "gputally" in path.name] == []
    assert [path for path in (system / "usr").rglob("*") if not path.is_dir()] == []
