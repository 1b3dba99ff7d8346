"""What is valid in a pod, but probably not what its author meant. Each warning begins with the field's path."""

import itertools
from collections.abc import Iterator

from kubekit.api.core_v1 import Container, ContainerPort, Pod, PodSpec, PodTemplateSpec, Volume
from kubekit.apimachinery.field_errors import at
from kubekit.apimachinery.objects import AnyObject, annotations_of
from kubeling.validation.addresses import ip_warnings
from kubeling.validation.amounts import byte_warnings
from kubeling.validation.annotations import APP_ARMOR, CONTAINER_SECCOMP, POD_SECCOMP
from kubeling.validation.claims import claim_warnings
from kubeling.validation.common import items_of, repeats
from kubeling.validation.placement import node_label_warnings, node_term_warnings
from kubeling.validation.security import containers_with_paths
from kubeling.validation.volume_sources import removed_source_warnings

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
# Each with the field that has taken its place.
_DEAD_ANNOTATIONS = {
    "scheduler.alpha.kubernetes.io/critical-pod": "priorityClassName",
    "security.alpha.kubernetes.io/sysctls": "sysctls",
    "security.alpha.kubernetes.io/unsafe-sysctls": "sysctls",
}
_IN_BYTES = ("memory", "ephemeral-storage")


def pod_warnings(pod: Pod | PodTemplateSpec, path: str = "") -> Iterator[str]:
    """`path` is that of a template."""
    spec = pod["spec"]
    where = at(path, "spec")
    if annotations_of(pod):
        yield from _annotations(pod, path)
    yield from _placement(spec, where)
    for volume, at_volume in items_of(spec, "volumes", where):
        yield from _volume(volume, at_volume)
    for container, at_container in containers_with_paths(spec, where):
        yield from _container(container, at_container)
    yield from _ports(spec, where)
    for name, key in ("hostAliases", "ip"), ("imagePullSecrets", "name"):
        if name in spec:
            for index, value in repeats(item.get(key, "") for item, _ in items_of(spec, name, where)):
                yield f'{where}.{name}[{index}].{key}: "{value}" is listed more than once'
    for secret, at_secret in items_of(spec, "imagePullSecrets", where):
        if not secret:
            yield f"{at_secret}.name: is empty"
    for alias, at_alias in items_of(spec, "hostAliases", where):
        yield from ip_warnings(alias["ip"], f"{at_alias}.ip")
    for server, at_server in items_of(spec.get("dnsConfig", {}), "nameservers", f"{where}.dnsConfig"):
        yield from ip_warnings(server, at_server)
    yield from byte_warnings(spec.get("overhead", {}), f"{where}.overhead", *_IN_BYTES)
    if spec["terminationGracePeriodSeconds"] < 0:
        yield f"{where}.terminationGracePeriodSeconds: a negative value counts as 1"


def _annotations(pod: Pod | PodTemplateSpec, path: str) -> Iterator[str]:
    spec = pod["spec"]
    context = spec.get("securityContext", {})
    dead = dict(_DEAD_ANNOTATIONS)
    if "seccompProfile" not in context:
        dead[POD_SECCOMP] = "seccompProfile"
    for container, _ in containers_with_paths(spec, ""):
        own = container.get("securityContext", {})
        if "seccompProfile" not in own:
            dead[CONTAINER_SECCOMP + container["name"]] = "seccompProfile"
        if path and "appArmorProfile" not in own and "appArmorProfile" not in context:
            dead[APP_ARMOR + container["name"]] = "appArmorProfile"
    for key in annotations_of(pod):
        if key in dead:
            yield f'{at(path, "metadata")}.annotations[{key}]: deprecated; use the "{dead[key]}" field instead'


