"""The API objects that pods refer to: ConfigMaps, Secrets, Services, claims and tokens.

A node may read only the ConfigMaps and Secrets of its own pods, so each is watched by name, for
as long as some pod uses it.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from kubekit.api.core_v1 import Pod, Service, ServiceAccountTokenProjection
from kubekit.api.resource import Resource, T
from kubekit.api.resources import SERVICE_ACCOUNTS, SERVICES
from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import ApiError, Unreachable
from kubekit.apimachinery.times import parse_time
from kubekit.client.informer import Informer
from kubekit.client.rest import Client

_SYNC_SECONDS = 2
_LONGEST_TOKEN_USE = 24 * 3600


@dataclass
class _Watch:
    informer: Informer[Any]
    task: asyncio.Task[None]
    users: set[str] = field(default_factory=set)


@dataclass
class _Token:
    value: str
    refresh_at: float


def services_informer(client: Client) -> Informer[Service]:
    """Those that have an address, which containers get in their environment."""
    return Informer(client, SERVICES, fields="spec.clusterIP!=None")


class ApiObjects:
    """Each method raises ApiError when it cannot know the answer."""

    def __init__(
        self,
        client: Client | None,
        tasks: asyncio.TaskGroup,
        changed: Callable[[str], None],
        services: Informer[Service] | None = None,
    ) -> None:
        """Without `services`, it watches them itself."""
        self._maybe_client = client
        self._tasks = tasks
        self._changed = changed
        self._watches: dict[tuple[Resource[Any], str, str], _Watch] = {}
        self._tokens: dict[str, dict[tuple[str, int], _Token]] = {}
        self._services = services
        if client and not services:
            self._services = services_informer(client)
            tasks.create_task(self._services.run())

    @property
    def client(self) -> Client:
        if self._maybe_client is None:
            raise Unreachable("this kubelet runs without an API server")
        return self._maybe_client

    async def watched(self, pod: Pod, resource: Resource[T], name: str) -> T | None:
        """From now on the pod is synced whenever that object changes."""
        namespace = pod["metadata"]["namespace"]
        key = resource, namespace, name
        watch = self._watches.get(key) or self._start_watch(*key)
        watch.users.add(pod["metadata"]["uid"])
        await _synced(watch.informer, f"{resource.kind} {name}")
        found: T | None = watch.informer.get(namespace, name)
        return found

    async def services(self, *, required: bool) -> list[Service]:
        if self._services and required:
            await _synced(self._services, "the Services")
        return self._services.all() if self._services else []

    async def token(self, pod: Pod, wanted: ServiceAccountTokenProjection) -> str:
        """Renewed after four fifths of its life. The old one serves while that fails."""
        audience = wanted.get("audience", "")
        seconds = wanted.get("expirationSeconds", 3600)
        meta = pod["metadata"]
        now = clock.now()
        tokens = self._tokens.setdefault(meta["uid"], {})
        token = tokens.get((audience, seconds))
        if token is None or now >= token.refresh_at:
            bound = {"apiVersion": "v1", "kind": "Pod", "name": meta["name"], "uid": meta["uid"]}
            spec = {
                "audiences": [audience] if audience else [],
                "expirationSeconds": seconds,
                "boundObjectRef": bound,
            }
            path = SERVICE_ACCOUNTS.path(
                meta["namespace"], pod["spec"].get("serviceAccountName", "default"), "token"
            )
            try:
                status = (await self.client.request("POST", path, {"spec": spec}))["status"]
                use = min(0.8 * (parse_time(status["expirationTimestamp"]) - now), _LONGEST_TOKEN_USE)
                token = tokens[audience, seconds] = _Token(status["token"], now + use)
            except ApiError:
                if token is None:
                    raise
        return token.value

    def release(self, pod_uid: str) -> None:
        self._tokens.pop(pod_uid, None)
        for key, watch in list(self._watches.items()):
            watch.users.discard(pod_uid)
            if not watch.users:
                self._watches.pop(key).task.cancel()

    def _start_watch(self, resource: Resource[Any], namespace: str, name: str) -> _Watch:
        informer = Informer(self.client, resource, namespace, fields=f"metadata.name={name}")
        watch = self._watches[resource, namespace, name] = _Watch(
            informer, self._tasks.create_task(informer.run())
        )

        def tell_users(*_: object) -> None:
            for uid in sorted(watch.users) if informer.synced.is_set() else ():
                self._changed(uid)

        informer.on_change(tell_users)
        return watch


async def _synced(informer: Informer[Any], what: str) -> None:
    if not informer.synced.is_set():
        try:
            async with asyncio.timeout(_SYNC_SECONDS):
                await informer.synced.wait()
        except TimeoutError:
            raise Unreachable(f"could not read {what} from the API server yet") from None
