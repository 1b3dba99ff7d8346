"""The small rules from which the others are built. A field that is left out passes all but `exactly_one`."""

import re
from collections.abc import Callable, Collection, Iterable
from ipaddress import ip_address, ip_network
from typing import Any

from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, at, duplicate, forbidden, invalid, required, unsupported
from kubekit.apimachinery.objects import AnyObject
from kubekit.apimachinery.quantity import Quantity

# Returns its complaint about a value, or None.
Form = Callable[[Any], str | None]
Check = Callable[[Any, str], Errors]

_PERCENT = re.compile(r"[0-9]{1,9}%")
_PORT_NAME = re.compile(r"(?=.{1,15}\Z)(?=.*[a-z])[a-z0-9]+(?:-[a-z0-9]+)*")
_KEY = re.compile(r"[-._a-zA-Z0-9]{1,253}")
_COMPUTE = ("cpu", "memory", "ephemeral-storage")


def fields(**forms: Form) -> Check:
    """The check that each named field has its form; for a list, that each item has."""

    def check(struct: AnyObject, path: str) -> Errors:
        for name, form in forms.items():
            value = struct.get(name)
            if type(value) is list:
                for index, item in enumerate(value):
                    if complaint := form(item):
                        yield invalid(f"{at(path, name)}[{index}]", item, complaint)
            elif value is not None and value != "" and (complaint := form(value)):
                yield invalid(at(path, name), value, complaint)

    return check


def all_of(*checks: Check) -> Check:
    def check(struct: Any, path: str) -> Errors:
        for each in checks:
            yield from each(struct, path)

    return check


def exactly_one(what: str, *choices: str) -> Check:
    def check(struct: AnyObject, path: str) -> Errors:
        given = [name for name in choices if name in struct]
        if not given:
            yield required(path, f"must specify a {what}")
        for name in given[1:]:
            yield forbidden(at(path, name), f"may not specify more than 1 {what}")

    return check


def choice(name: str, *allowed: str) -> Check:
    def check(struct: AnyObject, path: str) -> Errors:
        if struct.get(name) and struct[name] not in allowed:
            yield unsupported(at(path, name), struct[name], allowed)

    return check


def unique(items: Iterable[AnyObject] | None, key: str, path: str, seen: set[str] | None = None) -> Errors:
    seen = set() if seen is None else seen
    for index, item in enumerate(items or ()):
        if value := item.get(key):
            if value in seen:
                yield duplicate(f"{path}[{index}].{key}", value)
            seen.add(value)


def keys_of(mapping: Collection[str], path: str, form: Form) -> Errors:
    for key in mapping:
        if complaint := form(key):
            yield invalid(f"{path}[{key}]", key, complaint)


def between(least: int, most: int) -> Form:
    return lambda number: (
        None if least <= number <= most else f"must be between {least} and {most}, inclusive"
    )


def non_negative(number: int) -> str | None:
    return "must be greater than or equal to 0" if number < 0 else None


def positive(number: int) -> str | None:
    return "must be greater than 0" if number <= 0 else None


port_number = between(1, 65535)


def port_name(name: str) -> str | None:
    rule = "must be at most 15 lower case letters, digits and single inner hyphens, with at least one letter"
    return None if _PORT_NAME.fullmatch(name) else rule


def port_or_name(port: int | str) -> str | None:
    return port_name(port) if isinstance(port, str) else port_number(port)


def count_or_percent(value: int | str) -> str | None:
    if isinstance(value, int):
        return non_negative(value)
    return None if _PERCENT.fullmatch(value) else "must be an integer or a percentage, such as 5 or '25%'"


def count_or_share(value: int | str) -> str | None:
    too_much = isinstance(value, str) and _PERCENT.fullmatch(value) and int(value[:-1]) > 100
    return "must not be greater than 100%" if too_much else count_or_percent(value)


def reachable_ip(text: str) -> str | None:
    """An address that means the same on every host."""
    if complaint := names.ip_address(text):
        return complaint
    address = ip_address(text)
    address = getattr(address, "ipv4_mapped", None) or address
    if address.is_unspecified:
        return f"may not be unspecified ({text})"
    if address.is_loopback:
        return "may not be in the loopback range (127.0.0.0/8, ::1/128)"
    return "may not be in the link-local range (169.254.0.0/16, fe80::/10)" if address.is_link_local else None


def cidr(text: str) -> str | None:
    try:
        ip_network(text if text.rpartition("/")[2].isdigit() else "", strict=False)
    except ValueError:
        return "must be a valid CIDR value, (e.g. 10.9.8.0/24 or 2001:db8::/64)"
    return None


def inner_path(path: str) -> str | None:
    """A path that cannot lead out of the directory in which it is used."""
    if path.startswith("/"):
        return "must be a relative path"
    return no_back_steps(path)


def no_back_steps(path: str) -> str | None:
    return "must not contain '..'" if ".." in path.split("/") else None


def file_path(path: str) -> str | None:
    """Names that begin with two dots are the kubelet's own, in the volumes that it writes."""
    return inner_path(path) or ("must not start with '..'" if path.startswith("..") else None)


def data_key(key: str) -> str | None:
    if not _KEY.fullmatch(key):
        return "a valid config key must consist of at most 253 alphanumeric characters, '-', '_' or '.'"
    return "must not be '.' or start with '..'" if key == "." or key.startswith("..") else None


def is_extended(resource: str) -> bool:
    return "/" in resource and "kubernetes.io/" not in resource


def container_resource(name: str) -> str | None:
    if name in _COMPUTE or name.startswith("hugepages-"):
        return None
    return names.qualified_name(name) if "/" in name else "must be a standard resource for containers"


def amounts(resources: AnyObject, path: str, form: Form = names.qualified_name) -> Errors:
    for name, text in resources.items():
        amount = Quantity.parse(text)
        if complaint := form(name):
            yield invalid(f"{path}[{name}]", name, complaint)
        if amount.nanos < 0:
            yield invalid(f"{path}[{name}]", text, "must be greater than or equal to 0")
        elif is_extended(name) and amount.millis % 1000:
            yield invalid(f"{path}[{name}]", text, "must be an integer")
