"""How the parts of a pod must fit together."""

from collections.abc import Mapping
from typing import cast

from kubekit.api.core_v1 import Container, Pod, PodDNSConfig, PodSpec, PodTemplateSpec, Volume
from kubekit.api.schema import schema_of
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, duplicate, forbidden, invalid, not_found, required
from kubekit.apimachinery.objects import annotations_of, labels_of
from kubekit.apiserver.registry.checks import Check, check_part, taking_over
from kubekit.apiserver.registry.metadata import validate_annotations, validate_labels
from kubekit.component_helpers.pods import is_sidecar
from kubeling.validation import containers
from kubeling.validation.annotations import check_agreement_with_fields, check_annotations
from kubeling.validation.common import (
    all_of,
    between,
    fields,
    holds,
    if_present,
    items_of,
    no_rules,
    one_of,
    repeats,
    unique,
)
from kubeling.validation.pod_resources import check_pod_resources
from kubeling.validation.security import check_isolation, containers_with_paths
from kubeling.validation.volumes import check_volume

_OF_LONG_RUNNERS = ("lifecycle", "livenessProbe", "readinessProbe", "startupProbe")
_NOT_FOR_DEBUGGING = (*_OF_LONG_RUNNERS, "ports", "resources", "resizePolicy", "restartPolicy")
_MAX_NAME_SERVERS = 3
_MAX_SEARCH_DOMAINS = 32
_LONGEST_SEARCH_LIST = 2048

_plain_fields = if_present(
    serviceAccountName=names.dns_subdomain,
    nodeName=names.dns_subdomain,
    priorityClassName=names.dns_subdomain,
    runtimeClassName=names.dns_subdomain,
    hostname=names.dns_label,
    subdomain=names.dns_label,
    activeDeadlineSeconds=between(1, 2**31 - 1),
)


def _pod(pod: Pod, _: str) -> Errors:
    """What holds for a pod, but not yet for its template."""
    spec = pod["spec"]
    yield from check_annotations(annotations_of(pod), spec, "metadata.annotations")
    if "nodeName" in spec and "schedulingGates" in spec:
        yield forbidden("spec.nodeName", "cannot be set until all schedulingGates have been cleared")
    for container, where in containers_with_paths(spec, "spec"):
        if (image := container.get("image", "")) != image.strip():
            yield invalid(f"{where}.image", image, "must not have leading or trailing whitespace")
    claims = set()
    for volume, where in items_of(spec, "volumes", "spec"):
        if "ephemeral" in volume and (name := pod["metadata"].get("name")) and volume["name"]:
            claims.add(claim := f"{name}-{volume['name']}")
            if complaint := names.dns_subdomain(claim):
                yield invalid(
                    f"{where}.name", volume["name"], f'its claim would be named "{claim}": {complaint}'
                )
        for source, at_source in items_of(volume.get("projected", {}), "sources", f"{where}.projected"):
            if "serviceAccountToken" in source and "serviceAccountName" not in spec:
                yield forbidden(f"{at_source}.serviceAccountToken", "needs spec.serviceAccountName")
    for volume, where in items_of(spec, "volumes", "spec") if claims else ():
        if (claim := volume.get("persistentVolumeClaim", {}).get("claimName")) in claims:
            yield invalid(f"{where}.persistentVolumeClaim.claimName", claim, "is an ephemeral volume's claim")


def _template(template: PodTemplateSpec, path: str) -> Errors:
    spec = template["spec"]
    annotations = annotations_of(template)
    yield from validate_labels(labels_of(template), f"{path}.labels")
    yield from validate_annotations(annotations, f"{path}.annotations")
    yield from check_annotations(annotations, spec, f"{path}.annotations")
    yield from check_agreement_with_fields(annotations, spec, f"{path}.spec")
    if "ephemeralContainers" in spec:
        yield forbidden(
            f"{path}.spec.ephemeralContainers", "ephemeral containers not allowed in pod template"
        )


