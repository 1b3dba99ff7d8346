"""Making the API server misbehave toward one client."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kubekit.apimachinery.errors import NotFound
from kubekit.apimachinery.objects import random_suffix
from kubeling.lab.errors import LabError
from kubeling.testing.objects import Objects


class Fault:
    def __init__(self, objects: Objects, path: str) -> None:
        self._objects = objects
        self._path = path
        self._final: int | None = None

    @property
    def strikes(self) -> int:
        """How many requests it has failed or delayed, or how many watches it has held back."""
        return (
            int(self._objects.request("GET", self._path)["strikes"]) if self._final is None else self._final
        )

    def _end(self) -> None:
        self._final = 0
        with contextlib.suppress(NotFound):  # a restarted API server has forgotten it
            self._final = self._objects.request("DELETE", self._path)["strikes"]


@dataclass(frozen=True)
class User:
    """An identity for the program under test. Each fault lasts for its `with` block, and strikes nobody else.

    `verbs` and `resources` are written as in RBAC rules; empty means all. `times` limits how often it strikes.
    """

    name: str
    kubeconfig: Path
    _admin: Objects

    def failing(
        self,
        code: int = 500,
        *,
        verbs: Sequence[str] = (),
        resources: Sequence[str] = (),
        times: int | None = None,
    ) -> contextlib.AbstractContextManager[Fault]:
        """Its requests get this HTTP status, and have no effect."""
        return self._with(code=code, verbs=verbs, resources=resources, times=times)

    def delayed(
        self,
        seconds: float,
        *,
        verbs: Sequence[str] = (),
        resources: Sequence[str] = (),
        times: int | None = None,
    ) -> contextlib.AbstractContextManager[Fault]:
        """Its requests wait before they are handled."""
        return self._with(delay=seconds, verbs=verbs, resources=resources, times=times)

    def stale_watches(self, *, resources: Sequence[str] = ()) -> contextlib.AbstractContextManager[Fault]:
        """Its watches stay open and deliver nothing. At the end they catch up."""
        return self._with(stale=True, resources=resources)

    @contextlib.contextmanager
    def _with(self, **fault: object) -> Iterator[Fault]:
        path = f"/debug/faults/{random_suffix(10)}"
        try:
            self._admin.request("PUT", path, {"user": self.name, **fault})
        except NotFound:
            raise LabError("this API server injects no faults; use Cluster.start(faults=True)") from None
        active = Fault(self._admin, path)
        try:
            yield active
        finally:
            active._end()
