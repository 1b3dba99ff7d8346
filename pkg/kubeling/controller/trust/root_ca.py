"""Every namespace has a ConfigMap with the authority by which its pods verify the API server."""

import contextlib

from kubekit.api.core_v1 import ConfigMap, Namespace
from kubekit.api.meta_v1 import ObjectMeta
from kubekit.api.resources import CONFIG_MAPS, NAMESPACES
from kubekit.apimachinery.errors import AlreadyExists
from kubekit.apimachinery.objects import is_terminating
from kubekit.component_helpers.identities import ROOT_CA_CONFIG_MAP
from kubekit.controller import Controller
from kubekit.controller.rules import RECORD_EVENTS
from kubeling.controller.context import ManagerContext
from kubeling.controller.metadata import name_of, namespace_of

_ANNOTATIONS = {
    "kubernetes.io/description": "The authority of the API server, as reached from inside the cluster."
}


def root_ca_of(context: ManagerContext) -> bytes:
    path = context.options.trust.root_ca_file
    return path.read_bytes() if path else context.client.config.ca_pem


class RootCaPublisher(Controller[Namespace]):
    rules = (
        "create update on configmaps",
        RECORD_EVENTS,
    )

    def __init__(self, context: ManagerContext) -> None:
        super().__init__(context, NAMESPACES)
        self._data = {"ca.crt": root_ca_of(context).decode("utf-8-sig", "replace")}
        self._published = self.follow(
            CONFIG_MAPS, lambda found: [namespace_of(found)], fields=f"metadata.name={ROOT_CA_CONFIG_MAP}"
        )

    async def reconcile(self, namespace: Namespace) -> None:
        name = name_of(namespace)
        if is_terminating(namespace):
            return
        if not (found := self._published.get(name, ROOT_CA_CONFIG_MAP)):
            metadata: ObjectMeta = {
                "namespace": name,
                "name": ROOT_CA_CONFIG_MAP,
                "annotations": _ANNOTATIONS,
            }
            with contextlib.suppress(AlreadyExists):
                await self.client.create(CONFIG_MAPS, ConfigMap(metadata=metadata, data=self._data))
        elif found.get("data") != self._data:
            restored: ConfigMap = {**found, "data": self._data}
            await self.client.update(CONFIG_MAPS, restored)
