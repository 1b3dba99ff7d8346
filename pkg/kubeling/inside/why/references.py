"""Following a name from one object to another, and saying what is there instead if it leads nowhere."""

from collections.abc import Iterator
from typing import Any

from kubekit.api.resource import Resource
from kubekit.api.resources import (
    CONFIG_MAPS,
    PERSISTENT_VOLUME_CLAIMS,
    SECRETS,
    SERVICE_ACCOUNTS,
    SERVICES,
    STORAGE_CLASSES,
)
from kubekit.apimachinery.objects import Object
from kubeling.inside.reader import Reader, namespace_of
from kubeling.inside.why.findings import Finding, closest, instead, kubectl, some

# The words after `kubectl create`, for the kinds that it can make.
_CREATE = {
    "ConfigMap": "configmap NAME --from-literal=KEY=VALUE",
    "Secret": "secret generic NAME --from-literal=KEY=VALUE",
    "ServiceAccount": "serviceaccount NAME",
    "Namespace": "namespace NAME",
    "PriorityClass": "priorityclass NAME --value=1000",
    "Role": "role NAME --verb=VERB --resource=RESOURCE",
    "ClusterRole": "clusterrole NAME --verb=VERB --resource=RESOURCE",
}
# By convention, a field with one of these names holds the name of such an object, or a map with its `name`.
_CONVENTIONS: dict[str, Resource[Any]] = {
    "claimName": PERSISTENT_VOLUME_CLAIMS,
    "configMapKeyRef": CONFIG_MAPS,
    "configMapName": CONFIG_MAPS,
    "configMapRef": CONFIG_MAPS,
    "imagePullSecrets": SECRETS,
    "secretKeyRef": SECRETS,
    "secretName": SECRETS,
    "secretRef": SECRETS,
    "service": SERVICES,
    "serviceAccountName": SERVICE_ACCOUNTS,
    "storageClassName": STORAGE_CLASSES,
}
_MOST_FOLLOWED = 50


async def missing(
    reader: Reader, resource: Resource[Any], namespace: str, name: str, field: str
) -> list[Finding]:
    """One finding if `field` names something that does not exist, and otherwise none."""
    namespace = namespace if resource.namespaced else ""
    if not name or await reader.find(resource, namespace, name) or not reader.may_see(resource):
        return []
    names = [each for _, each in await reader.names(resource, namespace)]
    text = f"There is no {resource.kind} named {name}{f' in {namespace}' if namespace else ''}."
    if elsewhere := await namespaces_with(reader, resource, name):
        text += f" There is one in {some(elsewhere)}, but this name does not reach into another namespace."
    elif names:
        text += f" {instead(name, names)}"
    meant = None if elsewhere else closest(name, names)
    change = f"Change {field} to {meant or 'one that exists'}"
    if resource.kind in _CREATE:
        words = [name if word == "NAME" else word for word in _CREATE[resource.kind].split()]
        return [Finding(text, fix=f"{change}, or run {kubectl(namespace, 'create', *words)}.")]
    if resource.kind == "Node":
        return [Finding(text, fix=f"{change}.")]
    return [Finding(text, fix=f"{change}, or create the {resource.kind} {name}.")]


async def namespaces_with(reader: Reader, resource: Resource[Any], name: str) -> list[str]:
    if not resource.namespaced:
        return []
    return [namespace for namespace, _ in await reader.names(resource, "", f"metadata.name={name}")]


async def missing_key(
    reader: Reader, resource: Resource[Any], namespace: str, name: str, key: str, field: str
) -> list[Finding]:
    """Of a ConfigMap or a Secret that exists. Its values are never shown."""
    holder = await reader.find(resource, namespace, name)
    if not holder or key in (keys := keys_of(holder)):
        return []
    text = f"The {resource.kind} {name} has no key {key}. {instead(key, keys)}"
    meant = closest(key, keys) or "one that it has"
    edit = kubectl(namespace, "edit", resource.kind.lower(), name)
    return [Finding(text, fix=f"Change {field} to {meant}, or add the key with {edit}.")]


def keys_of(holder: Object) -> list[str]:
    return [*(holder.get("data") or ()), *(holder.get("binaryData") or ())]


async def missing_of_kind(
    reader: Reader, group: str | None, kind: str, namespace: str, name: str, field: str
) -> list[Finding]:
    """For a reference that names its kind. Without a `group`, any will do."""
    if resource := await resource_of(reader, group, kind):
        return await missing(reader, resource, namespace, name, f"{field}.name")
    served = {each.kind: each for each in (await reader.discovery()).verbs}
    text = f"The cluster has no kind {kind}{'' if group is None else f' in the group {group!r}'}."
    if meant := closest(kind, served):
        return [Finding(text, fix=f"In {field}, write the kind {meant} of {served[meant].api_version}.")]
    return [Finding(text, fix=f"Change {field}.kind, or install the definition of {kind}.")]


async def resource_of(reader: Reader, group: str | None, kind: str) -> Resource[Object] | None:
    served = (await reader.discovery()).verbs
    return next((each for each in served if each.kind == kind and group in (None, each.group)), None)


async def missing_by_convention(reader: Reader, obj: Object) -> list[Finding]:
    """For a kind that we know nothing about, such as a custom resource."""
    body = {key: value for key, value in obj.items() if key not in ("metadata", "status", "data")}
    findings = []
    for field, key, reference in list(_references_in(body, ""))[:_MOST_FOLLOWED]:
        namespace = reference.get("namespace") or namespace_of(obj)
        if isinstance(kind := reference.get("kind"), str):
            resource = await resource_of(reader, _group_of(reference), kind)
        else:
            resource = _CONVENTIONS.get(key)
        if not resource or not isinstance(namespace, str) or (resource.namespaced and not namespace):
            continue
        findings += await missing(reader, resource, namespace, reference["name"], field)
        if resource.kind in ("ConfigMap", "Secret") and isinstance(reference.get("key"), str):
            findings += await missing_key(
                reader, resource, namespace, reference["name"], reference["key"], f"{field}.key"
            )
    return findings


def _group_of(reference: Object) -> str | None:
    if isinstance(version := reference.get("apiVersion"), str):
        return version.rpartition("/")[0]
    return reference.get("apiGroup", reference.get("group"))


def _references_in(value: Any, path: str, key: str = "") -> Iterator[tuple[str, str, Object]]:
    """The path and the last key of each, and the reference as a map."""
    if isinstance(value, str) and key in _CONVENTIONS and key.endswith("Name"):
        yield path, key, {"name": value}
    elif isinstance(value, list):
        for number, item in enumerate(value):
            yield from _references_in(item, f"{path}[{number}]", key)
    elif isinstance(value, dict):
        # A `service` without a namespace is more often one to make than one to find.
        by_key = key.endswith(("Ref", "Refs", "PullSecrets")) or (key == "service" and "namespace" in value)
        if by_key and isinstance(value.get("name"), str) and not value.get("optional"):
            yield path, key, value
        elif not key.endswith("Schema"):
            for inner, item in value.items():
                yield from _references_in(item, f"{path}.{inner}".lstrip("."), inner)
