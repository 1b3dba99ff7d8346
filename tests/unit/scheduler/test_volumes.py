import pytest
from tests.unit.scheduler.world import HOST, LiveWorld, World, node, pod

from kubekit.api.resources import CSI_NODES, PERSISTENT_VOLUME_CLAIMS, PERSISTENT_VOLUMES, STORAGE_CLASSES
from kubeling.scheduler.plugins.volume_binding import SELECTED_NODE

CLAIMS, VOLUMES = PERSISTENT_VOLUME_CLAIMS, PERSISTENT_VOLUMES
ACCESS = {"accessModes": ["ReadWriteOnce"]}
FOLDER = {"hostPath": {"path": "/data"}}


def claim(name, storage_class="local", volume=None, **spec):
    spec = {
        "storageClassName": storage_class,
        "resources": {"requests": {"storage": "2Gi"}},
        **ACCESS,
        **spec,
    }
    metadata = {"namespace": "ns", "name": name, "uid": name}
    if volume:
        spec["volumeName"], metadata["annotations"] = volume, {"pv.kubernetes.io/bind-completed": "yes"}
    return {"metadata": metadata, "spec": spec}


def volume(name, on=None, size="2Gi", labels=None, **spec):
    spec = {"storageClassName": "local", "capacity": {"storage": size}, **ACCESS, **(spec or FOLDER)}
    if on:
        term = {"matchExpressions": [{"key": HOST, "operator": "In", "values": [on]}]}
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
    return {"metadata": {"name": name, "labels": labels}, "spec": spec, "status": {"phase": "Available"}}


def user(name, *claims, **spec):
    return pod(name, volumes=[{"name": c, "persistentVolumeClaim": {"claimName": c}} for c in claims], **spec)


@pytest.fixture
def world():
    return furnished(World())


def furnished(world):
    world.nodes(*(node(name, {"topology.kubernetes.io/zone": name}) for name in "ab"))
    only_b = [{"matchLabelExpressions": [{"key": HOST, "values": ["b"]}]}]
    for name, fields in {
        "local": {"provisioner": "kubernetes.io/no-provisioner"},
        "dynamic": {"provisioner": "example.com/disk", "allowedTopologies": only_b},
    }.items():
        world.put(
            STORAGE_CLASSES,
            {"metadata": {"name": name}, "volumeBindingMode": "WaitForFirstConsumer"} | fields,
        )
    return world


def test_pod_waits_for_a_claim_that_is_missing_or_not_ours_to_bind(world):
    assert (
        world.place(user("p", "c")).summary()
        == '0/2 nodes are available: persistentvolumeclaim "c" not found.'
    )
    world.put(CLAIMS, claim("c", ""))
    assert world.place(user("p", "c")).summary().endswith("pod has unbound immediate PersistentVolumeClaims.")


@pytest.mark.parametrize("placed", [{"on": "b"}, {"labels": {"topology.kubernetes.io/zone": "b__c"}}])
def test_pod_follows_its_bound_volume(world, placed):
    world.put(VOLUMES, volume("v", **placed))
    world.put(CLAIMS, claim("c", volume="v"))
    assert world.feasible(user("p", "c")) == {"b"}


def test_two_claims_need_two_volumes_on_one_node(world):
    world.put(VOLUMES, volume("a1", "a"), volume("a2", "a", "1Gi"), volume("b1", "b"), volume("b2", "b"))
    world.put(CLAIMS, claim("c"), claim("d"))
    assert world.feasible(user("p", "c", "d")) == {"b"}


def test_read_write_once_pod_claim_has_one_user(world):
    world.put(VOLUMES, volume("v"))
    world.put(CLAIMS, claim("c", volume="v", accessModes=["ReadWriteOncePod"]))
    assert world.feasible(user("p", "c")) == {"a", "b"}
    world.pods(user("first", "c", nodeName="a"))
    assert "ReadWriteOncePod" in world.place(user("p", "c")).summary()


def test_node_takes_no_more_volumes_than_its_driver_allows(world):
    for name in "cd":
        world.put(VOLUMES, volume(name, csi={"driver": "x", "volumeHandle": name}))
        world.put(CLAIMS, claim(name, volume=name))
    limited = {"drivers": [{"name": "x", "allocatable": {"count": 1}}]}
    world.put(CSI_NODES, {"metadata": {"name": "a"}, "spec": limited})
    world.pods(user("first", "c", nodeName="a"))
    assert (world.feasible(user("p", "c")), world.feasible(user("p", "d"))) == ({"a", "b"}, {"b"})


@pytest.mark.virtual_time
async def test_smallest_volume_goes_to_one_claim_and_the_pod_waits_for_the_binding():
    world = furnished(LiveWorld())
    world.put(VOLUMES, volume("large", "b", "9Gi"), volume("small", "b"))
    world.put(CLAIMS, *map(claim, "cde"))
    world.pods(*(user(name, name) for name in "cde"))
    async with world.running():
        holders = {v["metadata"]["name"]: v["spec"]["claimRef"]["name"] for v in world.api.all(VOLUMES)}
        assert holders == {"small": "c", "large": "d"}
        assert "didn't find available persistent volumes to bind" in world.condition("e")["message"]
        assert not any(world.placement().values())
        world.put(CLAIMS, claim("c", volume="small"))
        await world.settle()
    assert world.placement() == {"c": "b", "d": None, "e": None}


@pytest.mark.virtual_time
async def test_provisioner_is_told_the_node_and_may_ask_for_another():
    world = furnished(LiveWorld())
    world.put(CLAIMS, claim("c", "dynamic"))
    world.pods(user("p", "c"))
    async with world.running():
        assert world.get(CLAIMS, "c")["metadata"]["annotations"] == {SELECTED_NODE: "b"}
        world.put(CLAIMS, claim("c", "dynamic"))
        await world.settle()
        assert 'provisioning failed for PVC "c"' in world.condition("p")["message"]
        await world.settle(2)
        assert SELECTED_NODE in world.get(CLAIMS, "c")["metadata"]["annotations"]
        world.put(VOLUMES, volume("new", "b"))
        world.put(CLAIMS, claim("c", "dynamic", volume="new"))
        await world.settle()
    assert world.placement() == {"p": "b"}
