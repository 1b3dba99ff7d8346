"""Reading, writing and waiting for objects, from a test."""

from __future__ import annotations

import builtins
import json
import math
import operator
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from kubekit.api.resource import Resource
from kubekit.api.resources import NAMESPACES, PODS
from kubekit.apimachinery.objects import Object, clone, controller_reference
from kubekit.apimachinery.selectors import parse_label_selector
from kubekit.client.informer import Informer
from kubekit.client.rest import APPLY_PATCH, MERGE_PATCH
from kubekit.component_helpers.hollow import (
    EXIT_AFTER,
    EXIT_CODE,
    FAILING_PROBE,
    POD_SCRIPT,
    POD_SCRIPTS_NAMESPACE,
    PodScript,
)
from kubeling.lab.programs import tools
from kubeling.testing.connection import Connection
from kubeling.testing.diagnosis import describe_namespace
from kubeling.testing.manifests import read_manifests
from kubeling.testing.waiting import (
    Wait,
    condition_test,
    describe_last_seen,
    follow_log,
    follow_objects,
    has_log,
)

DEFAULT_TIMEOUT = 60


_DEFINITIONS = "customresourcedefinitions.apiextensions.k8s.io"
# Other objects need these to be there, so `apply_yaml` takes them first.
_FOUNDATIONS = ("Namespace", "CustomResourceDefinition")
_PROBES = ("", "startup", "liveness", "readiness")

