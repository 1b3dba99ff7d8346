"""The flags of hollow-nodes."""

from collections.abc import Iterator
from ipaddress import IPv4Address
from pathlib import Path

from kubekit.apiserver.status_server import StatusServingOptions
from kubekit.component_base.client_options import ClientOptions
from kubekit.component_base.options import Count, flag, group
from kubekit.component_base.program import ProgramOptions

_MOST_PROCESSES = 64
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
    processes: int = flag(1, "How many processes share the nodes. Each can use one core.")
    shard: int = flag(0, "Which of those this one is. The first, 0, starts the others.")

    client: ClientOptions = group()
    serving: StatusServingOptions = group(secure_port=10250, authorization_always_allow_paths=_OPEN_PATHS)

    def problems(self) -> Iterator[str]:
        if not 1 <= self.processes <= _MOST_PROCESSES:
            yield f"--processes must be from 1 to {_MOST_PROCESSES}"
        elif not 0 <= self.shard < self.processes:
            yield "--shard must be at least 0, and less than --processes"
