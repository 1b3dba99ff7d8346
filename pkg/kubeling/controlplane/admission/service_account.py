"""ServiceAccount: every pod runs as an account that exists, and gets its token and its image pull secrets."""

from kubekit.api.core_v1 import ObjectFieldSelector, Pod, PodSpec, ProjectedVolumeSource, ServiceAccount
from kubekit.api.resources import PODS, SERVICE_ACCOUNTS
from kubekit.apimachinery.objects import annotations_of, clone, random_suffix
from kubekit.apiserver.admission import Plugin, Write
from kubekit.component_helpers.identities import ROOT_CA_CONFIG_MAP
from kubekit.component_helpers.pods import MIRROR_ANNOTATION
from kubeling.controlplane.context import ControlPlane
from kubeling.controlplane.identity.account_tokens import POD_TOKEN_SECONDS

_VOLUME_PREFIX = "kube-api-access-"
_TOKEN_PATH = "/var/run/secrets/kubernetes.io/serviceaccount"
_NAMESPACE: ObjectFieldSelector = {"apiVersion": "v1", "fieldPath": "metadata.namespace"}
_PROJECTION: ProjectedVolumeSource = {
    "sources": [
        {"serviceAccountToken": {"expirationSeconds": POD_TOKEN_SECONDS, "path": "token"}},
        {"configMap": {"name": ROOT_CA_CONFIG_MAP, "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": _NAMESPACE}]}},
    ],
    "defaultMode": 0o644,
}


def plugin(plane: ControlPlane) -> Plugin:
    accounts = plane.api.mirror(SERVICE_ACCOUNTS)

    async def account_for(write: Write, name: str) -> ServiceAccount:
        if account := await accounts.find(write.namespace, name):
            return account
        if name == "default":  # its controller is about to create it
            return {"metadata": {"name": name}}
        missing = f'serviceaccount "{name}" not found'
        raise write.refusal(f"error looking up service account {write.namespace}/{name}: {missing}")

    async def assign(write: Write) -> None:
        if not write.creates(PODS):
            return
        pod: Pod = write.new
        spec = pod["spec"]
        if MIRROR_ANNOTATION in annotations_of(pod):
            if "serviceAccountName" in spec:
                raise write.refusal("a mirror pod may not reference service accounts")
            return
        spec["serviceAccount"] = spec.setdefault("serviceAccountName", "default")
        account = await account_for(write, spec["serviceAccountName"])
        if "imagePullSecrets" in account:
            spec.setdefault("imagePullSecrets", clone(account["imagePullSecrets"]))
        if spec.get("automountServiceAccountToken", account.get("automountServiceAccountToken", True)):
            _mount_token(spec)

    return Plugin(mutate=assign)


def _mount_token(spec: PodSpec) -> None:
    """Into every container that has nothing else at that path."""
    present = next(
        (each["name"] for each in spec.get("volumes", ()) if each.get("name", "").startswith(_VOLUME_PREFIX)),
        None,
    )
    name = present or _VOLUME_PREFIX + random_suffix()
    mounted = False
    for container in *spec.get("initContainers", ()), *(spec.get("containers") or ()):
        mounts = container.setdefault("volumeMounts", [])
        if not any(mount.get("mountPath") == _TOKEN_PATH for mount in mounts):
            mounts.append({"name": name, "readOnly": True, "mountPath": _TOKEN_PATH})
            mounted = True
    if mounted and not present:
        spec.setdefault("volumes", []).append({"name": name, "projected": clone(_PROJECTION)})
