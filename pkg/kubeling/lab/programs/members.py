"""Where each of a lab's control planes is: its name, its address and its ports."""

from dataclasses import dataclass

from kubeling.lab.folder.spec import LabSpec
from kubeling.lab.network import addresses
from kubeling.lab.programs.table import programs_on

# Inside a host of the lab. A lab without hosts takes free ports on the machine's loopback.
STANDARD_PORTS = {"etcd-peer": 2380} | {
    program.name: program.port for program in programs_on("control-plane", "hollow") if program.port
}


@dataclass(frozen=True)
class Member:
    spec: LabSpec
    number: int = 1

    @property
    def alone(self) -> bool:
        return self.spec.settings.control_planes == 1

    @property
    def name(self) -> str:
        return "control" if self.alone else f"control{self.number}"

    @property
    def address(self) -> str:
        return addresses.control_plane_address(self.number) if self.spec.namespaced else "127.0.0.1"

    def name_of(self, program: str) -> str:
        """Hollow nodes belong to no control plane, since they must outlast each."""
        return program if self.alone or program == "hollow-nodes" else f"{self.name}/{program}"

    def port(self, program: str) -> int:
        return STANDARD_PORTS[program] if self.spec.namespaced else self.spec.ports[self.name_of(program)]

    def etcd_url(self, port: str = "etcd") -> str:
        return f"https://{'127.0.0.1' if self.alone else self.address}:{self.port(port)}"

    def etcd_identity(self) -> dict[str, str]:
        """The flags that place it in its etcd cluster, for a start and a restore alike."""
        peers = {
            "default" if self.alone else each.name: each.etcd_url("etcd-peer")
            for each in members_of(self.spec)
        }
        return {
            "name": "default" if self.alone else self.name,
            "initial-advertise-peer-urls": self.etcd_url("etcd-peer"),
            "initial-cluster": ",".join(f"{name}={url}" for name, url in peers.items()),
        }


def members_of(spec: LabSpec) -> list[Member]:
    return [Member(spec, number + 1) for number in range(spec.settings.control_planes)]
