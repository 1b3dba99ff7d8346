"""Where a pod's files lie on the node. The names are upstream's, which log collectors rely on."""

from dataclasses import dataclass
from pathlib import Path

from kubekit.api.core_v1 import Pod
from kubeling.kubelet.config import KubeletConfig


@dataclass(frozen=True)
class PodPaths:
    home: Path
    logs: Path
    # Holds one flat, descriptively named link to each container's log.
    log_links: Path

    @staticmethod
    def of(config: KubeletConfig, pod: Pod) -> "PodPaths":
        meta = pod["metadata"]
        logs = config.pods.pod_logs_dir
        own_logs = logs / f"{meta['namespace']}_{meta['name']}_{meta['uid']}"
        return PodPaths(config.root_dir / "pods" / meta["uid"], own_logs, logs.parent / "containers")

    @property
    def hosts_file(self) -> Path:
        return self.home / "etc-hosts"

    def volume(self, plugin: str, name: str) -> Path:
        return self.home / "volumes" / f"kubernetes.io~{plugin}" / name

    def sub_path(self, volume: str, container: str, index: int) -> Path:
        return self.home / "volume-subpaths" / volume / container / str(index)

    def termination_message(self, container: str, attempt: int) -> Path:
        return self.home / "containers" / container / str(attempt)

    def log(self, container: str, attempt: int) -> Path:
        return self.logs / container / f"{attempt}.log"
