"""The flags that decide how the API server behaves. Those that say where etcd is are the program's."""

import re
from collections.abc import Iterator
from ipaddress import IPv4Network
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, IPvAnyAddress, NonNegativeInt

from kubekit.apimachinery.config_files import ConfigError, Duration
from kubekit.apiserver.audit.options import AuditOptions
from kubekit.apiserver.storage.encryption import Encryption
from kubekit.component_base.options import Options, Period, Port, ReadableFile, content_of, flag, group
from kubekit.component_base.program import ProgramOptions
from kubekit.component_base.serving_options import SecureServingOptions
from kubeling.controlplane.access import AccessOptions
from kubeling.controlplane.admission import PLUGINS
from kubeling.controlplane.aggregation.front_proxy import FrontProxyOptions
from kubeling.controlplane.kubelet_client import KubeletAccess


class StorageOptions(Options):
    """Storage flags"""

    etcd_prefix: str = flag("/registry", "What all our keys in etcd begin with.")
    etcd_compaction_interval: Duration = flag(
        "5m", "How often old revisions are dropped; 0 never drops them."
    )
    history_ttl: Period = flag(
        "1h", "How long a change is kept for watches that resume and for `kubeling history`."
    )
    encryption_provider_config: ReadableFile | None = flag(
        None, "Which resources are encrypted in etcd, and with which keys."
    )

    def problems(self) -> Iterator[str]:
        try:
            Encryption(self.encryption_provider_config)
        except ConfigError as error:
            yield from error.problems


class KubeletClientOptions(Options):
    """Flags for reaching kubelets"""

    kubelet_certificate_authority: ReadableFile | None = flag(
        None, "The authority of the kubelets' serving certificates; they are not verified if unset."
    )
    kubelet_client_certificate: ReadableFile | None = flag(None, "Our client certificate for kubelets.")
    kubelet_client_key: ReadableFile | None = flag(None, "The key of --kubelet-client-certificate.")
    kubelet_preferred_address_types: list[str] = flag(
        ["Hostname", "InternalDNS", "InternalIP", "ExternalDNS", "ExternalIP"],
        "Which of a node's addresses to use.",
    )
    kubelet_timeout: Period = flag("5s", "How long a kubelet may take to begin its answer.")

    def problems(self) -> Iterator[str]:
        try:
            self.access().tls_context()
        except ValueError as error:
            yield f"--kubelet-client-certificate, --kubelet-client-key, --kubelet-certificate-authority: {error}"

    def access(self) -> KubeletAccess:
        return KubeletAccess(
            content_of(self.kubelet_certificate_authority),
            content_of(self.kubelet_client_certificate),
            content_of(self.kubelet_client_key),
            self.kubelet_preferred_address_types,
            self.kubelet_timeout,
        )


class AdmissionOptions(Options):
    """Admission flags"""

    enable_admission_plugins: list[str] = flag(
        [], f"Plugins to run besides the default ones: {', '.join(PLUGINS)}."
    )
    disable_admission_plugins: list[str] = flag([], "Plugins not to run.")
    default_not_ready_toleration_seconds: int = flag(300, "How long pods stay on a node that is not ready.")
    default_unreachable_toleration_seconds: int = flag(300, "How long pods stay on an unreachable node.")

    def problems(self) -> Iterator[str]:
        for verb, named in (
            ("enable", self.enable_admission_plugins),
            ("disable", self.disable_admission_plugins),
        ):
            for name in named:
                if name not in PLUGINS:
                    yield f"--{verb}-admission-plugins: {name!r} is not one of {', '.join(PLUGINS)}"
        for name in sorted(set(self.enable_admission_plugins) & set(self.disable_admission_plugins)):
            yield f"{name} is in both --enable-admission-plugins and --disable-admission-plugins"


def port_range(text: str) -> range:
    """Reads FIRST-LAST or FIRST+COUNT. Raises ValueError."""
    if match := re.fullmatch(r"([0-9]{1,5})([-+])([0-9]{1,5})", text):
        first = int(match[1])
        last = int(match[3]) + (int(match[1]) if match[2] == "+" else 0)
        if 0 < first <= last <= 65535:
            return range(first, last + 1)
    raise ValueError("must be a range of ports, such as 30000-32767")


def _checked_port_range(text: str) -> str:
    port_range(text)
    return text


class ControlPlaneOptions(ProgramOptions):
    """API server flags"""

    advertise_address: IPvAnyAddress | None = flag(
        None, "The address at which the cluster reaches this server."
    )
    service_cluster_ip_range: IPv4Network = flag(
        "10.0.0.0/24", "The range from which Services get their addresses."
    )
    service_node_port_range: Annotated[str, AfterValidator(_checked_port_range)] = flag(
        "30000-32767", "The range from which Services get their node ports."
    )
    event_ttl: Period = flag("1h", "How long an event is kept after its last change.")
    enable_fault_injection: bool = flag(
        False, "For tests: serve /debug, to fail and record requests and to remove objects."
    )
    process_log_dir: Path | None = flag(None, "The logs of the mirror pods that stand for a lab's programs.")
    controller_manager_port: Port = flag(0, "On the loopback, for its ComponentStatus; 0 goes by its lease.")
    scheduler_port: Port = flag(0, "On the loopback, for its ComponentStatus; 0 goes by its lease.")
    enable_metrics_api: bool = flag(True, "Serve metrics.k8s.io from the kubelets, as metrics-server does.")
    allow_privileged: bool = flag(False, "Accept pods with privileged containers.")

    max_requests_inflight: NonNegativeInt = flag(400, "How many reads may run at once; 0 sets no limit.")
    max_mutating_requests_inflight: NonNegativeInt = flag(
        200, "How many writes may run at once; 0 sets no limit."
    )
    request_timeout: Period = flag("1m", "How long a request that is not a stream may take.")

    storage: StorageOptions = group()
    serving: SecureServingOptions = group(secure_port=6443)
    access: AccessOptions = group()
    audit: AuditOptions = group()
    front_proxy: FrontProxyOptions = group()
    admission: AdmissionOptions = group()
    kubelets: KubeletClientOptions = group()

    def problems(self) -> Iterator[str]:
        if not self.serving.secure_port:
            yield "--secure-port must be between 1 and 65535"
        if not 8 <= self.service_cluster_ip_range.prefixlen <= 30:
            yield "--service-cluster-ip-range must be between a /8 and a /30"
