"""What validation reports: one fault at one field path, in the forms that clients recognise."""

import json
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_LONGEST_QUOTE = 512


class FieldError(NamedTuple):
    path: str
    reason: str
    message: str


Errors = Iterator[FieldError]


def at(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def required(path: str, detail: str = "") -> FieldError:
    return FieldError(path, "FieldValueRequired", _join("Required value", detail))


def invalid(path: str, value: object, detail: str) -> FieldError:
    return FieldError(path, "FieldValueInvalid", _join(f"Invalid value: {_show(value)}", detail))


def wrong_type(path: str, value: object, detail: str) -> FieldError:
    return invalid(path, value, detail)._replace(reason="FieldValueTypeInvalid")


def immutable(path: str, value: object) -> FieldError:
    return invalid(path, value, "field is immutable")


def forbidden(path: str, detail: str) -> FieldError:
    return FieldError(path, "FieldValueForbidden", _join("Forbidden", detail))


def duplicate(path: str, value: object) -> FieldError:
    return FieldError(path, "FieldValueDuplicate", f"Duplicate value: {_show(value)}")


def not_found(path: str, value: object) -> FieldError:
    return FieldError(path, "FieldValueNotFound", f"Not found: {_show(value)}")


def unsupported(path: str, value: object, supported: Iterable[str]) -> FieldError:
    message = f"Unsupported value: {_show(value)}: supported values: {', '.join(map(_show, supported))}"
    return FieldError(path, "FieldValueNotSupported", message)


def too_long(path: str, limit: int) -> FieldError:
    return FieldError(path, "FieldValueTooLong", f"Too long: may not be more than {limit} bytes")


def too_many(path: str, count: int, limit: int) -> FieldError:
    return FieldError(path, "FieldValueTooMany", f"Too many: {count}: must have at most {limit} items")


def _join(head: str, detail: str) -> str:
    return f"{head}: {detail}" if detail else head


def _show(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)
    return text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "..."