Until = Callable[[Object], object] | str | None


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

    def create(self, manifest: Mapping[str, Any], *, strict: bool = True) -> Object:
        """An unknown field is refused. Without `strict` it is dropped."""
        resource, obj = self._placed(manifest)
        path = resource.path(obj["metadata"].get("namespace", ""))
        return dict(self._connection.run(self._client.request("POST", path, obj, query=_validation(strict))))

    def apply(self, manifest: Mapping[str, Any], *, strict: bool = True) -> Object:
        """Server-side apply, taking over any field that another manager owns."""
        resource, obj = self._placed(manifest)
        namespace = obj["metadata"].get("namespace", "")
        name = obj["metadata"]["name"]
        query = {"fieldManager": "kubeling-testing", "force": "true", **_validation(strict)}
        job = self._client.patch(resource, namespace, name, obj, content_type=APPLY_PATCH, query=query)
        return dict(self._connection.run(job))

    def apply_yaml(self, source: str | os.PathLike[str]) -> builtins.list[Object]:
        """Applies each object of a YAML text, a file or a folder, and returns them in their order.

        Namespaces and definitions go first, and each definition is waited for.
        """
        manifests = read_manifests(source)
        applied: dict[int, Object] = {}
        for index, manifest in enumerate(manifests):
            if manifest["kind"] in _FOUNDATIONS:
                applied[index] = self.apply(manifest)
        for obj in applied.values():
            if obj["kind"] == "CustomResourceDefinition":
                self._wait_until_served(obj["metadata"]["name"])
        for index, manifest in enumerate(manifests):
            if index not in applied:
                applied[index] = self.apply(manifest)
        return [applied[index] for index in range(len(manifests))]

    def get(self, kind: str, name: str) -> Object:
        return dict(
            self._connection.run(self._client.get(self._connection.resource(kind), self.namespace, name))
        )

    def list(self, kind: str, *, labels: str = "", fields: str = "") -> builtins.list[Object]:
        job = self._client.list(self._connection.resource(kind), self.namespace, labels=labels, fields=fields)
        return self._connection.run(job).items

    def patch(
        self,
        kind: str,
        name: str,
        patch: object,
        *,
        subresource: str = "",
        content_type: str = MERGE_PATCH,
        strict: bool = True,
    ) -> Object:
        resource = self._connection.resource(kind)
        job = self._client.patch(
            resource,
            self.namespace,
            name,
            patch,
            subresource=subresource,
            content_type=content_type,
            query=_validation(strict),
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

    def wait(self, kind: str, name: str, until: Until = None, *, timeout: float = DEFAULT_TIMEOUT) -> Object:
        """Watches until the object exists and `until` holds: a function of it, or a condition such as "Ready"."""
        return self.wait_all(kind, _one_for_which(until), fields=_named(name), timeout=timeout)[0]

    def wait_gone(self, kind: str, name: str, *, timeout: float = DEFAULT_TIMEOUT) -> None:
        self.wait_all(kind, operator.not_, fields=_named(name), timeout=timeout)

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
        return self._objects_wait(kind, until, labels, fields, timeout).run(timeout)

    def wait_for_log(
        self,
        pod: str,
        until: Callable[[str], object] | str,
        container: str = "",
        *,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> str:
        """Follows a log until it contains a text, or a function of it holds. Returns the log so far."""
        deadline = time.monotonic() + timeout
        self.wait("pods", pod, partial(has_log, container=container), timeout=timeout)
        return self._log_wait(pod, until, container).run(deadline - time.monotonic())

    # The same four, for a test whose event loop must go on meanwhile, as when the operator runs in it.

    async def wait_async(
        self,
        kind: str,
        name: str,
        until: Until = None,
        *,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> Object:
        found = await self.wait_all_async(kind, _one_for_which(until), fields=_named(name), timeout=timeout)
        return found[0]

    async def wait_gone_async(self, kind: str, name: str, *, timeout: float = DEFAULT_TIMEOUT) -> None:
        await self.wait_all_async(kind, operator.not_, fields=_named(name), timeout=timeout)

    async def wait_all_async(
        self,
        kind: str,
        until: Callable[[builtins.list[Object]], object],
        *,
        labels: str = "",
        fields: str = "",
        timeout: float = DEFAULT_TIMEOUT,
    ) -> builtins.list[Object]:
        return await self._objects_wait(kind, until, labels, fields, timeout).run_async(timeout)

    async def wait_for_log_async(
        self,
        pod: str,
        until: Callable[[str], object] | str,
        container: str = "",
        *,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> str:
        deadline = time.monotonic() + timeout
        await self.wait_async("pods", pod, partial(has_log, container=container), timeout=timeout)
        return await self._log_wait(pod, until, container).run_async(deadline - time.monotonic())

    def finish_pod(self, name: str, exit_code: int = 0) -> None:
        """Makes the containers of a pod on a hollow node exit. Its restart policy says what follows."""
        self.patch("pods", name, {"metadata": {"annotations": {EXIT_CODE: str(exit_code), EXIT_AFTER: None}}})

    def script_pods(
        self,
        *,
        labels: str = "",
        image: str = "",
        exit_code: int | None = None,
        exit_after: float | None = None,
        failing_probe: str = "",
    ) -> None:
        """Says what this namespace's containers do on hollow nodes, from now on. The newest script counts.

        `labels` is a selector. `image` may have `*`, and may leave out the registry and the tag.
        With nothing to do, the containers run until they are stopped.
        """
        parse_label_selector(labels)  # to refuse a wrong one now
        if failing_probe not in _PROBES:
            raise ValueError(f"failing_probe must be startup, liveness or readiness, not {failing_probe!r}")
        if exit_code not in (None, *range(256)) or not 0 <= (exit_after or 0) < math.inf:
            raise ValueError("exit_code must be from 0 to 255, and exit_after must be a number of seconds")
        annotations = {FAILING_PROBE: failing_probe} if failing_probe else {}
        if exit_code is not None:
            annotations[EXIT_CODE] = str(int(exit_code))
        if exit_after is not None:
            annotations[EXIT_AFTER] = f"{exit_after:f}s"
        script = PodScript(namespace=self.namespace, labels=labels, image=image, annotations=annotations)
        metadata = {
            "generateName": "pod-script-",
            "namespace": POD_SCRIPTS_NAMESPACE,
            "labels": {POD_SCRIPT: "true"},
        }
        owners = []
        if self.namespace:  # so that it goes when the namespace does
            owners.append(controller_reference(NAMESPACES, self.get("namespaces", self.namespace)))
        data = {"script": json.dumps(script)}
        self.create(
            {
                "apiVersion": "v1",
                "kind": "ConfigMap",
                "metadata": {**metadata, "ownerReferences": owners},
                "data": data,
            }
        )

    def diagnosis(self) -> builtins.list[tuple[str, str]]:
        """What a failed test prints about this namespace, as titles and texts."""
        return builtins.list(describe_namespace(self))

    def logs(self, pod: str, container: str = "", *, previous: bool = False, tail: int | None = None) -> str:
        query = {"container": container, "previous": "true" * previous}
        if tail is not None:
            query["tailLines"] = str(tail)

        async def read() -> bytes:
            async with self._client.stream("GET", self._log_path(pod), query=query, accept="*/*") as response:
                return await response.aread()

        return self._connection.run(read()).decode(errors="replace")

    def kubectl(
        self, *arguments: str, stdin: str = "", check: bool = True, timeout: float = 2 * DEFAULT_TIMEOUT
    ) -> subprocess.CompletedProcess[str]:
        """Runs the real kubectl in this namespace. With `check`, a failure is an AssertionError."""
        return self._run_tool("kubectl", ["--cache-dir="], arguments, stdin, check, timeout)

    def helm(
        self, *arguments: str, stdin: str = "", check: bool = True, timeout: float = 6 * DEFAULT_TIMEOUT
    ) -> subprocess.CompletedProcess[str]:
        """Runs the real helm in this namespace. With `check`, a failure is an AssertionError."""
        return self._run_tool("helm", [], arguments, stdin, check, timeout)

    def _run_tool(
        self,
        name: str,
        options: Sequence[str],
        arguments: Sequence[str],
        stdin: str,
        check: bool,
        timeout: float,
    ) -> subprocess.CompletedProcess[str]:
        program = shutil.which(name, path=tools.search_path())
        if program is None:
            raise FileNotFoundError(f"{name} is not installed, or is not on the PATH")
        where = [f"--kubeconfig={self._connection.kubeconfig}", f"--namespace={self.namespace}"]
        # These would send helm to another cluster than the kubeconfig's.
        environment = {key: value for key, value in os.environ.items() if not key.startswith("HELM_KUBE")}
        done = subprocess.run(
            [program, *where, *options, *arguments],
            input=stdin,
            text=True,
            capture_output=True,
            timeout=timeout,
            env=environment,
        )
        if check and done.returncode:
            raise AssertionError(f"{name} {' '.join(map(str, arguments))}: {done.stderr}")
        return done

    def _objects_wait(
        self,
        kind: str,
        until: Callable[[builtins.list[Object]], object],
        labels: str,
        fields: str,
        timeout: float,
    ) -> Wait[builtins.list[Object]]:
        resource = self._connection.resource(kind)
        informer = Informer(self._client, resource, self.namespace, labels=labels, fields=fields)
        what = " ".join(filter(None, [resource.plural, labels, fields]))
        complain = partial(describe_last_seen, what, timeout)
        return Wait(self._connection, partial(follow_objects, informer), until, complain, [])

    def _log_wait(self, pod: str, until: Callable[[str], object] | str, container: str) -> Wait[str]:
        def holds(text: str) -> object:
            return until in text if isinstance(until, str) else until(text)

        def complain(text: str) -> str:
            return f"the log of {pod} did not come to the expected text; it ends:\n{text[-4000:]}"

        follow = partial(
            follow_log, self._client, self._log_path(pod), {"container": container, "follow": "true"}
        )
        return Wait(self._connection, follow, holds, complain, "")

    def _log_path(self, pod: str) -> str:
        return PODS.path(self.namespace, pod, "log")

    def _wait_until_served(self, name: str) -> None:
        """A definition whose names clash with another's never will be, so that is not waited out."""
        is_established = condition_test("Established")
        clashes = condition_test("NamesAccepted=False")
        definition = self.wait(_DEFINITIONS, name, lambda each: is_established(each) or clashes(each))
        if not is_established(definition):
            reasons = "; ".join(condition["message"] for condition in definition["status"]["conditions"])
            raise AssertionError(f"the definition {name} is not served: {reasons}")
        self._connection.forget_resources()

    def _placed(self, manifest: Mapping[str, Any]) -> tuple[Resource[Any], Object]:
        obj = clone(dict(manifest))
        if not {"apiVersion", "kind", "metadata"} <= obj.keys():
            raise ValueError("a manifest needs apiVersion, kind and metadata")
        resource = self._connection.resource(f"{obj['apiVersion']}/{obj['kind']}")
        if resource.namespaced:
            obj["metadata"].setdefault("namespace", self.namespace)
        return resource, obj


def _validation(strict: bool) -> dict[str, str]:
    return {"fieldValidation": "Strict" if strict else "Ignore"}


def _named(name: str) -> str:
    return f"metadata.name={name}"


def _one_for_which(until: Until) -> Callable[[list[Object]], object]:
    holds = condition_test(until) if isinstance(until, str) else until or bool
    return lambda found: found and holds(found[0])
