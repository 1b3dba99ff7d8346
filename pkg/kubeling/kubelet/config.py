"""The kubelet's settings. Each is a flag, and a field of the KubeletConfiguration file, with one default."""

import re
import socket
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, IPvAnyAddress, NonNegativeInt

from kubekit.api.core_v1 import Taint
from kubekit.apimachinery import names
from kubekit.apimachinery.config_files import Duration
from kubekit.apimachinery.quantity import Quantity
from kubekit.component_base.options import Count, Options, Period, group, setting
from kubeling.kubelet.resources.thresholds import parse_threshold
from kubeling.kubelet.server.settings import AccessSettings, CertificateSettings, ServerSettings


def parse_taint(text: str) -> Taint:
    pair, _, effect = text.rpartition(":")
    key, _, value = pair.partition("=")
    if effect not in ("NoSchedule", "PreferNoSchedule", "NoExecute"):
        raise ValueError(f"{text!r} is not a taint such as key=value:NoSchedule")
    if complaint := names.qualified_name(key) or names.label_value(value):
        raise ValueError(f"the taint {text!r}: {complaint}")
    return {"key": key, "value": value, "effect": effect} if value else {"key": key, "effect": effect}


def _checked_by(parse: Any) -> AfterValidator:
    def check(text: str) -> str:
        parse(text)
        return text

    return AfterValidator(check)


def _taint_text(taint: object) -> object:
    if isinstance(taint, dict):
        return f"{taint.get('key', '')}={taint.get('value', '')}:{taint.get('effect', '')}"
    return taint


def _threshold_texts(value: object) -> object:
    return [f"{signal}<{amount}" for signal, amount in value.items()] if isinstance(value, dict) else value


Amount = Annotated[str, BeforeValidator(str), _checked_by(Quantity.parse)]
Percent = Annotated[int, Field(ge=0, le=100)]
TaintText = Annotated[str, BeforeValidator(_taint_text), _checked_by(parse_taint)]
Thresholds = Annotated[list[Annotated[str, _checked_by(parse_threshold)]], BeforeValidator(_threshold_texts)]
Reserved = dict[Literal["cpu", "memory", "ephemeral-storage", "pid"], Amount]
_HARD_EVICTION = [
    "memory.available<100Mi",
    "nodefs.available<10%",
    "nodefs.inodesFree<5%",
    "imagefs.available<15%",
    "imagefs.inodesFree<5%",
]


class SourceSettings(Options):
    """Pod source flags"""

    pod_manifest_path: str = setting("", "staticPodPath", "A file or folder of static pods.")
    file_check_frequency: Period = setting(
        "20s", "fileCheckFrequency", "How often that is read, besides on a change."
    )
    manifest_url: str = setting("", "staticPodURL", "A URL that serves static pods.")
    manifest_url_header: dict[
        str, Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
    ] = setting({}, "staticPodURLHeader", "Headers for that URL, as Name=value.")
    http_check_frequency: Period = setting("20s", "httpCheckFrequency", "How often that URL is fetched.")
    sync_frequency: Period = setting("1m", "syncFrequency", "The longest time between two syncs of a pod.")

    def problems(self) -> Iterator[str]:
        if self.manifest_url and not self.manifest_url.startswith(("http://", "https://")):
            yield "--manifest-url must begin with http:// or https://"


class NodeSettings(Options):
    """Node flags"""

    register_node: bool = setting(True, "registerNode", "Create the Node object.")
    register_with_taints: list[TaintText] = setting(
        [], "registerWithTaints", "Its taints, as key=value:Effect."
    )
    provider_id: str = setting("", "providerID", "The machine's name at its cloud provider.")
    node_status_update_frequency: Period = setting(
        "10s", "nodeStatusUpdateFrequency", "How often the status is checked."
    )
    node_status_report_frequency: Period = setting(
        "5m", "nodeStatusReportFrequency", "How often it is sent though unchanged."
    )
    node_status_max_images: int = setting(50, "nodeStatusMaxImages", "How many images it lists; -1 for all.")
    node_lease_duration_seconds: Count = setting(
        40, "nodeLeaseDurationSeconds", "The Lease is renewed four times in this."
    )
    make_iptables_util_chains: bool = setting(
        True, "makeIPTablesUtilChains", "Keep the kubelet's iptables chains in place."
    )
    shutdown_grace_period: Duration = setting(
        "0s", "shutdownGracePeriod", "How long a shutdown waits for pods; 0 is off."
    )
    shutdown_grace_period_critical_pods: Duration = setting(
        "0s",
        "shutdownGracePeriodCriticalPods",
        "The last part of that time, which is kept for critical pods.",
    )
    fail_swap_on: bool = setting(True, "failSwapOn", "Refuse to start on a machine with swap.")
    oom_score_adj: Annotated[int, Field(ge=-1000, le=1000)] = setting(
        -999, "oomScoreAdj", "The kubelet's own OOM score."
    )

    def complete(self) -> None:
        given = self.model_fields_set
        if "node_status_update_frequency" in given and "node_status_report_frequency" not in given:
            self.node_status_report_frequency = self.node_status_update_frequency

    def problems(self) -> Iterator[str]:
        if self.shutdown_grace_period_critical_pods > self.shutdown_grace_period:
            yield "--shutdown-grace-period-critical-pods must not be longer than --shutdown-grace-period"


