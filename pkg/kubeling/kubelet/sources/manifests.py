"""Static pods from the text of a manifest."""

import hashlib
from collections.abc import Iterator
from typing import Any

import orjson

from kubekit.api.core_v1 import Pod
from kubekit.api.schema import schema_of
from kubekit.apimachinery import names, yaml_codec
from kubekit.apimachinery.decoding import Decoder
from kubekit.apimachinery.klog import get_logger
from kubekit.component_helpers.pod_defaults import DEFAULTS
from kubekit.component_helpers.pods import containers_of
from kubeling.kubelet.sources.origin import HASH, SOURCE

log = get_logger(__name__)

MAX_MANIFEST_BYTES = 10 * 2**20
_API_VOLUMES = {"configMap", "secret", "persistentVolumeClaim", "ephemeral"}


def parse_manifest(content: bytes, node_name: str, source: str) -> list[Pod]:
    """Pods, or lists of pods. Raises ValueError."""
    if len(content) > MAX_MANIFEST_BYTES:
        raise ValueError(f"a manifest may have {MAX_MANIFEST_BYTES} bytes at most")
    try:
        documents = [orjson.loads(content)]
    except orjson.JSONDecodeError:
        documents = yaml_codec.load_all(content)
    pods = []
    for document in documents:
        if not isinstance(document, dict) or document.get("kind") not in ("Pod", "PodList", "List"):
            raise ValueError("a manifest must be of kind Pod or PodList")
        items = [document] if document["kind"] == "Pod" else document.get("items") or []
        pods += [_static_pod(item, node_name, source) for item in items]
    return pods


def _static_pod(document: Any, node_name: str, source: str) -> Pod:
    decoder = Decoder(DEFAULTS)
    pod: Pod = decoder.decode(schema_of("core.v1.Pod"), document)
    if faults := list(_faults(pod)):
        raise ValueError("; ".join(faults))
    if decoder.unknown:
        log.warning(
            "A static pod has unknown fields", pod=pod["metadata"]["name"], fields=", ".join(decoder.unknown)
        )
    given = pod["metadata"]
    # A changed manifest is another pod.
    fingerprint = orjson.dumps([source, node_name, given, pod["spec"]], option=orjson.OPT_SORT_KEYS)
    uid = hashlib.sha256(fingerprint).hexdigest()[:32]
    pod.update({"apiVersion": "v1", "kind": "Pod", "status": {}})
    pod["metadata"] = {
        "name": f"{given['name']}-{node_name}",
        "namespace": given.get("namespace", "default"),
        "uid": uid,
        "labels": given.get("labels", {}),
        "annotations": given.get("annotations", {}) | {SOURCE: source, HASH: uid},
    }
    pod["spec"]["nodeName"] = node_name
    if source == "file":
        pod["spec"].setdefault("tolerations", []).append({"operator": "Exists", "effect": "NoExecute"})
    return pod


def _faults(pod: Pod) -> Iterator[str]:
    """What the kubelet relies on, above all the names that become paths."""
    meta, spec = pod["metadata"], pod["spec"]
    containers, volumes = list(containers_of(spec)), spec.get("volumes", [])
    if pod.get("kind", "Pod") != "Pod":
        yield "kind: must be Pod"
    if complaint := names.dns_subdomain(meta.get("name", "")):
        yield f"metadata.name: {complaint}"
    for what, name in [
        ("metadata.namespace", meta.get("namespace", "default")),
        *(("container name", container["name"]) for container in containers),
        *(("volume name", volume["name"]) for volume in volumes),
    ]:
        if complaint := names.dns_label(name):
            yield f"{what} {name!r}: {complaint}"
    if not spec["containers"]:
        yield "spec.containers: Required value"
    if len({container["name"] for container in containers}) < len(containers):
        yield "two containers have the same name"
    if spec["restartPolicy"] not in ("Always", "OnFailure", "Never"):
        yield "spec.restartPolicy: must be Always, OnFailure or Never"
    for container in containers:
        if "image" not in container:
            yield f"container {container['name']}: image: Required value"
        for mount in container.get("volumeMounts", ()):
            if mount["name"] not in [volume["name"] for volume in volumes]:
                yield f"container {container['name']}: there is no volume named {mount['name']}"
        sources = [entry.get("valueFrom", {}) for entry in container.get("env", ())]
        if "envFrom" in container or any(
            source.keys() & {"secretKeyRef", "configMapKeyRef"} for source in sources
        ):
            yield f"container {container['name']}: a static pod may not refer to API objects"
    if (
        "serviceAccountName" in spec
        or "imagePullSecrets" in spec
        or any(volume.keys() & _API_VOLUMES for volume in volumes)
    ):
        yield "spec: a static pod may not refer to API objects"
