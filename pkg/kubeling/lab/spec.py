"""What a lab consists of. It is stored as lab.json, which every later release must read."""

import secrets

from pydantic import BaseModel, Field

from kubeling.lab import addresses
from kubeling.lab.errors import LabError

FORMAT = 1
CONTROL_PLANE_PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
NODE_PROGRAMS = ("containerd", "kubelet", "kube-proxy")
PROGRAMS = CONTROL_PLANE_PROGRAMS + NODE_PROGRAMS


class NodeSpec(BaseModel):
    number: int

    @property
    def name(self) -> str:
        return f"node{self.number}"

    @property
    def address(self) -> str:
        return addresses.node_address(self.number)


class Settings(BaseModel):
    """What `kubeling up` can be told. A lab that is resumed keeps those that are not given again."""

    isolated: bool = False
    # On the machine's loopback; 0 takes a free one.
    port: int = Field(default=0, ge=0, le=65535)
    # By program name: flags that are added after the lab's own.
    flags: dict[str, list[str]] = {}
    # Programs that are not started, so that the user can run them.
    without: list[str] = []

    def check(self) -> None:
        if unknown := sorted({*self.flags, *self.without} - set(PROGRAMS)):
            raise LabError(f"there is no component named {unknown[0]}; choose from {', '.join(PROGRAMS)}")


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

    def node(self, name: str) -> NodeSpec:
        for node in self.nodes:
            if node.name == name:
                return node
        raise LabError(
            f"the lab has no node named {name}; it has {', '.join(n.name for n in self.nodes) or 'none'}"
        )
