"""Who may use the kubelet's server. It knows certificates itself, and asks the API server about the rest."""

from dataclasses import replace

from kubekit.apimachinery.klog import get_logger
from kubekit.apiserver.authentication import Authentication, BearerTokens, client_certificate
from kubekit.apiserver.authorization import Authorizer, Decision, allow_everyone, allow_masters
from kubekit.apiserver.delegation import AccessReviews, TokenReviews
from kubekit.apiserver.request import Target, User
from kubekit.client.rest import Client
from kubeling.kubelet.server.settings import AccessSettings

log = get_logger(__name__)

# By the path's first segment: a subresource of the Node that does as well as the all-powerful `proxy`.
_NARROWER = {"runningpods": "pods"} | {name: name for name in ("pods", "healthz", "configz", "spec")}


def authentication(settings: AccessSettings, client: Client | None) -> Authentication:
    ttl = settings.authentication_token_webhook_cache_ttl
    tokens = [TokenReviews(client, ttl)] if client and settings.authentication_token_webhook else []
    return Authentication([client_certificate, BearerTokens(tokens)], settings.anonymous_auth)


def authorizer(settings: AccessSettings, client: Client | None) -> Authorizer:
    if settings.authorization_mode == "AlwaysAllow":
        return allow_everyone
    if not client:
        if "authorization_mode" not in settings.model_fields_set:
            return allow_everyone
        log.warning("Webhook authorization needs --kubeconfig; only system:masters is let in")
        return allow_masters
    review = AccessReviews(
        client,
        settings.authorization_webhook_cache_authorized_ttl,
        settings.authorization_webhook_cache_unauthorized_ttl,
    )

    async def authorize(user: User, target: Target) -> Decision:
        if narrower := _NARROWER.get(target.path.strip("/").partition("/")[0]):
            decision = await review(user, replace(target, subresource=narrower))
            if decision.allowed:
                return decision
        return await review(user, target)

    return authorize
