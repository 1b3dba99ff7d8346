"""The configuration files of a node: containerd's, its CNI network's, the kubelet's and the resolver's."""

import contextlib
import json
from pathlib import Path
from typing import Any

from kubekit.apimachinery import yaml_codec
from kubekit.apimachinery.files import write_atomically
from kubekit.component_base.version import architecture
from kubeling.lab.disk.layers import is_on_overlay
from kubeling.lab.hosts import images
from kubeling.lab.network import addresses
from kubeling.lab.programs.table import FAST_LEASE_SECONDS

# Point to point: every packet is routed through the node, so its firewall rules see them all
# without the br_netfilter module. containerd fills in the range once the kubelet has one.
_CNI_TEMPLATE = {
    "cniVersion": "1.0.0",
    "name": "kubeling",
    "plugins": [
        {
            "type": "ptp",
            "ipam": {
                "type": "host-local",
                "dataDir": "/run/cni/ipam",
                "ranges": [[{"subnet": "{{.PodCIDR}}"}]],
                "routes": [{"dst": "0.0.0.0/0"}],
            },
        },
        {"type": "portmap", "capabilities": {"portMappings": True}},
    ],
}


def write_node_files(
    home: Path,
    cni_plugins: Path,
    ca_file: Path,
    nameserver: str | None,
    processes_of_a_pod: int,
    fast: bool = False,
) -> None:
    for name in "manifests", "registries":
        (home / name).mkdir(parents=True, exist_ok=True)
    (home / "resolv.conf").write_text(f"nameserver {nameserver}\n" if nameserver else "")
    (home / "cni.template").write_text(json.dumps(_CNI_TEMPLATE, indent=2))
    (home / "containerd.toml").write_text(_containerd_config(home, cni_plugins))
    heartbeat = {"nodeLeaseDurationSeconds": FAST_LEASE_SECONDS} if fast else {}
    kubelet = _kubelet_config(home, ca_file) | heartbeat | {"podPidsLimit": processes_of_a_pod}
    _write_kubelet_config(home, kubelet)


def _write_kubelet_config(home: Path, ours: dict[str, Any]) -> None:
    """The user's edits are kept. We tell them from our own settings by a copy of what we wrote last."""
    file = home / "kubelet.yaml"
    copy = home / "kubelet.generated.yaml"
    if not (file.exists() and copy.exists()):
        write_atomically(file, yaml_codec.dump(ours))
    elif (last := yaml_codec.load_file(copy)) != ours:
        with contextlib.suppress(ValueError, TypeError, AttributeError):  # the kubelet will say what is wrong
            write_atomically(file, yaml_codec.dump(_with_edits(ours, last, yaml_codec.load_file(file))))
    write_atomically(copy, yaml_codec.dump(ours))


def _with_edits(ours: dict[str, Any], last: dict[str, Any], edited: dict[str, Any]) -> dict[str, Any]:
    removed = last.keys() - edited.keys()
    changed = {key: value for key, value in edited.items() if last.get(key) != value}
    return {key: value for key, value in ours.items() if key not in removed} | changed


def _containerd_config(home: Path, cni_plugins: Path) -> str:
    snapshotter = "native" if is_on_overlay(home) else "overlayfs"
    settings = {
        "sandbox_image": images.PAUSE,
        # Or a machine that runs out of memory would kill the user's own programs before any Guaranteed pod.
        "restrict_oom_score_adj": True,
        "disable_apparmor": True,  # a profile would be loaded for the whole machine
        "cni.bin_dir": str(cni_plugins),
        "cni.conf_dir": "/run/cni/net.d",
        "cni.conf_template": str(home / "cni.template"),
        "registry.config_path": str(home / "registries"),
        "containerd.snapshotter": snapshotter,
        # It is the default, but containerd 2 overlooks the snapshotter in a file of this version that names no runtime.
        "containerd.runtimes.runc.runtime_type": "io.containerd.runc.v2",
    }
    lines = [
        "version = 2",
        '[plugins."io.containerd.grpc.v1.cri"]',
        *(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in settings.items()),
        # containerd 2 pulls and imports through this service, which by itself unpacks only for overlayfs.
        '[[plugins."io.containerd.transfer.v1.local".unpack_config]]',
        f'platform = "linux/{architecture()}"',
        f'snapshotter = "{snapshotter}"',
    ]
    return "\n".join(lines) + "\n"


def _kubelet_config(home: Path, ca_file: Path) -> dict[str, object]:
    return {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {"x509": {"clientCAFile": str(ca_file)}},
        "rotateCertificates": True,
        "serverTLSBootstrap": True,
        "clusterDNS": [addresses.CLUSTER_DNS],
        "clusterDomain": addresses.CLUSTER_DOMAIN,
        "resolvConf": str(home / "resolv.conf"),
        "staticPodPath": str(home / "manifests"),
        "failSwapOn": False,
        # The disk is the machine's, and how full it is says nothing about this node.
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"memory.available": "100Mi"},
        "oomScoreAdj": 0,
    }
