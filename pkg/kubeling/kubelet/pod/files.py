"""The files that the kubelet writes for a pod, besides its volumes. A hollow node has its own, with far fewer."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

from cri_api.v1 import api_pb2 as cri

from kubekit.api.core_v1 import Container, Pod
from kubeling.kubelet.paths import PodPaths
from kubeling.kubelet.pod import dns
from kubeling.kubelet.sources.api import load_checkpoint, save_checkpoint


class PodFiles:
    """Each method that writes may raise OSError."""

    def __init__(self, cluster_domain: str) -> None:
        self._cluster_domain = cluster_domain

    def save(self, paths: PodPaths, pod: Pod, saved: Pod | None) -> None:
        """Saves the pod, for a kubelet that restarts. `saved` is the version that it was last given."""
        if saved is None or pod["spec"] != saved["spec"] or pod["status"] != saved["status"]:
            paths.home.mkdir(0o750, parents=True, exist_ok=True)
            save_checkpoint(paths.home, pod)

    def load(self, home: Path) -> Pod | None:
        """The pod that was saved in this folder."""
        return load_checkpoint(home)

    def make_log_folder(self, paths: PodPaths) -> None:
        paths.logs.mkdir(parents=True, exist_ok=True)

    def add_to_container(
        self,
        paths: PodPaths,
        pod: Pod,
        container: Container,
        config: cri.ContainerConfig,
        addresses: Sequence[str],
    ) -> None:
        """Mounts the two files that every container gets: /etc/hosts and its termination log."""
        name = container["name"]
        attempt = config.metadata.attempt
        paths.log(name, attempt).parent.mkdir(parents=True, exist_ok=True)
        message_file = paths.termination_message(name, attempt)
        message_file.parent.mkdir(parents=True, exist_ok=True)
        message_file.write_bytes(b"")
        message_file.chmod(0o666)
        hosts = dns.hosts_file(pod, addresses, self._cluster_domain)
        if not paths.hosts_file.exists() or paths.hosts_file.read_text(errors="replace") != hosts:
            paths.hosts_file.write_text(hosts)
            paths.hosts_file.chmod(0o644)
        taken = {os.path.normpath(mount.container_path) for mount in config.mounts}
        for inside, outside in (
            ("/etc/hosts", paths.hosts_file),
            (container["terminationMessagePath"], message_file),
        ):
            if inside not in taken:
                config.mounts.append(
                    cri.Mount(container_path=inside, host_path=str(outside), selinux_relabel=True)
                )

    def link_log(self, paths: PodPaths, pod: Pod, name: str, attempt: int, instance_id: str) -> None:
        stem = f"{pod['metadata']['name']}_{pod['metadata']['namespace']}_{name}-{instance_id}"
        with contextlib.suppress(OSError):  # only a convenience for log collectors
            paths.log_links.mkdir(exist_ok=True)
            (paths.log_links / f"{stem[:251]}.log").symlink_to(paths.log(name, attempt))
