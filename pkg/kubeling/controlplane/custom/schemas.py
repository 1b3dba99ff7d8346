"""Checks the schema of a definition's version, as a whole.

Later steps rest on earlier ones. Defaults are checked only in a schema that is structural, and rules are compiled only
if the defaults are valid too, and nothing at or below their place has a fault.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from kubekit.api.schema import schema_of
from kubekit.apimachinery.decoding import Decoder
from kubekit.apimachinery.field_errors import Errors, FieldError, forbidden, invalid
from kubekit.apimachinery.formats import is_known_format
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.pruning import EMBEDDED, LIST_TYPE, PRESERVE, RULES, Pruner
from kubeling.controlplane.custom.keywords import UNSUPPORTED, check_keywords
from kubeling.controlplane.custom.rule_checks import Compiler, check_rule_fields
from kubeling.controlplane.custom.rules import Rules, Run
from kubeling.controlplane.custom.structural import check_structure, overlays, parts
from kubeling.controlplane.custom.validator import check_below, check_embedded
from kubeling.controlplane.custom.walk import ABSENT, Place

_OF_RESOURCE = ("apiVersion", "kind", "metadata")
# With a `status` subresource, an update is validated in part. These keywords at the root still work then.
_WITH_STATUS = {
    *("description", "type", "format", "title", "required", "items", "properties", "externalDocs", "example"),
    *("maximum", "exclusiveMaximum", "minimum", "exclusiveMinimum", "multipleOf", "pattern"),
    *("maxLength", "minLength", "maxItems", "minItems", "uniqueItems", PRESERVE, RULES),
}


class _Node(NamedTuple):
    schema: Object
    path: str
    # How often it can occur in one object; None if nothing but the size of a request limits that.
    repeats: int | None = 1
    has_old_values: bool = True
    is_resource: bool = False
    # Whether it lies in a resource's apiVersion, kind or metadata.
    is_meta: bool = False
    may_have_default: bool = True


def check_schema(root: Object, path: str, has_status: bool) -> Errors:
    errors = list(_check_root(root, path, has_status))
    is_understood = all(_is_understood(each) for each in _every_schema(root))
    compiler = None
    if is_understood:
        basic = list(check_structure(root, path))
        basic = basic or list(_check_defaults(root | {EMBEDDED: True}, path, Run(), is_meta=False))
        compiler = None if basic else Compiler()
        errors += basic
    of_rules: list[FieldError] = []
    errors += _check_node(_Node(root, path, is_resource=True), compiler, of_rules)
    if not is_understood and not errors:
        errors.append(invalid(path, "", "$schema is not supported"))
    yield from errors
    yield from of_rules
    yield from compiler.check_total(path) if compiler else ()


def unknown_formats(root: Object) -> Iterator[str]:
    for schema in _every_schema(root):
        if schema.get("type") == "string" and not is_known_format(schema.get("format", "password")):
            yield schema["format"]


def _every_schema(schema: Object) -> Iterator[Object]:
    yield schema
    for inner, _ in (*parts(schema, ""), *overlays(schema, "")):
        yield from _every_schema(inner)


def _is_understood(schema: Object) -> bool:
    has_unsupported = any(key in schema for key in (*UNSUPPORTED, "$schema"))
    return not has_unsupported and type(schema.get("items")) is not list and schema.get(PRESERVE) is not False


def _check_root(root: Object, path: str, has_status: bool) -> Errors:
    if has_status and root.get("type", "object") != "object":
        yield invalid(f"{path}.type", root["type"], "must be object if the status subresource is enabled")
    elif has_status and (others := sorted(root.keys() - _WITH_STATUS)):
        yield invalid(path, others, "are not allowed at the root if the status subresource is enabled")
    if root.get("nullable"):
        yield forbidden(f"{path}.nullable", "nullable cannot be true at the root")


def _check_node(node: _Node, compiler: Compiler | None, of_rules: list[FieldError]) -> list[FieldError]:
    """Returns the faults at and below a node, but for those of expressions, which it adds to `of_rules`."""
    schema = node.schema
    path = node.path
    errors = [*check_keywords(schema, path), *check_rule_fields(schema, path)]
    if "default" in schema and not node.may_have_default:
        errors.append(forbidden(f"{path}.default", "must not be set in this part of a resource's metadata"))
    if schema.get(EMBEDDED) and node.is_meta:
        errors.append(forbidden(f"{path}.{EMBEDDED}", "must not be used inside of resource meta"))
    for child in _children(node):
        errors += _check_node(child, compiler, of_rules)
    for overlay, own in overlays(schema, path):
        errors += _check_node(node._replace(schema=overlay, path=own, is_resource=False), None, of_rules)
    if compiler and RULES in schema and not errors:
        seen = schema | {EMBEDDED: True} if node.is_resource else schema
        of_rules += compiler.check(seen, path, node.repeats, node.has_old_values)
    return errors


def _children(node: _Node) -> Iterator[_Node]:
    schema = node.schema
    below = node._replace(is_resource=False)
    for name, inner in schema.get("properties", {}).items():
        child = below._replace(schema=inner, path=f"{node.path}.properties[{name}]")
        if name in _OF_RESOURCE and (node.is_resource or schema.get(EMBEDDED)):
            child = child._replace(
                is_meta=True, may_have_default=node.may_have_default and not node.is_resource
            )
        yield child
    if type(schema.get("items")) is dict:
        yield below._replace(
            schema=schema["items"],
            path=f"{node.path}.items",
            repeats=_times(node.repeats, schema.get("maxItems")),
            has_old_values=node.has_old_values and schema.get(LIST_TYPE) == "map",
        )
    if type(schema.get("additionalProperties")) is dict:
        yield below._replace(
            schema=schema["additionalProperties"],
            path=f"{node.path}.additionalProperties",
            repeats=_times(node.repeats, schema.get("maxProperties")),
            may_have_default=node.may_have_default and not node.is_meta,
        )


def _times(repeats: int | None, limit: int | None) -> int | None:
    return None if repeats is None or limit is None else repeats * max(limit, 0)


def _check_defaults(schema: Object, path: str, run: Run, is_meta: bool) -> Errors:
    """A default must be valid as it is written, without the defaults of its own fields."""
    if "default" in schema:
        yield from _check_default(schema, f"{path}.default", run, is_meta)
    if "items" in schema:
        yield from _check_defaults(schema["items"], f"{path}.items", run, is_meta)
    for name, inner in schema.get("properties", {}).items():
        is_inner_meta = name in _OF_RESOURCE if schema.get(EMBEDDED) else is_meta
        yield from _check_defaults(inner, f"{path}.properties[{name}]", run, is_inner_meta)


def _check_default(schema: Object, path: str, run: Run, is_meta: bool) -> Errors:
    default = schema["default"]
    pruner = Pruner([], False, _decode_metadata)
    try:
        pruner.prune(schema, default)
    except ValueError as error:
        yield invalid(path, default, str(error))
        return
    if pruner.unknown and not is_meta:
        yield invalid(path, default, "must not have unknown fields")
    place = Place(schema, default, path=path)
    rules = Rules(schema)
    yield from (
        list(check_embedded(place))
        or list(check_below(place))
        # It must hold both as a new value, and as one that an update leaves alone.
        or list(rules.check(default, ABSENT, path, run))
        or list(rules.check(default, default, path, run))
    )


def _decode_metadata(value: Any, path: str) -> Object:
    decoded: Object = Decoder().decode(schema_of("meta.v1.ObjectMeta"), value, path)
    return decoded
