"""The .deb under real systemd, with the agents' stock units."""

import json
import os

import pytest

from harness.support import GPU, eventually
from harness.systemd_guest import SystemdGuest

pytestmark = pytest.mark.skipif(not os.environ.get("ALL_KERNELS"), reason="for --all-kernels")

SETUP = f"""
printf 'device = {GPU}\\nidentifier-labels = user\\n' >/etc/gputally.conf
printf '%s\\n' 'Interval 2' 'FQDNLookup false' 'LoadPlugin unixsock' >/etc/collectd/collectd.conf
printf '%s\\n' '[plugins]' {{apps,proc,cgroups,diskspace,tc}}' = no' >>/etc/netdata/netdata.conf
systemd-run --unit train --uid nobody sh -c 'exec sleep 3600 <{GPU}'
"""
IN_COLLECTD = "guest/gputally-owner-user_nobody--train.service/derive-ioctls_total"
# This is how RHEL's unit, and the one that comes with collectd's source, differ from Debian's.
LIKE_RHEL = "sed -i '/^ExecStart=/a CapabilityBoundingSet=' /lib/systemd/system/collectd.service"


def doctor(guest, agent):
    _, output = guest.attempt(f"gputally doctor --agent {agent} --json --interval 0.5")
    (finding,) = json.loads(output)["agents"]
    return finding


def wait_for(guest, script, text):
    eventually(lambda: text in guest.attempt(script)[1], timeout=180)


def test_the_stock_units(deb, processes, folder):
    guest = SystemdGuest(processes, folder)
    guest.run(f"dpkg --install {guest.provide(deb)}\n{SETUP}")

    guest.run("systemctl start netdata")
    metrics = "curl -s '127.0.0.1:19999/api/v1/allmetrics?format=shell'"
    wait_for(guest, metrics, 'GPUTALLY_SOURCE_STATUS_BPF_STATUS_OK="1"')
    wait_for(guest, metrics, "GPUTALLY_OWNER_IOCTLS_TRAIN_SERVICE")
    assert doctor(guest, "netdata")["state"] == "ok"
    # The plugin's own view of the files, with its user and groups, lets it keep receipts. The
    # oldest process is taken, since a child of the plugin has the same name until it execs.
    guest.run(
        "nsenter --mount --target $(pidof gputally.plugin | awk '{print $NF}') "
        "setpriv --reuid netdata --regid netdata --init-groups mkdir /var/lib/gputally/probe"
    )
    guest.run("systemctl stop netdata")

    (problem,) = doctor(guest, "collectd")["problems"]
    guest.run("\n".join(problem["commands"]).replace("sudo ", ""))
    wait_for(guest, "collectdctl listval", IN_COLLECTD)
    assert doctor(guest, "collectd")["state"] == "ok"

    guest.run(f"{LIKE_RHEL}; systemctl daemon-reload; systemctl restart collectd")
    unit, process = doctor(guest, "collectd")["problems"]
    assert "its unit rules out CAP_BPF" in unit["why"]
    assert "runs without CAP_BPF" in process["why"]
    guest.run("dpkg-trigger --by-package collectd-core /usr/sbin/collectd; dpkg --configure -a")
    guest.run("systemctl restart collectd")
    wait_for(guest, "collectdctl listval", IN_COLLECTD)
    assert doctor(guest, "collectd")["state"] == "ok"

    guest.run("dpkg --purge gputally")
    drop_ins = guest.run("systemctl show --property DropInPaths --value collectd netdata")
    assert drop_ins.split() == []
