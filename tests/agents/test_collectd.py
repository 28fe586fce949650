"""The plugin in the real collectd, read back through its own socket."""

import json
import os
import re
import resource
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.agents import documented
from harness.nvml import FIRST, GIB
from harness.support import GPU, NOBODY, RECORDING, capabilities_of, eventually, program, run, write

HOLDING = f"gputally-owner_gpu-root_idler-{FIRST}"


@pytest.mark.parametrize("daemonise", [False, True])
def test_values_come_back(collectd, nvml, idler, daemonise):
    fd = idler.open(GPU)
    collectd.start(
        f'Device "{GPU}"\nMaxOwners 100\nRunqueueHistogram true', daemonise, env=nvml.environment()
    )
    eventually(lambda: (collectd.value(f"{HOLDING}/duration-idle_seconds") or 0) > 1)
    assert collectd.value(f"{HOLDING}/bytes-memory_dedicated_bytes") == pytest.approx(4 * GIB)
    assert collectd.value(f"{HOLDING}/gauge-activity_idle") == 1
    # A rate spans one interval, and is off by as much as either of its two polls was held up.
    idle = f"{HOLDING}/total_time_in_ms-idle_seconds_total"
    eventually(lambda: collectd.value(idle) == pytest.approx(1000, rel=0.02))
    assert collectd.value(f"gputally-device-{FIRST}/temperature-temperature_celsius") == 61
    assert collectd.value(f"gputally-device-{FIRST}/power-power_watts") == 312.5
    assert collectd.value("gputally-owner-root_idler/count-threads") == 3
    assert collectd.value("gputally-source-bpf/gauge-status_ok") == 1

    idler.run(f"ioctls({fd}, 10)")
    eventually(lambda: collectd.value("gputally-owner-root_idler/gauge-workload_gpu_onset") == 1)
    assert "gputally-owner_syscall-root_idler-ioctl/derive-calls_total" in collectd.identifiers()
    assert not [name for name in collectd.identifiers() if name.startswith("gputally-process")]
    assert not re.search("too old|not found|[Ee]rror|failed", collectd.log())


def test_an_identifier_names_the_user_and_only_chosen_fields_come(collectd, processes, device):
    os.chmod(device, 0o666)
    processes.puppet(name="job", prefix=NOBODY).open(device, os.O_RDONLY | os.O_NOCTTY)
    chosen = 'Metrics "owner.t*" "owner.workload" "!*_onset"'
    collectd.start(f'Device "{device}"\nIdentifierLabels "user"\n{chosen}')
    instance = "gputally-owner-user_nobody--nobody_job"
    eventually(lambda: collectd.value(f"{instance}/count-threads") == 1)
    assert {name for name in collectd.identifiers() if "nobody_job" in name} == {
        f"{instance}/count-threads",
        f"{instance}/gauge-workload_gpu_held",
        f"{instance}/gauge-workload_no_gpu",
    }
    assert all(name.startswith("gputally-owner-") for name in collectd.identifiers())


def test_any_name_is_shown_under_an_identifier_of_its_own(collectd, hostile, device):
    collectd.start(f'Device "{device}"')
    jobs = hostile()

    def owners():
        return [
            name
            for name in collectd.identifiers()
            if re.search("_dev_pts.*/gauge-activity_unknown", name)
        ]

    eventually(lambda: len(owners()) == len(jobs))
    assert all(re.fullmatch(r"[\w.-]+/[\w.-]+", name, re.ASCII) for name in collectd.identifiers())
    assert [collectd.value(name) for name in owners()] == [1] * len(jobs)
    assert "too old" not in collectd.log()


def test_long_names_with_one_beginning_stay_apart(collectd, processes, cgroup):
    for ending in "ab":
        processes.puppet(cgroup=cgroup.child(f"{'x' * 150}{ending}.service"))
    collectd.start(f'WatchCgroups "{cgroup.name}"')
    eventually(
        lambda: (
            len(
                [
                    n
                    for n in collectd.identifiers()
                    if re.match(r"gputally-owner-x.*count-processes", n)
                ]
            )
            == 2
        )
    )
    assert "too old" not in collectd.log()


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("WatchCgroup 1", "WatchCgroup: no such option; the nearest is watch-cgroups"),
        ('Processes "some"', "Processes: expected one of none, gpu, all"),
    ],
)
def test_a_bad_option_is_named(collectd, option, message):
    result = subprocess.run(
        [collectd.binary, "-T", "-C", collectd.configure(option)], capture_output=True, timeout=30
    )
    assert result.returncode != 0
    assert message in collectd.log()


def test_a_typo_in_the_config_file_costs_only_gputally(collectd, folder):
    shutil.copy("/usr/lib/collectd/uptime.so", folder / "plugins")
    collectd.more_settings = "LoadPlugin uptime"
    options = f'Config "{write(folder / "gputally.conf", "max-owner = 3")}"'
    # Debian's unit starts the daemon only if this check passes.
    assert run(collectd.binary, "-t", "-C", collectd.configure(options)).returncode == 0
    collectd.start(options)
    eventually(lambda: len(collectd.stored("uptime/uptime")) > 1)
    assert collectd.identifiers() == ["uptime/uptime"]
    assert "line 1: max-owner: no such option; the nearest is max-owners" in collectd.log()


