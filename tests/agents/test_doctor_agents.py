"""The doctor's verdict on agents. Its host is a stand-in tree with only the test's processes."""

import json
import shutil

import pytest

from harness.support import eventually, program, run

FOUR = "CAP_BPF CAP_PERFMON CAP_SYS_PTRACE CAP_DAC_READ_SEARCH"
UNIT = "usr/lib/systemd/system/collectd.service"


@pytest.fixture
def doctor(build, host):
    """Gives the exit status, and what is said of each agent."""

    def ask(*options):
        command = (build / "bin/gputally", "doctor", "--json", "--interval", 0.1, *host.options)
        result = run(*command, *options)
        (line,) = result.stdout.splitlines()
        answer = json.loads(line)
        assert answer["healthy"] == (result.returncode == 0)
        agents = {agent["name"]: agent for agent in answer["agents"]}
        sources_work = all(source["healthy"] for source in answer["sources"])
        assert answer["healthy"] == (sources_work and all(a["healthy"] for a in agents.values()))
        return result.returncode, agents

    host.write("sys/fs/cgroup/cgroup.controllers", "")
    return ask


def reasons(agent):
    return [problem["why"] for problem in agent["problems"]]


def show(host, *pids):
    """Lets the doctor see these processes, and no source."""
    for pid in pids:
        folder = host.root / f"proc/{pid}"
        folder.mkdir()
        for name in ("status", "maps"):
            (folder / name).symlink_to(f"/proc/{pid}/{name}")


def install_collectd(host, config="LoadPlugin gputally\n"):
    host.write("usr/sbin/collectd", "")
    host.write("usr/lib/collectd/gputally.so", "")
    host.write("etc/collectd/collectd.conf", config)


def test_an_agent_that_is_not_in_use_fails_only_when_it_is_named(doctor, host):
    install_collectd(host, config="")
    for _ in ("stopped", "running for other plugins"):
        status, agents = doctor("--bpf", "off")
        assert (status, agents["collectd"]["state"]) == (0, "not in use")
        assert reasons(agents["collectd"]) == ["the plugin is not loaded"]
        status, agents = doctor("--bpf", "off", "--agent", "collectd")
        assert (status, list(agents)) == (1, ["collectd"])
        assert agents["collectd"]["state"] == "needs mending"
        host.process(10, "collectd")
        host.write("proc/10/maps", "")

    install_collectd(host)
    status, agents = doctor("--bpf", "off")
    assert (status, "is not running gputally" in reasons(agents["collectd"])[0]) == (1, True)
    status, agents = doctor("--bpf", "off", "--agent", "telegraf,netdata")
    assert (status, [agent["state"] for agent in agents.values()]) == (1, ["not installed"] * 2)


def test_an_unknown_agent_is_refused(build):
    result = run(build / "bin/gputally", "doctor", "--agent", "munin")
    assert (result.returncode, "munin" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("bounds", "lacking"),
    [("+all", ""), ("-all", FOUR), ("-bpf,-sys_admin", "CAP_BPF"), ("-bpf", "")],
)
def test_it_judges_the_running_collectd(doctor, host, collectd, bounds, lacking):
    install_collectd(host)
    collectd.start("", prefix=["setpriv", f"--bounding-set={bounds}"])
    show(host, pid := collectd.process.pid)
    agent = doctor("--agent", "collectd")[1]["collectd"]
    assert reasons(agent) == ([f"process {pid} runs without {lacking}"] if lacking else [])
    assert agent["healthy"] == (not lacking)


def test_it_remarks_on_a_plugin_that_an_upgrade_has_replaced(doctor, host, collectd):
    collectd.start("")
    show(host, collectd.process.pid)
    (collectd.folder / "plugins/gputally.so").unlink()
    agent = doctor()[1]["collectd"]
    assert (agent["state"], "has since been replaced" in agent["remark"]) == ("ok", True)


@pytest.mark.parametrize(
    ("limit", "lacking"),
    [([], ""), (["--bounding-set=-bpf"], "CAP_BPF"), (["--no-new-privs"], FOUR)],
)
def test_it_judges_the_running_netdata_plugin(doctor, host, netdata, limit, lacking):
    netdata.start("", user="netdata", prefix=["setpriv", *limit])
    show(host, pid := netdata.plugin_pid())
    agent = doctor("--agent", "netdata")[1]["netdata"]
    assert reasons(agent) == ([f"process {pid} runs without {lacking}"] if lacking else [])


def test_only_telegrafs_own_child_serves_it(build, doctor, host, processes, folder):
    shell = shutil.copy(program("dash"), folder / "telegraf")
    parent = processes.start(shell, "-c", '"$0" telegraf; :', build / "bin/gputally")
    print(file=parent.stdin, flush=True)
    assert parent.stdout.readline()
    with open(f"/proc/{parent.pid}/task/{parent.pid}/children") as children:
        show(host, *eventually(lambda: children.read().split()))
    assert doctor()[1]["telegraf"]["state"] == "not installed"
    show(host, parent.pid)
    assert doctor()[1]["telegraf"]["state"] == "ok"


@pytest.mark.parametrize(
    ("unit", "drop_in", "ruled_out"),
    [
        ("", "", ""),
        ("CapabilityBoundingSet=", "", FOUR),
        ("CapabilityBoundingSet=~CAP_BPF", "", "CAP_BPF"),
        ("CapabilityBoundingSet=~CAP_NET_RAW", "CapabilityBoundingSet=CAP_CHOWN", ""),
        (f"CapabilityBoundingSet={FOUR}", "CapabilityBoundingSet = ~cap_perfmon", "CAP_PERFMON"),
        (f"CapabilityBoundingSet={FOUR}", "CapabilityBoundingSet=", FOUR),
        ("CapabilityBoundingSet=CAP_CHOWN", "CapabilityBoundingSet=~", ""),
        ("CapabilityBoundingSet=CAP_BPF \\\n CAP_PERFMON 2", "", "CAP_SYS_PTRACE"),
    ],
)
def test_it_reads_a_units_bounding_set_as_systemd_does(doctor, host, unit, drop_in, ruled_out):
    install_collectd(host)
    host.write(UNIT, f"[Service]\n{unit}\n")
    host.write(f"{UNIT}.d/override.conf", "[Service]\nCapabilityBoundingSet=\n")
    host.write("etc/systemd/system/collectd.service.d/override.conf", f"[Service]\n{drop_in}\n")
    stopped = ["it is set up, but is not running"]
    agent = doctor()[1]["collectd"]
    assert reasons(agent) == ([f"its unit rules out {ruled_out}"] if ruled_out else stopped)
    for command in agent["problems"][0]["commands"]:
        if "systemctl" not in command:
            rooted = command.replace(" /etc/", f" {host.root}/etc/").replace("sudo ", "")
            run("sh", "-c", rooted, check=True)
    assert reasons(doctor()[1]["collectd"]) == stopped
