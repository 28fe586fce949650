"""The hardware kit, against stand-ins for NVML, libcuda, nvidia-smi and the MPS daemon."""

import json
import os
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest

from harness.nvml import FIRST, SECONDS
from harness.support import NOBODY, PROJECT, eventually, run, write

pytestmark = pytest.mark.long

HARDWARE = PROJECT / "tests/hardware"

NVIDIA_SMI = """
import ctypes, struct, sys, time
assert sys.argv[1:3] == ["pmon", "-i"]
nvml, gpu = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_void_p()
assert nvml.nvmlInit_v2() == nvml.nvmlDeviceGetHandleByUUID(sys.argv[3].encode(), ctypes.byref(gpu))
print("#Time gpu pid type sm mem enc dec jpg ofa fb ccpm command\\n#HH:MM:SS Idx # C/G % % % % % %")
while True:
    out, count = ctypes.create_string_buffer(3200), ctypes.c_uint(100)
    since = ctypes.c_uint64(int(time.time() * 1e6))
    time.sleep(0.3)
    nvml.nvmlDeviceGetProcessUtilization(gpu, out, ctypes.byref(count), since)
    for pid, _, sm, *_ in struct.iter_unpack("IQ4I", out):
        if pid:
            print(time.strftime("%T"), 0, pid, "C", sm, "- - - - - 256 0 job", flush=True)
"""

MPS_CONTROL = """
import os, pathlib, sys, time
control = pathlib.Path(os.environ["CUDA_MPS_PIPE_DIRECTORY"]) / "control"
if sys.argv[1:] == ["-f"]:
    control.with_name("new").write_text(str(os.getpid()))
    control.with_name("new").rename(control)
    while control.exists():
        time.sleep(0.05)
    print("the daemon quit in", control.parent)
elif input() == "quit":
    control.unlink()
"""


@pytest.fixture
def kit(build, folder):
    """It has been moved since it was made, to a path with a space in it."""
    result = run(HARDWARE / "make_kit", build, folder / "made")
    assert result.returncode == 0, result.stderr
    return (folder / "made").rename(folder / "the kit")


@pytest.fixture
def driver(build, folder, nvml):
    """The options for `run` that give it the stand-in libraries, and no program of NVIDIA's."""
    shutil.copy(build / "tests/cuda/libcuda.so.1", nvml.libraries / "nvml-current")
    (folder / "path").mkdir()
    for name in ("sh", "env", "dirname", "setpriv"):
        (folder / "path" / name).symlink_to(shutil.which(name))
    return {"env": nvml.environment() | {"PATH": str(folder / "path")}, "cwd": folder}


def install(folder, name, code):
    write(folder / "path" / name, f"#!{sys.executable} -S\n{code}").chmod(0o755)


def lines(path):
    """All but a last line that was cut short."""
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]]


def table(text, first_title, keys=1):
    """The rows below a heading, by their first cells, with numbers for figures."""
    titles, *rows = (line.split() for line in text[text.index(first_title + "  ") :].splitlines())
    cells = {}
    for row in rows:
        if len(row) != len(titles):
            break
        values = [float(cell) if re.fullmatch(r"[\d.]+", cell) else cell for cell in row]
        cells["/".join(row[:keys])] = dict(zip(titles, values, strict=True))
    return cells


