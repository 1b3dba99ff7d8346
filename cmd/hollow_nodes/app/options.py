"""The flags of hollow-nodes."""

from ipaddress import IPv4Address
from pathlib import Path

from kubekit.component_base.client_options import ClientOptions
from kubekit.component_base.options import Count, flag, group
from kubekit.component_base.program import ProgramOptions
from kubekit.component_base.serving_options import SecureServingOptions


class HollowOptions(ProgramOptions):
    """Hollow node flags"""

    root_dir: Path = flag("/var/lib/hollow-nodes", "Where each node gets a folder for its pods' records.")
    node_ip: IPv4Address = flag(
        "127.0.0.1", "The address that every node reports: where this program serves."
    )
    node_lease_duration_seconds: Count = flag(40, "Each node's Lease is renewed four times in this.")

    client: ClientOptions = group()
    serving: SecureServingOptions = group(secure_port=10250)
