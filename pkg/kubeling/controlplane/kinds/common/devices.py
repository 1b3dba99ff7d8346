"""What the kinds of dynamic resource allocation have in common: how devices are named, selected and configured."""

import re

import orjson

from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, invalid, required, too_long
from kubekit.apimachinery.objects import AnyObject
from kubekit.apiserver.registry.checks import Check
from kubekit.cel.errors import CelError
from kubekit.cel.expressions import Environment
from kubekit.cel.types import BOOL, DYN, MAP, STRING, Type, object_type
from kubeling.validation.common import at_most, holds, items_of
from kubeling.validation.volume_sources import csi_driver_name

MAX_ITEMS = 32
# A device's attributes and capacities are by domain, and then by name.
_DEVICE = {
    "driver": STRING,
    "attributes": MAP.of(STRING, MAP.of(STRING, DYN)),
    "capacity": MAP.of(STRING, MAP.of(STRING, Type("kubernetes.Quantity"))),
}
_SELECTING = Environment({"device": object_type("kubernetes.DRADevice", _DEVICE)})
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,31}")
_LONGEST_TEXT = 10 * 1024


def pool_name(name: str) -> str | None:
    is_valid = len(name) <= 253 and not any(map(names.dns_subdomain, name.split("/")))
    return None if is_valid else "must be DNS subdomains with '/' between them, of at most 253 characters"


def attribute_name(name: str) -> str | None:
    if name.count("/") > 1:
        return None
    domain, slash, identifier = name.rpartition("/")
    complaint = csi_driver_name(domain) if slash else None
    return complaint or (
        None if _IDENTIFIER.fullmatch(identifier) else "must be a C identifier of at most 32 characters"
    )


def bounded_items(struct: AnyObject, name: str, path: str, check: Check, most: int = MAX_ITEMS) -> Errors:
    """The items of a list that is too long are not looked at."""
    yield from at_most(most, struct, name, path)
    if len(struct.get(name) or ()) <= most:
        for item, where in items_of(struct, name, path):
            yield from check(item, where)


def check_device_selector(selector: AnyObject, path: str) -> Errors:
    if "cel" not in selector:
        yield required(f"{path}.cel")
        return
    expression = selector["cel"]["expression"]
    path = f"{path}.cel.expression"
    if len(expression.encode()) > _LONGEST_TEXT:
        yield too_long(path, _LONGEST_TEXT)
        return
    try:
        _SELECTING.compile(expression, BOOL, DYN)
    except CelError as error:
        yield invalid(path, expression, str(error))


def check_configuration(configuration: AnyObject, path: str) -> Errors:
    if "opaque" not in configuration:
        yield required(f"{path}.opaque")
        return
    yield from holds(csi_driver_name, configuration["opaque"]["driver"], f"{path}.opaque.driver")
    yield from check_free_object(configuration["opaque"]["parameters"], f"{path}.opaque.parameters")


def check_free_object(value: object, path: str) -> Errors:
    if not isinstance(value, dict):
        yield required(path, "must be an object")
    elif len(orjson.dumps(value)) > _LONGEST_TEXT:
        yield too_long(path, _LONGEST_TEXT)
