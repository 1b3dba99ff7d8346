"""The kinds with few rules. Most are only stored, so that charts and operators which create them can be installed."""

import dataclasses
from collections.abc import Callable
from ipaddress import ip_address
from typing import Any

from kubekit.api import resources
from kubekit.api.networking_v1 import Ingress, NetworkPolicySpec
from kubekit.apimachinery.objects import Object, dig
from kubekit.apiserver.endpoints.tables import AGE, NAME, NONE, joined, text_column
from kubekit.apiserver.registry.strategy import Column, Strategy, immutable_paths, selectable_paths, spec_of
from kubekit.component_helpers.pod_defaults import constants
from kubeling.controlplane.context import ControlPlane, Strategies
from kubeling.controlplane.kinds.apps import selector_text
from kubeling.controlplane.kinds.services import balancer_addresses


def _default_network_policy(spec: NetworkPolicySpec) -> None:
    spec.setdefault("policyTypes", ["Ingress", "Egress"] if "egress" in spec else ["Ingress"])


DEFAULTS: dict[str, Callable[[Any], None]] = {
    "networking.v1.NetworkPolicySpec": _default_network_policy,
    "networking.v1.NetworkPolicyPort": constants(protocol="TCP"),
    "networking.v1.IngressClassParametersReference": constants(scope="Cluster"),
}


def _address_as_name(name: str) -> str | None:
    try:
        return None if str(ip_address(name)) == name else "must be an IP address in its canonical form"
    except ValueError:
        return "must be an IP address"


def _hosts(ingress: Ingress) -> str:
    return joined((rule["host"] for rule in ingress["spec"].get("rules", ()) if "host" in rule), "*")


def _parent(address: Object) -> str:
    parent = dig(address, "spec", "parentRef", default={})
    return "/".join(parent[key] for key in ("resource", "namespace", "name") if key in parent) or NONE


def _stored(*columns: Column, generations: bool = False) -> Strategy:
    return Strategy(
        only_stored=True,
        generation_of=spec_of if generations else None,
        columns=[NAME, *columns, AGE],
    )


def strategies(_: ControlPlane) -> Strategies:
    return {
        resources.NETWORK_POLICIES: _stored(
            Column("Pod-Selector", lambda policy: selector_text(policy["spec"].get("podSelector")) or NONE),
            generations=True,
        ),
        resources.INGRESSES: _stored(
            text_column("Class", "spec.ingressClassName", NONE),
            Column("Hosts", _hosts),
            Column("Address", lambda ingress: joined(balancer_addresses(ingress), "")),
            Column("Ports", lambda ingress: "80, 443" if "tls" in ingress["spec"] else "80"),
            generations=True,
        ),
        resources.INGRESS_CLASSES: _stored(
            text_column("Controller", "spec.controller"),
            text_column("Parameters", "spec.parameters.name", NONE),
            generations=True,
        ),
        resources.IP_ADDRESSES: Strategy(
            check_name=_address_as_name, columns=[NAME, Column("ParentRef", _parent)]
        ),
        resources.SERVICE_CIDRS: _stored(Column("CIDRs", lambda obj: joined(obj["spec"].get("cidrs", ())))),
        resources.RUNTIME_CLASSES: Strategy(
            validate_update=immutable_paths("handler"), columns=[NAME, text_column("Handler", "handler"), AGE]
        ),
        resources.CSI_DRIVERS: _stored(),
        resources.CSI_NODES: Strategy(
            columns=[NAME, Column("Drivers", lambda node: len(node["spec"].get("drivers") or ())), AGE]
        ),
        resources.CSI_STORAGE_CAPACITIES: _stored(),
        resources.VOLUME_ATTACHMENTS: _stored(),
        resources.VOLUME_ATTRIBUTES_CLASSES: _stored(text_column("DriverName", "driverName")),
        resources.DEVICE_CLASSES: _stored(generations=True),
        resources.RESOURCE_CLAIMS: _stored(),
        resources.RESOURCE_CLAIM_TEMPLATES: _stored(),
        resources.RESOURCE_SLICES: dataclasses.replace(
            _stored(generations=True), selectable=selectable_paths("spec.nodeName", "spec.driver")
        ),
        resources.FLOW_SCHEMAS: _stored(generations=True),
        resources.PRIORITY_LEVEL_CONFIGURATIONS: _stored(generations=True),
    }
