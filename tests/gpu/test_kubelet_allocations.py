"""GPUs that a kubelet has allocated. FIRST has minor 2, and SECOND minor 0."""

import pytest

from harness.cgroups import Cgroup
from harness.nvml import FIRST, GIB, SECOND
from harness.schedulers import CHECKPOINT, DRA_STATE, Kubelet

ONE, TWO = "ml/train-1/main", "ml/train-2/main"


@pytest.fixture
def kubelet(host):
    return Kubelet(host)


@pytest.fixture
def cgroup(build):
    made = Cgroup.for_pods()
    yield made
    made.remove()


def wait_for(monitor, expected):
    def tenures(report):
        return {(row["owner"], row["gpu"]): row.get("tenure") for row in report.all("owner_gpu")}

    return monitor.until(lambda report: tenures(report) == expected and report)


def test_a_pod_from_its_start_to_its_end(start, host, kubelet, nvml):
    pid = kubelet.start(1)
    kubelet.checkpoint((1, "init", [FIRST]), (1, "main", [FIRST, SECOND]))
    monitor = start(*host.options)
    report = wait_for(monitor, {(ONE, FIRST): "unopened", (ONE, SECOND): "unopened"})
    labels = {"namespace": "ml", "pod": "train-1", "container": "main", "pod_uid": kubelet.uid(1)}
    assert labels.items() <= report.one("owner_gpu", gpu=FIRST).items()
    nvml.set_gpu(0, compute=[[pid, GIB]])
    row = wait_for(monitor, {(ONE, FIRST): "open", (ONE, SECOND): "unopened"}).one("owner")
    assert row["user"] == "user1"
    kubelet.end_sandbox(1)
    row = wait_for(monitor, {(ONE, FIRST): "leftover"}).one("owner_gpu")
    assert row["leftover_pids"] == str(pid)
    kubelet.checkpoint()
    assert monitor.fresh().one("owner_gpu")["tenure"] == "leftover"


def test_changes_to_a_real_pod_that_was_quiet_show_at_once(start, kubelet, cgroup, processes, nvml):
    def place(number):
        return cgroup.child(kubelet.cgroup(1, number).lstrip("/"))

    def tenures():
        rows = monitor.fresh().all("owner_gpu", owner=ONE)
        return {row["gpu"]: row["tenure"] for row in rows if "tenure" in row}

    job = processes.puppet(cgroup=place(kubelet.start(1)))
    sandbox = processes.puppet(cgroup=place(100), name="pause")
    kubelet.checkpoint((1, "main", [FIRST]))
    nvml.set_gpu(0, compute=[[job.pid, GIB]])
    monitor = start(prefix=kubelet.prefix())
    wait_for(monitor, {(ONE, FIRST): "open"})
    kubelet.checkpoint((1, "main", [FIRST, SECOND]))
    assert [tenures() for _ in range(2)][-1] == {FIRST: "open", SECOND: "unopened"}
    sandbox.end()
    assert [tenures() for _ in range(2)][-1][FIRST] == "leftover"


def test_a_sandbox_is_no_user(start, host, kubelet):
    kubelet.start(1)
    report = start(*host.options, "--watch-cgroups", "kubepods").next()
    assert sorted(row.get("user", "") for row in report.all("owner")) == ["", "user1"]


def test_any_container_of_the_pod_opens_its_allocation(start, host, kubelet, nvml):
    kubelet.start(1)
    kubelet.checkpoint((1, "main", [FIRST]))
    nvml.set_gpu(0, compute=[[kubelet.container(1, "side", 150), GIB]])
    wait_for(start(*host.options), {(ONE, FIRST): "open", ("ml/train-1/side", FIRST): "open"})


def test_a_stale_entry_a_repeat_and_a_nic_give_no_row(start, host, kubelet):
    kubelet.start(1)
    host.write(f"sys/fs/cgroup{kubelet.cgroup(3, 301)}/cgroup.procs", "")
    stale = [(2, "main", [FIRST]), (3, "main", [SECOND])]
    kubelet.checkpoint(*stale, (1, "main", [FIRST, FIRST]), (1, "net", ["0000:5e:00.2"]))
    report = wait_for(start(*host.options), {(ONE, FIRST): "unopened"})
    assert [row["owner"] for row in report.all("owner")] == [ONE]
    assert report.one("source", source="allocations")["status"] == "ok"


