"""The client of a lab's control socket: one method for each function in `actions.py`.

A request is one line of JSON, and so is its answer. Every failure is a LabError.
"""

import json
import socket
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypedDict

from kubekit.apimachinery.files import short_path
from kubeling.lab.errors import LabError
from kubeling.lab.folder.layout import LabFolder
from kubeling.lab.folder.spec import NodeSpec
from kubeling.lab.programs.processes import ProcessStatus


class NotRunning(LabError):
    pass


class HostStatus(TypedDict):
    name: str
    address: str | None
    state: str
    pid: int | None


class NodeStatus(HostStatus):
    hollow: bool
    readiness: str


class LabStatus(TypedDict):
    directory: str
    kubeconfig: str
    server: str
    registry: str | None
    processes: list[ProcessStatus]
    controlPlanes: list[HostStatus]
    nodes: list[NodeStatus]


class SupervisorClient:
    def __init__(self, folder: LabFolder) -> None:
        self._folder = folder

    def status(self) -> LabStatus:
        status: LabStatus = self._ask("status")
        return status

    def restart(self, component: str, flags: Sequence[str] | None = None) -> None:
        self._ask("restart", component=component, flags=None if flags is None else list(flags))

    def stop_component(self, component: str) -> None:
        self._ask("stop_component", component=component)

    def start_component(self, component: str) -> None:
        self._ask("start_component", component=component)

    def add_node(self, node: NodeSpec, hollow: bool) -> str:
        """The supervisor chooses its number. Returns its name."""
        return str(
            self._ask("add_node", node=node.model_dump(mode="json", exclude={"number"}), hollow=hollow)
        )

    def remove_node(self, name: str) -> None:
        self._ask("remove_node", name=name)

    def stop_node(self, name: str) -> None:
        self._ask("stop_node", name=name)

    def start_node(self, name: str) -> None:
        self._ask("start_node", name=name)

    def partition_node(self, name: str) -> None:
        self._ask("partition_node", name=name)

    def heal_node(self, name: str) -> None:
        self._ask("heal_node", name=name)

    def load_images(self, archive: Path, name: str) -> list[str]:
        return list(self._ask("load_images", archive=str(archive), name=name))

    def expose_port(self, port: int) -> tuple[str, int]:
        address, exposed = self._ask("expose_port", port=port)
        return address, exposed

    def advance(self, seconds: float) -> None:
        self._ask("advance", seconds=seconds)

    def save_snapshot(self, file: Path) -> None:
        self._ask("save_snapshot", file=str(file))

    def _ask(self, action: str, **arguments: object) -> Any:
        self._folder.load()
        try:
            with socket.socket(socket.AF_UNIX) as connection, short_path(self._folder.socket) as path:
                connection.connect(path)
                connection.sendall(json.dumps({"action": action, "arguments": arguments}).encode() + b"\n")
                line = connection.makefile("rb").readline()
        except PermissionError:
            raise LabError(f"the lab in {self._folder.path} belongs to another user: use sudo") from None
        except OSError:
            line = b""
        if not line:
            raise NotRunning(f"the lab in {self._folder.path} is not running; `kubeling up` starts it")
        answer = json.loads(line)
        if "error" in answer:
            raise LabError(answer["error"])
        return answer["result"]
