"""What the operators' and charts' rows send. All is made here, in the size and shape of what is published."""

from pathlib import Path
from typing import Any

import yaml

from kubekit.api.schema import Schema, schema_of

Object = dict[str, Any]

_DESCRIPTION = (
    "This says what the field {name} is for, which values it takes, what happens when it is left out, and where to"
    " read more about it. Published definitions have a paragraph of about this length on each of their fields."
)
_SCALARS = {
    "bool": {"type": "boolean"},
    "int32": {"type": "integer", "format": "int32"},
    "int64": {"type": "integer", "format": "int64"},
    "IntOrString": {"x-kubernetes-int-or-string": True},
    "Quantity": {"x-kubernetes-int-or-string": True},
}


def deployment(name: str, version: int = 1) -> Object:
    probe = {"httpGet": {"path": "/healthz", "port": "http"}, "periodSeconds": 5}
    container = {
        "name": "main",
        "image": f"example.com/web:{version}",
        "args": ["--listen=:8080", "--log-level=info"],
        "ports": [{"name": "http", "containerPort": 8080, "protocol": "TCP"}],
        "env": [{"name": f"SETTING_{number}", "value": "on"} for number in range(5)],
        "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}, "limits": {"memory": "128Mi"}},
        "readinessProbe": probe,
        "livenessProbe": probe,
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [{"name": "settings", "mountPath": "/etc/web"}],
    }
    pod_spec = {
        "serviceAccountName": name,
        "containers": [container],
        "volumes": [{"name": "settings", "configMap": {"name": name}}],
    }
    template = {"metadata": {"labels": _labels(name)}, "spec": pod_spec}
    spec = {"replicas": 1, "selector": {"matchLabels": _labels(name)}, "template": template}
    return _object("apps/v1", "Deployment", name, spec=spec)


def definition_with_rules() -> Object:
    """Eight rules: on one field, across fields, over a list, and against the old object."""
    text = {"type": "string", "maxLength": 63}
    count = {"type": "integer", "minimum": 0}
    backend = {
        "type": "object",
        "required": ["name", "port", "weight"],
        "properties": {"name": text, "port": count, "weight": count},
        "x-kubernetes-validations": _rules(
            "self.port > 0 && self.port < 65536", "self.name.matches('^[a-z][-a-z0-9]*$')"
        ),
    }
    backends = {
        "type": "array",
        "maxItems": 16,
        "items": backend,
        "x-kubernetes-validations": _rules(
            "self.all(a, self.exists_one(b, a.name == b.name))", "self.map(a, a.weight).sum() == 100"
        ),
    }
    spec = {
        "type": "object",
        "required": ["class", "host", "replicas", "maxReplicas", "backends"],
        "properties": {
            "class": text | {"x-kubernetes-validations": _rules("self == oldSelf")},
            "host": text | {"x-kubernetes-validations": _rules("self.endsWith('.example.com')")},
            "replicas": count,
            "maxReplicas": count,
            "secret": text,
            "tls": {"type": "boolean", "default": False},
            "backends": backends,
        },
        "x-kubernetes-validations": _rules(
            "self.replicas <= self.maxReplicas", "!self.tls || has(self.secret)"
        ),
    }
    return _definition("bench.example.com", "Route", spec)


def route(name: str) -> Object:
    backends = [{"name": f"web-{number}", "port": 8080, "weight": 25} for number in range(4)]
    spec = {
        "class": "public",
        "host": f"{name}.example.com",
        "replicas": 1,
        "maxReplicas": 5,
        "backends": backends,
    }
    return _object("bench.example.com/v1", "Route", name, spec=spec)


def large_definition(group: str, kind: str) -> Object:
    """It holds a whole pod's spec, as those of most operators do."""
    properties = {f"{kind.lower()}Pod": _openapi_of(schema_of("core.v1.PodSpec"))}
    return _definition(group, kind, {"type": "object", "properties": properties})


def write_chart(folder: Path, components: int) -> None:
    """Eight objects for each component."""
    (folder / "templates").mkdir(parents=True)
    (folder / "Chart.yaml").write_text("apiVersion: v2\nname: bench\nversion: 1.0.0\n")
    for number in range(components):
        name = f"part-{number}"
        (folder / "templates" / f"{name}.yaml").write_text(yaml.safe_dump_all(_component(name)))


def config_map(name: str) -> Object:
    return _object("v1", "ConfigMap", name, data={"settings.conf": "setting = value\n" * 60})


def _component(name: str) -> list[Object]:
    rbac = "rbac.authorization.k8s.io"
    rules = [{"apiGroups": [""], "resources": ["configmaps", "pods"], "verbs": ["get", "list", "watch"]}]
    role = {"apiGroup": rbac, "kind": "Role", "name": name}
    selector = {"matchLabels": _labels(name)}
    return [
        _object("v1", "ServiceAccount", name),
        _object("v1", "Secret", name, stringData={"password": name}),
        config_map(name),
        _object(f"{rbac}/v1", "Role", name, rules=rules),
        _object(
            f"{rbac}/v1",
            "RoleBinding",
            name,
            roleRef=role,
            subjects=[{"kind": "ServiceAccount", "name": name}],
        ),
        _object(
            "v1",
            "Service",
            name,
            spec={"selector": _labels(name), "ports": [{"port": 80, "targetPort": "http"}]},
        ),
        _object("policy/v1", "PodDisruptionBudget", name, spec={"maxUnavailable": 1, "selector": selector}),
        deployment(name),
    ]


def _labels(name: str) -> dict[str, str]:
    return {"app.kubernetes.io/name": "bench", "app.kubernetes.io/component": name}


def _object(api_version: str, kind: str, name: str, **fields: object) -> Object:
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": name, "labels": _labels(name)},
        **fields,
    }


def _rules(*expressions: str) -> list[Object]:
    return [{"rule": expression} for expression in expressions]


def _definition(group: str, kind: str, spec_schema: Object) -> Object:
    plural = f"{kind.lower()}s"
    schema = {"type": "object", "properties": {"spec": spec_schema}}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [version],
        },
    }


def _openapi_of(schema: Schema) -> Object:
    if schema.name == "meta.v1.ObjectMeta":
        return {"type": "object"}
    if schema.kind == "struct":
        properties = {
            name: _openapi_of(field.schema) | {"description": _DESCRIPTION.format(name=name)}
            for name, field in schema.fields.items()
        }
        return {"type": "object", "properties": properties}
    if schema.element is None:
        return dict(_SCALARS.get(schema.kind, {"type": "string"}))
    if schema.kind == "list":
        return {"type": "array", "items": _openapi_of(schema.element)}
    return {"type": "object", "additionalProperties": _openapi_of(schema.element)}