class PodSettings(Options):
    """Pod and runtime flags"""

    container_runtime_endpoint: str = setting(
        "unix:///run/containerd/containerd.sock", "containerRuntimeEndpoint", "The runtime's CRI socket."
    )
    runtime_request_timeout: Period = setting(
        "2m", "runtimeRequestTimeout", "The limit for a call to it, pulls excepted."
    )
    serialize_image_pulls: bool = setting(True, "serializeImagePulls", "Pull one image at a time.")
    pod_logs_dir: Path = setting("/var/log/pods", "podLogsDir", "Where containers' logs go.")
    container_log_max_size: Amount = setting("10Mi", "containerLogMaxSize", "A log is rotated at this size.")
    container_log_max_files: Annotated[int, Field(ge=2)] = setting(
        5, "containerLogMaxFiles", "Log files a container keeps."
    )
    container_log_monitor_interval: Period = setting(
        "10s", "containerLogMonitorInterval", "How often sizes are checked."
    )
    max_container_restart_period: Period = setting(
        "5m",
        "crashLoopBackOff.maxContainerRestartPeriod",
        "The longest wait before a crashed container restarts.",
    )
    cluster_dns: list[IPvAnyAddress] = setting(
        [], "clusterDNS", "The name servers of pods with the ClusterFirst policy."
    )
    cluster_domain: str = setting("", "clusterDomain", "The cluster's DNS domain.")
    resolv_conf: str = setting("/etc/resolv.conf", "resolvConf", "The resolver settings that pods inherit.")
    pod_cidr: IPv4Network | None = setting(
        None, "podCIDR", "The pods' address range when there is no API server."
    )
    seccomp_default: bool = setting(
        False, "seccompDefault", "Give the runtime's seccomp profile to pods that name none."
    )
    allowed_unsafe_sysctls: list[str] = setting(
        [], "allowedUnsafeSysctls", "More sysctls that pods may set; * ends a prefix."
    )


