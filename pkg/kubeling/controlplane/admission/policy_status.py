"""Checks a policy's expressions against the kinds that it matches, and writes what it finds into its status.

When a policy runs, `object` has no type, so a misspelled field fails only then. Here `object` is given the type of
each matched kind in turn. A fault is only a warning, since the expression may be meant for another of the kinds.

Upstream does this in its controller manager, from the OpenAPI documents. The API server has the schemas at hand.
"""

import contextlib
import itertools
from collections.abc import Iterator
from functools import cache
from typing import Any

from kubekit.api.resources import VALIDATING_ADMISSION_POLICIES as POLICIES
from kubekit.api.schema import Schema
from kubekit.apimachinery.costly import HEAVY, compute
from kubekit.apimachinery.errors import NotFound
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.pruning import EMBEDDED
from kubekit.apiserver.registry.api import Api
from kubekit.apiserver.registry.kind import Kind
from kubekit.cel import types
from kubekit.cel.errors import CelError
from kubekit.cel.expressions import Environment
from kubekit.cel.schema_types import type_of_schema
from kubekit.cel.types import Type
from kubekit.cel.values import unescaped
from kubekit.controller import Loop
from kubeling.controlplane.admission.conditions import OF_AUTHORIZER, OF_REQUEST
from kubeling.controlplane.admission.policy_expressions import Variables

_MOST_KINDS = 10
# So that the status of a policy with thousands of faulty expressions can still be stored.
_MOST_WARNING_BYTES = 256 * 1024
_SCALARS = {
    "string": types.STRING,
    "bool": types.BOOL,
    "int32": types.INT,
    "int64": types.INT,
    "double": types.DOUBLE,
    "bytes": types.BYTES,
    "Time": types.TIMESTAMP,
    "MicroTime": types.TIMESTAMP,
    "Duration": types.STRING,
    "IntOrString": types.DYN,
    "FieldsV1": types.object_type("FieldsV1", {}),
    "RawExtension": types.object_type("RawExtension", {}),
}


class PolicyStatus(Loop):
    def __init__(self, api: Api) -> None:
        super().__init__("validating-admission-policy-status")
        self._api = api
        self._policies: Any = api.mirror(POLICIES)
        self.watch(self._policies, lambda policy: [policy["metadata"]["name"]])

    async def sync(self, name: str) -> None:
        policy = self._policies.get("", name)
        if not policy or policy["status"].get("observedGeneration") == policy["metadata"]["generation"]:
            return
        spec = policy["spec"]
        kinds = self._matched_kinds(spec)
        warnings = await compute(HEAVY, _warnings, spec, kinds, self._parameter_kind(spec))

        def record(current: Any) -> None:
            if current["metadata"]["uid"] == policy["metadata"]["uid"]:
                current["status"]["observedGeneration"] = policy["metadata"]["generation"]
                current["status"]["typeChecking"] = {"expressionWarnings": warnings}

        with contextlib.suppress(NotFound):
            await self._api.update(POLICIES, "", name, record, "status")

    def _matched_kinds(self, spec: Object) -> list[Kind]:
        """A rule with a wildcard for its groups or versions names none."""
        rules = spec["matchConstraints"].get("resourceRules", [])
        matched = [
            self._api.kinds[group, version, plural]
            for group, version, plural in sorted(self._api.kinds)
            if any(
                group in rule["apiGroups"] and version in rule["apiVersions"] and plural in rule["resources"]
                for rule in rules
            )
        ]
        return matched[:_MOST_KINDS]

    def _parameter_kind(self, spec: Object) -> Kind | None:
        wanted = spec.get("paramKind")
        for kind in self._api.kinds.values():
            if wanted == {"apiVersion": kind.resource.api_version, "kind": kind.resource.kind}:
                return kind
        return None


def _warnings(spec: Object, kinds: list[Kind], parameters: Kind | None) -> list[Object]:
    environments = {_title(kind): _environment(spec, kind, parameters) for kind in kinds}
    warnings = []
    size = 0
    for index, key in itertools.product(
        range(len(spec.get("validations", ()))), ("expression", "messageExpression")
    ):
        text = "\n".join(_faults(spec["validations"][index].get(key), environments))
        size += len(text)
        if size > _MOST_WARNING_BYTES:
            break
        if text:
            warnings.append({"fieldRef": f"spec.validations[{index}].{key}", "warning": text})
    return warnings


def _faults(expression: str | None, environments: dict[str, Environment]) -> Iterator[str]:
    for title, environment in environments.items() if expression else ():
        try:
            environment.compile(str(expression))
        except CelError as error:
            yield f"{title}: {str(error).removeprefix('compilation failed: ')}\n"


def _title(kind: Kind) -> str:
    return f"{kind.resource.group}/{kind.resource.version}, Kind={kind.resource.kind}"


def _environment(spec: Object, kind: Kind, parameters: Kind | None) -> Environment:
    variables = Variables()
    own = _type_of_kind(kind)
    declared = OF_REQUEST | OF_AUTHORIZER | {"object": own, "oldObject": own, "variables": variables.type}
    if parameters:
        declared["params"] = _type_of_kind(parameters)
    environment = Environment(declared)
    for variable in spec.get("variables", ()):
        try:
            variables.add(variable["name"], environment.compile(variable["expression"]).tree.type)
        except CelError:
            variables.add(variable["name"], types.DYN)
    return environment


def _type_of_kind(kind: Kind) -> Type:
    if kind.schema.openapi is None:
        return _built_in_type(kind.schema) or types.DYN
    declared = type_of_schema(kind.schema.openapi | {EMBEDDED: True}, kind.resource.kind)
    if declared is None or declared.field_type is None:
        return types.DYN
    of_schema = declared.field_type
    metadata = _built_in_type(kind.schema.child("metadata"))
    return Type(declared.name, field_type=lambda name: metadata if name == "metadata" else of_schema(name))


@cache
def _built_in_type(schema: Schema) -> Type | None:
    """None for what OpenAPI gives no single type, such as a quantity."""
    if schema.kind == "struct":

        def field_type(spelled: str) -> Type | None:
            field = schema.fields.get(unescaped(spelled))
            return _built_in_type(field.schema) if field else None

        return Type(schema.name, field_type=field_type)
    if schema.element is None:
        return _SCALARS.get(schema.kind)
    element = _built_in_type(schema.element)
    if element is None:
        return None
    return types.LIST.of(element) if schema.kind == "list" else types.MAP.of(types.STRING, element)
