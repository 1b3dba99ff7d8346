"""Bugs that can be put into the real code, to show that the simulator finds them. No file is changed."""

import inspect
import pkgutil
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType
from typing import NamedTuple


class Plant(NamedTuple):
    function: str
    right: str
    wrong: str


PLANTS = {
    # The kubelet ends a pod's deletion by name alone, and so can remove its successor.
    "dropped-precondition": Plant(
        "kubeling.kubelet.status_manager:StatusManager._sync",
        "uid=own_uid, grace_seconds=0",
        "grace_seconds=0",
    ),
    # An API server answers a read from its cache without asking whether that is current.
    "trusted-cache": Plant("kubekit.apiserver.storage.cache:Cache.read", "await self.catch_up()", "pass"),
    # A watch that resumes misses the first event.
    "off-by-one": Plant(
        "kubekit.apiserver.storage.collection:Collection.watch", "list(missed)[::-1]", "list(missed)[-2::-1]"
    ),
    # A Service's addresses are given back when its write got no answer, though that may have worked.
    "error-taken-for-failure": Plant(
        "kubeling.controlplane.kinds.services.addresses:ServiceAddresses.claims",
        "error.code <= 500",
        "error.code <= 599",
    ),
    # A Job counts a finished pod before its finalizer is gone, and then again.
    "counted-twice": Plant(
        "kubeling.controller.workloads.job.tally:Tally.__init__",
        "len(noted) - len(self._uncounted[outcome])",
        "len(noted)",
    ),
    # The garbage collector takes an owner that it has not heard of yet for one that is gone.
    "trusted-graph": Plant(
        "kubeling.controller.housekeeping.garbage.collector:GarbageCollector._look_up",
        "if uid in self._graph.deleted:",
        "if uid not in self._graph.items:",
    ),
    # A work queue drops a key whose sync has failed.
    "forgotten-retry": Plant(
        "kubekit.client.workqueue:WorkQueue._work", "self._retry(key, error)", "del error"
    ),
}


def plant(name: str) -> None:
    function, code = planted_code(name)
    function.__code__ = code


def planted_code(name: str) -> tuple[FunctionType, CodeType]:
    """The function, and its code as it is when its file is compiled with the bug."""
    path, right, wrong = PLANTS[name]
    function = inspect.unwrap(pkgutil.resolve_name(path))
    file = function.__code__.co_filename
    source = Path(file).read_text()
    if source.count(right) != 1 or right not in inspect.getsource(function):
        raise ValueError(f"{path} no longer has the text {right!r}")
    module = compile(source.replace(right, wrong), file, "exec")
    return function, next(code for code in _all_in(module) if code.co_qualname == function.__qualname__)


def _all_in(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _all_in(constant)
