"""Every verb, on each kind for which the list asks that."""

import copy
import itertools

import pytest

from conformance_tests.manifests import cron_job, job, manifest, service, unplaced_spec, workload
from conformance_tests.space import names_of

THEN = "2025-01-01T00:00:00Z"
SEEN = {
    "conditions": [
        {"type": "Seen", "status": "True", "reason": "Test", "message": "m", "lastTransitionTime": THEN}
    ]
}
BALANCED = {"loadBalancer": {"ingress": [{"hostname": "balancer.example.com"}]}}
NO_RESOURCE = {
    "apiGroups": ["none.example.com"],
    "apiVersions": ["v1"],
    "resources": ["none"],
    "operations": ["CREATE"],
}
NOBODY = {
    "subjects": [{"kind": "User", "user": {"name": "nobody"}}],
    "nonResourceRules": [{"verbs": ["*"], "nonResourceURLs": ["*"]}],
}
STORAGE = {"accessModes": ["ReadWriteOnce"], "storageClassName": "none"}
PORTS = [{"name": "http", "port": 80}]
TLS = {"name": "https", "port": 443, "protocol": "TCP"}


def kind(typed, *behaviours, status=None, change=None, **fields):
    """`typed` is a whole manifest, or the type for one. `change` has other values for some of its fields."""
    template = typed if isinstance(typed, dict) else manifest(typed, "", **fields)
    marks = [pytest.mark.covers(*behaviours), *([pytest.mark.alone] if typed == "Node" else [])]
    return pytest.param(
        template, status, change, marks=marks, id=f"{template['apiVersion']}/{template['kind']}"
    )


