"""A container's environment, and the references to a pod's own fields that its volumes use too."""

import re

from kubekit.api.core_v1 import Container, EnvVar, ObjectFieldSelector, ResourceFieldSelector
from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, invalid, required, unsupported
from kubeling.validation.amounts import COMPUTE, HUGE_PAGES
from kubeling.validation.common import data_key, fields, holds, items_of, needs

_ENV_FIELDS = (
    *("metadata.name", "metadata.namespace", "metadata.uid", "spec.nodeName", "spec.serviceAccountName"),
    *("status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs"),
)
_SUBSCRIPT = re.compile(r"metadata\.(labels|annotations)\['(.*)'\]", re.DOTALL)
_SOURCES = ("fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef")
_RESOURCES = [f"{side}.{name}" for side in ("limits", "requests") for name in COMPUTE]
_BYTE_UNITS = ("1", "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti", "1Pi", "1Ei")


def check_environment(container: Container, path: str) -> Errors:
    for variable, where in items_of(container, "env", path):
        yield from _variable(variable, where)
    for source, where in items_of(container, "envFrom", path):
        yield from holds(_variable_name, source.get("prefix"), f"{where}.prefix")
        references = [name for name in ("configMapRef", "secretRef") if name in source]
        for name in references:
            yield from needs(source[name], f"{where}.{name}", "name")
            yield from fields(name=_name_or_prefix)(source[name], f"{where}.{name}")
        if len(references) != 1:
            yield invalid(f"{path}.envFrom", "", "must specify exactly one of: `configMapRef` or `secretRef`")


def _name_or_prefix(name: str) -> str | None:
    return names.dns_subdomain(names.as_prefix(name))


def _variable_name(name: str) -> str | None:
    is_valid = name.isascii() and name.isprintable() and "=" not in name
    return None if is_valid else "a variable's name must consist of printable ASCII characters other than '='"


def _variable(variable: EnvVar, path: str) -> Errors:
    yield from needs(variable, path, "name")
    yield from holds(_variable_name, variable["name"], f"{path}.name")
    if (source := variable.get("valueFrom")) is None:
        return
    path = f"{path}.valueFrom"
    if len(source) != 1:
        yield invalid(path, "", f"must specify exactly one of: {', '.join(_SOURCES)}")
    elif "value" in variable:
        yield invalid(path, "", "may not be specified when `value` is not empty")
    if "fieldRef" in source:
        yield from check_field_reference(source["fieldRef"], f"{path}.fieldRef", _ENV_FIELDS)
    if "resourceFieldRef" in source:
        yield from check_amount_reference(source["resourceFieldRef"], f"{path}.resourceFieldRef")
    for name, key in (
        ("configMapKeyRef", source.get("configMapKeyRef")),
        ("secretKeyRef", source.get("secretKeyRef")),
    ):
        if key is not None:
            yield from needs(key, f"{path}.{name}", "name", "key")
            yield from fields(name=names.dns_subdomain, key=data_key)(key, f"{path}.{name}")


def check_field_reference(reference: ObjectFieldSelector, path: str, allowed: tuple[str, ...]) -> Errors:
    wanted = reference["fieldPath"]
    if not wanted:
        yield required(f"{path}.fieldPath")
    elif reference["apiVersion"] != "v1":
        yield invalid(f"{path}.fieldPath", wanted, "only the apiVersion v1 is supported")
    elif subscript := _SUBSCRIPT.fullmatch(wanted):
        key = subscript[2].lower() if subscript[1] == "annotations" else subscript[2]
        yield from holds(names.qualified_name, key, path)
    elif wanted.replace("spec.host", "spec.nodeName") not in allowed:  # its name in early releases
        yield unsupported(f"{path}.fieldPath", wanted, allowed)


def check_amount_reference(reference: ResourceFieldSelector, path: str, in_volume: bool = False) -> Errors:
    resource = reference["resource"]
    is_known = resource in _RESOURCES or resource.startswith(
        (f"limits.{HUGE_PAGES}", f"requests.{HUGE_PAGES}")
    )
    if in_volume and "containerName" not in reference:
        yield required(f"{path}.containerName")
    elif not is_known:
        yield unsupported(f"{path}.resource", resource, _RESOURCES)
    units = ("1m", "1") if resource.endswith(".cpu") else _BYTE_UNITS
    if is_known and reference["divisor"] not in ("0", *units):
        yield invalid(f"{path}.divisor", reference["divisor"], f"must be one of {', '.join(units)}")
