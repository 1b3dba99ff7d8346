"""Every program of a cluster, one to a row: where it runs, who it is, and its flags.

To add a program, add a row. A lab then starts it, and it gets its kubeconfig, roles and serving certificate
there, in the compose lab and from `kubeling certs`. Docker and systemd need files, so
`hack/update-program-files` writes the row's part of docker-compose.yml and of hack/systemd from it.
"""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from kubeling.lab.network import addresses

# By name, without the dashes. A list repeats the flag.
Flags = Mapping[str, object]

FRONT_PROXY = "front-proxy-client"
FAST_LEASE_SECONDS = 4
_HOLLOW_NODES_PER_PROCESS = 500
_GATEWAY_API = "gateway.networking.k8s.io"
# For a kube-proxy whose node shares a kernel with others. These two would be felt by the whole machine.
GUEST_PROXY_FLAGS: Flags = {"conntrack-max-per-core": 0, "oom-score-adj": 0}


@dataclass(frozen=True)
class Site:
    """What a program's flags may depend on in a lab."""

    pki: Path
    hosts: Path  # the folder in which each host has its own
    host_name: str
    address: str
    is_alone: bool  # whether there is one control plane
    is_ours: bool  # or upstream's binary
    isolated: bool
    pod_range: str
    proxy_mode: str
    hollow_nodes: int
    cloud_config: Path
    controller_files: Sequence[Path]
    control_planes: Sequence[str]  # their addresses
    etcd_servers: Sequence[str]
    etcd_member: Flags
    logs: Path
    # Where the API server borrows its port on the machine, if it does.
    api_lender: Path | None
    # Of this host's control plane, by program.
    ports: Mapping[str, int]

    @property
    def home(self) -> Path:
        return self.hosts / self.host_name


class Identity(NamedTuple):
    user: str
    # ClusterRoles that exist already, and the rules of one of its own, `kubeling:PROGRAM`.
    roles: Sequence[str] = ()
    rules: Sequence[str] = ()


@dataclass(frozen=True)
class Installation:
    """How a program runs outside a lab: in a container of the compose lab, or by hand under systemd."""

    description: str
    # These come after the flags that it has anywhere. Each is given the folder with the certificates.
    compose_flags: Callable[[Path], Flags] = lambda _: {}
    by_hand_flags: Callable[[Path], Flags] = lambda _: {}
    # Where Docker asks whether it is healthy, if not at /healthz on its HTTPS port.
    health_url: str = ""
    # For the top of its file in /etc/default.
    hint: str = ""
    # More lines for its compose service, and for two sections of its unit.
    compose_lines: Sequence[str] = ()
    unit_lines: Sequence[str] = ()
    service_lines: Sequence[str] = ()


@dataclass(frozen=True)
class Program:
    name: str
    # "network" is beside the control plane, in a lab with real nodes. "hollow" is once in a lab.
    runs_on: Literal["control-plane", "network", "node", "hollow"]
    # Once it accepts connections here, it has started.
    port: int | None = None
    # It gets `pki/NAME.conf`, and these roles.
    identity: Identity | None = None
    # The name of its serving certificate in `pki`, if it serves HTTPS on that port.
    certificate: str = ""
    is_ours: bool = True
    # Whether `--swap` can put upstream's in its place.
    has_twin: bool = False
    # What it needs wherever it runs, given the folder with the certificates.
    flags: Callable[[Path], Flags] = lambda _: {}
    lab_flags: Callable[[Site], Flags] = lambda _: {}
    # With --fast, a silent node is marked after 5 s, and its pods are evicted 2 s later.
    fast_flags: Flags = field(default_factory=dict)
    installation: Installation | None = None


def provider_id_of(node_name: str) -> str:
    return f"lab://{node_name}"


def _etcd(site: Site) -> Flags:
    tls = {
        "cert-file": site.pki / "etcd.crt",
        "key-file": site.pki / "etcd.key",
        "trusted-ca-file": site.pki / "etcd-ca.crt",
        "client-cert-auth": True,
    }
    # A lone member waits out one election timeout before it elects itself. Among several,
    # the pre-vote keeps one that comes back from unseating the leader.
    elections: Flags = (
        {"heartbeat-interval": 20, "election-timeout": 100} if site.is_alone else {"pre-vote": True}
    )
    return {
        "logger": "zap",
        # It holds this many writes in memory, and before 3.6 ten times as many by default.
        "snapshot-count": 10_000,
        **site.etcd_member,
        **elections,
        **tls,
        **{f"peer-{name}": value for name, value in tls.items()},
    }


