"""Making sure that a container's image is on the node: pull policies, pull secrets and backoff."""

import asyncio
import base64
import contextlib
import json
from collections.abc import Awaitable, Callable, Iterator, Sequence
from fnmatch import fnmatchcase

from cri_api.v1 import api_pb2 as cri

from kubekit.api.core_v1 import Container, Secret
from kubekit.apimachinery import clock
from kubekit.apimachinery.backoff import Backoff
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.times import format_duration
from kubeling.kubelet.problems import Problem
from kubeling.kubelet.runtime.client import Runtime
from kubeling.kubelet.runtime.connection import RuntimeFailure

log = get_logger(__name__)

_DOCKER_HUB = "docker.io"
_DOCKER_HUB_ALIASES = ("index.docker.io", "registry-1.docker.io")
_PARALLEL_PULLS = 8
# How long ErrImagePull shows before the status says that we are backing off.
_ERROR_SHOWN_SECONDS = 2
Report = Callable[[str, str], None]  # an event's reason and message


class PullHistory:
    """One pod's failed pulls."""

    def __init__(self) -> None:
        self.backoffs: dict[str, Backoff] = {}
        self.retry_at: dict[str, tuple[float, str]] = {}  # with the last failure


class Images:
    def __init__(self, runtime: Runtime, serialize: bool) -> None:
        self._runtime = runtime
        self._slots = asyncio.Semaphore(1 if serialize else _PARALLEL_PULLS)
        # By image ID, for garbage collection: when a container was last about to use it.
        self.last_wanted: dict[str, float] = {}

    async def ensure(
        self,
        container: Container,
        secrets: Callable[[], Awaitable[Sequence[Secret]]],
        history: PullHistory,
        report: Report,
    ) -> cri.Image:
        """Raises Problem."""
        name = container["image"]
        policy = container["imagePullPolicy"]
        try:
            image = await self._runtime.image(name)
        except RuntimeFailure as failure:
            raise Problem("ImageInspectError", f'Failed to inspect image "{name}": {failure}') from None
        if image and policy != "Always":
            report("Pulled", f'Container image "{name}" already present on machine')
        elif policy == "Never":
            raise Problem(
                "ErrImageNeverPull", f'Container image "{name}" is not present with pull policy of Never'
            )
        else:
            image = await self._pull_with_backoff(name, secrets, history, report)
        self.last_wanted[image.id] = clock.now()
        return image

    async def _pull_with_backoff(
        self,
        name: str,
        secrets: Callable[[], Awaitable[Sequence[Secret]]],
        history: PullHistory,
        report: Report,
    ) -> cri.Image:
        retry_at, last_failure = history.retry_at.get(name, (0, ""))
        if (wait := retry_at - clock.monotonic()) > 0:
            raise Problem(
                "ImagePullBackOff", f'Back-off pulling image "{name}": ErrImagePull: {last_failure}', wait
            )
        report("Pulling", f'Pulling image "{name}"')
        began = clock.monotonic()
        try:
            image = await self._pull(name, list(logins_for(name, await secrets())))
        except RuntimeFailure as failure:
            if "reference format" in str(failure) or "failed to parse image reference" in str(failure):
                raise Problem("InvalidImageName", f'"{name}" is not an image name: {failure}', 300) from None
            delay = history.backoffs.setdefault(name, Backoff(10, 300)).next_delay()
            history.retry_at[name] = clock.monotonic() + delay, str(failure)
            raise Problem(
                "ErrImagePull", f'Failed to pull image "{name}": {failure}', _ERROR_SHOWN_SECONDS
            ) from None
        history.backoffs.pop(name, None)
        took = format_duration(round(clock.monotonic() - began, 3))
        report("Pulled", f'Successfully pulled image "{name}" in {took}. Image size: {image.size} bytes.')
        return image

    async def _pull(self, name: str, logins: Sequence[cri.AuthConfig]) -> cri.Image:
        async with self._slots:
            for login in logins[:-1]:
                with contextlib.suppress(RuntimeFailure):
                    await self._runtime.pull_image(name, login)
                    break
            else:
                await self._runtime.pull_image(name, logins[-1] if logins else None)
        if image := await self._runtime.image(name):
            return image
        raise RuntimeFailure("the image was removed just after its pull")


def repository_of(image: str) -> tuple[str, str]:
    """The registry and the path in it."""
    first, slash, rest = image.partition("@")[0].partition("/")
    if slash and ("." in first or ":" in first or first == "localhost"):
        return first, rest.partition(":")[0]
    return _DOCKER_HUB, (f"{first}/{rest}" if slash else f"library/{first}").partition(":")[0]


def logins_for(image: str, secrets: Sequence[Secret]) -> Iterator[cri.AuthConfig]:
    """The logins in Docker config Secrets that are meant for this image, the most specific first."""
    registry, path = repository_of(image)
    entries = [entry for secret in secrets for entry in _docker_config(secret)]
    for address, login in sorted(entries, key=lambda entry: -len(entry[0])):
        host, _, prefix = address.split("://")[-1].rstrip("/").partition("/")
        host = _DOCKER_HUB if host in _DOCKER_HUB_ALIASES else host
        same_host = host.count(".") == registry.count(".") and fnmatchcase(registry, host)
        if same_host and (prefix in ("", "v1", "v2") or f"{path}/".startswith(f"{prefix}/")):
            yield login


def _docker_config(secret: Secret) -> list[tuple[str, cri.AuthConfig]]:
    data = secret.get("data", {})
    try:
        config = json.loads(base64.b64decode(data.get(".dockerconfigjson") or data[".dockercfg"]))
        return [(address, _login(entry)) for address, entry in config.get("auths", config).items()]
    except (ValueError, LookupError, AttributeError, TypeError):
        log.warning("A pull secret holds no Docker config", secret=secret["metadata"]["name"])
        return []


def _login(entry: dict[str, str]) -> cri.AuthConfig:
    user, _, password = base64.b64decode(entry.get("auth", "")).decode().partition(":")
    return cri.AuthConfig(
        username=user or entry.get("username", ""),
        password=password or entry.get("password", ""),
        identity_token=entry.get("identitytoken", ""),
    )
