"""Service-account tokens: signed claims, which hold only while the objects that they name exist."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from fastapi import APIRouter
from fastapi.responses import JSONResponse

from kubekit.api.core_v1 import ServiceAccount
from kubekit.api.resource import Resource
from kubekit.api.resources import NODES, PODS, SECRETS, SERVICE_ACCOUNTS
from kubekit.apimachinery import chance, clock
from kubekit.apimachinery.errors import Unauthorized
from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.times import parse_time
from kubekit.apiserver.authentication import CREDENTIAL_ID, TokenHolder
from kubekit.apiserver.registry.api import Api
from kubekit.apiserver.request import User
from kubekit.component_helpers.identities import account_groups, account_user, secret_text
from kubekit.pki.tokens import LEGACY_ISSUER, SigningKey, VerifyingKey

# For clocks that differ, and for a pod that is still shutting down.
_LEEWAY_SECONDS = 60
# What the volume in every pod asks for. The odd number tells it from a token that a user has asked for.
POD_TOKEN_SECONDS = 3607
_YEAR = 365 * 24 * 3600


class AccountTokens:
    """A TokenAuthenticator, and the issuer. New tokens name the first of `issuers`."""

    def __init__(
        self,
        api: Api,
        issuers: Sequence[str],
        own_audiences: Sequence[str],
        keys: Sequence[VerifyingKey],
        signing_key: SigningKey | None,
        longest: float,
        stretches: bool,
    ) -> None:
        self._api = api
        self._issuers = issuers
        self._own_audiences = own_audiences
        self._keys = keys
        self.signing_key = signing_key
        self.longest = longest
        self._stretches = stretches
        # Only the signature's check is remembered, so a deletion takes effect at once.
        self._verified = lru_cache(maxsize=4096)(self._verify)

    def issue(
        self, account: ServiceAccount, audiences: Sequence[str], seconds: int, bound: Object
    ) -> tuple[str, int]:
        """The token, and by when its holder should have a new one."""
        assert self.signing_key
        meta = account["metadata"]
        now = int(clock.machine_now())
        subject: Object = {
            "namespace": meta["namespace"],
            "serviceaccount": {"name": meta["name"], "uid": meta["uid"]},
        }
        lasts = seconds
        is_pods_own = (
            "pod" in bound and seconds == POD_TOKEN_SECONDS and set(audiences) <= set(self._own_audiences)
        )
        if self._stretches and is_pods_own:
            # The kubelet renews it within the hour, but some programs read the file only once.
            lasts = int(min(_YEAR, self.longest or _YEAR))
            subject["warnafter"] = now + seconds
        claims = {
            "iss": self._issuers[0],
            "sub": account_user(meta["namespace"], meta["name"]),
            "aud": list(audiences),
            "iat": now,
            "nbf": now,
            "exp": now + lasts,
            "jti": chance.uid(),
            "kubernetes.io": subject | bound,
        }
        return self.signing_key.sign(claims), now + seconds

    async def __call__(self, token: str, audiences: Sequence[str]) -> TokenHolder | None:
        if token.count(".") != 2:
            return None
        claims, user = self._verified(token)
        now = clock.machine_now()
        subject = claims["kubernetes.io"]
        if not claims.get("nbf", 0) - _LEEWAY_SECONDS <= now <= claims.get("exp", now):
            raise Unauthorized("service account token has expired, or is not valid yet")
        shared = [audience for audience in audiences if audience in claims["aud"]]
        if audiences and not shared:
            raise Unauthorized(
                f"token audiences {claims['aud']} is invalid for the target audiences {audiences}"
            )
        namespace = subject["namespace"]
        await self._living(SERVICE_ACCOUNTS, namespace, subject["serviceaccount"])
        if "pod" in subject:
            await self._living(PODS, namespace, subject["pod"])
        elif "node" in subject:
            await self._living(NODES, "", subject["node"])
        elif "secret" in subject:
            secret = await self._living(SECRETS, namespace, subject["secret"])
            if claims["iss"] == LEGACY_ISSUER and secret_text(secret, "token") != token:
                raise Unauthorized("service account token is not the one in its Secret")
        return TokenHolder(user, shared)

    def discovery_routes(self, server_url: str) -> APIRouter:
        """What an outside party needs to verify these tokens, in OpenID's form."""
        router = APIRouter()

        @router.get("/.well-known/openid-configuration")
        async def configuration() -> Object:
            return {
                "issuer": self._issuers[0],
                "jwks_uri": f"{server_url}/openid/v1/jwks",
                "response_types_supported": ["id_token"],
                "subject_types_supported": ["public"],
                "id_token_signing_alg_values_supported": sorted({key.algorithm for key in self._keys}),
            }

        @router.get("/openid/v1/jwks")
        async def key_set() -> JSONResponse:
            keys = [key.jwk() for key in self._keys]
            return JSONResponse({"keys": keys}, media_type="application/jwk-set+json")

        return router if self._issuers else APIRouter()

    def _verify(self, token: str) -> tuple[Object, User]:
        claims = next(filter(None, (key.claims_of(token) for key in self._keys)), None)
        if claims is None or claims.get("iss") not in (*self._issuers, LEGACY_ISSUER):
            raise Unauthorized("invalid bearer token")
        try:
            if claims["iss"] == LEGACY_ISSUER:
                claims |= {"aud": self._own_audiences, "kubernetes.io": _legacy_subject(claims)}
            elif isinstance(claims["aud"], str):
                claims["aud"] = [claims["aud"]]
            return claims, _user_of(claims)
        except (KeyError, TypeError):
            raise Unauthorized("service account token lacks a claim") from None

    async def _living(self, resource: Resource[Any], namespace: str, reference: Object) -> Any:
        cache = self._api.cache
        key = self._api.kind_of(resource).key(namespace, reference["name"])
        entry = cache.collection(key.collection).get(key.namespace, key.name) or await cache.read(key)
        if entry:
            obj = entry.decode()
            deleted = obj["metadata"].get("deletionTimestamp")
            same = reference.get("uid") in (None, obj["metadata"]["uid"])
            if same and not (deleted and parse_time(deleted) + _LEEWAY_SECONDS < clock.now()):
                return obj
        raise Unauthorized(f"service account token has been invalidated: its {resource.kind} is gone")


def _legacy_subject(claims: Object) -> Object:
    """Of a token that lives in a Secret and never expires."""
    claim = {key.removeprefix("kubernetes.io/serviceaccount/"): value for key, value in claims.items()}
    return {
        "namespace": claim["namespace"],
        "serviceaccount": {"name": claim["service-account.name"], "uid": claim["service-account.uid"]},
        "secret": {"name": claim["secret.name"]},
    }


def _user_of(claims: Object) -> User:
    subject = claims["kubernetes.io"]
    namespace = subject["namespace"]
    account = subject["serviceaccount"]
    extra = {CREDENTIAL_ID: [f"JTI={claims['jti']}"]} if "jti" in claims else {}
    for kind in "pod", "node":
        for key, value in subject.get(kind, {}).items():
            extra[f"authentication.kubernetes.io/{kind}-{key}"] = [value]
    groups = (*account_groups(namespace), "system:authenticated")
    return User(account_user(namespace, account["name"]), groups, account["uid"], extra)
