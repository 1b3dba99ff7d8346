"""Acts on definitions: accepts their names, serves their kinds, and deletes their objects before they go.

Every API server runs it. Serving follows the cache directly, so a server that shows a definition
as established also serves its kinds.
"""

import contextlib
from collections.abc import Iterable
from functools import partial
from typing import Any

from kubekit.api.resources import CUSTOM_RESOURCE_DEFINITIONS as DEFINITIONS
from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import NotFound
from kubekit.apimachinery.objects import Object, has_condition, is_terminating, with_condition
from kubekit.apiserver.admission import Admission, Write
from kubekit.apiserver.registry.kind import Kind
from kubekit.apiserver.registry.writes import Writer
from kubekit.apiserver.storage.filter import Filter
from kubekit.apiserver.storage.mirror import collection_name
from kubekit.controller import Loop
from kubeling.controlplane.context import ControlPlane
from kubeling.controlplane.custom.definitions import APPROVAL, CLEANUP, approval_of, storage_version
from kubeling.controlplane.custom.kinds import kinds_of

_RECHECK_SECONDS = 0.25
_CONFORMANT = "KubernetesAPIApprovalPolicyConformant"
# Names within one of these sets must differ from every other definition's in the group.
_NAME_SETS = (("plural", "singular", "shortNames"), ("kind", "listKind"))


def install_custom_resources(plane: ControlPlane) -> None:
    """After the built-in kinds."""
    # `definitions` checks all of it. A walk over its schema would report the same faults under other paths.
    plane.api.kind_of(DEFINITIONS).checks = None
    plane.jobs.append(_Controller(plane).run)


class _Controller(Loop):
    def __init__(self, plane: ControlPlane) -> None:
        super().__init__("custom-resource-definitions")
        self._api = plane.api
        self._webhook_clients = plane.webhook_clients
        self._built_in = {kind.resource.qualified_name for kind in plane.api.kinds.values()}
        # By the name of the definition, and then by version.
        self._kinds: dict[str, dict[str, Kind]] = {}
        self._definitions: Any = plane.api.mirror(DEFINITIONS)
        self._definitions.on_change(self._changed)

    def _changed(self, old: Any, new: Any) -> None:
        definition = new or old
        assert definition
        name = definition["metadata"]["name"]
        if name not in self._built_in and _served_part(old) != _served_part(new):
            self._serve(name, new if _served_part(new) else None)
            # Open watches would go on in the old schema.
            if old and (not new or _has_new_spec(old, new)):
                stored = collection_name(old["spec"]["group"], old["spec"]["names"]["plural"])
                self._api.cache.collection(stored).close_watchers()
        self.queue.add(name)
        for other in self._in_group(definition):  # a name may have become free
            if not has_condition(other, "NamesAccepted"):
                self.queue.add(other["metadata"]["name"])

    def _serve(self, name: str, definition: Object | None) -> None:
        for kind in self._kinds.pop(name, {}).values():
            if kind in self._api.kinds.values():
                self._api.uninstall(kind)
            self._api.unserved.pop(kind.collection, None)
        if definition is None:
            return
        kinds = self._kinds[name] = kinds_of(definition, self._webhook_clients)
        for version in definition["spec"]["versions"]:
            kind = kinds[version["name"]]
            if version["served"]:
                self._api.install(kind)
            else:
                self._api.unserved.setdefault(kind.collection, []).append(kind)

    def _in_group(self, definition: Object) -> list[Object]:
        group = definition["spec"]["group"]
        return [
            each
            for each in self._definitions.all()
            if each["spec"]["group"] == group and each is not definition
        ]

    async def sync(self, name: str) -> None:
        definition = self._definitions.get("", name)
        with contextlib.suppress(NotFound):
            if definition and is_terminating(definition):
                await self._clean_up(definition)
            elif definition and self._status_of(definition) != definition["status"]:
                await self._api.update(DEFINITIONS, "", name, self._set_status, "status")

    def _set_status(self, definition: Any) -> None:
        definition["status"] = self._status_of(definition)

    def _status_of(self, definition: Object) -> Object:
        status = definition["status"]
        name = definition["metadata"]["name"]
        others = [
            e["status"]["acceptedNames"] for e in self._in_group(definition) if e["metadata"]["name"] != name
        ]
        accepted, conflict = _accept_names(definition["spec"]["names"], status["acceptedNames"], others)
        if name in self._built_in:
            conflict = "PluralConflict", f"{name} is a built-in resource"
        conditions = [("NamesAccepted", not conflict, *(conflict or ("NoConflicts", "no conflicts found")))]
        if conflict and not has_condition(definition, "Established"):
            conditions.append(("Established", False, "NotAccepted", "not all names are accepted"))
        else:
            conditions.append(
                ("Established", True, "InitialNamesAccepted", "the initial names have been accepted")
            )
        if approval := approval_of(definition):
            message = f"the annotation {APPROVAL} is {approval.lower()}"
            conditions.append((_CONFORMANT, approval == "Approved", f"{approval}Annotation", message))
        listed = status["conditions"] or []
        for kind, holds, reason, message in conditions:
            condition = {"type": kind, "status": str(holds), "reason": reason, "message": message}
            listed = with_condition(listed, condition, clock.timestamp())
        return {**status, "acceptedNames": accepted, "conditions": listed}

    async def _clean_up(self, definition: Object) -> None:
        name = definition["metadata"]["name"]
        cache = self._api.cache
        if CLEANUP not in definition["metadata"].get("finalizers", ()):
            return
        if kind := self._kinds.get(name, {}).get(storage_version(definition)["name"]):
            unadmitted = Writer(cache, Admission())
            collection = cache.collection(kind.collection)
            for entry in collection.select(Filter()):
                if not is_terminating(entry.decode()):
                    with contextlib.suppress(NotFound):
                        await unadmitted.delete(kind, Write(kind.resource, "DELETE", *entry.key[1:]))
            await cache.catch_up()
            for key in cache.store.damaged_in(kind.collection):
                await cache.store.delete_damaged(cache.store.damaged[key])
            if collection.select(Filter()):  # their own finalizers keep them
                self.queue.add_after(name, _RECHECK_SECONDS)
                return
        await self._api.update(DEFINITIONS, "", name, partial(_drop_finalizer, definition["metadata"]["uid"]))


