"""The lab as a cloud: the requests of cloud-controller-manager's `lab` provider, carried out on the gateway."""

import asyncio
import contextlib
import json
import socket
from collections.abc import Awaitable, Callable
from ipaddress import IPv4Network
from typing import Any

from kubekit.apimachinery.files import short_path
from kubekit.apimachinery.tasks import run_all
from kubekit.streaming.tcp import serve_connections
from kubeling.lab.errors import LabError
from kubeling.lab.folder.layout import LabFolder
from kubeling.lab.folder.spec import NodeSpec
from kubeling.lab.hosts.namespaces import NamespaceHost
from kubeling.lab.network import addresses
from kubeling.lab.network.balancers import Balancer, Balancers

_REQUEST_SECONDS = 25
_DEFAULT_ZONE = "zone-a"


class LabCloud:
    def __init__(
        self,
        gateway: NamespaceHost,
        nodes: Callable[[], list[NodeSpec]],
        is_running: Callable[[str], bool],
        control_planes: list[str],
    ) -> None:
        self.balancers = Balancers(gateway)
        self._gateway = gateway
        self._nodes = nodes
        self._is_running = is_running
        self._control_planes = control_planes
        self._routes: dict[str, str] = {}

    def is_routed(self, pod_range: str) -> bool:
        return pod_range in self._routes

    def open(self, folder: LabFolder) -> socket.socket:
        """Writes the provider's configuration file, and returns the socket that it names."""
        path = folder.cloud_config.with_suffix(".sock")
        folder.cloud_config.write_text(f"socket: {path.name}\n")
        path.unlink(missing_ok=True)
        listener = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
        with short_path(path) as name:
            listener.bind(name)
        listener.listen()
        return listener

    async def serve(self, listener: socket.socket) -> None:
        await run_all(self.balancers.run(), serve_connections(listener, self._answer))

    async def machines(self) -> list[dict[str, object]]:
        return [
            {
                "provider_id": node.provider_id,
                "name": node.name,
                "address": node.address,
                "zone": node.zone or _DEFAULT_ZONE,
                "region": "lab",
                "running": self._is_running(node.name),
            }
            for node in self._nodes()
        ]

    async def routes(self) -> dict[str, str]:
        return self._routes

    async def set_route(self, pod_range: str, provider_id: str) -> None:
        node = next((node for node in self._nodes() if node.provider_id == provider_id), None)
        if node is None:
            raise LabError(f"the lab has no machine {provider_id}")
        if IPv4Network(pod_range).overlaps(IPv4Network(addresses.LAB_RANGE)):
            raise LabError(f"{pod_range} overlaps the range of the lab's hosts")
        await self._gateway.ip(f"route replace {IPv4Network(pod_range)} via {node.address}")
        self._routes[pod_range] = provider_id

    async def delete_route(self, pod_range: str) -> None:
        if pod_range in self._routes:
            await self._gateway.ip(f"route delete {IPv4Network(pod_range)}")
            del self._routes[pod_range]

    async def load_balancers(self) -> list[str]:
        return self.balancers.names()

    async def ensure_load_balancer(
        self,
        name: str,
        machines: list[str],
        health_check_port: int,
        sticky: bool,
        control_plane_ports: list[list[int]],
        **wishes: str,
    ) -> str:
        ports = {int(port): int(target) for port, target in control_plane_ports}
        nodes = [node.address for node in self._nodes() if node.provider_id in machines]
        balancer = Balancer(self._control_planes if ports else nodes, health_check_port, sticky, ports)
        return await self.balancers.ensure(name, balancer, **wishes)

    async def delete_load_balancer(self, name: str) -> None:
        await self.balancers.delete(name)

    async def _answer(self, connection: socket.socket) -> None:
        actions: list[Callable[..., Awaitable[object]]] = [
            *(self.machines, self.routes, self.set_route, self.delete_route),
            *(self.load_balancers, self.ensure_load_balancer, self.delete_load_balancer),
        ]
        reader, writer = await asyncio.open_unix_connection(sock=connection)
        with contextlib.closing(writer):
            try:
                async with asyncio.timeout(_REQUEST_SECONDS):
                    request = json.loads(await reader.readline())
                    action = {each.__name__: each for each in actions}[request["action"]]
                    answer: dict[str, Any] = {"result": await action(**request["arguments"])}
            except Exception as error:
                answer = {"error": str(error) or repr(error)}
            if not writer.is_closing():
                writer.write(json.dumps(answer).encode() + b"\n")
