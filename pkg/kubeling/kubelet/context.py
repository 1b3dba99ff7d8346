"""The managers that a pod's worker, and the kubelet's background jobs, work with."""

from dataclasses import dataclass

from kubekit.client.events import EventRecorder
from kubeling.kubelet.api_objects import ApiObjects
from kubeling.kubelet.config import KubeletConfig
from kubeling.kubelet.node.identity import NodeIdentity
from kubeling.kubelet.node.readiness import NodeReadiness
from kubeling.kubelet.pod.files import PodFiles
from kubeling.kubelet.probes.checks import Checker
from kubeling.kubelet.resources.allocator import Allocator
from kubeling.kubelet.resources.cgroups import Cgroups
from kubeling.kubelet.resources.devices import DeviceManager
from kubeling.kubelet.runtime.client import Runtime, RuntimeInfo
from kubeling.kubelet.runtime.images import Images
from kubeling.kubelet.status_manager import StatusManager
from kubeling.kubelet.volumes.manager import Mounter


@dataclass(frozen=True)
class KubeletContext:
    config: KubeletConfig
    node: NodeIdentity
    readiness: NodeReadiness
    runtime: Runtime
    runtime_info: RuntimeInfo
    images: Images
    checker: Checker
    mounter: Mounter
    files: PodFiles
    objects: ApiObjects
    allocator: Allocator
    cgroups: Cgroups
    devices: DeviceManager
    statuses: StatusManager
    events: EventRecorder
