"""Each expected set of field paths is the one that upstream 1.34 reports."""

import pytest
from tests.integration.apiserver.wire import (
    STRATEGIC,
    Wire,
    claim,
    faulty_fields,
    idle_pod,
    job,
    named,
    ok,
    service,
    workload,
)
from tests.manifests import container

MAIN = "spec.containers[0]"
NODE_TERMS = "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms"


@pytest.fixture(scope="module")
def shared(cluster, http):
    with cluster.temporary_namespace() as ns:
        yield Wire(http, ns.namespace)


def main(**fields):
    return idle_pod(main=fields)


def volume(**source):
    return idle_pod(volumes=[{"name": "v", **source}])


def node_terms(*terms):
    return idle_pod(
        affinity={
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
        }
    )


def cron_job(name="x", **spec):
    return named(name, spec={"schedule": "0 0 1 1 *", "jobTemplate": {"spec": job()["spec"]}, **spec})


def rolling(**limits):
    return {"rollingUpdate": limits}


def persistent(**spec):
    return named(spec={"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], **spec})


def autoscaler(**spec):
    return named(
        spec={
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "x"},
            "maxReplicas": 3,
            **spec,
        }
    )


INVALID = {
    "pods": [
        (named(spec={}), "spec.containers"),
        (idle_pod(containers=[container(), container()]), "spec.containers[1].name"),
        (idle_pod(initContainers=[container()]), "spec.initContainers[0].name"),
        (idle_pod(containers=[container("Big")]), f"{MAIN}.name"),
        (idle_pod(containers=[{}]), f"{MAIN}.name {MAIN}.image"),
        (main(image=" a"), f"{MAIN}.image"),
        (main(imagePullPolicy="Often"), f"{MAIN}.imagePullPolicy"),
        (main(ports=[{}]), f"{MAIN}.ports[0].containerPort"),
        (main(ports=[{"containerPort": 1, "name": "far-too-long-a-name"}]), f"{MAIN}.ports[0].name"),
        (main(ports=[{"containerPort": n, "hostPort": 80} for n in (1, 2)]), f"{MAIN}.ports[1].hostPort"),
        (main(env=[{"name": "A=B"}]), f"{MAIN}.env[0].name"),
        (main(env=[{"name": "A", "valueFrom": {}}]), f"{MAIN}.env[0].valueFrom"),
        (
            main(env=[{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "spec.x"}}}]),
            f"{MAIN}.env[0].valueFrom.fieldRef.fieldPath",
        ),
        (
            main(env=[{"name": "A", "valueFrom": {"secretKeyRef": {"name": "s"}}}]),
            f"{MAIN}.env[0].valueFrom.secretKeyRef.key",
        ),
        (main(envFrom=[{}]), f"{MAIN}.envFrom"),
        (main(resources={"requests": {"cpu": "2"}, "limits": {"cpu": "1"}}), f"{MAIN}.resources.requests"),
        (main(resources={"requests": {"memory": "-1"}}), f"{MAIN}.resources.requests[memory]"),
        (main(resources={"requests": {"gpu": "1"}}), f"{MAIN}.resources.requests[gpu]"),
        (main(resources={"requests": {"example.com/gpu": "1"}}), f"{MAIN}.resources.limits"),
        (main(livenessProbe={}), f"{MAIN}.livenessProbe"),
        (
            main(livenessProbe={"tcpSocket": {"port": 1}, "successThreshold": 2}),
            f"{MAIN}.livenessProbe.successThreshold",
        ),
        (main(readinessProbe={"httpGet": {"port": 0}}), f"{MAIN}.readinessProbe.httpGet.port"),
        (
            main(startupProbe={"exec": {"command": ["a"]}, "tcpSocket": {"port": 1}}),
            f"{MAIN}.startupProbe.tcpSocket",
        ),
        (main(lifecycle={"preStop": {"exec": {}}}), f"{MAIN}.lifecycle.preStop.exec.command"),
        (main(securityContext={"runAsUser": -1}), f"{MAIN}.securityContext.runAsUser"),
        (
            main(securityContext={"privileged": True, "allowPrivilegeEscalation": False}),
            f"{MAIN}.securityContext",
        ),
        (
            idle_pod(initContainers=[container("i", readinessProbe={"tcpSocket": {"port": 1}})]),
            "spec.initContainers[0].readinessProbe",
        ),
        (
            idle_pod(
                volumes=[{"name": "v"}],
                main={"volumeMounts": [{"name": "v", "mountPath": "/m", "subPath": "../up"}]},
            ),
            f"{MAIN}.volumeMounts.subPath",
        ),
        (
            idle_pod(volumes=[{"name": "v"}], main={"volumeMounts": [{"name": "v", "mountPath": "/m"}] * 2}),
            f"{MAIN}.volumeMounts[1].mountPath",
        ),
        (idle_pod(volumes=[{"name": "v"}] * 2), "spec.volumes[1].name"),
        (volume(hostPath={"path": "/a"}, emptyDir={}), "spec.volumes[0].hostPath"),
        (volume(hostPath={"path": "/a/../b"}), "spec.volumes[0].hostPath.path"),
        (volume(secret={}), "spec.volumes[0].secret.secretName"),
        (volume(configMap={"name": "c", "defaultMode": 999}), "spec.volumes[0].configMap.defaultMode"),
        (
            volume(configMap={"name": "c", "items": [{"key": "k", "path": "../k"}]}),
            "spec.volumes[0].configMap.items[0].path",
        ),
        (volume(persistentVolumeClaim={}), "spec.volumes[0].persistentVolumeClaim.claimName"),
        (idle_pod(dnsPolicy="None"), "spec.dnsConfig"),
        (idle_pod(dnsConfig={"nameservers": ["here"]}), "spec.dnsConfig.nameservers[0]"),
        (idle_pod(hostname="a.b", activeDeadlineSeconds=0), "spec.hostname spec.activeDeadlineSeconds"),
        (idle_pod(hostAliases=[{"ip": "x", "hostnames": ["a"]}]), "spec.hostAliases[0].ip"),
        (idle_pod(nodeSelector={"a b": "c"}), "spec.nodeSelector"),
        (
            idle_pod(tolerations=[{"key": "a", "operator": "Exists", "value": "b"}]),
            "spec.tolerations[0].operator",
        ),
        (
            idle_pod(tolerations=[{"key": "a", "effect": "NoSchedule", "tolerationSeconds": 1}]),
            "spec.tolerations[0].effect",
        ),
        (node_terms(), NODE_TERMS),
        (
            node_terms({"matchExpressions": [{"key": "a", "operator": "In"}]}),
            f"{NODE_TERMS}[0].matchExpressions[0].values",
        ),
        (
            idle_pod(topologySpreadConstraints=[{"topologyKey": "z", "whenUnsatisfiable": "DoNotSchedule"}]),
            "spec.topologySpreadConstraints[0].maxSkew",
        ),
        (idle_pod(nodeName="n", schedulingGates=[{"name": "g"}]), "spec.nodeName"),
        (idle_pod(ephemeralContainers=[container("e")]), "spec.ephemeralContainers"),
    ],
    "deployments": [
        (workload(selector=None), "spec.selector spec.template.metadata.labels"),
        (workload(selector={}), "spec.selector"),
        (workload(pod={"restartPolicy": "Never"}), "spec.template.spec.restartPolicy"),
        (workload(pod={"main": {"image": ""}}), "spec.template.spec.containers[0].image"),
        (
            workload(strategy=rolling(maxSurge=0, maxUnavailable="0%")),
            "spec.strategy.rollingUpdate.maxUnavailable",
        ),
        (workload(strategy=rolling(maxSurge="many")), "spec.strategy.rollingUpdate.maxSurge"),
        (workload(strategy={"type": "Recreate", **rolling()}), "spec.strategy.rollingUpdate"),
        (workload(minReadySeconds=700), "spec.progressDeadlineSeconds"),
    ],
    "daemonsets": [
        (
            workload("DaemonSet", updateStrategy=rolling(maxSurge=1)),
            "spec.updateStrategy.rollingUpdate.maxSurge",
        )
    ],
    "statefulsets": [
        (workload("StatefulSet", podManagementPolicy="Any"), "spec.podManagementPolicy"),
        (
            workload("StatefulSet", updateStrategy=rolling(partition=-1)),
            "spec.updateStrategy.rollingUpdate.partition",
        ),
    ],
    "replicationcontrollers": [(named(spec={}), "spec.selector spec.template")],
    "jobs": [
        (job(parallelism=-1), "spec.parallelism"),
        (job(completionMode="Indexed", parallelism=2), "spec.completions"),
        (job(backoffLimitPerIndex=1), "spec.backoffLimitPerIndex"),
        (job(selector={"matchLabels": {"a": "b"}}), "spec.selector spec.template.metadata.labels"),
        (job(podFailurePolicy={"rules": [{"action": "Ignore"}]}), "spec.podFailurePolicy.rules[0]"),
    ],
    "cronjobs": [
        (cron_job(schedule="61 * * * *"), "spec.schedule"),
        (
            cron_job(timeZone="Mars/Olympus", concurrencyPolicy="Queue"),
            "spec.timeZone spec.concurrencyPolicy",
        ),
        (cron_job("x" * 53), "metadata.name"),
    ],
    "services": [
        (service("1st"), "metadata.name"),
        (service(ports=[]), "spec.ports"),
        (service(ports=[{"port": 80, "targetPort": "Web"}]), "spec.ports[0].targetPort"),
        (service(ports=[{"name": n, "port": 80} for n in "ab"]), "spec.ports[1]"),
        (service(ports=[{"port": 80, "nodePort": 30001}]), "spec.ports[0].nodePort"),
        (service(clusterIP="nonsense"), "spec.clusterIPs[0]"),
        (service(clusterIP="192.0.2.1"), "spec.clusterIPs"),
        (service(clusterIP="None", type="NodePort"), "spec.clusterIPs[0]"),
        (service(type="ExternalName"), "spec.externalName"),
        (service(externalIPs=["127.0.0.1"]), "spec.externalIPs[0]"),
        (service(externalTrafficPolicy="Local"), "spec.externalTrafficPolicy"),
        (service(ipFamilyPolicy="RequireDualStack"), "spec.ipFamilyPolicy"),
    ],
    "endpoints": [
        (
            named(subsets=[{"addresses": [{"ip": "127.0.0.1"}], "ports": [{"port": 0}]}]),
            "subsets[0].addresses[0].ip subsets[0].ports[0].port",
        )
    ],
    "endpointslices": [
        (named(), "addressType"),
        (named(addressType="IPv4", endpoints=[{"addresses": ["fd00::1"]}]), "endpoints[0].addresses"),
    ],
    "configmaps": [
        (named(data={"a/b": ""}), "data[a/b]"),
        (named(data={"a": ""}, binaryData={"a": ""}), "data[a]"),
        (named(data={"a": "x" * (2**20 + 1)}), "[]"),
        ({"metadata": {}}, "metadata.name"),
        ({"metadata": {"name": "x", "annotations": {"a b": ""}}}, "metadata.annotations"),
    ],
    "serviceaccounts": [({"metadata": {"name": "x", "finalizers": ["plain"]}}, "metadata.finalizers[0]")],
    "secrets": [
        (named(type="kubernetes.io/tls"), "data[tls.crt] data[tls.key]"),
        (
            named(type="kubernetes.io/dockerconfigjson", stringData={".dockerconfigjson": "{"}),
            "data[.dockerconfigjson]",
        ),
    ],
    "persistentvolumeclaims": [
        (named(spec={}), "spec.accessModes spec.resources[storage]"),
        (claim(size="0"), "spec.resources[storage]"),
    ],
    "persistentvolumes": [(persistent(), "spec"), (persistent(local={"path": "/a"}), "spec.nodeAffinity")],
    "storageclasses": [(named(), "provisioner")],
    "priorityclasses": [(named(value=2 * 10**9), "value"), (named("system-mine", value=1), "metadata.name")],
    "poddisruptionbudgets": [
        (named(spec={"minAvailable": 1, "maxUnavailable": 1}), "spec"),
        (named(spec={"minAvailable": "101%"}), "spec.minAvailable"),
    ],
    "horizontalpodautoscalers": [
        (autoscaler(minReplicas=4), "spec.maxReplicas"),
        (autoscaler(metrics=[{"type": "Resource"}]), "spec.metrics[0].resource"),
    ],
    "resourcequotas": [
        (named(spec={"hard": {"ponies": "1"}}), "spec.hard[ponies]"),
        (named(spec={"hard": {"cpu": "1"}, "scopes": ["BestEffort"]}), "spec.scopes"),
    ],
    "limitranges": [
        (
            named(spec={"limits": [{"type": "Pod", "min": {"cpu": "2"}, "max": {"cpu": "1"}}]}),
            "spec.limits[0].min[cpu]",
        )
    ],
    "leases": [(named(spec={"leaseDurationSeconds": 0}), "spec.leaseDurationSeconds")],
    "nodes": [(named(spec={"podCIDR": "10.0.0.0"}), "spec.podCIDRs[0]")],
    "events": [(named(involvedObject={"namespace": "elsewhere"}), "involvedObject.namespace")],
    "events.v1.events.k8s.io": [
        (
            named(eventTime="2024-01-01T00:00:00.000000Z", type="Normal", regarding={"namespace": "a"}),
            "reportingController reportingInstance action reason",
        )
    ],
    "ingresses": [(named(spec={"rules": [{"http": {"paths": []}}]}), "spec.rules[0].http.paths")],
}