class ResourceSettings(Options):
    """Resource flags"""

    max_pods: NonNegativeInt = setting(110, "maxPods", "How many pods the node takes.")
    pod_max_pids: int = setting(-1, "podPidsLimit", "How many processes a pod may have; -1 for no limit.")
    system_reserved: Reserved = setting(
        {}, "systemReserved", "What is kept for the system, as cpu=100m,memory=1Gi."
    )
    kube_reserved: Reserved = setting({}, "kubeReserved", "What is kept for the kubelet and the runtime.")
    cgroups_per_qos: bool = setting(True, "cgroupsPerQOS", "Make a cgroup for each QoS class and each pod.")
    cgroup_driver: Literal["cgroupfs", "systemd"] = setting(
        "cgroupfs", "cgroupDriver", "Who makes cgroups, if the runtime does not say."
    )
    cgroup_root: str = setting("/", "cgroupRoot", "The cgroup under which the pods' go.")
    enforce_node_allocatable: list[Literal["pods", "none"]] = setting(
        ["pods"], "enforceNodeAllocatable", "With pods, all pods together are limited to what is allocatable."
    )
    single_process_oom_kill: bool = setting(
        False,
        "singleProcessOOMKill",
        "On cgroup v2, kill one process of a container that is out of memory, not all.",
    )
    cpu_cfs_quota: bool = setting(True, "cpuCFSQuota", "Enforce CPU limits.")
    cpu_manager_policy: Literal["none", "static"] = setting(
        "none",
        "cpuManagerPolicy",
        "With static, Guaranteed containers that ask for whole CPUs get their own.",
    )
    reserved_cpus: str = setting(
        "", "reservedSystemCPUs", "The CPUs that no container gets for itself, such as 0-1."
    )
    eviction_hard: Thresholds = setting(
        _HARD_EVICTION, "evictionHard", "Below these, pods are evicted at once."
    )
    eviction_soft: Thresholds = setting(
        [], "evictionSoft", "Below these for a grace period, pods are evicted."
    )
    eviction_soft_grace_period: dict[str, Duration] = setting(
        {}, "evictionSoftGracePeriod", "That period, as signal=1m."
    )
    eviction_check_period: Period = setting("10s", "", "How often the thresholds are checked.")
    eviction_max_pod_grace_period: int = setting(
        0, "evictionMaxPodGracePeriod", "Seconds a pod gets in a soft eviction."
    )
    eviction_pressure_transition_period: Duration = setting(
        "5m", "evictionPressureTransitionPeriod", "How long a pressure condition outlasts its cause."
    )

    def problems(self) -> Iterator[str]:
        for signal in (parse_threshold(text).signal for text in self.eviction_soft):
            if signal not in self.eviction_soft_grace_period:
                yield f"--eviction-soft-grace-period must give a period for {signal}"
        if not re.fullmatch(r"(\d{1,4}(-\d{1,4})?(,(?=.)|$))*", self.reserved_cpus):
            yield "--reserved-cpus must be a list such as 0-1,4"
        reserved = self.reserved_cpus or "cpu" in self.system_reserved or "cpu" in self.kube_reserved
        if self.cpu_manager_policy == "static" and not reserved:
            yield "--cpu-manager-policy=static needs --reserved-cpus, or cpu in --system-reserved or --kube-reserved"


class CollectionSettings(Options):
    """Garbage collection flags"""

    image_gc_high_threshold: Percent = setting(
        85, "imageGCHighThresholdPercent", "Disk use at which images go; 100 is never."
    )
    image_gc_low_threshold: Percent = setting(
        80, "imageGCLowThresholdPercent", "Disk use down to which they go."
    )
    minimum_image_ttl_duration: Duration = setting("2m", "imageMinimumGCAge", "A younger image is kept.")
    image_gc_period: Period = setting("5m", "", "How often images are collected.")
    container_gc_period: Period = setting("1m", "", "How often dead containers are collected.")
    minimum_container_ttl_duration: Duration = setting("0s", "", "A younger dead container is kept.")
    maximum_dead_containers_per_container: int = setting(
        1, "", "Dead instances kept of each container; -1 for all."
    )
    maximum_dead_containers: int = setting(-1, "", "Dead containers kept on the node; -1 for all.")
    pod_infra_container_image: str = setting(
        "", "", "An image to keep, which should be the runtime's sandbox image."
    )

    def problems(self) -> Iterator[str]:
        if self.image_gc_low_threshold > self.image_gc_high_threshold:
            yield "--image-gc-low-threshold must not be above --image-gc-high-threshold"


class KubeletConfig(Options):
    """Kubelet flags"""

    root_dir: Path = setting("/var/lib/kubelet", "", "Where pods' volumes and the kubelet's state go.")
    hostname_override: str = setting("", "", "The node's name; the host name if unset.")
    node_ip: IPv4Address | None = setting(None, "", "The node's address; that of the default route if unset.")
    node_labels: dict[str, str] = setting({}, "", "Labels for the Node when it is created.")
    cloud_provider: Literal["", "external"] = setting(
        "", "", "With external, a cloud controller initialises the Node."
    )

    sources: SourceSettings = group()
    node: NodeSettings = group()
    pods: PodSettings = group()
    resources: ResourceSettings = group()
    collection: CollectionSettings = group()
    server: ServerSettings = group()
    access: AccessSettings = group()
    certificates: CertificateSettings = group()

    @property
    def node_name(self) -> str:
        return (self.hostname_override or socket.gethostname()).strip().lower()

    def complete(self) -> None:
        self.root_dir = self.root_dir.resolve()

    def problems(self) -> Iterator[str]:
        if complaint := names.dns_subdomain(self.node_name):
            yield f"--hostname-override: the node name {self.node_name!r}: {complaint}"
        for key, value in self.node_labels.items():
            if complaint := names.qualified_name(key) or names.label_value(value):
                yield f"--node-labels: {key}: {complaint}"
