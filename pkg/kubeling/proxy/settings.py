"""What the rules of every mode depend on, besides the Services."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RuleSettings:
    # How a pod's packet is told from an outsider's: by its source, or by the link that it came in on.
    pod_range: str = ""
    pod_interface: str = ""  # a trailing * matches any rest
    masquerade_all: bool = False
    masquerade_bit: int = 14
    # The node's addresses that take node ports; all of them if empty.
    node_port_ranges: tuple[str, ...] = ()
    localhost_node_ports: bool = False

    @property
    def mark(self) -> str:
        """Set on a packet that must leave with the node's address as its source."""
        return hex(1 << self.masquerade_bit)

    @property
    def knows_pods(self) -> bool:
        return bool(self.pod_range or self.pod_interface)