def _api_server(pki: Path) -> Flags:
    return {
        "etcd-cafile": pki / "etcd-ca.crt",
        "etcd-certfile": pki / "apiserver-etcd-client.crt",
        "etcd-keyfile": pki / "apiserver-etcd-client.key",
        "kubelet-certificate-authority": pki / "ca.crt",
        "kubelet-client-certificate": pki / "apiserver-kubelet-client.crt",
        "kubelet-client-key": pki / "apiserver-kubelet-client.key",
        "kubelet-preferred-address-types": "InternalIP",
        "service-cluster-ip-range": addresses.SERVICE_RANGE,
        # Our defaults, but not those of upstream's binary.
        "authorization-mode": "Node,RBAC",
        "enable-admission-plugins": "NodeRestriction",
        "enable-bootstrap-token-auth": True,
        "service-account-issuer": f"https://kubernetes.default.svc.{addresses.CLUSTER_DOMAIN}",
        "service-account-key-file": pki / "sa.key",
        "service-account-signing-key-file": pki / "sa.key",
    }


def _api_server_in_lab(site: Site) -> Flags:
    return {
        "advertise-address": site.address,
        "etcd-servers": ",".join(site.etcd_servers),
        **(_beyond_upstream(site) if site.is_ours else {}),
        "allow-privileged": True,
        "enable-aggregator-routing": True,
        **_front_proxy(site.pki),
    }


def _beyond_upstream(site: Site) -> Flags:
    flags: dict[str, object] = {"etcd-reclaim-space": True, "process-log-dir": site.logs}
    if site.is_alone:  # then they hold no lease
        flags["controller-manager-port"] = site.ports["kube-controller-manager"]
        flags["scheduler-port"] = site.ports["kube-scheduler"]
    if site.api_lender:
        flags["borrow-listener"] = site.api_lender
    return flags


def _front_proxy(pki: Path) -> Flags:
    """How the API server tells an aggregated server who the user is."""
    return {
        "proxy-client-cert-file": pki / f"{FRONT_PROXY}.crt",
        "proxy-client-key-file": pki / f"{FRONT_PROXY}.key",
        "requestheader-client-ca-file": pki / "front-proxy-ca.crt",
        "requestheader-allowed-names": FRONT_PROXY,
        "requestheader-username-headers": "X-Remote-User",
        "requestheader-uid-headers": "X-Remote-Uid",
        "requestheader-group-headers": "X-Remote-Group",
        "requestheader-extra-headers-prefix": "X-Remote-Extra-",
    }


def _api_server_in_compose(pki: Path) -> Flags:
    return {
        "etcd-servers": "https://etcd:2379",
        "allow-privileged": True,
        "default-not-ready-toleration-seconds": 10,
        "default-unreachable-toleration-seconds": 10,
        **_front_proxy(pki),
    }


def _api_server_by_hand(pki: Path) -> Flags:
    return {**_serving_with("apiserver", pki), "etcd-servers": "https://127.0.0.1:2379"}


def _controller_manager(pki: Path) -> Flags:
    return {
        "allocate-node-cidrs": True,
        "use-service-account-credentials": True,
        "cluster-signing-cert-file": pki / "ca.crt",
        "cluster-signing-key-file": pki / "ca.key",
    }


def _controller_manager_in_lab(site: Site) -> Flags:
    return {
        "leader-elect": not site.is_alone,
        "cluster-cidr": site.pod_range,
        "controllers": "*,bootstrapsigner,tokencleaner",
        "controller-file": list(site.controller_files),
        "service-account-private-key-file": site.pki / "sa.key",
        "root-ca-file": site.pki / "ca.crt",
        **({"nodes-share-volumes": True} if site.is_ours else {}),
        # Or upstream's would make a folder on the machine.
        **({} if site.is_ours else {"flex-volume-plugin-dir": site.hosts / "control" / "volume-plugins"}),
    }


def _controller_manager_in_compose(pki: Path) -> Flags:
    return {
        "cluster-cidr": addresses.POD_RANGE,
        "controllers": "*,bootstrapsigner,tokencleaner",
        "service-account-private-key-file": pki / "sa.key",
        "root-ca-file": pki / "ca.crt",
        "node-monitor-grace-period": "20s",
        "nodes-share-volumes": True,
    }