def test_a_whole_run_sets_what_was_reported_beside_the_truth(kit, driver, nvml, folder):
    install(folder, "nvidia-smi", NVIDIA_SMI)
    install(folder, "nvidia-cuda-mps-control", MPS_CONTROL)
    nvml.set_gpu(0, gpm=True, counts_traffic=True, delay_ms={"memory": 5})
    result = run(kit / "run", "--time-scale", 0.06, **driver)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    results = folder / "gputally-results"
    assert (results / "summary.txt").read_text() in result.stdout
    assert "Stand-in GPU, driver 595.45.04" in result.stdout
    assert "clock is Unix time" in result.stdout

    # What each job says of itself is what the stand-in for libcuda was truly asked to do.
    loads = {line["load"]: line for line in lines(results / "truth.jsonl")[1:]}
    work = [line.split() for line in nvml.beside("work").read_text().splitlines()]
    kernels = [[int(word) for word in line[1:4]] for line in work if line[4:5] == ["100"]]
    for name in ("steady", "light", "20ms-in-5s", "100ms-in-15s", "pair", "busy-and-idle"):
        for job in loads[name]["jobs"]:
            launched = [until - start for pid, start, until in kernels if pid == job["pid"]]
            assert sum(launched) == job["on_engine_us"]
            assert bool(launched) == job["works"]
    churn = range(loads["churn"]["from_us"], loads["churn"]["until_us"])
    assert len({pid for pid, start, _ in kernels if start in churn}) > 1

    rows = table(result.stdout, "LOAD", keys=2)
    most = {"idle/holder": 0, "steady/half": 51, "light/4-percent": 4.1, "copies/copier": 0}
    most |= {"20ms-in-5s/bursts": 0.5, "100ms-in-15s/bursts": 0.8, "matrix/product": 100}
    most |= {"pair/95-percent": 100, "pair/5-percent": 5.1, "spin/spinner": 100}
    most |= {"hang/rank": 100}
    most |= {"busy-and-idle/busy": 100, "busy-and-idle/holder": 0, "mps/busy": 100, "mps/holder": 0}
    assert rows.keys() == most.keys()
    for name, percent in most.items():
        assert percent / 4 <= rows[name]["TRUE%"] <= percent, name
    assert min(rows["spin/spinner"][title] for title in ("DRIVER%", "PMON%", "DEVICE%")) > 50
    assert rows["spin/spinner"]["ACTIVE"] > 0
    assert rows["busy-and-idle/holder"]["ACTIVE"] == 0
    assert rows["copies/copier"]["DRIVER%"] == rows["mps/busy"]["DRIVER%"] == 0
    assert re.search(r"copies moved \d+\.\d MB/s", result.stdout)
    assert re.search(r"matrix was spinning in 0 of the \d+ reports", result.stdout)

    answers = lines(results / "nvml.jsonl")
    asked = {(line["call"].removeprefix("nvmlDeviceGet"), line.get("cursor")) for line in answers}
    for call in ("ProcessUtilization", "ProcessesUtilizationInfo", "Samples"):
        assert {(call, cursor) for cursor in ("0", "1s", "10s", "moving")} <= asked
    clients = [line["answer"] for line in answers if "MPSCompute" in line["call"]]
    assert {job["pid"] for job in loads["mps"]["jobs"]} <= {e[0] for each in clients for e in each}
    metrics = [line["answer"] for line in answers if line["call"] == "nvmlGpmMetricsGet"]
    assert max(value for each in metrics for number, _, value in each if number == 21) > 500
    calls = table(result.stdout, "CALL")
    assert calls["nvmlDeviceGetPowerUsage"]["CODES"] == 3
    assert calls["nvmlDeviceGetMemoryInfo_v2"]["IN_CHURN_MS"] >= 5

    replayed = run(kit / "launch", "gputally", "json", "--replay", results / "recording.jsonl")
    assert '"comm":"spinner"' in replayed.stdout
    pipes = re.search(r"the daemon quit in (.*)", (results / "log.txt").read_text())[1]
    assert not Path(pipes).exists()
    eventually(lambda: not nvml.users())


def test_it_runs_unprivileged_on_a_driver_with_other_habits(kit, driver, nvml, folder):
    nvml.set(clock="boot")
    nvml.set_gpu(0, codes={"samples:new": 3})
    write(nvml.beside("work"), "").chmod(0o666)
    write(nvml.beside("engine"), "").chmod(0o666)
    (folder / "out").mkdir()
    os.chown(folder / "out", 65534, 65534)
    options = ["--only", "idle,spin,mps", "--time-scale", 0.08, "--out", "out"]
    result = run(*NOBODY, kit / "run", *options, **driver)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "clock counts from boot" in result.stdout
    assert "mps skipped: this host has no nvidia-cuda-mps-control" in result.stdout
    rows = table(result.stdout, "LOAD", keys=2)
    assert rows["idle/holder"]["VERDICT"] == "right"
    assert rows["spin/spinner"]["DRIVER%"] > 50
    assert rows["spin/spinner"]["PMON%"] == "-"
    last = [line for line in lines(folder / "out/nvml.jsonl") if line.get("cursor") == "1s"][-1]
    assert last["cursor_us"] == pytest.approx(last["boot_us"] - SECONDS, abs=SECONDS / 2)


def test_a_load_that_fails_is_named_and_the_rest_go_on(kit, driver, nvml):
    nvml.set(cuda_fails="cuLaunchKernel")
    result = run(kit / "run", "--only", "spin,idle", "--time-scale", 0.01, **driver)
    assert result.returncode == 1
    assert "spin failed: cuLaunchKernel gives CUDA_ERROR_UNKNOWN" in result.stdout
    assert table(result.stdout, "LOAD", keys=2).keys() == {"idle/holder"}


def test_an_interrupted_run_ends_its_processes_and_keeps_its_results(kit, driver, nvml, processes):
    running = processes.start(kit / "run", "--only", "spin,idle", **driver)
    eventually(nvml.beside("engine").exists)
    children = Path(f"/proc/{running.pid}/task/{running.pid}/children").read_text().split()
    running.send_signal(signal.SIGINT)
    assert running.wait(20) == 1
    assert running.stdout.read().count("failed: the run was interrupted") == 2
    assert [Path(f"/proc/{pid}").exists() for pid in children] == [False] * 3