@pytest.mark.parametrize(
    ("resource", "body", "fields"),
    [
        pytest.param(resource, *case, id=f"{resource}:{case[1]}")
        for resource, cases in INVALID.items()
        for case in cases
    ],
)
def test_a_faulty_object_is_refused_by_field(shared, resource, body, fields):
    assert faulty_fields(shared.post(resource, body, dryRun="All")) == set(fields.split())


def spec(**fields):
    return {"spec": fields}


CHANGES = [
    (
        "pods",
        idle_pod(activeDeadlineSeconds=900),
        spec(activeDeadlineSeconds=800),
        spec(activeDeadlineSeconds=850),
        "spec.activeDeadlineSeconds",
    ),
    ("pods", idle_pod(), spec(activeDeadlineSeconds=900), spec(nodeName="n"), "spec"),
    (
        "pods",
        idle_pod(schedulingGates=[{"name": "g"}]),
        spec(nodeSelector={"a": "b"}),
        spec(nodeSelector={"a": "c"}),
        "spec.nodeSelector",
    ),
    (
        "pods",
        idle_pod(),
        {"metadata": {"labels": {"a": "b"}}},
        spec(containers=[container("more")]),
        "spec.containers",
    ),
    ("statefulsets", workload("StatefulSet"), spec(minReadySeconds=1), spec(serviceName="other"), "spec"),
    ("jobs", job(), spec(parallelism=3), spec(completions=2), "spec.completions"),
    (
        "jobs",
        job(),
        spec(template=spec(nodeSelector={"a": "b"})),
        spec(template=spec(hostname="h")),
        "spec.template",
    ),
    ("services", service(), spec(type="NodePort"), spec(clusterIP="10.96.9.9"), "spec.clusterIPs[0]"),
    ("secrets", named(), {"stringData": {"a": "b"}}, {"type": "other"}, "type"),
    ("secrets", named(), {"immutable": True}, {"immutable": False}, "immutable"),
    (
        "persistentvolumeclaims",
        claim(),
        {"metadata": {"labels": {"a": "b"}}},
        spec(accessModes=["ReadWriteMany"]),
        "spec",
    ),
]