KINDS = [
    kind(
        "flowcontrol.apiserver.k8s.io/v1/FlowSchema",
        "should support FlowSchema API operations",
        spec={"priorityLevelConfiguration": {"name": "global-default"}, "rules": [NOBODY]},
        change={"spec": {"matchingPrecedence": 9999}},
        status=SEEN,
    ),
    kind(
        "flowcontrol.apiserver.k8s.io/v1/PriorityLevelConfiguration",
        "should support PriorityLevelConfiguration API operations",
        spec={
            "type": "Limited",
            "limited": {"nominalConcurrencyShares": 1, "limitResponse": {"type": "Reject"}},
        },
        change={"spec": {"limited": {"nominalConcurrencyShares": 2}}},
        status=SEEN,
    ),
    kind(
        "admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy",
        "should support ValidatingAdmissionPolicy API operations",
        spec={"matchConstraints": {"resourceRules": [NO_RESOURCE]}, "validations": [{"expression": "true"}]},
        change={"spec": {"failurePolicy": "Ignore"}},
        status=SEEN,
    ),
    kind(
        "admissionregistration.k8s.io/v1/ValidatingAdmissionPolicyBinding",
        "should support ValidatingAdmissionPolicyBinding API operations",
        spec={"policyName": "none.example.com", "validationActions": ["Deny"]},
        change={"spec": {"validationActions": ["Warn"]}},
    ),
    kind(
        "ResourceQuota",
        "should manage the lifecycle of a ResourceQuota",
        "should be able to update and delete ResourceQuota",
        "should apply changes to a resourcequota status",
        spec={"hard": {"cpu": "1"}},
        change={"spec": {"hard": {"memory": "1Gi"}}},
        status={"hard": {"cpu": "2"}},
    ),
    kind(
        cron_job("c", suspend=True),
        "should support CronJob API operations",
        change={"spec": {"schedule": "0 0 * * *"}},
        status={"lastScheduleTime": THEN},
    ),
    kind(
        workload("DaemonSet", spec=unplaced_spec()),
        "should verify changes to a daemon set status",
        status=SEEN,
    ),
    kind(
        workload("Deployment", replicas=0),
        "should validate Deployment Status endpoints",
        status=SEEN,
    ),
    kind(
        workload("ReplicaSet", replicas=0),
        "should validate Replicaset Status endpoints",
        status=SEEN,
    ),
    kind(
        workload("StatefulSet", replicas=0),
        "should validate Statefulset Status endpoints",
        status=SEEN,
    ),
    kind(
        job("j", "true", suspend=True),
        "should manage the lifecycle of a job",
        "should apply changes to a job status",
        status=SEEN,
    ),
    kind(
        "policy/v1/PodDisruptionBudget",
        "should list and delete a collection of PodDisruptionBudgets",
        "should create a PodDisruptionBudget",
        "should update/patch PodDisruptionBudget status",
        spec={"minAvailable": "1%", "selector": {}},
        change={"spec": {"minAvailable": "2%"}},
        status={"disruptedPods": {"p": THEN}},
    ),
    kind(
        "ServiceAccount",
        "should run through the lifecycle of a ServiceAccount",
        "should update a ServiceAccount",
        change={"automountServiceAccountToken": False},
    ),
    kind(
        "Event",
        "Events should delete a collection of events",
        "Events should manage the lifecycle of an event",
        involvedObject={"namespace": "NAMESPACE"},
        message="m",
        change={"message": "again", "count": 2},
    ),
    kind(
        "events.k8s.io/v1/Event",
        "Events API should delete a collection of events",
        "should ensure that an event can be fetched, patched, deleted, and listed",
        regarding={"namespace": "NAMESPACE"},
        eventTime="2025-01-01T00:00:00.000000Z",
        reportingController="example.com/test",
        reportingInstance="one",
        action="Test",
        reason="Test",
        type="Normal",
        change={"series": {"count": 2, "lastObservedTime": "2025-01-01T00:00:01.000000Z"}},
    ),
    kind(
        "discovery.k8s.io/v1/EndpointSlice",
        "should support creating EndpointSlice API operations",
        addressType="IPv4",
        endpoints=[{"addresses": ["192.0.2.1"]}],
        ports=PORTS,
        change={"ports": [TLS]},
    ),
    kind(
        "Endpoints",
        "should test the lifecycle of an Endpoint",
        subsets=[{"addresses": [{"ip": "192.0.2.1"}], "ports": PORTS}],
        change={"subsets": [{"addresses": [{"ip": "192.0.2.2"}], "ports": [TLS]}]},
    ),
    kind(
        "networking.k8s.io/v1/Ingress",
        "should support creating Ingress API operations",
        spec={"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}},
        change={"spec": {"defaultBackend": {"service": {"name": "other"}}}},
        status=BALANCED,
    ),
    kind(
        "networking.k8s.io/v1/IngressClass",
        "should support creating IngressClass API operations",
        spec={"controller": "example.com/none"},
    ),
    kind(
        "networking.k8s.io/v1/IPAddress",
        "should support IPAddress API operations",
        spec={"parentRef": {"group": "example.com", "resource": "things", "name": "one"}},
    ),
    kind(
        service(type="LoadBalancer", loadBalancerClass="example.com/none"),
        "should complete a service status lifecycle",
        "should delete a collection of services",
        "should find a service from listing all namespaces",
        status=BALANCED,
    ),
    kind(
        "ConfigMap", "should run through a ConfigMap lifecycle", data={"a": "1"}, change={"data": {"a": "2"}}
    ),
    kind("Secret", "Secrets should patch a secret", stringData={"a": "1"}, change={"data": {"a": "Mg=="}}),
    kind(
        "coordination.k8s.io/v1/Lease",
        "lease API should be available",
        spec={"holderIdentity": "me"},
        change={"spec": {"holderIdentity": "you", "leaseTransitions": 1}},
    ),
    kind("Node", "should run through the lifecycle of a node", spec={"unschedulable": True}),
    kind(
        "PodTemplate",
        "should delete a collection of pod templates",
        "should replace a pod template",
        "should run the lifecycle of PodTemplates",
        template={"spec": unplaced_spec()},
        change={"template": {"metadata": {"labels": {"edition": "2"}}}},
    ),
    kind(
        "Pod",
        "Pods should delete a collection of pods",
        "Pods should patch a pod status",
        "should run through the lifecycle of Pods and PodStatus",
        "Pods should be updated",
        spec=unplaced_spec(),
        change={"spec": {"activeDeadlineSeconds": 3600}},
        status={"message": "set by a test", "reason": "Test"},
    ),
    kind("node.k8s.io/v1/RuntimeClass", "should support RuntimeClasses API operations", handler="runc"),
    kind(
        "LimitRange",
        "should list, patch and delete a LimitRange by collection",
        spec={"limits": [{"type": "Pod", "max": {"cpu": "1"}}]},
        change={"spec": {"limits": [{"type": "Pod", "max": {"cpu": "2"}}]}},
    ),
    kind(
        "scheduling.k8s.io/v1/PriorityClass",
        "PriorityClass endpoints can be operated",
        value=1,
        change={"description": "Changed."},
    ),
    kind("storage.k8s.io/v1/CSIDriver", "should run through the lifecycle of a CSIDriver", spec={}),
    kind("storage.k8s.io/v1/CSINode", "should run through the lifecycle of a csinode", spec={"drivers": []}),
    kind(
        "storage.k8s.io/v1/CSIStorageCapacity",
        "should support CSIStorageCapacities API operations",
        storageClassName="none",
        capacity="1Gi",
    ),
    kind(
        "storage.k8s.io/v1/StorageClass",
        "should run through the lifecycle of a StorageClass",
        provisioner="example.com/none",
    ),
    kind(
        "storage.k8s.io/v1/VolumeAttachment",
        "should run through the lifecycle of a VolumeAttachment",
        "should apply changes to a volumeattachment status",
        spec={"attacher": "none.example.com", "nodeName": "none", "source": {"persistentVolumeName": "none"}},
        status={"attached": True},
    ),
]
VOLUME = {
    "capacity": {"storage": "1Gi"},
    "csi": {"driver": "none.example.com", "volumeHandle": "h"},
    **STORAGE,
}
CLAIM = {"resources": {"requests": {"storage": "2Gi"}}, **STORAGE}


@pytest.mark.parametrize(("template", "status", "change"), KINDS)
def test_every_verb(ns, template, status, change):
    go_through_every_verb(ns, template, status, change)


@pytest.mark.covers(
    "should run through the lifecycle of a PV and a PVC", "should apply changes to a pv/pvc status"
)
def test_every_verb_on_volumes_and_claims(ns):
    go_through_every_verb(
        ns, manifest("PersistentVolume", "", spec=VOLUME), {"message": "m", "reason": "Test"}
    )
    go_through_every_verb(ns, manifest("PersistentVolumeClaim", "", spec=CLAIM), SEEN)


@pytest.mark.covers("should support ServiceCIDR API operations")
def test_the_default_service_range_is_an_object(ns):
    assert "kubernetes" in names_of(ns.list("servicecidrs"))
    assert ns.wait("servicecidrs", "kubernetes", "Ready")["spec"]["cidrs"]
    patched = ns.patch("servicecidrs", "kubernetes", {"metadata": {"annotations": {"seen": "1"}}})
    assert patched["metadata"]["annotations"]["seen"] == "1"
    updated = ns.replace("servicecidrs", "kubernetes", lambda obj: obj["metadata"]["annotations"].pop("seen"))
    assert "seen" not in updated["metadata"].get("annotations", {})


def go_through_every_verb(ns, template, status, change=None):
    typed = f"{template['apiVersion']}/{template['kind']}"
    names = [f"192.0.2.{n}" if template["kind"] == "IPAddress" else f"{ns.namespace}-{n}" for n in (1, 2, 3)]
    first = names[0]
    ours = f"test={ns.namespace}"
    assert_discovered(ns, typed)
    version = ns.version_now(typed)
    for name in names:
        obj = copy.deepcopy(template)
        obj["metadata"] = {"name": name, "labels": {"test": ns.namespace}}
        for key in obj.keys() & {"involvedObject", "regarding"}:
            obj[key]["namespace"] = ns.namespace
        made = ns.own(obj)
        assert ns.get(typed, name)["metadata"]["uid"] == made["metadata"]["uid"]
    assert names_of(ns.list(typed, labels=ours)) == names
    assert names_of(ns.within("").list(typed, labels=ours)) == names

    assert (
        ns.patch(typed, first, {"metadata": {"labels": {"step": "1"}}})["metadata"]["labels"]["step"] == "1"
    )
    updated = ns.replace(typed, first, lambda obj: obj["metadata"]["labels"].update(step="2"))
    assert updated["metadata"]["labels"]["step"] == "2"
    if change:
        ns.patch(typed, first, change)
        ns.replace(typed, names[1], lambda obj: merge(obj, change))
        for name in first, names[1]:
            assert_has(ns.get(typed, name), change)
    if status:
        patched = ns.patch(typed, first, {"status": status}, subresource="status")
        assert_has(patched["status"], status)
        put = ns.replace(typed, names[1], lambda obj: obj.setdefault("status", {}).update(status), "status")
        assert_has(put["status"], status)

    assert ns.delete(typed, first)
    ns.wait_gone(typed, first)
    ns.http.delete(ns.path(typed), params={"labelSelector": ours}).raise_for_status()
    ns.wait_all(typed, lambda found: not found, labels=ours)
    events = (
        event
        for event in ns.events_after(typed, version, labelSelector=ours)
        if names_of(event[1:]) == [first]
    )
    before = list(itertools.takewhile(lambda event: event[0] != "DELETED", events))
    steps = [(event_type, obj["metadata"]["labels"].get("step")) for event_type, obj in before]
    assert steps[0] == ("ADDED", None)
    assert steps.index(("MODIFIED", "1")) < steps.index(("MODIFIED", "2"))


def merge(obj, change):
    for key, value in change.items():
        obj[key] = merge(obj.get(key, {}), value) if isinstance(value, dict) else value
    return obj


def assert_has(obj, fields):
    assert merge(without_nulls(obj), fields) == without_nulls(obj)


def assert_discovered(ns, typed):
    api_version, _, kind_name = typed.rpartition("/")
    listed = ns.request("GET", "/api/v1" if api_version == "v1" else f"/apis/{api_version}")["resources"]
    assert kind_name in [row["kind"] for row in listed if "watch" in row["verbs"]]


def without_nulls(value):
    if isinstance(value, list):
        return list(map(without_nulls, value))
    if isinstance(value, dict):
        return {key: without_nulls(inner) for key, inner in value.items() if inner is not None}
    return value
