"""What a lab consists of. It is stored as lab.json, which every later release must read."""

import secrets
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from kubekit.apimachinery import names
from kubekit.apimachinery.quantity import Quantity
from kubeling.lab.errors import LabError
from kubeling.lab.folder.mounts import Mount
from kubeling.lab.folder.published import PublishedPort
from kubeling.lab.network import addresses
from kubeling.lab.programs.swaps import check_swaps
from kubeling.lab.programs.table import PROGRAMS, provider_id_of

FORMAT = 2
ProxyMode = Literal["iptables", "nftables", "userspace"]
_LEAST_MEMORY = "512Mi"
_PROCESS_LIMITS = range(512, 2**22 + 1)


def flags_by_program(texts: Iterable[str]) -> dict[str, list[str]]:
    flags: dict[str, list[str]] = {}
    for text in texts:
        program, _, flag = text.partition(":")
        if not flag.startswith("-"):
            raise LabError(f"the flag {text!r} is not of the form COMPONENT:--name=value")
        flags.setdefault(program, []).append(flag)
    return flags


class NodeSpec(BaseModel):
    number: int
    # Quantities. Empty means as much as the lab has.
    cpu: str = ""
    memory: str = ""
    zone: str = ""
    # Besides those of the whole lab.
    mounts: list[Mount] = []

    def check(self) -> None:
        for option, amount in ("--cpu", self.cpu), ("--memory", self.memory):
            try:
                if amount and Quantity.parse(amount).millis <= 0:
                    raise ValueError("it must be more than 0")
            except ValueError as error:
                raise LabError(f"{option}: {error}") from None
        if complaint := names.label_value(self.zone):
            raise LabError(f"--zone: {complaint}")

    @property
    def name(self) -> str:
        return f"node{self.number}"

    @property
    def address(self) -> str:
        return addresses.node_address(self.number)

    @property
    def provider_id(self) -> str:
        return provider_id_of(self.name)


class ImageArchive(BaseModel):
    """One that the user has loaded."""

    file: str
    names: list[str]


class Settings(BaseModel):
    """What `kubeling up` can be told. A lab that is resumed keeps those that are not given again."""

    # Fixed when the lab is made.
    control_planes: int = 1
    isolated: bool = False
    # Short grace periods, so that the loss of a node plays out in seconds.
    fast: bool = False
    hollow_nodes: int = Field(default=0, ge=0)
    proxy_mode: ProxyMode = "iptables"
    # On the machine's loopback; 0 takes a free one.
    port: int = Field(default=0, ge=0, le=65535)
    # By program name: flags that are added after the lab's own.
    flags: dict[str, list[str]] = {}
    # Files with controllers of the user's own.
    controller_files: list[Path] = []
    # Programs that are not started, so that the user can run them.
    without: list[str] = []
    # By program name: the path of upstream's binary, which runs in its place.
    swaps: dict[str, str] = {}
    # What every real node sees of the machine, on purpose.
    mounts: list[Mount] = []
    publish: list[PublishedPort] = []
    registry: bool = False
    # For all its programs and pods together. Unset, they are three quarters of the machine's.
    max_memory: str = ""
    max_processes: int = 0

    def check(self) -> None:
        if unknown := sorted({*self.flags, *self.without} - set(PROGRAMS)):
            raise LabError(f"there is no component named {unknown[0]}; choose from {', '.join(PROGRAMS)}")
        if self.control_planes not in (1, 3, 5):
            raise LabError("--control-planes must be 1, 3 or 5: etcd needs a majority of its members")
        check_swaps(self.swaps, self.proxy_mode)
        if self.controller_files and self.swaps.get("kube-controller-manager"):
            raise LabError("upstream's kube-controller-manager cannot run a --controller-file")
        for path in self.controller_files:
            if not path.is_file():
                raise LabError(f"--controller-file: {path} is not a file; `--controller-file ''` runs none")
        try:
            if self.max_memory and Quantity.parse(self.max_memory) < Quantity.parse(_LEAST_MEMORY):
                raise ValueError(f"a lab needs at least {_LEAST_MEMORY}")
        except ValueError as error:
            raise LabError(f"--max-memory: {error}") from None
        if self.max_processes and self.max_processes not in _PROCESS_LIMITS:
            raise LabError(f"--max-processes must be between {_PROCESS_LIMITS[0]} and {_PROCESS_LIMITS[-1]}")


class LabSpec(BaseModel):
    format: int = FORMAT
    id: str = Field(default_factory=lambda: secrets.token_hex(4))
    # Whether `down` may remove the folder itself.
    made_folder: bool = False
    # Hosts in namespaces need root. Without them, the control plane runs on the machine's loopback.
    namespaced: bool = True
    nodes: list[NodeSpec] = []
    settings: Settings = Settings()
    # By program name: the loopback ports of the last run. They are used again while they are free.
    ports: dict[str, int] = {}

    # How many of the settings' hollow nodes have been created. One that was removed does not come back.
    hollow_nodes_made: int = 0
    # How far `kubeling advance` has moved its clock ahead of the machine's.
    skipped_seconds: float = 0
    images: list[ImageArchive] = []
    # The two steps of a restore: the snapshot that is to be unpacked, and then that the lab has yet to start on it.
    restore_from: str = ""
    restoring: bool = False
    # The machine's folders that held volumes of this lab in format 1. Its nodes see them copy-on-write.
    inherited_paths: list[Path] = []

    @property
    def pod_range(self) -> str:
        return addresses.POD_RANGE if self.namespaced else addresses.SIMULATED_POD_RANGE

    @property
    def lends_api_port(self) -> bool:
        """Upstream's binary cannot borrow it, and a server that the user starts might not."""
        is_ours = not self.settings.swaps.get("kube-apiserver")
        return (
            self.namespaced
            and self.settings.control_planes == 1
            and is_ours
            and "kube-apiserver" not in self.settings.without
        )

    @property
    def can_skip_time(self) -> bool:
        """Real containers and upstream's programs keep the machine's time."""
        return not self.namespaced and not any(self.settings.swaps.values())

    def check(self) -> None:
        self.settings.check()
        if self.skipped_seconds and not self.can_skip_time:
            raise LabError(
                "--swap: this lab's clock has been advanced, which upstream's programs cannot follow"
            )
        if self.settings.mounts and not self.namespaced:
            raise LabError("--mount needs real nodes: a lab made with --nodes 0 has no disks")
        if self.settings.publish and not self.namespaced:
            raise LabError(
                "--publish needs real nodes: in a lab made with --nodes 0 nothing listens on a node port"
            )
        if self.settings.registry and not self.namespaced:
            raise LabError("--registry needs real nodes: hollow ones pull nothing, and have every image")
        for mount in self.settings.mounts:
            mount.require_source()
        most = 2 ** (24 - int(self.pod_range.partition("/")[2])) - len(self.nodes)
        if not self.hollow_nodes_made <= self.settings.hollow_nodes <= most:
            raise LabError(f"--hollow-nodes must be between {self.hollow_nodes_made} and {most} in this lab")
