"""Containers share one network and have no gateway of ours, so each keeps a route to every other node's pods."""

import json
from ipaddress import IPv4Address, IPv4Network

from kubekit.api.core_v1 import Node
from kubekit.apimachinery.addresses import canonical_cidr
from kubekit.apimachinery.commands import run_command
from kubekit.client.informer import Informer
from kubekit.client.workqueue import WorkQueue
from kubeling.lab.network import addresses

# A routing protocol number that nothing else uses marks the routes as ours.
_OURS = ("proto", "201")


def wanted_routes(nodes: list[Node], own_name: str) -> dict[str, str]:
    """By pod range: the address of its node."""
    return {
        str(pod_range): str(IPv4Address(entry["address"]))
        for node in nodes
        if node["metadata"]["name"] != own_name and "." in node["spec"].get("podCIDR", "")
        if (pod_range := IPv4Network(canonical_cidr(node["spec"]["podCIDR"]))).subnet_of(
            IPv4Network(addresses.POD_RANGE)
        )
        for entry in (node.get("status", {}).get("addresses") or ())
        if entry["type"] == "InternalIP" and _is_ipv4(entry["address"])
    }


async def keep_routes(nodes: Informer[Node], own_name: str = "") -> None:
    queue = WorkQueue[str]("routes")
    nodes.on_change(lambda *_: queue.add("all"))

    async def sync(_: str) -> None:
        wanted = wanted_routes(nodes.all(), own_name)
        present = {
            r["dst"]: r["gateway"] for r in json.loads(await run_command("ip", "-j", "route", "show", *_OURS))
        }
        lines = [f"route delete {pod_range}" for pod_range in present.keys() - wanted.keys()]
        lines += [
            f"route replace {to} via {via} {' '.join(_OURS)}" for to, via in wanted.items() - present.items()
        ]
        if lines:  # with -force, one route that is refused does not hold up the others
            await run_command("ip", "-force", "-batch", "-", stdin="\n".join(lines) + "\n")

    await nodes.synced.wait()
    await queue.run(sync)


def _is_ipv4(text: str) -> bool:
    try:
        return bool(IPv4Address(text))
    except ValueError:
        return False
