"""The client of the API server's /debug paths, which `kubekit.apiserver.fault_injection` serves."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from kubekit.apimachinery.errors import NotFound
from kubekit.apimachinery.objects import Object, random_suffix
from kubeling.lab.errors import LabError
from kubeling.testing.connection import Connection

_KEYS_PER_REQUEST = 5000


class Key(NamedTuple):
    """Where an object is stored."""

    collection: str  # "apps/deployments" or "core/pods"
    namespace: str
    name: str

    @property
    def resource(self) -> str:
        """As kubectl takes it: "deployments.apps" or "pods"."""
        group, _, plural = self.collection.partition("/")
        return plural if group == "core" else f"{plural}.{group}"


class Stored(NamedTuple):
    key: Key
    writer: str  # the user who changed it last
    content: Object  # empty unless it was asked for


class DebugApi:
    """Each method raises LabError, with `refusal`, if the API server has no such paths for us."""

    def __init__(self, connection: Connection, refusal: str = "") -> None:
        self.connection = connection
        self.refusal = refusal

    def begin_fault(self, fault: Mapping[str, object]) -> str:
        """Returns its name."""
        name = random_suffix(10)
        self._ask("PUT", f"faults/{name}", fault)
        return name

    def strikes_of(self, fault: str) -> int:
        return int(self._ask("GET", f"faults/{fault}")["strikes"])

    def end_fault(self, fault: str) -> int | None:
        """Returns how often it has struck, or None if the API server has restarted and forgotten it."""
        with contextlib.suppress(NotFound):
            return int(self._ask("DELETE", f"faults/{fault}")["strikes"])
        return None

    def begin_journal(self, user: str, **options: object) -> Object:
        return dict(self._ask("POST", "journals/begin", {"user": user, **options}))

    def read_journal(self, user: str, **position: float) -> Object:
        """Raises NotFound if it is lost."""
        return dict(self._ask("POST", "journals/read", {"user": user, **position}))

    def drop_journal(self, user: str) -> None:
        self._ask("POST", "journals/drop", {"user": user})

    def stored(
        self, namespace: str = "", keys: Sequence[Key] = (), *, with_content: bool = False
    ) -> list[Stored]:
        """Objects of every kind: those of the namespace and those with the keys, or else all."""
        selection = {"namespace": namespace, "keys": list(map(list, keys)), "with_content": with_content}
        rows = self._ask("POST", "objects/list", selection)
        return [Stored(Key(*row["key"]), row["writer"], row.get("object", {})) for row in rows]

    def remove(self, keys: Sequence[Key]) -> None:
        """At once, past finalizers and webhooks. An object that changes meanwhile may stay."""
        for start in range(0, len(keys), _KEYS_PER_REQUEST):
            self._ask(
                "POST", "objects/remove", {"keys": list(map(list, keys[start : start + _KEYS_PER_REQUEST]))}
            )

    def _ask(self, method: str, path: str, body: object = None) -> Any:
        if self.refusal:
            raise LabError(self.refusal)
        return self.connection.run(self.connection.client.request(method, f"/debug/{path}", body))
