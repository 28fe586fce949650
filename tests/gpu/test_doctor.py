"""`gputally doctor`, on sources that fail and on agents in a stand-in tree."""

import re
import shutil

import pytest

from harness.doctor import advice
from harness.support import NOBODY, run, write


@pytest.fixture
def doctor(build, host):
    def ask(*options, **more):
        return run(
            build / "bin/gputally",
            "doctor",
            "--interval",
            0.1,
            "--bpf",
            "off",
            *host.options,
            *options,
            **more,
        )

    host.write("sys/fs/cgroup/cgroup.controllers", "")
    return ask


@pytest.mark.parametrize(
    ("code", "state", "command"),
    [
        (9, "absent", "sudo modprobe nvidia"),
        (18, "failed", "modprobe -r"),
        (4, "denied", "usermod -aG"),
    ],
)
def test_each_refusal_of_nvml_has_its_command(doctor, nvml, code, state, command):
    nvml.set(init=code)
    result = doctor(env=nvml.environment())
    text, (given,) = advice(result, "nvml")
    assert (result.returncode, text.split()[0], command in given) == (1, state, True)


def test_nvml_is_missed_only_beside_an_nvidia_gpu(doctor, host, nvml):
    result = doctor()
    assert advice(result, "nvml")[1] == []
    assert advice(result, "netdata")[0] == "not installed\n"
    assert (result.returncode, "0 GPUs" in result.stdout) == (0, True), result.stdout
    host.write("proc/driver/nvidia/gpus/0000:3b:00.0/information", "Device Minor: 0\n")
    assert advice(doctor(), "nvml")[1] == ["sudo apt install libnvidia-ml1"]
    host.write("run/gputally.release", "")
    assert advice(doctor(env=nvml.environment()), "nvml")[1] == ["sudo rm /run/gputally.release"]


def test_without_privileges_it_names_its_own_file(build, folder):
    (folder / "it's here").mkdir()
    copy = shutil.copy(build / "bin/gputally", folder / "it's here")
    text, commands = advice(run(*NOBODY, copy, "doctor", "--interval", 0.1), "bpf")
    assert text.startswith("denied")
    (setcap,) = (command for command in commands if "setcap" in command)
    run("sh", "-c", setcap.removeprefix("sudo "), check=True)
    assert advice(run(*NOBODY, copy, "doctor", "--interval", 0.1), "bpf")[0] == "ok\n"


def test_telegraf_and_its_unit(doctor, host):
    def mend(command):
        rooted = re.sub(" (/etc/)", f" {host.root}\\1", command).replace("sudo ", "")
        run("sh", "-c", rooted, check=True)

    for path in ("usr/bin/telegraf", "usr/bin/gputally"):
        host.write(path, "")
    host.write("etc/telegraf/telegraf.d/other.conf", '# command = ["gputally"]\n')
    host.write("lib/systemd/system/telegraf.service", "[Service]\nCapabilityBoundingSet=\n")
    text, commands = advice(doctor(), "telegraf")
    assert "no input runs gputally" in text
    assert "its unit rules out" in text
    assert commands[-1] == "sudo systemctl restart telegraf"
    for command in commands:
        if "systemctl" not in command:
            mend(command)
    assert "it is set up, but is not running\n" in advice(doctor(), "telegraf")[0]
    host.process(10, "telegraf")
    assert "is not running gputally" in advice(doctor(), "telegraf")[0]
    write(host.root / "proc/11/status", "Name:\tgputally\nPPid:\t10\n")
    assert advice(doctor(), "telegraf")[0] == "ok\n"
