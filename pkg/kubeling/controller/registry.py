"""Every built-in controller, under upstream's names."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from kubekit.controller import Loop
from kubeling.controller.autoscaler.controller import AutoscalerController
from kubeling.controller.housekeeping.finished_jobs import FinishedJobController
from kubeling.controller.housekeeping.garbage.collector import GarbageCollector
from kubeling.controller.housekeeping.namespaces import NamespaceController
from kubeling.controller.housekeeping.pod_gc import PodGarbageCollector
from kubeling.controller.housekeeping.resource_quotas import ResourceQuotaController
from kubeling.controller.housekeeping.service_accounts import ServiceAccountController
from kubeling.controller.nodes.ipam import NodeIpamController
from kubeling.controller.nodes.lifecycle import NodeLifecycleController
from kubeling.controller.nodes.taint_eviction import TaintEvictionController
from kubeling.controller.options import ControllerOptions
from kubeling.controller.services.endpoint_slices import EndpointSliceController
from kubeling.controller.services.endpoints import EndpointsController
from kubeling.controller.services.mirroring import MirroringController
from kubeling.controller.storage.claims import ClaimBinder
from kubeling.controller.storage.ephemeral import EphemeralVolumeController
from kubeling.controller.storage.expansion import FolderExpander
from kubeling.controller.storage.local_path import LocalPathProvisioner
from kubeling.controller.storage.protection import ClaimProtectionController, VolumeProtectionController
from kubeling.controller.storage.reclaim import Reclaimer
from kubeling.controller.storage.volumes import VolumePhaseController
from kubeling.controller.trust.aggregation import AggregationController
from kubeling.controller.trust.bootstrap import BootstrapSigner, TokenCleaner
from kubeling.controller.trust.certificates import Approver, Cleaner, Signer
from kubeling.controller.trust.root_ca import RootCaPublisher
from kubeling.controller.trust.token_secrets import TokenSecretController
from kubeling.controller.workloads.cronjob import CronJobController
from kubeling.controller.workloads.daemonset.controller import DaemonSetController
from kubeling.controller.workloads.deployment.controller import DeploymentController
from kubeling.controller.workloads.disruption import DisruptionController, StaleDisruptionController
from kubeling.controller.workloads.job.controller import AbandonedPodController, JobController
from kubeling.controller.workloads.replicaset import ReplicaSetController, ReplicationControllerController
from kubeling.controller.workloads.statefulset.controller import StatefulSetController


class Entry(NamedTuple):
    name: str
    alias: str
    # Classes that are made from a context. Several share a client, so each waits for the others' writes too.
    loops: Sequence[type[Loop]]
    # Its service account in kube-system, and the source of its events, where they are not `name`.
    account: str = ""
    source: str = ""
    # Whether the other flags let it run.
    allowed: Callable[[ControllerOptions], bool] = lambda _: True
    # Whether `*` includes it.
    by_default: bool = True
    # Whether it keeps the manager's own credentials under --use-service-account-credentials.
    as_manager: bool = False

    @property
    def rules(self) -> list[str]:
        return [rule for loop in self.loops for rule in loop.rules]


CONTROLLERS = [
    Entry("deployment-controller", "deployment", [DeploymentController]),
    Entry("replicaset-controller", "replicaset", [ReplicaSetController]),
    Entry(
        "replicationcontroller-controller",
        "replicationcontroller",
        [ReplicationControllerController],
        account="replication-controller",
        source="replication-controller",
    ),
    Entry("daemonset-controller", "daemonset", [DaemonSetController], account="daemon-set-controller"),
    Entry("statefulset-controller", "statefulset", [StatefulSetController]),
    Entry("job-controller", "job", [JobController, AbandonedPodController]),
    Entry("cronjob-controller", "cronjob", [CronJobController]),
    Entry(
        "horizontal-pod-autoscaler-controller",
        "horizontalpodautoscaling",
        [AutoscalerController],
        account="horizontal-pod-autoscaler",
        source="horizontal-pod-autoscaler",
    ),
    Entry(
        "disruption-controller",
        "disruption",
        [DisruptionController, StaleDisruptionController],
        source="controllermanager",
    ),
    Entry(
        "node-ipam-controller",
        "nodeipam",
        [NodeIpamController],
        account="node-controller",
        source="cidrAllocator",
        allowed=lambda options: options.ipam.allocate_node_cidrs,
    ),
    Entry(
        "node-lifecycle-controller",
        "nodelifecycle",
        [NodeLifecycleController],
        account="node-controller",
        source="node-controller",
    ),
    Entry(
        "taint-eviction-controller",
        "taint-eviction",
        [TaintEvictionController],
        account="node-controller",
        allowed=lambda options: options.node_lifecycle.enable_taint_manager,
    ),
    Entry(
        "serviceaccount-controller",
        "serviceaccount",
        [ServiceAccountController],
        account="service-account-controller",
    ),
    Entry("ttl-after-finished-controller", "ttl-after-finished", [FinishedJobController]),
    Entry(
        "pod-garbage-collector-controller", "podgc", [PodGarbageCollector], account="pod-garbage-collector"
    ),
    Entry("resourcequota-controller", "resourcequota", [ResourceQuotaController]),
    Entry("namespace-controller", "namespace", [NamespaceController]),
    Entry(
        "garbage-collector-controller",
        "garbagecollector",
        [GarbageCollector],
        account="generic-garbage-collector",
        allowed=lambda options: options.enable_garbage_collector,
    ),
    Entry(
        "endpoints-controller",
        "endpoint",
        [EndpointsController],
        account="endpoint-controller",
        source="endpoint-controller",
    ),
    Entry(
        "endpointslice-controller",
        "endpointslice",
        [EndpointSliceController],
        source="endpoint-slice-controller",
    ),
    Entry(
        "endpointslice-mirroring-controller",
        "endpointslicemirroring",
        [MirroringController],
        account="endpointslicemirroring-controller",
    ),
    Entry(
        "persistentvolume-binder-controller",
        "persistentvolume-binder",
        [ClaimBinder, VolumePhaseController, Reclaimer],
        account="persistent-volume-binder",
        source="persistentvolume-controller",
    ),
    Entry(
        "local-path-provisioner-controller",
        "local-path-provisioner",
        [LocalPathProvisioner, FolderExpander],
        account="persistent-volume-binder",
        source="local-path-provisioner",
    ),
    Entry(
        "persistentvolumeclaim-protection-controller",
        "pvc-protection",
        [ClaimProtectionController],
        account="pvc-protection-controller",
    ),
    Entry(
        "persistentvolume-protection-controller",
        "pv-protection",
        [VolumeProtectionController],
        account="pv-protection-controller",
    ),
    Entry(
        "ephemeral-volume-controller",
        "ephemeral-volume",
        [EphemeralVolumeController],
        source="ephemeral_volume",
    ),
    Entry(
        "certificatesigningrequest-approving-controller", "csrapproving", [Approver], "certificate-controller"
    ),
    Entry("certificatesigningrequest-signing-controller", "csrsigning", [Signer], "certificate-controller"),
    Entry("certificatesigningrequest-cleaner-controller", "csrcleaner", [Cleaner], "certificate-controller"),
    Entry(
        "bootstrap-signer-controller",
        "bootstrapsigner",
        [BootstrapSigner],
        "bootstrap-signer",
        by_default=False,
    ),
    Entry("token-cleaner-controller", "tokencleaner", [TokenCleaner], "token-cleaner", by_default=False),
    Entry(
        "root-ca-certificate-publisher-controller",
        "root-ca-cert-publisher",
        [RootCaPublisher],
        "root-ca-cert-publisher",
    ),
    Entry("clusterrole-aggregation-controller", "clusterrole-aggregation", [AggregationController]),
    Entry(
        "serviceaccount-token-controller",
        "serviceaccount-token",
        [TokenSecretController],
        allowed=lambda options: options.trust.service_account_private_key_file is not None,
        as_manager=True,
    ),
]


def unknown_names(choices: Sequence[str], entries: Sequence[Entry]) -> list[str]:
    known = {name for entry in entries for name in (entry.name, entry.alias)}
    return [choice for choice in choices if choice != "*" and choice.removeprefix("-") not in known]


def is_chosen(entry: Entry, choices: Sequence[str]) -> bool:
    """`name` switches a controller on and `-name` off; the first mention counts. `*` is all the rest."""
    for choice in choices:
        if choice.removeprefix("-") in (entry.name, entry.alias):
            return not choice.startswith("-")
    return "*" in choices and entry.by_default
