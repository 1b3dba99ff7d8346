"""Definitions of the Gateway API's kinds, with none of their schemas, and objects of those kinds."""

from kubeling.ingress.gateway.api import GROUP, RESOURCES


def definitions():
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    for resource in RESOURCES:
        version = {"name": resource.version, "served": True, "storage": True, "schema": schema}
        yield {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {
                "name": resource.qualified_name,
                "annotations": {"api-approved.kubernetes.io": "unapproved, a test"},
            },
            "spec": {
                "group": GROUP,
                "scope": "Namespaced" if resource.namespaced else "Cluster",
                "names": {"kind": resource.kind, "plural": resource.plural},
                "versions": [version | {"subresources": {"status": {}}}],
            },
        }


def gateway(name, *listeners, **metadata):
    spec = {
        "gatewayClassName": "lab",
        "listeners": list(listeners) or [{"name": "http", "port": 80, "protocol": "HTTP"}],
    }
    return {
        "apiVersion": f"{GROUP}/v1",
        "kind": "Gateway",
        "metadata": {"name": name, **metadata},
        "spec": spec,
    }


def http_route(name, parent, service, **metadata):
    spec = {"parentRefs": [{"name": parent}], "rules": [{"backendRefs": [{"name": service, "port": 80}]}]}
    return {
        "apiVersion": f"{GROUP}/v1",
        "kind": "HTTPRoute",
        "metadata": {"name": name, **metadata},
        "spec": spec,
    }
