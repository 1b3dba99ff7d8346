"""What the controllers share."""

from collections.abc import Callable
from dataclasses import dataclass

from kubekit.api.core_v1 import Node
from kubekit.api.resources import NODES
from kubekit.client.events import EventRecorder
from kubekit.client.informer import Informers
from kubekit.client.rest import Client
from kubeling.cloud.provider import Provider, own_provider_id


@dataclass(frozen=True)
class Context:
    provider: Provider
    client: Client
    informers: Informers
    events: EventRecorder

    def own_nodes(self) -> list[Node]:
        return [node for node in self.informers.of(NODES).all() if own_provider_id(self.provider, node)]

    def follow_nodes(self, aspect: Callable[[Node], object], react: Callable[[], object]) -> None:
        """Reacts when that aspect of a Node changes. A Node for which it is None is of no interest."""

        def changed(old: Node | None, new: Node | None) -> None:
            if (old and aspect(old)) != (new and aspect(new)):
                react()

        self.informers.of(NODES).on_change(changed)
