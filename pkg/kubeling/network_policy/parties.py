"""Who has which address, and which addresses each selector matches."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from kubekit.api.core_v1 import Namespace, Pod
from kubekit.api.discovery_v1 import EndpointSlice
from kubekit.apimachinery.addresses import ipv4_or_none
from kubekit.apimachinery.objects import annotations_of, is_terminating, key_of, labels_of
from kubekit.component_helpers.network_policy import Party, PodGroup, party_of, stand_in
from kubekit.component_helpers.pods import MIRROR_ANNOTATION, is_finished
from kubeling.network_policy.sandboxes import Sandbox


def is_sandbox_of(sandbox: Sandbox, pod: Pod) -> bool:
    """A static pod has a UID of its own, which its mirror in the API names."""
    return sandbox.uid in (pod["metadata"]["uid"], annotations_of(pod).get(MIRROR_ANNOTATION))


class Directory:
    """Makes parties of pods, and remembers them for as long as the objects stay the same."""

    def __init__(self, node: str, namespaces: Mapping[str, Namespace]) -> None:
        self._node = node
        self._namespaces = namespaces
        self._remote: dict[str, Party | None] = {}

    def forget(self, pod: Pod) -> None:
        self._remote.pop(key_of(pod), None)

    def forget_all(self) -> None:
        self._remote.clear()

    def by_address(self, pods: Mapping[str, Pod], sandboxes: Iterable[Sandbox]) -> dict[str, Party]:
        """Another node's pod has the address in its status, and one of ours that of its sandbox."""
        owners: dict[str, Pod] = {}
        parties: dict[str, Party] = {}
        for key, pod in pods.items():
            if key not in self._remote:
                self._remote[key] = self._as_remote(pod)
            if party := self._remote[key]:
                rival = owners.get(party.address)
                if rival is None or _claim_of(pod) > _claim_of(rival):
                    owners[party.address] = pod
                    parties[party.address] = party
        for sandbox in sandboxes:
            pod = pods[sandbox.pod]
            namespace = self._namespaces[pod["metadata"]["namespace"]]
            parties[sandbox.address] = party_of(pod, namespace, sandbox.address)
        return parties

    def _as_remote(self, pod: Pod) -> Party | None:
        address = ipv4_or_none(pod.get("status", {}).get("podIP", ""))
        namespace = self._namespaces.get(pod["metadata"]["namespace"])
        if pod["spec"].get("nodeName") == self._node or pod["spec"].get("hostNetwork"):
            return None
        if not namespace or not address or is_finished(pod):
            return None
        return party_of(pod, namespace, address)


def _claim_of(pod: Pod) -> tuple[bool, str]:
    """Of two pods that show one address, the one that stays has it, or else the newer."""
    return not is_terminating(pod), pod["metadata"]["creationTimestamp"]


@dataclass(frozen=True)
class StandIns:
    """The cluster's DNS servers as destinations, and its Ingress proxies as sources."""

    dns: tuple[Party, ...] = ()
    ingress: tuple[Party, ...] = ()


def find_stand_ins(system_slices: Iterable[EndpointSlice], system_namespace: Namespace | None) -> StandIns:
    """They are the endpoints that are no pods, in kube-system's slices for those two programs."""
    found: dict[str, set[str]] = {"kube-dns": set(), "kube-ingress": set()}
    for part in system_slices:
        labels = labels_of(part)
        program = labels.get("k8s-app") or labels.get("kubernetes.io/service-name", "")
        if program in found and part["addressType"] == "IPv4":
            endpoints = [each for each in part.get("endpoints") or () if "targetRef" not in each]
            found[program].update(text for each in endpoints for text in each.get("addresses") or ())

    def parties_of(program: str) -> tuple[Party, ...]:
        addresses = sorted(filter(None, map(ipv4_or_none, found[program])))
        return tuple(stand_in(program, address, system_namespace) for address in addresses)

    return StandIns(parties_of("kube-dns"), parties_of("kube-ingress"))


class Members:
    """The addresses in each group. A new group is held against every pod, and a changed pod against every group."""

    def __init__(self) -> None:
        self._parties: Mapping[str, Party] = {}
        self._addresses: dict[PodGroup, frozenset[str]] = {}

    def update(
        self, parties: Mapping[str, Party], groups: Iterable[PodGroup]
    ) -> Callable[[PodGroup], frozenset[str]]:
        before = self._parties
        changed = [party for address, party in parties.items() if before.get(address) != party]
        outdated = (before.keys() - parties.keys()) | {party.address for party in changed}
        addresses = {}
        for group in groups:
            known = self._addresses.get(group)
            if known is None:
                addresses[group] = _addresses_in(group, parties.values())
            elif outdated:
                addresses[group] = (known - outdated) | _addresses_in(group, changed)
            else:
                addresses[group] = known
        self._parties = parties
        self._addresses = addresses
        return addresses.__getitem__


def _addresses_in(group: PodGroup, parties: Iterable[Party]) -> frozenset[str]:
    return frozenset(party.address for party in parties if group.holds(party))
