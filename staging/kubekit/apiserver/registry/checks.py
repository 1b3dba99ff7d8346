"""Validation as one walk over an object: what its schema demands, and then the rules of each type in it.

The schema says which fields are required, and which values an enumeration has. Rules are given by type, so those
of a container hold wherever a container appears. Where the API blames a field under another path than its own, or
leaves it unchecked, the rule takes that field over from the walk.
"""

from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from kubekit.api.schema import Field, Schema
from kubekit.apimachinery.field_errors import FieldError, required, unsupported
from kubekit.apimachinery.objects import AnyObject, Object

# A function of one struct and its path. The path of a whole object is "".
Check = Callable[[Any, str], Iterable[FieldError]]
# By type name.
Checks = Mapping[str, Check]

# The name under which the rules of an object's own metadata are given; a template's has none.
OWN_METADATA = "metadata"

_EMPTY: tuple[object, ...] = (None, "", [])
# Checked elsewhere, by rules that depend on the write.
_NOT_WALKED = ("metadata", "status")


@dataclass(frozen=True)
class TakingOver:
    """A rule that is alone responsible for some fields of its struct: the walk neither checks nor enters them."""

    check: Check
    # Names them, given the struct. None stands for all.
    fields_of: Callable[[Any], Container[str]] | None = None

    def __call__(self, struct: Any, path: str) -> Iterable[FieldError]:
        return self.check(struct, path)


def taking_over(check: Check, *names: str) -> TakingOver:
    """Without names, it takes over the whole struct."""
    return TakingOver(check, (lambda _: names) if names else None)


def check_object(schema: Schema, obj: Object, checks: Checks) -> list[FieldError]:
    errors: list[FieldError] = []
    if rule := checks.get(OWN_METADATA):
        errors += rule(obj["metadata"], "metadata")
    _check_struct(schema, obj, "", checks, errors)
    return errors


def check_part(schema: Schema, struct: AnyObject, path: str, checks: Checks) -> list[FieldError]:
    """The walk over one struct, for a rule that has taken it over and wants it checked under its own terms."""
    errors: list[FieldError] = []
    _check_struct(schema, struct, path, checks, errors)
    return errors


@cache
def _plan(schema: Schema) -> tuple[list[str], dict[str, Field]]:
    """The fields that must have a value, and those that need a closer look if they have one."""
    fields = schema.fields.values()
    needed = [f.name for f in fields if f.required and f.schema.kind in ("string", "list", "struct")]
    return needed, {f.name: f for f in fields if f.enum or (f.schema.element or f.schema).kind == "struct"}


def _check_struct(
    schema: Schema, struct: AnyObject, path: str, checks: Checks, errors: list[FieldError]
) -> None:
    rule = checks.get(schema.name)
    taken: Container[str] = ()
    if type(rule) is TakingOver:
        taken = rule.fields_of(struct) if rule.fields_of else schema.fields
    needed, inspected = _plan(schema)
    prefix = path and path + "."
    for name in needed:
        if struct.get(name) in _EMPTY and name not in taken:
            errors.append(required(prefix + name))
    for name, value in struct.items():
        field = inspected.get(name)
        if field is None or value is None or name in taken or (not path and name in _NOT_WALKED):
            continue
        element = field.schema.element
        if field.enum and element:
            for index, each in enumerate(value):
                if each not in field.enum:
                    errors.append(unsupported(f"{prefix}{name}[{index}]", each, field.enum))
        elif field.enum:
            if value not in field.enum and (value or name not in needed):
                errors.append(unsupported(prefix + name, value, field.enum))
        elif element is None:
            _check_struct(field.schema, value, prefix + name, checks, errors)
        else:
            for key, item in enumerate(value) if type(value) is list else value.items():
                _check_struct(element, item, f"{prefix}{name}[{key}]", checks, errors)
    if rule:
        errors += rule(struct, path)
