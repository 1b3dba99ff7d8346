"""Calls from the API server to servers that extend it: webhooks and aggregated APIs, by URL or by Service."""

import asyncio
import base64
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import httpx
import orjson

from kubekit.api.resources import CONFIG_MAPS, SERVICES
from kubekit.apimachinery import chance, names
from kubekit.apimachinery.errors import ApiError, Unreachable
from kubekit.apimachinery.field_errors import Errors, invalid, required
from kubekit.apimachinery.objects import Object, dig
from kubekit.apimachinery.request_uri import parse_url
from kubekit.apiserver.registry.api import Api
from kubekit.client.http import HttpClient
from kubekit.component_helpers.service_redirects import REDIRECTS_NAMESPACE, redirect_name
from kubekit.pki.tls import client_context
from kubeling.controlplane.service_endpoints import ServiceEndpoints
from kubeling.controlplane.simulated import Simulated

_LARGEST_ANSWER = 128 * 2**20
_MAX_POOLS = 256

REVIEW_VERSIONS = ("v1", "v1beta1")


class WebhookClients:
    """A `config` is a webhook's `clientConfig`, or an APIService's spec. Failures are raised as Unreachable."""

    def __init__(self, api: Api, endpoints: ServiceEndpoints) -> None:
        self._api = api
        self._endpoints = endpoints
        # Whether a test may send a Service's calls to a process of its own.
        self.follows_redirects = False
        self._pools: dict[tuple[object, ...], HttpClient] = {}

    async def locate(
        self, config: Mapping[str, Any], identity: tuple[bytes, bytes] = (b"", b"")
    ) -> tuple[HttpClient, httpx.URL]:
        """A Service is reached at an endpoint, since the API server's host need not run kube-proxy."""
        try:
            service = config.get("service")
            name = "{name}.{namespace}.svc".format(**service) if service else ""
            if service and (redirect := self._redirect_of(service)):
                url = httpx.URL(redirect["url"], path=quote(service.get("path") or "/"))
                return await self._pool(redirect["caBundle"], name, True, identity), url
            url = await self._url_of(service) if service else httpx.URL(config["url"])
            if self._endpoints.hollow.has_address(url.host):
                raise Simulated(f"the pod at {url.host}")
            verify = not config.get("insecureSkipTLSVerify")
            return await self._pool(config.get("caBundle", ""), name, verify, identity), url
        except (ApiError, ValueError, httpx.InvalidURL) as error:
            raise Unreachable(str(error)) from None

    async def review(
        self, config: Mapping[str, Any], api_version: str, kind: str, request: Object, seconds: int
    ) -> Object:
        """Posts an AdmissionReview or a ConversionReview, and returns the `response` of the answer."""
        transport, url = await self.locate(config)
        typed = {"kind": kind, "apiVersion": api_version}
        uid = chance.uid()
        body = orjson.dumps(typed | {"request": {"uid": uid, **request}})
        answer = await fetch_json(transport, url.copy_set_param("timeout", f"{seconds}s"), seconds, body=body)
        response = dig(answer, "response")
        if type(response) is not dict:
            raise Unreachable("the answer has no response")
        if api_version.endswith("/v1"):
            if {key: answer.get(key) for key in typed} != typed:
                raise Unreachable(f"the answer is not a {kind} of {api_version}")
            if response.get("uid") != uid:
                raise Unreachable(f"expected response.uid={uid!r}, got {str(response.get('uid'))[:64]!r}")
        return response

    def _redirect_of(self, service: Mapping[str, Any]) -> dict[str, str] | None:
        if not self.follows_redirects:
            return None
        config_maps = self._api.cache.collection(self._api.kind_of(CONFIG_MAPS).collection)
        entry = config_maps.get(REDIRECTS_NAMESPACE, redirect_name(service["namespace"], service["name"]))
        data: dict[str, str] = entry.decode().get("data", {}) if entry else {}
        return data if {"url", "caBundle"} <= data.keys() else None

    async def _url_of(self, reference: Mapping[str, Any]) -> httpx.URL:
        service = await self._api.get(SERVICES, reference["namespace"], reference["name"])
        if service["spec"]["type"] == "ExternalName":
            host = service["spec"]["externalName"]
            port = reference["port"]
        else:
            host, port, _, _ = self._endpoints.pick(service, str(reference["port"]))
        return httpx.URL(scheme="https", host=host, port=port, path=quote(reference.get("path") or "/"))

    async def _pool(
        self, authority: str, name: str, verify: bool, identity: tuple[bytes, bytes]
    ) -> HttpClient:
        key = authority, name, verify, identity
        if key not in self._pools:
            self._pools[key] = HttpClient(
                client_context(base64.b64decode(authority), *identity, verify=verify), name
            )
        pool = self._pools[key] = self._pools.pop(key)
        if len(self._pools) > _MAX_POOLS:
            await self._pools.pop(next(iter(self._pools))).close()  # the one that has been idle longest
        return pool