def test_a_missing_device_costs_only_that_device(collectd):
    collectd.start(f'Device "/dev/missing" "{GPU}"')
    eventually(lambda: collectd.value("gputally-source-devices/gauge-status_failed") == 1)
    assert [name for name in collectd.identifiers() if name.startswith("gputally-device-_dev_full")]
    assert "device: /dev/missing: No such file" in collectd.log()


def test_it_leaves_the_daemons_signals_alone_and_has_one_child(collectd, nvml):
    def signals(text):
        # The C library takes signal 33 for itself once there are threads.
        return {
            name: int(mask, 16) & ~(1 << 32)
            for name, mask in re.findall(r"Sig(Ign|Cgt):\s+(\w+)", text)
        }

    collectd.start("", env=nvml.environment())
    eventually(nvml.users)
    own = Path(f"/proc/{collectd.process.pid}")
    with_plugin = signals((own / "status").read_text())
    tasks = (own / "task").iterdir()
    children = [int(pid) for task in tasks for pid in (task / "children").read_text().split()]
    assert children == nvml.users()
    assert [Path(f"/proc/{pid}/comm").read_text() for pid in children] == ["gputally-nvml\n"]
    collectd.process.terminate()
    assert collectd.process.wait(10) == 0

    config = collectd.folder / "collectd.conf"
    config.write_text(config.read_text().split("LoadPlugin gputally")[0])
    (collectd.folder / "log").unlink()
    plain = collectd.processes.start(collectd.binary, "-f", "-C", config)
    eventually(lambda: (collectd.folder / "log").exists() and "read-loop" in collectd.log())
    assert signals(Path(f"/proc/{plain.pid}/status").read_text()) == with_plugin


def test_it_shuts_down_with_nvml_hung(collectd, nvml):
    collectd.start("", env=nvml.environment())
    (child,) = eventually(nvml.users)
    eventually(lambda: collectd.value("gputally-source-nvml/gauge-status_ok") == 1)
    nvml.set(hang="compute")
    eventually(lambda: collectd.value("gputally-source-nvml/gauge-status_stalled") == 1)
    collectd.process.terminate()
    assert collectd.process.wait(10) == 0
    eventually(lambda: not nvml.is_open_in(child))


def test_one_symbol_is_exported_and_nvml_is_not_linked(build):
    library = build / "lib/gputally.so"
    symbols = subprocess.check_output([program("nm"), "-Dj", "--defined-only", library], text=True)
    assert symbols.split() == ["module_register"]
    assert "nvidia" not in subprocess.check_output([program("readelf"), "-d", library], text=True)


def test_the_daemon_outlives_a_time_with_no_descriptors(collectd, processes, device):
    job = processes.puppet(name="job")
    fd = job.open(device, os.O_RDONLY | os.O_NOCTTY)
    collectd.start(f'Device "{device}"')
    job.run(f"ioctls({fd}, 7)")
    threads = "gputally-owner-root_job/count-threads"
    eventually(lambda: collectd.value(threads) == 1)
    limits = resource.prlimit(collectd.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(collectd.process.pid, resource.RLIMIT_NOFILE, (0, limits[1]))
    job.run(f"ioctls({fd}, 5)")
    job.run("time.sleep(2); threading.Thread(target=time.sleep, args=(300,)).start()")
    resource.prlimit(collectd.process.pid, resource.RLIMIT_NOFILE, limits)
    eventually(lambda: collectd.value(threads) == 2)
    eventually(lambda: collectd.value("gputally-source-bpf/gauge-status_ok") == 1)
    assert collectd.stored("gputally-owner-root_job/derive-ioctls_total")[-1] == 12
    assert capabilities_of(collectd.process.pid) == capabilities_of("self")


def test_a_replay_and_its_end(collectd):
    collectd.start(f'Replay "{RECORDING}"')
    memory = f"gputally-owner_gpu-slurm_4821-{FIRST}/bytes-memory_dedicated_bytes"
    eventually(lambda: collectd.stored(memory) == [61 * GIB] * 3)
    assert collectd.process.poll() is None


def test_the_manuals_query_gives_idle_hours_by_user(collectd, folder):
    collectd.start(f'Replay "{RECORDING}"\nIdentifierLabels "user"')
    files = "host/gputally-owner_gpu-user_*/total_time_in_ms-idle_seconds_total-*"
    eventually(lambda: len(collectd.stored("*slurm_4821*/*-idle_seconds_total")) == 3)
    holders = {path.parent.name.removeprefix("gputally-") for path in folder.glob(files)}
    users = [name.removeprefix("owner_gpu-user_").split("--")[0] for name in holders]
    assert len(users) > len(set(users)) > 1
    # These are write_prometheus's names for those series, each idle for all of a day.
    name = 'collectd_gputally_total_time_in_ms_total{{gputally="{}",type="idle_seconds_total"}}'
    series = [{"series": name.format(one), "values": "0+3600000x48"} for one in holders]
    hours = [{"labels": f'{{user="{one}"}}', "value": 24 * users.count(one)} for one in set(users)]
    (query,) = documented("docs/collectd.md", "promql")
    check = {"expr": query, "eval_time": "36h", "exp_samples": hours}
    test = {"interval": "1h", "input_series": series, "promql_expr_test": [check]}
    file = write(folder / "query.yaml", json.dumps({"evaluation_interval": "1h", "tests": [test]}))
    result = run(program("promtool"), "test", "rules", file)
    assert result.returncode == 0, result.stdout + result.stderr
