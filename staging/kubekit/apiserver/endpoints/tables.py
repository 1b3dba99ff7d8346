"""Objects as the rows that `kubectl get` prints."""

from collections.abc import Iterable, Mapping, Sequence

from kubekit.apimachinery import clock
from kubekit.apimachinery.objects import Object, dig
from kubekit.apimachinery.times import format_age, parse_time
from kubekit.apiserver.registry.strategy import Column, text_at


def age_of(timestamp: str | None) -> str:
    return format_age(clock.now() - parse_time(timestamp)) if timestamp else "<unknown>"


NONE = "<none>"


def joined(items: Iterable[object], absent: str = NONE) -> str:
    return ",".join(map(str, items)) or absent


def label_text(labels: Mapping[str, str] | None) -> str:
    return joined(f"{key}={value}" for key, value in sorted((labels or {}).items()))


def text_column(name: str, path: str, absent: str = "", wide: bool = False) -> Column:
    return Column(name, text_at(path, absent), wide=wide)


def number_column(name: str, path: str, declared: str = "integer", absent: object = 0) -> Column:
    return Column(name, lambda obj: dig(obj, *path.split("."), default=absent), declared)


def boolean_column(name: str, path: str) -> Column:
    return number_column(name, path, "boolean", absent=False)


NAME = Column("Name", lambda obj: obj["metadata"]["name"], format="name")
AGE = Column("Age", lambda obj: age_of(obj["metadata"].get("creationTimestamp")))
_CREATED_AT = Column("Created At", lambda obj: obj["metadata"].get("creationTimestamp"), "date")


def metadata_only(obj: Object, api_version: str) -> Object:
    return {"kind": "PartialObjectMetadata", "apiVersion": api_version, "metadata": obj["metadata"]}


def table_of(
    columns: Sequence[Column], objects: Sequence[Object], metadata: Object, include: str, api_version: str
) -> Object:
    """`include` is what each row carries of its object: "None", "Metadata" or "Object"."""
    columns = columns or (NAME, _CREATED_AT)
    definitions = [
        {
            "name": c.name,
            "type": c.type,
            "format": c.format,
            "description": c.description,
            "priority": int(c.wide),
        }
        for c in columns
    ]
    rows = [
        {
            "cells": [column.cell(obj) for column in columns],
            "object": {"None": None, "Object": obj}.get(include, metadata_only(obj, api_version)),
        }
        for obj in objects
    ]
    return {
        "kind": "Table",
        "apiVersion": api_version,
        "metadata": metadata,
        "columnDefinitions": definitions,
        "rows": rows,
    }