def spec_check(allow_privileged: bool) -> Check:
    def isolation(spec: PodSpec, path: str) -> Errors:
        return check_isolation(spec, path, allow_privileged)

    own = (
        "volumes",
        "initContainers",
        "ephemeralContainers",
        "resources",
        "resourceClaims",
        "schedulingGates",
    )
    return taking_over(all_of(_plain_fields, _containers, _spec, check_pod_resources, isolation), *own)


def _spec(spec: PodSpec, path: str) -> Errors:
    if "nodeSelector" in spec:
        yield from validate_labels(spec["nodeSelector"], f"{path}.nodeSelector")
    if spec["dnsPolicy"] == "None" and "nameservers" not in spec.get("dnsConfig", ()):
        where = f"{path}.dnsConfig.nameservers" if "dnsConfig" in spec else f"{path}.dnsConfig"
        yield required(where, "must provide at least one DNS nameserver when `dnsPolicy` is None")
    if "schedulingGates" in spec:
        for gate, where in items_of(spec, "schedulingGates", path):
            yield from holds(names.qualified_name, gate["name"], where)
        for index, name in repeats(gate["name"] for gate in spec["schedulingGates"]):
            yield duplicate(f"{path}.schedulingGates[{index}]", name)
    if constraints := spec.get("topologySpreadConstraints"):
        pairs = [(each["topologyKey"], each["whenUnsatisfiable"]) for each in constraints]
        last = {pair: index for index, pair in enumerate(pairs)}
        for index, pair in enumerate(pairs):
            if last[pair] != index:
                yield duplicate(
                    f"{path}.topologySpreadConstraints[{index}].{{topologyKey, whenUnsatisfiable}}", pair
                )


def _containers(spec: PodSpec, path: str) -> Errors:
    # A volume with a fault does not count, so whatever mounts it is blamed too.
    volumes: dict[str, Volume] = {}
    for volume, where in items_of(spec, "volumes", path):
        faults = list(check_volume(volume, where))
        if volume["name"] in volumes:
            faults.append(duplicate(f"{where}.name", volume["name"]))
        if not faults:
            volumes[volume["name"]] = volume
        yield from faults
    taken: set[str] = set()
    yield from unique(spec["containers"], "name", f"{path}.containers", taken)
    yield from _host_ports(list(items_of(spec, "containers", path)))
    for container, where in items_of(spec, "containers", path):
        yield from _fits_pod(container, where, spec, volumes)
        if spec.get("hostNetwork"):
            yield from _ports_of_host_network(container, where)
    yield from unique(spec.get("initContainers"), "name", f"{path}.initContainers", taken)
    for container, where in items_of(spec, "initContainers", path):
        yield from one_of(container.get("restartPolicy"), f"{where}.restartPolicy", "Always")
        yield from _host_ports([(container, where)])  # they run one at a time
        ruled_out = () if is_sidecar(container) else _OF_LONG_RUNNERS
        why = "may not be set for init containers without restartPolicy=Always"
        yield from (forbidden(f"{where}.{name}", why) for name in ruled_out if name in container)
        yield from _special_container(container, where, spec, volumes, ruled_out)
    for container, where in items_of(spec, "ephemeralContainers", path):
        yield from _debugging_container(container, where, taken)
        yield from _special_container(container, where, spec, volumes, _OF_LONG_RUNNERS)
    yield from unique(spec.get("ephemeralContainers"), "name", f"{path}.ephemeralContainers", taken)


def _special_container(
    container: Container, path: str, spec: PodSpec, volumes: Mapping[str, Volume], unchecked: tuple[str, ...]
) -> Errors:
    rest = cast(Container, {name: value for name, value in container.items() if name not in unchecked})
    yield from check_part(schema_of("core.v1.Container"), rest, path, containers.CHECKS)
    yield from _fits_pod(rest, path, spec, volumes)


def _debugging_container(container: Container, path: str, targets: set[str]) -> Errors:
    if (target := container.get("targetContainerName")) and target not in targets:
        yield not_found(f"{path}.targetContainerName", target)
    for name in _NOT_FOR_DEBUGGING:
        if name in container and (name != "resources" or container["resources"]):
            yield forbidden(f"{path}.{name}", "cannot be set for an Ephemeral Container")
    for mount, where in items_of(container, "volumeMounts", path):
        for name in sorted(mount.keys() & {"subPath", "subPathExpr"}):
            yield forbidden(f"{where}.{name}", "cannot be set for an Ephemeral Container")


