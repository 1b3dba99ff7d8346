"""The API objects that a pod needs, which are those that its node may read."""

from collections.abc import Iterator, Sequence

from kubekit.api.core_v1 import Pod
from kubekit.apimachinery.objects import AnyObject, dig

Reference = tuple[str, str]  # plural, name

_IN_VOLUME = [
    ("secrets", "secret", "secretName"),
    ("secrets", "azureFile", "secretName"),
    ("secrets", "csi", "nodePublishSecretRef", "name"),
    ("configmaps", "configMap", "name"),
    ("persistentvolumeclaims", "persistentVolumeClaim", "claimName"),
]
_IN_PROJECTION = [("secrets", "secret", "name"), ("configmaps", "configMap", "name")]
_IN_ENVIRONMENT = [
    ("secrets", "secretRef", "name"),
    ("configmaps", "configMapRef", "name"),
    ("secrets", "valueFrom", "secretKeyRef", "name"),
    ("configmaps", "valueFrom", "configMapKeyRef", "name"),
]


def references_of(pod: Pod) -> Iterator[Reference]:
    spec = pod["spec"]
    yield from _named(spec, [("serviceaccounts", "serviceAccountName")])
    for secret in spec.get("imagePullSecrets", ()):
        yield from _named(secret, [("secrets", "name")])
    for volume in spec.get("volumes", ()):
        yield from _named(volume, _IN_VOLUME)
        yield from _named(
            volume, [("secrets", source, "secretRef", "name") for source in volume if source != "name"]
        )
        for source in volume.get("projected", {}).get("sources") or ():
            yield from _named(source, _IN_PROJECTION)
        if "ephemeral" in volume:
            yield "persistentvolumeclaims", f"{pod['metadata']['name']}-{volume['name']}"
    for container in (
        *spec.get("initContainers", ()),
        *spec["containers"],
        *spec.get("ephemeralContainers", ()),
    ):
        for variable in *container.get("env", ()), *container.get("envFrom", ()):
            yield from _named(variable, _IN_ENVIRONMENT)
    for claim in *spec.get("resourceClaims", ()), *pod.get("status", {}).get("resourceClaimStatuses", ()):
        yield from _named(claim, [("resourceclaims", "resourceClaimName")])


def _named(struct: AnyObject, places: Sequence[tuple[str, ...]]) -> Iterator[Reference]:
    for plural, *path in places:
        if name := dig(struct, *path):
            yield plural, name
