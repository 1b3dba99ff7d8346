"""IPAddresses: one for each cluster IP that is in use, so that none is given twice."""

from ipaddress import ip_address

from kubekit.api.networking_v1 import IPAddress
from kubekit.api.resources import IP_ADDRESSES
from kubekit.apiserver.endpoints.tables import NAME, NONE
from kubekit.apiserver.registry.strategy import Column, Strategy
from kubeling.controlplane.context import ControlPlane, KindRules, Strategies


def _address_as_name(name: str) -> str | None:
    try:
        return None if str(ip_address(name)) == name else "must be an IP address in its canonical form"
    except ValueError:
        return "must be an IP address"


def _parent(address: IPAddress) -> str:
    parent = address.get("spec", {}).get("parentRef", {})
    return "/".join(parent[key] for key in ("resource", "namespace", "name") if key in parent) or NONE


def _strategies(_: ControlPlane) -> Strategies:
    return {IP_ADDRESSES: Strategy(check_name=_address_as_name, columns=[NAME, Column("ParentRef", _parent)])}


RULES = KindRules(_strategies)
