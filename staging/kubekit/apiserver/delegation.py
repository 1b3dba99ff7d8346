"""Servers that ask the API server who a token belongs to, and what that user may do."""

import hashlib
from collections.abc import Hashable, Sequence
from typing import Any, cast

import orjson

from kubekit.api.resources import SUBJECT_ACCESS_REVIEWS, TOKEN_REVIEWS
from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import ApiError, InternalError
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.objects import Object
from kubekit.apiserver.authentication import TokenHolder
from kubekit.apiserver.authorization import Decision
from kubekit.apiserver.request import Target, User
from kubekit.client.rest import Client

log = get_logger(__name__)
_MAX_VERDICTS = 4096


class _Verdicts:
    """The statuses of recent reviews. When it is full, the oldest goes."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, tuple[float, Object]] = {}

    def get(self, key: Hashable) -> Object | None:
        until, status = self._kept.get(key, (0, None))
        return status if clock.monotonic() < until else None

    def keep(self, key: Hashable, status: Object, seconds: float) -> None:
        self._kept.pop(key, None)
        if len(self._kept) >= _MAX_VERDICTS:
            del self._kept[next(iter(self._kept))]
        self._kept[key] = clock.monotonic() + seconds, status


class TokenReviews:
    """A TokenAuthenticator."""

    def __init__(self, client: Client, ttl: float) -> None:
        self._client = client
        self._ttl = ttl
        self._verdicts = _Verdicts()

    async def __call__(self, token: str, audiences: Sequence[str]) -> TokenHolder | None:
        key = hashlib.sha256(token.encode()).digest()
        if (status := self._verdicts.get(key)) is None:
            try:
                review = await self._client.create(TOKEN_REVIEWS, cast(Any, {"spec": {"token": token}}))
            except ApiError as error:
                log.error("Could not have a token reviewed", error)
                return None
            self._verdicts.keep(key, status := dict(review["status"]), self._ttl)
        return TokenHolder(User.from_info(status["user"]), ()) if status.get("authenticated") else None


class AccessReviews:
    """An Authorizer."""

    def __init__(self, client: Client, allowed_ttl: float, refused_ttl: float) -> None:
        self._client = client
        self._verdicts = _Verdicts()
        self._ttl = {True: allowed_ttl, False: refused_ttl}

    async def __call__(self, user: User, target: Target) -> Decision:
        spec = _question(user, target)
        key = hashlib.sha256(orjson.dumps(spec)).digest()
        if (status := self._verdicts.get(key)) is None:
            try:
                review = await self._client.create(SUBJECT_ACCESS_REVIEWS, cast(Any, {"spec": spec}))
            except ApiError as error:
                log.error("Could not have a request reviewed", error, user=user.name)
                raise InternalError(
                    "Authorization error: the API server did not review the request"
                ) from None
            self._verdicts.keep(key, status := dict(review["status"]), self._ttl[bool(status.get("allowed"))])
        return Decision(bool(status.get("allowed")), status.get("reason", ""))


def _question(user: User, target: Target) -> Object:
    who = {"user": user.name, "groups": user.groups, "uid": user.uid, "extra": user.extra}
    if not target.resource:
        return who | {"nonResourceAttributes": {"verb": target.verb, "path": target.path}}
    fields = "verb", "group", "version", "resource", "subresource", "namespace", "name"
    return who | {"resourceAttributes": {field: getattr(target, field) for field in fields}}