def _fits_pod(container: Container, path: str, spec: PodSpec, volumes: Mapping[str, Volume]) -> Errors:
    for mount, where in items_of(container, "volumeMounts", path):
        if mount["name"] not in volumes:
            yield not_found(f"{where}.name", mount["name"])
    for device, where in items_of(container, "volumeDevices", path):
        if device["name"] not in volumes:
            yield not_found(f"{where}.name", device["name"])
        elif not volumes[device["name"]].keys() & {"persistentVolumeClaim", "ephemeral"}:
            yield invalid(f"{where}.name", device["name"], "only a claim can be a block device")
    if lifecycle := container.get("lifecycle"):
        grace = spec["terminationGracePeriodSeconds"]
        for hook, handler in (
            ("postStart", lifecycle.get("postStart", {})),
            ("preStop", lifecycle.get("preStop", {})),
        ):
            if len(handler) == 1 and "sleep" in handler and not 0 <= handler["sleep"]["seconds"] <= grace:
                detail = f"must be from 0 to terminationGracePeriodSeconds ({grace})"
                yield invalid(f"{path}.lifecycle.{hook}.sleep", handler["sleep"]["seconds"], detail)
    for policy in container.get("resizePolicy", ()) if spec["restartPolicy"] == "Never" else ():
        if policy["restartPolicy"] != "NotRequired":
            yield invalid(
                f"{path}.resizePolicy",
                policy["restartPolicy"],
                "must be NotRequired in a pod that never restarts",
            )


def _host_ports(running_together: list[tuple[Container, str]]) -> Errors:
    taken = set()
    for container, path in running_together:
        for port, where in items_of(container, "ports", path):
            if "hostPort" in port:
                claim = f"{port['protocol']}/{port.get('hostIP', '')}/{port['hostPort']}"
                if claim in taken:
                    yield duplicate(f"{where}.hostPort", claim)
                taken.add(claim)


def _ports_of_host_network(container: Container, path: str) -> Errors:
    for port, where in items_of(container, "ports", path):
        if port.get("hostPort", port["containerPort"]) != port["containerPort"]:
            yield invalid(
                f"{where}.hostPort", port["hostPort"], "must match `containerPort` when `hostNetwork` is true"
            )


def _search_domain(domain: str) -> str | None:
    return None if domain == "." else names.dns_subdomain(domain.removesuffix(".").replace("_", "a"))


def _dns_config(config: PodDNSConfig, path: str) -> Errors:
    searches = config.get("searches", [])
    if len(config.get("nameservers", ())) > _MAX_NAME_SERVERS:
        yield invalid(
            f"{path}.nameservers",
            config["nameservers"],
            f"must not have more than {_MAX_NAME_SERVERS} nameservers",
        )
    if len(searches) > _MAX_SEARCH_DOMAINS or len(" ".join(searches)) > _LONGEST_SEARCH_LIST:
        detail = f"must not have more than {_MAX_SEARCH_DOMAINS} domains or {_LONGEST_SEARCH_LIST} characters"
        yield invalid(f"{path}.searches", searches, detail)
    yield from fields(nameservers=names.ip_address, searches=_search_domain)(config, path)
    for option, where in items_of(config, "options", path):
        if "name" not in option:
            yield required(where, "must have a name")


CHECKS: dict[str, Check] = {
    # Of a template's metadata only the labels and annotations count, and a claim template's status does not.
    "meta.v1.ObjectMeta": taking_over(no_rules),
    "core.v1.PersistentVolumeClaimStatus": taking_over(no_rules),
    "core.v1.Pod": _pod,
    "core.v1.PodTemplateSpec": _template,
    "core.v1.PodDNSConfig": _dns_config,
    "core.v1.HostAlias": fields(ip=names.ip_address, hostnames=names.dns_subdomain),
    "core.v1.PodReadinessGate": fields(conditionType=names.qualified_name),
}
