"""Ingresses. They are only stored."""

from kubekit.api.networking_v1 import Ingress
from kubekit.api.resources import INGRESSES
from kubekit.apiserver.endpoints.tables import NONE, joined, text_column
from kubekit.apiserver.registry.strategy import Column
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies
from kubeling.controlplane.kinds.common.networking import balancer_addresses
from kubeling.controlplane.kinds.common.stored import only_stored


def _hosts(ingress: Ingress) -> str:
    return joined((rule["host"] for rule in ingress["spec"].get("rules", ()) if "host" in rule), "*")


def _strategies(_: ControlPlane) -> Strategies:
    return {
        INGRESSES: only_stored(
            text_column("Class", "spec.ingressClassName", NONE),
            Column("Hosts", _hosts),
            Column("Address", lambda ingress: joined(balancer_addresses(ingress), "")),
            Column("Ports", lambda ingress: "80, 443" if "tls" in ingress["spec"] else "80"),
            generations=True,
        )
    }


RULES = KindRules(_strategies)
