"""A scratch state folder, and the Slurm hooks on a scratch host."""

import datetime
import json
import os
import time

import pytest

from harness.nvml import FIRST
from harness.support import run, write

HEADER = '{"gputally_receipts":1}\n'
DAY = 86400


def receipts_name(days_ago=0):
    moment = datetime.datetime.fromtimestamp(time.time() - days_ago * DAY, datetime.UTC)
    return f"receipts-{moment:%Y-%m-%d}.jsonl"


def receipt(label, held=100, used=25, ago=0, gpus=("A",), user="user1", namespace="", account=""):
    """The line of an owner that held its GPUs, at 100 W and with 1,000 bytes, until `ago`."""
    until = int((time.time() - ago) * 1000)
    seconds = [held, held, held, 0, 0, 0, used, held - used]
    totals = [*(value * 10**9 for value in seconds), held * 100 * 10**6, 1000]
    head = [label, "job", user, namespace, account, label, until - held * 1000, until]
    line = [*head, {"storage": held * 10**9}, *([gpu, *totals] for gpu in gpus)]
    return json.dumps(line, separators=(",", ":")) + "\n"


class State:
    def __init__(self, binary, path):
        path.mkdir()
        self.binary = binary
        self.path = path
        self.options = ("--state-dir", path)

    def run(self, *arguments, **options):
        return run(self.binary, *arguments, "--config", "", *self.options, **options)

    def report(self, *arguments, by="owner"):
        """The lines of `gputally report` by their keys. It must have no complaint."""
        result = self.run("report", "--format", "json", "--by", by, *arguments)
        assert (result.returncode, result.stderr) == (0, "")
        return {line[by]: line for line in map(json.loads, result.stdout.splitlines())}

    def write_receipts(self, *lines, writer="json-0-a", days_ago=0):
        return write(self.path / writer / receipts_name(days_ago), HEADER + "".join(lines))

    def receipts(self):
        files = sorted(self.path.glob("*/receipts-*.jsonl"))
        return [json.loads(line) for file in files for line in file.read_text().splitlines()[1:]]

    def checkpoint(self):
        (path,) = self.path.glob("*/checkpoint.json")
        return path


class Slurm:
    def __init__(self, binary, host):
        self.binary = binary
        self.host = host
        self.returned = {}
        host.write("proc/sys/kernel/random/boot_id", "one-boot\n")

    def hook(self, name, job, gpu=FIRST):
        facts = {"ID": str(job), "USER": "user1", "ACCOUNT": "physics", "GPUS": gpu}
        environment = os.environ | {"SLURM_JOB_" + key: value for key, value in facts.items()}
        result = run(
            self.binary, "slurm", name, "--config", "", *self.host.options, env=environment
        )
        assert (result.returncode, result.stderr) == (0, "")
        self.returned[job] = time.monotonic_ns()

    def seconds(self, job):
        """What equals the job's time. An agent may see it run until its Epilog has returned."""
        (path,) = self.host.root.glob(f"run/gputally/*/{job}.*")
        record = json.loads(path.read_text())
        ends = (record["until_ns"], self.returned[job])
        least, most = ((end - record["from_ns"]) / 1e9 for end in ends)
        return pytest.approx((least + most) / 2, abs=(most - least) / 2 + 0.001)
