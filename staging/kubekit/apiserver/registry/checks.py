"""Validation as one walk over an object: what its schema demands, and then the rules of each type in it.

Rules are given by type, so those of a container hold wherever a container appears.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

from kubekit.api.schema import Field, Schema
from kubekit.apimachinery.field_errors import FieldError, required, unsupported
from kubekit.apimachinery.objects import Object

# By type name: a function of one struct and its path. The path of a whole object is "".
Checks = Mapping[str, Callable[[Any, str], Iterable[FieldError]]]

# The name under which the rules of an object's own metadata are given; a template's has none.
OWN_METADATA = "metadata"

_EMPTY: tuple[object, ...] = (None, "", [])
# Checked elsewhere, by rules that depend on the write.
_NOT_WALKED = ("metadata", "status")


def check_object(schema: Schema, obj: Object, checks: Checks) -> list[FieldError]:
    errors: list[FieldError] = []
    if rule := checks.get(OWN_METADATA):
        errors += rule(obj["metadata"], "metadata")
    _check_struct(schema, obj, "", checks, errors)
    return errors


@cache
def _plan(schema: Schema) -> tuple[list[str], dict[str, Field]]:
    """The fields that must have a value, and those that need a closer look if they have one."""
    fields = schema.fields.values()
    needed = [f.name for f in fields if f.required and f.schema.kind in ("string", "list", "struct")]
    return needed, {f.name: f for f in fields if f.enum or (f.schema.element or f.schema).kind == "struct"}


def _check_struct(
    schema: Schema, struct: Object, path: str, checks: Checks, errors: list[FieldError]
) -> None:
    needed, inspected = _plan(schema)
    prefix = path and path + "."
    for name in needed:
        if struct.get(name) in _EMPTY:
            errors.append(required(prefix + name))
    for name, value in struct.items():
        field = inspected.get(name)
        if field is None or value in _EMPTY or (not path and name in _NOT_WALKED):
            continue
        element = field.schema.element
        if field.enum:
            choices = value if element else [value]
            errors += [
                unsupported(prefix + name, each, field.enum) for each in choices if each not in field.enum
            ]
        elif element is None:
            _check_struct(field.schema, value, prefix + name, checks, errors)
        else:
            for key, item in enumerate(value) if type(value) is list else value.items():
                _check_struct(element, item, f"{prefix}{name}[{key}]", checks, errors)
    if rule := checks.get(schema.name):
        errors += rule(struct, path)
