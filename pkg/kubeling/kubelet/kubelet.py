"""The kubelet, put together. It makes one node's containers match the pods that are bound to that node.

    sources ──> sync loop ──> a worker for each pod ──> the container runtime
                                       └──> the status manager ──> the API server

*Sources* say which pods there should be: the API server, and perhaps a folder or a URL of static pods. The *sync
loop* (`loop.py`) hands each change to that pod's *worker* (`pod/worker.py`), which compares the pod with what
runs, and acts. Beside them run the jobs that keep the Node object and its Lease fresh, and that clean up.

A kubelet is given its `Environment`. A real node's comes from `real_machine.py`, and a hollow node's from
`hollow/kubelet.py`. All the rest is the same for both. Upstream's twin is `NewMainKubelet`, in pkg/kubelet.
"""

import asyncio
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from cri_api.v1 import api_pb2 as cri

from kubekit.api.core_v1 import Pod, Service
from kubekit.apimachinery.config_files import ConfigError
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.quantity import Quantity
from kubekit.apimachinery.tasks import Job, every, run_all
from kubekit.client.events import EventRecorder
from kubekit.client.informer import Informer
from kubekit.client.rest import Client
from kubeling.kubelet.api_objects import ApiObjects
from kubeling.kubelet.config import KubeletConfig
from kubeling.kubelet.context import KubeletContext
from kubeling.kubelet.gc.containers import ContainerCollector
from kubeling.kubelet.gc.images import ImageCollector
from kubeling.kubelet.housekeeping import Housekeeper
from kubeling.kubelet.loop import Changed, LoopEvent, Preempted, SyncLoop
from kubeling.kubelet.node.firewall import keep_chains
from kubeling.kubelet.node.identity import NodeIdentity
from kubeling.kubelet.node.lease import renew_lease_forever
from kubeling.kubelet.node.oom_watcher import watch_oom_kills
from kubeling.kubelet.node.readiness import NodeReadiness
from kubeling.kubelet.node.shutdown import ShutdownManager
from kubeling.kubelet.node.status import NodeStatusReporter
from kubeling.kubelet.pod.dns import node_resolver_complaints
from kubeling.kubelet.pod.files import PodFiles
from kubeling.kubelet.probes.checks import Checker
from kubeling.kubelet.resources.allocator import Allocator
from kubeling.kubelet.resources.cgroups import Cgroups
from kubeling.kubelet.resources.cpus import CpuManager
from kubeling.kubelet.resources.devices import DeviceManager
from kubeling.kubelet.resources.disk_usage import DiskUsage
from kubeling.kubelet.resources.eviction import EvictionManager
from kubeling.kubelet.resources.stats import Stats
from kubeling.kubelet.runtime.client import Runtime, RuntimeInfo
from kubeling.kubelet.runtime.connection import RuntimeFailure
from kubeling.kubelet.runtime.containerd import Containerd
from kubeling.kubelet.runtime.images import Images
from kubeling.kubelet.runtime.pleg import Pleg
from kubeling.kubelet.runtime.state import POD_UID
from kubeling.kubelet.sources import api as api_source
from kubeling.kubelet.sources.merge import PodSources
from kubeling.kubelet.sources.mirrors import Mirrors
from kubeling.kubelet.sources.origin import is_static
from kubeling.kubelet.sources.static import FileSource, StaticSource, UrlSource
from kubeling.kubelet.status_manager import StatusManager
from kubeling.kubelet.volumes.manager import Mounter

log = get_logger(__name__)


@dataclass(frozen=True)
class Environment:
    """What the kubelet is given, and does not make for itself."""

    node: NodeIdentity
    runtime: Runtime
    runtime_info: RuntimeInfo
    containerd: Containerd | None
    client: Client | None  # None when it runs standalone
    checker: Checker  # carries out probes and hooks
    mounter: Mounter
    files: PodFiles
    # The cluster's Services, if whoever runs this kubelet watches them already.
    services: Informer[Service] | None = None
    runtime_check_seconds: float = 5


