"""The API client: one method for each verb, typed by the resource that it is given."""

from __future__ import annotations

import asyncio
import contextlib
import copy
import itertools
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic, Self, cast

import httpx
import orjson

from kubekit.api.resource import Resource, T
from kubekit.apimachinery.backoff import Backoff
from kubekit.apimachinery.errors import ApiError, NotFound, StatusError, TooManyRequests, Unreachable
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.objects import AnyObject, Object
from kubekit.client.config import ClientConfig
from kubekit.client.credentials import Credential, CredentialCache, CredentialSource
from kubekit.client.http import HttpClient, Query
from kubekit.client.turns import Turns

log = get_logger(__name__)

JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"
JSON_PATCH = "application/json-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"
_OVERLOAD_RETRIES = 5
_EAGER_ATTEMPTS = 100


@dataclass
class Traffic:
    """Counts a process's requests, a watch only until it is open. It shows whether the program is at rest."""

    begun: int = 0
    in_flight: int = 0

    def __enter__(self) -> None:
        self.begun += 1
        self.in_flight += 1

    def __exit__(self, *_: object) -> None:
        self.in_flight -= 1


TRAFFIC = Traffic()


@dataclass
class ObjectList(Generic[T]):
    items: list[T]
    resource_version: str


class Client:
    """Every failure is an ApiError. Only a refusal for overload is retried here."""

    def __init__(
        self, config: ClientConfig, user_agent: str, transport: httpx.AsyncBaseTransport | None = None
    ) -> None:
        """Requests go over the network, or through `transport` if there is one."""
        self.config = config
        self.user_agent = user_agent
        # By qualified resource name: the newest resourceVersion that a write of ours produced.
        self.last_written: dict[str, int] = {}
        self.turns = Turns()
        self._transport = transport
        self._http = HttpClient(
            config.tls_context(), config.server_name, transport, config.identity_headers, config.proxy_url
        )
        self._credentials = CredentialCache(config.source) if config.source else None

    def named(self, user_agent: str, source: CredentialSource | None = None) -> Client:
        """A client on the same connections, with a name, a record of writes and perhaps a token of its own."""
        other = copy.copy(self)
        other.user_agent = user_agent
        other.last_written = {}
        other._credentials = CredentialCache(source) if source else self._credentials
        return other

    def on_own_connections(self) -> Client:
        """The same user, whose requests never wait behind ours. It must be closed too."""
        return Client(self.config, self.user_agent, self._transport)

    def anonymous(self) -> Client:
        """A client of the same server that has no credentials. It must be closed too."""
        return Client(self.config.anonymous(), self.user_agent, self._transport)

    async def credential(self) -> Credential:
        """Renewed, if that is due."""
        if not self._credentials:
            return Credential(self.config.token)
        credential = await self._credentials.current()
        if credential.certificate_pem not in (b"", self.config.certificate_pem):
            self.config = replace(
                self.config, certificate_pem=credential.certificate_pem, key_pem=credential.key_pem
            )
            await self._http.use(self.config.tls_context())
        return credential

    async def close(self) -> None:
        await self._http.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def get(self, resource: Resource[T], namespace: str, name: str) -> T:
        return cast(T, await self.request("GET", resource.path(namespace, name)))

    async def find(self, resource: Resource[T], namespace: str, name: str) -> T | None:
        try:
            return await self.get(resource, namespace, name)
        except NotFound:
            return None

    async def list(
        self,
        resource: Resource[T],
        namespace: str = "",
        *,
        labels: str = "",
        fields: str = "",
        accept: str = JSON,
    ) -> ObjectList[T]:
        query = {"labelSelector": labels, "fieldSelector": fields}
        answer = await self.request("GET", resource.path(namespace), query=query, accept=accept)
        items = answer.get("items") or []
        for item in items:
            item.setdefault("kind", resource.kind)
            item.setdefault("apiVersion", resource.api_version)
        return ObjectList(items, answer["metadata"].get("resourceVersion", ""))

    async def watch(
        self,
        resource: Resource[T],
        namespace: str = "",
        *,
        resource_version: str = "",
        labels: str = "",
        fields: str = "",
        seconds: int = 300,
        accept: str = JSON,
    ) -> AsyncGenerator[tuple[str, T]]:
        """Yields (event type, object), bookmarks included, until the server ends the stream."""
        query: Query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": resource_version,
            "labelSelector": labels,
            "fieldSelector": fields,
            "timeoutSeconds": seconds,
        }
        path = resource.path(namespace)
        # An event has one object.
        accept = accept.replace("PartialObjectMetadataList", "PartialObjectMetadata")
        # Bookmarks come every minute, so a longer silence means that the server has frozen.
        opening = self.stream("GET", path, query=query, accept=accept, timeout=min(seconds, 120) + 15)
        async with contextlib.AsyncExitStack() as stack:
            async with self.turns.to_open_a_watch:
                with TRAFFIC:
                    response = await stack.enter_async_context(opening)
            unfinished = b""
            async for chunk in response.aiter_raw():
                *lines, unfinished = (unfinished + chunk).split(b"\n")
                for line in lines:
                    event = _parse(line, path)
                    if event["type"] == "ERROR":
                        raise StatusError.from_status(event["object"])
                    yield event["type"], event["object"]

    async def create(self, resource: Resource[T], obj: T) -> T:
        path = resource.path(obj.get("metadata", {}).get("namespace", ""))
        return self._wrote(resource, await self.request("POST", path, _typed(resource, obj)))

    async def update(self, resource: Resource[T], obj: T, subresource: str = "") -> T:
        path = resource.path(obj["metadata"].get("namespace", ""), obj["metadata"]["name"], subresource)
        return self._wrote(resource, await self.request("PUT", path, _typed(resource, obj)))

    async def patch(
        self,
        resource: Resource[T],
        namespace: str,
        name: str,
        patch: object,
        *,
        subresource: str = "",
        content_type: str = MERGE_PATCH,
        query: Query | None = None,
    ) -> T:
        path = resource.path(namespace, name, subresource)
        answer = await self.request("PATCH", path, patch, content_type=content_type, query=query)
        return self._wrote(resource, answer)

    async def apply(self, resource: Resource[T], obj: T, manager: str) -> T:
        """Server-side apply: makes the object, or sets the fields that `obj` has, whoever set them before."""
        metadata = obj["metadata"]
        return await self.patch(
            resource,
            metadata.get("namespace", ""),
            metadata["name"],
            _typed(resource, obj),
            content_type=APPLY_PATCH,
            query={"fieldManager": manager, "force": "true"},
        )

    async def delete(
        self,
        resource: Resource[Any],
        namespace: str,
        name: str,
        *,
        uid: str | None = None,
        resource_version: str | None = None,
        grace_seconds: int | None = None,
        propagation: str | None = None,
    ) -> bool:
        """Returns whether the object was there. With `uid`, a namesake is a Conflict; with
        `resource_version`, any change is.
        """
        preconditions = {"uid": uid, "resourceVersion": resource_version}
        options = {
            "preconditions": {key: value for key, value in preconditions.items() if value} or None,
            "gracePeriodSeconds": grace_seconds,
            "propagationPolicy": propagation,
        }
        try:
            self._wrote(resource, await self.request("DELETE", resource.path(namespace, name), options))
        except NotFound:
            return False
        return True

    async def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Query | None = None,
        content_type: str = JSON,
        accept: str = JSON,
    ) -> Any:
        """JSON in and JSON out, for the paths that have no method of their own."""
        retries = 0
        while True:
            try:
                opening = self.stream(
                    method, path, body, query=query, content_type=content_type, accept=accept
                )
                with TRAFFIC:
                    async with self.turns.to_request(path), opening as response:
                        return _parse(await response.aread(), path)
            except TooManyRequests as refusal:
                delay = refusal.details.get("retryAfterSeconds")
                retries += 1
                if not delay or refusal.details.get("causes") or retries > _OVERLOAD_RETRIES:
                    raise
                await asyncio.sleep(min(delay, 10))

    @contextlib.asynccontextmanager
    async def stream(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Query | None = None,
        content_type: str = JSON,
        accept: str = JSON,
        timeout: float | None = 30,
    ) -> AsyncIterator[httpx.Response]:
        """A successful response whose body is still to be read."""
        headers = {"user-agent": self.user_agent, "accept": accept}
        credential = await self.credential()
        if credential.token:
            headers["authorization"] = f"Bearer {credential.token}"
        content = None
        if body is not None:
            headers["content-type"] = content_type
            content = orjson.dumps(body)
        url = self.config.server + path
        async with self._http.stream(
            method, url, query=query, headers=headers, body=content, timeout=timeout
        ) as response:
            if response.status_code == 401 and self._credentials:
                self._credentials.forget(credential)
            if response.status_code >= 300:
                raise failure_of(response.status_code, await response.aread(), response.headers)
            yield response

    async def wait_until_serving(self) -> None:
        """A server that starts beside us is about to answer, so the first seconds have no backoff."""
        backoff = Backoff(0.1, 2, jitter=0.2)
        for attempt in itertools.count():
            try:
                await self.request("GET", "/version")
            except ApiError as error:
                loud = attempt == 0 or backoff.failures % 10 == 9
                log.v(0 if loud else 4).info("Waiting for the API server", err=str(error))
                await asyncio.sleep(0.05 if attempt < _EAGER_ATTEMPTS else backoff.next_delay())
            else:
                return

    def _wrote(self, resource: Resource[T], answer: Object) -> T:
        version = answer.get("metadata", {}).get("resourceVersion", "")
        if version.isdigit() and int(version) > self.last_written.get(resource.qualified_name, 0):
            self.last_written[resource.qualified_name] = int(version)
        return cast(T, answer)


def failure_of(code: int, body: bytes, headers: Mapping[str, str]) -> StatusError:
    """The error that a failed response stands for, whether or not its body is a Status."""
    with contextlib.suppress(orjson.JSONDecodeError):
        status = orjson.loads(body)
        if isinstance(status, dict) and status.get("kind") == "Status":
            return StatusError.from_status({"code": code} | status)
    delay = headers.get("retry-after", "")
    details = {"retryAfterSeconds": int(delay)} if delay.isdigit() else {}
    message = body[:1024].decode(errors="replace").strip() or f"HTTP {code}"
    return StatusError.from_status({"code": code, "message": message, "details": details})


def _typed(resource: Resource[Any], obj: AnyObject) -> Object:
    return {"apiVersion": resource.api_version, "kind": resource.kind, **obj}


def _parse(body: bytes, path: str) -> Any:
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError:
        raise Unreachable(f"{path}: the answer is not JSON: {body[:100]!r}") from None
