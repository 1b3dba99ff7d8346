"""Keeps the pods of a Service together, or apart, by node labels such as region or rack."""

from collections.abc import Iterator

import numpy as np

from kubekit.api.core_v1 import Service
from kubekit.api.resources import SERVICES
from kubekit.apimachinery.config_files import ConfigModel
from kubekit.apimachinery.selectors import Selector
from kubekit.client.informer import Informer
from kubeling.scheduler.arrays import Mask, Numbers, Rows
from kubeling.scheduler.attempt import Refusal
from kubeling.scheduler.cache import PodQuery
from kubeling.scheduler.framework import BuiltInPlugin, Change, Handle
from kubeling.scheduler.plugin_api import MAX_SCORE
from kubeling.scheduler.pod_info import PodInfo


class ServiceAffinityArgs(ConfigModel):
    affinity_labels: tuple[str, ...] = ()
    anti_affinity_labels_preference: tuple[str, ...] = ()


class ServiceAffinity(BuiltInPlugin):
    Args = ServiceAffinityArgs
    args: ServiceAffinityArgs
    wakes_on = Change.NODE | Change.POD_REMOVED | Change.SERVICE

    def __init__(self, handle: Handle, args: ServiceAffinityArgs) -> None:
        super().__init__(handle, args)
        self._services = handle.informers.of(SERVICES)

    def filter_all(self, pod: PodInfo, feasible: Mask) -> Iterator[Refusal]:
        """Each label's value comes from the pod's node selector, or else from where its peers run."""
        if not self.args.affinity_labels:
            return
        peers = self._peers(pod)
        known = dict(self.cache.nodes[int(peers.argmax())].labels) if peers.any() else {}
        known |= pod.spec.get("nodeSelector", {})
        wanted = Selector.from_labels({key: known[key] for key in self.args.affinity_labels if key in known})
        yield Refusal(~self.arrays.with_labels(wanted), "node(s) didn't match service affinity")

    def score_all(self, pod: PodInfo, rows: Rows) -> Numbers | None:
        labels = self.args.anti_affinity_labels_preference
        if not labels:
            return None
        peers = self._peers(pod)
        total = np.zeros(len(rows))
        for topology in map(self.arrays.topology, labels):
            elsewhere = 1 - topology.nearby(peers) / (peers.sum() or 1)
            total += (MAX_SCORE * elsewhere * topology.labelled)[rows]
        return np.floor(total / len(labels))

    def _peers(self, pod: PodInfo) -> Numbers:
        selectors = service_selectors(self._services, pod)
        if not selectors:
            return np.zeros(len(self.cache.nodes))
        return self.arrays.count(PodQuery(frozenset([pod.namespace]), selectors[0], skip_terminating=True))


def service_selectors(services: Informer[Service], pod: PodInfo) -> list[Selector]:
    """Of the Services that select the pod."""
    index = services.index(_by_one_selected_label)
    found = (service for label in pod.labels.items() for service in index.get(_entry(pod.namespace, *label)))
    selectors = (service["spec"]["selector"] for service in found)
    return [Selector.from_labels(labels) for labels in selectors if labels.items() <= pod.labels.items()]


def _by_one_selected_label(service: Service) -> list[str]:
    labels = service.get("spec", {}).get("selector")
    return [_entry(service["metadata"]["namespace"], *max(labels.items()))] if labels else []


def _entry(namespace: str, key: str, value: str) -> str:
    return f"{namespace}/{key}={value}"
