"""Bootstrap tokens: `ID.SECRET`, each kept in the Secret `bootstrap-token-ID` of kube-system."""

import hmac
import re

from kubekit.api.resources import SECRETS
from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import NotFound
from kubekit.apimachinery.objects import is_terminating
from kubekit.apiserver.registry.api import Api
from kubekit.apiserver.request import User
from kubekit.component_helpers.identities import BOOTSTRAP_TOKEN, BOOTSTRAPPERS, bootstrap_token_in

# Whoever can write such a Secret must not be able to pick any group.
_EXTRA_GROUP = re.compile(rf"{BOOTSTRAPPERS}:[a-z0-9:-]{{0,255}}[a-z0-9]")


async def bootstrap_holder(api: Api, text: str) -> User | None:
    if not (parts := BOOTSTRAP_TOKEN.fullmatch(text)):
        return None
    try:
        secret = await api.get(SECRETS, "kube-system", f"bootstrap-token-{parts[1]}")
    except NotFound:
        return None
    token = bootstrap_token_in(secret)
    if (
        token
        and token.authenticates
        and not is_terminating(secret)
        and clock.now() < token.expires
        and hmac.compare_digest(token.secret.encode(), parts[2].encode())
        and all(map(_EXTRA_GROUP.fullmatch, token.extra_groups))
    ):
        return User(f"system:bootstrap:{token.id}", tuple(sorted({BOOTSTRAPPERS, *token.extra_groups})))
    return None