@pytest.mark.parametrize(
    ("resource", "body", "allowed", "refused", "field"), CHANGES, ids=[f"{c[0]}:{c[4]}" for c in CHANGES]
)
def test_only_some_fields_may_change(api, resource, body, allowed, refused, field):
    ok(api.post(resource, body))
    ok(api.patch(f"{resource}/x", allowed, STRATEGIC))
    assert faulty_fields(api.patch(f"{resource}/x", refused, STRATEGIC)) == {field}


@pytest.mark.parametrize(
    ("resource", "body", "status", "field"),
    [
        ("pods", idle_pod(), {"podIP": "nowhere"}, "status.podIPs[0]"),
        ("pods", idle_pod(), {"nominatedNodeName": "A B"}, "status.nominatedNodeName"),
        ("deployments", workload(), {"replicas": 1, "readyReplicas": 2}, "status.readyReplicas"),
        ("statefulsets", workload("StatefulSet"), {"collisionCount": -1}, "status.collisionCount"),
    ],
)
def test_an_impossible_status_is_refused(api, resource, body, status, field):
    ok(api.post(resource, body))
    assert faulty_fields(api.patch(f"{resource}/x/status", {"status": status})) == {field}


def indexed(*rules):
    return job(completionMode="Indexed", completions=3, successPolicy={"rules": rules})


