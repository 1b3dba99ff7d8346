"""Checks the versions of a definition: each has a schema, and may have subresources, columns and selectable fields.

Where all versions agree on one of those four, upstream keeps it once, in the place that it had before definitions had
versions. Its errors name that place, such as `spec.validation`, and so do ours.
"""

from collections.abc import Iterator
from typing import Any

from kubekit.apimachinery import names
from kubekit.apimachinery.field_errors import Errors, duplicate, invalid, required, too_many
from kubekit.apimachinery.objects import Object
from kubeling.controlplane.custom.rules import follow
from kubeling.controlplane.custom.schemas import check_schema

_COLUMN_TYPES = ("boolean", "date", "integer", "number", "string")
_COLUMN_FORMATS = ("byte", "date", "date-time", "double", "float", "int32", "int64", "password")
_MAX_SELECTABLE = 8
_LONGEST_WARNING = 256


def schema_of_version(version: Object) -> Object | None:
    schema: Object | None = version.get("schema", {}).get("openAPIV3Schema")
    return schema


def check_versions(versions: list[Object], old_versions: list[Object]) -> Errors:
    listed = [version["name"] for version in versions]
    if len(set(listed)) < len(listed):
        yield invalid("spec.versions", listed, "must contain unique version names")
    if sum(version["storage"] for version in versions) != 1:
        yield invalid("spec.versions", listed, "must have exactly one version marked as storage version")
    if listed and listed[0] and (complaint := names.dns_1035_label(listed[0])):
        yield invalid("spec.version", listed[0], complaint)
    for index, version in enumerate(versions):
        yield from _check_version(version, f"spec.versions[{index}]")
    yield from _check_schemas(versions, old_versions)
    for subresources, _, path in _each(versions, "subresources"):
        yield from _check_scale(subresources["scale"], f"{path}.scale") if "scale" in subresources else ()
    for columns, _, path in _each(versions, "additionalPrinterColumns"):
        for index, column in enumerate(columns):
            yield from _check_column(column, f"{path}[{index}]")
    for selectable, owners, path in _each(versions, "selectableFields"):
        if _is_shared(versions, "selectableFields") == _is_shared(versions, "schema"):
            yield from _check_selectable(selectable, schema_of_version(owners[0]) or {}, path)
        else:  # upstream looks for the schema only beside them
            yield invalid(path, "", "must be the same in all versions if, and only if, the schemas are")


def _is_shared(versions: list[Object], key: str) -> bool:
    return all(version.get(key) == versions[0].get(key) for version in versions)


def _each(versions: list[Object], key: str, shared_key: str = "") -> Iterator[tuple[Any, list[Object], str]]:
    """The values of one field, each with the versions that it is for, and its path."""
    if versions and _is_shared(versions, key):
        if key in versions[0]:
            yield versions[0][key], versions, f"spec.{shared_key or key}"
        return
    for index, version in enumerate(versions):
        if key in version:
            yield version[key], [version], f"spec.versions[{index}].{key}"


def _check_version(version: Object, path: str) -> Errors:
    if complaint := names.dns_1035_label(version["name"]):
        yield invalid(f"{path}.name", version["name"], complaint)
    if schema_of_version(version) is None:
        yield required(f"{path}.schema.openAPIV3Schema", "schemas are required")
    if "deprecationWarning" not in version:
        return
    text = version["deprecationWarning"]
    if not version.get("deprecated"):
        yield invalid(f"{path}.deprecationWarning", text, "can only be set for deprecated versions")
    elif not 0 < len(text.encode()) <= _LONGEST_WARNING or not text.isprintable():
        yield invalid(
            f"{path}.deprecationWarning", text, f"must be 1 to {_LONGEST_WARNING} printable characters"
        )


def _has_status(version: Object) -> bool:
    return "status" in version.get("subresources", {})


def _check_schemas(versions: list[Object], old_versions: list[Object]) -> Errors:
    # A schema that is stored has been checked, and a large one takes a moment.
    checked = [(version.get("schema"), _has_status(version)) for version in old_versions]
    for validation, owners, path in _each(versions, "schema", "validation"):
        has_status = any(map(_has_status, owners))
        if "openAPIV3Schema" in validation and (validation, has_status) not in checked:
            yield from check_schema(validation["openAPIV3Schema"], f"{path}.openAPIV3Schema", has_status)


def _check_column(column: Object, path: str) -> Errors:
    for key in "name", "type":
        if not column[key]:
            yield required(f"{path}.{key}")
    for key, choices in ("type", _COLUMN_TYPES), ("format", _COLUMN_FORMATS):
        if column.get(key) and column[key] not in choices:
            yield invalid(f"{path}.{key}", column[key], f"must be one of {','.join(choices)}")
    if not column["jsonPath"]:
        yield required(f"{path}.JSONPath")
    elif not column["jsonPath"].startswith("."):
        yield invalid(f"{path}.JSONPath", column["jsonPath"], "must be a simple json path starting with .")


def _check_scale(scale: Object, path: str) -> Errors:
    for key, roots in (
        ("specReplicasPath", (".spec.",)),
        ("statusReplicasPath", (".status.",)),
        ("labelSelectorPath", (".spec.", ".status.")),
    ):
        if scale.get(key) and not scale[key].startswith(roots):
            yield invalid(f"{path}.{key}", scale[key], f"should be a json path under {' or '.join(roots)}")
        elif not scale.get(key) and key != "labelSelectorPath":
            yield required(f"{path}.{key}")


def _check_selectable(selectable: list[Object], schema: Object, path: str) -> Errors:
    seen: set[str] = set()
    for index, each in enumerate(selectable):
        own = f"{path}[{index}].jsonPath"
        text = each["jsonPath"]
        if not text:
            yield required(own)
        elif complaint := _selectable_complaint(text, schema):
            yield invalid(own, text, complaint)
        elif text in seen:
            yield duplicate(own, text)
        else:
            seen.add(text)
    if len(seen) > _MAX_SELECTABLE:
        yield too_many(path, len(seen), _MAX_SELECTABLE)


def _selectable_complaint(json_path: str, root: Object) -> str | None:
    if "[" in json_path:
        return "is an invalid path: array notation is not allowed"
    try:
        schema, _ = follow(root, json_path)
    except ValueError as error:
        return f"is an invalid path: {error}"
    if json_path.split(".")[1] == "metadata":
        return "must not point to fields in metadata"
    if schema.get("type") not in ("string", "boolean", "integer"):
        return "must point to a field of type string, boolean or integer"
    return None