def _placement(spec: PodSpec, path: str) -> Iterator[str]:
    for key in spec.get("nodeSelector", ()):
        yield from node_label_warnings(key, f"{path}.nodeSelector[{key}]")
    selecting = list(items_of(spec, "topologySpreadConstraints", path))
    for constraint, where in selecting:
        yield from node_label_warnings(constraint["topologyKey"], f"{where}.topologyKey")
    affinity: AnyObject = spec.get("affinity", {})
    for name, terms in affinity.items():
        here = f"{path}.affinity.{name}"
        if name == "nodeAffinity":
            for term, where in items_of(terms.get(_REQUIRED, {}), "nodeSelectorTerms", f"{here}.{_REQUIRED}"):
                yield from node_term_warnings(term, where)
            for term, where in items_of(terms, _PREFERRED, here):
                yield from node_term_warnings(term["preference"], f"{where}.preference")
        else:
            selecting += items_of(terms, _REQUIRED, here)
            for term, where in items_of(terms, _PREFERRED, here):
                selecting.append((term["podAffinityTerm"], f"{where}.podAffinityTerm"))
    for term, where in selecting:
        if "labelSelector" not in term:
            yield f"{where}.labelSelector: without one, no pod matches"


def _volume(volume: Volume, path: str) -> Iterator[str]:
    yield from removed_source_warnings(volume, path)
    if template := volume.get("ephemeral", {}).get("volumeClaimTemplate"):
        yield from claim_warnings(template["spec"], f"{path}.ephemeral.volumeClaimTemplate.spec")
    sources: list[AnyObject] = [volume, *(volume.get("projected", {}).get("sources") or ())]
    if {} in sources:
        yield f'volume "{volume["name"]}" has a projection without a source'
    files = []
    for source in sources:
        for name in "configMap", "secret", "downwardAPI":
            if name in source:
                files += [item["path"] for item in source[name].get("items", ())]
        if "serviceAccountToken" in source:
            files.append(source["serviceAccountToken"]["path"])
    # Sorted, a file comes just before those that would lie within it.
    folders = sorted([file.rstrip("/") + "/" for file in files])
    for first, second in itertools.pairwise(folders):
        if second.startswith(first):
            yield f'volume "{volume["name"]}" has overlapping paths, "{first[:-1]}" and "{second[:-1]}"'


def _container(container: Container, path: str) -> Iterator[str]:
    if resources := container["resources"]:
        yield from byte_warnings(resources.get("limits", {}), f"{path}.resources.limits", *_IN_BYTES)
        yield from byte_warnings(resources.get("requests", {}), f"{path}.resources.requests", *_IN_BYTES)
    variables = container.get("env", [])
    for index, name in repeats(variable["name"] for variable in variables):
        value = variables[index].get("value", "")
        builds_on_it = f"$({name})" in value and value != f"$({name})"
        if not builds_on_it:
            yield f'{path}.env[{index}]: hides previous definition of "{name}"'


def _ports(spec: PodSpec, path: str) -> Iterator[str]:
    by_number: dict[tuple[int, str], list[tuple[ContainerPort, str]]] = {}
    by_name: dict[str, str] = {}
    for container, at_container in containers_with_paths(spec, path):
        for port, where in items_of(container, "ports", at_container):
            if "hostIP" in port and "hostPort" not in port:
                yield f"{where}: hostIP has no effect without hostPort"
            if "name" in port and by_name.setdefault(port["name"], where) != where:
                yield f"{where}: has the same name as {by_name[port['name']]}, which Services and probes will use"
            earlier = by_number.setdefault((port["containerPort"], port["protocol"]), [])
            # The first few are enough to look at, and keep the work linear.
            if clash := next((at_other for other, at_other in earlier[:16] if _overlap(port, other)), None):
                yield f"{where}: duplicate port definition with {clash}"
            earlier.append((port, where))


def _overlap(one: ContainerPort, other: ContainerPort) -> bool:
    if "hostPort" not in one or "hostPort" not in other:
        return True
    addresses = {one.get("hostIP"), other.get("hostIP")}
    return one["hostPort"] == other["hostPort"] and (len(addresses) == 1 or None in addresses)