def _cloud_controller_manager(site: Site) -> Flags:
    return {
        "cloud-provider": "lab",
        "cloud-config": site.cloud_config,
        "leader-elect": not site.is_alone,
        "secure-port": 0,
    }


def _dns(site: Site) -> Flags:
    return {
        "domain": addresses.CLUSTER_DOMAIN,
        "nameservers": "" if site.isolated else addresses.UPLINK_DNS,
        "resolv-conf": "",
        "healthz-bind-address": "127.0.0.1:0",
    }


def _ingress(site: Site) -> Flags:
    return {
        "load-balancers": True,
        "proxy-addresses": ",".join(site.control_planes),
        "work-dir": site.home / "ingress",
    }


def _kubelet(site: Site) -> Flags:
    return {
        "config": site.home / "kubelet.yaml",
        "bootstrap-kubeconfig": site.pki / "bootstrap-kubelet.conf",
        "kubeconfig": "/var/lib/kubelet/kubeconfig",
        "node-ip": site.address,
        "cloud-provider": "external",
        "provider-id": provider_id_of(site.host_name),
    }


def _proxy(site: Site) -> Flags:
    if site.proxy_mode == "iptables":
        return GUEST_PROXY_FLAGS
    return {**GUEST_PROXY_FLAGS, "proxy-mode": site.proxy_mode}


