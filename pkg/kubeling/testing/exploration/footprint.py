"""The objects that belong to one run: those in its namespace, and whatever it has changed elsewhere."""

import contextlib
from collections.abc import Iterable

from kubekit.apimachinery.errors import ApiError
from kubekit.apimachinery.objects import Object
from kubeling.testing.debug_api import DebugApi, Key, Stored
from kubeling.testing.objects import Objects
from kubeling.testing.reset import remove_all

_DEFINITIONS = "apiextensions.k8s.io/customresourcedefinitions"
_NAMESPACES = "core/namespaces"


class Footprint:
    def __init__(self, admin: Objects, debug: DebugApi, namespace: str) -> None:
        self._admin = admin
        self._debug = debug
        self._namespace = namespace
        # Outside the namespace: each object that was changed, and whether the run made it.
        self._outside: dict[Key, bool] = {}
        # Whether another run could get in its way. Definitions are the same for all, and can be shared.
        self.reaches_outside = False

    def note(self, calls: Iterable[Object]) -> None:
        for call in calls:
            if call["resource"] == "events":
                continue
            if call["namespace"] not in ("", self._namespace):
                self.reaches_outside = True
            for change in call["changes"]:
                key = Key(*change["key"])
                if key.namespace != self._namespace and key != (_NAMESPACES, "", self._namespace):
                    self._outside.setdefault(key, change["what"] == "created")
                    self.reaches_outside |= key.collection != _DEFINITIONS

    def objects(self) -> list[Stored]:
        changed = [key for key in self._outside if key.collection != _DEFINITIONS]
        return self._find(changed, with_content=True)

    def remove(self) -> None:
        """All that the run has made, but for definitions."""
        made = [key for key, is_made in self._outside.items() if is_made and key.collection != _DEFINITIONS]
        made.append(Key(_NAMESPACES, "", self._namespace))
        # Through the API, which frees their addresses and node ports for the next run.
        for key in (each.key for each in self._find(made) if each.key.collection == "core/services"):
            with contextlib.suppress(ApiError):
                services = self._admin.within(key.namespace)
                services.patch("services", key.name, {"metadata": {"finalizers": None}})
                services.delete("services", key.name)
        remove_all(self._debug, lambda: [each.key for each in self._find(made)])

    def remove_definitions(self) -> None:
        for key, is_made in self._outside.items():
            if is_made and key.collection == _DEFINITIONS:
                self._admin.delete(key.resource, key.name)
                self._admin.wait_gone(key.resource, key.name)

    def _find(self, keys: list[Key], *, with_content: bool = False) -> list[Stored]:
        """Those with the keys, and all in the run's own namespaces."""
        found = self._debug.stored(self._namespace, keys, with_content=with_content)
        for key, is_made in self._outside.items():
            if is_made and key.collection == _NAMESPACES:
                found += self._debug.stored(key.name, with_content=with_content)
        return list({each.key: each for each in found}.values())
