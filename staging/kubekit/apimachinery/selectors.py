"""Label and field selectors: parsed once, then matched against flat string maps."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from kubekit.apimachinery import names

_WORD = r"[^\s,=!()<>]"
_LABEL_TERM = re.compile(
    rf"""\s*+(?:
        !\s*+(?P<absent>{_WORD}++)
        | (?P<key>{_WORD}++)\s*+(?:
            (?P<sign>==|!=|=|<|>)\s*+(?P<value>{_WORD}*+)
            | (?P<word>in|notin)\s*+\((?P<values>[^()]*+)\)
        )?
    )\s*+(?P<end>,|\Z)""",
    re.VERBOSE,
)
_FIELD_TERM = re.compile(r"(?:(?P<key>[^,=!]*+)(?P<sign>==|!=|=)(?P<value>(?:[^\\,=]|\\[\\,=])*))?(?:,|\Z)")
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn", ">": "Gt", "<": "Lt"}
_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")


class Requirement(NamedTuple):
    key: str
    operator: str  # In, NotIn, Exists, DoesNotExist, Gt or Lt
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        key, operator, values = self
        value = labels.get(key)
        if operator == "In":
            return value in values
        if operator == "NotIn":
            return value not in values
        if operator in ("Gt", "Lt"):
            if value is None or len(values) != 1 or not all(map(_INTEGER.fullmatch, (value, values[0]))):
                return False
            return int(value) > int(values[0]) if operator == "Gt" else int(value) < int(values[0])
        return operator == ("DoesNotExist" if value is None else "Exists")

    def __str__(self) -> str:
        key, operator, values = self
        if operator in ("Exists", "DoesNotExist"):
            return key if operator == "Exists" else f"!{key}"
        if len(values) == 1:
            return key + {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}[operator] + values[0]
        return f"{key} {operator.lower()} ({','.join(sorted(values))})"


@dataclass(frozen=True, slots=True)
class Selector:
    """Matches when every requirement does. It is false when it has none, and so matches everything."""

    requirements: tuple[Requirement, ...] = ()

    @staticmethod
    def from_labels(labels: Mapping[str, str]) -> Selector:
        return Selector(tuple(Requirement(key, "In", (value,)) for key, value in labels.items()))

    @staticmethod
    def from_api(selector: Mapping[str, Any] | None) -> Selector:
        """From a LabelSelector. An absent one selects nothing, and an empty one everything."""
        if selector is None:
            return NOTHING
        expressions = tuple(
            Requirement(term["key"], term["operator"], tuple(term.get("values") or ()))
            for term in selector.get("matchExpressions") or ()
        )
        return Selector(Selector.from_labels(selector.get("matchLabels") or {}).requirements + expressions)

    def matches(self, labels: Mapping[str, str]) -> bool:
        for requirement in self.requirements:  # noqa: SIM110 - a hot path; all() takes twice as long
            if not requirement.matches(labels):
                return False
        return True

    def exact(self, key: str) -> str | None:
        """The one value that `key` must have, if the selector says so."""
        pinned = (r for r in self.requirements if r.key == key and r.operator == "In" and len(r.values) == 1)
        return next((requirement.values[0] for requirement in pinned), None)

    def __bool__(self) -> bool:
        return bool(self.requirements)

    def __str__(self) -> str:
        return ",".join(map(str, sorted(self.requirements)))


EVERYTHING = Selector()
NOTHING = Selector((Requirement("", "In"),))


@lru_cache(maxsize=512)
def parse_label_selector(text: str) -> Selector:
    """Raises ValueError."""
    requirements = []
    position = 0
    more = bool(text.strip())
    while more:
        term = _LABEL_TERM.match(text, position)
        if not term:
            raise ValueError(f"unable to parse requirement: cannot read {text[position : position + 64]!r}")
        requirements.append(_label_requirement(term))
        position = term.end()
        more = bool(term["end"])
    return Selector(tuple(requirements))


def _label_requirement(term: re.Match[str]) -> Requirement:
    key = term["absent"] or term["key"]
    if complaint := names.qualified_name(key):
        raise ValueError(f"unable to parse requirement: key {key[:64]!r}: {complaint}")
    operator = _OPERATORS.get(term["sign"] or term["word"])
    if operator is None:
        return Requirement(key, "DoesNotExist" if term["absent"] else "Exists")
    values = [term["value"]] if term["sign"] else [value.strip() for value in term["values"].split(",")]
    for value in values:
        complaint = names.label_value(value)
        if operator in ("Gt", "Lt") and not _INTEGER.fullmatch(value):
            complaint = "must be an integer"
        if complaint:
            raise ValueError(f"unable to parse requirement: value {value[:64]!r}: {complaint}")
    return Requirement(key, operator, tuple(dict.fromkeys(values)))


@lru_cache(maxsize=512)
def parse_field_selector(text: str) -> Selector:
    """Raises ValueError."""
    requirements = []
    position = 0
    while position < len(text):
        term = _FIELD_TERM.match(text, position)
        if not term:
            raise ValueError(f"invalid selector: cannot read {text[position : position + 64]!r}")
        if term["sign"]:
            value = re.sub(r"\\(.)", r"\1", term["value"])
            requirements.append(Requirement(term["key"], _OPERATORS[term["sign"]], (value,)))
        position = term.end()
    return Selector(tuple(requirements))