def scoped(**term):
    return named(spec={"scopeSelector": {"matchExpressions": [term]}})


SCOPE_TERMS = "spec.scopeSelector.matchExpressions"
SPREAD = {"maxSkew": 1, "topologyKey": "a", "whenUnsatisfiable": "DoNotSchedule"}
FAIL_INDEX = {"action": "FailIndex", "onPodConditions": [{"type": "A"}]}


@pytest.mark.parametrize(
    ("resource", "body", "field"),
    [
        ("runtimeclasses", named(handler="A_b"), "handler"),
        ("runtimeclasses", named(handler="a", overhead={"podFixed": {"cpu": "-1"}}), "overhead.limits[cpu]"),
        (
            "runtimeclasses",
            named(handler="a", scheduling={"tolerations": [{"key": "a"}] * 2}),
            "scheduling.tolerations[1]",
        ),
        ("csinodes", named(spec={"drivers": [{"name": "a", "nodeID": "n"}] * 2}), "spec.drivers[1].name"),
        ("endpointslices", named(addressType="IPv4", ports=[{"port": 1}, {"port": 2}]), "ports[1].name"),
        ("resourcequotas", named(spec={"hard": {"pods": "1.5"}}), "spec.hard[pods]"),
        ("resourcequotas", scoped(scopeName="PriorityClass", operator="In"), f"{SCOPE_TERMS}.values"),
        (
            "resourcequotas",
            scoped(scopeName="BestEffort", operator="In", values=["a"]),
            f"{SCOPE_TERMS}.operator",
        ),
        ("limitranges", named(spec={"limits": [{"type": "PersistentVolumeClaim"}]}), "spec.limits[0].limits"),
        ("jobs", job(managedBy="x"), "spec.managedBy"),
        ("jobs", job(podFailurePolicy={"rules": [FAIL_INDEX]}), "spec.podFailurePolicy.rules[0].action"),
        ("jobs", indexed({"succeededIndexes": "0,3"}), "spec.successPolicy.rules[0].succeededIndexes"),
        (
            "jobs",
            indexed({"succeededIndexes": "0-2"}, {"succeededIndexes": "x"}),
            "spec.successPolicy.rules[1].succeededIndexes",
        ),
        ("cronjobs", cron_job(schedule="0 0 * * 7"), "spec.schedule"),
        ("cronjobs", cron_job(schedule="0 0 L * *"), "spec.schedule"),
        ("cronjobs", cron_job(timeZone=""), "spec.timeZone"),
        ("pods", main(resources={"limits": {"hugepages-2Mi": "2Mi"}}), f"{MAIN}.resources"),
        ("pods", main(resources={"claims": [{"name": "a"}]}), f"{MAIN}.resources.claims[0]"),
        ("pods", main(lifecycle={"preStop": {"sleep": {"seconds": 99}}}), f"{MAIN}.lifecycle.preStop.sleep"),
        ("pods", idle_pod(hostUsers=False, hostNetwork=True), "spec.hostNetwork"),
        ("pods", idle_pod(resourceClaims=[{"name": "a"}]), "spec.resourceClaims[0]"),
        (
            "pods",
            idle_pod(main={"resources": {"requests": {"cpu": "2"}}}, resources={"requests": {"cpu": "1"}}),
            "spec.resources.requests[cpu]",
        ),
        (
            "pods",
            idle_pod(topologySpreadConstraints=[SPREAD] * 2),
            "spec.topologySpreadConstraints[0].{topologyKey, whenUnsatisfiable}",
        ),
    ],
)
def test_parts_that_do_not_fit_together_are_refused(shared, resource, body, field):
    assert faulty_fields(shared.post(resource, body, dryRun="All")) == {field}


def test_a_node_cannot_report_impossible_amounts(api, ns):
    ok(api.post("nodes", named(ns.namespace)))
    for name, amount in ("cpu", "-1"), ("example.com/widget", "0.5"):
        answer = api.patch(f"nodes/{ns.namespace}/status", {"status": {"capacity": {name: amount}}})
        assert faulty_fields(answer) == {f"status.capacity.{name}", f"status.allocatable.{name}"}
    ok(api.delete(f"nodes/{ns.namespace}"))


def test_a_json_patch_takes_an_absent_key_for_null(api):
    def patched(op, path, value):
        return api.patch(
            "configmaps/x", [{"op": op, "path": path, "value": value}], "application/json-patch+json"
        )

    ok(api.post("configmaps", named(data={"a": "b"})))
    ok(patched("test", "/data/z", None))
    assert patched("test", "/data/z", "1").status_code == 422
    assert patched("replace", "/binaryData/z", "").status_code == 422
    assert ok(patched("replace", "/data/z", "1"))["data"] == {"a": "b", "z": "1"}
