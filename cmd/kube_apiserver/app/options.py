"""The flags of kube-apiserver. Those that decide how it behaves are in kubeling.controlplane.options."""

import contextlib
import socket
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv6Address
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import IPvAnyAddress

from kubekit.apiserver.storage.etcd_channel import EtcdConfig
from kubekit.component_base.options import Options, Port, ReadableFile, content_of, flag, group
from kubeling.controlplane.options import ControlPlaneOptions


class EtcdOptions(Options):
    """Storage flags"""

    etcd_servers: list[str] = flag([], "The URLs of etcd's members.")
    etcd_cafile: ReadableFile | None = flag(None, "The authority of etcd's serving certificate.")
    etcd_certfile: ReadableFile | None = flag(None, "Our client certificate for etcd.")
    etcd_keyfile: ReadableFile | None = flag(None, "The key of --etcd-certfile.")
    etcd_reclaim_space: bool = flag(
        False, "When etcd is full, compact and defragment it, and lift its alarm."
    )

    def problems(self) -> Iterator[str]:
        if not self.etcd_servers:
            yield "--etcd-servers is required"
        for server in self.etcd_servers:
            try:
                url = urlsplit(server)
                usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
            except ValueError:
                usable = False
            if not usable:
                yield f"--etcd-servers: {server!r} is not a URL such as https://127.0.0.1:2379"
        if bool(self.etcd_certfile) != bool(self.etcd_keyfile):
            yield "--etcd-certfile and --etcd-keyfile must be given together"

    def config(self) -> EtcdConfig:
        return EtcdConfig(
            self.etcd_servers,
            ca_pem=content_of(self.etcd_cafile),
            certificate_pem=content_of(self.etcd_certfile),
            key_pem=content_of(self.etcd_keyfile),
        )


class ApiServerOptions(ControlPlaneOptions):
    """API server flags"""

    insecure_port: Port = flag(
        0, "A plain HTTP port on which every request is an administrator's; 0 opens none."
    )
    insecure_bind_address: IPvAnyAddress = flag("127.0.0.1", "The loopback address of --insecure-port.")
    borrow_listener: Path | None = flag(
        None, "A Unix socket that sends one more listening socket to serve HTTPS on, as a lab does."
    )

    etcd: EtcdOptions = group()

    def complete(self) -> None:
        self.advertise_address = self.advertise_address or self._own_address()

    def problems(self) -> Iterator[str]:
        yield from super().problems()
        if not self.insecure_bind_address.is_loopback:
            yield "--insecure-bind-address must be a loopback address, because that port asks for no credentials"

    def _own_address(self) -> IPv4Address | IPv6Address | None:
        """The address that we listen on or, if that is all of them, the one on the default route."""
        if not self.serving.bind_address.is_unspecified:
            return self.serving.bind_address
        with socket.socket(type=socket.SOCK_DGRAM) as probe, contextlib.suppress(OSError):
            probe.connect(("192.0.2.1", 9))  # only looks up the route: nothing is sent
            return IPv4Address(probe.getsockname()[0])
        return None
