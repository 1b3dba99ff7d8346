"""A plain object of each kind that some program acts on, by its target for `Wire`."""

import base64

from kubekit.pki.requests import new_key_pem, request_pem

LABELS = {"app": "a"}
_SELECTOR = {"matchLabels": LABELS}
_CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1"}}}
_PORT = {"name": "a", "port": 80}


def _template(**spec):
    return {"metadata": {"labels": LABELS}, "spec": {"containers": [{"name": "main", "image": "x"}], **spec}}


def _workload(**spec):
    return {"spec": {"selector": _SELECTOR, "template": _template(), **spec}}


_JOB = {"template": _template(restartPolicy="Never")}
_SIGNING = {
    "request": base64.b64encode(request_pem(new_key_pem(), "someone", [])).decode(),
    "signerName": "kubernetes.io/kube-apiserver-client",
    "usages": ["client auth"],
}
_SCALED = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "a"}
PLAIN = [
    ("nodes", {"spec": {}}),
    ("storageclasses", {"provisioner": "kubeling.io/local-path"}),
    (
        "persistentvolumes",
        {
            "spec": {
                "accessModes": ["ReadWriteOnce"],
                "capacity": {"storage": "1"},
                "hostPath": {"path": "/tmp/a"},
            }
        },
    ),
    ("csinodes", {"spec": {"drivers": []}}),
    ("runtimeclasses", {"handler": "a"}),
    ("certificatesigningrequests", {"spec": _SIGNING}),
    ("clusterroles", {}),
    ("serviceaccounts", {}),
    ("configmaps", {}),
    ("secrets", {}),
    ("leases", {"spec": {}}),
    ("events.v1.", {"involvedObject": {"kind": "Pod", "name": "a"}}),
    ("persistentvolumeclaims", {"spec": _CLAIM}),
    ("services", {"spec": {"ports": [_PORT], "selector": LABELS}}),
    ("services", {"spec": {"ports": [_PORT], "type": "LoadBalancer"}}),
    ("services", {"spec": {"clusterIP": "None"}}),
    ("endpoints", {"subsets": [{"addresses": [{"ip": "10.244.9.1"}], "ports": [_PORT]}]}),
    (
        "endpointslices",
        {"addressType": "IPv4", "endpoints": [{"addresses": ["10.244.9.1"]}], "ports": [_PORT]},
    ),
    ("poddisruptionbudgets", {"spec": {"selector": _SELECTOR}}),
    ("deployments", _workload()),
    ("replicasets", _workload()),
    ("statefulsets", _workload(volumeClaimTemplates=[{"metadata": {"name": "a"}, "spec": _CLAIM}])),
    ("daemonsets", _workload()),
    ("replicationcontrollers", {"spec": {"template": _template()}}),
    ("controllerrevisions", {"revision": 1, "data": {}}),
    ("jobs", {"spec": _JOB}),
    ("jobs", {"spec": _JOB | {"completionMode": "Indexed", "completions": 2**31 - 1}}),
    ("cronjobs", {"spec": {"schedule": "* * * * *", "jobTemplate": {"spec": _JOB}}}),
    ("horizontalpodautoscalers.v2.autoscaling", {"spec": {"scaleTargetRef": _SCALED, "maxReplicas": 2}}),
    *[("pods", {"spec": _template()["spec"]})] * 3,
    *[("pods", {"spec": _template(nodeName="hollow1")["spec"]})] * 3,
    ("limitranges", {"spec": {"limits": []}}),
    ("resourcequotas", {"spec": {}}),
]