class Kubelet:
    def __init__(self, config: KubeletConfig, environment: Environment, tasks: asyncio.TaskGroup) -> None:
        """`tasks` owns the watches that come and go with pods."""
        self._config = config
        self._environment = environment
        self._events = asyncio.Queue[LoopEvent]()
        self.context = self._make_context(tasks)
        client = environment.client
        self.static_sources: list[StaticSource] = []
        if config.sources.pod_manifest_path:
            self.static_sources.append(
                FileSource(config.sources, config.node_name, self._complain_of_manifest)
            )
        if config.sources.manifest_url:
            self.static_sources.append(
                UrlSource(config.sources, config.node_name, self._complain_of_manifest)
            )
        names = [source.name for source in self.static_sources] + ([api_source.NAME] if client else [])
        self.sources = PodSources(names, self._events.put_nowait)
        self._mirrors = Mirrors(client, environment.node, lambda: self.sources.all_heard) if client else None
        self.loop = SyncLoop(self.context, self._events, self._mirrors)
        self.stats = Stats(self.context, self.loop.active_workers, DiskUsage(tasks))
        self._housekeeper = Housekeeper(self.context, self.loop, self.sources)
        self._containers = ContainerCollector(self.context, self._housekeeper.is_orphan)

    async def prepare(self) -> None:
        """Makes the folders and cgroups that pods need. Raises ConfigError."""
        config = self._config
        context = self.context
        try:
            for folder in config.root_dir / "pods", config.pods.pod_logs_dir:
                folder.mkdir(0o750, parents=True, exist_ok=True)
            await context.cgroups.set_up(context.node)
        except OSError as error:
            raise ConfigError(
                f"cannot set up the pods' folders and cgroups, which needs root: {error}"
            ) from None
        if config.pods.pod_cidr and not self._environment.client:
            context.readiness.set_pod_range(str(config.pods.pod_cidr))
        context.events.normal(context.node.reference, "Starting", "Starting kubelet.")
        for complaint in node_resolver_complaints(config.pods):
            log.warning("The node's resolv.conf cannot be passed on whole", problem=complaint)
            context.events.warning(context.node.reference, "CheckLimitsForResolvConf", complaint)

    async def run(self) -> None:
        """Everything, as on a real node."""
        await run_all(
            *self.pod_jobs(),
            self.watch_runtime(),
            *(source.run(self.sources) for source in self.static_sources),
            *self.api_jobs(),
            *self.clean_up_jobs(),
            *self._disk_jobs(),
            *self._machine_jobs(),
        )

    def pod_jobs(self) -> Iterator[Job]:
        """The least that runs pods."""
        yield self.loop.run()
        yield self.context.readiness.run()
        yield self.context.statuses.run()
        yield self.context.events.run()

    async def watch_runtime(self) -> None:
        """Wakes a pod's worker when one of its containers starts or ends."""
        await Pleg(self.context.runtime, self._environment.containerd, self.sync_pod).run()

    def api_jobs(self) -> Iterator[Job]:
        """What makes this machine a node of a cluster. A standalone kubelet has none of it."""
        client = self._environment.client
        node = self.context.node
        if client and self._mirrors:
            yield NodeStatusReporter(self.context, client).run()
            yield renew_lease_forever(client, node, self._config.node.node_lease_duration_seconds)
            yield api_source.follow_api(client, node.name, self.sources, node.known, self._running_api_pods)
            yield self._mirrors.run()

    def clean_up_jobs(self) -> Iterator[Job]:
        """These remove dead containers, and what pods that are gone have left behind."""
        yield self._housekeeper.run()
        yield every(self._config.collection.container_gc_period, self._containers.collect)

    def _disk_jobs(self) -> Iterator[Job]:
        config = self._config
        context = self.context
        images = ImageCollector(context, self._environment.containerd)

        async def collect_images() -> None:
            with contextlib.suppress(RuntimeFailure):
                await images.survey()
            await every(config.collection.image_gc_period, images.collect)

        async def reclaim_disk() -> None:
            await self._containers.collect()
            await images.remove_all_unused()

        yield every(config.pods.container_log_monitor_interval, self._housekeeper.rotate_logs)
        yield collect_images()
        evictions = EvictionManager(context, self.stats, self.loop.active_workers, reclaim_disk)
        yield every(config.resources.eviction_check_period, evictions.check)

    def _machine_jobs(self) -> Iterator[Job]:
        context = self.context
        settings = self._config.node
        yield context.devices.run()
        yield watch_oom_kills(
            lambda message: context.events.warning(context.node.reference, "SystemOOM", message)
        )
        if settings.make_iptables_util_chains:
            yield keep_chains(self._config.sources.sync_frequency)
        if settings.shutdown_grace_period > 0:
            yield ShutdownManager(context, self.loop, self.sources).run()

    def _make_context(self, tasks: asyncio.TaskGroup) -> KubeletContext:
        config = self._config
        given = self._environment
        readiness = NodeReadiness(given.runtime, given.runtime_check_seconds)
        reserved_cpu = given.node.reserved.get("cpu", Quantity())
        cpus = CpuManager(
            config.resources,
            given.node.machine.cpus,
            reserved_cpu,
            config.root_dir,
            lambda: self.sync_pod(""),
        )
        devices = DeviceManager(config.root_dir, readiness.changed.set)
        return KubeletContext(
            config=config,
            node=given.node,
            readiness=readiness,
            runtime=given.runtime,
            runtime_info=given.runtime_info,
            images=Images(given.runtime, config.pods.serialize_image_pulls),
            checker=given.checker,
            mounter=given.mounter,
            files=given.files,
            objects=ApiObjects(given.client, tasks, self.sync_pod, given.services),
            allocator=Allocator(config, given.node, readiness, cpus, devices, self.sync_pod, self._preempt),
            cgroups=Cgroups(
                config.resources, given.runtime_info.cgroup_driver or config.resources.cgroup_driver
            ),
            devices=devices,
            statuses=StatusManager(given.client),
            events=EventRecorder(given.client, "kubelet", config.node_name),
        )

    def sync_pod(self, uid: str) -> None:
        """Has a pod's worker look again. "" means every pod's."""
        self._events.put_nowait(Changed(uid))

    def _preempt(self, uid: str) -> None:
        self._events.put_nowait(Preempted(uid))

    def _complain_of_manifest(self, location: str, fault: str) -> None:
        log.error("Cannot use a static pod manifest", fault, location=location)
        self.context.events.warning(self.context.node.reference, "InvalidStaticPod", f"{location}: {fault}")

    async def _running_api_pods(self) -> list[Pod]:
        """Only pods that still run: one that does not may have been deleted, and be running elsewhere."""
        running = {
            s.labels.get(POD_UID)
            for s in await self.context.runtime.sandboxes()
            if s.state == cri.SANDBOX_READY
        }
        homes = sorted(home for home in (self._config.root_dir / "pods").iterdir() if home.name in running)
        return [pod for pod in map(self.context.files.load, homes) if pod and not is_static(pod)]
