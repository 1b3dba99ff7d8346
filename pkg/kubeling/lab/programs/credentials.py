"""A cluster's certificates and kubeconfigs: an authority, and an identity for each program."""

import secrets
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from kubekit.apimachinery.files import write_atomically
from kubekit.client.config import ClientConfig, render_kubeconfig
from kubekit.pki.certificates import KeyPair, issue, key_to_pem, new_authority, new_key
from kubeling.lab.network import addresses
from kubeling.lab.programs.identities import KUBELET_CLIENT
from kubeling.lab.programs.table import FRONT_PROXY, TABLE

_SERVICE_NAMES = ("kubernetes", "kubernetes.default", "kubernetes.default.svc")
LOOPBACK = ("localhost", "127.0.0.1")


class Credentials:
    """The authorities are kept. Everything that they sign is made anew, so a resumed lab never expires."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.authority = self._authority("ca")
        self._kept("sa.key", lambda: key_to_pem(new_key()).decode())
        self.bootstrap_token = self._kept(
            "bootstrap-token", lambda: f"{secrets.token_hex(3)}.{secrets.token_hex(8)}"
        )

    def write_control_plane(self, server: str, api_hosts: Sequence[str]) -> None:
        names = [
            *_SERVICE_NAMES,
            f"kubernetes.default.svc.{addresses.CLUSTER_DOMAIN}",
            addresses.KUBERNETES_SERVICE,
        ]
        self._write("apiserver", "kube-apiserver", hosts=[*api_hosts, *LOOPBACK, *names])
        self._write("apiserver-kubelet-client", KUBELET_CLIENT, client=True)
        # etcd lets in whoever its authority signed, so it has one of its own.
        etcd = self._authority("etcd-ca")
        issue(etcd, "etcd", hosts=[*api_hosts, *LOOPBACK], client=True).write(self.directory, "etcd")
        issue(etcd, "kube-apiserver-etcd-client", client=True).write(self.directory, "apiserver-etcd-client")
        # Whoever this one signs can speak for any user.
        proxies = self._authority("front-proxy-ca")
        issue(proxies, FRONT_PROXY, client=True).write(self.directory, FRONT_PROXY)
        for program in TABLE:
            if program.certificate == program.name:
                self._write(program.name, program.name, hosts=[*api_hosts, *LOOPBACK])
            if program.identity:
                self.write_kubeconfig(self.directory / f"{program.name}.conf", server, program.identity.user)
        joining = ClientConfig(server, self.authority.certificate_pem, token=self.bootstrap_token)
        write_atomically(
            self.directory / "bootstrap-kubelet.conf", render_kubeconfig(joining, "bootstrap"), 0o600
        )

    def write_admin_kubeconfig(self, path: Path, server: str) -> ClientConfig:
        return self.write_kubeconfig(path, server, "kubernetes-admin", ["system:masters"])

    def write_kubeconfig(
        self, path: Path, server: str, user: str, groups: Sequence[str] = (), namespace: str = ""
    ) -> ClientConfig:
        pair = issue(self.authority, user, groups, client=True)
        config = ClientConfig(
            server, self.authority.certificate_pem, certificate_pem=pair.certificate_pem, key_pem=pair.key_pem
        )
        write_atomically(path, render_kubeconfig(config, user, namespace=namespace), 0o600)
        return config

    def _write(self, name: str, common_name: str, *, hosts: Iterable[str] = (), client: bool = False) -> None:
        issue(self.authority, common_name, hosts=hosts, client=client).write(self.directory, name)

    def _kept(self, name: str, make: Callable[[], str]) -> str:
        if not (self.directory / name).exists():
            write_atomically(self.directory / name, make(), 0o600)
        return (self.directory / name).read_text()

    def _authority(self, name: str) -> KeyPair:
        if not (self.directory / f"{name}.crt").exists():
            new_authority(f"kubeling-{name}").write(self.directory, name)
        return KeyPair.read(self.directory, name)
