"""Turns the table's rows into the command lines of one lab: what an operator would type."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kubekit.component_base.version import architecture
from kubeling.lab.folder.layout import LabFolder
from kubeling.lab.folder.spec import LabSpec, NodeSpec
from kubeling.lab.network import addresses
from kubeling.lab.programs import tools
from kubeling.lab.programs.members import STANDARD_PORTS, Member, members_of
from kubeling.lab.programs.table import (
    Flags,
    Program,
    Site,
    as_arguments,
    flags_anywhere,
    programs_on,
    serving_flags,
)

# Each of these moves the port on which we would wait for the program.
_MOVE_THE_PORT = {
    "secure-port",
    "healthz-port",
    "healthz-bind-address",
    "bind-address",
    "dns-port",
    "dns-bind-address",
}


@dataclass(frozen=True)
class Command:
    program: str
    argv: list[str]
    # On its host's loopback; that it accepts connections there shows that the program has started.
    port: int | None = None
    environment: Mapping[str, str] = field(default_factory=dict)
    # For one of our own programs: the module with its `main`, and the part of `argv` that is its flags.
    module: str = ""
    flags: Sequence[str] = ()


@dataclass
class Components:
    spec: LabSpec
    folder: LabFolder
    # Whose programs `control_plane` gives.
    number: int = 1

    @property
    def member(self) -> Member:
        return Member(self.spec, self.number)

    @property
    def api_address(self) -> str:
        """With several control planes, that of their balancer."""
        return addresses.GATEWAY if self.spec.namespaced and not self.member.alone else self.member.address

    @property
    def api_url(self) -> str:
        """As the lab's own programs reach it."""
        ports = STANDARD_PORTS if self.spec.namespaced else self.spec.ports
        return f"https://{self.api_address}:{ports['kube-apiserver']}"

    @property
    def registry_name(self) -> str | None:
        """As it stands in the names of images."""
        return f"localhost:{self.spec.ports['registry']}" if self.spec.settings.registry else None

    def control_plane(self) -> list[Command]:
        programs = (
            programs_on("control-plane", "network") if self.spec.namespaced else programs_on("control-plane")
        )
        unlocked = {} if architecture() == "amd64" else {"ETCD_UNSUPPORTED_ARCH": architecture()}
        return [
            self._command(
                program, self.member.name, self.member.address, unlocked if program.name == "etcd" else {}
            )
            for program in programs
        ]

    def node(self, node: NodeSpec, proxy_environment: Mapping[str, str]) -> list[Command]:
        """Only containerd, which pulls images, is told of the machine's HTTP proxy."""
        return [
            self._command(
                program, node.name, node.address, proxy_environment if program.name == "containerd" else {}
            )
            for program in programs_on("node")
        ]

    def hollow_nodes(self) -> Command:
        [program] = programs_on("hollow")
        return self._command(program, "hollow", self.api_address, {})

    def _command(
        self, program: Program, host_name: str, address: str, environment: Mapping[str, str]
    ) -> Command:
        settings = self.spec.settings
        site = self._site(program, host_name, address)
        flags = {
            **({"v": 2} if program.is_ours else {}),
            **flags_anywhere(program, site.pki),
            **self._serving_flags(program),
            **program.lab_flags(site),
            **(program.fast_flags if settings.fast else {}),
        }
        if program.is_ours and self.spec.can_skip_time:
            flags["time-source"] = self.folder.clock_socket
        added = settings.flags.get(program.name, [])
        replaced = {flag.lstrip("-").partition("=")[0].replace("_", "-") for flag in added}
        replaced -= {"enable-admission-plugins", "controller-file"}  # these add up: ours must not get lost
        kept = {name: value for name, value in flags.items() if name not in replaced}
        port = self.member.port(program.name) if program.name in STANDARD_PORTS else program.port
        if replaced & _MOVE_THE_PORT:
            port = None
        arguments = [*as_arguments(kept), *added]
        twin = settings.swaps.get(program.name)
        if twin or not program.is_ours:
            return Command(program.name, [twin or program.name, *arguments], port, environment)
        argv = [*tools.own_program(program.name), *arguments]
        return Command(program.name, argv, port, environment, tools.main_module(program.name), arguments)

    def _serving_flags(self, program: Program) -> Flags:
        if not program.certificate:
            return {}
        return {
            "bind-address": "0.0.0.0" if self.spec.namespaced else "127.0.0.1",
            "secure-port": self.member.port(program.name),
            **serving_flags(program, self.folder.pki),
        }

    def _site(self, program: Program, host_name: str, address: str) -> Site:
        settings = self.spec.settings
        member = self.member
        own_first = sorted(members_of(self.spec), key=lambda each: each.number != self.number)
        client_urls = {member.etcd_url(), f"https://127.0.0.1:{member.port('etcd')}"}
        return Site(
            pki=self.folder.pki,
            hosts=self.folder.hosts,
            host_name=host_name,
            address=address,
            is_alone=member.alone,
            is_ours=not settings.swaps.get(program.name),
            isolated=settings.isolated,
            pod_range=self.spec.pod_range,
            proxy_mode=settings.proxy_mode,
            hollow_nodes=settings.hollow_nodes,
            cloud_config=self.folder.cloud_config,
            controller_files=settings.controller_files,
            control_planes=[each.address for each in members_of(self.spec)],
            etcd_servers=[each.etcd_url() for each in own_first],
            logs=self.folder.logs,
            api_lender=self.folder.api_lender if self.spec.lends_api_port else None,
            ports={each.name: member.port(each.name) for each in programs_on("control-plane")},
            etcd_member={
                "data-dir": self.folder.etcd_data(member.name),
                "listen-client-urls": ",".join(sorted(client_urls)),
                "advertise-client-urls": member.etcd_url(),
                "listen-peer-urls": member.etcd_url("etcd-peer"),
                **member.etcd_identity(),
            },
        )
