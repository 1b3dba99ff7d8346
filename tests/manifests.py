"""Builders for the objects that many tests need."""

IMAGE = "localhost/busybox:lab"
IDLE = "trap exit TERM; sleep 100000 & wait"


def container(name="main", script=IDLE, **fields):
    return {"name": name, "image": IMAGE, "command": ["sh", "-c", script], **fields}


def pod_spec(script=IDLE, main=None, **fields):
    """`main` has more fields for the one container."""
    return {
        "terminationGracePeriodSeconds": 1,
        "containers": [container(script=script, **main or {})],
        **fields,
    }


def pod(name, script=IDLE, main=None, labels=None, **fields):
    metadata = {"name": name} | ({"labels": labels} if labels else {})
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec(script, main, **fields)}


def deployment(name, spec, replicas=1):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": spec}
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


def core(kind, name, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}


def definition(plural, kind, group="example.com", scope="Namespaced"):
    """Of a custom resource that takes any fields, and has a status."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "schema": schema,
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"plural": plural, "kind": kind},
            "versions": [version],
        },
    }
