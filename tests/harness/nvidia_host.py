"""What the tests of NVIDIA GPUs need besides the stand-in for NVML."""

import os

from harness.fake_host import make_node


def status(report):
    return report.one("source", source="nvml")["status"]


def holder(processes, folder, *minors):
    job = processes.puppet()
    for minor in minors:
        job.open(make_node(folder / f"nvidia{minor}", 195, minor), os.O_PATH)
    return job


def describe_in_proc(nvml, host):
    for gpu in nvml.gpus:
        address = gpu["pci"][4:].lower()
        text = f"Model: \t Stand-in\nGPU UUID: \t {gpu['uuid']}\nDevice Minor: \t {gpu['minor']}\n"
        host.write(f"proc/driver/nvidia/gpus/{address}/information", text)
