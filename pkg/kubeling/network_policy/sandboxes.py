"""Which pod is behind each of the node's links.

A pod's status tells its address only after its containers have started, and is wrong for a while after a
node's reboot. The runtime knows sooner and better: for each sandbox it keeps the CNI plugins' result in a
file, before any container starts.
"""

import asyncio
import contextlib
import os
import re
import socket
from collections.abc import Callable
from ipaddress import IPv4Interface
from pathlib import Path
from typing import NamedTuple

import orjson

from kubekit.component_helpers import linux

_LINK_NAME = re.compile(r"[\w.-]{1,15}", re.ASCII)


class Sandbox(NamedTuple):
    pod: str  # NAMESPACE/NAME
    uid: str
    link: str
    address: str


def parse_result(content: bytes) -> Sandbox | None:
    """None for a result that is not a pod's link, such as its loopback's, or that is half written."""
    with contextlib.suppress(ValueError, LookupError, TypeError, StopIteration):
        record = orjson.loads(content)
        arguments = dict(record["cniArgs"])
        result = record["result"]
        link = next(each["name"] for each in result["interfaces"] if not each.get("sandbox"))
        address = next(IPv4Interface(each["address"]).ip for each in result["ips"] if "." in each["address"])
        if _LINK_NAME.fullmatch(link) and not address.is_loopback:
            pod = f"{arguments['K8S_POD_NAMESPACE']}/{arguments['K8S_POD_NAME']}"
            return Sandbox(pod, arguments["K8S_POD_UID"], link, str(address))
    return None


class Sandboxes:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder = folder
        # By file name. A result never changes.
        self._known: dict[str, Sandbox] = {}

    def current(self) -> list[Sandbox]:
        """The files outlast a reboot, and the links do not."""
        found = {}
        for name in os.listdir(self._folder):
            with contextlib.suppress(OSError):  # it has just gone
                if sandbox := self._known.get(name) or parse_result((self._folder / name).read_bytes()):
                    found[name] = sandbox
        self._known = found
        links = {name for _, name in socket.if_nameindex()}
        return [sandbox for sandbox in found.values() if sandbox.link in links]

    async def watch(self, changed: Callable[[], object]) -> None:
        loop = asyncio.get_running_loop()
        descriptor = linux.watch_folder(self._folder)

        def notice() -> None:
            with contextlib.suppress(BlockingIOError):
                os.read(descriptor, 65536)  # which file it was does not matter
            changed()

        loop.add_reader(descriptor, notice)
        try:
            await asyncio.Future()
        finally:
            loop.remove_reader(descriptor)
            os.close(descriptor)