def _served_part(definition: Object | None) -> object:
    """All that its kinds depend on, or None if it has none."""
    if definition is None or not has_condition(definition, "Established"):
        return None
    return _spec_identity(definition), definition["status"]["acceptedNames"], is_terminating(definition)


def _spec_identity(definition: Object) -> object:
    """Changes when its spec does. To compare two large specs would hold up the event loop."""
    return definition["metadata"]["uid"], definition["metadata"]["generation"]


def _has_new_spec(old: Object, new: Object) -> bool:
    """A deletion may raise the generation too. Then watches must stay open, to see the objects go."""
    is_being_deleted = is_terminating(new) and not is_terminating(old)
    return _spec_identity(new) != _spec_identity(old) and not is_being_deleted


def _drop_finalizer(uid: str, definition: Any) -> None:
    metadata = definition["metadata"]
    if metadata["uid"] == uid:
        metadata["finalizers"] = [name for name in metadata.get("finalizers", ()) if name != CLEANUP]


def _accept_names(
    wanted: Object, accepted: Object, others: list[Object]
) -> tuple[Object, tuple[str, str] | None]:
    """The names that a definition may have, and the reason and message of a conflict."""
    result = dict(wanted)
    conflict = None
    for keys in _NAME_SETS:
        taken = {name for other in others for name in _listed(other, keys)}
        for key in keys:
            if clashes := taken.intersection(_listed(wanted, [key])).difference(_listed(accepted, [key])):
                conflict = f"{key[0].upper()}{key[1:]}Conflict", f'"{min(clashes)}" is already in use'
                del result[key]
                result |= {key: accepted[key]} if key in accepted else {}
    return result, conflict


def _listed(names: Object, keys: Iterable[str]) -> list[str]:
    values = (names[key] for key in keys if names.get(key))
    return [name for value in values for name in (value if type(value) is list else [value])]
