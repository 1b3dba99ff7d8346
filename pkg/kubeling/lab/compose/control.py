"""The compose lab's certificates, and what its administrator does once the API server is up."""

import asyncio
import os
import shutil

from kubekit.apimachinery.tasks import background, run_all
from kubekit.client.config import load_kubeconfig
from kubeling.lab.compose import places
from kubeling.lab.compose.routes import keep_routes
from kubeling.lab.control.cluster_view import ClusterView
from kubeling.lab.network import addresses
from kubeling.lab.network.cluster_dns import dns_objects
from kubeling.lab.programs.credentials import Credentials

_FOR_NODES = ("ca.crt", "bootstrap-kubelet.conf", "kube-proxy.conf", "kube-network-policy.conf")
# Docker does not say when a container's address changes.
_DNS_CHECK_SECONDS = 1


def write_certificates(published_port: int) -> None:
    credentials = Credentials(places.PKI)
    server = f"https://{places.API_HOST}:6443"
    credentials.write_control_plane(server, [places.API_HOST, "etcd"])
    credentials.write_admin_kubeconfig(places.PKI / "admin.conf", server)
    for name in _FOR_NODES:
        shutil.copy(places.PKI / name, places.JOIN)
    kubeconfig = places.OUTPUT / "kubeconfig"
    owner = places.PROJECT_FILE.stat()
    credentials.write_admin_kubeconfig(kubeconfig, f"https://127.0.0.1:{published_port}")
    for path in places.OUTPUT, kubeconfig:
        os.chown(path, owner.st_uid, owner.st_gid)


async def administer() -> None:
    view = ClusterView(load_kubeconfig(places.PKI / "admin.conf"))
    await view.wait_for_api()
    await view.grant_access(Credentials(places.PKI).bootstrap_token)
    async with background(view.run(_address_of)):
        await view.wait_for_controllers()
        announced: list[str] = []
        while True:
            if (servers := places.addresses_of("kube-dns")) and servers != announced:
                await view.apply(dns_objects(addresses.CLUSTER_DNS, servers))
                announced = servers
                places.READY.touch()
            await asyncio.sleep(_DNS_CHECK_SECONDS)


async def route_to_pods() -> None:
    nodes = ClusterView(load_kubeconfig(places.PKI / "kube-proxy.conf")).nodes
    await run_all(nodes.run(), keep_routes(nodes))


def _address_of(node_name: str) -> str | None:
    return next((a for a in places.addresses_of("node") if places.node_name_at(a) == node_name), None)
