"""Bootstrap tokens are deleted when they expire, and until then vouch for `cluster-info`."""

import math

from kubekit.api.core_v1 import ConfigMap, Secret
from kubekit.api.resources import CONFIG_MAPS, SECRETS
from kubekit.apimachinery import clock
from kubekit.component_helpers.identities import BOOTSTRAP_SECRET_TYPE, bootstrap_expiry, bootstrap_token_in
from kubekit.controller import Context, Controller
from kubekit.pki.tokens import detached_signature
from kubeling.controller.metadata import delete

_TOKENS = f"metadata.namespace=kube-system,type={BOOTSTRAP_SECRET_TYPE}"
_SIGNATURE = "jws-kubeconfig-"


class TokenCleaner(Controller[Secret]):
    def __init__(self, context: Context) -> None:
        super().__init__(context, SECRETS, _TOKENS)

    async def reconcile(self, secret: Secret) -> None:
        left = bootstrap_expiry(secret) - clock.now()
        if left <= 0:  # but not if someone has just extended it
            await delete(self.client, SECRETS, secret, resource_version=secret["metadata"]["resourceVersion"])
        elif left < math.inf:
            self.revisit(secret, left)


class BootstrapSigner(Controller[ConfigMap]):
    """A node that has only a token can then tell the real cluster's authority from an impostor's."""

    def __init__(self, context: Context) -> None:
        super().__init__(context, CONFIG_MAPS, "metadata.namespace=kube-public,metadata.name=cluster-info")
        self._secrets = self.follow(SECRETS, lambda _: ["kube-public/cluster-info"], fields=_TOKENS)

    async def reconcile(self, info: ConfigMap) -> None:
        data = info.get("data", {})
        now = clock.now()
        if "kubeconfig" not in data:
            return
        signed = {key: value for key, value in data.items() if not key.startswith(_SIGNATURE)}
        for token in map(bootstrap_token_in, self._secrets.all()):
            if token and token.signs and token.expires > now:
                signed[_SIGNATURE + token.id] = detached_signature(data["kubeconfig"], token.id, token.secret)
                self.revisit(info, token.expires - now if token.expires < math.inf else None)
        if signed != data:
            changed: ConfigMap = {**info, "data": signed}
            await self.client.update(CONFIG_MAPS, changed)
