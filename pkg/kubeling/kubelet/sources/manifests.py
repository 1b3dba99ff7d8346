"""Static pods from the text of a manifest."""

import hashlib
from collections.abc import Iterator
from typing import Any, cast

import orjson

from kubekit.api.core_v1 import Pod, PodSpec
from kubekit.api.schema import schema_of
from kubekit.apimachinery import names, yaml_codec
from kubekit.apimachinery.decoding import Decoder
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.objects import Object
from kubekit.apiserver.registry.checks import check_object
from kubekit.apiserver.registry.metadata import validate_annotations, validate_labels
from kubekit.component_helpers.pod_defaults import DEFAULTS
from kubekit.component_helpers.pods import containers_of
from kubeling.kubelet.sources.origin import HASH, SOURCE
from kubeling.validation import pod_checks

log = get_logger(__name__)

MAX_MANIFEST_BYTES = 10 * 2**20
_API_VOLUMES = {"configMap", "secret", "persistentVolumeClaim", "ephemeral", "serviceAccountToken"}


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
        if not isinstance(items, list):
            raise ValueError("items: must be a list of pods")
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
    """What the API server would refuse, and what a pod cannot have without one."""
    meta = pod["metadata"]
    spec = pod["spec"]
    if (pod.get("apiVersion", "v1"), pod.get("kind", "Pod")) != ("v1", "Pod"):
        yield "it must have apiVersion: v1 and kind: Pod"
    if complaint := names.dns_subdomain(meta.get("name", "")):
        yield f"metadata.name: {complaint}"
    if complaint := names.dns_label(meta.get("namespace", "default")):
        yield f"metadata.namespace: {complaint}"
    errors = [
        *validate_labels(meta.get("labels", {}), "metadata.labels"),
        *validate_annotations(meta.get("annotations", {}), "metadata.annotations"),
        *check_object(schema_of("core.v1.Pod"), cast(Object, pod), pod_checks(allow_privileged=True)),
    ]
    yield from (f"{error.path}: {error.message}" for error in errors)
    if not errors:
        yield from _references_to_the_api(spec)


def _references_to_the_api(spec: PodSpec) -> Iterator[str]:
    volumes = spec.get("volumes", [])
    projections = [each for volume in volumes for each in (volume.get("projected", {}).get("sources") or ())]
    for container in containers_of(spec):
        sources = [entry.get("valueFrom", {}) for entry in container.get("env", ())]
        if "envFrom" in container or any(
            source.keys() & {"secretKeyRef", "configMapKeyRef"} for source in sources
        ):
            yield f"container {container['name']}: a static pod may not refer to API objects"
    if (
        "serviceAccountName" in spec
        or "imagePullSecrets" in spec
        or any(volume.keys() & _API_VOLUMES for volume in (*volumes, *projections))
    ):
        yield "spec: a static pod may not refer to API objects"
