"""What Slurm and a kubelet leave below a scratch host root."""

import json
import shutil

from harness.support import run

CHECKPOINT = "var/lib/kubelet/device-plugins/kubelet_internal_checkpoint"
DRA_STATE = "var/lib/kubelet/dra_manager_state"


def put_in_cgroup(host, path, pid, **process):
    host.write(f"sys/fs/cgroup{path}/cgroup.procs", f"{pid}\n")
    host.write(f"proc/{pid}/comm", process.get("comm", "job") + "\n")
    host.process(pid, cgroup="0::" + path, **process)


def take_from_cgroup(host, path, pid):
    """The process ends at once, as a real one does."""
    (host.root / f"proc/{pid}").rename(host.root / f"ended-{pid}")
    shutil.rmtree(host.root / f"sys/fs/cgroup{path}")


class Slurm:
    def __init__(self, build, host):
        self.binary = build / "bin/gputally"
        self.host = host
        self.records = host.root / "run/gputally/jobs"
        host.write("proc/sys/kernel/random/boot_id", "first\n")
        host.write("sys/fs/cgroup/cgroup.procs", "")

    def environment(self, job, gpus):
        said = {"ID": job, "GPUS": gpus, "USER": "user1", "ACCOUNT": "physics", "PARTITION": "main"}
        variables = {f"SLURM_JOB_{key}": str(value) for key, value in said.items()}
        return variables | {"SLURMD_NODENAME": "gpu02", "PATH": "/usr/bin"}

    def hook(self, name, job, gpus="0", *options, prefix=(), **variables):
        """Runs the Prolog's or Epilog's command, and gives what it complained of."""
        command = (self.binary, "slurm", name, "--config", "", *self.host.options, *options)
        result = run(*prefix, *command, env=self.environment(job, gpus) | variables)
        assert (result.returncode, result.stdout) == (0, "")
        return result.stderr

    def cgroup(self, job):
        return f"/system.slice/slurmstepd.scope/job_{job}/step_batch/user/task_0"

    def task(self, job, pid, **process):
        put_in_cgroup(self.host, self.cgroup(job), pid, **process)

    def backdate(self, job, seconds):
        record = json.loads((self.records / str(job)).read_text())
        record["from_ns"] -= seconds * 10**9
        self.host.write(f"run/gputally/jobs/{job}", json.dumps(record))


class Kubelet:
    """Pod `n` is `ml/train-n`. Its sandbox has the PID `100 n`, and its container the next."""

    def __init__(self, host):
        self.host = host

    def uid(self, pod):
        return f"{pod:08}-2222-3333-4444-555555555555"

    def cgroup(self, pod, pid):
        name = "kubepods-pod" + self.uid(pod).replace("-", "_")
        return f"/kubepods.slice/{name}.slice/cri-containerd-{pid:064}.scope"

    def start(self, pod):
        self.host.write(f"var/log/pods/ml_train-{pod}_{self.uid(pod)}/main/0.log", "")
        put_in_cgroup(self.host, self.cgroup(pod, 100 * pod), 100 * pod, comm="pause", uid=65535)
        return self.container(pod, "main", 100 * pod + 1)

    def container(self, pod, name, pid):
        self.host.write(f"var/log/containers/train-{pod}_ml_{name}-{pid:064}.log", "")
        put_in_cgroup(self.host, self.cgroup(pod, pid), pid)
        return pid

    def prefix(self):
        """For a command that is to see these files, beside the real processes and cgroups."""
        script = 'for part in lib log; do mount --bind "$0/var/$part" /var/$part; done; exec "$@"'
        return ("unshare", "-m", "sh", "-c", script, self.host.root)

    def end_sandbox(self, pod):
        take_from_cgroup(self.host, self.cgroup(pod, 100 * pod), 100 * pod)

    def checkpoint(self, *entries):
        """Each entry is a pod, a container's name and its devices' ids."""
        listed = [
            {"PodUID": self.uid(pod), "ContainerName": name, "DeviceIDs": {"0": ids}}
            for pod, name, ids in entries
        ]
        data = {"PodDeviceEntries": listed or None}
        return self.host.write(CHECKPOINT, json.dumps({"Data": data, "Checksum": 1}))

    def claim(self, pods, device, driver="gpu.nvidia.com"):
        claim = {"PodUIDs": {self.uid(pod): {} for pod in pods}, "Namespace": "ml"}
        claim["DriverState"] = {driver: {"Devices": [{"DeviceName": device}]}}
        self.host.write(
            DRA_STATE, json.dumps({"Data": json.dumps({"ClaimInfoStateList": [claim]})})
        )
