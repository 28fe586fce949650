"""Real Slurm under real systemd, beside real collectd, with the stand-in for NVML.

It leaves its recording in the build folder, as `slurm.jsonl`.
"""

import base64
import gzip
import os
import re

import pytest

from harness.agents import example
from harness.monitor import reports_in
from harness.nvml import GIB
from harness.support import PROJECT, eventually, run
from harness.systemd_guest import SystemdGuest

pytestmark = pytest.mark.skipif(not os.environ.get("ALL_KERNELS"), reason="for --all-kernels")

INTERVAL = 5
# Seconds of this machine's. What is checked is timed by the guest's clock.
PATIENCE = 600
LIBRARIES = "/usr/lib/x86_64-linux-gnu"
SETUP = f"""
install /mnt/gputally /usr/bin
# On one emulated CPU, a hook that waits its turn runs out of its second.
printf '%s\\n' '#!/bin/sh' 'exec chrt --fifo 1 /usr/bin/gputally "$@" 2>>/run/hooks.log' |
  install /dev/stdin /usr/local/bin/gputally
install /mnt/gputally.so /usr/lib/collectd
install /mnt/libnvidia-ml.so.1 {LIBRARIES}
install -D -t /etc/slurm/gputally /mnt/prolog /mnt/epilog
install -d -m 1777 /work /var/lib/gputally
for minor in $(seq 0 9); do mknod -m 666 /dev/nvidia$minor c 195 $minor; done
useradd user1; useradd user2
# With 127.0.0.1 alone, Slurm resolves no address.
ip address add 127.0.0.2/8 dev lo

cat >/etc/slurm/slurm.conf <<END
{example("slurm/slurm.conf")}
ClusterName=test
SlurmctldHost=guest(127.0.0.1)
SlurmUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
TaskPlugin=task/cgroup
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
GresTypes=gpu
MpiDefault=none
SlurmdParameters=config_overrides
MessageTimeout=100
BatchStartTimeout=200
ReturnToService=2
NodeName=guest NodeAddr=127.0.0.1 CPUs=16 Gres=gpu:9
PartitionName=main Nodes=guest Default=YES
END
echo ConstrainDevices=yes >/etc/slurm/cgroup.conf
echo 'Name=gpu File=/dev/nvidia[1-9]' >/etc/slurm/gres.conf
echo 'identifier-labels = user,account' >/etc/gputally.conf
printf '%s\\n' 'Interval {INTERVAL}' 'FQDNLookup false' 'LoadPlugin '{{csv,gputally}} \\
  '<Plugin csv>' 'DataDir "/run/csv"' '</Plugin>' >/etc/collectd/collectd.conf

# A job notes its name, id and PID, and the minors that Slurm's device filter lets it reach.
install /dev/stdin /work/job <<'END'
#!/bin/bash
for minor in {{1..9}}; do
  : 2>/work/error.$$ </dev/nvidia$minor
  read -r error </work/error.$$
  [[ $error == *permitted* ]] || minors+=" $minor"
done
setsid sleep 3600 &
echo "$1$SLURM_ARRAY_TASK_ID $SLURM_JOB_ID $! $minors" >/work/started.$SLURM_JOB_ID
[[ $1 == steps ]] || wait
END
systemctl start munge slurmctld slurmd
"""
SUBMIT = """
cd /work
as() { setpriv --reuid "$1" --regid "$1" --init-groups "${@:2}"; }
as user1 sbatch -A physics --gres gpu:1 job works
as user2 sbatch -A biology --gres gpu:1 job idles
as user1 sbatch -A physics --gres gpu:2 job half
as user2 sbatch -A physics --gres gpu:1 job none
as user1 sbatch -A biology --gres gpu:1 --array 7-8 job array
as user2 sbatch -A biology --gres gpu:1 --wrap 'srun ./job steps; sleep 3600; srun true'
as user1 salloc -A physics --gres gpu:1 --no-shell --job-name shell
"""
# Each job's user, account and the tenures of its GPUs.
JOBS = {
    "works": ("user1", "physics", ["open"]),
    "idles": ("user2", "biology", ["open"]),
    "half": ("user1", "physics", ["open", "unopened"]),
    "none": ("user2", "physics", ["unopened"]),
    "array7": ("user1", "biology", ["unopened"]),
    "array8": ("user1", "biology", ["unopened"]),
    "steps": ("user2", "biology", ["unopened"]),
    "shell": ("user1", "physics", ["unopened"]),
}


def started_jobs(guest):
    """Each job's id, PID and minors, once all run. A bare `salloc` has the GPU that is left."""
    script = "until [ $(cat /work/started.* | wc -l) = 7 ]; do sleep 3; done 2>/dev/null"
    lines = guest.run(f"{script}; cat /work/started.*", timeout=PATIENCE).splitlines()
    jobs = {name: [*map(int, numbers)] for name, *numbers in map(str.split, lines)}
    (last,) = set(range(1, 10)) - {minor for job in jobs.values() for minor in job[2:]}
    return jobs | {"shell": [int(guest.run("squeue -h -n shell -o %A")), None, last]}


def in_collectd(guest, moment):
    """Each plugin instance's tenure in the second report after `moment`, if that has come."""
    script = "cd /run/csv/guest; tail -vn+2 gputally-owner_gpu-*/gauge-tenure_*"
    files = re.findall(
        r"==> gputally-owner_gpu-(.*)/gauge-tenure_(\w+)-.*\n((?:\d.*\n)*)", guest.run(script)
    )
    values = [
        (round(float(time) * 1000), instance, tenure, float(value))
        for instance, tenure, lines in files
        for time, value in (line.split(",") for line in lines.split())
    ]
    # A third report proves that all of the second is written.
    times = sorted({time for time, *_ in values if time > moment})
    if len(times) < 3:
        return None
    return {name: tenure for time, name, tenure, value in values if time == times[1] and value}


