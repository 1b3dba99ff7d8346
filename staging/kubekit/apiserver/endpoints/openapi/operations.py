"""What can be done with a kind: each path and method, with its parameters, its body and its answer.

Clients read more from this than one might expect. `kubectl explain` finds a resource's type by its path, and
`kubectl apply` looks at the PATCH operation to learn whether the server checks for unknown fields.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from kubekit.api.schema import facts
from kubekit.apimachinery.objects import Object
from kubekit.apiserver.endpoints.bodies import APPLY
from kubekit.apiserver.endpoints.openapi import custom
from kubekit.apiserver.endpoints.openapi.built_in import Definitions, group_version_kind
from kubekit.apiserver.endpoints.patching import patch_formats
from kubekit.apiserver.registry.kind import Kind


class _Verb(NamedTuple):
    method: str
    action: str
    # How the name of the operation begins. Generated clients name their functions after it.
    word: str
    # The type in the schema table whose fields are the query parameters.
    options: str
    # With a place for the kind.
    description: str


_VERBS = {
    "list": _Verb("get", "list", "list", "meta.v1.ListOptions", "Lists or watches {} objects."),
    "create": _Verb("post", "post", "create", "meta.v1.CreateOptions", "Creates one {}."),
    "deletecollection": _Verb(
        "delete", "deletecollection", "delete", "meta.v1.ListOptions", "Deletes all matching {} objects."
    ),
    "get": _Verb("get", "get", "read", "", "Reads one {}."),
    "update": _Verb("put", "put", "replace", "meta.v1.UpdateOptions", "Replaces one {}."),
    "patch": _Verb("patch", "patch", "patch", "meta.v1.PatchOptions", "Changes a part of one {}."),
    "delete": _Verb("delete", "delete", "delete", "meta.v1.DeleteOptions", "Deletes one {}."),
}
_ON_COLLECTION = ("list", "create", "deletecollection")


@dataclass
class Operation:
    path: str
    method: str
    action: str
    name: str
    description: str
    gvk: Object
    options: str
    answer: Object
    body: Object | None = None
    body_types: tuple[str, ...] = ("*/*",)


def operations_of(kind: Kind, definitions: Definitions) -> Iterator[Operation]:
    writer = _Operations(kind, definitions)
    for verb in _VERBS:
        if verb in kind.verbs:
            yield writer.on_resource(verb)
    if kind.resource.namespaced and "list" in kind.verbs:
        yield writer.across_namespaces()
    for name, subresource in kind.subresources.items():
        for verb in subresource["verbs"]:
            yield writer.on_subresource(verb, name, subresource)


class _Operations:
    def __init__(self, kind: Kind, definitions: Definitions) -> None:
        self.kind = kind
        self.resource = kind.resource
        self.definitions = definitions
        self.collection = self.resource.path("NAMESPACE").replace("NAMESPACE", "{namespace}")
        self.gvk = group_version_kind(self.resource.group, self.resource.version, self.resource.kind)
        # The parts of a name such as `listAppsV1NamespacedDeployment`.
        words = re.split(r"[.-]", self.resource.group.removesuffix(".k8s.io") or "core")
        self.group_name = "".join(word.capitalize() for word in [*words, self.resource.version])
        self.kind_name = ("Namespaced" if self.resource.namespaced else "") + self.resource.kind

    def on_resource(self, verb: str) -> Operation:
        path = self.collection if verb in _ON_COLLECTION else self.collection + "/{name}"
        operation = self._operation(verb, path, self.gvk, self._schema())
        if verb == "list":
            operation.answer = self._schema(of_list=True)
        elif verb == "deletecollection":
            operation.name = f"delete{self.group_name}Collection{self.kind_name}"
            operation.answer = self.definitions.schema_of("meta.v1.Status")
        elif verb == "delete" and not self.kind.strategy.returns_deleted_object:
            operation.answer = self.definitions.schema_of("meta.v1.Status")
        return operation

    def across_namespaces(self) -> Operation:
        operation = self.on_resource("list")
        operation.path = self.resource.path()
        operation.name = f"list{self.group_name}{self.resource.kind}ForAllNamespaces"
        return operation

    def on_subresource(self, verb: str, name: str, subresource: Mapping[str, Any]) -> Operation:
        path = f"{self.collection}/{{name}}/{name}"
        group = subresource.get("group", self.resource.group)
        version = subresource.get("version", self.resource.version)
        gvk = group_version_kind(group, version, subresource["kind"])
        if subresource["kind"].endswith("Options"):  # exec, proxy and their like
            return self._connection(_VERBS[verb].method, path, name, gvk)
        if gvk == self.gvk:
            schema = self._schema()
        else:
            schema = self.definitions.schema_of(_types_by_gvk()[group, version, subresource["kind"]])
        operation = self._operation(verb, path, gvk, schema)
        operation.name += name.capitalize()
        operation.description = _VERBS[verb].description.format(f"{self.resource.kind}'s {name}")
        if name == "log":
            operation.options = "core.v1.PodLogOptions"
            operation.answer = {"type": "string"}
        return operation

    def _operation(self, verb: str, path: str, gvk: Object, schema: Object) -> Operation:
        method, action, word, options, description = _VERBS[verb]
        name = f"{word}{self.group_name}{self.kind_name}"
        operation = Operation(
            path, method, action, name, description.format(gvk["kind"]), gvk, options, schema
        )
        if method in ("post", "put"):
            operation.body = schema
        elif method == "patch":
            operation.body = self.definitions.schema_of("meta.v1.Patch")
            operation.body_types = (*patch_formats(self.kind.schema), APPLY)
        elif method == "delete":
            operation.body = self.definitions.schema_of("meta.v1.DeleteOptions")
        return operation

    def _connection(self, method: str, path: str, subresource: str, gvk: Object) -> Operation:
        options = f"core.v1.{gvk['kind']}"
        name = f"connect{self.group_name}{method.capitalize()}{self.kind_name}{subresource.capitalize()}"
        description = f"Connects to one {self.resource.kind}, for {subresource}."
        return Operation(path, method, "connect", name, description, gvk, options, {"type": "string"})

    def _schema(self, of_list: bool = False) -> Object:
        if self.kind.schema.openapi is None:
            return self.definitions.schema_of(self.kind.schema.name + ("List" if of_list else ""))
        name, list_name = custom.names_of(self.kind)
        return self.definitions.reference(list_name if of_list else name)


@cache
def _types_by_gvk() -> dict[tuple[str, ...], str]:
    return {tuple(row["gvk"]): name for name, row in facts()["types"].items() if "gvk" in row}
