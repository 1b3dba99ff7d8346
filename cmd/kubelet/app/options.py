"""The flags of the kubelet. Most are its settings, which kubeling.kubelet.config declares."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import ClassVar, Literal

from pydantic import PrivateAttr

from kubekit.apimachinery.config_files import ConfigError
from kubekit.client.config import load_kubeconfig
from kubekit.component_base.options import flag
from kubekit.component_base.program import ProgramOptions
from kubeling.kubelet.config import KubeletConfig
from kubeling.kubelet.config_file import apply_config_file


class KubeletOptions(ProgramOptions, KubeletConfig):
    """Kubelet flags"""

    retired: ClassVar[Mapping[str, str]] = {
        "api-servers": "use --kubeconfig, which names the API server",
        "docker-root": "use --container-runtime-endpoint; the runtime says where its images are",
    }

    config: Path | None = flag(None, "A KubeletConfiguration file in YAML or JSON. Flags override it.")
    kubeconfig: Path | None = flag(
        None, "How to reach the API server. Without it the kubelet runs standalone."
    )
    runonce: bool = flag(False, "Start the static pods, report on each, and exit.")
    network_plugin: Literal["cni"] = flag("cni", "The runtime always sets up pods' networks, through CNI.")

    _fields_without_effect: list[str] = PrivateAttr(default_factory=list)

    @property
    def fields_without_effect(self) -> list[str]:
        return self._fields_without_effect

    def complete(self) -> None:
        super().complete()
        if self.config:
            self._fields_without_effect = apply_config_file(self, self.config)

    def problems(self) -> Iterator[str]:
        yield from super().problems()
        if self.runonce and self.kubeconfig:
            yield "--runonce runs only static pods, and cannot be combined with --kubeconfig"
        if self.runonce and not (self.sources.pod_manifest_path or self.sources.manifest_url):
            yield "--runonce needs --pod-manifest-path or --manifest-url"
        bootstraps = self.certificates.bootstrap_kubeconfig
        if not self.kubeconfig and (bootstraps or self.certificates.rotate_server_certificates):
            yield "--bootstrap-kubeconfig and --rotate-server-certificates need --kubeconfig"
        try:
            if self.kubeconfig and not bootstraps:
                load_kubeconfig(self.kubeconfig)
        except ConfigError as error:
            yield from error.problems
