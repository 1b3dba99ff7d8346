"""What a test works with: the harness's objects of one namespace, and some more ways to act and to look."""

import asyncio
import contextlib
import json
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar
from urllib.parse import urlencode

import httpx
from websockets.asyncio.client import connect

from conformance_tests import manifests
from kubekit.apimachinery.errors import Conflict, StatusError
from kubekit.apimachinery.objects import Object, has_condition
from kubeling.testing import Objects

T = TypeVar("T")
# Upstream's kubelet brings a volume up to date about once a minute.
PATIENCE = 180


def eventually(probe: Callable[[], T], timeout: float = PATIENCE) -> T:
    """For what no watch reports. Returns the probe's first true result."""
    deadline = time.monotonic() + timeout
    while not (result := probe()):
        assert time.monotonic() < deadline, f"not within {timeout} s; last: {result!r}"
        time.sleep(0.5)
    return result


def refusal(action: Callable[..., object], *arguments: object, **options: object) -> StatusError | None:
    try:
        action(*arguments, **options)
    except StatusError as error:
        return error
    return None


def in_phase(phase: str) -> Callable[[Object], bool]:
    return lambda obj: obj["status"]["phase"] == phase


def status_of(pod: Object, name: str = "main") -> Object:
    lists = ("initContainerStatuses", "containerStatuses", "ephemeralContainerStatuses")
    return {each["name"]: each for key in lists for each in pod["status"].get(key, ())}[name]


def names_of(objects: Sequence[Object]) -> list[str]:
    return sorted(obj["metadata"]["name"] for obj in objects)


def uids_of(objects: Sequence[Object]) -> set[str]:
    return {obj["metadata"]["uid"] for obj in objects}


def is_live(pod: Object) -> bool:
    return has_condition(pod, "Ready") and "deletionTimestamp" not in pod["metadata"]


class Space(Objects):
    def __init__(self, objects: Objects, http: httpx.Client, undo: contextlib.ExitStack) -> None:
        super().__init__(objects._connection, objects.namespace)
        self.http = http
        self.undo = undo
        # An API group that no other test uses.
        self.group = f"{self.namespace}.example.com"

    def wait_all(self, kind: str, until: Callable[[list[Object]], object], **options: Any) -> list[Object]:
        return super().wait_all(kind, until, **options | {"timeout": PATIENCE})

    def path(self, kind: str, name: str = "", subresource: str = "") -> str:
        return self._connection.resource(kind).path(self.namespace, name, subresource)

    def own(self, manifest: Object) -> Object:
        """Creates an object that does not go with the namespace. It is deleted after the test."""
        made = self.create(manifest)
        self.undo.callback(
            self.http.delete, self.path(f"{made['apiVersion']}/{made['kind']}", made["metadata"]["name"])
        )
        return made

    def define(self, *versions: Object, group: str = "", **fields: Any) -> str:
        """Creates a custom kind, and returns its name once it is served."""
        name = self.own(manifests.definition(group or self.group, *versions, **fields))["metadata"]["name"]
        self.wait("customresourcedefinitions", name, "Established")
        eventually(lambda: not refusal(self.list, name))
        return str(name)

    def replace(
        self, kind: str, name: str, change: Callable[[Object], object], subresource: str = ""
    ) -> Object:
        """Reads, changes and PUTs. A conflict with a controller's write is part of the protocol."""
        path = self.path(kind, name, subresource)
        while True:
            obj = self.request("GET", self.path(kind, name) if subresource == "finalize" else path)
            change(obj)
            with contextlib.suppress(Conflict):
                return dict(self.request("PUT", path, obj))

    def try_out(self, manifest: Object) -> httpx.Response:
        """A creation as a dry run."""
        path = self.path(f"{manifest['apiVersion']}/{manifest['kind']}")
        return self.http.post(path, json=manifest, params={"dryRun": "All"})

    def version_now(self, kind: str) -> str:
        return str(self.http.get(self.path(kind), params={"limit": 1}).json()["metadata"]["resourceVersion"])

    def events_after(self, kind: str, version: str, **query: str) -> Iterator[tuple[str, Object]]:
        query |= {"watch": "true", "resourceVersion": version, "timeoutSeconds": "60"}
        with self.http.stream("GET", self.path(kind), params=query) as answer:
            for line in answer.raise_for_status().iter_lines():
                event = json.loads(line)
                yield event["type"], event["object"]

    def start(self, name: str, *arguments: Any, **fields: Any) -> Object:
        """Takes the arguments of `manifests.pod`, and returns the pod once it is ready."""
        self.create(manifests.pod(name, *arguments, **fields))
        return self.wait("pods", name, "Ready")

    def finish(self, name: str, *arguments: Any, **fields: Any) -> Object:
        """The same, for a pod that runs once. Returns it when it has ended."""
        self.create(manifests.pod(name, *arguments, restartPolicy="Never", **fields))
        return self.wait("pods", name, lambda pod: pod["status"]["phase"] in ("Succeeded", "Failed"))

    def output(self, script: str, *arguments: Any, **fields: Any) -> list[str]:
        """The words that a script prints, in a pod named `once`. It must succeed."""
        phase = self.finish("once", f"set -e; {script}", *arguments, **fields)["status"]["phase"]
        assert phase == "Succeeded", self.logs("once", "main")
        return self.logs("once", "main").split()

    def live_pods(self, count: int, app: str = "web") -> list[Object]:
        """Waits until there are just so many, and all are ready."""
        return self.wait_all(
            "pods", lambda pods: len(pods) == count and all(map(is_live, pods)), labels=f"app={app}"
        )

    def shell(self, pod: str, script: str, container: str = "main") -> str:
        """What a script prints in a running container, whether or not it succeeds."""
        query = urlencode(
            {"container": container, "stdout": 1, "stderr": 1, "command": ["sh", "-c", script]}, doseq=True
        )
        messages = self.websocket(f"{self.path('pods', pod, 'exec')}?{query}", "v4.channel.k8s.io")
        return b"".join(message[1:] for message in messages if message[0] == 1).decode().strip()

    def websocket(self, path: str, protocol: str) -> list[bytes]:
        """All that the server sends, until it closes."""
        config = self._client.config
        headers = {"Authorization": f"Bearer {config.token}"} if config.token else {}
        url = config.server.replace("https", "wss", 1) + path
        options = {
            "subprotocols": [protocol],
            "additional_headers": headers,
            "proxy": None,
            "open_timeout": 60,
        }

        # The library's blocking client uses one TLS socket from two threads, which is not safe.
        async def receive() -> list[bytes]:
            async with connect(url, ssl=config.tls_context(), **options) as socket:
                return [message async for message in socket if isinstance(message, bytes)]

        return asyncio.run(receive())

    def workers(self) -> list[Object]:
        """The nodes that take pods."""
        return [
            node
            for node in self.list("nodes")
            if has_condition(node, "Ready") and not node["spec"].get("taints")
        ]
