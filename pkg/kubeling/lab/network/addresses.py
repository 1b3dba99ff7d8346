"""The lab's address plan. Every lab has the same one, since each has its own network namespaces."""

LAB_RANGE = "10.200.0.0/16"
HOST_PREFIX_LENGTH = 24
HOST_RANGE = f"10.200.0.0/{HOST_PREFIX_LENGTH}"
GATEWAY = "10.200.0.1"
CONTROL_PLANE = "10.200.0.2"
# Between the gateway and slirp4netns, which answers DNS at its third address.
UPLINK_RANGE = "10.200.255.0/24"
UPLINK_DNS = "10.200.255.3"
POD_RANGE = "10.244.0.0/16"
# In a lab without real nodes, where no packet is sent: room for 8,192 hollow ones.
SIMULATED_POD_RANGE = "10.224.0.0/11"
SERVICE_RANGE = "10.96.0.0/16"
KUBERNETES_SERVICE = "10.96.0.1"
CLUSTER_DNS = "10.96.0.10"
CLUSTER_DOMAIN = "cluster.local"
OWN_RANGES = (LAB_RANGE, POD_RANGE, SERVICE_RANGE)
REGISTRY_PORT = 5000  # on the gateway
MAX_NODES = 200


def node_address(number: int) -> str:
    return f"10.200.0.{10 + number}"


def control_plane_address(number: int) -> str:
    return f"10.200.0.{1 + number}"
