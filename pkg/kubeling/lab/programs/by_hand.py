"""The lab's certificates and first objects as files, for an operator who starts the programs."""

import contextlib
import ipaddress
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from kubekit.apimachinery import names, yaml_codec
from kubekit.apimachinery.files import write_atomically
from kubekit.apimachinery.objects import clone
from kubeling.lab.errors import LabError
from kubeling.lab.network import addresses
from kubeling.lab.network.cluster_dns import dns_objects
from kubeling.lab.programs.credentials import Credentials
from kubeling.lab.programs.identities import access_objects


def write_cluster_files(directory: Path, server: str, more_hosts: Sequence[str]) -> None:
    hosts = [_host_of(server), *more_hosts]
    for host in hosts:
        if not _address_or_none(host) and (complaint := names.dns_subdomain(host)):
            raise LabError(f"{host!r} is neither an IP address nor a host name: {complaint}")
    directory.mkdir(0o700, parents=True, exist_ok=True)
    credentials = Credentials(directory)
    credentials.write_control_plane(server.rstrip("/"), hosts)
    credentials.write_admin_kubeconfig(directory / "admin.conf", server.rstrip("/"))
    objects = list(access_objects(credentials.bootstrap_token))
    # kube-dns runs beside the API server, and pods can be sent only to an address that is not a loopback.
    if reachable := [
        str(a) for a in map(_address_or_none, hosts) if a and a.version == 4 and not a.is_loopback
    ]:
        objects += dns_objects(addresses.CLUSTER_DNS, reachable[:1])
    typed = ({"apiVersion": resource.api_version, "kind": resource.kind, **obj} for resource, obj in objects)
    write_atomically(
        directory / "setup.yaml", "---\n".join(yaml_codec.dump(clone(obj)) for obj in typed), 0o600
    )


def _host_of(server: str) -> str:
    with contextlib.suppress(ValueError):
        url = urlsplit(server)
        if url.scheme == "https" and url.hostname and url.port != 0 and url.path in ("", "/"):
            return url.hostname
    raise LabError(f"--server: {server!r} is not a URL such as https://192.168.1.10:6443")


def _address_or_none(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
