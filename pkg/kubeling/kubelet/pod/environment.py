"""A container's environment variables, and `$(NAME)` references to them."""

import base64
import re
from collections.abc import Iterable, Iterator, Mapping

from kubekit.api.core_v1 import Container, EnvVarSource, Pod, Service
from kubekit.api.resources import CONFIG_MAPS, SECRETS
from kubekit.apimachinery.errors import ApiError
from kubekit.apimachinery.objects import AnyObject
from kubekit.apimachinery.quantity import Quantity
from kubeling.kubelet.api_objects import ApiObjects
from kubeling.kubelet.pod.downward import field_value, resource_value
from kubeling.kubelet.problems import config_error
from kubeling.kubelet.sources.origin import is_static

_REFERENCE = re.compile(r"\$(?:\$|\(([^)]*)\))")


def expand(text: str, variables: Mapping[str, str]) -> str:
    """`$$` is one `$`, and a reference to an unknown variable stays as it is."""
    return _REFERENCE.sub(lambda match: "$" if match[1] is None else variables.get(match[1], match[0]), text)


def references_in(text: str) -> list[str]:
    """The names of the variables that `expand` would look for."""
    return [match[1] for match in _REFERENCE.finditer(text) if match[1] is not None]


def service_variables(pod: Pod, services: Iterable[Service]) -> Iterator[tuple[str, str]]:
    namespace = pod["metadata"]["namespace"] if pod["spec"].get("enableServiceLinks", True) else None
    # Those of the pod's own namespace come last, so that they win.
    for service in sorted(services, key=lambda service: service["metadata"]["namespace"] == namespace):
        meta = service["metadata"]
        address = service["spec"].get("clusterIP")
        ports = service["spec"].get("ports")
        visible = meta["namespace"] == namespace or (meta["namespace"], meta["name"]) == (
            "default",
            "kubernetes",
        )
        if not visible or not address or address == "None" or not ports:
            continue
        prefix = _variable_name(meta["name"])
        yield f"{prefix}_SERVICE_HOST", address
        yield f"{prefix}_SERVICE_PORT", str(ports[0]["port"])
        for port in ports:
            number = str(port["port"])
            protocol = port["protocol"].lower()
            url = f"{protocol}://{address}:{number}"
            link = f"{prefix}_PORT_{number}_{protocol.upper()}"
            if "name" in port:
                yield f"{prefix}_SERVICE_PORT_{_variable_name(port['name'])}", number
            if port is ports[0]:
                yield f"{prefix}_PORT", url
            yield from {
                link: url,
                f"{link}_PROTO": protocol,
                f"{link}_PORT": number,
                f"{link}_ADDR": address,
            }.items()


def _variable_name(name: str) -> str:
    return name.upper().replace("-", "_")


async def environment_of(
    pod: Pod, container: Container, objects: ApiObjects, allocatable: Mapping[str, Quantity]
) -> dict[str, str]:
    """The pod's status must have its addresses. Raises Problem."""
    try:
        variables = dict(service_variables(pod, await objects.services(required=not is_static(pod))))
        for bulk in container.get("envFrom", ()):
            secret = "secretRef" in bulk
            data = await _data_of(pod, bulk["secretRef"] if secret else bulk["configMapRef"], secret, objects)
            variables |= {bulk.get("prefix", "") + key: value for key, value in data.items()}
        for entry in container.get("env", ()):
            if "valueFrom" not in entry:
                variables[entry["name"]] = expand(entry.get("value", ""), variables)
            elif (
                value := await _value_of(pod, container, entry["valueFrom"], objects, allocatable)
            ) is not None:
                variables[entry["name"]] = value
    except (ApiError, ValueError) as error:
        raise config_error(str(error)) from None
    return variables


async def _value_of(
    pod: Pod,
    container: Container,
    source: EnvVarSource,
    objects: ApiObjects,
    allocatable: Mapping[str, Quantity],
) -> str | None:
    if "fieldRef" in source:
        return field_value(pod, source["fieldRef"]["fieldPath"])
    if "resourceFieldRef" in source:
        return resource_value(pod, source["resourceFieldRef"], container["name"], allocatable)
    secret = "secretKeyRef" in source
    reference = source.get("secretKeyRef") or source.get("configMapKeyRef")
    if reference is None:
        raise ValueError(f"this kubelet cannot take a variable from {', '.join(source)}")
    value = (await _data_of(pod, reference, secret, objects)).get(reference["key"])
    if value is None and not reference.get("optional"):
        where = f"{'Secret' if secret else 'ConfigMap'} {pod['metadata']['namespace']}/{reference['name']}"
        raise ValueError(f"couldn't find key {reference['key']} in {where}")
    return value


async def _data_of(pod: Pod, reference: AnyObject, secret: bool, objects: ApiObjects) -> dict[str, str]:
    name = reference["name"]
    found = await (objects.watched(pod, SECRETS, name) if secret else objects.watched(pod, CONFIG_MAPS, name))
    if found is None and not reference.get("optional"):
        raise ValueError(f'{"secret" if secret else "configmap"} "{name}" not found')
    data = found.get("data", {}) if found else {}
    return (
        {key: base64.b64decode(value).decode(errors="replace") for key, value in data.items()}
        if secret
        else data
    )