async def fetch_json(
    transport: HttpClient,
    url: httpx.URL,
    seconds: float,
    headers: Mapping[str, str] | None = None,
    body: bytes | None = None,
) -> Any:
    sent = {"accept": "application/json", "content-type": "application/json", **(headers or {})}
    if transport.server_name:
        sent["host"] = transport.server_name
    content = bytearray()
    try:
        async with (
            asyncio.timeout(seconds),
            transport.stream(
                "POST" if body else "GET", str(url), headers=sent, body=body, timeout=None
            ) as answer,
        ):
            async for chunk in answer.aiter_bytes():
                content += chunk
                if len(content) > _LARGEST_ANSWER:
                    raise Unreachable(f"the answer is longer than {_LARGEST_ANSWER} bytes")
        if not answer.is_success:
            raise Unreachable(
                f"the server answered {answer.status_code}: {content[:200].decode(errors='replace')}"
            )
        return orjson.loads(content)
    except TimeoutError:
        raise Unreachable(f"{url}: context deadline exceeded: no answer within {seconds:g} s") from None
    except orjson.JSONDecodeError as error:
        raise Unreachable(f"the answer is not JSON: {error}") from None


def check_client_config(config: Mapping[str, Any], path: str) -> Errors:
    if ("url" in config) == ("service" in config):
        yield required(path, "exactly one of url or service is required")
    elif "url" in config:
        yield from _check_url(config["url"], f"{path}.url")
    else:
        yield from check_service_reference(config["service"], f"{path}.service")


def check_service_reference(service: Mapping[str, Any], path: str) -> Errors:
    if not 0 < service["port"] < 65536:
        yield invalid(f"{path}.port", service["port"], "must be between 1 and 65535, inclusive")
    if own := service.get("path", "").removesuffix("/"):
        first, *segments = own.split("/")
        if first or any(map(names.dns_subdomain, segments)):
            yield invalid(
                f"{path}.path", own, "must start with a '/', and each segment must be a DNS subdomain"
            )


def check_review_versions(versions: list[str], path: str) -> Errors:
    """The versions of AdmissionReview or ConversionReview that a webhook understands."""
    seen = set()
    for index, version in enumerate(versions):
        if complaint := "duplicate version" if version in seen else names.dns_1035_label(version):
            yield invalid(f"{path}[{index}]", version, complaint)
        seen.add(version)
    if versions and seen.isdisjoint(REVIEW_VERSIONS):
        yield invalid(path, versions, f"must include at least one of {', '.join(REVIEW_VERSIONS)}")


def _check_url(text: str, path: str) -> Errors:
    try:
        url = parse_url(text)
    except ValueError as error:
        yield required(path, f"must be a valid URL: {error}")
        return
    if url.scheme != "https":
        yield invalid(path, url.scheme, "'https' is the only allowed URL scheme")
    if not url.host:
        yield invalid(path, url.host, "host must be specified")
    if url.user or url.query or url.fragment:
        yield invalid(path, text, "may not have a user, a query or a fragment")
