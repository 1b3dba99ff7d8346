"""A write as webhooks and policies see it: whether their rules match it, and the request that they are shown."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from kubekit.api.resource import Resource
from kubekit.api.resources import (
    NAMESPACES,
    VALIDATING_ADMISSION_POLICIES,
    VALIDATING_ADMISSION_POLICY_BINDINGS,
)
from kubekit.api.schema import facts, schema_of
from kubekit.apimachinery.costly import compute, weight_of
from kubekit.apimachinery.decoding import Decoder
from kubekit.apimachinery.objects import Object, clone, dig, labels_of
from kubekit.apimachinery.selectors import Selector
from kubekit.apiserver.admission import SERVER_ITSELF, Write
from kubekit.apiserver.endpoints.scale import scale_of, scaled
from kubekit.apiserver.registry.api import Api
from kubekit.apiserver.registry.kind import Kind


def is_hidden_from_webhooks(write: Write) -> bool:
    """No broken webhook can keep itself from being repaired, or the server from starting."""
    return write.resource.group == "admissionregistration.k8s.io" or _is_internal(write)


def is_hidden_from_policies(write: Write) -> bool:
    """The same goes for a policy. Nor can one lock everybody out of the kubelets by denying their reviews."""
    is_a_policy = write.resource in (VALIDATING_ADMISSION_POLICIES, VALIDATING_ADMISSION_POLICY_BINDINGS)
    is_a_review = write.resource.group in ("authentication.k8s.io", "authorization.k8s.io")
    return is_a_policy or is_a_review or _is_internal(write)


def _is_internal(write: Write) -> bool:
    return write.user is SERVER_ITSELF or write.is_consequence


def operation_of(write: Write) -> str:
    return "CREATE" if write.subresource == "binding" else write.operation


@dataclass
class Review:
    api: Api
    write: Write
    # The version that the rules asked for, which may not be that of the request.
    kind: Kind

    @staticmethod
    def matching(api: Api, write: Write, rules: Sequence[Object], match_policy: str) -> "Review | None":
        rules = [rule for rule in rules if _fits_request(rule, write)]
        for kind in _versions(api, write.resource, match_policy) if rules else ():
            if any(_fits_resource(rule, kind.resource, write.subresource) for rule in rules):
                return Review(api, write, kind)
        return None

    async def is_selected_by(self, selectors: Object) -> bool:
        """By `namespaceSelector` and `objectSelector`."""
        write = self.write
        if wanted := Selector.from_api(selectors.get("objectSelector", {})):
            objects = () if write.subresource in ("scale", "binding") else (write.new, write.old)
            if not any(wanted.matches(labels_of(obj)) for obj in objects if obj and "metadata" in obj):
                return False
        if wanted := Selector.from_api(selectors.get("namespaceSelector", {})):
            namespace = (write.new or write.old) if write.resource == NAMESPACES else await self.namespace()
            return namespace is None or wanted.matches(labels_of(namespace))
        return True

    async def namespace(self) -> Any:
        return (
            await self.api.mirror(NAMESPACES).find("", self.write.namespace) if self.write.namespace else None
        )

    async def request(self) -> Object:
        """An AdmissionRequest, but for its uid."""
        write = self.write
        user = self.write.user
        operation = operation_of(self.write)
        own = self.api.kinds.get(_identity(write.resource), self.kind)
        new = await self._shown(own, write.new)
        old = await self._shown(own, write.old)
        old = None if operation == "CREATE" else old
        options = {"kind": f"{operation.title()}Options", "apiVersion": "meta.k8s.io/v1", **write.options}
        optional = {
            "subResource": write.subresource,
            "requestSubResource": write.subresource,
            "name": write.name,
            "namespace": write.namespace,
        }
        who = {"username": user.name, "uid": user.uid, "groups": list(user.groups), "extra": dict(user.extra)}
        return {
            "kind": _kind_of(new or old),
            "resource": _resource_of(self.kind.resource),
            "requestKind": _kind_of((write.new or write.old) if self._is_the_object else new),
            "requestResource": _resource_of(write.resource),
            **{key: value for key, value in optional.items() if value},
            "operation": operation,
            "userInfo": {key: value for key, value in who.items() if value},
            "object": new,
            "oldObject": old,
            "dryRun": write.dry_run,
            "options": None if operation == "CONNECT" else options,
        }

    async def take(self, changed: Object) -> None:
        """Makes a changed `object` the one to write. Raises DecodeError."""
        write = self.write
        own = self.api.kinds.get(_identity(self.write.resource), self.kind)
        if self._is_the_object:
            write.weight = max(write.weight, weight_of(changed))
            changed = await compute(write.weight, self.kind.normalized, changed)
            write.new = await compute(write.weight, own.normalized, await self.kind.converted(changed, own))
            return
        gvk = list(_kind_of(changed).values())
        type_name = next((name for name, each in facts()["types"].items() if each.get("gvk") == gvk), "any")
        changed = Decoder().decode(schema_of(type_name), changed)
        if write.subresource == "scale" and own.strategy.scale:
            write.new = scaled(write.new, changed, own.strategy.scale)
        elif write.subresource == "binding":
            write.new = clone(write.new)
            write.new["spec"]["nodeName"] = changed["target"].get("name", write.new["spec"]["nodeName"])
            for key in {"labels", "annotations"} & changed["metadata"].keys():
                write.new["metadata"].setdefault(key, {}).update(changed["metadata"][key])
        else:
            write.new = changed

    @property
    def _is_the_object(self) -> bool:
        """And not a Scale, a Binding, an Eviction, a TokenRequest or the options of a connection."""
        return self.write.operation != "CONNECT" and self.write.subresource not in (
            "scale",
            "binding",
            "eviction",
            "token",
        )

    async def _shown(self, own: Kind, obj: Object | None) -> Any:
        if obj is None:
            return None
        if self.write.subresource == "scale" and own.strategy.scale:
            return scale_of(obj, own.strategy.scale)
        if self.write.subresource == "binding":
            metadata = {key: obj["metadata"][key] for key in ("name", "namespace", "uid")}
            target = {"kind": "Node", "name": obj["spec"].get("nodeName")}
            return {"kind": "Binding", "apiVersion": "v1", "metadata": metadata, "target": target}
        return await own.converted(obj, self.kind) if self._is_the_object else obj


def _identity(resource: Resource[Any]) -> tuple[str, str, str]:
    return resource.group, resource.version, resource.plural


def _versions(api: Api, resource: Resource[Any], match_policy: str) -> Iterator[Kind]:
    if own := api.kinds.get(_identity(resource)):
        yield own
        if match_policy == "Equivalent":
            yield from (kind for kind in api.kinds_stored_with(own) if kind is not own)


def _allows(choices: Iterable[str], value: str) -> bool:
    return value in choices or "*" in choices


def _fits_request(rule: Object, write: Write) -> bool:
    return (
        _allows(rule.get("operations", ()), operation_of(write))
        and _allows([rule.get("scope", "*")], "Namespaced" if write.resource.namespaced else "Cluster")
        and write.name in rule.get("resourceNames", [write.name])
    )


def _fits_resource(rule: Object, resource: Resource[Any], subresource: str) -> bool:
    return (
        _allows(rule.get("apiGroups", ()), resource.group)
        and _allows(rule.get("apiVersions", ()), resource.version)
        and any(
            plural in ("*", resource.plural) and part in ("*", subresource)
            for plural, _, part in (each.partition("/") for each in rule.get("resources", ()))
        )
    )


def _kind_of(obj: object) -> Object:
    group, _, version = str(dig(obj, "apiVersion")).rpartition("/")
    return {"group": group, "version": version, "kind": dig(obj, "kind")}


def _resource_of(resource: Resource[Any]) -> Object:
    return {"group": resource.group, "version": resource.version, "resource": resource.plural}
