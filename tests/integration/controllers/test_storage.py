import pytest

from kubekit.apimachinery.objects import is_terminating
from tests.integration.controllers.builders import (
    manifest,
    reports,
    wait_for_event,
)
from tests.manifests import pod


def claim(ns, name, size="1Gi", **spec):
    wanted = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    return manifest(
        "v1", "PersistentVolumeClaim", name, **{"storageClassName": ns.namespace, **wanted, **spec}
    )


def offer(ns, size, path="/srv/data", **spec):
    name = f"{ns.namespace}-{size}"
    spec |= {
        "capacity": {"storage": f"{size}Gi"},
        "accessModes": ["ReadWriteOnce"],
        "hostPath": {"path": path},
    }
    ns.create(manifest("v1", "PersistentVolume", name, storageClassName=ns.namespace, **spec))
    ns.wait("pv", name, lambda volume: volume["status"]["phase"] != "Pending")
    return name


def test_a_claim_takes_the_smallest_volume_that_fits_or_waits_for_one(ns):
    _, _, fitting = offer(ns, 1), offer(ns, 9), offer(ns, 5)
    ns.create(claim(ns, "huge", "20Gi"))
    ns.create(claim(ns, "data", "2Gi"))
    assert (
        ns.wait("pvc", "data", reports(phase="Bound", capacity={"storage": "5Gi"}))["spec"]["volumeName"]
        == fitting
    )
    assert ns.get("pvc", "huge")["status"]["phase"] == "Pending"
    offer(ns, 30)
    ns.wait("pvc", "huge", reports(phase="Bound"))


def test_what_is_in_use_outlasts_its_deletion(ns):
    volume = offer(ns, 1)
    ns.create(claim(ns, "data"))
    ns.create(pod("user", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]))
    ns.wait("pods", "user", "Ready")
    ns.delete("pv", volume)
    ns.delete("pvc", "data")
    ns.create(pod("bystander"))
    ns.wait("pods", "bystander", "Ready")
    assert is_terminating(ns.get("pvc", "data")) and is_terminating(ns.get("pv", volume))
    ns.delete("pods", "user")
    ns.wait_gone("pv", volume)


@pytest.mark.parametrize(
    ("policy", "path", "phase"),
    [
        ("Retain", "/tmp/v", "Released"),
        ("Recycle", "/tmp/v", "Available"),
        ("Delete", "/tmp/v", None),
        ("Delete", "/srv/v", "Failed"),
    ],
)
def test_reclaim_policies(ns, policy, path, phase):
    volume = offer(ns, 1, path, persistentVolumeReclaimPolicy=policy)
    ns.create(claim(ns, "data"))
    ns.wait("pvc", "data", reports(phase="Bound"))
    ns.delete("pvc", "data")
    if phase:
        ns.wait("pv", volume, reports(phase=phase))
    else:
        ns.wait_gone("pv", volume)


def test_a_claim_whose_volume_is_forced_away_is_lost(ns):
    volume = offer(ns, 1)
    ns.create(claim(ns, "data"))
    ns.wait("pvc", "data", reports(phase="Bound"))
    ns.delete("pv", volume)
    ns.patch("pv", volume, {"metadata": {"finalizers": None}})
    ns.wait("pvc", "data", reports(phase="Lost"))


def test_the_provisioner_says_what_it_cannot_do(ns):
    ns.create(claim(ns, "data", storageClassName="standard", volumeMode="Block"))
    wait_for_event(ns, "WaitForFirstConsumer")
    ns.create(pod("user", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]))
    assert "block devices" in wait_for_event(ns, "ProvisioningFailed")["message"]


def test_an_ephemeral_volume_lives_as_long_as_its_pod(ns):
    spec = claim(ns, "", storageClassName="standard")["spec"]
    ns.create(
        pod("user", volumes=[{"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": spec}}}])
    )
    ns.wait("pods", "user", "Ready")
    volume = ns.get("pvc", "user-scratch")["spec"]["volumeName"]
    ns.delete("pods", "user")
    ns.wait_gone("pv", volume)
