"""An identity for the program under test: what it asked of the API server, and faults that strike it alone."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from kubekit.apimachinery.errors import NotFound
from kubekit.apimachinery.objects import Object, random_suffix
from kubeling.lab.errors import LabError
from kubeling.testing.calls import Call, Permission, call_of, needed_rules
from kubeling.testing.debug_api import DebugApi

WRITE_VERBS = ("create", "update", "patch", "delete", "deletecollection")
_VERBS = ("get", "list", "watch", *WRITE_VERBS)
_CALLS_SHOWN = 12


class Fault:
    def __init__(self, debug: DebugApi, name: str) -> None:
        self._debug = debug
        self._name = name
        self._final: int | None = None

    @property
    def strikes(self) -> int:
        """How many requests it has struck, or how many events it has held back or dropped."""
        return self._debug.strikes_of(self._name) if self._final is None else self._final

    def _end(self) -> bool:
        """Returns whether the API server still knew of it."""
        strikes = self._debug.end_fault(self._name)
        self._final = strikes or 0
        return strikes is not None


class FaultNeverStruck(AssertionError):
    """A block ended before its fault had struck anything, so the test has shown nothing about it."""


class User:
    """Each fault lasts for its `with` block, and strikes nobody else.

    `verbs` are RBAC's. `resources` are written as for kubectl, perhaps with a subresource: "deploy/status". Empty
    means all. `times` limits how often it strikes. A block that it never strikes fails, unless it is `optional`.
    """

    def __init__(self, name: str, kubeconfig: Path, debug: DebugApi) -> None:
        self.name = name
        self.kubeconfig = kubeconfig
        self._debug = debug
        # An earlier user may have had the same name, and the journal then begins with its calls.
        self._journal = {} if debug.refusal else debug.begin_journal(name)

    def failing(
        self,
        code: int = 500,
        *,
        verbs: Sequence[str] = (),
        resources: Sequence[str] = (),
        times: int | None = None,
        optional: bool = False,
    ) -> contextlib.AbstractContextManager[Fault]:
        """Its requests get this HTTP status, and have no effect."""
        return self._with("failing", {"code": code, "times": times}, verbs, resources, optional)

    def delayed(
        self,
        seconds: float,
        *,
        verbs: Sequence[str] = (),
        resources: Sequence[str] = (),
        times: int | None = None,
        optional: bool = False,
    ) -> contextlib.AbstractContextManager[Fault]:
        """Its requests wait before they are handled."""
        return self._with("delayed", {"delay": seconds, "times": times}, verbs, resources, optional)

    def losing_answers(
        self,
        *,
        verbs: Sequence[str] = (),
        resources: Sequence[str] = (),
        times: int | None = None,
        optional: bool = False,
    ) -> contextlib.AbstractContextManager[Fault]:
        """Its writes happen, and then its connection is cut. Reads are struck only if `verbs` names them."""
        effect = {"lose_answer": True, "times": times}
        return self._with("losing_answers", effect, verbs or WRITE_VERBS, resources, optional)

    def stale_watches(
        self, *, resources: Sequence[str] = (), optional: bool = False
    ) -> contextlib.AbstractContextManager[Fault]:
        """Its watches stay open and deliver nothing. At the end they catch up."""
        return self._with("stale_watches", {"stale": True}, (), resources, optional)

    def missing_events(
        self, *, resources: Sequence[str] = (), optional: bool = False
    ) -> contextlib.AbstractContextManager[Fault]:
        """Its watches skip the changes. At the end they expire, so that it lists again and never sees those."""
        return self._with("missing_events", {"miss_events": True}, (), resources, optional)

    def calls(self) -> list[Call]:
        """Every request that it has made, in the order of their answers, refused ones too."""
        return [call_of(entry) for entry in self._entries()]

    def needed_rules(self) -> list[Object]:
        """The least RBAC rules that allow its calls, without what every user may do anyway."""
        return needed_rules(self._entries(), self._is_everyones)

    def _entries(self) -> list[Object]:
        with contextlib.suppress(NotFound):
            journal = self._debug.read_journal(self.name, calls=self._journal.get("calls", 0))
            if journal["since"] == self._journal["since"]:
                return list(journal["calls"])
        raise LabError(
            f"the record of {self.name} is lost: the API server has restarted, or has dropped it to stay within"
            " 200,000 calls"
        )

    def _is_everyones(self, permission: Permission) -> bool:
        """Asks the API server about a user who has been given nothing."""
        spec: Object = {"user": f"anyone-{random_suffix(8)}", "groups": ["system:authenticated"]}
        if permission.path:
            spec["nonResourceAttributes"] = {"verb": permission.verb, "path": permission.path}
        else:
            resource, _, subresource = permission.resource.partition("/")
            about = {"group": permission.group, "resource": resource, "subresource": subresource}
            spec["resourceAttributes"] = {"verb": permission.verb, **about}
        connection = self._debug.connection
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        review = connection.run(connection.client.request("POST", path, {"spec": spec}))
        return bool(review["status"]["allowed"])

    @contextlib.contextmanager
    def _with(
        self, method: str, effect: Object, verbs: Sequence[str], resources: Sequence[str], optional: bool
    ) -> Iterator[Fault]:
        verbs = _chosen(verbs)
        if unknown := [verb for verb in verbs if verb not in _VERBS]:
            raise ValueError(f"there is no verb {unknown[0]!r}; choose from {', '.join(_VERBS)}")
        resources = [self._debug.connection.qualified_name(name) for name in _chosen(resources)]
        name = self._debug.begin_fault({"user": self.name, "verbs": verbs, "resources": resources, **effect})
        fault = Fault(self._debug, name)
        try:
            yield fault
        finally:
            was_known = fault._end()
        if not fault.strikes and not optional:
            aim = f"{method}(verbs={verbs}, resources={resources})"
            why = self._describe_calls() if was_known else "The API server restarted, which ends every fault."
            raise FaultNeverStruck(f"{aim} never struck {self.name}; pass optional=True to allow that. {why}")

    def _describe_calls(self) -> str:
        with contextlib.suppress(LabError):
            distinct = list(dict.fromkeys(str(call) for call in self.calls() if call.resource))
            if distinct:
                return "Its calls so far: " + ", ".join(distinct[-_CALLS_SHOWN:])
        return f"No call of it is on record: does the program use {self.kubeconfig}?"


def _chosen(names: Sequence[str]) -> list[str]:
    """A lone name needs no list, and "*" means all, as in RBAC."""
    listed = [names] if isinstance(names, str) else list(names)
    return [] if "*" in listed else listed