def test_each_allocated_gpu_has_its_owner(build, processes, folder, nvml):
    guest = SystemdGuest(processes, folder, steady_speed=True)
    for file in ("bin/gputally", "lib/gputally.so", "tests/nvml-current/libnvidia-ml.so.1"):
        guest.provide(build / file)
    for script in ("prolog", "epilog"):
        guest.provide(PROJECT / "examples/slurm" / script)

    def publish():
        """Gives the guest the stand-in's scenario, and returns the guest's time in ms."""
        copy = f"cp {guest.provide(nvml.path)} /usr/next; mv /usr/next {LIBRARIES}/nvml.json"
        return int(guest.run(f"{copy}; date +%s%3N"))

    def reports_after(moment):
        packed = guest.run(
            f"sleep {INTERVAL}; cp /run/recording /run/copy; gzip </run/copy | base64"
        )
        (build / "slurm.jsonl").write_bytes(gzip.decompress(base64.b64decode(packed)))
        replayed = run(build / "bin/gputally", "json", "--replay", build / "slurm.jsonl").stdout
        return [report for report in reports_in(replayed) if report[0]["unix_ms"] > moment]

    def wait_for_sources(*names):
        """Under emulation the start takes long, and it is not what is timed."""
        for name in names:
            series = f"/run/csv/guest/gputally-source-{name}/gauge-status_ok-*"
            guest.run(f"until tail -qn1 {series} | grep -q ',1'; do sleep {INTERVAL}; done")

        def all_work():
            last = reports_after(0)[-1:]
            return last and all(last[0].find("source", source=n, status="ok") for n in names)

        eventually(all_work, timeout=PATIENCE)

    nvml.set_gpu_count(10)
    publish()
    guest.run(SETUP)
    guest.run("systemctl start collectd")
    guest.run(f"systemd-run /usr/bin/gputally record /run/recording --interval {INTERVAL}")
    wait_for_sources("bpf", "nvml")
    guest.run(SUBMIT, timeout=PATIENCE)
    jobs = started_jobs(guest)
    assert guest.run("cat /run/hooks.log; ls /run/gputally/jobs").split() == list("12345678")
    wait_for_sources("nvml", "allocations")
    now = int(guest.run("date +%s%6N"))
    gpus = {gpu["minor"]: gpu for gpu in nvml.gpus}
    for name in ("works", "idles", "half"):
        _, pid, minor, *_ = jobs[name]
        use = [] if name == "idles" else [{"pid": pid, "sm": 90, "from": now}]
        gpus[minor] |= {"compute": [[pid, 4 * GIB]], "use": use}
    nvml.set()
    opened = publish()

    expected = {
        (f"slurm/{jobs[name][0]}", gpus[minor]["uuid"]): (user, account, tenure)
        for name, (user, account, tenures) in JOBS.items()
        for minor, tenure in zip(jobs[name][2:], tenures, strict=True)
    }
    (report,) = eventually(lambda: reports_after(opened)[1:2], timeout=PATIENCE)
    assert expected == {
        (row["owner"], row["gpu"]): (row.get("user"), row.get("account"), row.get("tenure"))
        for row in report.all("owner_gpu")
    }
    for line in guest.run("squeue -h -r -o '%A %i'").splitlines():
        number, name = line.split()
        task = report.one("owner", owner=f"slurm/{number}").get("array_task")
        assert task == (name if "_" in name else None)
    instances = {
        f"user_{user}-account_{account}--{owner.replace('/', '_')}-{gpu}": tenure
        for (owner, gpu), (user, account, tenure) in expected.items()
    }
    assert eventually(lambda: in_collectd(guest, opened), timeout=PATIENCE) == instances

    # The owners were also right from the second report after each one's Prolog.
    so_far = reports_after(0)
    for (owner, gpu), (user, account, _) in expected.items():
        record = f"/run/gputally/jobs/{owner.removeprefix('slurm/')}"
        given = int(guest.run(f"date -r {record} +%s%3N"))
        second = [one for one in so_far if one[0]["unix_ms"] > given][1]
        row = second.one("owner_gpu", owner=owner, gpu=gpu)
        assert (row["user"], row["account"], row["tenure"]) == (user, account, "unopened")

    for name, activity in (("works", "active"), ("idles", "idle"), ("none", "idle")):
        assert so_far[-1].one("owner_gpu", owner=f"slurm/{jobs[name][0]}")["activity"] == activity

    # Slurm kills what is in the job's cgroup, so only a process that has left it lives on.
    number, pid, minor = jobs["idles"]
    guest.run(f"echo {pid} >/sys/fs/cgroup/cgroup.procs")
    cancelled = int(guest.run(f"date +%s%3N; scancel {number} {jobs['none'][0]}"))

    def leftovers():
        rows = [one.find("owner_gpu", tenure="leftover") for one in reports_after(cancelled)]
        return [row for row in rows if row]

    row = eventually(leftovers, timeout=PATIENCE)[0]
    assert (row["owner"], row["gpu"]) == (f"slurm/{number}", gpus[minor]["uuid"])
    assert (row["user"], row["leftover_pids"]) == ("user2", str(pid))
    print(f"leftover after {row['unix_ms'] - cancelled} ms")
    assert row["unix_ms"] - cancelled < 60_000

    summary = f"/work/gputally-{jobs['none'][0]}-guest.txt"
    eventually(lambda: guest.attempt(f"test -s {summary}")[0] == 0, timeout=PATIENCE)
    assert guest.run(f"stat -c %U {summary}") == "user2\n"
    assert "allocated and not opened" in guest.run(f"cat {summary}")
    assert "drain" not in guest.run("sinfo -h -o %T")