def _hollow_nodes(site: Site) -> Flags:
    """The control plane needs as many cores as the nodes do."""
    needed = math.ceil(site.hollow_nodes / _HOLLOW_NODES_PER_PROCESS)
    processes = max(1, min(needed, (os.cpu_count() or 1) // 2))
    return {"root-dir": site.home, "node-ip": site.address, "processes": processes, "v": 0}


# In the order in which a host starts them.
TABLE = [
    Program("etcd", "control-plane", 2379, is_ours=False, lab_flags=_etcd),
    Program(
        "kube-apiserver",
        "control-plane",
        6443,
        certificate="apiserver",
        has_twin=True,
        flags=_api_server,
        lab_flags=_api_server_in_lab,
        fast_flags={"default-not-ready-toleration-seconds": 2, "default-unreachable-toleration-seconds": 2},
        installation=Installation("API server", _api_server_in_compose, _api_server_by_hand),
    ),
    Program(
        "kube-controller-manager",
        "control-plane",
        10257,
        Identity("system:kube-controller-manager"),
        certificate="kube-controller-manager",
        has_twin=True,
        flags=_controller_manager,
        lab_flags=_controller_manager_in_lab,
        fast_flags={
            "node-monitor-period": "500ms",
            "node-monitor-grace-period": "5s",
            "node-eviction-rate": 10,
        },
        installation=Installation(
            "controller manager",
            _controller_manager_in_compose,
            lambda _: {"cluster-cidr": addresses.POD_RANGE},
        ),
    ),
    Program(
        "kube-scheduler",
        "control-plane",
        10259,
        Identity("system:kube-scheduler"),
        certificate="kube-scheduler",
        has_twin=True,
        lab_flags=lambda site: {"leader-elect": not site.is_alone},
        installation=Installation("scheduler"),
    ),
    Program(
        "cloud-controller-manager",
        "network",
        identity=Identity(
            "system:cloud-controller-manager",
            rules=[
                "list watch patch delete on nodes",
                "list watch on services",
                "patch on nodes/status services/status",
                "create patch on events",
                "create on leases in coordination.k8s.io",
                "get update on leases in coordination.k8s.io named cloud-controller-manager",
            ],
        ),
        lab_flags=_cloud_controller_manager,
    ),
    Program(
        "kube-dns",
        "network",
        53,
        Identity(
            "system:kube-dns",
            rules=["list watch on services", "list watch on endpointslices in discovery.k8s.io"],
        ),
        lab_flags=_dns,
        installation=Installation(
            "cluster DNS",
            health_url="http://127.0.0.1:8081/healthz",
            hint="Beside systemd-resolved, add --dns-bind-address=ADDRESS.",
        ),
    ),
    Program(
        "kube-ingress",
        "network",
        10254,
        Identity(
            "system:kube-ingress",
            rules=[
                "list watch on namespaces secrets",
                "list watch create patch delete on services",
                "list watch create patch on endpointslices in discovery.k8s.io",
                "create patch on events",
                "list watch on customresourcedefinitions in apiextensions.k8s.io",
                "list watch on ingresses in networking.k8s.io",
                "list watch create on ingressclasses in networking.k8s.io",
                "update on ingresses/status in networking.k8s.io",
                f"list watch on gateways httproutes referencegrants in {_GATEWAY_API}",
                f"list watch create on gatewayclasses in {_GATEWAY_API}",
                f"update on gatewayclasses/status gateways/status httproutes/status in {_GATEWAY_API}",
            ],
        ),
        lab_flags=_ingress,
        installation=Installation(
            "Ingress and Gateway controller",
            health_url="http://127.0.0.1:10254/healthz",
            hint="Where ports 80 and 443 are taken, add --http-port and --https-port.",
            compose_lines=[
                "# It needs routes to the pods.",
                """entrypoint: [sh, -c, 'kubeling compose routes & exec "$$@"', sh]""",
                "cap_add: [NET_ADMIN]",
                'ports: ["127.0.0.1:${KUBELING_HTTP_PORT:-}:80", "127.0.0.1:${KUBELING_HTTPS_PORT:-}:443"]',
            ],
        ),
    ),
    Program(
        "containerd", "node", is_ours=False, lab_flags=lambda site: {"config": site.home / "containerd.toml"}
    ),
    Program("kubelet", "node", 10248, has_twin=True, lab_flags=_kubelet),
    Program(
        "kube-proxy",
        "node",
        10256,
        Identity("system:kube-proxy"),
        has_twin=True,
        flags=lambda _: {"cluster-cidr": addresses.POD_RANGE},
        lab_flags=_proxy,
        installation=Installation("Service proxy"),
    ),
    Program(
        "kube-network-policy",
        "node",
        10266,
        Identity(
            "system:kube-network-policy",
            rules=[
                "list watch on pods namespaces",
                "list watch on networkpolicies in networking.k8s.io",
                "list watch on endpointslices in discovery.k8s.io",
            ],
        ),
        flags=lambda _: {"cluster-cidr": addresses.POD_RANGE},
        installation=Installation(
            "NetworkPolicy agent",
            unit_lines=["Before=kubelet.service"],
            service_lines=[
                "# No pod may start before the node has rules.",
                "ExecStartPre=/usr/bin/env kube-network-policy --close $KUBE_NETWORK_POLICY_ARGS",
            ],
        ),
    ),
    Program(
        "hollow-nodes",
        "hollow",
        10250,
        Identity("kubeling:hollow-nodes", roles=["system:node"], rules=["list watch on jobs in batch"]),
        certificate="hollow-nodes",
        lab_flags=_hollow_nodes,
        fast_flags={"node-lease-duration-seconds": FAST_LEASE_SECONDS},
    ),
]

PROGRAMS = tuple(program.name for program in TABLE)


def programs_on(*places: str) -> list[Program]:
    return [program for program in TABLE if program.runs_on in places]


def flags_anywhere(program: Program, pki: Path) -> Flags:
    """The flags that it has in a lab, in the compose lab and when it is installed by hand."""
    kubeconfig = {"kubeconfig": pki / f"{program.name}.conf"} if program.identity else {}
    return {**kubeconfig, **program.flags(pki)}


def serving_flags(program: Program, pki: Path) -> Flags:
    """Those with which it serves HTTPS, if it does."""
    if not program.certificate:
        return {}
    flags = dict(_serving_with(program.certificate, pki))
    if program.identity:  # it asks the API server about those who call it
        flags["authentication-kubeconfig"] = pki / f"{program.name}.conf"
        flags["authorization-kubeconfig"] = pki / f"{program.name}.conf"
    return flags


def _serving_with(certificate: str, pki: Path) -> Flags:
    return {
        "tls-cert-file": pki / f"{certificate}.crt",
        "tls-private-key-file": pki / f"{certificate}.key",
        "client-ca-file": pki / "ca.crt",
    }


def as_arguments(flags: Flags) -> list[str]:
    arguments = []
    for name, given in flags.items():
        for value in given if isinstance(given, list) else [given]:
            text = str(value).lower() if isinstance(value, bool) else str(value)
            arguments.append(f"--{name}={text}")
    return arguments
