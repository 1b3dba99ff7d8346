"""The small rules from which the others are built. A field that is left out passes all but `exactly_one`."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

import orjson

from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import (
    Errors,
    FieldError,
    at,
    duplicate,
    forbidden,
    invalid,
    required,
    too_many,
    unsupported,
)
from kubekit.apimachinery.objects import AnyObject
from kubekit.apiserver.registry.checks import Check

# Returns its complaint about a value, or None.
Form = Callable[[Any], str | None]

_MOST_REMEMBERED = 256
_LARGEST_REMEMBERED = 1024
_PERCENT = re.compile(r"[0-9]{1,9}%")
_PORT_NAME = re.compile(r"(?=.{1,15}\Z)(?=.*[a-z])[a-z0-9]+(?:-[a-z0-9]+)*")
_KEY = re.compile(r"[-._a-zA-Z0-9]{1,253}")
_REASON = re.compile(r"[A-Za-z](?:[A-Za-z0-9_,:]{0,1022}[A-Za-z0-9_])?")
_URL_PATH = re.compile(r"[A-Za-z0-9/\-._~%!$&'()*+,;=:]+")


def holds(form: Form, value: Any, path: str) -> Sequence[FieldError]:
    """The fault of a value that does not have the form. None, for a field that is left out, passes."""
    if value is not None and (complaint := form(value)):
        return [invalid(path, value, complaint)]
    return ()


def one_of(value: Any, path: str, *allowed: str) -> Errors:
    if value is not None and value not in allowed:
        yield unsupported(path, value, allowed)


def needs(struct: AnyObject, path: str, *fields: str) -> Errors:
    for name in fields:
        if not struct.get(name):
            yield required(at(path, name))


def items_of(struct: AnyObject, name: str, path: str) -> Sequence[tuple[Any, str]]:
    """Each item of a list field, with its path."""
    items = struct.get(name)
    if not items:
        return ()
    where = at(path, name)
    return [(item, f"{where}[{index}]") for index, item in enumerate(items)]


def at_most(limit: int, struct: AnyObject, name: str, path: str) -> Errors:
    if (count := len(struct.get(name) or ())) > limit:
        yield too_many(at(path, name), count, limit)


def repeats(values: Iterable[Any]) -> Iterator[tuple[int, Any]]:
    """Each value that has come before, with its index."""
    seen = set()
    for index, value in enumerate(values):
        if value in seen:
            yield index, value
        seen.add(value)


def no_rules(_: object, __: str) -> Errors:
    yield from ()


def check_conditions(status: AnyObject, path: str) -> Errors:
    """For the kinds whose conditions have the common type, `meta.v1.Condition`."""
    for index, name in repeats(each["type"] for each in status.get("conditions") or ()):
        yield duplicate(f"{path}.conditions[{index}].type", name)
    for condition, where in items_of(status, "conditions", path):
        yield from holds(names.qualified_name, condition["type"], f"{where}.type")
        yield from one_of(condition["status"], f"{where}.status", "False", "True", "Unknown")
        yield from holds(non_negative, condition.get("observedGeneration"), f"{where}.observedGeneration")
        yield from holds(at_most_bytes(32 * 1024), condition["message"], f"{where}.message")
        yield from needs(condition, where, "lastTransitionTime")
        if not _REASON.fullmatch(condition["reason"]):
            yield invalid(f"{where}.reason", condition["reason"], "must be a word such as ReplicasReady")


def needing(*fields: str) -> Check:
    return lambda struct, path: needs(struct, path, *fields)


def if_present(**forms: Form) -> Check:
    """Like `fields`, for those in which "" is a value like any other."""

    def check(struct: AnyObject, path: str) -> Errors:
        for name, form in forms.items():
            if name in struct:
                yield from holds(form, struct[name], at(path, name))

    return check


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


def remembering_passes(check: Check) -> Check:
    """The same check, for a small struct that comes again and again, such as the token volume of every pod."""
    passed: set[bytes] = set()

    def check_unless_known(struct: AnyObject, path: str) -> Sequence[FieldError]:
        content = orjson.dumps(struct)
        if content in passed:
            return ()
        errors = list(check(struct, path))
        if not errors and len(content) <= _LARGEST_REMEMBERED:
            if len(passed) >= _MOST_REMEMBERED:
                passed.clear()
            passed.add(content)
        return errors

    return check_unless_known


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


def at_most_bytes(limit: int) -> Form:
    return lambda text: f"may not be more than {limit} bytes" if len(text.encode()) > limit else None


def any_case(form: Form) -> Form:
    return lambda text: form(text.lower())


def domain_and_path(text: str) -> str | None:
    domain, _, rest = text.partition("/")
    fits = _URL_PATH.fullmatch(rest) and not names.dns_subdomain(domain)
    return None if fits else 'must be a domain and a path, such as "example.com/controller"'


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
