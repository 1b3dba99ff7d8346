"""Reading, writing and waiting for objects, from synchronous test code."""

from __future__ import annotations

import asyncio
import builtins
import contextlib
import os
import queue
import shutil
import subprocess
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from kubekit.api.resource import Resource
from kubekit.apimachinery import yaml_codec
from kubekit.apimachinery.objects import Object, clone, has_condition
from kubekit.apimachinery.tasks import background
from kubekit.client.informer import Informer
from kubekit.client.rest import APPLY_PATCH, MERGE_PATCH
from kubekit.component_helpers.hollow import EXIT_AFTER, EXIT_CODE
from kubeling.lab.programs import tools
from kubeling.testing.connection import Connection
from kubeling.testing.diagnosis import describe_namespace

DEFAULT_TIMEOUT = 60


class WaitTimeout(AssertionError):
    """What was waited for did not happen. The message has what was last seen."""


class Objects:
    """The objects of one namespace, and those that have none. Failures are ApiErrors.

    A `kind` is written as for kubectl: "pods", "Deployment", "svc" or "widgets.example.com".
    """

    def __init__(self, connection: Connection, namespace: str) -> None:
        self._connection = connection
        self._client = connection.client
        self.namespace = namespace

    def within(self, namespace: str) -> Objects:
        """The same cluster, seen from another namespace. With "", `list` and `wait_all` see them all."""
        return Objects(self._connection, namespace)

    def create(self, manifest: Mapping[str, Any]) -> Object:
        resource, obj = self._placed(manifest)
        return dict(self._connection.run(self._client.create(resource, obj)))

    def apply(self, manifest: Mapping[str, Any]) -> Object:
        """Server-side apply, taking over any field that another manager owns."""
        resource, obj = self._placed(manifest)
        namespace = obj["metadata"].get("namespace", "")
        name = obj["metadata"]["name"]
        query = {"fieldManager": "kubeling-testing", "force": "true"}
        job = self._client.patch(resource, namespace, name, obj, content_type=APPLY_PATCH, query=query)
        return dict(self._connection.run(job))

    def apply_yaml(self, source: str | os.PathLike[str]) -> builtins.list[Object]:
        """Applies each document of a YAML text, or of the file that a Path names."""
        documents = yaml_codec.load_all(source if isinstance(source, str) else Path(source).read_bytes())
        return [
            self.apply(item) for d in documents for item in (d["items"] if d.get("kind") == "List" else [d])
        ]

    def get(self, kind: str, name: str) -> Object:
        return dict(
            self._connection.run(self._client.get(self._connection.resource(kind), self.namespace, name))
        )

    def list(self, kind: str, *, labels: str = "", fields: str = "") -> builtins.list[Object]:
        job = self._client.list(self._connection.resource(kind), self.namespace, labels=labels, fields=fields)
        return self._connection.run(job).items

    def patch(
        self, kind: str, name: str, patch: object, *, subresource: str = "", content_type: str = MERGE_PATCH
    ) -> Object:
        resource = self._connection.resource(kind)
        job = self._client.patch(
            resource, self.namespace, name, patch, subresource=subresource, content_type=content_type
        )
        return dict(self._connection.run(job))

    def delete(
        self, kind: str, name: str, *, grace_seconds: int | None = None, propagation: str | None = None
    ) -> bool:
        """Returns whether the object was there. Does not wait for it to go."""
        resource = self._connection.resource(kind)
        job = self._client.delete(
            resource, self.namespace, name, grace_seconds=grace_seconds, propagation=propagation
        )
        return self._connection.run(job)

    def request(self, method: str, path: str, body: object = None) -> Any:
        """Any other call that answers in JSON."""
        return self._connection.run(self._client.request(method, path, body))

    def wait(
        self,
        kind: str,
        name: str,
        until: Callable[[Object], object] | str | None = None,
        *,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> Object:
        """Watches until the object exists and `until` holds: a function of it, or a condition such as "Ready"."""
        holds = _has_condition(until) if isinstance(until, str) else until or bool
        fields = f"metadata.name={name}"
        return self.wait_all(kind, lambda found: found and holds(found[0]), fields=fields, timeout=timeout)[0]

    def wait_gone(self, kind: str, name: str, *, timeout: float = DEFAULT_TIMEOUT) -> None:
        self.wait_all(kind, lambda found: not found, fields=f"metadata.name={name}", timeout=timeout)

    def wait_all(
        self,
        kind: str,
        until: Callable[[builtins.list[Object]], object],
        *,
        labels: str = "",
        fields: str = "",
        timeout: float = DEFAULT_TIMEOUT,
    ) -> builtins.list[Object]:
        """Watches until `until` holds for the list of matching objects. A missing key or index means "not yet"."""
        resource = self._connection.resource(kind)
        deadline = time.monotonic() + timeout
        informer = Informer(self._client, resource, self.namespace, labels=labels, fields=fields)
        states: queue.SimpleQueue[builtins.list[Object]] = queue.SimpleQueue()
        watching = self._connection.run(_report_states(informer, states))
        state: builtins.list[Object] = []
        try:
            while True:
                state = states.get(timeout=max(0, deadline - time.monotonic()))
                try:
                    if until(state):
                        return state
                except LookupError:
                    pass
        except queue.Empty:
            what = " ".join(filter(None, [resource.plural, labels, fields]))
            raise WaitTimeout(
                f"waited {timeout:g} s for {what}; last seen:\n{yaml_codec.dump(state)[:8000]}"
            ) from None
        finally:
            watching.get_loop().call_soon_threadsafe(watching.cancel)

    def finish_pod(self, name: str, exit_code: int = 0) -> None:
        """Makes the containers of a pod on a hollow node exit. Its restart policy says what follows."""
        self.patch("pods", name, {"metadata": {"annotations": {EXIT_CODE: str(exit_code), EXIT_AFTER: None}}})

    def diagnosis(self) -> builtins.list[tuple[str, str]]:
        """What a failed test prints about this namespace, as titles and texts."""
        return builtins.list(describe_namespace(self))

    def logs(self, pod: str, container: str = "", *, previous: bool = False, tail: int | None = None) -> str:
        query = {"container": container, "previous": "true" * previous}
        return self._connection.run(
            self._read_log(pod, query | ({} if tail is None else {"tailLines": str(tail)}))
        )

    def wait_for_log(
        self,
        pod: str,
        until: Callable[[str], object] | str,
        container: str = "",
        *,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> str:
        """Follows a log until it contains a text, or a function of it holds. Returns the log so far."""
        holds = (lambda text: until in text) if isinstance(until, str) else until
        deadline = time.monotonic() + timeout
        seen = [""]

        def watch_log(text: str) -> object:
            seen[0] = text
            return holds(text)

        self.wait("pods", pod, lambda obj: _has_log(obj, container), timeout=timeout)
        follow = self._read_log(pod, {"container": container, "follow": "true"}, watch_log)
        with contextlib.suppress(TimeoutError):
            self._connection.run(asyncio.wait_for(follow, deadline - time.monotonic()))
        if not holds(seen[0]):
            raise WaitTimeout(
                f"the log of {pod} did not come to the expected text; it ends:\n{seen[0][-4000:]}"
            )
        return seen[0]

    def kubectl(
        self, *arguments: str, stdin: str = "", check: bool = True, timeout: float = 2 * DEFAULT_TIMEOUT
    ) -> subprocess.CompletedProcess[str]:
        """Runs the real kubectl in this namespace. With `check`, a failure is an AssertionError."""
        kubeconfig = self._connection.kubeconfig
        program = shutil.which("kubectl", path=tools.search_path()) or "kubectl"
        options = [f"--kubeconfig={kubeconfig}", f"--namespace={self.namespace}", "--cache-dir="]
        done = subprocess.run(
            [program, *options, *arguments], input=stdin, text=True, capture_output=True, timeout=timeout
        )
        if check and done.returncode:
            raise AssertionError(f"kubectl {' '.join(arguments)}: {done.stderr}")
        return done

    async def _read_log(
        self, pod: str, query: Mapping[str, str], enough: Callable[[str], object] | None = None
    ) -> str:
        path = f"/api/v1/namespaces/{self.namespace}/pods/{pod}/log"
        content = b""
        async with self._client.stream("GET", path, query=query, accept="*/*", timeout=None) as response:
            async for chunk in response.aiter_raw():
                content += chunk
                if enough and enough(content.decode(errors="replace")):
                    break
        return content.decode(errors="replace")

    def _placed(self, manifest: Mapping[str, Any]) -> tuple[Resource[Any], Object]:
        obj = clone(dict(manifest))
        if not {"apiVersion", "kind", "metadata"} <= obj.keys():
            raise ValueError("a manifest needs apiVersion, kind and metadata")
        resource = self._connection.resource(f"{obj['apiVersion']}/{obj['kind']}")
        if resource.namespaced:
            obj["metadata"].setdefault("namespace", self.namespace)
        return resource, obj


async def _report_states(
    informer: Informer[Any], states: queue.SimpleQueue[list[Object]]
) -> asyncio.Task[None]:
    """Puts the whole list on the queue once it is known, and again after each change."""

    def report(*_: object) -> None:
        if informer.synced.is_set():
            states.put([informer.objects[key] for key in sorted(informer.objects)])

    async def watch() -> None:
        async with background(informer.run()):
            await informer.synced.wait()
            report()
            await asyncio.Future()

    informer.on_change(report)
    return asyncio.create_task(watch())


def _has_condition(condition_type: str) -> Callable[[Object], bool]:
    return lambda obj: has_condition(obj, condition_type)


def _has_log(pod: Object, container: str) -> bool:
    lists = (
        ("containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses")
        if container
        else ("containerStatuses",)
    )
    statuses = [status for name in lists for status in pod["status"].get(name, ())]
    return any(container in ("", status["name"]) and status.get("containerID") for status in statuses)
