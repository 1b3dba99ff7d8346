"""Asking a container one question: by command, HTTP, TCP or gRPC. Lifecycle hooks ask the same way."""

import asyncio
import contextlib
from dataclasses import dataclass
from typing import Protocol
from urllib.parse import urljoin, urlsplit

import httpx
from google.protobuf.wrappers_pb2 import StringValue

from kubekit.api.core_v1 import Container, GRPCAction, HTTPGetAction, TCPSocketAction
from kubekit.apimachinery.errors import Unreachable
from kubekit.apimachinery.objects import AnyObject
from kubekit.client.http import HttpClient
from kubekit.pki.tls import client_context
from kubekit.rpc.channel import GrpcChannel
from kubekit.rpc.errors import GrpcError, Status
from kubeling.kubelet.pod.environment import expand
from kubeling.kubelet.runtime.client import Runtime
from kubeling.kubelet.runtime.connection import RuntimeFailure

_MAX_REDIRECTS = 10
_SERVING = b"\x08\x01"  # a HealthCheckResponse whose status is SERVING


class CheckFailed(Exception):
    """The container gave the wrong answer, or none."""


@dataclass(frozen=True)
class Subject:
    container: Container
    instance_id: str
    pod_ip: str


class Checker(Protocol):
    async def check(
        self, action: AnyObject, subject: Subject, seconds: int, *, is_hook: bool = False
    ) -> None:
        """Raises CheckFailed, or RuntimeFailure if it could not ask. For a hook any HTTP answer will do."""


class ContainerChecker:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        # A probe asks whether something answers, not who it is.
        self._http = HttpClient(client_context(verify=False))

    async def check(
        self, action: AnyObject, subject: Subject, seconds: int, *, is_hook: bool = False
    ) -> None:
        if "exec" in action:
            await self._exec(action["exec"].get("command", []), subject, seconds)
            return
        try:
            async with asyncio.timeout(seconds):
                if "httpGet" in action:
                    await self._get(action["httpGet"], subject, is_hook)
                elif "tcpSocket" in action:
                    await _connect(action["tcpSocket"], subject)
                elif "grpc" in action:
                    await _ask_grpc_health(action["grpc"], subject, seconds)
        except TimeoutError:
            raise CheckFailed(f"no answer within {seconds}s") from None
        except (OSError, Unreachable, ValueError, httpx.InvalidURL) as error:
            raise CheckFailed(str(error)) from None

    async def _exec(self, command: list[str], subject: Subject, seconds: int) -> None:
        literals = {
            e["name"]: e.get("value", "") for e in subject.container.get("env", ()) if "valueFrom" not in e
        }
        try:
            code, output = await self._runtime.run_in(
                subject.instance_id, [expand(a, literals) for a in command], seconds
            )
        except RuntimeFailure as failure:
            if failure.code == Status.DEADLINE_EXCEEDED:
                raise CheckFailed(
                    f"command timed out: {' '.join(command)!r} timed out after {seconds}s"
                ) from None
            if "OCI runtime exec failed" in str(failure) and "stopped" not in str(failure):  # no such command
                raise CheckFailed(str(failure)) from None
            raise
        if code != 0:
            raise CheckFailed(output)

    async def _get(self, action: HTTPGetAction, subject: Subject, is_hook: bool) -> None:
        authority = f"{action.get('host') or subject.pod_ip}:{_port(action['port'], subject.container)}"
        url = (
            f"{action.get('scheme', 'HTTP').lower()}://{authority}/{action.get('path', '').removeprefix('/')}"
        )
        headers = {"user-agent": "kube-probe/1.34", "accept": "*/*", "connection": "close"}
        headers |= {header["name"].lower(): header["value"] for header in action.get("httpHeaders", ())}
        for _ in range(_MAX_REDIRECTS):
            async with self._http.stream(
                "GET", url, headers={k: v for k, v in headers.items() if v}, timeout=None
            ) as answer:
                code = answer.status_code
                target = urljoin(url, answer.headers.get("location", ""))
            if not 200 <= code < 400 and not is_hook:
                raise CheckFailed(f"HTTP probe failed with statuscode: {code}")
            # A redirect to another host counts as success, and is not followed.
            if not answer.has_redirect_location or urlsplit(target).hostname != urlsplit(url).hostname:
                return
            url = target
        raise CheckFailed(f"stopped after {_MAX_REDIRECTS} redirects")


def _port(port: int | str, container: Container) -> int:
    named = {entry.get("name"): entry["containerPort"] for entry in container.get("ports", ())}
    if isinstance(port, str) and port not in named and not port.isdigit():
        raise ValueError(f"the container has no port named {port}")
    return int(named.get(str(port), port))


async def _connect(action: TCPSocketAction, subject: Subject) -> None:
    host = action.get("host") or subject.pod_ip
    port = _port(action["port"], subject.container)
    try:
        transport, _ = await asyncio.get_running_loop().create_connection(asyncio.Protocol, host, port)
    except OSError as error:
        raise CheckFailed(f"dial tcp {host}:{port}: {error.strerror or error}") from None
    transport.close()


async def _ask_grpc_health(action: GRPCAction, subject: Subject, seconds: int) -> None:
    request = StringValue(value=action.get("service") or "")  # the same on the wire as a HealthCheckRequest
    channel = GrpcChannel([(subject.pod_ip, action["port"])], None, {}, seconds)
    check = channel.unary_unary("/grpc.health.v1.Health/Check", StringValue.SerializeToString, bytes)
    with contextlib.closing(channel):
        try:
            answer = await check(request)
        except GrpcError as error:
            raise CheckFailed(f"health rpc failed: {error.code.name}: {error}") from None
    if answer != _SERVING:
        raise CheckFailed("service unhealthy (it did not respond with SERVING)")
