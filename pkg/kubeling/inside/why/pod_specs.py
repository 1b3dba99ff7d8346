"""The names in a pod's spec, or in a workload's template: does each lead somewhere?"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from kubekit.api.core_v1 import Container, PodSpec, Volume
from kubekit.api.resource import Resource
from kubekit.api.resources import (
    CONFIG_MAPS,
    NODES,
    PERSISTENT_VOLUME_CLAIMS,
    PRIORITY_CLASSES,
    RUNTIME_CLASSES,
    SECRETS,
    SERVICE_ACCOUNTS,
)
from kubekit.apimachinery.objects import AnyObject
from kubekit.component_helpers.pods import containers_of
from kubeling.inside.reader import Reader
from kubeling.inside.why.findings import Finding
from kubeling.inside.why.references import missing, missing_key


class _Reference(NamedTuple):
    resource: Resource[Any]
    name: str
    field: str
    # The keys that it must have, each with the field that asks for it.
    keys: tuple[tuple[str, str], ...] = ()


async def broken_references(reader: Reader, namespace: str, spec: PodSpec, path: str) -> list[Finding]:
    """`path` is where the spec is in its object, such as `spec.template.spec`."""
    findings: dict[str, Finding] = {}
    for resource, name, field, keys in _references_of(spec):
        found = await missing(reader, resource, namespace, name, f"{path}.{field}")
        for key, key_field in keys:
            found += await missing_key(reader, resource, namespace, name, key, f"{path}.{key_field}")
        for finding in found:
            findings.setdefault(finding.text, finding)
    return list(findings.values())


def place_of(spec: PodSpec, container: Container) -> str:
    """Such as `containers[0]`."""
    if container in spec["containers"]:
        return f"containers[{spec['containers'].index(container)}]"
    return f"initContainers[{spec['initContainers'].index(container)}]"


def _references_of(spec: PodSpec) -> Iterator[_Reference]:
    yield _Reference(SERVICE_ACCOUNTS, spec.get("serviceAccountName", ""), "serviceAccountName")
    yield _Reference(NODES, spec.get("nodeName", ""), "nodeName")
    yield _Reference(PRIORITY_CLASSES, spec.get("priorityClassName", ""), "priorityClassName")
    yield _Reference(RUNTIME_CLASSES, spec.get("runtimeClassName", ""), "runtimeClassName")
    for container in containers_of(spec):
        yield from _of_environment(container, place_of(spec, container))
    for number, volume in enumerate(spec.get("volumes", ())):
        mounted = [
            (mount["subPath"], f"{place_of(spec, container)}.volumeMounts[{place}].subPath")
            for container in containers_of(spec)
            for place, mount in enumerate(container.get("volumeMounts", ()))
            if mount["name"] == volume["name"] and mount.get("subPath")
        ]
        yield from _of_volume(volume, f"volumes[{number}]", mounted)


def _of_environment(container: Container, place: str) -> Iterator[_Reference]:
    source: Any
    for number, variable in enumerate(container.get("env", ())):
        source = variable.get("valueFrom", {})
        for key, resource in ("configMapKeyRef", CONFIG_MAPS), ("secretKeyRef", SECRETS):
            if (named := source.get(key)) and not named.get("optional"):
                field = f"{place}.env[{number}].valueFrom.{key}"
                keys = ((named["key"], f"{field}.key"),)
                yield _Reference(resource, named.get("name", ""), f"{field}.name", keys)
    for number, source in enumerate(container.get("envFrom", ())):
        for key, resource in ("configMapRef", CONFIG_MAPS), ("secretRef", SECRETS):
            if (named := source.get(key)) and not named.get("optional"):
                yield _Reference(resource, named.get("name", ""), f"{place}.envFrom[{number}].{key}.name")


def _of_volume(volume: Volume, place: str, mounted: list[tuple[str, str]]) -> Iterator[_Reference]:
    if claim := volume.get("persistentVolumeClaim"):
        field = f"{place}.persistentVolumeClaim.claimName"
        yield _Reference(PERSISTENT_VOLUME_CLAIMS, claim["claimName"], field)
    yield from _of_files(volume, place, mounted)
    for number, source in enumerate(volume.get("projected", {}).get("sources") or ()):
        yield from _of_files(source, f"{place}.projected.sources[{number}]", [])


def _of_files(source: AnyObject, place: str, mounted: list[tuple[str, str]]) -> Iterator[_Reference]:
    for key, resource in ("configMap", CONFIG_MAPS), ("secret", SECRETS):
        named = source.get(key)
        # The second is in every pod, and the cluster sees to it.
        if not named or named.get("optional") or named.get("name") == "kube-root-ca.crt":
            continue
        name_field = "secretName" if "secretName" in named else "name"
        items = enumerate(named.get("items", ()))
        keys = [(item["key"], f"{place}.{key}.items[{number}].key") for number, item in items]
        # Without items each key is a file, and a subPath that is no key is mounted as an empty folder.
        yield _Reference(
            resource, named.get(name_field, ""), f"{place}.{key}.{name_field}", tuple(keys or mounted)
        )
