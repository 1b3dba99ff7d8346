"""The flags that tune the controllers."""

from collections.abc import Iterator, Mapping
from typing import Annotated, ClassVar

from pydantic import Field, IPvAnyNetwork

from kubekit.apimachinery.config_files import Duration
from kubekit.component_base.feature_gates import FeatureGateOptions
from kubekit.component_base.options import Options, Period, ReadableFile, flag, group
from kubekit.component_base.program import ProgramOptions
from kubekit.component_helpers.volumes import SHARED_FOLDER
from kubeling.controller.trust.options import TrustOptions

NotNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Features(FeatureGateOptions):
    """Feature gates"""

    known: ClassVar[Mapping[str, bool]] = {"TaintNodesByCondition": True, "TaintBasedEvictions": True}


class NodeIpamOptions(Options):
    """Node IPAM flags"""

    allocate_node_cidrs: bool = flag(False, "Give each node a range of pod addresses.")
    cluster_cidr: list[IPvAnyNetwork] = flag([], "The range of all pod addresses; one for each IP family.")
    service_cluster_ip_range: list[IPvAnyNetwork] = flag([], "Ranges that no node may be given.")
    node_cidr_mask_size: Annotated[int, Field(ge=0)] = flag(
        0, "The prefix length of a node's range; 0 means 24 for IPv4 and 64 for IPv6."
    )

    def problems(self) -> Iterator[str]:
        if not self.allocate_node_cidrs:
            return
        if not self.cluster_cidr:
            yield "--cluster-cidr is required with --allocate-node-cidrs"
        if len({network.version for network in self.cluster_cidr}) < len(self.cluster_cidr):
            yield "--cluster-cidr may name only one range for each IP family"
        if self.node_cidr_mask_size and len(self.cluster_cidr) > 1:
            yield "--node-cidr-mask-size needs a --cluster-cidr of one IP family"
        for network in self.cluster_cidr:
            if not network.prefixlen <= self.mask_size(network.version) <= network.max_prefixlen:
                yield (
                    f"--node-cidr-mask-size must be between {network.prefixlen} and {network.max_prefixlen}"
                    f" for --cluster-cidr {network}"
                )

    def mask_size(self, ip_version: int) -> int:
        return self.node_cidr_mask_size or (24 if ip_version == 4 else 64)


class NodeLifecycleOptions(Options):
    """Node lifecycle flags"""

    node_monitor_period: Period = flag("5s", "How often the nodes' heartbeats are checked.")
    node_startup_grace_period: Period = flag(
        "60s", "How long a new node may take to report for the first time."
    )
    node_monitor_grace_period: Period = flag(
        "50s", "How long a node may be silent before it is marked Unknown."
    )
    node_eviction_rate: NotNegative = flag(0.1, "Failed nodes that are emptied each second, in each zone.")
    secondary_node_eviction_rate: NotNegative = flag(
        0.01, "The same, in a large zone that is partly disrupted."
    )
    large_cluster_size_threshold: Annotated[int, Field(ge=0)] = flag(
        50, "A partly disrupted zone with this many nodes or fewer evicts nothing."
    )
    unhealthy_zone_threshold: Annotated[float, Field(ge=0, le=1)] = flag(
        0.55, "The share of failed nodes (and at least 3) at which a zone is partly disrupted."
    )
    enable_taint_manager: bool = flag(True, "Evict the pods that do not tolerate a node's NoExecute taints.")
    pod_eviction_timeout: Duration = flag(
        "5m", "With TaintBasedEvictions=false, how long a failed node keeps its pods."
    )


class AutoscalerOptions(Options):
    """Horizontal pod autoscaler flags"""

    horizontal_pod_autoscaler_sync_period: Period = flag(
        "15s", "How often each autoscaler reads its metrics."
    )
    horizontal_pod_autoscaler_downscale_stabilization: Duration = flag(
        "5m", "How long a higher recommendation holds off a lower one."
    )
    horizontal_pod_autoscaler_tolerance: NotNegative = flag(
        0.1, "How far usage may be from its target, as a share of it, without scaling."
    )
    horizontal_pod_autoscaler_cpu_initialization_period: Duration = flag(
        "5m", "How long after a pod's start its CPU use counts only once it is ready."
    )
    horizontal_pod_autoscaler_initial_readiness_delay: Duration = flag(
        "30s", "A pod that turned unready this soon after its start counts as never ready."
    )


class ControllerOptions(ProgramOptions):
    """Controller flags"""

    controllers: list[str] = flag(["*"], "Which controllers run.")
    controller_file: list[ReadableFile] = flag([], "A Python file with controllers of your own. Repeatable.")
    enable_garbage_collector: bool = flag(True, "Delete the objects whose owners are gone.")
    terminated_pod_gc_threshold: int = flag(12500, "How many finished pods are kept; 0 or less keeps all.")
    max_endpoints_per_slice: Annotated[int, Field(ge=1, le=1000)] = flag(
        100, "The most endpoints in one EndpointSlice of a Service's pods."
    )
    volume_helper_image: str = flag(
        "localhost/busybox:lab",
        "The image, with a shell, of the pods that make and remove the folders of volumes.",
    )
    nodes_share_volumes: bool = flag(
        False, f"Says that {SHARED_FOLDER} is one folder on all nodes, so that claims can be ReadWriteMany."
    )

    features: Features = group()
    ipam: NodeIpamOptions = group()
    node_lifecycle: NodeLifecycleOptions = group()
    autoscaler: AutoscalerOptions = group()
    trust: TrustOptions = group()
