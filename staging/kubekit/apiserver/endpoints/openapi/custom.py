"""The schema of a custom resource, as it is published.

A definition's own schema is OpenAPI version 3 already, and lacks only the fields that every object has. Version 2
cannot say "or null", "one of these" or "and any other field". Clients refuse objects by what they read here, so
wherever version 2 cannot say the whole truth it says less, and leaves the verdict to the server.
"""

from kubekit.apimachinery.objects import Object
from kubekit.apiserver.endpoints.openapi import prose
from kubekit.apiserver.endpoints.openapi.built_in import GVK, Definitions, group_version_kind
from kubekit.apiserver.registry.kind import Kind

_KEEPS_UNKNOWN = "x-kubernetes-preserve-unknown-fields"
_NEVER_PUBLISHED = ("example", "externalDocs")
_NOT_IN_V2 = ("allOf", "anyOf", "oneOf", "not", "nullable", "default")


def names_of(kind: Kind) -> tuple[str, str]:
    """Of its definition and of its list's, such as `com.example.v1.Widget`."""
    resource = kind.resource
    prefix = ".".join([*reversed(resource.group.split(".")), resource.version])
    return f"{prefix}.{resource.kind}", f"{prefix}.{_list_kind(kind)}"


def definitions_of(kind: Kind, built_in: Definitions) -> dict[str, Object]:
    resource = kind.resource
    own = kind.schema.openapi or {}
    if built_in.version == 2 and own.get(_KEEPS_UNKNOWN):
        schema: Object = {}
    else:
        schema = _published(own, built_in)
        _add_object_fields(schema, built_in)
    schema["type"] = "object"
    schema[GVK] = [group_version_kind(resource.group, resource.version, resource.kind)]
    if selectable := kind.strategy.selectable:
        schema["x-kubernetes-selectable-fields"] = [{"fieldPath": path} for path in selectable]
    name, list_name = names_of(kind)
    return {name: schema, list_name: _list_of(kind, built_in.reference(name), built_in)}


def _list_kind(kind: Kind) -> str:
    return kind.list_kind or f"{kind.resource.kind}List"


def _list_of(kind: Kind, item: Object, built_in: Definitions) -> Object:
    properties = _type_fields(built_in)
    properties["metadata"] = built_in.field("meta.v1.ListMeta", prose.of_field("meta.v1.List", "metadata"))
    properties["items"] = {
        "description": prose.of_field("meta.v1.List", "items"),
        "type": "array",
        "items": item,
    }
    return {
        "description": prose.of_list(kind.resource.kind),
        "type": "object",
        "required": ["items"],
        "properties": properties,
        GVK: [group_version_kind(kind.resource.group, kind.resource.version, _list_kind(kind))],
    }


def _published(own: Object, built_in: Definitions) -> Object:
    """A copy: the definition's own schema is shared with everything that checks its objects."""
    schema = {key: value for key, value in own.items() if key not in _NEVER_PUBLISHED}
    if "properties" in own:
        schema["properties"] = {
            name: _published(inner, built_in) for name, inner in own["properties"].items()
        }
    for key in "items", "additionalProperties":
        if isinstance(own.get(key), dict):
            schema[key] = _published(own[key], built_in)
    is_open_in_v2 = built_in.version == 2 and own.get(_KEEPS_UNKNOWN)
    if own.get("x-kubernetes-embedded-resource") and not is_open_in_v2:
        _add_object_fields(schema, built_in)
        schema["required"] = list(dict.fromkeys([*own.get("required", ()), "kind", "apiVersion"]))
    if built_in.version == 2:
        _loosen_for_v2(schema, own)
    elif own.get("x-kubernetes-int-or-string"):
        schema.setdefault("anyOf", [{"type": "integer"}, {"type": "string"}])
    return schema


def _loosen_for_v2(schema: Object, own: Object) -> None:
    for key in _NOT_IN_V2:
        schema.pop(key, None)
    if own.get("nullable") or own.get(_KEEPS_UNKNOWN):
        for key in "type", "properties", "items":
            schema.pop(key, None)
    # A client takes a null for a missing field.
    required = schema.pop("required", [])
    values = own.get("additionalProperties")
    if isinstance(values, dict) and values.get("nullable"):
        return
    properties = own.get("properties", {})
    if never_null := [name for name in required if not properties.get(name, {}).get("nullable")]:
        schema["required"] = never_null


def _add_object_fields(schema: Object, built_in: Definitions) -> None:
    properties = schema.setdefault("properties", {})
    properties |= _type_fields(built_in)
    description = prose.of_field("meta.v1.PartialObjectMetadata", "metadata")
    properties["metadata"] = built_in.field("meta.v1.ObjectMeta", description)


def _type_fields(built_in: Definitions) -> Object:
    return {
        name: built_in.field("string", prose.of_field("meta.v1.TypeMeta", name))
        for name in ("apiVersion", "kind")
    }
