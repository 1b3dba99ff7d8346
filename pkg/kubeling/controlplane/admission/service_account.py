"""ServiceAccount: every pod runs as an account that exists, and inherits its image pull secrets."""

from kubekit.api.core_v1 import Pod, ServiceAccount
from kubekit.api.resources import PODS, SERVICE_ACCOUNTS
from kubekit.apimachinery.objects import annotations_of, clone
from kubekit.apiserver.admission import Plugin, Write
from kubeling.controlplane.context import ControlPlane
from kubeling.controlplane.kinds.pod_updates import MIRROR_ANNOTATION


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

    return Plugin(mutate=assign)
