"""The command line of every program in a lab: what an operator would type."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from kubekit.component_base.version import architecture
from kubeling.lab import addresses, tools
from kubeling.lab.credentials import FRONT_PROXY
from kubeling.lab.folder import LabFolder
from kubeling.lab.members import STANDARD_PORTS, Member, members_of
from kubeling.lab.node_files import FAST_LEASE_SECONDS
from kubeling.lab.spec import LabSpec, NodeSpec
from kubeling.lab.swaps import flags_of_twin

# With --fast, a silent node is marked after 5 s, and its pods are evicted 2 s later.
_FAST_FLAGS: Mapping[str, Mapping[str, object]] = {
    "kube-apiserver": {
        "default-not-ready-toleration-seconds": 2,
        "default-unreachable-toleration-seconds": 2,
    },
    "kube-controller-manager": {
        "node-monitor-period": "500ms",
        "node-monitor-grace-period": "5s",
        "node-eviction-rate": 10,
    },
    "hollow-nodes": {"node-lease-duration-seconds": FAST_LEASE_SECONDS},
}
Flags = Mapping[str, object]


@dataclass(frozen=True)
class Command:
    program: str
    argv: list[str]
    # On its host's loopback; that it accepts connections there shows that the program has started.
    port: int | None = None
    environment: Mapping[str, str] = field(default_factory=dict)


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

    def control_plane(self) -> list[Command]:
        commands = [self._etcd(), self._apiserver(), self._controller_manager(), self._scheduler()]
        return commands + ([self._cloud_controller_manager(), self._dns()] if self.spec.namespaced else [])

    def node(self, node: NodeSpec, proxy_environment: Mapping[str, str]) -> list[Command]:
        config = self.folder.hosts / node.name / "containerd.toml"
        containerd = self._command("containerd", ["containerd"], {"config": config}, None, proxy_environment)
        return [containerd, self._kubelet(node), self._proxy(node)]

    def _etcd(self) -> Command:
        pki, member = self.folder.pki, self.member
        tls = {
            "cert-file": pki / "etcd.crt",
            "key-file": pki / "etcd.key",
            "trusted-ca-file": pki / "etcd-ca.crt",
            "client-cert-auth": True,
        }
        flags = {
            "data-dir": self.folder.etcd_data(member.name),
            "logger": "zap",
            # It holds this many writes in memory, and before 3.6 ten times as many by default.
            "snapshot-count": 10_000,
            "listen-client-urls": ",".join(
                sorted({member.etcd_url(), f"https://127.0.0.1:{member.port('etcd')}"})
            ),
            "advertise-client-urls": member.etcd_url(),
            "listen-peer-urls": member.etcd_url("etcd-peer"),
            **member.etcd_identity(),
            # A lone member waits out one election timeout before it elects itself. Among several,
            # the pre-vote keeps one that comes back from unseating the leader.
            **({"heartbeat-interval": 20, "election-timeout": 100} if member.alone else {"pre-vote": True}),
            **tls,
            **{f"peer-{name}": value for name, value in tls.items()},
        }
        unlocked = {} if architecture() == "amd64" else {"ETCD_UNSUPPORTED_ARCH": architecture()}
        return self._command("etcd", ["etcd"], flags, member.port("etcd"), unlocked)

    def _apiserver(self) -> Command:
        pki = self.folder.pki
        own_first = sorted(members_of(self.spec), key=lambda member: member.number != self.number)
        return self._serving(
            "kube-apiserver",
            "apiserver",
            {
                "advertise-address": self.member.address,
                "etcd-servers": ",".join(member.etcd_url() for member in own_first),
                **({} if self.spec.settings.swaps.get("kube-apiserver") else {"etcd-reclaim-space": True}),
                "etcd-cafile": pki / "etcd-ca.crt",
                "etcd-certfile": pki / "apiserver-etcd-client.crt",
                "etcd-keyfile": pki / "apiserver-etcd-client.key",
                "kubelet-certificate-authority": pki / "ca.crt",
                "kubelet-client-certificate": pki / "apiserver-kubelet-client.crt",
                "kubelet-client-key": pki / "apiserver-kubelet-client.key",
                "kubelet-preferred-address-types": "InternalIP",
                "service-cluster-ip-range": addresses.SERVICE_RANGE,
                "allow-privileged": True,
                # Our defaults, but not those of upstream's binary.
                "authorization-mode": "Node,RBAC",
                "enable-admission-plugins": "NodeRestriction",
                "enable-bootstrap-token-auth": True,
                "service-account-issuer": f"https://kubernetes.default.svc.{addresses.CLUSTER_DOMAIN}",
                "service-account-key-file": pki / "sa.key",
                "service-account-signing-key-file": pki / "sa.key",
                "enable-aggregator-routing": True,
                "proxy-client-cert-file": pki / f"{FRONT_PROXY}.crt",
                "proxy-client-key-file": pki / f"{FRONT_PROXY}.key",
                "requestheader-client-ca-file": pki / "front-proxy-ca.crt",
                "requestheader-allowed-names": FRONT_PROXY,
                "requestheader-username-headers": "X-Remote-User",
                "requestheader-uid-headers": "X-Remote-Uid",
                "requestheader-group-headers": "X-Remote-Group",
                "requestheader-extra-headers-prefix": "X-Remote-Extra-",
            },
        )

    def _controller_manager(self) -> Command:
        pki = self.folder.pki
        flags = {
            "allocate-node-cidrs": True,
            "cluster-cidr": self.spec.pod_range,
            "controllers": "*,bootstrapsigner,tokencleaner",
            "use-service-account-credentials": True,
            "service-account-private-key-file": pki / "sa.key",
            "root-ca-file": pki / "ca.crt",
            "cluster-signing-cert-file": pki / "ca.crt",
            "cluster-signing-key-file": pki / "ca.key",
        }
        return self._elected("kube-controller-manager", flags)

    def _scheduler(self) -> Command:
        return self._elected("kube-scheduler", {})

    def _cloud_controller_manager(self) -> Command:
        flags = {
            "kubeconfig": self.folder.pki / "cloud-controller-manager.conf",
            "cloud-provider": "lab",
            "cloud-config": self.folder.cloud_config,
            "leader-elect": not self.member.alone,
            "secure-port": 0,
        }
        return self._own("cloud-controller-manager", flags, None)

    def _dns(self) -> Command:
        flags = {
            "kubeconfig": self.folder.pki / "kube-dns.conf",
            "domain": addresses.CLUSTER_DOMAIN,
            "nameservers": "" if self.spec.settings.isolated else addresses.UPLINK_DNS,
            "resolv-conf": "",
            "healthz-bind-address": "127.0.0.1:0",
        }
        return self._own("kube-dns", flags, 53)

    def hollow_nodes(self) -> Command:
        flags = {
            "root-dir": self.folder.hosts / "hollow",
            "node-ip": self.api_address,
            "v": 0,
        }
        return self._client_and_server("hollow-nodes", flags)

    def _kubelet(self, node: NodeSpec) -> Command:
        pki = self.folder.pki
        flags = {
            "config": self.folder.hosts / node.name / "kubelet.yaml",
            "bootstrap-kubeconfig": pki / "bootstrap-kubelet.conf",
            "kubeconfig": "/var/lib/kubelet/kubeconfig",
            "node-ip": node.address,
            "cloud-provider": "external",
            "provider-id": node.provider_id,
        }
        return self._own("kubelet", flags, 10248)

    def _proxy(self, node: NodeSpec) -> Command:
        mode = self.spec.settings.proxy_mode
        flags = {
            "kubeconfig": self.folder.pki / "kube-proxy.conf",
            "cluster-cidr": addresses.POD_RANGE,
            # These two would be felt by the whole machine.
            "conntrack-max-per-core": 0,
            "oom-score-adj": 0,
            **({} if mode == "iptables" else {"proxy-mode": mode}),
        }
        return self._own("kube-proxy", flags, 10256)

    def _elected(self, program: str, flags: Flags) -> Command:
        return self._client_and_server(program, {"leader-elect": not self.member.alone, **flags})

    def _client_and_server(self, program: str, flags: Flags) -> Command:
        uses = "kubeconfig", "authentication-kubeconfig", "authorization-kubeconfig"
        common = dict.fromkeys(uses, self.folder.pki / f"{program}.conf")
        return self._serving(program, program, {**common, **flags})

    def _serving(self, program: str, certificate: str, flags: Flags) -> Command:
        pki = self.folder.pki
        serving = {
            "bind-address": "0.0.0.0" if self.spec.namespaced else "127.0.0.1",
            "secure-port": self.member.port(program),
            "tls-cert-file": pki / f"{certificate}.crt",
            "tls-private-key-file": pki / f"{certificate}.key",
            "client-ca-file": pki / "ca.crt",
        }
        return self._own(program, {**serving, **flags}, self.member.port(program))

    def _own(self, program: str, flags: Flags, port: int | None) -> Command:
        if twin := self.spec.settings.swaps.get(program):
            flags = {"v": 2, **flags, **flags_of_twin(program, self.folder.hosts)}
            return self._command(program, [twin], flags, port, {})
        return self._command(program, tools.own_program(program), {"v": 2, **flags}, port, {})

    def _command(
        self,
        program: str,
        executable: list[str],
        flags: Flags,
        port: int | None,
        environment: Mapping[str, str],
    ) -> Command:
        flags = {**flags, **(_FAST_FLAGS.get(program, {}) if self.spec.settings.fast else {})}
        added = self.spec.settings.flags.get(program, [])
        replaced = {flag.lstrip("-").partition("=")[0].replace("_", "-") for flag in added}
        replaced.discard("enable-admission-plugins")  # these add up: NodeRestriction must not get lost
        own = [f"--{name}={_text(value)}" for name, value in flags.items() if name not in replaced]
        moved = replaced & {"secure-port", "healthz-port", "healthz-bind-address", "bind-address"}
        moved |= replaced & {"dns-port", "dns-bind-address"}
        return Command(program, [*executable, *own, *added], None if moved else port, environment)


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
