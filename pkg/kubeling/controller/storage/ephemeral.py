"""Makes the claim of each `ephemeral` volume. The pod owns it, so the two go together."""

from kubekit.api.core_v1 import PersistentVolumeClaim, Pod
from kubekit.api.resources import PERSISTENT_VOLUME_CLAIMS, PODS
from kubekit.apimachinery.errors import ApiError
from kubekit.apimachinery.objects import controller_of, controller_reference, is_terminating, key_of
from kubekit.controller import Context, Controller
from kubekit.controller.rules import RECORD_EVENTS
from kubeling.controller.metadata import name_of, namespace_of


class EphemeralVolumeController(Controller[Pod]):
    rules = (
        "read on pods",
        "update on pods/finalizers",
        "read create on persistentvolumeclaims",
        RECORD_EVENTS,
    )

    def __init__(self, context: Context) -> None:
        super().__init__(context, PODS)
        users = self.cache.index(lambda pod: map(key_of, _claims_of(pod)))
        self._claims = self.follow(
            PERSISTENT_VOLUME_CLAIMS, lambda claim: map(key_of, users.get(key_of(claim)))
        )

    def concerns(self, old: Pod | None, new: Pod | None) -> bool:
        return old is None and new is not None and bool(_claims_of(new))

    async def reconcile(self, pod: Pod) -> None:
        for claim in [] if is_terminating(pod) else _claims_of(pod):
            existing = self._claims.objects.get(key_of(claim))
            if existing is None:
                try:
                    await self.client.create(PERSISTENT_VOLUME_CLAIMS, claim)
                except ApiError as error:
                    self.events.warning(pod, "FailedBinding", f"create PVC {key_of(claim)}: {error}")
                    raise
            elif controller_of(existing) != controller_of(claim):
                message = f"PVC {key_of(claim)} was not created for pod {key_of(pod)} (pod is not owner)"
                self.events.warning(pod, "FailedBinding", message)


def _claims_of(pod: Pod) -> list[PersistentVolumeClaim]:
    return [
        {
            "metadata": {
                **template.get("metadata", {}),
                "name": f"{name_of(pod)}-{volume['name']}",
                "namespace": namespace_of(pod),
                "ownerReferences": [controller_reference(PODS, pod)],
            },
            "spec": template["spec"],
        }
        for volume in pod["spec"].get("volumes", ())
        if (template := volume.get("ephemeral", {}).get("volumeClaimTemplate"))
    ]
