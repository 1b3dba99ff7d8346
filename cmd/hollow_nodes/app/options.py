"""The flags of hollow-nodes."""

from ipaddress import IPv4Address
from pathlib import Path

from kubekit.apiserver.status_server import StatusServingOptions
from kubekit.component_base.client_options import ClientOptions
from kubekit.component_base.options import Count, flag, group
from kubekit.component_base.program import ProgramOptions

# Besides health, a kubelet's routes, which here give one fixed answer.
_OPEN_PATHS = [
    *("/healthz", "/livez", "/readyz"),
    *(f"/{route}/*" for route in ("containerLogs", "exec", "attach", "portForward", "stats")),
]


class HollowOptions(ProgramOptions):
    """Hollow node flags"""

    root_dir: Path = flag("/var/lib/hollow-nodes", "Where each node gets a folder for its pods' records.")
    node_ip: IPv4Address = flag(
        "127.0.0.1", "The address that every node reports: where this program serves."
    )
    node_lease_duration_seconds: Count = flag(40, "Each node's Lease is renewed four times in this.")

    client: ClientOptions = group()
    serving: StatusServingOptions = group(secure_port=10250, authorization_always_allow_paths=_OPEN_PATHS)