@pytest.mark.parametrize(
    ("path", "text", "status"),
    [
        (CHECKPOINT, '{"Data":{"PodDeviceEntries":null}}', "ok"),
        (CHECKPOINT, '{"Data":{"PodDeviceEntries":[{"PodU', "failed"),
        (CHECKPOINT, "", "failed"),
        (CHECKPOINT, '{"Data":{"Entries":[]}}', "failed"),
        (DRA_STATE, '{"Data":"{\\"Claim', "failed"),
    ],
)
def test_an_empty_or_bad_file_costs_only_allocations(
    start, host, kubelet, nvml, path, text, status
):
    nvml.set_gpu(0, compute=[[kubelet.start(1), GIB]])
    host.write(path, text)
    monitor = start(*host.options)
    report = wait_for(monitor, {(ONE, FIRST): "open"})
    source = report.one("source", source="allocations")
    assert (source["status"], path in source.get("reason", "")) == (status, status == "failed")
    assert report.one("owner_gpu").get("allocated") == (0 if status == "ok" else None)
    (host.root / path).unlink()
    kubelet.checkpoint((1, "main", [FIRST]))
    monitor.row_when("owner_gpu", allocated=1, tenure="open")


@pytest.mark.parametrize(
    "ids",
    [(f"{FIRST}::0", f"{FIRST}::1"), ("nvidia2/vgpu0", "nvidia2/vgpu1")],
    ids=["nvidia", "gke"],
)
def test_time_slices(start, host, kubelet, nvml, ids):
    pid = kubelet.start(1)
    kubelet.start(2)
    kubelet.checkpoint((1, "main", ids[:1]), (2, "main", ids[1:]))
    nvml.set_gpu(0, compute=[[pid, GIB]], use=[{"pid": pid, "sm": 90}])
    monitor = start(*host.options)
    wait_for(monitor, {(ONE, FIRST): "open", (TWO, FIRST): "unopened"})
    monitor.row_when("owner_gpu", owner=TWO, activity="idle")


@pytest.mark.parametrize("ids", [("MIG-a", "MIG-b"), ("nvidia2/gi1", "nvidia2/gi2")])
def test_mig_instances(start, host, kubelet, nvml, ids):
    pid = kubelet.start(1)
    kubelet.start(2)
    kubelet.checkpoint((1, "main", ids[:1]), (2, "main", ids[1:]))
    nvml.set_gpu(0, mig=[{"uuid": "MIG-a", "compute": [[pid, GIB]]}, {"uuid": "MIG-b"}])
    report = wait_for(start(*host.options), {(ONE, FIRST): "open", (TWO, FIRST): "unopened"})
    assert report.one("owner_gpu", owner=ONE)["allocated"] == 1


@pytest.mark.parametrize(
    ("driver", "ids", "device"),
    [("amdgpu", "1002:740F", "0000:c1:00.0"), ("i915", "8086:56C0", "card1-3")],
)
def test_amd_and_intel(gputally, host, kubelet, driver, ids, device):
    host.drm_gpu("0000:03:00.0", driver, 0, ids)
    host.drm_gpu("0000:c1:00.0", driver, 1, ids)
    pid = kubelet.start(1)
    kubelet.checkpoint((1, "main", [device]))
    monitor = gputally.json(*host.options)
    wait_for(monitor, {(ONE, "0000:c1:00.0"): "unopened"})
    host.process(pid + 1, cgroup="0::" + kubelet.cgroup(1, pid), nodes=[(226, 129)])
    wait_for(monitor, {(ONE, "0000:c1:00.0"): "open"})


def test_a_dra_claim_that_two_pods_share(start, host, kubelet, nvml):
    pid = kubelet.start(1)
    kubelet.start(2)
    kubelet.claim([1, 2, 3], "gpu-0")
    monitor = start(*host.options)
    wait_for(monitor, {("ml/train-1", SECOND): "unopened", ("ml/train-2", SECOND): "unopened"})
    nvml.set_gpu(1, compute=[[pid, GIB]])
    expected = {("ml/train-1", SECOND): "open", ("ml/train-2", SECOND): "unopened"}
    wait_for(monitor, expected | {(ONE, SECOND): "open"})
    kubelet.claim([1, 2], "gpu-0", driver="net.example.com")
    wait_for(monitor, {(ONE, SECOND): "open"})
