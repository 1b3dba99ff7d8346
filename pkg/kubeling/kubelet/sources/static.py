"""Static pods from files and from a URL. What cannot be read keeps the pods that it last gave."""

import asyncio
from collections.abc import Callable
from pathlib import Path

import httpx

from kubekit.api.core_v1 import Pod
from kubekit.apimachinery import clock, yaml_codec
from kubekit.apimachinery.errors import Unreachable
from kubekit.apimachinery.objects import key_of
from kubekit.client.http import HttpClient
from kubekit.pki.tls import client_context
from kubeling.kubelet.config import SourceSettings
from kubeling.kubelet.sources.manifests import MAX_MANIFEST_BYTES, parse_manifest
from kubeling.kubelet.sources.merge import PodSources

_NOT_MANIFESTS = ("~", "#", ".swp", ".swo", ".bak", ".orig", ".tmp", ".old")
# How often the files' sizes and times are compared, which is far cheaper than reading them.
_GLANCE_SECONDS = 0.5
_FETCH_SECONDS = 10
_MAX_REDIRECTS = 10


class StaticSource:
    name: str

    def __init__(
        self, settings: SourceSettings, node_name: str, complain: Callable[[str, str], None]
    ) -> None:
        """`complain` gets a location and what is wrong with it, once for each new fault."""
        self._settings = settings
        self._node_name = node_name
        self._complain = complain
        self._last_good: dict[str, list[Pod]] = {}
        self.faults: dict[str, str] = {}

    async def run(self, sources: PodSources) -> None:
        while True:
            await self.read_into(sources)
            await self._wait_for_change()

    async def read_into(self, sources: PodSources) -> None:
        contents = await self._read()
        faults = {}
        self._last_good = {
            location: pods for location, pods in self._last_good.items() if location in contents
        }
        for location, content in contents.items():
            try:
                if isinstance(content, Exception):
                    raise content
                self._last_good[location] = parse_manifest(content, self._node_name, self.name)
            except (OSError, ValueError, Unreachable) as error:
                faults[location] = str(error)
        unread = faults.keys() - self._last_good.keys()
        pods: dict[str, Pod] = {}
        for location, found in sorted(self._last_good.items()):
            for pod in found:
                if pods.setdefault(key_of(pod), pod) is not pod:
                    faults[location] = f"another manifest already defines the pod {key_of(pod)}"
        for location, fault in sorted(faults.items() - self.faults.items()):
            self._complain(location, fault)
        self.faults = faults
        sources.replace(self.name, pods.values())
        # A manifest that we have never been able to read may be that of a pod which is running.
        if not unread or self.name == FileSource.name:
            sources.mark_heard(self.name, in_full=not unread)

    async def _read(self) -> dict[str, bytes | Exception]:
        raise NotImplementedError

    async def _wait_for_change(self) -> None:
        raise NotImplementedError


class FileSource(StaticSource):
    name = "file"
    _fingerprint: object = None

    async def _read(self) -> dict[str, bytes | Exception]:
        self._fingerprint = self._glance()
        try:
            return {str(path): _content_of(path) for path in self._files()}
        except OSError as error:
            return dict.fromkeys([self._settings.pod_manifest_path, *self._last_good], error)

    async def _wait_for_change(self) -> None:
        deadline = clock.monotonic() + self._settings.file_check_frequency
        while (left := deadline - clock.monotonic()) > 0 and self._glance() == self._fingerprint:
            await asyncio.sleep(min(left, _GLANCE_SECONDS))
        await asyncio.sleep(0.1)  # an editor that saves by renaming leaves a short gap

    def _files(self) -> list[Path]:
        path = Path(self._settings.pod_manifest_path)
        if not path.is_dir():
            return [path] if path.exists() else []
        return [
            f
            for f in path.iterdir()
            if f.is_file() and not f.name.startswith(".") and not f.name.endswith(_NOT_MANIFESTS)
        ]

    def _glance(self) -> object:
        try:
            return {(path, (info := path.stat()).st_ctime_ns, info.st_size) for path in self._files()}
        except OSError:
            return None


def _content_of(path: Path) -> bytes | Exception:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_MANIFEST_BYTES + 1)
        return content if yaml_codec.load(content[:MAX_MANIFEST_BYTES]) else ValueError("the file is empty")
    except (OSError, ValueError) as error:
        return error


class UrlSource(StaticSource):
    name = "http"

    async def _read(self) -> dict[str, bytes | Exception]:
        url = self._settings.manifest_url
        transport = HttpClient(client_context())
        try:
            async with asyncio.timeout(_FETCH_SECONDS):
                return {url: await self._fetch(transport, url)}
        except (Unreachable, ValueError, httpx.InvalidURL) as error:
            return {url: ValueError(str(error))}
        except TimeoutError:
            return {url: ValueError(f"no answer within {_FETCH_SECONDS} s")}
        finally:
            await transport.close()

    async def _fetch(self, transport: HttpClient, url: str) -> bytes:
        headers = {name: ", ".join(values) for name, values in self._settings.manifest_url_header.items()}
        address = httpx.URL(url)
        for _ in range(_MAX_REDIRECTS):
            async with transport.stream("GET", str(address), headers=headers) as response:
                if not response.has_redirect_location:
                    return await _manifest_in(response)
                target = address.join(response.headers["location"])
            # Whoever writes the answer runs pods as root here, so it must not become easier to forge.
            if address.scheme == "https" and target.scheme != "https":
                raise ValueError(f"a redirect leads from HTTPS to {target}")
            # The headers may hold credentials, which are meant for one server.
            if (target.host, target.port) != (address.host, address.port):
                headers = {}
            address = target
        raise ValueError(f"stopped after {_MAX_REDIRECTS} redirects")

    async def _wait_for_change(self) -> None:
        await asyncio.sleep(self._settings.http_check_frequency)


async def _manifest_in(response: httpx.Response) -> bytes:
    if response.status_code != 200:
        raise ValueError(f"HTTP {response.status_code}")
    content = bytearray()
    async for chunk in response.aiter_raw():
        content += chunk
        if len(content) > MAX_MANIFEST_BYTES:
            break
    if not content.strip():
        raise ValueError("the answer is empty; a PodList without items says that there are no pods")
    return bytes(content)