@pytest.mark.parametrize("lacking", ["library", "device"])
def test_with_no_gpu_it_says_so_and_leaves_nothing(kit, driver, nvml, folder, lacking):
    if lacking == "library":
        # An empty file hides the driver of a host that has one.
        (nvml.libraries / "nvml-current/libcuda.so.1").write_text("")
    nvml.set_gpu_count(0)
    result = run(kit / "run", **driver)
    assert (result.returncode, result.stdout) == (1, "")
    assert "no NVIDIA GPU can be used here" in result.stderr
    assert {"library": "libcuda.so.1", "device": "CUDA_ERROR_NO_DEVICE"}[lacking] in result.stderr
    assert not (folder / "gputally-results").exists()


def test_bad_options_and_a_used_folder_are_refused(kit, driver, build, folder):
    refused = [["--only", "nap"], ["--time-scale", "0"], ["--out"], ["--out", kit], ["--fast"]]
    assert [run(kit / "run", *options, **driver).returncode for options in refused] == [2] * 5
    assert "neither empty nor a kit" in run(HARDWARE / "make_kit", build, folder).stderr


def test_the_kits_own_libraries_are_enough_for_its_programs(kit):
    loader = [kit / "glibc/ld.so", "--library-path", f"{kit}/glibc:{kit}/lib"]
    for name in ("hardware_kit", "gputally"):
        found = re.findall(
            r"^\s*lib\S+ => (.*) \(", run(*loader, "--list", kit / "bin" / name).stdout, re.M
        )
        assert {Path(path).parent.parent for path in found} == {kit}
        assert run(*loader, kit / "bin" / name, "--help").returncode == 0


@pytest.mark.parametrize(
    ("works", "pause", "reports", "verdict"),
    [
        (False, 20, [("idle", 4), ("unknown", None)], "right"),
        (False, 20, [("idle", 4), ("active", 0)], "WRONG"),
        (True, 0.1, [("active", 0), ("unknown", None)], "right"),
        (True, 0.1, [("active", 0), ("idle", 2)], "WRONG"),
        (True, 15, [("idle", 16), ("active", 0)], "right"),
        (True, 15, [("idle", 16), ("idle", 18)], "WRONG"),
        (True, 0.1, [("unknown", None)], "unsure"),
        (True, 0.1, [], "unseen"),
    ],
)
def test_verdicts(build, folder, works, pause, reports, verdict):
    job = {"job": "a", "pid": 41, "works": works, "longest_pause_us": int(pause * SECONDS)}
    job |= {"elapsed_us": 20 * SECONDS, "on_engine_us": works * SECONDS}
    load = {"load": "x", "from_us": 100 * SECONDS, "until_us": 120 * SECONDS, "jobs": [job]}
    row = {"kind": "process_gpu", "gpu": FIRST, "pid": 41, "unix_ms": 110_000}
    rows = [
        row | {"activity": activity} | ({} if idle is None else {"idle_seconds": idle})
        for activity, idle in reports
    ]
    # None of these is of that job in the settled part of its load.
    for other in ({"unix_ms": 103_000}, {"unix_ms": 121_000}, {"pid": 42}, {"gpu": "other"}):
        rows += [
            row | other | {"activity": word, "idle_seconds": 99} for word in ("idle", "active")
        ]
    truth = [{"gpu": FIRST, "interval_us": 2 * SECONDS}, load]
    write(folder / "truth.jsonl", "".join(json.dumps(line) + "\n" for line in truth))
    write(folder / "rows.jsonl", "".join(json.dumps(line) + "\n" for line in rows) + '{"kind":')
    write(
        folder / "pmon.txt", "# gpu pid type sm mem\n# Idx # C/G % %\n0 41 C 9 1\n0 41 C - -\n0 4"
    )
    result = run(build / "tests/hardware_kit", "--summarize", folder)
    cells = table(result.stdout, "LOAD")["x"]
    assert (cells["VERDICT"], cells["TRUE%"], cells["PMON%"]) == (verdict, works * 5, 4.5)
    assert cells["ACTIVE"] + cells["IDLE"] + cells["UNKNOWN"] == len(reports)


def test_the_kernels_compile(folder):
    ptxas = shutil.which("ptxas", path=os.environ["PATH"] + ":/usr/local/cuda/bin")
    if not ptxas:
        pytest.skip("needs the CUDA toolkit's ptxas")
    result = run(ptxas, "-v", "-Werror", HARDWARE / "kernels.ptx", "-o", folder / "kernels.cubin")
    assert result.returncode == 0, result.stderr
    assert set(re.findall(r"entry function '(\w+)'", result.stderr)) == {"burn", "spin", "multiply"}
