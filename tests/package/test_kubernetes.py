"""The Kustomize manifests, as kubectl builds them."""

import json
import shutil
import tomllib

import pytest
import yaml

from harness.agents import example
from harness.support import PROJECT, RECORDING, require, run

MANIFESTS = PROJECT / "examples/kubernetes"
OVERLAYS = sorted(path.name for path in (MANIFESTS / "overlays").iterdir())


def built(path):
    """The objects, by kind."""
    kubectl = shutil.which("kubectl", path=PROJECT / ".tools/kubernetes-client/bin")
    kubectl = kubectl or shutil.which("kubectl")
    require(kubectl, "kubectl")
    result = run(kubectl, "kustomize", MANIFESTS / path)
    assert (result.returncode, result.stderr) == (0, "")
    return {one["kind"]: one for one in yaml.safe_load_all(result.stdout)}


def pod_of(overlay):
    return built(f"overlays/{overlay}")["DaemonSet"]["spec"]["template"]


def assert_series_expire_soon_after_each_report(config):
    (output,) = config["outputs"]["prometheus_client"]
    times = (
        *map(config["agent"].get, ("interval", "flush_interval")),
        output["expiration_interval"],
    )
    interval, flush, expiry = (int(time.removesuffix("s")) for time in times)
    assert interval + flush < expiry < 2 * interval


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_each_overlay_needs_only_a_stock_cluster(build, overlay):
    objects = built(f"overlays/{overlay}")
    assert objects.keys() <= {"Namespace", "ConfigMap", "DaemonSet"}
    pod = objects["DaemonSet"]["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    mounts = {one["mountPath"]: volumes[one["name"]] | one for one in container["volumeMounts"]}
    assert (pod["hostPID"], mounts["/host"]["hostPath"]["path"]) == (True, "/")
    assert mounts["/host"]["readOnly"]
    state = mounts["/var/lib/gputally"]
    assert (state["hostPath"]["path"], state.get("readOnly")) == ("/var/lib/gputally", None)
    assert mounts["/etc/telegraf"]["configMap"]["name"] == objects["ConfigMap"]["metadata"]["name"]
    assert len({objects[kind]["metadata"]["namespace"] for kind in ("ConfigMap", "DaemonSet")}) == 1
    # The API server refuses a pod that says both.
    security = container["securityContext"]
    assert security.get("privileged", False) != ("allowPrivilegeEscalation" in security)

    config = tomllib.loads(objects["ConfigMap"]["data"]["telegraf.conf"])
    assert_series_expire_soon_after_each_report(config)
    (execd,) = config["inputs"]["execd"]
    command = (build / "bin/gputally", *execd["command"][1:], "--replay", RECORDING)
    assert "gputally_owner_gpu," in run(*command, input="\n").stdout


def test_the_operator_can_stop_the_pod_for_a_driver_upgrade():
    def labels(pod):
        return pod["spec"]["nodeSelector"].keys() - {"kubernetes.io/os"}

    current, nri, old = (pod_of(f"gpu-operator{end}") for end in ("", "-nri", "-before-26.7"))
    assert labels(current) == labels(nri) == {"nvidia.com/gpu.deploy.client"}
    assert labels(old) == {"nvidia.com/gpu.deploy.operator-validator"}
    classes = [pod["spec"].get("runtimeClassName") for pod in (current, nri, old)]
    assert classes == ["nvidia", None, "nvidia"]
    assert "management.nvidia.com/gpu=all" in json.dumps(nri["metadata"]["annotations"])
    assert "Namespace" not in built("overlays/gpu-operator-nri")


def test_the_pod_monitor_finds_the_pod_and_the_rules_are_the_examples():
    objects, pod = built("monitoring"), pod_of("gke")
    monitor = objects["PodMonitor"]["spec"]
    (endpoint,) = monitor["podMetricsEndpoints"]
    assert monitor["selector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
    assert endpoint["port"] == pod["spec"]["containers"][0]["ports"][0]["name"]
    assert endpoint["honorLabels"]
    rules = yaml.safe_load(example("alerts/prometheus.yaml"))
    assert objects["PrometheusRule"]["spec"] == rules, "run ./dev format"


def test_the_single_file_has_the_same_telegraf_settings():
    settings, _ = yaml.safe_load_all(example("daemonset.yaml"))
    base = example("kubernetes/base/telegraf.conf")
    assert tomllib.loads(settings["data"]["telegraf.conf"]) == tomllib.loads(base)
