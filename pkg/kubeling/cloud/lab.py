"""The `lab` provider. Its cloud is a lab's gateway, which takes one JSON request for each connection."""

import asyncio
import contextlib
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import orjson

from kubekit.apimachinery.config_files import ConfigModel, load_config
from kubeling.cloud.provider import CloudError, LoadBalancer, Machine

_SECONDS = 30


class _Config(ConfigModel):
    socket: Path


class LabProvider:
    name = "lab"

    def __init__(self, config: Path) -> None:
        """Raises ConfigError."""
        self._socket = config.parent / load_config(_Config, config).socket

    async def machines(self) -> list[Machine]:
        return [Machine(**fields) for fields in await self._ask("machines")]

    async def routes(self) -> dict[str, str]:
        return dict(await self._ask("routes"))

    async def set_route(self, pod_range: str, provider_id: str) -> None:
        await self._ask("set_route", pod_range=pod_range, provider_id=provider_id)

    async def delete_route(self, pod_range: str) -> None:
        await self._ask("delete_route", pod_range=pod_range)

    async def load_balancers(self) -> list[str]:
        return list(await self._ask("load_balancers"))

    async def ensure_load_balancer(self, balancer: LoadBalancer) -> str:
        return str(await self._ask("ensure_load_balancer", **asdict(balancer)))

    async def delete_load_balancer(self, name: str) -> None:
        await self._ask("delete_load_balancer", name=name)

    async def _ask(self, action: str, **arguments: object) -> Any:
        try:
            with contextlib.ExitStack() as held:
                # By descriptor, since a socket's address is too short for some paths.
                descriptor = os.open(self._socket, os.O_PATH)
                held.callback(os.close, descriptor)
                async with asyncio.timeout(_SECONDS):
                    reader, writer = await asyncio.open_unix_connection(f"/proc/self/fd/{descriptor}")
                    held.callback(writer.close)
                    writer.write(orjson.dumps({"action": action, "arguments": arguments}) + b"\n")
                    answer = orjson.loads(await reader.read())
        except (OSError, ValueError) as error:
            raise CloudError(f"the lab does not answer at {self._socket}: {error!r}") from None
        if "error" in answer:
            raise CloudError(answer["error"])
        return answer["result"]
