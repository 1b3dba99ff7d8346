"""The storage that charts expect of a default class."""

from tests.manifests import IDLE, pod


def claim_spec(mode):
    return {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}}


def user(name, node, **source):
    """It adds its name to the file `who` in the volume, and as an ordinary user."""
    main = {"volumeMounts": [{"name": "data", "mountPath": "/data"}], "securityContext": {"runAsUser": 1000}}
    script = f"echo {name} >>/data/who; echo written; {IDLE}"
    return pod(
        name,
        script,
        main,
        volumes=[{"name": "data", **source}],
        nodeSelector={"kubernetes.io/hostname": node},
    )


def writers(objects, name):
    return set(objects.kubectl("exec", name, "--", "cat", "/data/who", check=False).stdout.split())


def grow(objects, name):
    objects.patch("persistentvolumeclaims", name, {"spec": {"resources": {"requests": {"storage": "3Gi"}}}})
    claim = objects.wait(
        "persistentvolumeclaims", name, lambda it: it["status"]["capacity"]["storage"] == "3Gi"
    )
    assert (
        objects.get("persistentvolumes", claim["spec"]["volumeName"])["spec"]["capacity"]["storage"] == "3Gi"
    )
    return claim["spec"]["volumeName"]


def test_nodes_share_an_ephemeral_claim_which_grows_and_goes_with_its_pod(cluster, ns):
    for name, mode in ("owner", "ReadWriteMany"), ("alone", "ReadWriteOnce"):
        ns.create(user(name, "node1", ephemeral={"volumeClaimTemplate": {"spec": claim_spec(mode)}}))
    ns.create(user("guest", "node2", persistentVolumeClaim={"claimName": "owner-data"}))
    for name in "owner", "alone", "guest":
        ns.wait_for_log(name, "written")
    assert writers(ns, "owner") == writers(ns, "guest") == {"owner", "guest"}
    grow(ns, "alone-data")
    volume = grow(ns, "owner-data")
    folder = cluster.directory / "hosts/shared" / volume
    assert folder.is_dir()
    for name in "guest", "owner":
        ns.delete("pods", name)
    ns.wait_gone("persistentvolumes", volume)
    assert not folder.exists()
